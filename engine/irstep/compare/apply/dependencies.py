"""Which changes must happen together, or in which order, so that the IR is well formed after every step."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from irstep.compare.apply.combined import find_combined
from irstep.compare.apply.op_order import ends_block
from irstep.compare.apply.update_phrases import without_names
from irstep.compare.delta import NO_UPDATE, Delta, Update
from irstep.ir import Block, Kind, Operation, Region, Value

Rewire: TypeAlias = tuple[Operation, int]
"""An op of the new module, and the index of an input that becomes another value."""

DeltaChange: TypeAlias = Operation | Rewire
"""An old op to erase, a new op to create or to update its partner from, or a rewire of an op that is otherwise kept."""

NEW_TEXT = Update.SIGNATURE | Update.INPUTS | Update.BLOCKS
"""The updates that give an op the text of its partner."""


class _AtomicSet(NamedTuple):
    """The key of a set of changes that must all be made in one step."""

    reason: str
    subject: Hashable


class ChangeDependencies:
    """Which changes must be made together, or in some order, for the IR to stay valid between two dumps.

    Both dumps are valid, so a state between them is too if no op in its old form meets one in its new form.

    They could meet through a value, a branch, a region's results or a symbol.
    """

    def __init__(self, delta: Delta) -> None:
        self._delta = delta
        self._old_of, self._new_of = delta.pairing.old_of, delta.pairing.new_of
        self._erased = set(delta.erased)
        self._moved = {op for op, update in delta.updated.items() if Update.MOVED in update}
        rewires = [(op, index) for op, indexes in delta.rewired.items() if op not in delta.updated for index in indexes]
        self.pending: dict[DeltaChange, None] = dict.fromkeys((*delta.erased, *delta.created, *delta.updated, *rewires))
        """The changes that have not been made. The caller removes those that it makes."""
        combined = find_combined(delta)
        self.absorbed_by = {old: op for op, absorbed in combined.items() for old in absorbed}
        """For an erased op, the op of the new module that took over its work."""
        self._members: dict[_AtomicSet, list[DeltaChange]] = defaultdict(list)
        self._sets_of: dict[DeltaChange, list[_AtomicSet]] = defaultdict(list)
        self._add_sets_for_regions()
        self._add_sets_for_symbols()
        if delta.pairing.new.module.format.semantics.has_closures:
            self._add_sets_for_closures()
        for op, absorbed in combined.items():
            uses = (self._change_of_use(*use) for old in absorbed for value in old.results for use in value.uses)
            self._add_to_set(_AtomicSet("combined", op), [*absorbed, *uses, *self._changes_within(op)])

    def is_erasure(self, change: DeltaChange) -> bool:
        return change in self._erased

    def erasures_with(self, op: Operation) -> list[Operation]:
        """An unused op and the others that must be erased with it; none if it takes changes of another kind."""
        if not op.regions and op.block in self._new_of and op not in self._sets_of:
            return [op]
        erasures = []
        for change in self.closure([op], set()):
            if not isinstance(change, Operation) or change not in self._erased:
                return []
            erasures.append(change)
        return erasures

    def closure(self, changes: Iterable[DeltaChange], seen: set[Hashable]) -> Iterator[DeltaChange]:
        """The given changes and all that they need, as far as they are pending and not in `seen`, which grows."""
        stack: list[Iterator[DeltaChange | _AtomicSet | None]] = [iter(changes)]
        while stack:
            for item in stack[-1]:
                if item is None or item in seen:
                    continue
                if isinstance(item, _AtomicSet):
                    seen.add(item)
                    stack.append(self._changes_in(item))
                    break
                if item in self.pending:
                    seen.add(item)
                    yield item
                    stack.append(self._needs(item))
                    break
            else:
                stack.pop()

    def _changes_in(self, key: _AtomicSet) -> Iterator[DeltaChange | _AtomicSet | None]:
        members = self._members.get(key)
        if members and members[0] in self.pending:
            yield from members
            if key.reason == "body" and key.subject in self._old_of:
                for value in self._old_of[key.subject].results:
                    yield from self._releases(value) if value.kind is Kind.SYMBOL else ()

    def _needs(self, change: DeltaChange) -> Iterator[DeltaChange | _AtomicSet | None]:
        """The changes that must be made before this one, or in the same step."""
        yield from self._sets_of.get(change, ())
        if isinstance(change, tuple):
            yield self._provider(change[0].input(change[1]))
        elif change in self._erased:
            yield from self._needs_to_leave(change)
            for value in change.defined_values:
                yield from self._releases(value)
        else:
            yield from map(self._provider, change.inputs)
            if change.block not in self._old_of:
                yield change.parent
            yield from (inner for block in change.blocks if block not in self._old_of for inner in block)
            if change in self._delta.updated:
                yield from self._needs_to_update(self._old_of[change], change)

    def _needs_to_leave(self, old: Operation) -> Iterator[DeltaChange | None]:
        """The changes that an op's removal needs. A block that goes is emptied in the step that removes it."""
        if old.block not in self._new_of:
            yield self._new_of.get(old.parent, old.parent)
        for block in old.blocks:
            if block not in self._new_of:
                yield from (self._new_of.get(inner, inner) for inner in block)

    def _needs_to_update(self, old: Operation, new: Operation) -> Iterator[DeltaChange | _AtomicSet | None]:
        yield from self._needs_to_leave(old)
        moves = self._moves(new)
        if moves and new.regions:
            yield from (self._provider(value) for inner in new.walk() for value in inner.inputs)
        leaves_scope = moves and self._old_of.get(new.block) not in [outer.block for outer in old.ancestors()]
        for value in old.defined_values:
            if leaves_scope or value not in self._new_of or self._may_change_type(self._new_of[value]):
                yield from self._releases(value)

    def _provider(self, value: Value) -> DeltaChange | _AtomicSet | None:
        """The change that must come before an op can use this value of the new module."""
        op = value.maker
        if op in self.pending and (value not in self._old_of or self._moves(op) or self._may_change_type(value)):
            return op
        return _AtomicSet("body", op) if value.kind is Kind.SYMBOL else None

    def _releases(self, value: Value) -> Iterator[DeltaChange | None]:
        """The changes after which no op in its old form uses this value of the old module."""
        return (self._change_of_use(user, index) for user, index in value.uses)

    def _change_of_use(self, user: Operation, index: int) -> DeltaChange | None:
        new: Operation = self._new_of.get(user, user)
        if new in self.pending:
            return new
        if (new, index) in self.pending:
            return new, index
        return next(filter(self._moves, map(self._new_of.get, user.ancestors())), None)

    def _may_change_type(self, value: Value) -> bool:
        if value.type is None and value.kind is not Kind.SYMBOL:
            return bool(self._update_of(value.maker) & NEW_TEXT)
        return bool(self._old_of[value].type != value.type)

    def _update_of(self, op: Operation | None) -> Update:
        return self._delta.updated.get(op, NO_UPDATE) if op else NO_UPDATE

    def _moves(self, op: Operation | None) -> bool:
        return op in self._moved

    def _add_to_set(self, key: _AtomicSet, changes: Iterable[DeltaChange | None]) -> None:
        for change in changes:
            if change is not None and change in self.pending:
                self._members[key].append(change)
                self._sets_of[change].append(key)

    def _changes_within(self, new: Operation) -> Iterator[DeltaChange]:
        """Every change that a surviving op, or an op inside it before or after the pass, may have."""
        for op in (*(self._new_of.get(old, old) for old in self._old_of[new].walk()), *new.walk()):
            yield op
            yield from ((op, index) for index in self._delta.rewired.get(op, ()))

    def _add_sets_for_regions(self) -> None:
        """Add the sets that keep regions valid.

        An op with regions agrees with their terminators and parameters, and a branch with its targets.
        """
        new_branches: dict[Region, None] = {}
        for op in (*self._delta.erased, *self._delta.created, *self._delta.updated):
            if op.regions and self._moves(op):
                self._add_to_set(_AtomicSet("moved", op), self._changes_within(op))
            if op.regions and self._update_of(op) & NEW_TEXT:
                self._add_to_set(_AtomicSet("body", op), [op])
            for side in (op, self._old_of[op]) if op in self._delta.updated else (op,):
                block = self._new_of.get(side.block, side.block)
                if block is None or block.region is None or block.parent is None:
                    continue
                if block not in self._old_of:
                    if side.successors and self._new_of.get(side.parent, side.parent) in self._old_of:
                        new_branches[self._new_of.get(block.region, block.region)] = None
                elif ends_block(side):
                    self._add_to_set(_AtomicSet("terminator", block), [op])
                    branches_change = self._has_other_successors(block)
                    if branches_change:
                        new_branches[block.region] = None
                    if branches_change or op in self._delta.updated or self._update_of(block.parent) & NEW_TEXT:
                        self._add_to_set(_AtomicSet("body", block.parent), [op])
                elif side.meaning.parameter and block.parent.results:
                    self._add_to_set(_AtomicSet("body", block.parent), [op])
        for region in new_branches:
            if region in self._old_of:
                self._add_to_set(_AtomicSet("body", region.owner), self._changes_across_blocks(region))

    def _has_other_successors(self, block: Block) -> bool:
        old, new = (list(side.last.successors) if side.last else [] for side in (self._old_of[block], block))
        return old != [self._old_of.get(target) for target in new]

    def _changes_across_blocks(self, region: Region) -> Iterator[DeltaChange]:
        """The changes to uses that cross blocks. They depend on dominance, which other branches change."""
        for side in (self._old_of[region], region):
            later_blocks = set(side.blocks[1:])
            for block in side.blocks:
                for op in (inner for outer in block for inner in outer.walk()):
                    new = self._new_of.get(op, op)
                    homes = (value.op.block if value.op else value.owner for value in op.operands)
                    if self._moves(new) or any(home is not block and home in later_blocks for home in homes):
                        yield new
                        yield from ((new, index) for index in self._delta.rewired.get(new, ()))

    def _add_sets_for_symbols(self) -> None:
        """An op that defines a symbol changes together with the ops that refer to it by name alone."""
        format = self._delta.pairing.new.module.format
        users: dict[str, list[DeltaChange]] = defaultdict(list)
        defined: dict[str, None] = {}
        for op in (*self._delta.erased, *self._delta.created, *self._delta.updated):
            for side in (op, self._old_of[op]) if op in self._delta.updated else (op,):
                own, others = format.text_constraints.named_symbols(side)
                defined[own] = None
                for name in (own, *others):
                    users[name].append(op)
        for name in filter(None, defined):
            self._add_to_set(_AtomicSet("symbol", name), users[name])

    def _add_sets_for_closures(self) -> None:
        """A closure may be mentioned only where its free variables are in scope, so both change together."""
        new_of, sides = self._new_of, (self._delta.pairing.old, self._delta.pairing.new)
        sets: dict[Hashable, list[_AtomicSet]] = {}  # by the new op, since a function may be a closure in one dump only
        for side in sides:
            for closure, homes in _enclosing_functions(side.ops).items():
                found = [_AtomicSet("closure", new_of.get(function, function)) for function in (closure, *homes)]
                sets.setdefault(new_of.get(closure, closure), []).extend(found)
        for op in (op for side in sides for op in side.ops) if sets else ():
            new = new_of.get(op, op)
            if new in self.pending or new in self._delta.rewired:
                changes = [new, *((new, index) for index in self._delta.rewired.get(new, ()))]
                functions = [value.maker for value in op.inputs if value.kind is Kind.SYMBOL]
                functions += [op.function for value in op.operands if _home_if_free(value, op)]
                for key in (key for function in functions for key in sets.get(new_of.get(function, function), ())):
                    self._add_to_set(key, changes)


def _enclosing_functions(ops: Iterable[Operation]) -> dict[Operation, dict[Operation, None]]:
    """For each closure, the other functions whose values it uses, itself or through the closures that it mentions."""
    enclosing: dict[Operation, dict[Operation, None]] = {}
    pending = [(op.function, home) for op in ops for value in op.operands if (home := _home_if_free(value, op))]
    while pending:
        closure, home = pending.pop()
        if closure is not home and home not in enclosing.setdefault(closure, {}):
            enclosing[closure][home] = None
            pending += [(user.function, home) for user in closure.users]
    return enclosing


def _home_if_free(value: Value, user: Operation) -> Operation | None:
    """The function that defines a value, if that is not the user's. Functions with closures have one block."""
    block = value.owner
    if type(block) is Operation and value.kind is Kind.RESULT:
        block = block.block
    return block.parent if block is not user.block and isinstance(block, Block) else None


def ops_that_spell_old_types(delta: Delta) -> Iterator[Operation]:
    """The surviving ops whose text gives the type of an operand that has another type in the new module."""
    old_of, format = delta.pairing.old_of, delta.pairing.old.module.format
    uses = [(op, index) for op, indexes in delta.rewired.items() for index in indexes]
    for op in (op for op, update in delta.updated.items() if update & NEW_TEXT):
        uses += [use for value in op.defined_values for use in value.uses]
    for user, index in uses:
        old = old_of.get(user)
        if old is None or index < 0 or delta.updated.get(user, NO_UPDATE) & NEW_TEXT:
            continue
        was, now = old.operands[index].type, user.operands[index].type
        if was is None or now is None:
            if without_names(old) != without_names(user):
                yield user
        elif was != now and (was in old.text or was in format.portable_text(old)):
            yield user
