"""The dependencies between the ops of a block: everything that makes one op wait for another."""

from collections.abc import Iterator, Sequence
from enum import IntFlag
from functools import reduce
from itertools import chain
from operator import or_

from irstep.analysis.nesting import AncestorIndex
from irstep.analysis.storage import Storage
from irstep.ir import Block, Kind, Module, Operation, Value


class OrderingEffect(IntFlag):
    """What keeps an op in order with other ops, though no value passes between them."""

    NONE = 0
    READS = 1
    WRITES = 2
    """Also input, output, and whatever an unknown op may do."""
    MAY_TRAP = 4
    MAY_NOT_RETURN = 8


class OpDependencies:
    """Finds the edges between ops. The module must not change meanwhile, except for its fused groups."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._semantics = module.format.semantics
        self._storage = Storage.of(module)
        self._effects: dict[Operation, OrderingEffect] = {}
        self._possible_users: dict[Value, list[Operation]] = {}
        for op in (module.op(problem.op) for problem in module.problems if problem.op is not None):
            for candidate in chain.from_iterable(value.candidates for value in op.inputs if op.alive):
                self._possible_users.setdefault(candidate, []).append(op)

    def is_ambiguous(self, op: Operation) -> bool:
        """Whether an ambiguous reference may name this op."""
        return any(result in self._possible_users for result in op.results)

    def edges(self, ops: Sequence[Operation]) -> Iterator[tuple[Operation, Operation]]:
        """The edges from some adjacent ops to the ops of their block that must come after them."""
        block = ops[0].block
        assert block is not None
        holders = AncestorIndex(block.region)
        for op in ops:
            for value in op.results:
                if value.kind is not Kind.SYMBOL:
                    yield from ((op, reader) for reader in self._readers(value, block, holders))
        if self._semantics.runs_in_text_order:
            yield from self._effect_order(ops)

    def effect(self, op: Operation) -> OrderingEffect:
        """The effects of the op and of the ops inside it."""
        if not op.regions:
            return self._own_effect(op)
        if op not in self._effects:
            for outer in reversed([inner for inner in op.walk() if inner.regions]):
                inside = (self.effect(inner) for block in outer.blocks for inner in block)
                is_function = outer.meaning.function
                self._effects[outer] = (
                    OrderingEffect.NONE if is_function else reduce(or_, inside, self._own_effect(outer))
                )
        return self._effects[op]

    def _own_effect(self, op: Operation) -> OrderingEffect:
        meaning, semantics = self._storage.meaning(op), self._semantics
        if semantics.may_not_return(op):
            return OrderingEffect.WRITES | OrderingEffect.MAY_NOT_RETURN
        if meaning.writes or meaning.io or not meaning.known:
            return OrderingEffect.WRITES
        if meaning.reads:
            return OrderingEffect.READS
        return OrderingEffect.MAY_TRAP if semantics.may_trap(op) else OrderingEffect.NONE

    def _readers(self, value: Value, block: Block, holders: AncestorIndex) -> Iterator[Operation]:
        """The ops of the block that use the value: themselves, in a region, or in a graph that they mention."""
        users = [*value.users, *self._possible_users.get(value, ())]
        seen = {block.parent}
        for user in users:
            holder = user if user.block is block else holders.of(user)
            if holder.block is block:
                yield holder
            elif holder not in seen and holder.meaning.function:
                seen.add(holder)
                users += holder.users

    def _effect_order(self, ops: Sequence[Operation]) -> Iterator[tuple[Operation, Operation]]:
        """The pairs of ops that effects keep in order.

        Writes keep their order with all reads and writes. An op that may trap stays after one that may guard it.
        """
        writer: Operation | None = None
        guard: Operation | None = None
        readers: list[Operation] = []
        for op in ops:
            effect = self.effect(op)
            if effect is OrderingEffect.NONE:
                continue
            if earlier := guard if effect is OrderingEffect.MAY_TRAP else writer:
                yield earlier, op
            if OrderingEffect.WRITES in effect:
                yield from ((reader, op) for reader in readers)
                writer, readers = op, []
                guard = op if OrderingEffect.MAY_NOT_RETURN in effect else guard
            elif OrderingEffect.READS in effect:
                readers.append(op)


def describe_edge(first: Operation, second: Operation) -> str | None:
    """Why `second` waits for `first`, unless `first` is simply its operand."""
    if any(value.op is first for value in second.operands):
        return None
    if any(value.op is first for value in second.links):
        return f"a control edge puts {second.label} after {first.label}"
    if any(second in user.ancestors() for user in first.users):
        return f"{second.label} reads {first.label} inside a region"
    if not first.module.format.semantics.runs_in_text_order:
        return f"{second.label} mentions a graph that reads {first.label} as a free variable"
    if OpDependencies(first.module).effect(second) is OrderingEffect.MAY_TRAP:
        return f"{second.label} may trap, so it stays after {first.label}, which may not return"
    return f"the order of effects keeps {second.label} after {first.label}"
