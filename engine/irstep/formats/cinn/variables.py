"""CINN's answer to `irstep vars`. Its statements share variables by name."""

from collections.abc import Iterable

from irstep.analysis.variables import VariableError, Variables
from irstep.formats.cinn.names import resolve
from irstep.formats.cinn.printer import current
from irstep.ir import Module, Operation, Value


class CinnVariables(Variables):
    def used_by(self, op: Operation) -> Iterable[tuple[str, Value]]:
        return zip(current(op)[1].names, op.operands, strict=False)

    def undefined(self, module: Module) -> dict[Operation, list[str]]:
        return {op: list(names) for top in module.body for op, names in resolve(top).undefined.items()}

    def errors(self, module: Module) -> list[VariableError]:
        """Each redefinition, and each use before a definition."""
        return [error for function in module.body for error in resolve(function).errors]

    def scope_name(self, op: Operation) -> str:
        """A loop is named after its counter."""
        return op.module.format.stable_name(op) or op.name
