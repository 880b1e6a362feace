"""Hands the debug log of one pass to irstep as that pass's reports."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from irstep.formats.mlir.debug_log.events import Applied, Event
from irstep.formats.mlir.debug_log.parser import parse
from irstep.formats.mlir.debug_log.printed import PrintedIR, printed_ir
from irstep.formats.mlir.debug_log.replay import Replay, operator_key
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
        events = self.events()
        return Replay(events, self._usable_ir(events), self.log, rewriter, before, after).reports()

    def keys(self, op: Operation) -> Iterable[Hashable]:
        return (operator_key(op.name),)

    def events(self) -> list[Event]:
        events = parse(self.text, self.start, self.stop, self.log.first_line)
        for event in events[: self.skipped]:
            for op in event.inserted if isinstance(event, Applied) else ():
                op.is_new = False
        return events[self.skipped :]

    def _usable_ir(self, events: list[Event]) -> dict[Applied, PrintedIR]:
        rewrites = [event for event in events if isinstance(event, Applied)]
        # In the middle of a conversion the IR has casts, and often the replaced ops too. Its dump tells it better.
        while self.has_result and rewrites and rewrites[-1].converts:
            rewrites.pop()
        spans = {rewrite: rewrite.ir for rewrite in rewrites if rewrite.ir}
        if sum(stop - start for start, stop in spans.values()) > _MOST_PRINTED_IR:
            return {}
        return {rewrite: printed for rewrite, span in spans.items() if (printed := printed_ir(self.text, span))}
