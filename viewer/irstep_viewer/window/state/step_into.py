"""Stepping into a compiler's pass: its tool runs it again, and the reported rewrites replace the observed steps."""

import shlex

from msgspec.structs import replace

from irstep.ir.dumps import Series
from irstep.trace import PassRecord
from irstep_viewer.window.state.job_run import JobRun
from irstep_viewer.window.state.model import Notice
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.worker.tasks import write_rerun_trace


def pass_to_step_into(run: JobRun) -> PassRecord | None:
    """The pass at the cursor, or on the input the first with steps, if its tool may know more than the dumps."""
    trace, record = run.trace, run.cursor.current_pass
    record = record or (trace.pass_of(1) if trace.steps else None)
    if record is None or not run.is_traced:
        return None
    from irstep.ir.reruns import NO_PATTERNS
    from irstep.runs.rerunning import can_rerun

    return record if can_rerun(trace, record) and NO_PATTERNS not in record.start.note else None


def suggested_tool(run: JobRun) -> str:
    """The command to offer. It may come from the opened file, so the user must confirm it."""
    from irstep.runs.rerunning import rerunner_of

    history, rerunner = run.plan.history, rerunner_of(run.trace)
    named = history.tool if isinstance(history, Series) else ()
    return shlex.join(named) or (rerunner.example_tool if rerunner else "")


def step_into(session: Session, record: PassRecord, tool: list[str]) -> None:
    """Run the pass again with a tool that the user has confirmed, and go to its first rewrite."""
    run = session.model.run
    assert run is not None
    file = str(session.scratch_folder() / "rerun.irstep")

    def show(refusal: str) -> None:
        if refusal:
            session.model.notify(Notice(refusal))
        else:
            session.confirmed_tools[run.job.path] = tool
            job = replace(run.job, series=run.plan.series, rerun_traces=(*run.job.rerun_traces, file))
            session.open(job, record.steps.start, again=True)

    activity = f"Running {record.name} again"
    session.run_task(activity, write_rerun_trace, run.plan.series, record.index, tool, file, then=show)
