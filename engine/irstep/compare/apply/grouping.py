"""Splits a delta into the small, connected changes that become steps."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from irstep.compare.apply.step_names import describe_update
from irstep.compare.delta import Delta, Update
from irstep.ir import Kind, Operation, Value

SMALL = 24
"""Changes that merely touch are one step while that has no more ops than this."""

_BULK = 8


@dataclass(eq=False)
class Group:
    """What a step sets out to do. The ops that this needs come with it, and those that it frees go."""

    roots: list[Operation] = field(default_factory=list)
    """New ops that nothing uses, and survivors to update."""
    rewires: list[tuple[Operation, int]] = field(default_factory=list)
    unused: list[Operation] = field(default_factory=list)
    """Old ops to erase as soon as nothing uses them."""
    position: float = float("inf")
    """Where it first shows in the new text; nowhere if it only follows from other groups."""


class _Unions:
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

    def join_loose_ones(self) -> None:
        for first, second in self._loose:
            self._merge(first, second, SMALL)

    def _merge(self, first: Hashable, second: Hashable, most: float) -> None:
        first, second = self.find(first), self.find(second)
        size = self._size.get(first, 1) + self._size.get(second, 1)
        if first != second and size <= most:
            self._parent[second] = first
            self._size[first] = size


def group_changes(delta: Delta) -> list[Group]:
    """In the order of the new text."""
    return _Grouper(delta).groups()


class _Grouper:
    """Joins erased old ops, created and updated new ops, and pairs of an old value and the one that takes its uses."""

    def __init__(self, delta: Delta) -> None:
        self._delta = delta
        self._pairing = delta.pairing
        self._format = delta.pairing.new.module.format
        self._passing = {*delta.erased, *delta.created}
        self._unions = _Unions()
        self._places = dict(self._find_places())

    def groups(self) -> list[Group]:
        delta, unions, position = self._delta, self._unions, self._pairing.new.position
        rewires = [
            (op, index, self._join_rewire(op, index)) for op, indexes in delta.rewired.items() for index in indexes
        ]
        for op in (*delta.erased, *delta.created):
            self._join_neighbours(op, tightly=False)
        self._join_updates()
        self._join_the_deserted()
        self._join_effects()
        unions.join_loose_ones()
        groups: dict[Hashable, Group] = defaultdict(Group)

        def group_at(item: Hashable, place: float) -> Group:
            group = groups[unions.find(item)]
            group.position = min(group.position, place)
            return group

        for op, index, swap in rewires:
            if op not in delta.updated:
                group_at(swap, position[op]).rewires.append((op, index))
        for op in (*delta.updated, *(op for op in delta.created if not op.is_used)):
            group_at(op, position[op]).roots.append(op)
        for op in delta.erased:
            if op.parent not in self._passing:
                group_at(op, float("inf") if op.is_used else self._places[op]).unused.append(op)
        return sorted((group for group in groups.values() if group.position < float("inf")), key=lambda g: g.position)

    def _find_places(self) -> Iterator[tuple[Operation, int]]:
        """For each erased or created op, where the next op that stays put stands in the new text."""
        new_of, position = self._pairing.new_of, self._pairing.new.position
        for side in (self._pairing.old, self._pairing.new):
            place = len(position)
            for op in reversed(side.ops):
                if op in self._passing:
                    yield op, place
                elif (new := new_of.get(op, op)) in self._delta.staying:
                    place = position[new]

    def _changing(self, op: Operation | None) -> Operation | None:
        """What stands for an op of either side, if it changes in more than its operands."""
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
            self._unions.join(swap, ("operands of", op), tightly=False)
        return swap

    def _is_leaf(self, op: Operation) -> bool:
        return not (op.operands or op.regions or self._moves(op))

    def _join_the_deserted(self) -> None:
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
                is_tied = value.kind is Kind.ARGUMENT or self._format.is_effect(value) or self._moves(source)
                if tightly or is_tied or not is_shared_leaf:
                    unions.join(item, source, tightly or (is_tied and (source in self._passing or self._moves(source))))
        if op in self._passing and op.next is None and op.block is not None and op.meaning.terminator:
            unions.join(op, ("end of", self._pairing.new_of.get(op.block, op.block)))
            parent = self._changing(op.parent)
            if parent and Update.BLOCKS in self._delta.updated.get(parent, Update.SIGNATURE):
                unions.join(op, parent)

    def _join_effects(self) -> None:
        """No edge joins an effect to what it was lowered to, but they stand between the same survivors."""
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
        """What is inside an op that moves cannot wait, since it loses sight of the old surroundings."""
        for inner in (*old.walk(), *new.walk()):
            if changing := self._changing(inner):
                self._unions.join(new, changing)
            for index in self._delta.rewired.get(inner, ()):
                self._unions.join(new, self._join_rewire(inner, index))

    def _is_retyped(self, value: Value) -> bool:
        return bool(self._pairing.old_of[value].type != value.type)
