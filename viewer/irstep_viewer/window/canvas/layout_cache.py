"""Lays out and caches the bands that the canvas shows, and prefetches those of neighbouring steps."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from irstep.trace import Cursor
from irstep_viewer.picture.incremental import Incremental, run_to_end
from irstep_viewer.picture.layout.columns import cached_columns, columns
from irstep_viewer.picture.layout.job import LayoutJob, PendingLayout
from irstep_viewer.picture.layout.rows import ViewGraph
from irstep_viewer.picture.layout.seams import Band, as_band
from irstep_viewer.picture.scene import Scene
from irstep_viewer.picture.views import View, ViewContext, ViewKind, ViewRequest

_KEPT_BANDS = 160
_KEPT_VIEWS = 10
_STEPS_AHEAD = (1, 2, -1, 3, -2)
"""The steps to prefetch, relative to the current one and in the direction of the last move."""
_MOST_EDITS_AHEAD = 600
_MOST_BANDS_AHEAD = 4


class _Key(NamedTuple):
    view_type: type[View]
    version: int | None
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
        self.context = ViewContext(cursor)
        self._bands: OrderedDict[_Key, Band] = OrderedDict()
        self._pending: dict[_Key, tuple[PendingLayout, Future[list[float]]]] = {}
        self._views: OrderedDict[ViewRequest, View] = OrderedDict()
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
        view = self._views.pop(request, None) or self.context.view(request)
        if view.version is None:
            self._views[request] = view
            if len(self._views) > _KEPT_VIEWS:
                self._views.popitem(last=False)
        return view

    def has(self, view: View, number: int) -> bool:
        return _key(view, number) in self._bands

    def band(self, view: View, number: int, timeout: float = 0) -> Band | None:
        """A laid-out band, or None if that takes over `timeout` seconds. `ready` is emitted when it is done."""
        key = _key(view, number)
        run_to_end(self._begin(view, number))
        if key in self._pending:
            wait([self._pending[key][1]], timeout)
            self._collect()
        if key in self._bands:
            self._bands.move_to_end(key)
        return self._bands.get(key)

    def cancel_queued(self) -> None:
        """Drop the layouts that have not begun, so that the next one is served at once."""
        self._pending = {key: job for key, job in self._pending.items() if not job[1].cancel()}

    def prefetch(
        self,
        request: ViewRequest,
        in_view: int,
        is_backward: bool,
        finish_next: Callable[[ViewRequest], Iterator[bool]],
    ) -> Iterator[bool]:
        """Lay out the steps around a request, a slice at a time. `in_view` is the number of ops on screen.

        `finish_next` is further work for the very next step, once that is laid out.
        It yields False to wait for `ready`. A slice moves the cursor and moves it back before it yields, so no other
        code sees that. Laying out from a copy of the module instead would double the window's memory.
        """
        number = self.cursor.number
        # An overview's layers follow the cursor, so going to and fro would change them.
        for ahead in (
            -n if is_backward else n for n in _STEPS_AHEAD[: 1 if request.kind is ViewKind.OVERVIEW else None]
        ):
            if not 0 <= number + ahead < len(self.trace.offsets):
                continue
            offset = self.trace.offsets[number + ahead]
            low, high = sorted((offset, request.offset))
            if sum(map(len, self.trace.journal[max(low - 1, 0) : high])) > _MOST_EDITS_AHEAD:
                continue
            other = request._replace(offset=offset, overlay=None, centre=None)
            yield from self._slices_at(offset, self._begin_all(other, in_view))
            while self._pending:  # the next step takes its order of nodes from this one
                is_done = any(future.done() for _, future in self._pending.values())
                self._collect()
                yield is_done or not self._pending
            if ahead == (-1 if is_backward else 1):
                yield from self._slices_at(offset, finish_next(other))

    def _slices_at(self, offset: int, work: Iterator[bool | None]) -> Iterator[bool]:
        """Do each slice of some work with the cursor at an offset. It yields False where the work does."""
        is_done = False
        while not is_done:
            with self.cursor.at(offset):
                result = next(work, "done")
            is_done = result == "done"
            yield result is not False

    def _begin_all(self, request: ViewRequest, in_view: int) -> Incremental[None]:
        view = self.view(request)
        yield
        for number in view.bands_to_prefetch(in_view)[:_MOST_BANDS_AHEAD]:
            yield from self._begin(view, number)

    def _begin(self, view: View, number: int) -> Incremental[None]:
        key = _key(view, number)
        if key in self._bands or key in self._pending:
            return
        built = yield from view.build(number)
        if isinstance(built, Scene):
            self._keep(key, built)
            return
        yield
        earlier = self._adjacent(key) if view.band_index else None
        job = LayoutJob(built, earlier) if isinstance(built, ViewGraph) else built
        if (xs := cached_columns(job.grid)) is not None:
            yield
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
        self._bands[key] = as_band(scene)
        if len(self._bands) > _KEPT_BANDS:
            self._bands.popitem(last=False)


def _key(view: View, number: int) -> _Key:
    """The cache key of a band.

    Requests that come to the same view, as Focus and Whole graph do where there is no step, share their bands.
    """
    return _Key(type(view), view.version, view.request._replace(graph=view.graph, kind=ViewKind.FOCUS), number)
