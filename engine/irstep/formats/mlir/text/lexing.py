"""MLIR's tokens, and looking at text one level of brackets at a time."""

import re

from irstep.formats.scanning import Regex
from irstep.ir.printer import indentation

STRING = r'"(?:0x\w{256}[^"]*+(?=">)|[^"\\\n]*+(?:\\.[^"\\\n]*+)*)"'
"""The first branch is for weights in hex: looking for one character is several times faster than for one of three."""
COMMENT = r"//[^\n]*+"
SUFFIX = r"(?:[0-9]++|[A-Za-z_$.-][A-Za-z0-9_$.-]*+)"
VALUE = rf"%{SUFFIX}(?:#[0-9]+|)"
WORD = r"[A-Za-z_][\w$.]*+"
SYMBOL = rf"@(?:{STRING}|[\w$.-]++)"
LOST_VALUE = "<<(?:UNKNOWN SSA|NULL) VALUE>>"
"""What MLIR prints for a value that is erased, or is defined outside the op being printed."""
ELLIPSIS = r"(?:\.\.\.|…|[\[<(] ?(?:\.\.\.|…|snip) ?[]>)])"
"""How people mark what they left out."""
ALIAS_START = r"[#!][\w$.-]++\s*+="
RESULT_LIST = (
    rf"(?:%{SUFFIX}|\0|{LOST_VALUE})(?:\s*+:\s*+\d++)?(?:\s*+,\s*+(?:%{SUFFIX}|\0)(?:\s*+:\s*+\d++)?)*\s*+=(?![=>])"
)
TYPE = r"(?:!?[A-Za-z_][\w$.]*+(?:<~*+>)?)"
"""A type other than a function type, in flattened text."""

symbols_in = re.compile(SYMBOL).findall

ARROW = r"->|<-(?= )|(?<!\S)=>"
PLAIN_BRACKETS = r'<[\w?*, ]*+>|\((?>(?:[^][(){}<>"/\n]++|<[\w?*, ]*+>)*)\)'
"""A simple type's sizes, or a list of names or simple types. Most brackets are such, and can be skipped whole."""

SLOT = "\0"
"""Replaces each value name in a piece's skeleton, which is its text without names."""

TRIVIA = Regex(rf"\s*+(?:{COMMENT}\s*+)*")
PART_MARKER = Regex(r"// -----[ \t]*$", re.M)
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}

_BRACKET = Regex(rf'{STRING}|{PLAIN_BRACKETS}|(?<=dense)<[^<>"]*+>|{ARROW}|[][(){{}}<>]')
_COMMENT = Regex(rf"({STRING})|{COMMENT}")
_LOCATION = Regex(rf"{STRING}|(?<![\w.$#!@])loc\s*\(")
_LOCATION_START = Regex(r"loc(?<![\w.$#!@]loc)\s*\(")
_AFTER_LIST_ITEM = Regex(r"\s*+[],})>]")
_BEFORE_TYPES = Regex(r"\s*+:")
_PARENTHESIS = Regex(rf"{STRING}|[()]")
_BLANKS = Regex(rf"({STRING})|(?<=\w)(\s)\s*+(?=\w)|\s++")
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_MNEMONIC = Regex(r"#hal\.(?<=\w\(#hal\.)(?:pipeline\.layout|executable\.target)(?=<)")
_BARE_SYMBOL = Regex(r"[A-Za-z_][A-Za-z0-9_$.]*")


class ParseError(Exception):
    """Text that is not MLIR. `position` is an offset into the text that was being read, if one is known."""

    def __init__(self, cause: str, position: int | None = None) -> None:
        self.cause = cause
        self.position = position


def flatten(code: str) -> str:
    """The code with `~` for everything inside brackets and strings, so that a regex sees only its top level."""
    flat: list[str] = []
    opened: list[str] = []
    done = 0
    for token in _BRACKET.finditer(code):
        mark = token[0]
        if mark in ("->", "<-", "=>") or (mark in "<>" and opened[-1:] == ["("] and code.startswith("=", token.end())):
            continue
        if len(mark) > 1:
            if not opened:
                flat += code[done : token.start() + 1], "~" * (len(mark) - 2)
                done = token.end() - 1
        elif mark in CLOSERS:
            if not opened:
                flat.append(code[done : token.end()])
                done = token.end()
            opened.append(mark)
        elif not opened or CLOSERS[opened.pop()] != mark:
            raise ParseError(f"a {mark} closes nothing")
        elif not opened:
            flat.append("~" * (token.start() - done))
            done = token.start()
    if opened:
        raise ParseError(f"a {opened[-1]} is never closed")
    return "".join(flat) + code[done:]


def without_comments(text: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or "", text) if "//" in text else text


def location_spans(code: str) -> list[tuple[int, int]]:
    """Where each `loc(...)` of an op or argument starts and ends. One that is an attribute's value is left out."""
    spans = []
    position = 0
    has_any = "loc" in code and _LOCATION_START.search(code)  # far quicker, since it starts with a word
    while has_any and (found := _LOCATION.search(code, position)):
        position = found.end()
        if found[0][0] == '"':
            continue
        depth = 1
        while depth and (mark := _PARENTHESIS.search(code, position)):
            depth += (mark[0] == "(") - (mark[0] == ")")
            position = mark.end()
        if not _is_attribute_value(code, found.start(), position):
            spans.append((found.start(), position))
    return spans


def _is_attribute_value(code: str, start: int, stop: int) -> bool:
    before = code[max(0, start - 80) : start].rstrip()[-1:]
    follower = _AFTER_LIST_ITEM if before == "," else _BEFORE_TYPES
    return before in ("=", "[", "<", "(") or follower.match(code, stop) is not None


def without_locations(code: str) -> str:
    kept, done = [], 0
    for start, stop in location_spans(code):
        kept.append(code[done:start].rstrip())
        done = stop
    return "".join(kept) + code[done:]


def squeeze(code: str) -> str:
    """The code with only the blanks that keep two words apart."""
    return _BLANKS.sub(lambda found: found[1] or (" " if found[2] else ""), code)


def without_mnemonics(code: str) -> str:
    """The code without the names of two IREE attributes, which its ops print as `<...>` or as `#hal.name<...>`.

    Other names stay, since one may be all that tells two attributes apart.
    """
    return _MNEMONIC.sub("", code) if "#" in code else code


def indent_of(text: str) -> str:
    """The blanks before the first code of the text."""
    return indentation(text[: skip_trivia(text)].rpartition("\n")[2])


def skip_trivia(text: str, position: int = 0, end: int | None = None) -> int:
    """Where the next code starts."""
    found = TRIVIA.match(text, position, len(text) if end is None else end)
    assert found is not None
    return found.end()


def unquote(literal: str) -> str:
    """The content of a string literal. One with control characters or bytes that are not UTF-8 stays escaped."""
    inner = literal[1:-1] if literal.startswith('"') else literal
    if "\\" not in inner:
        return inner
    try:
        text = _ESCAPE.sub(_unescape, inner.encode()).decode()
    except UnicodeError:
        return inner
    return text if text.isprintable() else inner


def quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', "\\22") + '"'


def symbol_name(spelling: str) -> str:
    """The symbol as `@name`, whether or not it was written with quotes."""
    return "@" + unquote(spelling.removeprefix("@"))


def spell_symbol(name: str) -> str:
    return name if _BARE_SYMBOL.fullmatch(name, 1) else "@" + quote(name[1:])


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    return bytes([int(code, 16)]) if len(code) == 2 else _ESCAPED.get(code, code)
