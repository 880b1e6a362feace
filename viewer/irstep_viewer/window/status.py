"""The status bar, with the progress of work, and the line for notices and errors."""

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QStatusBar, QWidget

from irstep.textutil import counted
from irstep_viewer.window.state.captions import check_summary, graph_name
from irstep_viewer.window.state.job_run import Phase
from irstep_viewer.window.state.jobs import title_of
from irstep_viewer.window.state.model import Notice, Topic
from irstep_viewer.window.state.notices import persistent_notices
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import ElidedLabel, button, column, label, row

_QUIET_MS = 150
_BRIEF_MS = 5_000
_LONGEST_NOTICE = 500


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session, self._checks = session, ""
        self.summary = ElidedLabel("status")
        self.activity = label(role="status")
        self._progress = QProgressBar(textVisible=False)
        self._progress.setFixedWidth(120)
        self.cancel = button("Cancel", session.cancel, "small")
        self._work = QWidget(visible=False)
        self._layouts = (
            row(self.activity, self._progress, self.cancel, spacing=10),
            row((self.summary, 1), self._work, margins=(8, 0, 6, 0)),
        )
        self._work.setLayout(self._layouts[0])
        bar = QWidget()
        bar.setFixedHeight(22)
        bar.setLayout(self._layouts[1])
        self.addPermanentWidget(bar, 1)
        self._timer = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._timer.timeout.connect(self._show_work)
        self._brief = QTimer(self, singleShot=True, interval=_BRIEF_MS)
        self._brief.timeout.connect(lambda: self._refresh(Topic.WORK))
        session.model.observe(Topic.WORK | Topic.NOTICE | Topic.CURSOR | Topic.VIEW, self._refresh)

    def _refresh(self, changed: Topic) -> None:
        """Update the status bar. Progress appears after a short delay, so quick work never shows."""
        notice = self._session.model.notice
        if Topic.TRACE in changed:
            self._checks = check_summary(self._session.model.run) if self._session.model.run else ""
        if Topic.NOTICE in changed:
            self._brief.start() if notice and notice.is_brief else self._brief.stop()
        self.summary.set_text(notice.text if notice and self._brief.isActive() else self._facts())
        if not self._session.activity:
            self._work.hide()
        elif not self._timer.isActive():
            self._timer.start()

    def _facts(self) -> str:
        model = self._session.model
        if self._session.comparison and self._session.shows_comparison:
            keys = "↑ ↓ pass · ← → difference · A, B steps of that run"
            return f"{self._session.comparison.title} · {keys}"
        if model.run is None:
            return ""
        run, last = model.run, model.run.trace.passes[-1].end if model.run.trace.passes else None
        size = (
            f"{run.input_ops:,} → {counted(last.ops, 'op')}" if last and run.is_traced else counted(run.input_ops, "op")
        )
        place = f"{title_of(run.job)} › {graph_name(model.shown_graph)[:60]}"
        return " · ".join(filter(None, [place, run.module.format.title, size, self._checks]))

    def _show_work(self) -> None:
        run = self._session.working_run
        total = run.expected_passes if run and run.phase is Phase.TRACING else 0
        self._progress.setRange(0, total)
        self._progress.setValue(len(run.trace.passes) if run and total else 0)
        self.activity.setText(self._session.activity[:120])
        self._work.setVisible(bool(self._session.activity))
        for layout in self._layouts:  # Qt would take two turns of its loop, and paint a clipped text between them
            layout.activate()


class NoticeBar(QWidget):
    """Shows the model's notice, and the run's persistent notices until they are dismissed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.shown: list[Notice] = []
        self._session = session
        self._dismissed: set[str] = set()
        self._frames: list[QFrame] = []
        self._layout = column()
        self.setLayout(self._layout)
        session.model.observe(Topic.NOTICE | Topic.TRACE, self._refresh)

    def _refresh(self, changed: Topic) -> None:
        if Topic.RUN in changed:
            self._dismissed.clear()
        latest = self._session.model.notice
        persistent = [n for n in persistent_notices(self._session) if n.text not in self._dismissed]
        notices = [latest, *persistent] if latest and not latest.is_brief else persistent
        if Topic.RUN not in changed and [n.text for n in notices] == [n.text for n in self.shown]:
            return
        for frame in self._frames:
            frame.hide()
            frame.deleteLater()
        self.shown, self._frames = notices, list(map(self._frame, notices))
        for frame in self._frames:
            self._layout.addWidget(frame)

    def _frame(self, notice: Notice) -> QFrame:
        text = label(notice.text[:_LONGEST_NOTICE], wrap=True)
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        text.setMinimumWidth(100)
        buttons = [button(words, action, "small") for words, action in notice.choices]
        close = button("✕", partial(self._dismiss, notice), "quiet")
        close.setAccessibleName("Dismiss")
        frame = QFrame()
        frame.setProperty("role", "error" if notice.is_error else "notice")
        frame.setLayout(row((text, 1), *buttons, close, spacing=6, margins=(16, 6, 8, 6)))
        return frame

    def _dismiss(self, notice: Notice) -> None:
        self._dismissed.add(notice.text)
        self._session.model.notify(None)
        self._refresh(Topic.NOTICE)
