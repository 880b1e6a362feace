"""Drives the real window and prints its timings as JSON: probe.py START METHOD FILE [PASS].

START is the caller's `time.perf_counter()`, which on Linux is one clock for all processes.
"""

import json
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

from PySide6.QtCore import QEventLoop, QObject, QPoint, QPointF, QSettings, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from irstep.jobs import Job
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.launch import launch
from irstep_viewer.window.main_window import MainWindow
from irstep_viewer.window.panels.steps import StepsPanel

_KEY_REPEAT = 0.033
_HELD_STEPS = 200
_PATIENCE = 60
_WEIGH_EVERY = 0.2


class Probe(QObject):
    """Drives the window, and times its frames."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.window, self.model, self.canvas = window, window.model, window.pane.canvas
        self.painted_at = self.stall = self.megabytes = self.weighed_at = 0.0
        self.late = 0.0
        """By how long the last pause overran. The next input would have waited so long for work in the background."""
        # Queued, so that the panels' share of the frame and its way to the screen count too.
        self.canvas.shown.connect(self.note_frame, Qt.ConnectionType.QueuedConnection)
        window.pane.painted.connect(lambda: None if window.pane.shown is self.canvas else self.note_frame())
        window.activateWindow()  # keys go to the active window, and Xvfb has no window manager
        self.wait(lambda: bool(self.painted_at and self.model.run))

    def until_idle(self) -> None:
        self.wait(lambda: not self.window.session.activity)

    def note_frame(self) -> None:
        self.painted_at = time.perf_counter()

    def wait(self, done: Callable[[], bool]) -> None:
        """Run the event loop, and note its longest silence."""
        loop, timer, last = QEventLoop(), QTimer(interval=1), time.perf_counter()

        def tick() -> None:
            nonlocal last
            self.stall, last = max(self.stall, time.perf_counter() - last), time.perf_counter()
            if last > self.weighed_at + _WEIGH_EVERY:
                self.megabytes, self.weighed_at = max(self.megabytes, _peak_megabytes("self")), last
            if done():
                loop.quit()

        timer.timeout.connect(tick)
        timer.start()
        loop.exec()
        timer.stop()

    def pause(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        self.wait(lambda: time.perf_counter() > end)
        self.late = time.perf_counter() - end

    def until_painted(self, action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        self.wait(lambda: self.painted_at > start or time.perf_counter() > start + _PATIENCE)
        if self.painted_at < start:
            raise TimeoutError(f"step {self.model.cursor.number} was not painted in {self.model.view_kind.value}")
        seconds = self.painted_at - start + self.late
        self.pause(_KEY_REPEAT)
        return seconds

    def until_handled(self, action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        QApplication.processEvents()
        return time.perf_counter() - start

    def show(self, kind: ViewKind) -> None:
        if self.model.view_kind is kind:
            self.model.set_view_kind(kind)  # so that it stays
        else:
            self.until_painted(partial(self.model.set_view_kind, kind))

    def press(self, key: Qt.Key) -> float:
        return self.until_painted(partial(QTest.keyClick, self.window.pane.shown, key))

    def log(self) -> dict[str, float]:
        """The times from the start to the first picture and to the list of all passes; then that to the last pass."""
        started, run = float(sys.argv[1]), self.model.run
        assert run is not None
        found = {"picture": self.painted_at - started}
        self.wait(lambda: run.is_traced or any(panel.waiting for panel in self.window.findChildren(StepsPanel)))
        listed = time.perf_counter()
        (panel,) = self.window.findChildren(StepsPanel)
        self.window.session.pass_picker.pick(panel.waiting[-1][0] if panel.waiting else len(run.trace.passes) - 1)
        self.wait(lambda: self.model.is_on_pass and self.window.pane.shown is self.window.pane.text)
        self.until_painted(self.window.pane.shown.viewport().update)
        return found | {"list": listed - started, "last pass": self.painted_at - listed}

    def step(self) -> dict[str, Any]:
        """For each view, the 95th percentile and the worst of steps at three places, one around the largest step.

        The worst in Text also covers a key that is held for longer.
        """
        self.until_idle()
        model, stall, views = self.model, self.stall, {}
        sizes = [sum(map(len, step.change)) for step in model.cursor.trace.steps]
        before_largest = min(max(1, sizes.index(max(sizes)) - 2), len(sizes) - 15)
        self.until_painted(partial(model.seek, 1))
        for kind in ViewKind:
            self.show(kind)
            times, held = list[float](), list[float]()
            for first in (len(sizes) // 3, len(sizes) * 2 // 3, before_largest):
                self.until_painted(partial(model.seek, first))
                times += map(self.press, [Qt.Key.Key_Right] * 14 + [Qt.Key.Key_Left] * 6)
            if kind is ViewKind.TEXT:  # it prints rows in batches, each of which may outlast a burst
                self.until_painted(partial(model.seek, first := len(sizes) * 3 // 4))
                held = list(map(self.press, [Qt.Key.Key_Right] * min(_HELD_STEPS, len(sizes) - first)))
            views[kind.value] = quantiles(times, n=20, method="inclusive")[-1], max(times + held)
        return {"stall": stall, "views": views}

    def step_and_seek(self) -> dict[str, Any]:
        found, model, chance = self.step(), self.model, random.Random(1)
        steps = len(model.cursor.trace.steps)
        self.show(ViewKind.FOCUS)
        places = chance.sample(range(1, steps), 15)
        found["seek"] = median(self.until_painted(partial(model.seek, number)) for number in places)
        self.until_painted(partial(model.seek, 1))
        found["whole seek"] = max(self.until_painted(partial(model.seek, number)) for number in (steps, 1))
        ops = chance.sample(list(model.cursor.module.ops()), 15)
        found["select"] = median(self.until_handled(partial(model.select, [op.id])) for op in ops)
        start = time.perf_counter()
        self.window.find_box.setText("MatMul")
        QTest.keyClick(self.window.find_box, Qt.Key.Key_Return)
        self.wait(lambda: bool(model.hits))
        return found | {"find": time.perf_counter() - start}

    def pan(self) -> dict[str, float]:
        self.until_idle()
        self.show(ViewKind.WHOLE)
        canvas, frames = self.canvas, []
        centre, none = canvas.rect().center(), Qt.KeyboardModifier.NoModifier

        def drag() -> None:
            QTest.mousePress(canvas, Qt.MouseButton.LeftButton, none, centre)
            QTest.mouseMove(canvas, centre - QPoint(0, 60))
            QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, none, centre - QPoint(0, 60))

        def turn(clicks: int) -> None:
            at, phase = QPointF(centre), Qt.ScrollPhase.NoScrollPhase
            event = QWheelEvent(at, at, QPoint(), QPoint(0, 120 * clicks), Qt.MouseButton.NoButton, none, phase, False)
            QApplication.sendEvent(canvas, event)

        for clicks in [-1] * 45 + [1] * 45:
            for action in (drag, drag, drag, drag, partial(turn, clicks)):
                frames.append(self.late + self.until_handled(action))
                self.pause(0.016)
        return {"frame": quantiles(frames, n=20)[-1], "stall": self.stall, "megabytes": self.megabytes}


def _peak_megabytes(process: str) -> float:
    """The peaks of a process and of its living descendants, added up."""
    total = 0.0
    with suppress(OSError, IndexError):
        total += int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            total += sum(map(_peak_megabytes, children.read_text().split()))
    return total


def _drive() -> None:
    (window,) = (widget for widget in QApplication.topLevelWidgets() if isinstance(widget, MainWindow))
    try:
        print(json.dumps(getattr(Probe(window), sys.argv[2])()))
    finally:
        window.close()


application = QApplication([])
QTimer.singleShot(0, _drive)
with TemporaryDirectory() as settings:  # the user's arrangement neither counts nor changes
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings)
    launch(Job(path=sys.argv[3], passes=tuple(sys.argv[4:])))
