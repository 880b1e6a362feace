"""Divides a program into bands, and decides whether a function reads best as a program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate, chain, compress, islice

from irstep.ir import Block, Operation
from irstep_viewer.picture.content.bands import BandIndex, VisibleOps
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import enclosing_blocks, graph_of
from irstep_viewer.picture.program.changes import FlowChanges
from irstep_viewer.picture.program.draw import BLOCK_GAP, HEADER_HEIGHT
from irstep_viewer.picture.program.gaps import Gap, GapFinder
from irstep_viewer.picture.scene import Side

DEEPEST = 20
"""Regions nested deeper than this are folded."""
_MOST_SAMPLED = 200
_ONE_BAND = 280
_MOST_BLOCKS_IN_ONE_BAND = 48
_SAMPLES = 80
_MOST_ERASED_SHOWN = 16
_MARGINS = 36
_TALLEST_LISTING = 4_000
"""The height of the lines that show a step across functions, where no screen limits it."""
_MOST_IN_PLACE = 2
"""The most blocks that a step may span, if its lines are to be folded where they are."""
_OPS_PER_LOOK_UP = 400
"""Finding an op by its sort key takes as long as passing so many ops."""
_CUT_BLOCK = 4
"""How many cut jumps are as bad as a cut through a block."""


def suits_program(graph: Operation, step_ops: Iterable[Operation] = ()) -> bool:
    """Whether a function or a step has loops, branches or memory. It looks at the first ops of each only."""
    ops = chain(islice(graph.walk(), 1, _MOST_SAMPLED), islice(step_ops, _MOST_SAMPLED))
    return any(map(graph.module.format.labels.is_imperative, ops))


def graph_of_marks(marks: Marks) -> Operation | None:
    """The function that holds all marked ops; the whole file if no single one does; None if nothing is marked."""
    graphs = {graph_of(op) for op in {op if op.regions else op.block: op for op in marks.marked}.values()}
    if not graphs:
        return None
    only = graphs.pop()
    return only if only and only.alive and not graphs else marks.module.root


class ProgramIndex(BandIndex):
    """The lines of a function on one side of a step, cut into bands between blocks where few jumps cross."""

    band_size = 96
    slack = 32

    def __init__(
        self, visible_in: Callable[[Operation], VisibleOps], graph: Operation, changes: FlowChanges, side: Side
    ) -> None:
        """For `before`, the cursor must be before the step while the index is made and its bands are read."""
        marks = changes.marks
        super().__init__(visible_in(graph), marks)
        self.opened: set[Operation] = set()
        """The functions among the lines of a whole file whose ops are listed, because the step marks some."""
        self.gaps: dict[Operation, Gap] = {}
        """The folded ops, by the op whose line shows them."""
        self.is_listing = False
        """Whether the blocks follow each other in one box, without edges, so that the step fits."""
        self._positions: dict[Operation, int] | None = None
        """The positions before the step, which cannot be found from the IR after it."""
        hidden = self._fold_erased() if side == "both" else set()
        if graph is marks.module.root:
            shown = {op.block: op for op in marks.marked if (op.alive or side == "both") and op not in hidden}
            self._open({op.function for op in shown.values()} - {graph}, visible_in)
        if hidden:
            self._ops = [op for op in self._ops if op not in hidden]
        if side != "both" and (self._anchors or not all(op.alive for op in marks.marked)):
            self._ops = [op for op in self._ops if op.alive and op not in self._anchors]
        if side != "both" and not graph.alive and graph is not marks.module.root:
            self._ops = []
        if self.opened or (self.folding.room_for(marks) and len(marks.marked) > 1 and not self._anchors):
            self._fit(changes, side)
        self.count = 1 if self.is_listing or self._is_one_band() else max(round(len(self._ops) / self.band_size), 1)
        if side == "before":
            self._positions = {op: at for at, op in enumerate(self._ops)}

    def _is_one_band(self) -> bool:
        return len(self._ops) <= _ONE_BAND and len(self.graph.blocks) <= _MOST_BLOCKS_IN_ONE_BAND

    def _open(self, functions: set[Operation], visible_in: Callable[[Operation], VisibleOps]) -> None:
        """List the ops of some functions below their lines."""
        if not functions:
            return
        marks, marked_in = self._marks, defaultdict[Operation | None, dict[Operation, None]](dict)
        function_of = cache(lambda block: enclosing_blocks(block, None)[-1].parent if block.parent else None)
        for op in marks.marked:
            for block in filter(None, (op.block, marks.old_block.get(op))):
                marked_in[function_of(block)][op] = None
        ops = []
        for op in self.own_ops():
            ops.append(op)
            if op in functions:
                self.opened.add(op)
                ops += BandIndex(visible_in(op), marks, marked_in[op]).own_ops()
        self._ops, self._anchors = ops, {}

    def _fit(self, changes: FlowChanges, side: Side) -> None:
        """Fold lines until the step fits. One that makes blocks keeps its edges, even if it does not fit."""
        size = self.folding.room_for(self._marks)
        room = size.height - _MARGINS if size else _TALLEST_LISTING
        finder = GapFinder(self._ops, self._marked_places(side), self.graph, changes, side, self.folding.toggled)
        in_place_room = room - HEADER_HEIGHT - (0 if self._is_one_band() else BLOCK_GAP + HEADER_HEIGHT)
        if not self.opened and finder.fits(in_place_room):
            return
        makes_blocks = bool(self.graph.blocks[1:]) and any(
            block.parent is self.graph for block, status in changes.blocks.items() if status == "created"
        )
        most_blocks = int(room // (BLOCK_GAP + HEADER_HEIGHT)) if makes_blocks else _MOST_IN_PLACE
        is_near = not self.opened and finder.spans_at_most(most_blocks)
        selection = finder.in_place(in_place_room, folds_marks=makes_blocks) if is_near else None
        if selection is None and not makes_blocks:
            selection, self.is_listing = finder.listing(room), True
        if selection is not None:
            self._ops = selection.lines
            self.gaps |= selection.gaps

    def _marked_places(self, side: Side) -> dict[Operation, int]:
        """The positions of the marked ops and of the ops around them, in ascending order."""
        marked, ops = self._marks.marked, self._ops
        wanted = {*marked, *(outer for op in {op.block: op for op in marked}.values() for outer in op.ancestors())}
        if len(wanted) * _OPS_PER_LOOK_UP < len(ops) and side != "before" and not self.opened:
            places: Iterable[int] = sorted({self.position_of(op) or 0 for op in wanted})
        else:
            places = compress(range(len(ops)), map(wanted.__contains__, ops))
        return {ops[at]: at for at in places if ops[at] in wanted}

    def _fold_erased(self) -> set[Operation]:
        """Fold each large erased op, so that what replaces it is near. Returns the ops that this hides."""
        marks, inside = self._marks, dict[Operation, list[Operation]]()
        for op in marks.marked:
            if not op.alive and (
                around := [outer for outer in op.ancestors() if marks.status.get(outer) == "replaced"]
            ):
                inside.setdefault(around[-1], []).append(op)
        named = {*marks.subjects, *marks.blamed, *marks.centre, *marks.hops}
        for op, ops in inside.items():
            if len(ops) > _MOST_ERASED_SHOWN and named.isdisjoint(ops) and Gap(ops).fold not in self.folding.toggled:
                self.gaps[op] = Gap(ops)
        return {inner for gap in self.gaps.values() for inner in gap.ops}

    def position_of(self, op: Operation) -> int | None:
        if self._positions is None:
            return super().position_of(op.function if self.opened and op.function in self.opened else op)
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

    def minimap_profile(self) -> list[float]:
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
