"""A request for a trace, as plain data, and the one way that the window, the commands and the API carry it out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from irstep.errors import InputError, IrstepError
from irstep.formats import collector_paused, find_format, read
from irstep.inputs import open_input, pick_snapshot
from irstep.ir import Module, edits
from irstep.ir.dumps import Series
from irstep.passes import find_passes
from irstep.rewrite import Options, run_passes
from irstep.trace import Cursor, Event, Finding, PassEnd, Source, Step, Trace


class Job(Struct, frozen=True, kw_only=True):
    path: str
    """A file, directory, log, archive or trace; `-` for standard input."""
    text: str | None = None
    """Stands in for the content of `path`, as pasted text does."""
    against: str | None = None
    """A second IR to compare with the first."""
    series: str | None = None
    first_ir: str | None = None
    """The file with the input of a log that lacks it."""
    snapshot: str | None = None
    """Start from this dump of a run."""
    passes: tuple[str, ...] = ()
    rule_files: tuple[str, ...] = ()
    options: Options = Options()
    check: bool = False


@dataclass(frozen=True)
class Plan:
    """A job whose input is found, but neither parsed nor run."""

    job: Job
    source: Source
    series: str
    all_series: list[str]
    history: Series | Trace | None
    """The real run or stored trace that gives the steps, unless passes do."""

    def events(self, module: Module) -> Iterator[Event]:
        """Move a module, freshly read from `source`, along the trace. It stands just after each event."""
        events = self._unchecked_events(module)
        if self.job.check:
            from irstep.analysis.checks import checked

            return checked(module, events)
        return events

    def finish(self, module: Module | None = None) -> Cursor:
        """Carry the job out, and stand at the end of its trace."""
        module = module or read(self.source)
        with collector_paused():
            trace = Trace(self.source, self.series).extend(self.events(module))
        return Cursor(trace, module, len(trace.journal))

    def _unchecked_events(self, module: Module) -> Iterator[Event]:
        job = self.job
        if job.passes:
            module.require_whole()
            try:
                passes = find_passes(job.passes, job.rule_files)
            except InputError:
                raise
            except IrstepError as error:
                raise InputError(job.path, 1, str(error)) from error
            return run_passes(module, passes, job.options)
        if isinstance(self.history, Trace) and self.source.stored_in:
            from irstep.trace.verify import verified

            events = verified(module, self.history.events, self.source.stored_in)
            return (event for event in events if not (job.check and isinstance(event, Finding)))
        if isinstance(self.history, Trace):
            return _replay(self.history, module, with_findings=not job.check)
        if self.history is not None:
            from irstep.runs import observe

            return observe(self.history, module)
        return iter(())


def plan(job: Job) -> Plan:
    found = open_input(job.path, text=job.text, first_ir=job.first_ir, against=job.against)
    names = [entry.name for entry in found]
    if job.series is not None and job.series not in names:
        raise InputError(job.path, 1, f"no series is called {job.series}; there are: {', '.join(names)}")
    entry = found[0 if job.series is None else names.index(job.series)]
    if job.snapshot is not None:
        return Plan(job, pick_snapshot(entry, job.snapshot), entry.name, names, None)
    if isinstance(entry, Trace):
        source, has_steps = entry.source, bool(entry.passes)
    else:
        format, first = find_format(entry.format), entry.first
        source, has_steps = Source(format.name, first.file, first.read(), first.first_line), bool(entry.passes)
    if has_steps and job.passes:
        raise InputError(job.path, 1, "passes run on a single IR; pick one of this run's snapshots with --from NAME")
    return Plan(job, source, entry.name, names, entry if has_steps else None)


def _replay(trace: Trace, module: Module, with_findings: bool) -> Iterator[Event]:
    for event in trace.events:
        if isinstance(event, Step):
            edits.apply(module, event.edits)
        elif isinstance(event, PassEnd):
            edits.apply(module, event.settle)
        elif isinstance(event, Finding) and not with_findings:
            continue
        yield event
