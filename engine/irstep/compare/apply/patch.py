"""Turns the old module into the new one, through the journal, a step at a time."""

from collections.abc import Iterable, Iterator

from irstep.compare.apply.copier import Copier
from irstep.compare.apply.eraser import Eraser
from irstep.compare.apply.grouping import SMALL, Group, group_changes
from irstep.compare.apply.op_order import copy_order, hoist_definitions
from irstep.compare.apply.step_names import Record, describe_update, explain, summarise
from irstep.compare.delta import Delta, Update, have_same_type
from irstep.ir import Block, Kind, Operation, Region, Rewriter, Value
from irstep.ir.specs import ids
from irstep.trace import Step

_UNTOUCHED_SHARE = 0.25
"""A pass that leaves less of the module as it was has rewritten everything."""


def observed_steps(delta: Delta, rewriter: Rewriter, as_one: bool = False) -> Iterator[Step]:
    """The module stands just after each step as it is yielded. Afterwards every op has a partner."""
    if delta.is_empty:
        return
    patch = _Patch(delta, rewriter)
    if as_one or _rewrites_everything(delta):
        yield patch.all_at_once("difference" if as_one else "rewrite_all")
    else:
        yield from patch.in_steps(group_changes(delta))


def _rewrites_everything(delta: Delta) -> bool:
    old, new = delta.pairing.old, delta.pairing.new
    untouched = len(new.ops) - len(delta.created) - len(delta.updated)
    changes = len(delta.created) + len(delta.erased) + len(delta.updated)
    return changes > SMALL and untouched < _UNTOUCHED_SHARE * min(len(old.ops), len(new.ops))


class _Patch:
    def __init__(self, delta: Delta, rewriter: Rewriter) -> None:
        self._delta = delta
        self._pairing = delta.pairing
        self._rewriter = rewriter
        self._copier = Copier(delta.pairing, rewriter)
        self._eraser = Eraser(delta, rewriter)
        self._waiting = dict.fromkeys((*delta.created, *delta.updated))
        """The new ops still to create or update."""
        self._group_of: dict[Operation, Group] = {}
        self._heirs = self._find_heirs()
        self._followers: dict[Operation, Operation | None] = {}
        self._record = Record()
        self._freed: list[Operation | None] = []
        self._new_uses: list[tuple[Operation, Value]] = []
        """Uses that may stand before their definitions."""

    def all_at_once(self, rule: str) -> Step:
        rewires = [(op, i) for op, indexes in self._delta.rewired.items() if op not in self._waiting for i in indexes]
        self._carry_out(list(self._waiting), rewires)
        self._eraser.erase_all()
        copy_order(self._pairing, self._rewriter)
        return self._finish(rule)

    def in_steps(self, groups: list[Group]) -> Iterator[Step]:
        self._group_of = {op: group for group in groups for op in group.roots}
        for group in groups:
            self._run(group)
            self._new_uses = hoist_definitions(self._new_uses, self._rewriter)
            if self._rewriter.has_edits and not self._new_uses:  # with a cycle, the next group joins this step
                yield self._finish()
        self._carry_out(list(self._waiting), [])  # ops that only use each other
        self._eraser.erase_all()
        if self._rewriter.has_edits:
            copy_order(self._pairing, self._rewriter)
            yield self._finish()

    def _find_heirs(self) -> dict[Value, Value | None]:
        """For each value that goes, the new value that takes all its surviving uses, if there is just one."""
        heirs: dict[Value, Value | None] = {}
        for op, indexes in self._delta.rewired.items():
            old = self._pairing.old_of[op]
            for index in indexes:
                was, now = old.input(index), op.input(index)
                if was.owner is not None and was not in self._pairing.new_of:
                    heirs[was] = now if heirs.get(was, now) is now else None
        return heirs

    def _run(self, first: Group) -> None:
        """Carry out a group, with all that it needs: new ops, and whole groups where it needs a part of one."""
        needed: dict[Operation, None] = {}
        groups, rewires, unused = [first], [], []
        while groups:
            group = groups.pop()
            pending = [*group.roots, *(self._provider(op.input(index)) for op, index in group.rewires)]
            rewires += group.rewires
            unused += group.unused
            group.roots, group.rewires, group.unused = [], [], []
            while pending:
                op = pending.pop()
                if op is not None and op in self._waiting and op not in needed:
                    needed[op] = None
                    pending += self._needs(op)
                    if op in self._group_of:
                        groups.append(self._group_of[op])
        self._carry_out(needed, rewires)
        self._eraser.erase_unused(unused + self._freed)
        self._freed = []

    def _provider(self, value: Value) -> Operation | None:
        """The op that must be created or updated before the value can be used."""
        op, old = value.maker, self._pairing.old_of.get(value)
        if op not in self._waiting:
            return None
        update = self._delta.updated.get(op)
        return op if old is None or update is None or Update.MOVED in update or old.type != value.type else None

    def _needs(self, op: Operation) -> list[Operation | None]:
        old_of = self._pairing.old_of
        needs = [self._provider(value) for value in op.inputs]
        if any(block not in old_of for block in (op.block, *op.successors)):
            needs.append(op.parent)
        if op.regions:
            needs += [inner for block in op.blocks if block not in old_of for inner in block]
        return needs

    def _carry_out(self, ops: Iterable[Operation], rewires: list[tuple[Operation, int]]) -> None:
        old_of, updated = self._pairing.old_of, self._delta.updated
        ops = sorted(ops, key=self._pairing.new.position.__getitem__)
        for op in ops:  # all nodes are made before the first edit, which records them
            if op not in updated:
                self._record.created.append(self._copier.op(op))
            else:
                self._copy_parts(op)
        self._copier.values(op.input(index) for op, index in rewires)
        for op in ops:
            del self._waiting[op]
            if op in updated:
                self._update(old_of[op], op, updated[op])
            else:
                self._rewriter.insert(old_of[op], self._place_for(op))
            self._new_uses += [(old_of[op], value) for value in old_of[op].inputs]
        for op, index in rewires:
            self._swap(old_of[op], index, op.input(index))
        for was, now in self._record.swaps:
            if was.use_set and old_of.get(self._heirs.get(was)) is now:
                self._hand_over(was, now)

    def _copy_parts(self, op: Operation) -> None:
        copier = self._copier
        copier.values((*op.inputs, *op.results, *(value for block in op.blocks for value in block.arguments)))
        copier.regions(op.regions)
        copier.blocks((*op.blocks, *op.successors))

    def _swap(self, user: Operation, index: int, new: Value) -> None:
        was, now = user.input(index), self._pairing.old_of[new]
        self._record.swaps.setdefault((was, now), []).append(user)
        self._rewriter.set_operand(user, index, now)
        self._freed.append(was.maker)
        self._new_uses.append((user, now))

    def _hand_over(self, was: Value, now: Value) -> None:
        """Ops that a later step erases also turn to the replacement, as they did in the compiler."""
        users = [(user, index) for user, index in was.uses if user in self._eraser.doomed]
        if have_same_type(was, now, self._rewriter.module.format):
            for user, index in users:
                if user.block is (now.op.block if now.op else now.owner or user.block):
                    self._rewriter.set_operand(user, index, now)
                    self._new_uses.append((user, now))

    def _update(self, old: Operation, new: Operation, update: Update) -> None:
        rewriter, copier, old_of, record = self._rewriter, self._copier, self._pairing.old_of, self._record
        record.updated[old] = update
        if len(record.updates) < SMALL:
            record.updates[old] = describe_update(old, new, update)
        for index in self._delta.rewired.get(new, ()):
            self._swap(old, index, new.input(index))
        self._freed += [old.parent, *(value.maker for value in old.inputs)]
        if Update.INPUTS in update:
            rewriter.set_list(old, "operands", copier.values(new.operands))
            rewriter.set_list(old, "links", copier.values(new.links))
            rewriter.set_list(old, "successors", copier.blocks(new.successors))
        has_other_results = len(old.results) != len(new.results)
        rewriter.set_list(old, "results", copier.values(new.results))
        if Update.BLOCKS in update:
            self._freed += [inner for block in old.blocks if block not in self._pairing.new_of for inner in block]
            rewriter.set_list(old, "regions", copier.regions(new.regions))
            for region in new.regions:
                rewriter.set_list(old_of[region], "blocks", copier.blocks(region.blocks))
            for block in new.blocks:
                rewriter.set_list(old_of[block], "arguments", copier.values(block.arguments))
        if update & (Update.SIGNATURE | Update.INPUTS | Update.BLOCKS):
            values = (*new.results, *(value for block in new.blocks for value in block.arguments))
            rewriter.set_field("type", ((old_of[value], value.type) for value in values))
            parts: list[Operation | Block | Region] = [new, *new.regions, *new.blocks]
            rewriter.set_field("text", ((old_of[part], copier.text(part)) for part in parts))
        if Update.MOVED in update and old.function is not old_of.get(new.function):
            for inner in old.walk():
                copier.rename(inner, with_blocks=True)
        elif has_other_results:
            copier.rename(old)
        if update & (Update.MOVED | Update.REORDERED):
            rewriter.move(old, self._place_for(new))
            self._new_uses += [(user, result) for result in old.results for user in result.users]
            self._new_uses += [(inner, value) for inner in old.walk() for value in inner.inputs]

    def _place_for(self, op: Operation) -> Operation | Block:
        """In front of the next op that stays put."""
        if op not in self._followers:
            assert op.block is not None
            follower = None
            for other in reversed(list(op.block)):
                self._followers[other] = follower
                follower = other if other in self._delta.staying else follower
        old_of = self._pairing.old_of
        block: Block = old_of[op.block]
        if follower := self._followers[op]:
            staying: Operation = old_of[follower]
            return staying
        last = block.last
        is_end = last is not None and last is not old_of[op] and last.meaning.terminator and not op.meaning.terminator
        return last if last is not None and is_end else block

    def _finish(self, rule: str | None = None) -> Step:
        record, self._record = self._record, Record()
        record.erased = self._eraser.take_erased()
        record.replaced = list(self._replacements(record))
        only_updates = not (record.created or record.erased or record.swaps)
        name, note = (rule, summarise(record)) if rule and not only_updates else explain(record)
        edits, _ = self._rewriter.commit()
        replaced = [(old.id, new.id) for old, new in record.replaced]
        matched = {} if rule else _roles(record)
        return Step(name, matched, edits, replaced, note=note, touched=ids(record.updated), origin="observed")

    def _replacements(self, record: Record) -> Iterator[tuple[Value, Value]]:
        """The values whose uses went to one other, and those that stood in the same place behind them."""
        old_of, new_of, created = self._pairing.old_of, self._pairing.new_of, set(record.created)
        pending = [(was, now) for was, now in record.swaps if old_of.get(self._heirs.get(was)) is now]
        seen = {was for was, _ in pending}
        for was, now in pending:
            yield was, now
            if was.op and now.op in created and len(was.op.operands) == len(now.op.operands):
                for old, new in zip(was.op.operands, now.op.operands, strict=True):
                    if old.op and old not in new_of and not old.op.alive and new.op in created and old not in seen:
                        seen.add(old)
                        pending.append((old, new))


def _roles(record: Record) -> dict[str, list[int]]:
    created = set(record.created)
    olds = [was.op or was for was, _ in record.swaps]
    roles: dict[str, list[Operation | Value]] = {
        "old": olds if olds or record.created else list(record.erased[:1]),
        "kept": [now.op or now for _, now in record.swaps if now.maker not in created and now.kind is not Kind.LITERAL],
        "changed": [op for op in record.updated if op.block is not None],
    }
    return {role: ids(dict.fromkeys(nodes)) for role, nodes in roles.items() if nodes}
