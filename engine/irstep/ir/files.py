"""What a format tells irstep about files that are not its text: its binary form, and files that irstep cannot read."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from msgspec import Struct

from irstep.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from irstep.ir.module import Module


class UnreadableFile(NamedTuple):
    """A kind of file that users may bring by mistake. The error names it, and says how to get a readable one."""

    pattern: bytes | str
    """A regular expression: bytes to match at a file's start, or text to find in the first lines."""
    what: str
    advice: str = ""
    in_archive: bool = False
    """Whether the file is a zip archive, and `pattern` is text to find in the name of one of its members."""


class MappedFile(Struct, frozen=True):
    """A binary file that stays on disk. Only the pages that are looked at are ever loaded."""

    path: str
    size: int
    modified: int
    """The time of its last change, in nanoseconds."""

    def __len__(self) -> int:
        return self.size


BinaryData: TypeAlias = bytes | MappedFile
"""The content of a binary IR. It is held in memory only if it came from a pipe, an archive, a trace or an edit."""

Chunks: TypeAlias = Iterable[bytes | memoryview]


def view(data: BinaryData) -> memoryview:
    """The bytes, without a copy. Do not keep the view for later: another program may rewrite the file."""
    if isinstance(data, bytes):
        return memoryview(data)
    import mmap

    try:
        with open(data.path, "rb") as stream:  # noqa: PTH123
            status = os.fstat(stream.fileno())
            if (status.st_size, status.st_mtime_ns) != (data.size, data.modified):
                raise InputError(data.path, 1, "the file has changed since it was opened; open it again")
            return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise InputError(data.path, 1, str(error.strerror).lower()) from error


class BinaryForm(ABC):
    """How a format reads and writes binary files. Its ops still have a `text`, which the window shows."""

    suffix = ""
    """That of binary files, if it is not `Format.suffix`."""

    @abstractmethod
    def recognizes(self, head: bytes) -> bool:
        """Whether a file that begins with these few kilobytes is of this format."""

    @abstractmethod
    def read(self, data: memoryview, file: str) -> Module:
        """Read a file, or raise `InputError`. Note where large data lies instead of copying it or keeping `data`."""

    @abstractmethod
    def write(self, module: Module, original: memoryview) -> Chunks:
        """The module's file, in pieces. A piece may be a slice of `original`, the file that it was read from."""

    def for_trace(self, data: memoryview) -> Chunks:
        """The file as a trace stores it. It may lack weights, as long as reading it gives the same nodes."""
        return [data]

    def open(self, data: BinaryData, file: str) -> Module:
        """As `read`. Override it to come back to parts of `data` later, as to hash a weight."""
        return self.read(view(data), file)

    def store(self, module: Module, texts: Iterable[str], with_weights: bool) -> Chunks:
        """What a trace stores of the module's file. `texts` are those that the trace's steps give to nodes."""
        return [view(module.data)] if with_weights else self.for_trace(view(module.data))

    def wants_text(self, path: Path) -> bool:
        """Whether an output of this name, or `-`, gets the module's text instead of a binary file."""
        return False

    def files(self, module: Module, path: Path) -> Mapping[Path, Chunks]:
        """The files that hold the module when it is saved at `path`, in the order in which to write them."""
        return {path: list(self.write(module, view(module.data)))}

    def input_files(self, module: Module) -> Sequence[str]:
        """The further files that the module was read from, which must not be overwritten."""
        return ()

    def why_incomplete(self, module: Module) -> str | None:
        """Why a written file would lack something that the compiler needs, such as weights; else None."""
        return None
