"""The FLOPs of MindSpore's operators. A compound operator counts as the simple ops that it is usually made of."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod

from irstep.formats.mindspore.text import types
from irstep.formats.operator_costs import (
    TabledCosts,
    convolution,
    free,
    matmul,
    operand_sizes,
    per_operand,
    per_result,
    reduction,
    result_sizes,
    table,
)
from irstep.ir import Operation, Value
from irstep.ir.costs import Shape, parse_shapes

_SIZES = re.compile(r"\(([-\d, ]*)\)|NoShape")


def _add_n(op: Operation) -> int:
    terms = op.operands if op.operands[1:] else op.module.format.costs.shapes(op, op.operands[0]) or ()
    return max(len(terms) - 1, 1) * prod(result_sizes(op))


@lru_cache(maxsize=4096)
def _shapes(type: str) -> tuple[Shape, ...] | None:
    kind, shape = types.kind_and_shape(type)
    if kind.endswith("Monad") or kind == "None":
        return ()
    kinds = [item for item, count in types.item_runs(kind) for _ in range(min(count, len(shape)))]
    sizes = [found[0] for found in _SIZES.finditer(shape)]
    if len(kinds) != len(sizes):
        return None
    items = (types.short(f"<{item}, {size}>").removeprefix("ref ") for item, size in zip(kinds, sizes, strict=True))
    return parse_shapes(", ".join(items))


class _MindSporeCosts(TabledCosts):
    costless_operators = frozenset(
        {"Depend", "Load", "MakeTuple", "MakeList", "Return", "TupleGetItem", "ListGetItem", "UpdateState"}
    )
    formulas = table(
        {
            "call Assign BroadcastTo Concat EnvironGet EnvironSet ExpandDims FillV2 Flatten Gather "
            "OnesLike Partial RefToEmbed Reshape Shape Slice Split Squeeze Stack StopGradient StridedSlice Switch "
            "TensorMove Tile Transpose TransposeView ZerosLike": free,
            "MatMul MatMulExt BatchMatMul BatchMatMulExt Dense": matmul,
            "Conv2D Conv2DExt Conv3D Convolution": lambda op: convolution(result_sizes(op), operand_sizes(op, 1)),
            "Conv2DBackpropInput": lambda op: convolution(operand_sizes(op), operand_sizes(op, 1)),
            "Conv2DBackpropFilter": lambda op: convolution(operand_sizes(op), result_sizes(op)),
            "AddN": _add_n,
            "BiasAddGrad MeanExt ReduceMax ReduceMean ReduceSum SumExt": reduction,
            "AssignAdd AssignSub AvgPool AvgPoolGrad MaxPool MaxPoolGrad": per_operand(1),
            "BiasAdd Cast Muls PowTensorScalar ReLU ReluGrad Square": per_result(1),
            "Dropout SigmoidGrad TanhGrad": per_result(2),
            "ApplyMomentum LogSoftmax LogSoftmaxGrad Softmax SoftmaxBackward": per_result(5),
            "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits": per_operand(5),
            "BatchNorm GeLU LayerNorm": per_operand(8),
            "Adam AdamWeightDecay BatchNormGrad GeLUGrad LayerNormGrad": per_operand(14),
        }
    )

    def runs(self, op: Operation) -> int | None:
        return 1

    def shapes(self, op: Operation, value: Value) -> Sequence[Shape] | None:
        return _shapes(value.type) if value.type else None


COSTS = _MindSporeCosts()
