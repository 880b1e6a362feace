import os
import sys
from typing import Any

import click

from irstep.jobs import Job
from irstep.trace import Cursor
from irstep.trace.verify import require_no_error
from irstep_viewer.cli import options
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import report
from irstep_viewer.cli.tracing import at_step

_MOST_PROCESSES = 4
"""Each comes to hold much of the IR, and more would gain little, since one process reads it."""


def _step_list(context: click.Context, parameter: click.Parameter, text: str | None) -> list[range] | None:
    try:
        bounds = [[int(bound) for bound in part.split("-", 1)] for part in text.split(",")] if text else []
    except ValueError:
        raise click.BadParameter("write it like 1-5,9") from None
    return [range(min(pair), max(pair) + 1) for pair in bounds] or None


@click.command("export")
@options.job()
@options.step
@click.option("--whole", is_flag=True, help="The whole graph, not the step's neighbourhood.  [default without --step]")
@click.option("--program", is_flag=True, help="The program: blocks of lines in order, with loops nested.")
@click.option("--overview", is_flag=True, help="The model on one screen: its layers, coloured by estimated FLOPs.")
@options.whole_pass
@click.option("--all-steps", is_flag=True, help="Write an SVG for each step into the directory that -o names.")
@click.option("--steps", callback=_step_list, metavar="1-5,9", help="Only these steps, into a directory or .html page.")
@click.option("--view", type=click.Choice(["before", "both", "after"]), default="both", show_default=True)
@click.option("--dark", is_flag=True, help="Use the dark theme.")
@options.output("A .svg, .png, .dot or .html file, or a directory.", required=True)
@options.as_json
def command(
    job: Job,
    step: int | None,
    whole: bool,
    program: bool,
    overview: bool,
    pass_name: str | None,
    all_steps: bool,
    steps: list[range] | None,
    view: Any,
    dark: bool,
    output: str,
    as_json: bool,
) -> None:
    """Write a picture of a step, of a pass or of the whole graph, or a page that steps."""
    from irstep_viewer.picture.layout.process import start_layout
    from irstep_viewer.picture.theme import DARK, LIGHT
    from irstep_viewer.picture.views import ViewKind

    asked = {
        ViewKind.WHOLE: whole,
        ViewKind.PROGRAM: program,
        ViewKind.OVERVIEW: overview,
        ViewKind.TEXT: pass_name is not None,
    }
    kind, *others = [kind for kind, is_asked in asked.items() if is_asked] or [ViewKind.FOCUS]
    if others:
        raise click.UsageError("choose one of --whole, --program, --overview and --pass")
    if pass_name is not None and (step is not None or steps or all_steps):
        raise click.UsageError("--pass shows a whole pass, so it takes no steps")
    options.require_one_stream(output, as_json)
    start_layout()
    cursor = at_step(job, step)
    if not cursor.trace.passes:
        cursor.module.require_whole()
    if all_steps:
        steps = [range(1, len(cursor.trace.steps) + 1)]
    elif output.lower().endswith(".html") and step is not None and not steps:
        steps = [range(step, step + 1)]
    for span in filter(None, steps or ()):
        cursor.seek(span[-1])  # refuses a step that is not there, before the range is spelled out
    cursor.seek(step or 0)
    if pass_name is not None:
        cursor.seek_end(cursor.trace.find_pass(pass_name))
    numbers = [number for span in steps for number in span] if steps else None
    write_picture(cursor, output, kind=kind, steps=numbers, view=view, theme=DARK if dark else LIGHT, inputs=job.files)
    report(as_json, {"output": output}, [])
    require_no_error(cursor)


def write_picture(cursor: Cursor, output: str, **choices: Any) -> None:
    from irstep_viewer.picture.export import export

    if output.lower().endswith(".png"):
        from irstep_viewer.window.canvas.png import render_png

        choices["png"] = render_png
    if sys.platform == "linux":  # macOS forks unsafely, and Windows not at all
        choices["processes"] = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    with progress("Drawing") as doing:
        export(cursor, output, progress=lambda done, total: doing(f"Drawing step {done + 1:,} of {total:,}"), **choices)
