"""A graph's ops as numbers in topological order, with the edges between them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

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

    def _read(self, ops: Sequence[Operation]) -> bool:
        """Number the ops in the given order, and return whether it is topological."""
        self.ops, self.sources, self.sizes, self.leaves, self.numbers = [], [], [], {}, {}
        numbers, kinds = self.numbers, _LeafKinds()
        unclaimed: dict[object, list[Operation]] = {}
        constants: set[object] = set()
        unknown: set[object] = set()
        for op in ops:
            values: Sequence[Value] = op.operands
            size = 1
            if op.regions:
                inside = list(op.walk())
                values, size = [value for inner in inside for value in (*inner.operands, *inner.links)], len(inside)
            elif op.links:
                values = op.inputs
            elif not values:
                if (kind := kinds.of(op)) in ("constant", "parameter"):
                    unclaimed[op] = [op]
                    if kind == "constant":
                        constants.add(op)
                    continue
            elif len(values) == 1 and values[0].owner in constants and kinds.of(op) == "broadcast":
                unclaimed[op] = [*unclaimed.pop(values[0].owner, ()), op]
                continue
            number, sources = len(numbers), []
            for value in values:
                owner = value.owner
                if owner in numbers:
                    sources.append(numbers[owner])
                elif owner in unclaimed:
                    leaves = unclaimed.pop(owner)
                    self.leaves.setdefault(number, []).extend(leaves)
                    size += len(leaves)
                elif owner is None:
                    sources += [numbers[other.owner] for other in value.candidates if other.owner in numbers]
                else:
                    unknown.add(owner)
            numbers[op] = number
            self.ops.append(op)
            self.sources.append(sources)
            self.sizes.append(size)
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
        return Counter(op.name for op in self.ops)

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
