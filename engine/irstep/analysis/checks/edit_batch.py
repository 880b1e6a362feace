"""The edits that are judged together: one rewrite, or all the observed steps of a real compiler's pass."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from irstep.analysis.checks.check import Fault
from irstep.ir import Block, Module, Operation, Value, edits
from irstep.ir.edits import Edit, Insert, Move, Remove, SetField, SetInput, SetList
from irstep.trace import Finding


class Touched:
    """The nodes that some edits may have broken. Dictionaries serve as ordered sets."""

    def __init__(self, module: Module, entries: Sequence[Sequence[Edit]]) -> None:
        self.rebuilt: dict[Operation, None] = {}
        """Live ops that are new, or have a new list of inputs, results or blocks."""
        self.moved: dict[Operation, None] = {}
        self.rewired: dict[tuple[Operation, int], Value] = {}
        """Uses that have another value, with the one that they had."""
        self.erased: dict[Operation, Block] = {}
        self.dropped: list[Value] = []
        """Results and arguments that may have left their list."""
        self.text_changed: set[int] = set()
        self.reshaped = False
        """Whether a list of regions, blocks or successors was set."""
        for entry in entries:
            for edit in entry:
                self._note(module, edit)
        self.rebuilt = {op: None for op in self.rebuilt if op.alive}
        self.moved = {op: None for op in self.moved if op.alive}
        self.rewired = {use: old for use, old in self.rewired.items() if _exists(*use)}
        self.erased = {op: block for op, block in self.erased.items() if not op.alive}

    def __bool__(self) -> bool:
        return bool(self.rebuilt or self.moved or self.rewired or self.erased or self.dropped)

    @property
    def ops(self) -> list[Operation]:
        """The live ops among them."""
        return list({**self.rebuilt, **self.moved, **{op: None for op, _ in self.rewired}})

    def _note(self, module: Module, edit: Edit) -> None:
        if isinstance(edit, SetInput):
            self.rewired.setdefault((module.op(edit.op), edit.index), module.value(edit.old))
        elif isinstance(edit, Remove):
            block = module.nodes[edit.block]
            assert isinstance(block, Block)
            self.erased[module.op(edit.op)] = block
        elif isinstance(edit, Insert):
            self.rebuilt[module.op(edit.op)] = None
        elif isinstance(edit, Move):
            self.moved[module.op(edit.op)] = None
        elif isinstance(edit, SetField) and edit.field in ("text", "type"):
            self.text_changed.update(edit.nodes)
        elif isinstance(edit, SetList):
            node = module.nodes[edit.node]
            self.reshaped |= edit.field in ("regions", "blocks", "successors")
            if edit.field in ("results", "arguments"):
                self.dropped += map(module.value, set(edit.old).difference(edit.new))
            if isinstance(node, Operation):
                self.rebuilt[node] = None


def _exists(op: Operation, index: int) -> bool:
    return op.alive and -len(op.links) <= index < len(op.operands)


class EditBatch:
    """Edits that are checked together. The module is at their end; a query that undoes some applies them again."""

    def __init__(self, module: Module, first_step: int, steps: list[list[Edit]], settle: Sequence[Edit] = ()) -> None:
        self._module = module
        self._first_step = first_step
        self.step_count = len(steps)
        self._entries: list[Sequence[Edit]] = [*steps, settle] if settle else [*steps]
        self._applied = len(self._entries)
        self.touched = Touched(module, self._entries)

    @contextmanager
    def before(self) -> Iterator[None]:
        self._seek(0)
        try:
            yield
        finally:
            self._seek(len(self._entries))

    def find_step(self, fault: Fault) -> Finding:
        """The fault as a finding at the step that causes it, which is found by bisection."""
        good, bad = 0, len(self._entries)
        while bad - good > 1:
            self._seek((good + bad) // 2)
            good, bad = (good, self._applied) if fault.present() else (self._applied, bad)
        lost_path: Sequence[Operation] = ()
        if fault.lost_path is not None:
            self._seek(good)
            lost_path = fault.lost_path()
        self._seek(bad)
        finding = fault.finding(self._first_step + min(bad, self.step_count) - 1, lost_path)
        self._seek(len(self._entries))
        return finding

    def _seek(self, applied: int) -> None:
        for entry in self._entries[self._applied : applied]:
            edits.apply(self._module, entry)
        for entry in reversed(self._entries[applied : self._applied]):
            edits.revert(self._module, entry)
        self._applied = applied
