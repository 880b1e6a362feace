"""Prints any format, by joining the pieces of text that its reader left on the nodes."""

from __future__ import annotations

from collections.abc import Iterator

from irstep.ir.nodes import Block, Operation, Region


def pieces(top: Operation) -> Iterator[Operation | Block | Region]:
    """The nodes that hold the text of an op, in the order of that text. A region comes after its blocks."""
    pending: list[Operation | Block | Region | None] = [top]
    while pending:
        node = pending.pop()
        if node is None:
            continue
        yield node
        if isinstance(node, Operation):
            if node is not top:
                pending.append(node.next)
            for region in reversed(node.regions):
                pending.append(region)
                pending.extend(reversed(region.blocks))
        elif isinstance(node, Block):
            pending.append(node.first)


def print_op(top: Operation) -> str:
    """The op with everything inside it."""
    return "".join(map(top.module.format.fill, pieces(top)))
