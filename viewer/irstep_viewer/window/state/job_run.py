"""One job as it runs: it is read on a thread, then traced and checked in a worker process."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from functools import partial
from threading import Event as ThreadEvent
from typing import TypeAlias

from msgspec import msgpack
from msgspec.structs import replace

from irstep.inputs.opening import SeveralIrsError
from irstep.ir import Module, Problem
from irstep.jobs import Job, Plan, plan
from irstep.trace import CheckSummary, Cursor, Event, Finding, PassRecord, Trace
from irstep.trace.history import index_steps
from irstep_viewer.collector import long_lived
from irstep_viewer.window.state.stoppable_thread import StoppableThread
from irstep_viewer.window.state.view_choice import prepare_overview
from irstep_viewer.window.worker.client import Worker
from irstep_viewer.window.worker.protocol import error_line
from irstep_viewer.window.worker.tracing import read_and_freeze, stream_trace

Post: TypeAlias = Callable[[Callable[[], None]], None]
"""A function that schedules a call on the window's thread."""
_OPS_LAYERED_IN_WINDOW = 10_000
"""The layers of a larger input are found on the reading thread, since finding them would stall the window."""


class Phase(Enum):
    """What a job is doing, or how it ended."""

    READING = "reading"
    TRACING = "tracing"
    CHECKING = "checking"
    DONE = "done"
    CANCELLED = "cancelled"
    FAILED = "failed"


class JobRun:
    """A job and its results so far. It changes only on the window's thread.

    `plan`, `cursor` and the input's sizes are set once `is_read` is true.
    """

    plan: Plan
    cursor: Cursor
    input_ops: int
    input_nodes: int
    passes_before = 0
    """How many passes of the input come before those of `trace`. Only a preview leaves some out."""

    def __init__(self, job: Job, post: Post, on_change: Callable[[JobRun], None], opens_on_input: bool) -> None:
        self.job = replace(job, check=False)
        self.phase = Phase.READING
        self.is_read = False
        self.is_traced = False
        self.error = ""
        self.has_two_runs = False
        """Whether it failed because the two inputs of its job are runs, which are compared in another way."""
        self.has_run_irs = False
        """Whether the checks that run the IRs were started. They may have been cancelled since."""
        self.encoded: list[bytes] = []
        """The encoded events, from which other workers build their copies of the trace."""
        self._opens_on_input = opens_on_input
        self._post = post
        self._on_change = on_change
        self._worker = self._start_worker()
        self._module_posted = ThreadEvent()
        self._reader = StoppableThread(self._read)

    @property
    def busy(self) -> bool:
        return self.phase in (Phase.READING, Phase.TRACING, Phase.CHECKING)

    @property
    def whole(self) -> JobRun:
        """The run of all passes: this one, unless it is the preview of a single pass."""
        return self

    def has_compared(self, index: int) -> bool:
        """Whether the trace has the pass of this index, up to its end."""
        return any(record.end for record in self.trace.passes[index : index + 1])

    @property
    def trace(self) -> Trace:
        return self.cursor.trace

    @property
    def module(self) -> Module:
        return self.cursor.module

    @property
    def expected_passes(self) -> int:
        """How many passes a real run or a stored trace has; 0 where that is not known beforehand."""
        return len(self.plan.history.passes) if self.is_read and self.plan.history else 0

    @property
    def failures(self) -> list[Finding]:
        """The findings of failed checks and of rules that raised, the earliest first."""
        found = (finding for finding in self.trace.findings if finding.checked and finding.kind != "compiler")
        return sorted(found, key=lambda finding: finding.step)

    @property
    def failed_pass(self) -> PassRecord | None:
        """The first pass that the compiler reported as failed."""
        return next((record for record in self.trace.passes if record.end and record.end.diagnostic), None)

    @property
    def command_failures(self) -> list[Finding]:
        """How the recorded command failed, if it did. No step is to blame for that."""
        return [finding for finding in self.trace.findings if finding.kind == "compiler"]

    @property
    def failed_checks(self) -> list[Finding]:
        """The failures other than a rule's exception, which its step and its pass report already."""
        return [finding for finding in self.failures if finding.kind != "error"]

    def add_results(self, events: list[Finding | CheckSummary]) -> None:
        """Take the results of running the IRs, which come after the run is done."""
        self.trace.extend(events)
        self.encoded += map(msgpack.encode, events)
        self._on_change(self)

    def cancel(self) -> None:
        """Stop the work, and keep the steps that have come."""
        self._finish(Phase.CANCELLED)

    def discard(self) -> None:
        """Stop the work, and report no more changes."""
        self._on_change = lambda run: None
        self.cancel()

    def _start_worker(self) -> Worker | None:
        return Worker()

    def _read(self) -> None:
        assert self._worker is not None
        try:
            with long_lived():
                planned = plan(self.job)
            work = (self.job, planned.source, planned.history is not None)
            self._worker.submit(stream_trace, *work, on_replies=self._decode, on_end=self._end)
            module = read_and_freeze(planned.source)
            ops = module.size()
            entry = module.format.entry(module)  # slow the first time, where a function has thousands of arguments
            if self._opens_on_input and ops > _OPS_LAYERED_IN_WINDOW:
                prepare_overview(entry)
        except Exception as error:
            self.has_two_runs = self.job.against is not None and isinstance(error, SeveralIrsError)
            self._post(partial(self._finish, Phase.FAILED, error_line(error)))
        else:
            self._post(partial(self._take_module, planned, module, ops))
        self._module_posted.set()

    def _take_module(self, planned: Plan, module: Module, ops: int) -> None:
        if not self.busy:
            return
        self.plan, self.input_ops, self.input_nodes = planned, ops, len(module.nodes)
        self.cursor = Cursor(Trace(planned.source, planned.series), module)
        self.phase, self.is_read = Phase.TRACING, True
        self._on_change(self)

    def _decode(self, replies: list[bytes | None]) -> None:
        decode = msgpack.Decoder(Event).decode
        encoded = [reply for reply in replies if reply is not None]
        events = list(map(decode, encoded))
        self._module_posted.wait()
        self._post(partial(self._take_events, events, encoded, None in replies))

    def _take_events(self, events: list[Event], encoded: list[bytes], all_traced: bool) -> None:
        if self.busy:
            with long_lived():  # the trace only grows
                index_steps(self.trace.extend(events))
                self.encoded += encoded
            if all_traced:
                self.phase, self.is_traced = Phase.CHECKING, True
            self._on_change(self)

    def _end(self, error: str | None) -> None:
        self._module_posted.wait()
        self._post(partial(self._finish, Phase.FAILED if error else Phase.DONE, error or ""))

    def _finish(self, phase: Phase, error: str = "") -> None:
        if not self.busy:
            return
        self.phase, self.error = phase, error
        self._reader.stop()
        if self._worker is not None:
            self._worker.end()
        self._module_posted.set()
        self._on_change(self)


def all_problems(run: JobRun) -> list[Finding | PassRecord | Problem]:
    """The rows of the Problems panel: failed checks, failed passes, unreadable lines, and what was not checked."""
    findings, problems = run.trace.findings, run.module.problems
    reported = {(problem.line, problem.message) for problem in problems}
    return [
        *(finding for finding in run.failed_checks if (finding.line, finding.message) not in reported),
        *(record for record in run.trace.passes if record.end and record.end.diagnostic),
        *run.command_failures,
        *problems,
        *(finding for finding in findings if not finding.checked),
    ]
