"""The widget that paints the director's shot, with its highlights, legend and minimap, and pans and zooms it."""

from time import perf_counter

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QNativeGestureEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from irstep.ir import Operation
from irstep_viewer.picture.figures import Detail
from irstep_viewer.picture.highlights import Lights, highlights
from irstep_viewer.picture.legend import ROW_HEIGHT, Entry, entries, legend_shapes
from irstep_viewer.picture.lettering import LABEL, SENTENCE, clip_to
from irstep_viewer.picture.scene import Box, View
from irstep_viewer.picture.shapes import Point, Shape, Text
from irstep_viewer.picture.strip import Placed
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.window.canvas import minimap
from irstep_viewer.window.canvas.backdrop import Backdrop, look_at
from irstep_viewer.window.canvas.camera import Camera
from irstep_viewer.window.canvas.director import Director
from irstep_viewer.window.canvas.painting import SMOOTH, paint
from irstep_viewer.window.canvas.shot import MINIMAP_WIDTH, Goal, Shot

_FOOTER = ROW_HEIGHT + 6
_BLANK_MARGIN = 12
_GLIDE_SECONDS = 0.16
_SHARPEN_MS = 70
_WHEEL_ZOOM = 1.0016
_LEAST_LABEL_GAP = 26


class Surface(QWidget):
    shown = Signal()
    """The first frame of a new picture is painted. Its nodes may still be gliding."""
    painted = Signal()
    """The picture that was asked for is on screen and at rest."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 160)
        self._theme: Theme = LIGHT
        self._view: View = "both"
        self._lights = Lights()
        self._light_shapes: dict[tuple[Placed, Detail], list[Shape]] = {}
        self._legend: list[Entry] = []
        self._backdrop = Backdrop()
        self._glide: dict[int, Point] = {}
        self._cut_at = 0.0
        self._owes_shown = self._owes_painted = False
        self._director = Director(self)
        self._director.cut.connect(self._cut)
        self._director.grew.connect(self._grew)
        self._minimap = minimap.Minimap(self)
        self._minimap.hide()
        self._minimap.jumped.connect(self._jump)
        self._sharpen = QTimer(self, singleShot=True, interval=_SHARPEN_MS)
        self._sharpen.timeout.connect(self._repaint)

    def set_theme(self, theme: Theme) -> None:
        self._theme = self._minimap.theme = theme
        self._repaint()

    def fit(self) -> None:
        """Of a graph that is too long to fit, show as much as can be told apart."""
        if (shot := self._director.shot) is not None:
            shot.fit()
            self._moved()

    def zoom(self, factor: float | None) -> None:
        """Zoom by a factor, or with None to 1:1."""
        if (shot := self._director.shot) is not None:
            scale = 1 if factor is None else shot.camera.scale * factor
            self._steer(shot.camera.zoomed(scale, shot.screen.centre))

    def pan(self, dx: float, dy: float) -> None:
        """Move the picture by so many pixels."""
        if (shot := self._director.shot) is not None:
            self._steer(shot.camera.moved(dx, dy))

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
        self._director.resize(Box(0, 0, self.width(), self.height() - _FOOTER))
        self._glide = {}
        self._present_minimap()

    def paintEvent(self, event: QPaintEvent) -> None:
        shot, theme = self._director.shot, self._theme
        with QPainter(self) as painter:
            if shot is None:
                painter.fillRect(self.rect(), QColor(theme.background))
                return
            shifts = self._shifts()
            self._backdrop.draw(painter, self.size(), shot.strip, shot.camera, theme, self._view, shifts)
            painter.setRenderHints(SMOOTH)
            if not shifts:
                self._paint_lights(painter, shot)
            painter.resetTransform()
            paint(painter, self._signposts(shot))
            top = self.height() - _FOOTER
            if shot.strip.box.top < shot.area.top - _BLANK_MARGIN:  # or the picture would run into the caption
                painter.fillRect(QRectF(0, 0, self.width(), 1), QColor(theme.chip.fill))
            painter.fillRect(QRectF(0, top, self.width(), _FOOTER), QColor(theme.background))
            paint(painter, legend_shapes(self._legend, theme, 16, top + 3, float("inf"))[0])
        if shifts:
            self._backdrop.forget()
            QTimer.singleShot(8, self, self.update)
        elif not self._backdrop.is_sharp:
            self._sharpen.start()
        if self._owes_shown:
            self._owes_shown = False
            self.shown.emit()
        if self._owes_painted and not shifts and not self._director.is_behind:
            self._owes_painted = False
            QTimer.singleShot(0, self, self.painted.emit)

    def _shifts(self) -> dict[int, Point]:
        left = 1 - (perf_counter() - self._cut_at) / _GLIDE_SECONDS
        self._glide = self._glide if left > 0 else {}
        return {key: (dx * left**3, dy * left**3) for key, (dx, dy) in self._glide.items()}

    def _paint_lights(self, painter: QPainter, shot: Shot) -> None:
        camera, lights = shot.camera, self._lights
        for placed in shot.strip.within(shot.area) if any(lights) else ():
            key = placed, camera.detail
            if key not in self._light_shapes:
                self._light_shapes[key] = highlights(placed, lights, self._theme, self._view, camera.detail)
            look_at(painter, camera, placed.x, placed.y)
            paint(painter, self._light_shapes[key])

    def _signposts(self, shot: Shot) -> list[Shape]:
        """From afar, where no name can be read: the line and scope at which each band starts."""
        screen, camera, module = shot.screen, shot.camera, shot.subject.marks.module
        if shot.strip.is_complete and not shot.strip.box.height:
            return [Text(*screen.centre, "This graph has no ops.", SENTENCE, self._theme.muted, "middle")]
        posts: list[Text] = []
        for placed in shot.strip.within(camera.area(screen)) if camera.detail is Detail.BOXES else ():
            x, y = camera.to_screen(shot.strip.box.left, placed.box.top)
            ops = (module.nodes[node.key] for node in placed.band.scene.nodes)
            op = next((op for op in ops if isinstance(op, Operation) and op.line), None)
            if op and x > 80 and (not posts or y - posts[-1].y > _LEAST_LABEL_GAP):
                words = "  ".join([f"line {op.line:,}", op.label, "/".join(module.format.scope(op)[-2:])])
                posts.append(Text(16, y + 14, clip_to(words[:80], LABEL, x - 24), LABEL, self._theme.muted))
        return list(posts)

    def _cut(self) -> None:
        shot, now = self._director.shot, perf_counter()
        is_hurried, self._cut_at = now - self._cut_at < _GLIDE_SECONDS, now
        self._glide, self._legend = {}, []
        if shot is not None:
            self._owes_shown = self._owes_painted = True
            for node, box in shot.strip.nodes() if not is_hurried and shot.camera.detail is Detail.FULL else ():
                if node.key in shot.origins:
                    x, y = shot.camera.to_picture(*shot.origins[node.key])
                    if abs(x - box.centre[0]) + abs(y - box.top) > 2:
                        self._glide[node.key] = x - box.centre[0], y - box.top
            self._legend = entries(*(placed.band.scene for placed in shot.strip.bands))
        self._present_minimap()
        self._repaint()

    def _grew(self, area: Box) -> None:
        if (shot := self._director.shot) is not None:
            self._legend = entries(*(placed.band.scene for placed in shot.strip.within(area)), known=self._legend)
            self._light_shapes.clear()
            self._backdrop.forget(area)
            self._present_minimap()
            self.update()

    def _repaint(self) -> None:
        self._light_shapes.clear()
        self._backdrop.forget()
        self._minimap.update()
        self.update()

    def _steer(self, camera: Camera) -> None:
        if (shot := self._director.shot) is not None:
            shot.steer(camera)
            self._moved()

    def _moved(self) -> None:
        self._glide = {}
        self._director.wake()
        self._present_minimap()
        self.update()

    def _zoom_at(self, factor: float, at: QPointF) -> None:
        if (shot := self._director.shot) is not None:
            self._steer(shot.camera.zoomed(shot.camera.scale * factor, (at.x(), at.y())))

    def _jump(self, share: float) -> None:
        director = self._director
        if (shot := director.shot) is not None and minimap.is_miniature(shot):
            box = shot.strip.box
            self._steer(shot.camera.pinned((box.centre[0], box.top + share * box.height), shot.screen.centre))
        else:
            director.ask(director.request, Goal(share=share))

    def _present_minimap(self) -> None:
        director = self._director
        shot = director.shot
        if shot is None or director.studio is None or shot.subject.outline is None:
            self._minimap.release()
        else:
            self._minimap.present(shot, shot.subject.outline, director.studio.trace)
            fits = shot.strip.is_complete and shot.strip.box.height * shot.camera.scale <= shot.screen.height + 1
            self._minimap.setVisible(not fits or shot.strip.count > 1)
