"""The FLOPs of Paddle's operators. A compound operator counts as the simple ops that it is usually made of."""

from collections.abc import Sequence
from math import prod

from irstep.formats.named_sizes import ONE_SAMPLE
from irstep.formats.operator_costs import (
    TabledCosts,
    convolution,
    free,
    matmul,
    matrix_product,
    operand_sizes,
    per_operand,
    per_result,
    result_sizes,
    table,
)
from irstep.formats.pir import syntax
from irstep.formats.pir.batch import BatchSizes, arrays_of, bare_operator
from irstep.ir import Module, Operation, Value
from irstep.ir.costs import Shape, parse_shapes


def _gradients(op: Operation) -> int:
    """How many of a gradient op's results are asked for."""
    return sum(result.type != syntax.NULL_TYPE for result in op.results)


def _matmul_grad(op: Operation) -> int:
    return _gradients(op) * matrix_product(operand_sizes(op, 2), operand_sizes(op), operand_sizes(op, 1))


def _add_n(op: Operation) -> int:
    return (len(op.module.format.costs.shapes(op, op.operands[0]) or ()) - 1) * prod(result_sizes(op))


class _PirCosts(TabledCosts):
    formulas = table(
        {
            "assign combine concat concat_grad data embedding expand fetch flatten flatten_grad full full_int_array "
            "full_like gather group fusion parameter reshape reshape_grad shadow_output shape shape64 slice slice_grad "
            "split split_with_num squeeze squeeze_grad stack transpose transpose_grad unsqueeze unsqueeze_grad": free,
            "matmul": matmul,
            "matmul_grad": _matmul_grad,
            "conv2d conv3d depthwise_conv2d": lambda op: convolution(result_sizes(op), operand_sizes(op, 1)),
            "conv2d_grad conv3d_grad depthwise_conv2d_grad": lambda op: (
                _gradients(op) * convolution(operand_sizes(op, 2), operand_sizes(op, 1))
            ),
            "add_n": _add_n,
            "add_grad subtract_grad": per_operand(1, 2),
            "multiply_grad divide_grad": per_operand(2, 2),
            "mean mean_grad pool2d pool2d_grad relu_grad sum sum_grad": per_operand(1),
            "dropout dropout_grad scale sgd sigmoid_grad tanh_grad": per_result(2),
            "cross_entropy_with_softmax cross_entropy_with_softmax_grad momentum softmax softmax_grad": per_result(5),
            "batch_norm gelu layer_norm": per_operand(8),
            "adam adamw batch_norm_grad gelu_grad layer_norm_grad": per_operand(14),
        }
    )

    def operator(self, op: Operation) -> str:
        return bare_operator(op)

    def runs(self, op: Operation) -> int | None:
        return 1 if self.operator(op) in ("group", "fusion") else None

    def shapes(self, op: Operation, value: Value) -> Sequence[Shape] | None:
        text = arrays_of(op, value)
        return BatchSizes.of(op.module).shapes(op, value) if "?" in text else parse_shapes(text)

    def inferences(self, module: Module) -> Sequence[object]:
        return (BatchSizes.of(module),)

    def sizes_used(self, module: Module) -> str:
        return ONE_SAMPLE if BatchSizes.of(module).has_batch else ""


COSTS = _PirCosts()
