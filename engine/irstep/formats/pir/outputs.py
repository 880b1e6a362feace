"""Which results the user of a PIR program may fetch."""

from irstep.formats.pir import syntax
from irstep.formats.pir.meanings import OUTPUT_MARKS, meaning_of
from irstep.ir import Module, Node, NodeIndex, Operation


class _OutputMarks(NodeIndex):
    """The ops that mark an output, alive or not."""

    depends_on = ("name", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.ops: list[Operation] = []

    def add(self, nodes: list[Node]) -> None:
        effects = (node for node in nodes if isinstance(node, Operation) and meaning_of(node.name).io)
        self.ops += [op for op in effects if syntax.unlowered(op.name) in OUTPUT_MARKS]


def may_be_output(op: Operation) -> bool:
    """Whether the op is in the top block of a program that marks no output, where any result can be fetched."""
    program = op.parent
    if program is None or program.name != syntax.PROGRAM:
        return False
    return not any(mark.alive and mark.function is program for mark in _OutputMarks.of(op.module).ops)
