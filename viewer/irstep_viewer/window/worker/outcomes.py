"""Errands that make other IR out of the run: the outcomes of two runs, and a smaller input."""

from pathlib import Path

from irstep.jobs import Job, Plan
from irstep.output import write_atomically
from irstep.trace import Finding
from irstep_viewer.window.worker.replica import Replica


def write_outcomes(replica: Replica, first: Job, folder: Path) -> tuple[str, str] | None:
    """The files with the result of `first` and with that of the replica's trace; None if their text is equal."""
    cursor = replica.cursor
    cursor.seek_end()
    texts = Plan(first, cursor.trace.source).finish().module.text(), cursor.module.text()
    files = [str(folder / f"{name}{cursor.module.format.suffix}") for name in ("first run", "this run")]
    for file, text in zip(files, texts, strict=True):
        write_atomically(file, text)
    return None if texts[0] == texts[1] else (files[0], files[1])


def reduced_text(replica: Replica, job: Job, finding: Finding) -> str:
    from irstep.reduction import reduce_job

    return reduce_job(job, progress=replica.report, finding=finding)
