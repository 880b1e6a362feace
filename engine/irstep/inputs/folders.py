"""The files of a directory or an archive, and the runs that they make up."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from irstep import limits
from irstep.errors import InputError
from irstep.inputs.decoding import decode
from irstep.inputs.streams import Content, opened, shown
from irstep.inputs.texts import binary_series, series_in_text, text_of
from irstep.ir.dumps import Series, TextFile
from irstep.ir.files import BinaryData
from irstep.registry import all_formats, format_titles

_MOST_LOOSE_FILES = 100


class Member(NamedTuple):
    """A file of a directory or an archive."""

    name: str
    """Its path below the top, with `/`."""
    file: str
    """What messages call it."""
    open: Callable[[], AbstractContextManager[Content]]

    def text_file(self) -> TextFile:
        def read() -> str:
            with self.open() as content:
                return text_of(content)

        def head() -> str:
            with self.open() as content:
                return decode(content.head)

        def binary() -> BinaryData:
            with self.open() as content:
                return content.binary_data()

        return TextFile(re.sub(r"\.(gz|xz|zst|bz2)$", "", self.name), self.file, read, head=head, binary=binary)

    def series(self, first: TextFile | None) -> list[Series]:
        """What the file holds when it is opened by itself."""
        with self.open() as content:
            return binary_series(content) or series_in_text(text_of(content), self.file, first)


def directory_files(path: str) -> list[Member]:
    """The files below a directory, less the hidden ones."""
    top = Path(path)
    files = []
    for count, entry in enumerate(_entries(path), 1):
        require_count(count, shown(path))
        if entry.is_file():
            name = Path(entry.path).relative_to(top).as_posix()
            files.append(Member(shown(name), shown(entry.path), partial(opened, entry.path)))
    return files


def is_hidden(name: str) -> bool:
    """Whether a file or folder is some tool's bookkeeping, like `.git` or the `._` files that macOS adds."""
    return name.startswith(".") or name == "__MACOSX"


def require_count(count: int, folder: str) -> None:
    """Raise `InputError` if a directory or an archive has more files than the limit."""
    if count > limits.MAX_FILES:
        raise InputError(folder, 1, f"this holds too many files: irstep's limit is {limits.MAX_FILES:,}")


def series_in_files(members: Sequence[Member], folder: str, first: TextFile | None) -> list[Series]:
    """A compiler's dumps in their order; failing that, each IR or log among a few loose files."""
    from irstep.inputs.recordings import series_in_recording

    paired = sorted(((member.text_file(), member) for member in members), key=lambda pair: pair[0].name)
    files = [file for file, _ in paired]
    if runs := series_in_recording(files, first):
        return runs
    for format in all_formats():
        if runs := format.sort_dumps(files, first):
            return runs
    if len(files) == 1:
        return members[0].series(first)
    found: list[Series] = []
    for file, member in paired if len(files) <= _MOST_LOOSE_FILES else ():
        with suppress(InputError):
            runs = member.series(first)
            found += [replace(run, name=f"{file.name}: {run.name}" if runs[1:] else file.name) for run in runs]
    if not found:
        what = f"none of its {len(files):,} files is a dump of {format_titles()}" if files else "it is empty"
        raise InputError(folder, 1, f"{what}; open one IR file or log, or make dumps with `irstep record`")
    return sorted(found, key=lambda run: not run.passes)


def _entries(top: str) -> Iterator[os.DirEntry[str]]:
    """Everything below a directory. Links to directories are not followed, as they may loop."""
    pending = [top]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if not is_hidden(entry.name):
                        yield entry
                        if entry.is_dir(follow_symlinks=False):
                            pending.append(entry.path)
        except OSError as error:
            raise InputError(shown(folder), 1, str(error.strerror).lower()) from error
