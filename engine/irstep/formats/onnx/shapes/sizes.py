"""What is known of a tensor, and arithmetic on sizes that may be named or unknown."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from math import prod
from typing import NamedTuple, TypeAlias

Size: TypeAlias = int | str | None
"""A number, a name that the model gives, or None if it is not known."""
Sizes: TypeAlias = tuple[Size, ...]


class Tensor(NamedTuple):
    """What is known of a tensor's type, and of its elements if it is a shape."""

    element: int = 0
    """ONNX's number for the element type; 0 if it is not known."""
    sizes: Sizes | None = None
    """None if the rank is not known."""
    items: Sizes | None = None
    """The elements of an integer scalar or short list, as a model computes them for a `Reshape`."""

    @property
    def shape(self) -> Sizes:
        """The sizes. Raises `LookupError` if the rank is not known."""
        if self.sizes is None:
            raise LookupError("rank")
        return self.sizes

    @property
    def listed(self) -> Sizes:
        """The items of a list, each None if only the length is known. Raises `LookupError` if that is not."""
        if self.items is not None:
            return self.items
        (length,) = self.shape
        if not isinstance(length, int) or length > MOST_ITEMS:
            raise LookupError("length")
        return (None,) * length


UNKNOWN = Tensor()
MOST_ITEMS = 64


def numbers(sizes: Iterable[Size]) -> list[int]:
    """The sizes as integers. Raises `LookupError` if any is named or unknown."""
    listed = list(sizes)
    found = [size for size in listed if isinstance(size, int)]
    if len(found) < len(listed):
        raise LookupError("size")
    return found


def broadcast(*shapes: Sizes) -> Sizes:
    """The shape to which these broadcast.

    Two different names give an unknown size, since either may be 1. Raises `ValueError` if the sizes clash.
    """
    sizes = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        others = {*column} - {1}
        known = {size for size in others if isinstance(size, int)}
        if len(known) > 1:
            raise ValueError("sizes clash")
        sizes.append(known.pop() if known else None if len(others) > 1 else next(iter(others), 1))
    return tuple(reversed(sizes))


def quotient(dividend: Sequence[Size], divisor: Sequence[Size] = ()) -> Size:
    """One product of sizes divided by another, in which equal names cancel."""
    if None in dividend or None in divisor:
        return None
    above, below = (Counter(size for size in side if isinstance(size, str)) for side in (dividend, divisor))
    top, bottom = (prod(size for size in side if isinstance(size, int)) for side in (dividend, divisor))
    names = list((above - below).elements())
    if below - above or not bottom or top % bottom:
        return None
    return top // bottom if not names else names[0] if len(names) == 1 and top == bottom else None


def total(sizes: Sequence[Size]) -> Size:
    others = [size for size in sizes if size != 0]
    if len(others) == 1:
        return others[0]
    return sum(numbers(others)) if all(isinstance(size, int) for size in others) else None


def position(axis: int, rank: int) -> int:
    """An axis that may count from the end, as an index. Raises `IndexError` if there is no such axis."""
    return range(rank)[axis]


def with_size(sizes: Sizes, axis: int, size: Size) -> Sizes:
    at = position(axis, len(sizes))
    return (*sizes[:at], size, *sizes[at + 1 :])
