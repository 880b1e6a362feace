"""The grammar of CINN's statements."""

import re
from functools import lru_cache
from typing import NamedTuple

from irstep.formats.cinn.expressions import NAME, VariableUse, scan
from irstep.formats.scanning import GAP_LINE, Regex, Span, quote
from irstep.ir import Operation, snippets

FUNCTION = "function"
LET = "let"
STORE = "store"
CALL = "call"
BIND = "axis.bind"
BLOCK = "block"
SCHEDULE = "schedule block"

_OPERATORS = {"schedule": SCHEDULE, "bind": BIND, "gap": snippets.GAP}

LOOP = r"(?:(?:serial|parallel|unroll|default|vectorize_\d++|\w++\[[^\]\n]*+\]) )?(?:poly_)?for"
_NAMES = rf"{NAME}(?:, *+{NAME})*+"
_HEAD = Regex(
    r"[ \t]*+(?:"
    rf"(?P<gap>(?={GAP_LINE})[^\n]*+)|"
    rf"(?P<loop>(?P<kind>{LOOP}) *+\( *+(?P<counter>{NAME}) *+,)"
    r"|(?P<if>if *+\()"
    r"|(?P<schedule>Schedule(?:Block)? *+\((?P<title>[^()\n]*+)\))"
    rf"|(?P<function>function ++(?P<symbol>[^\s(]++) *+\((?P<arguments>{_NAMES}|)\))"
    r"|(?P<block>(?:Expr \d++ )?(?=\{))"
    r"|(?P<attrs>attrs\([^\n]*\))"
    r"|(?P<ranges>(?P<access>(?:read|write)_buffers)\()"
    rf"|(?P<memory>(?P<action>alloc|free)\((?P<buffer>{NAME}),? *+)"
    rf"|(?P<bind>(?P<axes>{_NAMES}) *+= *+axis\.bind\()"
    rf"|(?P<let>(?P<type>(?:const )?{NAME}(?:<\d++>)?\**+) ++(?P<variable>{NAME})(?P<equals> *+=)?)"
    rf"|(?P<call>(?=(?P<callee>{NAME})\())"
    rf"|(?P<store>(?={NAME}\[)))"
)
_NAME = Regex(NAME)
_LIST_MARK = Regex(r"[ \t]*+([,)])")
_EQUALS = Regex(r"[ \t]*+=")
GAP = r"(?:\s++|//[^\n]*+)*+"
"""Blanks, and the comments that people add to CINN's output."""
_BLANK_LINES = r"(?:[ \t]*+(?://[^\n]*+)?(?:\n|\Z))*+"
_LINE_END = Regex(rf"(?=[ \t]*+(?:[\n}}]|//|\Z)){_BLANK_LINES}")
# Group: the brace, which a body of one statement lacks.
_BODY = Regex(rf"({GAP}\{{)?{_BLANK_LINES}")
ELSE = Regex(rf"{GAP}else\b{_BODY.source}")
CLOSING = Regex(rf"[ \t]*+\}}{_BLANK_LINES}")
PREAMBLE = Regex(rf"{_BLANK_LINES}([ \t]*+Module [^\s{{]++\s*+\{{{_BLANK_LINES})?")
NEXT_MODULE = Regex(rf"[ \t]*+\}}{GAP}Module [^\s{{]++\s*+\{{{_BLANK_LINES}")
START = Regex(
    rf"{GAP}(?:Module [^\s{{]++\s*+\{{{GAP}(?:function |\}}\s*+\Z)"
    rf"|function ++[^\s(]++ *+\([\w.@, ]*+\)(?:{GAP}\{{|[ \t]*+\n[ \t]*+cinn_)"
    rf"|(?:Expr \d++ )?(?:\{{{GAP})*+(?:{LOOP} *+\( *+{NAME} *+,|Schedule(?:Block)? *+\([^()\n]*+\)\s*+[{{\w])"
    r"|if \([^\n;]*\) \{[ \t]*+\n(?![^\n]*;)"
    rf"|(?:Expr \d++ )?(?:\{{{GAP})++"
    rf"(?:{NAME}\[[^\n]*\] = |(?:const )?(?:b?float|u?int|bool)[\w<>*]*+ {NAME}|if \(|alloc\(|cinn_\w++\())"
)
"""The ways in which a text of CINN's begins."""


class Statement(NamedTuple):
    """One statement up to its body. Spans count from the start of the text that was parsed."""

    operator: str
    uses: list[VariableUse]
    defines: list[Span]
    """A Let's variable, the axes of a binding, a loop's counter or a function's arguments."""
    head: Span
    """Its words, without blanks and the brace."""
    end: int
    braced: bool | None = None
    """None if it has no body."""
    symbol: Span | None = None
    """The name of a function, of a callee or of a schedule block."""
    type: str | None = None
    """A Let's."""
    has_value: bool = True
    own: str | None = None
    """A Let's variable or a loop's counter, which is defined in its own value or bounds."""

    @property
    def names(self) -> list[str]:
        """The variables that flow into it, each once: one for each operand of its op."""
        return list(dict.fromkeys(use.name for use in self.uses if use.name != self.own))


def parse(text: str, at: int) -> Statement | None:
    found = _HEAD.match(text, at)
    if found is None:
        return None
    form, uses = found.lastgroup or "", list[VariableUse]()
    stop = _scan_rest(form, found, uses)
    has_body = form in ("loop", "if", "schedule", "function", "block")
    end = None if stop is None else (_BODY if has_body else _LINE_END).match(text, stop)
    if stop is None or end is None:
        return None
    operator = found["kind"] or found["access"] or found["action"] or _OPERATORS.get(form, form)
    listed = next((found.span(key) for key in ("counter", "arguments", "axes", "variable") if found[key]), (0, 0))
    return Statement(
        operator,
        uses,
        [name.span() for name in _NAME.finditer(text, *listed)],
        (found.start(form), stop),
        end.end(),
        bool(end[1]) if has_body else None,
        next((found.span(key) for key in ("symbol", "callee", "title") if found[key]), None),
        found["type"],
        form != "let" or bool(found["equals"]),
        found["variable"] or found["counter"],
    )


def _scan_rest(form: str, head: re.Match[str], uses: list[VariableUse]) -> int | None:
    text, at = head.string, head.end()
    if form in ("loop", "if", "ranges", "memory", "bind"):
        fixed = {"loop": 3 if "poly_" in head[0] else 2, "if": 1, "bind": head[0].count(",") + 1}
        return _scan_list(text, at, uses, fixed.get(form), ranges=form == "ranges")
    if form == "store":
        target = scan(text, at, uses)
        equals = None if target is None else _EQUALS.match(text, target)
        return scan(text, equals.end(), uses) if equals else None
    return scan(text, at, uses) if form == "call" or head["equals"] else at


def _scan_list(text: str, at: int, uses: list[VariableUse], wanted: int | None, *, ranges: bool) -> int | None:
    """Expressions up to a closing parenthesis."""
    if wanted is None and text.startswith(")", at):
        return at + 1
    count = 0
    while (stop := scan(text, at, uses, ranges=ranges)) is not None and (mark := _LIST_MARK.match(text, stop)):
        at, count = mark.end(), count + 1
        if mark[1] == ")":
            return at if wanted in (None, count) else None
    return None


@lru_cache(maxsize=4096)
def statement_in(text: str) -> Statement:
    """The statement that an op's text holds. Statements outside any function have one with no text around them."""
    if CLOSING.match(text):  # in a snippet, the end of a body whose start is left out
        return Statement(snippets.GAP, [], [], (0, 0), len(text))
    found = parse(text, 0) if text.strip() else Statement(BLOCK, [], [], (0, 0), 0, False)
    if found is None or text[found.end :].strip():
        raise ValueError(f"{quote(text)} is not a CINN statement")
    return found


def is_loop(op: Operation) -> bool:
    return op.name.endswith("for")


def is_parallel(op: Operation) -> bool:
    return op.name in ("parallel for", "parallel poly_for")
