"""The bytes of a path or of standard input: decompressed, and within the limits."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from irstep import limits
from irstep.errors import InputError
from irstep.ir.files import BinaryData, MappedFile

HEAD_BYTES = 8192
_CHUNK_BYTES = 2**20
_SPILL_BYTES = 2**26
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\x00", b"\x28\xb5\x2f\xfd")


class Content:
    """A stream whose start can be looked at before it is read. Any failure to read it is an `InputError`."""

    def __init__(self, stream: IO[bytes], file: str, size: int | None = None, path: str | None = None) -> None:
        """`size` is given for a stream that can seek, and `path` if it may be an ordinary file."""
        self._path = path
        self.file = file
        self._stream = stream
        self._size = size
        with failures_named(file):
            self.head = self._unread = stream.read(HEAD_BYTES)

    def decompressed(self) -> "Content":
        """The content after decompression, which is this one unless it starts like gzip, xz, bzip2 or Zstandard."""
        if not self.head.startswith(_COMPRESSED):
            return self
        from xopen import xopen  # slow to import

        with failures_named(self.file):
            return Content(xopen(io.BufferedReader(_Nameless(self)), "rb", threads=0), self.file)

    def read(self, size: int) -> bytes:
        """At most `size` further bytes."""
        start, self._unread = self._unread[:size], self._unread[size:]
        with failures_named(self.file):
            return start + self._stream.read(size - len(start))

    def binary_data(self) -> BinaryData:
        """All of the content, left on disk if it is there. Then it has no size limit."""
        if self._path and self._size and shown(real := os.path.realpath(self._path)) == real and Path(real).is_file():
            return MappedFile(real, self._size, os.fstat(self._stream.fileno()).st_mtime_ns)
        return self.whole()

    def whole(self) -> bytes:
        """All of the content, if it is within the size limit."""
        with self.within_limit() as stream:
            return stream.read()

    @contextmanager
    def within_limit(self) -> Iterator[IO[bytes]]:
        """The content as a stream at its start, if it is within the size limit of a text."""
        if self._size is not None:
            require_size(self._size, self.file)
        with self.rewound(limits.MAX_TEXT_BYTES) as stream, failures_named(self.file):
            yield stream

    @contextmanager
    def rewound(self, limit: int) -> Iterator[IO[bytes]]:
        """The content as a stream that can seek, at its start."""
        if self._size is not None:
            self._stream.seek(0)
            yield self._stream
            return
        from tempfile import SpooledTemporaryFile

        # Content of unknown length spills into a nameless file, so that refusing too much of it takes little memory.
        with SpooledTemporaryFile(_SPILL_BYTES) as spool:
            with failures_named(self.file):
                while chunk := self.read(_CHUNK_BYTES):
                    require_size(spool.tell() + len(chunk), self.file, limit)
                    spool.write(chunk)
            spool.seek(0)
            yield spool


class _Nameless(io.RawIOBase):
    """Hides a file's name from the decompressor, which would trust its suffix."""

    def __init__(self, content: Content) -> None:
        self._content = content

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._content.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened(path: str, copy: str | None = None) -> Iterator[Content]:
    """The decompressed content of a file, or of standard input for `-`. A pipe's `copy` is read in its place."""
    file, path = shown(path), copy or path
    if path == "-":
        if sys.stdin is None:
            raise InputError(file, 1, "standard input is closed")
        yield Content(sys.stdin.buffer, file).decompressed()
        return
    with failures_named(file):
        stream = Path(path).open("rb")  # noqa: SIM115 (errors of the caller's block are not failures to read)
    with stream:
        size = os.fstat(stream.fileno()).st_size if stream.seekable() else 0
        yield Content(stream, file, size or None, path).decompressed()


def is_pipe(path: str) -> bool:
    """Whether the path can be read only once, or only by this process: standard input, a pipe or `/dev/fd/N`."""
    is_descriptor = path in ("-", "/dev/stdin") or path.startswith(("/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or (os.path.exists(path) and Path(path).is_fifo())  # noqa: PTH110 (pathlib's test may raise)


def copy_pipe(path: str, copy: str) -> None:
    """Save what a pipe holds, decompressed, to a file."""
    with opened(path) as content:
        Path(copy).write_bytes(content.whole())


def in_memory(data: bytes, file: str) -> Content:
    """The decompressed content of bytes that are given in place of a file."""
    return Content(io.BytesIO(data), file, len(data)).decompressed()


def shown(path: str) -> str:
    """The path as messages and traces give it: valid Unicode, whatever its bytes and the locale."""
    return "<stdin>" if path == "-" else path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def require_size(size: int, file: str, limit: int | None = None) -> None:
    """Raise `InputError` if the size is past the limit, by default that for a text."""
    limit = limit or limits.MAX_TEXT_BYTES
    if size > limit:
        raise InputError(file, 1, f"this is too large: irstep's limit is {limit / 2**30:g} GiB, after decompression")


@contextmanager
def failures_named(file: str) -> Iterator[None]:
    """Turn any error of the system, a decompressor or an archive reader into an `InputError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = error.strerror if isinstance(error, OSError) else None
        cause = reason.lower() if reason else f"the file is cut off or damaged ({error})"
        raise InputError(file, 1, cause) from error
