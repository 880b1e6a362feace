"""Running a compiler's passes again from their dumps, to learn their single rewrites."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from irstep.errors import InputError
from irstep.ir.reports import PassReports, Report, UnreadableReportsError

if TYPE_CHECKING:
    from irstep.ir.dumps import Series, TextFile
    from irstep.ir.nodes import Operation
    from irstep.ir.rewriter import Rewriter

RERUNS_FILE = "irstep-reruns.json"
"""The file beside a recorded log that holds its `StoredReruns`."""


class PassToRerun(NamedTuple):
    """One run of a pass, with the whole IR on either side."""

    number: int
    """Its index among the passes of its series."""
    name: str
    options: str
    target: str
    before: TextFile
    after: TextFile
    is_nested: bool = False
    """Whether the pass is known to have run on an inner op, even if that has no name."""


class Rerun(Struct, frozen=True, omit_defaults=True):
    """What running one pass again has shown."""

    number: int
    options: str = ""
    """The pass options that it was run with."""
    data: str = ""
    """The compiler's reports, in the form that `Rerunner.reports` reads."""
    note: str = ""
    """If there is no data, a sentence that says why."""


class StoredReruns(Struct):
    """The results of all reruns of one log, as a recording stores them."""

    tool: list[str]
    """The command that ran the passes. irstep offers it to the user, and never starts it unasked."""
    series: list[list[Rerun]]
    """The reruns for each series of the log."""


NO_PATTERNS = "This pass uses no patterns that the compiler reports, so its steps are observed."
"""The note of a rerun after which another would show no more."""


class Rerunner(ABC):
    """Runs single passes with the user's own tool. Set an instance as `Recorder.rerunner`."""

    example_tool = ""
    """A command to show where the user is asked for the tool."""

    @abstractmethod
    def rerun(
        self, tool: Sequence[str], passes: Sequence[PassToRerun], others: Sequence[str], progress: Callable[[str], None]
    ) -> list[Rerun]:
        """A result for each pass. `others` names all passes of the run. Raises `IrstepError` if the tool is unfit."""

    @abstractmethod
    def reports(self, data: str) -> PassReports:
        """The reports in a `Rerun.data`. This starts no program."""

    def attach(self, series: Series, reruns: Iterable[Rerun]) -> Series:
        """The series, with each rerun as the reports of its pass. A mere note does not replace other reports."""
        passes = list(series.passes)
        for rerun in (rerun for rerun in reruns if 0 <= rerun.number < len(passes)):
            dumped = passes[rerun.number]
            reports = self.reports(rerun.data) if rerun.data else dumped.reports
            reports = reports or (_NoReports(rerun.note) if rerun.note else None)
            passes[rerun.number] = replace(dumped, reports=reports, options=rerun.options)
        return replace(series, passes=passes)


def changing_passes(series: Series) -> Iterator[PassToRerun]:
    """The passes whose two dumps are known and differ, apart from those that only run other passes."""
    before: TextFile | None = series.first
    groups: tuple[str, ...] = ()
    for number, dumped in enumerate(series.passes):
        after, change = dumped.after, dumped.excerpt
        runs_others = groups[: len(dumped.groups) + 1] == (*dumped.groups, dumped.name)
        is_a_pass = (dumped.listed or dumped.groups[-1:] not in ((), (dumped.name,))) and not runs_others
        if before and after and is_a_pass and dumped.before_known and not dumped.diagnostic:
            try:
                differs = change.old != change.new if change else before.read() != after.read()
            except InputError:
                differs = False
            if differs:
                yield PassToRerun(number, dumped.name, dumped.options, dumped.target, before, after, bool(change))
        before, groups = after, dumped.groups


class _NoReports(PassReports):
    def __init__(self, reason: str) -> None:
        self._reason = reason

    def read(self, rewriter: Rewriter, before: Operation, after: Operation) -> Iterable[Report]:
        raise UnreadableReportsError(self._reason)
