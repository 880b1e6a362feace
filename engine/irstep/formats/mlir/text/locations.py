"""What an op's `loc(...)` says: the lines of the user's program, and the scope that the framework named."""

from functools import lru_cache
from typing import NamedTuple

from irstep.formats.mlir.parsing.name_slots import trailing_location
from irstep.formats.mlir.reader import UNREADABLE
from irstep.formats.mlir.text.aliases import Aliases, aliases_of
from irstep.formats.mlir.text.lexing import STRING, unquote
from irstep.formats.scanning import Regex
from irstep.formats.user_names import own_lines_first
from irstep.ir import Operation, SourceLine

_TOKEN = Regex(rf"({STRING})(?:\s*:\s*(\d{{1,9}})(:\d+)?)?|(#[\w$-]++)(?![.<])|(callsite)|<(?:{STRING}|[^<>\"])*>")
_SCOPE_STEP = Regex(r"(?:[^/\[]|\[[^\]]*\]?)+")
_WHOLE_PROGRAM = Regex(r"p?jit\(.*\)")
_MOST_FRAMES = 64


class Location(NamedTuple):
    """The source lines and the scope in a `loc(...)`."""

    lines: list[SourceLine]
    scope: tuple[str, ...]
    name: str | None
    """A text that is equal for the same location in any dump."""


_NOWHERE = Location([], (), None)


def written_location(op: Operation) -> str:
    """The content of the op's `loc(...)`; empty if it has none."""
    if op.name == UNREADABLE or op is op.module.root:
        return ""
    return trailing_location((op.regions and op.regions[-1].text) or op.text)


def location_of(op: Operation) -> Location:
    """The op's location. An implicit op has that of the op around it."""
    if not op.text and op.parent is not None:
        op = op.parent
    written = written_location(op)
    return _parse(aliases_of(op), written) if written else _NOWHERE


@lru_cache(maxsize=32_768)
def _parse(aliases: Aliases, written: str) -> Location:
    """Read a location. Call sites nest callee first, so the order of the text is that of the stack."""
    lines: dict[SourceLine, None] = {}
    names: list[str] = []
    marks: list[str] = []
    in_stack = False
    followed: set[str] = set()
    pending = _TOKEN.findall(written)[::-1]
    while pending and len(marks) < _MOST_FRAMES:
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
    return Location(own_lines_first(lines), scope_in(names), " ".join(marks) or None)


def scope_in(names: list[str]) -> tuple[str, ...]:
    """The layers in the path by which JAX and TensorFlow name an op. Its last step is the op itself."""
    steps = _SCOPE_STEP.findall(next((name for name in names if "/" in name), "").partition(";")[0])[:-1]
    while steps and _WHOLE_PROGRAM.fullmatch(steps[0]):
        del steps[0]
    return tuple(steps)
