"""Gets the single rewrites of some passes of a finished trace, by running those passes again with the user's tool."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from irstep.errors import IrstepError
from irstep.ir import Module, edits
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.ir.reports import PassReports
from irstep.ir.reruns import PassToRerun, Rerun, Rerunner
from irstep.registry import find_format, read
from irstep.trace import Cursor, Event, Finding, PassEnd, PassRecord, PassStart, Step, Trace
from irstep.trace.renumbering import Renumbering
from irstep.trace.replay import replay


def rerunner_of(trace: Trace) -> Rerunner | None:
    recorder = find_format(trace.source.format).recorder
    return recorder.rerunner if recorder else None


def can_rerun(trace: Trace, record: PassRecord) -> bool:
    """Whether a compiler's pass has observed or shared steps, and its format can run it again."""
    start = record.start
    is_a_pass = start.listed or start.groups[-1:] not in ((), (start.name,))
    shares_steps = start.origin == "recorded" and any(trace.step(number).further_rules for number in record.steps)
    is_coarse = (start.origin == "observed" or shares_steps) and bool(record.steps and record.changed)
    return is_coarse and is_a_pass and rerunner_of(trace) is not None


def rerun_passes(trace: Trace, numbers: Sequence[int], tool: Sequence[str], progress: Callable[[str], None]) -> Trace:
    """A new trace, in which the passes with these indexes have the steps that `tool` reports.

    A pass about which it reports nothing keeps its steps, and its note says why.
    """
    rerunner = rerunner_of(trace)
    assert rerunner is not None
    cursor = Cursor(trace, read(trace.source), len(trace.journal))
    deque(replay(cursor.module, trace), maxlen=0)
    passes = {number: _with_dumps(cursor, trace.passes[number]) for number in sorted(numbers)}
    reruns = rerunner.rerun(tool, list(passes.values()), [record.name for record in trace.passes], progress)
    cursor.seek(0)
    splicer = _Splicer(cursor, progress)
    found = {rerun.number: rerun for rerun in reruns}
    for event in trace.events:
        if isinstance(event, PassStart) and (rerun := found.get(len(splicer.trace.passes))):
            splicer.start_again(event, passes[rerun.number], rerun, rerunner)
        else:
            splicer.copy(event)
    return splicer.trace


def _with_dumps(cursor: Cursor, record: PassRecord) -> PassToRerun:
    def dump(offset: int) -> TextFile:
        cursor.seek_offset(offset)
        text = cursor.module.format.text(cursor.module)
        return TextFile(record.start.snapshot, cursor.trace.source.file, lambda: text)

    start = record.start
    before = dump(cursor.trace.passes[record.index - 1].end_offset if record.index else 0)
    return PassToRerun(record.index, start.name, start.options, start.target, before, dump(record.end_offset))


class _Splicer:
    """Builds the new trace on a module of its own. Steps that are kept get that module's ids."""

    def __init__(self, old: Cursor, progress: Callable[[str], None]) -> None:
        self._old, self._progress = old, progress
        self._module: Module = read(old.trace.source)
        self.trace = Trace(old.trace.source, old.trace.name)
        self._ids = Renumbering(self._module)
        self._old_steps = 0
        self._is_skipping = False
        """Whether the old events are those of a pass that has new steps."""

    def start_again(self, start: PassStart, dumps: PassToRerun, rerun: Rerun, rerunner: Rerunner) -> None:
        if not rerun.data:
            self.copy(replace(start, note=rerun.note or start.note))
            return
        self._progress(f"Comparing the rewrites of {start.name}")
        reports = rerunner.reports(rerun.data)
        *events, end = self._new_events(start, dumps, reports)
        assert isinstance(end, PassEnd)
        self._old.seek_end(self._old.trace.passes[dumps.number])
        self.trace.extend([*events, replace(end, settle=end.settle + self._ids.pair_with(self._old.module))])
        self._is_skipping = True

    def copy(self, event: Event) -> None:
        self._old_steps += isinstance(event, Step)
        if isinstance(event, Finding):
            if not self._is_skipping:
                self.trace.extend([self._ids.finding(event, len(self.trace.steps) - self._old_steps)])
        elif self._is_skipping:
            self._is_skipping = not isinstance(event, PassEnd)
        else:
            if isinstance(event, Step):
                event = self._ids.step(event)
                edits.apply(self._module, event.edits)
            elif isinstance(event, PassEnd):
                event = self._ids.pass_end(event, len(self.trace.steps) - self._old_steps)
                edits.apply(self._module, event.settle)
            self.trace.extend([event])

    def _new_events(self, start: PassStart, dumps: PassToRerun, reports: PassReports) -> Iterator[Event]:
        from irstep.runs.from_dumps import run_events

        dumped = DumpedPass(start.name, dumps.after, target=start.target, reports=reports)
        earlier = len(self.trace.steps)
        for event in run_events(Series("", self.trace.source.format, dumps.before, [dumped]), self._module):
            if isinstance(event, PassStart):
                yield replace(start, origin=event.origin, rules=event.rules, note=event.note)
            elif isinstance(event, PassEnd):
                old = self._old.trace.passes[dumps.number].end or event
                refusals = [replace(refusal, step=refusal.step + earlier) for refusal in event.refusals]
                yield replace(event, refusals=refusals, caveat=old.caveat, approximate=old.approximate)
            elif isinstance(event, Finding):
                raise IrstepError(event.message)
            else:
                yield event
