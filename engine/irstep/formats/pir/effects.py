"""What a PIR op means where it stands. Values are tensors that other ops may overwrite, and outputs may be unmarked."""

from weakref import WeakKeyDictionary

from irstep.formats.pir import syntax
from irstep.formats.pir.operators import OUTPUT_MARKS, meaning_of, writes_in_place, written_operands
from irstep.ir import Meaning, Module, Node, Operation, Value

_FEW_USES = 16
_ONLY_READS = Meaning(reads=True)


class _Notable:
    """The ids of a module's in-place ops and output marks, alive or not. Only new nodes are ever scanned."""

    def __init__(self) -> None:
        self.writers: list[int] = []
        self.marks: list[int] = []
        self._scanned = 0
        self._last_scanned = 0

    def update(self, nodes: list[Node]) -> None:
        if self._scanned > len(nodes) or id(nodes[self._scanned - 1]) != self._last_scanned:  # a rule was rolled back
            self.writers, self.marks, self._scanned = [], [], 0
        for node in nodes[self._scanned :]:
            if isinstance(node, Operation):
                if writes_in_place(node.name):
                    self.writers.append(node.id)
                elif meaning_of(node.name).io and syntax.unlowered(node.name) in OUTPUT_MARKS:
                    self.marks.append(node.id)
        self._scanned, self._last_scanned = len(nodes), id(nodes[-1])


_NOTABLE: WeakKeyDictionary[Module, _Notable] = WeakKeyDictionary()


def _notable(module: Module) -> _Notable:
    notable = _NOTABLE.get(module) or _NOTABLE.setdefault(module, _Notable())
    notable.update(module.nodes)
    return notable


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
        writers = _notable(module).writers
        if len(writers) < len(uses):
            return any(
                (writer, index) in uses
                for writer in map(module.op, writers)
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
    marks = map(op.module.op, _notable(op.module).marks)
    return not any(mark.alive and mark.function is program for mark in marks)
