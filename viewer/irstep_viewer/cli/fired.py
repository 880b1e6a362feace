import click

from irstep.errors import InputError
from irstep.jobs import Job
from irstep.textutil import counted
from irstep.trace.fired import UNSURE, RuleCount, count_observed, what_fired
from irstep_viewer.cli import options
from irstep_viewer.cli.report import report
from irstep_viewer.cli.tracing import follow

_MOST_STEPS = 4


@click.command("fired")
@options.job()
@click.option("--pass", "name", metavar="NAME", help="Count only the runs of this pass.")
@options.as_json
def command(job: Job, name: str | None, as_json: bool) -> None:
    """Count the rewrites and the failures of each pattern in a run."""
    trace = follow(job).trace
    if not trace.passes:
        raise click.UsageError("this is one IR, so nothing has fired yet: name passes to run with -p")
    passes = [record for record in trace.passes if name in (None, record.name)]
    if not passes:
        raise InputError(job.path, 1, f"this run has no pass called {name}; `irstep info` lists its passes")
    rows, observed = what_fired(trace, passes), count_observed(trace, passes)
    lines = _table(rows) if rows else ["No pattern is known to have fired"]
    lines += [f"Not counted: {counted(observed, 'observed step')}, whose patterns are unknown"] * bool(observed)
    if unsure := sum(row.uncounted for row in rows):
        lines.append(f"Not counted: {unsure:,} unsure {'try' if unsure == 1 else 'tries'}. {UNSURE}")
    patterns = [
        {
            "rule": row.rule,
            "rewrites": row.rewrites,
            "failures": row.failures,
            "uncounted": row.uncounted,
            "passes": [*row.passes],
            "steps": row.steps,
        }
        for row in rows
    ]
    report(as_json, {"patterns": patterns, "observed_steps": observed}, lines)


def _table(rows: list[RuleCount]) -> list[str]:
    width = max(len("pattern"), *(len(row.rule) for row in rows))
    has_unsure = any(row.uncounted for row in rows)
    lines = [f"rewrites  {'unsure  ' * has_unsure}failures  {'pattern':{width}}  steps"]
    for row in rows:
        steps = ", ".join([*map(str, row.steps[:_MOST_STEPS]), *["…"] * (len(row.steps) > _MOST_STEPS)])
        unsure = f"{row.uncounted:6,}  " * has_unsure
        lines.append(f"{row.rewrites:8,}  {unsure}{row.failures:8,}  {row.rule:{width}}  {steps}".rstrip())
    return lines
