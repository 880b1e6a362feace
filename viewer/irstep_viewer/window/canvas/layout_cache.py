"""Lays out and caches the bands that the canvas shows, and prefetches those of neighbouring steps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from time import perf_counter
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from irstep.ir.edits import Edit, SetField
from irstep.trace import Cursor
from irstep_viewer.picture.incremental import Incremental, run_to_end
from irstep_viewer.picture.layout.columns import cached_columns, columns
from irstep_viewer.picture.layout.job import LayoutJob, PendingLayout
from irstep_viewer.picture.layout.rows import ViewGraph
from irstep_viewer.picture.layout.seams import Band, as_band
from irstep_viewer.picture.recent import Recent
from irstep_viewer.picture.scene import Scene
from irstep_viewer.picture.views import View, ViewContext, ViewKind, ViewRequest

_KEPT_BANDS = 160
_KEPT_VIEWS = 10
_MOST_EDITS_AHEAD = 2_500
"""The cursor crosses so many edits, there and back, in a third of a frame. That is the limit for an adjacent step."""
_FIELDS_PER_EDIT = 10
_SLICE = 0.0015
_MOST_BANDS_AHEAD = 4


class _Key(NamedTuple):
    view_type: type[View]
    request: ViewRequest
    number: int


class _LayoutNotifier(QObject):
    finished_layout = Signal()


_NOTIFIER = _LayoutNotifier()
"""Layout threads signal on this object. It is never deleted, since a signal on a dying QObject crashes Qt."""


class BandLayoutCache(QObject):
    """The laid-out bands of one cursor. Graphs are built on the calling thread, and Graphviz is awaited on another."""

    ready = Signal()

    def __init__(self, cursor: Cursor, parent: QObject) -> None:
        super().__init__(parent)
        self.cursor, self.trace, self.module = cursor, cursor.trace, cursor.module
        self.context = ViewContext(cursor, defers_tooltips=True)
        self._bands: Recent[_Key, Band] = Recent(_KEPT_BANDS)
        self._pending: dict[_Key, tuple[PendingLayout, Future[list[float]]]] = {}
        self._begun: Recent[_Key, Iterator[bool | None]] = Recent(2 * _MOST_BANDS_AHEAD)
        self._views: Recent[ViewRequest, View] = Recent(_KEPT_VIEWS)
        self._pool = ThreadPoolExecutor(1, "layout")
        _NOTIFIER.finished_layout.connect(self.ready, Qt.ConnectionType.QueuedConnection)

    def is_for(self, cursor: Cursor) -> bool:
        return cursor is self.cursor and cursor.trace is self.trace and cursor.module is self.module

    def close(self) -> None:
        self.blockSignals(True)
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.deleteLater()

    def view(self, request: ViewRequest) -> View:
        """The view for a request, which prefetching may have made already. The cursor must be at its offset."""
        return self._views.recall(request) or self._views.keep(request, self.context.view(request))

    def has(self, view: View, number: int) -> bool:
        return _key(view, number) in self._bands

    def band(self, view: View, number: int, timeout: float = 0) -> Band | None:
        """A laid-out band, or None if that takes over `timeout` seconds. `ready` is emitted when it is done."""
        key = _key(view, number)
        run_to_end(self._begin(view, number))
        if key in self._pending:
            wait([self._pending[key][1]], timeout)
            self._collect()
        return self._bands.recall(key)

    def cancel_queued(self) -> None:
        """Drop the layouts that have not begun, so that the next one is served at once."""
        self._pending = {key: job for key, job in self._pending.items() if not job[1].cancel()}

    def prefetch(
        self, request: ViewRequest, ahead: int, in_view: int, finish: Callable[[ViewRequest], Iterator[bool | None]]
    ) -> Iterator[bool]:
        """Lay out the step that is `ahead` of the cursor, a slice at a time. `in_view` is the number of ops on screen.

        `finish` is further work for an adjacent step, once that is laid out.
        It yields False to wait for `ready`. A slice moves the cursor and moves it back before it yields, so no other
        code sees that. Laying out from a copy of the module instead would double the window's memory.
        """
        if ahead == 1 and self.cursor.number < len(self.trace.steps):
            offset = self.trace.offsets[self.cursor.number + 1] - 1
            if not _has_more_edits(self.trace.journal[request.offset : offset], _MOST_EDITS_AHEAD):
                yield from self._slices_at(offset, self.context.read_next_step())
        if (other := self._request_ahead(request, ahead)) is None:
            return
        yield from self._slices_at(other.offset, self._begin_all(other, in_view))
        # The step after this one takes its order of nodes from it, but can be built while Graphviz works.
        further = self._request_ahead(request, 2 * ahead) if abs(ahead) == 1 else None
        building = self._slices_at(further.offset, self._begin_all(further, in_view, False)) if further else iter(())
        has_waited = bool(self._pending)
        while self._pending:
            is_done = any(future.done() for _, future in self._pending.values())
            self._collect()
            yield is_done or not self._pending or next(building, False)
        if further and has_waited and not next(building, False):  # so that Graphviz goes on while this step is painted
            yield from self._slices_at(further.offset, self._begin_all(further, in_view))
        if abs(ahead) == 1:
            yield from self._slices_at(other.offset, finish(other))

    def _request_ahead(self, request: ViewRequest, ahead: int) -> ViewRequest | None:
        """The request for another step; None if there is none, or if moving the cursor there would delay a key."""
        number = self.cursor.number + ahead
        if not 0 <= number < len(self.trace.offsets):
            return None
        offset = self.trace.offsets[number]
        # The marks of an earlier step may undo that step too.
        crossed = self.trace.journal[request.offset : offset] or self.trace.journal[max(offset - 1, 0) : request.offset]
        if _has_more_edits(crossed, _MOST_EDITS_AHEAD // ahead**2):
            return None
        return request._replace(offset=offset, overlay=None, centre=None)

    def _slices_at(self, offset: int, work: Iterator[bool | None]) -> Iterator[bool]:
        """Do some work in slices, with the cursor at an offset. It yields False where the work does."""
        result: object = None
        while result != "done":
            began = perf_counter()
            with self.cursor.at(offset):
                deadline = perf_counter() + max(_SLICE, perf_counter() - began)
                while (result := next(work, "done")) in (None, True) and perf_counter() < deadline:
                    pass
            yield result is not False

    def _begin_all(self, request: ViewRequest, in_view: int, with_graphviz: bool = True) -> Incremental[None]:
        view = self.view(request)
        yield
        yield from self.begin_likely(view, in_view, with_graphviz)

    def begin_likely(self, view: View, in_view: int, with_graphviz: bool = True) -> Incremental[None]:
        """Build the bands that are likely to be in view, and start their layouts."""
        for number in view.bands_to_prefetch(in_view)[:_MOST_BANDS_AHEAD]:
            yield from self._begin(view, number, with_graphviz)

    def _begin(self, view: View, number: int, with_graphviz: bool = True) -> Incremental[None]:
        """Build a band and start its layout. Work that a key has interrupted is taken up where it stopped."""
        key = _key(view, number)
        if key in self._bands or key in self._pending:
            return
        work = self._begun.recall(key) or self._begun.keep(key, self._work_on(view, key))
        for is_built in work:
            if is_built and not with_graphviz:
                return
            yield
        self._begun.pop(key, None)

    def _work_on(self, view: View, key: _Key) -> Iterator[bool | None]:
        """The work on one band, in slices. It yields True once, when the band is built."""
        built = yield from view.build(key.number)
        if isinstance(built, Scene):
            self._keep(key, built)
            return
        yield True
        earlier = self._adjacent(key) if view.band_index else None
        job = LayoutJob(built, earlier) if isinstance(built, ViewGraph) else built
        if (xs := cached_columns(job.grid)) is not None:
            yield None
            self._keep(key, job.scene(xs))
        else:
            future = self._pool.submit(columns, job.grid)
            self._pending[key] = job, future
            future.add_done_callback(lambda _: _NOTIFIER.finished_layout.emit())

    def _adjacent(self, key: _Key) -> Scene | None:
        """The same band at an adjacent step, if it is cached. Stepping keeps its order of nodes within rows."""
        offsets, number = self.trace.offsets, self.cursor.number
        adjacent = (
            key._replace(request=key.request._replace(offset=at)) for at in offsets[max(number - 1, 0) : number + 2]
        )
        return next((self._bands[other].scene for other in adjacent if other in self._bands), None)

    def _collect(self) -> None:
        for key, (job, future) in list(self._pending.items()):
            if future.done():
                del self._pending[key]
                if isinstance(future.exception(), InterruptedError):
                    self.ready.emit()
                else:
                    self._keep(key, job.scene(future.result()))

    def _keep(self, key: _Key, scene: Scene) -> None:
        self._bands.keep(key, as_band(scene))


def _has_more_edits(entries: Sequence[Sequence[Edit]], most: int) -> bool:
    """Whether some entries of the journal cost more than `most` edits. Renumbering a dump is one edit of many nodes."""
    if (count := sum(map(len, entries))) > most:
        return True
    fields = sum(len(edit.nodes) for entry in entries for edit in entry if type(edit) is SetField)
    return count + fields // _FIELDS_PER_EDIT > most


def _key(view: View, number: int) -> _Key:
    """The cache key of a band.

    Requests that come to the same view, as Focus and Whole graph do where there is no step, share their bands.
    """
    return _Key(type(view), view.request._replace(graph=view.graph, kind=ViewKind.FOCUS), number)
