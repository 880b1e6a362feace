"""Applies the changes between two IRs as one step for each rewrite that a compiler reported."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from irstep.compare.apply.dependencies import DeltaChange
from irstep.compare.apply.op_order import copy_order, ends_block, hoist_definitions
from irstep.compare.apply.patch import Patch
from irstep.compare.apply.sync_text import sync_text
from irstep.compare.delta import Delta
from irstep.compare.indexed_ir import IndexedIR
from irstep.ir import Block, Operation, Rewriter, Value
from irstep.trace import Step


@dataclass(eq=False)
class Claim:
    """The ops that one rewrite is reported to have worked on."""

    root: Operation | None = None
    """An op of the old module."""
    old: list[Operation] = field(default_factory=list)
    """The other ops of the old module that it erased or changed."""
    new: list[Operation] = field(default_factory=list)
    """The ops of the new module that it created."""
    replacement: Operation | None = None
    """The op of the new module that took the root's uses."""
    linked: list["Claim"] = field(default_factory=list)
    """Rewrites that must share its step, because an op that is in neither module passed between them."""


class ReportedPatch(Patch):
    """Makes a step for each claim. Ops of earlier steps use a value until the step that replaces it."""

    def __init__(self, delta: Delta, rewriter: Rewriter, claims: Sequence[Claim] = ()) -> None:
        super().__init__(delta, rewriter)
        delta.pairing.unchanged.clear()  # the pairing is compared again once the old module has been edited
        self._open = dict.fromkeys(claims)
        self._root: Operation | None = None
        """The op that is being replaced, while the ops of its replacement are made."""
        self._successors = self._find_successors(claims)
        self._changes = {claim: list(self._changes_of(claim)) for claim in claims}
        self._claimant = {change: claim for claim in reversed(claims) for change in self._changes[claim]}
        self._awaited: dict[Value, Value] = {}
        """The new values that an open claim will make, with the old values that they replace."""
        for claim in claims:
            for value in claim.root.results if claim.root in self._pending and claim.root else ():
                new = self._successors.get(value)
                op = new.op if new and new not in self._pairing.old_of else None
                if new and op and self._claimant.setdefault(op, claim) is claim:
                    self._awaited.setdefault(new, value)

    def whole(self, texts: dict[str, str] | None) -> Step:
        """One step with all changes. With `texts`, the whole text is then that of the new module."""
        self._make(list(self._pending))
        copy_order(self._pairing, self._rewriter)
        if texts is not None:
            self._to_name = []
            sync_text(self._pairing, self._rewriter, texts)
        return self._finish() if not self._delta.is_empty else Step("", {}, self._rewriter.commit()[0])

    def take(self, claim: Claim) -> tuple[Step, list[Claim]] | None:
        """The step of a claim, and the claims that it carries out. None if the claim has no change of its own."""
        if claim not in self._open:
            return None
        taken, due = [], [claim]
        while due:
            current = due.pop()
            if current in self._open:
                del self._open[current]
                taken.append(current)
                due += current.linked + self._carry_out(current)
        self._erase_leftovers()
        self._new_uses = hoist_definitions(self._new_uses, self._rewriter)
        return (self._finish(), taken) if self._rewriter.has_edits else None

    def rest(self) -> Delta:
        """The changes that no claim has taken."""
        old = self._pairing.old
        self._pairing.old = IndexedIR(old.module, old.top).with_callers(self._pairing.new)
        return Delta(self._pairing)

    def _find_successors(self, claims: Sequence[Claim]) -> dict[Value, Value]:
        """For each old value that is known to be replaced, the new value in its place."""
        found = {old: new for old, new in self._replacements.items() if new}
        for claim in claims:
            last_made = [op for op in claim.new if not any(user in claim.new for user in op.users) and op.results]
            outermost = [op for op in last_made if op.parent not in claim.new]
            new = claim.replacement or (outermost[0] if len(outermost) == 1 else None)
            if claim.root and new and len(new.results) == len(claim.root.results):
                for old_value, new_value in zip(claim.root.results, new.results, strict=True):
                    found.setdefault(old_value, new_value)
        pairs, roots = list(found.items()), {claim.root for claim in claims}
        for old, new_value in pairs:  # the operands of a replaced op are often replaced in the same order
            was, now = old.op, new_value.op
            if was and now and now in self._pending and len(was.operands) == len(now.operands):
                for pair in zip(was.operands, now.operands, strict=True):
                    if pair[0] not in found and pair[0].op in roots and pair[0].op in self._pending:
                        found[pair[0]] = pair[1]
                        pairs.append(pair)
        return found

    def _changes_of(self, claim: Claim) -> Iterator[DeltaChange]:
        new_of, rewired = self._pairing.new_of, self._delta.rewired
        for op in filter(None, (claim.root, *claim.old)):
            new = new_of.get(op, op)
            if new in self._pending:
                yield new
            elif uses := op is claim.root and list(self._rewired_uses(op.results)):
                yield from uses
            else:  # an input whose op goes is the business of the rewrite that replaces that op
                yield from ((new, index) for index in rewired.get(new, ()) if not self._is_replaced(op, index, claim))
        yield from (op for op in claim.new if op in self._pending)

    def _is_replaced(self, op: Operation, index: int, claim: Claim) -> bool:
        source = op.input(index).op
        return source in self._pending and any(other.root is source for other in self._open if other is not claim)

    def _rewired_uses(self, values: Iterable[Value]) -> Iterator[DeltaChange]:
        for user, index in (use for value in values for use in value.uses):
            if (rewire := (self._pairing.new_of.get(user), index)) in self._pending:
                yield rewire

    def _carry_out(self, claim: Claim) -> list[Claim]:
        """Make a claim's changes. Returns the other claims of which that took an erasure or an update."""
        root, old_of = claim.root, self._pairing.old_of
        replaced = (
            [value for value in root.results if value in self._successors] if root in self._pending and root else []
        )
        for value in replaced:
            self._awaited.pop(self._successors[value], None)
        wanted: list[DeltaChange] = [
            op for value in replaced if (op := self._successors[value].maker) and op not in old_of
        ]
        self._root = root if root in self._pending else None
        made = self._make_all(wanted + [op for op in claim.new if op not in old_of])
        self._root = None
        for value in replaced:
            successor = self._successors[value]
            if now := old_of.get(successor) or self._awaited.get(successor):
                self._redirect(value, now, successor)
        made += self._make_all(self._changes[claim])
        others = (self._claimant.get(change) for change in made if not isinstance(change, tuple))
        return [other for other in dict.fromkeys(others) if other in self._open and other]

    def _place_for(self, op: Operation) -> Operation | Block:
        """A new op goes in front of the root that it replaces, if no op that stays is in between."""
        place, root = super()._place_for(op), self._root
        block = place.block if isinstance(place, Operation) else place
        if root is None or root.block is not block or op in self._delta.updated or ends_block(op):
            return place
        following = root.next
        while following and following is not place and self._pairing.new_of.get(following) not in self._delta.staying:
            following = following.next
        sources = (value.op for value in self._pairing.old_of[op].inputs)
        is_too_early = any(one and one.block is block and one.position() >= root.position() for one in sources)
        return root if (following or block) is place and not (is_too_early or op.regions) else place

    def _make_all(self, changes: list[DeltaChange]) -> list[DeltaChange]:
        """Make changes and those that they need, with the old values in place of those that are still awaited."""
        old_of = self._pairing.old_of
        later = _Except(lambda op: any(value in self._awaited for value in op.results) and op not in changes)
        needed = list(self.dependencies.closure(changes, later))
        inputs = [value for change in needed for value in _inputs(change)]
        borrowed = {
            value: self._awaited[value] for value in inputs if value in self._awaited and value.op not in needed
        }
        if any(value.op in needed or not (value.op and value.op.alive) for value in borrowed.values()):
            needed, borrowed = list(self.dependencies.closure(changes, set())), {}
        for change in needed:
            for value in change.results if isinstance(change, Operation) else ():
                self._awaited.pop(value, None)
        old_of.update(borrowed)
        self._make(needed)
        for value in borrowed:
            del old_of[value]
        return needed

    def _redirect(self, old: Value, now: Value, successor: Value) -> None:
        """Give all uses of a value to its replacement, also those by ops that a later step erases."""
        for user, index in old.uses if now is not old else ():
            if user is not now.op:
                new = self._pairing.new_of.get(user)
                if new and (new, index) in self._pending and new.input(index) is successor:
                    del self._pending[new, index]
                self._effects.swaps.setdefault((old, now), []).append(user)
                self._rewriter.set_operand(user, index, now)
                self._new_uses.append((user, now))
        self._replacements[old] = successor

    def _erase_leftovers(self) -> None:
        """Erase the ops that the step left unused, apart from those that a later rewrite reports."""
        while self._maybe_unused:
            op = self._maybe_unused.pop()
            if op in self._pending and self.dependencies.is_erasure(op) and not op.is_used:
                erasures = self.dependencies.erasures_with(op)
                if not any(self._claimant.get(one) in self._open for one in erasures):
                    self._erase(erasures)


class _Except(set[Hashable]):
    """A set of visited changes that also counts the ops for which a test holds as visited."""

    def __init__(self, test: Callable[[Operation], bool]) -> None:
        self._test = test

    def __contains__(self, item: object) -> bool:
        return super().__contains__(item) or (isinstance(item, Operation) and self._test(item))


def _inputs(change: DeltaChange) -> Sequence[Value]:
    return [change[0].input(change[1])] if isinstance(change, tuple) else change.inputs
