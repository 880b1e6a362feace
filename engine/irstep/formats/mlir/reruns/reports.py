"""Turns the result of a rerun into reports about the module's own ops."""

from collections.abc import Iterable, Mapping

import msgspec

from irstep.formats.mlir.op_summary import symbol_of
from irstep.formats.mlir.reruns.anchors import DumpText, Span
from irstep.formats.mlir.reruns.exact_reports import exact_reports
from irstep.formats.mlir.reruns.results import Result
from irstep.formats.mlir.reruns.tied_reports import LocatedOps, stepwise_reports, tied_reports
from irstep.ir import Operation, Rewriter
from irstep.ir.dumps import TextFile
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
        except (
            LookupError,
            ValueError,
            msgspec.DecodeError,
        ) as error:  # the data may come from a file, and need not fit the module
            raise UnreadableReportsError(_UNREADABLE) from error

    def _reports(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        module = rewriter.module
        dump = DumpText(module.format.text(module))
        result = msgspec.json.decode(self._data, type=Result)
        anchor = dump.spans[result.anchor[0]]
        old, respell = _op_at(before, dump, anchor), dump.respeller(result.before, anchor)

        def as_dump(printout: str) -> TextFile:
            text = dump.with_text(anchor, respell(printout))
            return TextFile("", module.file, lambda: text)

        self.remark = result.caveat
        if result.iterations is None:
            ops = LocatedOps(result, old, _anchor_after(after, result.anchor[1]))
            if result.conversion:
                return stepwise_reports(result, ops, as_dump)
            reports = list(tied_reports(result.tries, ops))
            self._origins = {op: place for op, place in ops.origins.items() if not op.regions or _symbol(op) is None}
            return reports

        return exact_reports(result, rewriter, old, as_dump)


def _anchor_after(top: Operation, index: int) -> Operation:
    if top is not top.module.root:  # only the function was read
        return top
    dump = DumpText(top.module.format.text(top.module))
    return _op_at(top, dump, dump.spans[index])


def _op_at(top: Operation, dump: DumpText, span: Span) -> Operation:
    """The op of a span. `top` is the root of the dump's module, or else that op itself."""
    if top is not top.module.root:
        return top
    op = top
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
