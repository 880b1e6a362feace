"""Reloads when the input or a rules file is saved."""

from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from irstep.jobs import Job
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session

_POLL_MS = 200

Stamp = tuple[int, int, int] | None


class FileWatcher(QObject):
    """Watches a job's files by polling, which also works on network drives and with editors that save by renaming."""

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self._session = session
        self._job: Job | None = None
        self._loaded: list[Stamp] = []
        self._seen: list[Stamp] = []
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()  # it also lets Python notice Ctrl+C in the terminal
        session.model.observe(Topic.WORK, self._follow)

    def _follow(self, changed: Topic) -> None:
        if self._session.last_job is not self._job:
            self._job = self._session.last_job
            self._loaded = self._seen = self._stamps()

    def _poll(self) -> None:
        """Reload if a file has changed, unless it is still being written or is missing."""
        stamps, before = self._stamps(), self._seen
        self._seen = stamps
        gone = any(now is None and then is not None for now, then in zip(stamps, self._loaded, strict=True))
        if stamps == before and stamps != self._loaded and not gone:
            self._loaded = stamps
            self._session.reload()

    def _stamps(self) -> list[Stamp]:
        job = self._job
        return [_stamp(file) for file in job.files] if job else []


def _stamp(file: str) -> Stamp:
    try:
        status = Path(file).stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
