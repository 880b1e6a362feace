"""Turns the result of a rerun into reports about the module's own ops."""

from collections.abc import Iterable, Mapping

import msgspec

from irstep.formats.mlir.op_summary import symbol_of
from irstep.formats.mlir.reruns.anchors import DumpText
from irstep.formats.mlir.reruns.exact_reports import exact_reports
from irstep.formats.mlir.reruns.later_ir import LaterIR
from irstep.formats.mlir.reruns.results import Result
from irstep.formats.mlir.reruns.tied_reports import LocatedOps, stepwise_reports, tied_reports
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import PassReports, Report, UnreadableReportsError

_UNREADABLE = "The tool's reports do not fit this pass's dumps, so any steps are observed."


class RerunReports(PassReports):
    def __init__(self, data: str) -> None:
        self._data = data
        self._origins: dict[Operation, str] = {}

    def origins(self) -> Mapping[Operation, str]:
        return self._origins

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        try:
            yield from self._reports(rewriter, before, after)
        except (LookupError, ValueError, msgspec.DecodeError) as error:  # data from a file need not fit the module
            raise UnreadableReportsError(_UNREADABLE) from error

    def _reports(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        result = msgspec.json.decode(self._data, type=Result)
        old, self.remark = _anchor(before, result.anchor[0]), result.caveat
        if result.iterations is not None:
            return exact_reports(result, rewriter, old, LaterIR(old, result))
        ops = LocatedOps(result, old, _anchor(after, result.anchor[1]))
        if result.conversion:
            return stepwise_reports(result, ops, LaterIR(old, result))
        reports = list(tied_reports(result, ops))
        self._origins = {op: place for op, place in ops.origins.items() if not op.regions or _symbol(op) is None}
        return reports


def _anchor(top: Operation, index: int) -> Operation:
    """The op of a dump's span with this index. `top` is the root of the dump's module, or else that op itself."""
    if top is not top.module.root:
        return top
    if index == 0 and top.module.body.first:
        return top.module.body.first
    dump = DumpText(top.module.text())
    op, span = top, dump.spans[index]
    starts = (*span.around, span.start)
    for depth, start in enumerate(starts):
        siblings = [other for other in dump.spans if other.around == starts[:depth]]
        wanted = next(other for other in siblings if other.start == start)
        namesakes = [other for other in siblings if other.symbol == wanted.symbol]
        found = [inner for block in op.blocks for inner in block if inner.blocks and _symbol(inner) == wanted.symbol]
        if len(found) != len(namesakes):
            raise UnreadableReportsError("irstep cannot find the op that this pass ran on, so any steps are observed.")
        op = found[namesakes.index(wanted)]
    return op


def _symbol(op: Operation) -> str | None:
    """The `Span.symbol` of an op with regions; None if it has no span."""
    is_module = op.module.format.is_module
    is_member = op.parent is not None and is_module(op.parent) and not op.results
    return symbol_of(op) or ("" if is_module(op) or is_member else None)
