"""The whole graph at the canvas's right edge, with the view, the steps and the search hits marked."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Hashable, Set
from functools import cache
from math import log
from statistics import fmean

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QWidget

from irstep.ir import Operation, Value
from irstep.trace import Trace
from irstep_viewer.picture.content.bands import BandIndex
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.order import ProgramOrder
from irstep_viewer.picture.draw import tone_of
from irstep_viewer.picture.recent import Recent
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.picture.views import FEW_BANDS
from irstep_viewer.window.canvas.viewport import MINIMAP_WIDTH, Viewport

_MARGIN = 6
_LANE = 7
_MOST_MARKS = 300
_MOST_PLACED_EXACTLY = 24
_SAMPLES = 250
_MOST_MARKED_OPS = 100
_WIDEST = 7
_KEPT_PIXMAPS = 4


class Minimap(QWidget):
    """The minimap. It shows a small graph in miniature, and a large one, never laid out in full, as a silhouette."""

    jumped = Signal(float)
    """Emitted with the clicked position, from 0 at the graph's start to 1 at its end."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Minimap")
        self.setToolTip("The whole graph. Blue marks are steps, amber is this step, and orange marks are search hits.")
        self.theme: Theme = LIGHT
        self.hits: frozenset[int] = frozenset()
        self.selected: Set[int] = frozenset()
        self.is_blank = False
        """Set while the canvas waits for the picture of another step."""
        self._shown: tuple[Viewport, BandIndex, Trace] | None = None
        self._pixels: Recent[Hashable, QPixmap] = Recent(_KEPT_PIXMAPS)
        """The graph as painted for the last few steps, by all that it depends on."""

    def present(self, viewport: Viewport, band_index: BandIndex, trace: Trace) -> None:
        self._shown = viewport, band_index, trace
        self.update()

    def release(self) -> None:
        self._shown = None
        self._pixels.clear()
        self.hide()

    def graph_pixels(self, viewport: Viewport, band_index: BandIndex, trace: Trace) -> QPixmap:
        """The graph with the steps and hits, which is cached. The cursor must be at the viewport's step."""
        miniature, ratio = viewport if is_miniature(viewport) else None, self.devicePixelRatio()
        # A step hardly changes the silhouette of a large graph, which is redrawn when its size changes by 2%.
        graph = band_index.graph, band_index.folding, round(log(band_index.size + 1, 1.02))
        key = miniature, graph, len(trace.steps), self.theme.name, self.hits, self.height(), ratio
        if (pixels := self._pixels.recall(key)) is None:
            pixels = self._pixels.keep(key, QPixmap(self.size() * ratio))
            pixels.setDevicePixelRatio(ratio)
            self._paint_graph(pixels, viewport, band_index, trace)
        return pixels

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.jumped.emit(min(max((event.position().y() - _MARGIN) / (self.height() - 2 * _MARGIN), 0), 1))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._shown is None:
            return
        viewport, band_index, trace = self._shown
        theme, area = self.theme, viewport.area
        with QPainter(self) as painter:
            if self.is_blank:
                painter.fillRect(self.rect(), QColor(theme.frame.fill))
                return
            painter.drawPixmap(0, 0, self.graph_pixels(viewport, band_index, trace))
            top, bottom = (self._y(_share_at(viewport, band_index, y)) for y in (area.top, area.bottom))
            shade = QColor(theme.changed.line)
            painter.setPen(shade)
            shade.setAlpha(36)
            painter.setBrush(shade)
            marked = [op.id for op in viewport.view.marks.marked]
            painter.drawRect(QRectF(1, min(top, (top + bottom) / 2 - 3), MINIMAP_WIDTH - 2, max(bottom - top, 6)))
            self._mark(
                painter, viewport, band_index, marked[:: len(marked) // _MOST_MARKED_OPS + 1], theme.matched.line, 1, 20
            )
            self._mark(
                painter,
                viewport,
                band_index,
                self.selected,
                theme.selection.line,
                _LANE + 2,
                MINIMAP_WIDTH - 2 * _LANE - 4,
            )

    def _paint_graph(self, pixels: QPixmap, viewport: Viewport, band_index: BandIndex, trace: Trace) -> None:
        theme, room = self.theme, MINIMAP_WIDTH - 2 * _LANE - 8
        pixels.fill(QColor(theme.frame.fill))
        with QPainter(pixels) as painter:
            painter.fillRect(0, 0, 1, self.height(), QColor(theme.chip.fill))
            if is_miniature(viewport):
                whole = viewport.stack.box
                across, down = min(room / whole.width, 0.12), (self.height() - 2 * _MARGIN) / whole.height
                middle, ink = whole.centre[0], cache(lambda classes: QColor(tone_of(classes, theme).line))
                for node, (left, top, right, bottom) in viewport.stack.nodes():
                    x, y = MINIMAP_WIDTH / 2 + (left - middle) * across, _MARGIN + (top - whole.top) * down
                    bar = QRectF(x, y, max((right - left) * across, 1), max((bottom - top) * down * 0.8, 1))
                    painter.fillRect(bar, ink(node.classes))
            else:
                widths = band_index.minimap_profile()
                smooth = [fmean(widths[max(at - 1, 0) : at + 2]) for at in range(len(widths))]
                side = [
                    (room / 2 * min(width / _WIDEST, 1), self._y(at / (len(smooth) - 1)))
                    for at, width in enumerate(smooth)
                ]
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(theme.chip.line))
                painter.drawPolygon(
                    [QPointF(MINIMAP_WIDTH / 2 + way * x, y) for way in (1, -1) for x, y in side[::way]]
                )
            steps = trace.steps[:: len(trace.steps) // _MOST_MARKS + 1]
            firsts = (next((ids[0] for ids in step.matched.values() if ids), None) for step in steps)
            self._mark(painter, viewport, band_index, set(filter(None, firsts)), theme.changed.line, 2, _LANE - 1)
            self._mark(painter, viewport, band_index, self.hits, theme.hit.line, MINIMAP_WIDTH - _LANE - 1, _LANE)

    def _mark(
        self,
        painter: QPainter,
        viewport: Viewport,
        band_index: BandIndex,
        ids: Collection[int],
        colour: str,
        x: float,
        width: float,
    ) -> None:
        if not ids:
            return
        if is_miniature(viewport):
            whole = viewport.stack.box
            wanted = set(ids)
            boxes = (box for node, box in viewport.stack.nodes() if not wanted.isdisjoint(node.members))
            shares = {(box.centre[1] - whole.top) / whole.height for box in boxes}
        else:
            nodes = viewport.view.marks.module.nodes
            known = (nodes[id] for id in ids if id < len(nodes))
            ops = (node.op if isinstance(node, Value) else node for node in known)
            shares = _shares_of([op for op in ops if isinstance(op, Operation)], band_index, viewport.view.marks)
        ink = QColor(colour)
        for y in {round(self._y(share)) for share in shares}:
            painter.fillRect(QRectF(x, y - 1, width, 2), ink)

    def _y(self, share: float) -> float:
        return _MARGIN + share * (self.height() - 2 * _MARGIN)


def _shares_of(ops: list[Operation], band_index: BandIndex, marks: Marks) -> set[float]:
    """Where ops are in a large graph, from 0 to 1. Many are placed among evenly spaced samples, which is quicker."""
    if len(ops) <= _MOST_PLACED_EXACTLY:
        places = map(band_index.position_of, ops)
        return {place / max(band_index.size, 1) for place in places if place is not None}
    listed, key = band_index.own_ops(), ProgramOrder.at_step(marks).key
    samples = [key(op) for op in listed[:: len(listed) // _SAMPLES + 1]]
    is_shown = {block: band_index.position_of(op) is not None for block, op in {op.block: op for op in ops}.items()}
    return {max(bisect_right(samples, key(op)) - 1, 0) / max(len(samples), 1) for op in ops if is_shown[op.block]}


def is_miniature(viewport: Viewport) -> bool:
    return viewport.stack.count <= FEW_BANDS and viewport.stack.is_complete and viewport.stack.box.height > 0


def _share_at(viewport: Viewport, band_index: BandIndex, y: float) -> float:
    if is_miniature(viewport):
        box, start, stop = viewport.stack.box, 0.0, 1.0
    else:
        placed = next((placed for placed in viewport.stack.bands if placed.box.bottom >= y), viewport.stack.bands[-1])
        box = placed.box
        start, stop = (band_index.start(band) / max(band_index.size, 1) for band in (placed.number, placed.number + 1))
    return start + (stop - start) * min(max((y - box.top) / max(box.height, 1), 0), 1)
