"""Debugging actions that start another run: skip a rewrite, switch off a rule, reduce the input."""

from pathlib import Path

from msgspec.structs import replace

from irstep.jobs import Job
from irstep.numerics.options import NumbersOptions
from irstep.pass_options import Options
from irstep.trace import Cursor
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.worker.tasks import reduced_text


def skip_rewrite(session: Session, number: int) -> None:
    """Run again without the rewrite at a step. Later skips are dropped, since their numbers no longer apply."""
    options = _job(session).options
    _rerun(session, number, replace(options, skipped=(*(n for n in options.skipped if n <= number), number)))


def switch_off_rule(session: Session, number: int) -> None:
    options, rule = _job(session).options, session.model.cursor.trace.step(number).rule
    skipped = tuple(n for n in options.skipped if n <= number)
    _rerun(session, number, replace(options, disabled=(*options.disabled, (rule, number)), skipped=skipped))


def restore_rules(session: Session) -> None:
    _rerun(session, session.model.cursor.number, _unmodified(_job(session)).options)


def skips_rewrites(job: Job) -> bool:
    return bool(job.options.disabled or job.options.skipped)


def compare_with_first(session: Session) -> None:
    """Show this run beside the one in which no rewrite is skipped and no rule is off."""
    job = _job(session)
    session.compare(_unmodified(job), job, ("the first run", "the changed run"))


def snapshot_at(cursor: Cursor) -> str:
    """The name of a real run's last dump at or before the cursor."""
    behind = [
        r.start.snapshot for r in cursor.trace.passes if r.end and r.end_offset <= cursor.offset and r.start.snapshot
    ]
    if not behind:
        return "input"
    repeats = sum(record.start.snapshot == behind[-1] for record in cursor.trace.passes)
    return f"{behind[-1]}#{behind.count(behind[-1])}" if repeats > 1 else behind[-1]


def _job(session: Session) -> Job:
    assert session.model.run is not None
    return session.model.run.job


def _unmodified(job: Job) -> Job:
    return replace(job, options=replace(job.options, disabled=(), skipped=()))


def _rerun(session: Session, number: int, options: Options) -> None:
    session.open(replace(_job(session), options=options), number, again=True)


def reduce_input(session: Session) -> None:
    """Reduce the input while the check at the current step, or else the first failed one, still fails; then open it."""
    run = session.model.run
    assert run is not None
    failures = run.failures
    finding = next((failure for failure in failures if failure.step == run.cursor.number), failures[0])
    job = run.job
    passes = job.passes or ((run.trace.pass_of(finding.step).name,) if finding.step else ())
    numbers = None
    if finding.kind == "numbers":
        arguments = str(session.scratch_folder() / "arguments.npz")
        job = replace(job, numbers=replace(job.numbers or NumbersOptions(), save_inputs=arguments))
        assert job.numbers is not None
        passes = job.passes  # irstep cannot step through a compiler's pass on the reduced input
        numbers = replace(job.numbers, inputs=arguments, save_inputs=None) if passes else None
    off = tuple((rule, 0) for rule, first in job.options.disabled if first <= finding.step)
    release = job.options.release or run.module.format.release(run.module)
    options = replace(job.options, release=release, disabled=off, skipped=())
    stem = Path(job.path).name.partition(".")[0].strip("-") or "input"
    name = f"{stem}.reduced{run.module.suffix}"

    def show(reduced: str | bytes) -> None:
        smaller = Job(path=name, passes=passes, rule_files=job.rule_files, options=options, numbers=numbers)
        if isinstance(reduced, str):
            session.reduced_from.setdefault(reduced, session.reduced_from.get(job.text, run.job))
            smaller = replace(smaller, text=reduced)
        else:
            copy = session.scratch_folder() / f"reduced_{hash(reduced):x}"
            copy.write_bytes(reduced)
            smaller = replace(smaller, copies=((name, str(copy)),))
        session.open(smaller, at_failure=True)

    session.run_task("Reducing", reduced_text, job, finding, then=show)
