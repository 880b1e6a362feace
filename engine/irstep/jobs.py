"""A request for a trace, as plain data, and the one way that the window, the commands and the API carry it out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from irstep.errors import InputError, IrstepError
from irstep.inputs import as_one_pass, open_input, pick_snapshot, two_irs
from irstep.inputs.streams import copy_pipe, is_pipe
from irstep.ir import Module
from irstep.ir.dumps import Series
from irstep.ir.frozen import freeze
from irstep.numerics.options import NumbersOptions
from irstep.pass_options import Options
from irstep.registry import read
from irstep.runs import CompilerRun, OwnPasses, StepSource, source_of
from irstep.trace import CheckSummary, Cursor, Event, Finding, Source, Trace

_FOUND_EARLIER = "Found by an earlier check, and not by this one: "

Watcher: TypeAlias = Callable[[Cursor, Event], None]
"""A function that is called for each event, with the cursor just after it."""


class Job(Struct, frozen=True, kw_only=True):
    """What to open, and which passes and checks to run on it."""

    path: str
    """A file, directory, log, archive or trace; `-` for standard input."""
    text: str | None = None
    """Text to read in place of the content of `path`, such as pasted text."""
    against: str | None = None
    """A second IR to compare with the first."""
    compares_its_irs: bool = False
    """If the input holds exactly two IRs, take the steps from the first to the second."""
    series: str | None = None
    first_ir: str | None = None
    """The file with the input of a log that lacks it."""
    snapshot: str | None = None
    """Start from this dump of a run."""
    passes: tuple[str, ...] = ()
    rule_files: tuple[str, ...] = ()
    options: Options = Options()
    check: bool = False
    numbers: NumbersOptions | None = None
    """Also run the IRs, and find the first step that changes their results."""
    test_command: tuple[str, ...] = ()
    """Also find the first step after which this command ends with another status."""
    copies: tuple[tuple[str, str], ...] = ()
    """Each pipe among the paths, with the file that holds what was read from it."""
    rerun_traces: tuple[str, ...] = ()
    """Trace files that take the place of the series of their name, because some of its passes were run again."""

    def with_pipes_copied(self, folder: Callable[[], Path]) -> Job:
        """A job that can be carried out again and again, though a pipe can be read only once."""
        pipes = dict.fromkeys(filter(is_pipe, self.files))
        copies = {pipe: str(folder() / f"pipe_{number}") for number, pipe in enumerate(pipes)}
        rule_files = []
        for file in self.rule_files:
            if file in copies:
                copies[file] += ".py"
            rule_files.append(copies.get(file, file))
        for pipe, copy in copies.items():
            copy_pipe(pipe, copy)
        return replace(self, copies=tuple(copies.items()), rule_files=tuple(rule_files)) if copies else self

    @property
    def ir_checks(self) -> list[str]:
        """The kinds of checks that run the IRs, as far as the job asks for them."""
        return ["numbers"] * bool(self.numbers) + ["test"] * bool(self.test_command)

    @property
    def files(self) -> list[str]:
        """What the job reads, which no output may overwrite. Pasted text has a name, but no file."""
        path = self.path if self.text is None else None
        inputs = self.numbers.inputs if self.numbers else None
        return [file for file in (path, self.against, self.first_ir, inputs, *self.rule_files) if file]


class Plan(Struct, frozen=True):
    """A job whose input is found, but neither parsed nor run."""

    job: Job
    source: Source
    series: str = ""
    found: Sequence[Series | Trace] = ()
    """Every series of the input."""
    history: Series | Trace | None = None
    """The compiler's run or the stored trace that the input holds, unless it is a single IR."""
    steps: StepSource | None = None
    """A source of steps that the caller has made. It takes the place of `history` and of the job's passes."""
    will_be_saved: bool = False
    """If so, the trace keeps the nodes of its first IR, which saving would otherwise have to read again."""

    @property
    def all_series(self) -> list[str]:
        return [entry.name for entry in self.found]

    def single_ir(self) -> Source:
        """The job's one IR. Raises `InputError` if the input is a whole run."""
        if self.history is not None:
            raise InputError(self.job.path, 1, "this holds a whole run; pick one of its snapshots with --from NAME")
        return self.source

    def at_snapshot(self, name: str | None) -> Plan:
        """The plan for another snapshot of the same series."""
        return _plan_for(replace(self.job, snapshot=name), self.found[self.all_series.index(self.series)], self.found)

    def of_series(self, name: str) -> Plan:
        """The plan for another series of the same input."""
        return _plan_for(self.job, self.found[self.all_series.index(name)], self.found)

    def of_passes(self, indexes: range) -> Plan:
        """The plan for some consecutive passes of a compiler's run. It starts from the last dump before them."""
        assert isinstance(self.history, Series)
        steps = CompilerRun(self.history, indexes)
        return Plan(self.job, steps.first_ir(), self.series, self.found, self.history, steps)

    def other_traces(self, left_out: Callable[[str], None], watch: Watcher | None = None) -> Iterator[Trace]:
        """The rest of a run's series, unless the job picks one snapshot or runs passes.

        A crash may cut off a series' first dump. `left_out` is then told why, and the others still come.
        """
        if self.job.snapshot is None and not self.job.passes:
            for entry in (entry for entry in self.found if entry.name != self.series):
                try:
                    yield _plan_for(self.job, entry, self.found).finish(watch).trace
                except IrstepError as error:
                    left_out(f"left out the series {entry.name}: {error}")

    def events(self, module: Module) -> Iterator[Event]:
        """Move a module, freshly read from `source`, along the trace. Each event is applied before it is yielded."""
        steps = self.steps or self._step_source()
        events = steps.events(module) if steps else iter(())
        if self.job.check:
            from irstep.analysis.checks import checked

            return checked(module, events)
        return events

    def finish(self, watch: Watcher | None = None) -> Cursor:
        """Carry the job out, and return a cursor at the end of its trace."""
        source, module = self.source, read(self.source)
        if self.will_be_saved and not (source.nodes or source.data):
            source = replace(source, nodes=freeze(module, source.text))
        cursor = Cursor(Trace(source, self.series), module)
        for event in self.events(cursor.module):
            cursor.offset = len(cursor.trace.extend([event]).journal)
            if watch:
                watch(cursor, event)
        return cursor

    def run_irs(self, cursor: Cursor, progress: Callable[[str], None] = lambda _: None) -> list[Finding | CheckSummary]:
        """The results of the checks that run a finished trace's IRs, as far as the job asks for them."""
        events: list[Finding | CheckSummary] = []
        if self.job.numbers:
            from irstep.numerics.check import check_numbers

            events += check_numbers(cursor, self.job.numbers, progress)
            if not any(isinstance(event, Finding) and event.checked for event in events):
                events += self._earlier_differences(self.job.numbers)
        if self.job.test_command:
            from irstep.user_command import check_with_command

            events += check_with_command(cursor, self.job.test_command, progress)
        return events

    def _earlier_differences(self, options: NumbersOptions) -> list[Finding]:
        """A trace's stored findings on numbers, which a check on seeded arguments cannot disprove.

        Arguments or a tolerance of the user's own ask another question, so those replace them.
        """
        asks_anew = options.inputs or options.rtol is not None or options.atol is not None
        if asks_anew or self.job.passes or not isinstance(self.history, Trace):
            return []
        stored = (finding for finding in self.history.findings if finding.kind == "numbers" and finding.checked)
        return [
            replace(finding, message=_FOUND_EARLIER + finding.message.removeprefix(_FOUND_EARLIER))
            for finding in stored
        ]

    def _step_source(self) -> StepSource | None:
        job = self.job
        if job.passes:  # users' rule files are run only now, in the process that takes the steps
            from irstep.passes import find_passes

            return OwnPasses(find_passes(job.passes, job.rule_files, asked_for=job.path), job.options)
        return None if self.history is None else source_of(self.history, job.check, job.ir_checks)


def plan(job: Job) -> Plan:
    """Open the job's input and pick its series."""
    found = open_input(job.path, text=job.text, first_ir=job.first_ir, against=job.against, copies=dict(job.copies))
    if job.compares_its_irs and (pair := two_irs(found)):
        found = [as_one_pass(*pair)]
    rerun = {entry.name: entry for file in job.rerun_traces for entry in open_input(file)}
    found = [rerun.get(entry.name, entry) for entry in found]
    names = [entry.name for entry in found]
    if job.series is not None and job.series not in names:
        raise InputError(job.path, 1, f"no series is called {job.series}; there are: {', '.join(names)}")
    return _plan_for(job, found[0 if job.series is None else names.index(job.series)], found)


def _has_history(entry: Series | Trace) -> bool:
    """Whether there is more to an input than its first IR: passes, or the failure of the recorded command."""
    if isinstance(entry, Trace):
        return bool(entry.passes) or any(finding.kind == "compiler" for finding in entry.findings)
    return bool(entry.passes or entry.failure)


def _plan_for(job: Job, entry: Series | Trace, found: Sequence[Series | Trace]) -> Plan:
    if job.snapshot is not None:
        return Plan(job, pick_snapshot(entry, job.snapshot), entry.name, found, None)
    planned = Plan(job, source_of(entry).first_ir(), entry.name, found, entry if _has_history(entry) else None)
    if job.passes:
        planned.single_ir()
    return planned
