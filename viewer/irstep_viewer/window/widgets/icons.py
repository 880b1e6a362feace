"""The toolbar's icons, drawn so that they are sharp at any scale and in any theme."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QIcon, QPainter, QPen, QPixmap

from irstep_viewer.window import style

_STROKES: dict[str, list[list[tuple[float, float]]]] = {
    "first": [[(4, 3.5), (4, 12.5)], [(12, 3.5), (7.5, 8), (12, 12.5)]],
    "previous": [[(13, 8), (3, 8)], [(7.5, 3.5), (3, 8), (7.5, 12.5)]],
    "next": [[(3, 8), (13, 8)], [(8.5, 3.5), (13, 8), (8.5, 12.5)]],
    "last": [[(12, 3.5), (12, 12.5)], [(4, 3.5), (8.5, 8), (4, 12.5)]],
}
_SOLIDS = {
    "play": [[(5, 3.5), (12.5, 8), (5, 12.5)]],
    "pause": [[(x, 3.5), (x + 1, 3.5), (x + 1, 12.5), (x, 12.5)] for x in (4.5, 10.5)],
}


def draw_icon(name: str) -> QIcon:
    icon = QIcon()
    for mode, role in ((QIcon.Mode.Normal, "text"), (QIcon.Mode.Disabled, "disabled")):
        pixmap, color = QPixmap(64, 64), style.colors()[role]
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(4, 4)
            painter.setPen(QPen(color, 1.6, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
            painter.setBrush(color)
            for line in _STROKES.get(name, ()):
                painter.drawPolyline([QPointF(*point) for point in line])
            for outline in _SOLIDS.get(name, ()):
                painter.drawPolygon([QPointF(*point) for point in outline])
        icon.addPixmap(pixmap, mode)
    return icon
