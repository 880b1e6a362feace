"""The FLOPs of the operators that HLO and StableHLO share, counted as XLA's cost analysis does."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from irstep.formats.operator_costs import free, operand_sizes, per_operand, per_result, reduction, result_sizes, table
from irstep.ir import Operation

_LONGEST_COUNTED = 1 << 16

FORMULAS = table(
    {
        "after_all all_gather all_to_all bitcast bitcast_convert broadcast broadcast_in_dim collective_permute "
        "concatenate copy copy_done copy_start create_token dynamic_broadcast_in_dim dynamic_iota dynamic_reshape "
        "dynamic_slice dynamic_update_slice gather get_dimension_size get_tuple_element iota opt_barrier "
        "optimization_barrier pad partition_id replica_id reshape reverse slice transpose tuple "
        "call composite fusion while": free,
        "all_reduce clamp compare convert reduce_precision rng rng_bit_generator select": per_result(1),
        "reduce": reduction,
        "reduce_scatter": per_operand(1),
        "scatter": per_operand(1, -1),
        "sort": lambda op: (size := prod(operand_sizes(op))) * (size - 1).bit_length(),
    }
)
APPLY_THEIR_BODY = frozenset(
    ["all_reduce", "reduce", "reduce_scatter", "reduce_window", "scatter", "select_and_scatter", "sort"]
)
"""The operators whose formulas already count the small function that they apply."""


class WindowAxis(NamedTuple):
    """One spatial dimension of a convolution."""

    stride: int = 1
    padding: int = 0
    input_dilation: int = 1
    kernel_dilation: int = 1


def dot(op: Operation, contracting: Sequence[int]) -> int:
    left = operand_sizes(op)
    return 2 * prod(result_sizes(op)) * prod(left[axis] for axis in contracting)


def windowed(op: Operation, window: Sequence[int]) -> int:
    """The FLOPs of `reduce_window`, or of `select_and_scatter`, which has three operands."""
    if len(op.operands) == 3:
        return prod(operand_sizes(op, 1)) * prod(window)
    return prod(result_sizes(op)) * (prod(window) - 1)


def convolution(op: Operation, labels: Sequence[Sequence[str]], window: Sequence[WindowAxis]) -> int:
    """The FLOPs of a convolution.

    `labels` names the dimensions of the input, kernel and result. Products with padding or holes do not count.
    """
    shapes = operand_sizes(op), operand_sizes(op, 1), result_sizes(op)
    image, kernel, result = (dict(zip(*pair, strict=True)) for pair in zip(labels, shapes, strict=True))
    flops = 2 * result["b"] * result["f"] * kernel["i"]
    for number, axis in enumerate(window):
        flops *= _products(image[str(number)], kernel[str(number)], result[str(number)], axis)
    return flops


def _products(image: int, kernel: int, result: int, axis: WindowAxis) -> int:
    """How many pairs of a kernel position and a result position meet an element of the input."""
    if kernel * axis.input_dilation > _LONGEST_COUNTED:
        return kernel * result // axis.input_dilation
    count, last = 0, (image - 1) * axis.input_dilation
    for position in range(kernel):
        shift = position * axis.kernel_dilation - axis.padding
        inside = range(max(-(shift // axis.stride), 0), min((last - shift) // axis.stride + 1, result))
        for first in inside[: axis.input_dilation]:
            if (first * axis.stride + shift) % axis.input_dilation == 0:
                count += len(range(first, inside.stop, axis.input_dilation))
    return count
