"""Turns dumps into passes, each with the whole module after it."""

from collections.abc import Iterator
from dataclasses import replace

from irstep.errors import InputError
from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.structure import (
    INLINER,
    Inlining,
    find_inlinings,
    function_names,
    has_other_callees,
    nested_dumps,
    pair_sides,
)
from irstep.formats.mlir.logs.threads import in_one_thread
from irstep.formats.mlir.logs.tracking import ModuleTracker
from irstep.ir.dumps import DumpedPass, Excerpt, Series, TextFile
from irstep.textutil import unused_name

_BETWEEN = "changes between dumps"
_GUESSED = (
    "There may be several ops called {}, and irstep cannot tell which one this dump shows. "
    "--mlir-print-ir-module-scope leaves no doubt."
)
_MAY_SKIP_PASSES = (
    "The IR was dumped only before or only after this pass. Other passes may have run, and their work would show here."
)
_ONLY_PARTS = "The log starts with parts of the module, so the rest is missing at first. --input supplies it."


def assemble(dumps: list[Dump], name: str, first: TextFile | None) -> list[Series]:
    """A series for each program, and for each module that its dumps name. The one with the most passes comes first."""
    if not any(dump.text for dump in dumps):
        raise InputError(dumps[-1].file, dumps[-1].line, _cut_off(dumps[-1]))
    nested = nested_dumps(dumps, first)
    found: dict[str, Series] = {}
    for number, program in enumerate(_programs(in_one_thread(dumps, nested, first), nested), 1):
        for series in _series_of_program(program, nested, name, first if number == 1 else None):
            unique = unused_name(series.name, found)
            found[unique] = replace(series, name=unique)
    return sorted(found.values(), key=lambda series: -len(series.passes))


def _programs(dumps: list[Dump], nested: set[Dump]) -> Iterator[list[Dump]]:
    """Split the dumps where the pipeline starts again on other IR, as it does for `--split-input-file`."""
    start, previous = 0, None
    partners, running = pair_sides(dumps), set[Dump]()
    for number, dump in enumerate(dumps):
        is_whole = bool(dump.text) and dump not in nested
        # The inliner runs other passes inside itself, and may run the first pass again.
        is_first_pass = not running and (dump.before, dump.name) == (dumps[start].before, dumps[start].name)
        if dump in partners:
            running ^= {dump if dump.before else partners[dump]}
        if is_whole and is_first_pass and previous and previous.symbol == dump.symbol and _is_other(previous, dump):
            yield dumps[start:number]
            start = number
        previous = dump if is_whole else None
    yield dumps[start:]


def _is_other(previous: Dump, dump: Dump) -> bool:
    """Whether two adjacent dumps of whole modules show different programs.

    Different text alone does not show it: passes that were not dumped may have run between the two.
    """
    old, new = (next(function_names(each.text), None) for each in (previous, dump))
    if not (old and new) or old == new:
        return False
    return set(function_names(previous.text)).isdisjoint(function_names(dump.text))


def _series_of_program(dumps: list[Dump], nested: set[Dump], name: str, first: TextFile | None) -> list[Series]:
    runs: dict[str, list[Dump]] = {}
    module = next((dump.symbol for dump in dumps if dump.text and dump not in nested), "")
    running = ""
    for dump in dumps:
        if dump.text and dump not in nested:
            if dump.before or dump.name != running:  # a pass may rename its module
                module = dump.symbol
            elif dump.symbol != module:
                runs.setdefault(dump.symbol, runs[module])
            running = dump.name if dump.before else ""
        runs.setdefault(module, []).append(dump)
    distinct = {id(run): (symbol, run) for symbol, run in reversed(runs.items())}
    return [
        _SeriesBuilder(run, nested, first if run[0] is dumps[0] else None).series(
            symbol[1:] if len(distinct) > 1 else name
        )
        for symbol, run in reversed(distinct.values())
    ]


def _cut_off(dump: Dump) -> str:
    return f"the dump {'before' if dump.before else 'after'} {dump.name} is cut off"


class _SeriesBuilder:
    """Turns the dumps of one module into its passes."""

    def __init__(self, dumps: list[Dump], nested: set[Dump], first: TextFile | None) -> None:
        self._dumps, self._nested, self._partners = dumps, nested, pair_sides(dumps)
        self._passes: list[DumpedPass] = []
        self._listed = 0
        self._groups: list[Dump] = []
        """The passes that run others inside themselves."""
        self._lost = False
        self._numbers = {dump: number for number, dump in enumerate(dumps)}
        ends_well = dumps[-1].text and not any(dump.diagnostic for dump in dumps)
        self._dumped_on_change = {dump.name for dump in self._partners} if ends_well else set()
        """Passes that have both sides somewhere. Where one has no `After` dump, it changed nothing."""
        self._may_skip_passes = not self._partners and len({dump.name for dump in dumps}) == 1 and not dumps[0].failed
        self._inlinings = find_inlinings(dumps, nested, self._partners)
        self._tracker = ModuleTracker(dumps, nested, self._partners, first)
        self._shown = self._tracker.first, self._tracker.module, self._tracker.module.version
        """The last snapshot, and the module that it shows."""

    def series(self, name: str) -> Series:
        dumps = self._dumps
        for number, dump in enumerate(dumps):
            inlining = self._inlinings.get(dump)
            if inlining and dump is not inlining.inliner:
                self._follow_inliner(number, dump, inlining)
            else:
                self._follow(number, dump)
        last = dumps[-1]
        is_lone_ir = len(dumps) == 1 and not last.diagnostic and (last.before or not self._passes[0].before_known)
        passes = [] if is_lone_ir else self._passes
        cut_off = None if last.text else (last.file, last.line, _cut_off(last))
        return Series(name or "module", last.format.name, self._tracker.first, passes, cut_off)

    def _follow(self, number: int, dump: Dump) -> None:
        if not dump.before:
            self._after(dump)
        elif dump.text:
            self._before(number, dump)
        else:
            self._record(dump, None)

    def _follow_inliner(self, number: int, dump: Dump, inlining: Inlining) -> None:
        """Take a dump near the inliner's. With one side only, a function's change may include inlining."""
        inliner, earlier = inlining.inliner, dump.text if dump.before else self._tracker.text_of(dump)
        is_open = bool(self._groups) and self._groups[-1] is inliner
        if not is_open and dump in inlining.inner and (inlining.is_certain or has_other_callees(earlier, dump.text)):
            self._groups.append(inliner)
        self._follow(number, dump)
        if self._passes[-1].after is not None and has_other_callees(earlier, self._tracker.text_of(dump)):
            names = (dump.name, INLINER) if dump.before else (INLINER, dump.name)
            self._passes[-1] = replace(self._passes[-1], name=" and ".join(names))
        if inliner.before and dump is inlining.inner[-1]:
            self._groups.pop()
            self._record(inliner, self._tracker.infer_result(number, inliner))

    def _before(self, number: int, dump: Dump) -> None:
        """Take a `Before` dump. Whatever differs from the module so far happened between two passes."""
        if self._lost or not self._tracker.holds(dump):
            known = self._tracker.is_known(dump)
            self._tracker.take(dump)
            after = self._tracker.snapshot(dump, f"before_{self._snapshot_name(dump)}")
            name, target = (self._groups[-1].name, self._target(dump)) if self._groups else (_BETWEEN, "")
            self._append(dump, DumpedPass(name, after, self._group_names(), known, False, target))
        elif dump not in self._nested:
            self._tracker.take(dump)
        self._lost = False
        self._tracker.mark_known(dump)
        if dump in self._partners:
            if (dump not in self._nested and not dump.target) or self._runs_others(number, dump):
                self._groups.append(dump)
        elif dump.name in self._dumped_on_change and dump is not self._dumps[-1]:
            self._record(dump, dump)
        elif dump.name and not (dump.name == INLINER and dump in self._inlinings):
            self._record(dump, self._tracker.infer_result(number, dump))

    def _after(self, dump: Dump) -> None:
        before = self._partners.get(dump)
        known = before is not None or self._tracker.is_known(dump) or self._tracker.shows_change(dump)
        if self._groups and self._groups[-1] in (before, dump):
            self._groups.pop()
        if not dump.text or (dump.failed and known and self._tracker.holds(dump)):  # a failed pass has no result
            self._record(dump, None)
            return
        known = self._tracker.take(dump) and known and not (dump.failed and len(self._dumps) == 1)
        self._record(dump, dump, known)

    def _runs_others(self, number: int, dump: Dump) -> bool:
        """Whether all up to a nested pass's `After` dump comes from inside it, and none from another thread."""
        end = self._numbers[self._partners[dump]]
        between = self._dumps[number + 1 : end]
        if not between or any(not number < self._numbers[self._partners.get(each, each)] < end for each in between):
            return False
        if dump not in self._nested:  # `module-scope` allows no threads
            return True
        anchor, inner = (
            self._tracker.anchor(dump),
            self._tracker.anchor(between[0]) if between[0] in self._nested else None,
        )
        return anchor is not None and inner in (anchor, *self._tracker.module.contents(anchor))

    def _target(self, dump: Dump) -> str:
        return dump.target or (dump.symbol if dump in self._nested else "")

    def _record(self, dump: Dump, result: Dump | None, known: bool = True) -> None:
        """List a pass. `result` is the dump that the module has just taken, or None if its result is unknown."""
        after = self._tracker.snapshot(result, self._snapshot_name(dump)) if result else None
        self._listed += not self._groups
        groups, target = self._group_names(), self._target(dump)
        dumped = DumpedPass(dump.name, after, groups, known, not groups, target, dump.diagnostic, options=dump.options)
        self._append(dump, replace(dumped, reports=dump.reports) if dump.reports else dumped)
        self._lost = result is None

    def _snapshot_name(self, dump: Dump) -> str:
        name = f"{self._listed + 1}_{dump.name}"
        return f"{name}_{len(self._passes)}" if self._groups else name

    def _append(self, dump: Dump, dumped: DumpedPass) -> None:
        change = None
        if dumped.after is not None:
            module, change = self._tracker.module, self._excerpt(dump)
            self._shown = dumped.after, module, module.version
        self._passes.append(replace(dumped, excerpt=change, caveat=self._caveat(dump)))

    def _caveat(self, dump: Dump) -> str:
        """What the log leaves uncertain about the dump's pass."""
        if dump.caveat:
            return dump.caveat
        if dump.is_guessed or self._partners.get(dump, dump).is_guessed:
            return _GUESSED.format(dump.symbol or dump.operator)
        if self._may_skip_passes:
            return _MAY_SKIP_PASSES
        return _ONLY_PARTS if not self._passes and self._tracker.starts_from_parts else ""

    def _excerpt(self, dump: Dump) -> Excerpt | None:
        earlier, module, version = self._shown
        if dump in self._nested and module is self._tracker.module:
            anchors = [anchor for anchor in module.find(dump) if anchor.operator == dump.operator]
            anchor = self._tracker.anchor(dump)
            if anchor is not None and anchor in anchors and (texts := module.only_change(anchor, version)):
                return Excerpt(earlier, dump.operator, dump.symbol, anchors.index(anchor), *texts, module.reader())
        return None

    def _group_names(self) -> tuple[str, ...]:
        return tuple(dump.name for dump in self._groups)
