"""What the window remembers from one start to the next."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace
from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtWidgets import QMainWindow

from irstep.jobs import Job

_MOST_RECENT = 8


class Preferences:
    def __init__(self) -> None:
        self._settings = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "irstep", "window")

    @property
    def theme(self) -> str:
        """The chosen theme: `light`, `dark` or `system`."""
        return str(self._settings.value("theme", "system"))

    @theme.setter
    def theme(self, name: str) -> None:
        self._settings.setValue("theme", name)

    def recent(self) -> list[Job]:
        try:
            return msgspec.json.decode(str(self._settings.value("recent", "[]")), type=list[Job])
        except msgspec.DecodeError:
            return []

    def remember(self, job: Job) -> None:
        """Add a job to the recent files, with its passes and rules. Pasted and piped input is not stored."""
        if job.text is not None or job.copies:
            return
        job = replace(
            job,
            path=os.path.abspath(job.path),  # noqa: PTH100 (it also tidies `..`)
            against=job.against and str(Path(job.against).absolute()),
            first_ir=job.first_ir and str(Path(job.first_ir).absolute()),
            rule_files=tuple(str(Path(file).absolute()) for file in job.rule_files),
            options=replace(job.options, disabled=(), skipped=()),
            rerun_traces=(),
            numbers=None,  # opening a recent file must run nothing
            test_command=(),
        )
        others = [other for other in self.recent() if (other.path, other.against) != (job.path, job.against)]
        try:
            self._settings.setValue("recent", msgspec.json.encode([job, *others][:_MOST_RECENT]).decode())
        except UnicodeEncodeError:  # a path that is not Unicode
            return

    def save_arrangement(self, window: QMainWindow, docks: QByteArray) -> None:
        self._settings.setValue("geometry", window.saveGeometry())
        self._settings.setValue("docks", docks)
        self._settings.sync()

    def restore_arrangement(self, window: QMainWindow) -> None:
        geometry, docks = self._settings.value("geometry"), self._settings.value("docks")
        if isinstance(geometry, QByteArray) and isinstance(docks, QByteArray):
            window.restoreGeometry(geometry)
            window.restoreState(docks)
