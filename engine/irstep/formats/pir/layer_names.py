"""The layers around a PIR op, from its `struct_name`."""

from irstep.ir import Operation
from irstep.ir.layers import BACKWARD, LayerNames


class _PirLayerNames(LayerNames):
    def path(self, op: Operation) -> tuple[str, ...]:
        scope = op.module.format.scope(op) if "struct_name" in op.text else ()
        return (BACKWARD, *scope) if op.name.rstrip("_").endswith("_grad") else scope


LAYER_NAMES = _PirLayerNames()
