"""The files of a directory or an archive, and the runs that they make up."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from irstep import limits
from irstep.errors import InputError
from irstep.inputs.decoding import decode
from irstep.inputs.streams import Content, opened, shown
from irstep.inputs.texts import series_in_text, text_of
from irstep.ir.dumps import Series, TextFile
from irstep.registry import all_formats

_MOST_LOOSE_FILES = 100


def directory_files(path: str) -> list[TextFile]:
    top = Path(path)
    files = []
    for count, entry in enumerate(_entries(path), 1):
        require_count(count, shown(path))
        if entry.is_file():
            name = Path(entry.path).relative_to(top).as_posix()
            files.append(text_file(shown(name), shown(entry.path), partial(opened, entry.path)))
    return files


def text_file(name: str, file: str, open: Callable[[], AbstractContextManager[Content]]) -> TextFile:
    def read() -> str:
        with open() as content:
            return text_of(content)

    def head() -> str:
        with open() as content:
            return decode(content.head)

    return TextFile(re.sub(r"\.(gz|xz|zst|bz2)$", "", name), file, read, head=head)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is some tool's bookkeeping, like `.git` or the `._` twins that macOS adds."""
    return name.startswith(".") or name == "__MACOSX"


def require_count(count: int, folder: str) -> None:
    if count > limits.MAX_FILES:
        raise InputError(folder, 1, f"this holds too many files: irstep's limit is {limits.MAX_FILES:,}")


def series_in_files(files: Sequence[TextFile], folder: str, first: TextFile | None) -> list[Series]:
    """A compiler's dumps in their order; failing that, each IR or log among a few loose files."""
    files = sorted(files, key=lambda file: file.name)
    for format in all_formats():
        if runs := format.sort_dumps(files, first):
            return runs
    if len(files) == 1:
        return series_in_text(files[0].read(), files[0].file, first)
    found: list[Series] = []
    for file in files if len(files) <= _MOST_LOOSE_FILES else ():
        with suppress(InputError):
            runs = series_in_text(file.read(), file.file, first)
            found += [replace(run, name=f"{file.name}: {run.name}" if runs[1:] else file.name) for run in runs]
    if not found:
        what = f"no dumps of MindSpore, XLA or MLIR are among its {len(files):,} files" if files else "it is empty"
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
