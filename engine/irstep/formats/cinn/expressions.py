"""Finds the variables that a CINN expression uses, in the order in which CINN's own analysis visits them."""

from dataclasses import dataclass
from typing import NamedTuple

from irstep.formats.scanning import Regex, Span

NAME = r"[A-Za-z_][\w.@]*+(?:::[\w.]++)*+"

_OPERAND = Regex(
    r"[ \t]*+(?:"
    r'(?P<literal>\d[\w.]*+(?:(?<=[eE])[+-]\d\w*+)?|(?:true|false|inff?|nanf?|undefined)(?![\w.(\[])|"[^"\n]*+")'
    r"|(?P<prefix>[-!~&*]|\((?:b?float16|float8\w*+|u?int\d++_t)\))"
    r"|(?P<group>\()"
    r"|(?P<reduce>Reduce\( *+(?:\w++|&&|\|\|) *+,)"
    r"|(?P<buffer>_Buffer_<[^:\n]*+:)"
    rf"|(?P<shaped>Tensor\({NAME}, *+\[)"
    rf"|(?P<call>(?:const )?{NAME}(?:<\d++>)?\**+\()"
    rf"|(?P<tensor>{NAME})\["
    rf"|(?P<variable>{NAME}))"
)
_OPERATOR = Regex(
    r"[ \t]*+(?:(?P<separator>,\s*+|:)|(?P<index>\[)|[=!<>]=|<<|>>|&&|\|\||/(?!/)|[-+*%<>&|^]|(?:and|or)\b)"
)
_PARENTHESIS, _BRACKET = Regex(r"[ \t]*+\)"), Regex(r"[ \t]*+\]")
_CLOSERS = {
    **dict.fromkeys(("group", "reduce", "call"), _PARENTHESIS),
    **dict.fromkeys(("tensor", "index"), _BRACKET),
    "buffer": Regex(rf"[ \t]*+>\({NAME}\)"),
    "shaped": Regex(r"[ \t]*+\]\)"),
}


class VariableUse(NamedTuple):
    """One mention of a variable in an expression."""

    name: str
    span: Span
    is_tensor: bool = False
    in_reduce: bool = False
    """Whether the use is in the body of a `Reduce`, whose axes the text does not list."""


@dataclass(slots=True)
class _Bracket:
    kind: str
    first_use: int
    last_part: int
    """The first use after its last comma."""


def scan(text: str, at: int, uses: list[VariableUse], *, ranges: bool = False) -> int | None:
    """Add the uses of the expression that starts at `at`, and give its end; None if it is malformed.

    With `ranges`, it is a list of buffer ranges such as `_A[i(0:n)]`, where only the bounds are uses.
    """
    brackets: list[_Bracket] = []
    wants_operand, may_close = True, False
    while True:
        if brackets and may_close and (found := _CLOSERS[brackets[-1].kind].match(text, at)):
            closed = brackets.pop()
            if closed.kind == "reduce":  # the initial value is visited before the body
                body = [use._replace(in_reduce=True) for use in uses[closed.first_use : closed.last_part]]
                uses[closed.first_use :] = uses[closed.last_part :] + body
            at, wants_operand = found.end(), False
            continue
        found = (_OPERAND if wants_operand else _OPERATOR).match(text, at)
        kind = found and found.lastgroup
        if found is None or (kind == "separator" and not brackets):
            return None if wants_operand or brackets else at
        if kind == "variable" or (kind == "tensor" and not ranges):
            uses.append(VariableUse(found[kind], found.span(kind), kind == "tensor"))
        if kind == "separator":
            brackets[-1].last_part = len(uses)
        elif kind in _CLOSERS:
            brackets.append(_Bracket(kind, len(uses), len(uses)))
        at, wants_operand = found.end(), kind not in ("literal", "variable")
        may_close = not wants_operand or (kind in _CLOSERS and kind != "group")
