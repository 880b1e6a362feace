"""Opens inputs from file dialogs, drops and the clipboard."""

from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QWidget

from irstep.jobs import Job
from irstep_viewer.window.state.session import Session


class Opener:
    def __init__(self, session: Session, window: QWidget) -> None:
        self._session, self._window = session, window

    def choose_file(self) -> None:
        """Ask for a file and open it. If two are chosen, they are compared."""
        self._open_paths(
            QFileDialog.getOpenFileNames(self._window, "Open IR, a log, an archive or a trace", self._folder())[0]
        )

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self._window, "Open a dump folder", self._folder()):
            self._open_paths([folder])

    def choose_other(self) -> None:
        self._compare_with(QFileDialog.getOpenFileName(self._window, "Compare with", self._folder())[0])

    def choose_other_folder(self) -> None:
        self._compare_with(QFileDialog.getExistingDirectory(self._window, "Compare with", self._folder()))

    def choose_first_ir(self) -> None:
        job = self._session.last_job
        if job and (
            first := QFileDialog.getOpenFileName(self._window, "The IR that the log starts from", self._folder())[0]
        ):
            self._session.open(replace(job, first_ir=first))

    def choose_rules(self) -> None:
        if file := QFileDialog.getOpenFileName(self._window, "Load rules", self._folder(), "Python files (*.py)")[0]:
            self.choose_passes(file)

    def choose_passes(self, new_rules: str | None = None) -> None:
        from irstep_viewer.window.dialogs.passes import PassDialog

        if self._session.model.run is not None:
            PassDialog(self._session, self._window, new_rules).open()

    def step_into(self) -> None:
        from irstep_viewer.window.dialogs.tool import ask_and_step_into

        ask_and_step_into(self._session, self._window)

    def paste(self) -> None:
        if not self.take(QGuiApplication.clipboard().mimeData()):
            self._session.show_error("The clipboard holds no text. Copy some IR, or a pass log, and paste again.")

    def take(self, data: QMimeData | None) -> bool:
        """Open the files, or else the text, of a drop or of the clipboard."""
        if data is None:
            return False
        if paths := [url.toLocalFile() for url in data.urls() if url.isLocalFile()]:
            self._open_paths(paths)
        elif data.text().strip():
            self._session.open(Job(path="pasted text", text=data.text()))
        else:
            return False
        return True

    def _compare_with(self, other: str) -> None:
        if other and (job := self._session.last_job):
            self._session.open(Job(path=job.path, text=job.text, against=other, copies=job.copies))

    def _open_paths(self, paths: list[str]) -> None:
        if len(paths) > 2:
            self._session.show_error("Open one file, or two to compare them. For a compiler's run, open its folder.")
        elif paths:
            self._session.open(Job(path=paths[0], against=paths[1] if paths[1:] else None))

    def _folder(self) -> str:
        job = self._session.last_job
        return str(Path(job.path).absolute().parent) if job and job.text is None else ""
