"""Finds out whether the greedy driver's last try on an op removed it, where the dumps leave that open.

A pattern that replaces an op by an existing value leaves no trace that a later fold would not leave too. MLIR's debug
counter can skip all tries from some number on, while folds go on. So the try applied if the op needs it to go.
"""

from collections.abc import Sequence

from irstep.formats.mlir.reruns.action_log import LoggedPass, Try, cut_short, visits_of
from irstep.formats.mlir.reruns.printed import Printout
from irstep.formats.mlir.reruns.tool import Request, Tool


def doubtful_tries(tries: Sequence[Try], before: str, after: str) -> list[int]:
    """The indexes of the tries that were the last of all patterns on an op of which nothing but a constant is left."""
    visits = visits_of(tries)
    decided = {visit[0].location for visit, is_cut in zip(visits, cut_short(visits), strict=True) if is_cut}
    decided |= {op.location for op in Printout(after).ops if not op.operator.endswith("constant")}
    last = {one.location: index for index, one in enumerate(tries)}
    return sorted(
        last[op.location]
        for op in Printout(before).ops
        if op.location in last and op.location not in decided
        if tries[last[op.location]].iteration and not tries[last[op.location]].is_conversion
    )


def has_applied(tool: Tool, located: Request, log: LoggedPass, index: int) -> bool:
    """Whether the root of a try stays if the pass may make only the earlier tries, and goes with this one."""
    one = log.tries[index]

    def keeps_root(count: int) -> bool | None:
        printout = tool.with_tries_limited(located, log.earlier_tries + count)
        ops = Printout(printout).ops
        return any(op.location == one.location and op.operator in ("", one.operator) for op in ops) if ops else None

    return keeps_root(index) is True and keeps_root(index + 1) is False
