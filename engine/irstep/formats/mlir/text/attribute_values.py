"""MLIR's attributes as Python values, and back: numbers, strings, arrays, dense tensors, enums and dictionaries."""

import math
import re
import struct
from typing import Any

from irstep.formats.mlir.text.attributes import UNIT
from irstep.formats.mlir.text.lexing import STRING, ParseError, flatten, unquote
from irstep.formats.scanning import Regex
from irstep.ir.attributes import list_items, parse_scalar
from irstep.ir.constants import (
    String,
    as_bool,
    as_float,
    as_int,
    as_list,
    repeated_value,
    require_shape,
    shape_of,
    splat,
    tensor,
)

_NUMBER = Regex(r"(-?0x[0-9a-fA-F]+|[-+]?\d[\d.eE+-]*|true|false)(?:\s*:\s*(\w+))?")
_ARRAY = Regex(r"array<\s*(\w+)\s*(?::(.*))?>", re.S)
_DENSE = Regex(r"dense<([^<>]*)>\s*:\s*(.*)", re.S)
_SHAPED = Regex(r"(tensor|vector|memref)<((?:\d+x)*)(\w+)((?:,.*)?)>", re.S)
_ENUM = Regex(r"(#[\w.]+<\s*(?:\w+ +)?)(\w+(?:, ?\w+)*)>")
_STRUCT = Regex(r"(#[\w.]+)(<\s*(?:\w+\s*=.*)?>)", re.S)
_ENTRY = Regex(rf"({STRING}|[\w$.-]+)\s*(?:=\s*(.*))?", re.S)
_INTEGER_TYPE = Regex(r"([su]?)i([1-9]\d{0,3})|index")
_FLOAT_TYPE = Regex(r"[bt]?f\d\w*")
_FLOAT_CODES = {"f16": "e", "bf16": "f", "f32": "f", "f64": "d"}
"""The `struct` code of each type. A bf16 is the upper half of an f32."""
_ELIDED = '"0xDEADBEEF"'
_BUILT_IN_WORD = Regex(r"unit|true|false|none|index|[su]?i\d+|[bt]?f\d\w*")
_WORDS = Regex(r"[A-Za-z_][\w.\-]*(?:, ?\w+)*")


def parse(text: str) -> Any:
    """The Python value of an attribute; its text if it has none, as for a type, a symbol or an affine map."""
    try:
        return _parse(text)
    except (ValueError, OverflowError, struct.error):
        return text


def _parse(text: str) -> Any:
    if text == UNIT:
        return True
    if number := _NUMBER.fullmatch(text):
        return _element(number[1], number[2])
    if re.fullmatch(STRING, text):
        content = unquote(text)
        return String(_unescaped(content) if content == text[1:-1] else content)
    if array := _ARRAY.fullmatch(text):
        return [_element(item, array[1]) for item in list_items(f"[{array[2] or ''}]")]
    if dense := _DENSE.fullmatch(text):
        return _dense(dense[1].strip(), *_shape_and_element(dense[2]))
    if enum := _ENUM.fullmatch(text):
        return enum[2]
    if text[:1] + text[-1:] == "[]":
        return [parse(item) for item in list_items(text)]
    if (entries := _entries(text)) is not None:
        return {name: parse(value) for name, value in entries.items()}
    return text


def _unescaped(content: str) -> str:
    """The string with all escapes decoded.

    `unquote` leaves control characters escaped, since it is meant for showing names.
    """
    if "\\" not in content:
        return content
    named = {b"n": b"\n", b"t": b"\t"}
    return re.sub(
        rb"\\(?:([0-9A-Fa-f]{2})|(.))",
        lambda found: bytes([int(found[1], 16)]) if found[1] else named.get(found[2], found[2]),
        content.encode(),
    ).decode(errors="surrogateescape")


def _entries(text: str) -> dict[str, str] | None:
    """The entries of a dictionary, or the fields of an attribute such as `#stablehlo.dot<...>`."""
    fields = _STRUCT.fullmatch(text)
    if fields is None and text[:1] + text[-1:] != "{}":
        return None
    entries = [_ENTRY.fullmatch(item) for item in list_items(fields[2] if fields else text)]
    return {unquote(entry[1]): entry[2] or UNIT for entry in entries if entry} if all(entries) else None


def _element(text: str, type: str | None) -> Any:
    is_float = type is not None and _FLOAT_TYPE.fullmatch(type) is not None
    if "0x" in text:
        if is_float and type not in _FLOAT_CODES:
            raise ValueError(f"irstep cannot decode {type}")
        return _decode(int(text, 16).to_bytes(_size(type), "little"), type)[0] if type and is_float else int(text, 16)
    value = parse_scalar(text)
    if isinstance(value, str):
        raise ValueError(f"{text} is not a number")
    return float(value) if is_float else bool(value) if type == "i1" else value


def _size(type: str | None) -> int:
    """The bytes that one element takes."""
    bits = re.fullmatch(r"(?:[su]?i|b?f)(8|16|32|64)", "i64" if type == "index" else type or "")
    if bits is None:
        raise ValueError(f"irstep cannot decode {type}")
    return int(bits[1]) // 8


def _decode(data: bytes, type: str) -> list[Any]:
    size = _size(type)
    chunks = (data[start : start + size] for start in range(0, len(data), size))
    if type not in _FLOAT_CODES:
        return [int.from_bytes(chunk, "little", signed=not type.startswith("u")) for chunk in chunks]
    padding = b"\0\0" * (type == "bf16")
    return [struct.unpack("<" + _FLOAT_CODES[type], padding + chunk)[0] for chunk in chunks]


def _shape_and_element(type: str) -> tuple[tuple[int, ...], str]:
    shaped = _SHAPED.fullmatch(type)
    if shaped is None:
        raise ValueError(f"{type} is not a statically shaped tensor of integers or floats")
    return tuple(map(int, shaped[2].split("x")[:-1])), shaped[3]


def static_shape(type: str | None) -> tuple[int, ...] | None:
    """The sizes of a tensor or vector type; None if it is none, or they are not all known."""
    return _shape_and_element(type)[0] if type and _SHAPED.fullmatch(type) else None


def _dense(literal: str, shape: tuple[int, ...], element: str) -> Any:
    if literal == _ELIDED:
        raise ValueError("the compiler left the elements out")
    if literal.startswith('"0x'):
        elements = _decode(bytes.fromhex(literal[3:-1]), element)
    else:
        elements = [_element(item, element) for item in re.findall(r"[^][,\s]+", literal)]
    if len(elements) not in (1, math.prod(shape)):
        raise ValueError("the elements do not fill the shape")
    return splat(elements[0], shape) if len(elements) == 1 else tensor(elements, shape)


def spell(value: Any, example: str | None) -> str:
    """The text of a value in the syntax of the example. Without one it has MLIR's default types, i64 and f64."""
    if isinstance(value, str):
        return _spell_string(value, example)
    if example == UNIT and value is True:
        return UNIT
    if example is None or example == UNIT:
        return _spell_freely(value)
    if number := _NUMBER.fullmatch(example):
        type = number[2] or {bool: "i1", float: "f64"}.get(parse(example).__class__, "i64")
        return spell_typed(value, type) if number[2] else _spell_element(value, type)
    if array := _ARRAY.fullmatch(example):
        items = ", ".join(_spell_element(item, array[1]) for item in as_list(value))
        return f"array<{array[1]}: {items}>" if items else f"array<{array[1]}>"
    if (dense := _DENSE.fullmatch(example)) and (shaped := _SHAPED.fullmatch(dense[2])):
        sizes = shaped[2] if isinstance(value, int | float) else "".join(f"{size}x" for size in shape_of(value))
        return spell_typed(value, f"{shaped[1]}<{sizes}{shaped[3]}{shaped[4]}>")
    if example.startswith("["):
        models = list_items(example)
        texts = (
            spell(item, models[min(at, len(models) - 1)] if models else None) for at, item in enumerate(as_list(value))
        )
        return f"[{', '.join(texts)}]"
    if isinstance(value, dict) and (entries := _entries(example)) is not None:
        fields = _STRUCT.fullmatch(example)
        return f"{fields[1]}<{_spell_entries(value, entries)}>" if fields else f"{{{_spell_entries(value, entries)}}}"
    raise ValueError(f"it takes a value such as {example}")


def spell_typed(value: Any, type: str) -> str:
    """A constant of that scalar, vector or tensor type. A single number fills a tensor."""
    if "<" not in type:
        return _spell_element(value, type) + ("" if type == "i1" else f" : {type}")
    shape, element = _shape_and_element(type)
    require_shape(value, shape, type)

    def nested(part: Any) -> str:
        return _spell_element(part, element) if not shape_of(part) else f"[{', '.join(map(nested, part))}]"

    repeated = repeated_value(value)
    return f"dense<{'' if 0 in shape else nested(value if repeated is None else repeated)}> : {type}"


def _spell_element(value: object, type: str) -> str:
    if type == "i1":
        return str(as_bool(value)).lower()
    if integer := _INTEGER_TYPE.fullmatch(type):
        return str(as_int(value, int(integer[2] or 64), {"u": False, "": None}.get(integer[1], True)))
    if not _FLOAT_TYPE.fullmatch(type):
        raise ValueError(f"irstep cannot write a constant of type {type}")
    number = as_float(value)
    if math.isfinite(number):
        short = f"{number:e}"
        return short if float(short) == number else re.sub(r"^(-?\d+)e", r"\1.0e", repr(number))
    if type not in _FLOAT_CODES:
        raise ValueError(f"irstep cannot write {number} in {type}")
    return "0x" + struct.pack(">" + _FLOAT_CODES[type], number)[: _size(type)].hex().upper()


def _spell_string(value: str, example: str | None) -> str:
    enum = _ENUM.fullmatch(example or "")
    if enum and _WORDS.fullmatch(value):
        return f"{enum[1]}{value}>"
    is_word = _WORDS.fullmatch(value) and not _BUILT_IN_WORD.fullmatch(value)
    if is_word and example and example[0] != '"' and not isinstance(parse(example), str):
        raise ValueError(f"it takes a value such as {example}")
    takes_string = example is not None and example.startswith('"') and not value.startswith('"')
    if isinstance(value, String) or takes_string or (is_word and example is None):
        data = value.encode(errors="surrogateescape")
        return '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:02X}" for b in data) + '"'
    try:
        if "," in flatten(value) or flatten(value).count('"') % 2:
            raise ValueError("this text is not one attribute")
    except ParseError as fault:
        raise ValueError(fault.cause) from None
    return value


def _spell_freely(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{_spell_entries(value, {})}}}"
    if isinstance(value, int | float):
        return _spell_element(value, {bool: "i1", float: "f64"}.get(type(value), "i64"))
    return f"[{', '.join(spell(item, None) for item in value)}]"


def _spell_entries(values: dict[str, Any], examples: dict[str, str]) -> str:
    def key(name: str) -> str:
        return name if re.fullmatch(r"[A-Za-z_][\w$.]*", name, re.A) else _spell_string(String(name), None)

    texts = {key(name): spell(value, examples.get(name)) for name, value in values.items()}
    return ", ".join(name if text == UNIT else f"{name} = {text}" for name, text in texts.items())


def is_bare_word(value: object) -> bool:
    """Whether a value is a plain `str` that could be meant as a string or as the case of an enum."""
    return type(value) is str and bool(_WORDS.fullmatch(value)) and not _BUILT_IN_WORD.fullmatch(value)
