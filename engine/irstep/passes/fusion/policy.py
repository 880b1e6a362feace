"""Which producers should merge into which consumers. Whether they can is the cycle detector's question."""

import re
from collections.abc import Callable
from typing import TypeAlias

from irstep.ir import Operation
from irstep.rewrite import Miss

Policy: TypeAlias = Callable[[Operation, Operation], bool | Miss]
"""Is given a producer and its consumer. A `Miss` says why not, and may name `{producer}` and `{consumer}`."""

_OUTLINED = re.compile(r"@(?:irstep_)?fused_\d+")

REACH = 500
"""How far apart two ops may stand. In a training graph, the paths between farther ones cross the whole model."""


def default_policy(producer: Operation, consumer: Operation) -> bool | Miss:
    """Elementwise, broadcast and reduce ops merge with each other, unless they are part of a kernel already."""
    for op in (producer, consumer):
        if not op.meaning.fusible:
            return Miss(f"{{blame}} is {op.name}, which is not elementwise, a broadcast or a reduction", [op])
    kernel = _kernel_around(producer)
    return kernel is None or Miss("{producer} is already part of {blame}", [kernel])


def _kernel_around(op: Operation) -> Operation | None:
    """The fusion or reduction whose body holds the op."""
    holder = op.parent
    if holder is None:
        return None
    if not holder.meaning.function:
        return holder if _is_kernel(holder) else None
    if _OUTLINED.fullmatch(holder.label):
        return holder
    caller = next((user for symbol in holder.results for user, _ in symbol.use_set), None)
    return caller if caller is not None and _is_kernel(caller) else None


def _is_kernel(op: Operation) -> bool:
    return op.meaning.fusible is not None or op.name.rpartition(".")[2] in ("fusion", "group")
