"""Checks that every use has a definition that reaches it, and that a rewrite keeps types and terminators."""

from collections.abc import Hashable, Iterable, Iterator
from functools import partial

from irstep.analysis.checks.check import Check, Fault, not_checked
from irstep.analysis.checks.edit_batch import EditBatch, Touched
from irstep.analysis.checks.paths import find_path
from irstep.analysis.dominance import Dominance
from irstep.analysis.nesting import AncestorIndex
from irstep.ir import Block, Kind, Module, Operation, Region, Value
from irstep.trace import Step

USE_LIST = "use list"


class StructureCheck(Check):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._reported: set[Hashable] = set()
        self._unreadable = {problem.op for problem in module.problems if problem.severity == "error"}
        self._dominance: dict[Region, Dominance] = {}
        self._holders: dict[Region, AncestorIndex] = {}
        self._enclosing: dict[tuple[Operation, Operation], bool] = {}

    def check_input(self) -> Iterator[Fault]:
        return self._unreported(fault for op in self.module.ops() for fault in self._check_uses(_uses_by(op)))

    def check_edits(self, batch: EditBatch, rewrite: Step | None) -> Iterator[Fault]:
        yield from self._unreported(self._check_touched(batch.touched))
        if rewrite:
            yield from self._unreported(self._check_rewrite(rewrite, batch.touched))

    def _unreported(self, faults: Iterable[Fault]) -> Iterator[Fault]:
        """Report a fault at the step that causes it, and not again when later steps touch the same op."""
        for fault in faults:
            if fault.identity not in self._reported:
                self._reported.add(fault.identity)
                yield fault

    def _check_touched(self, touched: Touched) -> Iterator[Fault]:
        uses = dict.fromkeys(touched.rewired)
        placed = {**touched.rebuilt, **touched.moved}
        self._enclosing.clear()
        shaping = (op.successors or (op.regions and not op.meaning.function) for op in (*placed, *touched.erased))
        if touched.reshaped or any(shaping):
            self._forget()
        walked: set[Operation] = set()
        for op in placed:
            if op not in walked:
                inside = list(op.walk()) if op.regions else [op]
                walked.update(inside)
                uses.update((use, None) for inner in inside for use in _uses_by(inner))
        results = [value for op in (*placed, *touched.erased) for value in op.results if _may_be_misused(value)]
        arguments = [value for op in touched.erased for block in op.blocks for value in block.arguments]
        for value in (*results, *arguments, *touched.dropped):
            uses.update(dict.fromkeys(value.uses))
        return self._check_uses(uses)

    def _check_rewrite(self, step: Step, touched: Touched) -> Iterator[Fault]:
        """Check types and terminators. A compiler's pass is exempt, since it may lower types as it goes."""
        module = self.module
        replaced = {(module.value(old), module.value(new)): None for old, new in step.replaced}
        if module.format.semantics.has_fixed_operand_types:
            for (op, index), old in touched.rewired.items():
                if index >= 0 and (op.id not in touched.text_changed or _still_needs_type(op, old)):
                    replaced[old, op.operands[index]] = None
        for old, new in replaced:
            if old.type and new.type and not module.format.same_type(old.type, new.type):
                types = [module.format.short_type(old.type), module.format.short_type(new.type)]
                was, now = types if types[0] != types[1] else (old.type, new.type)
                yield Fault(
                    "type", f"{{new}}, of type {now}, replaces {{old}}, of type {was}", {"old": old, "new": new}
                )
        for op, block in touched.erased.items():
            if op.meaning.terminator and _is_alive(block) and not (block.last and block.last.meaning.terminator):
                yield Fault("terminator", "{op} is erased, and nothing ends its block", {"op": op})
        for op in (*touched.rebuilt, *touched.moved):
            if op.previous and op.previous.meaning.terminator and not op.meaning.terminator:
                yield Fault(
                    "terminator", "{op} comes after {end}, which ends the block", {"op": op, "end": op.previous}
                )
        matched = (module.nodes[id] for ids in step.matched.values() for id in ids)
        for op in (node for node in matched if isinstance(node, Operation) and node.alive):
            yield from (_stale(op) for use in _uses_by(op) if use not in op.input(use[1]).use_set)

    def _forget(self) -> None:
        self._holders.clear()
        self._enclosing.clear()
        self._dominance.clear()

    def _check_uses(self, uses: Iterable[tuple[Operation, int]]) -> Iterator[Fault]:
        for use in uses:
            user, index = use
            value = user.input(index)
            if use not in value.use_set:
                yield _stale(user)
            elif value.kind is Kind.UNRESOLVED and user.id not in self._unreadable:
                yield not_checked("some references in the text are ambiguous")
            elif misuse := self._misuse(user, value):
                kind, sentence = misuse
                cycle = find_path(user, value.op) if kind == "dominance" and value.op else []
                if cycle:
                    kind, sentence = "cycle", "{user} uses {value}, which depends on it"
                yield Fault(kind, sentence, {"user": user, "value": value}, partial(self._is_bad, user, value), cycle)

    def _is_bad(self, user: Operation, value: Value) -> bool:
        self._forget()
        bad = user.alive and value in user.inputs and self._misuse(user, value) is not None
        self._forget()
        return bad

    def _misuse(self, user: Operation, value: Value) -> tuple[str, str] | None:
        owner = value.owner
        if owner is None:
            return (
                ("undefined", "{user} uses {value}, which nothing defines") if value.kind is Kind.UNRESOLVED else None
            )
        if not _is_defined(value, owner):
            return "undefined", "{user} still uses {value}, which is erased"
        home = owner if isinstance(owner, Block) else owner.block
        if value.kind is Kind.SYMBOL or home is None or home.region is None:
            return None
        holder = user
        if user.block is not home:
            if home.region not in self._holders:
                self._holders[home.region] = AncestorIndex(home.region)
            holder = self._holders[home.region].of(user)
            if holder.block is None or holder.block.region is not home.region or _isolates(holder, user):
                return None if self._is_free_variable(user, home) else ("scope", "{value} is out of scope at {user}")
            if holder.block is not home and not self._dominates(home, holder.block):
                return "dominance", "{user} can be reached without passing the definition of {value}"
        if holder.block is home and isinstance(owner, Operation) and owner.position() >= holder.position():
            legal = self.module.format.allows_cycles(home.region)
            return None if legal else ("dominance", "{user} uses {value} before its definition")
        return None

    def _dominates(self, first: Block, second: Block) -> bool:
        assert first.region is not None
        if first.region not in self._dominance:
            self._dominance[first.region] = Dominance(first.region)
        return self._dominance[first.region].dominates(first, second)

    def _is_free_variable(self, user: Operation, home: Block) -> bool:
        """Whether the user is in a closure: every call path to its function leads through the value's function.

        A dump of an inner function may also list an outer one that nothing in it calls. That counts as enclosing.
        """
        if not self.module.format.semantics.has_closures or home.parent is None:
            return False
        inner, outer = pair = user.function, home.parent
        if pair not in self._enclosing:
            entry, queue, seen = self.module.format.entry(self.module), [inner], {inner, outer}
            for function in queue:
                mentioning = {mention.function for mention in function.users} - seen
                seen |= mentioning
                queue += mentioning
            self._enclosing[pair] = entry not in queue or not outer.is_used
        return self._enclosing[pair]


def _uses_by(op: Operation) -> list[tuple[Operation, int]]:
    return [(op, index) for index in range(-len(op.links), len(op.operands))]


def _still_needs_type(op: Operation, old: Value) -> bool:
    """Whether an elementwise op shared the old operand's type with another operand or a result, which still has it."""
    return op.meaning.fusible == "elementwise" and any(value.type == old.type for value in (*op.operands, *op.results))


def _may_be_misused(value: Value) -> bool:
    """Whether uses of the value need checking. A function can be called from anywhere, as long as it exists."""
    return value.kind is not Kind.SYMBOL or not (isinstance(value.owner, Operation) and value.owner.alive)


def _stale(op: Operation) -> Fault:
    return Fault(USE_LIST, "an operand of {op} was changed without the rewriter, so its use list is wrong", {"op": op})


def _isolates(holder: Operation, user: Operation) -> bool:
    return holder is not user and holder.meaning.function


def _is_alive(block: Block) -> bool:
    return block.parent is not None and block.parent.alive


def _is_defined(value: Value, owner: Operation | Block) -> bool:
    values, alive = (owner.arguments, _is_alive(owner)) if isinstance(owner, Block) else (owner.results, owner.alive)
    return alive and value.index < len(values) and values[value.index] is value
