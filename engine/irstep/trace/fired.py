"""Counts how often each pattern or rule of a trace rewrote the IR, and how often it failed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from irstep.trace.events import Refusal
from irstep.trace.trace import PassRecord, Trace

UNSURE = "An unsure try may have applied, but irstep could not tie it to a change between the dumps."


class RefusalInPass(NamedTuple):
    """A failed try, with the pass that made it."""

    record: PassRecord
    refusal: Refusal

    def offset(self, trace: Trace) -> int:
        """The place in the trace's journal at which it failed."""
        pass_start = trace.passes[self.record.index - 1].end_offset if self.record.index else 0
        return max(trace.offsets[self.refusal.step], pass_start)


@dataclass
class RuleCount:
    """What one pattern or rule did."""

    rule: str
    rewrites: int = 0
    steps: list[int] = field(default_factory=list)
    """The numbers of the steps with its rewrites. One step may hold several."""
    failed: list[RefusalInPass] = field(default_factory=list)
    """Its failed tries, as far as the compiler reports those."""
    passes: dict[str, None] = field(default_factory=dict)
    """The names of the passes that ran it, in order."""
    uncounted: int = 0
    """How many more of its tries may have applied. They are in no step, and count as neither rewrite nor failure."""

    @property
    def failures(self) -> int:
        return len(self.failed)

    def reasons(self) -> list[tuple[RefusalInPass, int]]:
        """A failure for each reason, with how many had it: the nearest miss first, then the most frequent."""
        counts = Counter(one.refusal.reason for one in self.failed)
        first: dict[str, RefusalInPass] = {}
        for one in sorted(self.failed, key=lambda one: (-one.refusal.closeness, -counts[one.refusal.reason])):
            first.setdefault(one.refusal.reason, one)
        return [(one, counts[reason]) for reason, one in first.items()]


def what_fired(trace: Trace, passes: Iterable[PassRecord] | None = None) -> list[RuleCount]:
    """A row for each pattern or rule of some passes, or of the whole run; those with the most rewrites first.

    Observed steps are left out, since nothing says which pattern made them.
    """
    rows: dict[str, RuleCount] = {}

    def row(rule: str, record: PassRecord) -> RuleCount:
        found = rows.get(rule) or rows.setdefault(rule, RuleCount(rule))
        found.passes[record.name] = None
        return found

    for record in trace.passes if passes is None else passes:
        for number in record.steps:
            step = trace.step(number)
            if step.kind == "refusal":
                nodes = [node for nodes in step.matched.values() for node in nodes]
                reason = step.note or "it would close a cycle" * bool(step.cycle)
                row(step.rule, record).failed.append(RefusalInPass(record, Refusal(step.rule, reason, nodes, number)))
            elif step.kind == "rewrite":
                for rule, count in Counter([step.rule, *step.further_rules]).items():
                    found = row(rule, record)
                    found.rewrites += count
                    found.steps.append(number)
        for refusal in record.end.refusals if record.end else ():
            row(refusal.rule, record).failed.append(RefusalInPass(record, refusal))
        for rule, count in record.end.uncounted.items() if record.end else ():
            row(rule, record).uncounted += count
    return sorted(rows.values(), key=_rank)


def _rank(row: RuleCount) -> tuple[int, bool, int, int, str]:
    """The most rewrites first. Of the patterns without any, those that may have applied, then the nearest miss."""
    nearest = 0 if row.rewrites else max((one.refusal.closeness for one in row.failed), default=0)
    return -row.rewrites, not row.uncounted, -nearest, -row.failures, row.rule


def count_observed(trace: Trace, passes: Iterable[PassRecord] | None = None) -> int:
    """The number of steps that `what_fired` leaves out."""
    records = trace.passes if passes is None else passes
    return sum(trace.step(number).kind == "observed" for record in records for number in record.steps)
