from collections.abc import Iterator

import click
from msgspec.structs import replace

from irstep.jobs import Job
from irstep.trace import Finding, Trace
from irstep.trace.faults import require_readable
from irstep.words import counted
from irstep_viewer.cli import options
from irstep_viewer.cli.report import report
from irstep_viewer.cli.tracing import follow


@click.command("check")
@options.job()
@options.as_json
def command(job: Job, as_json: bool) -> None:
    """Check the IR and every step, and name the first bad one. Exits with 1 on a finding."""
    options.require_rules_in_use(job)
    cursor = follow(replace(job, check=True))
    findings = sorted(cursor.trace.findings, key=lambda finding: finding.step)
    problems = [finding for finding in findings if finding.checked]
    unchecked = [finding for finding in findings if not finding.checked]
    data = {
        "ok": not problems,
        "first_bad_step": problems[0].step if problems else None,
        "problems": [_describe(finding) for finding in problems],
        "not_checked": [_describe(finding) for finding in unchecked],
    }
    report(as_json, data, _lines(cursor.trace, problems, unchecked))
    require_readable(cursor)
    raise SystemExit(1 if problems else 0)


def _describe(finding: Finding) -> dict[str, object]:
    return {"step": finding.step, "line": finding.line, "kind": finding.kind, "message": finding.message}


def _place(trace: Trace, step: int) -> str:
    return f"step {step} ({trace.pass_of(step).name}, {trace.step(step).rule})" if step else "the input"


def _lines(trace: Trace, problems: list[Finding], unchecked: list[Finding]) -> Iterator[str]:
    for finding in unchecked + problems:
        line = f", line {finding.line}" if finding.line else ""
        yield f"{_place(trace, finding.step)}{line}: {finding.message}"
    if problems:
        yield f"{counted(len(problems), 'finding')}; the first is at {_place(trace, problems[0].step)}"
    else:
        steps = f" and {counted(len(trace.steps), 'step')}" if trace.steps else ""
        yield f"No finding in the input{steps}" + (f"; {len(unchecked):,} not checked" if unchecked else "")
