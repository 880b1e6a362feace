"""Passes a compiler's output on to the user, and diverts the dumps in it to a log."""

import os
import re
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import BinaryIO, NamedTuple

_QUIET_SECONDS = 1.0


class Stream(NamedTuple):
    """How a compiler writes dumps among its other output."""

    descriptor: int
    openings: tuple[bytes, ...]
    inside: re.Pattern[bytes]
    """Matches the lines that carry a dump on."""
    keep_the_rest: bool
    """Whether the other output belongs in the log too, as diagnostics do."""


MLIR_ERRORS = Stream(
    2,
    (b"// -----// IR Dump ",),
    re.compile(rb'\s|[}^!]|#[\w-]|\{-#|module\b|"\w+\.[\w.]+"\(|\w+\.[\w.]+ [@a-z{]'),
    keep_the_rest=True,
)
PADDLE_OUTPUT = Stream(
    1,
    (b"IR before lowering = ", b"IR after lowering = ", b"===" + b"-" * 40),
    re.compile(rb"\s|[{}]\s*$|\^|===-"),
    keep_the_rest=False,
)


class Relay(Thread):
    """Reads a pipe to its end, and closes it."""

    def __init__(self, pipe: int, stream: Stream, log: Path, show_dumps: bool) -> None:
        super().__init__(daemon=True)
        self.saw_dumps = False
        self.failure: OSError | None = None
        """Why the log could not be written."""
        self._pipe = pipe
        self._stream = stream
        self._log = log
        self._show_dumps = show_dumps
        self._in_dump = False
        self._reads = 0
        self._waiting = False

    def run(self) -> None:
        pending = b""
        with open(self._stream.descriptor, "wb", buffering=0, closefd=False) as user:
            while chunk := self._read():
                *lines, pending = (pending + chunk).split(b"\n")
                lines = [line + b"\n" for line in lines]
                if pending and not self._may_be_dump(pending):  # a prompt or a progress bar must not wait
                    lines, pending = [*lines, pending], b""
                self._deliver(lines, user)
            self._deliver([pending], user)
        os.close(self._pipe)

    def finish(self) -> None:
        """Wait for the rest of the output, but not for a quiet background process that inherited the pipe."""
        while self.is_alive():
            reads = self._reads
            self.join(_QUIET_SECONDS)
            if self._waiting and reads == self._reads:
                return

    def _read(self) -> bytes:
        self._waiting = True
        chunk = os.read(self._pipe, 2**16)
        self._waiting = False
        self._reads += 1
        return chunk

    def _may_be_dump(self, start: bytes) -> bool:
        if self._in_dump and (len(start) < 3 or self._stream.keep_the_rest or self._stream.inside.match(start)):
            return True
        return any(opening.startswith(start) or opening in start for opening in self._stream.openings)

    def _deliver(self, lines: list[bytes], user: BinaryIO) -> None:
        shown, logged = [], []
        for line in lines:
            if line.startswith(self._stream.openings):
                self._in_dump = self.saw_dumps = True
            elif self._in_dump:
                self._in_dump = bool(self._stream.inside.match(line))
            if self._in_dump or self._stream.keep_the_rest:
                logged.append(line)
            if self._show_dumps or not self._in_dump:
                shown.append(line)
        with suppress(OSError):  # a reader that left, like `head`, must not end the recording
            rest = memoryview(b"".join(shown))
            while rest:
                rest = rest[user.write(rest) :]
        if logged and self.failure is None:
            try:
                with self._log.open("ab") as log:
                    log.writelines(logged)
            except OSError as error:
                self.failure = error
