"""The results of a first IR, against which later ones are judged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy

from irstep.errors import InputError
from irstep.ir import Module, Operation, Value
from irstep.numerics.arguments import perturbed
from irstep.numerics.child_python import ChildPython
from irstep.numerics.options import NotRunnableError, NumbersOptions
from irstep.numerics.runtime import Arrays, Runtime
from irstep.numerics.tolerance import Mismatch, Tolerance, epsilon_of


class Runtimes:
    """Makes the runtimes of one check, which share a child process."""

    def __init__(self, module: Module, options: NumbersOptions, python: ChildPython) -> None:
        if module.format.runtime is None:
            cause = (
                f"irstep has no runtime for {module.format.title}; `check --test CMD` bisects with a command instead"
            )
            raise InputError(module.file, 1, cause)
        self.kind = module.format.runtime
        self._options = options
        self._python = python

    def for_entry(self, entry: Operation) -> Runtime:
        return self.kind(entry, self._options, Path(mkdtemp(dir=self._python.folder)), self._python)


class WorstResult(NamedTuple):
    """The result that is furthest from the reference."""

    input_set: int
    result: int
    mismatch: Mismatch


class ReferenceRun:
    """The results of the first IR, which is run at once.

    `small` is a further set of very small arguments, which is used if the tolerance suits it.
    Raises `NotRunnableError` if it gives nothing to compare with.
    """

    def __init__(
        self, runtime: Runtime, module: Module, input_sets: Sequence[Arrays], small: Arrays | None = None
    ) -> None:
        self.runtime = runtime
        values = [*runtime.parameters(runtime.entry(module)), *(value for op in module.ops() for value in op.results)]
        by_type = {value.type: value for value in values}
        types = (runtime.array_type(module, value) for value in by_type.values())
        self.tolerance = Tolerance.for_types(filter(None, types), runtime.options)
        self._epsilons = _result_epsilons(runtime, module)
        self._small = small if self.tolerance.suits_small_arguments else None
        self.input_sets = [*input_sets, self._small] if self._small else list(input_sets)
        try:
            self.results, self.perturbed = self.run_with_perturbed(module, self.input_sets)
        except NotRunnableError as error:
            if not error.may_depend_on_arguments or not self._keep_sets_that_run(module):
                raise
        usual = (results for arrays, results in zip(self.input_sets, self.results, strict=True) if arrays is not small)
        if not any(array.size and not numpy.isnan(array).all() for arrays in usual for array in arrays):
            has_values = any(array.size for array in self.results[0])
            what = "only NaN on these arguments; give others with --inputs" if has_values else "nothing"
            raise NotRunnableError(f"{runtime.entry_name} returns {what}")

    def compare(self, found: Sequence[Arrays]) -> WorstResult:
        """Compare the results of a later IR on `input_sets`."""
        if len(found[0]) != len(self.results[0]):
            raise NotRunnableError(f"it has {len(found[0])} results, and the first IR has {len(self.results[0])}")
        compared = []
        for number, arrays in enumerate(found):
            moved = self.perturbed[number] if self.perturbed else [None] * len(arrays)
            for index, triple in enumerate(zip(self.results[number], arrays, moved, strict=True)):
                usual = self.results[0][index] if self.input_sets[number] is self._small else None
                mismatch = self.tolerance.compare(*triple, self._epsilons.get(index), usual)
                if usual is None or mismatch.count:
                    compared.append(WorstResult(number, index, mismatch))
        failed = next((each for each in compared if each.mismatch.count), None)
        return failed or max(compared, key=lambda each: each.mismatch.relative_error)

    def run_with_perturbed(
        self, module: Module, input_sets: Sequence[Arrays], watched: Sequence[Value] = ()
    ) -> tuple[list[Arrays], list[Arrays]]:
        """The results on the sets, and on their perturbed copies unless the user gave the tolerance."""
        to_move = () if self.tolerance.is_given else input_sets
        moved = [perturbed(arrays, self.tolerance.epsilon, arrays is self._small) for arrays in to_move]
        results = self.runtime.run_reference(module, input_sets, moved, watched)
        return results[: len(input_sets)], results[len(input_sets) :]

    def _keep_sets_that_run(self, module: Module) -> bool:
        """Drop the arguments on which the program itself fails, such as a zero that it divides by."""
        candidates, self.input_sets, self.results, self.perturbed = self.input_sets, [], [], []
        for arrays in candidates if len(candidates) > 1 else ():
            with suppress(NotRunnableError):
                results, moved = self.run_with_perturbed(module, [arrays])
                self.input_sets.append(arrays)
                self.results += results
                self.perturbed += moved
        return any(arrays is not self._small for arrays in self.input_sets)


def _result_epsilons(runtime: Runtime, module: Module) -> dict[int, float]:
    """For each result, one rounding in the narrowest float type that it is computed through, where edges tell that."""
    entry = runtime.entry(module)
    results = runtime.returned_values(entry)
    if not results:
        return {}

    @cache
    def of_type(type: str | None) -> float:
        array = runtime.array_type(module, by_type[type])
        return epsilon_of(array.element) if array and array.is_float else 0

    def values_in(op: Operation) -> Iterator[Value]:
        """Those that the op, the ops inside it and its callees use or define."""
        holders = [op]
        for holder in holders:
            for inner in holder.walk():
                yield from (*inner.operands, *inner.results)
                callees = (callee for link in inner.links for callee in module.format.semantics.possible_callees(link))
                holders += [callee for callee in callees if callee not in holders]

    by_type: dict[str | None, Value] = {}
    epsilons: dict[Value, float] = {}
    for op in entry.blocks[0]:
        coarsest = 0.0
        for value in values_in(op):
            by_type.setdefault(value.type, value)
            coarsest = max(coarsest, of_type(value.type), epsilons.get(value, 0))
        epsilons.update(dict.fromkeys(op.results, coarsest))
    return {index: epsilons[value] for index, value in enumerate(results) if epsilons.get(value)}
