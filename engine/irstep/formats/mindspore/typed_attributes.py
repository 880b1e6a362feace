"""MindSpore's attributes and constant operands as Python values, and back."""

import math
import re
from collections.abc import Iterator
from typing import Any

from irstep.formats.mindspore.text import syntax, types
from irstep.ir import Kind, Module, Operation, Rewriter, Value
from irstep.ir.attributes import AttributeSyntax, TextEdit, list_items, parse_scalar
from irstep.ir.constants import (
    Splat,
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
from irstep.ir.rewriter import Place

_SCALAR = re.compile(r"(Bool|[IU]\d+|B?F\d+)\(([^()]*)\)")
_TENSOR = re.compile(r"Tensor\(shape=\[([\d, ]*)\], dtype=(\w+), value=\s*([^()]*)\)")
_TENSOR_TYPE = re.compile(r"(?:Ref\[)?Tensor[\[(](\w+)[\])]\]?")
_DTYPE = re.compile(r"Bool|(U?I)nt(\d+)|(B?F)loat(\d+)")
_LONGEST_PRINTED = 6
"""MindSpore abbreviates a longer dimension with `...`."""


class MindSporeAttributes(AttributeSyntax):
    brackets = ("()", "[]")

    def parse(self, op: Operation, name: str, text: str) -> Any:
        return _parse(text)

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        if isinstance(value, str):
            is_quoted = (example or "").startswith('"') and not value.startswith('"')
            return f'"{value}"' if is_quoted or (isinstance(value, String) and not _is_old(op.module)) else value
        if isinstance(value, list | Splat) or isinstance(_parse(example or ""), list):
            return super().spell(op, name, value, example)
        if scalar := _SCALAR.fullmatch(example or ""):
            return f"{scalar[1]}({_spell_element(value, scalar[1])})"
        if example is None and not _is_old(op.module):
            return _spell_scalar(value, _default_tag(value), op.module)
        return super().spell(op, name, value, example)

    def spell_number(self, value: object, model: float | None) -> str:
        return _spell_element(value, _default_tag(value))

    def constant(self, value: Value) -> Any:
        if value.kind is not Kind.LITERAL:
            return None
        found, type = _parse(value.name), value.type or ""
        if type.startswith("<String") and not isinstance(found, String):  # 2.0 does not quote strings
            return String(value.name)
        return None if _has_text(found) else float(found) if type.startswith("<Float") else found

    def make_constant(self, rewriter: Rewriter, value: Any, type: str | None, at: Place | None) -> Value:
        """A constant is an operand, not an op. Its type says whether it is a tensor, a scalar or a tuple."""
        kind, shape = types.kind_and_shape(type) if type else ("", "")
        if tensor_type := _TENSOR_TYPE.fullmatch(kind):
            text = _spell_tensor(value, tensor_type[1], shape)
            return rewriter.literal(text, f"<Tensor[{tensor_type[1]}], {shape}, value=...>")
        if _DTYPE.fullmatch(kind):
            return rewriter.literal(_spell_scalar(value, _tag(kind), rewriter.module), f"<{kind}, NoShape>")
        if kind.startswith("Tuple"):
            items = [_spell_scalar(item, _default_tag(item), rewriter.module) for item in as_list(value)]
            return rewriter.literal(f"({', '.join(items)})", type)
        raise ValueError(f'a constant needs the type of a tensor, a tuple or a scalar ("<Int64, NoShape>"), not {type}')

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        old = op.attributes.get(name)
        if op.regions:
            if old is not None and text is not None:
                yield op, re.sub(rf"(?m)^({re.escape(name)} ?: )\S*", lambda line: line[1] + text, op.text, count=1)
            return
        statement = syntax.parse(op.text)
        written, entry = statement.attributes, "" if text is None else f"{name}: {text}"
        if old is None:
            head, group, rest = written.partition(" primitive_attrs: {")
            options = [f"{head}{group}{entry}, {rest}" if group else f" primitive_attrs: {{{entry}}}{written}"]
        elif text is None:
            forms = (f"{name}: {old}, ", f", {name}: {old}", f" primitive_attrs: {{{name}: {old}}}", f"{name}: {old}")
            options = [written.replace(form, "") for form in forms]
        else:
            options = [re.sub(rf"(?<=[{{ ]){re.escape(name)}: ?{re.escape(old)}(?=[,}}])", lambda _: entry, written)]
        for option in options:
            yield op, statement._replace(attributes=option).text()


def _parse(text: str) -> Any:
    if scalar := _SCALAR.fullmatch(text):
        number = parse_scalar(scalar[2])
        return text if isinstance(number, str) else _kind(scalar[1])(number)
    if found := _TENSOR.fullmatch(text):
        shape = list(map(int, re.findall(r"\d+", found[1])))
        items = list(map(parse_scalar, re.findall(r"[^][,\s]+", found[3])))
        if len(items) != math.prod(shape) or _has_text(items) or not _DTYPE.fullmatch(found[2]):
            return text
        return tensor(list(map(_kind(_tag(found[2])), items)), shape)
    if text[:1] + text[-1:] in ("()", "[]"):
        return list(map(_parse, list_items(text)))
    return String(text[1:-1]) if len(text) > 1 and text[0] == text[-1] == '"' else parse_scalar(text)


def _has_text(value: object) -> bool:
    """Whether a part of a parsed constant has no Python value."""
    return any(map(_has_text, value)) if isinstance(value, list) else type(value) is str


def _is_old(module: Module) -> bool:
    """Whether the dump writes `1` and `true`, not `I64(1)` and `Bool(1)`."""
    return module.format.release(module) == "2.0"


def _tag(dtype: str) -> str:
    """`F32` for `Float32`."""
    found = _DTYPE.fullmatch(dtype)
    if found is None:
        raise ValueError(f"irstep cannot write a constant of type {dtype}")
    return "".join(filter(None, found.groups())).replace("UI", "U") or "Bool"


def _default_tag(value: object) -> str:
    return "Bool" if isinstance(value, bool) else "I64" if isinstance(value, int) else "F32"


def _kind(tag: str) -> type[Any]:
    return bool if tag == "Bool" else int if tag[0] in "IU" else float


def _spell_element(value: object, tag: str) -> str:
    if _kind(tag) is float:
        return repr(as_float(value)).removesuffix(".0")
    return str(int(as_bool(value)) if tag == "Bool" else as_int(value, int(tag[1:]), tag[0] == "I"))


def _spell_scalar(value: object, tag: str, module: Module) -> str:
    if not _is_old(module):
        return f"{tag}({_spell_element(value, tag)})"
    return str(as_bool(value)).lower() if tag == "Bool" else _spell_element(value, tag)


def _spell_tensor(value: Any, dtype: str, shape: str) -> str:
    if not re.fullmatch(r"\([\d, ]*\)", shape):
        raise ValueError(f"a tensor constant needs a static shape, not {shape}")
    sizes, tag = tuple(map(int, re.findall(r"\d+", shape))), _tag(dtype)
    require_shape(value, sizes, shape)
    repeated = repeated_value(value)

    def nested(part: Any) -> str:
        if not shape_of(part):
            return str(as_bool(part)) if tag == "Bool" else _spell_element(part, tag)
        if isinstance(part, Splat) and len(part) > _LONGEST_PRINTED:
            ends = " ".join([nested(part[0])] * (_LONGEST_PRINTED // 2))
            return f"[{ends} ... {ends}]"
        return f"[{' '.join(map(nested, part))}]"

    literal = nested(value if repeated is None else splat(repeated, sizes))
    return f"Tensor(shape={list(sizes)}, dtype={dtype}, value={literal})"


SYNTAX = MindSporeAttributes()
