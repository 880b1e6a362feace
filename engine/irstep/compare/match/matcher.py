"""Pairs the nodes of two modules: by stable names, then by structure and location. It takes linear time."""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import islice
from typing import Any

from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.edges import Wiring
from irstep.compare.match.hashing import Shapes
from irstep.compare.match.pairing import Pairing, buckets, unique_pairs
from irstep.compare.match.propagation import Daring, Spreader
from irstep.ir import Operation

_MOST_ROUNDS = 3
_CONSTANTS_JUDGED = 8

_Key = Callable[[IndexedIR, Operation], Hashable]


def match(old: IndexedIR, new: IndexedIR, use_names: bool = True) -> Pairing:
    return _Matcher(old, new).run(use_names)


class _Matcher:
    def __init__(self, old: IndexedIR, new: IndexedIR) -> None:
        self._pairing = Pairing(old, new)
        self._spreader = Spreader(self._pairing, self._known_to_differ)
        self._olds, self._news = old.ops[1:], new.ops[1:]
        """The ops that had no partner when last looked at."""
        self._looked_at = 0
        self._doubted: set[Operation] = set()
        self._names_hold = False
        self._anchors: dict[Any, int] = {}
        self._wiring = Wiring()
        self._shapes: Shapes | None = None

    def run(self, use_names: bool) -> Pairing:
        if use_names:
            self._pair_by_name()
        if self._pairing.old.top.block is None:
            self._pair_outermost()
        self._look(Wiring.through_calls)
        self._pair_by_structure()
        if not self._names_hold:
            self._look(Wiring.through_leftovers)
        if self._doubted:
            self._seed(_name_in_function)
        if use_names:
            self._seed(_name_and_operator, lambda old, new: bool(new.operands) and self._same_signature(old, new))
        self._seed(self._container_in_place)
        self._spreader.daring = Daring.GUESSING
        for _ in range(_MOST_ROUNDS):
            self._pair_by_shape()
            self._pair_equals_in_order()
            before = len(self._pairing.old_of)
            self._pair_remaining_blocks()  # those that no branch leads to
            if len(self._pairing.old_of) == before:
                break
        self._part_stray_terminators()
        return self._pairing

    def _pair_by_name(self) -> None:
        """Names count, except where they contradict each other: another compilation reuses them for other nodes."""
        pairing = self._pairing
        named = {new: old for old, new in self._unique(_name_in_function)}
        taken = set(named.values())
        self._news = [op for op in self._news if op not in named]
        wanted = set(map(pairing.new.names.__getitem__, self._news))
        self._olds = [op for op in self._olds if op not in taken and pairing.old.names[op] in wanted]
        moved = {new: old for old, new in self._unique(_name_and_signature)}
        named |= moved
        taken.update(moved.values())
        for new, old in named.items():
            for was, now in (
                zip(old.operands, new.operands, strict=True) if len(old.operands) == len(new.operands) else ()
            ):
                source = was.owner
                partner = named.get(now.owner)  # type: ignore[arg-type]
                if partner is not source and partner and isinstance(source, Operation) and source in taken:
                    self._doubted.update((old, partner, source))
        for new in pairing.new.ops:
            if new in named and named[new] not in self._doubted:
                pairing.pair_ops(named[new], new)
        self._olds, self._news = pairing.old.ops, pairing.new.ops
        self._names_hold = 2 * len(named) > min(len(self._olds), len(self._news)) > 4 * len(self._doubted)

    def _same_signature(self, old: Operation, new: Operation) -> bool:
        return self._pairing.old.signatures[old] == self._pairing.new.signatures[new]

    def _known_to_differ(self, old: Operation, new: Operation) -> bool:
        if not self._names_hold or new.regions or old in self._doubted:
            return False
        names = self._pairing.old.names[old], self._pairing.new.names[new]
        return None not in names and names[0] != names[1]

    def _pair_outermost(self) -> None:
        """Pair the modules around everything, and the entry graphs, whatever they are called."""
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

    def _look(self, through: Callable[[Pairing], Wiring]) -> None:
        if self._has_work() and (wiring := through(self._pairing)).plumbing:
            self._follow(wiring)
            self._pair_by_structure()
            self._follow(Wiring())

    def _follow(self, wiring: Wiring) -> None:
        self._wiring = self._spreader.wiring = wiring
        self._shapes, self._looked_at = None, 0
        sides = self._pairing.old, self._pairing.new
        self._olds, self._news = ([op for op in side.ops if op not in wiring.plumbing] for side in sides)

    def _pair_by_structure(self) -> None:
        """The surest evidence first, since a wrong pair misleads its neighbours."""
        self._spreader.daring = Daring.SURE
        self._pair_by_shape()
        self._pair_by_location()
        if not self._names_hold:
            self._seed(_signature_and_constants)
        self._spreader.daring = Daring.INDIRECT
        self._pair_by_shape()
        self._pair_equals_in_order()

    def _pair_by_shape(self) -> None:
        """Pair what is alone in its shape, and spread from there. New partners make for new shapes."""
        for _ in range(_MOST_ROUNDS):
            before = len(self._pairing.old_of)
            if self._has_work():
                self._seed(partial(self._in_place, self._find_shapes().of), then_spread=True)
            if len(self._pairing.old_of) == before:
                return

    def _has_work(self) -> bool:
        """Forget the ops that have a partner now, or can have none."""
        if self._looked_at == len(self._pairing.old_of):
            return bool(self._news)
        self._looked_at = len(self._pairing.old_of)
        olds, news = self._pairing.free_old(self._olds), self._pairing.free_new(self._news)
        operators = {op.name for op in olds} & {op.name for op in news}
        self._olds, self._news = ([op for op in ops if op.name in operators] for ops in (olds, news))
        return bool(operators)

    def _find_shapes(self) -> Shapes:
        pairing = self._pairing
        if self._shapes is None or len(self._anchors) != 2 * len(pairing.old_of):
            for new, old in islice(pairing.old_of.items(), len(self._anchors) // 2, None):
                self._anchors[new] = self._anchors[old] = old.id
            self._shapes = Shapes(self._wiring, self._anchors)
            self._shapes.add(pairing.old, self._olds)
            self._shapes.add(pairing.new, self._news)
            self._spreader.shapes = self._shapes.of
        return self._shapes

    def _in_place(self, hashes: dict[Operation, int], side: IndexedIR, op: Operation) -> Hashable:
        """A constant or terminator in a block without a partner could be any other."""
        place = 0 if self._wiring.plumbing else self._anchors.get(op.block)
        if place is None and not (op.regions or (op.operands and not op.meaning.terminator)):
            return None
        return place, hashes[op]

    def _container_in_place(self, side: IndexedIR, op: Operation) -> Hashable:
        if op.regions and op.block in self._anchors and not op.meaning.function:
            return op.name, self._anchors[op.block]
        return None

    def _pair_by_location(self) -> None:
        """Copies keep their location. Where names hold, only a copy from or in a function that comes or goes counts."""
        if not self._has_work():
            return
        pairing = self._pairing

        def may_be_copy(old: Operation, new: Operation) -> bool:
            return (
                old.block not in pairing.new_of
                or new.block not in pairing.old_of
                or not self._known_to_differ(old, new)
            )

        stay = all(op.block in pairing.new_of for op in self._olds) and all(
            op.block in pairing.old_of for op in self._news
        )
        if not (self._names_hold and stay):
            self._seed(_signature_and_location, may_be_copy)

    def _pair_equals_in_order(self) -> None:
        """What is left of equal shape is interchangeable. One choice settles those around it."""
        if not self._has_work():
            return
        pairing, shapes = self._pairing, self._find_shapes()
        if {shapes.of[op] for op in self._news}.isdisjoint(map(shapes.of.__getitem__, self._olds)):
            return
        for hashes in (shapes.fates(), shapes.of):
            keys = (partial(self._in_place, hashes, side) for side in (pairing.old, pairing.new))
            equals = {}
            for olds, news in buckets(pairing.free_old(self._olds), pairing.free_new(self._news), *keys):
                equals.update(dict.fromkeys(news[: len(olds)], olds[: len(news)]))
            for new in sorted(equals, key=lambda op: (not op.regions, -pairing.new.position[op])):
                olds = equals[new]
                while olds and olds[-1] in pairing.new_of:
                    olds.pop()
                if olds and new not in pairing.old_of:
                    self._spreader.accept(olds.pop(), new)
                    self._spreader.spread()

    def _pair_remaining_blocks(self) -> None:
        pairing = self._pairing
        for op in pairing.new.ops:
            for region in op.regions:
                if old := pairing.old_of.get(region):
                    olds, news = pairing.free_old(old.blocks), pairing.free_new(region.blocks)
                    for was, now in zip(olds, news, strict=True) if len(olds) == len(news) else ():
                        pairing.pair_blocks(was, now)
                    for block in region.blocks:
                        if block in pairing.old_of:
                            pairing.pair_values(pairing.old_of[block].arguments, block.arguments, at_all_costs=True)

    def _part_stray_terminators(self) -> None:
        """A terminator belongs to its function or loop, which would be left without an end if it moved to another."""
        pairing = self._pairing
        for block in (block for op in pairing.new.ops if op.regions for block in op.blocks):
            new, old = block.last, pairing.old_of.get(block.last)
            if not (new and old) or pairing.old_of.get(new.parent) is old.parent:
                continue
            if new.meaning.terminator and not (new.results or new.regions):
                del pairing.old_of[new], pairing.new_of[old]

    def _seed(
        self, key: _Key, allows: Callable[[Operation, Operation], bool] | None = None, then_spread: bool = False
    ) -> None:
        """Pair the ops that are alone with their key on both sides, and spread from them."""
        if not self._has_work():
            return
        pairs = [(old, new) for old, new in self._unique(key) if allows is None or allows(old, new)]
        for old, new in pairs:
            self._pairing.pair_ops(old, new)
        if (pairs or then_spread) and self._has_work():
            self._spreader.offer_around(self._news)
            self._spreader.spread()

    def _unique(self, key: _Key) -> list[tuple[Operation, Operation]]:
        keys = partial(key, self._pairing.old), partial(key, self._pairing.new)
        return unique_pairs(buckets(self._olds, self._news, *keys))


def _name_in_function(side: IndexedIR, op: Operation) -> Hashable:
    name = side.names[op]
    return (name, op.name, side.names[op.block.region.owner]) if name else None  # type: ignore[index, union-attr]


def _name_and_operator(side: IndexedIR, op: Operation) -> Hashable:
    name = side.names[op]
    return (name, op.name) if name else None


def _name_and_signature(side: IndexedIR, op: Operation) -> Hashable:
    name = side.names[op]
    return (name, side.signatures[op]) if name else None


def _signature_and_constants(side: IndexedIR, op: Operation) -> Hashable:
    constants = tuple(map(ownerless_key, op.operands[:_CONSTANTS_JUDGED]))
    return (side.signatures[op], constants) if any(constants) and op.results else None


def _signature_and_location(side: IndexedIR, op: Operation) -> Hashable:
    format = side.module.format
    location = format.location(op) if op.operands else None
    return (side.signatures[op], tuple(location), format.scope(op)) if location else None
