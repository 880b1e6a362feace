"""A chart of how far the results are from the first IR's, at each step that was run. A click goes to that step."""

from math import log10

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from irstep.trace import CheckSummary
from irstep_viewer.window import style
from irstep_viewer.window.state.model import Model
from irstep_viewer.window.widgets.plain_text import plain_tip

_DECADES = 10
"""The axis goes from 1 down to this many powers of ten; below it lies the row for no error at all."""
_TICKS = {"1": 1.0, "1e-5": 1e-5, "0": 0.0}


class ErrorChart(QWidget):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self._failed: set[int] = set()
        self.errors: dict[int, float] = {}
        self.setFixedHeight(60)
        self.setMouseTracking(True)
        self.setAccessibleName("Relative error at each step that was run")

    def show_summaries(self, summaries: list[CheckSummary]) -> None:
        """Plot the error at each checked step. With several functions, that is the largest of their errors."""
        self.errors = dict(sorted(pair for summary in summaries for pair in summary.errors))
        self._failed = {step for summary in summaries for step in summary.failed}
        self.setVisible(len(self.errors) > 1)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._model.run is None:
            return
        colors, plot = style.colors(), self._plot()
        with QPainter(self) as painter:
            painter.setFont(style.fonts()["small"])
            painter.setPen(colors["muted"])
            painter.drawText(QRectF(12, 0, self.width(), 18), Qt.AlignmentFlag.AlignVCenter, self.accessibleName())
            for text, error in _TICKS.items():
                y = self._point(0, error).y()
                painter.setPen(colors["muted"])
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                painter.drawText(QRectF(0, y - 8, plot.left() - 10, 16), right, text)
                painter.setPen(QPen(colors["muted"], 0.3))
                painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y))
            x = self._point(self._model.cursor.number, 0).x()
            painter.setPen(colors["accent"])
            painter.drawLine(QPointF(x, plot.top()), QPointF(x, plot.bottom()))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for step, error in self.errors.items():
                painter.setBrush(colors["erased" if step in self._failed else "accent"])
                painter.drawEllipse(self._point(step, error), 3, 3)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._model.seek(self._nearest(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        step = self._nearest(event)
        tip = f"Step {step:,}: {self.errors[step]:.2g}" + ", beyond the tolerance" * (step in self._failed)
        QToolTip.showText(event.globalPosition().toPoint(), plain_tip(tip), self)

    def _nearest(self, event: QMouseEvent) -> int:
        return min(self.errors, key=lambda step: abs(self._point(step, 0).x() - event.position().x()))

    def _plot(self) -> QRectF:
        return QRectF(self.rect()).adjusted(52, 23, -16, -7)

    def _point(self, step: int, error: float) -> QPointF:
        plot = self._plot()
        depth = min(max(-log10(error), 0), _DECADES - 1) / _DECADES if error > 0 else 1
        return QPointF(
            plot.left() + plot.width() * step / max(len(self._model.cursor.trace.steps), 1),
            plot.top() + plot.height() * depth,
        )
