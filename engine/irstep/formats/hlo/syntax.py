"""The grammar of HLO's lines."""

from functools import lru_cache
from typing import NamedTuple

from irstep.formats.scanning import Regex, Span, between
from irstep.textutil import split_outside_brackets

ROOT = "ROOT"
"""The op that ends each computation and uses its result. It prints as the mark on that result's instruction."""
COMPUTATION = "computation"
CONTROL = "control-predecessors"
CALLEE_KEYS = frozenset(
    {
        *("calls", "to_apply", "condition", "body", "select", "scatter"),
        *("branch_computations", "true_computation", "false_computation", "called_computations"),
    }
)

_DEPTH = 12
_NAME = r"%?[\w.\-]++"
_STRING = r'"[^"\\\n]*+(?>(?:\\.[^"\\\n]*+)*)"'
_COMMENT = r"/\*[^*]*+(?>(?:\*(?!/)[^*]*+)*)\*/"
_SPACE = rf"\s*+(?:(?://[^\n]*+|{_COMMENT})\s*+)*+"
# Brackets may span lines, but not as far as the next instruction, so that damage is reported where it is.
_ANY_WRAP = rf"\n(?![ \t]*+(?:ROOT )?{_NAME} = )"
_WRAP = rf"(?!\n\}}[^)]){_ANY_WRAP}"
_IN_PARENS = between("(", _DEPTH, newline=_WRAP)
_IN_BRACES = between("{", _DEPTH, string=_STRING, newline=_WRAP)
_SHAPE = rf"(?:\w++ ?\[[\d,<=? ]*+\](?:(?: (?=\{{\d))?\{{{between('{', 1)}\}})?|b?\({_IN_PARENS}\))"
# A value that is laid out over lines, like `origin_recovery_table`, whose strings hold whole computations.
_LONG_STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_TABLE = rf"\{{(?=[ \t]*+\n){between('{', 4, string=_LONG_STRING, newline=_ANY_WRAP)}\}}"
_VALUE = (
    rf'(?>(?:{_TABLE}|\{{{_IN_BRACES}\}}|[^\s,"/()\[\]{{}}]++|"(?:[^"\\\n]++|\\.|{_WRAP})*+"|\[[^\]\n]*+\]'
    rf"|\({between('(', 3, newline=_WRAP)}\)| (?=[\w{{(\-])(?![\w.\-]++ [=\w%])|/(?![/*]))+)"
)
_ATTRIBUTES = rf"(?>(?:{_SPACE},{_SPACE}[\w\-]++ ?=\s*+{_VALUE})*)"
_BLANKS = rf"(?>(?:[ \t]*+(?:(?://[^\n]*+|{_COMMENT})[ \t]*+)*+(?:\n|\Z))*)"
_CUT_SHORT = r"(?:,?[ \t]*+(?:\.\.\.|…))?"
_LINE_END = rf"{_CUT_SHORT}(?=[ \t]*+(?:[\n/}}]|\Z)|[ \t]++(?:ROOT )?{_NAME} = ){_BLANKS}"

# Groups: the ROOT mark, name, shape, opcode, the text in parentheses, attributes.
INSTRUCTION = Regex(
    rf"[ \t]*+(?:{_COMMENT}[ \t]*+)*+(ROOT\s++|)({_NAME})\s*+={_SPACE}(?:({_SHAPE}){_SPACE})?"
    rf"([a-z][\w\-]*+)\s*+\(({_IN_PARENS})\)({_ATTRIBUTES}){_LINE_END}"
)
QUOTED_INSTRUCTION = rf"(?:ROOT )?{_NAME} = (?:{_SHAPE} )?[a-z][\w\-]*+\({_IN_PARENS}\){_ATTRIBUTES}"
"""An instruction without the rest of the sentence that quotes it."""
# A quicker pattern for most of what XLA prints. Its last group is not checked, and holds only if ATTRIBUTES matches it.
USUAL_INSTRUCTION = Regex(
    r"  (ROOT |)(%?[a-zA-Z0-9_.\-]++) = ([a-z0-9]++\[[0-9,]*+\](?:\{[0-9,]*+\}|)) ([a-z][a-z0-9\-]*+)\(([^()\n]*+)\)"
    r"(.*+)\n(?=  [%a-zA-Z_]|\})"
)
ATTRIBUTES = Regex(rf"{_ATTRIBUTES}\Z")
# The commonest attributes that name no other node.
PLAIN_ATTRIBUTES = Regex(
    r'(?:, (?:[a-z_]++=\{[0-9,]*+\}|[a-z_]++=[0-9]++|metadata=\{op_name="[^"]*+(?<!\\)"[a-z0-9_= ]*+\}))*+\Z'
)
# Groups: the ENTRY mark, name.
OPENING = Regex(
    rf"[ \t]*+(ENTRY\s++|)({_NAME})\s*+(?:\({_IN_PARENS}\)\s*+->\s*+{_SHAPE}\s*+)?\{{{_BLANKS}",
)
CLOSING = Regex(rf"[ \t]*+\}}((?:, *+\w++=(?:{_STRING}|\{{[^}}\n]*+\}}))*){_BLANKS}")
# Groups: the module's name, attributes.
PREAMBLE = Regex(
    rf"{_BLANKS}(?:[ \t]*+HloModule\s++({_NAME})({_ATTRIBUTES}){_CUT_SHORT}{_BLANKS})?"
    rf"(?>(?:(?:FileNames|FunctionNames|FileLocations|StackFrames|\d++ (?:{_STRING}|\{{[\w =\-]*+\}}))"
    rf"[ \t]*+\n\s*+)*)"
)
COMMENT = Regex(_COMMENT)
LAYOUT_OR_COMMENT = Regex(rf"{_COMMENT}|\{{{between('{', 1)}\}}")
NAME = Regex(_NAME)
_OPERAND = Regex(rf"{_SPACE}(?:({_SHAPE}){_SPACE})?({_NAME}){_SPACE}(?:,(?!\s*+\Z)|\Z)")
_NESTED = Regex(rf"(?:{_SHAPE}\s++)?[a-z][\w\-]*+\({_IN_PARENS}\)")
_ATTRIBUTE = Regex(rf"{_SPACE},{_SPACE}([\w\-]++) ?=\s*+({_VALUE})")


class Attribute(NamedTuple):
    """One `key=value` after an instruction's operands, with its span."""

    key: str
    value: str
    span: Span
    """From its comma to its end."""


def bare(name: str) -> str:
    return name.lstrip("%")


def holds_literal(opcode: str) -> bool:
    """Whether the parentheses hold a number or a literal, and no operands."""
    return opcode in ("parameter", "constant")


def operand_slots(inside: str) -> list[tuple[Span, Span]] | None:
    """Where each operand's shape (-1 if it has none) and name are. None if this is not an operand list."""
    slots, done, stop = [], 0, len(inside.rstrip())
    while done < stop:
        found = _OPERAND.match(inside, done)
        if found is None:
            return None
        slots.append((found.span(1), found.span(2)))
        done = found.end()
    return slots


def nested_instructions(inside: str) -> list[Span]:
    """Where the operands are that are written as whole instructions, as in `negate(f32[2] parameter(0))`."""
    spans, at = [], 0
    for operand in split_outside_brackets(inside):
        at = inside.index(operand, at)
        if _NESTED.fullmatch(operand):
            spans.append((at, at + len(operand)))
        at += len(operand)
    return spans


def count_callees(attributes: str) -> int:
    """How many computations the attributes name. They come first among an instruction's links."""
    return sum(len(names_in(attribute)) for attribute in split_attributes(attributes) if attribute.key in CALLEE_KEYS)


@lru_cache(maxsize=4096)
def split_attributes(text: str) -> tuple[Attribute, ...]:
    return tuple(Attribute(found[1], found[2], found.span()) for found in _ATTRIBUTE.finditer(text))


def names_in(attribute: Attribute) -> list[str]:
    return NAME.findall(attribute.value)
