"""Takes the steps one after another, at a pace that can be read."""

from PySide6.QtCore import QObject, QTimer, Signal

from irstep_viewer.window.state.model import Model, Topic

_PACE_MS = 900


class Player(QObject):
    changed = Signal()

    def __init__(self, model: Model, parent: QObject) -> None:
        super().__init__(parent)
        self._model = model
        self._timer = QTimer(self, interval=_PACE_MS)
        self._timer.timeout.connect(self._advance)
        self._advancing = False
        model.observe(Topic.CURSOR, lambda changed: None if self._advancing else self.pause())

    @property
    def playing(self) -> bool:
        return self._timer.isActive()

    def toggle(self) -> None:
        if self.playing:
            self.pause()
            return
        cursor = self._model.cursor
        if cursor.number == len(cursor.trace.steps):
            self._model.seek(0)
        self._timer.start()
        self.changed.emit()
        self._advance()

    def pause(self) -> None:
        if self.playing:
            self._timer.stop()
            self.changed.emit()

    def change_pace(self, factor: float) -> None:
        self._timer.setInterval(round(min(max(self._timer.interval() / factor, 50), 4 * _PACE_MS)))

    def _advance(self) -> None:
        """Take the next step if it has arrived. Pause at a breakpoint and at the last step."""
        model, cursor = self._model, self._model.cursor
        assert model.run is not None
        if cursor.number < len(cursor.trace.steps):
            self._advancing = True
            model.forward()
            self._advancing = False
            if model.stops().hit(cursor.number):
                self.pause()
        if cursor.number == len(cursor.trace.steps) and (model.run.is_traced or not model.run.busy):
            self.pause()
