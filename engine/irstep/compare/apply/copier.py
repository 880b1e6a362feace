"""Gives the old module its own copy of each node that only the new one has."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from irstep.compare.match.pairing import Pairing
from irstep.ir import Block, Kind, Operation, Region, Rewriter, Value


class Copier:
    """Each copy becomes the partner of its original. Until the pass settles, its name is one that nothing has."""

    def __init__(self, pairing: Pairing, rewriter: Rewriter) -> None:
        self._pairing = pairing
        self._rewriter = rewriter
        self._module = rewriter.module
        self.text = rewriter.module.format.portable_text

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
        """A copy that stands nowhere yet, with empty blocks."""
        operands, results = self.values(original.operands), self.values(original.results)
        copy = Operation(self._module, original.name, operands, results, self.text(original))
        copy.links = self.values(original.links) or ()
        copy.successors = self.blocks(original.successors) or ()
        copy.regions = self.regions(original.regions) or ()
        for region in copy.regions:
            region.owner = copy
        self._pairing.pair(copy, original)
        return copy

    def rename(self, op: Operation, with_blocks: bool = False) -> None:
        """Give an op of the old module names that suit any place."""
        names: list[tuple[Value, str]] = []
        if op.results and op.results[0].kind is Kind.RESULT:
            names += zip(op.results, self._fresh_names(op), strict=True)
        for block in op.blocks if with_blocks else ():
            names += [(argument, self._free_name(argument.name)) for argument in block.arguments]
        self._rewriter.set_field("name", names)

    def _fresh_names(self, op: Operation) -> list[str]:
        if not self._module.format.has_values:
            return [result.name for result in op.results]
        count, name_results = len(op.results), self._module.format.name_results
        while not self._claim(names := name_results(op.name, self._rewriter.fresh_number(count), count)):
            pass
        return names

    def _claim(self, names: Iterable[str]) -> bool:
        stems = {name.partition("#")[0] for name in names}
        is_free = self._taken.isdisjoint(stems)
        self._taken.update(stems)
        return is_free

    def _copy_value(self, original: Value) -> Value:
        owner = original.owner
        if original.kind is Kind.RESULT and isinstance(owner, Operation):
            self._copy_results(owner)
        else:
            name = self._free_name(original.name) if original.kind is Kind.ARGUMENT else original.name
            candidates = self.values(original.candidates)
            copy = Value(self._module, name, original.type, original.kind)
            copy.candidates = candidates or ()
            self._pairing.pair(copy, original)
        found: Value = self._pairing.old_of[original]
        return found

    def _copy_results(self, op: Operation) -> None:
        """Results are named together, as in `%3#0` and `%3#1`."""
        names: Sequence[str] = [result.name for result in op.results]
        if not self._claim(names):
            names = self._fresh_names(op)
        for result, name in zip(op.results, names, strict=True):
            if result not in self._pairing.old_of:
                self._pairing.pair(Value(self._module, name, result.type, result.kind), result)

    def _copy_block(self, original: Block) -> Block:
        copy = Block(self._module, original.name and self._free_name(original.name), self.text(original))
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

    def _free_name(self, wanted: str) -> str:
        """A name with another number in it: `%arg90` for `%arg2`."""
        name = wanted
        while not self._claim([name]) and self._module.format.has_values:
            number = str(self._rewriter.fresh_number())
            name = re.sub(r"\d+|$", number, wanted, count=1)
        return name

    @cached_property
    def _taken(self) -> set[str]:
        ops = self._pairing.old.ops
        blocks = [block for op in ops if op.regions for block in op.blocks]
        names = {result.name.partition("#")[0] for op in ops for result in op.results}
        return names.union((block.name for block in blocks), (v.name for block in blocks for v in block.arguments))
