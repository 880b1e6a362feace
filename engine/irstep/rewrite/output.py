"""Keeps what a user's rule prints, so that its step can show it."""

import sys
from typing import Any, TextIO

_LONGEST = 10_000


class PrintedText:
    """A context manager that copies `sys.stdout` and `sys.stderr`. They still get the text, so prompts work."""

    def __init__(self) -> None:
        self._kept = ""
        self._left_out = 0

    def __enter__(self) -> None:
        self._streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = _Tee(sys.stdout, self), _Tee(sys.stderr, self)

    def __exit__(self, *exception: object) -> None:
        sys.stdout, sys.stderr = self._streams

    def add(self, text: str) -> None:
        room = _LONGEST - len(self._kept)
        self._kept += text[:room]
        self._left_out += max(len(text) - room, 0)

    def take(self) -> str:
        """The text since the last call, cut to a length that a trace can hold for every step."""
        if not self._kept:
            return ""
        text = self._kept + (f"\n… and {self._left_out:,} more characters\n" if self._left_out else "")
        self._kept, self._left_out = "", 0
        return text.encode(errors="backslashreplace").decode()


class _Tee:
    def __init__(self, stream: TextIO, copy: PrintedText) -> None:
        self._stream, self._copy = stream, copy

    def write(self, text: str) -> int:
        self._copy.add(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
