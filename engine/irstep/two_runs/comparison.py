"""Compares one series of each of two runs, pass by pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from irstep.compare import difference, difference_events
from irstep.errors import InputError
from irstep.registry import find_format, read
from irstep.trace import Cursor, Trace
from irstep.two_runs.alignment import align, out_of_step
from irstep.two_runs.rewrites import RewriteCount, differing_rewrites
from irstep.two_runs.run import INPUT, Run, RunPass, same_text


class PassVerdict(Enum):
    """How two runs compare after a pair of passes."""

    SAME = "same"
    """The IRs after it have the same structure."""
    DIFFERS = "differs"
    """The passes did different things."""
    INHERITED = "inherited"
    """The IRs differed before it and still do, but the passes had the same effect on the numbers of ops."""
    UNKNOWN = "unknown"
    """An IR is missing or cannot be read, or the runs take their functions in different orders here."""


@dataclass(frozen=True)
class PassPair:
    """A pass of the first run with its partner in the second. Either may be None; for the inputs, both are."""

    number: int
    """Its place among the pairs. The inputs are 0."""
    passes: tuple[RunPass | None, RunPass | None]
    positions: tuple[int, int]
    """The index of each run's latest pass; -1 before its first."""

    @property
    def names(self) -> tuple[str | None, str | None]:
        ours, theirs = self.passes
        return ours.name if ours else None, theirs.name if theirs else None

    @property
    def indices(self) -> tuple[int | None, int | None]:
        """The index of the pass in each run that has it."""
        return self.positions[0] if self.passes[0] else None, self.positions[1] if self.passes[1] else None

    @property
    def title(self) -> str:
        names = (f"{one.name} {one.target}".strip() for one in self.passes if one)
        return " / ".join(dict.fromkeys(names)) or "Inputs"

    @property
    def only_in(self) -> str:
        """`A` or `B` if only that run has the pass; else empty."""
        ours, theirs = self.passes
        return "A" if ours and not theirs else "B" if theirs and not ours else ""

    @property
    def is_listed(self) -> bool:
        """False for what happened between two passes, which is worth showing only if it differs."""
        return not self.number or any(one.is_listed for one in self.passes if one)

    def notes(self) -> list[str]:
        """Sentences on how the two passes themselves differ: in their options, or in that one failed."""
        ours, theirs = self.passes
        notes = [
            f"It failed in {letter}." for letter, one in zip("AB", self.passes, strict=True) if one and one.has_failed
        ]
        if ours and theirs and ours.options and theirs.options:
            here, there = ours.options.split(), theirs.options.split()
            for letter, own, other in (("A", here, there), ("B", there, here)):
                if extra := [option for option in own if option not in other]:
                    notes.append(f"{letter} has {' '.join(extra)}.")
        return notes


class _PassSummary(NamedTuple):
    """What a pass did, in terms that do not depend on names, shapes and types."""

    changed: bool
    net: dict[str, int]
    """By operator, how many ops it added or removed."""

    @property
    def kind(self) -> tuple[bool, dict[str, bool]]:
        return self.changed, {name: count > 0 for name, count in self.net.items()}


class RunComparison:
    """The aligned passes of two runs. A pair is judged when it, or a later one, is first asked for."""

    def __init__(self, a: Run, b: Run, progress: Callable[[str], None] = lambda _: None) -> None:
        if a.first.format != b.first.format:
            titles = [find_format(run.first.format).title for run in (b, a)]
            raise InputError(b.first.file, 1, f"this is {titles[0]}, but {a.first.file} is {titles[1]}")
        self.runs = a, b
        self.pairs = [PassPair(0, (None, None), (INPUT, INPUT))]
        """The inputs, and then the passes."""
        aligned = align(a, b)
        self._out_of_step = [False, *out_of_step(a, b, aligned)]
        for i, j in aligned:
            last_i, last_j = self.pairs[-1].positions
            passes = None if i is None else a.passes[i], None if j is None else b.passes[j]
            self.pairs.append(
                PassPair(len(self.pairs), passes, (last_i if i is None else i, last_j if j is None else j))
            )
        self.verdicts: list[PassVerdict] = []
        """Those of the pairs that have been judged so far."""
        self.is_approximate = False
        """Whether IRs that were judged the same may differ in data that their texts leave out."""
        self._progress = progress
        # Two runs that both lack their input start from the same parts, so those can be compared.
        self._first_whole = [run.first_whole_ir() if a.has_ir(INPUT) or b.has_ir(INPUT) else INPUT for run in (a, b)]
        self._texts_were_equal = self._differed = False

    def verdict(self, pair: PassPair) -> PassVerdict:
        for earlier in self.pairs[len(self.verdicts) : pair.number + 1]:
            self._progress(earlier.title)
            try:
                verdict = self._judge(earlier)
            except InputError:
                verdict, self._texts_were_equal = PassVerdict.UNKNOWN, False
            if verdict is not PassVerdict.UNKNOWN:
                self._differed = verdict is not PassVerdict.SAME
            self.verdicts.append(verdict)
        return self.verdicts[pair.number]

    @property
    def inputs_differ(self) -> bool | None:
        """Whether the two runs start from different IRs; None if a run lacks its input."""
        return {PassVerdict.SAME: False, PassVerdict.UNKNOWN: None}.get(self.verdict(self.pairs[0]), True)

    def differences(self) -> Iterator[PassPair]:
        """The passes that did different things, in order."""
        return (pair for pair in self.pairs[1:] if self.verdict(pair) is PassVerdict.DIFFERS)

    @cached_property
    def first_difference(self) -> PassPair | None:
        return next(self.differences(), None)

    @cached_property
    def results_differ(self) -> bool | None:
        """Whether the last IRs differ; None if one is missing."""
        last = self.pairs[-1]
        try:
            return not self._are_same(last) if self.has_irs(last) else None
        except InputError:
            return None

    @property
    def same(self) -> bool:
        """Whether the runs were compared somewhere, and differ nowhere."""
        return not self.inputs_differ and self.first_difference is None and PassVerdict.SAME in self.verdicts

    def has_irs(self, pair: PassPair) -> bool:
        return all(run.has_ir(at) for run, at in self._places(pair))

    def rewrites(self, pair: PassPair) -> list[RewriteCount]:
        """The rules that fired in only one of the two passes, or more often in one."""
        return differing_rewrites(self.runs[0], pair.indices[0], self.runs[1], pair.indices[1])

    def side_by_side(self, pair: PassPair) -> Cursor:
        """A trace whose one pass leads from the first run's IR after a pair to the second's, with a cursor at its end.

        Raises `InputError` if an IR is missing or cannot be read.
        """
        for run, at in self._places(pair):
            if not run.has_ir(at):
                what = "its input" if at == INPUT else f"the IR after {run.passes[at].name}"
                raise InputError(run.first.file, 1, f"the run lacks {what}")
        (a, at), (b, other_at) = self._places(pair)
        module = read(source := a.source(at))
        module.require_whole()
        trace = Trace(source).extend(difference_events(module, b.module(other_at)))
        return Cursor(trace, module, len(trace.journal))

    def sentence(self) -> str:
        """Says where the runs, called A and B, first differ."""
        first = self.first_difference
        if first is None and self.inputs_differ:
            return "The inputs differ, but no pass was found to do different things."
        if first is None:
            unknown = self.verdicts[1:].count(PassVerdict.UNKNOWN)
            if not self.same:
                return "The runs could not be compared, since their IRs are missing."
            caveat = " Data that the dumps leave out was not compared." * self.is_approximate
            if unknown:
                return f"The runs are the same, except that {unknown:,} of the passes could not be compared.{caveat}"
            return f"The runs are the same after every pass.{caveat}"
        if self._out_of_step[first.number - 1]:
            return (
                f"The runs first differ at {first.title}, or in the passes just before it, "
                "where they take their functions in different orders."
            )
        where = first.title + f", which only {first.only_in} has" * bool(first.only_in)
        if self.inputs_differ:
            return f"The inputs already differ. The runs first do different things at {where}."
        if PassVerdict.SAME not in self.verdicts[: first.number]:
            return f"The first IRs that both runs have already differ, after {where}. So may the inputs."
        if self.verdicts[first.number - 1] is PassVerdict.UNKNOWN:
            return f"The runs first differ at {where}, or in the passes just before it, whose IRs are missing."
        return f"The runs first differ at {where}."

    def _places(self, pair: PassPair) -> Iterator[tuple[Run, int]]:
        return zip(self.runs, pair.positions, strict=True)

    def _judge(self, pair: PassPair) -> PassVerdict:
        texts_were_equal, self._texts_were_equal = self._texts_were_equal, False
        if len({bool(one and one.has_failed) for one in pair.passes}) > 1:
            return PassVerdict.DIFFERS
        is_partial = any(at < whole for at, whole in zip(pair.positions, self._first_whole, strict=True))
        if is_partial or not self.has_irs(pair) or self._out_of_step[pair.number]:
            return PassVerdict.UNKNOWN
        (a, at), (b, other_at) = self._places(pair)
        if (texts_were_equal and self._make_same_edit(pair)) or same_text(a.source(at), b.source(other_at)):
            self._texts_were_equal = True
            return PassVerdict.SAME
        follows_known = bool(self.verdicts) and self.verdicts[-1] is not PassVerdict.UNKNOWN
        ran = [(run, index) for run, index in zip(self.runs, pair.indices, strict=True) if index is not None]
        if follows_known and all(run.keeps_text(index) for run, index in ran):
            return PassVerdict.INHERITED if self._differed else PassVerdict.SAME
        if self._are_same(pair):
            return PassVerdict.SAME
        if not self._differed:
            return PassVerdict.DIFFERS
        if not all(run.has_ir(index - 1) for run, index in ran):
            return PassVerdict.UNKNOWN
        return PassVerdict.DIFFERS if self._effects_differ(pair) else PassVerdict.INHERITED

    def _make_same_edit(self, pair: PassPair) -> bool:
        """Whether both passes are known to make the same edit to the text, without putting that text together."""
        index, other_index = pair.indices
        if index is None or other_index is None:
            return False
        ours, theirs = self.runs[0].excerpt(index), self.runs[1].excerpt(other_index)
        if ours is None or theirs is None:
            return False
        return (ours.symbol, ours.number, ours.old, ours.new) == (theirs.symbol, theirs.number, theirs.old, theirs.new)

    def _are_same(self, pair: PassPair) -> bool:
        (a, at), (b, other_at) = self._places(pair)
        if same_text(a.source(at), b.source(other_at)):
            return True
        if self._differed and a.operators(at) != b.operators(other_at):
            return False
        found = difference(a.module(at), b.module(other_at))
        self.is_approximate |= found.same and found.approximate
        return found.same

    def _effects_differ(self, pair: PassPair) -> bool:
        """Whether passes did different things to IRs that already differed.

        A larger model gives a pass more to do, so amounts count only if both had equally many ops to work on.
        """
        ours, theirs = map(_effect, self.runs, pair.indices)
        if ours.kind != theirs.kind:
            return True
        if ours.net == theirs.net:
            return False
        before, other_before = (run.operators(at - 1) for run, at in self._places(pair))
        consumed = [name for name, count in ours.net.items() if count < 0]
        return all(before[name] == other_before[name] for name in ours.net) if consumed else before == other_before


def _effect(run: Run, index: int | None) -> _PassSummary:
    if index is None or not run.changes_structure(index):
        return _PassSummary(False, {})
    net = Counter(run.operators(index))
    net.subtract(run.operators(index - 1))
    return _PassSummary(True, {name: count for name, count in net.items() if count})
