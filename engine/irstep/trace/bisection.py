"""Finds the first place in a trace at which a test fails, in about log2(n) runs of the test."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from irstep.trace.events import CheckSummary, Event, Finding
from irstep.trace.origins import ORIGINS
from irstep.trace.trace import Trace

_MOST_SKIPPED = 16

CheckpointResult: TypeAlias = bool | str
"""True if the test passes, False if it fails, or the reason why it cannot be run."""


class Checkpoint(NamedTuple):
    """An IR that may be tested: one that the compiler had, or that one of irstep's own rewrites gave."""

    offset: int
    """Its place in the journal."""
    step: int
    """The number of steps up to it."""


def checkpoints(trace: Trace) -> list[Checkpoint]:
    """The input, and the first such IR after each change. An IR that irstep pieced together is never among them."""
    found = [Checkpoint(0, 0)]
    for record in trace.passes:
        changing = [number for number in record.steps if trace.step(number).edits]
        for number in changing[:-1]:
            step = trace.step(number)
            if step.is_exact or step.origin == "confirmed" or not ORIGINS[step.origin].is_reconstructed:
                found.append(Checkpoint(trace.offsets[number], number))
        if changing and record.end:
            found.append(Checkpoint(record.end_offset, changing[-1]))
    return found


def tagged_with_check(event: Finding | CheckSummary, kind: str) -> Finding | CheckSummary:
    """The event, with the check that it comes from noted on it, since `not checked` does not say that."""
    return replace(event, details={**event.details, "check": kind}) if isinstance(event, Finding) else event


def check_of(event: Event) -> str:
    """`numbers` or `test` for the results of a check that runs the IRs; empty for any other event."""
    if isinstance(event, Finding):
        return event.kind if event.kind in ("numbers", "test") else str(event.details.get("check", ""))
    return event.kind if isinstance(event, CheckSummary) else ""


class Bisection:
    """Tests checkpoints, each at most once, and skips those that cannot be tested."""

    def __init__(
        self, trace: Trace, points: Sequence[Checkpoint], test: Callable[[Checkpoint], CheckpointResult]
    ) -> None:
        """The first of `points` is taken to pass."""
        self.trace = trace
        self.points = points
        self.verdicts: dict[int, CheckpointResult] = {0: True}
        """By position in `points`."""
        self._test = test

    def first_failure(self, in_order: bool = False) -> tuple[Checkpoint, Checkpoint] | None:
        """A checkpoint that passes and the next testable one, which fails; None if none is found to fail.

        Unless `in_order` tests them all, nothing is searched if the last one passes.
        """
        if in_order:
            for position in range(1, len(self.points)):
                self._verdict(position)
        else:
            good, bad = 0, self._last_failure()
            while (middle := self._nearest_testable((good + bad) // 2, good, bad)) is not None:
                good, bad = (middle, bad) if self.verdicts[middle] else (good, middle)
        failures = [position for position, verdict in self.verdicts.items() if verdict is False]
        if not failures:
            return None
        bad = min(failures)
        good = max(position for position, verdict in self.verdicts.items() if verdict is True and position < bad)
        return self.points[good], self.points[bad]

    def not_checked(self) -> Iterator[Finding]:
        """A finding for each cause that kept checkpoints from being tested, at the first of them."""
        steps: dict[str, list[int]] = {}
        for position, verdict in sorted(self.verdicts.items()):
            if isinstance(verdict, str):
                steps.setdefault(verdict, []).append(self.points[position].step)
        for cause, numbers in steps.items():
            others = f", nor {len(numbers) - 1:,} later" if len(numbers) > 1 else ""
            yield Finding(numbers[0], "not checked", f"not checked{others}: {cause}", checked=False)

    def caveat(self, good: Checkpoint, bad: Checkpoint) -> str:
        """A sentence on how exactly the failure is placed; empty if one rewrite is known to cause it."""
        trace = self.trace
        changing = [number for number in range(good.step + 1, bad.step + 1) if trace.step(number).edits]
        first, last = trace.pass_of(changing[0]), trace.pass_of(changing[-1])
        span = f"steps {changing[0]:,} to {changing[-1]:,}"
        if first is not last:
            return f"The cause is in {span}, from {first.name} to {last.name}; no IR between them could be tested."
        if len(changing) > 1:
            return f"The cause is in {span} of {last.name}; the IRs between them are not known or could not be tested."
        step = trace.step(changing[0])
        return f"That step also includes {', '.join(step.further_rules)}." if step.further_rules else ""

    def _last_failure(self) -> int:
        """The position of a checkpoint that fails, if the last testable one does; else 0."""
        good, beyond = 0, len(self.points)
        position = self._nearest_testable(beyond - 1, good, beyond) or good
        while good < position < beyond:
            verdict = self._verdict(position)
            if verdict is False:
                return position
            good = position if verdict is True else good
            beyond = min((at for at in self.verdicts if at > good), default=beyond)
            position = (good + beyond) // 2
        return 0

    def _nearest_testable(self, wanted: int, low: int, high: int) -> int | None:
        """The position nearest to `wanted`, strictly between the bounds, that the test gives an answer for.

        Untestable checkpoints come in stretches, so the search goes outwards in growing strides.
        """
        between = range(low + 1, high)
        strides = [0, *(sign * 2**power for power in range(len(between).bit_length()) for sign in (-1, 1))]
        positions = dict.fromkeys([*(wanted + stride for stride in strides), *between[:_MOST_SKIPPED]])
        return next((at for at in positions if at in between and not isinstance(self._verdict(at), str)), None)

    def _verdict(self, position: int) -> CheckpointResult:
        if position not in self.verdicts:
            self.verdicts[position] = self._test(self.points[position])
        return self.verdicts[position]
