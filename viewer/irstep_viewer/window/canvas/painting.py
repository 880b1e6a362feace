"""Paints shapes with Qt."""

from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import astuple
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen

from irstep_viewer.picture.metrics import width_of
from irstep_viewer.picture.shapes import Font, Rect, Shape, Text

SMOOTH = QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing
_WIDTH_TOLERANCE = 1.06


def paint(painter: QPainter, shapes: Iterable[Shape]) -> None:
    for shape in shapes:
        if isinstance(shape, Text):
            x, y, text, font, fill, anchor, struck = astuple(shape)
            face, width = _fitted(text, font, struck)
            painter.setFont(face)
            painter.setPen(_pen(fill, 1, ()))
            painter.drawText(QPointF(x - width / 2 if anchor == "middle" else x, y), text)
            continue
        painter.setPen(_pen(shape.stroke, shape.stroke_width, shape.dash))
        painter.setBrush(_brush(shape.fill))
        if isinstance(shape, Rect):
            painter.drawRoundedRect(QRectF(shape.x, shape.y, shape.width, shape.height), shape.radius, shape.radius)
        else:
            points = shape.points
            path = QPainterPath(QPointF(*points[0]))
            for at in range(1, len(points), 3):
                path.cubicTo(*points[at], *points[at + 1], *points[at + 2])
            painter.drawPath(path)


@lru_cache(maxsize=512)
def _pen(colour: str | None, width: float, dash: tuple[float, ...]) -> QPen:
    if colour is None:
        return QPen(Qt.PenStyle.NoPen)
    pen = QPen(QColor(colour), width)
    pen.setCapStyle(Qt.PenCapStyle.FlatCap)
    if dash and width:
        pen.setDashPattern([length / width for length in dash])
    return pen


@lru_cache(maxsize=128)
def _brush(colour: str | None) -> QBrush:
    return QBrush(QColor(colour)) if colour else QBrush()


@lru_cache(maxsize=128)
def _face(font: Font, struck: bool, stretch: int) -> QFont:
    face = QFont()
    face.setFamilies(list(font.families))
    face.setStyleHint(QFont.StyleHint.Monospace if font.mono else QFont.StyleHint.SansSerif)
    face.setPixelSize(round(font.size))
    face.setBold(font.bold)
    face.setStrikeOut(struck)
    face.setStretch(stretch)
    # Hinted text does not grow in step with the zoom.
    face.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return face


@lru_cache(maxsize=16384)
def _fitted(text: str, font: Font, struck: bool) -> tuple[QFont, float]:
    """The face and the text's width in it, narrowed where this system's font is wider than the layout allows."""
    face = _face(font, struck, 0)
    width, room = QFontMetricsF(face).horizontalAdvance(text), width_of(text, font)
    if width <= room * _WIDTH_TOLERANCE + 2:
        return face, width
    return _face(font, struck, int(100 * room / width)), room
