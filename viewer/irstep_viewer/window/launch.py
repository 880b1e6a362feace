"""Opens the window. Reading and the workers start first, and go on while Qt loads."""

from __future__ import annotations

import builtins
import signal
import sys
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from irstep.jobs import Job
from irstep_viewer.collector import tune_for_window
from irstep_viewer.picture.layout.process import start_layout
from irstep_viewer.window.display import exit_on_qt_failure, failure_message, without_platform_warnings
from irstep_viewer.window.state.session import Session

if TYPE_CHECKING:
    from irstep_viewer.window.main_window import MainWindow

_SWITCH_SECONDS = 0.0002
"""The interpreter's thread switch interval. It is short because each call into Qt yields to the reading thread."""


def launch(
    job: Job | None,
    step: int | None = None,
    screenshot: str | None = None,
    pass_name: str | None = None,
    at_failure: bool = False,
) -> int:
    """Show the window until it is closed, or until `screenshot` is saved. Gives the exit status."""
    with ExitStack() as cleanup:
        cleanup.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        start_layout()
        session = Session()
        cleanup.callback(session.close)
        try:
            _start_pyside()
            if job is not None:
                session.open(
                    job.with_pipes_copied(session.scratch_folder), step or 0, at_failure=at_failure, pass_name=pass_name
                )
            from PySide6.QtWidgets import QApplication
        except ImportError as error:
            print(failure_message(str(error)), file=sys.stderr)
            return 2
        with exit_on_qt_failure():
            application = QApplication.instance() or QApplication(["irstep", "-style", "Fusion"])
        cleanup.enter_context(without_platform_warnings())
        QApplication.setDesktopFileName("irstep")
        window = show_window(session, saves_preferences=screenshot is None)
        cleanup.callback(window.deleteLater)
        tune_for_window()
        for number in (signal.SIGINT, signal.SIGTERM):
            cleanup.callback(signal.signal, number, signal.signal(number, lambda *_: window.close_soon()))
        if screenshot is None:
            return application.exec()
        from irstep_viewer.window.screenshot import save_when_painted

        return save_when_painted(window, screenshot, step, pass_name)


def show_window(session: Session, saves_preferences: bool) -> MainWindow:
    """Show the main window. If the input is read by now, the window's first frame already holds it."""
    from irstep_viewer.window.main_window import MainWindow

    window = MainWindow(session, saves_preferences)
    window.show_picture_first()
    window.show()
    session.process_posted()
    return window


def _start_pyside() -> None:
    """Import PySide. This comes before reading, since PySide aborts if another thread imports while it starts.

    PySide wraps `__import__` to read the source of each later module, in search of `from __feature__ import`. irstep
    uses no such feature, and the search takes a tenth of the start-up, so the wrapper is removed.
    """
    plain_import = builtins.__import__
    import_module("PySide6")
    builtins.__import__ = plain_import
