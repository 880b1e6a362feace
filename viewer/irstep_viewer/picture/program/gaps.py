"""Chooses the lines to fold between the marks of a step, so that the whole step fits a small screen."""

from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise

from irstep.ir import Operation

_LINES_ON_A_SCREEN = 23
_LINES_FOR_A_BLOCK = 4
"""The height of a block's header and of the edge to it, in lines."""
_CONTEXTS = (2, 1, 0)
_SHORTEST_GAP = 2
_MOST_LINES = 5_000


def gap_fold(first: Operation) -> Hashable:
    """The fold that shows the lines of the gap that starts with an op."""
    return "gap", first.id


def find_gaps(ops: Sequence[Operation], marked: Collection[Operation], graph: Operation) -> list[list[Operation]]:
    """The stretches of a program's ops to fold. There are none if the marks fit as they are, or do not fit anyway."""
    if len(ops) > _MOST_LINES or not 1 < len(marked) <= _LINES_ON_A_SCREEN:
        return []
    places = [at for at, op in enumerate(ops) if op in marked]
    between = ops[places[0] : places[-1] + 1] if places else ()
    if _height(between, graph) <= _LINES_ON_A_SCREEN:
        return []
    for context in _CONTEXTS:
        near = (op for at in places for op in ops[max(at - context, 0) : at + context + 1])
        gaps = _stretches(between, {outer for op in near for outer in (op, *op.ancestors())}, graph)
        hidden = {op for gap in gaps for op in gap[1:]}
        if _height([op for op in between if op not in hidden], graph) <= _LINES_ON_A_SCREEN:
            return gaps
    return []


def _stretches(ops: Sequence[Operation], kept: set[Operation], graph: Operation) -> list[list[Operation]]:
    """The runs of other ops in one block, with the ops inside them. Jumps stay, since edges start at them."""
    gaps: list[list[Operation]] = [[]]
    inside: set[Operation | None] = set()
    for op in ops:
        if op in kept or (op.successors and op.parent is graph):
            gaps.append([])
            continue
        if gaps[-1] and op.parent not in inside and op.block is not gaps[-1][0].block:
            gaps.append([])
        gaps[-1].append(op)
        inside.add(op)
    return [gap for gap in gaps if len(gap) >= _SHORTEST_GAP]


def _height(ops: Sequence[Operation], graph: Operation) -> int:
    blocks = (op.block for op in ops if op.parent is graph)
    return len(ops) + _LINES_FOR_A_BLOCK * sum(above is not below for above, below in pairwise(blocks))
