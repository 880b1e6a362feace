"""Moves one module through a series of dumps, so that its nodes keep their ids across the whole run."""

import gc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import structs

from irstep.compare.caveats import find_caveats, suspect_constants
from irstep.compare.delta import Delta
from irstep.compare.difference import carry_over
from irstep.compare.forms import FormDifferences, find_delta_across_forms
from irstep.compare.indexed_ir import IndexedIR
from irstep.errors import InputError, IrstepError
from irstep.ir import Module, Operation
from irstep.ir.dumps import DumpedPass, Excerpt, Series, TextFile
from irstep.ir.format import ExcerptReader
from irstep.ir.reports import UnreadableReportsError
from irstep.limits import MAX_STEPS
from irstep.registry import read
from irstep.runs.confirming import confirm, own_pass_for, scope_of
from irstep.runs.from_reports import follow_reports
from irstep.runs.last_dump import LastDump
from irstep.runs.named_steps import NamedSteps
from irstep.runs.unchanged_bodies import delta_without_unchanged_bodies
from irstep.trace import Event, Finding, PassEnd, PassStart, Refusal, Source, Step

_NO_INPUT = "The IR before this pass was not dumped, so these steps may include the work of earlier passes."
_NO_OUTPUT = "The IR after this pass is missing, so what it changed is unknown."
_FAILED = "This pass failed, and left no IR to compare."
_INSIDE = "The passes that it ran made changes too."
_APPROXIMATE = "The comparison is approximate, first at {op.label}: {reason}."
_SHORT_RUN = 8_000_000
"""The modules of so many characters take about 100 MB. A run that ends by then saves the time to free them."""


class _Sides(NamedTuple):
    """What is compared before and after a pass."""

    now: IndexedIR
    following: IndexedIR | None
    """None if the text is the same."""
    delta: Delta | None = None
    """Their delta, if it has been found already."""


def run_events(series: Series, module: Module, is_a_run: bool = False) -> Iterator[Event]:
    """The events of a run, for a module read from its first dump. Each is applied before it is yielded.

    `is_a_run` is false for two files alone, which may come from different compilations.
    """
    run = _DumpFollower(module, series.first, is_a_run)
    steps = 0
    for dumped in series.passes:
        for event in run.take(dumped, steps):
            steps += isinstance(event, Step)
            yield event
        if steps > MAX_STEPS:
            raise IrstepError(f"stopped at the limit of {MAX_STEPS:,} steps, in the pass {dumped.name}")
    run.free_dumps()
    yield from (Finding(0, "recording", omission, checked=False) for omission in series.omissions)
    if series.failure:
        yield Finding(steps, "compiler", series.failure)
    if series.cut_off:
        yield _unreadable(InputError(*series.cut_off), steps)


class _DumpFollower:
    """Takes one module from each dump of a series to the next."""

    def __init__(self, module: Module, first: TextFile, is_a_run: bool) -> None:
        self._module = module
        self._dump = first
        """The dump that the module equals at present."""
        self._read_text = first.read
        """Gives its text."""
        self._now = IndexedIR(module)
        """The module, or the function, that the pass is compared in. Its caches also hold the ops outside that."""
        self._functions: ExcerptReader | None = None
        self._is_a_run = is_a_run
        self._ops = module.size()
        self._texts: dict[str, str] = {}
        self._lost_a_dump = False
        self._changed_groups: set[tuple[str, ...]] = set()
        """The passes under way in which an inner pass, which is not listed itself, has changed something."""
        self._changed_inside = False
        self._last_dump: LastDump | None = None
        self._size_read = 0

    def take(self, dumped: DumpedPass, steps: int) -> Iterator[Event]:
        inside = (*dumped.groups, dumped.name)
        self._changed_inside = inside in self._changed_groups
        self._changed_groups.discard(inside)
        if self._lost_a_dump:
            dumped = replace(dumped, before_known=False)
        self._lost_a_dump = True
        if dumped.after is None:
            yield from self._unknown(dumped, self._refusals_of_failed(dumped, steps))
            return
        try:
            sides = self._read_function(dumped.excerpt, dumped.after.read) or self._read(dumped, dumped.after)
        except InputError as error:
            yield from self._unknown(dumped)
            yield _unreadable(error, steps)
            return
        self._lost_a_dump, self._dump, self._now = False, dumped.after, sides.now
        yield from self._compare(dumped, sides, steps)

    def _read_function(self, change: Excerpt | None, read_whole: Callable[[], str]) -> _Sides | None:
        """The function or inner module that a pass ran on, before and after. None if the whole dump is needed."""
        if change is None or change.earlier is not self._dump:
            return None
        self._functions = self._functions or self._module.format.excerpt_reader(self._module)
        function = self._functions.find(change)
        if function is None:
            return None
        if change.new == change.old:
            return _Sides(self._snapshot(function), None)
        self._size_read += len(change.new)
        self.free_dumps()
        new = self._functions.reread(function, change)
        if new is None:
            return None
        self._read_text = change.read_whole or read_whole
        dump = IndexedIR(new.function.module, *new)
        return _Sides(self._snapshot(function).with_callers(dump), dump)

    def _read(self, dumped: DumpedPass, dump: TextFile) -> _Sides:
        """The whole module, before and after. A dump that repeats the one before is not parsed."""
        text = dump.read()
        sides = _Sides(self._snapshot(self._module.root), None)
        if dump.data != self._dump.data or text != self._read_text():
            # Reports and irstep's own passes may make steps anywhere, so they need the whole dump.
            is_observed = not (dumped.reports or own_pass_for(dumped, self._module))
            sides, self._functions = self._read_changes(dump, text, sides.now, is_observed), None
        self._read_text = lambda: text
        return sides

    def _read_changes(self, dump: TextFile, text: str, now: IndexedIR, is_observed: bool) -> _Sides:
        """Read as little of a dump as possible: a few changed lines, the changed functions, or else all."""
        if revised := self._last_dump and self._last_dump.revise(text, dump.first_line, now):
            gc.collect(0)  # frees the last comparison, and leaves the last dump where `free_dumps` finds it
            return _Sides(now, revised)
        self.free_dumps()
        if is_observed and self._is_a_run:
            delta = delta_without_unchanged_bodies(now, self._read_text(), text, partial(self._parse, dump))
            if delta:
                return _Sides(delta.pairing.old, delta.pairing.new, delta)
        following = self._parse(dump, text)
        self._last_dump = LastDump.keep(following, text, dump.first_line)
        return _Sides(now, following)

    def free_dumps(self) -> None:
        """Free the modules of earlier dumps, which are cyclic, in a process that collects seldom."""
        self._last_dump = None
        if self._size_read > _SHORT_RUN:
            gc.collect(1)

    def _snapshot(self, top: Operation) -> IndexedIR:
        return self._now if self._now.top is top else self._now.part(top)

    def _parse(self, dump: TextFile, text: str) -> IndexedIR:
        if not (dump.data or text.strip()):
            raise InputError(dump.file, dump.first_line, "the dump is empty")
        self._size_read += len(text) + len(dump.data)
        module = read(Source(self._module.format.name, dump.file, text, dump.first_line, data=dump.data))
        module.require_whole()
        return IndexedIR(module)

    def _unknown(self, dumped: DumpedPass, refusals: Sequence[Refusal] = ()) -> Iterator[Event]:
        yield _start(dumped, _FAILED if dumped.diagnostic else _NO_OUTPUT)
        yield PassEnd(None, self._ops, diagnostic=dumped.diagnostic, refusals=list(refusals))

    def _refusals_of_failed(self, dumped: DumpedPass, steps: int) -> list[Refusal]:
        """The failed tries of a pass that left no IR, which may explain its failure."""
        if not (dumped.diagnostic and dumped.reports):
            return []
        self._now = IndexedIR(self._module)
        recorded = self._recorded_steps(dumped, None)
        return [structs.replace(one, step=steps) for one in recorded.refusals] if recorded else []

    def _compare(self, dumped: DumpedPass, sides: _Sides, steps: int) -> Iterator[Event]:
        following = sides.following
        named, trust = self._confirmed_steps(dumped, following)
        # A confirmed step explains itself with a pattern and guards, so it is preferred to a recorded one.
        recorded = None if named and named.steps else self._recorded_steps(dumped, following)
        if recorded and recorded.steps:
            named, trust = recorded, recorded.note
        elif recorded:
            trust = recorded.note or trust
        found = sides.delta or _found_delta(dumped, recorded)
        delta = named.rest if named else self._delta(following, found) if following else None
        caveat = self._caveat(following or self._now, delta)
        forms = FormDifferences(delta) if delta else None
        notes = [trust, _INSIDE * self._changed_inside, caveat, forms.note if forms else ""]
        start = _start(dumped, " ".join(filter(None, notes)))
        if named:
            start.origin, start.rules = named.origin, named.rules
        yield start
        approximate = bool(caveat or (forms and forms.caveats))
        end = PassEnd(self._changed_inside, self._ops, approximate=approximate, diagnostic=dumped.diagnostic)
        uncounted = 0
        for step in named.take(self._module) if named else ():
            change = step.change
            uncounted += self._add(
                end, True, *([*map(self._module.op, ids)] for ids in (change.created, change.erased))
            )
            yield step
        if recorded:
            end.reported, end.uncounted = recorded.reported, dict(recorded.uncounted)
            end.refusals = [structs.replace(one, step=steps + one.step) for one in recorded.refusals]
        if delta and forms:
            uncounted += self._add(end, not forms.are_all, forms.without(delta.created), forms.without(delta.erased))
            end.settle = yield from carry_over(delta, self._texts, forms)
            self._adopt_dump(delta, uncounted)
        end.ops, end.changed = self._ops, end.changed if dumped.before_known else None
        end.caveat = dumped.caveat if end.changed is not False or end.refusals else ""
        if end.changed and not dumped.listed:
            self._changed_groups.update(dumped.groups[: depth + 1] for depth in range(len(dumped.groups)))
        yield end

    def _caveat(self, following: IndexedIR, delta: Delta | None) -> str:
        """Why the comparison is approximate, if it is. Within a run, a constant that is left alone keeps its data."""
        suspects = following.ops if not self._is_a_run else suspect_constants(delta) if delta else ()
        caveats = find_caveats(self._now, following, suspects)
        return _APPROXIMATE.format_map(caveats[0]._asdict()) if caveats else ""

    def _recorded_steps(self, dumped: DumpedPass, following: IndexedIR | None) -> NamedSteps | None:
        if dumped.reports is None or not dumped.before_known:
            return None
        return follow_reports(dumped.reports, self._now, following, self._read_reported, self._texts)

    def _read_reported(self, ir: TextFile | Excerpt) -> tuple[IndexedIR, IndexedIR]:
        """The module or function as it is in the middle of a pass, and the IR that a report has for it."""
        if isinstance(ir, TextFile):
            self._functions = None
            return IndexedIR(self._module), self._parse(ir, ir.read())
        self._functions = self._functions or self._module.format.excerpt_reader(self._module)
        function = self._functions.find(ir)
        new = function and self._functions.reread(function, ir)
        if not new:
            raise UnreadableReportsError(f"The reports print {ir.symbol} in a form that cannot be read by itself.")
        dump = IndexedIR(new.function.module, *new)
        return IndexedIR(self._module, function).with_callers(dump), dump

    def _confirmed_steps(self, dumped: DumpedPass, following: IndexedIR | None) -> tuple[NamedSteps | None, str]:
        """The steps of irstep's own pass, if the dump confirms them, and a sentence on how far to trust the steps."""
        own = own_pass_for(dumped, self._module) if dumped.before_known or following else None
        scope = own and scope_of(dumped.target, self._now, following)
        own = own if scope else None
        named = own and scope and confirm(own, scope, self._now, following)
        if named and (named.steps or dumped.before_known):
            return named, named.note
        if not dumped.before_known:
            return None, _NO_INPUT
        return None, f"irstep's {own.name} does not give this dump, so any steps are observed." if own else ""

    def _delta(self, following: IndexedIR, found: Delta | None) -> Delta:
        delta = found or find_delta_across_forms(self._now, following)
        if delta.is_empty and self._is_a_run:
            delta.count_minor_changes()
        return delta

    def _add(self, end: PassEnd, changed: bool, created: list[Operation], erased: list[Operation]) -> int:
        """Add ops to a pass's totals. Returns how many more ops that do not count were created than erased."""
        made, gone = (len(self._module.format.counted_among(ops)) for ops in (created, erased))
        end.changed = end.changed or changed
        end.created += made
        end.erased += gone
        return (len(created) - made) - (len(erased) - gone)

    def _adopt_dump(self, delta: Delta, uncounted: int) -> None:
        """Keep what was worked out about the dump, which the module now equals. `uncounted` comes from `_add`."""
        dump, old_of = delta.pairing.new, delta.pairing.old_of
        was, self._now = self._now, self._now.part(self._now.top)
        ops, gone = (delta.pairing.to_compare, delta.erased) if delta.pairing.old is was else (dump.ops, was.ops)
        was.signatures.follow(dump.signatures, old_of, ops, gone)
        was.names.follow(dump.names, old_of, ops, gone)
        for node in dump.stand_ins:
            if isinstance(node, Operation):  # a caller, which was compared without its name
                was.names.pop(node, None)
        is_part = was.top.block or dump.revision or dump.left_out
        self._ops = self._ops + len(dump.ops) - len(was.ops) - uncounted if is_part else dump.module.size()


def _found_delta(dumped: DumpedPass, recorded: NamedSteps | None) -> Delta | None:
    """The delta that following the pass's reports has found, if they said nothing that could have affected it."""
    if not (recorded and dumped.reports) or recorded.reported or recorded.refusals or dumped.reports.origins():
        return None
    return recorded.rest


def _start(dumped: DumpedPass, note: str) -> PassStart:
    snapshot = dumped.after.name if dumped.after else ""
    return PassStart(
        dumped.name, dumped.groups, "observed", (), note, snapshot, dumped.target, dumped.listed, dumped.options
    )


def _unreadable(error: InputError, step: int) -> Finding:
    return Finding(step, "unreadable", str(error), error.line)
