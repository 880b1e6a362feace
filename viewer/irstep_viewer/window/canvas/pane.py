"""The central pane: the canvas or the text view, and their header, connected to the model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStackedWidget, QWidget

from irstep.ir import Operation
from irstep_viewer.collector import collect_young
from irstep_viewer.picture.overview.choices import Colouring, LayerFold
from irstep_viewer.picture.scene import SIDES
from irstep_viewer.picture.theme import LIGHT, Theme
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.canvas import Canvas
from irstep_viewer.window.canvas.overview import OverviewLink
from irstep_viewer.window.state.captions import caption, context, graph_name
from irstep_viewer.window.state.far_rows import FarRows
from irstep_viewer.window.state.model import Model, Topic
from irstep_viewer.window.widgets.controls import ElidedLabel, action_button, button, column, row
from irstep_viewer.window.widgets.view_switch import MenuButton, Switch

if TYPE_CHECKING:
    from irstep_viewer.window.canvas.text_canvas import TextCanvas

_SHOWN_CALLERS = 3
_LONGEST_BREADCRUMB = 28
_ROOM_FOR_TITLE = 280
_LEAST_WIDTH = 340


class CanvasPane(QWidget):
    painted = Signal()
    """Emitted when the requested picture is completely on screen."""
    text_shown = Signal(bool)
    """Emitted when the text view takes the place of the canvas, or gives it back."""
    text_menu_requested = Signal(object, QPoint)

    def __init__(self, model: Model, actions: Mapping[str, QAction], far_rows: Callable[[], FarRows | None]) -> None:
        super().__init__()
        self.setProperty("role", "paper")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._model, self._canvas_kind, self._far_rows = model, model.view_kind, far_rows
        self.canvas = Canvas()
        self.text: TextCanvas | None = None
        """The text view, once it has been shown."""
        self._theme = LIGHT
        self._views = QStackedWidget()
        self._views.addWidget(self.canvas)
        self.title, self.sentence, self.graph = (
            ElidedLabel("title"),
            ElidedLabel("muted", lines=2),
            ElidedLabel("strong"),
        )
        self._back = action_button(actions["back"])
        self._crumbs = row(spacing=0)
        self._callers: tuple[Operation, ...] = ()
        self._trail = QWidget(visible=False)
        self._trail.setLayout(row(self._crumbs, (self.graph, 1), spacing=2))
        self.sides = Switch("Side of the step", [actions[side] for side in SIDES])
        self.kinds = Switch("View", [actions[kind.name.lower()] for kind in ViewKind], "View: ")
        self.colours = MenuButton("Colour boxes by", [actions[c.name] for c in Colouring], "Colour: ", "small")
        self._overview = OverviewLink(model, self.canvas)
        top = row(self._back, (self.title, 1), self.sides, self.kinds, spacing=10)
        header = column(self._trail, top, row((self.sentence, 1), self.colours), spacing=2)
        header.setContentsMargins(16, 6, 14, 2)
        self.setLayout(column(header, (self._views, 1)))
        self.setFocusProxy(self.canvas)
        self.canvas.painted.connect(lambda: self.painted.emit() if self.shown is self.canvas else None)
        self.canvas.callee_opened.connect(lambda id: model.open_graph(model.cursor.module.op(id), as_callee=True))
        self.canvas.chip_followed.connect(self._follow_chip)
        model.read_pass_texts = lambda cursor, record: self._text_view().read_on_the_way(cursor, record)
        model.observe(Topic.ALL & ~(Topic.WORK | Topic.NOTICE) | Topic.REVEAL, self._refresh)

    @property
    def shown(self) -> Canvas | TextCanvas:
        """The widget that shows the current view."""
        return self.text if self.text and self._views.currentWidget() is self.text else self.canvas

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.canvas.set_theme(theme)
        if self.text:
            self.text.set_theme(theme)

    def toggle_fold(self) -> None:
        """Fold or unfold the selected node; in the text view, the unchanged lines."""
        if self.text and self.shown is self.text:
            self.text.toggle_folds()
        elif self._model.view_kind is ViewKind.OVERVIEW and (frame := self._model.layer_choices.selected_frame):
            self.canvas.layer_toggled.emit(LayerFold(frame, True))
        elif self._model.selection:
            self.canvas.toggle_fold(self._model.selection[-1])

    def resizeEvent(self, event: object) -> None:
        """Where the title would be squeezed, the views and then the sides become menus.

        The room that the text view gains from hidden panels does not count, so the switch keeps its form there.
        """
        room = self.width() - _ROOM_FOR_TITLE - self.sides.width_when(False)
        self.kinds.show_prefix(room > 0)
        if (is_tight := room < self.kinds.width_when(False)) or self.shown is self.canvas:
            self.kinds.set_compact(is_tight)
        self.sides.set_compact(room < self.kinds.width_when(True))

    def minimumSizeHint(self) -> QSize:
        return QSize(_LEAST_WIDTH, super().minimumSizeHint().height())

    def _refresh(self, changed: Topic) -> None:
        model, canvas = self._model, self.canvas
        if Topic.RUN in changed:
            canvas.clear()
            if self.text:
                self.text.clear()
        is_text = model.run is not None and model.view_kind is ViewKind.TEXT
        if is_text != (self.shown is self.text):
            self._switch_to(self._text_view() if is_text else canvas)
            changed |= Topic.CURSOR | Topic.SELECTION | Topic.OVERLAY | Topic.HITS
        if model.run is None:
            self._show_callers(())
            self._back.hide()
            return
        self._refresh_header()
        if is_text:
            self._refresh_text(self._text_view(), changed)
        else:
            self._refresh_canvas(changed)

    def _text_view(self) -> TextCanvas:
        if self.text is None:
            from irstep_viewer.window.canvas.text_canvas import TextCanvas

            self.text = text = TextCanvas()
            text.set_theme(self._theme)
            text.selected.connect(self._model.select)
            text.step_chosen.connect(self._model.show_step)
            text.menu_requested.connect(self.text_menu_requested)
            text.painted.connect(self.painted)
            text.painted.connect(collect_young)
            self._views.addWidget(text)
        return self.text

    def _switch_to(self, widget: QWidget) -> None:
        self._views.setCurrentWidget(widget)
        self.setFocusProxy(widget)
        self.text_shown.emit(widget is self.text)

    def _refresh_text(self, text: TextCanvas, changed: Topic) -> None:
        model = self._model
        if changed & (Topic.CURSOR | Topic.VIEW):
            text.far_rows = self._far_rows()
            text.display(model.cursor, model.side)
        if Topic.CURSOR in changed:
            text.show_step(list(chain(*model.change)))
        if changed & (Topic.CURSOR | Topic.SELECTION):
            text.set_selection(model.selection)
        if Topic.REVEAL in changed and model.selection:
            text.reveal(model.selection[-1])
        elif Topic.CURSOR in changed and model.is_on_pass and model.selection:
            text.reveal(model.selection[-1], only_if_changed=True)
        text.set_marks(model.hits, [point.subject for point in model.breakpoints if isinstance(point.subject, int)])

    def _refresh_canvas(self, changed: Topic) -> None:
        model, canvas = self._model, self.canvas
        if Topic.OVERLAY in changed:
            canvas.set_overlay(model.annotation.overlay if model.annotation else None)
        is_overview = model.view_kind is ViewKind.OVERVIEW
        if is_overview and Topic.REVEAL in changed and model.selection and model.layer is None:
            self._overview.open_around(model.selection[-1])
        if model.view_kind is not self._canvas_kind and not is_overview and model.cursor.step is None:
            changed |= Topic.REVEAL  # another view of the same IR opens on the selection
        self._canvas_kind = model.view_kind
        if changed & (Topic.CURSOR | Topic.VIEW | Topic.REVEAL):
            graph = model.graph if model.graph and model.graph.alive else None
            canvas.display(
                model.cursor,
                graph,
                kind=model.view_kind,
                side=model.side,
                layers=model.layer_choices if is_overview else None,
            )
        if Topic.SELECTION in changed:
            canvas.set_selection(model.selection)
        if Topic.REVEAL in changed and model.selection:
            canvas.reveal(model.selection[-1])
        if Topic.HITS in changed:
            canvas.set_hits(model.hits)

    def _refresh_header(self) -> None:
        model = self._model
        is_overview = model.view_kind is ViewKind.OVERVIEW
        title, sentence = caption(model)
        self.title.set_text(title, context(model))
        if is_overview and not (model.cursor.offset or model.annotation):
            sentence = sentence.replace(". ", ". Double-click a box to open it. ", 1)
        self.sentence.set_text(sentence)
        if model.callers:
            self.graph.set_text(graph_name(model.shown_graph))
        self.sides.setVisible(model.cursor.step is not None or (self.shown is self.text and model.cursor.offset > 0))
        self.colours.setVisible(is_overview)
        self._back.setVisible(model.can_go_back)
        self._show_callers(model.callers[-_SHOWN_CALLERS:])

    def _follow_chip(self, origin: int, target: int) -> None:
        self._model.select([origin])
        self._model.visit(target)

    def _show_callers(self, callers: tuple[Operation, ...]) -> None:
        if callers == self._callers:
            return
        self._callers = callers
        self._trail.setVisible(bool(callers))
        while (item := self._crumbs.takeAt(0)) and (crumb := item.widget()):
            crumb.hide()
            crumb.deleteLater()
        for graph in callers:
            name = graph_name(graph)
            short = name if len(name) <= _LONGEST_BREADCRUMB else f"{name[:_LONGEST_BREADCRUMB]}…"
            self._crumbs.addWidget(button(f"{short}  ›", partial(self._model.open_graph, graph), "link"))
