"""The grammar of PIR's lines."""

from functools import lru_cache

from irstep.formats.scanning import Regex, between
from irstep.textutil import split_outside_brackets

PROGRAM = "builtin.module"
WHILE = "pd_op.while"
NULL_VALUE = "<<NULL VALUE>>"
NULL_TYPE = "<<NULL TYPE>>"
DTYPES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{"bf16": "bfloat16", "b": "bool", "u8": "uint8", "c64": "complex64", "c128": "complex128"},
}
"""The `dtype` attribute for each element type."""

_STRING = r'"[^"\\]*+(?>(?:\\[\s\S][^"\\]*+)*)"'  # Paddle prints a string's line breaks as they are.
_IN_BRACES = between("{", 6, string=_STRING)
_NAME = r"%[^\s,(){}%]++"
_LINE_END = r"(?:[ \t]*+(?://[^\n]*+)?(?:\n|\Z))++"
_SHAPE_NOTE = r"(?:\{ [^\n]*\}[^\n{]*+)?"  # what the shape analysis adds

# Groups: results, operator, id, operands, attributes, operand types, result types, the brace that opens a region.
OPERATION = Regex(
    rf'[ \t]*+\(([^()\n]*+)\) = "?((?<=")[^"\n]++(?=")|(?<= )[\w.]++)"?(?: \[id:(\d++)\])? ?\(([^()\n]*+)\)'
    rf"(?: \{{({_IN_BRACES})\}})?(?: : \(({between('(', 3)})\))?(?: ->([^{{\n]*+){_SHAPE_NOTE})?(?: ?(\{{))?{_LINE_END}"
)
# A quicker pattern for most of what Paddle prints. Groups: results, operator, operands, and the unchecked rest.
USUAL_OPERATION = Regex(r' *+\((%[0-9]++(?:, %[0-9]++)*+)\) = "([^"\n]++)" \(([^()\n]*+)\) (.*+)\n(?= *+[(}])')
# Groups: operand types, result types.
USUAL_REST = Regex(rf"\{{{_IN_BRACES}\}} : \(([^()]*+)\) -> ([^{{]*+)\Z")
BLANKS = Regex(r"(?:[ \t]*+(?://[^\n]*+)?\n)*+")
OPENING = Regex(rf"[ \t]*+\{{{_LINE_END}")
# Group: `else`, where another region follows.
CLOSING = Regex(rf"[ \t]*+\}}(?: ?(else) ?\{{|\s?{_SHAPE_NOTE}){_LINE_END}")
ARGUMENT = Regex(rf"({_NAME})(?: \{{{_IN_BRACES}\}})?")
ARGUMENTS = Regex(
    rf"[ \t]*+\^(?:kw:{_LINE_END}(?:[ \t]*+{ARGUMENT.source}{_LINE_END})*|(?:{ARGUMENT.source}(?:, )?)*{_LINE_END})"
)
VALUE = Regex(rf"{_NAME}|{NULL_VALUE}")
_VALUE_LIST = Regex(rf"(?:(?:cond=|inputs=)?(?:{VALUE.source})(?:, (?!\Z)|\Z))*+(?:inputs=)?\Z")
_ATTRIBUTE = Regex(
    rf'([^:,]++):((?:[^,"<(\[{{]++|{_STRING}|\[{between("[", 4, string=_STRING)}\]|\{{{_IN_BRACES}\}}'
    rf"|\({between('(', 2)}\)|<{between('<', 2)}>|[^,])*+)"
)
_KERNEL = Regex(r"(\w+)\(\w+_kernel\)\Z")


def value_names(text: str) -> list[str] | None:
    """The names in a list of results or operands. None if it is no such list."""
    return VALUE.findall(text) if _VALUE_LIST.match(text) else None


@lru_cache(maxsize=4096)
def split_types(text: str) -> tuple[str, ...]:
    if ":" in text or "(" in text:  # a distributed tensor's mesh
        return tuple(split_outside_brackets(text))
    return tuple(text.strip().split(", ")) if text.strip() else ()


@lru_cache(maxsize=4096)
def split_attributes(text: str) -> tuple[tuple[str, str], ...]:
    return tuple(_ATTRIBUTE.findall(text))


def unlowered(operator: str) -> str:
    """`pd_op.add_` for the kernel `add_(phi_kernel)`."""
    kernel = _KERNEL.match(operator)
    return f"pd_op.{kernel[1]}" if kernel else operator
