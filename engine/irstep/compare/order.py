"""Which ops of a block keep their order, and which changes of order change the program."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from operator import lt
from typing import TypeVar

from irstep.ir import Operation

_Item = TypeVar("_Item")


def has_effects(op: Operation) -> bool:
    """Whether the op itself may read, write, allocate or do I/O, in a format where the text orders such ops."""
    format = op.module.format
    if format.unused_ops_die:
        return False
    meaning = format.meaning(op)
    return not (meaning.pure or meaning.terminator or meaning.function or meaning.parameter)


def longest_increasing(ops: Sequence[_Item], rank: Mapping[_Item, int]) -> set[_Item]:
    """The longest subsequence of the ops whose ranks increase."""
    ranks = list(map(rank.__getitem__, ops))
    if all(map(lt, ranks, ranks[1:])):
        return set(ops)
    tails: list[int] = []
    lengths = []
    for value in ranks:
        length = bisect_left(tails, value)
        tails[length : length + 1] = [value]
        lengths.append(length)
    kept: set[_Item] = set()
    for op, length in zip(reversed(ops), reversed(lengths), strict=True):
        if length == len(tails) - 1 - len(kept):
            kept.add(op)
    return kept


def heaviest_increasing(points: Sequence[tuple[int, int, float]]) -> list[int]:
    """Of points (x, y, weight), the indexes of the heaviest chain in which x and y both increase.

    Among equally heavy chains, the one that ends at the lowest x wins.
    """
    xs: list[int] = []  # with `ends`: for each x, the heaviest chain so far that ends there, if no lower x has as much
    ends: list[tuple[float, int]] = []
    previous = {}
    for index in sorted(range(len(points)), key=lambda index: (points[index][1], -points[index][0])):
        x, _, weight = points[index]
        start = stop = bisect_left(xs, x)
        total, previous[index] = ends[start - 1] if start else (0.0, -1)
        total = round(total + weight, 6)
        if start < len(xs) and xs[start] == x and ends[start][0] >= total:
            continue
        while stop < len(xs) and ends[stop][0] <= total:
            stop += 1
        xs[start:stop], ends[start:stop] = [x], [(total, index)]
    chain, index = [], ends[-1][1] if ends else -1
    while index >= 0:
        chain.append(index)
        index = previous[index]
    return chain[::-1]


def split_by_order(ops: Sequence[Operation], rank: Mapping[Operation, int]) -> tuple[set[Operation], list[Operation]]:
    """Split a block's surviving ops into those that can stay in place, and those whose move changes the program.

    `ops` is in the new order, and `rank` gives the old one. Reads may pass each other, and pure ops may pass anything.
    """
    staying = longest_increasing(ops, rank)
    if len(staying) == len(ops):
        return staying, []
    format = ops[0].module.format
    pinned = {op: pin for op in ops if (pin := format.pinned(op))}
    barriers = longest_increasing([op for op, pin in pinned.items() if pin == "all"], rank)
    if not barriers:
        return staying, []
    old_barriers = sorted(rank[op] for op in barriers)
    passed, between, reordered = 0, [], []
    for op in ops:
        if bisect_left(old_barriers, rank[op]) == passed and (op in barriers or pinned.get(op) != "all"):
            between.append(op)
        elif op in pinned:
            reordered.append(op)
        passed += op in barriers
    return longest_increasing(between, rank), reordered
