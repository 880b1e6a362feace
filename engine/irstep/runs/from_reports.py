"""Turns a compiler's reports of one pass into recorded steps and refusals."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from irstep.compare.apply.op_order import copy_order, hoist_definitions
from irstep.compare.apply.patch import observed_steps
from irstep.compare.apply.reported import ReportedPatch
from irstep.compare.apply.sentences import StepEffects, explain
from irstep.compare.apply.unused import users_first, without_erasing
from irstep.compare.delta import NO_UPDATE, Delta, Update
from irstep.compare.forms import find_delta_across_forms
from irstep.compare.indexed_ir import IndexedIR
from irstep.compare.match.known import pair_known
from irstep.errors import InputError
from irstep.ir import Operation, Rewriter, Value, edits
from irstep.ir.dumps import Excerpt, TextFile
from irstep.ir.edits import Insert, SetInput
from irstep.ir.reports import (
    FailedTry,
    ParsedIR,
    PassReports,
    Reference,
    Report,
    Rewrite,
    UndecidedTry,
    UnreadableReportsError,
)
from irstep.ir.specs import ids
from irstep.runs.named_steps import NamedSteps
from irstep.runs.references import OpFinder, ReferenceResolver
from irstep.textutil import counted
from irstep.trace import Origin, Refusal, RuleInfo, Step
from irstep.trace.templates import name_nodes

ReadIR: TypeAlias = Callable[[TextFile | Excerpt], tuple[IndexedIR, IndexedIR]]
"""Parses the IR that a report brings. Returns the part of the module to compare with it, and that IR."""

_Find: TypeAlias = Callable[[Reference | None], Operation | None]
_MIXED = " The observed steps up to here mix the work of {} with changes that were not reported."


def follow_reports(
    reports: PassReports, now: IndexedIR, dump: IndexedIR | None, read: ReadIR, texts: dict[str, str]
) -> NamedSteps:
    """The recorded steps of a pass, which are not applied. No dump means one that repeats the last.

    If the reports are not understood, there are no steps, and the note says why.
    """
    module, known = now.module, len(now.module.nodes)
    follower = _ReportFollower(reports, now, read, texts)
    try:
        rest = follower.follow(dump)
    except (UnreadableReportsError, InputError) as error:
        follower.undo()
        module.discard_nodes(known)
        cause = str(error) if isinstance(error, UnreadableReportsError) else f"A report is unreadable: {error}."
        return NamedSteps("observed", (), (), cause, None)
    follower.undo()
    rules, steps = tuple(follower.rules.values()), follower.steps
    note = " ".join(
        filter(None, [follower.note(rest), reports.remark if rest and (steps or not rest.is_empty) else ""])
    )
    origin: Origin = "recorded" if any(step.origin == "recorded" for step in steps) else "observed"
    return NamedSteps(origin, steps, rules, note, rest, follower.refusals, follower.reported, +follower.uncounted)


class _ReportFollower:
    """Takes the module through the reports of one pass. A refusal's `step` counts from the start of the pass."""

    def __init__(self, reports: PassReports, now: IndexedIR, read: ReadIR, texts: dict[str, str]) -> None:
        self._reports, self._start, self._read, self._texts = reports, now, read, texts
        self._module = now.module
        self._rewriter = Rewriter(now.module, now.top)
        self.steps: list[Step] = []
        self.refusals: list[Refusal] = []
        self.rules: dict[str, RuleInfo] = {}
        self.reported = self._mapped = 0
        self.uncounted = Counter[str]()
        """By pattern, the reported rewrites that have no step so far, and the undecided tries."""
        self._replayed: list[Step] = []

    def follow(self, dump: IndexedIR | None) -> Delta | None:
        """Take all steps. Returns what still differs from the dump."""
        waiting: list[Report] = []
        for report in self._reports.read(self._rewriter, self._start.top, (dump or self._start).top):
            if isinstance(report, UndecidedTry):
                self.uncounted[report.rule] += 1
                continue
            if isinstance(report, Rewrite):
                self.reported += len(rules := _reported_rules(report))
                self.uncounted.update(filter(None, rules))
            if isinstance(report, FailedTry) and not waiting and all(map(_is_op, report.nodes)):
                self._refuse(report, self._own_op)
            elif isinstance(report, Rewrite) and self._rewriter.has_edits:
                self._take_edits(report)
            elif isinstance(report, Rewrite) and report.after is not None and dump:
                with self._named(self._delta_to(report.after)) as delta:
                    self._take_ir(report, waiting, delta)
                waiting = []
            elif (
                isinstance(report, FailedTry)
                or report.root is not None
                or report.created
                or report.erased
                or report.changed
            ):
                waiting.append(report)
        self._rewriter.rollback()
        if dump is None:
            if self.steps:  # they cancel out, so no dump can confirm them
                raise UnreadableReportsError("The pass reported rewrites, and left the IR as it was.")
            find = OpFinder(self._reports, self._start).one
            for report in waiting:
                if isinstance(report, FailedTry):
                    self._refuse(report, find)
            return None
        now = IndexedIR(self._module, self._start.top).with_callers(dump) if self.steps else self._start
        delta = self._delta_by_origins(now, dump)
        if delta.changed or not _are_unused(delta.created):  # unused code does not count, whether it comes or goes
            self._mark_replayed_steps_inexact()
        if not waiting:
            return delta
        references = ReferenceResolver(self._reports, delta)
        told = next((n for n, one in enumerate(waiting) if _follows_unreported_change(one)), len(waiting))
        with self._named(delta):
            delta = self._map_to_changes(waiting[:told], delta, references)
        if not waiting[told:]:
            return delta
        self._observe(delta, waiting[told:], references)
        return find_delta_across_forms(IndexedIR(self._module, self._start.top).with_callers(dump), dump)

    @contextmanager
    def _named(self, delta: Delta) -> Iterator[Delta]:
        """A context in which the later IR has the names that the reports choose for their steps."""
        names = self._reports.names(delta.pairing.new.ops, delta.pairing.old_of)
        own = [(node, node.name) for node in names]
        delta.pairing.new.has_free_names = bool(names)
        for node, name in names.items():
            node.name = name
        yield delta
        delta.pairing.new.has_free_names = False
        for node, name in own:
            node.name = name

    def _delta_to(self, ir: TextFile | Excerpt | ParsedIR) -> Delta:
        if not isinstance(ir, ParsedIR):
            return find_delta_across_forms(*self._read(ir))
        new = IndexedIR(ir.new.module, ir.new, ir.stand_ins)
        old = IndexedIR(self._module, ir.old, ops=ir.part.old_ops if ir.part else None).with_callers(new)
        pairing = None if ir.kept is None else pair_known(old, new, ir.kept)
        delta = Delta(pairing) if pairing else find_delta_across_forms(old, new)
        return self._delta_to(ir.part.read_all()) if ir.part and not _leaves_alone(delta, ir.part.unchanged) else delta

    def _delta_by_origins(self, now: IndexedIR, dump: IndexedIR) -> Delta:
        """The delta, with the reports' locations as the ops' names. Later passes must not see those."""
        origins = self._reports.origins()
        named = [(side, op) for side in (now, dump) for op in side.ops if op in origins] if origins else []
        for side, op in named:
            side.names[op] = origins[op]
        delta = find_delta_across_forms(now, dump)
        for side, op in named:
            side.names.pop(op, None)
        return delta

    def undo(self) -> None:
        self._rewriter.rollback()
        for step in reversed(self.steps):
            edits.revert(self._module, step.edits)

    def note(self, rest: Delta | None) -> str:
        """A sentence on how much of the pass the reports explain."""
        mapped = self._mapped
        if rest is None or not self.reported:
            return ""
        if not mapped:
            return f"The compiler reported {counted(self.reported, 'rewrite')}, which irstep could not map to a change."
        shown = f", of which irstep could map {mapped:,} to a change" * (mapped < self.reported)
        left = "" if rest.is_empty else " The changes that its reports do not explain follow as observed steps."
        return f"The compiler reported {counted(self.reported, 'rewrite')}{shown}.{left}"

    def _take_edits(self, report: Rewrite) -> None:
        touched = self._rewriter.touched
        hoist_definitions(self._new_uses(), self._rewriter)
        made, replaced = self._rewriter.commit()
        step = Step("", {}, made, replaced, touched=touched, origin="recorded", is_exact=report.is_exact)
        if report.follows_unreported_change:
            self._mark_replayed_steps_inexact()
        self._replayed.append(step)
        step.note = report.note or self._sentence(step)
        self._add(step, [report], self._own_op)

    def _new_uses(self) -> Iterator[tuple[Operation, Value]]:
        """The uses that the uncommitted edits made, which may come before their definitions."""
        for edit in list(self._rewriter.uncommitted):
            if isinstance(edit, SetInput):
                yield self._module.op(edit.op), self._module.value(edit.new)
            elif isinstance(edit, Insert):
                op = self._module.op(edit.op)
                yield from ((op, value) for value in op.inputs)

    def _mark_replayed_steps_inexact(self) -> None:
        """Mark all replayed steps as inexact, since an unreported change may have come before any of them."""
        while self._replayed:
            self._replayed.pop().is_exact = False

    def _take_ir(self, report: Rewrite, earlier: Sequence[Report], delta: Delta) -> None:
        """Map the reports that came without IR to their part of the delta. The rest is the step of `report`."""
        references = ReferenceResolver(self._reports, delta)
        if not report.rule:
            first = len(self.steps)
            self._observe(delta, earlier, references)
            for observed in self.steps[first:]:
                observed.note = f"{observed.note} {report.remark}".strip()
            self._rewriter.rollback()
            return
        if report.may_touch is not None and _touched_operators(delta) - Counter(report.may_touch):
            self._observe(delta, [*earlier, report], references)
            return
        texts = self._texts if self._reports.prints_like_dumps else None
        is_no_step = report.only_if_changed and delta.is_empty
        step = ReportedPatch(self._map_to_changes(earlier, delta, references), self._rewriter).whole(texts)
        if is_no_step and self.steps:
            self.steps[-1].edits += step.edits
            self.steps[-1].is_exact, self.reported = True, self.reported - report.is_reported
            self.uncounted.subtract(_reported_rules(report))
            return
        step.is_exact, step.note = not report.is_reconstructed, step.note or "The IR is the same afterwards."
        self._add(step, [report], references.old)

    def _observe(self, delta: Delta, reports: Sequence[Report], references: ReferenceResolver) -> None:
        """Make observed steps of the changes that the reports do not explain. Unused ops are erased after those."""
        for report in reports:
            if isinstance(report, FailedTry):
                self._refuse(report, references.old)
        self._mark_replayed_steps_inexact()
        rewrites, first = [one for one in reports if isinstance(one, Rewrite)], len(self.steps)
        unused = {op: one for one in rewrites if one.erases_unused and (op := self._own_op(one.root)) and op.alive}
        delta, kept = without_erasing(delta, unused)
        self.steps += observed_steps(delta, self._rewriter)
        rules = dict.fromkeys(one.rule for one in rewrites if self._own_op(one.root) not in unused)
        if rules and len(self.steps) > first:
            self.steps[-1].note += _MIXED.format(", ".join(rules))
        for op, report in unused.items():
            for user in users_first(op, kept)[:-1]:
                self._rewriter.erase(user)
            if self._rewriter.has_edits:
                self._take_edits(Rewrite("remove", is_inferred=True))
            if op.alive and not op.is_used:
                self._rewriter.erase(op)
                self._take_edits(report)
        for op in (op for op in reversed(kept) if op.alive):
            self._rewriter.remove(op)
        if self._rewriter.has_edits:
            self._take_edits(Rewrite("remove", is_inferred=True))
        copy_order(delta.pairing, self._rewriter)
        if len(self.steps) > first:
            self.steps[-1].edits += self._rewriter.commit()[0]

    def _map_to_changes(self, reports: Sequence[Report], delta: Delta, references: ReferenceResolver) -> Delta:
        """Make a step for each rewrite that has changes of its own in the delta. Returns the other changes."""
        rewrites = [report for report in reports if isinstance(report, Rewrite)]
        claims = references.claims(rewrites)
        patch = ReportedPatch(delta, self._rewriter, claims) if rewrites else None
        number_of, remaining = {claim: number for number, claim in enumerate(claims)}, iter(claims)
        for report in reports:
            if isinstance(report, FailedTry):
                self._refuse(report, references.old)
            elif patch and (found := patch.take(next(remaining))):
                step, taken = found
                self._add(
                    step, [rewrites[number] for number in sorted(map(number_of.__getitem__, taken))], references.old
                )
        return patch.rest() if patch else delta

    def _add(self, step: Step, reports: Sequence[Rewrite], find: _Find) -> None:
        self.uncounted.subtract(rule for report in reports for rule in _reported_rules(report))
        first = reports[0].amend() if reports[0].amend else reports[0]
        reports = [first, *reports[1:]]
        roots = _found(find, [first.root])
        others = _found(find, [op for one in reports for op in (one.root, *one.matched, *one.erased)])
        roles = {
            "root": ids(roots) or step.matched.get("root", []),
            "matched": ids(op for op in others if op not in roots),
        }
        if first.roles:
            roles = {role: ids(_found(find, references)) for role, references in first.roles.items()}
        step.matched = {role: nodes for role, nodes in roles.items() if nodes}
        step.rule, *step.further_rules = [rule for one in reports for rule in (one.rule, *one.further_rules)]
        step.origin = "recorded"
        if first.is_inferred:
            step.origin = "observed"
        elif first.is_reported:
            self._mapped += 1 + len(step.further_rules)
        if step.further_rules:
            names, count = ", ".join(dict.fromkeys(step.further_rules)), len(step.further_rules)
            step.note += f" This includes {counted(count, 'later rewrite')} ({names}), with no IR in between."
        elif first.note:
            step.note = first.note
        step.note = f"{step.note} {first.remark}".strip()
        for report in reports if not first.is_inferred else ():
            file, line = report.source
            self.rules.setdefault(
                report.rule, RuleInfo(report.rule, report.title or report.rule, "", file=file, line=line)
            )
        self.steps.append(step)

    def _refuse(self, report: FailedTry, find: _Find) -> None:
        nodes = ids(_found(find, report.nodes))
        self.refusals.append(Refusal(report.rule, report.reason, nodes, len(self.steps), report.closeness))

    def _own_op(self, reference: Reference | None) -> Operation | None:
        return reference if isinstance(reference, Operation) and reference.module is self._module else None

    def _sentence(self, step: Step) -> str:
        """A sentence that describes a step, made from its edits."""
        module, change = self._module, step.change
        effects = StepEffects(list(map(module.op, change.created)), list(map(module.op, change.erased)))
        for edit in step.edits:
            if isinstance(edit, SetInput) and edit.op not in change.created:
                swap = module.value(edit.old), module.value(edit.new)
                effects.swaps.setdefault(swap, []).append(module.op(edit.op))
        if effects.created or effects.erased or effects.swaps:
            return explain(effects)[1]
        return f"{name_nodes(list(map(module.op, change.changed)))} changed in place."


def _leaves_alone(delta: Delta, unchanged: Iterable[tuple[Operation, Operation]]) -> bool:
    """Whether a delta has these pairs as they are, and moves no op within its block, past ops that it cannot see."""
    old_of, changed = delta.pairing.old_of, delta.changed
    is_in_order = all(
        op in delta.staying or Update.MOVED in delta.updated.get(op, NO_UPDATE)
        for op in delta.pairing.new.ops[1:]
        if op in old_of
    )
    return is_in_order and all(old_of.get(now) is was and now not in changed for was, now in unchanged)


def _touched_operators(delta: Delta) -> Counter[str]:
    """For each operator, the fewest ops that a compiler must have reported to make these changes."""

    def outermost(ops: Sequence[Operation], side: IndexedIR) -> Counter[tuple[str, Hashable]]:
        among = set(ops)
        return Counter((op.name, op if op.operands else side.signatures[op]) for op in ops if op.parent not in among)

    def operators(ops: Counter[tuple[str, Hashable]]) -> Counter[str]:
        return Counter(name for name, _ in ops.elements())

    updated = Counter(op.name for op, update in delta.updated.items() if Update.SIGNATURE in update)
    created, erased = outermost(delta.created, delta.pairing.new), outermost(delta.erased, delta.pairing.old)
    return (operators(created - erased) | operators(erased - created)) + updated  # an equal constant has only moved


def _are_unused(ops: Sequence[Operation]) -> bool:
    """Whether the ops have no effects, and nothing else uses them."""
    among = set(ops)
    return all(op.meaning.pure and not op.regions and among.issuperset(op.users) for op in ops)


def _follows_unreported_change(report: Report) -> bool:
    return isinstance(report, Rewrite) and report.erases_unused and report.follows_unreported_change


def _is_op(reference: Reference) -> bool:
    return isinstance(reference, Operation)


def _found(find: _Find, references: Iterable[Reference | None]) -> list[Operation]:
    return list(dict.fromkeys(filter(None, map(find, references))))


def _reported_rules(report: Rewrite) -> list[str]:
    return [report.rule, *report.further_rules] if report.is_reported and not report.is_inferred else []
