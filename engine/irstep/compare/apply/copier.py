"""Gives the old module its own copy of each node that only the new one has."""

from collections.abc import Iterable

from irstep.compare.match.pairing import Pairing
from irstep.ir import Block, Module, Operation, Region, Value


class Copier:
    """Returns the old module's partners of new nodes. A node that has none is copied, and the copy is its partner."""

    def __init__(self, pairing: Pairing, module: Module) -> None:
        self._pairing = pairing
        self._module = module
        self.text = module.format.portable_text

    def values(self, originals: Iterable[Value]) -> list[Value]:
        old_of = self._pairing.old_of
        return [old_of.get(original) or self._copy_value(original) for original in originals]

    def blocks(self, originals: Iterable[Block]) -> list[Block]:
        old_of = self._pairing.old_of
        return [old_of.get(original) or self._copy_block(original) for original in originals]

    def regions(self, originals: Iterable[Region]) -> list[Region]:
        old_of = self._pairing.old_of
        return [old_of.get(original) or self._copy_region(original) for original in originals]

    def op(self, original: Operation) -> Operation:
        """A copy that is in no block yet, and whose own blocks are empty."""
        operands, results = self.values(original.operands), self.values(original.results)
        copy = Operation(self._module, original.name, operands, results, self.text(original))
        copy.links = self.values(original.links) or ()
        copy.successors = self.blocks(original.successors) or ()
        copy.regions = self.regions(original.regions) or ()
        for region in copy.regions:
            region.owner = copy
        self._pairing.pair(copy, original)
        return copy

    def parts(self, op: Operation) -> None:
        """Copy the values, blocks and regions that a surviving op gains."""
        self.values((*op.inputs, *op.defined_values))
        self.regions(op.regions)
        self.blocks((*op.blocks, *op.successors))

    def _copy_value(self, original: Value) -> Value:
        candidates = self.values(original.candidates)
        copy = Value(self._module, original.name, original.type, original.kind)
        copy.candidates = candidates or ()
        self._pairing.pair(copy, original)
        return copy

    def _copy_block(self, original: Block) -> Block:
        copy = Block(self._module, original.name, self.text(original))
        self._pairing.pair(copy, original)
        for argument in self.values(original.arguments):
            copy.add_argument(argument)
        return copy

    def _copy_region(self, original: Region) -> Region:
        copy = Region(self._module, self.text(original))
        self._pairing.pair(copy, original)
        for block in self.blocks(original.blocks):
            copy.add_block(block)
        return copy
