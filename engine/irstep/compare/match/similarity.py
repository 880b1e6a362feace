"""Scores how alike an old and a new op are, given the pairs that are made so far."""

from collections.abc import Sequence
from itertools import chain, islice
from operator import is_

from irstep.analysis.storage import accesses
from irstep.compare.indexed_ir import IndexedIR, OpCache, ownerless_key
from irstep.compare.match.pairing import Pairing
from irstep.compare.order import has_effects
from irstep.ir import Operation, Value

_NEIGHBOURS_JUDGED = 8


class Similarity:
    """Judges two ops of one operator. The weights were chosen on the development set of scripts/matcher-accuracy."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self.has_effects = OpCache(has_effects)
        self.storage = OpCache(lambda op: [*chain(*accesses(op))] if self.has_effects[op] else [])
        """The buffers that each op reads and writes, behind any views."""

    def is_possible(self, old: Operation, new: Operation) -> bool:
        """Whether the two could be one op, if their order in the text says so."""
        same = self._have_one_signature(old, new)
        effects = self.has_effects[old] or self.has_effects[new]
        if not (same or effects or new.operands or old.operands or new.regions):
            return False  # a constant with another value is another constant
        if new.regions and new.meaning.function:  # their order only tells apart those of one name in several modules
            return not new.meaning.pure and self._pairing.old.names[old] == self._pairing.new.names[new]
        if not new.results and new.next is None and self._has_left(old.parent, new.parent) and new.meaning.terminator:
            return False
        if self._has_moved(old, new):
            return (same and not new.operands) or self.is_supported(old, new)
        return (
            same or effects or self._have_one_content(old, new) or any((self._users(old, new), *self._inputs(old, new)))
        )

    def is_supported(self, old: Operation, new: Operation) -> bool:
        """Whether a paired input, a paired user or equal contents suggest that the two are one op."""
        return _share_input(self._pairing, old, new) or self._users(old, new) == 1 or self._have_one_content(old, new)

    def is_rebuilt(self, old: Operation, new: Operation) -> bool:
        """Whether the new op takes the old one's place at a user, and has one of its inputs."""
        return _share_input(self._pairing, old, new) and self._users(old, new) == 1

    def score(self, old: Operation, new: Operation) -> float:
        """A positive number that grows with the evidence. Ops with effects get the most, so that few are left out."""
        old_of, inputs, storage = self._pairing.old_of, self._inputs(old, new), self.storage[new]
        return (
            2
            + 12 * (self.has_effects[old] or self.has_effects[new])
            + 6 * (bool(storage) and list(map(old_of.get, storage)) == self.storage[old])
            + 6 * self._have_one_content(old, new)
            + 5 * (sum(inputs) / len(inputs) if inputs else 0.4)
            + 4 * self._users(old, new)
            + 3 * self._have_one_signature(old, new)
            + 2 * (old_of.get(new.block) is old.block)
            - self._has_moved(old, new)
            + (old.is_used == new.is_used)
            + 8 * (old.is_used or not new.is_used)  # a compiler erases an unused op rather than find a use for it
            + _have_one_operator(old.previous, new.previous)
            + _have_one_operator(old.next, new.next)
        )

    def _have_one_signature(self, old: Operation, new: Operation) -> bool:
        return self._pairing.old.signatures[old] == self._pairing.new.signatures[new]

    def _have_one_content(self, old: Operation, new: Operation) -> bool:
        return bool(new.regions) and self._pairing.old.contents[old] == self._pairing.new.contents[new]

    def _has_moved(self, old: Operation, new: Operation) -> bool:
        """Whether both blocks survive, and are not each other's partners."""
        block = self._pairing.old_of.get(new.block)
        return block is not old.block and block is not None and old.block in self._pairing.new_of

    def _has_left(self, old_parent: Operation | None, new_parent: Operation | None) -> bool:
        partner = self._pairing.old_of.get(new_parent)
        return partner is not old_parent and (partner is not None or old_parent in self._pairing.new_of)

    def _inputs(self, old: Operation, new: Operation) -> list[float]:
        return list(map(self._input, _first_inputs(old), _first_inputs(new)))

    def _input(self, old: Value, new: Value) -> float:
        """1 for partners, and less for unpaired values that may yet become partners."""
        pairing = self._pairing
        if not pairing.are_free(old, new):
            return pairing.old_of.get(new) is old
        was, now = old.owner, new.owner
        if isinstance(was, Operation) and isinstance(now, Operation):
            if was.name != now.name:
                return 0
            return 0.6 if _signature_or_content(pairing.old, was) == _signature_or_content(pairing.new, now) else 0.3
        return 0.6 * (old.kind is new.kind and old.index == new.index and ownerless_key(old) == ownerless_key(new))

    def _users(self, old: Operation, new: Operation) -> float:
        """1 if partners use the two in the same place, and less if unpaired ops of one operator do."""
        old_of, new_of, uses = self._pairing.old_of, self._pairing.new_of, _first_uses(new)
        for user, index in uses:
            was = old_of.get(user)
            if was and -len(was.links) <= index < len(was.operands) and was.input(index).owner is old:
                return 1
        places = {(user.name, index) for user, index in _first_uses(old) if user not in new_of}
        return 0.4 * any((user.name, index) in places for user, index in uses if user not in old_of)


def _share_input(pairing: Pairing, old: Operation, new: Operation) -> bool:
    return any(map(is_, map(pairing.old_of.get, _first_inputs(new)), _first_inputs(old)))


def _signature_or_content(side: IndexedIR, op: Operation) -> int:
    return side.contents[op] if op.regions and op.meaning.function else side.signatures[op]


def _have_one_operator(old: Operation | None, new: Operation | None) -> bool:
    return (old and old.name) == (new and new.name)


def _first_inputs(op: Operation) -> Sequence[Value]:
    return [*op.operands[:_NEIGHBOURS_JUDGED], *op.links[:_NEIGHBOURS_JUDGED]]


def _first_uses(op: Operation) -> list[tuple[Operation, int]]:
    return list(islice((use for result in op.results for use in result.use_set), _NEIGHBOURS_JUDGED))
