"""PyTorch's FX graphs, as the rest of irstep sees them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping

from irstep.formats.fx import arguments, calls, recognition, syntax, writer
from irstep.formats.fx.reader import Reader
from irstep.ir import Block, Format, Meaning, Module, Operation, Region
from irstep.ir.excerpts import GAP

_NOT_COUNTED = frozenset({calls.GRAPH, calls.OUTPUT, calls.PLACEHOLDER, GAP})


class Fx(Format):
    name = "fx"
    title = "PyTorch FX"
    suffix = ".py"
    spare_prefix = "_old_"

    def recognizes(self, text: str) -> bool:
        return recognition.starts_with_graph(text)

    def find_ir(self, text: str) -> Iterable[tuple[int, int]]:
        return recognition.find_graphs(text)

    def read(self, text: str, file: str = "<text>", first_line: int = 1) -> Module:
        return Reader(Module(self, file), text, first_line).read()

    def fill(self, node: Operation | Block | Region) -> str:
        return writer.fill(node)

    def meaning(self, op: Operation) -> Meaning:
        return Meaning(function=op.name == calls.GRAPH, terminator=op.name == calls.OUTPUT)

    def attributes(self, op: Operation) -> dict[str, str]:
        return arguments.attributes_of(syntax.call_of(op))

    def signature(self, op: Operation) -> Hashable:
        return syntax.call_of(op), *(result.type for result in op.results)

    def compose(self, op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
        return writer.compose(op, attributes, like)

    def functions(self, module: Module) -> list[Operation]:
        return list(module.body)

    def counted(self, module: Module) -> Iterable[Operation]:
        return (op for op in module.ops() if op.name not in _NOT_COUNTED)
