"""The widget of the text view. It scrolls by rows, and places and paints only those on screen."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from PySide6.QtCore import QPointF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea

from irstep.compare.text.diff import TextDiff
from irstep.trace import Cursor, PassRecord
from irstep_viewer.picture.scene import Box, Scene, Side
from irstep_viewer.picture.shapes import Shape
from irstep_viewer.picture.text.cells import LINE_HEIGHT, TextCell, cell_shapes
from irstep_viewer.picture.text.folds import Item, index_of, shown_items
from irstep_viewer.picture.text.passes import headings, side_at, span_at
from irstep_viewer.picture.text.printing import (
    ROWS_ABOVE,
    first_row_of_step,
    print_screen,
    rows_needed,
    screens_around,
    screens_of_steps,
)
from irstep_viewer.picture.text.table import Table
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.window.canvas.painting import SMOOTH, paint

_REST_MS = 4
_KEPT_ROWS = 400
_QUICKLY_TALLIED = 500
_LAYERS_DELAY_MS = 150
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
        self._former: TextDiff | None = None
        """The texts of the pass that was shown before, to which the user often steps back, or is about to be."""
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
        self._highlighted_values: set[int] = set()
        """The ids of the values whose names are highlighted."""
        self._placed_items: dict[Hashable, list[TextCell]] = {}
        self._pixels, self._painted_for = QPixmap(), tuple[object, ...]()
        """The cells as last painted, and all that this depends on. Most steps only move the marks above them."""
        self._number = self._first = 0
        self._direction = 1
        """Whether the user last went forward or back, by a step or by scrolling."""
        self._is_stepping = False
        self._preparing: Iterator[None] = iter(())
        self._idle_timer = QTimer(self, singleShot=True)
        self._idle_timer.timeout.connect(self._prepare)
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

    def read_on_the_way(self, cursor: Cursor, record: PassRecord) -> None:
        """Read the texts of a pass that will be shown next, and leave the cursor at its end."""
        span = cursor.trace.span_of(record)
        if not any(diff and (diff.cursor, diff.span) == (cursor, span) for diff in (self.diff, self._former)):
            self._former = TextDiff(cursor, *span, ends_at_stop=True)

    def display(self, cursor: Cursor, side: Side) -> None:
        span, side = span_at(cursor), side_at(cursor, side)
        self._painted_pending, self._preparing = True, iter(())
        self._direction, self._number = 1 if cursor.number >= self._number else -1, cursor.number
        if self.diff is None or (self.diff.cursor, self.diff.span) != (cursor, span):
            kept, self._former = self._former, self.diff
            is_kept = kept is not None and (kept.cursor, kept.span) == (cursor, span)
            self.diff, self._side = kept if kept and is_kept else TextDiff(cursor, *span), side
            self._placed_items = {}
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
        self._former, self._placed_items, self._painted_for, self._preparing = None, {}, (), iter(())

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
            self._list_items(row, ROWS_ABOVE)
        else:
            self._scroll_to(index - ROWS_ABOVE)

    def reveal_step(self, ops: Sequence[int]) -> None:
        """Bring the first line of a step's ops into view, and get ready for the next step."""
        if self.diff is not None and (row := first_row_of_step(self.diff, ops)) is not None:
            self._is_stepping = True
            self.reveal_row(row)
            self._is_stepping = False
        self._preparing = self._prepare_next_step()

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
        size, ratio = self.viewport().size(), self.devicePixelRatio()
        if (
            look := (self.cells, set(self._highlighted_values), self._theme, self._scale, size, ratio)
        ) != self._painted_for:
            self._painted_for = look
            if self._pixels.size() != size * ratio:
                self._pixels = QPixmap(size * ratio)
            self._pixels.setDevicePixelRatio(ratio)
            self._pixels.fill(QColor(self._theme.background))
            with QPainter(self._pixels) as painter:
                self._paint(
                    painter,
                    [
                        shape
                        for cell in self.cells
                        for shape in cell_shapes(cell, self._theme, self._highlighted_values)
                    ],
                )
        with QPainter(self.viewport()) as painter:
            painter.drawPixmap(0, 0, self._pixels)
            self._paint(painter, self._marks())
        self._idle_timer.start(_REST_MS)
        if not self._with_layers:
            self._layers_timer.start()
        elif self._painted_pending:
            self._painted_pending = False
            QTimer.singleShot(0, self, self.painted.emit)

    def _paint(self, painter: QPainter, shapes: list[Shape]) -> None:
        painter.setRenderHints(SMOOTH)
        painter.scale(self._scale, self._scale)
        paint(painter, shapes)

    def _marks(self) -> list[Shape]:
        """What is painted over the cells."""
        raise NotImplementedError

    def _prepare(self) -> None:
        for _ in self._preparing if self.isVisible() else ():
            self._idle_timer.start(0)
            return

    def _prepare_next_step(self) -> Iterator[None]:
        """Print and place the rows that the next step would scroll to, in slices."""
        if (diff := self.diff) is None:
            return
        for _ in range(2):
            screens = screens_of_steps(diff, self._items, self._screen_size(), self._direction)
            if (screen := next(screens, None)) is None:
                return
            print_screen(diff, self._items, screen, screens, most_trips=1)
            yield
        for item in self._items[screen.start : screen.stop] if screen else ():
            self._cells_of(item, Table(diff, self._width(), self._side))
            yield

    def _screen_size(self) -> int:
        """The most items that fit the screen."""
        return int(self._height() / LINE_HEIGHT) + 1

    def _cells_of(self, item: Item, table: Table) -> list[TextCell]:
        """The cells of an item, placed at the top."""
        key = item, table, self._whole
        if key not in self._placed_items:
            if len(self._placed_items) > _KEPT_ROWS:
                del self._placed_items[next(iter(self._placed_items))]
            table.place_items(self._placed_items.setdefault(key, []), 0, [item], self._whole)
        return self._placed_items[key]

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
        screen = range(first, first + self._screen_size())
        if self._is_stepping:
            later = chain(screens_of_steps(diff, self._items, len(screen), self._direction), screens_around(screen, 1))
        else:
            later = chain(screens_around(screen, 1 if first >= self._first else -1))
        print_screen(diff, self._items, screen, later)
        self._first, count = first, 0
        for item in self._items[first : screen.stop]:
            if y < height:
                cells += [replace(cell, y=y) for cell in self._cells_of(item, table)]
                y, count = y + cells[-1].height, count + 1
        return cells, count

    def _last_top(self) -> int:
        """The first item on screen once the last one is fully in view."""
        assert self.diff is not None
        table, y, top = Table(self.diff, self._width(), self._side), self._rows_top, len(self._items)
        self.diff.print_rows(rows_needed(self.diff, self._items[-self._screen_size() :]))
        while top and (y := y + self._cells_of(self._items[top - 1], table)[-1].height) <= self._height():
            top -= 1
        return max(min(top, len(self._items) - 1), 0)
