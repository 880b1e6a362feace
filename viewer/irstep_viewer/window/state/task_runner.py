"""Runs tasks, such as exports and queries, in a worker process that has its own copy of the trace."""

from collections.abc import Callable
from functools import partial
from typing import Any

from irstep_viewer.window.state.job_run import JobRun, Post
from irstep_viewer.window.worker.client import Worker
from irstep_viewer.window.worker.tracing import Progress, Task, run_on_replica


class TaskRunner:
    """Runs one task at a time. A task submitted meanwhile replaces any that is still waiting."""

    def __init__(self, run: JobRun, post: Post, on_change: Callable[[], None]) -> None:
        self.activity = ""
        """What it is doing, in words; empty when idle."""
        self._run = run
        self._post = post
        self._on_change = on_change
        self._worker: Worker | None = None
        self._events_sent = 0
        self._waiting: Callable[[], None] | None = None

    def ask(
        self,
        activity: str,
        task: Task,
        *arguments: object,
        then: Callable[[Any], object],
        fail: Callable[[str], object],
    ) -> None:
        """Run a task at the cursor's offset. `then` receives its result, and `fail` its error."""
        self._waiting = partial(self._start, activity, (self._run.cursor.offset, task, *arguments), then, fail)
        if not self.activity:
            self._next()

    def stop(self) -> None:
        """End the worker process and drop its tasks. The next task starts a new process."""
        if self._worker is not None:
            self._worker.end()
        self._worker, self._waiting, self.activity = None, None, ""
        self._on_change()

    def _next(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting is not None:
            waiting()
        self._on_change()

    def _start(
        self, activity: str, request: tuple[object, ...], then: Callable[[Any], object], fail: Callable[[str], object]
    ) -> None:
        source = None
        if self._worker is None or not self._worker.alive:
            self._worker, self._events_sent, source = Worker(), 0, self._run.plan.source
        worker, answers = self._worker, []
        events, self._events_sent = self._run.encoded[self._events_sent :], len(self._run.encoded)
        self.activity = activity

        def take(replies: list[Any]) -> None:
            for reply in replies:
                if not isinstance(reply, Progress):
                    answers.append(reply)
                elif worker is self._worker:
                    self.activity = f"{activity}: {reply.text}"
                    self._on_change()

        def end(error: str | None) -> None:
            if worker is not self._worker:
                return
            superseded, self.activity = self._waiting is not None, ""
            if not superseded:
                fail(error) if error else then(answers[-1])
            if not self.activity:
                self._next()

        worker.submit(
            run_on_replica,
            source,
            events,
            *request,
            on_replies=lambda replies: self._post(partial(take, replies)),
            on_end=lambda error: self._post(partial(end, error)),
        )
