"""The Python values that attributes and constants are read as, beyond the built-in ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Scalar: TypeAlias = bool | int | float


class String(str):
    """A string attribute's content. It is quoted when written, whereas a plain `str` is taken for the IR's own text."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Splat(Sequence[Any]):
    """A tensor whose elements are all `value`. It equals that number, and also reads and compares as nested lists."""

    value: Scalar
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        picked, item = range(len(self))[index], splat(self.value, self.shape[1:])
        return [item] * len(picked) if isinstance(picked, range) else item

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Splat):
            return (self.value, self.shape) == (other.value, other.shape)
        if isinstance(other, list | tuple):
            return len(other) == len(self) and all(self[0] == item for item in other)
        return self.value == other

    def __float__(self) -> float:
        return float(self.value)

    def tolist(self) -> list[Any]:
        return [item.tolist() if isinstance(item, Splat) else item for item in self]


def splat(value: Scalar, shape: Sequence[int]) -> Any:
    """A tensor of one repeated value: the value itself at rank 0, and lists if it has no elements."""
    if 0 in shape:
        return Splat(value, tuple(shape)).tolist() if shape[0] else []
    return Splat(value, tuple(shape)) if shape else value


def tensor(elements: Sequence[Scalar], shape: Sequence[int]) -> Any:
    """Elements in row-major order as nested lists, or as a `Splat` if they are all the same."""
    if len(set(map(repr, elements))) <= 1:  # by `repr`, so that 0.0 and -0.0 differ
        return splat(elements[0] if elements else 0, shape)
    rows: list[Any] = list(elements)
    for size in reversed(shape[1:]):
        rows = [rows[start : start + size] for start in range(0, len(rows), size)]
    return rows


def repeated_value(constant: object) -> Scalar | None:
    """The number that a scalar or a `Splat` holds; None for anything else."""
    return constant.value if isinstance(constant, Splat) else constant if isinstance(constant, int | float) else None


def elements_of(value: Any) -> Iterator[Any]:
    """The elements of nested lists, in row-major order."""
    if isinstance(value, list | Splat):
        for item in value:
            yield from elements_of(item)
    else:
        yield value


def shape_of(value: Any) -> tuple[int, ...]:
    """The shape of nested lists. Raises `ValueError` if they are ragged."""
    if not isinstance(value, list):
        return value.shape if isinstance(value, Splat) else ()
    inner = set(map(shape_of, value))
    if len(inner) > 1:
        raise ValueError("its rows differ in length")
    return (len(value), *next(iter(inner), ()))


def require_shape(value: Any, sizes: Sequence[int], type: str | None) -> None:
    """Raise `ValueError` unless the value is one number, or has the sizes of that type."""
    listed = tuple(sizes[: sizes.index(0) + 1] if 0 in sizes else sizes)  # nested lists end at an empty one
    if not isinstance(value, int | float) and shape_of(value) not in (listed, tuple(sizes)):
        raise ValueError(f"its shape is {list(shape_of(value))}, and the type is {type}")


def normalized(value: Any) -> Any:
    """The value with lists in place of tuples, ranges and NumPy arrays."""
    if isinstance(value, Splat | str):
        return value
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: normalized(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [normalized(item) for item in value]
    if isinstance(value, int | float):
        return value
    raise ValueError(f"a {type(value).__name__} is not a number, a boolean, a string, a list or a dict")


def as_list(value: object) -> list[Any]:
    """The value if it is a list. Like the other `as_` functions, it raises `ValueError` otherwise."""
    if not isinstance(value, list | Splat):
        raise ValueError("it takes a list")
    return list(value)


def as_bool(value: object) -> bool:
    if not isinstance(value, int | float) or value not in (0, 1):
        raise ValueError("it takes True or False")
    return bool(value)


def as_float(value: object) -> float:
    if not isinstance(value, int | float):
        raise ValueError("it takes a number")
    return float(value)


def as_int(value: object, bits: int = 64, signed: bool | None = True) -> int:
    """An integer of that width. With `signed` None, it may fit either the signed or the unsigned range."""
    if not isinstance(value, int | float) or (isinstance(value, float) and not value.is_integer()):
        raise ValueError("it takes an integer")
    low, high = 0 if signed is False else -(1 << bits - 1), 1 << bits - bool(signed)
    if not low <= value < high:
        raise ValueError(f"it takes an integer from {low} to {high - 1}")
    return int(value)
