"""A graph's ops as numbers in topological order, with the edges between them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import compress, count
from typing import cast

from irstep.analysis.group_schedule import GroupSchedule
from irstep.analysis.layers.bodies import LARGE_BODY, Body, BodyReader
from irstep.analysis.layers.costs import OpCosts
from irstep.ir import Operation, Value
from irstep.ir.labels import Importance


class Dataflow:
    """The ops directly in a graph. Each one includes the ops in its regions, and the leaves that it uses first.

    A leaf is a parameter, a constant or a broadcast of a constant. As in the other pictures, it has no edges.
    """

    def __init__(self, graph: Operation) -> None:
        self.graph = graph
        self._costs: OpCosts | None = None
        self.ops: list[Operation] = []
        self.sources: list[list[int]] = []
        """For each op, the ops whose results it uses."""
        self.sizes: list[int] = []
        """For each op, how many ops it includes."""
        self.leaves: dict[int, list[Operation]] = {}
        self.numbers: dict[object, int] = {}
        """The number of each op but the leaves."""
        self.unused_leaves: set[int] = set()
        """The numbers of the leaves that no op uses, and so includes."""
        self.blocks = {block: at for at, block in enumerate(graph.blocks)}
        self.written: list[Hashable] = []
        """What each op's text says of its layer, once the layers are found; empty if none has a name."""
        self.origins: dict[int, int] = {}
        """The host of each op that has come or moved since the layers were found."""
        self.has_cycle = False
        self._format, self._kinds = graph.module.format, _LeafKinds()
        written = [op for block in self.blocks for op in block]
        ops = [op for op in written if op.results or not self._format.is_marker(op)]
        if not self._read(ops):
            self._read([ops[number] for number in topological(self._all_sources(ops))])
            self.sources = [self.sources_of(op) for op in self.ops]
            self.has_cycle = not is_topological(self.sources)
        self.names = [op.name for op in self.ops]
        uncounted = self._format.uncounted_operators
        may_hold_markers = len(ops) < len(written) and any(op.regions for op in ops)
        if may_hold_markers or graph.module.has_gaps or not uncounted.isdisjoint([op.name for op in ops]):
            for number, op in enumerate(self.ops):
                if op.regions or op.name in uncounted or number in self.leaves:
                    self.sizes[number] = self.size_of(number)

    def _read(self, ops: Sequence[Operation]) -> bool:
        """Number the ops in the given order, and return whether it is topological."""
        self.ops, self.sources, self.sizes, self.leaves, self.numbers = [], [], [], {}, {}
        numbers, kinds, leaves = self.numbers, self._kinds, self.leaves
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
        self.unused_leaves = set(range(len(numbers), len(numbers) + len(unclaimed)))
        for *others, op in unclaimed.values():
            self.leaves[len(numbers)] = others
            numbers[op] = len(numbers)
            self.ops.append(op)
            self.sources.append([])
            self.sizes.append(1 + len(others))
        return is_ordered

    def _all_sources(self, ops: Sequence[Operation]) -> list[set[int]]:
        numbers: dict[object, int] = {op: number for number, op in enumerate(ops)}
        return [{numbers[owner] for owner in owners_used_by(op) if owner in numbers} for op in ops]

    def sources_of(self, op: Operation) -> list[int]:
        return [self.numbers[owner] for owner in owners_used_by(op) if owner in self.numbers]

    def sources_among(self, members: Sequence[int]) -> Sequence[Sequence[int]]:
        """For each of some ops, the places among them of those that it uses."""
        if members == range(len(self.ops)):
            return self.sources
        places = {number: at for at, number in enumerate(members)}
        return [[places[source] for source in self.sources[n] if source in places] for n in members]

    def size_of(self, number: int) -> int:
        op = self.ops[number]
        inside = op.walk() if op.regions else (op,)
        return len(self._format.counted_among((*inside, *self.leaves.get(number, ()))))

    @cached_property
    def name_counts(self) -> Counter[str]:
        return Counter(self.names)

    @cached_property
    def bodies(self) -> dict[int, Body]:
        """The bodies of the ops that have links, or many ops in their regions."""
        read, sizes = BodyReader().of, self.sizes
        return {n: read(op) for n, op in enumerate(self.ops) if op.links or (op.regions and sizes[n] > LARGE_BODY)}

    def is_large(self, number: int) -> bool:
        return number in self.bodies and self.bodies[number].is_large

    @cached_property
    def product_types(self) -> dict[int, list[str | None]]:
        """The types of the operands of each matrix product and convolution."""
        importance = self._format.labels.importance
        heavy = {name for name in set(self.names) if importance(name) is Importance.MATRIX_PRODUCT}
        numbers = compress(count(), map(heavy.__contains__, self.names))
        return {number: [value.type for value in self.ops[number].operands] for number in numbers}

    @cached_property
    def carriers(self) -> dict[Operation, int]:
        """For each leaf (a parameter or constant), the number of the op that includes it."""
        return {leaf: number for number, leaves in self.leaves.items() for leaf in leaves}

    @cached_property
    def flops(self) -> list[int | None]:
        return self._each(self._count().flops)

    @cached_property
    def bytes(self) -> list[int | None]:
        return self._each(self._count().result_bytes)

    @cached_property
    def ids(self) -> list[tuple[int, ...]]:
        return list(map(self.ids_of, range(len(self.ops))))

    def ids_of(self, number: int) -> tuple[int, ...]:
        """The ids of an op, its leaves, and the ops in its regions unless they are a part of its operator."""
        op = self.ops[number]
        if not op.regions and number not in self.leaves:
            return (op.id,)
        inside = op.walk() if op.regions and not op.meaning.fusible else (op,)
        return tuple(sorted([each.id for each in (*inside, *self.leaves.get(number, ()))]))

    @property
    def has_outdated_costs(self) -> bool:
        """Whether a change has reached the costs of ops that it did not touch, through their inferred shapes."""
        return self._costs is not None and self._costs is not OpCosts.of(self.graph.module)

    def _count(self) -> OpCosts:
        self._costs = OpCosts.of(self.graph.module)
        return self._costs

    def _each(self, cost: Callable[[Operation], int | None]) -> list[int | None]:
        return [cost(op) if op in self.numbers else None for op in self.ops]

    def number_of(self, op: Operation) -> int | None:
        """The number of the op that is or includes this one; None if it is not in the graph."""
        if (outer := self.outermost(op)) is None:
            return None
        return self.numbers[outer] if outer in self.numbers else self.carriers.get(outer)

    def last_written_as(self, written: Hashable) -> int | None:
        """The number of the last live op whose text names its layer in this way; None if there is none."""
        return next((number for number in reversed(self.by_written.get(written, ())) if self._is_home(number)), None)

    @cached_property
    def by_written(self) -> dict[Hashable, list[int]]:
        found: dict[Hashable, list[int]] = {}
        for number, written in enumerate(self.written):
            found.setdefault(written, []).append(number)
        return found

    def outermost(self, op: Operation) -> Operation | None:
        """The op directly in the graph that is or holds this one."""
        return op if op.block in self.blocks else next((o for o in op.ancestors() if o.block in self.blocks), None)

    def _is_home(self, number: int) -> bool:
        """Whether an op is still in the layers that it was found in."""
        return self.ops[number] in self.numbers and number not in self.origins

    def keeps_any(self, numbers: Sequence[int]) -> bool:
        """Whether any op is in the layers that these were found in."""
        return any(map(self._is_home, numbers)) or not set(numbers).isdisjoint(self.origins.values())

    def in_running_order(self, members: Sequence[int]) -> Sequence[int]:
        """The members of a layer in topological order, and otherwise in that of the text."""
        return members


def is_topological(sources: Sequence[Iterable[int]]) -> bool:
    return all(source < at for at, own in enumerate(sources) for source in own)


def topological(sources: list[set[int]]) -> list[int]:
    parts = GroupSchedule(sources, dict.fromkeys(range(len(sources)), 0), 1).parts()[0]
    return [number for part in parts for number in part]


def with_dependencies(chosen: Sequence[bool], sources: Sequence[Sequence[int]]) -> list[bool]:
    """For each op in topological order, whether it is chosen or a chosen op depends on it."""
    feeds = list(chosen)
    for at in reversed(range(len(feeds))):
        if feeds[at]:
            for source in sources[at]:
                feeds[source] = True
    return feeds


def _add_captures(op: Operation, values: list[Value]) -> int:
    """Add the inputs of the ops in an op's regions to a list, and return the number of those ops."""
    total, pending = 0, [op]
    for outer in pending:
        for region in outer.regions:
            for block in region.blocks:
                inner = block.first
                while inner is not None:
                    total += 1
                    values += inner.operands
                    values += inner.links
                    if inner.regions:
                        pending.append(inner)
                    inner = inner.next
    return total


def owners_used_by(op: Operation) -> list[object]:
    """The ops and blocks that define what an op, or one inside it, uses."""
    values = op.operands
    if op.regions or op.links:
        _add_captures(op, values := op.inputs)
    owners: list[object] = []
    for value in values:
        if (owner := value.owner) is None:
            owners += [other.owner for other in value.candidates]
        elif owner is not op:
            owners.append(owner)
    return owners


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
