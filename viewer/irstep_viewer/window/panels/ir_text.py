"""The IR text panel: the current IR in its own syntax, with the step as a diff."""

import re
from itertools import islice

from PySide6.QtCore import QEvent, QPointF, QRect, Qt
from PySide6.QtGui import (
    QFont,
    QFontMetricsF,
    QGuiApplication,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QAbstractSlider, QToolTip

from irstep.ir import Operation
from irstep_viewer.picture.content.labels import spare_name_tooltip
from irstep_viewer.picture.text.step_text import IrTextModel, TextLine, TextPosition
from irstep_viewer.picture.text.word_diff import word_diff
from irstep_viewer.picture.theme import SIGNS
from irstep_viewer.window import style
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.state.model import Model, Topic, op_of
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import button, column
from irstep_viewer.window.widgets.plain_text import plain_tip

_GUTTER = 26
_LINES_ABOVE = 2
_BAR_STEPS = 10_000
_QUICKLY_PRINTED = 400
_SYNTAX = re.compile(
    r"(?P<muted>^\s*(?:#\s|//|: \().*|\bloc\(.*|\bmetadata=.*)|(?P<matched_text>\"[^\"]*\")"
    r"|(?P<changed_text>%[\w.#$-]+)|(?P<effect>[@^][^\s(),:]+)"
)
_SCROLL_KEYS = {
    Qt.Key.Key_Down: (1, 0),
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_PageDown: (0, 1),
    Qt.Key.Key_PageUp: (0, -1),
}


class TextPanel(Panel):
    topics = Topic.CURSOR | Topic.SELECTION | Topic.VIEW

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.text = IrTextWidget(self.model)
        self._switch = button("", self.toggle_whole, "small")
        self._switch.setParent(self.text)
        self.setLayout(column(self.text))
        self.setFocusProxy(self.text)

    @property
    def is_deferred(self) -> bool:  # type: ignore[override]
        """Whether the step has so many ops or operands that printing it takes longer than a frame."""
        change, module = self.model.change, self.model.cursor.module
        return sum(map(len, change)) + sum(len(module.op(id).operands) for id in change.changed) > _QUICKLY_PRINTED

    def on_deferred(self) -> None:
        self.forget()  # or the last step's lines would pass for this one's
        self.text.viewport().update()

    def prepare(self) -> None:
        self.text.prepare()

    def toggle_whole(self) -> None:
        self.text.wants_whole = not self.text.wants_whole
        self.refresh(Topic.CURSOR | Topic.SELECTION)

    def refresh(self, changed: Topic) -> None:
        self.text.follow(changed)
        words = "Only the step" if self.text.wants_whole else "Whole text"
        if words != self._switch.text():
            self._switch.setText(words)
            self._switch.adjustSize()
        self._switch.setVisible(self.model.cursor.step is not None)
        self._place_switch()

    def forget(self) -> None:
        self.text.forget()

    def resizeEvent(self, event: object) -> None:
        self._place_switch()

    def _place_switch(self) -> None:
        """Put the button at the bottom right, where most steps leave room."""
        self._switch.move(self.width() - self._switch.width() - 16, self.height() - self._switch.height() - 14)


class IrTextWidget(QAbstractScrollArea):
    """A scrolling view of the IR text. Its position is an op rather than a line number, so it never counts lines."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.wants_whole = False
        self.lines: list[TextLine] = []
        """The lines on screen."""
        self._model = model
        self._text_model: IrTextModel | None = None
        self._top: TextPosition | None = None
        self._changes: list[TextLine] = []
        """The lines of the step, while only they are shown."""
        self._prepared: dict[int, tuple[IrTextModel, list[TextLine]]] = {}
        """The text and outline that were made for the next step, by its offset."""
        self._ops: list[Operation] = []
        self._graph: Operation | None = None
        self._unscrolled = 0.0
        self._font, self._struck = style.fonts()["code"], QFont(style.fonts()["code"])
        self._struck.setStrikeOut(True)
        self._metrics = QFontMetricsF(self._font)
        self._height = round(self._metrics.height()) + 5
        self.setAccessibleName("IR text")
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setProperty("role", "paper")
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        # Bars that came and went with each step would lay the panel out, and paint it, twice. An idle one is blank.
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.horizontalScrollBar().setSingleStep(40)
        self.verticalScrollBar().actionTriggered.connect(self._on_bar)

    def forget(self) -> None:
        self._text_model = self._top = self._graph = None
        self.lines, self._changes, self._ops, self._prepared = [], [], [], {}

    def prepare(self) -> None:
        text_model, changes = self._text_at_cursor()
        if changes:
            first = self._first_shown(changes)
            text_model.filled(changes[first : first + self._room() + 1])
        self._prepared = {self._model.cursor.offset: (text_model, changes)}

    def _text_at_cursor(self) -> tuple[IrTextModel, list[TextLine]]:
        cursor = self._model.cursor
        if cursor.offset in self._prepared:
            return self._prepared.pop(cursor.offset)
        text_model = IrTextModel(cursor, self._model.change)
        return text_model, text_model.outline()

    def follow(self, changed: Topic) -> None:
        model = self._model
        if Topic.CURSOR in changed or self._text_model is None:
            (self._text_model, changes), self._ops = self._text_at_cursor(), []
            self._changes = [] if self.wants_whole else changes
            if changes:
                self._scroll_to(changes[_first_change(changes)].op)
            elif self._top is None or not self._text_model.shows(self._top.piece):
                self._scroll_to_graph(model.shown_graph)
            if self._changes:
                self._set_bar(len(self._changes) - self._room(), self._room(), self._first_shown(self._changes))
        elif Topic.VIEW in changed and model.graph not in (None, self._graph):
            self._scroll_to_graph(model.shown_graph)
        self._graph = model.graph
        self._fill()
        if Topic.SELECTION in changed:
            self._reveal_selected()

    def scroll_lines(self, count: int) -> None:
        if self._changes:
            self.verticalScrollBar().setValue(self.verticalScrollBar().value() + count)
        elif self._text_model and self._top:
            self._top = self._text_model.scrolled(self._top, count)
            self._fill()

    def paintEvent(self, event: QPaintEvent) -> None:
        colors, width = style.colors(), self.viewport().width()
        selected = {op_of(node) for node in self._model.selected} if self.lines and self._model.selection else set()
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), colors["canvas"])
            for index, line in enumerate(self.lines):
                area = QRect(0, 3 + index * self._height, width, self._height)
                base = area.top() + (self._height - self._metrics.height()) / 2 + self._metrics.ascent()
                chosen = line.op is not None and line.op in selected
                fill = colors[f"{line.mark}_fill" if line.mark else "hover" if chosen else "canvas"]
                painter.fillRect(area, fill)
                self._draw_text(painter, line, base, width)
                painter.fillRect(QRect(0, area.top(), _GUTTER - 4, self._height), fill)
                if chosen:
                    painter.fillRect(QRect(0, area.top(), 4, self._height), colors["text"])
                if line.mark in SIGNS:
                    painter.setFont(self._font)
                    painter.setPen(colors[f"{line.mark}_text"])
                    painter.drawText(QPointF(11, base), SIGNS[line.mark])

    def resizeEvent(self, event: object) -> None:
        if self._changes:
            self._set_bar(len(self._changes) - self._room(), self._room(), self._first_shown(self._changes))
        was_seen = self._shows_selected()
        self._fill()
        if was_seen:
            self._reveal_selected()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        if self._changes:
            self._fill()
        self.viewport().update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if abs(event.angleDelta().x()) > abs(event.angleDelta().y()):
            super().wheelEvent(event)
            return
        self._unscrolled -= event.angleDelta().y() / 40
        whole_lines = int(self._unscrolled)
        self._unscrolled -= whole_lines
        self.scroll_lines(whole_lines)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if op := self._op_at(event.position().y()):
            self._model.visit(op.id)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            tip = spare_name_tooltip(op).strip() if (op := self._op_at(event.y())) else ""
            QToolTip.showText(event.globalPos(), tip and plain_tip(tip), self)
            return True
        return super().viewportEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _SCROLL_KEYS:
            count, pages = _SCROLL_KEYS[Qt.Key(event.key())]
            self.scroll_lines(count + pages * self._room())
        elif event.matches(QKeySequence.StandardKey.Copy):
            ops = [op for op in map(op_of, self._model.selected) if op]
            lines = self._text_model.filled(self._changes) if self._changes and self._text_model else self.lines
            shown = "\n".join(f"{SIGNS.get(line.mark, ' ')} {line.text}" for line in lines)
            QGuiApplication.clipboard().setText("".join(op.module.format.fill(op) for op in ops) or shown)
        else:
            super().keyPressEvent(event)

    def _op_at(self, y: float) -> Operation | None:
        index = int(y - 3) // self._height
        return self.lines[index].op if 0 <= index < len(self.lines) else None

    def _shows_selected(self) -> bool:
        """Whether the selected op is on screen. The last line does not count, since it may be cut off."""
        op = op_of(self._model.selected[-1]) if self.lines and self._model.selection else None
        return op is not None and any(line.op is op for line in self.lines[:-1])

    def _reveal_selected(self) -> None:
        if self._model.selection and not self._changes and not self._shows_selected():
            self._scroll_to(op_of(self._model.selected[-1]))
            self._fill()

    def _room(self) -> int:
        return max((self.viewport().height() - 3) // self._height, 1)

    def _first_shown(self, changes: list[TextLine]) -> int:
        """Where the view starts if not all lines fit: at the first change, or above it if the last still fits."""
        first = _first_change(changes)
        last = max((index for index, line in enumerate(changes) if line.mark), default=0)
        return min(first, max(last + 1 - self._room(), first - _LINES_ABOVE, 0))

    def _scroll_to_graph(self, graph: Operation) -> None:
        """Scroll to just above a graph's first op, since its header alone may fill the panel."""
        self._top = TextPosition(graph)
        self._scroll_to(next((block.first for block in graph.blocks), None))

    def _scroll_to(self, op: Operation | None) -> None:
        if op is not None and self._text_model is not None and self._text_model.shows(op):
            self._top = (
                TextPosition(op) if self._changes else self._text_model.scrolled(TextPosition(op), -_LINES_ABOVE)
            )

    def _fill(self) -> None:
        most = self._room() + 1
        if self._changes and self._text_model:
            first = self.verticalScrollBar().value()
            self.lines = self._text_model.filled(self._changes[first : first + most])
        elif self._text_model and self._top:
            self.lines = list(islice(self._text_model.lines_from(self._top), most))
            self._place_bar()
        widest = max((len(line.text) for line in self.lines), default=0) * self._metrics.horizontalAdvance("0")
        bar = self.horizontalScrollBar()
        bar.setRange(0, max(bar.value(), round(widest) + 2 * _GUTTER - self.viewport().width()))
        bar.setPageStep(self.viewport().width())
        self.viewport().update()

    def _place_bar(self) -> None:
        """Set the scroll bar approximately, from the line numbers that ops had in their file."""
        if not self.verticalScrollBar().isSliderDown():
            line = next((line.op.line for line in self.lines if line.op and line.op.line), 0)
            last = self._model.cursor.module.root
            while last.regions and last.blocks and (inner := last.blocks[-1].last):
                last = inner
            self._set_bar(_BAR_STEPS, _BAR_STEPS // 20, _BAR_STEPS * line // max(last.line, line, 1))

    def _set_bar(self, most: int, page: int, value: int) -> None:
        bar = self.verticalScrollBar()
        bar.setRange(0, max(most, 0))
        bar.setPageStep(page)
        bar.setValue(value)

    def _on_bar(self, action: int) -> None:
        if self._changes or self._text_model is None:
            return
        actions = QAbstractSlider.SliderAction
        if action in (actions.SliderPageStepAdd.value, actions.SliderPageStepSub.value):
            self.scroll_lines(self._room() if action == actions.SliderPageStepAdd.value else -self._room())
        else:
            self._ops = self._ops or list(self._model.cursor.module.root.walk())
            self._top = TextPosition(
                self._ops[(len(self._ops) - 1) * self.verticalScrollBar().sliderPosition() // _BAR_STEPS]
            )
            self._fill()

    def _draw_text(self, painter: QPainter, line: TextLine, base: float, width: int) -> None:
        colors, x = style.colors(), float(_GUTTER - self.horizontalScrollBar().value())
        for text, color in _spans(line, is_context=bool(self._changes) and not line.mark):
            text = text.replace("\t", "    ")
            painter.setFont(self._struck if color == "erased" else self._font)
            painter.setPen(colors[color])
            painter.drawText(QPointF(x, base), text)
            x += self._metrics.horizontalAdvance(text)
            if x > width:
                break


def _first_change(lines: list[TextLine]) -> int:
    """The index of the first line that is more than matched, or else of the first that is matched.

    A function's header comes after the lines inside it, since it changes whenever its blocks do.
    """

    def rank(index: int) -> tuple[bool, bool, bool]:
        mark, op = lines[index].mark, lines[index].op
        return not mark, mark == "matched", mark == "changed" and op is not None and op.meaning.function

    return min(range(len(lines)), key=rank)


def _spans(line: TextLine, is_context: bool) -> list[tuple[str, str]]:
    """Pieces of the line with the names of their colours."""
    if line.old is not None and line.old != line.text:
        return [(text, mark or "text") for text, mark in word_diff(line.old, line.text)]
    if is_context:
        return [(line.text, "muted")]
    if line.mark == "erased":
        return [(line.text, "erased_text")]
    spans, done = [], 0
    for found in _SYNTAX.finditer(line.text):
        spans += [(line.text[done : found.start()], "text"), (found[0], found.lastgroup or "text")]
        done = found.end()
    return [*spans, (line.text[done:], "text")]
