"""Which ops of a block stay where they are, and which changes of order mean something."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import pairwise

from irstep.ir import Operation


def longest_rising(ops: Sequence[Operation], rank: Mapping[Operation, int]) -> set[Operation]:
    """The most ops that are already in the order of their ranks."""
    ranks = [rank[op] for op in ops]
    if all(first < second for first, second in pairwise(ranks)):
        return set(ops)
    tails: list[int] = []
    lengths = []
    for value in ranks:
        length = bisect_left(tails, value)
        tails[length : length + 1] = [value]
        lengths.append(length)
    kept: set[Operation] = set()
    for op, length in zip(reversed(ops), reversed(lengths), strict=True):
        if length == len(tails) - 1 - len(kept):
            kept.add(op)
    return kept


def split_by_order(ops: Sequence[Operation], rank: Mapping[Operation, int]) -> tuple[set[Operation], list[Operation]]:
    """Of a block's surviving ops in their new order: those that can stay put, and those whose move is a change.

    `rank` gives the old order. Reads may pass each other, and pure ops may pass anything.
    """
    staying = longest_rising(ops, rank)
    if len(staying) == len(ops):
        return staying, []
    format = ops[0].module.format
    pinned = {op: pin for op in ops if (pin := format.pinned(op))}
    fixed = longest_rising([op for op, pin in pinned.items() if pin == "all"], rank)
    if not fixed:
        return staying, []
    old_fences = sorted(rank[op] for op in fixed)
    fences, between, reordered = 0, [], []
    for op in ops:
        if bisect_left(old_fences, rank[op]) == fences and (op in fixed or pinned.get(op) != "all"):
            between.append(op)
        elif op in pinned:
            reordered.append(op)
        fences += op in fixed
    return longest_rising(between, rank), reordered
