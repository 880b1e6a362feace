"""Turns the result of a rerun into reports about the module's own ops."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import msgspec

from irstep.formats.mlir.reports.reruns.anchors import anchor_in, span_symbol
from irstep.formats.mlir.reports.reruns.exact_reports import exact_reports, reports_of_states
from irstep.formats.mlir.reports.reruns.later_ir import LaterIR
from irstep.formats.mlir.reports.reruns.mapped_reports import LocatedOps, conversion_reports, mapped_reports
from irstep.formats.mlir.reports.reruns.names import StableNames
from irstep.formats.mlir.reports.reruns.results import Result
from irstep.ir import Block, Node, Operation, Rewriter, Value
from irstep.ir.reports import PassReports, Report, UnreadableReportsError

_UNREADABLE = "The tool's reports do not fit this pass's dumps, so any steps are observed."


class RerunReports(PassReports):
    """The reports of one pass, made from the stored result of its rerun."""

    prints_like_dumps = False

    def __init__(self, data: str) -> None:
        self._names: StableNames | None = None
        self._data = data
        self._origins: dict[Operation, str] = {}

    def keys(self, op: Operation) -> Iterable[Hashable]:
        return ()  # the reports name the ops themselves

    def origins(self) -> Mapping[Operation, str]:
        return self._origins

    def names(self, ops: Sequence[Operation], old_of: Mapping[Node, Node]) -> Mapping[Value | Block, str]:
        return self._names.for_later_ir(ops, old_of) if self._names else {}

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        try:
            yield from self._reports(rewriter, before, after)
        except (LookupError, ValueError, msgspec.DecodeError) as error:  # data from a file need not fit the module
            raise UnreadableReportsError(_UNREADABLE) from error

    def _reports(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterator[Report]:
        result = msgspec.json.decode(self._data, type=Result)
        old, self.remark = anchor_in(before, result.anchor[0]), result.caveat
        names = self._names = StableNames(old)
        if result.iterations is not None:
            yield from exact_reports(result, rewriter, old, LaterIR(old, result), names)
        elif result.states:
            later_ir, first = LaterIR(old, result), result.states[0]
            if first.tries:
                ops = LocatedOps(result, old, later_ir.parsed(first.text), first.text)
                yield from conversion_reports(result.tries[: first.tries], ops, rewriter, names)
            yield from reports_of_states(result, rewriter, old, later_ir, names)
        else:
            ops = LocatedOps(result, old, anchor_in(after, result.anchor[1]))
            # Before MLIR 21 the log does not say that a driver is a conversion.
            if any(one.is_conversion for one in result.tries) or not any(one.iteration for one in result.tries):
                yield from conversion_reports(result.tries, ops, rewriter, names)
            else:
                yield from list(mapped_reports(result.tries, ops))
                self._origins = {op: at for op, at in ops.origins.items() if not op.regions or span_symbol(op) is None}
