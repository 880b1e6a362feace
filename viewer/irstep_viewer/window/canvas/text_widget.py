"""The widget of the text view. It scrolls by rows, and places and paints only those on screen."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from math import ceil
from time import perf_counter
from typing import cast

from msgspec.structs import replace
from PySide6.QtCore import QPointF, QRectF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea

from irstep.compare.text.diff import TextDiff
from irstep.trace import Cursor, PassRecord
from irstep_viewer.picture.scene import Box, Scene, Side
from irstep_viewer.picture.shapes import Shape
from irstep_viewer.picture.text.cells import TextCell, cell_shapes
from irstep_viewer.picture.text.coming import ComingSteps, is_printed_elsewhere
from irstep_viewer.picture.text.folds import index_of
from irstep_viewer.picture.text.passes import side_at, span_of
from irstep_viewer.picture.text.printing import (
    ROWS_ABOVE,
    further_steps,
    index_of_step,
    items_to_show,
    print_screen,
    screens_around,
    screens_of_steps,
)
from irstep_viewer.picture.text.shown import PassCache, ShownPass
from irstep_viewer.picture.text.strips import Screen, Strip, Strips
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.window.canvas.painting import SMOOTH, paint
from irstep_viewer.window.state.far_rows import FarRows

_LONG_SLICE_UNTIL, _SLICE_UNTIL, _KEY_RELEASED = 0.012, 0.024, 0.06
"""Seconds after a frame. A held key repeats after about 0.03."""
_SLICE_SECONDS = 0.002
_LAYERS_DELAY_MS = 150
_AROUND_REVEALED = 5
_STEPS_BEHIND = 10
_SCALES = (0.75, 2.5)


class TextWidget(QAbstractScrollArea):
    """Shows the two texts of the cursor's pass. Call `display` after each move of the cursor."""

    painted = Signal()
    """Emitted when all that `display` asked for is on screen."""

    def __init__(self) -> None:
        super().__init__()
        self.cells: list[TextCell] = []
        """What is on screen."""
        self.headings: tuple[str, str] | None = None
        """What to call the two texts, in place of the names that follow from the pass."""
        self.far_rows: FarRows | None = None
        self._passes: PassCache | None = None
        self._shown: ShownPass | None = None
        self._strips, self._on_screen = Strips(), list[Strip]()
        self._theme: Theme = LIGHT
        self._scale = 1.0
        self._left_at: tuple[object, list[range], int] | None = None
        """What was shown before `clear`, with its unfolded rows and its top row."""
        self._open_sections: frozenset[str] = frozenset()
        self._whole: frozenset[int] = frozenset()
        """The ops whose lines are not shortened."""
        self._highlighted_values: set[int] = set()
        """The ids of the values whose names are highlighted."""
        self._number = self._first = 0
        self._direction = 1
        """-1 after a step back, and otherwise 1: after a jump either way, most users step forward."""
        self._coming: ComingSteps | None = None
        self._painted_at = 0.0
        self._idle_timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._idle_timer.timeout.connect(self._prepare)
        self._painted_pending = False
        self._layers_timer = QTimer(self, singleShot=True, interval=_LAYERS_DELAY_MS)
        self._layers_timer.timeout.connect(self._add_layers)
        self.setAccessibleName("The IR before and after the pass")
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setProperty("role", "paper")
        self.setMinimumSize(240, 160)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    @property
    def diff(self) -> TextDiff | None:
        return self._shown.diff if self._shown else None

    def read_on_the_way(self, cursor: Cursor, record: PassRecord) -> None:
        """Read the texts of a pass that will be shown next. The cursor may be left at the end of that pass."""
        self._passes_of(cursor).get(record, self._shown.side if self._shown else "both", self._screen().most_items)

    def display(self, cursor: Cursor, side: Side) -> None:
        span, side, shown = span_of(cursor.trace, cursor.current_pass), side_at(cursor, side), self._shown
        self._painted_pending, self._coming = True, None
        self._idle_timer.stop()
        self._direction, self._number = -1 if cursor.number == self._number - 1 else 1, cursor.number
        if shown is None or (shown.diff.cursor, shown.diff.span) != (cursor, span):
            self._enter_pass(cursor, side)
        elif side != shown.side:
            self._list_items(shown.opened, self._top_row(), side=side)
        self.viewport().update()

    def clear(self) -> None:
        """Show nothing, and drop all references to the cursor. If the same pass is shown next, it keeps its place."""
        if shown := self._shown:
            self._left_at = (shown.headings, shown.diff.size), shown.opened, self._top_row()
        self._passes = self._shown = self.far_rows = None
        self._strips, self._on_screen, self.cells = Strips(), [], []
        self._whole, self._coming = frozenset(), None

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.viewport().update()

    def zoom(self, factor: float | None) -> None:
        """Make the text larger or smaller, or with None its normal size."""
        self._scale = 1 if factor is None else min(max(self._scale * factor, _SCALES[0]), _SCALES[1])
        self._scroll_to(self.verticalScrollBar().value())

    def fit(self) -> None:
        self.zoom(None)

    def toggle_folds(self) -> None:
        """Unfold all rows, or fold again those that were unfolded."""
        if shown := self._shown:
            self._list_items([] if shown.opened else [range(shown.diff.size)], self._top_row())

    def reveal_row(self, row: int, later: Iterator[range] | None = None) -> None:
        """Bring a row into view, and unfold it if need be. `later` are the screens that are likely to follow."""
        if (shown := self._shown) is None:
            return
        screen, top = self._screen(), self.verticalScrollBar().value()
        if any(cell.target == row and cell.y + cell.height <= screen.height for cell in self.cells):
            return
        if row not in shown.items[(index := index_of(shown.items, row)) : index + 1]:
            around = range(row - _AROUND_REVEALED, row + _AROUND_REVEALED + 1)
            self._list_items([*shown.opened, around], row, ROWS_ABOVE)
            return
        items = items_to_show(shown, screen.most_items, top, index)
        print_screen(shown, items, chain(later or (), screens_around(items, 1)))
        self._scroll_to(self._strips.top_showing(shown, screen, top, index))

    def scene(self) -> Scene:
        """The rows on screen, as a picture to pass on."""
        screen, top = self._screen()._replace(keeps_folders=False), self.verticalScrollBar().value()
        cells = self._placed(list(Strips().from_top(self._shown, screen, top))) if self._shown else []
        bottom = max((cell.y + cell.height for cell in cells), default=0)
        return Scene(cells=cells, box=Box(0, 0, screen.width, bottom + 6))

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
        ratio, y = self.devicePixelRatio(), 0.0
        with QPainter(self.viewport()) as painter:
            for strip in self._on_screen:
                painter.drawPixmap(QPointF(0, int(y * self._scale * ratio) / ratio), self._pixels(strip))
                y += strip.height
            rest = QRectF(0, int(y * self._scale), self.viewport().width(), self.viewport().height())
            painter.fillRect(rest, QColor(self._theme.background))
            self._paint(painter, self._marks())
        if self._shown and not self._shown.with_layers:
            self._layers_timer.start()
        elif self._painted_pending:
            self._painted_pending = False
            QTimer.singleShot(0, self, self._after_frame)

    def _after_frame(self) -> None:
        self.painted.emit()
        self._painted_at = perf_counter()
        self._idle_timer.start(1)

    def _pixels(self, strip: Strip) -> QPixmap:
        """A strip as it is painted now."""
        lit = self._highlighted_values and self._highlighted_values & {
            at.id for cell in strip.cells for at in cell.names
        }
        width, ratio = self.viewport().width(), self.devicePixelRatio()
        look = frozenset(lit), self._theme, self._scale, width, ratio
        if strip.painted is None or strip.painted[0] != look:
            pixels = QPixmap(ceil(width * ratio), ceil(strip.height * self._scale * ratio))
            pixels.setDevicePixelRatio(ratio)
            pixels.fill(QColor(self._theme.background))
            with QPainter(pixels) as painter:
                self._paint(painter, [shape for cell in strip.cells for shape in cell_shapes(cell, self._theme, lit)])
            strip.painted = look, pixels
        return cast(QPixmap, strip.painted[1])

    def _paint(self, painter: QPainter, shapes: list[Shape]) -> None:
        painter.setRenderHints(SMOOTH)
        painter.scale(self._scale, self._scale)
        paint(painter, shapes)

    def _marks(self) -> list[Shape]:
        """What is painted over the cells."""
        raise NotImplementedError

    def _passes_of(self, cursor: Cursor) -> PassCache:
        if self._passes is None or self._passes.cursor is not cursor:
            self._passes = PassCache(cursor)
        return self._passes

    def _enter_pass(self, cursor: Cursor, side: Side) -> None:
        """Show the cursor's pass from its top, or from where the cursor's step is in view."""
        screen, number = self._screen(), cursor.number if cursor.step else None
        if self.far_rows and number and is_printed_elsewhere(cursor.trace, cursor.trace.pass_of(number)):
            self.far_rows.start()
        with cursor.at(cursor.offset):
            shown = self._shown = self._passes_of(cursor).get(cursor.current_pass, side, screen.most_items, number)
        shown.headings = self.headings or shown.headings
        left, self._left_at, row = self._left_at, None, 0
        if left and left[0] == (shown.headings, shown.diff.size):
            shown.relist(side, left[1])
            row = left[2]
        top, index = index_of(shown.items, row), index_of_step(shown, number) if number else None
        items = items_to_show(shown, screen.most_items, top, index)
        print_screen(shown, items, chain(self._later_screens(shown), screens_around(items, 1)))
        self._scroll_to(top if index is None else self._strips.top_showing(shown, screen, top, index))

    def _later_screens(self, shown: ShownPass) -> Iterator[range]:
        """The screens of a few steps of the pass behind the user, who may turn round, and then of those ahead."""
        cursor, size = shown.diff.cursor, self._screen().most_items
        for direction, most in ((-self._direction, _STEPS_BEHIND), (self._direction, None)) if cursor.step else ():
            yield from screens_of_steps(shown, further_steps(cursor.trace, cursor.number, direction)[:most], size)

    def _reveal_step(self) -> None:
        """Bring the first line of the cursor's step into view, and get ready for the next steps."""
        shown, passes = self._shown, self._passes
        if shown is None or passes is None or passes.cursor.step is None:
            return
        if (row := shown.diff.first_row_of_step(passes.cursor.number)) is not None:
            self.reveal_row(row, self._later_screens(shown))
        top = self.verticalScrollBar().value()
        self._coming = ComingSteps(passes, self._strips, shown, self._screen(), top, self._direction)
        if self.far_rows and self.far_rows.is_free:
            self._coming.print_elsewhere(self.far_rows.print)

    def _prepare(self) -> None:
        """Do a slice of the work for the coming steps. Later steps get none that would delay a held key."""
        if self._coming is None or not self.isVisible():
            return
        deadline = perf_counter() + _SLICE_SECONDS
        for work in chain(self._coming.next_step, self._before_key(self._coming.later_steps)):
            if isinstance(work, Strip):
                self._pixels(work)
            if perf_counter() > deadline:
                self._idle_timer.start(0)
                return

    def _before_key(self, slices: Iterator[Strip | bool]) -> Iterator[Strip | bool]:
        """The slices that there is time for. The rest wait for the next frame, or until no key seems to be held."""
        work: Strip | bool | None = False
        while work is not None:
            if (
                (_LONG_SLICE_UNTIL if work is True else _SLICE_UNTIL)
                < perf_counter() - self._painted_at
                < _KEY_RELEASED
            ):
                self._idle_timer.start(round(_KEY_RELEASED * 1000))
                return
            if (work := next(slices, None)) is not None and work is not True:
                yield work

    def _cell_at(self, at: QPointF) -> TextCell | None:
        return next((cell for cell in self.cells if cell.contains(at.x() / self._scale, at.y() / self._scale)), None)

    def _screen(self) -> Screen:
        size, scale = self.viewport().size(), self._scale
        return Screen(round(size.width() / scale), size.height() / scale, self._whole, self._open_sections)

    def _top_row(self) -> int:
        index = self.verticalScrollBar().value()
        top = self._shown.items[index : index + 1] if self._shown else []
        return next((item if isinstance(item, int) else item.start for item in top), 0)

    def _add_layers(self) -> None:
        if self._shown and not self._shown.with_layers and self.isVisible():
            self._shown.with_layers = True
            self._scroll_to(self.verticalScrollBar().value())

    def _list_items(self, opened: list[range], row: int, items_above: int = 0, side: Side | None = None) -> None:
        """List the rows and folds again, and scroll to a row."""
        if shown := self._shown:
            shown.relist(side or shown.side, opened)
            self._scroll_to(index_of(shown.items, row) - items_above)

    def _scroll_to(self, index: int) -> None:
        """Put an item at the top. How far the bar may go is known only once the last item has been placed."""
        with QSignalBlocker(bar := self.verticalScrollBar()):
            bar.setRange(0, max(len(self._shown.items) - 1, 0) if self._shown else 0)
            bar.setValue(index)
        self._place()

    def _place(self) -> None:
        if (shown := self._shown) is None:
            return
        bar, screen = self.verticalScrollBar(), self._screen()
        items = range(bar.value(), bar.value() + screen.most_items)
        print_screen(shown, items, screens_around(items, 1 if items.start >= self._first else -1))
        self._first, self._on_screen = items.start, list(self._strips.from_top(shown, screen, items.start))
        self.cells, count = self._placed(self._on_screen), len(self._on_screen) - 1
        bar.setPageStep(max(count - 2, 1))
        if items.start + count >= len(shown.items):
            bar.setMaximum(self._strips.last_top(shown, screen))  # which scrolls back, if the end has left room
        self.viewport().update()

    def _placed(self, strips: Sequence[Strip]) -> list[TextCell]:
        """The cells of some strips, one below the other."""
        tops = accumulate((strip.height for strip in strips), initial=0.0)
        return [replace(cell, y=cell.y + y) for strip, y in zip(strips, tops, strict=False) for cell in strip.cells]
