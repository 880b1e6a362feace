"""Divides a program into bands, and decides whether a function reads best as a program."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cache, partial
from itertools import accumulate, chain, islice, takewhile
from operator import is_not

from irstep.ir import Block, Operation
from irstep_viewer.picture.content.bands import BandIndex, VisibleOps
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import enclosing_blocks, graph_of
from irstep_viewer.picture.program.gaps import find_gaps, gap_fold
from irstep_viewer.picture.scene import Side

DEEPEST = 20
"""Regions nested deeper than this are folded."""
_MOST_SAMPLED = 200
_ONE_BAND = 280
_MOST_BLOCKS_IN_ONE_BAND = 48
_SAMPLES = 80
_MOST_ERASED_SHOWN = 16
_CUT_BLOCK = 4
"""How many cut jumps are as bad as a cut through a block."""


def suits_program(graph: Operation, step_ops: Iterable[Operation] = ()) -> bool:
    """Whether a function or a step has loops, branches or memory. It looks at the first ops of each only."""
    ops = chain(islice(graph.walk(), 1, _MOST_SAMPLED), islice(step_ops, _MOST_SAMPLED))
    return any(map(graph.module.format.labels.is_imperative, ops))


def graph_of_marks(marks: Marks) -> Operation | None:
    """The function that holds all marked ops; the whole file if no single one does; None if nothing is marked."""
    graphs = {graph_of(op) for op in marks.marked}
    if not graphs:
        return None
    only = graphs.pop()
    return only if only and only.alive and not graphs else marks.module.root


def erased_fold(op: Operation) -> Hashable:
    """The fold that shows the ops inside a large erased op."""
    return "erased", op.id


class ProgramIndex(BandIndex):
    """The lines of a function on one side of a step, cut into bands between blocks where few jumps cross."""

    band_size = 96
    slack = 32

    def __init__(self, visible: VisibleOps, marks: Marks, side: Side) -> None:
        """For `before`, the cursor must be before the step while the index is made and its bands are read."""
        super().__init__(visible, marks)
        self.marked_inside: dict[Operation, set[Operation]] = {}
        """For each function that is a line of this program, the marked ops in it and the ops around those."""
        self.folded_erased: dict[Operation, int] = {}
        """The erased ops that are one line each, with the number of erased ops that they hold."""
        hidden = self._fold_erased() if side == "both" else set()
        if hidden:
            self._ops = [op for op in self._ops if op not in hidden]
        for op in marks.marked if self.graph is marks.module.root else ():
            if (op.alive or side == "both") and op not in hidden and (function := op.function) is not self.graph:
                inside = self.marked_inside.setdefault(function, set())
                inside.update(takewhile(partial(is_not, function), (op, *op.ancestors())))
        if self.marked_inside and self._anchors:  # they are shown in the function that they moved to
            self._ops, self._anchors = [op for op in self._ops if op not in self._anchors], {}
        if side != "both" and (self._anchors or not all(op.alive for op in marks.marked)):
            self._ops = [op for op in self._ops if op.alive and op not in self._anchors]
        if side != "both" and not self.graph.alive and self.graph is not marks.module.root:
            self._ops = []
        gaps = find_gaps(self._ops, marks.marked, self.graph) if self.folding.gaps and not self._anchors else []
        gaps = [gap for gap in gaps if gap_fold(gap[0]) not in self.folding.toggled]
        self.gaps = {gap[0]: len(gap) for gap in gaps}
        """The first op of each folded stretch of lines, with the number of its ops."""
        if hidden := {op for gap in gaps for op in gap[1:]}:
            self._ops = [op for op in self._ops if op not in hidden]
        is_small = len(self._ops) <= _ONE_BAND and len(self.graph.blocks) <= _MOST_BLOCKS_IN_ONE_BAND
        self.count = 1 if is_small else max(round(len(self._ops) / self.band_size), 1)
        self._positions = {op: at for at, op in enumerate(self._ops)} if side == "before" else None
        """The positions before the step, which cannot be found from the IR after it."""

    def _fold_erased(self) -> set[Operation]:
        """Fold each large erased op, so that what replaces it is near. Returns the ops that this hides."""
        marks, inside = self._marks, dict[Operation, list[Operation]]()
        for op in marks.marked:
            if not op.alive and (
                around := [outer for outer in op.ancestors() if marks.status.get(outer) == "replaced"]
            ):
                inside.setdefault(around[-1], []).append(op)
        named = {*marks.subjects, *marks.blamed, *marks.centre, *marks.hops}
        self.folded_erased = {
            op: len(ops)
            for op, ops in inside.items()
            if len(ops) > _MOST_ERASED_SHOWN and named.isdisjoint(ops) and erased_fold(op) not in self.folding.toggled
        }
        return {inner for op in self.folded_erased for inner in inside[op]}

    def position_of(self, op: Operation) -> int | None:
        if self._positions is None:
            return super().position_of(op.function if op.function in self.marked_inside else op)
        return next((self._positions[shown] for shown in (op, *op.ancestors()) if shown in self._positions), None)

    def ops_of(self, band: int) -> list[Operation]:
        return self._ops[self.start(band) : self.start(band + 1)] if 0 <= band < self.count else []

    def block_of(self, op: Operation) -> Block:
        """The block in which an op is listed. One that the step moved to another function stays in its old block."""
        block = self._marks.old_block[op] if op in self._anchors else op.block
        assert block is not None
        return block

    def outer_block(self, op: Operation) -> Block:
        """The block of the function itself that holds an op, at any depth."""
        return enclosing_blocks(self.block_of(op), self.graph)[-1]

    def silhouette(self) -> list[float]:
        """The depth of nesting at even intervals, for the minimap."""
        ops = self._ops[:: max(len(self._ops) // _SAMPLES, 1)]
        return [1.0 + len(enclosing_blocks(op.block, self.graph)) for op in ops] + [2.0, 2.0]

    def _best_cut(self, low: int, high: int) -> int:
        first = max(low - self.band_size, 0)
        near = self._ops[first : high + self.band_size]
        starts = {op.block: at for at, op in reversed(list(enumerate(near, first)))}
        steps = [0] * (len(near) + 1)
        for at, op in enumerate(near, first):
            for start in filter(None, map(starts.get, op.successors)):
                weight = 1 if start > at else 2  # a jump upwards that is cut gets no edge
                steps[min(at, start) + 1 - first] += weight
                steps[max(at, start) + 1 - first] -= weight
        crossing = list(accumulate(steps))
        depth_of = cache(lambda block: len(enclosing_blocks(block, self.graph)))

        def cost(cut: int) -> tuple[int, int]:
            block = self._ops[cut].block
            cut_blocks = depth_of(block) - (starts[block] == cut and depth_of(block) == 1)
            return crossing[cut - first] + _CUT_BLOCK * cut_blocks, abs(cut - low - self.slack)

        return min(range(low, high + 1), key=cost)
