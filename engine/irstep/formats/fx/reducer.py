"""Shrinks an FX graph, which may gain and lose inputs and outputs freely."""

from collections.abc import Sequence

from irstep.analysis.reduce.reducer import REMOVE_OPS, Reducer, Strategy, Target, body_of, without
from irstep.formats.fx.recording.hooks.printing import TRACED_SIZES
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.headers import header_of
from irstep.ir import Kind, Operation, Value


class FxReducer(Reducer):
    def new_parameter(self, like: Value, user: Operation) -> Value | None:
        """A new input of the graph. It must be a tensor or a size, unless the text gives no types at all."""
        graph = user.function
        body = body_of(graph)
        may_be_tuple = like.type is None and any(value.type for value in body.arguments)
        if not self._is_free(graph) or user.links or may_be_tuple:
            return None
        argument = Value(self.module, like.name, like.type, Kind.ARGUMENT)
        self.rewriter.set_list(body, "arguments", [*body.arguments, argument])
        return argument

    def may_remove(self, op: Operation) -> bool:
        return op is not self.module.body.first and op.name != calls.PLACEHOLDER and super().may_remove(op)

    def outputs(self) -> list[Target]:
        returns = (body_of(graph).last for graph in self.module.body if self._is_free(graph))
        several = (op for op in returns if op and op.name == calls.OUTPUT and op.operands[1:])
        return [(op.id, place) for op in several for place in range(len(op.operands))]

    def drop_outputs(self, targets: Sequence[Target]) -> None:
        for op, places in self.places_by_op(targets):
            self.rewriter.set_list(op, "operands", without(op.operands, places) or op.operands[:1])

    def finish(self) -> str:
        for graph in filter(self._is_free, self.module.body):
            body = body_of(graph)
            if not any(op.name == calls.PLACEHOLDER for op in body):
                self.rewriter.set_list(body, "arguments", [value for value in body.arguments if value.use_set])
        trailer = self.module.root.regions[0]  # an export's signature no longer fits, but the traced sizes do
        kept = "".join(line for line in trailer.text.splitlines(keepends=True) if TRACED_SIZES in line)
        self.rewriter.set_field("text", [(trailer, kept)])
        return super().finish()

    def _is_free(self, graph: Operation) -> bool:
        """Whether no caller in the text depends on the graph's inputs and outputs."""
        return not graph.is_used and header_of(graph.text) is not None


FxReducer.strategies = (Strategy(FxReducer.outputs, FxReducer.drop_outputs), *REMOVE_OPS)
