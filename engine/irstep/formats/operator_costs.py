"""What the formats share in counting FLOPs: a table of operators, and the formulas for the costly ones."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import prod
from typing import Any, TypeAlias

from irstep.ir import Operation
from irstep.ir.costs import Costs

Formula: TypeAlias = Callable[[Operation], int]
"""Gives an op's FLOPs. It raises `LookupError` or `ValueError` where a shape or an attribute is not known."""

_INTEGER = re.compile(r"(?<![\w.])-?\d{1,18}")


class TabledCosts(Costs):
    """Looks each operator up in a table. One that is missing counts 1 per element if it is elementwise."""

    formulas: Mapping[str, Formula] = {}

    def operator(self, op: Operation) -> str:
        """The op's key in the table."""
        return op.name

    def formula(self, op: Operation) -> Formula | None:
        return self.formulas.get(self.operator(op)) or _BY_MEANING.get(op.meaning.fusible)

    def flops(self, op: Operation) -> int | None:
        formula = self.formula(op)
        try:
            return formula(op) if formula else None
        except (LookupError, ValueError, ZeroDivisionError):
            return None


def table(formulas: Mapping[str, Callable[..., Any]]) -> dict[str, Any]:
    """A table from one whose keys list several operators, separated by blanks."""
    return {name: formula for names, formula in formulas.items() for name in names.split()}


def operand_sizes(op: Operation, index: int = 0) -> tuple[int, ...]:
    if (shape := op.module.format.costs.shape(op, op.operands[index])) is None:
        raise LookupError(index)
    return shape.sizes


def result_sizes(op: Operation) -> tuple[int, ...]:
    """The sizes of the op's first result, or of the first array in it."""
    return (op.module.format.costs.shapes(op, op.results[0]) or ())[0].sizes


def integers(text: str) -> list[int]:
    return list(map(int, _INTEGER.findall(text)))


def trip_count(start: object, stop: object, step: object) -> int | None:
    """How often a loop runs that counts from `start` to below `stop`; None unless all three are integers."""
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and step > 0:
        return max(-((start - stop) // step), 0)
    return None


def free(op: Operation) -> int:
    return 0


@cache
def per_result(count: int) -> Formula:
    """So many FLOPs for each element of the first result."""
    return lambda op: count * prod(result_sizes(op))


@cache
def per_operand(count: int, index: int = 0) -> Formula:
    """So many FLOPs for each element of an operand."""
    return lambda op: count * prod(operand_sizes(op, index))


def reduction(op: Operation) -> int:
    return max(prod(operand_sizes(op)) - prod(result_sizes(op)), 0)


def matrix_product(result: Sequence[int], left: Sequence[int], right: Sequence[int]) -> int:
    """The FLOPs of a product of matrices or batches of them, whichever operand is transposed."""
    if len(left) == 1 or len(right) == 1:
        return 2 * prod(result) * min(left, right, key=len)[0]
    return 2 * prod(result[:-1]) * prod(right[-2:])


def matmul(op: Operation) -> int:
    """The FLOPs of an op that multiplies its first two operands."""
    return matrix_product(result_sizes(op), operand_sizes(op), operand_sizes(op, 1))


def convolution(result: Sequence[int], kernel: Sequence[int]) -> int:
    """The FLOPs of a convolution whose kernel has the output features first. Padding counts as input."""
    return 2 * prod(result) * prod(kernel[1:])


_BY_MEANING: dict[str | None, Formula] = {"elementwise": per_result(1), "broadcast": free, "reduce": reduction}
