"""The directory of a recording, which all processes of the command share.

Each process has a folder of its own there for each format. The hidden folder `SCRATCH` holds what the processes tell
each other, until the command has ended.
"""

from __future__ import annotations

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

SCRATCH = ".irstep"


def begin(root: Path) -> None:
    (root / SCRATCH).mkdir()


def finish(root: Path) -> list[str]:
    """Collect what crashed processes left, number the folders in order of their start, and return the notes."""
    import shutil

    for watch in sorted((root / SCRATCH).glob("watch-*"), reverse=True):
        collect(root, watch)
    notes = list(dict.fromkeys(_read_list(root, "notes")))
    shutil.rmtree(root / SCRATCH, ignore_errors=True)
    count = 0
    for folder in sorted(root.iterdir()):
        if any(path.is_file() for path in folder.rglob("*")):
            count += 1
            folder.rename(root / f"{count}-{folder.name.split('-', 2)[-1]}")
        else:
            shutil.rmtree(folder, ignore_errors=True)
    return notes


def new_folder(root: Path, format: str) -> Path:
    """A path that no other process uses. The folder is made by whoever writes to it first."""
    return root / f"{_unique_name()}-{format}"


def add_note(root: Path, note: str) -> None:
    with suppress(OSError):
        _append(root, "notes", [note])


def watch(root: Path, source: Path, target: Path, patterns: Sequence[str], added: str) -> Path:
    """Remember the files that a user's dump folder holds now. Returns what `collect` needs to find the new ones."""
    source = source.absolute()
    old = [version for _, version in _files(source, patterns)]
    file = root / SCRATCH / f"watch-{_unique_name()}"
    file.write_text(json.dumps([str(source), str(target), list(patterns), added, old]))
    return file


def collect(root: Path, watch: Path) -> None:
    """Copy the new files of a watched folder into the recording, except those that another process has collected."""
    import shutil

    try:
        source, target, patterns, added, old = json.loads(watch.read_text())
        watch.unlink()
        known = {*old, *_read_list(root, "collected")}
        new = {file: version for file, version in _files(Path(source), patterns) if version not in known}
        _append(root, "collected", list(new.values()))
        for file in new:
            name = file.relative_to(source)
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)
            if added and re.search(added, name.as_posix()):
                file.unlink()
    except (OSError, ValueError) as error:
        add_note(root, f"some of your own dumps could not be copied into the recording: {error}")


def _files(folder: Path, patterns: Sequence[str]) -> Iterator[tuple[Path, str]]:
    """Each matching file, with a text that changes whenever the file is written."""
    for file in {file for pattern in patterns for file in folder.glob(pattern) if file.is_file()}:
        status = file.stat()
        yield file, f"{status.st_ino} {status.st_mtime_ns} {status.st_size} {file.name}"


def _unique_name() -> str:
    return f"{time.time_ns():020}-{os.getpid()}.{os.urandom(2).hex()}"


def _append(root: Path, name: str, entries: Sequence[str]) -> None:
    with (root / SCRATCH / name).open("ab", buffering=0) as file:  # one write, so that processes do not interleave
        file.write("".join(json.dumps(entry) + "\n" for entry in entries).encode())


def _read_list(root: Path, name: str) -> list[str]:
    file = root / SCRATCH / name
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
