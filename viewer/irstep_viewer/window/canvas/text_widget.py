"""The widget of the text view. It scrolls by rows, and places and paints only those on screen."""

from PySide6.QtCore import QPointF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea

from irstep.compare.text.diff import TextDiff
from irstep.trace import Cursor
from irstep_viewer.picture.scene import Box, Scene, Side
from irstep_viewer.picture.shapes import Shape
from irstep_viewer.picture.text.cells import LINE_HEIGHT, TextCell
from irstep_viewer.picture.text.folds import Item, index_of, shown_items
from irstep_viewer.picture.text.passes import headings, side_at, span_at
from irstep_viewer.picture.text.table import Table, rows_needed
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.window.canvas.painting import SMOOTH, paint

_PRINTED_AHEAD = 200
_QUICKLY_TALLIED = 500
_LAYERS_DELAY_MS = 150
_ROWS_ABOVE = 3
_AROUND_REVEALED = 5
_SCALES = (0.75, 2.5)


class TextWidget(QAbstractScrollArea):
    """Shows the two texts of the cursor's pass. Call `display` after each move of the cursor."""

    painted = Signal()
    """Emitted when all that `display` asked for is on screen."""

    def __init__(self) -> None:
        super().__init__()
        self.diff: TextDiff | None = None
        self.cells: list[TextCell] = []
        """What is on screen."""
        self._theme: Theme = LIGHT
        self._side: Side = "both"
        self._scale = 1.0
        self._headings = "", ""
        self._items: list[Item] = []
        self._opened: list[range] = []
        self._left_at: tuple[object, list[range], int] | None = None
        """What was shown before `clear`, with its unfolded rows and its top row."""
        self._open_sections: set[str] = set()
        self._whole: frozenset[int] = frozenset()
        """The ops whose lines are not shortened."""
        self._with_layers = self._painted_pending = False
        self._rows_top = 0.0
        self._layers_timer = QTimer(self, singleShot=True, interval=_LAYERS_DELAY_MS)
        self._layers_timer.timeout.connect(self._add_layers)
        self.setAccessibleName("The IR before and after the pass")
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setProperty("role", "paper")
        self.setMinimumSize(240, 160)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def display(self, cursor: Cursor, side: Side) -> None:
        span, side = span_at(cursor), side_at(cursor, side)
        self._painted_pending = True
        if self.diff is None or (self.diff.cursor, self.diff.span) != (cursor, span):
            self.diff, self._side = TextDiff(cursor, *span), side
            self._headings = headings(cursor.trace, cursor.current_pass)
            self._with_layers = self.diff.ops_to_locate <= _QUICKLY_TALLIED
            left, self._left_at = self._left_at, None
            self._opened, row = left[1:] if left and left[0] == (self._headings, self.diff.size) else ([], 0)
            self._list_items(row)
        elif side != self._side:
            self._side = side
            self._list_items(self._top_row())
        self.viewport().update()

    def clear(self) -> None:
        """Show nothing, and drop all references to the cursor. If the same pass is shown next, it keeps its place."""
        if self.diff is not None:
            self._left_at = (self._headings, self.diff.size), self._opened, self._top_row()
        self.diff, self.cells, self._items, self._whole = None, [], [], frozenset()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.viewport().update()

    def zoom(self, factor: float | None) -> None:
        """Make the text larger or smaller, or with None its normal size."""
        self._scale = 1 if factor is None else min(max(self._scale * factor, _SCALES[0]), _SCALES[1])
        self._list_items(self._top_row())

    def fit(self) -> None:
        self.zoom(None)

    def toggle_folds(self) -> None:
        """Unfold all rows, or fold again those that were unfolded."""
        self._opened = [] if self._opened or self.diff is None else [range(self.diff.size)]
        self._list_items(self._top_row())

    def reveal_row(self, row: int) -> None:
        """Bring a row into view, and unfold it if need be."""
        if any(cell.target == row and cell.y + cell.height <= self._height() for cell in self.cells):
            return
        index = index_of(self._items, row)
        if row not in self._items[index : index + 1]:
            self._opened.append(range(row - _AROUND_REVEALED, row + _AROUND_REVEALED + 1))
        self._list_items(row, _ROWS_ABOVE)

    def scene(self) -> Scene:
        """The rows on screen, as a picture to pass on."""
        cells = self._placed(keeps_folders=False)[0] if self.diff else []
        bottom = max((cell.y + cell.height for cell in cells), default=0)
        return Scene(cells=cells, box=Box(0, 0, self._width(), bottom + 6))

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._place()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._scroll_to(self.verticalScrollBar().value())

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom(1.1 ** (event.angleDelta().y() / 120))
        else:
            super().wheelEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), QColor(self._theme.background))
            painter.setRenderHints(SMOOTH)
            painter.scale(self._scale, self._scale)
            paint(painter, self._shapes())
        if not self._with_layers:
            self._layers_timer.start()
        elif self._painted_pending:
            self._painted_pending = False
            QTimer.singleShot(0, self, self.painted.emit)

    def _shapes(self) -> list[Shape]:
        raise NotImplementedError

    def _cell_at(self, at: QPointF) -> TextCell | None:
        return next((cell for cell in self.cells if cell.contains(at.x() / self._scale, at.y() / self._scale)), None)

    def _width(self) -> float:
        return round(self.viewport().width() / self._scale)

    def _height(self) -> float:
        return self.viewport().height() / self._scale

    def _top_row(self) -> int:
        top = self._items[self.verticalScrollBar().value() :][:1]
        return next((item if isinstance(item, int) else item.start for item in top), 0)

    def _add_layers(self) -> None:
        if not self._with_layers and self.isVisible():
            self._with_layers = True
            self._scroll_to(self.verticalScrollBar().value())

    def _list_items(self, row: int, items_above: int = 0) -> None:
        """List the rows and folds again, and scroll to a row."""
        if self.diff is None:
            return
        self._items = shown_items(self.diff, self._side, self._opened)
        self._scroll_to(index_of(self._items, row) - items_above)

    def _scroll_to(self, index: int) -> None:
        """Put an item at the top. How far the bar may go is known only once the last item has been placed."""
        with QSignalBlocker(bar := self.verticalScrollBar()):
            bar.setRange(0, max(len(self._items) - 1, 0))
            bar.setValue(index)
        self._place()

    def _place(self) -> None:
        if self.diff is None:
            return
        self.cells, count = self._placed()
        bar = self.verticalScrollBar()
        bar.setPageStep(max(count - 2, 1))
        if bar.value() + count >= len(self._items):
            bar.setMaximum(self._last_top())  # which scrolls back, if the end has left room
        self.viewport().update()

    def _placed(self, keeps_folders: bool = True) -> tuple[list[TextCell], int]:
        """The cells from the top of the screen to its bottom, and how many items they show."""
        assert self.diff is not None
        diff, first, height = self.diff, self.verticalScrollBar().value(), self._height()
        table, cells = Table(diff, self._width(), self._side, keeps_folders=keeps_folders), list[TextCell]()
        y = table.place_summary(cells, 2, diff.summary(self._with_layers), self._open_sections)
        y = self._rows_top = table.place_headings(cells, y, self._headings, range(diff.size) in self._opened) + 2
        items = self._items[first : first + int(height / LINE_HEIGHT) + 1]
        if not diff.is_printed(rows_needed(diff, items)):
            diff.print_rows(rows_needed(diff, self._items[max(first - _PRINTED_AHEAD, 0) : first + _PRINTED_AHEAD]))
        diff.print_rows(rows_needed(diff, items))
        count = 0
        while count < len(items) and y < height:
            y = table.place_items(cells, y, items[count : count + 1], self._whole)
            count += 1
        return cells, count

    def _last_top(self) -> int:
        """The first item on screen once the last one is fully in view."""
        assert self.diff is not None
        table, y, top = Table(self.diff, self._width(), self._side), self._rows_top, len(self._items)
        self.diff.print_rows(rows_needed(self.diff, self._items[-int(self._height() / LINE_HEIGHT) - 1 :]))
        while top and (y := table.place_items([], y, self._items[top - 1 : top], self._whole)) <= self._height():
            top -= 1
        return max(min(top, len(self._items) - 1), 0)
