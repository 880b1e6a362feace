"""Grows a pairing along the edges of both graphs, the likeliest pair first."""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from heapq import heappop, heappush

from irstep.compare.indexed_ir import ownerless_key
from irstep.compare.match.edges import Edges
from irstep.compare.match.pairing import Pairing, buckets
from irstep.compare.order import has_effects
from irstep.ir import Block, Operation, Value

_INPUTS_JUDGED = 8
_INPUTS_FOLLOWED = 64
_MOST_GUESSES = 16


class _Grade(IntEnum):
    """How well two ops agree, from best to worst."""

    SAME_HASH = 0
    SAME = 1
    """The same signature, on inputs that are partners or look alike."""
    OTHER_SIGNATURE = 2
    SOME_OTHER_INPUTS = 3
    OTHER_INPUTS = 4
    OTHER_SIGNATURE_AND_SOME_INPUTS = 5


class Confidence(IntEnum):
    """How strong the evidence for a pair is, from strongest to weakest."""

    CERTAIN = 0
    """Ops whose inputs all agree."""
    LIKELY = 1
    """The only neighbour that fits, though some of its inputs differ."""
    INDIRECT = 2
    """Ops for which equal contents are the only evidence."""
    GUESS = 3
    """One of several neighbours that fit equally well."""


class Propagator:
    """Neighbours of partners are offered as partners, and graded by how well their own inputs agree."""

    def __init__(self, pairing: Pairing, names_differ: Callable[[Operation, Operation], bool]) -> None:
        self.hashes: Mapping[Operation, int] = {}
        self.edges = Edges()
        self.threshold = Confidence.CERTAIN
        self._pairing = pairing
        self._names_differ = names_differ
        self._offers: list[tuple[int, int, int, int]] = []

    def offer_around(self, free: Iterable[Operation]) -> None:
        """Start from each paired neighbour of these new ops."""
        old_of = self._pairing.old_of
        values: dict[Value, None] = {}
        users: dict[Operation, None] = {}
        for op in free:
            values.update(dict.fromkeys((*self.edges.operands(op, _INPUTS_FOLLOWED), *op.links)))
            for result in op.results:
                users.update((user, None) for user, _ in self.edges.uses(result))
            if op.next is None and op.block in old_of:
                self._offer_ends(old_of[op.block], op)
            for block in op.blocks if op.regions else ():
                for inner in block:
                    if inner in old_of:
                        self._offer(old_of[inner].parent, op, Confidence.INDIRECT)
        for value in values:
            if value in old_of:
                self._offer_users(old_of[value], value)
        for user in users:
            if user in old_of:
                self._offer_inputs(old_of[user], user)

    def accept(self, old: Operation, new: Operation) -> None:
        """Pair two ops, and offer their neighbours."""
        self._pairing.pair_ops(old, new)
        self.offer_neighbours(old, new)

    def offer_neighbours(self, old: Operation, new: Operation) -> None:
        pairing = self._pairing
        self._offer_inputs(old, new)
        values = list(new.results)
        for block in new.blocks if new.regions else ():
            if block in pairing.old_of:
                values += block.arguments
                self._offer_ends(pairing.old_of[block], block.last)
        for value in values:
            if value in pairing.old_of:
                self._offer_users(pairing.old_of[value], value)
        if new.block not in pairing.old_of:
            self._offer(old.parent, new.parent, Confidence.INDIRECT)

    def run(self) -> None:
        """Accept the best offer, again and again, until none meets the threshold."""
        pairing, offers = self._pairing, self._offers
        while offers and offers[0][0] <= self.threshold:
            confidence, grade, new_position, old_position = heappop(offers)
            old, new = pairing.old.ops[old_position], pairing.new.ops[abs(new_position)]
            if pairing.are_free(old, new):
                if grade == _Grade.SAME_HASH or ((now := self._grade(old, new)) is not None and now <= grade):
                    self.accept(old, new)
                else:
                    self._offer(old, new, confidence)

    def _offer(self, old: Operation | None, new: Operation | None, confidence: int = Confidence.CERTAIN) -> None:
        pairing = self._pairing
        if old and new and old.name == new.name and pairing.are_free(old, new):
            transparent = self.edges.transparent_ops
            if old in transparent or new in transparent or old not in pairing.old.position:
                return
            grade = self._grade(old, new)
            if grade is not None:
                if new.next is None and pairing.old_of.get(new.block) is not old.block and new.meaning.terminator:
                    confidence = max(confidence, Confidence.INDIRECT)
                if grade > _Grade.SAME or has_effects(new):  # effects wait for their alignment
                    confidence = max(confidence, Confidence.LIKELY)
                # Equal hashes go last op first, so that users are paired before their inputs. Of duplicates,
                # the first survives.
                position = pairing.new.position[new] * (1 if grade else -1)
                heappush(self._offers, (confidence, grade, position, pairing.old.position[old]))

    def _offer_ends(self, old: Block, new: Operation | None) -> None:
        if new and new.meaning.terminator:
            self._offer(old.last, new)

    def _offer_inputs(self, old: Operation, new: Operation) -> None:
        pairing = self._pairing
        for olds, news in ((self.edges.operands(old), self.edges.operands(new)), (old.links, new.links)):
            if len(olds) != len(news):
                self._offer_among(*([op for value in values if (op := value.op)] for values in (olds, news)))
                continue
            for was, now in zip(olds, news, strict=True):
                if now.owner is None or not pairing.are_free(was, now):
                    continue
                if isinstance(was.owner, Operation) and isinstance(now.owner, Operation):
                    self._offer(was.owner, now.owner)
                elif isinstance(now.owner, Block) and pairing.old_of.get(now.owner, now) is was.owner:
                    pairing.pair(was, now)
                    self._offer_users(was, now)

    def _offer_users(self, old: Value, new: Value) -> None:
        old_of, new_of, compared = self._pairing.old_of, self._pairing.new_of, self._pairing.old.position
        slots: dict[tuple[str, int], tuple[list[Operation], list[Operation]]] = {}
        for user, index in self.edges.uses(new):
            if user not in old_of:
                slots.setdefault((user.name, min(index, _INPUTS_JUDGED)), ([], []))[1].append(user)
        for user, index in self.edges.uses(old) if slots else ():
            if user not in new_of and user in compared and (slot := slots.get((user.name, min(index, _INPUTS_JUDGED)))):
                slot[0].append(user)
        for olds, news in slots.values():
            if len(olds) == len(news) == 1:
                self._offer(olds[0], news[0])
            elif olds:
                self._offer_among(olds, news)

    def _offer_among(self, olds: list[Operation], news: list[Operation]) -> None:
        pairing = self._pairing
        signatures = pairing.old.signatures.__getitem__, pairing.new.signatures.__getitem__
        for same_old, same_new in buckets(pairing.free_old(olds), pairing.free_new(news), *signatures):
            choices = len(same_old) * len(same_new)
            if choices == 1 or (self.threshold is Confidence.GUESS and choices <= _MOST_GUESSES):
                for old in same_old:
                    for new in same_new:
                        self._offer(old, new, Confidence.GUESS if choices > 1 else Confidence.CERTAIN)

    def _grade(self, old: Operation, new: Operation) -> _Grade | None:
        pairing = self._pairing
        if self.hashes.get(old, old) == self.hashes.get(new):
            return _Grade.SAME_HASH
        same = pairing.old.signatures[old] == pairing.new.signatures[new]
        olds, news = ([*self.edges.operands(op, _INPUTS_JUDGED), *op.links[:_INPUTS_JUDGED]] for op in (old, new))
        agreeing = sum(map(self._agree, olds, news))
        if agreeing == len(olds) == len(news):
            # A constant with another value is another constant.
            return _Grade.SAME if same else _Grade.OTHER_SIGNATURE if news or new.regions else None
        if self._names_differ(old, new):
            return None
        if same:
            same_kinds = all((was.owner is None) == (now.owner is None) for was, now in zip(olds, news, strict=False))
            return _Grade.SOME_OTHER_INPUTS if agreeing and same_kinds else _Grade.OTHER_INPUTS
        return _Grade.OTHER_SIGNATURE_AND_SOME_INPUTS if agreeing or len(olds) != len(news) else None

    def _agree(self, old: Value, new: Value) -> bool:
        partner = self._pairing.old_of.get(new)
        if partner is not None or old in self._pairing.new_of or old.kind is not new.kind:
            return partner is old
        if isinstance(old.owner, Operation) and isinstance(new.owner, Operation):
            return old.owner.name == new.owner.name
        return ownerless_key(old) == ownerless_key(new)
