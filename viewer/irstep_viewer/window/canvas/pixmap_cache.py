"""Keeps the painted picture as pixels, so that panning paints only what comes into view."""

from collections.abc import Mapping
from math import ceil, floor
from time import perf_counter

from msgspec.structs import replace
from PySide6.QtCore import QRect, QRectF, QSize
from PySide6.QtGui import QColor, QPainter, QPixmap, QRegion

from irstep_viewer.picture.band_stack import BandStack
from irstep_viewer.picture.draw import Detail, edge_shapes, frame_shapes, node_shapes, title_shapes
from irstep_viewer.picture.scene import Box, Edge, SceneNode, Side, shows
from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.theme import Theme
from irstep_viewer.window.canvas.camera import Camera
from irstep_viewer.window.canvas.painting import SMOOTH, paint

_MOST_DIRECT_SECONDS = 0.008
_FRAME_SECONDS = 0.016


class PixmapCache:
    """The painted pixels of the canvas. While the user zooms a picture that is slow to paint, they are scaled."""

    def __init__(self) -> None:
        self.is_sharp = True
        self._pixels = QPixmap()
        self._camera: Camera | None = None
        """The camera with which the pixels were painted, in device pixels."""
        self._stale: list[Box] = []
        self._cost = 0.0

    @property
    def is_quick(self) -> bool:
        """Whether the whole picture was painted within a frame."""
        return self._cost < _FRAME_SECONDS

    def paint_ahead(
        self, size: QSize, ratio: float, stack: BandStack, camera: Camera, theme: Theme, side: Side
    ) -> None:
        """Paint the pixels anew, for a later `draw`."""
        began, (bounds, now) = perf_counter(), self._fit(size, ratio, camera)
        self._paint(bounds, stack, now, camera.detail, theme, side, {})
        self._camera, self._stale, self._cost = now, [], perf_counter() - began

    def invalidate(self, area: Box | None = None) -> None:
        if area is None:
            self._camera = None
        else:
            self._stale.append(area)

    def draw(
        self,
        painter: QPainter,
        size: QSize,
        stack: BandStack,
        camera: Camera,
        theme: Theme,
        side: Side,
        shifts: Mapping[int, Point],
    ) -> None:
        """Paint the bands, reusing pixels where possible. `shifts` displaces animated nodes, by key."""
        ratio = painter.device().devicePixelRatio()
        bounds, now = self._fit(size, ratio, camera)
        old, whole = self._camera, Box(0, 0, bounds.width(), bounds.height())
        self.is_sharp = old is None or old.scale == now.scale or self._cost < _MOST_DIRECT_SECONDS
        if self.is_sharp:
            dirty = QRegion(bounds)
            if old is not None and old.scale == now.scale:
                dx, dy = int(now.x - old.x), int(now.y - old.y)
                self._pixels.scroll(dx, dy, bounds)
                dirty -= QRegion(bounds.translated(dx, dy))
                for area in self._stale:
                    (left, top), (right, bottom) = now.to_screen(*area[:2]), now.to_screen(*area[2:])
                    dirty += QRect(floor(left), floor(top), ceil(right - left) + 1, ceil(bottom - top) + 1) & bounds
            began = perf_counter()
            for part in dirty:  # type: ignore[attr-defined]
                self._paint(part, stack, now, camera.detail, theme, side, shifts)
            if dirty == QRegion(bounds) or self._stale:
                self._cost = perf_counter() - began + (self._cost if dirty != QRegion(bounds) else 0)
            self._camera, self._stale = now, []
        elif old is not None:
            painter.fillRect(QRect(0, 0, size.width(), size.height()), QColor(theme.background))
            area = old.area(whole)
            whole = Box(*now.to_screen(*area[:2]), *now.to_screen(*area[2:]))
        target = QRectF(whole.left / ratio, whole.top / ratio, whole.width / ratio, whole.height / ratio)
        painter.drawPixmap(target, self._pixels, QRectF(bounds))

    def _fit(self, size: QSize, ratio: float, camera: Camera) -> tuple[QRect, Camera]:
        """Give the pixmap a size, and return its bounds and the camera in device pixels."""
        bounds = QRect(0, 0, ceil(size.width() * ratio), ceil(size.height() * ratio))
        if self._pixels.size() != bounds.size():
            self._pixels, self._camera = QPixmap(bounds.size()), None
        return bounds, Camera(camera.scale * ratio, round(camera.x * ratio), round(camera.y * ratio))

    def _paint(
        self,
        part: QRect,
        stack: BandStack,
        camera: Camera,
        detail: Detail,
        theme: Theme,
        side: Side,
        shifts: Mapping[int, Point],
    ) -> None:
        area = camera.area(Box(part.x(), part.y(), part.x() + part.width(), part.y() + part.height()).expanded(2))
        with QPainter(self._pixels) as painter:
            painter.setClipRect(part)
            painter.fillRect(part, QColor(theme.background))
            painter.setRenderHints(SMOOTH)
            bands = stack.within(area)
            for layer in ("frames", "edges", "titles", "nodes"):
                for placed in bands:
                    look_at(painter, camera, placed.x, placed.y)
                    own = area.moved(-placed.x, -placed.y)
                    if layer in ("frames", "titles"):
                        shapes = frame_shapes if layer == "frames" else title_shapes
                        for frame in placed.band.scene.frames:
                            if frame.box.intersects(own) and shows(side, frame.side):
                                paint(painter, shapes(frame, theme, detail))
                    elif layer == "edges":
                        for box, edge in placed.edges:
                            if box.intersects(own) and shows(side, edge.side):
                                paint(painter, edge_shapes(_shifted_edge(edge, shifts), theme, detail))
                    else:
                        for box, node in placed.nodes:
                            if (box.intersects(own) or node.key in shifts) and shows(side, node.side):
                                paint(painter, node_shapes(_shifted_node(node, shifts), theme, side, detail))


def look_at(painter: QPainter, camera: Camera, x: float, y: float) -> None:
    """Make the painter's coordinates those of a band that is at (x, y)."""
    painter.resetTransform()
    painter.translate(*camera.to_screen(x, y))
    painter.scale(camera.scale, camera.scale)


def _shifted_node(node: SceneNode, shifts: Mapping[int, Point]) -> SceneNode:
    shift = shifts.get(node.key)
    return replace(node, x=node.x + shift[0], y=node.y + shift[1]) if shift else node


def _shifted_edge(edge: Edge, shifts: Mapping[int, Point]) -> Edge:
    if edge.source not in shifts and edge.target not in shifts:
        return edge
    (x0, y0), (x1, y1) = shifts.get(edge.source, (0, 0)), shifts.get(edge.target, (0, 0))
    last = len(edge.points) - 1
    moved = [(x + x0 + (x1 - x0) * at / last, y + y0 + (y1 - y0) * at / last) for at, (x, y) in enumerate(edge.points)]
    return replace(edge, points=moved)
