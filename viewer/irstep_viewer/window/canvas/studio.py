"""Makes the bands that the canvas asks for, and those of the next steps before it asks."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.picture.content.focus import focus
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, home_of
from irstep_viewer.picture.content.outline import Outline
from irstep_viewer.picture.content.scopes import Scopes
from irstep_viewer.picture.layout.columns import columns, remembered
from irstep_viewer.picture.layout.draft import Draft
from irstep_viewer.picture.layout.seams import Band, as_band
from irstep_viewer.picture.scene import Scene
from irstep_viewer.picture.stages import Staged, finished
from irstep_viewer.window.canvas.subject import Request, Subject

_KEPT_BANDS = 160
_KEPT_OUTLINES = 4
_STEPS_AHEAD = (1, 2, -1, 3, -2)
"""In the direction of the last move."""
_MOST_EDITS_AHEAD = 600
_MOST_BANDS_AHEAD = 4


class _Key(NamedTuple):
    request: Request
    edition: object
    number: int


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
        self._bands: OrderedDict[_Key, Band] = OrderedDict()
        self._pending: dict[_Key, tuple[Draft, Future[list[float]]]] = {}
        self._pool = ThreadPoolExecutor(1, "layout")
        _LAID_OUT.rung.connect(self.ready, Qt.ConnectionType.QueuedConnection)

    def serves(self, cursor: Cursor) -> bool:
        return cursor is self.cursor and cursor.trace is self.trace and cursor.module is self.module

    def close(self) -> None:
        self.blockSignals(True)
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.deleteLater()

    def graph_for(self, request: Request, marks: Marks) -> Operation:
        graph = request.graph or home_of(marks.lit, lambda op: marks.status.get(op) == "created")
        if graph is None and not (self._entry and self._entry.alive):
            self._entry = self.module.format.entry(self.module)
        return graph or self._entry or self.module.root

    def subject(self, request: Request) -> Subject:
        return Subject(request, self.cursor, self._outline_for)

    def has(self, subject: Subject, number: int) -> bool:
        return _key(subject, number) in self._bands

    def band(self, subject: Subject, number: int, patience: float = 0) -> Band | None:
        """None if it takes longer than `patience` seconds; `ready` comes when it is worth asking again."""
        key = _key(subject, number)
        finished(self._begin(subject, number))
        if key in self._pending:
            wait([self._pending[key][1]], patience)
            self._collect()
        if key in self._bands:
            self._bands.move_to_end(key)
        return self._bands.get(key)

    def abandon(self) -> None:
        """Drop the layouts that have not begun, so that the next one is served at once."""
        self._pending = {key: job for key, job in self._pending.items() if not job[1].cancel()}

    def prefetch(self, request: Request, in_view: int, is_backward: bool) -> Iterator[None]:
        """Lay out the steps around a request, a slice at a time. The cursor is back in place after each slice.

        `in_view` is the length of the stretch on screen, in places of the outline.
        """
        cursor, number = self.cursor, self.cursor.number
        for ahead in (-steps if is_backward else steps for steps in _STEPS_AHEAD):
            if not 0 <= number + ahead < len(self.trace.offsets):
                continue
            offset = self.trace.offsets[number + ahead]
            low, high = sorted((offset, request.offset))
            if sum(map(len, self.trace.journal[max(low - 1, 0) : high])) > _MOST_EDITS_AHEAD:
                continue
            work = self._begin_all(request._replace(offset=offset, overlay=None, centre=None), in_view)
            is_done = False
            while not is_done:
                cursor.seek_offset(offset)
                try:
                    is_done = next(work, True) is True
                finally:
                    cursor.seek_offset(request.offset)
                yield
                if any(future.done() for _, future in self._pending.values()):
                    self._collect()
                    yield

    def _outline_for(self, request: Request, marks: Marks) -> Outline:
        graph, folding = self.graph_for(request, marks), request.folding
        outline = self._outlines.pop((graph, folding), None) or Outline(self.cursor, graph, folding, self.scopes)
        self._outlines[graph, folding] = outline
        if len(self._outlines) > _KEPT_OUTLINES:
            self._outlines.popitem(last=False)
        return outline

    def _begin_all(self, request: Request, in_view: int) -> Staged[None]:
        subject = self.subject(request)
        for number in subject.bands_to_see(in_view)[:_MOST_BANDS_AHEAD]:
            yield from self._begin(subject, number)

    def _begin(self, subject: Subject, number: int) -> Staged[None]:
        outline, marks, key = subject.outline, subject.marks, _key(subject, number)
        if key in self._bands or key in self._pending:
            return
        made = (yield from outline.sketch(number, marks)) if outline else focus(marks, subject.request.folding)
        yield
        draft = Draft(made, self._nearest(key) if outline else None)
        if (xs := remembered(draft.grid)) is not None:
            yield
            self._keep(key, draft, xs)
        else:
            future = self._pool.submit(columns, draft.grid)
            self._pending[key] = draft, future
            future.add_done_callback(lambda _: _LAID_OUT.rung.emit())

    def _nearest(self, key: _Key) -> Scene | None:
        """The same stretch of the graph, at the nearest step at which it is laid out."""
        same = [other for other in self._bands if other.number == key.number and other.edition is key.edition]
        nearest = min(same, key=lambda other: abs(other.request.offset - key.request.offset), default=None)
        return self._bands[nearest].scene if nearest else None

    def _collect(self) -> None:
        for key, (draft, future) in list(self._pending.items()):
            if future.done():
                del self._pending[key]
                if isinstance(future.exception(), InterruptedError):
                    self.ready.emit()
                else:
                    self._keep(key, draft, future.result())

    def _keep(self, key: _Key, draft: Draft, xs: Sequence[float]) -> None:
        self._bands[key] = as_band(draft.scene(xs))
        if len(self._bands) > _KEPT_BANDS:
            self._bands.popitem(last=False)


def _key(subject: Subject, number: int) -> _Key:
    outline = subject.outline
    return _Key(subject.request._replace(graph=None, whole=False), outline and outline.edition, number)
