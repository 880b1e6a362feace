"""Follows ops through a tool's printouts by their locations, without parsing the IR."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence, Sized
from functools import cached_property, lru_cache
from itertools import compress, count, filterfalse
from typing import NamedTuple

from irstep.ir import Operation
from irstep.ir.reports import UnreadableReportsError

PLACE = re.compile(r'"[^"\n]*":\d+:\d+')
"""A file, line and column. Each op of a rerun's input has its own."""
_PLAIN = r'(?:"[^"\n]*"|[^()"\n])'
LOCATION = re.compile(rf" loc\(((?:{_PLAIN}|\((?:{_PLAIN}|\((?:{_PLAIN}|\({_PLAIN}*+\))*+\))*+\))*+)\)")
_OPERATOR = re.compile(r'\s*(?:%[^=\n]*= )?"?([\w.$]*)')
_NAME = re.compile(r"%([\w$.-]*+)")
_NUMBERS = re.compile(r"(?<=%)#\d+|(?<=\^bb)\d+")
_NUMBER_IN_NAME = re.compile(r"(%arg|%|\^bb)\d+|(%[\w$.-]+?)_\d+\b")
CACHED_LINES = 32_768


class PrintedOp(NamedTuple):
    """The line with an op's location, which is its last."""

    location: str
    operator: str
    """Empty if the op has several lines."""
    shape: str
    """The line without its location and the names of values."""
    origin: str
    """The location and the operator, which an op keeps for as long as it lives."""


class Printout:
    """The tool's printout of an op, with locations."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._fates: dict[str, dict[int, int | None]] = {}

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def nameless_lines(self) -> list[str]:
        """The lines with a bare `%` for each value, so that renumbering the values does not change them."""
        return _NAME.sub("%", self.text).split("\n")

    @cached_property
    def names(self) -> list[str]:
        """The name at each `%` of the text."""
        return _NAME.findall(self.text)

    @cached_property
    def op_of_line(self) -> list[PrintedOp | None]:
        return list(map(_printed_op, self.nameless_lines))

    @cached_property
    def ops(self) -> list[PrintedOp]:
        """The ops, each after the ops inside it."""
        return list(filter(None, self.op_of_line))

    @cached_property
    def last_lines(self) -> list[int]:
        """The line on which each op ends."""
        return list(compress(count(), self.op_of_line))

    def ops_before(self, line: int) -> int:
        """How many ops end before that line."""
        return bisect_left(self.last_lines, line)

    def outline(self, index: int) -> str:
        """An op's last line without its location and the numbers in names. It shows a constant that changes places."""
        return _NUMBER_IN_NAME.sub(r"\1\2", without_locations(self.lines[self.last_lines[index]]).strip())

    def indexes_in(self, later: "Printout") -> dict[int, int | None]:
        """The index of each op among the later ones, or None if it is gone. Ops that look alike may have no entry."""
        if later.text not in self._fates:
            self._fates[later.text] = _follow_ops(self, later)
        return self._fates[later.text]

    @cached_property
    def by_origin(self) -> dict[str, int]:
        """The index of each op that shares its origin with no other."""
        origins = [op.origin for op in self.ops]
        found = dict(zip(origins, count()))
        if len(found) < len(origins):
            for origin in [origin for origin, number in Counter(origins).items() if number > 1]:
                del found[origin]
        return found


def location_at_end(text: str) -> str:
    start = text.rfind(" loc(")
    found = LOCATION.fullmatch(text, start) if start >= 0 else None
    return found[1] if found else ""


def operator_in(line: str) -> str:
    """The op's name as it is printed, which may lack its dialect."""
    found = _OPERATOR.match(line)
    return found[1] if found else ""


def is_called(op: Operation, printed_name: str) -> bool:
    return op.name == printed_name or op.name.endswith(f".{printed_name}")


def without_locations(text: str) -> str:
    return LOCATION.sub("", text)


def written_ops(top: Operation, printed: Sized) -> list[Operation]:
    """The ops of `top` that a printout of it shows, in the order of `Printout.ops`."""
    ops = [*_written_inside(top), top]
    if len(ops) != len(printed):
        raise UnreadableReportsError(
            "The tool prints this IR in another form than the dump, so any steps are observed."
        )
    return ops


def ops_in_line(op: Operation) -> list[Operation]:
    """The ops that are printed inside the op's own line, as in `vector.mask`."""
    return (
        [inner for block in op.blocks for inner in block if inner.text and not _ends_line(inner)] if op.regions else []
    )


def _follow_ops(now: Printout, later: Printout) -> dict[int, int | None]:
    old, new, places = now.ops, later.ops, later.by_origin
    found: dict[int, int | None] = {at: places[origin] for origin, at in now.by_origin.items() if origin in places}
    rest = (
        [*filterfalse(found.__contains__, range(len(old)))],
        [*filterfalse(set(found.values()).__contains__, range(len(new)))],
    )
    for olds, news in _alike(old, rest[0], new, rest[1], lambda op: op.origin):
        for some_old, some_new in _alike(old, olds, new, news, lambda op: op.shape):
            if len(some_old) == len(some_new):
                found.update(zip(some_old, some_new, strict=True))
            elif not some_new and len(news) < len(olds):
                found.update(dict.fromkeys(some_old))
    return found


def _alike(
    old: Sequence[PrintedOp],
    olds: Sequence[int],
    new: Sequence[PrintedOp],
    news: Sequence[int],
    key: Callable[[PrintedOp], Hashable],
) -> list[tuple[list[int], list[int]]]:
    groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, (ops, indexes) in enumerate(((old, olds), (new, news))):
        for index in indexes:
            groups[key(ops[index])][side].append(index)
    return [group for group in groups.values() if group[0]]


@lru_cache(maxsize=CACHED_LINES)
def _printed_op(nameless_line: str) -> PrintedOp | None:
    location = location_at_end(nameless_line)
    if not location:
        return None
    code = without_locations(nameless_line).strip()
    operator = operator_in(code)
    return PrintedOp(location, operator, _NUMBERS.sub("", code), f"{operator} {location}")


def _written_inside(top: Operation) -> Iterator[Operation]:
    """The ops inside `top` that are printed with a location.

    An implicit op has no location, nor has one inside its parent's line, as in `vector.mask`.
    """
    waiting = [op for block in top.blocks for op in block]
    ops = []
    while waiting:
        op = waiting.pop()
        if op.regions:
            waiting += [inner for block in op.blocks for inner in block]
        if _ends_line(op):
            ops.append(op)
    return reversed(ops)


def _ends_line(op: Operation) -> bool:
    return bool(op.text) and "\n" in ((op.regions and op.regions[-1].text) or op.text)
