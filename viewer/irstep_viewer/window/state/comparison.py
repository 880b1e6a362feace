"""Two runs as the window compares them: their aligned passes, and the pair that is shown."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import msgpack

from irstep.jobs import Job
from irstep.registry import read
from irstep.trace import Cursor, Event, Trace
from irstep.two_runs import PassPair, PassVerdict, RewriteCount
from irstep_viewer.window.state.job_run import Post
from irstep_viewer.window.worker.client import Worker
from irstep_viewer.window.worker.comparing import AlignedPasses, PairDetails, align_runs, describe_pair, judge_more
from irstep_viewer.window.worker.protocol import WorkerFunction
from irstep_viewer.window.worker.tracing import Progress


class ShownPair(NamedTuple):
    """The pair of passes that the comparison page shows."""

    pair: PassPair
    cursor: Cursor | None
    """At the end of a trace that leads from A's IR to B's; None if one is missing."""
    rewrites: list[RewriteCount]
    problem: str


class Comparison:
    """A comparison and its results so far. A worker process does the work, one request at a time."""

    def __init__(
        self,
        jobs: tuple[Job, Job],
        names: tuple[str, str] | None,
        post: Post,
        on_change: Callable[[], None],
        on_error: Callable[[str], None],
    ) -> None:
        """`names` are what the window calls the runs; by default, the ends of their paths."""
        self.jobs = jobs
        self.names = names or _short_names(jobs[0].path, jobs[1].path)
        self.alignment: AlignedPasses | None = None
        self.verdicts: list[PassVerdict] = []
        self.number = 0
        """The pair that the user chose. `shown` follows once its IRs are read."""
        self.shown: ShownPair | None = None
        self.activity = ""
        self._post, self._on_change, self._on_error = post, on_change, on_error
        self._worker = Worker()
        self._wanted_series: str | None = None
        self._is_aligning = self._is_judging = True
        self._is_closed = False
        self._next()

    @property
    def title(self) -> str:
        return " ↔ ".join(self.names)

    @property
    def is_ready(self) -> bool:
        """Whether the chosen pair is the one shown."""
        return self.shown is not None and self.shown.pair.number == self.number and not self._is_aligning

    def choose(self, number: int) -> None:
        if self.alignment and 0 <= number < len(self.alignment.pairs):
            self.number = number
            self._resume()

    def choose_difference(self, by: int) -> None:
        """Go to the next pass that did different things, or with -1 to the previous one."""
        ahead = range(self.number + by, len(self.verdicts) if by > 0 else -1, by)
        differing = (number for number in ahead if self.verdict(number) is PassVerdict.DIFFERS)
        self.choose(next(differing, self.number))

    def choose_pass(self, name: str) -> bool:
        """Go to the first pass of a name, or with `NAME#2` to the second. Returns whether there is one."""
        stem, _, number = name.rpartition("#")
        stem, number = (stem, number) if number.isdecimal() else (name, "1")
        pairs = [pair for pair in self.alignment.pairs if stem in pair.names] if self.alignment else []
        if is_found := 1 <= int(number) <= len(pairs):
            self.choose(pairs[int(number) - 1].number)
        return is_found

    def choose_series(self, name: str) -> None:
        self._wanted_series, self._is_aligning, self._is_judging = name, True, True
        self._resume()

    def verdict(self, number: int) -> PassVerdict | None:
        return self.verdicts[number] if number < len(self.verdicts) else None

    def stop_judging(self) -> None:
        """Leave the later passes unjudged. They can still be shown."""
        self._is_judging = False

    def close(self) -> None:
        self._is_closed, self.activity = True, ""
        self._worker.end()

    def _resume(self) -> None:
        if self.activity:
            self._on_change()
        else:
            self._next()

    def _next(self) -> None:
        self.activity = ""
        if self._is_aligning:
            series = self._wanted_series
            self._ask("Comparing the runs", partial(self._take_alignment, series), align_runs, *self.jobs, series)
        elif self.alignment and not self.is_ready:
            pair = self.alignment.pairs[self.number]
            self._ask(f"Reading {pair.title}", partial(self._take_details, pair), describe_pair, self.number)
        elif self.alignment and self._is_judging and len(self.verdicts) < len(self.alignment.pairs):
            activity = f"Comparing pass {len(self.verdicts):,} of {len(self.alignment.pairs) - 1:,}"
            self._ask(activity, self._take_verdicts, judge_more)
        self._post(self._on_change)

    def _ask(self, activity: str, take: Callable[[Any], None], task: WorkerFunction, *arguments: object) -> None:
        self.activity = activity
        answers: list[object] = []

        def receive(replies: list[Any]) -> None:  # on the worker's thread, where reading an IR holds up no frame
            answers.extend(_with_cursor(reply) for reply in replies if not isinstance(reply, Progress))
            if self._is_aligning and isinstance(replies[-1], Progress):
                self._post(partial(self._report, f"{activity}: {replies[-1].text}"))

        def end(error: str | None) -> None:
            if self._is_closed:
                return
            if error:
                self.activity = ""
                self._on_error(error)
            else:
                take(answers[-1])
                self._next()

        self._worker.submit(task, *arguments, on_replies=receive, on_end=lambda error: self._post(partial(end, error)))

    def _report(self, activity: str) -> None:
        if self.activity:
            self.activity = activity
            self._on_change()

    def _take_alignment(self, series: str | None, alignment: AlignedPasses) -> None:
        self.alignment, self.verdicts, self.number, self.shown = alignment, alignment.verdicts, alignment.first, None
        self._is_aligning = series != self._wanted_series

    def _take_details(self, pair: PassPair, answer: tuple[PairDetails, Cursor | None]) -> None:
        details, cursor = answer
        self.shown = ShownPair(pair, cursor, details.rewrites, details.problem)

    def _take_verdicts(self, verdicts: list[PassVerdict]) -> None:
        self.verdicts = verdicts


def _with_cursor(reply: object) -> object:
    if not isinstance(reply, PairDetails):
        return reply
    if reply.source is None:
        return reply, None
    cursor = Cursor(Trace(reply.source).extend(msgpack.decode(reply.events, type=list[Event])), read(reply.source))
    cursor.seek_end()
    return reply, cursor


def _short_names(a: str, b: str) -> tuple[str, str]:
    """The last parts of two paths, as many as it takes to tell them apart."""
    ours, theirs = (Path(path).absolute().parts for path in (a, b))
    depth = next((depth for depth in range(1, len(ours)) if ours[-depth:] != theirs[-depth:]), 1)
    return "/".join(ours[-depth:]), "/".join(theirs[-depth:])
