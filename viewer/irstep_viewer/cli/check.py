from collections.abc import Iterator
from typing import NamedTuple

import click
from msgspec.structs import replace

from irstep.analysis.checks.compiler_errors import compiler_failures
from irstep.jobs import Job, plan
from irstep.textutil import counted
from irstep.trace import Cursor, Finding, Trace
from irstep.trace.verify import require_readable
from irstep_viewer.cli import options
from irstep_viewer.cli.report import report
from irstep_viewer.cli.tracing import follow


class _Entry(NamedTuple):
    finding: Finding
    place: str
    series: str


@click.command("check")
@options.job()
@click.option("--all-series", is_flag=True, help="Check every series of a run, not only one.")
@options.as_json
def command(job: Job, all_series: bool, as_json: bool) -> None:
    """Check the IR and every step, and name the first bad one. Exits with 1 on a finding or a failed compilation."""
    options.require_rules_in_use(job)
    if all_series and (job.series or job.snapshot):
        raise click.UsageError("--all-series goes with neither --series nor --from")
    planned = plan(replace(job, check=True))
    others = [] if job.series or job.snapshot else [name for name in planned.all_series if name != planned.series]
    rest = (planned.of_series(name) for name in others if all_series)
    cursors = [follow(planned), *map(follow, rest)]
    entries = [entry for cursor in cursors for entry in _entries(cursor, name_series=len(cursors) > 1)]
    problems = [entry for entry in entries if entry.finding.checked]
    unchecked = [entry for entry in entries if not entry.finding.checked]
    left_out = [] if all_series else others
    data = {
        "ok": not problems,
        "first_bad_step": problems[0].finding.step if problems else None,
        "problems": [_describe(entry) for entry in problems],
        "not_checked": [_describe(entry) for entry in unchecked],
        "series_not_checked": left_out,
    }
    steps = sum(len(cursor.trace.steps) for cursor in cursors)
    report(as_json, data, _lines(steps, problems, unchecked, left_out))
    for cursor in cursors:
        require_readable(cursor)
    raise SystemExit(1 if problems else 0)


def _entries(cursor: Cursor, name_series: bool) -> list[_Entry]:
    trace = cursor.trace
    found = [(finding, _place(trace, finding.step)) for finding in trace.findings if finding.kind != "compiler"]
    for finding, name in compiler_failures(trace, cursor.module):
        found.append((finding, f"the pass {name} (at step {finding.step})" if name else _place(trace, 0)))
    found += [(finding, "the end of the run") for finding in trace.findings if finding.kind == "compiler"]
    found.sort(key=lambda pair: pair[0].step)
    return [_Entry(finding, place + f" of {trace.name}" * name_series, trace.name) for finding, place in found]


def _describe(entry: _Entry) -> dict[str, object]:
    finding = entry.finding
    told = {"step": finding.step, "line": finding.line, "kind": finding.kind, "message": finding.message}
    return told | {"place": entry.place, "series": entry.series}


def _place(trace: Trace, step: int) -> str:
    return f"step {step} ({trace.pass_of(step).name}, {trace.step(step).rule})" if step else "the input"


def _lines(steps: int, problems: list[_Entry], unchecked: list[_Entry], left_out: list[str]) -> Iterator[str]:
    for finding, place, _ in unchecked + problems:
        line = f", line {finding.line}" if finding.line else ""
        yield f"{place}{line}: {finding.message}"
    if left_out:
        yield f"{len(left_out):,} other series not checked; --all-series checks them too"
    if problems:
        yield f"{counted(len(problems), 'finding')}; the first is at {problems[0].place}"
    else:
        scope = f" and {counted(steps, 'step')}" if steps else ""
        yield f"No finding in the input{scope}" + (f"; {len(unchecked):,} not checked" if unchecked else "")
