"""Keeps the layout process running. This module is light, so that the process can start before Qt is imported."""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_TIME_LIMIT = 4.0


class LayoutProcess:
    """The process that runs Graphviz. It starts when first needed, and again after it has died."""

    def __init__(self, time_limit: float = _TIME_LIMIT) -> None:
        self.time_limit = time_limit
        self.reset()

    def reset(self) -> None:
        """Forget the process without ending it. A fork does so, since the process serves the fork's parent."""
        self._child: subprocess.Popen[str] | None = None
        self._stops = 0
        self._process_lock = threading.Lock()
        self._pipe_lock = threading.Lock()

    def start(self) -> subprocess.Popen[str]:
        with self._process_lock:
            if self._child is None:
                self._child = subprocess.Popen(
                    [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), str(self.time_limit)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    encoding="ascii",
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            return self._child

    def stop(self) -> None:
        """End the process, which abandons any layout in progress."""
        self._stops += 1
        self._end()

    def ask(self, dot: str) -> dict[str, float] | None:
        """The x of each node in inches; None if Graphviz overran, or died twice."""
        with self._pipe_lock:
            stops = self._stops
            for _ in range(2):
                child, began = self.start(), time.monotonic()
                assert child.stdin and child.stdout
                with suppress(OSError, ValueError):
                    print(dot, file=child.stdin, flush=True)
                    answer = child.stdout.readline()
                    if answer.endswith("\n"):
                        return {name: float(x) for name, x in (pair.split("=") for pair in answer.split())}
                self._end()
                if stops != self._stops:
                    raise InterruptedError
                if time.monotonic() - began >= self.time_limit:
                    break
            return None

    def _end(self) -> None:
        with self._process_lock:
            child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()


PROCESS = LayoutProcess()
atexit.register(PROCESS.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=PROCESS.reset)


def start_layout() -> None:
    """Let Graphviz load while the caller goes on. Call it before importing Qt."""
    PROCESS.start()
