"""The FLOPs of StableHLO, linalg, TOSA and scalar ops, and the trip counts of loops."""

import re
from collections.abc import Sequence
from functools import cache
from math import prod

from irstep.formats import xla_costs
from irstep.formats.operator_costs import (
    TabledCosts,
    convolution,
    free,
    integers,
    matmul,
    matrix_product,
    operand_sizes,
    per_operand,
    per_result,
    reduction,
    result_sizes,
    table,
    trip_count,
)
from irstep.ir import Operation, Value
from irstep.ir.costs import Shape, parse_shapes

_CONTRACTING = re.compile(r"(?:lhs_contracting_dimensions|contracting_dims) = \[([\d, ]*)\]")
_LIST = re.compile(r"\[([^\[\]]*)\]")
_MAP_RESULTS = re.compile(r"affine_map<\(([^()]*)\)[^>]*> \((.*?)\)>")
_AFFINE_BOUNDS = re.compile(r"= (-?\d{1,18}) to (-?\d{1,18})(?: step (\d{1,18}))? \{")
_DATA_DIALECTS = ("tensor", "memref", "bufferization", "shape", "sdy")
_CALLS = ("func.call", "call", "composite")


def _dot_general(op: Operation) -> int:
    found = _CONTRACTING.search(op.text) or _CONTRACTING.search(op.attributes["dot_dimension_numbers"])
    return xla_costs.dot(op, integers(found[1]) if found else ())


def _listed(op: Operation, name: str, count: int, default: int) -> list[int]:
    """An attribute that lists `count` integers, as an array or as a dense value, which may be a splat."""
    numbers = integers(op.attributes.get(name, "").partition("> :")[0]) or [default]
    return numbers * count if len(numbers) == 1 else numbers


def _convolution(op: Operation) -> int:
    labels = [re.findall(r"\w+", listed) for listed in _LIST.findall(op.attributes["dimension_numbers"])]
    rank = len(labels[0]) - 2
    strides, padding = _listed(op, "window_strides", rank, 1), _listed(op, "padding", 2 * rank, 0)[::2]
    dilations = (_listed(op, name, rank, 1) for name in ("lhs_dilation", "rhs_dilation"))
    return xla_costs.convolution(op, labels, list(map(xla_costs.WindowAxis, strides, padding, *dilations)))


def _windowed(op: Operation) -> int:
    return xla_costs.windowed(op, _listed(op, "window_dimensions", len(operand_sizes(op)), 1))


def _linalg_product(op: Operation) -> int:
    return matrix_product(operand_sizes(op, -1), operand_sizes(op), operand_sizes(op, 1))


def _iterations(op: Operation) -> int:
    """The size of a `linalg.generic`'s iteration space."""
    extents: dict[str, int] = {}
    maps = _MAP_RESULTS.findall(op.attributes["indexing_maps"])
    for index, (_, results) in enumerate(maps):
        extents.update(zip(results.split(", "), operand_sizes(op, index), strict=False))
    return prod(extents[dimension] for dimension in maps[0][0].split(", ") if dimension)


def _while_trips(op: Operation) -> int | None:
    """The trip count of a loop that adds a constant to a counter while it is below a constant, as `scan` does."""
    condition, body = op.blocks
    test = condition.last.operands[0].op if condition.last else None
    if test is None or body.last is None or "LT" not in test.attributes.get("comparison_direction", ""):
        return None
    counter, stop = test.operands
    update = body.last.operands[counter.index].op if counter.owner is condition else None
    if update is None or not update.name.endswith(".add") or update.operands[0] is not body.arguments[counter.index]:
        return None
    return trip_count(op.operands[counter.index].constant, stop.constant, update.operands[1].constant)


@cache
def _operator(name: str) -> str:
    dialect, _, bare = name.partition(".")
    return bare if dialect in ("stablehlo", "mhlo") else "data" if dialect in _DATA_DIALECTS else name


class _MlirCosts(TabledCosts):
    formulas = xla_costs.FORMULAS | table(
        {
            "convolution": _convolution,
            "dot_general": _dot_general,
            "dot tosa.matmul tt.dot": matmul,
            "reduce_window select_and_scatter": _windowed,
            "linalg.matmul linalg.batch_matmul linalg.matvec linalg.vecmat linalg.matmul_transpose_b": _linalg_product,
            "linalg.conv_2d_nchw_fchw linalg.conv_2d_nhwc_fhwc": lambda op: convolution(
                operand_sizes(op, -1), operand_sizes(op, 1)
            ),
            "linalg.conv_2d_nhwc_hwcf": lambda op: convolution(operand_sizes(op, -1), operand_sizes(op, 1)[::-1]),
            "tosa.conv2d tosa.conv3d": lambda op: convolution(result_sizes(op), operand_sizes(op, 1)),
            "linalg.add linalg.sub linalg.mul linalg.div linalg.max linalg.min linalg.exp": per_operand(1, -1),
            "linalg.depthwise_conv_2d_nhwc_hwc linalg.depthwise_conv_2d_nhwc_hwcm": lambda op: (
                2 * prod(operand_sizes(op, -1)) * prod(operand_sizes(op, 1)[:2])
            ),
            "tosa.depthwise_conv2d": lambda op: 2 * prod(result_sizes(op)) * prod(operand_sizes(op, 1)[:2]),
            "linalg.pooling_nhwc_max linalg.pooling_nhwc_sum linalg.pooling_nchw_max linalg.pooling_nchw_sum": (
                lambda op: prod(operand_sizes(op, -1)) * prod(operand_sizes(op, 1))
            ),
            "tosa.max_pool2d tosa.avg_pool2d": lambda op: prod(result_sizes(op)) * prod(_listed(op, "kernel", 2, 0)),
            "tosa.add tosa.sub tosa.mul tosa.maximum tosa.minimum tosa.clamp tosa.abs tosa.negate tosa.exp tosa.log "
            "tosa.pow tosa.reciprocal tosa.rsqrt tosa.sigmoid tosa.tanh tosa.erf tosa.floor tosa.ceil tosa.cast "
            "tosa.select tosa.equal tosa.greater tosa.greater_equal": per_result(1),
            "tosa.reduce_sum tosa.reduce_max tosa.reduce_min tosa.reduce_product": reduction,
            "vector.fma math.fma": per_result(2),
            "data func.call scf.for affine.for affine.apply affine.load affine.store linalg.generic linalg.index "
            "linalg.fill linalg.copy linalg.transpose linalg.broadcast tosa.reshape tosa.transpose tosa.slice "
            "tosa.concat tosa.pad vector.transfer_read vector.transfer_write vector.broadcast vector.extract "
            "vector.insert": free,
        }
    )

    def operator(self, op: Operation) -> str:
        return _operator(op.name)

    def flops(self, op: Operation) -> int | None:
        if op.results and op.results[0].type == "index":  # address arithmetic
            return 0
        return 0 if op.name.endswith("custom_call") and "@Sharding" in op.text else super().flops(op)

    def runs(self, op: Operation) -> int | None:
        operator = _operator(op.name)
        if operator in xla_costs.APPLY_THEIR_BODY or (op.name.startswith("linalg.") and operator != "linalg.generic"):
            return 0
        try:
            match operator:
                case "while":
                    return _while_trips(op)
                case "linalg.generic":
                    return _iterations(op)
                case "scf.for":
                    start, stop, step = (value.constant for value in op.operands[:3])
                    return trip_count(start, stop, step)
                case "affine.for" if bounds := _AFFINE_BOUNDS.search(op.text):
                    return trip_count(int(bounds[1]), int(bounds[2]), int(bounds[3] or 1))
        except (LookupError, ValueError):
            return None
        return 1 if operator in _CALLS else 0 if op.name == "tensor.pad" else None

    def shapes(self, op: Operation, value: Value) -> Sequence[Shape] | None:
        if value.type is None:
            return None
        return parse_shapes(op.module.format.short_type(value.type).removeprefix("memref ").removeprefix("vector "))


COSTS = _MlirCosts()
