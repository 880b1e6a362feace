"""Which producers should merge into which consumers. The cycle detector decides whether they can."""

from collections.abc import Callable
from typing import TypeAlias

from irstep.ir import Operation
from irstep.rewrite import Miss

Policy: TypeAlias = Callable[[Operation, Operation], bool | Miss]
"""Says whether a producer should merge into its consumer. A `Miss` may name `{producer}` and `{consumer}`."""

REACH = 500
"""How many ops apart two ops may be. In a training graph, the paths between farther ones cross the whole model."""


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
    """The kernel whose body holds the op. For a kernel that is a function, the op that calls it."""
    holder = op.parent
    if holder is None or holder.parent is None or not op.module.format.semantics.is_kernel(holder):
        return None
    callers = (user for symbol in holder.results for user, _ in symbol.use_set if holder.meaning.pure)
    return next(callers, holder) if holder.meaning.function else holder
