"""Reads the attributes of an op in custom form, by its entry in `assembly_table`."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from irstep.formats.mlir.text.assembly_table import NOT_LIKE_THEIR_DIALECT, TABLE
from irstep.formats.mlir.text.lexing import SLOT, STRING, SYMBOL, quote, symbol_name
from irstep.formats.mlir.text.types import named
from irstep.formats.scanning import Regex
from irstep.textutil import split_outside_brackets

_DYNAMIC = str(-(2**63))
"""What a list of static sizes holds where the size is an operand."""
_TESTS = ("eq", "gt", "ge", "lt", "le", "ne")
_INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_FLOAT_PREDICATES = ["false", *[f"o{test}" for test in _TESTS], "ord", *[f"u{test}" for test in _TESTS], "uno", "true"]
PREDICATES = {
    "arith.cmpi": _INTEGER_PREDICATES,
    "arith.cmpf": _FLOAT_PREDICATES,
    "llvm.icmp": _INTEGER_PREDICATES,
    "llvm.fcmp": _FLOAT_PREDICATES,
}
_ROUNDING = ["to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away"]
_OVERFLOW = ["", "nsw", "nuw", "nsw, nuw"]

_LONGEST_CODE = 10_000
_OPERAND_LIST = r"(?:\0(?: ?, ?\0)*)?"
_NO_OPERAND = r"[^\0^]*?"
_TYPES = r"(?: ?(?::|->|to )[^\0^]*)?"
_TOKENS = {
    "_": r"\0",
    "~": _NO_OPERAND,
    "^": r"\^[\w$.-]+",
    "(?": "(?:",
    ")?": ")?",
    "$": r"\Z",
    "in|to": "(?:in|to)",
    "arguments": _OPERAND_LIST,
    "parameters": r"(?:\0 ?:[^\0]*?)+",
    "operands": r"(?:[][(), =\0]|\b(?:into|else|do)\b|\^[\w$.-]+|(?<=\0) ?: ?[^\0^]*?[])])*",
}
_OPERAND_GROUPS = {"%": r"\0", "%*": _OPERAND_LIST, "carried": r"\0 ?= ?\0(?: ?, ?\0 ?= ?\0)*"}
_REGION = Regex(rf"({STRING})|(?<![=\[<,]) *\{{\}}(?![]>])|\s+")
SUBSCRIPT = Regex(r"symbol\(\0\)|\0")


class _AttributeKind(NamedTuple):
    """How an attribute is written in custom form, and the function that gives its generic spelling."""

    pattern: str
    spell: Callable[[str], str] = str
    has_operands: bool = False


def array(items: str, element: str = "i64") -> str:
    """The `array<...>` attribute for a list of numbers, which may be in square brackets."""
    items = items.strip("[] ")
    return f"array<{element}: {items}>" if items else f"array<{element}>"


def _enum(words: list[str], type: str) -> _AttributeKind:
    return _AttributeKind("|".join(map(re.escape, filter(None, words))), lambda word: f"{words.index(word)} : {type}")


def map_of_subscripts(text: str) -> str:
    """The map of `[%i + 1, symbol(%n)]`, with a dimension or symbol for each operand."""
    names: dict[str, list[str]] = {"d": [], "s": []}

    def name(operand: re.Match[str]) -> str:
        kind = "d" if operand[0] == SLOT else "s"
        names[kind].append(f"{kind}{len(names[kind])}")
        return names[kind][-1]

    results = SUBSCRIPT.sub(name, text)
    symbols = f"[{', '.join(names['s'])}]" if names["s"] else ""
    return f"affine_map<({', '.join(names['d'])}){symbols} -> ({results})>"


def _loop_bound(text: str) -> str:
    if text == SLOT:
        return "affine_map<()[s0] -> (s0)>"
    return text[: text.rindex(">") + 1] if text.startswith("affine_map") else f"affine_map<() -> ({text})>"


_MIXED_LIST = r"(?:(?:\0|-?\d+)(?: ?, ?(?:\0|-?\d+))*)?"
_KINDS = {
    "string": _AttributeKind(STRING),
    "symbol": _AttributeKind(SYMBOL),
    "name": _AttributeKind(SYMBOL, lambda symbol: quote(symbol_name(symbol)[1:])),
    "text": _AttributeKind(r"[^\0]+?"),
    "contents": _AttributeKind(r"[^\0]+", lambda text: "unit" if text == "uninitialized" else text),
    "attribute": _AttributeKind(r"affine_\w+<[^\0]*>"),
    "list": _AttributeKind(r"\[[^\0]*?\](?= ?(?:[:o]|ins|\Z))"),
    "index": _AttributeKind(r"-?\d+", "{} : index".format),
    "i64": _AttributeKind(r"-?\d+", "{} : i64".format),
    "i32": _AttributeKind(r"-?\d+", "{} : i32".format),
    "mixed": _AttributeKind(_MIXED_LIST, lambda items: array(items.replace(SLOT, _DYNAMIC)), True),
    "indices": _AttributeKind(_MIXED_LIST, lambda items: array(items.replace(SLOT, str(-(2**31))), "i32"), True),
    "cases": _AttributeKind(r"(?:case -?\d+ ?)*", lambda text: array(", ".join(re.findall(r"-?\d+", text)))),
    "subscripts": _AttributeKind(r"[^][]*", map_of_subscripts, True),
    "bound": _AttributeKind(
        rf"-?\d+|\0|affine_map<[^\0]*?> ?\({_OPERAND_LIST}\)(?: ?\[{_OPERAND_LIST}\])?", _loop_bound, True
    ),
    "fastmath": _AttributeKind(r"<[\w, ]*>", "#arith.fastmath{}".format),
    "llvm_fastmath": _AttributeKind(r"<[\w, ]*>", "#llvm.fastmath{}".format),
    "combiner": _AttributeKind(r"<\w+>", "#vector.kind{}".format),
    "comparison": _AttributeKind(r"\w+", "#index<cmp_predicate {}>".format),
    "axis": _AttributeKind("[xyz]", "#gpu<dim {}>".format),
    "mesh": _AttributeKind("<.*>", "#sdy.mesh{}".format),
    "sharding": _AttributeKind(r"<.*?>(?= :)", "#sdy.sharding{}".format),
    "predicate": _AttributeKind(r'"\w+"'),
    "rounding": _enum(_ROUNDING, "i32"),
    "overflow": _enum(_OVERFLOW, "i32"),
    "wrap": _enum(["", "", "nusw", "inbounds", "nuw", "", "nusw|nuw", "inbounds|nuw"], "i32"),
}


class _SyntaxGroup(NamedTuple):
    """A part of the syntax that gives an attribute, operands, or both."""

    attribute: str
    kind: _AttributeKind


class _Syntax(NamedTuple):
    pattern: re.Pattern[str]
    groups: list[_SyntaxGroup]
    has_segments: bool


def table_attributes(operator: str, code: str, dictionary: dict[str, str]) -> dict[str, str] | None:
    """All attributes of a custom op, as its generic form has them; None if the table has no syntax that fits.

    `code` follows the operator and lacks the attribute dictionary.
    """
    syntax = _syntax_of(operator)
    if syntax is None or len(code) > _LONGEST_CODE:
        return None
    code = _REGION.sub(lambda found: found[1] or " " * found[0].isspace(), code).strip()
    match = syntax.pattern.fullmatch(code)
    if match is None:
        return None
    found, sizes = {}, []
    for (attribute, kind), text in zip(syntax.groups, match.groups(), strict=True):
        if attribute and text is not None:
            found[attribute] = kind.spell(text)
        if kind.has_operands:
            sizes.append((text or "").count(SLOT) - (0 if attribute else (text or "").count("=")))
    if syntax.has_segments:
        found["operandSegmentSizes"] = array(", ".join(map(str, sizes)), "i32")
    return _completed(operator, code, found | dictionary)


@cache
def _entries() -> dict[str, str]:
    return {operator: entry for entry, operators in TABLE.items() for operator in named(operators)}


def _syntax_of(operator: str) -> _Syntax | None:
    entry = _entries().get(operator) or _entries().get(f"{operator.rpartition('.')[0]}.*")
    return _compile(entry) if entry and operator not in NOT_LIKE_THEIR_DIALECT else None


@cache
def _compile(entry: str) -> _Syntax:
    parts, groups = [], []
    for token in entry.removeprefix("+").split():
        group = None
        if token in _OPERAND_GROUPS:
            group = _SyntaxGroup("", _AttributeKind(_OPERAND_GROUPS[token], has_operands=True))
        elif attribute := re.fullmatch(r"(\w+)=(\w+)", token):
            group = _SyntaxGroup(attribute[1], _KINDS[attribute[2]])
        elif keyword := re.fullmatch(r"(\w+)>(\w+)", token):
            group = _SyntaxGroup(keyword[2], _AttributeKind(keyword[1], lambda _: "unit"))
        groups += [group] if group else []
        part = f"({group.kind.pattern})" if group else _TOKENS.get(token) or re.escape(token)
        parts.append(part if token in ("(?", ")?") else f" ?{part}")
    return _Syntax(re.compile("".join(parts) + _TYPES), groups, entry.startswith("+"))


def _completed(operator: str, code: str, found: dict[str, str]) -> dict[str, str] | None:
    """The attributes with those added that the custom form leaves to the op's parser."""
    dialect, _, name = operator.partition(".")
    if "iterator_types" in found:
        found["iterator_types"] = re.sub(r'"(\w+)"', rf"#{dialect}.iterator_type<\1>", found["iterator_types"])
    if operator == "linalg.reduce" and not re.search(r"\] ?\(", code):
        return None  # `{ arith.addf }` abbreviates its body
    if operator in PREDICATES:
        if (word := found["predicate"].strip('"_')) not in PREDICATES[operator]:
            return None
        found["predicate"] = f"{PREDICATES[operator].index(word)} : i64"
    elif dialect == "tosa":
        for enum in found.keys() & {"nan_mode", "rounding_mode"}:
            found[enum] = f"#tosa.{enum}<{found[enum]}>" if found[enum].isidentifier() else found[enum]
    elif operator == "affine.for":
        found.setdefault("step", "1 : index")
    elif operator == "scf.forall":
        rank = len(split_outside_brackets(code[1 : code.index(")")]))
        found.setdefault("staticLowerBound", array(", ".join("0" * rank)))
        found.setdefault("staticStep", array(", ".join("1" * rank)))
    elif operator == "memref.global" and found.get("initial_value", "unit") != "unit":
        shape = split_outside_brackets(found["type"].removeprefix("memref<")[:-1])[0]
        found["initial_value"] += f" : tensor<{shape}>"
    elif name in ("transfer_read", "transfer_write") and "permutation_map" not in found:
        identity = _minor_identity(code, name == "transfer_read")
        return found | {"permutation_map": identity} if identity else None
    return found


def _minor_identity(code: str, reads: bool) -> str | None:
    """The map that a vector transfer has by default: the vector lies along the last dimensions."""
    types = split_outside_brackets(code.partition(":")[2])
    if len(types) != 2 or "vector<" in types[not reads]:
        return None
    rank = code[code.index("[") : code.index("]")].count(SLOT)
    vector_rank = len(re.findall(r"\d\]?x", types[reads]))
    dimensions = [f"d{number}" for number in range(rank)]
    return f"affine_map<({', '.join(dimensions)}) -> ({', '.join(dimensions[rank - vector_rank :])})>"
