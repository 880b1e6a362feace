"""Compares two arrays, and tells a real difference from rounding."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy

from irstep.numerics.options import NumbersOptions
from irstep.numerics.runtime import Array, ArrayType
from irstep.textutil import counted

_EPSILONS = {"float64": 2.0**-52, "complex128": 2.0**-52, "float32": 2.0**-23, "complex64": 2.0**-23}
_EPSILONS |= {"float16": 2.0**-10, "bfloat16": 2.0**-7}
_ROUNDINGS = 256
"""How many roundings a result may be off by. A narrow type has too few digits for that many."""
_NARROW_ROUNDINGS = 8
_SENSITIVITY_MARGIN = 16


class Mismatch(NamedTuple):
    """How an array differs from its reference."""

    count: int  # type: ignore[assignment]
    """The number of elements that differ by more than the tolerance."""
    size: int
    largest_error: float = 0.0
    """Among all elements that are finite on both sides."""
    relative_error: float = 0.0
    """The largest error, as a share of the reference's largest magnitude."""
    where: tuple[int, ...] = ()
    """The worst element."""
    before: str = ""
    after: str = ""
    """That element on each side; or the two shapes, if they differ."""
    new_nans: int = 0
    new_infinities: int = 0

    def sentence(self, name: str) -> str:
        if not self.size:
            return f"{name} had the shape {self.before}, and now has {self.after}"
        where = f" at {list(self.where)}" if self.where else ""
        facts = [
            f"{self.count:,} of {self.size:,} elements differ"
            if self.count > 1
            else f"1 of {self.size:,} elements differs"
        ]
        facts = facts if self.size > 1 else []
        facts += [f"largest error {self.largest_error:.3g}"] * bool(self.largest_error)
        facts += [counted(self.new_nans, "new NaN")] * bool(self.new_nans)
        facts += [f"{self.new_infinities:,} newly infinite"] * bool(self.new_infinities)
        return f"{name}{where} was {self.before}, and is now {self.after}" + (f" ({', '.join(facts)})" if facts else "")


@dataclass(frozen=True)
class Tolerance:
    """How far a result may be from its reference before that counts as a difference."""

    epsilon: float
    """The size of one rounding in the narrowest float type of the program."""
    options: NumbersOptions

    @classmethod
    def for_types(cls, types: Iterable[ArrayType], options: NumbersOptions) -> "Tolerance":
        elements = {type.element for type in types if type.is_float}
        return cls(max(map(epsilon_of, elements), default=_EPSILONS["float32"]), options)

    @property
    def is_given(self) -> bool:
        return self.options.rtol is not None or self.options.atol is not None

    @property
    def suits_small_arguments(self) -> bool:
        """Whether rounding can be told from a mistake on very small arguments. Narrow floats underflow there."""
        return not self.is_given and self.epsilon <= _EPSILONS["float32"]

    def compare(
        self,
        reference: Array,
        found: Array,
        perturbed: Array | None = None,
        epsilon: float | None = None,
        usual: Array | None = None,
    ) -> Mismatch:
        """How `found` differs from the reference.

        `perturbed` is the reference on arguments that are off by one rounding, which shows how sensitive it is.

        `epsilon` is the size of a rounding on the way to this array, if that is known to be smaller than the program's.

        `usual` is the reference on moderate arguments, if these are very small. What is left of them after
        `1 - cos(x)` is all rounding, so only a finite float counts, and only if it is off by a share of `usual`.
        """
        if reference.shape != found.shape:
            return Mismatch(1, 0, before=str(list(reference.shape)), after=str(list(found.shape)))
        if not reference.size or numpy.array_equal(reference, found, equal_nan=True):
            return Mismatch(0, reference.size)
        with numpy.errstate(all="ignore"):
            old, new = _widened(reference), _widened(found)
            finite = numpy.isfinite(old) & numpy.isfinite(new)
            error = numpy.where(finite, abs(new - old), 0)
            differs = (reference != found) & ~(numpy.isnan(old) & numpy.isnan(new))
            if perturbed is not None and perturbed.shape != reference.shape:
                perturbed = None
            epsilon = min(epsilon or self.epsilon, self.epsilon)
            if reference.dtype.kind in "fc":
                differs &= ~finite | (error > self._allowed(old, perturbed, epsilon))
            if usual is not None:
                is_float = reference.dtype.kind in "fc"
                differs &= is_float & (error > _ROUNDINGS * epsilon * _typical(abs(_widened(usual))))
            if perturbed is not None:  # where a rounding already changes an integer, or what is finite
                kept = (
                    numpy.isfinite(perturbed) == numpy.isfinite(old)
                    if reference.dtype.kind in "fc"
                    else perturbed == reference
                )
                differs &= kept
            worst = numpy.unravel_index(
                numpy.where(differs, numpy.where(finite, error, numpy.inf), -1).argmax(), old.shape
            )
            scale = abs(old[finite]).max(initial=0)
        return Mismatch(
            int(differs.sum()),
            reference.size,
            float(error.max()),
            float(error.max() / scale) if scale else float(error.any()),
            tuple(map(int, worst)),
            str(reference[worst]),
            str(found[worst]),
            int((numpy.isnan(new) & ~numpy.isnan(old)).sum()),
            int((numpy.isinf(new) & ~numpy.isinf(old)).sum()),
        )

    def _allowed(self, old: Array, perturbed: Array | None, epsilon: float) -> Array:
        magnitude = abs(old)
        if self.is_given:
            return numpy.asarray((self.options.atol or 0) + (self.options.rtol or 0) * magnitude)
        # A sum that cancels to nearly zero keeps the rounding of its terms, so small elements get a typical one's room.
        roundings = _ROUNDINGS if epsilon <= _EPSILONS["float32"] else _NARROW_ROUNDINGS
        allowed = min(roundings * epsilon, 0.5) * numpy.maximum(magnitude, _typical(magnitude))
        if perturbed is not None:
            moved = abs(_widened(perturbed) - old) * (epsilon / self.epsilon)
            allowed = allowed + _SENSITIVITY_MARGIN * moved[numpy.isfinite(moved)].max(initial=0)
        return numpy.asarray(allowed)


def _typical(magnitudes: Array) -> float:
    finite = magnitudes[numpy.isfinite(magnitudes)]
    return float(numpy.quantile(finite, 0.75)) if finite.size else 0


def _widened(array: Array) -> Array:
    return array.astype("complex128" if array.dtype.kind == "c" else "float64")


def epsilon_of(element: str) -> float:
    """The size of one rounding. A type that is not listed names its mantissa's bits, as `float8_e4m3fn` does."""
    mantissa = re.search(r"e\d+m(\d+)", element)
    return _EPSILONS.get(element, 2.0 ** -int(mantissa[1]) if mantissa else _EPSILONS["float16"])
