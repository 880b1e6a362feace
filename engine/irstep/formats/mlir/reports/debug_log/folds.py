"""Replays the folds that the greedy driver's next visits describe, since in a loop the log has no usable IR."""

from collections.abc import Sequence
from itertools import takewhile

from irstep.formats.mlir.reports.debug_log.events import AppliedRewrite, Event, LoggedOp, Visit
from irstep.formats.mlir.reports.debug_log.syntax import GENERIC_OP
from irstep.formats.mlir.text.lexing import indent_of
from irstep.ir import Operation, Rewriter, Value

_MOST_EVENTS = 100
"""The driver puts the ops that a fold touches on top of its worklist, so it visits them soon."""


def replay_fold(
    events: Sequence[Event], index: int, op: Operation, ops: dict[LoggedOp, Operation], rewriter: Rewriter
) -> bool:
    """Make the fold at `index` on its root `op`. Returns False, with no edits, unless the log describes it fully."""
    fold, visit, later = events[index], events[index - 1], events[index + 1 : index + _MOST_EVENTS]
    if not (
        isinstance(fold, AppliedRewrite) and isinstance(visit, Visit) and visit.op is fold.root and len(op.results) == 1
    ):
        return False
    if not (fold.inserted or fold.erased) and len(op.operands) == 2:
        unchanged_since = takewhile(lambda event: not isinstance(event, AppliedRewrite), later)
        if _is_swapped(visit.text, _next_text(fold.root, list(unchanged_since))):
            first, second = op.operands
            rewriter.set_operand(op, 0, second)
            rewriter.set_operand(op, 1, first)
    elif fold.erased == [fold.root] and len(fold.inserted) == 1:
        printed = GENERIC_OP.match(_next_text(fold.inserted[0], later))
        if printed and printed["number"] and not printed["operands"] and "__elided__" not in printed["rest"]:
            result = Value(op.module, f"%folded_{op.result.name[1:]}", op.result.type)
            text = f"{indent_of(op.text)}{result.name} = {printed[0].partition(' = ')[2]}\n"
            constant = ops[fold.inserted[0]] = Operation(op.module, printed["name"], [], [result], text)
            rewriter.replace(op, rewriter.insert(constant, op))
    return rewriter.has_edits


def _next_text(op: LoggedOp, events: Sequence[Event]) -> str:
    return next((event.text for event in events if isinstance(event, Visit) and event.op is op), "")


def _is_swapped(before: str, after: str) -> bool:
    old, new = GENERIC_OP.match(before), GENERIC_OP.match(after)
    if not (old and new) or old["rest"] != new["rest"]:
        return False
    return old["operands"] != new["operands"] and old["operands"].split(", ")[::-1] == new["operands"].split(", ")
