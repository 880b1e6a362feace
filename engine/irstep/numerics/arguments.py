"""The arguments that a program is run on: a user's, or seeded ones that suit its types."""

import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from math import prod, sqrt

import numpy
from numpy.random import Generator, default_rng

from irstep.errors import InputError
from irstep.numerics.options import NotRunnableError
from irstep.numerics.runtime import Argument, Array, Arrays
from irstep.textutil import counted

OPEN_SIZE = 8
"""The size that a dynamic dimension gets."""
_FEW_ELEMENTS = 1024
_MOST_ROUNDS = 16
_MOST_ELEMENTS = 500_000_000
_INTEGER_RANGE = 8
_SMALL = 1e-3
"""The variance of values this small is about as large as the usual epsilons of a normalization."""
_MIXED, _POSITIVE, _LARGE = range(3)


def seeded_arguments(arguments: Sequence[Argument]) -> list[Arrays]:
    """Several sets of arguments: with both signs and zeros, all positive, and larger. A small program gets more."""
    elements = sum(prod(_shape(argument)) for argument in arguments)
    if elements > _MOST_ELEMENTS:
        raise NotRunnableError(f"its arguments have {elements:,} elements; irstep makes up at most {_MOST_ELEMENTS:,}")
    limit = _index_limit(arguments)
    count = 3 * min(max(_FEW_ELEMENTS // elements, 1), _MOST_ROUNDS) if elements else 1
    return [[_seeded(argument, number, limit) for argument in arguments] for number in range(count)]


def small_arguments(arguments: Sequence[Argument]) -> Arrays:
    """A set in which the floats with the most dimensions, which are usually the data, are very small.

    The others have the usual size, so that a normalization's scale does not hide its result.
    """
    rank = max((len(argument.type.shape) for argument in arguments if argument.type.is_float), default=0)
    limit = _index_limit(arguments)

    def values(argument: Argument) -> Array:
        shape = _shape(argument)
        if argument.is_index or not argument.type.is_float or len(shape) < rank:
            return _seeded(argument, _POSITIVE if len(shape) < 2 else _MIXED, limit)
        chance = default_rng(zlib.crc32(argument.name.encode()))
        return numpy.array(chance.standard_normal(shape) * _SMALL, argument.type.dtype)

    return list(map(values, arguments))


def _index_limit(arguments: Sequence[Argument]) -> int:
    return min((size for each in arguments for size in _shape(each) if size > 1), default=OPEN_SIZE)


def _seeded(argument: Argument, number: int, index_limit: int) -> Array:
    """Random values for an argument.

    Seeded by name, so that an argument keeps its values while `reduce` removes others.
    """
    chance, kind = default_rng([number, zlib.crc32(argument.name.encode())]), number % 3
    type, shape = argument.type, _shape(argument)
    if argument.seeded_value is not None:
        return numpy.array(argument.seeded_value, type.dtype)
    if type.element == "bool":
        return numpy.asarray(chance.random(shape) < 0.5)
    values: Array
    if argument.is_index:
        values = chance.integers(0, min(argument.index_limit or index_limit, index_limit, _INTEGER_RANGE), shape)
    elif type.is_float:
        values = _floats(chance, shape, kind)
        if "complex" in type.element:
            values = values + 1j * _floats(chance, shape, kind)
    else:
        low = 1 if kind == _POSITIVE else 0 if type.element.startswith("u") else 1 - _INTEGER_RANGE
        values = chance.integers(low, _INTEGER_RANGE, shape)
    values = numpy.array(values, type.dtype)
    if kind == _MIXED and (values.size > 1 or number == 3):
        values.flat[0] = 0  # at one place in every argument, which also gives ties
    return values


def _floats(chance: Generator, shape: tuple[int, ...], kind: int) -> Array:
    """Random floats. A large matrix is scaled as weights are, so that a deep model neither overflows nor saturates."""
    scale = 1 / sqrt(max(shape)) if len(shape) > 1 and max(shape) > _INTEGER_RANGE else 1
    if kind == _POSITIVE:
        return numpy.asarray(chance.uniform(0.1, 2, shape) * scale)
    return numpy.asarray(chance.standard_normal(shape) * scale * (4 if kind == _LARGE else 1))


def _shape(argument: Argument) -> tuple[int, ...]:
    return argument.seeded_shape or tuple(OPEN_SIZE if size is None else size for size in argument.type.shape)


def perturbed(arrays: Arrays, epsilon: float, are_small: bool = False) -> Arrays:
    """The arguments with each float moved by about one rounding. Round numbers such as 99.5 are exact, and stay.

    Small arguments also move by a rounding of 1, since that is what they lose in a sum such as `1 + x`.
    """
    chance = default_rng(0)

    def nudge(array: Array) -> Array:
        if array.dtype.kind not in "fc":
            return array
        moved = array * (1 + epsilon * chance.choice(numpy.array([-1, 1], "int8"), array.shape))
        if are_small:
            moved = moved + chance.uniform(-epsilon, epsilon, array.shape)
        return numpy.where(numpy.round(array * 16) == array * 16, array, moved).astype(array.dtype)

    with numpy.errstate(all="ignore"):
        return [nudge(array) for array in arrays]


def read_arguments(path: str, arguments: Sequence[Argument]) -> Arrays:
    """The arrays of an .npz file in the order of the arguments. They may be named `arr_0`, ... or as the arguments."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            stored: Mapping[str, Array] = dict(numpy.lib.npyio.NpzFile(file, allow_pickle=False))
    except OSError as error:
        raise InputError(path, 1, error.strerror or str(error)) from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(path, 1, f"this is not an .npz file of numeric arrays: {error}") from error
    found = []
    for index, argument in enumerate(arguments):
        names = (f"arr_{index}", argument.name, f"%{argument.name}", argument.name.rpartition(".")[0])
        name = next((name for name in names if name in stored), None)
        if name is None:
            wanted = f"the program takes {counted(len(arguments), 'argument')}"
            raise InputError(path, 1, f"{wanted}, and there is no array called arr_{index} or {argument.name}")
        found.append(_fitted(path, stored[name], argument))
    if f"arr_{len(arguments)}" in stored:
        raise InputError(path, 1, f"it has {len(stored)} arrays, and the program takes only {len(arguments)}")
    return found


def _fitted(path: str, array: Array, argument: Argument) -> Array:
    type = argument.type
    if type.element == "bfloat16" and array.dtype == "V2":  # how numpy.savez stores a type that it lacks
        array = (array.view("uint16").astype("uint32") << 16).view("float32")
    shape = array.shape
    if len(shape) != len(type.shape) or any(
        size not in (None, given) for size, given in zip(type.shape, shape, strict=True)
    ):
        wanted = ", ".join("?" if size is None else str(size) for size in type.shape)
        raise InputError(path, 1, f"{argument.name} must have the shape [{wanted}], and has {list(shape)}")
    if array.dtype.kind not in ("biuf" + "c" * (type.dtype.kind == "c") if type.is_float else "biu"):
        raise InputError(path, 1, f"{argument.name} must hold {type.element}, and holds {array.dtype}")
    return array.astype(type.dtype)


def as_npz(arrays: Arrays) -> bytes:
    """The content of a file that `read_arguments` reads."""
    file = io.BytesIO()
    numpy.savez(file, *arrays)
    return file.getvalue()
