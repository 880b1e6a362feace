"""Where in a graph a step or a pass made its changes."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from heapq import nsmallest
from itertools import groupby, islice
from operator import attrgetter

from irstep.analysis.layers import Layer
from irstep.analysis.layers.dataflow import Dataflow
from irstep.analysis.layers.following import followed_layers
from irstep.analysis.layers.paths import WrittenNames
from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.picture.content.marks import Marks

_MOST_LEADS = 6
_MOST_TRACED = 200
"""A step with more changes has its erased ops placed by their operands, which is quicker than finding their users."""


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
    words = dict.fromkeys(marks.marked, "matched") | {op: "sought" for op in marks.centre if op in marks.marked}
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
        self._flow, self._marks = flow, marks if marks and len(marks.status) <= _MOST_TRACED else None
        self._names = WrittenNames.of(flow.graph.module)
        self._reached: dict[Operation, int | None] = {}
        """Where the search from each op has led; None if no way leads into the graph."""
        self.beside: dict[Operation, int] = {}
        """The places of the graph's changed ops that have no number: erased ones, parameters and constants."""
        self._counts: defaultdict[str, Counter[int | None]] = defaultdict(Counter)
        for word, ops in groupby(status, status.__getitem__):
            self._counts[word].update(self._places(ops))

    def within(self, layer: Layer) -> Counter[str]:
        """How many ops of a layer have each status."""
        inside = ((word, counts, counts.keys() & layer.member_set) for word, counts in self._counts.items())
        return Counter({word: sum(map(counts.__getitem__, numbers)) for word, counts, numbers in inside if numbers})

    def _places(self, ops: Iterable[Operation]) -> list[int | None]:
        flow, places = self._flow, list[int | None]()
        for block, run in groupby(ops, attrgetter("block")):
            if block in flow.blocks:
                for op in run:
                    if (number := flow.numbers.get(op)) is None and (number := self.number_of(op)) is not None:
                        self.beside[op] = number
                    places.append(number)
            elif block and (holder := block.parent) and holder is not flow.graph and not self._marks:
                number = self._search(holder)
                places += [self._nearest(op) if op.regions else number for op in run]
            else:
                places += map(self.number_of, run)
        return places

    def number_of(self, op: Operation) -> int | None:
        flow = self._flow
        if op.block in flow.blocks:
            if op in flow.numbers:
                return flow.numbers[op]
            for value in () if op.alive or self._marks else reversed(op.operands):
                if value.owner in flow.numbers:
                    return self._in_own_layer(op, flow.numbers[value.owner])
            return self._nearest(op)
        if (holder := op.parent) is None or holder is flow.graph or op.regions:
            return self._nearest(op)
        number = self._search(holder)
        return self._in_own_layer(op, number) if number is not None and self._marks else number

    def _nearest(self, op: Operation) -> int | None:
        number = self._search(op)
        if number is None and not op.alive and op.parent is self._flow.graph:
            number = self._first_number
        return None if number is None else self._in_own_layer(op, number)

    @cached_property
    def _first_number(self) -> int | None:
        numbers = self._flow.numbers
        return numbers[min(numbers, key=attrgetter("id"))] if numbers else None

    def _search(self, start: Operation) -> int | None:
        """The number of the first op in the graph that a search among neighbours comes to."""
        reached = self._reached
        if start in reached:
            return reached[start]
        near, came_from = [start], {start: start}
        for op in near:
            if (number := reached.get(op, self._flow.number_of(op) if op.alive else None)) is not None:
                while op is not start:
                    reached[op := came_from[op]] = number
                return reached.setdefault(start, number)
            for other in () if op in reached else self._neighbours(op):
                if other not in came_from:
                    came_from[other] = op
                    near.append(other)
        reached.update(dict.fromkeys(near))
        return None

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
        if op.alive or not (written := names.in_own_text(op)) or not written.path:
            return neighbour
        if names.of_op(self._flow.ops[neighbour]) is written:
            return neighbour
        found = self._flow.last_written_as(written)
        return neighbour if found is None else found
