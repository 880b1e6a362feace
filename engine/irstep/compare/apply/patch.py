"""Turns the old module into the new one, through the journal, a step at a time."""

from collections.abc import Collection, Hashable, Iterable, Iterator

from irstep.compare.apply.copier import Copier
from irstep.compare.apply.dependencies import (
    NEW_TEXT,
    ChangeDependencies,
    DeltaChange,
    ops_that_spell_old_types,
)
from irstep.compare.apply.grouping import SMALL, ChangeGroup, group_changes
from irstep.compare.apply.naming import IntermediateNames
from irstep.compare.apply.op_order import copy_order, ends_block, hoist_definitions
from irstep.compare.apply.sentences import StepEffects, describe_counts, explain, subject_of
from irstep.compare.apply.update_phrases import describe_update
from irstep.compare.delta import Delta, Update
from irstep.ir import Block, Kind, Operation, Region, Rewriter, Value
from irstep.ir.specs import ids
from irstep.trace import Step

_UNTOUCHED_SHARE = 0.25
"""A pass that leaves less of the module as it was has rewritten everything."""


def observed_steps(
    delta: Delta, rewriter: Rewriter, as_one: bool = False, reprinted: Collection[Operation] = ()
) -> Iterator[Step]:
    """The steps that make the delta's changes, each applied before it is yielded. Afterwards every op has a partner.

    The `reprinted` ops differ only in their printed form. They are in no step that does not need them: their edits come
    last, and are left in the rewriter.
    """
    if delta.is_empty:
        return
    is_one_step = as_one or _rewrites_everything(delta, len(reprinted))
    patch = Patch(delta, rewriter, reprinted)
    if not is_one_step:
        yield from patch.in_steps(group_changes(delta, patch.dependencies.absorbed_by))
    yield from patch.rest_at_once("difference" if as_one else "rewrite_all" if is_one_step else None)


def _rewrites_everything(delta: Delta, reprinted: int) -> bool:
    old, new = delta.pairing.old, delta.pairing.new
    untouched = new.size - len(delta.created) - len(delta.updated) + reprinted
    changes = len(delta.created) + len(delta.erased) + len(delta.updated) - reprinted
    return changes > SMALL and untouched < _UNTOUCHED_SHARE * min(old.size, new.size)


class Patch:
    """Makes the changes of a delta in the old module."""

    def __init__(self, delta: Delta, rewriter: Rewriter, reprinted: Collection[Operation] = ()) -> None:
        self._delta = delta
        self._reprinted = reprinted
        self._pairing = delta.pairing
        self._rewriter = rewriter
        self._copier = Copier(delta.pairing, rewriter.module)
        self._names = IntermediateNames(delta.pairing, rewriter)
        self._respelled = {op: delta.updated.get(op) for op in ops_that_spell_old_types(delta)}
        """Ops whose text must follow their operands' types, with the update that they have apart from that."""
        for op in self._respelled:
            delta.updated[op] = delta.updated.get(op, Update.INPUTS) | Update.INPUTS
        self.dependencies = ChangeDependencies(delta)
        self._pending = self.dependencies.pending
        self._replacements = self._find_replacements()
        self._next_staying: dict[Operation, Operation | None] = {}
        self._effects = StepEffects()
        self._maybe_unused: list[Operation | None] = []
        self._to_name: list[Operation] = []
        self._new_uses: list[tuple[Operation, Value]] = []
        """Uses that may come before their definitions."""

    def rest_at_once(self, rule: str | None) -> Iterator[Step]:
        """One step for all the changes that are left, such as those of ops that only use each other."""
        changes = list(self._pending)
        self._make(list(self.dependencies.closure(self._real(changes), set())) if self._reprinted else changes)
        if self._pending:
            hoist_definitions(self._new_uses, self._rewriter)
        elif rule or self._rewriter.has_edits:
            copy_order(self._pairing, self._rewriter)
        if self._rewriter.has_edits or (rule and not self._reprinted):
            yield self._finish(rule)
        self._make(list(self._pending))

    def _real(self, changes: list[DeltaChange]) -> list[DeltaChange]:
        """Those of the changes that are more than another printed form."""
        return [each for each in changes if (each[0] if isinstance(each, tuple) else each) not in self._reprinted]

    def in_steps(self, groups: list[ChangeGroup]) -> Iterator[Step]:
        group_of = {change: group for group in groups for change in group.changes}
        for group in groups:
            due = [group]
            while due:  # an op that became unused may belong with a group
                self._make(self._with_dependencies(due, group_of))
                due = [group_of[op] for op in self._erase_unused() if op in group_of]
            self._new_uses = hoist_definitions(self._new_uses, self._rewriter)
            if self._rewriter.has_edits and not self._new_uses:  # with a cycle, the next group joins this step
                yield self._finish()

    def _find_replacements(self) -> dict[Value, Value | None]:
        """For each value that goes, the new value that takes all its surviving uses, if there is just one."""
        found: dict[Value, Value | None] = {}
        for op, indexes in self._delta.rewired.items():
            old = self._pairing.old_of[op]
            for index in indexes:
                was, now = old.input(index), op.input(index)
                if was.owner is not None and was not in self._pairing.new_of:
                    found[was] = now if found.get(was, now) is now else None
        return found

    def _with_dependencies(
        self, groups: list[ChangeGroup], group_of: dict[DeltaChange, ChangeGroup]
    ) -> list[DeltaChange]:
        """The groups' changes and all that they need. Where that is part of another group, all of that group comes."""
        changes: list[DeltaChange] = []
        seen: set[Hashable] = set()
        while groups:
            group = groups.pop()
            wanted, group.changes = self._real(group.changes), []
            for change in self.dependencies.closure(wanted, seen):
                changes.append(change)
                if change in group_of:
                    groups.append(group_of[change])
        return changes

    def _erase_unused(self) -> list[Operation]:
        """Erase and return the ops that this step left unused, unless that takes changes of another kind."""
        dependencies, before = self.dependencies, len(self._effects.erased)
        while self._maybe_unused:
            op = self._maybe_unused.pop()
            if op in self._pending and dependencies.is_erasure(op) and not op.is_used:
                self._erase(dependencies.erasures_with(op))
        return self._effects.erased[before:]

    def _make(self, changes: list[DeltaChange]) -> None:
        if not changes:
            return
        old_of, updated, is_erasure = self._pairing.old_of, self._delta.updated, self.dependencies.is_erasure
        rewires = [change for change in changes if isinstance(change, tuple)]
        all_ops = [change for change in changes if isinstance(change, Operation)]
        ops = sorted((op for op in all_ops if not is_erasure(op)), key=self._pairing.new.position.__getitem__)
        for change in changes:
            del self._pending[change]
        for op in ops:  # all nodes are made before the first edit, which records them
            if op in updated:
                self._copier.parts(op)
            else:
                self._effects.created.append(self._copier.op(op))
        self._copier.values(op.input(index) for op, index in rewires)
        for op in ops:
            if op in updated:
                self._update(old_of[op], op, updated[op])
            else:
                self._rewriter.insert(old_of[op], self._place_for(op))
                self._to_name.append(old_of[op])
            self._new_uses += [(old_of[op], value) for value in old_of[op].inputs]
        for op, index in sorted(rewires, key=lambda rewire: (self._pairing.new.position[rewire[0]], rewire[1])):
            self._swap(old_of[op], index, op.input(index))
        self._erase(list(filter(is_erasure, all_ops)))
        self._redirect_users_to_erase()

    def _erase(self, ops: list[Operation]) -> None:
        for op in sorted(ops, key=self._pairing.old.position.__getitem__, reverse=True):
            self._pending.pop(op, None)
            self._rewriter.remove(op)
            self._effects.erased.append(op)
            self._maybe_unused += [value.owner for value in op.inputs if isinstance(value.owner, Operation)]

    def _swap(self, user: Operation, index: int, new: Value) -> None:
        was, now = user.input(index), self._pairing.old_of[new]
        self._effects.swaps.setdefault((was, now), []).append(user)
        self._rewriter.set_operand(user, index, now)
        self._maybe_unused.append(was.maker)
        self._new_uses.append((user, now))

    def _redirect_users_to_erase(self) -> None:
        """Give a value's replacement also to the users that a later step erases, as the compiler did."""
        for (was, now), survivors in self._effects.swaps.items():
            if not was.use_set or self._pairing.old_of.get(self._replacements.get(was)) is not now:
                continue
            fits_their_text = any(self._pairing.new_of[user] not in self._delta.updated for user in survivors)
            if fits_their_text or (was.type is not None and was.type == now.type):
                for user, index in was.uses:
                    if user in self._pending and user.block is (now.op.block if now.op else now.owner or user.block):
                        self._rewriter.set_operand(user, index, now)
                        self._new_uses.append((user, now))

    def _update(self, old: Operation, new: Operation, update: Update) -> None:
        rewriter, copier, old_of, effects = self._rewriter, self._copier, self._pairing.old_of, self._effects
        if own_update := self._respelled.get(new, update):
            effects.updated[old] = own_update
            effects.former_types += [value.type for value in old.defined_values]
            if len(effects.phrases) < SMALL:
                effects.phrases[old] = describe_update(old, new, own_update)
        for index in self._delta.rewired.get(new, ()):
            self._swap(old, index, new.input(index))
        self._maybe_unused += [value.maker for value in old.inputs]
        if Update.INPUTS in update:
            rewriter.set_list(old, "operands", copier.values(new.operands))
            rewriter.set_list(old, "links", copier.values(new.links))
            rewriter.set_list(old, "successors", copier.blocks(new.successors))
        results = copier.values(new.results)
        if Update.BLOCKS in update or results != list(old.results):
            self._to_name.append(old)
        rewriter.set_list(old, "results", results)
        if update & NEW_TEXT:  # which may list the same regions in another order
            rewriter.set_list(old, "regions", copier.regions(new.regions))
        if Update.BLOCKS in update:
            for region in new.regions:
                rewriter.set_list(old_of[region], "blocks", copier.blocks(region.blocks))
            for block in new.blocks:
                rewriter.set_list(old_of[block], "arguments", copier.values(block.arguments))
        if update & NEW_TEXT:
            rewriter.set_field("type", ((old_of[value], value.type) for value in new.defined_values))
            parts: list[Operation | Block | Region] = [new, *new.regions, *new.blocks]
            rewriter.set_field("text", ((old_of[part], copier.text(part)) for part in parts))
        if Update.MOVED in update:
            effects.moved_from[old] = old.parent
            self._to_name += old.walk()
        if update & (Update.MOVED | Update.REORDERED):
            rewriter.move(old, self._place_for(new))
            self._new_uses += [(user, result) for result in old.results for user in result.users]
            self._new_uses += [(inner, value) for inner in old.walk() for value in inner.inputs]

    def _place_for(self, op: Operation) -> Operation | Block:
        """Where the op goes: in front of the next op that does not move, or else at the end of its block."""
        if op not in self._next_staying:
            assert op.block is not None
            following = None
            for other in reversed(list(op.block)):
                self._next_staying[other] = following
                following = other if other in self._delta.staying else following
        old_of = self._pairing.old_of
        block: Block = old_of[op.block]
        if following := self._next_staying[op]:
            staying: Operation = old_of[following]
            return staying
        last = block.last
        is_end = last is not None and last is not old_of[op] and ends_block(last) and not ends_block(op)
        return last if last is not None and is_end else block

    def _finish(self, rule: str | None = None) -> Step:
        effects, self._effects = self._effects, StepEffects()
        effects.erased.sort(key=self._pairing.old.position.__getitem__, reverse=True)
        self._names.take_later_names(self._to_name)
        self._to_name = []
        replaced = [(old.id, new.id) for old, new in self._replaced(effects)]
        for op in reversed(effects.erased):
            if absorber := self.dependencies.absorbed_by.get(op):
                effects.combined.setdefault(self._pairing.old_of[absorber], []).append(op)
        only_updates = not (effects.created or effects.erased or effects.swaps)
        name, note = (rule, describe_counts(effects)) if rule and not only_updates else explain(effects)
        edits, _ = self._rewriter.commit()
        matched = {} if rule else _roles(effects, name)
        return Step(name, matched, edits, replaced, note=note, touched=ids(effects.updated), origin="observed")

    def _replaced(self, effects: StepEffects) -> Iterable[tuple[Value, Value]]:
        """Each value whose uses went to one other, then their erased operands with the new ones in their place."""
        old_of, new_of, created = self._pairing.old_of, self._pairing.new_of, set(effects.created)
        pairs = [(was, now) for was, now in effects.swaps if old_of.get(self._replacements.get(was)) is now]
        seen = {was for was, _ in pairs}
        for was, now in pairs:
            if was.op and now.op in created and len(was.op.operands) == len(now.op.operands):
                for old, new in zip(was.op.operands, now.op.operands, strict=True):
                    if old.op and old not in new_of and not old.op.alive and new.op in created and old not in seen:
                        seen.add(old)
                        pairs.append((old, new))
        return pairs


def _roles(effects: StepEffects, rule: str) -> dict[str, list[int]]:
    created = set(effects.created)
    olds = [was.op or was for was, _ in effects.swaps]
    roles: dict[str, list[Operation | Value]] = {
        "root": [root] if (root := subject_of(effects, rule)) and root.block else [],
        "old": olds if olds or effects.created else list(effects.erased[:1]),
        "kept": [
            now.op or now for _, now in effects.swaps if now.maker not in created and now.kind is not Kind.LITERAL
        ],
        "changed": [op for op in effects.updated if op.block is not None],
    }
    return {role: ids(dict.fromkeys(nodes)) for role, nodes in roles.items() if nodes}
