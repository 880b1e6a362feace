"""Errands that write files."""

from typing import Any

from irstep.jobs import Job, plan
from irstep.output import write_atomically
from irstep.trace import Cursor, Event, PassStart
from irstep.trace_file import save
from irstep_viewer.picture.export import export
from irstep_viewer.window.worker.replica import Replica


def write_pictures(replica: Replica, job: Job, out: str, graph: int | None, choices: dict[str, Any]) -> None:
    """`choices` go to `export`."""
    if out.lower().endswith(".png"):
        from irstep_viewer.window.canvas.png import render_png

        choices["png"] = render_png
    export(
        replica.cursor,
        out,
        graph=None if graph is None else replica.cursor.module.op(graph),
        inputs=job.files,
        progress=lambda done, total: replica.report(f"step {done + 1:,} of {total:,}"),
        **choices,
    )


def write_ir(replica: Replica, job: Job, out: str) -> None:
    write_atomically(out, replica.cursor.module.text(), inputs=job.files)


def write_trace(replica: Replica, job: Job, out: str, series: str, has_others: bool) -> None:
    """The series on show comes first, so the trace opens on it."""

    def watch(cursor: Cursor, event: Event) -> None:
        if isinstance(event, PassStart):
            replica.report(cursor.trace.name)

    replica.cursor.trace.name = series
    traces = [replica.cursor.trace]
    if has_others:
        traces += plan(job).other_traces(replica.report, watch)
    save(out, traces, inputs=job.files)
