"""Replays the rewrites that XLA logged during a pass, one after another, on the module."""

import re
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from irstep.formats.hlo import printer, syntax
from irstep.formats.hlo.reports.copying import DumpCopier
from irstep.formats.hlo.reports.events import (
    END_OF_PASS,
    Fusion,
    Instruction,
    PassEvents,
    RefusedFusion,
    Removal,
    Replacement,
    Rewiring,
)
from irstep.formats.hlo.reports.from_dumps import infer_steps, locate_fusions
from irstep.formats.hlo.reports.fusions import describe_fusion, find_fused_ops, outline_fusion
from irstep.formats.hlo.reports.grouping import FUSE, TITLE, FusionGroups, refusal
from irstep.formats.hlo.reports.inlining import quote_copies
from irstep.formats.hlo.reports.operands import OpMaker
from irstep.formats.hlo.reports.rewinding import ELEMENT
from irstep.formats.hlo.reports.sentences import (
    describe_hoisting,
    describe_new_loop,
    describe_replacement,
    describe_unknown,
    expression,
    matched_ops,
    name_replacement,
)
from irstep.formats.hlo.reports.unlogged_ops import UnloggedOps
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import PassReports, Report, Rewrite
from irstep.textutil import counted

_TITLES = {"hoist": "Hoist out of a loop", "fold": "Fold"}
_UNMAPPED = Rewrite("")
_HOISTED = re.compile(r"\.in\.\d+")
"""XLA names the read of a value that it passes into a loop `BODY.in.N`."""


class XlaReports(PassReports):
    """The reports of one XLA pass: those in its log, then the fusions and copies that only the dump shows."""

    def __init__(self, lines: Sequence[str] = (), remark: str = "") -> None:
        self._lines, self.remark = lines, remark
        if any(line.startswith("transformed") for line in lines) and not any(
            line.startswith("Fusing") for line in lines
        ):
            self.remark = "XLA names no rules, so each title says what the step did."

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterator[Report]:
        if self._lines:
            yield from _Replay(PassEvents(self._lines, before, after), rewriter, after).reports()
        if after is not before:
            yield from infer_steps(rewriter, after)


class _Replay:
    def __init__(self, parsed: PassEvents, rewriter: Rewriter, after: Operation) -> None:
        self._events = deque(parsed.events)
        self._finals, self._after = parsed.finals, after
        self._rewriter = rewriter
        self._copier = DumpCopier(rewriter, after)
        self._maker = OpMaker(rewriter, self._copier, parsed.initial)
        self._groups = FusionGroups(parsed.events, rewriter, self._copier, self._maker)
        self._unlogged = UnloggedOps(parsed, rewriter, self._copier, self._maker)
        self._removed_but_used: set[Operation] = set()
        """The ops that XLA has removed, and that something in the module still uses."""
        self._missed_a_change = False
        self._time = 0

    def reports(self) -> Iterator[Report]:
        while self._events:
            event = self._events.popleft()
            if isinstance(event, Replacement | Removal):
                self._time = event.time
                for added in self._unlogged.make_before(event):
                    yield replace(added, follows_unreported_change=True)
            if isinstance(event, RefusedFusion):
                yield refusal(event)
            elif isinstance(event, Fusion):
                yield from map(self._judged, self._groups.fuse(event))
            elif isinstance(event, Replacement):
                yield self._judged(self._replace(event, event.time))
            elif isinstance(event, Rewiring):
                yield self._judged(self._rewire(event))
            elif isinstance(event, Removal):
                yield from map(self._judged, self._remove(event))
            else:
                yield self._judged(_UNMAPPED)
        yield from self._groups.dissolve()

    def _judged(self, rewrite: Rewrite) -> Rewrite:
        """Say whether the module is now as XLA had it."""
        if not self._rewriter.has_edits:
            self._missed_a_change = True
            return rewrite
        is_certain = self._maker.is_certain(self._time)
        is_exact = is_certain and not (
            self._removed_but_used or self._rewriter.module.groups or self._unlogged.caught_up
        )
        missed, self._missed_a_change = self._missed_a_change, False
        return replace(rewrite, is_exact=is_exact, follows_unreported_change=missed)

    def _replace(self, event: Replacement, mentioned_at: int, rule: str = "") -> Rewrite:
        root, new, maker = event.old.op, event.new, self._maker
        if root is None or not root.alive or not self._agrees(event.old, root, event.time):
            return _UNMAPPED
        if fusion := self._fuse(root, new, event.time):
            return fusion
        if new.op and (not new.op.alive or new.op.block is not root.block):
            return _UNMAPPED
        if root.name == "call" and root.links:
            quote_copies(root, new, event.time, maker.instructions)
        maker.start(event.time, root)
        former_type = new.op and new.op.result.type
        was_changed = maker.catch_up(new)
        op, label = maker.op_for(new, mentioned_at, root.result.type), root.label
        if op is root or not op.alive:
            return _UNMAPPED
        made, matched = maker.made, matched_ops(root, op, maker.made)
        uses_by_helpers = [use for use in root.result.uses if use.owner in made]
        self._rewriter.replace(root.result, op)
        for user, index in uses_by_helpers:
            self._rewriter.set_operand(user, index, root)
        erased = [] if event.keeps_old else self._erase(root)
        note = describe_replacement(label, root, op, {*made, *matched, *erased}) + describe_unknown(maker.unknown)
        maker.reshape_handed_over(root.operands)
        if event.keeps_old:
            note += f" {label} is left unused."
        if was_changed:
            now = op.result.type if op.result.type != former_type else expression(op.result, {op, *made}, True)
            note = f"{label} = {root.name}(…) is replaced by {op.label}, which XLA changed in place to {now}."
        if event.name and op.result.name != (name := printer.sigil(op) + event.name) and not root.alive:
            subject = "That" if note.endswith(f" {op.label}.") else op.label
            note += f" {subject} takes the name {name}." * (op not in made)
            self._rewriter.set_field("name", [(op.result, name)])
        if event.is_merge:
            rule, matched = f"{root.name} → equal {op.name}", [op]
            note = f"{label} computes the same as {op.label}, which takes over its uses."
        elif root.name == "call" and root.links:
            rule, matched = "call → its body", []
            note = f"The call {label} is replaced by a copy of the body of {root.links[0].label}." + describe_unknown(
                maker.unknown
            )
        elif op.name == ELEMENT and _HOISTED.search(new.name) and op in made:
            rule, matched, note = "hoist", [], describe_hoisting(label, root, op, erased)
        elif (
            root.name == "while"
            and len(loops := [one for one in made if one.name == "while"]) == 1
            and op.name == "tuple"
        ):
            rule, note = "while → while", describe_new_loop(label, root, loops[0]) + describe_unknown(maker.unknown)
        elif rule == "fold":
            note = f"Its operands are constant, so {note}"
        rule = rule or name_replacement(root, op if op in made else None, matched)
        return Rewrite(rule, root, list(dict.fromkeys([*matched, *erased])), note=note, title=_TITLES.get(rule, ""))

    def _rewire(self, event: Rewiring) -> Rewrite:
        root, operand, maker = event.changed.op, event.operand.op, self._maker
        users = [user.op for user in event.users if user.op and user.op.alive]
        if not (root and root.alive and operand and operand.alive and event.index < len(root.operands)):
            return _UNMAPPED
        if len(users) < len(event.users) or any(root.result not in user.operands for user in users):
            return _UNMAPPED
        former = root.operands[event.index]
        was = expression(root.result, {root, former.op}, True)
        self._rewriter.set_operand(root, event.index, operand.result)
        maker.start(event.time, min(users, key=Operation.position))
        op = maker.op_for(event.new, event.time, root.result.type)
        for user, index in root.result.uses:
            if user in users:
                self._rewriter.set_operand(user, index, op.result)
        note = f"{root.label} = {was} becomes {expression(op.result, {root, *maker.made}, True)}."
        matched = [former.op] if former.op else []
        return Rewrite(f"{root.name} → {op.name}", root, matched, note=note + describe_unknown(maker.unknown))

    def _agrees(self, instruction: Instruction, op: Operation, time: int) -> bool:
        """Whether the op is the one that the line shows. Other operands only mean that a change went unreported."""
        quote = next((quote for quote in instruction.quotes if quote.time == time), None)
        if quote is None or self._maker.is_doubtful(op):
            return True
        if [one.op for one in quote.operands] != [value.op for value in op.operands] or quote.shape != op.result.type:
            self._missed_a_change = True
        short_type = op.module.format.short_type
        return quote.opcode == op.name and short_type(quote.shape or "") == short_type(op.result.type or "")

    def _fuse(self, root: Operation, new: Instruction, time: int) -> Rewrite | None:
        """The step in which a pass other than instruction fusion starts a fusion, or extends it by a consumer."""
        if new.final is None or new.final.name != "fusion" or (new.op and new.op.group is None):
            return None
        if any(later > time for later, _ in new.replaces) and any(quote.time == time for quote in new.quotes):
            return self._groups.extend(new, root)
        fused = find_fused_ops(new.final, root)
        if fused is None:
            return None
        instructions, note = self._maker.instructions, describe_fusion(fused)
        kept = {op for op in fused.members if op in instructions and instructions[op].final and op is not root}
        kept = {op for op in kept if op.group is None}
        fusion = outline_fusion(fused, self._rewriter, self._copier, kept)
        self._maker.adopt(new, fusion)
        for op in fused.members:
            if op.block is not fusion.block and op in instructions and instructions[op] is not new:
                instructions[op].op = None
        return Rewrite(FUSE, root, fused.members, note=note, title=TITLE)

    def _remove(self, event: Removal) -> Iterator[Rewrite]:
        """Replay a removal. If the pass moved the op's uses without logging that, its users show where they went."""
        op = event.old.op
        if op is None or not op.alive or op.group is not None or op.name == "parameter":
            return
        if all(user in self._removed_but_used for user in op.users):
            erased = self._erase(op)
            along = f", with {counted(len(erased) - 1, 'op')} that only it needed" * (len(erased) > 1)
            if erased:
                yield Rewrite(
                    f"remove unused {op.name}", op, erased, note=f"Nothing uses {op.label}, so it is removed{along}."
                )
        elif len(groups := {user.group for user in op.users}) == 1 and None not in groups:
            yield self._groups.take_in(op)
        elif successor := self._successor(op, event.time):
            new, time = successor
            is_merge = (
                new.op is not None and not op.operands and _leaf_key(new.op) == _leaf_key(op) and not event.is_fold
            )
            rewrite = self._replace(
                Replacement(event.time, event.old, new, is_merge=is_merge), time, "fold" * event.is_fold
            )
            if not (event.is_fold or is_merge or rewrite.rule == FUSE) and new.op:
                self._maker.doubtful.update(new.op.users)
            yield rewrite
        else:
            self._removed_but_used.add(op)
            yield _UNMAPPED

    def _successor(self, op: Operation, now: int) -> tuple[Instruction, int] | None:
        """The instruction that a user has in the op's place when it is next seen, and when that is."""
        own, found = self._maker.instructions[op], []
        for user, index in op.result.uses:
            if user.name == syntax.ROOT and (root := self._copier.final_root(user.function)):
                found.append((self._finals[root], END_OF_PASS))
            instruction = self._maker.instructions.get(user)
            for quote in instruction.quotes if instruction and index >= 0 else ():
                if len(quote.operands) == len(user.operands) and quote.operands[index] is not own and quote.time > now:
                    found.append((quote.operands[index], quote.time))
                    break
        if found:
            return min(found, key=lambda entry: entry[1])
        if op in self._fusions:
            return self._finals[self._fusions[op]], END_OF_PASS
        equal = (
            None if op.operands or op.module.format.inexact(op) else self._constants_in_both_dumps.get(_leaf_key(op))
        )
        return (equal, now) if equal else None

    @cached_property
    def _fusions(self) -> dict[Operation, Operation]:
        return locate_fusions(self._rewriter.module.root, self._after, self._copier)

    @cached_property
    def _constants_in_both_dumps(self) -> dict[Hashable, Instruction]:
        """The constants and iotas that both dumps have, into which XLA may have merged equal ones."""
        instructions = self._maker.instructions.items()
        return {_leaf_key(op): one for op, one in instructions if one.final and op.name in ("constant", "iota")}

    def _erase(self, root: Operation) -> list[Operation]:
        """Erase the root, and the operands whose removal the log reports next."""
        erased: list[Operation] = []
        freed: set[Operation | None] = set()
        due = [root]
        while due or self._is_freed_next(freed, erased):
            op = due.pop() if due else self._events.popleft().old.op  # type: ignore[union-attr]
            if op is None or not op.alive:
                continue
            freed.update(value.op for value in op.operands)
            if op.is_used:
                self._removed_but_used.add(op)
                continue
            self._copier.erase(op)
            self._removed_but_used.discard(op)
            erased.append(op)
            due += [value.op for value in op.operands if value.op and value.op in self._removed_but_used]
        return erased

    def _is_freed_next(self, freed: set[Operation | None], erased: list[Operation]) -> bool:
        event = self._events[0] if self._events else None
        if not isinstance(event, Removal) or event.is_fold:
            return False
        op = event.old.op
        if op is None:
            return True
        may_be_hidden_operand = any(map(self._maker.is_doubtful, erased))
        return all(user in self._removed_but_used for user in op.users) and (op in freed or may_be_hidden_operand)


def _leaf_key(op: Operation) -> Hashable:
    return op.block, op.module.format.signature(op)
