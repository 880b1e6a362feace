"""Checks CINN's variables, which are names and not values. A step costs the size of the functions that it touches."""

from collections.abc import Iterable, Iterator
from functools import partial

from irstep.analysis.checks.edit_batch import Touched
from irstep.analysis.checks.fault import Fault
from irstep.formats.cinn.kernels import bad_definitions, undefined_variables
from irstep.formats.cinn.names import VariableError
from irstep.ir import Module, Operation


class Names:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._known: set[tuple[str, str]] = set()
        """A faulty variable is not reported again when a step moves its use."""

    def check_all(self) -> list[Fault]:
        return self._check(self._module.body)

    def check(self, touched: Touched) -> list[Fault]:
        reworded = (self._module.nodes[id] for id in sorted(touched.retexted))
        ops = [*touched.ops, *touched.erased, *(node for node in reworded if isinstance(node, Operation))]
        functions = dict.fromkeys(op if op.meaning.function else op.function for op in ops)
        return self._check(function for function in functions if function.alive and function.meaning.function)

    def _check(self, functions: Iterable[Operation]) -> list[Fault]:
        found = [(kind, error, function) for function in functions for kind, error in _errors(function)]
        new = [(kind, error, function) for kind, error, function in found if (kind, error.variable) not in self._known]
        self._known.update((kind, error.variable) for kind, error, _ in new)
        return [
            Fault(kind, error.message, {"op": error.op}, partial(_has, function, error.variable), line=error.line)
            for kind, error, function in new
        ]


def _errors(function: Operation) -> Iterator[tuple[str, VariableError]]:
    yield from (("definition", error) for error in bad_definitions(function))
    yield from (("undefined", error) for error in undefined_variables(function))


def _has(function: Operation, variable: str) -> bool:
    return any(error.variable == variable for _, error in _errors(function))
