"""The widget that paints the viewport with its highlights, legend and minimap, and pans and zooms it."""

from collections.abc import Callable, Iterator
from time import perf_counter

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QNativeGestureEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from irstep.ir import Operation
from irstep_viewer.picture.band_stack import PlacedBand
from irstep_viewer.picture.draw import Detail
from irstep_viewer.picture.highlights import Highlights, highlight_shapes
from irstep_viewer.picture.legend import ROW_HEIGHT, LegendEntry, entries, legend_shapes, out_of_view_note
from irstep_viewer.picture.metrics import LABEL, SENTENCE, clip_to, width_of
from irstep_viewer.picture.scene import Box, Side
from irstep_viewer.picture.shapes import Point, Rect, Shape, Text
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.window.canvas import minimap
from irstep_viewer.window.canvas.camera import Camera
from irstep_viewer.window.canvas.frame_hold import FrameHold
from irstep_viewer.window.canvas.painting import SMOOTH, paint
from irstep_viewer.window.canvas.pixmap_cache import PixmapCache, look_at
from irstep_viewer.window.canvas.scheduler import RenderScheduler
from irstep_viewer.window.canvas.viewport import MINIMAP_WIDTH, ScrollTarget, Viewport

_FOOTER = ROW_HEIGHT + 6
_BLANK_MARGIN = 12
_ANIMATION_SECONDS = 0.16
_SHARPEN_MS = 70
_WHEEL_ZOOM = 1.0016
_LEAST_LABEL_GAP = 26
_WIDER_FONT = 1.06
_VEIL_ALPHA = 225


class SceneWidget(QWidget):
    shown = Signal()
    """Emitted when the first frame of a new picture is painted. Its nodes may still be moving."""
    painted = Signal()
    """Emitted when the requested picture is completely on screen, and its animation has ended."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 160)
        self._theme: Theme = LIGHT
        self._side: Side = "both"
        self._highlights = Highlights()
        self._highlight_shapes: dict[tuple[PlacedBand, Detail], list[Shape]] = {}
        self._legend: list[LegendEntry] = []
        self._note_box: Box | None = None
        """Where the note on marks that are out of view was painted."""
        self._pixmap_cache = PixmapCache()
        self._painted_ahead: list[tuple[tuple[object, ...], PixmapCache]] = []
        """The pixels that were painted between keys for the adjacent steps, each with all that they depend on."""
        self._spare_caches: list[PixmapCache] = []
        self._frame_hold = FrameHold(self)
        self._animation: dict[int, Point] = {}
        self._changed_at = 0.0
        self._shown_pending = self._painted_pending = False
        self._scheduler = RenderScheduler(self)
        self._scheduler.viewport_changed.connect(self._on_viewport_changed)
        self._scheduler.next_viewport_expected.connect(self._paint_ahead)
        self._scheduler.delayed.connect(self._frame_hold.hold)
        self._scheduler.delayed.connect(self._present_minimap)
        self._scheduler.bands_added.connect(self._on_bands_added)
        # Queued, so that the panels are painted first too.
        self.shown.connect(self._scheduler.note_painted, Qt.ConnectionType.QueuedConnection)
        self._minimap = minimap.Minimap(self)
        self._minimap.hide()
        self._minimap.jumped.connect(self._jump)
        self._sharpen = QTimer(self, singleShot=True, interval=_SHARPEN_MS)
        self._sharpen.timeout.connect(self._repaint)

    def set_theme(self, theme: Theme) -> None:
        self._theme = self._minimap.theme = theme
        self._repaint()

    def prepare_between_keys(self, work: Callable[[], Iterator[None]]) -> None:
        """Have more work done for the step that is likely to come next. Its slices run with the cursor there."""
        self._scheduler.prepare_panels = work

    @property
    def _screen(self) -> Box:
        return Box(0, 0, self.width(), self.height() - _FOOTER)

    def fit(self) -> None:
        """Zoom to fit the picture, or as much of a very long one as stays recognisable."""
        if (viewport := self._scheduler.viewport) is not None:
            viewport.fit()
            self._moved()

    def zoom(self, factor: float | None) -> None:
        """Zoom by a factor, or with None to 1:1."""
        if (viewport := self._scheduler.viewport) is not None:
            scale = 1 if factor is None else viewport.camera.scale * factor
            self._set_camera(viewport.camera.zoomed(scale, viewport.screen.centre))

    def pan(self, dx: float, dy: float) -> None:
        """Move the picture by so many pixels."""
        if (viewport := self._scheduler.viewport) is not None:
            self._set_camera(viewport.camera.moved(dx, dy))

    def wheelEvent(self, event: QWheelEvent) -> None:
        modifiers, turn = event.modifiers(), event.angleDelta()
        if event.phase() != Qt.ScrollPhase.NoScrollPhase and not modifiers & Qt.KeyboardModifier.ControlModifier:
            self.pan(event.pixelDelta().x(), event.pixelDelta().y())
        elif modifiers & Qt.KeyboardModifier.ShiftModifier:
            self.pan(0, turn.y() or turn.x())
        elif not turn.y():
            self.pan(turn.x(), 0)
        else:
            self._zoom_at(_WHEEL_ZOOM ** turn.y(), event.position())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self._zoom_at(1 + event.value(), event.position())
            return True
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._minimap.setGeometry(self.width() - MINIMAP_WIDTH, 0, MINIMAP_WIDTH, self.height() - _FOOTER)
        self._scheduler.resize(self._screen)
        self._animation = {}
        self._present_minimap()

    def paintEvent(self, event: QPaintEvent) -> None:
        viewport, theme = self._scheduler.viewport, self._theme
        with QPainter(self) as painter:
            if viewport is None:
                painter.fillRect(self.rect(), QColor(theme.background))
                return
            shifts = self._shifts()
            self._pixmap_cache.draw(painter, self.size(), viewport.stack, viewport.camera, theme, self._side, shifts)
            painter.setRenderHints(SMOOTH)
            if not shifts:
                self._paint_highlights(painter, viewport)
            painter.resetTransform()
            paint(painter, self._band_labels(viewport))
            top = self.height() - _FOOTER
            if viewport.stack.box.top < viewport.area.top - _BLANK_MARGIN:  # or the picture would run into the caption
                painter.fillRect(QRectF(0, 0, self.width(), 1), QColor(theme.chip.fill))
            painter.fillRect(QRectF(0, top, self.width(), _FOOTER), QColor(theme.background))
            paint(painter, legend_shapes(self._legend, theme, 16, top + 3, float("inf"))[0])
            if self._scheduler.shows_other_step:  # it must not pass for the picture of the step that the panels show
                veil = QColor(theme.background)
                veil.setAlpha(_VEIL_ALPHA)
                painter.fillRect(self.rect(), veil)
                paint(painter, [Text(*viewport.screen.centre, "Laying out…", SENTENCE, theme.muted, "middle")])
            else:
                paint(painter, self._out_of_view_note(viewport))
        if shifts:
            self._pixmap_cache.invalidate()
            QTimer.singleShot(8, self, self.update)
        elif not self._pixmap_cache.is_sharp:
            self._sharpen.start()
        if self._shown_pending and not self._scheduler.shows_other_step:
            self._shown_pending = False
            self.shown.emit()
        if self._painted_pending and not shifts and not self._scheduler.is_behind:
            self._painted_pending = False
            QTimer.singleShot(0, self, self.painted.emit)

    def _out_of_view_note(self, viewport: Viewport) -> list[Shape]:
        """A note at the end of the legend that the step has marks beyond the edge of the canvas."""
        places, self._note_box = viewport.marks_out_of_view(), None
        if not places:
            return []
        words, tone = f"{out_of_view_note(places)}  ›", self._theme.matched
        width, top = width_of(words, LABEL) * _WIDER_FONT + 16, self.height() - _FOOTER + 4
        box = self._note_box = Box(self.width() - width - 8, top, self.width() - 8, top + 18)
        return [
            Rect(box.left - 8, top, width + 16, 18, 0, self._theme.background),
            Rect(box.left, top, width, 18, 9, tone.fill),
            Text(box.centre[0], top + 13, words, LABEL, tone.text, "middle"),
        ]

    def _shifts(self) -> dict[int, Point]:
        left = 1 - (perf_counter() - self._changed_at) / _ANIMATION_SECONDS
        self._animation = self._animation if left > 0 else {}
        return {key: (dx * left**3, dy * left**3) for key, (dx, dy) in self._animation.items()}

    def _paint_highlights(self, painter: QPainter, viewport: Viewport) -> None:
        camera, highlights = viewport.camera, self._highlights
        for placed in viewport.stack.within(viewport.area) if any(highlights) else ():
            key = placed, camera.detail
            if key not in self._highlight_shapes:
                self._highlight_shapes[key] = highlight_shapes(
                    placed, viewport.view.marks.module, highlights, self._theme, self._side, camera.detail
                )
            look_at(painter, camera, placed.x, placed.y)
            paint(painter, self._highlight_shapes[key])

    def _band_labels(self, viewport: Viewport) -> list[Shape]:
        """Labels with the line and scope at which each band starts, for zoom levels at which nodes have no text."""
        screen, camera, module = viewport.screen, viewport.camera, viewport.view.marks.module
        if viewport.stack.is_complete and not viewport.stack.box.height:
            return [Text(*screen.centre, "This graph has no ops.", SENTENCE, self._theme.muted, "middle")]
        labels: list[Text] = []
        for placed in viewport.stack.within(camera.area(screen)) if camera.detail is Detail.BOXES else ():
            x, y = camera.to_screen(viewport.stack.box.left, placed.box.top)
            ops = (module.nodes[node.key] for node in placed.band.scene.nodes)
            op = next((op for op in ops if isinstance(op, Operation) and op.line), None)
            if op and x > 80 and (not labels or y - labels[-1].y > _LEAST_LABEL_GAP):
                words = "  ".join([f"line {op.line:,}", op.label, "/".join(module.format.scope(op)[-2:])])
                labels.append(Text(16, y + 14, clip_to(words[:80], LABEL, x - 24), LABEL, self._theme.muted))
        return list(labels)

    def _on_viewport_changed(self) -> None:
        viewport, now = self._scheduler.viewport, perf_counter()
        is_hurried, self._changed_at = now - self._changed_at < _ANIMATION_SECONDS, now
        self._animation, self._legend = {}, []
        if viewport is not None:
            self._shown_pending = self._painted_pending = True
            for node, box in viewport.stack.nodes() if not is_hurried and viewport.camera.detail is Detail.FULL else ():
                if node.key in viewport.origins:
                    x, y = viewport.camera.to_picture(*viewport.origins[node.key])
                    if abs(x - box.centre[0]) + abs(y - box.top) > 2:
                        self._animation[node.key] = x - box.centre[0], y - box.top
            self._legend = entries(*(placed.band.scene for placed in viewport.stack.bands))
        self._present_minimap()
        self._repaint()
        look = self._look_of(viewport) if viewport and not self._animation else None
        for painted_for, cache in self._painted_ahead:
            if painted_for == look:
                self._pixmap_cache, cache = cache, self._pixmap_cache
            self._spare_caches.append(cache)
        self._painted_ahead = []
        self._frame_hold.release()

    def _paint_ahead(self, viewport: Viewport) -> None:
        if self.isVisible() and self._pixmap_cache.is_quick:  # or a key would have to wait for it
            cache = self._spare_caches.pop() if self._spare_caches else PixmapCache()
            cache.paint_ahead(
                self.size(), self.devicePixelRatio(), viewport.stack, viewport.camera, self._theme, self._side
            )
            self._painted_ahead.append((self._look_of(viewport), cache))
            if self._minimap.isVisible() and viewport.view.band_index and self._scheduler.layouts:
                self._minimap.graph_pixels(viewport, viewport.view.band_index, self._scheduler.layouts.trace)

    def _look_of(self, viewport: Viewport) -> tuple[object, ...]:
        bands = [(placed.x, placed.y, placed.band) for placed in viewport.stack.bands]
        return viewport.camera, self._theme, self._side, bands

    def _on_bands_added(self, area: Box) -> None:
        if (viewport := self._scheduler.viewport) is not None:
            self._legend = entries(*(placed.band.scene for placed in viewport.stack.within(area)), known=self._legend)
            self._highlight_shapes.clear()
            self._pixmap_cache.invalidate(area)
            self._present_minimap()
            self.update()

    def _repaint(self) -> None:
        self._highlight_shapes.clear()
        self._pixmap_cache.invalidate()
        self._minimap.update()
        self.update()

    def _set_camera(self, camera: Camera) -> None:
        if (viewport := self._scheduler.viewport) is not None:
            viewport.set_camera(camera)
            self._moved()

    def _moved(self) -> None:
        self._animation = {}
        self._scheduler.schedule()
        self._present_minimap()
        self.update()

    def _zoom_at(self, factor: float, at: QPointF) -> None:
        if (viewport := self._scheduler.viewport) is not None:
            self._set_camera(viewport.camera.zoomed(viewport.camera.scale * factor, (at.x(), at.y())))

    def _jump(self, share: float) -> None:
        scheduler = self._scheduler
        if (viewport := scheduler.viewport) is not None and minimap.is_miniature(viewport):
            box = viewport.stack.box
            self._set_camera(
                viewport.camera.with_point_at((box.centre[0], box.top + share * box.height), viewport.screen.centre)
            )
        else:
            scheduler.show_request(scheduler.request, ScrollTarget(share=share))

    def _present_minimap(self) -> None:
        scheduler = self._scheduler
        viewport, self._minimap.is_blank = scheduler.viewport, scheduler.shows_other_step
        if viewport is None or scheduler.layouts is None or viewport.view.band_index is None:
            self._minimap.release()
        else:
            self._minimap.present(viewport, viewport.view.band_index, scheduler.layouts.trace)
            fits = (
                viewport.stack.is_complete
                and viewport.stack.box.height * viewport.camera.scale <= viewport.screen.height + 1
            )
            self._minimap.setVisible(not fits or viewport.stack.count > 1)
