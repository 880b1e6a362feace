"""The notices that stay above the canvas while a run has an error, is a variant of another, or has an unusual input."""

from functools import partial

from msgspec.structs import replace

from irstep.inputs import two_irs
from irstep.ir.snippets import snippet_warning
from irstep.jobs import Job
from irstep.textutil import capitalized, last_line
from irstep_viewer.window.state.actions import compare_with_first, reduce_input, restore_rules, skips_rewrites
from irstep_viewer.window.state.captions import sentence
from irstep_viewer.window.state.job_run import JobRun
from irstep_viewer.window.state.jobs import is_same_run
from irstep_viewer.window.state.model import Notice
from irstep_viewer.window.state.navigation import show_failed_pass, show_problem
from irstep_viewer.window.state.session import Session


def persistent_notices(session: Session) -> list[Notice]:
    run = session.model.run
    if run is None or session.shows_comparison:
        return []
    about_input = _variant_notice(session, run.job) or _input_notice(session, run)
    return list(filter(None, [_error_notice(session, run), _omissions_notice(run), about_input]))


def _input_notice(session: Session, run: JobRun) -> Notice | None:
    """Say that the input is a snippet, or that it holds two IRs which can be compared."""
    job, warning = run.job, snippet_warning(run.module)
    texts, choices = [sentence(capitalized(warning.message))] if warning else [], []
    if job.compares_its_irs:
        texts.insert(0, "The steps lead from the first IR of the input to the second.")
        choices.append(("Show each alone", partial(session.open, replace(job, compares_its_irs=False))))
    elif not job.passes and two_irs(run.plan.found):
        texts.insert(0, "The input holds two IRs.")
        choices.append(("Compare them", partial(session.open, replace(job, series=None, compares_its_irs=True))))
    return Notice(" ".join(texts), choices=choices) if texts else None


def _error_notice(session: Session, run: JobRun) -> Notice | None:
    model, steps = session.model, run.trace.steps
    if unread := next((problem for problem in run.module.problems if problem.severity == "error"), None):
        text = f"Part of the file is not shown. Line {unread.line:,}: {sentence(unread.message)}"
        return Notice(text, True, [("Go there", partial(show_problem, model, unread))])
    if steps and steps[-1].kind == "error":
        cause = last_line(steps[-1].note)
        text = f"The rule {steps[-1].rule} failed at step {len(steps):,}: {cause}"
        return Notice(text, True, [("Go there", partial(model.seek, len(steps)))])
    if not (failures := run.failures):
        return _failed_pass(session, run) or _failed_command(run)
    first = failures[0]
    where = f"Step {first.step:,} is the first to fail a check" if first.step else "The input fails a check"
    choices = [("Go there", partial(model.show_finding, first)), ("Reduce", partial(reduce_input, session))]
    if first.kind == "numbers":  # its long message is shown with the step
        return Notice(f"The results first change at step {first.step:,}.", True, choices)
    return Notice(f"{where}: {sentence(first.message)}", True, choices)


def _failed_pass(session: Session, run: JobRun) -> Notice | None:
    if not (record := run.failed_pass) or not record.end:
        return None
    cause, go = record.end.diagnostic.strip().partition("\n")[0], partial(show_failed_pass, session.model, record)
    return Notice(f"The pass {record.name} failed: {cause}", True, [("Go there", go)])


def _failed_command(run: JobRun) -> Notice | None:
    failures = run.command_failures
    return Notice(capitalized(failures[0].message), True) if failures else None


def _omissions_notice(run: JobRun) -> Notice | None:
    if not (omissions := run.trace.omissions):
        return None
    more = f" Problems lists {len(omissions) - 1:,} more." if omissions[1:] else ""
    return Notice(f"The recording is incomplete: {sentence(omissions[0])}{more}")


def _variant_notice(session: Session, job: Job) -> Notice | None:
    if skips_rewrites(job):
        parts = [f"{rule} is off from step {max(number, 1):,}" for rule, number in job.options.disabled]
        parts += [f"a rewrite is skipped at step {number:,}" for number in job.options.skipped]
        compare = ("Compare with the first run", partial(compare_with_first, session))
        restore = ("Restore", partial(restore_rules, session))
        return Notice(f"In this run {', and '.join(parts)}.", choices=[compare, restore])
    if session.comparison:
        letter = "A" if is_same_run(job, session.comparison.jobs[0]) else "B"
        text = f"These are the steps of {letter}, {session.comparison.names[letter == 'B']}."
        return Notice(text, choices=[("Back to both runs", session.show_comparison)])
    if full := session.reduced_from.get(job.text):
        return Notice("This is the reduced input.", choices=[("Back to the full input", partial(session.open, full))])
    if job.snapshot is not None:
        back = partial(session.open, replace(job, snapshot=None, passes=()))
        return Notice("This starts from one snapshot of the run.", choices=[("Back to the whole run", back)])
    return None
