"""Hands the debug log of one pass to irstep as that pass's reports."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import pairwise

from irstep.formats.mlir.reports.debug_log.events import AppliedRewrite, Event
from irstep.formats.mlir.reports.debug_log.parser import parse
from irstep.formats.mlir.reports.debug_log.printed import PrintedIR, printed_ir
from irstep.formats.mlir.reports.debug_log.replay import Replay, operator_key
from irstep.formats.mlir.reports.debug_log.syntax import OWN_PRINT
from irstep.ir import Operation, Rewriter
from irstep.ir.dumps import TextFile
from irstep.ir.reports import PassReports, Report

_MOST_PRINTED_IR = 8_000_000
"""In characters, for one pass. A log repeats the function after each rewrite, which is quadratic to read."""


@dataclass
class DebugLogReports(PassReports):
    """The part of a log from `start` to `stop`."""

    log: TextFile
    """Its `first_line` is that of `start`."""
    text: str
    start: int
    stop: int
    has_result: bool = True
    """False if the pass's last IR is one from the debug log, and no dump."""
    skipped: int = 0
    """How many events came before the IR that the pass starts with, if that is taken from the debug log."""

    prints_like_dumps = False

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        stages = self._stages() if after is not before else [(self.events(), None)]
        printed = self._usable_ir([event for events, _ in stages for event in events])
        for events, end in stages:
            yield from Replay(events, printed, self.log, rewriter, before, after).reports(end)

    def keys(self, op: Operation) -> Iterable[Hashable]:
        return (operator_key(op.name),)

    def events(self) -> list[Event]:
        events = parse(self.text, self.start, self.stop, self.log.first_line)
        for event in events[: self.skipped]:
            for op in event.inserted if isinstance(event, AppliedRewrite) else ():
                op.is_new = False
        return events[self.skipped :]

    def _stages(self) -> list[tuple[list[Event], PrintedIR | None]]:
        """The events, divided where the pass prints the module and then rewrites it, with the IR after each part."""
        is_affordable = self.stop - self.start <= _MOST_PRINTED_IR
        prints = (
            [found.end() for found in OWN_PRINT.finditer(self.text, self.start, self.stop)] if is_affordable else []
        )
        if not prints or self.skipped or self.text.find("Legalizing operation", self.start, self.stop) >= 0:
            return [(self.events(), None)]
        stages: list[tuple[list[Event], PrintedIR | None]] = []
        events: list[Event] = []
        line = self.log.first_line
        for start, stop in pairwise([self.start, *prints, self.stop]):
            following = parse(self.text, start, stop, line)
            line += self.text.count("\n", start, stop)
            is_needed = start != self.start and any(isinstance(event, AppliedRewrite) for event in following)
            if is_needed and (ir := printed_ir(self.text, (start, stop))):
                stages.append((events, ir))
                events = []
            events += following
        return [*stages, (events, None)]

    def _usable_ir(self, events: list[Event]) -> dict[AppliedRewrite, PrintedIR]:
        rewrites = [event for event in events if isinstance(event, AppliedRewrite)]
        # In the middle of a conversion the IR has casts, and often the replaced ops too. Its dump tells it better.
        while self.has_result and rewrites and rewrites[-1].converts:
            rewrites.pop()
        spans = {rewrite: rewrite.ir for rewrite in rewrites if rewrite.ir}
        if sum(stop - start for start, stop in spans.values()) > _MOST_PRINTED_IR:
            return {}
        return {rewrite: printed for rewrite, span in spans.items() if (printed := printed_ir(self.text, span))}
