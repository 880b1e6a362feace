"""Hashes of the structure around ops that have no partner yet. Equal structure gives equal hashes on both sides."""

from collections.abc import Mapping, Sequence
from typing import Any

from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.edges import Wiring
from irstep.ir import Block, Operation


class Shapes:
    """The hashes stop at `anchors`, which numbers the nodes that have a partner.

    They stop at the edge of a block too, so that the order of functions does not count, unless calls are opened.
    """

    def __init__(self, wiring: Wiring, anchors: Mapping[Any, int]) -> None:
        self.of: dict[Operation, int] = {}
        """Each op with all that it is computed from, and all that it contains."""
        self._wiring = wiring
        self._anchors = anchors
        self._crosses_blocks = bool(wiring.plumbing)

    def add(self, side: IndexedIR, free: Sequence[Operation]) -> None:
        shapes, anchors, signatures, operands = self.of, self._anchors, side.signatures, self._wiring.operands
        for op in self._inputs_first(free) if self._crosses_blocks else _inner_blocks_first(side, free):
            parts: list[object] = [signatures[op]]
            for value in (*operands(op), *op.links) if op.links else operands(op):
                owner = value.owner
                if owner is None:
                    parts.append(ownerless_key(value))
                elif value in anchors:
                    parts.append(anchors[value])
                elif isinstance(owner, Block):
                    parts.append((value.index, value.type))
                elif owner in shapes and (owner.block is op.block or self._crosses_blocks):
                    parts.append((value.index, shapes[owner]))
                else:
                    parts.append((value.index, owner.name))
            if op.regions and not self._crosses_blocks:
                parts += [sum(shapes.get(inner) or anchors.get(inner, 0) for inner in body) for body in op.blocks]
            shapes[op] = hash(tuple(parts))

    def fates(self) -> dict[Operation, int]:
        """Each op's shape, with all that is computed from it."""
        fates: dict[Operation, int] = {}
        for op, shape in reversed(self.of.items()):
            total = 0
            for result in op.results:
                for user, index in self._wiring.uses(result):
                    fate = fates.get(user) if user.block is op.block or self._crosses_blocks else user.name
                    total += hash((self._anchors.get(user), fate, index, result.index))
            fates[op] = hash((shape, total))
        return fates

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
                pending += [(value.op, False) for value in self._wiring.operands(op) if value.op]
        return ordered


def _inner_blocks_first(side: IndexedIR, free: Sequence[Operation]) -> list[Operation]:
    by_block: dict[Block | None, list[Operation]] = {}
    for op in free:
        by_block.setdefault(op.block, []).append(op)
    blocks = sorted(by_block, key=lambda block: -side.position[block.parent] if block and block.parent else 0)
    return [op for block in blocks for op in by_block[block]]
