"""Divides a large graph into bands: runs of consecutive ops that are laid out one at a time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from functools import cache, partial
from itertools import accumulate, filterfalse

from irstep.ir import Block, Module, Operation
from irstep.ir.edits import Edit, Insert, Move, Remove, SetField, SetList
from irstep.trace import Cursor
from irstep_viewer.picture.content.acyclic import split_acyclic
from irstep_viewer.picture.content.builder import NodeSpec, Seams, build_graph
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, enclosing_blocks, visible_ops
from irstep_viewer.picture.content.order import ProgramOrder
from irstep_viewer.picture.incremental import Incremental
from irstep_viewer.picture.layout.rows import ViewGraph

_ONE_BAND = 100
_SEAM_REACH = 20
_MOST_PATCHED_EDITS = 1_000
_NEAR = 2
"""An op's place is first sought within so many average distances of the place of the one before it."""
_SAMPLES = 80
_SAMPLE_SIZE = 32


class VisibleOps:
    """The ops of a graph that no folded region hides, in program order. The list is patched as the cursor moves."""

    def __init__(self, cursor: Cursor, graph: Operation, folding: Folding) -> None:
        self.graph, self.folding = graph, folding
        self._cursor, self._offset = cursor, cursor.offset
        self._ops = list(visible_ops(graph, folding))

    def at_cursor(self) -> list[Operation]:
        """The list for the cursor's current offset. A list that has been returned is never changed."""
        touched, self._offset = self._touched(), self._cursor.offset
        if touched is None:
            self._ops = list(visible_ops(self.graph, self.folding))
        elif touched:
            is_visible = cache(self.shows)
            entering = [op for op in touched if op.alive and is_visible(op.block)]
            kept = list(filterfalse(touched.__contains__, self._ops))
            self._ops = _merged(kept, entering, ProgramOrder.of(self._cursor.module).key)
        return self._ops

    def shows(self, block: Block | None) -> bool:
        """Whether the block is part of the graph, and is not in a folded region."""
        around = enclosing_blocks(block, self.graph)
        if not around or around[-1].parent is not self.graph or len(around) > self.folding.deepest:
            return False
        is_attached = all(
            b.region and b.parent and b in b.region.blocks and b.region in b.parent.regions for b in around
        )
        owners = filter(None, (inner.parent for inner in around[:-1]))
        return is_attached and all(op.alive and not self.folding.hides_inside(op) for op in owners)

    def _touched(self) -> set[Operation] | None:
        """The ops whose place may have changed since the last call; None if listing them all again is better."""
        cursor = self._cursor
        low, high = sorted((self._offset, cursor.offset))
        crossed = cursor.trace.journal[low:high]
        if sum(map(len, crossed)) > _MOST_PATCHED_EDITS:
            return None
        touched: set[Operation] = set()
        for edit in (edit for edits in crossed for edit in edits):
            if type(edit) is Insert or type(edit) is Remove or type(edit) is Move:
                touched.update(cursor.module.op(edit.op).walk())
            if len(touched) > _MOST_PATCHED_EDITS or _changes_nesting(edit, cursor.module):
                return None
        return touched


def _changes_nesting(edit: Edit, module: Module) -> bool:
    """Whether an edit changes regions or blocks, or an operator, which decides whether its regions are folded."""
    if isinstance(edit, SetField) and edit.field == "name":
        return any(isinstance(node := module.nodes[id], Operation) and node.regions for id in edit.nodes)
    return isinstance(edit, SetList) and edit.field in ("regions", "blocks")


def _merged(
    ops: list[Operation], others: list[Operation], key: Callable[[Operation], tuple[float, ...]]
) -> list[Operation]:
    """A sorted list with other ops put in their places. It computes few keys if there are few others."""
    merged, done = list[Operation](), 0
    reach = _NEAR * len(ops) // max(len(others), 1)
    for own, op in sorted(zip(map(key, others), others, strict=True)):
        near = min(done + reach, len(ops))
        if (at := bisect_left(ops, own, done, near, key=key)) == near:
            at = bisect_left(ops, own, near, key=key)
        merged += ops[done:at]
        merged.append(op)
        done = at
    return merged + ops[done:] if merged else ops


class BandIndex:
    """The ops of one picture of a graph, in program order and cut into bands.

    These are the visible ops and the marked ones. They follow from the step alone, not from the way to it.
    """

    band_size = 64
    slack = 16
    """How far a cut may be from an even division."""

    def __init__(self, visible: VisibleOps, marks: Marks, marked: Collection[Operation] | None = None) -> None:
        """`marked` may leave out the marked ops that are in other graphs before and after the step."""
        marked = marks.marked if marked is None else marked
        self.graph, self.folding, self._marks = visible.graph, visible.folding, marks
        self._contains = cache(partial(_is_inside, self.graph))
        self._starts: dict[int, int] = {}
        self._specs: dict[int, list[NodeSpec]] = {}
        """The nodes of the band that was built last and of its neighbours, which the next band mostly needs too."""
        is_visible = cache(visible.shows)
        hidden = [op for op in marked if not (op.alive and is_visible(op.block))]
        marked_in = {op.block: op for op in marked}
        self._anchors = {
            op: marked_in.get(block, block.first or self.graph)
            for op in marked
            if (block := marks.old_block.get(op)) and self._contains(block) and not self._contains(op.block)
        }
        """For each op that the step moved out of the graph, the op beside which it is drawn."""
        ops = visible.at_cursor()
        if extra := [op for op in hidden if self._contains(op.block) or op in self._anchors]:
            ops = _merged(ops, extra, self._sort_key())
        self._ops = ops
        is_small = len(ops) < 4 * _ONE_BAND and sum(not self.folding.is_chip(op) for op in ops) <= _ONE_BAND
        self.count = 1 if is_small else max(round(len(ops) / self.band_size), 1)

    @property
    def size(self) -> int:
        return len(self._ops)

    def own_ops(self) -> list[Operation]:
        """The ops, without those that the step moved to another graph."""
        return [op for op in self._ops if op not in self._anchors] if self._anchors else self._ops

    def position_of(self, op: Operation) -> int | None:
        """The position of the op, or of the node that hides it; None if it is in another graph."""
        if not (self._contains(op.block) or op in self._anchors):
            return None
        key = self._sort_key()
        return max(bisect_right(self._ops, key(op), key=key) - 1, 0)

    def band_at(self, position: int) -> int:
        band = min(position // self.band_size, self.count - 1)
        if self.slack <= position - band * self.band_size < self.band_size - self.slack:
            return band  # no cut comes this far
        return band - (position < self.start(band)) + (band + 1 < self.count and position >= self.start(band + 1))

    def start(self, band: int) -> int:
        """The position of a band's first op: near an even division, where the fewest edges are cut."""
        if band <= 0 or band >= self.count:
            return 0 if band <= 0 else len(self._ops)
        if band not in self._starts:
            middle = band * self.band_size
            self._starts[band] = self._best_cut(middle - self.slack, min(middle + self.slack, len(self._ops) - 1))
        return self._starts[band]

    def _best_cut(self, low: int, high: int) -> int:
        steps = [0] * (high - low + 2)
        first = max(low - 2 * _SEAM_REACH, 0)
        near = {op: position for position, op in enumerate(self._ops[first:high], first)}
        for position in range(low, min(high + _SEAM_REACH, len(self._ops))):
            for value in self._ops[position].operands[:8]:
                source = near.get(value.op, position) if value.op else position
                if position - 2 * _SEAM_REACH < source < min(position, high):
                    steps[max(source + 1 - low, 0)] += 1
                    steps[min(position, high) + 1 - low] -= 1
        cuts = list(accumulate(steps[:-1]))
        return low + min(range(len(cuts)), key=lambda at: (cuts[at] + 4 * self._splits(low + at), abs(at - self.slack)))

    def build_graph(self, band: int) -> Incremental[ViewGraph]:
        self._specs = {near: self._specs.get(near) or self._node_specs(near) for near in (band - 1, band, band + 1)}
        specs = self._specs[band]
        above, own, below = ([spec.ops[0] for spec in found if not spec.title] for found in self._specs.values())
        seams = Seams(set(above[-_SEAM_REACH:]), set(own[:_SEAM_REACH]), set(own[-_SEAM_REACH:]), below[:_SEAM_REACH])
        yield
        return (yield from build_graph(self._split(specs), self.graph, self._marks, self.folding, seams))

    def minimap_profile(self) -> list[float]:
        """The graph's width in ops at even intervals, for the minimap. It is estimated from samples."""
        widths, samples = [], min(3 * len(self._ops) // _SAMPLE_SIZE + 2, _SAMPLES)
        for sample in range(samples):
            start = sample * max(len(self._ops) - _SAMPLE_SIZE, 0) // samples
            depths: dict[object, int] = {}
            for op in self._ops[start : start + _SAMPLE_SIZE]:
                if op.operands:
                    depths[op] = 1 + max([depths.get(value.owner, 0) for value in op.operands[:4]])
            widths.append(len(depths) / max(depths.values(), default=1))
        return widths

    def _sort_key(self) -> Callable[[Operation], tuple[float, ...]]:
        key, anchors = ProgramOrder.at_step(self._marks).key, self._anchors
        return (lambda op: (*key(anchors[op]), -1, op.id) if op in anchors else key(op)) if anchors else key

    def _splits(self, position: int) -> bool:
        """Whether a cut before this position would go through a frame."""
        op, earlier = self._ops[position], self._ops[position - 1]
        return op.parent is not self.graph or (op.group is not None and op.group == earlier.group)

    def _node_specs(self, band: int) -> list[NodeSpec]:
        if not 0 <= band < self.count:
            return []
        folding, marked, specs = self.folding, self._marks.marked, list[NodeSpec]()
        groups: dict[int, list[Operation]] = {}
        for op in self._ops[self.start(band) : self.start(band + 1)]:
            if folding.stays_chip(op, self._marks) if op in marked else folding.is_chip(op):
                continue
            if op in marked or op.group is None or ("group", op.group) not in folding.toggled:
                specs.append(NodeSpec([op]))
            elif op.group in groups:
                groups[op.group].append(op)
            else:
                groups[op.group] = [op]
                specs.append(NodeSpec(groups[op.group], "fused group", ("group", op.group)))
        return specs

    def _split(self, specs: list[NodeSpec]) -> list[NodeSpec]:
        """The nodes, with each folded one that would lie on a cycle split into numbered parts."""
        return [
            spec._replace(ops=part, title=f"{spec.title} ({number}/{len(parts)})") if parts[1:] else spec
            for spec, parts in zip(specs, split_acyclic([spec.ops for spec in specs], self._marks), strict=True)
            for number, part in enumerate(parts, 1)
        ]


def _is_inside(graph: Operation, block: Block | None) -> bool:
    around = enclosing_blocks(block, graph)
    return bool(around) and around[-1].parent is graph
