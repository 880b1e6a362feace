"""Checks that conflicting effects stay in order, and that no write or print vanishes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice, product

from irstep.analysis.checks.check import Check, Fault, not_checked
from irstep.analysis.checks.edit_batch import EditBatch, Touched
from irstep.analysis.checks.paths import find_path
from irstep.formats.mindspore.checks.accesses import OUTPUT, AccessFinder, VariableAccesses
from irstep.formats.mindspore.checks.effects import MOST_EFFECTS, EarlierEffect, EffectTable
from irstep.ir import Module, Operation
from irstep.trace import Step

_MOST_SUSPECTS = 8


class EffectOrderCheck(Check):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._order: _EffectOrder | None = None

    def check_edits(self, batch: EditBatch, rewrite: Step | None) -> Iterator[Fault]:
        if self._order is None:  # built at the first change, since many inputs have none
            with batch.before():
                self._order = _EffectOrder(self.module)
        if rewrite is None:
            return self._order.check_observed(batch.touched, only_renames=not batch.step_count)
        return self._order.check_rewrite(rewrite, batch.touched)


CHECKS = (EffectOrderCheck,)


class _EffectOrder:
    """The ops with effects, and which of them come before which."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._storages = AccessFinder(module)
        self._table = EffectTable()
        ops = list(module.ops())
        self._add(self._with_effects(ops), {})
        self._table.update(ops)

    def check_rewrite(self, step: Step, touched: Touched) -> Iterator[Fault]:
        """Check one rule's rewrite. An op that is rebuilt, or given other operands, must keep its order."""
        module, table, ops = self._module, self._table, touched.ops
        now = self._with_effects(ops)
        changed = [op for op in ops if self._has_changed(op, now.get(op))]
        gone = {op: past for op in (*touched.erased, *changed) if (past := table.remove(op))}
        new = {op: accesses for op, accesses in now.items() if op not in table.effects}
        replaced = {op: gone[op] for op in new if op in gone and gone[op].effect.graph is op.parent}
        unclaimed = {op: past for op, past in gone.items() if not op.alive}
        for old, replacement in ((module.value(old).op, module.value(new).op) for old, new in step.replaced):
            if (
                old in unclaimed
                and replacement in new
                and replacement not in replaced
                and gone[old].effect.accesses == new[replacement]
            ):
                replaced[replacement] = unclaimed.pop(old)
        # What a call that stays may do depends on graphs that can be simplified away.
        direct = (past for past in gone.values() if not (past.op.alive and past.effect.accesses.through_call))
        yield from _vanished(direct, new.values(), named_only=False)
        self._add(new, replaced)
        yield from self._lost_orders(table.update([*touched.rebuilt, *touched.moved], touched.rewired), replaced)

    def check_observed(self, touched: Touched, only_renames: bool) -> Iterator[Fault]:
        """Check a whole pass of the compiler. An op is followed if it keeps its name, or no other op is like it."""
        table, ops = self._table, list(self._module.ops())
        self._storages = AccessFinder(self._module)
        known, now = len(table.effects), self._with_effects(ops)
        recreated = [op for op in table.effects if self._has_changed(op, now.get(op))]
        gone = [past for op in recreated if (past := table.remove(op))]
        new = {op: accesses for op, accesses in now.items() if op not in table.effects}
        old_keys = {past.op: (past.effect.operator, past.effect.graph, past.effect.accesses) for past in gone}
        new_keys = {op: (op.name, op.parent, accesses) for op, accesses in new.items()}
        old_count, new_count = Counter(old_keys.values()), Counter(new_keys.values())
        by_key = {old_keys[past.op]: past for past in gone}
        replaced = {op: by_key[key] for op, key in new_keys.items() if old_count[key] == new_count[key] == 1}
        self._add(new, replaced)
        yield from self._lost_orders(table.update(ops), replaced)
        # A new call may do what the erased ops did, as when a graph is differentiated.
        opaque = {op.parent for op in touched.rebuilt if not op.meaning.known}
        hidden = any(past.effect.graph in opaque and past.effect.accesses.writes for past in gone)
        if not only_renames and len(replaced) < len(gone) and (len(replaced) < len(new) or hidden):
            yield not_checked(
                f"this pass re-created {len(gone) - len(replaced)} of {known} ops with side effects, "
                "so their order is unknown"
            )
        erased = (past for past in gone if not past.op.alive and past.effect.graph not in opaque)
        plain = (past for past in erased if not past.effect.accesses.through_call)
        yield from _vanished(plain, new.values(), named_only=True)

    def _with_effects(self, ops: list[Operation]) -> dict[Operation, VariableAccesses]:
        return {op: accesses for op in ops if (accesses := self._storages.accesses(op))}

    def _has_changed(self, op: Operation, accesses: VariableAccesses | None) -> bool:
        effect = self._table.effects.get(op)
        return effect is not None and (effect.accesses != accesses or not effect.describes(op))

    def _add(self, new: dict[Operation, VariableAccesses], replaced: dict[Operation, EarlierEffect]) -> None:
        for op, accesses in new.items():
            self._table.add(op, accesses, replaced.get(op))

    def _lost_orders(
        self, losses: list[tuple[Operation, int]], replaced: dict[Operation, EarlierEffect]
    ) -> Iterator[Fault]:
        table = self._table
        if len(table.effects) >= MOST_EFFECTS:
            yield not_checked(f"only the first {MOST_EFFECTS:,} effects are checked")
        for later, lost in islice(losses, _MOST_SUSPECTS):
            # The sets do not follow calls, so each suspect is confirmed by a search that does.
            suspects = islice(table.latest_first(lost), _MOST_SUSPECTS)
            if earlier := next((op for op in suspects if not find_path(op, later)), None):
                ends = [{op: None, replaced[op].op: None} if op in replaced else [op] for op in (earlier, later)]
                sentence = _describe(table.effects[earlier].accesses, table.effects[later].accesses)
                roles = {"later": later, "earlier": earlier}
                yield Fault("effect order", sentence, roles, partial(_are_apart, *ends), (), partial(_path, *ends))


def _describe(first: VariableAccesses, second: VariableAccesses) -> str:
    shared = min(first.writes & (second.reads | second.writes) | first.reads & second.writes)
    return f"{{earlier}}, which {first.verb(shared)}, no longer comes before {{later}}, which {second.verb(shared)}"


def _vanished(gone: Iterable[EarlierEffect], new: Iterable[VariableAccesses], named_only: bool) -> Iterator[Fault]:
    """The writes and prints that were lost. If a whole graph was removed, only the call of it counts."""
    rewritten = {storage for accesses in new for storage in accesses.writes}
    for op, effect, _ in gone:
        lost = [storage for storage in effect.accesses.writes - rewritten if storage.is_global or not named_only]
        if lost and op.parent is not None and op.parent.alive:
            verb = effect.accesses.verb(OUTPUT if OUTPUT in lost else min(lost))
            sentence = f"{{op}} no longer {verb}" if op.alive else f"{{op}}, which {verb}, has vanished"
            yield Fault("lost effect", sentence, {"op": op}, partial(_is_erased, op), (), partial(_kept_by, op))


def _path(earlier: Collection[Operation], later: Collection[Operation]) -> list[Operation]:
    """A path between two effects, each given as its op and the op that it replaced."""
    return next(filter(None, (find_path(*ends) for ends in product(earlier, later))), [])


def _are_apart(earlier: Collection[Operation], later: Collection[Operation]) -> bool:
    return not _path(earlier, later)


def _is_erased(op: Operation) -> bool:
    return not op.alive


def _kept_by(op: Operation) -> list[Operation]:
    """The path to its graph's result, which kept the op alive."""
    return find_path(op, op.block.last) if op.block and op.block.last else []
