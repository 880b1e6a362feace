"""The session, which opens and reloads jobs and owns the window's background work."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory, mkdtemp
from time import perf_counter
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from irstep.jobs import Job
from irstep.numerics.options import NumbersOptions
from irstep.textutil import capitalized
from irstep.trace import CheckSummary, Finding
from irstep_viewer.window.state.far_rows import FarRows
from irstep_viewer.window.state.job_run import JobRun, Phase
from irstep_viewer.window.state.jobs import activity_of, is_same_run, two_jobs
from irstep_viewer.window.state.model import Model, Notice, Topic
from irstep_viewer.window.state.navigation import show_problem
from irstep_viewer.window.state.pass_picker import PassPicker
from irstep_viewer.window.state.task_runner import TaskRunner
from irstep_viewer.window.worker.tasks import run_irs
from irstep_viewer.window.worker.tracing import Task

if TYPE_CHECKING:
    from irstep_viewer.window.state.comparison import Comparison

_PROCESSING_SECONDS = 0.008


class Session:
    """The state of one window.

    Other threads `post` functions and call `wake`; the window then calls `process_posted`.
    """

    def __init__(self) -> None:
        self.model = Model()
        self.incoming: JobRun | None = None
        """The run being loaded. It replaces the shown one when it reaches the wanted step."""
        self.last_job: Job | None = None
        """The job that was opened last, even if it failed."""
        self.reduced_from: dict[str | None, Job] = {}
        """For each reduced text, the job that it was cut from."""
        self.confirmed_tools: dict[str, list[str]] = {}
        """For each input, the command that the user has allowed to run its passes again."""
        self.wake: Callable[[], object] = lambda: None
        self.query_runner: TaskRunner | None = None
        """Runs the queries of Why not? on the shown run."""
        self.far_rows: FarRows | None = None
        self.comparison: Comparison | None = None
        """Two runs that are compared. It is kept while the user looks at the steps of either."""
        self.shows_comparison = False
        self.closed = False
        self.pass_picker = PassPicker(self.model, self.post, self._show)
        self._runners: list[TaskRunner] = []
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._wanted_step = 0
        self._wanted_pass: str | None = None
        self._wanted_place: tuple[int, int | None] | None = None
        """The index of a pass to go to, and perhaps of a step within it."""
        self._again = self._at_failure = False
        self._trace_changed = False
        self._scratch: TemporaryDirectory[str] | None = None

    @property
    def activity(self) -> str:
        """What Cancel would stop, in words; empty if nothing is going on."""
        if self.comparison and self.shows_comparison and self.incoming is None:
            return self.comparison.activity
        runners = [runner.activity for runner in [*self._runners, self.query_runner] if runner and runner.activity]
        run = self.working_run
        return activity_of(run) if run and run.busy else next(iter(runners), "")

    @property
    def working_run(self) -> JobRun | None:
        """The run whose progress is shown, and which Cancel stops."""
        return self.incoming or (self.model.run and self.model.run.whole)

    def post(self, function: Callable[[], None]) -> None:
        self._inbox.put(function)
        self.wake()

    def process_posted(self) -> bool:
        """Call what was posted, for half a frame at most. True if more is waiting."""
        deadline = perf_counter() + _PROCESSING_SECONDS
        while not self._inbox.empty() and perf_counter() < deadline:
            self._inbox.get()()
        if self._trace_changed:
            self._trace_changed = False
            self.model.emit_changed(Topic.TRACE | Topic.WORK)
        return not self._inbox.empty()

    def open(
        self, job: Job, step: int = 0, *, again: bool = False, at_failure: bool = False, pass_name: str | None = None
    ) -> None:
        """Start a job. The shown run stays until the new one reaches `step`.

        With `again`, it also stays if the new run fails. With `at_failure`, the first failed check is shown.
        With `pass_name`, that pass is shown, in a compiler's run without waiting for the passes before it.
        """
        if self.incoming is not None:
            self.incoming.discard()
        self.last_job, self._wanted_step, self._again, self._at_failure = job, step, again, at_failure
        self._wanted_pass, self._wanted_place = pass_name, None
        self.incoming = JobRun(job, self.post, self._on_run_changed, opens_on_input=not step and pass_name is None)
        self.model.emit_changed(Topic.WORK)

    def compare(self, a: Job, b: Job, names: tuple[str, str] | None = None) -> None:
        """Compare two runs, and show that in place of the run."""
        from irstep_viewer.window.state.comparison import Comparison

        if self.comparison is not None:
            self.comparison.close()
        self.comparison = Comparison((a, b), names, self.post, self._on_comparison_changed, self._on_comparison_failed)
        self.show_comparison()

    def show_comparison(self) -> None:
        if self.incoming is not None:
            self.incoming.discard()
        self.incoming = self.model.notice = self._wanted_place = None
        self.shows_comparison = True
        self.model.emit_changed(Topic.WORK | Topic.NOTICE)

    def open_compared_run(self, side: int, index: int, step: int | None = None) -> None:
        """Show run A or B of the comparison: on its input for -1, or on a pass, or on a step within that pass."""
        assert self.comparison and self.comparison.alignment
        job, series, run = self.comparison.jobs[side], self.comparison.alignment.series[side], self.model.run
        is_usable = run and run is run.whole and run.phase is not Phase.CANCELLED
        if run and is_usable and is_same_run(run.job, job) and run.plan.series == series:
            self.last_job, self.shows_comparison = run.job, False
            self.model.emit_changed(Topic.WORK | Topic.NOTICE)
        else:
            self.open(replace(job, series=series))
            run = self.incoming
        assert run is not None
        self._wanted_place = index, step
        self._on_run_changed(run)

    def reload(self) -> None:
        """Read the input and the rules anew, and come back to the same step."""
        run = self.model.run
        if self.comparison and self.shows_comparison:
            self.compare(*self.comparison.jobs, self.comparison.names)
            self._stop_runners()
            self._show(None)  # its steps are out of date too
        elif self.last_job is not None:
            number = run.cursor.number if run and run is run.whole else 0
            fell_short = run is not None and number == len(run.trace.steps) < self._wanted_step
            job = replace(self.last_job, rerun_traces=())  # they show the input as it was
            self.open(job, self._wanted_step if fell_short or self.incoming else number, again=bool(run))

    def run_irs(self, numbers: NumbersOptions | None, test_command: tuple[str, ...] = ()) -> None:
        """Run the IRs of the shown trace and go to the first bad step. Each reload then does so again."""
        run = self.model.run
        assert run is not None
        job = replace(run.job, numbers=numbers, test_command=test_command)
        if run.phase is Phase.DONE and not run.trace.summaries:
            run.job = self.last_job = job
            run.has_run_irs, self._at_failure = False, True
            self._on_run_changed(run)
        else:  # the earlier results are part of the trace
            self.open(job, run.cursor.number, again=True, at_failure=True)

    def run_task(
        self,
        activity: str,
        task: Task,
        *arguments: object,
        then: Callable[[Any], object],
        fail: Callable[[str], object] | None = None,
    ) -> None:
        """Run a task in a new worker process. An error is shown as a notice, unless `fail` handles it."""
        assert self.model.run is not None
        runner = self._new_runner(self.model.run)
        self._runners.append(runner)

        def finish(report: Callable[[Any], object], outcome: object) -> None:
            self._runners.remove(runner)
            runner.stop()
            report(outcome)

        runner.ask(
            activity,
            task,
            *arguments,
            then=lambda answer: finish(then, answer),
            fail=lambda error: finish(fail or self.show_error, error),
        )

    def show_error(self, error: str) -> None:
        self.model.notify(Notice(error, is_error=True))

    def cancel(self) -> None:
        """Stop what `activity` names."""
        run = self.working_run
        if self.comparison and self.shows_comparison and self.incoming is None:
            self.comparison.stop_judging() if self.comparison.shown else self._close_comparison()
            self.model.emit_changed(Topic.WORK | Topic.NOTICE)
        elif run is not None and run.busy:
            run.cancel()
        else:
            self._stop_runners()

    def scratch_folder(self) -> Path:
        """A new private folder, which lasts as long as the session."""
        self._scratch = self._scratch or TemporaryDirectory(prefix="irstep-")
        return Path(mkdtemp(dir=self._scratch.name))

    def close_run(self) -> None:
        """End every worker, and show nothing."""
        if self.incoming is not None:
            self.incoming.discard()
        self.incoming = self.last_job = self.model.notice = None
        self._close_comparison()
        self._stop_runners()
        self._show(None)

    def close(self) -> None:
        self.closed, self.wake = True, lambda: None
        self.close_run()
        if self._scratch is not None:
            self._scratch.cleanup()

    def _on_run_changed(self, run: JobRun) -> None:
        self._trace_changed = True
        if run is self.incoming and run.has_two_runs:
            self.compare(*two_jobs(run.job))
            return
        if self.model.run is not None and run is self.model.run.whole:
            self.pass_picker.catch_up(run)
        if run is self.incoming and self._has_arrived(run):
            self.incoming = None
            if run.is_read and not (self._again and run.phase is Phase.FAILED and not run.trace.steps):
                run.cursor.seek(min(self._wanted_step, len(run.trace.steps)))
                self.model.notice, self.shows_comparison = None, False
                if self._wanted_place is None:
                    self._close_comparison()
                self._show(run)
                self._show_diagnostic(run)
            else:
                run.discard()
                if self.model.run is not None and not self._again:
                    self.last_job = self.model.run.job
        if run is self.model.run and run.phase is Phase.DONE and run.job.ir_checks and not run.has_run_irs:
            run.has_run_irs = True
            self.run_task("Running the IRs", run_irs, run.job, then=partial(self._take_results, run))
        if self._at_failure and run is self.model.run and not self.incoming and run.failures:
            self._at_failure = False
            self.model.show_finding(run.failures[0])
        if self._wanted_pass is not None and run is self.model.run and not self.incoming:
            self._wanted_pass = None if self.pass_picker.pick_named(self._wanted_pass) else self._wanted_pass
        if self._wanted_place and run is self.model.run and not self.incoming and self._has_arrived(run):
            self._go_to_wanted_place(run)
        if run.error:
            self.show_error(run.error)
        self.wake()

    def _go_to_wanted_place(self, run: JobRun) -> None:
        assert self._wanted_place is not None
        (index, step), self._wanted_place = self._wanted_place, None
        if not 0 <= index < len(run.trace.passes):
            self.model.seek(0)
        elif step is not None and (steps := run.trace.passes[index].steps):
            self.model.seek(steps[min(step, len(steps) - 1)])
        else:
            self.model.show_pass(run.trace.passes[index])

    def _on_comparison_changed(self) -> None:
        comparison = self.comparison
        if comparison and comparison.alignment and self._wanted_pass is not None and self.shows_comparison:
            name, self._wanted_pass = self._wanted_pass, None
            if not comparison.choose_pass(name):
                self.show_error(f"Neither run has a pass {name}.")
        self.model.emit_changed(Topic.WORK)

    def _on_comparison_failed(self, error: str) -> None:
        self._close_comparison()
        self.model.emit_changed(Topic.WORK)
        self.show_error(error)

    def _close_comparison(self) -> None:
        if self.comparison is not None:
            self.comparison.close()
        if self.shows_comparison and self.model.run:
            self.last_job = self.model.run.job
        self.comparison, self.shows_comparison = None, False

    def _take_results(self, run: JobRun, events: list[Finding | CheckSummary]) -> None:
        run.add_results(events)
        if run is self.model.run and not run.failures:
            self._at_failure = False
            summary = " ".join(event.sentence for event in events if isinstance(event, CheckSummary))
            causes = [event.message for event in events if isinstance(event, Finding)]
            self.model.notify(Notice(summary + "".join(f" {capitalized(cause)}." for cause in causes[:1])))

    def _has_arrived(self, run: JobRun) -> bool:
        if not run.busy or run.is_traced:
            return True
        if self._wanted_place is not None:
            index = self._wanted_place[0]
            return run.is_read and (index < 0 or run.has_compared(index))
        needed = max(self._wanted_step, 1) if self._again else self._wanted_step
        return run.is_read and len(run.trace.steps) >= needed

    def _show(self, run: JobRun | None) -> None:
        old = self.model.run
        if self.query_runner is not None:
            self.query_runner.stop()
        if self.far_rows is not None:
            self.far_rows.stop()
        self.query_runner = self._new_runner(run) if run else None
        self.far_rows = FarRows(run, self.post) if run else None
        self.model.show_run(run, same_text=bool(old and run and old.plan.source == run.plan.source))
        for ended in {old, old.whole} - {run and run.whole} if old else ():
            ended.discard()

    def _show_diagnostic(self, run: JobRun) -> None:
        """Go to the op at fault, if the dump is invalid or the compiler wrote it as it failed."""
        diagnostic = next((found for found in run.module.problems if found.severity in ("diagnostic", "invalid")), None)
        if diagnostic is not None and not run.cursor.offset:
            show_problem(self.model, diagnostic)

    def _new_runner(self, run: JobRun) -> TaskRunner:
        return TaskRunner(run, self.post, lambda: self.model.emit_changed(Topic.WORK))

    def _stop_runners(self) -> None:
        runners, self._runners = [*self._runners, self.query_runner], []
        for runner in filter(None, runners):
            runner.stop()
