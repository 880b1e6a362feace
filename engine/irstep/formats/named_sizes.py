"""Values for the named sizes of a model, such as `batch` or `s77`, so that its costs can be estimated."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from math import ceil, floor

from irstep.textutil import first_few

ONE_SAMPLE = "a batch of 1"
NAME = re.compile(r"\b[^\W\d]\w*+(?!\()")
"""A name in a formula, other than a function's."""

_LENGTH, _CHANNELS = 128, 3
_MOST_LISTED = 6
_LONGEST_FORMULA = 1000
_LARGEST = 2**63
_OPERATIONS: dict[str, Callable[..., float]] = {
    **{"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "USub": operator.neg, "Mod": operator.mod},
    **{"FloorDiv": operator.floordiv, "CleanDiv": operator.floordiv, "PythonMod": operator.mod},
    **{"Div": operator.truediv, "IntTrueDiv": operator.truediv, "Pow": lambda base, power: float(base) ** power},
    **{"Max": max, "max": max, "Min": min, "min": min, "ToFloat": float, "TruncToInt": int},
    **{"floor": floor, "FloorToInt": floor, "ceiling": ceil, "CeilToInt": ceil},
}


def assumed_sizes(shapes: Iterable[Sequence[str]]) -> dict[str, int]:
    """A usual value for each name in the shapes of a model's inputs. A fixed size is an empty string there.

    The batch is 1. It is the size that is called so, or else each that only ever comes first.
    """
    shapes = list(shapes)
    names = list(dict.fromkeys(name for shape in shapes for name in shape if name))
    later = {name for shape in shapes for name in shape[1:]}
    batches = {name for name in names if "batch" in name.lower()} or set(names) - later
    has_past = any("past" in name for name in names)

    def usual(name: str) -> int:
        if name in batches:
            return 1
        return _CHANNELS if "channel" in name else 2 * _LENGTH if has_past and "total" in name else _LENGTH

    return {name: usual(name) for name in names}


def sizes_in_words(assumed: Mapping[str, int], traced: Mapping[str, int]) -> str:
    """The sizes as `Costs.sizes_used` gives them."""
    if not traced and set(assumed.values()) == {1}:
        return ONE_SAMPLE
    return "; ".join(
        f"{first_few([f'{name} = {size}' for name, size in sizes.items()], _MOST_LISTED)} ({origin})"
        for origin, sizes in (("as traced", traced), ("assumed", assumed))
        if sizes
    )


def evaluated(formulas: str, sizes: Mapping[str, int]) -> list[int] | None:
    """The values of formulas that are separated by commas, such as `2*s0, Max(1, s1//2)`; None unless all are sizes."""
    listed = parsed(formulas)
    try:
        values = [_value(formula, sizes) for formula in listed or ()]
    except (LookupError, ArithmeticError, TypeError, ValueError, RecursionError):
        return None
    return list(map(int, values)) if listed and all(value >= 0 and value % 1 == 0 for value in values) else None


@lru_cache(maxsize=4096)
def parsed(formulas: str) -> list[ast.expr] | None:
    """The syntax tree of each formula; None if the text is no list of formulas. Nothing is run."""
    try:
        tree = ast.parse(f"[{formulas}]", mode="eval").body if len(formulas) <= _LONGEST_FORMULA else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tree.elts if isinstance(tree, ast.List) else None


def _value(formula: ast.expr, sizes: Mapping[str, int]) -> float:
    match formula:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.Name(id=name):
            return sizes[name]
        case ast.BinOp(left=left, op=sign, right=right):
            name, operands = type(sign).__name__, [left, right]
        case ast.UnaryOp(op=unary, operand=operand):
            name, operands = type(unary).__name__, [operand]
        case ast.Call(func=ast.Name(id=name), args=operands):
            pass
        case _:
            raise ValueError("not arithmetic")
    value = _OPERATIONS[name](*(_value(operand, sizes) for operand in operands))
    if isinstance(value, complex) or not abs(value) < _LARGEST:
        raise OverflowError
    return value
