"""The ops of each graph that differ between two offsets of a trace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

from msgspec import Struct

from irstep.analysis.layers.costs import OpCosts
from irstep.ir import Block, Operation, Region, Value
from irstep.ir.edits import Insert, Move, Remove, SetField, SetInput, SetList
from irstep.trace import Cursor


class Touched(Struct):
    """Some ops that are, or were, directly in one graph."""

    edited: set[Operation] = set()
    """Those that came, left, moved or changed, and those that hold or call such an op."""
    rewired: set[Operation] = set()
    """Those that got other operands or links. They may be edited too."""

    def add(self, other: Touched) -> None:
        self.edited |= other.edited
        self.rewired |= other.rewired


def touched_since(cursor: Cursor, offset: int) -> dict[Operation, Touched]:
    """For each graph, what differs between the cursor and an earlier or later offset."""
    by_block = _by_block(cursor, *sorted((offset, cursor.offset)))
    for op in OpCosts.of(cursor.module).loops:  # a trip count may follow from any op before the loop
        by_block[op.block].edited.add(op)
    touched: defaultdict[Operation, Touched] = defaultdict(Touched)
    for block, ops in by_block.items():
        if block and block.parent:
            touched[block.parent].add(ops)
    pending = [*touched, *(op for ops in touched.values() for op in ops.edited if op.regions)]
    seen = set(pending)
    for holder in pending:
        touched.setdefault(holder, Touched())  # it may have other blocks
        for op in (holder, *(holder.users if holder.meaning.function else ())):
            if graph := op.parent:
                touched[graph].edited.add(op)
                if graph not in seen:
                    seen.add(graph)
                    pending.append(graph)
    return touched


def _by_block(cursor: Cursor, start: int, stop: int) -> defaultdict[Block | None, Touched]:
    nodes: Sequence[Any] = cursor.module.nodes
    by_block: defaultdict[Block | None, Touched] = defaultdict(Touched)
    others: list[Any] = []
    for edit in chain.from_iterable(cursor.trace.journal[start:stop]):
        if type(edit) is Remove or type(edit) is Insert:
            by_block[nodes[edit.block]].edited.add(nodes[edit.op])
        elif type(edit) is SetInput:
            by_block[nodes[edit.op].block].rewired.add(nodes[edit.op])
        elif type(edit) is Move:
            for block in (edit.old_block, edit.block):
                by_block[nodes[block]].edited.add(nodes[edit.op])
        elif type(edit) is SetList:
            others.append(nodes[edit.node])
        elif type(edit) is SetField and edit.field != "line":
            for node in map(nodes.__getitem__, edit.nodes):
                if type(node) is not Value:
                    others.append(node)
                elif edit.field == "type":
                    others += node.maker, *node.users
    for node in others:
        if op := node.parent if type(node) is Block else node.owner if type(node) is Region else node:
            by_block[op.block].edited.add(op)
    return by_block
