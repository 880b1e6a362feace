"""A small chart of the number of ops after each pass. A click goes to that pass."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QToolTip, QWidget

from irstep_viewer.window import style
from irstep_viewer.window.state.model import Model
from irstep_viewer.window.widgets.row_list import plain_tip

_MOST_COLUMNS = 300


class OpChart(QWidget):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self._counts: list[int] = []
        """The number of ops in the input, and then after each pass."""
        self._outline = self._area = QPolygonF()
        self.setFixedHeight(58)
        self.setMouseTracking(True)
        self.setAccessibleName("Ops after each pass")

    def recount(self) -> None:
        run = self._model.run
        assert run is not None
        self._counts = [run.input_ops, *(record.end.ops for record in run.trace.passes if record.end)]
        self._outline = QPolygonF()
        self.setVisible(len(self._counts) > 3)
        self.update()

    def resizeEvent(self, event: object) -> None:
        self._outline = QPolygonF()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._model.run is None or not self._counts:
            return
        colors, plot, record = style.colors(), self._plot(), self._model.cursor.current_pass
        here = min(record.index + 1 if record else 0, len(self._counts) - 1)
        if self._outline.isEmpty():
            points = self._trace_outline()
            self._outline = QPolygonF(points)
            self._area = QPolygonF([*points, QPointF(points[-1].x(), plot.bottom()), plot.bottomLeft()])
        wash = QColor(colors["accent"])
        wash.setAlpha(34)
        with QPainter(self) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(wash)
            painter.drawPolygon(self._area)
            painter.setPen(QPen(colors["accent"], 1))
            painter.drawPolyline(self._outline)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(colors["panel"], 1.5))
            painter.setBrush(colors["accent"])
            painter.drawEllipse(QPointF(self._x(here + 0.5), self._y(self._counts[here], max(self._counts))), 4, 4)
            painter.setFont(style.fonts()["small"])
            painter.setPen(colors["muted"])
            words = QRectF(plot.left(), 0, plot.width(), 16)
            painter.drawText(words, Qt.AlignmentFlag.AlignLeft, "Ops after each pass")
            painter.drawText(words, Qt.AlignmentFlag.AlignRight, f"{self._counts[here]:,}")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if column := self._column(event):
            self._model.seek_end(self._model.cursor.trace.passes[column - 1])
        else:
            self._model.seek(0)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        column = self._column(event)
        name = self._model.cursor.trace.passes[column - 1].name if column else "Input"
        QToolTip.showText(event.globalPosition().toPoint(), plain_tip(f"{name}: {self._counts[column]:,} ops"), self)
        if event.buttons():
            self.mousePressEvent(event)

    def _trace_outline(self) -> list[QPointF]:
        counts, highest = self._counts, max(self._counts)
        stride = -(-len(counts) // _MOST_COLUMNS)
        points = []
        for first in range(0, len(counts), stride):
            y = self._y(max(counts[first : first + stride]), highest)
            points += [QPointF(self._x(first), y), QPointF(self._x(min(first + stride, len(counts))), y)]
        return points

    def _plot(self) -> QRectF:
        return QRectF(self.rect()).adjusted(12, 20, -12, -6)

    def _columns(self) -> int:
        """The number of columns, including those of passes that have not arrived yet."""
        return max(len(self._counts), self._model.run.expected_passes + 1 if self._model.run else 1)

    def _x(self, column: float) -> float:
        return 12 + (self.width() - 24) * column / self._columns()

    def _y(self, count: int, highest: int) -> float:
        return self.height() - 6 - (self.height() - 26) * count / max(highest, 1)

    def _column(self, event: QMouseEvent) -> int:
        plot = self._plot()
        column = int((event.position().x() - plot.left()) / plot.width() * self._columns())
        return max(0, min(column, len(self._counts) - 1))
