"""The main window, which connects the panels, canvas and menus to one session."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QIcon
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget

from irstep_assets import ICON
from irstep_viewer.collector import free_unused
from irstep_viewer.picture.theme import DARK, LIGHT, THEMES, Theme
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window import style
from irstep_viewer.window.canvas.pane import CanvasPane
from irstep_viewer.window.file_watcher import FileWatcher
from irstep_viewer.window.find import FindBox
from irstep_viewer.window.menus import Menus
from irstep_viewer.window.opener import Opener
from irstep_viewer.window.panels.dock_manager import DockManager
from irstep_viewer.window.player import Player
from irstep_viewer.window.preferences import Preferences
from irstep_viewer.window.state.breakpoints import breakpoint_menu_item, node_breakpoints
from irstep_viewer.window.state.jobs import title_of
from irstep_viewer.window.state.model import Topic, op_of
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.status import NoticeBar, StatusBar
from irstep_viewer.window.toolbar import Toolbar
from irstep_viewer.window.warm_up import WarmUp
from irstep_viewer.window.widgets.controls import column
from irstep_viewer.window.widgets.plain_text import pop_up
from irstep_viewer.window.widgets.row import MenuItem

if TYPE_CHECKING:
    from irstep_viewer.window.comparison_page import ComparisonPage
    from irstep_viewer.window.exporter import Exporter
    from irstep_viewer.window.welcome import Welcome

_IDLE_MS = 2_000
"""How long the user must pause before a closed run is freed, which takes a full garbage collection."""
_PICTURE_FIRST_MS = 150


class MainWindow(QMainWindow):
    _woken = Signal()
    _theme_changed = Signal(object)

    def __init__(self, session: Session, saves_preferences: bool = True) -> None:
        """Without `saves_preferences`, the window starts in the default layout and stores no settings."""
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowIcon(QIcon(str(ICON)))
        self.session, self.model, self.preferences = session, session.model, Preferences()
        self.theme_choice = self.preferences.theme
        self._saves_preferences = saves_preferences
        style.apply(self.theme)
        self.resize(
            self.screen().availableSize().boundedTo(style.WINDOW_SIZE) if saves_preferences else style.WINDOW_SIZE
        )
        self.opener, self.player, self.find_box = Opener(session, self), Player(self.model, self), FindBox(self.model)
        self.notices, self.status = NoticeBar(session), StatusBar(session)
        self._pages = QStackedWidget()
        centre = QWidget()
        centre.setLayout(column(self.notices, (self._pages, 1)))
        self.setCentralWidget(centre)
        self.setStatusBar(self.status)
        self.docks = DockManager(session, self)
        self.menus = Menus(self)
        self.pane = CanvasPane(self.model, self.menus.actions, lambda: session.far_rows)
        self.toolbar = Toolbar(self.model, self.menus.actions, self.player, self.find_box)
        self._pages.addWidget(self.pane)
        self.addToolBar(self.toolbar)
        if saves_preferences:
            self.preferences.restore_arrangement(self)
        self._watcher, self._warm_up = FileWatcher(session, self), WarmUp(self.model, self)
        self._page: QWidget | None = None
        self.pane.canvas.menu_requested.connect(self._show_node_menu)
        self.pane.text_menu_requested.connect(self._show_node_menu)
        self.pane.canvas.prepare_between_keys(self.docks.prepare)
        self.pane.text_shown.connect(self.docks.make_room)
        self.find_box.accepted.connect(self.pane.setFocus)
        self.pane.canvas.selected.connect(self._show_selected)
        self.model.observe(Topic.SELECTION, self._follow_selection)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self._apply_theme()
        self.model.observe(Topic.ALL, lambda changed: self.menus.refresh())
        self.model.observe(Topic.RUN | Topic.WORK, self._follow_run)
        self._has_run = False
        self._free_timer = QTimer(self, singleShot=True, interval=_IDLE_MS)
        self._free_timer.timeout.connect(free_unused)
        self.model.observe(Topic.ALL, self._free_when_idle)
        self._posted_timer = QTimer(self, singleShot=True, interval=0)
        self._posted_timer.timeout.connect(self._process_posted)
        self._woken.connect(self._posted_timer.start, Qt.ConnectionType.QueuedConnection)
        session.wake = self._woken.emit
        self.model.emit_changed(Topic.ALL)
        self._posted_timer.start()

    @property
    def theme(self) -> Theme:
        system = DARK if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
        return THEMES.get(self.theme_choice, system)

    @cached_property
    def welcome(self) -> Welcome:
        from irstep_viewer.window.welcome import Welcome

        page = Welcome(self.menus.actions, self.session.open)
        self._pages.addWidget(page)
        return page

    @cached_property
    def comparison_page(self) -> ComparisonPage:
        from irstep_viewer.window.comparison_page import ComparisonPage

        page = ComparisonPage(self.session)
        page.text.set_theme(self.theme)
        self._theme_changed.connect(page.text.set_theme)
        self._pages.addWidget(page)
        page.refresh()
        return page

    def exporter(self) -> Exporter:
        from irstep_viewer.window.exporter import Exporter

        return Exporter(self.session, self, self.theme)

    def choose_theme(self, name: str) -> None:
        self.theme_choice = self.preferences.theme = name
        self._apply_theme()

    def show_picture_first(self) -> None:
        """Fill the panels only after the first picture, or after a short wait for it. They are slow to make."""

        def wait_briefly(changed: Topic) -> None:
            if self.model.run is not None:
                timer.start(_PICTURE_FIRST_MS)

        timer = QTimer(self, singleShot=True)
        timer.timeout.connect(lambda: self.docks.hold(False), Qt.ConnectionType.SingleShotConnection)
        self.pane.painted.connect(lambda: timer.start(0), Qt.ConnectionType.SingleShotConnection)
        self.model.observe(Topic.RUN, wait_briefly)
        self.docks.hold(True)

    def show_panel(self, panel: str, focus: bool = False) -> None:
        self.docks.set_shown(True)
        self.docks.by_title[panel].show_panel(focus)

    def flip_text(self) -> None:
        from irstep_viewer.window.panels.ir_text import TextPanel

        self.show_panel("IR text")
        panel = self.docks.by_title["IR text"].panel
        assert isinstance(panel, TextPanel)
        panel.toggle_whole()

    def escape(self) -> None:
        """Handle Esc: leave the Find box, or else cancel running work, or else clear the selection and marks."""
        if self.focusWidget() is self.find_box:
            self.find_box.clear()
            self.pane.setFocus()
        elif self.session.activity:
            self.session.cancel()
        else:
            self.player.pause()
            self.model.notify(None)
            self.model.set_annotation(None)
            self.model.select(())
            self.find_box.clear()

    def close_soon(self) -> None:
        """Close the window from the event loop. This is safe to call in a signal handler."""
        QTimer.singleShot(0, self.close)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(event.mimeData().hasUrls() or event.mimeData().hasText())

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(self.opener.take(event.mimeData()))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._saves_preferences:
            self.preferences.save_arrangement(self, self.docks.state)
        self.hide()
        self.session.close()
        self.pane.canvas.shutdown()

    def _process_posted(self) -> None:
        if self.session.process_posted():
            self._posted_timer.start()

    def _free_when_idle(self, changed: Topic) -> None:
        if self._free_timer.isActive() or (Topic.RUN in changed and self._has_run):
            self._free_timer.start()
        self._has_run = self.model.run is not None

    def _apply_theme(self) -> None:
        style.apply(self.theme)
        self.pane.set_theme(self.theme)
        self.toolbar.draw_icons()
        self._theme_changed.emit(self.theme)

    def _follow_run(self, changed: Topic) -> None:
        run = self.model.run
        comparison = self.session.comparison if self.session.shows_comparison else None
        title = comparison.title if comparison else title_of(run.job) if run else ""
        self.setWindowTitle(f"{title} – irstep" if title else "irstep")
        if Topic.RUN in changed:
            self.find_box.setEnabled(run is not None)
            if run is not None and self._saves_preferences:
                self.preferences.remember(run.job)
        if not self.session.closed:
            is_empty = run is None and self.session.incoming is None
            self._show_page(self.comparison_page if comparison else self.welcome if is_empty else self.pane)
        if Topic.RUN in changed and run is not None:
            self._raise_left_panel(bool(run.job.passes or run.expected_passes or run.trace.steps))
            self.docks.refresh()

    def _show_page(self, page: QWidget) -> None:
        if page is self._page:
            return
        self._page = page
        self.docks.set_shown(page is self.pane)
        self.toolbar.setVisible(page is self.pane)
        self._pages.setCurrentWidget(page)
        page.setFocus()
        if page is self.pane:
            self.docks.make_room(self.pane.shown is self.pane.text)
        elif self.session.shows_comparison:
            self.player.pause()
            if (job := self.session.last_job) and job.against and self._saves_preferences:
                self.preferences.remember(job)
        else:
            self.welcome.show_recent(self.preferences.recent())

    def _raise_left_panel(self, has_steps: bool) -> None:
        """Show the Layers panel for a model that has no steps, and the Steps panel again once there are some."""
        steps, layers = self.docks.by_title["Steps"], self.docks.by_title["Layers"]
        if not has_steps and self.model.view_kind is ViewKind.OVERVIEW and not layers.isHidden():
            layers.raise_()
        elif layers.is_on_screen and not steps.isHidden():
            steps.raise_()

    def _follow_selection(self, changed: Topic) -> None:
        self._show_selected(self.model.layer or (self.model.selection if Topic.REVEAL in changed else ()))

    def _show_selected(self, ids: Sequence[object]) -> None:
        """Show the Node panel in place of the Rule panel, which is empty where there is no step."""
        if ids and self.model.cursor.step is None and self.docks.by_title["Rule"].is_on_screen:
            self.show_panel("Node")

    def _show_node_menu(self, id: int | None, at: QPoint) -> None:
        model, actions = self.model, self.menus.actions
        if model.run is None:
            return
        choices: list[MenuItem] = []
        if id is not None:
            if id not in model.selection:
                model.select([id])
            op = op_of(model.selected[-1])
            why = "Why are these two not fused?" if len(model.selection) == 2 else "Why not here?"
            choices += [
                (why, partial(self.show_panel, "Why not?")),
                ("Operands and uses", partial(self.show_panel, "Node")),
            ]
            choices += [("History", partial(self.show_panel, "History"))]
            choices += [breakpoint_menu_item(model, point) for point in node_breakpoints(model)]
            choices += [("Fold or unfold", actions["fold"].trigger)]
            if op is not None:
                choices += [("Copy its text", partial(QGuiApplication.clipboard().setText, op.module.format.fill(op)))]
        choices += [
            (actions[name].text().replace("&", ""), actions[name].trigger) for name in ("fit", "copy", "export")
        ]
        pop_up(self, choices, at)
