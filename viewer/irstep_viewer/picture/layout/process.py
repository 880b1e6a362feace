"""Keeps the layout process running. This module is light, so that the process can start before Qt is imported."""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from irstep.processes import LineServer

_TIME_LIMIT = 4.0


class LayoutProcess:
    """The process that runs Graphviz. It starts when first needed, and again after it has died."""

    def __init__(self, time_limit: float = _TIME_LIMIT) -> None:
        self.time_limit = time_limit
        self.reset()

    def reset(self) -> None:
        """Forget the process without ending it. A fork does so, since the process serves the fork's parent."""
        self._server = LineServer(self._launch)
        self._stops = 0
        self._pipe_lock = threading.Lock()

    def start(self) -> subprocess.Popen[str]:
        return self._server.start()

    def stop(self) -> None:
        """End the process, which abandons any layout in progress."""
        self._stops += 1
        self._server.end()

    def announce(self, dot: str) -> None:
        """Let Graphviz start on the graph that will be asked about next."""
        with self._pipe_lock:
            self._server.announce(dot)

    def ask(self, dot: str) -> dict[str, float] | None:
        """The x of each node in inches; None if Graphviz overran, or died twice."""
        with self._pipe_lock:
            stops = self._stops
            for _ in range(2):
                began = time.monotonic()
                if answer := self._server.ask(dot):
                    return {name: float(x) for name, x in (pair.split("=") for pair in answer.split())}
                self._server.end()
                if stops != self._stops:
                    raise InterruptedError
                if time.monotonic() - began >= self.time_limit / 2:  # an announced graph had a head start
                    break
            return None

    def _launch(self, **pipes: Any) -> subprocess.Popen[str]:
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(self.time_limit)]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL, **pipes)


PROCESS = LayoutProcess()
atexit.register(PROCESS.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=PROCESS.reset)


def start_layout() -> None:
    """Let Graphviz load while the caller goes on. Call it before importing Qt."""
    PROCESS.start()
