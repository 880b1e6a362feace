"""Divides a large graph into bands: runs of consecutive ops that are laid out one at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate

from irstep.ir import Block, Operation
from irstep.ir.edits import Insert, Move, Remove
from irstep.trace import Cursor
from irstep_viewer.picture.content.builder import NodeSpec, Seams, build_graph
from irstep_viewer.picture.content.focus import text_order
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import DEEPEST, Folding, enclosing_blocks, visible_ops
from irstep_viewer.picture.content.scopes import Scopes
from irstep_viewer.picture.incremental import Incremental
from irstep_viewer.picture.layout.rows import ViewGraph

_BAND = 64
_SLACK = 16
_ONE_BAND = 100
_SEAM_REACH = 20
_MOST_INSERTED = 48
_MOST_PATCHED_EDITS = 3_000
_MOST_TAKEN_OUT = 30
_SAMPLES = 80
_SAMPLE_SIZE = 32


class BandIndex:
    """Lists a graph's ops once, in text order, which keeps related ops together.

    Erased ops stay listed and new ones join their neighbour, so following a step costs the size of the step.
    """

    def __init__(self, cursor: Cursor, graph: Operation, folding: Folding, scopes: Scopes | None = None) -> None:
        self.graph, self.folding = graph, folding
        self._cursor = cursor
        self._offset = cursor.offset
        self._scopes = scopes if folding.scopes else None
        self._list()

    @property
    def size(self) -> int:
        return len(self._ops)

    def follow(self, marks: Marks) -> None:
        """Update the index for the cursor's current offset, and add the marked ops."""
        cursor = self._cursor
        low, high = sorted((self._offset, cursor.offset))
        crossed = cursor.trace.journal[low:high]
        self._offset = cursor.offset
        if sum(map(len, crossed)) > _MOST_PATCHED_EDITS:
            self._list()
        else:
            moved = (edit.op for edits in crossed for edit in edits if isinstance(edit, Insert | Remove | Move))
            self._insert((op for op in map(cursor.module.op, moved) if op.alive), marks)
        self._insert(marks.marked, marks)

    def position_of(self, op: Operation) -> int | None:
        """The position of the op, or of the op that hides it."""
        if op in self._positions:
            return self._positions[op]
        around = (block.parent for block in enclosing_blocks(op.block, self.graph))
        return next((self._positions[owner] for owner in around if owner in self._positions), None)

    def band_at(self, position: int) -> int:
        band = min(position // _BAND, self.count - 1)
        return band - (position < self.start(band)) + (band + 1 < self.count and position >= self.start(band + 1))

    def start(self, band: int) -> int:
        """The position of a band's first op: near an even division, where the fewest edges are cut."""
        if band <= 0 or band >= self.count:
            return 0 if band <= 0 else len(self._ops)
        if band not in self._starts:
            low = band * _BAND - _SLACK
            high = min(band * _BAND + _SLACK, len(self._ops) - 1)
            steps = [0] * (high - low + 2)
            for position in range(low, min(high + _SEAM_REACH, len(self._ops))):
                for value in self._ops[position].operands[:8]:
                    source = self._positions.get(value.op, position) if value.op else position
                    if position - 2 * _SEAM_REACH < source < min(position, high):
                        steps[max(source + 1 - low, 0)] += 1
                        steps[min(position, high) + 1 - low] -= 1
            cuts = list(accumulate(steps[:-1]))
            best = min(range(len(cuts)), key=lambda at: (cuts[at] + 4 * self._splits(low + at), abs(at - _SLACK)))
            self._starts[band] = low + best
        return self._starts[band]

    def build_graph(self, band: int, marks: Marks) -> Incremental[ViewGraph]:
        specs = self._node_specs(band, marks)
        above, own, below = (
            [spec.ops[0] for spec in found if not spec.title]
            for found in (self._node_specs(band - 1, marks), specs, self._node_specs(band + 1, marks))
        )
        seams = Seams(set(above[-_SEAM_REACH:]), set(own[:_SEAM_REACH]), set(own[-_SEAM_REACH:]), below[:_SEAM_REACH])
        yield
        return (yield from build_graph(specs, self.graph, marks, self.folding, seams))

    def silhouette(self) -> list[float]:
        """The graph's width in ops at even intervals, for the minimap. It is estimated from samples."""
        if not self._silhouette:
            for sample in range(_SAMPLES):
                start = sample * max(len(self._ops) - _SAMPLE_SIZE, 0) // _SAMPLES
                depths: dict[object, int] = {}
                for op in self._ops[start : start + _SAMPLE_SIZE]:
                    if op.operands:
                        depths[op] = 1 + max([depths.get(value.owner, 0) for value in op.operands[:4]])
                self._silhouette.append(len(depths) / max(depths.values(), default=1))
        return self._silhouette

    def _list(self) -> None:
        ops = list(visible_ops(self.graph, self.folding))
        self._folds = self._scopes.fold(ops, self.folding) if self._scopes else {}
        self._offset = self._cursor.offset
        self._index([op for op in ops if op not in self._folds or self._folds[op].ops[0] is op] if self._folds else ops)

    def _index(self, ops: list[Operation]) -> None:
        self.version = object()
        """A new object whenever the bands come to cover other ops."""
        self._ops = ops
        self._positions = dict(zip(ops, range(len(ops)), strict=True))
        self._positions.update((op, self._positions[spec.ops[0]]) for op, spec in self._folds.items())
        self._inserted: dict[int, list[Operation]] = {}
        self._silhouette: list[float] = []
        self._starts: dict[int, int] = {}
        is_small = len(ops) < 4 * _ONE_BAND and sum(not self.folding.is_chip(op) for op in ops) <= _ONE_BAND
        self.count = 1 if is_small else max(round(len(ops) / _BAND), 1)

    def _insert(self, ops: Iterable[Operation], marks: Marks) -> None:
        inside: dict[Block | None, bool] = {None: False}
        for op in ops:
            if op in self._positions:
                continue
            for block in (op.block, marks.old_block.get(op)):
                if block not in inside:
                    inside[block] = self._contains(block)
            if inside[op.block] or inside[marks.old_block.get(op)]:
                trail: dict[Operation, None] = {}
                near: Operation | None = op
                while near is not None and near is not self.graph and near not in self._positions and near not in trail:
                    trail[near] = None
                    near = near.previous or near.parent
                position = self._positions.get(near, 0) if near else 0
                joining = [other for other in trail if other.block is op.block] if inside[op.block] else [op]
                self._positions.update(dict.fromkeys(joining, position))
                self._inserted.setdefault(position, []).extend(joining)
        crowds: dict[int, int] = {}
        for position, late in self._inserted.items():
            crowds[position // _BAND] = crowds.get(position // _BAND, 0) + len(late)
        if max(crowds.values(), default=0) > _MOST_INSERTED:
            self._index(list(self._ops_between(0, len(self._ops))))

    def _contains(self, block: Block | None) -> bool:
        around = enclosing_blocks(block, self.graph)
        return bool(around) and around[-1].parent is self.graph

    def _splits(self, position: int) -> bool:
        """Whether a cut before this position would go through a frame."""
        op, earlier = self._ops[position], self._ops[position - 1]
        return op.parent is not self.graph or (op.group is not None and op.group == earlier.group)

    def _ops_between(self, start: int, stop: int) -> Iterator[Operation]:
        for position in range(start, max(stop, 1)):
            yield from self._ops[position : position + 1]
            if position in self._inserted:
                yield from sorted(self._inserted[position], key=text_order)

    def _node_specs(self, band: int, marks: Marks) -> list[NodeSpec]:
        if not 0 <= band < self.count:
            return []
        folding, specs = self.folding, list[NodeSpec]()
        groups: dict[int, list[Operation]] = {}
        shown: dict[Block | None, bool] = {}
        for op in self._ops_between(self.start(band), self.start(band + 1)):
            if op.block not in shown:
                around = enclosing_blocks(op.block, self.graph)
                hidden = any(block.parent and folding.hides_inside(block.parent) for block in around[:-1])
                shown[op.block] = self._contains(op.block) and len(around) <= DEEPEST and not hidden
            scope = self._scopes.open_part(op, folding) if self._scopes else ()
            if op in self._folds:
                specs += self._scope_specs(self._folds[op], marks)
            elif op in marks.marked:
                if self._contains(op.block) or self._contains(marks.old_block.get(op)):
                    specs.append(NodeSpec([op], scope=scope))
            elif not op.alive or not shown[op.block] or folding.is_chip(op):
                continue
            elif op.group is None or ("group", op.group) not in folding.toggled:
                specs.append(NodeSpec([op], scope=scope))
            elif op.group in groups:
                groups[op.group].append(op)
            else:
                groups[op.group] = [op]
                specs.append(NodeSpec(groups[op.group], "fused group", ("group", op.group), scope))
        return specs

    def _scope_specs(self, spec: NodeSpec, marks: Marks) -> list[NodeSpec]:
        """The nodes of a folded scope. The ops of a small step are drawn separately."""
        apart = [op for op in spec.ops if op in marks.marked] if 0 < len(marks.marked) <= _MOST_TAKEN_OUT else []
        rest = [op for op in spec.ops if marks.present(op) and op not in apart]
        return [spec._replace(ops=rest)] * bool(rest) + [NodeSpec([op], scope=spec.scope) for op in apart]
