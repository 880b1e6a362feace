"""Passes a compiler's output on to the user, and diverts the dumps in it to logs.

This file also runs as a script, which filters the output of one process. It therefore imports nothing from irstep.
"""

import json
import os
import re
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

_QUIET_SECONDS = 1.0
_CHUNK_BYTES = 2**16
_SMALL_CHUNK_BYTES = 2048
_LONGEST_HELD_BACK = 256
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_LEADING_COLOURS = re.compile(rb"\A(?:\x1b\[[\d;]*(?:m|\Z)|\x1b\Z)+")
_REQUEST = re.compile(rb"\0irstep (show|hide|flush)\0")
_UNFINISHED_REQUEST = re.compile(rb"\0[a-z ]{0,12}\Z")


class Section(NamedTuple):
    """A kind of dump or log entry in a compiler's output. Patterns are matched at the start of a line."""

    starts: tuple[str, ...]
    """Its first line starts with one of these texts."""
    first_line: str = ""
    """A pattern that the first line must match too, within its first 256 bytes."""
    inside: str = "(?!)"
    """Matches the lines that continue it. By default it is one line long."""
    after_brace: str = ""
    """If given, this replaces `inside` after a line that starts with `}`."""
    shown: bool = False
    """Whether the user sees it too, having asked the compiler for it."""
    is_dump: bool = True
    """False for what stays hidden even while the user sees the dumps."""


class Diversion(NamedTuple):
    """The sections of standard output (descriptor 1) or standard error (2) that go to a log."""

    descriptor: int
    sections: tuple[Section, ...]
    log: str = "passes.log"
    keep_the_rest: bool = False
    """Whether the other output is copied to the log too, as a compiler's diagnostics should be."""


class OutputSplitter:
    """Sorts output, in chunks of any size, into what the user sees and what the log gets."""

    def __init__(self, diversion: Diversion) -> None:
        self.found_section = False
        self.show_all = False
        self._keep_the_rest = diversion.keep_the_rest
        self._sections = [(tuple(map(str.encode, section.starts)), section) for section in diversion.sections]
        self._starts = tuple(start for starts, _ in self._sections for start in starts)
        self._section: Section | None = None
        self._inside = re.compile(b"")
        self._mid_line = False
        self._held_back = b""

    def sort(self, chunk: bytes) -> tuple[bytes, bytes]:
        """The bytes to show and the bytes to log. An empty chunk is the end of the output.

        An unfinished line is held back only if it may belong to a section, so a prompt shows at once.
        """
        shown, logged = [], []
        data, self._held_back = self._held_back + chunk, b""
        for line in _LINE.findall(data):
            ended = line.endswith(b"\n")
            if not self._mid_line:
                plain = _LEADING_COLOURS.sub(b"", line) if line[0] == 0x1B else line
                if chunk and not ended and len(line) < _LONGEST_HELD_BACK and self._may_be_section(plain):
                    self._held_back = line
                    break
                self._classify(plain)
            self._mid_line = self._section is not None and not ended
            if self._section or self._keep_the_rest:
                logged.append(line)
            if self._section is None or self._section.shown or (self.show_all and self._section.is_dump):
                shown.append(line)
        return b"".join(shown), b"".join(logged)

    def _may_be_section(self, line: bytes) -> bool:
        if self._section and (self._keep_the_rest or self._inside.match(line)):
            return True
        return line.startswith(self._starts) or any(start.startswith(line) for start in self._starts)

    def _classify(self, line: bytes) -> None:
        if line.startswith(self._starts):
            for starts, section in self._sections:
                if line.startswith(starts) and re.match(section.first_line.encode(), line):
                    self._section, self._inside, self.found_section = section, re.compile(section.inside.encode()), True
                    return
        if self._section and not self._inside.match(line):
            self._section = None
        elif self._section and self._section.after_brace and line.startswith(b"}"):
            self._inside = re.compile(self._section.after_brace.encode())


class Log:
    """The file that one diversion fills. It is made when the first section comes."""

    def __init__(self, diversion: Diversion, path: Path) -> None:
        self.sorter = OutputSplitter(diversion)
        self.path = path
        self.failure: OSError | None = None
        self._unwritten = b""

    def take(self, chunk: bytes) -> bytes:
        """Log what belongs here, and return what the user should see."""
        shown, logged = self.sorter.sort(chunk)
        self._unwritten = self._unwritten[-_CHUNK_BYTES:] + logged
        if self._unwritten and self.sorter.found_section and not self.failure:
            try:
                self.path.parent.mkdir(exist_ok=True)
                with self.path.open("ab") as file:
                    file.write(self._unwritten)
            except OSError as error:
                self.failure = error
            self._unwritten = b""
        return shown


class Relay(Thread):
    """Copies what a command writes to `inlet` to one of irstep's own streams, without the diverted sections."""

    def __init__(self, descriptor: int, logs: Sequence[Log]) -> None:
        super().__init__(daemon=True)
        self.logs = logs
        self.tail = b""
        """The end of what the user saw."""
        self._outlet, self.inlet = _channel_like(descriptor)
        self._descriptor = descriptor
        self._reads = 0
        self._waiting = False

    def run(self) -> None:
        while chunk := self._read():
            for log in self.logs:
                chunk = chunk and log.take(chunk)
            self._show(chunk)
        rest = b""
        for log in self.logs:
            rest = (rest and log.take(rest)) + log.take(b"")
        self._show(rest)
        os.close(self._outlet)

    def finish(self) -> None:
        """Wait for the rest of the output, but not for a quiet background process that inherited the stream."""
        while self.is_alive():
            reads = self._reads
            self.join(_QUIET_SECONDS)
            if self._waiting and reads == self._reads:
                return

    def _read(self) -> bytes:
        self._waiting, chunk = True, b""
        with suppress(OSError):  # a pseudo-terminal reports its end as an error
            chunk = _read(self._outlet)
        self._waiting, self._reads = False, self._reads + 1
        return chunk

    def _show(self, data: bytes) -> None:
        self.tail = (self.tail + data)[-_CHUNK_BYTES:]
        _write(self._descriptor, data)


def _channel_like(descriptor: int) -> tuple[int, int]:
    """The two ends of a pipe, or of a pseudo-terminal if the descriptor is a terminal, so that colours stay on."""
    if sys.platform == "win32" or not os.isatty(descriptor):
        return os.pipe()
    import termios
    import tty

    outlet, inlet = os.openpty()
    tty.setraw(inlet)
    termios.tcsetwinsize(inlet, termios.tcgetwinsize(descriptor))
    return outlet, inlet


def _read(descriptor: int) -> bytes:
    chunk = os.read(descriptor, _CHUNK_BYTES)
    if 0 < len(chunk) < _SMALL_CHUNK_BYTES:
        time.sleep(0.002)  # MLIR writes each token by itself, and waking up for each would cost far more
    return chunk


def _write(descriptor: int, data: bytes) -> None:
    with suppress(OSError):  # a reader that left, like `head`, must not end the recording
        while data:
            data = data[os.write(descriptor, data) :]


def _filter_standard_input(log: Log) -> None:
    """Serve a `DivertedOutput`, whose requests come inside the output so that they keep their place in it."""
    held_back = b""
    while chunk := _read(0):
        data = held_back + chunk
        unfinished = len(chunk) == _CHUNK_BYTES and _UNFINISHED_REQUEST.search(_REQUEST.split(data)[-1])
        held_back = unfinished[0] if unfinished else b""
        for index, part in enumerate(_REQUEST.split(data.removesuffix(held_back))):
            if index % 2 == 0:
                _write(1, part and log.take(part))
            elif part == b"flush":
                _write(1, log.take(b""))
                _write(2, b"\n")
            else:
                log.sorter.show_all = part == b"show"
    _write(1, (held_back and log.take(held_back)) + log.take(b""))


if __name__ == "__main__":
    for ignored in (signal.SIGINT, signal.SIGTERM):  # the filter ends after the process that it serves
        signal.signal(ignored, signal.SIG_IGN)
    number, sections, *others = json.loads(sys.argv[1])
    diverted = Diversion(number, tuple(Section(*fields) for fields in sections), *others)
    _filter_standard_input(Log(diverted, Path(sys.argv[2])))
