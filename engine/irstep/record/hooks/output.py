"""Takes the dumps out of one process's output, wherever that output leads."""

from __future__ import annotations

import ctypes
import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence


class DivertedOutput:
    """Leads standard output or standard error through `relay.py`.

    That is a process of its own, so the last dumps and messages before a crash still arrive.
    """

    def __init__(self, python: str, diversion: Sequence[Any], log: Path) -> None:
        self._descriptor = diversion[0]
        _flush_buffers()
        relay = Path(__file__).parent.with_name("relay.py")
        command = [python, "-I", "-S", str(relay), json.dumps(diversion), str(log)]
        self._filter = subprocess.Popen(
            command, 0, stdin=subprocess.PIPE, stdout=self._descriptor, stderr=subprocess.PIPE, start_new_session=True
        )
        assert self._filter.stdin is not None and self._filter.stderr is not None
        self._inlet, self._answers = self._filter.stdin, self._filter.stderr
        self.flush()  # raises if the filter did not start, before any output depends on it
        self._original = os.dup(self._descriptor)
        os.dup2(self._inlet.fileno(), self._descriptor)

    def flush(self) -> None:
        """Wait until all output so far has reached the user or the log."""
        if not self._inlet.closed:
            self._request("flush")
            if self._answers.readline() != b"\n":
                raise OSError("the output filter has stopped")

    def close(self) -> None:
        """Give the stream back."""
        try:
            self.flush()
        finally:
            os.dup2(self._original, self._descriptor)
            os.close(self._original)
            self._inlet.close()
            self._answers.close()
        with suppress(subprocess.TimeoutExpired):  # a child process may still hold the pipe
            self._filter.wait(0.1)

    @contextmanager
    def showing_dumps(self) -> Iterator[None]:
        """Let the user see the dumps of a block too, having asked the compiler for them."""
        self._request("show")
        try:
            yield
        finally:
            self._request("hide")

    def _request(self, word: str) -> None:
        _flush_buffers()
        self._inlet.write(f"\0irstep {word}\0".encode())


def _flush_buffers() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # the program may have closed or replaced it
            stream.flush()
    ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
