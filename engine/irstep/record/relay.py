"""Passes a compiler's output on to the user, and diverts the dumps in it to a log."""

import os
import re
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

_QUIET_SECONDS = 1.0
_TELLING_BYTES = 256


class Stream(NamedTuple):
    """How a compiler writes dumps among its other output."""

    descriptor: int
    openings: tuple[bytes, ...]
    inside: re.Pattern[bytes]
    """Matches the lines that carry a dump on."""
    after_brace: re.Pattern[bytes]
    """Matches the lines that carry it on once its outermost brace has closed."""
    keep_the_rest: bool
    """Whether the other output belongs in the log too, as diagnostics do."""


_MLIR_LINE = re.compile(rb'\s|[}^]|[#!][\w.$-]+ = |\{-#|#-\}|module\b|"\w+\.[\w.]+"\(|\w+\.[\w.]+ [@a-z{]')
MLIR_ERRORS = Stream(2, (b"// -----// IR Dump ",), _MLIR_LINE, _MLIR_LINE, keep_the_rest=True)
PADDLE_OUTPUT = Stream(
    1,
    (b"IR before lowering = ", b"IR after lowering = ", b"===" + b"-" * 40),
    re.compile(rb"\s|[{}]\s*$|\^"),
    re.compile(rb"\r?\n"),
    keep_the_rest=False,
)


class Sorter:
    """Sorts output, in chunks of any size, into what the user sees and what the log gets."""

    def __init__(self, stream: Stream, show_dumps: bool = False) -> None:
        self.saw_dumps = False
        self._stream = stream
        self._show_dumps = show_dumps
        self._carrying_on: re.Pattern[bytes] | None = None
        self._in_dump_line = False
        self._undecided = b""

    def sort(self, chunk: bytes) -> tuple[bytes, bytes]:
        """An empty chunk is the end. Only a line's start that may belong to a dump is held back, never a prompt."""
        shown, logged = [], []
        data, self._undecided = self._undecided + chunk, b""
        for line in re.findall(rb"[^\n]*\n|[^\n]+", data):
            ended = line.endswith(b"\n")
            if not self._in_dump_line:
                if chunk and not ended and len(line) < _TELLING_BYTES and self._may_be_dump(line):
                    self._undecided = line
                    break
                self._judge(line)
            in_dump = self._carrying_on is not None
            self._in_dump_line = in_dump and not ended
            if in_dump or self._stream.keep_the_rest:
                logged.append(line)
            if self._show_dumps or not in_dump:
                shown.append(line)
        return b"".join(shown), b"".join(logged)

    def _may_be_dump(self, start: bytes) -> bool:
        if self._carrying_on and (self._stream.keep_the_rest or self._carrying_on.match(start)):
            return True
        return any(opening.startswith(start) for opening in self._stream.openings)

    def _judge(self, line: bytes) -> None:
        if line.startswith(self._stream.openings):
            self._carrying_on, self.saw_dumps = self._stream.inside, True
        elif self._carrying_on and not self._carrying_on.match(line):
            self._carrying_on = None
        elif self._carrying_on and line.startswith(b"}"):
            self._carrying_on = self._stream.after_brace


class Relay(Thread):
    """Reads a pipe to its end, and closes it."""

    def __init__(self, pipe: int, stream: Stream, log: Path, show_dumps: bool) -> None:
        super().__init__(daemon=True)
        self.sorter = Sorter(stream, show_dumps)
        self.failure: OSError | None = None
        """Why the log could not be written."""
        self._pipe = pipe
        self._descriptor = stream.descriptor
        self._log = log
        self._reads = 0
        self._waiting = False

    def run(self) -> None:
        while True:
            self._waiting = True
            chunk = os.read(self._pipe, 2**16)
            self._waiting = False
            self._reads += 1
            self._deliver(*self.sorter.sort(chunk))
            if not chunk:
                return os.close(self._pipe)

    def finish(self) -> None:
        """Wait for the rest of the output, but not for a quiet background process that inherited the pipe."""
        while self.is_alive():
            reads = self._reads
            self.join(_QUIET_SECONDS)
            if self._waiting and reads == self._reads:
                return

    def _deliver(self, shown: bytes, logged: bytes) -> None:
        with suppress(OSError):  # a reader that left, like `head`, must not end the recording
            while shown:
                shown = shown[os.write(self._descriptor, shown) :]
        if logged and self.failure is None:
            try:
                with self._log.open("ab") as log:
                    log.write(logged)
            except OSError as error:
                self.failure = error
