"""Carries out `--tool` and `--into`."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from msgspec.structs import replace

from irstep.errors import InputError
from irstep.jobs import Job
from irstep.processes import split_command
from irstep.runs.rerunning import can_rerun, rerun_passes
from irstep.trace import Trace
from irstep.trace_file import save
from irstep_viewer.cli.progress import progress
from irstep_viewer.cli.report import say
from irstep_viewer.cli.tracing import follow


def with_passes_rerun(job: Job, tool: str, names: Sequence[str]) -> Job:
    """The job, with the steps that the tool reports for the named passes, or for all that have observed steps."""
    words = split_command(tool)
    folder = Path(click.get_current_context().with_resource(TemporaryDirectory(prefix="irstep-")))
    job = job.with_pipes_copied(lambda: folder)
    trace = follow(job).trace
    numbers = _chosen(trace, names or [""], job.path)
    with progress("Running the passes again") as doing:
        trace = rerun_passes(trace, numbers, words, doing)
    records = [trace.passes[number] for number in numbers]
    say(
        [f"{record.name}: {record.start.note}" for record in records if names and record.start.origin == "observed"],
        err=True,
    )
    save(folder / "rerun.irstep", [trace])
    return replace(job, rerun_traces=(str(folder / "rerun.irstep"),))


def _chosen(trace: Trace, names: Sequence[str], file: str) -> list[int]:
    """The indexes of passes. A name may be that of a pass or of its dump, and `NAME#2` is the second run of a pass."""
    numbers: set[int] = set()
    for name in names:
        stem, _, count = name.partition("#")
        named = [record for record in trace.passes if stem in ("", record.name, record.start.snapshot)]
        named = named[int(count) - 1 : int(count)] if count.isdecimal() else [] if count else named
        if name and not named:
            raise InputError(file, 1, f"the run has no pass called {name}")
        if not (found := {record.index for record in named if can_rerun(trace, record)}):
            raise InputError(file, 1, f"{name or 'this'} has no observed steps for which a tool can run a pass again")
        numbers |= found
    return sorted(numbers)
