"""The directory that `irstep record` fills: a numbered folder for each process and format, and a manifest."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

import msgspec

from irstep.errors import InputError
from irstep.inputs.streams import opened, shown
from irstep.inputs.texts import series_in_text, text_of
from irstep.ir.dumps import Series, TextFile
from irstep.ir.reruns import RERUNS_FILE, StoredReruns
from irstep.output import write_atomically
from irstep.registry import all_formats, find_format
from irstep.textutil import unused_name

MANIFEST = "irstep-recording.json"
_opened_early: dict[tuple[str, int], list[Series]] = {}
"""The series of the log that a recorder has opened last, by its file and the hash of its text."""


class Manifest(msgspec.Struct):
    """What `irstep record` notes about a recording as a whole."""

    failure: str = ""
    """How the command failed, if it did."""
    notes: list[str] = []
    """What could not be recorded."""


def write_manifest(root: Path, manifest: Manifest) -> None:
    write_atomically(root / MANIFEST, msgspec.json.encode(manifest))


def open_log_early(log: Path) -> list[Series]:
    """The series of a log whose recording is not finished. Opening that recording next does not read them again."""
    with opened(str(log)) as content:
        text = text_of(content)
    # The folders are numbered when the recording ends. A command that names a tool has only this one.
    file = shown(str(log.parent.with_name(f"1-{log.parent.name.rpartition('-')[2]}") / log.name))
    forget_early_log()
    found = _opened_early[file, hash(text)] = series_in_text(text, file, None)
    return found


def forget_early_log() -> None:
    """Free what `open_log_early` keeps, if another process is to open the recording."""
    _opened_early.clear()


def series_in_recording(files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
    """The series of all processes, the largest main series first; none if the files are not a recording."""
    manifest = next((file for file in files if file.name.rpartition("/")[2] == MANIFEST), None)
    if manifest is None:
        return []
    try:
        told = msgspec.json.decode(manifest.read(), type=Manifest)
    except msgspec.DecodeError as error:
        raise InputError(manifest.file, 1, f"this is not the manifest of a recording: {error}") from error
    found, errors = [], []
    for members in _folders(files, manifest.name.removesuffix(MANIFEST)):
        try:
            logs = [file for file in members if file.name.endswith(".log")]
            dumps = next(filter(None, (format.sort_dumps(members, None) for format in all_formats())), None)
            found += (
                [dumps] if dumps else [_named_after(log, _with_reruns(_open_log(log, first), members)) for log in logs]
            )
        except InputError as error:
            errors.append(error)
    found = _with_distinct_names(found)
    if not found:
        raise errors[0] if errors else InputError(manifest.file, 1, "the recording holds no dumps")
    if found[1:]:
        found.sort(key=lambda runs: -_size(runs[0]))
    main, *others = [replace(series, omissions=tuple(told.notes)) for runs in found for series in runs]
    return [replace(main, failure=told.failure), *others]


def _open_log(log: TextFile, first: TextFile | None) -> list[Series]:
    text = log.read()
    early = _opened_early.pop((log.file, hash(text)), None) if _opened_early and not first else None
    return early or series_in_text(text, log.file, first)


def _folders(files: Sequence[TextFile], top: str) -> list[list[TextFile]]:
    """The files of each folder under their names in it, in the order in which the processes started."""
    folders: dict[str, list[TextFile]] = {}
    for file in files:
        folder, _, name = file.name.removeprefix(top).partition("/")
        if name and file.name.startswith(top):
            folders.setdefault(folder, []).append(replace(file, name=name))
    return [folders[name] for name in sorted(folders, key=lambda name: (len(name.partition("-")[0]), name))]


def _with_reruns(runs: list[Series], members: Sequence[TextFile]) -> list[Series]:
    """The series of a log, with the reports that the recorder got by running their passes again."""
    file = next((file for file in members if file.name == RERUNS_FILE), None)
    recorder = find_format(runs[0].format).recorder if file and runs else None
    if not (file and recorder and recorder.rerunner):
        return runs
    try:
        stored = msgspec.json.decode(file.read(), type=StoredReruns)
    except msgspec.DecodeError as error:
        raise InputError(file.file, 1, f"this is not a list of passes that were run again: {error}") from error
    attach, reruns = recorder.rerunner.attach, chain(stored.series, repeat([]))
    return [replace(attach(run, next(reruns)), tool=tuple(stored.tool)) for run in runs]


def _named_after(log: TextFile, runs: list[Series]) -> list[Series]:
    """A series that is named after its log loses the suffix."""
    return [replace(run, name=run.name.replace(log.name, log.name.removesuffix(".log"))) for run in runs]


def _with_distinct_names(found: list[list[Series]]) -> list[list[Series]]:
    """The second series of a name becomes `NAME#2`."""
    taken: set[str] = set()

    def renamed(series: Series) -> Series:
        taken.add(name := unused_name(series.name, taken))
        return replace(series, name=name)

    return [list(map(renamed, runs)) for runs in found]


def _size(series: Series) -> int:
    try:
        return series.first.read().count("\n")
    except InputError:
        return 0
