"""Opens the window. Reading and the workers start first, and go on while Qt loads."""

import signal
import sys
from contextlib import ExitStack
from importlib import import_module

from irstep.jobs import Job
from irstep_viewer.collector import tune_for_window
from irstep_viewer.picture.layout.process import start_layout
from irstep_viewer.window.display import exit_on_qt_failure, failure_message, without_platform_warnings
from irstep_viewer.window.state.session import Session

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
        tune_for_window()
        start_layout()
        session = Session()
        cleanup.callback(session.close)
        try:
            # PySide walks sys.modules as it starts, and aborts if the reading thread imports anything meanwhile.
            import_module("PySide6")
            if job is not None:
                session.open(
                    job.with_pipes_copied(session.scratch_folder), step or 0, at_failure=at_failure, pass_name=pass_name
                )
            from PySide6.QtWidgets import QApplication
        except ImportError as error:
            print(failure_message(str(error)), file=sys.stderr)
            return 2
        with exit_on_qt_failure():
            application = QApplication.instance() or QApplication(["irstep"])
        cleanup.enter_context(without_platform_warnings())
        QApplication.setDesktopFileName("irstep")
        from irstep_viewer.window.main_window import MainWindow

        window = MainWindow(session, saves_preferences=screenshot is None)
        cleanup.callback(window.deleteLater)
        window.show()
        for number in (signal.SIGINT, signal.SIGTERM):
            cleanup.callback(signal.signal, number, signal.signal(number, lambda *_: window.close_soon()))
        if screenshot is None:
            return application.exec()
        from irstep_viewer.window.screenshot import save_when_painted

        return save_when_painted(window, screenshot, step, pass_name)
