"""Carries out a command's job, with progress."""

from collections.abc import Callable

from irstep.formats import collector_paused, read
from irstep.jobs import Job, Plan, plan
from irstep.trace import Cursor, PassStart, Step, Trace
from irstep_viewer.cli.progress import progress


def follow(job: Job | Plan, on_step: Callable[[Cursor], None] | None = None) -> Cursor:
    """Stand at the end of the job's trace. `on_step` sees the IR just after each step."""
    with progress("Reading") as doing, collector_paused():
        planned = plan(job) if isinstance(job, Job) else job
        cursor = Cursor(Trace(planned.source, planned.series), read(planned.source))
        for event in planned.events(cursor.module):
            cursor.offset = len(cursor.trace.extend([event]).journal)
            if isinstance(event, PassStart):
                doing(event.name)
            elif on_step and isinstance(event, Step):
                on_step(cursor)
    return cursor


def at_step(job: Job | Plan, number: int | None) -> Cursor:
    """Stand just after a step, or on the input."""
    cursor = follow(job)
    cursor.seek(number or 0)
    return cursor
