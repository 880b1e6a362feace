"""Drives the real window and prints its timings as JSON: probe.py step|pan FILE [PASS]."""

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

from PySide6.QtCore import QEventLoop, QObject, QPoint, QPointF, QSettings, Qt, QTimer
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from irstep.jobs import Job
from irstep_viewer.window.launch import launch
from irstep_viewer.window.main_window import MainWindow

_KEY_REPEAT = 0.033
_SMALL_STEP = 50
_WEIGH_EVERY = 0.2


class Probe(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self.window, self.model, self.canvas = window, window.model, window.pane.canvas
        self.painted_at = self.stall = self.megabytes = self.weighed_at = 0.0
        self.late = 0.0
        """By how long the last pause overran. The next input would have waited so long for work in the background."""
        # Queued, so that the panels' share of the frame and its way to the screen count too.
        self.canvas.shown.connect(self.note_frame, Qt.ConnectionType.QueuedConnection)
        window.activateWindow()  # keys go to the active window, and Xvfb has no window manager
        self.wait(
            lambda: bool(self.painted_at and self.model.run and not self.model.run.busy and not window.session.activity)
        )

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
        self.wait(lambda: self.painted_at > start or time.perf_counter() > start + 3)
        if self.painted_at < start:
            raise TimeoutError(f"nothing was painted after {action}")
        seconds = self.painted_at - start + self.late
        self.pause(_KEY_REPEAT)
        return seconds

    def until_handled(self, action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        QApplication.processEvents()
        return time.perf_counter() - start

    def step(self) -> dict[str, float]:
        model, chance = self.model, random.Random(1)
        found = {"stall": self.stall}
        sizes = [sum(map(len, step.change)) for step in model.cursor.trace.steps]
        for view, action in (("Whole graph", "whole"), ("Focus", "focus")):
            self.window.menus.actions[action].trigger()
            times = []
            for first in (1, len(sizes) // 3, len(sizes) * 2 // 3):
                self.until_painted(partial(model.seek, first))
                for key in [Qt.Key.Key_Right] * 40 + [Qt.Key.Key_Left] * 20:
                    seconds = self.until_painted(partial(QTest.keyClick, self.canvas, key))
                    times += [seconds] * (sizes[model.cursor.number - 1] <= _SMALL_STEP)
            found[view] = quantiles(times, n=20)[-1]
        largest = sizes.index(max(sizes)) + 1
        self.until_painted(partial(model.seek, largest - 1))
        onto = self.until_painted(model.forward)
        self.until_painted(model.forward)
        found["largest"] = max(onto, self.until_painted(model.back))
        places = chance.sample(range(1, len(sizes)), 15)
        found["seek"] = median(self.until_painted(partial(model.seek, number)) for number in places)
        self.until_painted(partial(model.seek, 1))
        found["whole seek"] = max(self.until_painted(partial(model.seek, number)) for number in (len(sizes), 1))
        ops = chance.sample(list(model.cursor.module.ops()), 15)
        found["select"] = median(self.until_handled(partial(model.select, [op.id])) for op in ops)
        start = time.perf_counter()
        self.window.find_box.setText("MatMul")
        QTest.keyClick(self.window.find_box, Qt.Key.Key_Return)
        self.wait(lambda: bool(model.hits))
        return found | {"find": time.perf_counter() - start}

    def pan(self) -> dict[str, float]:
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
        print(json.dumps(getattr(Probe(window), sys.argv[1])()))
    finally:
        window.close()


application = QApplication([])
QTimer.singleShot(0, _drive)
with TemporaryDirectory() as settings:  # the user's arrangement neither counts nor changes
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings)
    launch(Job(path=sys.argv[2], passes=tuple(sys.argv[3:])))
