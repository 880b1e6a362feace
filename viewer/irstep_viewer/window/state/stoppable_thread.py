"""A thread that can be stopped in the middle of code that never asks whether it should, such as a format's reader."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from threading import Lock, Thread


class _Stop(BaseException):
    """Passes through the `except Exception` of the code that it stops."""


class StoppableThread:
    """Runs a function at once. The function must change nothing that others use, since it may end at any line."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._lock = Lock()
        self._is_wanted, self._is_working = True, False
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """End the function at its next line of Python. This does not wait for it."""
        with self._lock:
            if self._is_wanted and self._is_working:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(_Stop)
                )
            self._is_wanted = False

    def _run(self) -> None:
        with suppress(_Stop):
            try:
                with self._lock:
                    self._is_working = self._is_wanted
                if self._is_working:
                    self._work()
            finally:
                with self._lock:
                    self._is_working = False
