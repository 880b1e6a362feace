"""Picks one IR out of a run or a stored trace, by the name that a user gives."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from irstep.errors import InputError
from irstep.ir.dumps import Series, TextFile
from irstep.registry import read
from irstep.textutil import first_few
from irstep.trace import Cursor, PassRecord, Source, Trace
from irstep.trace.replay import replay

_LISTED = 12


class _Snapshot(NamedTuple):
    dump: str
    after: str
    """The pass that led to it."""
    source: Callable[[], Source] | None
    """None where the compiler left no dump."""


def pick_snapshot(entry: Series | Trace, name: str) -> Source:
    """The IR in the dump called `name`, or after the pass of that name; `input` is the first IR.

    A dump's name may lack its folder and suffix, or be any part that fits one dump alone. `NAME#2` is the second fit.
    """
    snapshots = _of_trace(entry) if isinstance(entry, Trace) else _of_series(entry)
    file = entry.source.file if isinstance(entry, Trace) else entry.first.file
    fits = _fits(snapshots, name, parts=False)
    stem, _, number = name.rpartition("#")
    if not fits and number.isdecimal() and (repeats := _fits(snapshots, stem)):
        if not 1 <= int(number) <= len(repeats):
            raise InputError(file, 1, f"there is no {name}: the last is {stem}#{len(repeats)}")
        fits = [repeats[int(number) - 1]]
    fits = fits or _fits(snapshots, name)
    if not fits:
        from difflib import get_close_matches

        names = list(dict.fromkeys(text for snapshot in snapshots for text in snapshot[:2] if text))
        close = get_close_matches(name, names, _LISTED)
        choices = f"the closest are {_listing(close)}" if close else f"there are {_listing(names)}"
        raise InputError(file, 1, f"no snapshot is called {name}; {choices}")
    if len(fits) > 1:
        numbered = [f"{name}#{number} ({fit.dump or fit.after})" for number, fit in enumerate(fits, 1)]
        raise InputError(file, 1, f"{len(fits)} snapshots fit {name}; pick one of {_listing(numbered)}")
    if fits[0].source is None:
        raise InputError(file, 1, f"the run has no dump after {fits[0].after}")
    return fits[0].source()


def _fits(snapshots: Sequence[_Snapshot], name: str, parts: bool = True) -> list[_Snapshot]:
    """The snapshots that fit in the most exact way that any does."""
    path = "/" + name.replace("\\", "/")
    tests: list[Callable[[_Snapshot], bool]] = [
        lambda snapshot: snapshot.dump == name,
        lambda snapshot: snapshot.after == name,
        lambda snapshot: bool(snapshot.dump) and path.endswith(f"/{snapshot.dump}"),
        lambda snapshot: any(f"/{form}".endswith(path) for form in (snapshot.dump, snapshot.dump.rpartition(".")[0])),
        lambda snapshot: parts and (name in snapshot.dump or name in snapshot.after),
    ]
    return next(filter(None, (list(filter(test, snapshots)) for test in tests)), []) if name else []


def _of_series(series: Series) -> list[_Snapshot]:
    def snapshot(dump: TextFile | None, after: str) -> _Snapshot:
        if dump is None:
            return _Snapshot("", after, None)
        return _Snapshot(dump.name, after, lambda: Source.of_dump(series.format, dump))

    return [snapshot(series.first, "input"), *(snapshot(dumped.after, dumped.name) for dumped in series.passes)]


def _of_trace(trace: Trace) -> list[_Snapshot]:
    def source(record: PassRecord) -> Source:
        module = read(trace.source)
        deque(replay(module, trace), maxlen=0)
        cursor = Cursor(trace, module, len(trace.journal))
        cursor.seek_end(record)
        return Source(trace.source.format, record.start.snapshot or record.name, "").holding(cursor.module.content())

    snapshots = [_Snapshot(PurePosixPath(trace.source.file).name, "input", lambda: trace.source)]
    for record in trace.passes:
        dumped = record.start.snapshot or record.start.origin == "irstep"
        snapshots.append(_Snapshot(record.start.snapshot, record.name, partial(source, record) if dumped else None))
    return snapshots


def _listing(names: Sequence[str]) -> str:
    return first_few(names, _LISTED)
