"""A picture with the camera on it, and how that camera is aimed so that little moves and what matters is in view."""

from __future__ import annotations

from math import inf
from statistics import median_low
from typing import NamedTuple

from irstep.ir import Operation, Value
from irstep_viewer.picture.content.outline import Outline
from irstep_viewer.picture.scene import Box, Node, around
from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.strip import Strip
from irstep_viewer.window.canvas.camera import Camera, fitted, fitting_scale
from irstep_viewer.window.canvas.subject import FEW_BANDS, Subject

MINIMAP_WIDTH = 56

_LEGIBLE_SCALE = 0.5
_FITTED_GRAPH_SCALE = 0.62
_LEAST_OPENING_SCALE = 0.8
_STEADY_SCALE = 0.88
_FEWEST_SHARED = 2
_MARGIN = 14
_TELLING = frozenset({"replaced", "created", "changed", "matched", "cycle", "blamed"})


class Goal(NamedTuple):
    """Where to look; with none of these, at what is marked."""

    node: Operation | Value | None = None
    share: float | None = None
    """Of the way from the graph's start to its end."""
    stay: bool = False


class Shot:
    def __init__(self, subject: Subject, strip: Strip, bounds: Box) -> None:
        self.subject, self.strip, self.bounds = subject, strip, bounds
        self.edition = subject.outline and subject.outline.edition
        self.camera = Camera()
        self.origins: dict[int, Point] = {}
        """Where the nodes of the picture before stood on screen."""
        self._is_opening = False
        """Whether the camera is still as `_open` set it, so that it may be set again for another size."""

    @property
    def screen(self) -> Box:
        """The part of the widget that nothing covers."""
        return self.bounds._replace(right=self.bounds.right - (MINIMAP_WIDTH if self.subject.outline else 0))

    @property
    def area(self) -> Box:
        """The part of the picture that is in view."""
        return self.camera.area(self.screen)

    def lacking(self, screens_around: float = 0) -> int | None:
        """The next band to lay out."""
        area = self.area.grown(inf if self.strip.count <= FEW_BANDS else self.area.height * screens_around)
        return self.strip.lacking(area.top, area.bottom)

    def places(self) -> dict[int, Point]:
        """Where the nodes in view are on screen, the one nearest the middle first."""
        middle = self.area.centre[1]
        nodes = sorted(self.strip.nodes(self.area), key=lambda found: abs(found[1].centre[1] - middle))
        return {node.key: self.camera.to_screen(box.centre[0], box.top) for node, box in nodes}

    def span(self) -> int:
        """How many places of the outline the view covers, judged from the bands in it."""
        outline, area = self.subject.outline, self.area
        bands = self.strip.within(area)
        if outline is None or not bands:
            return 0
        places = outline.start(bands[-1].number + 1) - outline.start(bands[0].number)
        return round(places * area.height / max(bands[-1].box.bottom - bands[0].box.top, 1))

    def aim(self, goal: Goal, scale: float | None) -> None:
        """`scale` is that of the picture before, if it showed the same graph or was in Focus like this one."""
        strip, outline = self.strip, self.subject.outline
        shared = [(self.origins[node.key], box) for node, box in strip.nodes() if node.key in self.origins]
        if scale is not None and outline is None:
            best = max(fitting_scale(strip.box, self.screen), _LEGIBLE_SCALE)
            scale = scale if len(shared) >= _FEWEST_SHARED and _STEADY_SCALE * best <= scale <= best else None
        elif scale is not None and strip.count == 1 and not goal.stay and goal.node is None:
            scale = self._scale_for_marks(scale)
        if scale is None:
            self._open()
        elif shared:
            xs, ys = zip(*((x - box.centre[0] * scale, y - box.top * scale) for (x, y), box in shared), strict=True)
            self.camera = Camera(scale, median_low(xs), median_low(ys))
        else:
            self.camera = Camera(scale).pinned(self._marked(scale).centre, self.screen.centre)
        if goal.share is not None and outline is not None:
            self._look_at_share(outline, goal.share)
        elif goal.node is not None and (box := strip.find(goal.node.id)):
            self.reveal(box)
        elif not goal.stay:
            self._show_marks()

    def steer(self, camera: Camera) -> None:
        """The camera stays near what is laid out."""
        self.camera, self._is_opening = camera.keeping(self.strip.box, self.screen), False

    def reveal(self, box: Box) -> None:
        """A node that is out of view, or too small to read, goes to the middle."""
        camera, screen = self.camera, self.screen
        if camera.scale < _LEGIBLE_SCALE or camera.showing(box, screen) != camera:
            camera = Camera(camera.scale if camera.scale >= _LEGIBLE_SCALE else 1).pinned(box.centre, screen.centre)
            self.steer(camera.showing(self.strip.box, screen) if self.strip.is_complete else camera)

    def fit(self) -> None:
        """The height of what is not laid out is judged from the rest."""
        strip, screen = self.strip, self.screen
        height = strip.box.height / len(strip.bands)
        top = strip.box.top - height * strip.bands[0].number
        whole = strip.box._replace(top=top, bottom=top + height * strip.count)
        camera = fitted(whole, screen)
        if whole.height * camera.scale > screen.height + 1:
            camera = camera.pinned((whole.centre[0], self.area.centre[1]), screen.centre).showing(whole, screen)
        self.camera, self._is_opening = camera, False

    def resize(self, bounds: Box) -> None:
        self.camera, self.bounds = self.camera.moved(bounds.centre[0] - self.bounds.centre[0], 0), bounds
        if self._is_opening or self.subject.outline is None:
            self._open()

    def _open(self) -> None:
        """All of the picture if that can be read; else what is marked, or the start."""
        screen, strip, is_focus = self.screen, self.strip, self.subject.outline is None
        self.camera, self._is_opening = fitted(strip.box, screen), True
        if not strip.is_complete or self.camera.scale < (_LEGIBLE_SCALE if is_focus else _FITTED_GRAPH_SCALE):
            across = min(max(screen.width / max(strip.box.width, 1), _LEAST_OPENING_SCALE), 1)
            scale = _LEGIBLE_SCALE if is_focus else across
            camera = Camera(scale).pinned(self._marked(scale).centre, screen.centre)
            self.camera = camera if strip.bands[0].number else camera.showing(strip.box, screen)

    def _scale_for_marks(self, scale: float) -> float:
        """Smaller, if that brings all of a step into view and leaves it legible."""
        boxes = [box for node, box in self.strip.nodes() if _is_marked(node)]
        fitting = fitting_scale(around(boxes).grown(_MARGIN), self.screen) if boxes else 1
        return min(scale, fitting) if _LEGIBLE_SCALE <= fitting < 1 else scale

    def _show_marks(self) -> None:
        if self.subject.outline is None:
            self.camera = self.camera.showing(self.strip.box, self.screen)
        if any(_is_marked(node) for node, _ in self.strip.nodes()):
            self.camera = self.camera.showing(self._marked(self.camera.scale).grown(_MARGIN), self.screen)

    def _look_at_share(self, outline: Outline, share: float) -> None:
        place = share * outline.size
        placed = next(placed for placed in self.strip.bands if outline.start(placed.number + 1) >= place)
        start, stop = outline.start(placed.number), outline.start(placed.number + 1)
        y = placed.box.top + placed.box.height * (place - start) / max(stop - start, 1)
        near = [box for _, box in self.strip.nodes(placed.box._replace(top=y - 200, bottom=y + 200))]
        self.camera = self.camera.pinned((around(near or [placed.box]).centre[0], y), self.screen.centre)
        if placed.number in (0, self.strip.count - 1):
            self.camera = self.camera.showing(self.strip.box, self.screen)

    def _marked(self, scale: float) -> Box:
        """Around as many marked nodes as fit the screen, the most telling first; or else around the first nodes."""
        nodes = [found for found in self.strip.nodes() if _is_marked(found[0])] or list(self.strip.nodes())
        boxes = [box for _, box in sorted(nodes, key=lambda found: (*_dullness(found[0]), found[1].top))]
        fitting = around(boxes[:1])
        for box in boxes:
            wider = around([fitting, box])
            if fitting_scale(wider.grown(_MARGIN), self.screen) >= min(scale, 1):
                fitting = wider
        return fitting


def _is_marked(node: Node) -> bool:
    return not _TELLING.isdisjoint(node.classes)


def _dullness(node: Node) -> tuple[bool, bool]:
    return node.side == "both" and "blamed" not in node.classes, "matched" not in node.classes
