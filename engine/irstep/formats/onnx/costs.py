"""The FLOPs of ONNX's operators. A compound operator counts as the simple ops that it is usually made of."""

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING

from irstep.formats.onnx.payloads import INITIALIZER, OUTPUT
from irstep.formats.onnx.spelling import short_type
from irstep.formats.operator_costs import (
    TabledCosts,
    convolution,
    free,
    matmul,
    operand_sizes,
    per_operand,
    per_result,
    result_sizes,
    table,
)
from irstep.ir import Module, Operation, Value
from irstep.ir.costs import Shape, parse_shapes
from irstep.ir.format import lazy_part


def _bias(op: Operation) -> int:
    return prod(result_sizes(op)) if len(op.operands) > 2 and op.operands[2].owner else 0


class _OnnxCosts(TabledCosts):
    if TYPE_CHECKING:
        from irstep.formats.onnx.shapes import inference as _inference
    else:
        _inference = lazy_part("irstep.formats.onnx.shapes.inference")

    formulas = table(
        {
            f"{INITIALIZER} {OUTPUT} Concat Constant ConstantOfShape DepthToSpace Dropout Flatten Gather "
            "GatherElements GatherND Identity Pad Range Reshape Shape Size Slice SpaceToDepth Split Squeeze Tile "
            "Transpose Trilu Unsqueeze": free,
            "MatMul MatMulInteger FusedMatMul": matmul,
            "Gemm FusedGemm": lambda op: matmul(op) + _bias(op),
            "Conv FusedConv": lambda op: convolution(result_sizes(op), operand_sizes(op, 1)) + _bias(op),
            "ConvTranspose": lambda op: convolution(operand_sizes(op), operand_sizes(op, 1)) + _bias(op),
            "AveragePool MaxPool": lambda op: prod(result_sizes(op)) * prod(op.attribute("kernel_shape", [1])),
            "CumSum": per_result(1),
            "BatchNormalization DequantizeLinear QuantizeLinear": per_result(2),
            "LogSoftmax RMSNormalization Softmax": per_result(5),
            "BiasGelu FastGelu Gelu GroupNormalization InstanceNormalization LayerNormalization QuickGelu "
            "SkipLayerNormalization": per_operand(8),
        }
    )

    def operator(self, op: Operation) -> str:
        return op.name.removeprefix("com.microsoft.")

    def inferred_type(self, value: Value) -> str | None:
        return self._inference.inferred_type(value)

    def inferences(self, module: Module) -> Sequence[object]:
        return self._inference.inferences(module)

    def sizes_used(self, module: Module) -> str:
        return self._inference.sizes_used(module)

    def shapes(self, op: Operation, value: Value) -> Sequence[Shape] | None:
        if value.type and (declared := parse_shapes(short_type(value.type))):
            return declared
        type = self._inference.type_for_costs(value, op.module)
        return parse_shapes(short_type(type)) if type else None

    def flops(self, op: Operation) -> int | None:
        return 0 if op.links else super().flops(op)

    def runs(self, op: Operation) -> int | None:
        return 1 if op.links else None


COSTS = _OnnxCosts()
