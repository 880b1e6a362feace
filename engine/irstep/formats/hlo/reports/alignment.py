"""Finds in XLA's log the lines that belong between two dumps."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from irstep.formats.hlo.reports.log import END, CompilationLog, PassLog

START = "pipeline-start"


class DumpName(Protocol):
    """What a dump's file name says."""

    @property
    def counter(self) -> int: ...
    @property
    def pipeline(self) -> str: ...
    @property
    def after(self) -> str: ...
    @property
    def before(self) -> str | None: ...


class LoggedSince(NamedTuple):
    """What XLA logged between a dump and the one before."""

    lines: Sequence[str] = ()
    """Those of the pass that the dump follows."""
    undumped: Sequence[PassLog] = ()
    """The earlier passes, which changed nothing."""


def take_log(logs: list[CompilationLog], folder: str, module: str, title: str) -> CompilationLog | None:
    """Remove and return the log of a module. If the log names no dumps, it is the first one with that title."""
    near = sorted((log for log in logs if folder.startswith(log.folder)), key=lambda log: -len(log.folder))
    log = next((log for log in near if log.module == module and title in ("", log.title)), None)
    log = log or next((log for log in near if not log.module and log.title == title), None)
    if log:
        logs.remove(log)
    return log


def align(snapshots: Sequence[DumpName], log: CompilationLog) -> Iterator[LoggedSince]:
    """One entry for each snapshot; an empty one if the log does not have its pass."""
    passes, start = log.passes, 0
    for snapshot in snapshots:
        found = (index for index in range(start, len(passes)) if _precedes(passes, index, snapshot, bool(log.module)))
        index = next(found, None)
        if index is None:
            yield LoggedSince()
        else:
            yield LoggedSince(passes[index].lines, passes[start:index])
            start = index + 1


def _precedes(passes: Sequence[PassLog], index: int, snapshot: DumpName, names_dumps: bool) -> bool:
    logged = passes[index]
    if names_dumps:
        return logged.dump == snapshot.counter
    if snapshot.after == START:
        return logged.pipeline and logged.name == snapshot.pipeline
    following = passes[index + 1] if index + 1 < len(passes) else None
    if (
        logged.pipeline
        or logged.name != snapshot.after
        or snapshot.before is None
        or (following and following.pipeline and following.name == logged.name)
    ):
        return False
    return snapshot.before == END or following is None or following.name == snapshot.before
