"""Replays a dialect conversion pattern by pattern, with the ops that the dump after it has."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from irstep.compare.apply.copier import Copier
from irstep.compare.indexed_ir import IndexedIR
from irstep.compare.match.pairing import Pairing
from irstep.formats.mlir.reports.debug_log.casts import Casts
from irstep.formats.mlir.reports.debug_log.events import AppliedRewrite, Event, LoggedOp
from irstep.formats.mlir.reports.debug_log.order import CAST, find_in_output
from irstep.formats.mlir.reports.debug_log.syntax import GENERIC_OP
from irstep.formats.mlir.text.lexing import indent_of
from irstep.ir import Block, Kind, Operation, Rewriter, Value


class CannotReplayError(Exception):
    """The log and the dump do not say enough about a rewrite, such as one that splits a block."""


class ReplayedRewrite(NamedTuple):
    """A rewrite that has just been made."""

    rewrite: AppliedRewrite
    root: Operation
    created: list[Operation]
    new_type: str
    """The type of the root's replacement, if that is another one."""
    has_cast: bool
    """Whether a cast now gives the root's users the type that they expect."""
    included: list[str]
    """The rules of the nested rewrites that it includes."""


class LogConversionReplay:
    """Replays the patterns of a dialect conversion from its debug log.

    Each step copies the ops that one pattern made from the dump, and puts them in place of the pattern's root.
    """

    def __init__(
        self,
        events: Sequence[Event],
        ops: dict[LoggedOp, Operation],
        rewriter: Rewriter,
        before: Operation,
        after: Operation,
    ) -> None:
        self._ops, self._rewriter, self._casts = ops, rewriter, Casts(rewriter)
        known = {logged: op for logged, op in ops.items() if op.alive}
        self._results = find_in_output(events, known, before, after)
        self._pairing = Pairing(IndexedIR(before.module, before), IndexedIR(after.module, after))
        self._copier, self._old_of = Copier(self._pairing, before.module), self._pairing.old_of
        self._makers: dict[Operation, AppliedRewrite] = {}
        """For an op of the dump, the outermost rewrite that made it."""
        self._by_root: dict[LoggedOp, AppliedRewrite] = {}
        self._stand_ins: dict[Value, Value] = {}
        """For a value of the dump that a nested rewrite is yet to make, the result of that rewrite's root."""
        for rewrite in (event for event in events if isinstance(event, AppliedRewrite)):
            self._by_root[rewrite.root] = rewrite
            self._makers |= dict.fromkeys(self._made_by(rewrite), rewrite)
        for key, new in self._results.items():
            old = known.get(key) if isinstance(key, LoggedOp) else key
            if old and old is not before and new not in self._makers:
                self._pairing.pair_ops(old, new)
        self._created: list[Operation] = []
        self._named = {op.label: op for op in before.walk() if op.results}

    def replay(self, rewrite: AppliedRewrite) -> Iterator[ReplayedRewrite]:
        """Replay a rewrite, and then those nested in it. After `CannotReplayError`, roll the edits back."""
        root = self._ops.get(rewrite.root)
        if root is None or not root.alive or root is self._pairing.old.top:
            raise CannotReplayError
        self._created, made = [], self._made_by(rewrite)
        if not made and set(rewrite.inserted).difference(rewrite.erased):  # the dump has none of its ops
            raise CannotReplayError
        values = self._stand_in_values(rewrite)
        separate = {inner.root: inner for inner in rewrite.nested if inner.root in values}
        later = {op for inner in separate.values() for op in inner.inserted}
        region_owner = next((op for op in made if self._takes_regions(op, root, rewrite)), None)
        for logged in self._parts(rewrite):
            if logged in separate:
                self._make_stand_in(logged, *values[logged], root)
            elif (
                logged not in later
                and (op := self._results.get(logged))
                and (not region_owner or op.parent is not region_owner)
            ):
                self._copy(op, root, root if op is region_owner else None)
        for op in (op for op in made if region_owner and op.parent is region_owner and op not in self._old_of):
            block = self._own_block(op.block)
            self._copy(op, (block.first if op.next else None) or block)
        self._ops.update((one, self._old_of[op]) for one in rewrite.inserted if (op := self._copied(one)))
        for logged in (rewrite.root, *rewrite.inserted):
            if logged.type and (op := self._ops.get(logged)) and len(op.results) == 1:
                self._casts.logged_types[op.result] = logged.type
        replacements = self._replacements(root, made) if root.is_used or made else []
        if rewrite.root.is_new and len(replacements) == 1:  # its users are copies from the dump, with its final type
            self._casts.logged_types[root.result] = self._casts.type_of(replacements[0])
        casts = [self._replace(old, new, root) for old, new in zip(root.results, replacements, strict=False)]
        self._erase([root, *filter(None, map(self._ops.get, rewrite.erased))])
        nested = (inner for inner in rewrite.nested if inner.root not in separate)
        included = [rule for inner in nested for rule in (inner.rule, *inner.nested_rules())]
        types = [self._casts.type_of(value) for value in (*root.results[:1], *replacements[:1])]
        new_type = (types[-1] or "") if len(set(types)) == 2 and types[0] else ""
        yield ReplayedRewrite(rewrite, root, self._created, new_type, any(casts), included)
        for inner in separate.values():
            yield from self.replay(inner)

    def _parts(self, rewrite: AppliedRewrite) -> list[LoggedOp]:
        """The ops that a rewrite makes: its new ones, and its root if that was changed in place."""
        return [*rewrite.inserted, *([] if rewrite.root in rewrite.erased else [rewrite.root])]

    def _made_by(self, rewrite: AppliedRewrite) -> list[Operation]:
        return [op for logged in self._parts(rewrite) if (op := self._results.get(logged))]

    def _copied(self, logged: LoggedOp) -> Operation | None:
        op = self._results.get(logged)
        return op if op in self._old_of else None

    def _copy(self, op: Operation, place: Operation | Block, root: Operation | None = None) -> None:
        """Copy an op of the dump with its contents, or else with the contents of `root`."""
        pending = [(op, place)]
        while pending:
            current, place = pending.pop()
            copy = self._copy_alone(current, place) if current not in self._old_of else None
            if copy and root:
                self._take_regions(root, current)
            elif copy:
                pending += [(inner, self._old_of[block]) for block in current.blocks for inner in block][::-1]

    def _copy_alone(self, op: Operation, place: Operation | Block) -> Operation:
        lent = {value: self._value_for(value, place) for value in op.inputs if value not in self._old_of}
        if any(block not in self._old_of for block in op.successors):
            raise CannotReplayError
        lent = {value: own for value, own in lent.items() if value not in self._old_of}
        self._old_of.update(lent)
        copy = self._copier.op(op)
        same_named = self._named.get(copy.label)
        if same_named and same_named.alive and same_named is not place and copy.label.startswith("%"):
            for result in copy.results:  # each dump numbers its values afresh
                result.name = f"%new_{result.name[1:]}"
        self._rewriter.insert(copy, place)
        for value in lent:
            del self._old_of[value]
        self._created.append(copy)
        return copy

    def _value_for(self, value: Value, place: Operation | Block) -> Value:
        """What an op uses for a value of the dump that the module does not have yet."""
        op, maker = value.op, value.op and self._makers.get(value.op)
        if value.kind is not Kind.RESULT and (value.kind is Kind.SYMBOL or value.owner is None):
            return Value(self._rewriter.module, value.name, value.type, Kind.EXTERNAL)
        if op and not maker and not op.regions:
            return self._copy_alone(op, place).results[value.index]  # the driver makes casts without logging them
        root = self._ops.get(maker.root) if maker else None
        own = self._stand_ins.get(value) or (root.result if root and root.alive and len(root.results) == 1 else None)
        if own is None or isinstance(place, Block) or own.op is place:
            raise CannotReplayError
        return self._casts.as_type(own, value.type, place)

    def _outputs(self, made: Sequence[Operation]) -> list[Value]:
        """The results of a pattern's ops that other ops use; or else those of its last op."""
        inside = {inner for op in made for inner in (op.walk() if op not in self._old_of else (op,))}
        outer = [op for op in made if op.parent not in inside]
        used = [op for op in outer if any(user not in inside for user in op.users)]
        return [value for op in used or outer[-1:] for value in op.results if value.kind is Kind.RESULT]

    def _replacements(self, root: Operation, made: Sequence[Operation]) -> list[Value]:
        if any(value.kind is Kind.SYMBOL for value in root.results):
            return [self._old_of[op].result for op in made if op.label == root.label and op in self._old_of][:1]
        outputs = self._outputs(made) if root.results else []
        if len(outputs) > len(root.results):  # later patterns may use its other values too, as they fold away
            outputs = outputs[-len(root.results) :]
        found = [self._old_of.get(value) or self._stand_ins.get(value) for value in outputs]
        if not made and len(root.operands) == len(root.results) == 1:
            return [self._casts.source(root.operands[0])]
        if len(found) == len(root.results) and all(found):
            return list(filter(None, found))
        if root.is_used:
            raise CannotReplayError
        return []

    def _replace(self, old: Value, new: Value, before: Operation | Block) -> bool:
        """As `Casts.replace`, but with the dump's own cast if that has kept one."""
        original, type = self._pairing.new_of.get(new), self._casts.type_of(old) or ""
        for user in original.users if original else ():
            is_free = user.name == CAST and user not in self._old_of and len(user.operands) == len(user.results) == 1
            if is_free and self._casts.is_same(user.result.type or "", type):
                place = (before.first or before) if isinstance(before, Block) else before
                self._casts.replace(old, self._copy_alone(user, place).result, before)
                self._created.pop()
                return True
        return self._casts.replace(old, new, before)

    def _erase(self, ops: Sequence[Operation]) -> None:
        operands = []
        for op in dict.fromkeys(ops):
            if op.alive and not op.is_used and op not in self._created:
                operands += [value for inner in op.walk() for value in inner.operands]
                self._rewriter.erase(op)
        self._casts.erase_unused(operands)

    def _stand_in_values(self, outer: AppliedRewrite) -> dict[LoggedOp, tuple[list[Value], list[Value]]]:
        """The operands and result of each nested rewrite's root, as values of the dump, where that tells them."""
        found: dict[LoggedOp, tuple[list[Value], list[Value]]] = {}
        previous: list[Value] = []
        nested = {inner.root: inner for inner in outer.nested if inner.root in inner.erased}
        inner_ops = {op for inner in outer.nested for op in inner.inserted}
        for logged in (op for op in outer.inserted if op not in inner_ops):
            printed, inner = GENERIC_OP.match(logged.text), nested.get(logged)
            if printed and inner:
                made, operands = self._made_by(inner), printed["operands"]
                inputs, outputs = _inputs(made), self._outputs(made) if printed["number"] else []
                if not inner.inserted and printed["number"] and operands == f"%{int(printed['number'][:9]) - 1}":
                    inputs = outputs = previous  # it became its operand, which is the op just before it
                is_whole = len(outputs) == bool(logged.type) == bool(printed["number"])
                if is_whole and (made or inputs) and len(inputs) == len(operands.split(",") if operands else ()):
                    found[logged] = inputs, outputs
            previous = found[logged][1] if logged in found else []
        return found

    def _make_stand_in(self, logged: LoggedOp, inputs: list[Value], outputs: list[Value], before: Operation) -> None:
        """Make an op that no IR has, because a nested rewrite replaced it at once."""
        text, module = logged.text, self._rewriter.module
        operands = [self._old_of.get(one) or self._stand_ins.get(one) or self._value_for(one, before) for one in inputs]
        results = [Value(module, text.partition(" ")[0], logged.type) for _ in outputs]
        op = Operation(module, logged.name, operands, results, f"{indent_of(before.text)}{text}\n")
        self._ops[logged] = self._rewriter.insert(op, before)
        self._stand_ins.update(zip(outputs, results, strict=True))
        self._created.append(op)

    def _takes_regions(self, new: Operation, root: Operation, rewrite: AppliedRewrite) -> bool:
        if not root.blocks or len(new.regions) != len(root.regions):
            return False
        erased = set(map(self._ops.get, rewrite.erased))
        return any(op not in erased for block in root.blocks for op in block)

    def _take_regions(self, root: Operation, new: Operation) -> None:
        """Move the root's ops into the blocks of its replacement's copy."""
        logged_as = {op: logged for logged, op in self._ops.items() if op.parent is root} if root.blocks[1:] else {}
        homes: dict[Block, Block] = {}
        for region, other in zip(root.regions, new.regions, strict=True):
            for block in region.blocks:
                home = other.blocks[0] if block is region.blocks[0] and other.blocks else self._home(block, logged_as)
                if home.region is not other or len(home.arguments) < len(block.arguments):
                    raise CannotReplayError
                homes[block] = self._old_of[home]
            own = self._old_of[other]
            self._rewriter.set_list(own, "blocks", list(dict.fromkeys(homes[block] for block in region.blocks)))
        for block, home in homes.items():
            for op in list(block):
                self._rewriter.move(op, home)
                if op.successors:
                    self._rewriter.set_list(op, "successors", [homes[target] for target in op.successors])
            for old, argument in zip(block.arguments, home.arguments, strict=False):
                self._replace(old, argument, home)

    def _home(self, block: Block, logged_as: Mapping[Operation, LoggedOp]) -> Block:
        """The block of the dump that has what became of a block's first ops."""
        for op in block:
            logged = logged_as.get(op)
            rewrite = self._by_root.get(logged) if logged else None
            for new in self._made_by(rewrite) if rewrite else [self._pairing.new_of.get(op)]:
                if new and new.block:
                    return new.block
        raise CannotReplayError

    def _own_block(self, block: Block | None) -> Block:
        own: Block | None = self._old_of.get(block)
        if own is None or own.region is None or own not in own.region.blocks:
            raise CannotReplayError
        return own


def _inputs(ops: Sequence[Operation]) -> list[Value]:
    """The values that some ops take from outside, in the order of their first use."""
    return list(dict.fromkeys(value for op in ops for value in op.operands if value.op not in ops))
