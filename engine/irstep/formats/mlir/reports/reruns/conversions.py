"""Replays a dialect conversion root by root, with the ops that have each root's location in its result.

MLIR cannot be stopped inside a conversion, and has no valid IR there. As in its driver, casts stand between the
converted ops and the others.
"""

from collections.abc import Iterable, Iterator, Sequence

from irstep.compare.apply.sentences import StepEffects, explain
from irstep.compare.apply.update_phrases import describe_update
from irstep.compare.delta import Update
from irstep.formats.mlir.reports.debug_log.order import CAST
from irstep.formats.mlir.reports.reruns.names import scope_of
from irstep.formats.mlir.reports.reruns.partly_converted import PREDECESSORS, PartlyConverted
from irstep.formats.mlir.text.lexing import indent_of
from irstep.ir import Block, Kind, Operation, Region, Value
from irstep.ir.edits import Insert, Move, SetInput
from irstep.ir.reports import UnreadableReportsError

_CASTS = " Casts connect it to the ops that are not converted yet."
_GONE = "{root} is converted to ops that are gone by the end of the pass. A cast takes their place."
_DOES_NOT_FIT = "irstep could not replay this conversion pattern by pattern, so its steps are observed."


class RerunConversionReplay(PartlyConverted):
    """Replays the patterns of a dialect conversion from its action log and its result.

    Each step copies the ops that one pattern made, and puts them in place of its root.
    """

    def changed_beforehand(self) -> list[Operation]:
        """The ops outside all roots that take other arguments in the result, which the pass's own code has done."""
        top = self._pairing.old.top
        inner = self._with_other_arguments(top)
        return [op for op in inner if self._waiting.isdisjoint(set(op.ancestors()) - {top})]

    def replay(self, root: Operation) -> str:
        """Make one root's changes with the rewriter. Returns a sentence on them."""
        self._effects, self._scope, self._interim_ops = StepEffects(self._interim_ops), scope_of(root), []
        self._waiting.discard(root)
        for op in (root, *self._with_other_arguments(root)):
            self._convert(op)
        self._casts.erase_unused([value for op in self._effects.erased for value in op.operands])
        self._require_sound()
        return self._sentence(root)

    def _convert(self, root: Operation) -> None:
        own = self._new_of.get(root)
        made = [op for op in self._made.get(root, ()) if op not in self._old_of]
        later = [op for op in made if self._maker[op] in self._waiting]
        ops = self._with_needs(set(made).difference(later), own)
        inside, sources = self._staying_inside(root), [value.op for value in root.operands]
        borrowed = self._use_placeholders([*ops, *filter(None, [own])])
        self._copy(ops, root, [*(own.successors if own else ()), *self._homes(root, own).values()])
        retyped: list[tuple[Value, Value | None]] = list(self._update(root, own)) if own else []
        self._resolve_placeholders(borrowed)
        self._move_out(inside, root)
        for block in [*(own.blocks if own else ()), *(one for op in (*ops, own or root) for one in op.successors)]:
            retyped += self._retype_arguments(block) if block in self._layout.present else ()
        for old, new in retyped:
            self._replace(old, new)
        if own is None:
            self._erase(root, self._with_outputs(root, sorted([*ops, *later], key=self._layout.rank.__getitem__)))
        self._erase_unused(sources)

    def _with_other_arguments(self, outer: Operation) -> list[Operation]:
        """The kept ops in an op that are not roots, and whose regions take other arguments in the result."""
        return [
            op
            for op in outer.walk()
            if op.regions and op in self._new_of and op not in self._made and op not in self._updated
            if any(
                list(map(self._old_of.get, block.arguments)) != self._old_of[block].arguments
                for region in self._new_of[op].regions
                for block in region.blocks[:1]
                if block in self._old_of
            )
        ]

    def _require_sound(self) -> None:
        """Raise if the step leaves an op with an undefined input, which misleading locations can cause."""
        changed = (edit.op for edit in self._rewriter.uncommitted if isinstance(edit, Insert | SetInput | Move))
        users = (user for op in self._effects.erased for value in op.defined_values for user in value.users)
        for op in (*map(self._module.op, changed), *users, *self._effects.updated):
            if op.alive and not all(value.kind is Kind.EXTERNAL or _is_defined(value) for value in op.inputs):
                raise UnreadableReportsError(_DOES_NOT_FIT)

    def _homes(self, root: Operation, own: Operation | None) -> dict[Block, Block]:
        """The blocks of the result for those of a root that its own branches lead to."""
        later = [block for region in root.regions for block in region.blocks[1:] if not own]
        return {block: home for block in later if (home := self._home(block))}

    def _update(self, old: Operation, new: Operation) -> list[tuple[Value, Value]]:
        """Change a root in place. Returns each result that has another type now, with the new one."""
        rewriter, copier, signature = self._rewriter, self._copier, self._module.format.signature
        update = Update.INPUTS if signature(old) == signature(new) else Update.SIGNATURE
        self._effects.updated[old], self._effects.phrases[old] = update, describe_update(old, new, update)
        olds, results = list(old.results), copier.values(new.results)
        rewriter.set_field("name", ((value, was.name) for value, was in zip(results, olds, strict=False)))
        rewriter.set_list(old, "operands", copier.values(new.operands))
        rewriter.set_list(old, "links", copier.values(new.links))
        rewriter.set_list(old, "successors", copier.blocks(new.successors))
        rewriter.set_list(old, "results", results)
        texts: list[tuple[Operation | Region, Operation | Region]] = [(old, new)]
        texts += zip(old.regions, new.regions, strict=False)
        rewriter.set_field("text", ((part, copier.text(other)) for part, other in texts))
        rewriter.touched.append(old.id)
        self._updated.add(old)
        if new is not self._pairing.new.top and self._layout.block_for(new) not in (None, old.block):
            self._layout.target[old] = new
            rewriter.move(old, self._layout.place(old, None) or old)
        return [(was, value) for was, value in zip(olds, new.results, strict=False) if was not in results]

    def _retype_arguments(self, block: Block) -> list[tuple[Value, Value | None]]:
        """Give the module's block the arguments of a block of the result. Returns the old ones and their successors."""
        own = self._old_of[block]
        olds, arguments = list(own.arguments), self._copier.values(block.arguments)
        if olds == arguments:
            return []
        successors = [self._successor(old, block.arguments, len(olds)) for old in olds]
        self._rewriter.set_list(own, "arguments", arguments)
        self._rewriter.set_field("text", [(own, PREDECESSORS.sub("", self._copier.text(block)))])
        for argument in arguments:
            self._name([argument])
        self._pass_on_names(olds, successors)
        return list(zip(olds, successors, strict=True))

    def _pass_on_names(self, olds: Sequence[Value], successors: Sequence[Value | None]) -> None:
        """Keep the name of each argument that only changes its type or its block."""
        old_of_new = {new: old for old, new in zip(olds, successors, strict=True) if new and new.kind is Kind.ARGUMENT}
        self._rewriter.set_field("name", ((self._old_of[new], old.name) for new, old in old_of_new.items() if old.name))

    def _staying_inside(self, root: Operation) -> list[Operation]:
        """The ops in a root's regions that outlive it. An unused one without a pattern of its own goes with it."""

        def stays(op: Operation) -> bool:
            return op in self._new_of or op in self._waiting

        def staying(outer: Operation) -> Iterator[Operation]:
            for op in (op for block in outer.blocks for op in block):
                if stays(op) or (op.is_used and op.text and not op.regions):
                    yield op
                else:
                    yield from staying(op)

        return list(staying(root)) if any(map(stays, list(root.walk())[1:])) else []

    def _move_out(self, ops: Sequence[Operation], root: Operation) -> None:
        layout, own = self._layout, self._new_of.get(root)
        homes = {block: self._old_of.get(home, block) for block, home in self._homes(root, own).items()}
        for op in ops:
            if not own or layout.block_for(layout.target.get(op)) not in (None, op.block):
                self._rewriter.move(op, layout.place(op, root) or root)
                self._rewriter.set_list(op, "successors", [homes.get(block, block) for block in op.successors])
                self._layout.respell(op)
                self._effects.updated[op], self._effects.moved_from[op] = Update.MOVED, root
                self._effects.phrases.setdefault(op, f"moves out of {root.name}")

    def _with_outputs(self, root: Operation, ops: Sequence[Operation]) -> list[tuple[Sequence[Value], Sequence[Value]]]:
        """The root's results and each block's arguments, with the values of the result that may replace them."""
        among = set(ops)
        outer = [op for op in ops if op.parent not in among and op.results and op in self._made.get(root, ())]
        used = [op for op in outer if not among.issuperset(op.users)] or outer
        fitting = [op for op in used if len(op.results) == len(root.results)][-1:] or used
        found = [(root.results, [value for op in fitting for value in op.results])]
        is_new = set(self._effects.created).__contains__
        new_parent = next((op for op in ops if len(op.blocks) == len(root.blocks) and op.parent not in among), None)
        entered = [block for op in ops for block in op.successors if block.arguments]
        for index, block in enumerate(root.blocks):
            home = self._home(block) or (new_parent.blocks[index] if new_parent else None)
            has_own = home and (is_new(self._old_of.get(home.parent)) or home in entered)
            found.append(
                (block.arguments, home.arguments if home and has_own else entered[0].arguments if entered else [])
            )
        inner = list(root.walk())[1:]
        return [
            *found,
            *((op.results, []) for op in inner),
            *((one.arguments, []) for op in inner for one in op.blocks),
        ]

    def _erase(self, root: Operation, outputs: Sequence[tuple[Sequence[Value], Sequence[Value]]]) -> None:
        erased = list(root.walk())
        for op in reversed(erased):
            self._rewriter.remove(op)
        self._effects.erased += reversed(erased)
        for olds, news in outputs:
            successors = [self._successor(old, news, len(olds)) for old in olds]
            if olds and olds[0].kind is Kind.ARGUMENT:
                self._pass_on_names(olds, [new if new in news and new in self._old_of else None for new in successors])
            for old, new in zip(olds, successors, strict=True):
                self._replace(old, new, [self._old_of[value] for value in news if value in self._old_of])
        self._erase_unused(value.op for op in erased for value in op.operands)

    def _successor(self, old: Value, outputs: Sequence[Value], count: int) -> Value | None:
        """The value of the result that takes an old value's uses. `outputs` stand for it and its `count` siblings."""
        if len(outputs) == count and outputs[old.index].kind is old.kind:
            return outputs[old.index]
        for user, index in old.uses:
            later = self._new_of.get(user) or next(reversed(self._made.get(user, ())), None)
            if later and len(later.operands) == len(user.operands) and index >= 0:
                new = later.operands[index]
                if user in self._new_of and user not in self._waiting:
                    return new
                if new in outputs or (not outputs and new in self._old_of):
                    return new
        if not outputs and old.op and len(old.op.operands) == 1 and not self._made.get(old.op):
            return self._new_of.get(self._casts.source(old.op.operands[0]))
        return None

    def _replace(self, old: Value, new: Value | None, parts: Sequence[Value] = ()) -> None:
        """Give the uses of a value to its successor, or else to a cast of the values that it was split into."""
        for user, index in old.uses:
            later = self._new_of.get(user)
            if later and user not in self._waiting and index >= 0 and len(later.operands) == len(user.operands):
                self._swap(user, index, later.operands[index])
            elif not later and user.name == CAST and user.is_used and len(user.operands) == len(user.results) == 1:
                self._bypass(user)
        now = self._old_of.get(new) or (self._interim.get(new) if new else None)
        if not old.use_set:
            return
        if now is None:
            now = self._external(old) if old.kind is Kind.SYMBOL else self._cast_of(parts, old)
        self._effects.swaps.setdefault((old, now), []).extend(old.users)
        place = now.op.next if now.op else now.owner if isinstance(now.owner, Block) else None
        if place is None or old.kind is Kind.SYMBOL:
            self._rewriter.replace(old, now)
        else:
            self._casts.replace(old, now, place)

    def _swap(self, user: Operation, index: int, new: Value) -> None:
        """Give an op that stays the operand that it has in the result, if that exists or no later root makes it."""
        if new not in self._old_of and new.op and self._maker.get(new.op) not in self._waiting:
            ops = self._with_needs([new.op]) if new.op not in self._old_of else []
            borrowed = self._use_placeholders(ops)
            self._copy(ops, user)
            self._resolve_placeholders(borrowed)
        if now := self._old_of.get(new):
            self._effects.swaps.setdefault((user.operands[index], now), []).append(user)
            self._rewriter.set_operand(user, index, now)

    def _bypass(self, cast: Operation) -> None:
        """Remove a cast of an earlier conversion once both its sides are converted, as the driver does."""
        for user, index in cast.result.uses if cast not in self._layout.rank and cast in self._layout.target else ():
            later = self._new_of.get(user)
            if later and user not in self._waiting and len(later.operands) == len(user.operands):
                self._swap(user, index, later.operands[index])
        self._erase_unused([cast])

    def _cast_of(self, parts: Sequence[Value], old: Value) -> Value:
        parts = [part for part in parts if part.type and part.kind is not Kind.SYMBOL]
        result, user = Value(self._module, "%cast", old.type), min(old.users, key=self._place_in_text)
        operands = f"{', '.join('%0' for _ in parts)} : {', '.join(str(part.type) for part in parts)} " * bool(parts)
        text = f"{indent_of(user.text)}%cast = {CAST} {operands}to {old.type or 'none'}\n"
        place = old.op.next if old.op and old.op.next and old.op.next.alive else user
        self._own_casts.add(self._rewriter.insert(Operation(self._module, CAST, list(parts), [result], text), place))
        return result

    def _place_in_text(self, op: Operation) -> int:
        return self._layout.rank.get(self._layout.target.get(op, op), 0)

    def _erase_unused(self, ops: Iterable[Operation | None]) -> None:
        """Erase the ops that are unused now, are not in the result, and have no pattern of their own."""
        pending = list(ops)
        while pending:
            op = pending.pop()
            is_gone = op in self._layout.target and op not in self._new_of and op not in self._waiting
            if op and (is_gone or op in self._own_casts) and op.alive and not op.is_used and not op.regions:
                self._rewriter.remove(op)
                self._effects.erased.append(op)
                pending += [value.op for value in op.operands]

    def _sentence(self, root: Operation) -> str:
        """The sentence for the step. This also names the step's casts, which the sentence only mentions."""
        inserted = (self._module.op(edit.op) for edit in list(self._rewriter.uncommitted) if isinstance(edit, Insert))
        casts = [op for op in inserted if op not in self._new_of and op not in self._made]
        for cast in casts:
            self._name(cast.results)
        effects = self._effects
        if not (effects.created or effects.updated) and not self._own_casts.isdisjoint(casts):
            return _GONE.format(root=f"{root.name} {root.label}")
        effects.created = [op for op in effects.created if op.name != CAST] or effects.created
        effects.erased = [op for op in effects.erased if op.name != CAST] or effects.erased
        # An op that only names the new function would make the step read as the outlining of a call.
        naming = [
            op
            for op in effects.created
            if root.meaning.function and any(link.maker in effects.created for link in op.links)
        ]
        effects.created = [op for op in effects.created if op not in naming]
        added = f" {explain(StepEffects(naming))[1]}" if naming else ""
        return explain(effects)[1] + added + _CASTS * any(cast.alive for cast in casts)


def _is_defined(value: Value) -> bool:
    owner, maker = value.owner, value.maker
    is_listed = value in (owner.arguments if isinstance(owner, Block) else owner.results if owner else ())
    return is_listed and maker is not None and maker.alive
