"""Prints any format, by joining the pieces of text that its reader left on the nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from irstep.ir.nodes import Block, Operation, Region

if TYPE_CHECKING:
    from irstep.ir.rewriter import Rewriter

Piece: TypeAlias = Operation | Block | Region
"""A node that has text of its own."""


def pieces(top: Operation) -> Iterator[Operation | Block | Region]:
    """The nodes that hold the text of an op, in the order of that text. A region comes after its blocks."""
    pending: list[Operation | Block | Region | None] = [top]
    while pending:
        node = pending.pop()
        while type(node) is Operation and not node.regions and node is not top:  # most ops, without the stack
            yield node
            node = node.next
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


def indentation(text: str) -> str:
    """The blanks at the start of the text."""
    return text[: len(text) - len(text.lstrip(" \t"))]


def reindent(rewriter: Rewriter, ops: Sequence[Operation], old: str, new: str) -> None:
    """Shift the text of ops that have moved to another depth, with all that is inside them."""
    line_start = re.compile(rf'("(?:[^"\\]|\\[\s\S])*+")|^{re.escape(old)}(?=.)', re.MULTILINE)
    nodes = [node for op in ops for node in pieces(op)]
    rewriter.set_field("text", [(node, line_start.sub(lambda found: found[1] or new, node.text)) for node in nodes])
