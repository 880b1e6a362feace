"""Tracks which ops with side effects must run before each op. An update costs time in proportion to the change.

Each op has a bit set. An update recomputes the sets of the ops that were touched, and goes on to their users only
while a set differs, which for a sound rewrite ends at the next state or two.
"""

from collections.abc import Collection, Iterable
from heapq import heapify, heappop, heappush
from typing import NamedTuple

from irstep.formats.mindspore.checks.accesses import Variable, VariableAccesses
from irstep.ir import Operation, Value

MOST_EFFECTS = 50_000
"""The sets of a chain take memory by the square of its effects."""

_DEEPEST_CLOSURE = 1_000
_PART = 48


class TrackedEffect(NamedTuple):
    """An op with side effects: its number in the table, what it accesses, and what identifies it."""

    number: int
    accesses: VariableAccesses
    operator: str
    name: str | None
    graph: Operation | None

    def describes(self, op: Operation) -> bool:
        """Whether the op still has the operator, name and graph that it had."""
        return op.alive and self[2:] == _identity(op)


class EarlierEffect(NamedTuple):
    """An effect as it was before a rewrite. The op that replaces it must keep its order."""

    op: Operation
    effect: TrackedEffect
    leading: int


class EffectTable:
    """The ops with side effects, and for each op the set of those that must run before it."""

    def __init__(self) -> None:
        self.effects: dict[Operation, TrackedEffect] = {}
        self._by_number: list[Operation] = []
        self._live = 0
        self._writers: dict[Variable, int] = {}
        self._readers: dict[Variable, int] = {}
        self._leading_to: dict[Operation | None, int] = {}
        self._parts: dict[Operation, dict[int, int]] = {}
        """For an op with very many operands, the set of each batch of them that has not changed."""

    def add(self, op: Operation, accesses: VariableAccesses, past: EarlierEffect | None = None) -> None:
        if len(self.effects) < MOST_EFFECTS:
            number = past.effect.number if past else len(self._by_number)
            self._by_number[number : number + 1] = [op]
            self._leading_to[op] = past.leading if past else 0
            self.effects[op] = effect = TrackedEffect(number, accesses, *_identity(op))
            self._toggle(effect)

    def remove(self, op: Operation) -> EarlierEffect | None:
        leading, effect = self._leading_to.pop(op, 0), self.effects.pop(op, None)
        if effect is None:
            return None
        self._toggle(effect)
        return EarlierEffect(op, effect, leading)

    def latest_first(self, bits: int) -> Iterable[Operation]:
        while bits:
            number = bits.bit_length() - 1
            bits ^= 1 << number
            yield self._by_number[number]

    def update(
        self, rebuilt: Collection[Operation], rewired: Collection[tuple[Operation, int]] = ()
    ) -> list[tuple[Operation, int]]:
        """Update the table. Returns each effect that no longer comes after conflicting ones, with the set of those."""
        for op in rebuilt:
            self._parts.pop(op, None)
        self._forget_parts(rewired)
        ops = {*rebuilt, *(op for op, _ in rewired)}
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
            now = self._through_inputs(op) | 1 << effect.number if effect else self._through_inputs(op)
            if now == was:
                continue
            leading_to[op] = now
            if effect:
                had.setdefault(op, was)
            if (now ^ was) & self._live:
                uses = [use for result in op.results for use in result.use_set]
                self._forget_parts(uses)
                for user, _ in uses:
                    if user.block is not op.block:
                        elsewhere.add(user)
                    elif user not in queued and user.position() > position:
                        queued.add(user)
                        heappush(pending, (user.position(), user.id, user))
        return elsewhere

    def _through_inputs(self, op: Operation) -> int:
        if len(op.operands) <= _PART:
            return self._through(op.inputs)
        parts, found = self._parts.setdefault(op, {}), self._through(op.links)
        for number, start in enumerate(range(0, len(op.operands), _PART)):
            if number not in parts:
                parts[number] = self._through(op.operands[start : start + _PART])
            found |= parts[number]
        return found

    def _through(self, values: Iterable[Value]) -> int:
        found = 0
        for value in values:
            if more := self._leading_to.get(value.op):
                both = found | more
                found = more if both == more else both  # equal sets share one number, which keeps memory down
        return found

    def _forget_parts(self, uses: Iterable[tuple[Operation, int]]) -> None:
        for user, index in uses:
            if user in self._parts:
                self._parts[user].pop(index // _PART, None)

    def _toggle(self, effect: TrackedEffect) -> None:
        bit = 1 << effect.number
        self._live ^= bit
        for masks, storages in ((self._writers, effect.accesses.writes), (self._readers, effect.accesses.reads)):
            for storage in storages:
                masks[storage] = masks.get(storage, 0) ^ bit

    def _conflicts(self, accesses: VariableAccesses) -> int:
        mask = 0
        for storage in accesses.writes:
            mask |= self._writers.get(storage, 0) | self._readers.get(storage, 0)
        for storage in accesses.reads:
            mask |= self._writers.get(storage, 0)
        return mask


def _identity(op: Operation) -> tuple[str, str | None, Operation | None]:
    return op.name, op.module.format.stable_name(op), op.parent
