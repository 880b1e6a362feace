"""Hashes of the structure around ops that have no partner yet. Equal structure gives equal hashes on both sides."""

from collections.abc import Mapping, Sequence
from typing import Any

from irstep.compare.snapshot import Snapshot, spelling
from irstep.ir import Block, Operation


def shapes_of(side: Snapshot, free: Sequence[Operation], anchors: Mapping[Any, int]) -> dict[Operation, int]:
    """Each op with all that it is computed from inside its block, and all that it contains.

    `anchors` numbers the nodes that have a partner, at which the hash stops.
    """
    by_block: dict[Block | None, list[Operation]] = {}
    for op in free:
        by_block.setdefault(op.block, []).append(op)
    shapes: dict[Operation, int] = {}
    signatures = side.signatures
    for block in sorted(by_block, key=lambda block: -side.position[block.parent] if block and block.parent else 0):
        for op in by_block[block]:
            parts: list[object] = [signatures[op]]
            for value in (*op.operands, *op.links) if op.links else op.operands:
                owner = value.owner
                if owner is None:
                    parts.append(spelling(value))
                elif value in anchors:
                    parts.append(anchors[value])
                elif isinstance(owner, Block):
                    parts.append((value.index, value.type))
                elif owner.block is block and owner in shapes:
                    parts.append((value.index, shapes[owner]))
                else:
                    parts.append((value.index, owner.name))
            if op.regions:
                parts += [sum(shapes.get(inner) or anchors.get(inner, 0) for inner in body) for body in op.blocks]
            shapes[op] = hash(tuple(parts))
    return shapes


def fates_of(
    free: Sequence[Operation], shapes: Mapping[Operation, int], anchors: Mapping[Any, int]
) -> dict[Operation, int]:
    """Each op's shape, with all that is computed from it."""
    fates: dict[Operation, int] = {}
    for op in reversed(free):
        uses = (
            hash((anchors.get(user), fates.get(user) if user.block is op.block else user.name, index, result.index))
            for result in op.results
            for user, index in result.use_set
        )
        fates[op] = hash((shapes[op], sum(uses)))
    return fates
