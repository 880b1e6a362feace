"""Carries out a command's job, with progress."""

from collections.abc import Callable

from irstep.jobs import Job, Plan, Watcher, plan
from irstep.trace import Cursor, Event, PassStart, Trace
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import prints_aside, say


def follow(job: Job | Plan, on_event: Watcher | None = None) -> Cursor:
    """Run the job, and return a cursor at the end of its trace. `on_event` sees the IR just after each event."""
    with progress("Reading") as doing, prints_aside():
        return (plan(job) if isinstance(job, Job) else job).finish(_watcher(doing, on_event))


def other_traces(planned: Plan) -> list[Trace]:
    """The rest of a run's series, unless --series picks one."""
    if planned.job.series is not None:
        return []
    with progress("Reading the other series") as doing:
        return list(planned.other_traces(lambda why: say([why], err=True), _watcher(doing, None)))


def at_step(job: Job | Plan, number: int | None) -> Cursor:
    """Move the cursor to just after a step, or to the input."""
    cursor = follow(job)
    cursor.seek(number or 0)
    return cursor


def _watcher(doing: Callable[[str], None], on_event: Watcher | None) -> Watcher:
    def watch(cursor: Cursor, event: Event) -> None:
        if isinstance(event, PassStart):
            doing(event.name)
        if on_event:
            on_event(cursor, event)

    return watch
