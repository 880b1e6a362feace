"""Pairs ops by their order in the text, which compilers keep for most of the ops that survive a pass.

The pairs that are already made, and in order, cut each function into gaps. Within a gap, the ops of the two sides are
aligned as two sequences: the order-preserving pairing with the highest total similarity wins.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import starmap

from irstep.compare.indexed_ir import OpCache
from irstep.compare.match.pairing import Pairing, buckets
from irstep.compare.match.similarity import Similarity
from irstep.compare.order import heaviest_increasing, longest_increasing
from irstep.ir import Operation

_CANDIDATES_PER_GAP = 2_000
_CANDIDATES_PER_OP = 5
"""However large a gap is, each op is compared with this many, which keeps the time linear."""
_SAME_PLACE_BONUS = 2

_Pair = tuple[Operation, Operation]
_Sequences = tuple[list[Operation], list[Operation]]
"""Some old ops and some new ones, each in text order."""


class Aligner:
    """Proposes pairs within paired functions. Each method takes the unpaired new ops, and pairs nothing itself."""

    def __init__(self, pairing: Pairing, names_differ: Callable[[Operation, Operation], bool]) -> None:
        self._pairing = pairing
        self._names_differ = names_differ
        self._similarity = Similarity(pairing)
        self._bodies = OpCache(self._list_body)
        self._function_around = OpCache(self._find_function)
        self._depth: dict[Operation | None, int] = {}

    def effects(self, free: Iterable[Operation]) -> list[_Pair]:
        """Pair the ops with effects by their order among each other, whatever their names."""
        has_effects, pairs = self._similarity.has_effects.__getitem__, []
        for olds, news in self._bodies_around(filter(has_effects, free)):
            gaps = enumerate(self._gaps(olds, news))
            gap_among_all_ops = {op: number for number, gap in gaps for ops in gap for op in ops}
            for gap in self._gaps([*filter(has_effects, olds)], [*filter(has_effects, news)]):
                pairs += self._align(gap, self._similarity.is_possible, gap_among_all_ops)
        return pairs

    def moved_effects(self, free: Iterable[Operation]) -> list[_Pair]:
        """Pair the ops of a function that do the same to the same storage, wherever they are."""
        pairing, similarity, old_key = self._pairing, self._similarity, self._effect_key

        def new_key(op: Operation) -> Hashable:
            return pairing.new.signatures[op], *map(pairing.old_of.get, (*similarity.storage[op], *op.links))

        pairs: list[_Pair] = []
        for olds, news in self._bodies_around(filter(similarity.has_effects.__getitem__, free)):
            for same in buckets(pairing.free_old(olds), pairing.free_new(news), old_key, new_key):
                pairs += zip(*same, strict=False)
        return pairs

    def equal_effects_in_place(self) -> list[_Pair]:
        """Better partners for ops with effects that are paired out of order: equal, unpaired ops in their place."""
        pairing, key = self._pairing, self._effect_key
        pairs: list[_Pair] = []
        if self._keeps_order():
            return pairs
        left: dict[Operation, set[Hashable]] = {}
        for op in pairing.free_old(pairing.old.ops):
            if op.parent and (found := key(op)) and (function := pairing.new_of.get(op.function)):
                left.setdefault(function, set()).add(found)
        for function, keys in left.items():
            news, old_of = self._bodies[function], pairing.old_of
            partners = {op: old for op in news if (old := old_of.get(op)) and key(old) in keys}
            doubted = set(partners.values())
            for olds, waiting in self._gaps(self._bodies[old_of[function]], news, partners) if partners else ():
                here = set(olds)
                misplaced = [op for op in waiting if op in partners and partners[op] not in here]
                twins = [op for op in olds if op not in doubted]
                for same in buckets(twins, misplaced, key, lambda op: key(pairing.old_of[op])):
                    pairs += (pair for pair in zip(*same, strict=False) if not self._names_differ(*pair))
        return pairs

    def _keeps_order(self) -> bool:
        """Whether all paired ops are in the same blocks and in the same order on both sides."""
        pairing, old_of = self._pairing, self._pairing.old_of
        news = list(filter(old_of.__contains__, pairing.new.ops))
        olds = list(map(old_of.__getitem__, news))
        in_order = olds == list(filter(pairing.new_of.__contains__, pairing.old.ops))
        return in_order and [old_of.get(op.block) for op in news] == [op.block for op in olds]

    def _effect_key(self, old: Operation) -> Hashable:
        """What an op of the old IR does, and to which storage; None if it has no effects."""
        if not self._similarity.has_effects[old] or old.regions or old.meaning.allocates:
            return None
        return self._pairing.old.signatures[old], *self._similarity.storage[old], *old.links

    def all_ops(self, free: Iterable[Operation], by_order_alone: bool) -> list[_Pair]:
        """Pair any ops. Unless `by_order_alone`, a paired neighbour or equal contents must support each pair."""
        similarity = self._similarity

        def allows(old: Operation, new: Operation) -> bool:
            if self._names_differ(old, new) and not (by_order_alone and similarity.is_rebuilt(old, new)):
                return False
            return similarity.is_possible(old, new)

        gaps = (gap for bodies in self._bodies_around(free) for gap in self._gaps(*bodies))
        pairs = (pair for gap in gaps for pair in self._align(gap, allows, {}))
        return [pair for pair in pairs if by_order_alone or similarity.is_supported(*pair)]

    def _bodies_around(self, free: Iterable[Operation]) -> Iterator[_Sequences]:
        for function in dict.fromkeys(self._function_around[op.parent] for op in free if op.parent):
            if old := self._pairing.old_of.get(function):
                yield self._bodies[old], self._bodies[function]

    def _find_function(self, container: Operation) -> Operation:
        op = container
        while op.parent and op is not self._pairing.new.top and not op.meaning.function:
            op = op.parent
            if op in self._function_around:
                return self._function_around[op]
        return op

    def _list_body(self, function: Operation) -> list[Operation]:
        """The ops inside a function or module in text order, without those inside inner functions."""
        ops = []
        pending = [(block.first, 0) for block in reversed(function.blocks)]
        while pending:
            op, depth = pending.pop()
            while op is not None:
                ops.append(op)
                self._depth[op] = depth
                if op.regions and not op.meaning.function:
                    pending += [(op.next, depth), *((block.first, depth + 1) for block in reversed(op.blocks))]
                    break
                op = op.next
        side = self._pairing.old if function.module is self._pairing.old.module else self._pairing.new
        return list(filter(side.position.__contains__, ops))  # a side may leave out ops that have not changed

    def _gaps(
        self, olds: list[Operation], news: list[Operation], doubted: Collection[Operation] = ()
    ) -> Iterator[_Sequences]:
        """The unpaired ops, and those of `doubted` pairs, between each two neighbouring pairs that are in order."""
        pairing = self._pairing
        old_of = pairing.old_of
        index = {op: number for number, op in enumerate(olds)}
        rank = {op: index[old] for op in news if (old := old_of.get(op)) in index and op not in doubted}

        def free(ops: list[Operation]) -> list[Operation]:
            return [op for op in ops if (new := pairing.new_of.get(op)) is None or new in doubted]

        in_order = longest_increasing(list(rank), rank)
        start = 0
        waiting: list[Operation] = []
        for op in news:
            if op in in_order:
                if waiting:
                    yield free(olds[start : rank[op]]), waiting
                    waiting = []
                start = rank[op] + 1
            elif op not in old_of or op in doubted:
                waiting.append(op)
        if waiting:
            yield free(olds[start:]), waiting

    def _align(
        self, gap: _Sequences, allows: Callable[[Operation, Operation], bool], places: dict[Operation, int]
    ) -> list[_Pair]:
        """The best pairs of a gap that keep the order. Ops with the same number in `places` are preferred."""
        shared = {op.name for op in gap[0]} & {op.name for op in gap[1]}
        olds, news = ([op for op in ops if op.name in shared] for ops in gap)
        if [op.name for op in olds] == [op.name for op in news]:
            pairs = list(zip(olds, news, strict=True))
            if all(starmap(allows, pairs)):
                return pairs
        old_position, new_position, depth = self._pairing.old.position, self._pairing.new.position, self._depth

        def point(old: Operation, new: Operation) -> tuple[int, int, float]:
            alike = (depth[old] == depth[new]) + (places.get(old, -1) == places.get(new))
            return old_position[old], new_position[new], self._similarity.score(old, new) + _SAME_PLACE_BONUS * alike

        pairs = [pair for pair in _candidates(olds, news) if allows(*pair)]
        return [pairs[index] for index in heaviest_increasing(list(starmap(point, pairs)))]


def _candidates(olds: list[Operation], news: list[Operation]) -> Iterator[_Pair]:
    """The pairs of one operator; in a large gap, only those at about the same place among the ops of that operator."""
    reach = max(_CANDIDATES_PER_OP, _CANDIDATES_PER_GAP // len(news)) // 2
    for same_old, same_new in buckets(olds, news, lambda op: op.name, lambda op: op.name):
        for number, new in enumerate(same_new):
            middle = number * len(same_old) // len(same_new)
            for old in same_old[max(0, middle - reach) : middle + reach + 1]:
                yield old, new
