"""Pairs the nodes of two modules, in about linear time.

The strongest evidence goes first, since a wrong pair misleads its neighbours: stable names, unique structural hashes,
source locations, the order of the text, and last the neighbours of pairs whose inputs differ.
"""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import islice
from typing import Any

from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.alignment import Aligner
from irstep.compare.match.edges import Edges
from irstep.compare.match.hashing import StructuralHashes
from irstep.compare.match.names import Key, NameEvidence, name_and_signature, name_in_function
from irstep.compare.match.pairing import Pairing, buckets, unique_pairs
from irstep.compare.match.propagation import Confidence, Propagator
from irstep.compare.match.unchanged import pair_unchanged_ends, pair_unchanged_functions
from irstep.compare.order import has_effects
from irstep.ir import Operation

_MOST_ROUNDS = 3
_CONSTANTS_JUDGED = 8


def match(old: IndexedIR, new: IndexedIR, use_names: bool = True) -> Pairing:
    """Say which node of `old` is which node of `new`."""
    return _Matcher(old, new).run(use_names)


class _Matcher:
    """One run of the matcher, which tries its methods from the most reliable to the least."""

    def __init__(self, old: IndexedIR, new: IndexedIR) -> None:
        self._pairing = Pairing(old, new)
        self._names = NameEvidence(self._pairing)
        self._propagator = Propagator(self._pairing, self._names.tell_apart)
        self._aligner = Aligner(self._pairing, self._names.tell_apart)
        self._olds, self._news = old.ops, new.ops
        """The ops that may still get a partner, as of the last call of `_has_work`."""
        self._pairs_at_last_look = 0
        self._anchors: dict[Any, int] = {}
        self._edges = Edges()
        self._offered_in: tuple[Edges, bool] | None = None
        """The edges along which all neighbours of pairs have been offered, and whether guesses were among them."""
        self._hashes: StructuralHashes | None = None

    def run(self, use_names: bool) -> Pairing:
        names, pairing = self._names, self._pairing
        if use_names:
            names.pair_by_name(pair_unchanged_ends(pairing))
        pairing.uses_names = names.are_usable
        if not names.are_usable:
            self._seed(_public_function_name)
        if pairing.old.top.block is None:
            self._pair_outermost()
        if not names.are_reliable:
            pair_unchanged_functions(pairing)
        self._pair_along(Edges.through_calls)
        self._pair_by_structure()
        self._pair_along(Edges.through_calls)
        if not names.are_reliable:
            self._pair_along(Edges.through_copies)
        if names.are_usable:
            if names.contradicted:
                self._seed(name_in_function)
            self._seed(name_and_signature, lambda old, new: bool(new.operands))
        self._pair_in_order(by_order_alone=True)
        self._seed(self._container_in_block)
        self._propagator.threshold = Confidence.GUESS
        for _ in range(_MOST_ROUNDS):
            self._pair_by_hash()
            self._pair_equals_in_order()
            before = len(pairing.old_of)
            self._pair_remaining_blocks()
            if len(pairing.old_of) == before:
                break
        if self._has_work():
            self._accept(self._aligner.moved_effects(self._news))
        for old, new in self._aligner.equal_effects_in_place() if not names.are_reliable else ():
            pairing.unpair(pairing.old_of[new])
            pairing.pair_ops(old, new)
        containers = [op for op in pairing.new.ops if op.regions]
        for container in containers:
            self._prefer_outer_loop(container)
        self._unpair_stray_terminators(containers)
        return pairing

    def _pair_outermost(self) -> None:
        """Pair the modules around everything, or else the entry graphs, whatever they are called."""
        pairing = self._pairing
        old, new = pairing.old.module, pairing.new.module
        if old.body.first is old.body.last and new.body.first is new.body.last:
            tops = old.body.first, new.body.first
        elif self._has_work() and old.format.functions(old) and new.format.functions(new):
            tops = old.format.entry(old), new.format.entry(new)
        else:
            return
        if tops[0] and tops[1] and tops[0].name == tops[1].name and pairing.are_free(tops[0], tops[1]):
            pairing.pair_ops(tops[0], tops[1])

    def _pair_along(self, find_edges: Callable[[Pairing], Edges]) -> None:
        """Pair by structure with some ops looked through, if there are any such ops."""
        if self._has_work() and (edges := find_edges(self._pairing)).transparent_ops:
            self._follow(edges)
            self._pair_by_structure()
            self._follow(Edges())

    def _follow(self, edges: Edges) -> None:
        self._edges = self._propagator.edges = edges
        self._hashes, self._pairs_at_last_look = None, 0
        sides = self._pairing.old, self._pairing.new
        self._olds, self._news = ([op for op in side.ops if op not in edges.transparent_ops] for side in sides)

    def _pair_by_structure(self) -> None:
        self._propagator.threshold = Confidence.CERTAIN
        self._pair_by_hash()
        self._pair_by_location()
        if not self._names.are_reliable:
            self._seed(_signature_and_constants)
        # Where unused ops die, the text lists the ops as a walk along the edges meets them: rewiring reorders it.
        if not (self._edges.transparent_ops or self._pairing.new.module.format.unused_ops_die):
            self._pair_in_order(by_order_alone=False)
        self._pair_unchanged_headers()
        self._propagator.threshold = Confidence.INDIRECT
        self._pair_by_hash()
        self._pair_equals_in_order()

    def _pair_in_order(self, by_order_alone: bool) -> None:
        """Align the ops with effects, and then all ops. New pairs are evidence for their neighbours, so it repeats."""
        for _ in range(_MOST_ROUNDS):
            before = len(self._pairing.old_of)
            if self._has_work():
                self._accept(self._aligner.effects(self._news))
            if self._has_work():
                self._accept(self._aligner.all_ops(self._news, by_order_alone))
            if len(self._pairing.old_of) == before:
                return

    def _pair_by_hash(self) -> None:
        """Pair the ops whose structural hash is unique. New pairs change their neighbours' hashes, so it repeats."""
        for _ in range(_MOST_ROUNDS):
            before = len(self._pairing.old_of)
            if self._has_work():
                self._seed(partial(self._hash_in_block, self._find_hashes().of), always_propagate=True)
            if len(self._pairing.old_of) == before:
                return

    def _has_work(self) -> bool:
        """Whether some operator has unpaired ops on both sides. Drops all other ops from `_olds` and `_news`."""
        if self._pairs_at_last_look == len(self._pairing.old_of):
            return bool(self._news)
        self._pairs_at_last_look = len(self._pairing.old_of)
        olds, news = self._pairing.free_old(self._olds), self._pairing.free_new(self._news)
        operators = {op.name for op in olds} & {op.name for op in news}
        self._olds, self._news = ([op for op in ops if op.name in operators] for ops in (olds, news))
        return bool(operators)

    def _find_hashes(self) -> StructuralHashes:
        pairing = self._pairing
        if self._hashes is None or len(self._anchors) != 2 * len(pairing.old_of):
            known = len(self._anchors) // 2
            news, olds = (list(islice(nodes, known, None)) for nodes in (pairing.old_of, pairing.old_of.values()))
            numbers = [old.id for old in olds]
            self._anchors.update(zip(news + olds, numbers * 2, strict=True))
            self._hashes = StructuralHashes(self._edges, self._anchors)
            self._hashes.add(pairing.old, self._olds)
            self._hashes.add(pairing.new, self._news)
            self._propagator.hashes = self._hashes.of
        return self._hashes

    def _hash_in_block(self, hashes: dict[Operation, int], side: IndexedIR, op: Operation) -> Hashable:
        """The key of an op: its block and its hash.

        In an unpaired block, a constant, a terminator or an op with effects has no key: it could be any other.
        """
        block = 0 if self._edges.transparent_ops else self._anchors.get(op.block)
        if block is None and not (op.regions or (op.operands and not op.meaning.terminator and not has_effects(op))):
            return None
        if op.results and not op.is_used and has_effects(op):
            return None  # an unused read is likelier to be erased than to be the equal read that remains
        return block, hashes[op]

    def _pair_unchanged_headers(self) -> None:
        """Pair loops and other ops with regions that keep their block, signature and operands, from the outside in.

        This comes before they are paired by what they hold, which shifts a whole nest if its inner loop is unrolled.
        """
        if self._edges.transparent_ops or not self._has_work():
            return
        pairing, pairs = self._pairing, []
        olds, news = map(_containers_by_block, (self._olds, self._news))

        def old_header(op: Operation) -> Hashable:
            return pairing.old.signatures[op], *op.operands

        def new_header(op: Operation) -> Hashable:
            return pairing.new.signatures[op], *map(pairing.old_of.get, op.operands)

        for block, containers in news.items():
            for old, new in unique_pairs(
                buckets(olds.get(pairing.old_of.get(block), ()), containers, old_header, new_header)
            ):
                if not self._names.tell_apart(old, new):
                    pairing.pair_ops(old, new)
                    pairs.append((old, new))
        self._accept(pairs)

    def _container_in_block(self, side: IndexedIR, op: Operation) -> Hashable:
        if op.regions and op.block in self._anchors and not op.meaning.function:
            return op.name, self._anchors[op.block]
        return None

    def _pair_by_location(self) -> None:
        """Pair ops by signature and source location.

        A copy keeps its original's location. With reliable names, it counts only if a function came or went.
        """
        if not self._has_work():
            return
        old_of, new_of = self._pairing.old_of, self._pairing.new_of

        def may_be_copy(old: Operation, new: Operation) -> bool:
            return old.block not in new_of or new.block not in old_of or not self._names.tell_apart(old, new)

        blocks_survive = all(op.block in new_of for op in self._olds) and all(op.block in old_of for op in self._news)
        if not (self._names.are_reliable and blocks_survive):
            self._seed(_signature_and_location, may_be_copy)

    def _pair_equals_in_order(self) -> None:
        """Pair the remaining ops of equal hash, which are interchangeable. One choice decides those around it."""
        if not self._has_work():
            return
        pairing, found = self._pairing, self._find_hashes()
        if {found.of[op] for op in self._news}.isdisjoint(map(found.of.__getitem__, self._olds)):
            return
        for hashes in (found.with_users(), found.of):
            keys = (partial(self._hash_in_block, hashes, side) for side in (pairing.old, pairing.new))
            equals = {}
            for olds, news in buckets(pairing.free_old(self._olds), pairing.free_new(self._news), *keys):
                equals.update(dict.fromkeys(news[: len(olds)], olds[: len(news)]))
            for new in sorted(equals, key=lambda op: (not op.regions, -pairing.new.position[op])):
                olds = equals[new]
                while olds and olds[-1] in pairing.new_of:
                    olds.pop()
                if olds and new not in pairing.old_of:
                    self._propagator.accept(olds.pop(), new)
                    self._propagator.run()

    def _pair_remaining_blocks(self) -> None:
        """Pair the blocks that no branch leads to, and the arguments that no use tells apart."""
        pairing = self._pairing
        for op in pairing.new.ops:
            for region in op.regions:
                if old := pairing.old_of.get(region):
                    olds, news = pairing.free_old(old.blocks), pairing.free_new(region.blocks)
                    for was, now in zip(olds, news, strict=True) if len(olds) == len(news) else ():
                        pairing.pair_blocks(was, now)
                    for block in region.blocks:
                        if block in pairing.old_of:
                            pairing.pair_values(pairing.old_of[block].arguments, block.arguments, by_type=True)

    def _prefer_outer_loop(self, new: Operation) -> None:
        """Pair a loop that a whole nest was merged into with the nest's outer loop, though it has the inner one's body.

        Such a loop stands where the outer one stood, has other bounds than the inner one, and none of the ops that
        used the inner counter uses its counter.
        """
        pairing = self._pairing
        inner = pairing.old_of.get(new)
        if inner is None or (place := pairing.old_of.get(new.block)) is inner.block:
            return
        outer = inner
        while outer.block is not place and outer.parent and outer.parent.name == new.name:
            outer = outer.parent
        if outer.block is not place or outer in pairing.new_of or not len(inner.blocks) == len(new.blocks) == 1:
            return
        (was,), (now,) = inner.blocks, new.blocks
        if not (was.arguments and now.arguments and now.arguments[0].use_set):
            return
        same_operands = [*map(pairing.old_of.get, new.operands)] == [*inner.operands]
        if same_operands and pairing.old.signatures[inner] == pairing.new.signatures[new]:
            return
        if {user for user, _ in was.arguments[0].use_set}.isdisjoint(
            pairing.old_of.get(user) for user, _ in now.arguments[0].use_set
        ):
            pairing.unpair_alone(inner)
            pairing.pair_ops(outer, new)
            old_end, new_end = outer.blocks[0].last, now.last
            if old_end and new_end and new_end.meaning.terminator and old_end.name == new_end.name:
                for end in filter(None, (old_end, pairing.old_of.get(new_end))):
                    pairing.unpair_alone(end)
                pairing.pair_ops(old_end, new_end)

    def _unpair_stray_terminators(self, containers: list[Operation]) -> None:
        """Unpair terminators that would move to another function or loop, and leave their own block without one."""
        pairing = self._pairing
        for block in (block for op in containers for block in op.blocks):
            new, old = block.last, pairing.old_of.get(block.last)
            if not (new and old) or pairing.old_of.get(new.parent) is old.parent:
                continue
            if new.meaning.terminator and not (new.results or new.regions):
                del pairing.old_of[new], pairing.new_of[old]

    def _seed(
        self, key: Key, allows: Callable[[Operation, Operation], bool] | None = None, always_propagate: bool = False
    ) -> None:
        """Pair the ops whose key is unique on both sides, and propagate from them."""
        if self._has_work():
            keys = partial(key, self._pairing.old), partial(key, self._pairing.new)
            pairs = unique_pairs(buckets(self._olds, self._news, *keys))
            self._accept([pair for pair in pairs if allows is None or allows(*pair)], always_propagate)

    def _accept(self, pairs: list[tuple[Operation, Operation]], always_propagate: bool = False) -> None:
        for old, new in pairs:
            self._pairing.pair_ops(old, new)
        if not ((pairs or always_propagate) and self._has_work()):
            return
        state = self._edges, self._propagator.threshold is Confidence.GUESS
        if state != self._offered_in or len(pairs) > len(self._news):
            self._offered_in = state
            self._propagator.offer_around(self._news)
        else:
            for old, new in pairs:
                self._propagator.offer_neighbours(old, new)
        self._propagator.run()


def _containers_by_block(ops: list[Operation]) -> dict[Any, list[Operation]]:
    """The ops with regions, apart from functions. A block comes after the one that holds it."""
    found: dict[Any, list[Operation]] = {}
    for op in ops:
        if op.regions and not op.meaning.function:
            found.setdefault(op.block, []).append(op)
    return found


def _public_function_name(side: IndexedIR, op: Operation) -> Hashable:
    """The name of a function that outside callers may use, which is therefore stable; else None."""
    return name_in_function(side, op) if op.regions and op.meaning.function and not op.meaning.pure else None


def _signature_and_constants(side: IndexedIR, op: Operation) -> Hashable:
    constants = tuple(map(ownerless_key, op.operands[:_CONSTANTS_JUDGED]))
    return (side.signatures[op], constants) if any(constants) and op.results else None


def _signature_and_location(side: IndexedIR, op: Operation) -> Hashable:
    format = side.module.format
    location = format.location(op) if op.operands else None
    return (side.signatures[op], tuple(location), format.scope(op)) if location else None
