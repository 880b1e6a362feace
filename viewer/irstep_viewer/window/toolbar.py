"""The toolbar: open, run, step, find and export."""

from collections.abc import Mapping

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QSlider, QToolBar, QWidget

from irstep.ir.dumps import Series
from irstep_viewer.window.find import FindBox
from irstep_viewer.window.player import Player
from irstep_viewer.window.state.model import Model, Topic
from irstep_viewer.window.widgets.controls import ElidedLabel, action_button, row, segments
from irstep_viewer.window.widgets.icons import draw_icon

_STEPPING = ("first", "previous", "play", "next", "last")


class Toolbar(QToolBar):
    def __init__(self, model: Model, actions: Mapping[str, QAction], player: Player, find: FindBox) -> None:
        super().__init__("Toolbar", movable=False)
        self.setObjectName("Toolbar")
        self._model, self._actions, self._player = model, actions, player
        self.toggleViewAction().setVisible(False)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setAccessibleName("Step")
        self.slider.setMinimumWidth(90)
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.valueChanged.connect(model.seek)
        self.place = ElidedLabel("muted")
        bar = QWidget()
        opener = row(action_button(actions["open"]), action_button(actions["passes"]), spacing=6)
        stepping = segments(*(actions[name] for name in _STEPPING))
        ending = row((find, 1), action_button(actions["export"]), spacing=6)
        bar.setLayout(
            row(opener, stepping, (self.slider, 2), self.place, (ending, 1), spacing=12, margins=(8, 3, 8, 5))
        )
        self.addWidget(bar)
        self.setIconSize(QSize(16, 16))
        player.changed.connect(self.draw_icons)
        model.observe(Topic.CURSOR | Topic.TRACE, self._refresh)

    def draw_icons(self) -> None:
        for name in _STEPPING:
            self._actions[name].setIcon(draw_icon("pause" if name == "play" and self._player.playing else name))
            self._actions[name].setIconVisibleInMenu(False)

    def _refresh(self, changed: Topic) -> None:
        run = self._model.run
        number, total = (self._model.steps_behind, len(run.trace.steps)) if run else (0, 0)
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, total)
            self.slider.setPageStep(max(total // 20, 1))
            self.slider.setValue(number)
        self.slider.setEnabled(total > 0)
        more = "+" if run and run.busy and not run.is_traced else ""
        place = f"Step {number:,} of {total:,}{more}" if total else "No steps"
        if run and self._model.is_on_pass and (record := run.cursor.current_pass):
            if isinstance(series := run.plan.history, Series):  # its passes are known before they are compared
                listed, more = [dumped.listed for dumped in series.passes], ""
            else:
                listed = [each.start.listed for each in run.trace.passes]
            nth = sum(listed[: run.passes_before + record.index + 1])
            place = f"Pass {nth:,} of {sum(listed):,}{more}" if record.start.listed else "Between passes"
        self.place.set_text(place)
        widths = map(self.fontMetrics().horizontalAdvance, (place, f"Step {total:,} of {total:,}+"))
        self.place.setFixedWidth(max(widths) + 2)
