"""The reports of a pass that applied or tried patterns."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from irstep.formats.fx.reports.events import MissesEvent
from irstep.formats.fx.reports.replay import Replay, reference_to
from irstep.formats.fx.reports.texts import GraphTexts
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import FailedTry, PassReports, Report, Rewrite


class RewriteTo(NamedTuple):
    """A rewrite that has the text after it, and the number of that state."""

    rewrite: Rewrite
    state: int


class PatternReports(PassReports):
    def __init__(self, texts: GraphTexts) -> None:
        self._texts = texts
        self.reports: list[RewriteTo | MissesEvent] = []
        self.explain_all = True
        """False if the pass also changed the graph without a pattern. Only a text then shows that a step is exact."""

    def keys(self, op: Operation) -> Iterable[Hashable]:
        return (reference_to(op),)

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterator[Report]:
        replay = Replay(rewriter, self._texts)
        for report in self.reports:
            if isinstance(report, MissesEvent):
                for miss in report.misses:
                    nodes = [replay.ops[name] for name in miss.nodes if name in replay.ops]
                    yield FailedTry(miss.rule, miss.reason, nodes, miss.closeness)
                continue
            rewrite = report.rewrite
            root, *others = (replay.ops.get(str(name)) for name in (rewrite.root, *rewrite.matched))
            if self.explain_all and replay.apply(report.state):
                yield replace(rewrite, root=root, matched=list(filter(None, others)), after=None, is_exact=True)
            else:
                yield rewrite
                replay = Replay(rewriter, self._texts)
