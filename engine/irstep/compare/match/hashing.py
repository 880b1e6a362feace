"""Hashes of the structure around unpaired ops. Equal structure gives equal hashes on both sides."""

from collections.abc import Mapping, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.edges import Edges
from irstep.ir import Block, Kind, Operation

_BLOCK = attrgetter("block")


class StructuralHashes:
    """Hashes that stop at `anchors`, which gives the two nodes of each pair one number.

    They also stop at the edge of a block, so that the order of functions does not count, unless `edges` crosses it.
    """

    def __init__(self, edges: Edges, anchors: Mapping[Any, int]) -> None:
        self.of: dict[Operation, int] = {}
        """The hash of each op together with all that it is computed from, and all that it contains."""
        self._edges = edges
        self._anchors = anchors
        self._crosses_blocks = bool(edges.transparent_ops)

    def add(self, side: IndexedIR, free: Sequence[Operation]) -> None:
        side.signatures.fill(free)
        hashes, anchors, signatures, operands = self.of, self._anchors, side.signatures, self._edges.operands
        crosses_blocks = self._crosses_blocks
        for op in self._inputs_first(free) if crosses_blocks else _inner_blocks_first(side, free):
            parts: list[object] = [signatures[op]]
            inputs = operands(op) if crosses_blocks else op.operands
            for value in (*inputs, *op.links) if op.links else inputs:
                owner = value.owner
                if owner is None:
                    parts.append(ownerless_key(value))
                elif value in anchors:
                    parts.append(anchors[value])
                elif isinstance(owner, Block):
                    parts.append((value.index, value.type))
                elif owner.regions and value.kind is Kind.SYMBOL:
                    parts.append(side.contents[owner])
                elif owner in hashes and (owner.block is op.block or crosses_blocks):
                    parts.append((value.index, hashes[owner]))
                else:
                    parts.append((value.index, owner.name))
            if op.regions and not crosses_blocks:
                parts += [sum(hashes.get(inner) or anchors.get(inner, 0) for inner in body) for body in op.blocks]
            hashes[op] = hash(tuple(parts))

    def with_users(self) -> dict[Operation, int]:
        """The hashes of `of`, each combined with all that is computed from the op."""
        combined: dict[Operation, int] = {}
        for op, own in reversed(self.of.items()):
            total = 0
            for result in op.results:
                for user, index in self._edges.uses(result):
                    below = combined.get(user) if user.block is op.block or self._crosses_blocks else user.name
                    total += hash((self._anchors.get(user), below, index, result.index))
            combined[op] = hash((own, total))
        return combined

    def _inputs_first(self, free: Sequence[Operation]) -> list[Operation]:
        unseen, ordered = set(free), []
        pending = [(op, False) for op in reversed(free)]
        while pending:
            op, is_ready = pending.pop()
            if is_ready:
                ordered.append(op)
            elif op in unseen:
                unseen.remove(op)
                pending.append((op, True))
                pending += [(value.op, False) for value in self._edges.operands(op) if value.op]
        return ordered


def _inner_blocks_first(side: IndexedIR, free: Sequence[Operation]) -> list[Operation]:
    by_block: dict[Block | None, list[Operation]] = {}
    for block, ops in groupby(free, _BLOCK):
        by_block.setdefault(block, []).extend(ops)
    blocks = sorted(by_block, key=lambda block: -side.position[block.parent] if block and block.parent else 0)
    return list(chain.from_iterable(map(by_block.__getitem__, blocks)))
