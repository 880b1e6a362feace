from collections.abc import Iterator
from typing import NamedTuple

import click
from msgspec.structs import replace

from irstep.analysis.checks.compiler_errors import compiler_failures
from irstep.errors import InputError
from irstep.jobs import Job, Plan, plan
from irstep.numerics.options import NumbersOptions
from irstep.textutil import counted
from irstep.trace import Cursor, Finding, Trace
from irstep.trace.bisection import check_of
from irstep.trace.verify import require_readable
from irstep_viewer.cli import options
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import report
from irstep_viewer.cli.tracing import follow


class _PlacedFinding(NamedTuple):
    finding: Finding
    place: str
    trace: Trace


@click.command("check")
@options.job()
@options.numbers("Run the IRs, and find the first step that changes their results.")
@options.test_command("Find the first step after which this command's exit status changes.")
@click.option("--all-series", is_flag=True, help="Check every series of a run, not only one.")
@options.as_json
def command(job: Job, numbers: NumbersOptions | None, test: tuple[str, ...], all_series: bool, as_json: bool) -> None:
    """Check the IR and every step, and name the first bad one. Exits with 1 on a finding or a failed compilation."""
    options.require_rules_in_use(job)
    if all_series and (job.series or job.snapshot):
        raise click.UsageError("--all-series goes with neither --series nor --from")
    planned = plan(replace(job, check=True, numbers=numbers, test_command=test))
    others = [] if job.series or job.snapshot else [name for name in planned.all_series if name != planned.series]
    rest = (planned.of_series(name) for name in others if all_series)
    cursors = [_checked(planned), *map(_checked, rest)]
    summaries = [summary for cursor in cursors for summary in cursor.trace.summaries]
    ran_nothing = bool(summaries) and not any(summary.runs for summary in summaries)
    entries = [entry for cursor in cursors for entry in _entries(cursor, name_series=len(cursors) > 1)]
    problems = [entry for entry in entries if entry.finding.checked]
    unchecked = [entry for entry in entries if not entry.finding.checked]
    left_out = [] if all_series else others
    data = {
        "ok": not problems and not ran_nothing,
        "first_bad_step": problems[0].finding.step if problems else None,
        "problems": [_describe(entry) for entry in problems],
        "not_checked": [_describe(entry) for entry in unchecked],
        "series_not_checked": left_out,
        "summaries": [summary.sentence for summary in summaries],
    }
    steps = sum(len(cursor.trace.steps) for cursor in cursors)
    verdicts = [
        f"{cursor.trace.name}: " * (len(cursors) > 1) + summary.sentence
        for cursor in cursors
        for summary in cursor.trace.summaries
    ]
    report(as_json, data, _lines(steps, problems, unchecked, left_out, verdicts, ran_nothing))
    for cursor in cursors:
        require_readable(cursor)
    if ran_nothing and not problems:
        cause = next((entry.finding.message for entry in unchecked if check_of(entry.finding)), "not checked")
        raise InputError(job.path, 1, f"the numbers are {cause}")
    raise SystemExit(1 if problems else 0)


def _checked(planned: Plan) -> Cursor:
    cursor = follow(planned)
    with progress("Running the IRs") as doing:
        cursor.trace.extend(planned.run_irs(cursor, doing))
    return cursor


def _entries(cursor: Cursor, name_series: bool) -> list[_PlacedFinding]:
    trace = cursor.trace
    of_steps = (finding for finding in trace.findings if finding.kind not in ("compiler", "recording"))
    found = [(finding, step_place(trace, finding.step)) for finding in of_steps]
    for finding, name in compiler_failures(trace, cursor.module):
        found.append((finding, f"the pass {name} (at step {finding.step})" if name else step_place(trace, 0)))
    found += [(finding, "the end of the run") for finding in trace.findings if finding.kind == "compiler"]
    found += [(finding, "the recording") for finding in trace.findings if finding.kind == "recording"]
    found.sort(key=lambda pair: pair[0].step)
    return [_PlacedFinding(finding, place + f" of {trace.name}" * name_series, trace) for finding, place in found]


def _describe(entry: _PlacedFinding) -> dict[str, object]:
    finding = entry.finding
    told = {"step": finding.step, "line": finding.line, "kind": finding.kind, "message": finding.message}
    trace, step = entry.trace, finding.step
    cause = {"pass": trace.pass_of(step).name if step else None, "rule": trace.step(step).rule if step else None}
    return told | cause | {"place": entry.place, "series": trace.name, "details": finding.details}


def step_place(trace: Trace, step: int) -> str:
    return f"step {step} ({trace.pass_of(step).name}, {trace.step(step).rule})" if step else "the input"


def _lines(
    steps: int,
    problems: list[_PlacedFinding],
    unchecked: list[_PlacedFinding],
    left_out: list[str],
    verdicts: list[str],
    ran_nothing: bool,
) -> Iterator[str]:
    for finding, place, _ in unchecked + problems:
        line = f", line {finding.line}" if finding.line else ""
        yield f"{place}{line}: {finding.message}"
    yield from verdicts
    if left_out:
        yield f"{len(left_out):,} other series not checked; --all-series checks them too"
    if problems:
        yield f"{counted(len(problems), 'finding')}; the first is at {problems[0].place}"
    elif not ran_nothing:
        scope = f" and {counted(steps, 'step')}" if steps else ""
        yield f"No finding in the input{scope}" + (f"; {len(unchecked):,} not checked" if unchecked else "")
