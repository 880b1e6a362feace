"""The layers around an HLO instruction, from its metadata."""

from collections import Counter

from irstep.analysis.calls import callees
from irstep.formats import jax_names
from irstep.formats.hlo import sources
from irstep.ir import Operation
from irstep.ir.layers import LayerNames


class _HloLayerNames(LayerNames):
    def path(self, op: Operation) -> tuple[str, ...]:
        return jax_names.layer_path(sources.scope(_described(op)))

    def call_stack(self, op: Operation) -> tuple[str, ...]:
        return jax_names.call_stack(reversed(sources.functions(_described(op))))

    def depends_on_others(self, op: Operation) -> bool:
        return op.name == "fusion" and "op_name=" not in op.text


def _described(op: Operation) -> Operation:
    """The op; for a fusion without metadata, the last instruction in it with the most common scope."""
    if not LAYER_NAMES.depends_on_others(op):
        return op
    inside = [inner for callee in callees(op) for inner in callee.walk() if "op_name=" in inner.text]
    scopes = Counter(map(sources.scope, inside))
    return max(reversed(inside), key=lambda inner: scopes[sources.scope(inner)], default=op)


LAYER_NAMES = _HloLayerNames()
