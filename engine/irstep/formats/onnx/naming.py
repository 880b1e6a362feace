"""The names that values have in a written model."""

from functools import lru_cache

from irstep.formats.onnx.payloads import GRAPH, INITIALIZER, OMITTED, OUTPUT, main_graph, message
from irstep.ir import Block, Module, Value


@lru_cache(maxsize=64)
def _declared(text: str) -> dict[str, int]:
    return {info.name: index for index, info in reversed(list(enumerate(message(text).output)))}


class ModelNames:
    """The name of each value in a written model.

    Outputs keep theirs whichever values they hold, since callers use them.
    """

    def __init__(self, module: Module) -> None:
        graph = main_graph(module)
        end = graph.blocks[0].last
        self._body = graph.blocks[0]
        self._outputs = end.operands if end and end.name == OUTPUT and graph.name == GRAPH else []
        self._infos = message(end.text).output if end and self._outputs else []
        self._declared = _declared(end.text) if end and self._outputs else {}

    def of(self, value: Value) -> str:
        """The name in the file, which is empty for an omitted operand or result."""
        name, op = value.name, value.op
        if name.endswith(OMITTED) and not (op and value.use_set):
            return ""
        index = self._declared.get(name)
        if index is not None and index < len(self._outputs) and self._outputs[index] is value:
            return name
        if op is None or (op.name == INITIALIZER and index is None):
            return name
        if op.block is self._body and value in self._outputs[: len(self._infos)]:
            return str(self._infos[self._outputs.index(value)].name)
        return f"{name}.{value.id}" if (op.block is self._body and index is not None) or name == OMITTED else name

    def returned(self, block: Block, outputs: list[Value]) -> list[tuple[str, Value]]:
        """The name of each output of a block. Where that is not the value's own, an `Identity` must define it."""
        if block is self._body:
            return [
                (self._infos[index].name if index < len(self._infos) else self.of(value), value)
                for index, value in enumerate(outputs)
            ]
        found: list[tuple[str, Value]] = []
        is_function = block.parent is not None and block.parent.meaning.function
        for index, value in enumerate(outputs):
            is_own = (value.op.block if value.op else None if is_function else value.owner) is block
            needs_copy = value.owner is not None and (not is_own or value in outputs[:index])
            found.append((self.of(value) + f".output{block.id}_{index}" * needs_copy, value))
        return found
