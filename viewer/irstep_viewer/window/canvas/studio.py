"""Makes the bands that the canvas asks for, and those of the next steps before it asks."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from irstep.ir import Operation, Value
from irstep.trace import Cursor
from irstep_viewer.picture.content.focus import focus, has_focus
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, graph_of
from irstep_viewer.picture.content.outline import Outline
from irstep_viewer.picture.content.scopes import Scopes
from irstep_viewer.picture.layout.columns import columns, remembered
from irstep_viewer.picture.layout.draft import Draft
from irstep_viewer.picture.layout.seams import Band, as_band
from irstep_viewer.picture.overlay import Overlay

_KEPT_BANDS = 160
_KEPT_OUTLINES = 4
_STEPS_AHEAD = (1, 2, -1, 3, -2)
_MOST_EDITS_AHEAD = 600
_MOST_SUBJECTS = 200


class Request(NamedTuple):
    """All that decides what the picture holds."""

    offset: int = 0
    graph: Operation | None = None
    whole: bool = False
    overlay: Overlay | None = None
    centre: int | None = None
    folding: Folding = Folding()


class Subject:
    """A request, read against the IR. It is made, and sketched from, while the cursor stands at its offset."""

    def __init__(self, request: Request, studio: Studio) -> None:
        cursor = studio.cursor
        self.request = request
        self.marks = marks = Marks(cursor, request.overlay, request.centre)
        self.outline: Outline | None = None
        """None for Focus."""
        if request.whole or not (cursor.step or request.overlay) or not has_focus(marks):
            self.outline = studio.outline(studio.graph_for(request, marks), request.folding)
            self.outline.follow(marks)

    @property
    def graph(self) -> Operation | None:
        return self.outline.graph if self.outline else None

    @property
    def count(self) -> int:
        return self.outline.count if self.outline else 1

    def band_of(self, node: Operation | Value) -> int | None:
        if self.outline is None:
            return 0
        op = node if isinstance(node, Operation) else min(self.marks.users([node]), key=lambda u: u.id, default=None)
        place = self.outline.place_of(op) if op else None
        return None if place is None else self.outline.band_at(place)

    def marked_bands(self) -> list[int]:
        """The bands that hold what is marked, the most telling first."""
        marks = self.marks
        nodes = [*marks.centre, *marks.blamed, *marks.status, *marks.lit][:_MOST_SUBJECTS]
        return [band for band in dict.fromkeys(map(self.band_of, nodes)) if band is not None]


class _Bell(QObject):
    rung = Signal()


_LAID_OUT = _Bell()
"""What layout threads signal on. It outlives every studio: a signal on an object that Qt is deleting is a crash."""


class Studio(QObject):
    """Sketches on the caller's thread, which owns the IR, and leaves Graphviz to another."""

    ready = Signal()

    def __init__(self, cursor: Cursor, parent: QObject) -> None:
        super().__init__(parent)
        self.cursor, self.trace, self.module = cursor, cursor.trace, cursor.module
        self.scopes = Scopes()
        self._entry: Operation | None = None
        self._outlines: OrderedDict[tuple[Operation, Folding], Outline] = OrderedDict()
        self._bands: OrderedDict[Hashable, Band] = OrderedDict()
        self._pending: dict[Hashable, tuple[Draft, Future[list[float]]]] = {}
        self._pool = ThreadPoolExecutor(1, "layout")
        _LAID_OUT.rung.connect(self.ready, Qt.ConnectionType.QueuedConnection)

    def serves(self, cursor: Cursor) -> bool:
        return cursor is self.cursor and cursor.trace is self.trace and cursor.module is self.module

    def close(self) -> None:
        self.blockSignals(True)
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.deleteLater()

    def graph_for(self, request: Request, marks: Marks) -> Operation:
        graph = request.graph or next((graph for graph in map(graph_of, marks.lit) if graph and graph.alive), None)
        if graph is None and not (self._entry and self._entry.alive):
            self._entry = self.module.format.entry(self.module)
        return graph or self._entry or self.module.root

    def outline(self, graph: Operation, folding: Folding) -> Outline:
        outline = self._outlines.pop((graph, folding), None) or Outline(self.cursor, graph, folding, self.scopes)
        self._outlines[graph, folding] = outline
        if len(self._outlines) > _KEPT_OUTLINES:
            self._outlines.popitem(last=False)
        return outline

    def has(self, subject: Subject, number: int) -> bool:
        return _key(subject, number) in self._bands

    def band(self, subject: Subject, number: int, patience: float = 0) -> Band | None:
        """None if it takes longer than `patience` seconds; `ready` comes when it is worth asking again."""
        key = _key(subject, number)
        if key not in self._bands and key not in self._pending:
            self._begin(subject, number)
        if key in self._pending:
            wait([self._pending[key][1]], patience)
            self._collect()
        if key in self._bands:
            self._bands.move_to_end(key)
        return self._bands.get(key)

    def abandon(self) -> None:
        """Drop the layouts that have not begun, so that the next one is served at once."""
        self._pending = {key: job for key, job in self._pending.items() if not job[1].cancel()}

    def prefetch(self, request: Request, in_view: Sequence[int]) -> Iterator[None]:
        """Lay out the steps around a request, a slice at a time. The cursor is back in place after each slice."""
        cursor, number = self.cursor, self.cursor.number
        for ahead in _STEPS_AHEAD:
            if not 0 <= number + ahead < len(self.trace.offsets):
                continue
            offset = self.trace.offsets[number + ahead]
            low, high = sorted((offset, request.offset))
            if sum(map(len, self.trace.journal[max(low - 1, 0) : high])) > _MOST_EDITS_AHEAD:
                continue
            subject, bands = None, [0]
            while bands:
                cursor.seek_offset(offset)
                try:
                    if subject is None:
                        subject = Subject(request._replace(offset=offset, overlay=None, centre=None), self)
                        near = [band + side for band in subject.marked_bands()[:1] for side in (0, 1, -1)]
                        jumps = bool(near) and near[0] not in in_view
                        wanted = dict.fromkeys(near if jumps else [*in_view, *near])
                        bands = [band for band in wanted if 0 <= band < subject.count] or [0]
                    self.band(subject, bands.pop(0))
                finally:
                    cursor.seek_offset(request.offset)
                yield
                if any(future.done() for _, future in self._pending.values()):
                    self._collect()
                    yield

    def _begin(self, subject: Subject, number: int) -> None:
        outline, marks = subject.outline, subject.marks
        key = _key(subject, number)
        draft = Draft(outline.sketch(number, marks) if outline else focus(marks, subject.request.folding))
        if (xs := remembered(draft.grid)) is not None:
            self._keep(key, draft, xs)
        else:
            future = self._pool.submit(columns, draft.grid)
            self._pending[key] = draft, future
            future.add_done_callback(lambda _: _LAID_OUT.rung.emit())

    def _collect(self) -> None:
        for key, (draft, future) in list(self._pending.items()):
            if future.done():
                del self._pending[key]
                if isinstance(future.exception(), InterruptedError):
                    self.ready.emit()
                else:
                    self._keep(key, draft, future.result())

    def _keep(self, key: Hashable, draft: Draft, xs: Sequence[float]) -> None:
        self._bands[key] = as_band(draft.scene(xs))
        if len(self._bands) > _KEPT_BANDS:
            self._bands.popitem(last=False)


def _key(subject: Subject, number: int) -> Hashable:
    outline = subject.outline
    return subject.request._replace(graph=None, whole=False), outline and outline.edition, number
