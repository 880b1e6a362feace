"""The text view's response to the user: selecting, highlighting a value, and going from a line to its step."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QGuiApplication, QHelpEvent, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QToolTip

from irstep.compare.text.diff import TextDiff
from irstep.ir import Block, Operation, Value
from irstep_viewer.picture.draw import badge
from irstep_viewer.picture.metrics import badge_width, clip
from irstep_viewer.picture.shapes import Rect, Shape
from irstep_viewer.picture.text.cells import LINE_HEIGHT, TextCell
from irstep_viewer.picture.text.folds import index_of
from irstep_viewer.picture.text.shown import ShownPass
from irstep_viewer.window.canvas.hover import ADDING, with_added
from irstep_viewer.window.canvas.text_widget import TextWidget
from irstep_viewer.window.state.model import op_of
from irstep_viewer.window.widgets.plain_text import plain_tip


class TextCanvas(TextWidget):
    """The interactive text view. It knows nodes by their ids, and its setters emit no signals."""

    selected = Signal(list)
    step_chosen = Signal(int, int)
    """The number of the step that a changed line leads to, and the id of the line's op."""
    menu_requested = Signal(object, QPoint)

    def __init__(self) -> None:
        super().__init__()
        self.viewport().setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._selection: list[int] = []
        self._hits: frozenset[int] = frozenset()
        self._step_ops: frozenset[int] = frozenset()
        self._breakpoints: frozenset[int] = frozenset()
        self._hovered: TextCell | None = None
        self._row: int | None = None
        """The row that the user chose last, from which the arrow keys and the tallies go on."""

    def clear(self) -> None:
        super().clear()
        self._hovered = self._row = None

    def set_selection(self, ids: Sequence[int]) -> None:
        self._selection = list(ids)
        nodes = [self.diff.cursor.module.nodes[id] for id in ids] if self.diff else []
        self._highlighted_values = {
            *ids,
            *(result.id for node in nodes if isinstance(node, Operation) for result in node.results),
        }
        whole = frozenset(node.id for node in nodes if isinstance(node, Operation))
        if whole != self._whole:
            self._whole = whole
            self._scroll_to(self.verticalScrollBar().value())
        self.viewport().update()

    def set_marks(self, hits: Iterable[int], breakpoints: Iterable[int]) -> None:
        """Mark search hits, and the ops that have a breakpoint."""
        self._hits, self._breakpoints = frozenset(hits), frozenset(breakpoints)
        self.viewport().update()

    def show_step(self, ops: Sequence[int]) -> None:
        """Mark the lines of a step's ops, and bring the first into view."""
        self._step_ops, self._row = frozenset(ops), None
        self._reveal_step()
        self.viewport().update()

    def reveal(self, id: int, only_if_changed: bool = False) -> None:
        """Bring a node's line into view."""
        op = op_of(self.diff.cursor.module.nodes[id]) if self.diff else None
        if self._shown is None or op is None or (only_if_changed and not self._shown.diff.step_of(op.id, is_old=False)):
            return
        rows = self._shown.diff.rows_of(op)
        for row in rows[-1:] if self._shown.side == "before" else rows[:1]:
            self._row = row
            self.reveal_row(row)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            cell = self._cell_at(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), plain_tip(cell.tooltip) if cell and cell.tooltip else "", self)
            return True
        if event.type() == QEvent.Type.Leave:
            self._hover(None)
        return super().viewportEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        cell = self._cell_at(event.position())
        leads_on = cell and self._name_at(cell, event.position()) is None and cell.step
        is_link = leads_on or (cell and cell.kind in ("fold", "tally"))
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor)
        self._hover(cell if leads_on else None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell = self._cell_at(event.position())
        if event.button() != Qt.MouseButton.LeftButton or self._shown is None:
            return
        if cell and isinstance(cell.target, range):
            self._list_items([*self._shown.opened, cell.target], self._top_row())
        elif cell and isinstance(cell.target, tuple):
            self._follow_tally(self._shown.diff, *cell.target)
        elif cell and isinstance(cell.target, int):
            self._row, name = cell.target, self._name_at(cell, event.position())
            is_variable = name is not None and name < 0
            id, step = cell.op if name is None or is_variable else name, cell.step
            if id is not None and event.modifiers() & ADDING:
                self.selected.emit(with_added(self._selection, id))
            elif name is None and step:
                self._hover(None)
                self.step_chosen.emit(step, id)
            else:
                self.selected.emit([] if id is None else [id])
                self._highlighted_values = {name} if name is not None and is_variable else self._highlighted_values
                self.viewport().update()
        else:
            self.selected.emit([])

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        cell = self._cell_at(QPointF(event.pos()))
        by_key = event.reason() == QContextMenuEvent.Reason.Keyboard
        self.menu_requested.emit(
            next(reversed(self._selection), None) if by_key else cell and cell.op, event.globalPos()
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, diff = event.key(), self.diff
        chosen = [cell for cell in self.cells if cell.op in self._whole]
        if self._shown and key in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self._select_next(self._shown, 1 if key == Qt.Key.Key_Down else -1)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            for cell in [cell for cell in chosen if cell.step][-1:]:
                self.step_chosen.emit(cell.step, cell.op)
        elif diff and event.matches(QKeySequence.StandardKey.Copy):
            places = [(cell.target, cell.side) for cell in chosen or self.cells if isinstance(cell.target, int)]
            lines = (
                diff.rows([row])[0][side == "after"] for row, side in sorted(places, key=lambda at: at[1] == "after")
            )
            QGuiApplication.clipboard().setText("".join(f"{line.text}\n" for line in lines if line))
        else:
            super().keyPressEvent(event)

    def _marks(self) -> list[Shape]:
        theme, shapes = self._theme, list[Shape]()
        for cell in self.cells:
            if cell.op in self._step_ops and cell.classes:
                shapes.append(Rect(cell.x, cell.y, 4, cell.height, 0, theme.matched.line))
        for side in ("before", "after"):
            lines = (cell for cell in self.cells if cell.side == side or cell.kind == "fold")
            for op, same in groupby(lines, key=lambda cell: cell.op):
                cells = list(same)
                x, y, width, height = cells[0].x, cells[0].y, cells[0].width, sum(cell.height for cell in cells)
                if op in self._breakpoints:
                    shapes.append(Rect(x + 3, y + 5, 8, 8, 4, theme.replaced.line))
                if op in self._whole or op in self._hits:
                    colour = theme.selection.line if op in self._whole else theme.hit.line
                    shapes.append(Rect(x + 1, y + 0.5, width - 2, height - 1, 3, None, colour, 1.3))
        for cell in [cell for cell in self.cells if cell is self._hovered and cell.step]:
            assert self.diff is not None and cell.step is not None
            step = cell.step
            words = f"Step {step:,}: {clip(self.diff.cursor.trace.rule_of(step).title, 32)} ›"
            x, y = cell.x + cell.width - badge_width(words) / 2 - 4, cell.y + cell.height - LINE_HEIGHT / 2
            shapes += badge(x, y, words, theme.changed.line, theme)
        return shapes

    def _hover(self, cell: TextCell | None) -> None:
        if cell is not self._hovered:
            self._hovered = cell
            self.viewport().update()

    def _name_at(self, cell: TextCell, at: QPointF) -> int | None:
        """The node that the word under a point names: a value, or the op whose only result it is. Or a variable."""
        x, y = at.x() / self._scale - cell.x, at.y() / self._scale - cell.y
        id = next((name.id for name in cell.names if name.contains(x, y)), None)
        if self.diff is None or id is None or id < 0:
            return id
        node = self.diff.cursor.module.nodes[id]
        if isinstance(node, Value) and isinstance(node.owner, Operation) and len(node.owner.results) == 1:
            return node.owner.id
        return None if isinstance(node, Block) else node.id

    def _follow_tally(self, diff: TextDiff, section: str, name: str | None) -> None:
        """Select the next op that a tally counts. The last cell of a section shows more of its tallies, or fewer."""
        if name is None:
            self._open_sections ^= {section}
            self._scroll_to(self.verticalScrollBar().value())
            return
        places = sorted((row, op.id) for op in diff.touched_by_tally(section, name) for row in diff.rows_of(op)[:1])
        later = [place for place in places if self._row is None or place[0] > self._row]
        for row, op in (later or places)[:1]:
            self._choose(row, op)

    def _select_next(self, shown: ShownPass, by: int) -> None:
        """Select the op of the next row that is shown, or of the previous one."""
        start = self.verticalScrollBar().value() if self._row is None else index_of(shown.items, self._row) + by
        for index in range(start, len(shown.items) if by > 0 else -1, by):
            if index < len(shown.items) and isinstance(row := shown.items[index], int):
                old, new = shown.diff.rows([row])[0]
                line = old if shown.side == "before" else new or old
                if line and line.op is not None and line.op not in self._whole:
                    self._choose(row, line.op)
                    return

    def _choose(self, row: int, op: int) -> None:
        self._row = row
        self.selected.emit([op])
        self.reveal_row(row)
