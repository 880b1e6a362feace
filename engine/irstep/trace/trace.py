"""An IR, and the passes and steps that change it."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from irstep.errors import InputError
from irstep.ir.edits import Edit
from irstep.trace.events import Change, CheckSummary, Event, Finding, PassEnd, PassStart, RuleInfo, Source, Step

_NAMES_LISTED = 8


class PassRecord(Struct, eq=False):
    """One run of one pass."""

    index: int
    start: PassStart
    steps: range
    """The numbers of its steps."""
    end: PassEnd | None = None
    """None while the pass is still running."""
    end_offset: int = 0
    """The number of journal entries up to its end."""

    @property
    def name(self) -> str:
        return self.start.name

    @property
    def changed(self) -> bool | None:
        return self.end.changed if self.end else None


class Trace:
    """An IR with the passes and steps that change it. It grows while events stream in.

    Steps count from 1, across passes; step 0 is the input.
    """

    def __init__(self, source: Source, name: str = "") -> None:
        self.source = source
        self.name = name
        """The series, in a real run."""
        self.events: list[Event] = []
        self.passes: list[PassRecord] = []
        self.steps: list[Step] = []
        self.findings: list[Finding] = []
        self.summaries: list[CheckSummary] = []
        self.journal: list[list[Edit]] = []
        """The edits of each step and of each pass's end, in order."""
        self.indexes: dict[type, Any] = {}
        """Search and history indexes by class. A trace only grows, so they catch up and are never stale."""
        self.offsets = [0]
        """For each step number, the number of journal entries up to and including that step."""
        self._changes: dict[int, Change] = {}

    def extend(self, events: Iterable[Event]) -> Trace:
        for event in events:
            self.events.append(event)
            if isinstance(event, Step):
                record = self.passes[-1]
                self.steps.append(event)
                self.journal.append(event.edits)
                self.offsets.append(len(self.journal))
                record.steps = range(record.steps.start, len(self.offsets))
            elif isinstance(event, PassStart):
                following = len(self.steps) + 1
                self.passes.append(PassRecord(len(self.passes), event, range(following, following)))
            elif isinstance(event, PassEnd):
                self.journal.append(event.settle)
                self.passes[-1].end = event
                self.passes[-1].end_offset = len(self.journal)
            elif isinstance(event, CheckSummary):
                self.summaries.append(event)
            else:
                self.findings.append(event)
        return self

    @property
    def omissions(self) -> list[str]:
        """What the recording behind this trace lacks."""
        return [finding.message for finding in self.findings if finding.kind == "recording"]

    def step(self, number: int) -> Step:
        if not 1 <= number <= len(self.steps):
            raise IndexError(f"there is no step {number}: the trace has {len(self.steps)}")
        return self.steps[number - 1]

    def change(self, number: int) -> Change:
        """The `change` of a step, cached, since many parts of a window ask for it. Do not edit its lists."""
        if number not in self._changes:
            self._changes[number] = self.step(number).change
        return self._changes[number]

    def pass_of(self, number: int) -> PassRecord:
        """The pass that took a step."""
        return self.passes[bisect_left(self.passes, number + 1, key=lambda record: record.steps.stop)]

    def find_pass(self, name: str) -> PassRecord:
        """The first run of a pass that changed something, or else its first run. `NAME#2` is its second run.

        The name of the dump after a pass finds that pass too. Raises `InputError` if there is none.
        """
        names = [(record.name, record.start.snapshot) for record in self.passes]
        runs = [self.passes[index] for index in passes_named(name, names, self.source.file)]
        return next((record for record in runs if record.steps), runs[0])

    def span_of(self, record: PassRecord) -> tuple[int, int]:
        """The journal offsets before and after a pass; for one that is still running, as far as it has come."""
        start = self.passes[record.index - 1].end_offset if record.index else 0
        return start, record.end_offset if record.end else len(self.journal)

    def rule_of(self, number: int) -> RuleInfo:
        """The rule of a step. If its pass does not describe the rule, this has only a name and a title."""
        name = self.step(number).rule
        known = (rule for rule in self.pass_of(number).start.rules if rule.name == name)
        return next(known, None) or RuleInfo(name, name.replace("_", " ").capitalize(), "")


def passes_named(name: str, passes: Sequence[tuple[str, str]], file: str) -> list[int]:
    """The indexes of the passes that `Trace.find_pass` chooses from. Each is given by its name and its dump's."""
    stem, _, number = name.rpartition("#")
    wanted = stem if number.isdecimal() else name
    runs = [index for index, (own, _) in enumerate(passes) if own == wanted]
    runs = runs or [index for index, (_, dump) in enumerate(passes) if wanted and dump == wanted]
    if runs and wanted == name:
        return runs
    if runs and 1 <= int(number) <= len(runs):
        return [runs[int(number) - 1]]
    from difflib import get_close_matches

    names = list(dict.fromkeys(own for own, _ in passes))
    near = ", ".join(get_close_matches(wanted, names) or names[:_NAMES_LISTED])
    hint = f"the last is {wanted}#{len(runs)}" if runs else f"try {near}" if near else "give a run, or -p"
    raise InputError(file, 1, f"there is no pass {name}: {hint}")
