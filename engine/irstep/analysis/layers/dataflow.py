"""A graph's ops as numbers in topological order, with the edges between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

from irstep.analysis.group_schedule import GroupSchedule
from irstep.ir import Operation, Value


class Dataflow:
    """The ops directly in a graph. Each one includes the ops in its regions, and the leaves that it uses first.

    A leaf is a parameter, a constant or a broadcast of a constant. As in the other pictures, it has no edges.
    """

    def __init__(self, graph: Operation) -> None:
        self.graph = graph
        self.ops: list[Operation] = []
        self.sources: list[list[int]] = []
        """For each op, the ops whose results it uses."""
        self.sizes: list[int] = []
        """For each op, how many ops it includes."""
        self.leaves: dict[int, list[Operation]] = {}
        self.numbers: dict[object, int] = {}
        """The number of each op but the leaves."""
        format = graph.module.format
        ops = [op for block in graph.blocks for op in block if op.results or not format.is_marker(op)]
        if not self._read(ops):
            order = GroupSchedule(self._all_sources(ops), dict.fromkeys(range(len(ops)), 0), 1).parts()[0]
            self._read([ops[number] for part in order for number in part])
            self.sources = [self._sources_of(op) for op in self.ops]
        if uncounted := format.layer_names.uncounted_operators:
            for number, op in enumerate(self.ops):
                inside = (*(op.walk() if op.regions else (op,)), *self.leaves.get(number, ()))
                self.sizes[number] = sum(each.name not in uncounted for each in inside)

    def _read(self, ops: Sequence[Operation]) -> bool:
        """Number the ops in the given order, and return whether it is topological."""
        self.ops, self.sources, self.sizes, self.leaves, self.numbers = [], [], [], {}, {}
        numbers, kinds, leaves = self.numbers, _LeafKinds(), self.leaves
        unclaimed: dict[object, list[Operation]] = {}
        constants: set[object] = set()
        unknown: set[object] = set()
        number_of, all_sources, sizes = numbers.get, self.sources, self.sizes  # this loop delays the first picture
        for op in ops:
            values: Sequence[Value] = op.operands
            size = 1
            if op.regions:
                values = op.inputs
                size += _add_captures(op, values)
            elif op.links:
                values = op.inputs
            elif not values:
                if (kind := kinds.of(op)) in ("constant", "parameter"):
                    unclaimed[op] = [op]
                    if kind == "constant":
                        constants.add(op)
                    continue
            elif (first := values[0].owner) in constants and len(values) == 1 and kinds.of(op) == "broadcast":
                unclaimed[op] = [*unclaimed.pop(first, ()), op]
                continue
            number, sources = len(sizes), []
            for value in values:
                owner = value.owner
                if (source := number_of(owner)) is not None:
                    sources.append(source)
                elif owner in unclaimed:
                    claimed = unclaimed.pop(owner)
                    leaves.setdefault(number, []).extend(claimed)
                    size += len(claimed)
                elif owner is None:
                    sources += [numbers[other.owner] for other in value.candidates if other.owner in numbers]
                else:
                    unknown.add(owner)
            numbers[op] = number
            all_sources.append(sources)
            sizes.append(size)
        self.ops = cast("list[Operation]", list(numbers))
        is_ordered = numbers.keys().isdisjoint(unknown)
        for *others, op in unclaimed.values():
            self.leaves[len(numbers)] = others
            numbers[op] = len(numbers)
            self.ops.append(op)
            self.sources.append([])
            self.sizes.append(1 + len(others))
        return is_ordered

    def _all_sources(self, ops: Sequence[Operation]) -> list[set[int]]:
        numbers: dict[object, int] = {op: number for number, op in enumerate(ops)}
        return [{numbers[owner] for owner in _owners(op) if owner in numbers} for op in ops]

    def _sources_of(self, op: Operation) -> list[int]:
        return [self.numbers[owner] for owner in _owners(op) if owner in self.numbers]

    @cached_property
    def name_counts(self) -> Counter[str]:
        return Counter([op.name for op in self.ops])

    @cached_property
    def _carriers(self) -> dict[Operation, int]:
        return {leaf: number for number, leaves in self.leaves.items() for leaf in leaves}

    def number_of(self, op: Operation) -> int | None:
        """The number of the op that is or includes this one; None if it is not in the graph."""
        for outer in (op, *op.ancestors()):
            if outer.parent is self.graph:
                return self.numbers[outer] if outer in self.numbers else self._carriers.get(outer)
        return None


def feeding(chosen: Sequence[bool], sources: Sequence[Sequence[int]]) -> list[bool]:
    """For each op in topological order, whether it is chosen or a chosen op depends on it."""
    feeds = list(chosen)
    for at in reversed(range(len(feeds))):
        if feeds[at]:
            for source in sources[at]:
                feeds[source] = True
    return feeds


def _add_captures(op: Operation, values: list[Value]) -> int:
    """Add the inputs of the ops in an op's regions to a list, and return the number of those ops."""
    count, pending = 0, [op]
    for outer in pending:
        for region in outer.regions:
            for block in region.blocks:
                inner = block.first
                while inner is not None:
                    count += 1
                    values += inner.operands
                    values += inner.links
                    if inner.regions:
                        pending.append(inner)
                    inner = inner.next
    return count


def _owners(op: Operation) -> Iterator[object]:
    return (value.owner for inner in op.walk() for value in inner.inputs if value.owner is not op)


class _LeafKinds:
    """What each operator is, as far as leaves care. It is cached by name, since large graphs have few operators."""

    def __init__(self) -> None:
        self._by_name: dict[str, str] = {}

    def of(self, op: Operation) -> str:
        if op.name not in self._by_name:
            meaning = op.meaning
            kind = "constant" if meaning.constant else "parameter" if meaning.parameter else meaning.fusible
            self._by_name[op.name] = kind or ""
        return self._by_name[op.name]
