"""Shrinks CINN. A name that loses its definition becomes an argument of its function."""

from irstep.analysis.reduce.reducer import UNWRAP, Reducer, Strategy
from irstep.formats.cinn.kernels import undefined_variables
from irstep.formats.cinn.printer import current
from irstep.formats.cinn.statements import FUNCTION, statement_in
from irstep.ir import Kind, Module, Operation, Value


class CinnReducer(Reducer):
    strategies = (Strategy(Reducer.removable, Reducer.make_parameters), UNWRAP)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._undefined = {error.variable for function in module.body for error in undefined_variables(function)}

    def replacement(self, op: Operation, value: Value, bypass: bool) -> Value:
        return Value(self.module, value.name, None, Kind.LITERAL)

    def finish(self) -> str:
        for function in self.module.body:
            if statement_in(function.text).operator == FUNCTION and not function.is_used:
                self._write_arguments(function)
        return super().finish()

    def _write_arguments(self, function: Operation) -> None:
        body = function.blocks[0]
        used = {use.name for op in function.walk() if op is not function for use in current(op)[1].uses}
        names = [value.name for value in body.arguments if not used.isdisjoint((value.name, value.name[1:]))]
        names += [error.variable for error in undefined_variables(function) if error.variable not in self._undefined]
        head, _, rest = function.text.partition("(")
        function.text = f"{head}({', '.join(names)}){rest.partition(')')[2]}"
        self.rewriter.set_list(body, "arguments", [Value(self.module, name, None, Kind.ARGUMENT) for name in names])
