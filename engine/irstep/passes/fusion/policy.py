"""Which producers should merge into which consumers. Whether they can is the cycle detector's question."""

import re
from collections.abc import Callable
from typing import TypeAlias

from irstep.ir import Operation
from irstep.rewrite import Miss

Policy: TypeAlias = Callable[[Operation, Operation], bool | Miss]
"""Is given a producer and its consumer. A `Miss` says why not, and may name `{producer}` and `{consumer}`."""

_CONTROL_FLOW = frozenset(
    {
        "module",
        "if",
        "case",
        "index_switch",
        "while",
        "for",
        "forall",
        "parallel",
        "execute_region",
        "manual_computation",
    }
)
_OUTLINED = re.compile(r"@(?:irstep_)?fused_\d+")

REACH = 500
"""How far apart two ops may stand. In a training graph, the paths between farther ones cross the whole model."""


def default_policy(producer: Operation, consumer: Operation) -> bool | Miss:
    """Elementwise, broadcast and reduce ops merge with each other, unless they are part of a kernel already."""
    for op in (producer, consumer):
        meaning = op.meaning
        if not meaning.known:
            return Miss(f"{{blame}} is {op.name}, and irstep does not know what that does", [op])
        if meaning.writes or meaning.io:
            return Miss(f"{{blame}} is {op.name}, which has effects", [op])
        if not meaning.fusible:
            return Miss(f"{{blame}} is {op.name}, which is not elementwise, a broadcast or a reduction", [op])
    kernel = _kernel_around(producer)
    return kernel is None or Miss("{producer} is already part of {blame}", [kernel])


def _kernel_around(op: Operation) -> Operation | None:
    """The op whose body this is, unless it only steers control. Such a body may not even hold a call."""
    holder = op.parent
    if holder is None or holder.parent is None:
        return None
    if not holder.meaning.function:
        return None if holder.name.rpartition(".")[2] in _CONTROL_FLOW else holder
    if _OUTLINED.fullmatch(holder.label):
        return holder
    caller = next((user for symbol in holder.results for user, _ in symbol.use_set), None)
    return caller if caller is not None and (caller.meaning.fusible or caller.name == "fusion") else None
