"""The part of a format that runs its IR, for `irstep check --numbers`."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy

from irstep.ir import Module, Operation, Value
from irstep.numerics.child_python import ChildPython
from irstep.numerics.options import NotRunnableError, NumbersOptions

Array: TypeAlias = numpy.ndarray[Any, Any]
Arrays: TypeAlias = Sequence[Array]
"""The arguments or the results of one run."""

_SHORT_TYPE = re.compile(r"(?:(pred|bool|i1|index)|(bf|f|c|[su]?i|[su])(\d+)(\w*))(?:\[([\d,? ]*)\])?")
_FAMILIES = {"bf": "bfloat", "f": "float", "c": "complex", "u": "uint", "ui": "uint"}


class ArrayType(NamedTuple):
    """The element type and shape of an array."""

    element: str
    """As NumPy and ml_dtypes spell it: `float32`, `bfloat16`, `bool`."""
    shape: tuple[int | None, ...]
    """None for a size that is dynamic."""

    @property
    def is_float(self) -> bool:
        return "float" in self.element or "complex" in self.element

    @property
    def dtype(self) -> numpy.dtype[Any]:
        """The NumPy type that holds the elements, which is wider if NumPy lacks theirs."""
        native = self.element in numpy.sctypeDict
        return numpy.dtype(self.element if native else "float32" if self.is_float else "int8")


class Argument(NamedTuple):
    """One argument of the function to run."""

    name: str
    type: ArrayType
    is_index: bool = False
    """Whether the program may use it to index an array, so that made-up values must be in range."""
    index_limit: int | None = None
    """The size of the smallest array that it is known to index."""
    seeded_shape: tuple[int, ...] | None = None
    """The shape of made-up values, if the IR says what its dynamic sizes were or how they depend on each other."""
    seeded_value: int | None = None
    """The one value to make up, for an argument that is such a size."""


class Runtime(ABC):
    """Runs one function of the IRs of a trace. It is made from the first IR, and lasts for one check.

    A method raises `NotRunnableError` for an IR that it cannot run, and `IrstepError` if the runtime is missing.
    """

    title: str
    """What runs the IR, for messages."""
    caveat = ""
    """A sentence on any part of the program that is not really run. Findings and summaries end with it."""

    def __init__(self, entry: Operation, options: NumbersOptions, folder: Path, python: ChildPython) -> None:
        self.entry_name = entry.label
        self.options = options
        self.folder = folder
        """An empty folder for the runtime's files."""
        self.python = python
        self.arguments = [self._argument(value) for value in self.parameters(entry)]

    @classmethod
    def entries(cls, module: Module) -> list[Operation]:
        """The functions that a user could call from outside, the main one first."""
        return [module.format.entry(module)]

    def entry(self, module: Module) -> Operation:
        """The function to run, in any IR of the trace."""
        return module.format.entry(module)

    def parameters(self, entry: Operation) -> Sequence[Value]:
        """The values that take the arguments, in order."""
        return entry.blocks[0].arguments

    def array_type(self, module: Module, value: Value) -> ArrayType | None:
        """The value's type, or None if it is not an array of numbers."""
        return parse_array_type(module.format.short_type(value.type)) if value.type else None

    def uses_as_index(self, op: Operation, value: Value) -> bool:
        """Whether the op may use an integer operand as a position or a count."""
        return False

    def index_limit(self, module: Module, argument: Value) -> int | None:
        """A number that an integer argument must stay below, if the IR shows one."""
        return None

    def result_names(self, count: int) -> list[str]:
        """What messages call the arrays that `run` returns."""
        return ["the result"] if count == 1 else [f"result {index}" for index in range(count)]

    def returned_values(self, entry: Operation) -> Sequence[Value]:
        """The values behind the first arrays that `run` returns. Empty unless only their operands lead to them."""
        return ()

    def can_watch(self, module: Module, value: Value) -> bool:
        """Whether `run` can return this value, which an op in the body of the entry defines."""
        return self.array_type(module, value) is not None

    @abstractmethod
    def run(self, module: Module, input_sets: Sequence[Arrays], watched: Sequence[Value] = ()) -> list[Arrays]:
        """For each set of arguments, the program's results followed by the watched values.

        The IR must run as it is written, with the runtime's own optimizations switched off.
        """

    def run_reference(
        self,
        module: Module,
        input_sets: Sequence[Arrays],
        perturbed_sets: Sequence[Arrays],
        watched: Sequence[Value] = (),
    ) -> list[Arrays]:
        """As `run`, on both lists. A result that the perturbed sets change is too unstable to be compared closely.

        A runtime may vary for them whatever else the program must not depend on, such as uninitialized memory.
        """
        return self.run(module, [*input_sets, *perturbed_sets], watched)

    def run_after_pass(self, module: Module, input_sets: Sequence[Arrays], name: str) -> list[Arrays]:
        """As `run`, but with the compiler's pass of that name applied first. `reduce --numbers` needs this."""
        raise NotRunnableError(f"{self.title} cannot run the pass {name} on a smaller input")

    def precedes_fusion(self, module: Module) -> bool:
        """Whether the IR comes before the compiler forms its kernels, so that `run_fused` can do that."""
        return False

    def run_fused(self, module: Module, input_sets: Sequence[Arrays]) -> list[Arrays]:
        """As `run`, but with the compiler's own fusion, which may give wrong kernels for a right IR."""
        raise NotImplementedError

    def _argument(self, value: Value) -> Argument:
        assert value.maker is not None
        module = value.maker.module
        type = self.array_type(module, value)
        if type is None:
            raise NotRunnableError(
                f"the argument {value.name} has the type {value.type}, which is not an array of numbers"
            )
        is_index = not type.is_float and self._reaches_index(module, value)
        return Argument(value.name.lstrip("%"), type, is_index, self.index_limit(module, value))

    def _reaches_index(self, module: Module, argument: Value) -> bool:
        queue, seen = [argument], {argument}
        for value in queue:
            for user in value.users:
                if self.uses_as_index(user, value):
                    return True
                for result in user.results:
                    type = self.array_type(module, result)
                    if result not in seen and not (type and (type.is_float or type.element == "bool")):
                        seen.add(result)
                        queue.append(result)
        return False


def parse_array_type(text: str) -> ArrayType | None:
    """The type in a text such as `f32[64,?]` or `i1`."""
    found = _SHORT_TYPE.fullmatch(text)
    if found is None:
        return None
    word, family, bits, variant, sizes = found.groups()
    if word:
        element = "int64" if word == "index" else "bool"
    else:
        element = _FAMILIES.get(family, "int") + bits + (f"_{variant.lower()}" if variant else "")
    listed = (sizes or "").replace(",", " ").split()
    return ArrayType(element, tuple(None if size == "?" else int(size) for size in listed))
