"""Cuts the text of a statement into its parts.

%3(debug_name) = callee[note](operand, operand) attributes
    : (<operand type>, <operand type>) -> (<result type>)
    # comments
"""

import re
from functools import lru_cache
from typing import NamedTuple

from irstep.formats.scanning import Regex

_START = r"([ \t]*+)(?:(%\d++)(?>\(([^\n)]*+.*?)\) = | = )|(?=[Rr]eturn\())"
_STRUCTURE = r"[ \t]*+(?:: |#|%\d|[Rr]eturn\(|\}[ \t]*+(?:\n|\Z)|subgraph )"
_COMMENTS = r"(?: ++#.*+\n)*+(?:[ \t]++[#:].*+\n)*+"
"""Most of a dump is comments. The first loop takes the usual ones without a character class, which is quicker."""
_STRING = r'(?<![\w"])"(?:[^"]++|"(?![,)\]}:]|$))*+"?'

PLAIN = Regex(
    _START + r'(\w++)\(([^()\n"]*+(?:\([^()\n"]*+\)[^()\n"]*+)*+)\)( .*+|)\n'
    r"[ \t]++: (\(.*>\))[ \t]*+\n"
)
"""The usual statement up to its comments, in one match. Its groups are the fields of `Statement`."""

PLAIN_WITH_COMMENTS = Regex(PLAIN.source + _COMMENTS)

calls_a_word = re.compile(_START + r"[A-Za-z_]\w*+\(").match
"""Whether a statement's callee is one word, as a primitive's is. This is much quicker than `parse`."""

_ANY_START = Regex(_START)
_NEXT_STRUCTURE = Regex(rf"\n(?={_STRUCTURE})|\Z")
_TYPE_LINE = Regex(r"[ \t]++: (?:(\([^\n]*>\))[ \t]*+\n|(?=\())")
_ANY_COMMENTS = Regex(_COMMENTS)
_BRACKET = Regex(_STRING + r"|[()\[\]{}]")
_FLAT_TUPLES = r'\((?:[^()\[\]{}"]++|\([^()\[\]{}"]*+\))*+\)'
_BRACKET_OR_COMMA = Regex(rf"{_STRING}|{_FLAT_TUPLES}" + r"|[()\[\]{}]|,(?:\s|(?=%))")
_FLAT_ITEM = Regex(r'(?:^|, )((?:[^,()\[\]{}"]++|\([^(){}"]*+\)|\[[^()\[\]{}"]*+\])++)')
_FLAT_CALL = Regex(r"(\w++)\((.*?)\)((?: \{| \w+_attrs: ).*|\s*)", re.DOTALL)
_OWNER = Regex(r"\$\([^\n]+?\):(?=\S)")
_NOTE = Regex(r"(%\d+|\$\(.+?\)|.+?(?=\[@))(\[.*)", re.DOTALL)
_HIDDEN_REFERENCE = Regex(r", (?:%\d|%para|\$\(@)")
_REFERENCE = Regex(r"%\d+$|%para|\$\(|@|(?:U|IO)(?:Monad\[\w+\])?$")


class UnreadableError(Exception):
    """Says what is wrong with a statement."""


class TypeLine(NamedTuple):
    """The operand types and the result type on the line under a call."""

    operands: list[str]
    result: str | None


class Statement(NamedTuple):
    """The parts of a call's text."""

    indent: str
    result: str | None
    debug_name: str | None
    callee: str
    operands: str
    attributes: str
    types: str | None
    comments: str

    def tokens(self) -> list[str]:
        """The operands, each as written."""
        return operand_tokens(self.operands, self.types)

    def text(self) -> str:
        debug_name = "" if self.debug_name is None else f"({self.debug_name})"
        definition = f"{self.result}{debug_name} = " if self.result else ""
        types = f"      : {self.types}\n" if self.types else ""
        return f"{self.indent}{definition}{self.callee}({self.operands}){self.attributes}\n{types}{self.comments}"


def parse(text: str) -> Statement:
    """The parts of an op's text."""
    if plain := PLAIN.match(text):
        return Statement._make((*plain.groups(), text[plain.end() :]))
    statement, end = scan(text, 0)
    return statement._replace(comments=statement.comments + text[end:])


def debug_name(text: str) -> str | None:
    start = _ANY_START.match(text)
    return start[3] if start else None


def scan(text: str, position: int) -> tuple[Statement, int]:
    """Read any statement, on however many lines, and give the position after its comments."""
    start = _ANY_START.match(text, position)
    if start is None:
        raise UnreadableError("this line is neither a call, a type line nor a comment")
    head, position = _up_to_structure(text, start.end())
    types = None
    if type_line := _TYPE_LINE.match(text, position):
        types, position = (type_line[1], type_line.end()) if type_line[1] else _up_to_structure(text, type_line.end())
        types = types.rstrip()
        if not types.endswith(")"):
            raise UnreadableError("the type line of this call does not end")
    callee, operands, attributes = _split_call(head, types or "")
    if "\n" in attributes.rstrip() and not attributes.rstrip().endswith("}"):
        raise UnreadableError("the line after this call is neither a call, a type line nor a comment")
    comments = _ANY_COMMENTS.match(text, position)
    assert comments is not None
    return Statement(start[1], start[2], start[3], callee, operands, attributes, types, comments[0]), comments.end()


def operand_tokens(listed: str, type_line: str | None) -> list[str]:
    """The operands in a call's list, each as written."""
    tokens = split_list(listed)
    types = split_types(type_line).operands if type_line else []
    if types and ("<String" in (type_line or "") or len(tokens) > len(types)):
        return _rejoin_strings(tokens or [""], types)
    return tokens


def split_list(text: str) -> list[str]:
    """The items between the commas that are outside brackets and strings."""
    items = _FLAT_ITEM.findall(text)
    if ", ".join(items) == text:
        return items
    items, start, depth = [], 0, 0
    for mark in _BRACKET_OR_COMMA.finditer(text):
        sign = mark[0].rstrip()
        if sign in ("(", "[", "{"):
            depth += 1
        elif sign in (")", "]", "}"):
            depth = max(depth - 1, 0)
        elif sign == "," and not depth:
            items.append(text[start : mark.start()])
            start = mark.end()
    return [*items, text[start:]]


@lru_cache(maxsize=16_384)
def split_types(line: str) -> TypeLine:
    operands, arrow, result = line[1:-1].partition(") -> (")
    return TypeLine(operands.replace(">, <", ">\0<").split("\0") if operands else [], result if arrow else None)


def known(type: str | None) -> str | None:
    return None if type == "<null>" else type


def split_callee(callee: str) -> tuple[str, str]:
    """The callee, and the note on the graphs that it may be. The `$(graph):` of an outer graph's call is left out."""
    if callee.startswith("$(") and (owner := _OWNER.match(callee)):
        callee = callee[owner.end() :]
    noted = "[" in callee and not callee.startswith("call @") and _NOTE.fullmatch(callee)
    return (noted[1], noted[2]) if noted else (callee, "")


def operator_of(callee: str) -> str:
    """The name of a primitive or meta operator, without the arguments that its spelling may carry."""
    return re.split(r"[\[({]", callee, maxsplit=1)[0].removeprefix("PrimFunc_") or "unnamed"


def one_line(token: str) -> str:
    return " ".join(token.split()) if "\n" in token else token


def _up_to_structure(text: str, start: int) -> tuple[str, int]:
    stop = _NEXT_STRUCTURE.search(text, start)
    assert stop is not None
    return text[start : stop.start()].rstrip("\n"), stop.end()


def _split_call(head: str, types: str) -> tuple[str, str, str]:
    depth, opened = 0, None
    for mark in _BRACKET.finditer(head):
        at = mark.start()
        if head[at] in "([{":
            if not depth:
                opened = at if head[at] == "(" and head[at - 1 : at] != "$" else None
            depth += 1
        elif head[at] != '"':
            depth -= 1
            if depth == 0 and opened is not None and head[at] == ")" and not head[at + 1 : at + 2].strip():
                if "<String" in types and not _FLAT_CALL.fullmatch("f()" + head[at + 1 :]):
                    break
                return head[:opened], head[opened + 1 : at], head[at + 1 :]
    if "<String" in types and (flat := _FLAT_CALL.fullmatch(head)):  # 2.0 prints a string's brackets bare
        return flat[1], flat[2], flat[3]
    raise UnreadableError("the operand list of this call does not end")


def _rejoin_strings(tokens: list[str], types: list[str]) -> list[str]:
    """The operands, with strings that were split joined again.

    A string may hold commas and brackets, and 2.0 does not quote it. The type line gives the true count.
    """
    if len(tokens) < len(types) or any(_HIDDEN_REFERENCE.search(token) for token in tokens if token[:1] != '"'):
        tokens = ", ".join(tokens).split(", ")
    joined, at = [], 0
    for index, type in enumerate(types):
        stop, last_stop = at + 1, len(tokens) - (len(types) - index - 1)
        while type.startswith(("<String", "<null>")) and stop < last_stop and not _string_ends(tokens, at, stop):
            stop += 1
        joined.append(", ".join(tokens[at:stop]))
        at = stop
    return joined if at == len(tokens) else tokens


def _string_ends(tokens: list[str], start: int, stop: int) -> bool:
    return bool(_REFERENCE.match(tokens[stop]) or (stop == start + 1 and _REFERENCE.match(tokens[start])))
