"""Where in a graph a step or a pass made its changes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from heapq import nsmallest
from itertools import islice

from irstep.analysis.layers import Layer
from irstep.analysis.layers.dataflow import Dataflow
from irstep.analysis.layers.following import followed_layers
from irstep.analysis.layers.paths import WrittenNames
from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.picture.content.marks import Marks

_MOST_VISITED = 200
_MOST_LEADS = 6


def changes_of_pass(cursor: Cursor) -> dict[Operation, str]:
    """The ops that the current pass has created, changed or replaced so far."""
    record, status = cursor.current_pass, dict[int, str]()
    for number in range(record.steps.start, min(cursor.number + 1, record.steps.stop)) if record else ():
        change = cursor.trace.change(number)
        status.update({id: "changed" for id in change.changed if id not in status})
        status.update(dict.fromkeys(change.created, "created"))
        for id in change.erased:
            if status.pop(id, "") != "created":
                status[id] = "replaced"
    return {cursor.module.op(id): word for id, word in status.items()}


def changes_of_step(marks: Marks, flow: Dataflow) -> PlacedChanges:
    words = {op: "sought" if op in marks.centre else "matched" for op in marks.marked}
    return PlacedChanges(flow, words | marks.status, marks)


def lead_ops(graph: Operation, marks: Marks) -> list[Operation]:
    """The ops that a step is about, its root first. For one that is erased, the op that is nearest to where it was."""
    others = (op for op in marks.marked if op not in marks.centre)
    named = [*filter(None, [marks.leading_op()]), *islice(marks.subjects, _MOST_LEADS)]
    named = named or nsmallest(1, others, key=lambda op: (not op.operands, not op.alive))
    leads = []
    for op in dict.fromkeys(named):
        if op.alive and not op.meaning.function:
            leads.append(op)
            continue
        flow = followed_layers(op.parent if op.parent and op.parent.alive and not op.meaning.function else graph).flow
        if (number := PlacedChanges(flow, {}, marks).number_of(op)) is not None:
            leads.append(flow.ops[number])
    return leads


class PlacedChanges:
    """Changed ops, each at the op of a graph that includes it, calls it or is nearest to where it was."""

    def __init__(self, flow: Dataflow, status: Mapping[Operation, str], marks: Marks | None = None):
        """`marks` knows the ops that used an erased op."""
        self._flow, self._marks = flow, marks
        self._names = WrittenNames.of(flow.graph.module)
        self._through: dict[Operation, int | None] = {}
        """For each op that holds changed ones in another graph, where they all go."""
        self.numbers = {op: number for op in status if (number := self.number_of(op)) is not None}
        self._at: dict[int, list[str]] = {}
        for op, number in self.numbers.items():
            self._at.setdefault(number, []).append(status[op])

    def within(self, layer: Layer) -> Counter[str]:
        """How many ops of a layer have each status."""
        return Counter([word for number in self._at.keys() & layer.member_set for word in self._at[number]])

    def number_of(self, op: Operation) -> int | None:
        if (number := self._flow.numbers.get(op)) is not None:
            return number
        holder = op.parent
        if holder is None or holder is self._flow.graph or op.regions:
            return self._nearest(op)
        if holder not in self._through:
            self._through[holder] = self._nearest(holder)
        return None if (number := self._through[holder]) is None else self._in_own_layer(op, number)

    def _nearest(self, op: Operation) -> int | None:
        near, seen = [op], {op}
        for other in near:
            if other.alive and (number := self._flow.number_of(other)) is not None:
                return self._in_own_layer(op, number)
            if len(near) < _MOST_VISITED:
                new = [found for found in dict.fromkeys(self._neighbours(other)) if found not in seen]
                seen.update(new)
                near += new
        is_from_here = not op.alive and op.parent is self._flow.graph and self._flow.numbers
        return self._in_own_layer(op, next(iter(self._flow.numbers.values()))) if is_from_here else None

    def _neighbours(self, op: Operation) -> Iterable[Operation]:
        if op.regions and op.meaning.function:
            return [*op.users, *self._former_users(op)]
        if op.alive or op.parent is not self._flow.graph:
            return [op.parent] if op.parent else []
        sources = [value.op for value in op.operands if value.op and value.op.operands]
        return [*self._former_users(op), *sources] or filter(None, (op.next, op.previous))

    def _former_users(self, op: Operation) -> list[Operation]:
        is_known = self._marks and not op.alive and op in self._marks.marked
        return sorted(self._marks.users(op.results), key=lambda user: user.id) if self._marks and is_known else []

    def _in_own_layer(self, op: Operation, neighbour: int) -> int:
        """For an erased op whose neighbour has another scope, an op that has the same."""
        names = self._names
        if op.alive or not (path := names.of_op(op))[0]:
            return neighbour
        if names.of_op(self._flow.ops[neighbour]) == path:
            return neighbour
        found = self._flow.last_written_as(path)
        return neighbour if found is None else found
