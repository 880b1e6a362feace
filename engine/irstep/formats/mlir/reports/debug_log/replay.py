"""Maps the events of a debug log to the ops of a pass's IR."""

import sys
from collections import Counter
from collections.abc import Generator, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from irstep.formats.mlir.logs.splicing import ModuleText, indented
from irstep.formats.mlir.reader import MODULE
from irstep.formats.mlir.reports.debug_log import wording
from irstep.formats.mlir.reports.debug_log.conversion import CannotReplayError, LogConversionReplay
from irstep.formats.mlir.reports.debug_log.events import Action, AppliedRewrite, Event, FailedPattern, LoggedOp, Visit
from irstep.formats.mlir.reports.debug_log.folds import replay_fold
from irstep.formats.mlir.reports.debug_log.numbering import GenericNumbering
from irstep.formats.mlir.reports.debug_log.order import (
    CAST,
    find_in_input,
    find_in_output,
    find_users,
    reachable_blocks,
)
from irstep.formats.mlir.reports.debug_log.printed import PrintedIR
from irstep.formats.mlir.text.lexing import indent_of
from irstep.ir import Operation, Rewriter
from irstep.ir.dumps import Excerpt, TextFile
from irstep.ir.printer import print_op
from irstep.ir.reports import FailedTry, Reference, Report, Rewrite

_MOST_COMPARISONS = 1_000_000


def operator_key(name: str) -> Hashable:
    """The reference to whichever ops of one operator changed."""
    return "operator", name


class Replay:
    """Follows the log with the module for as long as it can, and otherwise refers to the next IR.

    Erasures and merged constants are replayed on the module. A rewrite with printed IR takes it there. After any
    other rewrite the module lags behind the log, so all events up to the next IR are mapped to their changes at once.
    """

    def __init__(
        self,
        events: Sequence[Event],
        printed: Mapping[AppliedRewrite, PrintedIR],
        log: TextFile,
        rewriter: Rewriter,
        before: Operation,
        after: Operation,
    ) -> None:
        self._events, self._printed, self._log, self._rewriter = events, printed, log, rewriter
        self._before, self._after = before, after
        merges = [event for event in events if _is_merge(event) and isinstance(event, AppliedRewrite)]
        merged = _repeated_constants(before, {merge.root.name for merge in merges if not merge.root.is_new})
        self._ops = find_in_input(events, before, merged)
        self._numbering: GenericNumbering | None = None
        self._numbered, self._shift = before, 0
        """The op whose values are numbered: the function that the log printed last, so that a step costs no more."""
        self._is_exact = False
        """Whether the module has been taken to an IR of the log, whose numbers it then has."""
        self._merges: dict[Event, tuple[Operation, Operation]] = {}
        self._converted: Counter[str] = Counter()
        """The ops that a conversion has replaced. It may erase them only when it ends."""
        self._last_printed = max((index for index, event in enumerate(events) if event in printed), default=-1)
        self._conversion: LogConversionReplay | None = None

    def reports(self, end: PrintedIR | None = None) -> Iterator[Report]:
        """The reports of the events. `end` is the IR that the pass prints after them, if they are not its last."""
        lagging: list[Event] = []
        for index, event in enumerate(self._events):
            if isinstance(event, AppliedRewrite) and self._after is self._before:
                yield wording.named(event)
            elif isinstance(event, AppliedRewrite) and (ir := self._readable(self._printed.get(event))):
                yield from self._map_to_changes(lagging, {}, event)
                yield replace(self._with_matched_ops(event), after=ir, may_touch=self._may_touch([*lagging, event]))
                lagging, self._numbering, self._is_exact = [], None, True
            elif lagging:
                lagging.append(event)
            elif isinstance(event, Visit):
                self._find(event)
            elif isinstance(event, FailedPattern):
                yield self._failure(event)
            elif event.converts and index > self._last_printed:
                lagging += [] if (yield from self._convert(event, index)) else [event]
            elif replayed := self._replay_one(event, index):
                yield replayed
            else:
                lagging.append(event)
        if ir := self._readable(end):
            yield from self._map_to_changes(lagging, {})
            yield Rewrite("", after=ir, is_inferred=True)
        elif lagging:
            known = {logged: op for logged, op in self._ops.items() if op.alive}
            yield from self._map_to_changes(lagging, find_in_output(lagging, known, self._before, self._after))

    def _op(self, logged: LoggedOp) -> Operation | None:
        op = self._ops.get(logged)
        return op if op and op.alive and op.name == logged.name else None

    def _find(self, visit: Visit) -> None:
        likely = self._op(visit.op)
        if (likely is None and not self._conversion) or self._is_exact:
            self._numbering = self._numbering or GenericNumbering(self._numbered, self._shift)
            if op := self._numbering.find(visit, likely):
                self._ops[visit.op], self._shift = op, self._numbering.shift

    def _failure(self, failed: FailedPattern, otherwise: Operation | None = None) -> FailedTry:
        op = self._op(failed.root) or otherwise
        return FailedTry(failed.rule, failed.reason, [op] if op else [], closeness=failed.closeness)

    def _convert(self, rewrite: AppliedRewrite, index: int) -> Generator[Rewrite, None, bool]:
        """Replay a conversion's rewrite from the dump. Returns whether that was possible."""
        if self._conversion is None:
            self._conversion = LogConversionReplay(
                self._events[index:], self._ops, self._rewriter, self._before, self._after
            )
        has_begun = False
        try:
            for replayed in self._conversion.replay(rewrite):
                has_begun, self._numbering, self._is_exact = True, None, False
                yield replace(
                    wording.named(replayed.rewrite),
                    root=replayed.root,
                    further_rules=replayed.included,
                    note=wording.converted(replayed),
                )
        except CannotReplayError:
            self._rewriter.rollback()
            self._last_printed = len(self._events)  # the conversion's state is spoilt
        return has_begun

    def _replay_one(self, rewrite: AppliedRewrite, index: int) -> Rewrite | None:
        """Make a rewrite that the log describes in full. None if it does not, or the module does not allow it."""
        if rewrite.action is Action.MERGE_CONSTANT:
            return self._merge(rewrite, index)
        if rewrite.action is Action.SIMPLIFY_REGIONS:
            return self._erase_unreachable(rewrite)
        op = self._op(rewrite.root)
        if op and rewrite.action is Action.FOLD and not rewrite.converts:
            return self._fold(rewrite, index, op)
        if rewrite.action is not Action.ERASE_UNUSED or op is None or op.is_used or op is self._before:
            return None
        if self._numbering:
            self._numbering.erase(op)
        self._rewriter.erase(op)
        return replace(wording.named(rewrite), root=op, note=wording.erased(op))

    def _fold(self, rewrite: AppliedRewrite, index: int, op: Operation) -> Rewrite | None:
        if not replay_fold(self._events, index, op, self._ops, self._rewriter):
            return None
        if rewrite.inserted:
            self._numbering, self._is_exact = None, False
        return replace(
            wording.named(rewrite), root=op, note=wording.folded(op, [self._ops[one] for one in rewrite.inserted])
        )

    def _merge(self, rewrite: AppliedRewrite, index: int) -> Rewrite | None:
        """Replay a merge of equal constants.

        The log names no constant before its first visit, but the merges of one round go in the order of the text.
        """
        if rewrite not in self._merges:
            following = (self._events[later] for later in range(index, len(self._events)))
            run = [event for event in takewhile(_is_merge, following) if isinstance(event, AppliedRewrite)]
            names = [merge.root.name for merge in run]
            pairs = list(_repeated_constants(self._before, set(names)).items())
            if [op.name for op, _ in pairs] != names:
                pairs = [pair for pair in pairs if pair[0].function is pairs[0][0].function]
            if [op.name for op, _ in pairs] != names:
                return None
            self._merges = dict(zip(run, pairs, strict=True))
        op, first = self._merges[rewrite]
        self._ops.update(find_users(rewrite, op))
        self._numbering, self._is_exact = None, False
        if first.block is not op.block and first.parent is not first.function and first.function.blocks[0].first:
            self._rewriter.move(first, first.function.blocks[0].first)
        self._rewriter.replace(op, first)
        return replace(wording.named(rewrite), root=op, matched=[first], note=wording.merged(op, first))

    def _erase_unreachable(self, rewrite: AppliedRewrite) -> Rewrite | None:
        """Replay the erasure of unreachable blocks.

        The driver never visits the ops of unreachable blocks, so they are found by their names alone.
        """
        logged = Counter(op.name for op in rewrite.erased)
        for region in (region for op in self._before.walk() for region in op.regions if region.blocks[1:]):
            reachable = reachable_blocks(region.blocks)
            ops = [inner for block in region.blocks if block not in reachable for op in block for inner in op.walk()]
            hoisted = [op for op in ops if op.name not in logged and op.results and not (op.operands or op.regions)]
            ops = [op for op in ops if op not in hoisted]
            if ops and Counter(op.name for op in ops) == logged:
                for op in hoisted:  # the driver has moved constants to the top, without logging it
                    self._rewriter.move(op, region.blocks[0].first or region.blocks[0])
                for op in reversed(ops):
                    self._rewriter.remove(op)
                self._rewriter.set_list(region, "blocks", [block for block in region.blocks if block in reachable])
                self._numbering = None
                return replace(wording.named(rewrite), root=ops[0], matched=ops, note=wording.unreachable(ops))
        return None

    def _with_matched_ops(self, rewrite: AppliedRewrite) -> Rewrite:
        """A report with the rewrite's root, and the other ops that it erased."""
        root = self._op(rewrite.root) or operator_key(rewrite.root.name)
        matched = list(filter(None, map(self._op, rewrite.erased)))
        note = wording.converted_in_log(rewrite, self._op(rewrite.root)) if rewrite.converts else ""
        return replace(wording.named(rewrite), root=root, matched=matched, note=note)

    def _may_touch(self, events: Sequence[Event]) -> Counter[str] | None:
        found, rewrites = self._converted.copy(), [event for event in events if isinstance(event, AppliedRewrite)]
        for rewrite in rewrites:
            found += rewrite.mentions()
            if rewrite.converts:
                self._converted.update(op.name for op in rewrite.erased)
                found[CAST] = self._converted[CAST] = sys.maxsize
        if any(rewrite.converts for rewrite in rewrites[:-1]):  # their changes cannot be told from the last one's
            return Counter()
        # A conversion pattern that builds the root's replacement without the driver's rewriter logs no insertion.
        only = rewrites[0]
        return None if len(rewrites) == 1 and only.converts and only.erased and not only.inserted else found

    def _readable(self, printed: PrintedIR | None) -> TextFile | Excerpt | None:
        module = self._rewriter.module
        if printed is None or ("__elided__" in printed.text and not self._was_elided):
            return None
        function = self._functions.get((printed.operator, printed.symbol))
        self._numbered = function if function and function.alive else self._before
        if function and function.alive:
            old = print_op(function)[function.text.rstrip().rfind("\n") + 1 :]  # without the aliases above it
            new = indented(printed.text, indent_of(old))
            return Excerpt(self._log, printed.operator, printed.symbol, 0, old, new)
        whole = ModuleText(module.text())
        is_all = (whole.root.symbol if whole.root else "") == printed.symbol and printed.operator == MODULE
        if is_all or [(anchor.symbol, anchor.depth) for anchor in whole.anchors] == [(printed.symbol, 0)]:
            return replace(self._log, read=lambda: printed.text)
        return replace(self._log, read=whole.reader()) if printed.put_into(whole) else None

    @cached_property
    def _was_elided(self) -> bool:
        return any("__elided__" in op.text for op in self._before.walk())

    @cached_property
    def _functions(self) -> dict[tuple[str, str], Operation | None]:
        """The module's functions by operator and symbol; None where those are ambiguous."""
        found: dict[tuple[str, str], Operation | None] = {}
        for function in self._rewriter.module.functions():
            key = function.name, function.label
            found[key] = None if key in found else function
        return found

    def _find_erased(self, rewrites: Sequence[AppliedRewrite]) -> None:
        """Find the ops that the driver erased while the module lagged, among the unused ops of their names.

        If several are unused and all of them go, the last in the text is taken first, as the driver's worklist has it.
        """
        erased = [one.root for one in rewrites if one.action is Action.ERASE_UNUSED and not one.root.is_new]
        names = Counter(op.name for op in erased if not self._op(op))
        if not names:
            return
        known, all_names = (
            {self._op(op) for one in rewrites for op in (one.root, *one.erased)},
            {op.name for op in erased},
        )
        unclaimed = [op for op in self._before.walk() if op.name in all_names and op.results and op not in known]
        gone: set[Operation | None] = set()
        for one in rewrites if len(unclaimed) * len(erased) <= _MOST_COMPARISONS else ():
            root, name = self._op(one.root), one.root.name
            is_erasure = one.action is Action.ERASE_UNUSED
            if is_erasure and not one.root.is_new and not (root and gone.issuperset(root.users)):
                fitting = [op for op in unclaimed if op.name == name and op not in gone and gone.issuperset(op.users)]
                if (
                    0 < len(fitting) <= (1 if root else names[name])
                ):  # a root that is in use was mistaken for an equal op
                    self._ops[one.root] = fitting[-1]
                names[name] -= root is None
            gone.update(map(self._op, (*one.erased, *[one.root] * is_erasure)))

    def _map_to_changes(
        self,
        events: Sequence[Event],
        results: Mapping[LoggedOp | Operation, Operation],
        last: AppliedRewrite | None = None,
    ) -> Iterator[Report]:
        """Reports that refer to the module and to the next IR. `results` has the ops that are known in that IR."""
        rewrites = [event for event in events if isinstance(event, AppliedRewrite)]
        makers = Counter(name for one in filter(None, (*rewrites, last)) for name in {op.name for op in one.inserted})
        made = {op for rewrite in rewrites for op in rewrite.inserted}
        found = set(results.values())
        passed: set[Operation | None] = set()
        """The ops of the module that the rewrites so far have erased or changed."""

        def refer(op: LoggedOp) -> Reference:
            if op not in made:
                return self._op(op) or op
            is_told_by_name = not op.is_gone and makers[op.name] == 1 and not found
            return results.get(op) or (operator_key(op.name) if is_told_by_name else op)

        self._find_erased(rewrites)
        for event in events:
            if isinstance(event, FailedPattern):
                yield self._failure(event, results.get(event.root))
            elif isinstance(event, AppliedRewrite):
                root = self._op(event.root)
                unused = root if event.action is Action.ERASE_UNUSED else None
                is_unexplained = unused is not None and not passed.issuperset(unused.users)
                passed.update(map(self._op, (event.root, *event.erased, *event.modified)))
                is_replaced = event.root in event.erased
                yield replace(
                    wording.named(event),
                    root=refer(event.root),
                    erases_unused=unused is not None,
                    follows_unreported_change=is_unexplained,
                    note=wording.erased(unused) if unused else "",
                    created=list(map(refer, event.inserted)),
                    erased=list(map(refer, event.erased)),
                    changed=[] if is_replaced else list(filter(None, map(self._op, event.modified))),
                )


def _is_merge(event: Event) -> bool:
    return isinstance(event, AppliedRewrite) and event.action is Action.MERGE_CONSTANT


def _repeated_constants(top: Operation, operators: set[str]) -> dict[Operation, Operation]:
    """Each constant of these operators that repeats an earlier one in its function, with the first."""
    firsts: dict[Hashable, Operation] = {}
    found = {}
    for op in top.walk() if operators else ():
        if op.name in operators and len(op.results) == 1 and not op.operands:
            first = firsts.setdefault((op.function, op.module.format.signature(op)), op)
            if first is not op:
                found[op] = first
    return found
