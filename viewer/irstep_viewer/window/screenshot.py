"""Saves the window once it shows what was asked for."""

from PySide6.QtCore import QBuffer, QEventLoop, QTimer

from irstep.errors import InputError, IrstepError
from irstep.output import write_atomically
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.main_window import MainWindow
from irstep_viewer.window.state.model import Topic

_POLL_MS = 5
_LIGHT_COMPRESSION = 80


def save_when_painted(window: MainWindow, file: str, step: int | None, pass_name: str | None = None) -> int:
    """Save a screenshot and return the exit status. With passes or a step, it first waits for the whole trace."""
    session, model = window.session, window.model
    job, painted = session.last_job, False

    def note(is_painted: bool) -> None:
        nonlocal painted
        painted = is_painted

    def is_ready() -> bool:
        run = model.run and model.run.whole
        if session.shows_comparison:
            return not session.activity
        if session.incoming is not None or run is None:
            return session.incoming is None
        if run.job.ir_checks and session.activity:
            return False
        if model.view_kind is ViewKind.OVERVIEW and not (model.layer_choices.has_costs or run.error):
            return False
        return bool(run.error) or (painted and not (run.busy and (step or pass_name or run.job.passes)))

    model.observe(Topic.CURSOR | Topic.VIEW | Topic.OVERLAY, lambda changed: note(False))
    window.pane.painted.connect(lambda: note(True))
    loop, timer = QEventLoop(), QTimer(interval=_POLL_MS)
    timer.timeout.connect(lambda: loop.quit() if is_ready() else None)
    timer.start()
    loop.exec()
    timer.stop()
    try:
        if session.closed:
            return 2
        if model.notice is not None and model.notice.is_error:
            raise IrstepError(model.notice.text)
        if job is not None and step and model.run and step != model.cursor.number:
            last = len(model.cursor.trace.steps)
            raise InputError(job.path, 1, f"there is no step {step}: the steps go from 0 to {last}")
        window.docks.hold(False)
        loop.processEvents()
        buffer = QBuffer()
        window.grab().save(buffer, "PNG", _LIGHT_COMPRESSION)
        write_atomically(file, bytes(buffer.data().data()), inputs=job.files if job else ())
        if model.run is not None:
            model.run.module.require_whole()
    finally:
        window.close()
    return 0
