"""What an op's `loc(...)` says: the lines of the user's program, and the scope that the framework named."""

import re
from functools import lru_cache
from typing import NamedTuple

from irstep.formats.mlir.aliases import Aliases, aliases_of
from irstep.formats.mlir.lexing import STRING, unquote
from irstep.formats.mlir.name_slots import trailing_location
from irstep.formats.mlir.reader import UNREADABLE
from irstep.ir import Operation, SourceLine

_TOKEN = re.compile(rf"({STRING})(?:\s*:\s*(\d{{1,9}})(:\d+)?)?|(#[\w$-]++)(?![.<])|(callsite)|<(?:{STRING}|[^<>\"])*>")
_SCOPE_STEP = re.compile(r"(?:[^/\[]|\[[^\]]*\]?)+")
_LIBRARY = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_WHOLE_PROGRAM = re.compile(r"p?jit\(.*\)")
_MOST_PLACES = 64


class Place(NamedTuple):
    lines: list[SourceLine]
    scope: tuple[str, ...]
    name: str | None
    """The same for the same location in any dump."""


_NOWHERE = Place([], (), None)


def written_location(op: Operation) -> str:
    """What stands in the op's `loc(...)`."""
    if op.name == UNREADABLE or op is op.module.root:
        return ""
    return trailing_location((op.regions and op.regions[-1].text) or op.text)


def place_of(op: Operation) -> Place:
    """An op that a custom form hides is where the op around it is."""
    if not op.text and op.parent is not None:
        op = op.parent
    written = written_location(op)
    return _place(aliases_of(op), written) if written else _NOWHERE


@lru_cache(maxsize=32_768)
def _place(aliases: Aliases, written: str) -> Place:
    """Locations nest callee first, so the order of the text is the order of the stack."""
    lines: dict[SourceLine, None] = {}
    names: list[str] = []
    marks: list[str] = []
    in_stack = False
    followed: set[str] = set()
    pending = _TOKEN.findall(written)[::-1]
    while pending and len(marks) < _MOST_PLACES:
        string, line, column, alias, callsite = pending.pop()
        in_stack = in_stack or bool(callsite)
        if alias and alias not in followed:
            followed.add(alias)
            pending += _TOKEN.findall(aliases.value(alias))[::-1]
        elif line:
            lines[SourceLine(unquote(string), int(line))] = None
        elif string and not in_stack:
            names.append(unquote(string))
        if string and (mark := f"{string[1:-1]}:{line}{column}" if line else string[1:-1]) not in marks:
            marks.append(mark)
    own_first = sorted(lines, key=lambda place: _LIBRARY.search(place.file) is not None)
    return Place(own_first, _scope(names), " ".join(marks) or None)


def _scope(names: list[str]) -> tuple[str, ...]:
    """JAX and TensorFlow name an op by a path whose last step is the op itself."""
    steps = _SCOPE_STEP.findall(next((name for name in names if "/" in name), "").partition(";")[0])[:-1]
    while steps and _WHOLE_PROGRAM.fullmatch(steps[0]):
        del steps[0]
    return tuple(steps)
