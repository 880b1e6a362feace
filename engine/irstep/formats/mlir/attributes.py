"""An op's attributes, and its signature: all that it says besides its inputs, regions and location."""

import re
from array import array
from collections.abc import Hashable
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from irstep.formats.mlir.aliases import Aliases, aliases_of, may_use_alias
from irstep.formats.mlir.keywords import PREDICATES, keyword_attributes
from irstep.formats.mlir.lexing import (
    SLOT,
    STRING,
    SyntaxFault,
    flatten,
    squeeze,
    unquote,
    without_mnemonics,
)
from irstep.formats.mlir.name_slots import DEFINES
from irstep.formats.mlir.op_summary import GENERIC, code_of
from irstep.formats.mlir.reader import UNREADABLE
from irstep.formats.scanning import split_outside_brackets
from irstep.ir import Operation
from irstep.textutil import shortened

UNIT = "unit"

_ENTRY = re.compile(rf"({STRING}|[\w$.-]+)\s*(?:=\s*(.*))?", re.S)
_DICTIONARY = re.compile(r"(=\s*)?(?:\battributes\s*|\battrs\s*=\s*)?\{(~+)\}")
_KEYWORD = re.compile(r"(?<![\w.])([A-Za-z_]\w*)\s*=\s*((?:[^\s,]+)(?:\s+x\s+\S+(?<!,))?)")
_SUCCESSOR = re.compile(rf"({STRING})|\^[\w$.-]+")
_ONE_RESULT = re.compile(r"->\s*\(([^(),]+)\)")
_FLOAT = re.compile(rf"({STRING})|(?<![\w.])\d++\.\d*+(?:[eE][-+]?\d++)?(?![\w.])")
_FLOAT_TYPE = re.compile(r"f\d+")
_LONGEST_RESPELLED = 10_000
_DEFAULT = re.compile(r"\w+=#arith\.\w+<none>|(?:arg|res)_attrs=\[[{}, ]*\]")
_ELIDED = re.compile(r'<__elided__>|"elided_large_const"|"0xDEADBEEF"|dense<\s*"?\.\.\.')
_LONGEST_DETAIL = 60
_DENSE = re.compile(r"dense<(.*)>", re.S)
_ENUM = re.compile(r"#\w+<\w+ (\w+)>")
_DETAIL_ATTRIBUTES = (
    "value",
    "callee",
    "call_target_name",
    "comparison_direction",
    "predicate",
    "sym_name",
    "name",
    "kind",
)
_DIMENSIONS = ("dimensions", "permutation", "dimension", "iota_dimension", "index")


class _Parsed(NamedTuple):
    attributes: dict[str, str]
    key: str
    """Equal for equal ops of one operator; across the two forms too, where the custom one is understood in full."""
    elided: bool


def attributes(op: Operation) -> dict[str, str]:
    return dict(_parsed(op).attributes)


def signature(op: Operation) -> Hashable:
    results = op.results
    return op.name, _parsed(op).key, results[0].type if len(results) == 1 else tuple(value.type for value in results)


def is_elided(op: Operation) -> bool:
    return _parsed(op).elided


def detail(op: Operation) -> str:
    found = _parsed(op).attributes
    if op.meaning.function:
        return ""
    name = next((name for name in (*_DETAIL_ATTRIBUTES, *_DIMENSIONS) if name in found), None)
    if name is None:
        return op.links[0].name if op.links else ""
    text = _brief(op, name, found[name][: 4 * _LONGEST_DETAIL])
    if op.name.endswith("hlo.reduce") and (body := next(iter(op.blocks), None)) and body.first:
        text = f"{body.first.name.partition('.')[2]} over {text}" if body.first.next is body.last else f"over {text}"
    text = " ".join(text.split())
    return shortened(text, _LONGEST_DETAIL)


def _brief(op: Operation, name: str, value: str) -> str:
    if value.startswith("array<"):
        return f"[{value.partition(':')[2].rstrip('>').strip()}]"
    if value.startswith(("@", '"')):
        return op.links[0].name if name == "callee" and op.links else value
    value = value.rpartition(" : ")[0] or value
    if name == "predicate" and value.isdecimal():
        return dict(enumerate(PREDICATES.get(op.name, ()))).get(int(value), value)
    if inner := _DENSE.fullmatch(value) or _ENUM.fullmatch(value):
        value = inner[1]
    return f"{float(value):.7g}" if re.fullmatch(r"-?\d\.\d+[eE][-+]\d+", value) else value


def _parsed(op: Operation) -> _Parsed:
    if op.name == UNREADABLE or op is op.module.root:
        return _Parsed({}, "", False)
    syntax, code = code_of(op)
    return _parse_cached(op.name, syntax.generic, code) or _parse_with_aliases(
        aliases_of(op), op.name, syntax.generic, code
    )


@lru_cache(maxsize=16_384)
def _parse_cached(operator: str, generic: bool, code: str) -> _Parsed | None:
    """None if that depends on aliases."""
    return None if may_use_alias(code) else _read(operator, generic, code)


@lru_cache(maxsize=4_096)
def _parse_with_aliases(aliases: Aliases, operator: str, generic: bool, code: str) -> _Parsed:
    return _read(operator, generic, aliases.expand(code))


def _read(operator: str, generic: bool, code: str) -> _Parsed:
    code = code.replace(DEFINES + SLOT, SLOT)
    try:
        found, rest = _generic(code) if generic else _custom(operator, code)
    except SyntaxFault:
        found, rest = {}, code
    entries = [f"{name}={value}" for name, value in sorted(found.items()) if f" {name} = {value}" not in f" {rest}"]
    rest = _SUCCESSOR.sub(lambda successor: successor[1] or "^", without_mnemonics(rest))
    key = ",".join(map(_canonical, [*filterfalse(_DEFAULT.fullmatch, entries), _ONE_RESULT.sub(r"-> \1", rest)]))
    return _Parsed(found, key, _ELIDED.search(code) is not None)


def _canonical(text: str) -> str:
    """One spelling for what people and MLIR's printer write differently."""
    if len(text) > _LONGEST_RESPELLED:
        return text
    single = set(_FLOAT_TYPE.findall(text)) == {"f32"}

    def respell(found: re.Match[str]) -> str:
        return found[1] or repr(array("f" if single else "d", [float(found[0])])[0])

    return squeeze(text if "f80" in text or "f128" in text else _FLOAT.sub(respell, text))


def _generic(code: str) -> tuple[dict[str, str], str]:
    form = GENERIC.fullmatch(flatten(code))
    if form is None:
        return {}, code
    properties, others = (code[slice(*form.span(part))].strip() for part in ("properties", "attributes"))
    found = (
        _entries(properties[1:-1]) if properties.startswith("{") else {"properties": properties} if properties else {}
    )
    return found | _entries(others), ""


def _custom(operator: str, code: str) -> tuple[dict[str, str], str]:
    """The dictionaries and what the op's own syntax says; and that syntax, unless it is understood in full."""
    flat = flatten(code)
    found: dict[str, str] = {}
    for dictionary in reversed(list(_DICTIONARY.finditer(flat)) if "{" in flat else []):
        inner = code[slice(*dictionary.span(2))]
        if not dictionary[1] and SLOT not in inner:
            found = _entries(inner) | found
            start, stop = dictionary.span()
            code, flat = code[:start] + code[stop:], flat[:start] + flat[stop:]
    translated = keyword_attributes(operator, code.strip(), flat.strip())
    if translated is not None:
        return translated | found, ""
    keywords = {pair[1]: code[slice(*pair.span(2))] for pair in _KEYWORD.finditer(flat)}
    return {name: value for name, value in keywords.items() if SLOT not in value} | found, code


def _entries(dictionary: str) -> dict[str, str]:
    found = {}
    for item in split_outside_brackets(dictionary):
        entry = _ENTRY.fullmatch(item)
        found[unquote(entry[1]) if entry else item] = (entry and entry[2]) or UNIT
    return found
