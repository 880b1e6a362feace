"""Schedules the layout of the canvas in short slices of time, so that the window stays responsive."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import chain
from time import perf_counter

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.collector import collect_young
from irstep_viewer.picture.band_stack import BandStack
from irstep_viewer.picture.draw import Detail
from irstep_viewer.picture.scene import Box
from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.views import FEW_BANDS, View, ViewRequest
from irstep_viewer.window.canvas.camera import Camera
from irstep_viewer.window.canvas.layout_cache import BandLayoutCache
from irstep_viewer.window.canvas.viewport import ScrollTarget, Viewport

_WAIT_SECONDS = 0.008
_SLICE = 0.006
_REST_MS = 8
_UNPAINTED_MS = 60
"""How long idle work waits for a new viewport to be painted. A hidden canvas never is."""
_SCREENS_AHEAD = 0.75
_PAUSE = 0.12
_MOST_LOOKED_UP = 40
_FURTHER_STEPS = (2, -1, 3, -2)
"""The steps to prefetch after the next, relative to the current one and in the direction of the last move."""
_BEFORE_KEY, _AFTER_KEY = 0.008, 0.015
"""While a key is held, no work on further steps begins so near to the time at which it should come again."""


class RenderScheduler(QObject):
    """Prepares the viewport for each request. The old one stays on screen until the new one is laid out."""

    viewport_changed = Signal()
    """Emitted when `viewport` has been replaced."""
    next_viewport_expected = Signal(object)
    """Emitted between keys with the viewport that an adjacent step is likely to get. The cursor is at that step."""
    delayed = Signal()
    """Emitted when the event loop goes on while `viewport` still shows another step."""
    bands_added = Signal(object)
    """Emitted with the area of the picture in which bands were added."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.layouts: BandLayoutCache | None = None
        self.request = ViewRequest()
        self.viewport: Viewport | None = None
        self.prepare_panels: Callable[[], Iterator[None]] = lambda: iter(())
        """Further work for the next step. Each slice of it runs with the cursor there."""
        self._bounds = Box(0, 0, 640, 480)
        self._preparing: Iterator[bool] | None = None
        self._prefetching: Iterator[bool] = iter(())
        self._expected: dict[ViewRequest, tuple[Camera, Viewport]] = {}
        """The viewports of adjacent steps, each with the camera of the current one, from which it follows."""
        self._changed_at = self._key_at = self._key_due = 0.0
        self._is_collected = True
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._work)

    @property
    def is_changing(self) -> bool:
        return self._preparing is not None

    @property
    def shows_other_step(self) -> bool:
        return self.viewport is not None and self.viewport.view.request.offset != self.request.offset

    @property
    def is_behind(self) -> bool:
        return self.is_changing or (self.viewport is not None and self.viewport.missing_band() is not None)

    def attach(self, cursor: Cursor | None) -> None:
        if self.layouts is not None and (cursor is None or not self.layouts.is_for(cursor)):
            self.layouts.close()
            self.layouts = self.viewport = self._preparing = None
            self._prefetching, self._expected = iter(()), {}
            self.request = ViewRequest(folding=self.request.folding.reset())
            self.viewport_changed.emit()
        if self.layouts is None and cursor is not None:
            self.layouts = BandLayoutCache(cursor, self)
            self.layouts.ready.connect(self.schedule, Qt.ConnectionType.QueuedConnection)

    def show_request(self, request: ViewRequest, target: ScrollTarget | None = None) -> None:
        unchanged = request == self.request and (self.viewport or self._preparing) and target is None
        if request.offset != self.request.offset:
            now = perf_counter()
            self._key_at, self._key_due = now, now + min(now - self._key_at, _PAUSE)
        self.request = request
        if self.layouts is not None and not unchanged:
            self._preparing = self._prepare(self.layouts, request, target or ScrollTarget())
            if self.viewport is None:
                self.schedule()  # the panels fill for a new input in this turn of the event loop, which is long enough
            else:
                self._work()
                if self.shows_other_step:
                    self.delayed.emit()

    def finish(self) -> None:
        """Wait until `viewport` shows the request, unless the cursor has moved on from that."""
        while self._preparing is not None and self.layouts and self.layouts.cursor.offset == self.request.offset:
            self._resume(self._preparing)

    def resize(self, bounds: Box) -> None:
        self._bounds = bounds
        if self.viewport is not None:
            self.viewport.resize(bounds)
            self.schedule()

    def schedule(self) -> None:
        """Do any pending layout work in the next turn of the event loop."""
        if not self._timer.isActive():
            self._timer.start(0)

    def note_painted(self) -> None:
        """Start the idle work, which must not delay the first frame of a viewport."""
        if self._preparing is None:
            self._timer.start(1)

    def _work(self) -> None:
        layouts = self.layouts
        if layouts is None or layouts.cursor.offset != self.request.offset:
            return
        if self._preparing is not None:
            self._resume(self._preparing)
        elif self.viewport is not None:
            self._do_idle_work(layouts, self.viewport)

    def _resume(self, preparing: Iterator[bool]) -> None:
        deadline = perf_counter() + _SLICE
        for is_ready in preparing:
            if not is_ready:
                return
            if perf_counter() > deadline:
                self._timer.start(0)
                return
        self._preparing, self._is_collected = None, False
        self._changed_at = perf_counter()
        self._timer.start(_UNPAINTED_MS)
        self.viewport_changed.emit()

    def _do_idle_work(self, layouts: BandLayoutCache, viewport: Viewport) -> None:
        """Do one unit of idle layout. Visible bands come first, then neighbouring steps, then off-screen bands."""
        if not self._is_collected:
            self._is_collected = True
            collect_young()
        number = viewport.missing_band()
        if number is None:
            for is_ready in self._prefetching:
                if is_ready:
                    self._timer.start(0)
                return
            if perf_counter() < self._changed_at + _PAUSE:  # while a key is held, those bands would be made for nothing
                self._timer.start(_REST_MS)
                return
            number = viewport.missing_band(_SCREENS_AHEAD)
        if number is not None and (band := layouts.band(viewport.view, number)):
            self.bands_added.emit(viewport.stack.add(number, band))
            self._is_collected = False
            self._timer.start(1)

    def _prepare(self, layouts: BandLayoutCache, request: ViewRequest, target: ScrollTarget) -> Iterator[bool]:
        """Lay out a request and make it the viewport. Yields True to pause briefly, and False to wait for Graphviz."""
        camera, viewport = self._expected.get(request, (None, None))
        follows = self.viewport is not None and self.viewport.camera == camera and target == ScrollTarget()
        if viewport is None or not follows or viewport.bounds != self._bounds:
            viewport = yield from self._laid_out(layouts, request, target, _WAIT_SECONDS)
        number, offsets = layouts.cursor.number, layouts.trace.offsets
        came_from = self.viewport.view.request.offset if self.viewport else 0
        is_backward = 0 < request.offset < came_from <= offsets[min(number + 1, len(offsets) - 1)]  # not after a jump
        self._prefetching = self._prefetch(layouts, request, viewport.span(), -1 if is_backward else 1)
        self._expected = {}
        self.viewport = viewport

    def _prefetch(self, layouts: BandLayoutCache, request: ViewRequest, in_view: int, way: int) -> Iterator[bool]:
        """Prepare the steps around a request in slices. Yields False to wait for Graphviz or the timer."""
        yield from layouts.prefetch(request, way, in_view, partial(self._expect_with_panels, layouts))
        expect = partial(self._expect, layouts)
        for ahead in _FURTHER_STEPS:
            for is_ready in chain([True], layouts.prefetch(request, way * ahead, in_view, expect)):
                yield is_ready
                while -_BEFORE_KEY < perf_counter() - self._key_due < _AFTER_KEY:
                    self._timer.start(_REST_MS)
                    yield False

    def _expect_with_panels(self, layouts: BandLayoutCache, request: ViewRequest) -> Iterator[bool | None]:
        yield from self._expect(layouts, request)
        yield True
        yield from self.prepare_panels()

    def _expect(self, layouts: BandLayoutCache, request: ViewRequest) -> Iterator[bool]:
        if self.viewport is not None and (camera := self.viewport.camera).detail is Detail.FULL:
            viewport = yield from self._laid_out(layouts, request, ScrollTarget(), 0)
            self._expected[request] = camera, viewport
            yield True
            self.next_viewport_expected.emit(viewport)

    def _viewport_like(self, view: View) -> Viewport | None:
        """The current viewport, if it shows the same graph in the same way."""
        shown = self.viewport.view if self.viewport else None
        return self.viewport if shown and type(shown) is type(view) and shown.graph is view.graph else None

    def _laid_out(
        self, layouts: BandLayoutCache, request: ViewRequest, target: ScrollTarget, timeout: float
    ) -> Generator[bool, None, Viewport]:
        """The viewport that follows the current one for a request, with the bands that are in view."""
        view = layouts.view(request)
        yield True
        old = self._viewport_like(view)
        number, origins = _first_band(view, target, old.screen_positions() if old else {})
        if not layouts.has(view, number):
            layouts.cancel_queued()
        likely = layouts.begin_likely(view, old.span() if old else 0)
        while (band := layouts.band(view, number)) is None:  # the bands next to it are built while Graphviz works
            yield next(likely, "done") != "done" or layouts.band(view, number, timeout) is not None
        viewport = Viewport(view, BandStack(view.band_count, number, band), self._bounds)
        viewport.origins, scale = origins, old.camera.scale if old else None
        viewport.place_camera(target, scale)
        # From afar the view holds many bands, and a jump shows them as they come.
        if origins or view.band_count <= FEW_BANDS or viewport.camera.detail is Detail.FULL:
            while (missing := viewport.missing_band()) is not None:
                if band := layouts.band(view, missing, timeout):
                    viewport.stack.add(missing, band)
                yield band is not None
            if viewport.stack.bands[1:] or viewport.bounds != self._bounds:
                viewport.bounds = self._bounds
                viewport.place_camera(target, scale)
        return viewport


def _first_band(view: View, target: ScrollTarget, places: dict[int, Point]) -> tuple[int, dict[int, Point]]:
    """The band to lay out first, and the screen positions that nodes should keep (none if the view jumps)."""
    band_index = view.band_index
    if band_index is None:
        return 0, places
    if target.share is not None:
        return band_index.band_at(min(int(target.share * band_index.size), band_index.size - 1)), {}
    nodes = (view.marks.module.nodes[key] for key in list(places)[:: len(places) // _MOST_LOOKED_UP + 1])
    shown = (band_index.position_of(node) for node in nodes if isinstance(node, Operation))
    in_view = [band_index.band_at(place) for place in shown if place is not None]
    wanted = view.position_of(target.node) if target.node else view.marked_position()
    first = next(iter(in_view), 0) if wanted is None else band_index.band_at(wanted)
    return first, places if first in in_view or view.band_count <= FEW_BANDS else {}
