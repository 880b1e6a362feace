"""Which node of one module is which node of another."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import Any, TypeVar

from irstep.compare.indexed_ir import IndexedIR
from irstep.ir import Block, Node, Operation, Value

_Node = TypeVar("_Node", bound=Node)
_POSITION_IN_NAME = re.compile(r"^\W*(?:para|arg_?)?\d*")


class Pairing:
    """A one-to-one map between the nodes of two IRs. Paired ops have the same operator; "free" means unpaired."""

    def __init__(self, old: IndexedIR, new: IndexedIR) -> None:
        self.old, self.new = old, new
        self.uses_names = False
        """Whether the ops' names were taken as evidence."""
        self.old_of: dict[Any, Any] = {}
        self.new_of: dict[Any, Any] = {}
        self.unchanged: dict[Operation, Operation] = {}
        """Maps the new ops that are known to equal their partners, in signature, block and operands, to those."""
        self.same_text: set[Operation] = set()
        """Those of them that are also known to have their partners' texts, names apart."""
        for outside, stand_in in new.stand_ins.items():
            self.pair(outside, stand_in)
        self.pair_ops(old.top, new.top)
        for was, now in zip(old.left_out, new.left_out, strict=True):
            self.pair_ops(was, now)
            self.unchanged[now] = was

    def pair(self, old: Node, new: Node) -> None:
        self.old_of[new] = old
        self.new_of[old] = new

    def unpair(self, old: Operation) -> None:
        """Take an op of the old IR, and all that is inside it, from their partners."""
        for op in old.walk():
            self.unpair_alone(op)

    def unpair_alone(self, old: Operation) -> None:
        """Take an op of the old IR from its partner. The ops inside it keep theirs."""
        self.unchanged.clear()  # its users may be among them
        arguments = (value for block in old.blocks for value in block.arguments)
        for node in (old, *old.results, *old.regions, *old.blocks, *arguments):
            self.old_of.pop(self.new_of.pop(node, None), None)

    def are_free(self, old: Node, new: Node) -> bool:
        return old not in self.new_of and new not in self.old_of

    def pair_ops(self, old: Operation, new: Operation) -> None:
        """Pair two ops, and what follows from that: results, regions, entry blocks and branch targets."""
        self.pair(old, new)
        if len(old.results) == len(new.results) == 1 and old.results[0].kind is new.results[0].kind:
            self.pair(old.results[0], new.results[0])
        elif new.results:
            self.pair_values(old.results, new.results, by_type=True)
        if new.regions:
            regions = new.module.format.matching.regions
            for old_region, new_region in zip(regions(old), regions(new), strict=False):
                self.pair(old_region, new_region)
                if old_region.blocks and new_region.blocks:
                    self.pair_blocks(old_region.blocks[0], new_region.blocks[0])
        if old.block and new.block and new.block not in self.old_of:
            self.pair_blocks(old.block, new.block)
        if new.successors and len(old.successors) == len(new.successors):
            for old_block, new_block in zip(old.successors, new.successors, strict=True):
                self.pair_blocks(old_block, new_block)

    def pair_alike(self, pairs: Iterable[tuple[Operation, Operation]]) -> dict[Operation, Operation]:
        """Pair free ops of equal signature in text order, where their blocks are paired. Maps the new to the old ones.

        Most ops of a large IR come through here, and those that are found `unchanged` are not looked at again.
        """
        old_of, new_of, unchanged, paired = self.old_of, self.new_of, self.unchanged, {}
        partner = old_of.get
        for old, new in pairs:
            if partner(new.block) is not old.block or new in old_of or old in new_of:
                continue
            paired[new], olds, news = old, old.results, new.results
            if new.regions or new.links or new.successors or old.regions or old.links or old.successors:
                self.pair_ops(old, new)
                continue
            if len(olds) == len(news) == 1 and olds[0].kind is news[0].kind:
                old_of[new], new_of[old], old_of[news[0]], new_of[olds[0]] = old, new, olds[0], news[0]
            else:
                self.pair_ops(old, new)
                if olds or news:
                    continue
            if [*map(partner, new.operands)] == old.operands:
                unchanged[new] = old
        return paired

    @property
    def to_compare(self) -> list[Operation]:
        """The new ops that are not known to be unchanged, in text order."""
        return list(filterfalse(self.unchanged.__contains__, self.new.ops)) if self.unchanged else self.new.ops

    def pair_blocks(self, old: Block, new: Block) -> None:
        if self.are_free(old, new) and self.old_of.get(new.region) is old.region:
            self.pair(old, new)
            self.pair_values(old.arguments, new.arguments)

    def pair_values(self, olds: Sequence[Value], news: Sequence[Value], by_type: bool = False) -> None:
        """Pair values by position if the lists are equally long, else by name and, with `by_type`, then by type."""
        keys: list[Callable[[Value], Hashable]] = [lambda value: (value.kind, value.index)]
        if len(olds) != len(news):
            keys = [lambda value: (value.kind, _POSITION_IN_NAME.sub("", value.name) or value)]
            keys += [lambda value: (value.kind, value.type)] * by_type
        for key in keys:
            for same_old, same_new in buckets(self.free_old(olds), self.free_new(news), key, key):
                for old, new in zip(same_old, same_new, strict=False):
                    self.pair(old, new)

    def free_old(self, nodes: Iterable[_Node]) -> list[_Node]:
        return list(filterfalse(self.new_of.__contains__, nodes))

    def free_new(self, nodes: Iterable[_Node]) -> list[_Node]:
        return list(filterfalse(self.old_of.__contains__, nodes))


def buckets(
    olds: Iterable[_Node],
    news: Iterable[_Node],
    old_key: Callable[[_Node], Hashable],
    new_key: Callable[[_Node], Hashable],
) -> Iterator[tuple[list[_Node], list[_Node]]]:
    """For each key that both sides have, the old and the new nodes with that key. None is not a key."""
    found: dict[Hashable, tuple[list[_Node], list[_Node]]] = {}
    for node in news:
        key = new_key(node)
        if key in found:
            found[key][1].append(node)
        elif key is not None:
            found[key] = [], [node]
    for node in olds if found else ():
        if bucket := found.get(old_key(node)):
            bucket[0].append(node)
    return (bucket for bucket in found.values() if bucket[0])


def unique_pairs(found: Iterable[tuple[list[_Node], list[_Node]]]) -> list[tuple[_Node, _Node]]:
    return [(olds[0], news[0]) for olds, news in found if len(olds) == len(news) == 1]
