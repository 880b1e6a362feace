"""Sorts the files that `--xla_dump_to` leaves into a series for each module."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from irstep.formats.hlo.reports.alignment import START, LoggedSince, align, take_log
from irstep.formats.hlo.reports.log import CompilationLog, find_compilations
from irstep.formats.hlo.reports.replay import XlaReports
from irstep.ir.dumps import DumpedPass, Series, TextFile

_NOT_IN_LOG = "The log beside the dumps has no passes of this module that irstep can read, so the steps are observed."
_SCHEDULED = "XLA has scheduled the module: from here on, instructions run in the order in which they are listed."
_FILE = re.compile(
    r"(?P<folder>(?:.*/)?)(?:(?P<timestamp>\d+)\.|[^/]*\.)?(?P<number>module_\d+)(?P<title>\.[^/]+?)??\.(?:"
    r"(?P<counter>\d{4,9})\.(?P<pipeline>[^./]+)\.after_(?P<after>[^/]+?)(?:\.before_(?P<before>[^/]+))?"
    r"|(?P<input>before_optimizations)"
    r"|(?:sm_\d+\.)?[^./]*after_optimizations"
    r")\.txt(?:\.(?:gz|xz|zst))?"
)


class _DumpFile(NamedTuple):
    counter: int
    pipeline: str
    after: str
    before: str | None
    """None for a stage inside a pass."""
    file: TextFile


@dataclass
class _Compilation:
    input: TextFile | None = None
    snapshots: list[_DumpFile] = field(default_factory=list)
    output: TextFile | None = None
    folder: str = ""
    number: str = ""
    title: str = ""
    log: CompilationLog | None = None


def sort_dumps(files: Sequence[TextFile], first: TextFile | None) -> list[Series]:
    compilations: dict[str, _Compilation] = defaultdict(_Compilation)
    for module, name, file in _by_module(files):
        compilation = compilations[module]
        compilation.folder, compilation.number = name.group("folder", "number")
        compilation.title = compilation.title or (name["title"] or "")[1:]
        if name["counter"]:
            snapshot = _DumpFile(int(name["counter"]), name["pipeline"], name["after"], name["before"], file)
            compilation.snapshots.append(snapshot)
        elif name["input"]:
            compilation.input = file
        else:
            compilation.output = file
    names = sorted(compilations)
    logs = find_compilations(files) if any(one.snapshots for one in compilations.values()) else None
    for compilation in map(compilations.__getitem__, names):
        if logs is not None:
            found = take_log(logs, compilation.folder, compilation.number, compilation.title)
            compilation.log = found or CompilationLog(compilation.title, "")
    if len(names) > 1:
        names.sort(key=lambda name: -_size(compilations[name]))
    if first and names and not compilations[names[0]].input:
        compilations[names[0]].input = first
    return [_series(name, compilations[name]) for name in names]


def _by_module(files: Sequence[TextFile]) -> Iterator[tuple[str, re.Match[str], TextFile]]:
    """Each dump with the name of its series.

    XLA leaves the module's title out of a file name that would pass 255 characters. Each process numbers its modules
    from 0, so only the titles or the timestamps of `--xla_dump_include_timestamp` tell two processes apart.
    """
    dumps = [(name, file) for file in files if (name := _FILE.fullmatch(file.name))]
    titles: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for name, _ in dumps:
        titles[name.group("folder", "timestamp", "number")].update(filter(None, [name["title"]]))
    timestamps: dict[str, list[str]] = defaultdict(list)
    for name, file in dumps:
        known = titles[name.group("folder", "timestamp", "number")]
        title = name["title"] or (min(known) if len(known) == 1 else "")
        module = name["folder"] + name["number"] + title
        if name["timestamp"] not in timestamps[module]:
            timestamps[module].append(name["timestamp"])
        repeat = timestamps[module].index(name["timestamp"])
        yield f"{module}#{repeat + 1}" if repeat else module, name, file


def _size(compilation: _Compilation) -> int:
    file = compilation.input or compilation.output or compilation.snapshots[0].file
    return file.read().count(" = ")


def _series(name: str, compilation: _Compilation) -> Series:
    snapshots = sorted(compilation.snapshots, key=lambda snapshot: snapshot.counter)
    passes = list(_passes(snapshots, compilation.log))
    if len({snapshot.counter for snapshot in snapshots}) < len(snapshots):  # two runs wrote into one folder
        passes = [replace(dumped, before_known=False) for dumped in passes]
    if compilation.output:
        passes.append(DumpedPass("optimizations", compilation.output, listed=not snapshots, reports=XlaReports()))
    start = compilation.input or passes[0].after
    assert start is not None
    if not compilation.input:
        passes[0] = replace(passes[0], before_known=False)
    last = passes[-1].after if passes else None
    if last is None or last is start:
        return Series(name, "hlo", start, passes)
    text = last.read().rstrip()
    if re.match(r"ENTRY .*\n(?: .*\n)*+\}", text[text.rfind("\nENTRY ") + 1 :]):
        return Series(name, "hlo", start, passes)
    passes[-1] = replace(passes[-1], after=None)
    return Series(name, "hlo", start, passes, (last.file, text.count("\n") + 1, "the last dump is cut off"))


def _passes(snapshots: Sequence[_DumpFile], log: CompilationLog | None) -> Iterator[DumpedPass]:
    every_change_dumped = _is_unfiltered(snapshots)
    previous = None
    logged = align(snapshots, log) if log else [LoggedSince()] * len(snapshots)
    previous_groups: tuple[str, ...] = ()
    nested = list(_nest(snapshots))
    runners = _passes_that_run_pipelines(snapshots, nested)
    for snapshot, groups, since in zip(snapshots, nested, logged, strict=True):
        for quiet in since.undumped:
            if every_change_dumped and previous and quiet.has_only_refusals:
                outer = min(groups, previous_groups, key=len)
                yield DumpedPass(quiet.name, previous.file, outer, reports=XlaReports(quiet.lines))
        if runner := runners.get(snapshot.counter):
            yield DumpedPass(f"{runner} until {snapshot.pipeline}", snapshot.file, groups[:-1], listed=False)
        elif snapshot.after == START:
            scheduling = XlaReports(remark=_SCHEDULED) if snapshot.pipeline.endswith("after_scheduling") else None
            yield DumpedPass(f"before {snapshot.pipeline}", snapshot.file, groups, listed=False, reports=scheduling)
        else:
            follows = previous is not None and previous.counter + 1 == snapshot.counter
            adjacent = previous is not None and previous.before in (snapshot.after, None)
            reports = XlaReports(since.lines, _NOT_IN_LOG * (log is not None and not log.passes))
            before_known = follows and (every_change_dumped or adjacent)
            yield DumpedPass(snapshot.after, snapshot.file, groups, before_known, reports=reports)
        previous, previous_groups = snapshot, groups


def _passes_that_run_pipelines(snapshots: Sequence[_DumpFile], nested: Sequence[tuple[str, ...]]) -> dict[int, str]:
    """By its counter, the start of each pipeline that a pass runs in the middle of its own work, with that pass."""
    runners: dict[int, str] = {}
    latest: dict[str, _DumpFile] = {}
    started_inside: dict[str, list[_DumpFile]] = defaultdict(list)
    for snapshot, groups in zip(snapshots, nested, strict=True):
        starts, previous = started_inside.pop(snapshot.pipeline, []), latest.get(snapshot.pipeline)
        if previous and previous.before == snapshot.after and all(one.pipeline != snapshot.after for one in starts):
            runners.update((one.counter, snapshot.after) for one in starts)
        latest[snapshot.pipeline] = snapshot
        if snapshot.after == START and len(groups) > 1:
            started_inside[groups[-2]].append(snapshot)
    return runners


def _is_unfiltered(snapshots: Sequence[_DumpFile]) -> bool:
    """Whether XLA was asked to dump all passes.

    With `.*`, XLA dumps each pipeline's start and each change. With another pattern, it dumps the two sides of each
    pass that fits, so a start is always followed by its first pass.
    """
    started = {snapshot.pipeline for snapshot in snapshots if snapshot.after == START}
    return all(snapshot.pipeline in started for snapshot in snapshots if snapshot.before) and any(
        one.after == START and one.before not in (following.after, following.pipeline)
        for one, following in pairwise(snapshots)
    )


def _nest(snapshots: Sequence[_DumpFile]) -> Iterator[tuple[str, ...]]:
    """The pipelines around each snapshot. The names say only that one which resumes later was still running."""
    resumes: set[int] = set()
    latest: dict[str, int] = {}
    for index, snapshot in enumerate(snapshots):
        if snapshot.after != START and snapshot.pipeline in latest:
            resumes.add(latest[snapshot.pipeline])
        latest[snapshot.pipeline] = index
    running: dict[str, int] = {}
    for index, snapshot in enumerate(snapshots):
        name = snapshot.pipeline
        while running:
            inner, seen = next(reversed(running.items()))
            if inner == name or (name not in running and (seen in resumes or snapshots[seen].before == name)):
                break
            del running[inner]
        running[name] = index
        yield tuple(running)
