"""Finds the differences between two modules that come only from the form in which an op is printed."""

from collections.abc import Sequence

from irstep.compare.caveats import Caveat
from irstep.compare.delta import Delta, Update, have_same_type
from irstep.compare.indexed_ir import ownerless_key
from irstep.ir import Block, Operation, Value
from irstep.ir.forms import Alignment


class FormDifferences:
    """The part of a delta that is no change to the program. The delta still turns one text into the other."""

    def __init__(self, delta: Delta) -> None:
        self._delta = delta
        self.ops: set[Operation] = set()
        """The changed ops of the new module that differ only in form, and the ops that only one form prints."""
        self.caveats: list[Caveat] = []
        """Those of the changed ops that may differ in more."""
        old_of, new_of = delta.pairing.old_of, delta.pairing.new_of
        align = delta.pairing.new.module.format.forms.align
        for new in {**delta.updated, **delta.rewired}:
            old = old_of[new]
            if alignment := align(old, new):
                implied = {op for op in alignment.implied if op not in old_of and op not in new_of}
                self.ops |= implied
                if self._is_same(old, new, alignment):
                    self.ops.add(new)
                    self.caveats += [Caveat(new, alignment.caveat)] if alignment.caveat else []

    @property
    def are_all(self) -> bool:
        """Whether the modules differ in nothing else."""
        delta = self._delta
        return all(map(self.ops.issuperset, (delta.created, delta.erased, delta.updated, delta.rewired)))

    def _is_same(self, old: Operation, new: Operation, alignment: Alignment) -> bool:
        old_of = self._delta.pairing.old_of
        if self._delta.updated.get(new, Update(0)) & (Update.MOVED | Update.REORDERED):
            return False
        before, after = self._keys(alignment.old_operands), self._keys(alignment.new_operands)
        return (
            (before == after if alignment.ordered else set(before) == set(after))
            and set(self._keys(old.links)) == set(self._keys(new.links))
            and list(old.successors) == [old_of.get(block) for block in new.successors]
            and self._have_same_blocks(old, new)
        )

    def _have_same_blocks(self, old: Operation, new: Operation) -> bool:
        old_of, format = self._delta.pairing.old_of, new.module.format
        if format.forms.hides_ops(old) or format.forms.hides_ops(new):
            return True
        before, after = self._printed_blocks(old), self._printed_blocks(new)
        return len(before) == len(after) and all(
            old_of.get(now) is was
            and [old_of.get(value) for value in now.arguments] == was.arguments
            and all(have_same_type(old_of[value], value, format) for value in now.arguments)
            for was, now in zip(before, after, strict=True)
        )

    def _printed_blocks(self, op: Operation) -> list[Block]:
        """The op's blocks, without the empty ones, which a form may leave out."""
        return [block for block in op.blocks if block.arguments or not self.ops.issuperset(block)]

    def _keys(self, values: Sequence[Value]) -> list[object]:
        """What each value is in the old module; for one that no op defines, what it is compared by."""
        old_of = self._delta.pairing.old_of
        return [old_of.get(value, value) if value.owner else ownerless_key(value) for value in values]
