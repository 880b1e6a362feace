"""A list of rows made of plain text, badges and counts. It costs only what is on screen."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QPoint, Qt
from PySide6.QtGui import (
    QContextMenuEvent,
    QFocusEvent,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from irstep_viewer.window.widgets.plain_text import plain_tip, pop_up
from irstep_viewer.window.widgets.row import Row
from irstep_viewer.window.widgets.row_painter import RowPainter, RowState

_Index = QModelIndex | QPersistentModelIndex


@dataclass(frozen=True)
class Rows:
    """Rows that are made when they come into view."""

    count: int
    make: Callable[[int], Row]


_LEADING_ROWS = 10


class _RowListModel(QAbstractListModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.rows = Rows(0, lambda index: Row(""))
        self.made: dict[int, Row] = {}

    def row(self, index: int) -> Row:
        if index not in self.made:
            self.made[index] = self.rows.make(index)
        return self.made[index]

    def rowCount(self, parent: _Index = QModelIndex()) -> int:  # noqa: B008
        return self.rows.count

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return self.row(index.row()).spoken
        if role == Qt.ItemDataRole.ToolTipRole and (tip := self.row(index.row()).tip):
            return plain_tip(tip)
        return None


class RowList(QTableView):
    """A list of rows. A click or Enter runs a row's action. With `wrap`, long rows take several lines."""

    def __init__(self, name: str, wrap: bool = False) -> None:
        super().__init__()
        self._wrap = wrap
        self._painter = RowPainter(wrap)
        self._model = _RowListModel(self)
        self._marked = self._hovered = -1
        self._follows_mark = False
        """Whether the marked row was revealed, and the user has not scrolled or worked the list since."""
        self.setAccessibleName(name)
        self.setModel(self._model)
        self.setShowGrid(False)
        # Qt then scrolls by moving pixels, and paints nothing behind the list.
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setTabKeyNavigation(False)
        self.setMouseTracking(True)
        self.setFrameShape(QTableView.Shape.NoFrame)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        if wrap:  # a bar that came and went with each step would wrap the rows twice; an idle one is blank
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setVerticalScrollMode(
            QTableView.ScrollMode.ScrollPerPixel if wrap else QTableView.ScrollMode.ScrollPerItem
        )
        self.verticalScrollBar().actionTriggered.connect(self._stop_following)
        self.horizontalHeader().hide()
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self._painter.row_height)

    def rows(self) -> list[Row]:
        return [self._model.row(index) for index in range(self._model.rows.count)]

    def show_rows(self, rows: Rows | Sequence[Row]) -> None:
        """Replace the rows, and stay at the same place."""
        rows = rows if isinstance(rows, Rows) else Rows(len(rows), rows.__getitem__)
        model, old, top = self._model, self._model.rows.count, QModelIndex()
        if rows.count > old:
            model.beginInsertRows(top, old, rows.count - 1)
        elif rows.count < old:
            model.beginRemoveRows(top, rows.count, old - 1)
        model.rows, model.made = rows, {}
        if rows.count > old:
            model.endInsertRows()
        elif rows.count < old:
            model.endRemoveRows()
        self._fit_rows()
        self.viewport().update()

    def paint_ahead(self, rows: Iterable[Row]) -> None:
        """Cache the pixels of those rows that would be in view if the list showed them, from its top."""
        width, room = self.viewport().width(), self.viewport().height()
        ratio, ground = self.devicePixelRatio(), self.palette().base().color().rgb()
        plain = RowState(False, False, False)
        for row in rows:
            height = self._painter.height(row, width) if self._wrap else self._painter.row_height
            if room > 0:
                self._painter.pixels(row, width, height, ratio, ground, plain)
            room -= height

    def mark(self, index: int | None, reveal: bool = True) -> None:
        """Show one row as the current one. Once revealed, it stays in view when the rows above it come and go."""
        earlier, self._marked = self._marked, -1 if index is None else index
        for row in (earlier, self._marked):
            self.update(self._model.index(row))
        self._follows_mark |= reveal
        if index is not None and (reveal or (self._follows_mark and index != earlier)):
            # By half a page at a time, so that most steps repaint two rows.
            top = self.rowViewportPosition(index)
            if top < 0 or top + 2 * self.rowHeight(index) > self.viewport().height():
                self.updateGeometries()
                self.scrollTo(self._model.index(index), QTableView.ScrollHint.PositionAtCenter)
            self.setCurrentIndex(self._model.index(index))

    def activate(self, index: int) -> None:
        if 0 <= index < self._model.rows.count:
            row = self._model.row(index)
            if action := row.action or row.toggle:
                action()

    def paintEvent(self, event: QPaintEvent) -> None:
        area, width, ground = event.rect(), self.viewport().width(), self.palette().base().color()
        index, focus = self.rowAt(area.top()), self.currentIndex().row() if self.hasFocus() else -1
        top = area.top() if index < 0 else self.rowViewportPosition(index)
        bottom, ratio, rgb = area.bottom(), self.devicePixelRatio(), ground.rgb()
        with QPainter(self.viewport()) as painter:
            while 0 <= index < self._model.rows.count and top <= bottom:
                row, height = self._model.row(index), self.rowHeight(index)
                is_hovered = index == self._hovered and bool(row.action or row.toggle)
                state = RowState(index == self._marked, is_hovered, index == focus)
                painter.drawPixmap(QPoint(0, top), self._painter.pixels(row, width, height, ratio, rgb, state))
                index, top = index + 1, top + height
            painter.fillRect(0, top, width, max(bottom + 1 - top, 0), ground)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit_rows()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover(self.rowAt(int(event.position().y())))

    def leaveEvent(self, event: object) -> None:
        self._hover(-1)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.rowAt(int(event.position().y()))
        if index < 0 or event.button() != Qt.MouseButton.LeftButton:
            return
        self._stop_following()
        self.setCurrentIndex(self._model.index(index))
        row = self._model.row(index)
        if row.toggle and event.position().x() < self._painter.text_left(row):
            row.toggle()
        else:
            self.activate(index)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        index = self.rowAt(int(event.position().y()))
        if index >= 0 and (toggle := self._model.row(index).toggle):
            toggle()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self._stop_following()
        index = self.currentIndex().row()
        if index >= 0 and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.activate(index)
        elif index >= 0 and event.key() in (Qt.Key.Key_Plus, Qt.Key.Key_Minus):
            row = self._model.row(index)
            if row.toggle and row.is_open == (event.key() == Qt.Key.Key_Minus):
                row.toggle()
        elif index >= 0 and event.matches(QKeySequence.StandardKey.Copy):
            QGuiApplication.clipboard().setText(self._model.row(index).text)
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Put the keyboard focus on the first row that has an action, not on a heading."""
        if not self.currentIndex().isValid():
            rows = map(self._model.row, range(min(self._model.rows.count, _LEADING_ROWS)))
            self.setCurrentIndex(self._model.index(next((at for at, row in enumerate(rows) if row.action), 0)))
        super().focusInEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Do nothing: letter keys are the window's shortcuts."""

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        index = self.rowAt(event.pos().y()) if by_mouse else self.currentIndex().row()
        if index >= 0:
            row = self._model.row(index)
            copy = ("Copy text", lambda: QGuiApplication.clipboard().setText(row.text))
            pop_up(self, [*(row.menu() if row.menu else ()), copy], event.globalPos())

    def _stop_following(self) -> None:
        self._follows_mark = False

    def _hover(self, index: int) -> None:
        earlier, self._hovered = self._hovered, index
        if earlier != index:
            self.update(self._model.index(earlier))
            self.update(self._model.index(index))

    def _fit_rows(self) -> None:
        if self._wrap:
            width = self.viewport().width()
            for index in range(self._model.rows.count):
                self.setRowHeight(index, self._painter.height(self._model.row(index), width))
