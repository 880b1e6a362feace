"""The laid-out part of a view, and where its camera goes."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import repeat
from math import dist, inf
from statistics import median_low
from typing import NamedTuple

from irstep.ir import Operation, Value
from irstep_viewer.picture.band_stack import BandStack
from irstep_viewer.picture.content.bands import BandIndex
from irstep_viewer.picture.content.order import in_program_order
from irstep_viewer.picture.scene import Box, SceneNode, bounding_box
from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.views import FEW_BANDS, READABLE_SCALE, View
from irstep_viewer.window.canvas.camera import Camera, fitted, fitting_scale

MINIMAP_WIDTH = 56

_LEGIBLE_SCALE = 0.5
_STEADY_SCALE = 0.88
_FEWEST_SHARED = 2
_MARGIN = 14
_MOST_LOCATED = 50
_MARK_CLASSES = frozenset({"replaced", "created", "changed", "moved", "mixed", "matched", "cycle", "blamed"})


class ScrollTarget(NamedTuple):
    """Where the viewport should scroll. By default it goes to the marked nodes."""

    node: Operation | Value | None = None
    share: float | None = None
    """A position from 0 at the graph's start to 1 at its end."""


class Viewport:
    """A view with its laid-out bands and its camera."""

    def __init__(self, view: View, stack: BandStack, bounds: Box) -> None:
        self.view, self.stack, self.bounds = view, stack, bounds
        self.camera = Camera()
        self._subjects = {op.id for op in view.marks.subjects}
        self.origins: dict[int, Point] = {}
        """The screen position that each node had in the previous viewport."""
        self._has_first_camera = False
        """Whether the camera is still as `_set_first_camera` set it, so that it may be set again for another size."""

    @property
    def screen(self) -> Box:
        """The part of the widget that nothing covers."""
        return self.bounds._replace(right=self.bounds.right - (MINIMAP_WIDTH if self.view.band_index else 0))

    @property
    def area(self) -> Box:
        """The part of the picture that is in view."""
        return self.camera.area(self.screen)

    def missing_band(self, screens_around: float = 0) -> int | None:
        """The next band to lay out."""
        area = self.area.expanded(inf if self.stack.count <= FEW_BANDS else self.area.height * screens_around)
        return self.stack.missing_band(area.top, area.bottom)

    def screen_positions(self) -> dict[int, Point]:
        """Where the nodes in view are on screen, the one nearest the middle first."""
        middle = self.area.centre[1]
        nodes = sorted(self.stack.nodes(self.area), key=lambda found: abs(found[1].centre[1] - middle))
        return {node.key: self.camera.to_screen(box.centre[0], box.top) for node, box in nodes}

    def span(self) -> int:
        """About how many ops of the band index are in view."""
        band_index, area = self.view.band_index, self.area
        bands = self.stack.within(area)
        if band_index is None or not bands:
            return 0
        places = band_index.start(bands[-1].number + 1) - band_index.start(bands[0].number)
        return round(places * area.height / max(bands[-1].box.bottom - bands[0].box.top, 1))

    def place_camera(self, target: ScrollTarget, scale: float | None) -> None:
        """Set the camera so that nodes move little and the target is in view.

        `scale` is that of the previous viewport, if it showed the same graph or both are in Focus.
        """
        stack, band_index = self.stack, self.view.band_index
        shared = [(self.origins[node.key], box) for node, box in stack.nodes() if node.key in self.origins]
        if self.view.is_listing:
            scale = None
        elif scale is not None and band_index is None:
            best = max(fitting_scale(stack.box, self.screen), self.view.least_scale)
            least = max(_STEADY_SCALE * best, self.view.least_scale)
            scale = scale if len(shared) >= _FEWEST_SHARED and least <= scale <= best else None
        elif scale is not None and (stack.count == 1 or READABLE_SCALE < scale <= 1) and target.node is None:
            scale = self._scale_for_marks(scale)
        if scale is None:
            self._set_first_camera()
        elif shared:
            xs, ys = zip(*((x - box.centre[0] * scale, y - box.top * scale) for (x, y), box in shared), strict=True)
            self.camera = Camera(scale, median_low(xs), median_low(ys))
        else:
            self.camera = Camera(scale).with_point_at(self._marked_box(scale).centre, self.screen.centre)
        if target.share is not None and band_index is not None:
            self._look_at_share(band_index, target.share)
        elif target.node is not None and (box := stack.find(target.node.id)):
            self.reveal(box)
        elif not (self.view.is_listing and self.area.height >= stack.box.height - 1):
            self._show_marks()
            for frame in stack.bands[0].band.scene.frames:
                if "selected" in frame.classes:
                    self.camera = self.camera.scrolled_to(frame.box.expanded(_MARGIN), self.screen)

    def set_camera(self, camera: Camera) -> None:
        """Set the camera, but keep it near the bands that are laid out."""
        self.camera, self._has_first_camera = camera.kept_near(self.stack.box, self.screen), False

    def reveal(self, box: Box) -> None:
        """Centre a box if it is out of view or too small to read."""
        camera, screen, box = self.camera, self.screen, self._start_of(box, self.camera.scale)
        if camera.scale < _LEGIBLE_SCALE or camera.scrolled_to(box, screen) != camera:
            camera = Camera(camera.scale if camera.scale >= _LEGIBLE_SCALE else 1).with_point_at(
                box.centre, screen.centre
            )
            self.set_camera(camera.scrolled_to(self.stack.box, screen) if self.stack.is_complete else camera)

    def fit(self) -> None:
        """Zoom to fit the whole graph. The height of bands that are not laid out is estimated."""
        stack, screen = self.stack, self.screen
        height = stack.box.height / len(stack.bands)
        top = stack.box.top - height * stack.bands[0].number
        whole = stack.box._replace(top=top, bottom=top + height * stack.count)
        camera = fitted(whole, screen)
        if whole.height * camera.scale > screen.height + 1:
            camera = camera.with_point_at((whole.centre[0], self.area.centre[1]), screen.centre).scrolled_to(
                whole, screen
            )
        self.camera, self._has_first_camera = camera, False

    def resize(self, bounds: Box) -> None:
        self.camera, self.bounds = self.camera.moved(bounds.centre[0] - self.bounds.centre[0], 0), bounds
        if self._has_first_camera or self.view.band_index is None:
            self._set_first_camera()

    def _set_first_camera(self) -> None:
        """Set the first camera: on the whole picture if that is legible, else on the marked nodes or the start."""
        screen, stack, least = self.screen, self.stack, self.view.least_scale
        self.camera, self._has_first_camera = fitted(stack.box, screen), True
        if not stack.is_complete or self.camera.scale < least:
            across = min(max(screen.width / max(stack.box.width, 1), least), 1)
            scale = least if self.view.band_index is None else self._scale_for_marks(across)
            camera = Camera(scale).with_point_at(self._marked_box(scale).centre, screen.centre)
            self.camera = camera if stack.bands[0].number else camera.scrolled_to(stack.box, screen)

    def _scale_for_marks(self, scale: float) -> float:
        """The scale, lowered if that brings the whole step into view and keeps it legible."""
        boxes = [box for node, box in self.stack.nodes() if self._is_wanted(node)]
        box, least = bounding_box(boxes).expanded(_MARGIN), self.view.least_scale
        fitting = fitting_scale(box, self.screen)
        if fitting < least:  # what cannot be seen whole is at least seen in its full width
            fitting = max(fitting_scale(box._replace(bottom=box.top), self.screen), least)
        return min(scale, fitting) if fitting < 1 else scale

    def _show_marks(self) -> None:
        if self.view.band_index is None:
            self.camera = self.camera.scrolled_to(self.stack.box, self.screen)
        if any(self._is_wanted(node) for node, _ in self.stack.nodes()):
            box, whole = self._marked_box(self.camera.scale).expanded(_MARGIN), self.stack.box
            if more := min(self.view.context_height, max(self.area.height - box.height, 0) / 2):
                box = box._replace(top=max(box.top - more, whole.top), bottom=min(box.bottom + more, whole.bottom))
            self.camera = self.camera.scrolled_to(box, self.screen)

    def marks_out_of_view(self) -> dict[str, Counter[str]]:
        """Where the marks lie that cannot be seen, such as `above`, and how many of each class are there."""
        marks, area, stack = self.view.marks, self.area, self.stack
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for node, box in stack.nodes() if marks.marked else ():
            if is_marked(node) and not area.contains(*(x_y := box.centre)):
                place = "above" if x_y[1] < area.top else "below" if x_y[1] > area.bottom else "to the side"
                found[place][next(name for name in node.classes if name in _MARK_CLASSES)] += 1
        if marks.marked and not stack.is_complete:
            placed = {id for node, _ in stack.nodes() for id in node.members}
            others = [op for op in marks.marked if op.id not in placed]
            if len(others) >= _MOST_LOCATED:
                found["further off"].update(map(marks.status.get, others, repeat("matched")))
            for op in others if len(others) < _MOST_LOCATED else ():
                if place := self._place_beyond_bands(op):
                    found[place][marks.status.get(op, "matched")] += 1
        return found

    def next_mark_out_of_view(self) -> int | None:
        """The id of the first marked op that cannot be seen and comes after those that can, wrapping round."""
        marks, area = self.view.marks, self.area
        placed = {id: box for node, box in self.stack.nodes() if is_marked(node) for id in node.members}
        ops = [op for op in in_program_order(marks.marked, marks) if op.id in placed or self._place_beyond_bands(op)]
        is_seen = [op.id in placed and area.contains(*placed[op.id].centre) for op in ops]
        start = max((at for at, seen in enumerate(is_seen) if seen), default=0)
        return next((ops[at].id for at in (*range(start, len(ops)), *range(start)) if not is_seen[at]), None)

    def _place_beyond_bands(self, op: Operation) -> str:
        """`above` or `below` for an op in a band of this view that is not laid out yet; empty for any other."""
        index, bands = self.view.band_index, self.stack.bands
        if index is None or self.stack.is_complete or (position := index.position_of(op)) is None:
            return ""
        band = index.band_at(position)
        return "above" if band < bands[0].number else "below" if band > bands[-1].number else ""

    def _is_wanted(self, node: SceneNode) -> bool:
        return is_marked(node) or node.key in self._subjects

    def _start_of(self, box: Box, scale: float) -> Box:
        """As much of a box, from its left, as the screen is wide. A line of text is read from there."""
        return box._replace(right=min(box.right, box.left + self.screen.width / scale - 2 * _MARGIN - 1))

    def _look_at_share(self, band_index: BandIndex, share: float) -> None:
        place = share * band_index.size
        placed = next(placed for placed in self.stack.bands if band_index.start(placed.number + 1) >= place)
        start, stop = band_index.start(placed.number), band_index.start(placed.number + 1)
        y = placed.box.top + placed.box.height * (place - start) / max(stop - start, 1)
        near = [box for _, box in self.stack.nodes(placed.box._replace(top=y - 200, bottom=y + 200))]
        self.camera = self.camera.with_point_at((bounding_box(near or [placed.box]).centre[0], y), self.screen.centre)
        if placed.number in (0, self.stack.count - 1):
            self.camera = self.camera.scrolled_to(self.stack.box, self.screen)

    def _marked_box(self, scale: float) -> Box:
        """The box around the most important marked nodes that fit the screen, or else around the first nodes."""
        nodes = [found for found in self.stack.nodes() if self._is_wanted(found[0])] or list(self.stack.nodes())
        marks = self.view.marks
        leading = None if marks.blamed else marks.leading_op()
        root = next((found for found in nodes if leading and found[0].key == leading.id), None)
        if root:
            nodes.sort(key=lambda found: (found is not root, dist(found[1].centre, root[1].centre)))
        else:
            nodes.sort(key=lambda found: (*_mark_rank(found[0]), found[1].top))
        screen, fitting = self.screen, bounding_box([self._start_of(box, scale) for _, box in nodes[:1]])
        tallest = screen.height / min(scale, 1)
        for _, box in nodes[1:]:
            if max(box.bottom - fitting.top, fitting.bottom - box.top) <= tallest:  # most of a large step is not
                wider = bounding_box([fitting, self._start_of(box, scale)])
                if fitting_scale(wider.expanded(_MARGIN), screen) >= min(scale, 1):
                    fitting = wider
        return fitting


def is_marked(node: SceneNode) -> bool:
    """Whether a step or an overlay says anything of the node."""
    return not _MARK_CLASSES.isdisjoint(node.classes)


def _mark_rank(node: SceneNode) -> tuple[bool, bool]:
    return node.side == "both" and "blamed" not in node.classes, "matched" not in node.classes
