"""Gets from one picture to the next: lays out what the view needs, and aims the camera so that little moves."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from statistics import median_low
from time import perf_counter

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from irstep.ir import Operation, Value
from irstep.trace import Cursor
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.figures import Detail
from irstep_viewer.picture.scene import Box, around
from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.strip import Strip
from irstep_viewer.window.canvas.camera import READABLE_SCALE, Camera, fitted, fitting_scale
from irstep_viewer.window.canvas.studio import Request, Studio, Subject

FEW_BANDS = 3
"""A graph of so few bands is laid out in full."""
MINIMAP_WIDTH = 56
_PATIENCE = 0.008
_SLICE = 0.006
_REST_MS = 12
_LEAST_FOCUS_SCALE = 0.5
_STEADY_SCALE = 0.88
_FEWEST_SHARED = 2
_MARGIN = 24
_TELLING = frozenset({"replaced", "created", "changed", "matched", "cycle", "blamed"})


class Shot:
    """A picture, and the camera on it."""

    def __init__(self, subject: Subject, strip: Strip, camera: Camera) -> None:
        self.subject, self.strip, self.camera = subject, strip, camera
        self.edition = subject.outline and subject.outline.edition
        self.origins: dict[int, Point] = {}
        """Where the nodes of the picture before stood on screen."""


class Director(QObject):
    """The picture on screen stays there until the next one covers the view."""

    cut = Signal()
    """`shot` is another one."""
    grew = Signal(object)
    """Bands were added in this area of the picture."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.studio: Studio | None = None
        self.request = Request()
        self._bounds = Box(0, 0, 640, 480)
        self._has_minimap = False
        self.shot: Shot | None = None
        self.steered = False
        """Whether the user has moved the camera since it was last aimed."""
        self._coming: Iterator[bool] | None = None
        self._ahead: Iterator[None] = iter(())
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._work)

    @property
    def screen(self) -> Box:
        """The part of the widget that nothing covers."""
        return self._bounds._replace(right=self._bounds.right - MINIMAP_WIDTH * self._has_minimap)

    @property
    def is_changing(self) -> bool:
        return self._coming is not None

    @property
    def is_behind(self) -> bool:
        return self._coming is not None or (self.shot is not None and self._lacking(self.shot, 0) is not None)

    def attach(self, cursor: Cursor | None) -> None:
        if self.studio is not None and (cursor is None or not self.studio.serves(cursor)):
            self.studio.close()
            self.studio = self.shot = self._coming = None
            self.request = Request(folding=self.request.folding.reset())
            self.cut.emit()
        if self.studio is None and cursor is not None:
            self.studio = Studio(cursor, self)
            self.studio.ready.connect(self.wake, Qt.ConnectionType.QueuedConnection)

    def ask(self, request: Request, target: Operation | Value | None = None, fraction: float | None = None) -> None:
        """Go to a picture; and in it to a node, or to a share of the way through the graph."""
        unchanged = request == self.request and (self.shot or self._coming) and target is None and fraction is None
        self.request = request
        if self.studio is not None and not unchanged:
            self._ahead = iter(())
            self._coming = self._prepare(self.studio, request, target, fraction)
            self._work()

    def steer(self, camera: Camera, free: bool = False) -> None:
        """Unless it is `free`, the camera stays near what is laid out."""
        if self.shot is not None:
            self.shot.camera = camera if free else camera.keeping(self.shot.strip.box, self.screen)
            self.steered = True
            self.wake()

    def resize(self, bounds: Box) -> None:
        old, self._bounds = self._bounds, bounds
        if (shot := self.shot) is not None:
            shot.camera = shot.camera.moved(bounds.centre[0] - old.centre[0], 0)
            if not self.steered:
                shot.camera = self._first_look(shot) if not shot.origins else self._with_marks(shot, shot.camera)
            self.wake()

    def wake(self) -> None:
        if not self._timer.isActive():
            self._timer.start(0)

    def _work(self) -> None:
        studio = self.studio
        if studio is None or studio.cursor.offset != self.request.offset:
            return
        deadline = perf_counter() + _SLICE
        while self._coming is not None:
            going = next(self._coming, None)
            if going is None:
                self._coming = None
                self._timer.start(_REST_MS)
            elif going and perf_counter() > deadline:
                self._timer.start(0)
            elif going:
                continue
            return
        if (shot := self.shot) is None:
            return
        if (outline := shot.subject.outline) is not None:
            outline.follow(shot.subject.marks)
            if outline.edition != shot.edition:
                self._coming = self._prepare(studio, self.request, None, None, keep_view=True)
                self.wake()
                return
        if (number := self._lacking(shot, 0)) is None and next(self._ahead, False) is None:
            self._timer.start(1)
        elif (number := self._lacking(shot, 0.75) if number is None else number) is not None and (
            band := studio.band(shot.subject, number)
        ):
            self.grew.emit(shot.strip.add(number, band))
            self._timer.start(1)

    def _lacking(self, shot: Shot, screens_around: float) -> int | None:
        area = shot.camera.area(self.screen)
        area = area.grown(inf if shot.strip.count <= FEW_BANDS else area.height * screens_around)
        return shot.strip.lacking(area.top, area.bottom)

    def _prepare(
        self,
        studio: Studio,
        request: Request,
        target: Operation | Value | None,
        fraction: float | None,
        keep_view: bool = False,
    ) -> Iterator[bool]:
        """Yields True to give the event loop a turn, and False to wait for a layout."""
        if request.folding.scopes:
            graph = studio.graph_for(request, Marks(studio.cursor, request.overlay))
            yield from (True for _ in studio.scopes.read(graph))
        subject = Subject(request, studio)
        old = self.shot
        same_graph = old is not None and subject.outline is not None and _graph(old) is subject.outline.graph
        origins = self._origins(old) if old and (same_graph or not (subject.outline or old.subject.outline)) else {}
        number, stays = self._first_band(subject, origins, target, fraction, keep_view)
        if not studio.has(subject, number):
            studio.abandon()
        while (band := studio.band(subject, number, _PATIENCE)) is None:
            yield False
        self._has_minimap = subject.outline is not None
        shot = Shot(subject, Strip(subject.count, number, band), Camera(old.camera.scale if old else 1))
        for is_final in (False, True):
            shot.origins = origins if stays else {}
            shot.camera = self._aim(shot, same_graph, target, fraction, keep_view)
            in_full = shot.origins or shot.strip.count <= FEW_BANDS or shot.camera.detail is Detail.FULL
            while in_full and not is_final and (missing := self._lacking(shot, 0)) is not None:
                if band := studio.band(subject, missing, _PATIENCE):
                    shot.strip.add(missing, band)
                yield band is not None
        self.shot, self.steered = shot, self.steered and same_graph and bool(shot.origins)
        in_view = [placed.number for placed in shot.strip.within(shot.camera.area(self.screen))]
        self._ahead = studio.prefetch(request, range(subject.count) if subject.count <= FEW_BANDS else in_view[:4])
        self.cut.emit()

    def _origins(self, shot: Shot) -> dict[int, Point]:
        """The nodes in view, the one nearest the middle first."""
        area = shot.camera.area(self.screen)
        nodes = sorted(shot.strip.nodes(area), key=lambda found: abs(found[1].centre[1] - area.centre[1]))
        return {node.key: shot.camera.to_screen(box.centre[0], box.top) for node, box in nodes}

    def _first_band(
        self,
        subject: Subject,
        origins: dict[int, Point],
        target: Operation | Value | None,
        fraction: float | None,
        keep_view: bool,
    ) -> tuple[int, bool]:
        """The band to start from, and whether the view stays where it is."""
        if subject.outline is None:
            return 0, True
        if fraction is not None:
            return subject.outline.band_at(min(int(fraction * subject.outline.size), subject.outline.size - 1)), False
        nodes = (subject.marks.module.nodes[key] for key in origins)
        bands = dict.fromkeys(subject.band_of(node) for node in nodes if isinstance(node, Operation))
        in_view = [band for band in bands if band is not None]
        wanted = [] if keep_view else [subject.band_of(target)] if target else subject.marked_bands()
        first = next((band for band in wanted if band is not None), None)
        if in_view and (first is None or first in in_view or subject.count <= FEW_BANDS):
            return in_view[0] if first is None else first, True
        return first or 0, False

    def _aim(
        self, shot: Shot, same_graph: bool, target: Operation | Value | None, fraction: float | None, keep_view: bool
    ) -> Camera:
        screen, strip, camera = self.screen, shot.strip, shot.camera
        if shot.subject.outline is None:
            best = max(fitting_scale(strip.box, screen), _LEAST_FOCUS_SCALE)
            shared = sum(node.key in shot.origins for node, _ in strip.nodes())
            if shared < _FEWEST_SHARED or not _STEADY_SCALE * best <= camera.scale <= best:
                camera = self._first_look(shot)
                return self.revealing(strip, camera, box) if target and (box := strip.find(target.id)) else camera
        shifts = [
            (
                shot.origins[node.key][0] - box.centre[0] * camera.scale,
                shot.origins[node.key][1] - box.top * camera.scale,
            )
            for node, box in strip.nodes()
            if node.key in shot.origins
        ]
        if shifts:
            camera = Camera(camera.scale, *(median_low(along) for along in zip(*shifts, strict=True)))
        elif same_graph:
            shot.origins = {}
            camera = camera.pinned(_marked(strip, screen, camera).centre, screen.centre)
        else:
            shot.origins = {}
            camera = self._first_look(shot)
        if fraction is not None and (outline := shot.subject.outline):
            placed = next(p for p in strip.bands if outline.start(p.number + 1) >= fraction * outline.size)
            start, stop = outline.start(placed.number), outline.start(placed.number + 1)
            y = placed.box.top + placed.box.height * (fraction * outline.size - start) / max(stop - start, 1)
            return camera.pinned((placed.x, y), screen.centre)
        if target is not None and (box := strip.find(target.id)):
            return self.revealing(strip, camera, box)
        return camera if keep_view else self._with_marks(shot, camera)

    def revealing(self, strip: Strip, camera: Camera, box: Box) -> Camera:
        """A node that is out of view, or too small to read, goes to the middle."""
        is_readable = camera.scale >= _LEAST_FOCUS_SCALE
        if is_readable and camera.showing(box, self.screen) == camera:
            return camera
        camera = Camera(camera.scale if is_readable else 1).pinned(box.centre, self.screen.centre)
        return camera.showing(strip.box, self.screen) if strip.is_complete else camera

    def _first_look(self, shot: Shot) -> Camera:
        """All of it if that can be read; else what is marked, or the start."""
        screen, strip = self.screen, shot.strip
        least = READABLE_SCALE if shot.subject.outline else _LEAST_FOCUS_SCALE
        camera = fitted(strip.box, screen)
        if strip.is_complete and camera.scale >= least:
            return camera
        across = min(max(screen.width / max(strip.box.width, 1), 0.8), 1)
        camera = Camera(across if shot.subject.outline else least)
        camera = camera.pinned(_marked(strip, screen, camera).centre, screen.centre)
        return camera.showing(strip.box, screen) if strip.is_complete or not strip.bands[0].number else camera

    def _with_marks(self, shot: Shot, camera: Camera) -> Camera:
        strip, screen = shot.strip, self.screen
        if shot.subject.outline is None:
            camera = Camera(max(min(camera.scale, fitting_scale(strip.box, screen)), _LEAST_FOCUS_SCALE), *camera[1:])
            camera = camera.showing(strip.box, screen)
        has_marks = any(not _TELLING.isdisjoint(node.classes) for node, _ in strip.nodes())
        return camera.showing(_marked(strip, screen, camera).grown(_MARGIN / 2), screen) if has_marks else camera


def _graph(shot: Shot) -> Operation | None:
    return shot.subject.outline.graph if shot.subject.outline else None


def _marked(strip: Strip, screen: Box, camera: Camera) -> Box:
    """Around as many marked nodes as fit the screen, changed ones first; or else around the first nodes."""
    nodes = list(strip.nodes())
    marked = [(node, box) for node, box in nodes if not _TELLING.isdisjoint(node.classes)]
    marked.sort(
        key=lambda found: (
            found[0].side == "both" and "blamed" not in found[0].classes,
            "matched" not in found[0].classes,
        )
    )
    boxes = [box for _, box in marked] or sorted((box for _, box in nodes), key=lambda box: box.top)
    fitting = around(boxes[:1])
    for box in boxes:
        wider = around([fitting, box])
        if fitting_scale(wider.grown(_MARGIN), screen) >= min(camera.scale, 1):
            fitting = wider
    return fitting
