"""Follows ops through a tool's printouts by their locations, without parsing the IR."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from irstep.ir import Operation
from irstep.ir.reports import UnreadableReportsError

PLACE = re.compile(r'"[^"\n]*":\d+:\d+')
"""A file, line and column. Each op of a rerun's input has its own."""
_PLAIN = r'(?:"[^"\n]*"|[^()"\n])'
LOCATION = re.compile(rf" loc\(((?:{_PLAIN}|\((?:{_PLAIN}|\((?:{_PLAIN}|\({_PLAIN}*+\))*+\))*+\))*+)\)")
_OPERATOR = re.compile(r'\s*(?:%[^=\n]*= )?"?([\w.$]*)')
_VALUE = re.compile(r"%[\w$.#-]+|\^bb\d+")
_NUMBERING = re.compile(r"(%(?:arg(?=\d))?|\^bb)\d+|(%[\w$.-]+?)_\d+\b")


class PrintedOp(NamedTuple):
    """The line with an op's location, which is its last."""

    location: str
    operator: str
    """Empty if the op has several lines."""
    shape: str
    """The line without its location and the names of values."""
    outline: str
    """The line without its location and the numbers in names. It shows a constant that moves among the operands."""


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


def printed_ops(text: str) -> list[PrintedOp]:
    """The ops of a printout with locations, each after the ops inside it."""
    return list(filter(None, map(_printed_op, text.split("\n"))))


def written_ops(top: Operation, printed: Sequence[PrintedOp]) -> list[Operation]:
    """The ops of `top` that a printout of it shows, in the order of `printed_ops`."""
    ops = [op for op in _inner_first(top) if op is top or _ends_its_line(op)]
    if len(ops) != len(printed):
        raise UnreadableReportsError(
            "The tool prints this IR in another form than the dump, so any steps are observed."
        )
    return ops


def follow_ops(old: Sequence[PrintedOp], new: Sequence[PrintedOp]) -> dict[int, int | None]:
    """The index of each old op among the new ones, or None if it is gone. Ops that look alike may have no entry."""
    found: dict[int, int | None] = {}
    for olds, news in _alike(old, range(len(old)), new, range(len(new)), lambda op: op[:2]):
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
    location = location_at_end(line)
    if not location:
        return None
    code = without_locations(line).strip()
    return PrintedOp(location, operator_in(code), _VALUE.sub("%", code), _NUMBERING.sub(r"\1\2", code))


def _ends_its_line(op: Operation) -> bool:
    """False for an implicit op, and for one inside its parent's line, as in `vector.mask`. Neither has a location."""
    return bool(op.text) and "\n" in ((op.regions and op.regions[-1].text) or op.text)


def _inner_first(top: Operation) -> Iterator[Operation]:
    around: list[Operation] = []
    for op in top.walk():
        while around and around[-1] is not op.parent:
            yield around.pop()
        around.append(op)
    yield from reversed(around)
