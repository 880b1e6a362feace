"""Shrinks a MindSpore dump, where a call lasts only while its graph's result needs it."""

import re
from collections.abc import Sequence
from itertools import count

from irstep.analysis.reduce.entry import PROMOTE, EntryReducer
from irstep.analysis.reduce.reducer import REMOVE_OPS, Strategy, Target, body_of, without
from irstep.formats.mindspore.index import unused_parameter_number
from irstep.formats.mindspore.text import headers
from irstep.formats.mindspore.text.types import MONADS, monad_of, tuple_of
from irstep.ir import Kind, Module, Operation, Value

_TAKE_ANY_TUPLE = ("UpdateState", "Depend", "Return")
_ORDER_LIST = re.compile(r"^# [Oo]rder:\n(?:#.*\n)*", re.MULTILINE)


class MindSporeReducer(EntryReducer):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._numbers = count(unused_parameter_number(module))
        self._keep_unused_calls = True
        # An ambiguous reference is not a use, but what it may name has to stay.
        self._open = {named for op in module.ops() for value in op.inputs for named in value.candidates}

    def new_parameter(self, like: Value, user: Operation) -> Value:
        """A new parameter of the entry graph, which every graph may read. A monad gets a new initial state instead."""
        if kind := monad_of(like):
            old_syntax = self.module.format.release(self.module) == "2.0"
            return self.rewriter.literal(kind if old_syntax else f"{kind}Monad[{kind}]", MONADS[kind])
        number = next(self._numbers)
        name = headers.bare_name(like.name) if like.kind is Kind.ARGUMENT else f"cut{number}"
        return body_of(self.entry).add_argument(Value(self.module, f"%para{number}_{name}", like.type, Kind.ARGUMENT))

    def may_remove(self, op: Operation) -> bool:
        return super().may_remove(op) and self._open.isdisjoint(op.results)

    def make_entry(self, function: Operation) -> None:
        root, header = self.module.root, headers.GRAPH.search(function.text)
        assert header is not None
        root.text = headers.ENTRY.sub(lambda line: line[0].removesuffix(line[1]) + function.label[1:], root.text, 1)
        before = headers.PARAMETER_TYPES.sub("#", function.text[: header.start()])
        function.text = f"{before}subgraph {function.label}() {{\n"
        self.rewriter.move(function, self.module.body.first or function)

    def tuple_items(self) -> list[Target]:
        tuples = (op for op in self.module.ops() if op.name == "MakeTuple" and len(op.operands) > 1)
        free = (op for op in tuples if all(self._takes_any_tuple(*use) for use in op.result.use_set))
        return [(op.id, place) for op in free for place in range(len(op.operands))]

    def shorten_tuples(self, targets: Sequence[Target]) -> None:
        self._keep_unused_calls = False
        for op, dropped in self.places_by_op(targets):
            self._set_items(op, without(op.operands, dropped) or op.operands[:1])

    def drop_with_producers(self, targets: Sequence[Target]) -> None:
        self._keep_unused_calls = False
        self.bypass(targets)

    def finish(self) -> str:
        if not self._keep_unused_calls:
            self._erase_unused_calls()
        for op in self.drop_unreached():
            for value in op.defined_values:
                if value.use_set:  # a free variable of a graph that stays
                    self.rewriter.replace(value, self.new_parameter(value, op))
        for graph in self.module.functions():
            self._return_unused_calls(graph)
            graph.regions[0].text = _ORDER_LIST.sub("", graph.regions[0].text)
        self._write_parameters()
        return super().finish()

    def _takes_any_tuple(self, user: Operation, index: int) -> bool:
        if user.name not in _TAKE_ANY_TUPLE:
            return False
        return user.function is self.entry if user.name == "Return" else index > 0

    def _set_items(self, op: Operation, items: list[Value]) -> None:
        self.rewriter.set_list(op, "operands", items)
        self.rewriter.set_field("type", [(op.result, tuple_of(items))])
        for user in op.users:  # the line of types follows only a change of operand
            user.text = self.module.format.compose(user, {}, user) if user.name == "Return" else user.text

    def _is_unused(self, op: Operation) -> bool:
        return bool(op.results) and not op.is_used and op.result not in self._open

    def _erase_unused_calls(self) -> None:
        for graph in reversed(self.module.functions()):
            for op in reversed(list(body_of(graph))):
                if self._is_unused(op):
                    self.rewriter.erase(op)

    def _return_unused_calls(self, graph: Operation) -> None:
        end, create = body_of(graph).last, self.rewriter.create
        unused = [op.result for op in body_of(graph) if self._is_unused(op)]
        if end is None or not unused:
            return
        result = end.operands[0]
        if graph is self.entry and result.op and result.op.name == "MakeTuple" and len(result.use_set) == 1:
            self.rewriter.move(result.op, end)
            self._set_items(result.op, [*result.op.operands, *unused])
            return
        if graph is self.entry and result.op:
            unused.insert(0, result)
        kept = unused[0] if len(unused) == 1 else create("MakeTuple", *unused, at=end).result
        if graph is not self.entry:  # its callers expect the same result
            kept = create("Depend", result, kept, types=[result.type], at=end).result
        self.rewriter.set_operand(end, 0, kept)

    def _write_parameters(self) -> None:
        body, root = body_of(self.entry), self.module.root
        self.rewriter.set_list(
            body, "arguments", [value for value in body.arguments if value.use_set or value in self._open]
        )
        if not headers.TOP_PARAMETER.search(root.text):
            root.text += "".join(f"{value.name}: {value.type or '<null>'}\n" for value in body.arguments) + "\n"

    strategies = (
        *REMOVE_OPS,
        Strategy(tuple_items, shorten_tuples),
        Strategy(EntryReducer.removable, drop_with_producers),
        PROMOTE,
    )
