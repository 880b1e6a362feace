"""Pairs ops by their order in the text, which compilers keep for most of the ops that survive a pass.

The pairs that are already made, and in order, cut each function into gaps. Within a gap, the ops of the two sides are
aligned as two sequences: the order-preserving pairing with the highest total similarity wins.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import is_
from typing import NamedTuple

from irstep.analysis.storage import accesses
from irstep.compare.indexed_ir import IndexedIR, OpCache, ownerless_key
from irstep.compare.match.pairing import Pairing, buckets
from irstep.compare.order import has_effects, heaviest_rising, longest_rising
from irstep.ir import Operation, Value

_NEIGHBOURS_JUDGED = 8
_CANDIDATES_PER_GAP = 2_000
_CANDIDATES_PER_OP = 5
"""However large a gap is, each op is compared with this many, which keeps the time linear."""

_Gap = tuple[list[Operation], list[Operation]]


class _Similarity(NamedTuple):
    score: float
    is_supported: bool
    """Whether a paired neighbour or equal contents speak for the two, besides their order."""


class Aligner:
    """Proposes pairs for the unpaired ops of paired functions. It pairs nothing itself."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._bodies = OpCache(_body)
        self._function_around = OpCache(self._find_function)
        self._has_effects = OpCache(has_effects)
        self._storage = OpCache(lambda op: [*chain(*accesses(op))] if self._has_effects[op] else [])
        self._gap_of: dict[Operation, int] = {}

    def effects(self, free: Iterable[Operation]) -> list[tuple[Operation, Operation]]:
        """Pairs of ops with effects, by their order among each other. `free` lists the unpaired new ops."""
        pairs = []
        for olds, news in self._bodies_around(filter(self._has_effects.__getitem__, free)):
            self._gap_of = {op: id(gap) for gap in list(self._gaps(olds, news)) for side in gap for op in side}
            for gap in self._gaps(*([op for op in ops if self._has_effects[op]] for ops in (olds, news))):
                pairs += [(old, new) for old, new, _ in self._align(gap, lambda old, new: False)]
        self._gap_of = {}
        return pairs

    def moved_effects(self, free: Iterable[Operation]) -> list[tuple[Operation, Operation]]:
        """Pairs of the remaining ops of a function that do the same to the same storage, wherever they are."""
        pairing = self._pairing

        def old_key(op: Operation) -> Hashable:
            storage = self._storage[op]
            return (pairing.old.signatures[op], *storage) if storage else None

        def new_key(op: Operation) -> Hashable:
            return pairing.new.signatures[op], *map(pairing.old_of.get, self._storage[op])

        pairs: list[tuple[Operation, Operation]] = []
        for olds, news in self._bodies_around(filter(self._has_effects.__getitem__, free)):
            for same in buckets(pairing.free_old(olds), pairing.free_new(news), old_key, new_key):
                pairs += zip(*same, strict=False)
        return pairs

    def all_ops(
        self, free: Iterable[Operation], excludes: Callable[[Operation, Operation], bool], by_order_alone: bool
    ) -> list[tuple[Operation, Operation]]:
        """Pairs of any ops. Unless `by_order_alone`, only those that something besides their order speaks for."""
        return [
            (old, new)
            for bodies in self._bodies_around(free)
            for gap in self._gaps(*bodies)
            for old, new, is_supported in self._align(gap, excludes)
            if is_supported or by_order_alone
        ]

    def is_rebuilt(self, old: Operation, new: Operation) -> bool:
        """Whether the new op takes the old one's place at a user, and has one of its inputs."""
        has_input = any(map(is_, map(self._pairing.old_of.get, _first_inputs(new)), _first_inputs(old)))
        return has_input and self._user_similarity(old, new) == 1

    def _find_function(self, container: Operation) -> Operation:
        op = container
        while op.parent and op is not self._pairing.new.top and not op.meaning.function:
            op = op.parent
            if op in self._function_around:
                return self._function_around[op]
        return op

    def _bodies_around(self, free: Iterable[Operation]) -> Iterator[_Gap]:
        for function in dict.fromkeys(self._function_around[op.parent] for op in free if op.parent):
            if old := self._pairing.old_of.get(function):
                yield self._bodies[old], self._bodies[function]

    def _gaps(self, olds: list[Operation], news: list[Operation]) -> Iterator[_Gap]:
        """The unpaired ops between each two neighbouring pairs that are in order."""
        pairing = self._pairing
        old_of, new_of = pairing.old_of, pairing.new_of
        index = {op: number for number, op in enumerate(olds)}
        rank = {op: index[old] for op in news if (old := old_of.get(op)) in index}
        in_order = longest_rising(list(rank), rank)
        start, waiting = 0, []
        for op in news:
            if op in in_order:
                if waiting:
                    yield pairing.free_old(olds[start : rank[op]]), waiting
                    waiting = []
                start = rank[op] + 1
            elif op not in old_of:
                waiting.append(op)
        if waiting:
            yield [op for op in olds[start:] if op not in new_of], waiting

    def _align(
        self, gap: _Gap, excludes: Callable[[Operation, Operation], bool]
    ) -> list[tuple[Operation, Operation, bool]]:
        shared = {op.name for op in gap[0]} & {op.name for op in gap[1]}
        olds, news = ([op for op in ops if op.name in shared] for ops in gap)
        if [op.name for op in olds] == [op.name for op in news]:
            found = self._judge(zip(olds, news, strict=True), excludes)
            if len(found) == len(news):
                return [(old, new, similarity.is_supported) for old, new, similarity in found]
        found = self._judge(_candidates(olds, news), excludes)
        old_position, new_position = self._pairing.old.position, self._pairing.new.position
        points = [
            (old_position[old], new_position[new], similarity.score + 6 * self._share_storage(old, new))
            for old, new, similarity in found
        ]
        return [(old, new, alike.is_supported) for old, new, alike in map(found.__getitem__, heaviest_rising(points))]

    def _judge(
        self, candidates: Iterable[tuple[Operation, Operation]], excludes: Callable[[Operation, Operation], bool]
    ) -> list[tuple[Operation, Operation, _Similarity]]:
        allowed = ((old, new) for old, new in candidates if not excludes(old, new))
        return [(old, new, similarity) for old, new in allowed if (similarity := self._similarity(old, new))]

    def _share_storage(self, old: Operation, new: Operation) -> bool:
        storage = self._storage[new]
        return bool(storage) and list(map(self._pairing.old_of.get, storage)) == self._storage[old]

    def _similarity(self, old: Operation, new: Operation) -> _Similarity | None:
        """How alike two ops of one operator are; None if they cannot be the same op."""
        pairing = self._pairing
        same = pairing.old.signatures[old] == pairing.new.signatures[new]
        effects = self._has_effects[old] or self._has_effects[new]
        if not (same or effects or new.operands or old.operands or new.regions):
            return None  # a constant with another value is another constant
        if new.regions and new.meaning.function and not _are_namesakes(pairing, old, new):
            return None
        inputs = [self._input_similarity(*both) for both in zip(_first_inputs(old), _first_inputs(new), strict=False)]
        users = self._user_similarity(old, new)
        contents = bool(new.regions) and pairing.old.contents[old] == pairing.new.contents[new]
        is_supported = contents or users == 1 or 1 in inputs
        home = pairing.old_of.get(new.block)
        has_moved = home is not old.block and home is not None and old.block in pairing.new_of
        if has_moved and not (is_supported or (same and not inputs)):
            return None
        if not (same or effects or is_supported or users or any(inputs)):
            return None
        if not new.results and new.next is None and new.meaning.terminator and self._ends_another_op(old, new):
            return None
        score = 2 + 3 * same + 4 * users + 6 * contents + 2 * (home is old.block) - has_moved + 12 * effects
        score += 5 * sum(inputs) / len(inputs) if inputs else 2
        score += 2 * (self._gap_of.get(old, old) == self._gap_of.get(new))
        score += old.is_used == new.is_used
        return _Similarity(score, is_supported)

    def _ends_another_op(self, old: Operation, new: Operation) -> bool:
        owner = self._pairing.old_of.get(new.parent)
        return owner is not old.parent and (owner is not None or old.parent in self._pairing.new_of)

    def _input_similarity(self, old: Value, new: Value) -> float:
        """1 for partners, and less for unpaired values that may yet become partners."""
        pairing = self._pairing
        if not pairing.are_free(old, new):
            return float(pairing.old_of.get(new) is old)
        was, now = old.owner, new.owner
        if isinstance(was, Operation) and isinstance(now, Operation):
            if was.name != now.name:
                return 0
            old_signature, new_signature = _signature(pairing.old, was), _signature(pairing.new, now)
            return 0.6 if old_signature == new_signature else 0.3
        return 0.6 * (old.kind is new.kind and old.index == new.index and ownerless_key(old) == ownerless_key(new))

    def _user_similarity(self, old: Operation, new: Operation) -> float:
        """1 if partners use the two in the same place, and less if unpaired ops of one operator do."""
        old_of, new_of = self._pairing.old_of, self._pairing.new_of
        olds, news = _first_uses(old), _first_uses(new)
        for user, index in news:
            was = old_of.get(user)
            if was and -len(was.links) <= index < len(was.operands) and was.input(index).owner is old:
                return 1
        kinds = {(user.name, index) for user, index in olds if user not in new_of}
        return 0.4 * any((user.name, index) in kinds for user, index in news if user not in old_of)


def _signature(side: IndexedIR, op: Operation) -> int:
    return side.contents[op] if op.regions and op.meaning.function else side.signatures[op]


def _are_namesakes(pairing: Pairing, old: Operation, new: Operation) -> bool:
    """The order of functions means nothing, except among those of one name in several modules."""
    return not new.meaning.pure and pairing.old.names[old] == pairing.new.names[new]


def _first_inputs(op: Operation) -> Sequence[Value]:
    return [*op.operands[:_NEIGHBOURS_JUDGED], *op.links[:_NEIGHBOURS_JUDGED]]


def _first_uses(op: Operation) -> list[tuple[Operation, int]]:
    return list(islice((use for result in op.results for use in result.use_set), _NEIGHBOURS_JUDGED))


def _body(function: Operation) -> list[Operation]:
    """The ops inside a function or module in text order, without those inside inner functions."""
    ops = []
    pending = [block.first for block in reversed(function.blocks)]
    while pending:
        op = pending.pop()
        while op is not None:
            ops.append(op)
            if op.regions and not op.meaning.function:
                pending += [op.next, *(block.first for block in reversed(op.blocks))]
                break
            op = op.next
    return ops


def _candidates(olds: list[Operation], news: list[Operation]) -> Iterator[tuple[Operation, Operation]]:
    """The pairs of one operator; in a large gap, only those at about the same place among the ops of that operator."""
    reach = max(_CANDIDATES_PER_OP, _CANDIDATES_PER_GAP // len(news)) // 2
    for same_old, same_new in buckets(olds, news, lambda op: op.name, lambda op: op.name):
        for number, new in enumerate(same_new):
            middle = number * len(same_old) // len(same_new)
            for old in same_old[max(0, middle - reach) : middle + reach + 1]:
                yield old, new
