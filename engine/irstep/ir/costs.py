"""The part of a format that estimates what its ops cost, from their shapes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from irstep.limits import MAX_RANK

if TYPE_CHECKING:
    from irstep.ir.module import Module
    from irstep.ir.nodes import Operation, Value

_ARRAY = re.compile(r"([A-Za-z]\w*)(?:\[([^\[\]]*)\])?")
_ELEMENT = re.compile(r"(?:[su]?i|[sufc]|bf|tf|u?int|b?float|complex)(\d{1,3})(?:[eE]\d\w*)?")
_BITS = {"pred": 8, "bool": 8, "i1": 8, "index": 64, "token": 0, "none": 0}


class Shape(NamedTuple):
    """The sizes of an array, and the bits in one element."""

    sizes: tuple[int, ...]
    bits: int

    @property
    def elements(self) -> int:
        return prod(self.sizes)

    @property
    def bytes(self) -> int:
        return -(-self.elements * self.bits // 8)


class Costs:
    """Estimates costs for the overview and `irstep info --layers`. None means unknown, and is shown as a blank.

    The default reads shapes from `Format.short_type`, so it knows the bytes of results, but no op's FLOPs.
    """

    costless_operators: frozenset[str] = frozenset()
    """The operators that only pass values on. They have no FLOPs or bytes, whatever their operands."""

    def flops(self, op: Operation) -> int | None:
        """The arithmetic operations of the op itself, counted as XLA does: two for a multiplication and addition.

        An op that only moves data has 0. The ops that it runs `runs` times are not included.
        """
        return None

    def runs(self, op: Operation) -> int | None:
        """How often the op runs its regions and callees: 1 for a call, a loop's trip count, 0 if `flops` has them."""
        return None

    def shapes(self, op: Operation, value: Value) -> Sequence[Shape] | None:
        """The arrays in an operand or result of the op: one, or those of a tuple."""
        return parse_shapes(op.module.format.short_type(value.type)) if value.type else None

    def inferred_type(self, value: Value) -> str | None:
        """The type of a value that has none in the IR, if it follows from others. It is always shown as inferred."""
        return None

    def inferences(self, module: Module) -> Sequence[object]:
        """The `Inference` objects that `shapes` asks. When one of them is replaced, all costs are estimated again."""
        return ()

    def sizes_used(self, module: Module) -> str:
        """What `shapes` takes dynamic sizes to be, in words that follow "costs for", such as `a batch of 1`.

        It is shown with the figures, and is empty if they rest on no such choice.
        """
        return ""

    def shape(self, op: Operation, value: Value) -> Shape | None:
        """The shape of an operand or result that is one array."""
        shapes = self.shapes(op, value)
        return shapes[0] if shapes and len(shapes) == 1 else None

    def result_bytes(self, op: Operation) -> int | None:
        """The size of the op's results."""
        total = 0
        for result in op.results:
            if (shapes := self.shapes(op, result)) is None:
                return None
            for shape in shapes:
                total += shape.bytes
        return total


@lru_cache(maxsize=4096)
def parse_shapes(text: str) -> tuple[Shape, ...] | None:
    """The arrays in a text such as `f32[64,10]` or `(f32[2], i1)`; None if a size or an element type is unknown."""
    if _ARRAY.sub("", text).strip("(), "):
        return None
    shapes = []
    for element, listed in _ARRAY.findall(text):
        sized = _ELEMENT.fullmatch(element)
        bits = _BITS.get(element, int(sized[1]) if sized else None)
        sizes = listed.replace(",", " ").split()
        if bits is None or len(sizes) > MAX_RANK or not all(size.isdecimal() and len(size) < 19 for size in sizes):
            return None
        shapes.append(Shape(tuple(map(int, sizes)), bits))
    return tuple(shapes)
