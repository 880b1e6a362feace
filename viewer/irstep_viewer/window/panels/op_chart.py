"""A small chart of the number of ops, or of their cost, after each pass. A click goes to that pass."""

from functools import partial
from weakref import ref

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QAction, QActionGroup, QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QToolTip, QWidget

from irstep.textutil import counted
from irstep_viewer.window import style
from irstep_viewer.window.state.job_run import JobRun
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import column as stack
from irstep_viewer.window.widgets.controls import row
from irstep_viewer.window.widgets.plain_text import plain_tip
from irstep_viewer.window.widgets.view_switch import MenuButton
from irstep_viewer.window.worker.tasks import costs_after_passes

_MOST_COLUMNS = 300
_UNITS = {"Ops after each pass": "", "Estimated FLOPs after each pass": "FLOP", "Result bytes after each pass": "B"}


class OpChart(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._model = session, session.model
        self._unit = ""
        """The unit of the cost that is shown; empty for ops."""
        self._costs: dict[str, list[int | None]] = {}
        self._costs_of: tuple[ref[JobRun], bool] | None = None
        """The run whose costs were asked for, and whether it was complete then."""
        self._unknown: set[int] = set()
        self.measures = QActionGroup(self)
        for title, unit in _UNITS.items():
            action = self.measures.addAction(QAction(title, self, checkable=True, checked=not unit))
            action.triggered.connect(partial(self._show_unit, unit))
        button = MenuButton("What the chart shows", self.measures.actions(), role="label")
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setLayout(stack(row(button, None, margins=(6, 0, 0, 0)), None))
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
        self._unknown = set()
        if self._unit:
            self._ask_for_costs(run)
            costs = [*self._costs.get(self._unit, ()), *[None] * len(self._counts)][: len(self._counts)]
            self._counts = [cost or 0 for cost in costs]
            self._unknown = {at for at, cost in enumerate(costs) if cost is None}
        self._outline = QPolygonF()
        self.setVisible(len(self._counts) > 3 and not run.passes_before)
        self.update()

    def figure(self, at: int) -> str:
        """The figure of a column in words. The first is the input's."""
        if not self._unit:
            return counted(self._counts[at], "op")
        from irstep.analysis.layers import with_unit

        if at in self._unknown:
            return "unknown" if self._costs else ""
        module = self._model.cursor.module
        sizes = module.format.costs.sizes_used(module)
        return with_unit(self._counts[at], self._unit) + f" for {sizes}" * bool(sizes)

    def _show_unit(self, unit: str, checked: bool = True) -> None:
        self._unit = unit
        self.recount()

    def _ask_for_costs(self, run: JobRun) -> None:
        asked = ref(run), run.is_traced

        def show(costs: dict[str, list[int | None]]) -> None:
            if self._costs_of == asked and self._model.run is asked[0]():
                self._costs = costs
                self.recount()

        if asked != self._costs_of:
            self._costs, self._costs_of = {}, asked
            self._session.run_task("Estimating costs", costs_after_passes, then=show)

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
            words = QRectF(plot.left(), 0, plot.width(), 19)
            figure = painter.fontMetrics().elidedText(self.figure(here), Qt.TextElideMode.ElideRight, int(plot.width()))
            painter.drawText(words, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, figure)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if column := self._column(event):
            self._model.show_pass(self._model.cursor.trace.passes[column - 1])
        else:
            self._model.seek(0)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        column = self._column(event)
        name = self._model.cursor.trace.passes[column - 1].name if column else "Input"
        QToolTip.showText(event.globalPosition().toPoint(), plain_tip(f"{name}: {self.figure(column)}"), self)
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
