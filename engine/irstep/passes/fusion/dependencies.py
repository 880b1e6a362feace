"""All that makes one op of a block wait for another."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import chain

from irstep.analysis.nesting import Holders
from irstep.ir import Block, Kind, Module, Operation, Value


class Effect(IntEnum):
    NONE = 0
    READS = 1
    ANY = 2


class Dependencies:
    """Finds edges in a module that does not change meanwhile."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._effects: dict[Operation, Effect] = {}
        self._possible_users: dict[Value, list[Operation]] = {}
        for op in (module.op(problem.op) for problem in module.problems if problem.op is not None):
            for candidate in chain.from_iterable(value.candidates for value in op.inputs if op.alive):
                self._possible_users.setdefault(candidate, []).append(op)

    def is_ambiguous(self, op: Operation) -> bool:
        """Whether a reference that the text leaves open may mean this op."""
        return any(result in self._possible_users for result in op.results)

    def edges(self, ops: Sequence[Operation]) -> Iterator[tuple[Operation, Operation]]:
        """From the ops of a stretch of one block to those of the block that must come after them."""
        block = ops[0].block
        assert block is not None
        holders = Holders(block.region)
        for op in ops:
            for value in op.results:
                if value.kind is not Kind.SYMBOL:
                    yield from ((op, reader) for reader in self._readers(value, block, holders))
        # Where unused ops die, the graph is all there is: monads order the effects, and the listing does not.
        if not self._module.format.unused_ops_die:
            yield from self._effect_order(ops)

    def effect(self, op: Operation) -> Effect:
        """The strongest effect of the op and of those inside it."""
        if not op.regions:
            return _own_effect(op)
        if op not in self._effects:
            for outer in reversed([inner for inner in op.walk() if inner.regions]):
                inside = (self.effect(inner) for block in outer.blocks for inner in block)
                self._effects[outer] = Effect.NONE if outer.meaning.function else max([_own_effect(outer), *inside])
        return self._effects[op]

    def _readers(self, value: Value, block: Block, holders: Holders) -> Iterator[Operation]:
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
        writer: Operation | None = None
        readers: list[Operation] = []
        for op in ops:
            effect = self.effect(op)
            if effect is Effect.NONE:
                continue
            if writer is not None:
                yield writer, op
            if effect is Effect.ANY:
                yield from ((reader, op) for reader in readers)
                writer, readers = op, []
            else:
                readers.append(op)


def describe_edge(first: Operation, second: Operation) -> str | None:
    """Why `second` waits for `first`, unless it is plainly an operand."""
    if any(value.op is first for value in second.operands):
        return None
    if any(value.op is first for value in second.links):
        return f"a control edge puts {second.label} after {first.label}"
    if any(second in user.ancestors() for user in first.users):
        return f"{second.label} reads {first.label} inside a region"
    if first.module.format.unused_ops_die:
        return f"{second.label} mentions a graph that reads {first.label} as a free variable"
    return f"the order of effects keeps {second.label} after {first.label}"


def _own_effect(op: Operation) -> Effect:
    meaning = op.meaning
    if meaning.writes or meaning.io or not meaning.known:
        return Effect.ANY
    return Effect.READS if meaning.reads else Effect.NONE
