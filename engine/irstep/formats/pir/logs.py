"""Splits what Paddle prints for `enable_ir_printing`, `switch_ir_debug` and `FLAGS_print_ir` into runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from operator import attrgetter

from irstep.formats.pir.reports.passes import ReportFinder
from irstep.formats.pir.syntax import PROGRAM
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.ir.reports import PassReports

_LOWERING = "pd_op_to_kernel_pass"
_HEADER = re.compile(
    r"IRPrinting on (?P<target>\S+) (?P<side>before|after) (?P<name>\S+) pass"
    r"|IR (?P<lowering>before|after) lowering = "
    r"|IR After (?P<kernel_pass>\w+) -{10}"
)
_PROGRAM_START = re.compile(r"(?:^|(?<== ))\{[ \t]*$", re.MULTILINE)
_PROGRAM_END = re.compile(r"\n\}[ \t]*$", re.MULTILINE)
_NOISE = re.compile(r"(?:[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +\d+ [^\s\]]+\] |--- Running PIR pass \[).*\n")
_HAS_NOISE = re.compile(r":\d\d:\d\d\.\d|--- Running")
_INPUT_NAME = re.compile(r'[{,](?:parameter_)?name:"([^"\n]*)"')
_ERROR = re.compile(r"^[ \t]*((?:\w*Error|F\d{4} )\b.*)", re.MULTILINE)


@dataclass
class _PrintedProgram:
    """One program in the log, with what its header says."""

    is_before: bool
    name: str
    target: str
    text: str | None
    """None if it is incomplete."""
    file: TextFile | None
    following: str
    """The text after the program, up to the next header."""
    last_line: int
    reports: PassReports | None = None
    """For the dump before a pass, what the log says of that pass's patterns."""
    is_after_lowering: bool = False
    """Whether it follows one of the passes on a lowered program, which print no dump before them."""


@dataclass
class _ProgramHistory:
    """The passes found so far for one program."""

    first: TextFile
    size: int
    latest: str | None
    """The latest text of the program; None after a missing dump."""
    passes: list[DumpedPass] = field(default_factory=list)
    cut_off: tuple[str, int, str] | None = None


def split_log(log: TextFile, text: str, first: TextFile | None) -> list[Series]:
    """A series for each program in the log, the largest first."""
    # A pass manager whose printing was switched on twice prints each dump twice.
    repeats = groupby(_dumps(log, text), key=attrgetter("is_before", "name", "target", "text"))
    dumps, nested = _set_nested_apart([list(same)[-1] for _, same in repeats])
    if "MatchFromOutputToInput" in text:
        finder = ReportFinder(text)
        for dump in dumps:
            dump.reports = finder.take(dump.name, dump.text) if dump.is_before and dump.text else None
    begun = [_ProgramHistory(first, len(text), first.read())] if first and dumps and not dumps[0].is_before else []
    runs = _follow(log, dumps, begun) + _follow(log, nested, [])
    series = [Series(f"program {n}", "pir", run.first, run.passes, run.cut_off) for n, run in enumerate(runs, 1)]
    return [one for one, _ in sorted(zip(series, runs, strict=True), key=lambda pair: -pair[1].size)]


def _set_nested_apart(dumps: list[_PrintedProgram]) -> tuple[list[_PrintedProgram], list[_PrintedProgram]]:
    """The dumps of the user's programs, and those of nested ones.

    Constant folding lowers and runs small programs of its own, between the two dumps of its pass.
    """
    outer: list[_PrintedProgram] = []
    nested: list[_PrintedProgram] = []
    opened = 0
    for dump in dumps:
        if dump.name != _LOWERING and not dump.is_after_lowering:
            if opened and _are_sides(outer[opened - 1], dump):
                nested += outer[opened:]
                del outer[opened:]
            opened = len(outer) + 1
        outer.append(dump)
    return outer, nested


def _follow(log: TextFile, dumps: list[_PrintedProgram], runs: list[_ProgramHistory]) -> list[_ProgramHistory]:
    for previous, dump, following in zip([None, *dumps], dumps, [*dumps[1:], None], strict=False):
        _add(runs, dump, previous, following)
        if dump.text is None and runs:
            cause = f"the dump {'before' if dump.is_before else 'after'} {dump.name} is cut off"
            runs[-1].cut_off = log.file, dump.last_line, cause
    return runs


def _add(
    runs: list[_ProgramHistory],
    dump: _PrintedProgram,
    previous: _PrintedProgram | None,
    following: _PrintedProgram | None,
) -> None:
    paired = _are_sides(previous, dump)
    if dump.file and dump.text and not paired and (not runs or _is_other(runs[-1].latest, dump.text)):
        runs.append(_ProgramHistory(dump.file, dump.text.count("\n"), dump.text))
    if not runs:
        return
    run = runs[-1]
    if dump.is_after_lowering:
        run.passes.append(DumpedPass(dump.name, dump.file, before_known=run.latest is not None, listed=False))
    elif not dump.is_before:
        known = previous.text is not None if paired and previous else not run.passes and run.first is not dump.file
        reports = previous.reports if paired and previous else None
        run.passes.append(DumpedPass(dump.name, dump.file, before_known=known, target=dump.target, reports=reports))
    else:
        if dump.text is not None and dump.text != run.latest:
            lowered = _is_lowered(dump.text) and not _is_lowered(run.latest or dump.text)
            run.passes.append(DumpedPass(_LOWERING if lowered else "between passes", dump.file, listed=False))
        if not _are_sides(dump, following):
            error = _ERROR.search(dump.following)
            run.passes.append(DumpedPass(dump.name, None, target=dump.target, diagnostic=error[1] if error else ""))
    run.latest = dump.text


def _are_sides(before: _PrintedProgram | None, after: _PrintedProgram | None) -> bool:
    if before is None or after is None:
        return False
    return before.is_before and not after.is_before and (before.name, before.target) == (after.name, after.target)


def _is_lowered(program: str) -> bool:
    return '_kernel)" ' in program


def _is_other(latest: str | None, program: str) -> bool:
    """Whether a dump starts another program: nothing undoes lowering, or renames every input."""
    if latest is None or latest == program:
        return False
    if _is_lowered(latest) and not _is_lowered(program):
        return True
    old, new = set(_INPUT_NAME.findall(latest)), set(_INPUT_NAME.findall(program))
    return bool(old or new) and old.isdisjoint(new)


def _dumps(log: TextFile, text: str) -> Iterator[_PrintedProgram]:
    headers = list(_HEADER.finditer(text))
    line, counted, number = log.first_line, 0, 0
    for header, following in pairwise([*headers, None]):
        assert header is not None
        stop = following.start() if following else len(text)
        kernel_pass = header["kernel_pass"]
        if kernel_pass and not _is_lowered(text[header.end() : stop]):
            continue  # forward and backward are still one program here, which is in neither's series
        number += not kernel_pass
        opening = _PROGRAM_START.search(text, header.end(), stop)
        start = opening.start() if opening else header.end()
        closing = _PROGRAM_END.search(text, start, stop) if opening else None
        line += text.count("\n", counted, start)
        counted = start
        side, name = header["side"] or header["lowering"] or "after", header["name"] or kernel_pass or _LOWERING
        target = (header["target"] or "").replace(PROGRAM, "")
        rest = text[closing.end() if closing else start : stop]
        dump = _PrintedProgram(side != "after", name, target, None, None, rest, line + rest.rstrip().count("\n"))
        dump.is_after_lowering = bool(kernel_pass)
        if closing:
            program = _without_noise(text[start : closing.end()] + "\n")
            title = f"{number:04}_{side}_{name}"
            dump = replace(dump, text=program, file=TextFile(title, log.file, program.__str__, line))
        yield dump


def _without_noise(program: str) -> str:
    """The program without log lines.

    Standard error is not buffered, so its lines land anywhere. A whole one leaves a blank, to keep the count.
    """
    if not _HAS_NOISE.search(program):
        return program
    return _NOISE.sub(lambda noise: "\n" * (program[noise.start() - 1] == "\n"), program)
