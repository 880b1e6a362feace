"""Runs passes again from their dumps, and keeps what the tool reports if it arrives at the next dump."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from textwrap import dedent

import msgspec

from irstep.errors import IrstepError
from irstep.formats.mlir.reports.reruns.anchors import DumpText, Span, possible_anchors, with_printed_anchor
from irstep.formats.mlir.reports.reruns.canonicalize import (
    NAME,
    Canonicalization,
    can_stop_after_each_pattern,
    collect_states,
)
from irstep.formats.mlir.reports.reruns.nested import what_roots_become
from irstep.formats.mlir.reports.reruns.printed import without_locations
from irstep.formats.mlir.reports.reruns.results import Result
from irstep.formats.mlir.reports.reruns.skipped_tries import first_skippable, needs_states, states_between_tries
from irstep.formats.mlir.reports.reruns.tool import OutOfTimeError, Tool, ToolRequest, ToolResponse
from irstep.ir.reruns import NO_PATTERNS, PassToRerun, Rerun

STEP_INTO = "To keep the recording quick, irstep left this pass for later. Step into it to record its rewrites."
_DIFFERS = "Running {tool} on this pass alone does not give this dump, so any steps are observed."
_FAILS = "{tool} cannot run this pass alone, so any steps are observed."
_TOO_SLOW = "{tool} took too long to report this pass, so any steps are observed."
_NOT_STOPPED = "The pass has too many rewrites to take the IR after each, so they are mapped to the dumps by their ops."
_VARIES = "The order of this pass's rewrites varies from run to run, and this is one of its orders."
_SKIPPED = "Each step shows what one more pattern adds to the result of the pass, with the folds that follow from it."
_NO_EFFECT = "None of the patterns that this pass tried changed its result, so its steps are observed."
_UNPRODUCTIVE = NO_PATTERNS, _FAILS, _DIFFERS
"""After one of these, a pass's other runs come last."""
_PASS_NAME = re.compile(r"[a-z][\w.-]*")
_PASSES_PER_GROUP = 40
_TURNS_OF_CANONICALIZE = 6
_WITHOUT_PATTERNS = frozenset({
    "control-flow-sink", "cse", "loop-invariant-code-motion", "mem2reg", "reconcile-unrealized-casts", "sccp", "sroa",
    "strip-debuginfo", "symbol-dce", "symbol-privatize",
})  # fmt: skip
_NEVER_REACHED = 8
"""A depth of nesting that no IR has."""


@dataclass(frozen=True)
class Limits:
    """How much work is done. It is counted in lines of IR and in CPU time, which depend little on the load."""

    lines_per_pass: int
    lines: int
    """For all passes together. A pass costs its lines once for the log, and again for each state."""
    cpu_seconds: float
    """No further group of passes, or run with skipped tries, is started once the tool has used this much."""
    seconds: float
    """The tool is ended after this time."""
    are_final: bool
    """Whether a pass beyond the limits is not worth another try."""


ON_REQUEST = Limits(lines_per_pass=20_000, lines=400_000, cpu_seconds=3_600, seconds=3_600, are_final=True)


@dataclass(eq=False)
class _Invocation:
    """One guess at how a pass was run."""

    dumped: PassToRerun
    anchor: tuple[int, int]
    before: ToolRequest
    next_dump: DumpText
    loader: str

    @cached_property
    def lines(self) -> int:
        return self.before.text.count("\n")

    @property
    def expected(self) -> str:
        """The anchor in the next dump, spelled as the tool is likely to print it."""
        dump = self.next_dump
        return dedent(dump.aliases.expand(dump.text_of(dump.spans[self.anchor[1]]))).removeprefix("builtin.")

    @property
    def after(self) -> ToolRequest:
        return _request(self.next_dump, self.next_dump.spans[self.anchor[1]])

    @property
    def request(self) -> ToolRequest:
        options = self.dumped.options and f"{{{self.dumped.options}}}"
        return self.before._replace(passes=(self.dumped.name + options,), loader=self.loader)

    def located(self, answer: ToolResponse) -> ToolRequest:
        """The request, with the locations that its ops had in the answer."""
        text = with_printed_anchor(self.before.text, answer.before)
        return self.request._replace(text=text, place=answer.logs[0].place)


class Reruns:
    """One use of a tool on some passes of a run."""

    def __init__(
        self, command: Sequence[str], others: Iterable[str], limits: Limits, progress: Callable[[str], None]
    ) -> None:
        self._command, self._limits, self._progress = command, limits, progress
        self._others = [name for name in dict.fromkeys(others) if _PASS_NAME.fullmatch(name) and NAME not in name]
        self._lines_left, self._most_seconds = limits.lines, tools_cpu_seconds() + limits.cpu_seconds
        self._dump_text = lru_cache(_PASSES_PER_GROUP)(DumpText)
        self._notes: dict[int, str] = {}
        self._results: dict[int, Result] = {}
        self._to_separate: list[tuple[_Invocation, ToolResponse]] = []
        """The passes that are to be run with fewer and fewer tries."""

    def run(self, passes: Sequence[PassToRerun]) -> list[Rerun]:
        """A rerun for each pass. Raises `IrstepError` if the tool cannot be started or rejects the switches."""
        if not passes:
            return []
        tool = Tool(self._command, self._limits.seconds, '"builtin.module"(' in passes[0].before.read())
        self._notes = {dumped.number: NO_PATTERNS for dumped in passes if dumped.name in _WITHOUT_PATTERNS}
        waiting = _in_turns([dumped for dumped in passes if dumped.number not in self._notes])
        with suppress(OutOfTimeError):
            while waiting and tools_cpu_seconds() < self._most_seconds:
                self._run_group(tool, waiting[:_PASSES_PER_GROUP])
                fruitless = {dumped.name for dumped in passes if self._notes.get(dumped.number) in _UNPRODUCTIVE}
                waiting = sorted(waiting[_PASSES_PER_GROUP:], key=lambda dumped: dumped.name in fruitless - {NAME})
            for attempt, answer in sorted(self._to_separate, key=lambda one: len(one[1].logs[0].tries)):
                self._skip_tries(tool, attempt, answer)
        self._notes.update((dumped.number, _TOO_SLOW if self._limits.are_final else STEP_INTO) for dumped in waiting)
        name = self._command[0].rpartition("/")[2]
        return [
            Rerun(dumped.number, dumped.options, msgspec.json.encode(self._results[dumped.number]).decode())
            if dumped.number in self._results
            else Rerun(dumped.number, dumped.options, note=self._notes.get(dumped.number, "").replace("{tool}", name))
            for dumped in passes
        ]

    def _attempts(self, dumped: PassToRerun) -> list[_Invocation]:
        if not _PASS_NAME.fullmatch(dumped.name):
            return []
        before, after = self._dump_text(dumped.before.read()), self._dump_text(dumped.after.read())
        # A canonicalizer takes patterns from each dialect that the pipeline loads. Passes that never run load theirs.
        loader = "any(" * _NEVER_REACHED + ",".join(self._others) + ")" * _NEVER_REACHED
        attempts = []
        for old, new in possible_anchors(before, after, dumped.target, dumped.is_nested):
            places = before.spans.index(old), after.spans.index(new)
            request, loaders = _request(before, old), [loader, ""] if NAME in dumped.name and self._others else [""]
            attempts += [_Invocation(dumped, places, request, after, one) for one in loaders]
        return attempts

    def _within_limits(self, attempts: dict[int, list[_Invocation]]) -> dict[int, list[_Invocation]]:
        """The passes within the limits, the smallest first."""
        chosen = {}
        for number, its_own in sorted((one for one in attempts.items() if one[1]), key=lambda one: one[1][0].lines):
            lines = its_own[0].lines
            if lines <= min(self._limits.lines_per_pass, self._lines_left):
                chosen[number], self._lines_left = its_own, self._lines_left - lines
            elif self._limits.are_final:
                self._notes[number] = f"With {lines:,} lines, this pass is too large for MLIR's action log."
            else:
                self._notes[number] = STEP_INTO
        return chosen

    def _confirm(self, tool: Tool, waiting: dict[int, list[_Invocation]]) -> Iterator[tuple[_Invocation, ToolResponse]]:
        """Run each pass with the action log, until an attempt gives the next dump. Yields those that do."""
        queue, not_started = list(waiting.values()), set[tuple[int, tuple[int, int]]]()
        while queue:
            self._progress(f"Running {queue[0][0].dumped.name if len(queue) == 1 else f'{len(queue)} passes'} again")
            attempts = [first for first, *_ in queue]
            answers = dict(zip(attempts, tool.log([attempt.request for attempt in attempts]), strict=True))
            have_run = {attempt: answer for attempt, answer in answers.items() if answer.after and answer.logs}
            confirmed = _matching_their_dumps(tool, have_run)
            for attempt in attempts:
                number = attempt.dumped.number
                if attempt.loader and not answers[attempt].logs:
                    not_started.add((number, attempt.anchor))
                elif attempt in have_run and (number, attempt.anchor) in not_started:
                    self._others = []  # the tool lacks one of those passes, so it would refuse each later loader too
                self._notes[number] = _DIFFERS if attempt in have_run else self._notes.get(number, _FAILS)
            yield from ((attempt, answers[attempt]) for attempt in confirmed)
            queue = [later for first, *later in queue if later and first not in confirmed]

    def _run_group(self, tool: Tool, passes: Sequence[PassToRerun]) -> None:
        stoppable = []
        for attempt, answer in self._confirm(
            tool, self._within_limits({one.number: self._attempts(one) for one in passes})
        ):
            dumped = attempt.dumped
            self._notes[dumped.number] = ""
            if can_stop_after_each_pattern(dumped.name, dumped.options):
                stoppable.append((attempt, answer))
            elif answer.logs[0].tries:
                self._keep_tries(tool, attempt, answer)
            else:
                self._notes[dumped.number] = NO_PATTERNS
        _drop_needless_loaders(tool, stoppable)
        runs = {attempt: self._canonicalization(attempt, answer) for attempt, answer in stoppable}
        collect_states(tool, [run for run in runs.values() if not run.is_too_large], self._progress)
        for attempt, answer in stoppable:
            if runs[attempt].has_failed:
                self._keep_tries(tool, attempt, answer)
            else:
                self._keep_states(attempt.dumped.number, _result(attempt, answer), runs[attempt])

    def _keep_tries(self, tool: Tool, attempt: _Invocation, answer: ToolResponse) -> None:
        """Keep a pass's log. If its dumps cannot tell its patterns apart, that may have to wait for further runs."""
        number, result = attempt.dumped.number, _result(attempt, answer)
        first, is_needed = first_skippable(result.tries), needs_states(result.tries, result.before, result.after)
        if any(one.text for one in result.tries):
            result.nested = what_roots_become(tool, attempt.located(answer), result.tries)
        if is_needed or (self._limits.are_final and first < len(result.tries)):
            self._to_separate.append((attempt, answer))
        if is_needed and not first and not self._limits.are_final:
            self._notes[number] = STEP_INTO
        else:
            self._results[number] = result

    def _skip_tries(self, tool: Tool, attempt: _Invocation, answer: ToolResponse) -> None:
        """Get the IR between a pass's patterns, as far as the limits allow."""
        result, runs = self._results.get(attempt.dumped.number) or _result(attempt, answer), 0

        def may_run(count: int) -> bool:
            nonlocal runs
            runs += count
            self._progress(f"Running {attempt.dumped.name} with fewer patterns, {runs:,} times so far")
            return runs * attempt.lines <= self._limits.lines and tools_cpu_seconds() < self._most_seconds

        try:
            states = states_between_tries(tool, attempt.located(answer), answer.logs[0], result.after, may_run)
        except IrstepError:  # the tool may lack the debug counter
            states = []
        if states is not None:
            is_without_effect = len(states) == 1 and not states[0].tries
            result.states, result.caveat = states, _SKIPPED if states[1:] else _NO_EFFECT * is_without_effect
            self._results[attempt.dumped.number] = result

    def _canonicalization(self, attempt: _Invocation, answer: ToolResponse) -> Canonicalization:
        most = self._lines_left // attempt.lines
        run = Canonicalization(attempt.located(answer), attempt.dumped.options, answer.logs[0], answer.after[-1], most)
        self._lines_left -= 0 if run.is_too_large else run.expected_states * attempt.lines
        return run

    def _keep_states(self, number: int, result: Result, run: Canonicalization) -> None:
        if run.is_too_large and not self._limits.are_final:
            self._notes[number] = STEP_INTO
            return
        if run.is_too_large:
            result.caveat = _NOT_STOPPED
        else:
            result.iterations, result.caveat = run.iterations(), _VARIES * run.order_varies
        self._results[number] = result


def _in_turns(passes: Sequence[PassToRerun]) -> list[PassToRerun]:
    """The first run of each pass, then the second, and so on. `canonicalize` tells the most, so it gets more turns."""
    runs: Counter[str] = Counter()

    def turn(dumped: PassToRerun) -> tuple[int, bool]:
        runs[dumped.name] += 1
        return (runs[dumped.name] - 1) // (_TURNS_OF_CANONICALIZE if dumped.name == NAME else 1), dumped.name != NAME

    return sorted(passes, key=turn)


def tools_cpu_seconds() -> float:
    """The CPU time of all programs that this process has run."""
    times = os.times()
    return times.children_user + times.children_system


def _matching_their_dumps(tool: Tool, answers: dict[_Invocation, ToolResponse]) -> list[_Invocation]:
    """The attempts that ended on the next dump. Where the texts differ, the tool prints that dump in its own way."""
    results = {attempt: without_locations(answer.after[-1]) for attempt, answer in answers.items()}
    unsure = [attempt for attempt, text in results.items() if text != without_locations(attempt.expected)]
    printed = dict(zip(unsure, tool.output([attempt.after for attempt in unsure]), strict=True))
    return [
        attempt
        for attempt, text in results.items()
        if attempt not in printed or [text] == list(map(without_locations, printed[attempt].after))
    ]


def _drop_needless_loaders(tool: Tool, confirmed: Sequence[tuple[_Invocation, ToolResponse]]) -> None:
    """Stop loading dialects that add no pattern which gets tried, since that takes most of a small run's time."""
    loading = [(attempt, answer) for attempt, answer in confirmed if attempt.loader]
    plain = tool.output([attempt.located(answer)._replace(loader="") for attempt, answer in loading])
    for (attempt, answer), other in zip(loading, plain, strict=True):
        if {one.pattern for one in answer.logs[0].tries} == {name for names in other.patterns for name in names}:
            attempt.loader = "" if other.after else attempt.loader


def _request(dump: DumpText, anchor: Span) -> ToolRequest:
    return ToolRequest(dump.input_for(anchor), len(anchor.around))


def _result(attempt: _Invocation, answer: ToolResponse) -> Result:
    return Result(attempt.anchor, answer.before, answer.after[-1], answer.logs[0].tries)
