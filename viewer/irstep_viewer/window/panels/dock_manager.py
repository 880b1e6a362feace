"""The list of panels, and their arrangement in docks."""

from collections.abc import Iterable, Iterator

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtWidgets import QMainWindow, QTabBar, QTabWidget

from irstep.trace import Finding
from irstep_viewer.window.panels.dock import Dock
from irstep_viewer.window.state.job_run import all_problems
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session

_Area = Qt.DockWidgetArea
_ABOVE_THE_TEXT = 700
_FEW_LINES = 84
_PANELS = {
    _Area.LeftDockWidgetArea: {
        "Steps": "steps:StepsPanel",
        "Layers": "layers:LayersPanel",
        "Graphs": "graphs:GraphsPanel",
        "What fired": "fired:FiredPanel",
    },
    _Area.RightDockWidgetArea: {
        "Rule": "rule:RulePanel",
        "Node": "node:NodePanel",
        "History": "history:HistoryPanel",
        "Why not?": "why_not:WhyNotPanel",
    },
    _Area.BottomDockWidgetArea: {"IR text": "ir_text:TextPanel", "Problems": "problems:ProblemsPanel"},
}


class DockManager:
    def __init__(self, session: Session, window: QMainWindow) -> None:
        self._model, self._window = session.model, window
        self._hidden_state: QByteArray | None = None
        self._has_made_room = False
        self.by_title = {
            title: Dock(title, panel, session, window) for panels in _PANELS.values() for title, panel in panels.items()
        }
        window.setDockOptions(window.dockOptions() | QMainWindow.DockOption.GroupedDragging)
        window.setTabPosition(_Area.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        window.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        self.reset()
        settled = QTimer(window, singleShot=True, interval=0)
        for dock in self.by_title.values():
            settled.timeout.connect(dock.fit_title)
            for moved in (dock.visibilityChanged, dock.dockLocationChanged, dock.topLevelChanged):
                moved.connect(lambda *_: settled.start())
        settled.timeout.connect(self._keep_tabs_readable)
        session.model.observe(Topic.TRACE, self._count_problems)

    @property
    def state(self) -> QByteArray:
        """The arrangement to save. While the panels are hidden, it is the one from before."""
        return self._window.saveState() if self._hidden_state is None else self._hidden_state

    def reset(self) -> None:
        window, self._hidden_state, self._has_made_room = self._window, None, False
        for area, panels in _PANELS.items():
            first, *others = docks = [self.by_title[title] for title in panels]
            for dock in docks:
                dock.setFloating(False)
                window.addDockWidget(area, dock)
                dock.show()
            for dock in others:
                window.tabifyDockWidget(first, dock)
            first.raise_()
        sides = [self.by_title["Steps"], self.by_title["Rule"]]
        widths = [max(window.width() * 22 // 100, 280), max(window.width() * 23 // 100, 300)]
        window.resizeDocks(
            sides, [min(width, window.width() * 27 // 100) for width in widths], Qt.Orientation.Horizontal
        )
        # On a short screen the canvas comes first: a step is tall, and must stay readable.
        below = min(window.height() * 21 // 100, max(window.height() - _ABOVE_THE_TEXT, _FEW_LINES))
        window.resizeDocks([self.by_title["IR text"]], [below], Qt.Orientation.Vertical)

    def make_room(self, is_wanted: bool) -> None:
        """For two columns of text, hide the Rule and IR text panels with their tabs; and show them again after."""
        idle = [dock for dock in (self.by_title["Rule"], self.by_title["IR text"]) if dock.is_on_screen]
        if is_wanted and self._hidden_state is None and idle:
            self._hidden_state, self._has_made_room = self._window.saveState(), True
            for dock in [other for top in idle for other in (top, *self._window.tabifiedDockWidgets(top))]:
                dock.hide()
        elif not is_wanted and self._has_made_room:
            self.set_shown(True)

    def set_shown(self, shown: bool) -> None:
        if self._has_made_room and not shown:
            self.set_shown(True)
        self._has_made_room = False
        if shown and self._hidden_state is not None:
            state, self._hidden_state = self._hidden_state, None
            # Qt leaves old tab bars floating over the restored panels. It shows again those that it needs.
            for bar in self._tab_bars():
                bar.hide()
            self._window.restoreState(state)
        elif not shown and self._hidden_state is None:
            self._hidden_state = self._window.saveState()
            for dock in self.by_title.values():
                dock.hide()

    def refresh(self) -> None:
        """Bring the panels that are on screen up to date now."""
        for dock in self.by_title.values():
            dock.refresh()

    def prepare(self) -> Iterator[None]:
        """Let the panels on screen prepare for the step at the cursor, one at a time."""
        for dock in self.by_title.values():
            dock.prepare()
            yield

    def hold(self, is_held: bool) -> None:
        """Leave the panels as they are for now, or fill them again."""
        for dock in self.by_title.values():
            dock.is_held = is_held
        self.refresh()

    def flip(self) -> None:
        self.set_shown(self._hidden_state is not None)

    def _tab_bars(self) -> Iterable[QTabBar]:
        return self._window.findChildren(QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly)

    def _keep_tabs_readable(self) -> None:
        """Let tabs scroll where a panel is narrow. Qt would cut each title down to a letter."""
        for bar in self._tab_bars():
            bar.setElideMode(Qt.TextElideMode.ElideNone)

    def _count_problems(self, changed: Topic) -> None:
        found = all_problems(self._model.run) if self._model.run else []
        count = sum(problem.checked if isinstance(problem, Finding) else 1 for problem in found)
        self.by_title["Problems"].setWindowTitle(f"Problems ({count:,})" if count else "Problems")
