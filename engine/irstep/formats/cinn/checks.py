"""Checks CINN's variables, which are names and not values. A step costs the size of the functions that it touches."""

from collections.abc import Iterable, Iterator
from functools import partial

from irstep.analysis.checks.check import Check, Fault
from irstep.analysis.checks.edit_batch import EditBatch
from irstep.analysis.variables import VariableError
from irstep.formats.cinn.kernels import bad_definitions, undefined_variables
from irstep.ir import Module, Operation
from irstep.trace import Step


class VariableCheck(Check):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._known: set[tuple[str, str]] = set()
        """The faults already reported, so that a step that moves a faulty use does not report it again."""

    def check_input(self) -> list[Fault]:
        return self._check(self.module.body)

    def check_edits(self, batch: EditBatch, rewrite: Step | None) -> list[Fault]:
        touched = batch.touched
        reworded = (self.module.nodes[id] for id in sorted(touched.text_changed))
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


CHECKS = (VariableCheck,)


def _errors(function: Operation) -> Iterator[tuple[str, VariableError]]:
    yield from (("definition", error) for error in bad_definitions(function))
    if not function.module.has_gaps:  # the lines that are left out may define anything
        yield from (("undefined", error) for error in undefined_variables(function))


def _has(function: Operation, variable: str) -> bool:
    return any(error.variable == variable for _, error in _errors(function))
