"""The jobs that a window opens, and what they are called."""

from pathlib import Path

from msgspec.structs import replace

from irstep.jobs import Job
from irstep_assets import Example
from irstep_viewer.window.state.job_run import JobRun, Phase


def is_same_run(a: Job, b: Job) -> bool:
    """Whether two jobs differ at most in the series that they pick."""
    return replace(a, series=None) == replace(b, series=None)


def two_jobs(job: Job) -> tuple[Job, Job]:
    """The jobs of the two inputs that a job compares."""
    assert job.against is not None
    first = replace(job, against=None, numbers=None)
    return first, replace(first, path=job.against, text=None)


def example_job(example: Example) -> Job:
    return Job(path=str(example.path), passes=example.passes)


def title_of(job: Job) -> str:
    """The name of a job's input, for titles and menus."""
    name = "standard input" if job.path == "-" else Path(job.path).absolute().name
    if job.against is not None:
        return f"{name} → {Path(job.against).name}"
    return f"{name} › {Path(job.snapshot).name}" if job.snapshot else name


def activity_of(run: JobRun) -> str:
    """What a busy run is doing, in words."""
    if not run.is_read:
        return f"Reading {title_of(run.job)}"
    passes, steps = run.trace.passes, len(run.trace.steps)
    if run.phase is Phase.CHECKING or not (run.expected_passes or run.job.passes):
        return "Checking"
    if run.expected_passes:
        return f"Comparing pass {len(passes):,} of {run.expected_passes:,}"
    return f"Running {passes[-1].name}, {steps:,} steps so far" if passes else "Starting the passes"
