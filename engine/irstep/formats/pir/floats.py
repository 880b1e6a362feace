"""Finds the numbers that Paddle may have rounded: it prints only six digits."""

from collections.abc import Mapping
from math import frexp, inf, isinf, ldexp

from irstep.formats.scanning import Regex

_NUMBER = Regex(r"(?<![\w.])\d+(\.\d+|)(e[+-]?\d+|)(?![\w.])")
_FLOAT_KEYS = frozenset(
    {
        *("value", "values", "bias", "scale", "epsilon", "eps", "momentum", "alpha", "beta", "y", "min", "max"),
        *("threshold", "negative_slope", "slope", "offset", "t_min", "t_max", "scale_a", "scale_b", "porder"),
        *("pad_value", "padding_value", "delta", "factor", "lambda", "rtol", "atol"),
    }
)
_CAST_KEYS = ("value", "values")
"""What an op casts to its `dtype`."""
_SHORT_FLOATS = {"float16": (11, -24), "bfloat16": (8, -133)}
"""The bits of precision, and the exponent of the smallest step."""


def why_inexact(operator: str, attributes: Mapping[str, str]) -> str | None:
    """Why a number in the attributes may be rounded; None if none may be.

    `full` holds a float whatever its `dtype`: 0.9999999 prints as 1, and gives the integer 0.
    """
    dtype = attributes.get("dtype", "").rpartition(")")[2]
    whole = operator == "pd_op.full_int_array"
    for key, value in attributes.items():
        for number in _NUMBER.finditer("" if '"' in value else value):
            is_float = number[1] or number[2] or (key in _FLOAT_KEYS and not whole)
            size = float(number[0])
            if is_float and size and not (key in _CAST_KEYS and _casts_to_one_value(size, dtype)):
                return f"Paddle prints floats with six digits, so its {key} {number[0]} may be rounded"
    return None


def _casts_to_one_value(size: float, dtype: str) -> bool:
    """Whether all numbers that print alike are the same in that type."""
    if dtype == "bool" or isinf(size):
        return dtype == "bool"
    doubt = 0.6 * 10.0 ** (int(f"{size:.5e}".partition("e")[2]) - 5)  # half the last digit, and a float32's error
    low, high = size - doubt, size + doubt
    if dtype.startswith(("int", "uint")):
        return high < inf and int(low) == int(high)
    if dtype not in _SHORT_FLOATS:
        return False
    bits, smallest = _SHORT_FLOATS[dtype]
    step = ldexp(1, max(frexp(low)[1] - bits, smallest))
    return high < inf and round(low / step) == round(high / step)
