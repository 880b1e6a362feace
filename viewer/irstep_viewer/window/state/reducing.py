"""Shrinks the input around a failed check, and opens what is left."""

from pathlib import Path

from msgspec.structs import replace

from irstep.jobs import Job
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.worker.outcomes import reduced_text


def reduce_input(session: Session) -> None:
    """It keeps the check that fails at the current step, or else the first."""
    run = session.model.run
    assert run is not None
    failures = run.failures
    finding = next((failure for failure in failures if failure.step == run.cursor.number), failures[0])
    job = run.job
    passes = job.passes or ((run.trace.pass_of(finding.step).name,) if finding.step else ())
    off = tuple((rule, 0) for rule, first in job.options.disabled if first <= finding.step)
    release = job.options.release or run.module.format.release(run.module)
    options = replace(job.options, release=release, disabled=off, skipped=())
    stem = Path(job.path).name.partition(".")[0].strip("-") or "input"
    name = f"{stem}.reduced{run.module.format.suffix}"

    def show(text: str) -> None:
        session.reduced_from.setdefault(text, session.reduced_from.get(job.text, job))
        smaller = Job(path=name, text=text, passes=passes, rule_files=job.rule_files, options=options)
        session.open(smaller, at_failure=True)

    session.delegate("Reducing", reduced_text, job, finding, then=show)
