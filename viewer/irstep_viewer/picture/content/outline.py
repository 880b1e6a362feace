"""Cuts a graph into bands, which are drawn one at a time and stay the same stretches while steps change the graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import accumulate

from irstep.ir import Block, Operation
from irstep.ir.edits import Insert, Move, Remove
from irstep.trace import Cursor
from irstep_viewer.picture.content.focus import text_order
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import DEEPEST, Folding, Unit, owners, unfolded
from irstep_viewer.picture.content.scopes import Scopes
from irstep_viewer.picture.content.sketch import Item, Seams, sketch
from irstep_viewer.picture.layout.rows import Sketch
from irstep_viewer.picture.stages import Staged

_BAND = 64
_SLACK = 16
_ONE_BAND = 100
_SEAM_REACH = 20
_MOST_LATECOMERS = 48
_MOST_PATCHED_EDITS = 3_000
_MOST_TAKEN_OUT = 30
_SAMPLES = 80
_SAMPLE_SIZE = 32


class Outline:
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
        """Catch up with the cursor, and take in the marked ops."""
        cursor = self._cursor
        low, high = sorted((self._offset, cursor.offset))
        crossed = cursor.trace.journal[low:high]
        self._offset = cursor.offset
        if sum(map(len, crossed)) > _MOST_PATCHED_EDITS:
            self._list()
        else:
            moved = (edit.op for edits in crossed for edit in edits if isinstance(edit, Insert | Remove | Move))
            self._take_in((op for op in map(cursor.module.op, moved) if op.alive), marks)
        self._take_in(marks.lit, marks)

    def place_of(self, op: Operation) -> int | None:
        """The position of the op, or of the op that hides it."""
        if op in self._places:
            return self._places[op]
        around = (block.parent for block in owners(op.block, self.graph))
        return next((self._places[owner] for owner in around if owner in self._places), None)

    def band_at(self, place: int) -> int:
        band = min(place // _BAND, self.count - 1)
        return band - (place < self.start(band)) + (band + 1 < self.count and place >= self.start(band + 1))

    def start(self, band: int) -> int:
        """A band starts near its even share, where the fewest edges are cut."""
        if band <= 0 or band >= self.count:
            return 0 if band <= 0 else len(self._ops)
        if band not in self._starts:
            low = band * _BAND - _SLACK
            high = min(band * _BAND + _SLACK, len(self._ops) - 1)
            steps = [0] * (high - low + 2)
            for place in range(low, min(high + _SEAM_REACH, len(self._ops))):
                for value in self._ops[place].operands[:8]:
                    source = self._places.get(value.op, place) if value.op else place
                    if place - 2 * _SEAM_REACH < source < min(place, high):
                        steps[max(source + 1 - low, 0)] += 1
                        steps[min(place, high) + 1 - low] -= 1
            cuts = list(accumulate(steps[:-1]))
            best = min(range(len(cuts)), key=lambda at: (cuts[at] + 4 * self._splits(low + at), abs(at - _SLACK)))
            self._starts[band] = low + best
        return self._starts[band]

    def sketch(self, band: int, marks: Marks) -> Staged[Sketch]:
        items = self._items(band, marks)
        above, own, below = (
            [item.ops[0] for item in found if not item.title]
            for found in (self._items(band - 1, marks), items, self._items(band + 1, marks))
        )
        seams = Seams(set(above[-_SEAM_REACH:]), set(own[:_SEAM_REACH]), set(own[-_SEAM_REACH:]), below[:_SEAM_REACH])
        yield
        return (yield from sketch(items, self.graph, marks, self.folding, seams))

    def silhouette(self) -> list[float]:
        """How many ops stand side by side, at even distances through the graph; from samples, without a layout."""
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
        ops = list(unfolded(self.graph, self.folding))
        self._folds = self._scopes.fold(ops, self.folding) if self._scopes else {}
        self._offset = self._cursor.offset
        self._index([op for op in ops if op not in self._folds or self._folds[op].ops[0] is op] if self._folds else ops)

    def _index(self, ops: list[Operation]) -> None:
        self.edition = object()
        """Another one whenever the bands become other stretches."""
        self._ops = ops
        self._places = dict(zip(ops, range(len(ops)), strict=True))
        self._places.update((op, self._places[item.ops[0]]) for op, item in self._folds.items())
        self._latecomers: dict[int, list[Operation]] = {}
        self._silhouette: list[float] = []
        self._starts: dict[int, int] = {}
        is_small = len(ops) < 4 * _ONE_BAND and sum(not self.folding.is_chip(op) for op in ops) <= _ONE_BAND
        self.count = 1 if is_small else max(round(len(ops) / _BAND), 1)

    def _take_in(self, ops: Iterable[Operation], marks: Marks) -> None:
        inside: dict[Block | None, bool] = {None: False}
        for op in ops:
            if op in self._places:
                continue
            for block in (op.block, marks.old_block.get(op)):
                if block not in inside:
                    inside[block] = self._holds(block)
            if inside[op.block] or inside[marks.old_block.get(op)]:
                trail: dict[Operation, None] = {}
                near: Operation | None = op
                while near is not None and near is not self.graph and near not in self._places and near not in trail:
                    trail[near] = None
                    near = near.previous or near.parent
                place = self._places.get(near, 0) if near else 0
                joining = [other for other in trail if other.block is op.block] if inside[op.block] else [op]
                self._places.update(dict.fromkeys(joining, place))
                self._latecomers.setdefault(place, []).extend(joining)
        crowds: dict[int, int] = {}
        for place, late in self._latecomers.items():
            crowds[place // _BAND] = crowds.get(place // _BAND, 0) + len(late)
        if max(crowds.values(), default=0) > _MOST_LATECOMERS:
            self._index(list(self._stretch(0, len(self._ops))))

    def _holds(self, block: Block | None) -> bool:
        around = owners(block, self.graph)
        return bool(around) and around[-1].parent is self.graph

    def _splits(self, place: int) -> bool:
        """Whether a cut before this place would go through a frame."""
        op, earlier = self._ops[place], self._ops[place - 1]
        return op.parent is not self.graph or (op.group is not None and op.group == earlier.group)

    def _stretch(self, start: int, stop: int) -> Iterator[Operation]:
        for place in range(start, max(stop, 1)):
            yield from self._ops[place : place + 1]
            if place in self._latecomers:
                yield from sorted(self._latecomers[place], key=text_order)

    def _items(self, band: int, marks: Marks) -> list[Item]:
        if not 0 <= band < self.count:
            return []
        folding, items = self.folding, list[Item]()
        groups: dict[int, Unit] = {}
        shown: dict[Block | None, bool] = {}
        for op in self._stretch(self.start(band), self.start(band + 1)):
            if op.block not in shown:
                around = owners(op.block, self.graph)
                hidden = any(block.parent and folding.hides_inside(block.parent) for block in around[:-1])
                shown[op.block] = self._holds(op.block) and len(around) <= DEEPEST and not hidden
            scope = self._scopes.open_part(op, folding) if self._scopes else ()
            if op in self._folds:
                items += self._scope_items(self._folds[op], marks)
            elif op in marks.lit:
                if self._holds(op.block) or self._holds(marks.old_block.get(op)):
                    items.append(Item([op], scope=scope))
            elif not op.alive or not shown[op.block] or folding.is_chip(op):
                continue
            elif op.group is None or ("group", op.group) not in folding.toggled:
                items.append(Item([op], scope=scope))
            elif op.group in groups:
                groups[op.group].append(op)
            else:
                groups[op.group] = [op]
                items.append(Item(groups[op.group], "fused group", ("group", op.group), scope))
        return items

    def _scope_items(self, item: Item, marks: Marks) -> list[Item]:
        """A small step's ops are taken out of the folded scope."""
        apart = [op for op in item.ops if op in marks.lit] if 0 < len(marks.lit) <= _MOST_TAKEN_OUT else []
        rest = [op for op in item.ops if marks.present(op) and op not in apart]
        return [item._replace(ops=rest)] * bool(rest) + [Item([op], scope=item.scope) for op in apart]
