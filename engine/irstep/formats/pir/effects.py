"""What a PIR op means where it stands. Values are tensors that other ops may overwrite, and outputs may be unmarked."""

from irstep.formats.pir import syntax
from irstep.formats.pir.operators import OUTPUT_MARKS, meaning_of, writes_in_place, written_operands
from irstep.ir import Meaning, Module, Node, NodeIndex, Notice, Operation, Value

_FEW_USES = 16
_ONLY_READS = Meaning(reads=True)


class _Notable(NodeIndex):
    """A module's in-place ops and output marks, alive or not."""

    depends_on = ("name", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.writers: list[Operation] = []
        self.marks: list[Operation] = []

    def add(self, nodes: list[Node]) -> None:
        for node in nodes:
            if isinstance(node, Operation):
                if writes_in_place(node.name):
                    self.writers.append(node)
                elif meaning_of(node.name).io and syntax.unlowered(node.name) in OUTPUT_MARKS:
                    self.marks.append(node)

    def update(self, notice: Notice, node: Node) -> None:
        if isinstance(node, Operation) or notice == "discarded":
            super().update(notice, node)


def meaning(op: Operation) -> Meaning:
    """An op is not pure if a tensor that it reads or gives is overwritten somewhere. It may still be fused."""
    by_name = meaning_of(op.name)
    if (by_name.pure or by_name == _ONLY_READS) and any(map(_is_overwritten, op.results)):
        return Meaning(reads=True, allocates=True, fusible=by_name.fusible)
    if by_name.pure and any(map(_is_overwritten, op.operands)):
        return Meaning(reads=True, fusible=by_name.fusible)
    return by_name


def _is_overwritten(value: Value) -> bool:
    uses = value.use_set
    if len(uses) > _FEW_USES:
        module = next(iter(uses))[0].module
        writers = _Notable.of(module).writers
        if len(writers) < len(uses):
            return any(
                (writer, index) in uses
                for writer in writers
                for index in written_operands(writer.name, len(writer.operands))
            )
    for user, index in uses:
        if writes_in_place(user.name) and index in written_operands(user.name, len(user.operands)):
            return True
    return False


def may_be_output(op: Operation) -> bool:
    """In a program that marks no output, its user can fetch any result of its top block."""
    program = op.parent
    if program is None or program.name != syntax.PROGRAM:
        return False
    marks = _Notable.of(op.module).marks
    return not any(mark.alive and mark.function is program for mark in marks)
