"""Which effects lead to each op, kept up to date at a cost that follows the change.

Each op has a bit set. An update recomputes the sets of the ops that were touched, and goes on to their users only
while a set differs, which for a sound rewrite ends at the next state or two.
"""

from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from irstep.analysis.checks.accesses import Accesses, Storage
from irstep.ir import Operation

MOST_EFFECTS = 50_000
"""The sets of a chain take memory by the square of its effects."""

_DEEPEST_CLOSURE = 1_000


class Effect(NamedTuple):
    number: int
    accesses: Accesses
    operator: str
    name: str | None
    graph: Operation | None

    def describes(self, op: Operation) -> bool:
        """Whether the op still has the operator, name and graph that it had."""
        return op.alive and self[2:] == _identity(op)


class Past(NamedTuple):
    """What was known of an effect, which the op that takes its place is held to."""

    op: Operation
    effect: Effect
    leading: int


class EffectTable:
    def __init__(self) -> None:
        self.effects: dict[Operation, Effect] = {}
        self._by_number: list[Operation] = []
        self._live = 0
        self._writers: dict[Storage, int] = {}
        self._readers: dict[Storage, int] = {}
        self._leading_to: dict[Operation | None, int] = {}

    def add(self, op: Operation, accesses: Accesses, past: Past | None = None) -> None:
        if len(self.effects) < MOST_EFFECTS:
            number = past.effect.number if past else len(self._by_number)
            self._by_number[number : number + 1] = [op]
            self._leading_to[op] = past.leading if past else 0
            self.effects[op] = effect = Effect(number, accesses, *_identity(op))
            self._toggle(effect)

    def remove(self, op: Operation) -> Past | None:
        leading, effect = self._leading_to.pop(op, 0), self.effects.pop(op, None)
        if effect is None:
            return None
        self._toggle(effect)
        return Past(op, effect, leading)

    def latest_first(self, bits: int) -> Iterable[Operation]:
        while bits:
            number = bits.bit_length() - 1
            bits ^= 1 << number
            yield self._by_number[number]

    def update(self, ops: Iterable[Operation]) -> list[tuple[Operation, int]]:
        """Gives each effect that conflicting ones no longer lead to, with the set of those."""
        had: dict[Operation, int] = {}
        for _ in range(_DEEPEST_CLOSURE):
            if not (ops := self._update_in_graphs(ops, had)):
                break
        losses = ((op, was & ~self._leading_to[op] & self._live) for op, was in had.items())
        conflicts = ((op, lost & self._conflicts(self.effects[op].accesses)) for op, lost in losses if lost)
        return [(op, lost) for op, lost in conflicts if lost]

    def _update_in_graphs(self, ops: Iterable[Operation], had: dict[Operation, int]) -> set[Operation]:
        """Notes in `had` the old sets of effects, and gives the ops of other graphs that read a changed op."""
        leading_to, effects = self._leading_to, self.effects
        queued, elsewhere = set(ops), set()
        pending = [(op.position(), op.id, op) for op in queued]
        heapify(pending)
        while pending:
            position, _, op = heappop(pending)
            effect, was = effects.get(op), leading_to.get(op, 0)
            now = 1 << effect.number if effect else 0
            for value in op.inputs:
                if more := leading_to.get(value.op):
                    now = _union(now, more)
            if now == was:
                continue
            leading_to[op] = now
            if effect:
                had.setdefault(op, was)
            if (now ^ was) & self._live:
                for user in {user for result in op.results for user, _ in result.use_set}:
                    if user.block is not op.block:
                        elsewhere.add(user)
                    elif user not in queued and user.position() > position:
                        queued.add(user)
                        heappush(pending, (user.position(), user.id, user))
        return elsewhere

    def _toggle(self, effect: Effect) -> None:
        bit = 1 << effect.number
        self._live ^= bit
        for masks, storages in ((self._writers, effect.accesses.writes), (self._readers, effect.accesses.reads)):
            for storage in storages:
                masks[storage] = masks.get(storage, 0) ^ bit

    def _conflicts(self, accesses: Accesses) -> int:
        mask = 0
        for storage in accesses.writes:
            mask |= self._writers.get(storage, 0) | self._readers.get(storage, 0)
        for storage in accesses.reads:
            mask |= self._writers.get(storage, 0)
        return mask


def _identity(op: Operation) -> tuple[str, str | None, Operation | None]:
    return op.name, op.module.format.stable_name(op), op.parent


def _union(first: int, second: int) -> int:
    """Ops with equal sets share one number, which keeps memory down."""
    both = first | second
    return second if both == second else first if both == first else both
