"""The Find box."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit

from irstep.ir import Operation, Value
from irstep.textutil import counted
from irstep.trace.history import steps_touching
from irstep_viewer.picture.metrics import clip_middle
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.state.captions import describe_node, graph_name
from irstep_viewer.window.state.model import Model, Topic, graph_showing
from irstep_viewer.window.state.search import MOST_FOUND, Found, find
from irstep_viewer.window.widgets.row import Row, Tone

if TYPE_CHECKING:
    from irstep_viewer.window.find_results import FindResults

_TYPING_MS = 120
_WIDTH = 660
_SHOWN_ROWS = 10
_LONGEST_PASS = 36


class FindBox(QLineEdit):
    accepted = Signal()
    """Emitted when Enter has chosen a result, so that the keys go to the picture again."""

    def __init__(self, model: Model) -> None:
        super().__init__(placeholderText="Find op, layer or source…", clearButtonEnabled=True)
        self.setAccessibleName("Find")
        self.found: list[Found] = []
        self._model = model
        self._current = -1
        self._popup: FindResults | None = None
        self._timer = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._timer.timeout.connect(self._search)
        self.textChanged.connect(lambda: self._timer.start())
        self.setMinimumWidth(110)
        self.setMaximumWidth(220)
        model.observe(Topic.RUN, self._start_over)

    def begin(self) -> None:
        self.setFocus()
        self.selectAll()
        self._search()

    def visit_next(self, by: int) -> None:
        """Visit the next result, or the previous one."""
        if self._timer.isActive() or not self.found:
            self._search()
        if self.found:
            self._visit((self._current + by if self._current >= 0 else min(by, 0)) % len(self.found))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Up):
            self.visit_next(1 if event.key() == Qt.Key.Key_Down else -1)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self._timer.isActive() or self._current < 0:
                self.visit_next(1)
            if self.found:
                self.accepted.emit()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if self._popup is not None:
            self._popup.hide()

    def _start_over(self, changed: Topic) -> None:
        self.found, self._current = [], -1
        if self._popup is not None:
            self._popup.list.show_rows([])
            self._popup.hide()

    def _search(self) -> None:
        self._timer.stop()
        if self._model.run is None:
            return
        from irstep_viewer.window.find_results import FindResults
        from irstep_viewer.window.state.layers import find_layers

        layers, nodes = find_layers(self._model, self.text()), find(self._model.cursor, self.text())
        is_overview = self._model.view_kind is ViewKind.OVERVIEW
        self.found, self._current = (layers + nodes if is_overview else nodes + layers)[:MOST_FOUND], -1
        self._model.set_hits([found.id for found in self.found])
        popup = self._popup = self._popup or FindResults(self.window())
        popup.show_rows(len(self.found), self._row)
        popup.list.mark(None)
        popup.list.scrollToTop()
        total = counted(len(self.found), "result")
        popup.summary.set_text(f"The first {total}" if len(self.found) == MOST_FOUND else total)
        popup.resize(
            min(_WIDTH, self.mapTo(self.window(), self.rect().topRight()).x() - 8),
            34 + min(len(self.found), _SHOWN_ROWS) * popup.list.verticalHeader().defaultSectionSize(),
        )
        popup.move(self.mapTo(self.window(), QPoint(self.width() - popup.width(), self.height() + 4)))
        popup.setVisible(bool(self.text().strip()) and self.window().focusWidget() is self)
        popup.raise_()

    def _node(self, found: Found) -> Operation | Value | None:
        """The node, if it exists at the cursor."""
        nodes = self._model.cursor.module.nodes
        node = nodes[found.id] if found.id < len(nodes) else None
        return node if isinstance(node, Value) or (isinstance(node, Operation) and node.alive) else None

    def _row(self, index: int) -> Row:
        if path := self.found[index].layers:
            where = " › ".join(layer.name for layer in path[:-1])[-48:]
            return Row(path[-1].title, badge="layer", trailing=[(where, "muted")], action=partial(self._visit, index))
        node, first = self._node(self.found[index]), self.found[index].first
        places: list[tuple[str, Tone]] = []
        if first and first.during:
            places.append((f"first in {clip_middle(first.during.name, _LONGEST_PASS)}, step {first.step:,}", "accent"))
        elif node is None:
            places.append(("in the input", "accent"))
        elif graph := graph_showing(node):
            places.append((graph_name(graph)[:32], "muted"))
        text = describe_node(node) if node else " = ".join(filter(None, [first.name, first.operator])) if first else ""
        return Row(text, "code", "text" if node else "muted", trailing=places, action=partial(self._visit, index))

    def _is_in_old_text(self, found: Found) -> bool:
        """Whether the text view shows an op, although the pass has erased it."""
        cursor = self._model.cursor
        record, nodes = cursor.current_pass, cursor.module.nodes
        if record is None or self._model.view_kind is not ViewKind.TEXT or found.id >= len(nodes):
            return False
        touches = steps_touching(cursor.trace, cursor.module, cursor.module.op(found.id))
        return {kind for number, kind in touches if number in record.steps} & {"created", "erased"} == {"erased"}

    def _visit(self, index: int) -> None:
        self._current, found = index, self.found[index]
        if found.layers:
            from irstep_viewer.window.state.layers import visit_layer

            visit_layer(self._model, found.layers)
        elif self._node(found) or self._is_in_old_text(found):
            self._model.visit(found.id)
        elif found.first:
            self._model.visit(found.id, found.first.offset)
        if self._popup is not None:
            self._popup.show_rows(len(self.found), self._row)
            self._popup.list.mark(index)
            self._popup.raise_()
