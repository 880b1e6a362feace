"""Splits a delta into the small, connected changes that become steps."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from irstep.compare.apply.dependencies import DeltaChange
from irstep.compare.apply.update_phrases import describe_update
from irstep.compare.delta import Delta, Update
from irstep.ir import Kind, Operation, Value

SMALL = 24
"""Changes that merely touch are one step while that has no more ops than this."""

_BULK = 8


@dataclass(eq=False)
class ChangeGroup:
    """The changes that one step starts from. It also makes those that they need, and erases what becomes unused."""

    changes: list[DeltaChange] = field(default_factory=list)
    """Rewires, updates, and the erasure or creation of ops that nothing uses."""
    position: float = float("inf")
    """Where it first shows in the new text."""


class _UnionFind:
    """Disjoint sets. A loose join is made last, and only if the set stays small."""

    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}
        self._size: dict[Hashable, int] = {}
        self._loose: list[tuple[Hashable, Hashable]] = []

    def find(self, item: Hashable) -> Hashable:
        parent = self._parent
        while (above := parent.get(item)) is not None:
            parent[item] = parent.get(above, above)
            item = parent[item]
        return item

    def join(self, first: Hashable, second: Hashable, tightly: bool = True) -> None:
        if tightly:
            self._merge(first, second, float("inf"))
        else:
            self._loose.append((first, second))

    def close(self, item: Hashable) -> None:
        """Let the item's set take part in no loose join."""
        self._size[self.find(item)] = SMALL

    def join_loose_ones(self) -> None:
        for first, second in self._loose:
            self._merge(first, second, SMALL)

    def _merge(self, first: Hashable, second: Hashable, most: float) -> None:
        first, second = self.find(first), self.find(second)
        size = self._size.get(first, 1) + self._size.get(second, 1)
        if first != second and size <= most:
            self._parent[second] = first
            self._size[first] = size


def group_changes(delta: Delta, absorbed_by: Mapping[Operation, Operation]) -> list[ChangeGroup]:
    """The groups, in the order of the new text. An op and those that it absorbed make a group by themselves."""
    return _Grouper(delta).groups(absorbed_by)


class _Grouper:
    """Joins erased old ops, created and updated new ops, and pairs of an old value and the one that takes its uses."""

    def __init__(self, delta: Delta) -> None:
        self._delta = delta
        self._pairing = delta.pairing
        self._format = delta.pairing.new.module.format
        self._passing = {*delta.erased, *delta.created}
        self._unions = _UnionFind()
        self._places = self._find_places()
        self._counterparts: dict[Operation, None] = {}
        """Ops that come or go with an op that has effects, though something uses them or holds them."""

    def groups(self, absorbed_by: Mapping[Operation, Operation]) -> list[ChangeGroup]:
        delta, unions, position = self._delta, self._unions, self._pairing.new.position
        rewires = [
            (op, index, self._join_rewire(op, index)) for op, indexes in delta.rewired.items() for index in indexes
        ]
        for op in (*delta.erased, *delta.created):
            self._join_neighbours(op, tightly=False)
        self._join_updates()
        self._join_erased_users_of_moved_ops()
        self._join_effects()
        for op, absorber in absorbed_by.items():
            unions.join(op, absorber)
            unions.close(op)
        unions.join_loose_ones()
        groups: dict[Hashable, ChangeGroup] = defaultdict(ChangeGroup)

        def group_at(item: Hashable, place: float) -> ChangeGroup:
            group = groups[unions.find(item)]
            group.position = min(group.position, place)
            return group

        for op, index, swap in rewires:
            if op not in delta.updated:
                group_at(swap, position[op]).changes.append((op, index))
        for op in self._counterparts:
            group_at(op, float("inf")).changes.append(op)
        for op in (*delta.updated, *(op for op in delta.created if not op.is_used)):
            group_at(op, position[op]).changes.append(op)
        for op in delta.erased:
            if op.parent not in self._passing and not op.is_used:
                group_at(op, self._places[op]).changes.append(op)
        return sorted(groups.values(), key=lambda group: group.position)

    def _find_places(self) -> dict[Operation, int]:
        """For each erased or created op, where the next op that does not move is in the new text."""
        delta, new_of, position = self._delta, self._pairing.new_of, self._pairing.new.position
        places: dict[Operation, int] = {}
        for side, passing in ((self._pairing.old, delta.erased), (self._pairing.new, delta.created)):
            place, stop = len(position), len(side.ops)
            for start in sorted(map(side.position.__getitem__, passing), reverse=True):
                for at in range(start + 1, stop):
                    if (new := new_of.get(side.ops[at], side.ops[at])) in delta.staying:
                        place = position[new]
                        break
                places[side.ops[start]], stop = place, start
        return places

    def _changing(self, op: Operation | None) -> Operation | None:
        """The item for an op of either module, if that op changes in more than its operands."""
        if op is None or op in self._passing:
            return op
        op = self._pairing.new_of.get(op, op)
        return op if op in self._delta.updated else None

    def _join_rewire(self, op: Operation, index: int) -> Hashable:
        swap = self._pairing.old_of[op].input(index), op.input(index)
        for value in swap:
            if (source := self._changing(value.maker)) and (not self._survives(value) or self._moves(source)):
                self._unions.join(swap, source, tightly=not self._is_leaf(source))
        if op in self._delta.updated:
            self._unions.join(swap, op)
        elif len(op.operands) <= _BULK:
            old = self._pairing.old_of[op]
            changes_place = self._pairing.old_of.get(swap[1]) in old.operands  # half of that would be another program
            changes_place = changes_place or self._pairing.new_of.get(swap[0]) in op.operands
            self._unions.join(swap, ("operands of", op), tightly=changes_place and len(self._delta.rewired[op]) > 1)
        return swap

    def _is_leaf(self, op: Operation) -> bool:
        return not (op.operands or op.regions or self._moves(op))

    def _join_erased_users_of_moved_ops(self) -> None:
        """When an op moves, the erased ops that used it or held it go in the same step, and so must their users."""
        old_of = self._pairing.old_of
        pending = [(op, old_of[op]) for op in self._delta.updated if self._moves(op)]
        seen = set()
        for item, op in pending:
            for other in (op.parent, *op.users):
                if other in self._passing and other is not None:
                    self._unions.join(item, other)
                    if other not in seen:
                        seen.add(other)
                        pending.append((item, other))

    def _survives(self, value: Value) -> bool:
        return value in self._pairing.old_of or value in self._pairing.new_of

    def _join_neighbours(self, op: Operation, tightly: bool, under: Operation | None = None) -> None:
        """Join an op of either side to the changes that it cannot do without, and loosely to those that it touches."""
        item, unions = under or op, self._unions
        if not (op.block in self._pairing.old_of or op.block in self._pairing.new_of):
            unions.join(item, self._changing(op.parent))
        for value in op.inputs:
            if source := self._changing(value.maker):
                if value.kind is Kind.ARGUMENT and self._survives(value) and source not in self._delta.updated:
                    continue
                is_shared_leaf = not source.operands and len(value.use_set) > 1
                is_inseparable = value.kind is Kind.ARGUMENT or self._format.is_effect(value) or self._moves(source)
                if tightly or is_inseparable or not is_shared_leaf:
                    unions.join(
                        item, source, tightly or (is_inseparable and (source in self._passing or self._moves(source)))
                    )
        if op in self._passing and op.next is None and op.block is not None and op.meaning.terminator:
            unions.join(op, ("end of", self._pairing.new_of.get(op.block, op.block)))
            parent = self._changing(op.parent)
            if parent and Update.BLOCKS in self._delta.updated.get(parent, Update.SIGNATURE):
                unions.join(op, parent)

    def _join_effects(self) -> None:
        """Join erased and created effects.

        No edge joins an effect to what it was lowered to, but they lie between the same survivors.
        """
        gaps: dict[Hashable, tuple[list[Operation], list[Operation]]] = defaultdict(lambda: ([], []))
        for side, ops in enumerate((self._delta.erased, self._delta.created)):
            for op in ops:
                if not op.is_used and op.parent not in self._passing and self._format.pinned(op) == "all":
                    gaps[self._places[op], self._pairing.new_of.get(op.block, op.block)][side].append(op)
        for gap, (olds, news) in gaps.items():
            if len(olds) == len(news):
                for old, new in zip(olds, news, strict=True):
                    self._unions.join(old, new)
            elif olds and news:
                for op in (*olds, *news):
                    self._unions.join(gap, op)
        alone = [op for olds, news in gaps.values() if not (olds and news) for op in olds or news]
        if alone:
            self._join_counterparts(alone)

    def _join_counterparts(self, effects: list[Operation]) -> None:
        """Join each effect to its likely counterpart: if it went in one step and came in another, it would look lost.

        That is the nearest op of the other dump with the same operator in the same function, or else one in its place.
        """
        erased, places, new_of = set(self._delta.erased), self._places, self._pairing.new_of

        def keys(op: Operation, is_old: bool) -> list[Hashable]:
            function = new_of.get(op.function, op.function)
            return [(is_old, function, op.name), (is_old, new_of.get(op.block, op.block), places[op])]

        candidates: dict[Hashable, list[Operation]] = defaultdict(list)
        for op in sorted((*self._delta.erased, *self._delta.created), key=places.__getitem__):
            for key in keys(op, op in erased) if op.operands and not op.meaning.terminator else ():
                candidates[key].append(op)
        for op in effects:
            if found := next(filter(None, map(candidates.get, keys(op, op not in erased))), None):
                at = bisect_left(found, places[op], key=places.__getitem__)
                nearest = min(found[max(at - 1, 0) : at + 1], key=lambda other: abs(places[other] - places[op]))
                self._unions.join(op, nearest)
                self._counterparts[nearest] = None

    def _moves(self, op: Operation) -> bool:
        update = self._delta.updated.get(op)
        return update is not None and Update.MOVED in update

    def _join_updates(self) -> None:
        alike: dict[str, list[Operation]] = defaultdict(list)
        for op, update in self._delta.updated.items():
            old = self._pairing.old_of[op]
            if Update.REORDERED in update:
                self._unions.join(op, ("order of", op.block))
            if update is Update.SIGNATURE and op not in self._delta.rewired:
                alike[describe_update(old, op, update, briefly=True)].append(op)
            if op.regions and Update.MOVED in update:
                self._join_contents(old, op)
            for side in (old, op):
                self._join_neighbours(side, tightly=Update.MOVED in update, under=op)
            retyped = [new for new in op.results if new in self._pairing.old_of and self._is_retyped(new)]
            for user in (user for value in retyped for user in value.users):
                if self._changing(user):
                    self._unions.join(op, user)
            if Update.BLOCKS in update:
                for user in op.users:
                    if user in self._delta.updated:
                        self._unions.join(op, user)
        for ops in alike.values():
            for op in ops[1:] if len(ops) > _BULK else ():
                self._unions.join(ops[0], op)

    def _join_contents(self, old: Operation, new: Operation) -> None:
        """Changes inside an op that moves belong with the move."""
        for inner in (*old.walk(), *new.walk()):
            if changing := self._changing(inner):
                self._unions.join(new, changing)
            for index in self._delta.rewired.get(inner, ()):
                self._unions.join(new, self._join_rewire(inner, index))

    def _is_retyped(self, value: Value) -> bool:
        return bool(self._pairing.old_of[value].type != value.type)
