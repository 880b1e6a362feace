"""Keeps the last frame on screen while the picture of a step is being laid out."""

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QDockWidget, QWidget

_LONGEST_MS = 100


class FrameHold(QObject):
    """Puts off the repainting of a widget's window, so that its panels change in the same frame as the picture."""

    def __init__(self, widget: QWidget) -> None:
        super().__init__(widget)
        self._widget = widget
        self._windows: set[QWidget] = set()
        self._timer = QTimer(self, singleShot=True, interval=_LONGEST_MS)
        self._timer.timeout.connect(self.release)

    def hold(self) -> None:
        """Paint nothing until `release`, or for a tenth of a second. Holding again does not prolong that."""
        if not self._windows:
            main = self._widget.window()
            self._windows = {main, *(dock.window() for dock in main.findChildren(QDockWidget))}
            for window in self._windows:
                window.installEventFilter(self)
            self._timer.start()

    def release(self) -> None:
        self._timer.stop()
        while self._windows:
            window = self._windows.pop()
            window.removeEventFilter(self)
            QApplication.postEvent(window, QEvent(QEvent.Type.UpdateRequest))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return event.type() == QEvent.Type.UpdateRequest
