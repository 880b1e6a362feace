"""The dialog that chooses passes and puts them in order."""

from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QDialog, QListWidget, QWidget
from shiboken6 import isValid

from irstep.rewrite import Options
from irstep.textutil import counted
from irstep_viewer.window.state.actions import snapshot_at
from irstep_viewer.window.state.captions import sentence
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import button, chooser, column, label, row
from irstep_viewer.window.worker.tasks import PassEntry, list_passes

_ORDERS = ("operands-first", "results-first")


class PassDialog(QDialog):
    def __init__(self, session: Session, parent: QWidget, new_rules: str | None = None) -> None:
        """`new_rules` is a rules file whose passes are added to the list."""
        super().__init__(parent)
        self.setWindowTitle("Run passes")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        run = session.model.run
        assert run is not None
        self._session, self._entries = session, dict[str, PassEntry]()
        self._new_rules = new_rules and str(Path(new_rules).absolute())
        rule_files = tuple(dict.fromkeys(filter(None, [new_rules, *run.job.rule_files])))
        self._job = replace(run.job, rule_files=rule_files)
        if run.plan.history is not None:
            self._job = replace(self._job, snapshot=snapshot_at(run.cursor))
        self.available, self.chosen = QListWidget(), QListWidget()
        self.available.setAccessibleName("Available passes")
        self.chosen.setAccessibleName("Passes to run")
        self.chosen.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.chosen.addItems(list(run.job.passes))
        self.about = label("Looking for passes…", "muted", wrap=True)
        self.about.setMinimumHeight(36)
        self.about.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.order = chooser("Visiting order", [order.replace("-", " ") for order in _ORDERS])
        self.order.setCurrentIndex(_ORDERS.index(run.job.options.order))
        own = run.module.format.release(run.module)
        self.release = chooser("Release", [f"as the dump's syntax ({own})", *run.module.format.releases])
        self.release.setCurrentText(run.job.options.release or "")
        self.run_button = button("Run", self.accept, "primary")
        self._lay_out(has_releases=own is not None)
        self.available.itemDoubleClicked.connect(lambda: self.add())
        self.chosen.itemDoubleClicked.connect(lambda: self.remove())
        for passes in (self.available, self.chosen):
            passes.currentTextChanged.connect(self._describe)
        self.accepted.connect(self._run)
        session.run_task("Listing passes", list_passes, rule_files, then=self._show_passes, fail=self._show_error)

    def add(self) -> None:
        if item := self.available.currentItem():
            self.chosen.addItem(item.text())
            self.chosen.setCurrentRow(self.chosen.count() - 1)

    def remove(self) -> None:
        self.chosen.takeItem(self.chosen.currentRow())

    def shift(self, by: int) -> None:
        at = self.chosen.currentRow()
        if at >= 0 and 0 <= at + by < self.chosen.count():
            self.chosen.insertItem(at + by, self.chosen.takeItem(at))
            self.chosen.setCurrentRow(at + by)

    def _lay_out(self, has_releases: bool) -> None:
        moves = {
            "Add →": (self.add, "Alt+Right"),
            "← Remove": (self.remove, "Alt+Left"),
            "Move up": (lambda: self.shift(-1), "Alt+Up"),
            "Move down": (lambda: self.shift(1), "Alt+Down"),
        }
        buttons = []
        for words, (action, key) in moves.items():
            buttons.append(button(words, action))
            buttons[-1].setShortcut(key)
            buttons[-1].setToolTip(key)
        lists = row(
            column(label("AVAILABLE", "heading"), self.available, spacing=6),
            column(None, *buttons, None, spacing=6),
            column(label("TO RUN, IN ORDER", "heading"), self.chosen, spacing=6),
            spacing=12,
        )
        releases = [label("Rules of release"), self.release] if has_releases else []
        start = label(f"From the snapshot {self._job.snapshot}"[:80] if self._job.snapshot else "", "muted")
        settings = row(label("Visit"), self.order, *releases, None)
        ending = row(start, None, button("Cancel", self.reject), self.run_button)
        self.setLayout(column((lists, 1), self.about, settings, ending, spacing=12, margins=(18, 16, 18, 16)))
        self.run_button.setDefault(True)
        self.available.setFocus()
        self.resize(760, 480)

    def _show_passes(self, entries: list[PassEntry]) -> None:
        if not isValid(self):
            return
        if self._new_rules and (new := [entry.name for entry in entries if self._new_rules in entry.files]):
            self.chosen.clear()
            self.chosen.addItems(new)
        self._entries = {entry.name: entry for entry in entries}
        self.available.addItems(list(self._entries))
        self.available.setCurrentRow(0)

    def _show_error(self, error: str) -> None:
        if isValid(self):
            self.reject()
        self._session.show_error(error)

    def _describe(self, name: str) -> None:
        if entry := self._entries.get(name):
            self.about.setText(f"{sentence(entry.summary)} It has {counted(entry.rules, 'rule')}.".strip())

    def _run(self) -> None:
        """Run the chosen passes, or the highlighted one if none is chosen yet."""
        if not self.chosen.count() and not self._job.passes:
            self.add()
        names = tuple(self.chosen.item(index).text() for index in range(self.chosen.count()))
        release = self.release.currentText() if self.release.currentIndex() else None
        options = Options(order="results-first" if self.order.currentIndex() else "operands-first", release=release)
        self._session.open(replace(self._job, passes=names, options=options))
