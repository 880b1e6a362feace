import click

from irstep.jobs import Job
from irstep.trace.verify import require_no_error
from irstep_viewer.cli import options
from irstep_viewer.cli.report import report
from irstep_viewer.cli.tracing import at_step


@click.command("vars")
@options.job()
@options.step
@options.as_json
def command(job: Job, step: int | None, as_json: bool) -> None:
    """List the variables that each function, loop and region uses without defining. Exits with 1 on an error."""
    from irstep.analysis import variables

    cursor = at_step(job, step)
    module = cursor.module
    scopes, errors = variables.scopes(module), variables.errors(module)
    data = {
        "scopes": [{"kind": s.kind, "name": s.name, "line": s.line, "undefined": s.undefined} for s in scopes],
        "errors": [{"line": e.line, "variable": e.variable, "message": e.message} for e in errors],
    }
    lines = [f"line {s.line}: {s.kind} {s.name}: {', '.join(s.undefined) or '(none)'}" for s in scopes]
    report(as_json, data, lines + [f"{module.file}:{e.line}: {e.message}" for e in errors])
    require_no_error(cursor)
    raise SystemExit(1 if errors else 0)
