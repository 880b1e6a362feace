"""Sorts a MindSpore dump directory into series, from the files' names and first lines alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import pairwise
from posixpath import commonpath

from irstep.errors import InputError
from irstep.formats.mindspore.reports.log import OptimizerLog, StepName, may_be_log
from irstep.formats.mindspore.reports.replay import SubstitutionReports
from irstep.formats.mindspore.text.failure import reports_failure
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.ir.reports import PassReports
from irstep.textutil import unused_name

_COMMENT = r"#(?<![^\n]#) ?"
"""The start of a comment line. A search finds it far sooner in this form than with `^`."""
_ENTRY = re.compile(rf"{_COMMENT}IR entry *: @(\S+)", re.M)
_TOTALS = re.compile(rf"{_COMMENT}Total (?:subgraphs?|params) *: (\d{{1,9}})", re.M)
_NO_GRAPHS = re.compile(rf"{_COMMENT}Total subgraphs? *: 0\s*$", re.M)
_COUNTER_LAST = re.compile(r"(?P<stem>.+)_(?P<counter>\d{4,9})")
_COUNTER_FIRST = re.compile(r"(?P<counter>\d{4,9})_(?P<stem>.+)")
_KERNEL_GRAPH = re.compile(r"kernel_graph_?\d+")
_BACKEND_FOLDER = "verbose_ir_files"
_BEFORE_INFERENCE = ("bootstrap", "parse", "symbol_resolve")
_NUMBERS_PER_DUMP = 2  # at level 3, the `.dot` file beside a dump takes one too


class _Level(IntEnum):
    PHASE = 0
    PASS = 1
    SUBSTEP = 2
    SUBSTITUTION = 3
    BACKEND = 4
    OTHER = 5


_SPELLINGS = {
    _Level.PHASE: re.compile(r"(?P<index>\d{1,3})_(?P<name>.+)"),
    _Level.PASS: re.compile(r"opt_pass_(?P<index>\d{1,4})_(?P<name>.+)"),
    _Level.SUBSTEP: re.compile(r"opt_substep_(?P<owner>.+?)_r(?P<round>\d+)_(?:j\d+_)?(?P<index>\d{1,4})_(?P<name>.+)"),
    _Level.BACKEND: re.compile(r"hwopt_(?:fusion_)?(?P<owner>(?:(?!graph_).)+?)_(?P<index>\d{1,4})_(?P<name>.+)"),
    _Level.SUBSTITUTION: re.compile(r"(?!hwopt_)(?P<owner>.+?)[._]r(?P<round>\d+)[._](?P<name>.+)"),
}


@dataclass(frozen=True)
class _DumpFile:
    file: TextFile
    folder: str
    counter: int
    entry: str
    """The graph that it shows; empty if the file does not say."""
    size: int
    level: _Level
    name: str
    index: int = 0
    """Its place among the steps of its level."""
    owner: str = ""
    """The optimiser or pass manager that ran it."""
    round: str = ""
    after_gap: bool = False
    reports: PassReports | None = None


@dataclass
class _GraphDumps:
    """The dumps of one graph."""

    dumps: list[_DumpFile] = field(default_factory=list)
    lineage: str = ""
    phase: int | None = None

    def add(self, dump: _DumpFile) -> None:
        self.dumps.append(dump)
        self.lineage = _lineage(dump.entry) or self.lineage
        if dump.level is _Level.PHASE:
            self.phase = dump.index

    def becomes(self, entry: str) -> bool:
        """Whether `entry` is a later name of this graph.

        Renormalizing adds a number in front, and changes the one at the end.
        """
        lineage = _lineage(entry)
        prefix = lineage.removesuffix(self.lineage)
        if not lineage.endswith(self.lineage):
            return False
        return re.fullmatch(r"(\d+_)+", prefix) is not None if prefix else self.phase is not None


def sort_dumps(files: Sequence[TextFile]) -> list[Series]:
    """A series for each graph that the compiler worked on, the main one first."""
    dumps = sorted(filter(None, map(_describe, files)), key=lambda dump: (dump.folder, dump.counter < 0, dump.counter))
    runs: list[_GraphDumps] = []
    for folder in dict.fromkeys(dump.folder for dump in dumps):
        runs += _split_by_graph(_with_reports([dump for dump in dumps if dump.folder == folder], files))
    runs.sort(key=_importance, reverse=True)
    if any(run.dumps[-1].level is _Level.PHASE and run.dumps[-1].name in _BEFORE_INFERENCE for run in runs):
        runs.sort(key=lambda run: run.dumps[0].name != "analyze_fail")  # it says why that compilation stopped
    names: dict[str, None] = {}
    common = commonpath([run.dumps[0].folder for run in runs] or [""])
    for run in runs:
        names[unused_name(_title(run.dumps[0], common), names)] = None
    return [
        Series(name, "mindspore", run.dumps[0].file, _passes(run.dumps)[1:])
        for name, run in zip(names, runs, strict=True)
    ]


def _describe(file: TextFile) -> _DumpFile | None:
    folder, _, base = file.name.rpartition("/")
    stem, suffix, _ = base.rpartition(".ir")
    if not suffix or "actor_set" in folder.split("/"):
        return None
    try:
        head = (file.head or file.read)()
    except InputError:
        head = ""  # reported in its place, when the run reaches it
    # MindSpore dumps some graphs before it has built them. A failure report counts none, but has some.
    if _NO_GRAPHS.search(head) and not reports_failure(head):
        return None
    numbered = _COUNTER_LAST.fullmatch(stem) or _COUNTER_FIRST.fullmatch(stem)
    stem, counter = (numbered["stem"], int(numbered["counter"])) if numbered else (stem, -1)
    found = _ENTRY.search(head)
    entry, size = found[1] if found else "", sum(map(int, _TOTALS.findall(head)))
    folder = folder.removesuffix(_BACKEND_FOLDER).rstrip("/")
    for level, spelling in _SPELLINGS.items():
        if numbered and (parts := spelling.fullmatch(stem)):
            said = parts.groupdict()
            place = int(said.get("index", 0)), said.get("owner", ""), said.get("round", "")
            return _DumpFile(file, folder, counter, entry, size, level, said["name"], *place)
    name = re.sub(r"^hwopt_|(_kernel)?(_graph)?_?\d+$", "", stem.removesuffix(f"_graph_{entry}"))
    return _DumpFile(file, folder, counter, entry, size, _Level.OTHER, name or stem) if entry else None


def _with_reports(dumps: list[_DumpFile], files: Sequence[TextFile]) -> list[_DumpFile]:
    """Give the dumps of one folder their substitutions, from a log in that folder or else in one above it."""
    above = [file for file in files if f"/{dumps[0].folder}/".startswith(f"/{file.name}".rpartition("/")[0] + "/")]
    log = OptimizerLog(sorted(filter(may_be_log, above), key=lambda file: -file.name.count("/")))
    found = []
    for dump in dumps:
        reports = None
        if log.files and dump.level in (_Level.SUBSTEP, _Level.SUBSTITUTION):
            step = StepName(dump.owner, dump.round, dump.name)
            reports = SubstitutionReports(log, step, log.dumps[step])
            log.dumps[step] += 1
        found.append(replace(dump, reports=reports) if reports else dump)
    return found


def _split_by_graph(dumps: list[_DumpFile]) -> list[_GraphDumps]:
    runs: list[_GraphDumps] = []
    by_entry: dict[str, _GraphDumps] = {}
    main = latest = None
    previous = 0
    front = [dump.counter for dump in dumps if dump.level <= _Level.SUBSTITUTION]
    stride = 1 if any(second - first == 1 for first, second in pairwise(front)) else _NUMBERS_PER_DUMP
    for dump in dumps:
        if not dump.entry:
            run = main if dump.level <= _Level.PASS else latest
            if run is None:
                continue
        elif dump.counter < 0:
            run = None
        elif dump.level is _Level.PHASE and dump.index == 0:
            run = by_entry.get(dump.entry)
            run = run if run and run.phase is None else None
        else:
            run = by_entry.get(dump.entry) or _continuation(dump, main, latest)
        if run is None:
            runs.append(run := _GraphDumps())
        allowed = stride if dump.level <= _Level.SUBSTITUTION else _NUMBERS_PER_DUMP
        run.add(replace(dump, after_gap=dump.counter - previous > allowed))
        by_entry[dump.entry] = latest = run
        previous = dump.counter
        if dump.level <= _Level.PASS or main is None:
            main = run
    return runs


def _continuation(dump: _DumpFile, main: _GraphDumps | None, latest: _GraphDumps | None) -> _GraphDumps | None:
    """The run that goes on under a new graph name."""
    if main and dump.level is _Level.PHASE and main.phase is not None:
        return main if dump.index > main.phase else None
    return next((run for run in (main, latest) if run and run.becomes(dump.entry)), None)


def _lineage(entry: str) -> str:
    kernel = _KERNEL_GRAPH.match(entry)
    return kernel[0] if kernel else re.sub(r"[._]\d+$", "", entry)


def _title(dump: _DumpFile, common_folder: str) -> str:
    if dump.counter < 0:
        return dump.file.name
    graph = re.sub(r"^(\d+_)+(?=.)", "", _lineage(dump.entry))
    return f"{dump.folder.removeprefix(common_folder)}/{graph}".lstrip("/")


def _importance(run: _GraphDumps) -> tuple[bool, bool, int]:
    """The sort key of a series.

    Whole compilations come first, the largest of them in front; then kernel graphs; the rest keep their order.
    """
    if run.phase is not None:
        return True, True, max(dump.size for dump in run.dumps)
    if _KERNEL_GRAPH.match(run.lineage):
        return False, True, 0
    is_optimised = any(dump.level is _Level.PASS or dump.owner == "opt_a" for dump in run.dumps)
    return is_optimised, False, max(dump.size for dump in run.dumps) if is_optimised else 0


def _passes(dumps: list[_DumpFile]) -> list[DumpedPass]:
    """The passes of one graph's dumps.

    A step is dumped after all that it contains, so the steps around a dump are found by going backwards.
    """
    follows = list(_follows_its_neighbour(dumps))
    passes = []
    around: dict[_Level, _DumpFile] = {}
    for dump, in_sequence in zip(reversed(dumps), reversed(follows), strict=True):
        around = {level: outer for level, outer in around.items() if level < dump.level}
        name, groups = _place(dump, around)
        before_known = in_sequence or not dump.after_gap
        passes.append(DumpedPass(name, dump.file, groups, before_known=before_known, reports=dump.reports))
        if dump.level <= _Level.SUBSTEP and before_known:
            around[dump.level] = dump
    return passes[::-1]


def _follows_its_neighbour(dumps: list[_DumpFile]) -> Iterator[bool]:
    """For each dump, whether the step before it on its level was dumped too."""
    last: dict[tuple[_Level, str, str], int] = {}
    for dump in dumps:
        key = dump.level, dump.owner, dump.round
        yield last.get(key) == dump.index - 1
        last[key] = dump.index


def _place(dump: _DumpFile, around: dict[_Level, _DumpFile]) -> tuple[str, tuple[str, ...]]:
    name = dump.name
    groups = [around[level].name for level in (_Level.PHASE, _Level.PASS) if level in around]
    if dump.owner and _Level.PASS not in around and dump.owner not in groups:
        groups.append(dump.owner)
    if dump.round:
        groups.append(f"round {dump.round}")
    if dump.level is _Level.SUBSTITUTION:
        substep = around.get(_Level.SUBSTEP)
        known = f"{re.escape(substep.name)}|" if substep else ""
        if parts := re.fullmatch(rf"({known}[^.]+(?=\.)|[a-z]_\d+)[._](.+)", name):
            groups.append(parts[1])
            name = parts[2]
    return name, tuple(groups)
