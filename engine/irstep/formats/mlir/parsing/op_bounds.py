"""Finds where an op's text ends, or pauses for a region, without knowing the op's syntax."""

from irstep.formats.mlir.text.lexing import (
    ALIAS_START,
    ARROW,
    CLOSERS,
    COMMENT,
    ELLIPSIS,
    PLAIN_BRACKETS,
    RESULT_LIST,
    STRING,
    WORD,
    ParseError,
    indent_of,
    skip_trivia,
    without_comments,
)
from irstep.formats.scanning import Regex

HEAD = Regex(rf"(?P<results>{RESULT_LIST})?\s*(?P<operator>{STRING}(?=\s*\()|{WORD}|(?P<gap>{ELLIPSIS}))")
"""The results and the operator with which an op starts. A line that was left out has an ellipsis for its operator."""

GENERIC_REGIONS = '"('
"""The open brackets around the regions of an op in generic form."""

BARE_OPERATORS = {
    "module": "builtin.module",
    "unrealized_conversion_cast": "builtin.unrealized_conversion_cast",
    "func": "func.func",
    "return": "func.return",
    "call": "func.call",
    "call_indirect": "func.call_indirect",
    "constant": "func.constant",
}

_TOKEN = Regex(
    rf'{STRING}|{COMMENT}|{PLAIN_BRACKETS}|(?<=dense)<[^<>"%{{}}]*+>|{ARROW}|[][(){{}}<>\n":]'
    r"|(?<= )(?:(?<!, )%|return\b|[A-Za-z_]\w*+\.)"
)
_CLEARLY_NEW = Regex(rf"{RESULT_LIST}\s*+[\"A-Za-z_]|\}}|{ALIAS_START}|\{{-#|{ELLIPSIS}")
_NEW_UNLESS_CONTINUED = Regex(rf"\^|{STRING}\s*\(|[A-Za-z_]\w*+\.[\w$.]++(?!\s*=)")
_NEW_AFTER_PUNCTUATION = Regex(
    r'"\w++\.[\w$.]++"\(|[a-z_]\w*+\.[\w$.]++(?!\s*[=<,:])|(?:return|call)\b(?!\s*=)|\^[\w$.-]++(?:\(%[^)]*\))?:'
)
_CLAUSE = Regex(rf"{WORD}\s*+[({{=]")
_ELLIPSIS = Regex(ELLIPSIS)
_ELIDED_BODY = Regex(rf"{ELLIPSIS}[ \t]*+(?:\n|\}}[ \t]*+(?:\n|\Z|->|\}}|else\b|do\b|//))")
_REST_OF_GAP = Regex(r"(?:[^\n{}]|\{[^\n{}]*\}?)*+\n?")
_ALWAYS_PREFIXED = Regex(
    r"(?:builtin\.)?module$|(?:func|scf|affine|linalg|tensor|memref|vector|stablehlo|mhlo|omp|acc|gpu|llvm|spirv|tosa)\."
)
_NEW_ON_SAME_LINE = Regex(rf"{RESULT_LIST}\s*+(?:\"|\w++\.)")
_WORD = Regex(WORD)
_CONTINUATION = Regex(
    r"cond|do|reducer|case|default|else|loc|attributes|attrs|ins|outs|to|into|from|step|iter_args|shared_outs"
    r"|tensor|memref|vector|index|applies|across"
)
_REGION_CONTENT = Regex(
    rf"\^|{RESULT_LIST}|{STRING}\s*\(|(?:return|[\w.]*\.(?:yield|return|terminator))[ \t]*\}}"
    rf"|{WORD}(?!\s*[=,]|[ \t]*[}}:])"
)
_ALWAYS_HAS_BODY = Regex(r"(?:\w+\.)?(?:module|func)$|scf\.|affine\.(?:for|if|parallel)")
_ABBREVIATES_BODY = ("linalg.map", "linalg.reduce")
_LISTS_OPERANDS_IN_BRACES = ("stream.cmd.dispatch", "stream.cmd.collective")
_LIST_ITEM = Regex(r"(?!call\b|return\b)\w++ %.*,\n\s*+\w++ %")
_REST_OF_LINE = Regex(rf"[ \t]*+(?:{COMMENT})?(?:\n|\Z)")
_ALIAS = Regex(ALIAS_START)
_LOCATION_ALIASES = Regex(r"(?:#loc\d* = loc\([^\n]*+(?<=\))\n(?=#))*")
_LOOK_BACK = 64


def scan(
    text: str, start: int, end: int, opened: str = "", operator: str = "", bare_ops: bool = True
) -> tuple[int, str | None]:
    """Return where the piece ends and, if it ends by opening a region, the brackets that are open around that.

    The scan begins at `start`, inside the brackets `opened`. `operator` is empty after a region and `^` in a label.
    `bare_ops` says whether the next op may be written without its dialect.
    """
    generic = opened == GENERIC_REGIONS or operator.startswith('"')
    brackets = list(opened.lstrip('"'))
    position = start
    code_end = angles = 0
    typed = False
    while token := _TOKEN.search(text, position, end):
        mark, at, position = token[0], token.start(), token.end()
        if mark == "\n":
            if not brackets:
                following = skip_trivia(text, position, end)
                if following == end or _starts_new_op(text, start, code_end or at, following, bare_ops):
                    return position, None
                position = following
            code_end = 0
        elif mark in "([":
            brackets.append(mark)
        elif mark == "{":
            if generic:
                if brackets == ["("] and not (typed or angles) and _is_in_region_list(text, start, at, operator):
                    return _line_end(text, position, end), GENERIC_REGIONS
            elif _opens_region(text, start, at, end, brackets, operator, angles > 0):
                return _line_end(text, position, end), "".join(brackets)
            brackets.append(mark)
        elif mark in ")]}":
            if mark == "}" and not brackets:
                return at, None
            if not brackets or CLOSERS[brackets[-1]] != mark:
                cause = f"a {brackets[-1]} is never closed" if brackets else f"a {mark} closes nothing"
                raise ParseError(cause, start)
            brackets.pop()
        elif mark == '"':
            raise ParseError("a string is never closed", at)
        elif mark.startswith("//"):
            code_end = at
        elif brackets:
            continue
        elif mark in ("<", ">"):
            angles += 1 if mark == "<" else -1
        elif mark == ":":
            if operator == "^":
                return _line_end(text, position, end), None
            typed = typed or not angles
        elif not angles and _starts_on_same_line(text, at, mark, typed):
            return at, None
    if brackets:
        raise ParseError(f"the text is cut off: a {brackets[-1]} is never closed", end - 1)
    return end, None


def end_of_gap(text: str, start: int = 0, end: int | None = None) -> int | None:
    """Where the `...` line at `start` ends; None if there is none."""
    end = len(text) if end is None else end
    head = HEAD.match(text, skip_trivia(text, start, end), end)
    rest = _REST_OF_GAP.match(text, head.end(), end) if head and head["gap"] else None
    return rest.end() if rest else None


def may_hold_bare_ops(operator: str) -> bool:
    """Whether the ops in this op's regions may leave out their dialect, other than those of func and builtin."""
    return _ALWAYS_PREFIXED.match(operator) is None


def skip_preamble(text: str, position: int = 0, end: int | None = None) -> int:
    """Where the next op starts, after any comments, aliases and resources."""
    end = len(text) if end is None else end
    while True:
        position = skip_trivia(text, position, end)
        if run := _LOCATION_ALIASES.match(text, position, end):
            position = run.end()
        if alias := _ALIAS.match(text, position, end):
            value = skip_trivia(text, alias.end(), end)
            if value == end:
                raise ParseError("the text is cut off inside an alias", position)
            position = scan(text, value, end, operator="#")[0]
        elif text.startswith("{-#", position, end):
            position = text.find("#-}", position, end) + 3
            if position < 3:
                raise ParseError("the text is cut off inside the resources", end - 1)
        else:
            return position


def _line_end(text: str, position: int, end: int) -> int:
    rest = _REST_OF_LINE.match(text, position, end)
    return rest.end() if rest else position


def _starts_new_op(text: str, start: int, code_end: int, following: int, bare_ops: bool) -> bool:
    """Whether the code at `following`, on a later line, is not part of the op that was read up to `code_end`."""
    if _CLEARLY_NEW.match(text, following):
        return True
    before = text[max(start, code_end - _LOOK_BACK) : code_end].rstrip()
    if before.endswith((",", "=", ":", "->")):
        # A printer leaves the comma or colon before a list that is empty, as Mosaic's does.
        return not before.endswith("=") and _NEW_AFTER_PUNCTUATION.match(text, following) is not None
    if _NEW_UNLESS_CONTINUED.match(text, following):
        return True
    word = _WORD.match(text, following)
    if word is None or _CONTINUATION.fullmatch(word[0]):
        return False
    if word[0] in BARE_OPERATORS:
        return True
    return _indent_at(text, following) <= _indent_at(text, start - 1) and (
        bare_ops or not _CLAUSE.match(text, following)
    )


def _indent_at(text: str, position: int) -> int:
    line = text.rfind("\n", 0, position) + 1
    return len(indent_of(text[line : position + 1]))


def _starts_on_same_line(text: str, at: int, mark: str, typed: bool) -> bool:
    if mark == "%":
        return _NEW_ON_SAME_LINE.match(text, at) is not None
    if mark[0] == '"':
        return typed and "." in mark and text.startswith("(", at + len(mark))
    return typed and mark[0] not in "<-(="


def _is_in_region_list(text: str, start: int, at: int, operator: str) -> bool:
    """Whether the `{` directly follows the `(` of a generic op's regions, or the comma after one of them."""
    before = without_comments(text[start:at]).strip()
    return before.endswith("(") if operator else before == ","


def _opens_region(text: str, start: int, at: int, end: int, brackets: list[str], operator: str, in_type: bool) -> bool:
    """Whether a `{` in custom form starts a region, and not a dictionary or a part of a type."""
    before = text[max(start, at - _LOOK_BACK) : at].rstrip()
    if not operator and brackets == ["("] and before == ",":
        return True
    if operator in ("#", "^") or "{" in brackets or before.endswith(("<", "attributes")):
        return False
    if operator in _ABBREVIATES_BODY and not before:
        return False
    content = skip_trivia(text, at + 1, end)
    on_next_line = text.find("\n", at, content) >= 0
    if content == end or text.startswith("}", content):
        expected = _ALWAYS_HAS_BODY.match(operator) if operator else before[-1:].isalpha()
        return not brackets and (on_next_line or bool(expected))
    if _ELLIPSIS.match(text, content, end):
        return not (brackets or in_type) and bool(_ALWAYS_HAS_BODY.match(operator) or _ELIDED_BODY.match(text, content))
    if operator in _LISTS_OPERANDS_IN_BRACES or _LIST_ITEM.match(text, content, end):
        return False
    if on_next_line and not brackets and operator.endswith(("func", "module")):
        return True
    if (brackets or in_type or before.endswith("=")) and not on_next_line:
        return False
    return _REGION_CONTENT.match(text, content, end) is not None
