"""The reports of a pass that applied or tried patterns."""

from collections.abc import Hashable, Iterable

from irstep.formats.fx.recording.events import Misses
from irstep.formats.fx.recording.texts import reference
from irstep.ir import Operation, Rewriter
from irstep.ir.dumps import TextFile
from irstep.ir.reports import FailedTry, PassReports, Report, Rewrite


def reference_to(op: Operation) -> str:
    """How the log refers to an op."""
    graph = op.parent
    return reference(graph.result.name if graph and graph.previous else "", op.label)


class PatternReports(PassReports):
    def __init__(self) -> None:
        self.reports: list[Rewrite | Misses] = []

    def add_unreported_change(self, after: TextFile) -> None:
        """Keep what the pass's own code changed apart from the pattern that follows."""
        remark = "The pass changed this without a pattern."
        self.reports.append(Rewrite("change", after=after, is_inferred=True, remark=remark))

    def keys(self, op: Operation) -> Iterable[Hashable]:
        return (reference_to(op),)

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        for report in self.reports:
            if isinstance(report, Misses):
                yield from (FailedTry(miss.rule, miss.reason, miss.nodes, miss.closeness) for miss in report.misses)
            else:
                yield report
