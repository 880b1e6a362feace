"""Follows ops through a tool's printouts by their locations, without parsing the IR."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from irstep.ir import Operation
from irstep.ir.reports import UnreadableReportsError
from irstep.textutil import shared_length

PLACE = re.compile(r'"[^"\n]*":\d+:\d+')
"""A file, line and column. Each op of a rerun's input has its own."""
_PLAIN = r'(?:"[^"\n]*"|[^()"\n])'
LOCATION = re.compile(rf" loc\(((?:{_PLAIN}|\((?:{_PLAIN}|\((?:{_PLAIN}|\({_PLAIN}*+\))*+\))*+\))*+)\)")
_OPERATOR = re.compile(r'\s*(?:%[^=\n]*= )?"?([\w.$]*)')
_VALUE = re.compile(r"%[\w$.#-]*|\^bb")
_NUMBERINGS = [(re.compile(rf"{re.escape(start)}\d+"), start) for start in ("%", "%arg", "^bb")]
_SUFFIX = re.compile(r"(%[\w$.-]+?)_\d+\b")


class PrintedOp(NamedTuple):
    """The line with an op's location, which is its last."""

    location: str
    operator: str
    """Empty if the op has several lines."""
    shape: str
    """The line without its location and the names of values."""
    outline: str
    """The line without its location and the numbers in names. It shows a constant that moves among the operands."""


class Printout:
    """The tool's printout of an op, with locations."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._fates: dict[str, dict[int, int | None]] = {}

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def ops(self) -> list[PrintedOp]:
        """The ops, each after the ops inside it."""
        return list(filter(None, self._op_of_line))

    def ops_before(self, line: int) -> int:
        """How many ops end before that line."""
        return line - self._op_of_line[:line].count(None)

    def indexes_in(self, later: "Printout") -> dict[int, int | None]:
        """The index of each op among the later ones, or None if it is gone. Ops that look alike may have no entry."""
        if later.text not in self._fates:
            self._fates[later.text] = _follow_ops(self.ops, later.ops)
        return self._fates[later.text]

    @cached_property
    def _op_of_line(self) -> list[PrintedOp | None]:
        text = self.text
        for numbering, start in _NUMBERINGS:
            text = numbering.sub(start, text)
        return list(map(_printed_op, text.split("\n")))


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


def written_ops(top: Operation, printed: Sequence[PrintedOp]) -> list[Operation]:
    """The ops of `top` that a printout of it shows, in the order of `Printout.ops`."""
    ops = [*_written_inside(top), top]
    if len(ops) != len(printed):
        raise UnreadableReportsError(
            "The tool prints this IR in another form than the dump, so any steps are observed."
        )
    return ops


def _follow_ops(old: Sequence[PrintedOp], new: Sequence[PrintedOp]) -> dict[int, int | None]:
    head = shared_length(old, new)
    tail = shared_length(old[head:][::-1], new[head:][::-1])
    # Ops that share a location are told apart as a group, wherever they are.
    changed = {op[:2] for ops in (old, new) for op in ops[head : len(ops) - tail]}
    others = (range(head), range(head)), (range(len(old) - tail, len(old)), range(len(new) - tail, len(new)))
    found: dict[int, int | None] = {
        was: now for sides in others for was, now in zip(*sides, strict=True) if old[was][:2] not in changed
    }
    taken = set(found.values())
    rest = [n for n in range(len(old)) if n not in found], [n for n in range(len(new)) if n not in taken]
    for olds, news in _alike(old, rest[0], new, rest[1], lambda op: op[:2]):
        groups = [(olds, news)] if len(olds) == len(news) == 1 else _alike(old, olds, new, news, lambda op: op.shape)
        for some_old, some_new in groups:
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


@lru_cache(maxsize=16_384)
def _printed_op(line: str) -> PrintedOp | None:
    """The op of a line that lacks the numbers of unnamed values, so that renumbering them leaves it in the cache."""
    location = location_at_end(line)
    if not location:
        return None
    code = without_locations(line).strip()
    return PrintedOp(location, operator_in(code), _VALUE.sub("%", code), _SUFFIX.sub(r"\1", code))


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
        if op.text and "\n" in ((op.regions and op.regions[-1].text) or op.text):
            ops.append(op)
    return reversed(ops)
