"""Runs the passes of a recorded command again, with the tool and the flags that the user gave."""

import re
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from irstep.errors import IrstepError
from irstep.formats.mlir.reports.reruns.rerunner import Limits, Reruns, tools_cpu_seconds
from irstep.inputs.recordings import open_log_early
from irstep.ir.dumps import DumpedPass, Series
from irstep.ir.reruns import RERUNS_FILE, Rerun, StoredReruns, changing_passes
from irstep.output import write_atomically

_LINES_FOR_FREE = 16_000
"""About two seconds of work. Beyond that, reruns get a share of what the dumps themselves cost."""
_LIMITS = Limits(lines_per_pass=1_500, lines=_LINES_FOR_FREE, cpu_seconds=2.0, seconds=60, are_final=False)
_QUERY_SECONDS = 30
_LARGEST_SCRIPT = 2_000
_OPTION = re.compile(r"^  --?(\w[\w.-]*)(\[?[= ]<)?", re.M)
_NOT_FOR_RERUNS = re.compile(
    r"o$|p$|mlir-print-(?:ir|debug|local|assume|skip|value|stack)|mlir-(?:pretty|timing|pass-|debug|disable-thr|enable-debug)"
    r"|mlir-generate|debug|verify-|emit-|elide-resource|show-|list-|help|version|no-implicit|compile-|(?:in|out)put-"
    r"|.*(?:dump|reproducer|actions|split|remarks|stats|statistics|-output|pass-pipeline)"
)
_PIPELINE_TOKEN = re.compile(r"([\w.-]+)\(|([\w.-]+)|\)|\{")


class _Command(NamedTuple):
    tool: list[str]
    """The tool, with the flags that make it read and treat IR as the user's command does."""
    passes: list[str]
    """The flags that name passes."""


def rerun_recorded_passes(command: Sequence[str], log: Path) -> None:
    """Store the reruns of a log's passes beside it. `command` starts with the tool, and has no response files."""
    found = open_log_early(log)
    cpu_seconds = _LIMITS.cpu_seconds + tools_cpu_seconds() / 2
    try:
        split = _split(command)
        pipeline = _pipeline(split)
        found = [_unchecked(_with_options(series, pipeline)) for series in found]
        wanted = [[one for one in changing_passes(run) if run.passes[one.number].reports is None] for run in found]
        reruns = []
        for series, passes in zip(found, wanted, strict=True):
            changes = (series.passes[one.number].excerpt or one.after.read() for one in passes)
            lines = sum((change if isinstance(change, str) else change.new).count("\n") for change in changes)
            limits = replace(_LIMITS, lines=_LINES_FOR_FREE // len(found) + lines, cpu_seconds=cpu_seconds / len(found))
            names = [dumped.name for dumped in series.passes]
            reruns.append(Reruns(split.tool, names, limits, lambda text: None).run(passes))
        stored = StoredReruns(split.tool, reruns)
    except IrstepError as error:
        note = f"{error}, so any steps are observed."
        stored = StoredReruns([], [[Rerun(one.number, note=note) for one in changing_passes(run)] for run in found])
    write_atomically(log.with_name(RERUNS_FILE), msgspec.json.encode(stored))


def _unchecked(series: Series) -> Series:
    """The series with dumps that irstep does not parse when they are read, since the tool is about to."""

    def unchecked(dumped: DumpedPass) -> DumpedPass:
        read = dumped.excerpt and dumped.excerpt.read_whole
        return replace(dumped, after=replace(dumped.after, read=read)) if read and dumped.after else dumped

    return replace(series, passes=list(map(unchecked, series.passes)))


def _split(command: Sequence[str]) -> _Command:
    """Sorts the user's flags by the tool's own list of options, in which passes are indented further."""
    tool = _opt_tool(command[0])
    known = {name: bool(takes_value) for name, takes_value in _OPTION.findall(_ask([tool, "--help-hidden"]))}
    if "log-actions-to" not in known or "run-reproducer" not in known:
        raise IrstepError(f"{Path(tool).name} does not take the switches that report rewrites")
    split, words = _Command([tool], []), iter(command[1:])
    for word in words:
        name, equals, _ = word.lstrip("-").partition("=")
        if word.startswith("-") and name:
            needs_value = known.get(name) and not equals and name != "split-input-file"
            flag = [word, next(words, "")] if needs_value else [word]
            if name in ("pass-pipeline", "p") or name not in known:
                split.passes.extend(flag if tool == command[0] else ())
            elif not _NOT_FOR_RERUNS.match(name):
                split.tool.extend(flag)
    return split


def _opt_tool(name: str) -> str:
    """The tool that can run one pass. For `iree-compile` that is the `iree-opt` beside it."""
    if not Path(name).name.startswith("iree-compile"):
        return name
    path = Path(shutil.which(name) or name)
    beside = path.with_name(path.name.replace("compile", "opt"))
    if not beside.exists():
        raise IrstepError(f"There is no {beside.name} beside {path.name} to run this pass again")
    # In IREE's wheel that is a Python script, whose start takes several times as long as that of the program behind it.
    programs = beside.parent.parent.glob(f"lib/python*/site-packages/iree/compiler/_mlir_libs/{beside.name}")
    return str(next(programs, beside) if beside.stat().st_size < _LARGEST_SCRIPT else beside)


def _ask(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(command, input=b"", capture_output=True, timeout=_QUERY_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return (done.stdout + done.stderr).decode(errors="replace")


def _pipeline(command: _Command) -> list[tuple[bool, str, str]]:
    """For each pass of the user's pipeline: whether it is nested, its name and its options.

    The tool prints them before it runs them, here on an empty module.
    """
    printed = _ask([*command.tool, *command.passes, "--dump-pass-pipeline"]) if command.passes else ""
    return list(parse_pipeline(printed.partition("Pass Manager with")[2].partition("\n")[2]))


def parse_pipeline(text: str) -> Iterator[tuple[bool, str, str]]:
    depth = position = 0
    while token := _PIPELINE_TOKEN.search(text, position):
        position = token.end()
        depth += bool(token[1]) - (token[0] == ")")
        if depth <= 0:
            return
        if token[2]:
            start, braces = position, 0
            while position < len(text) and (braces or (position == start and text[position] == "{")):
                braces += (text[position] == "{") - (text[position] == "}")
                position += 1
            yield depth > 1, token[2], text[start + 1 : position - 1].strip() if position > start else ""


def _with_options(series: Series, pipeline: Sequence[tuple[bool, str, str]]) -> Series:
    """Gives the n-th run of a pass on one op the options of the n-th such pass of the pipeline."""
    options: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for is_nested, name, text in pipeline:
        options[is_nested, name].append(text)
    runs: Counter[tuple[str, str]] = Counter()
    passes = []
    for dumped in series.passes:
        choices = options.get((bool(dumped.target), dumped.name)) or options.get((True, dumped.name))
        is_known = choices and dumped.listed and not dumped.options
        key = dumped.target, dumped.name
        passes.append(replace(dumped, options=choices[runs[key] % len(choices)]) if choices and is_known else dumped)
        runs[key] += dumped.listed
    return replace(series, passes=passes)
