"""Reads the logs of a recording, each as the series of one graph."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from irstep.errors import InputError
from irstep.formats.fx.recording.hooks.graph_log import SUFFIX
from irstep.formats.fx.reports import events
from irstep.formats.fx.reports.fusions import FusionReports
from irstep.formats.fx.reports.patterns import PatternReports, RewriteTo
from irstep.formats.fx.reports.texts import GraphTexts
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.ir.reports import ListedReports, PassReports, Rewrite

_BETWEEN_PASSES = "between passes"
_WITHOUT_PATTERN = "The pass changed this without a pattern."
_UNFINISHED = "The program ended during this pass."


def recorded_series(files: Sequence[TextFile]) -> list[Series]:
    """A series for each graph. The one that patterns changed most often comes first, and else the largest."""
    readers = [_LogReader(file) for file in files if file.name.endswith(SUFFIX)]
    readers.sort(key=lambda reader: (-reader.rewrites, reader.kind == "pre_grad", -reader.size))
    return [reader.series for reader in readers]


class _LogReader:
    def __init__(self, log: TextFile) -> None:
        found, cut_off = events.read_events(log)
        if not found or not isinstance(found[0], events.GraphEvent):
            raise InputError(log.file, 1, "the log does not start with a graph")
        self._log = log
        self._name = log.name.rpartition("/")[2].removesuffix(SUFFIX)
        self._texts = GraphTexts(found[0].sizes)
        self._state = self._texts.add(found[0].nodes)
        self._passes: list[DumpedPass] = []
        self._remarks: Mapping[str, str] = {}
        self._dumps = 0
        self.kind, self.size = found[0].kind, len(found[0].nodes)
        self.rewrites = sum(isinstance(event, events.AppliedEvent) for event in found)
        self.series = Series(self._name, "fx", self._dump("input"), self._passes, cut_off)
        for types in (event.types for event in found if isinstance(event, events.TypesEvent)):
            for path, name, type in types:
                self._texts.late_types.setdefault((path, name), type)
        self._read(iter(found[1:]))

    def _dump(self, title: str) -> TextFile:
        name = f"{self._name}.{self._dumps:03}_{title.replace(' ', '_')}.py"
        self._dumps += 1
        return self._text(name)

    def _text(self, name: str) -> TextFile:
        return TextFile(name, f"{self._log.file}/{name}", partial(self._texts.text, self._state, self._remarks))

    def _read(self, remaining: Iterable[events.Event]) -> None:
        groups: tuple[str, ...] = ()
        for event in remaining:
            if isinstance(
                event, events.ChangeEvent | events.AppliedEvent
            ):  # the latter if the hook on its pass has failed
                self._state = self._texts.add(event.nodes)
                self._passes.append(DumpedPass(_BETWEEN_PASSES, self._dump(_BETWEEN_PASSES), groups, listed=False))
            elif isinstance(event, events.StartEvent):
                groups, state = (event.phase,) if event.phase else (), self._state
                reports, error = self._read_pass(remaining)
                # A pass that failed still shows what it had done by then.
                after = None if error and self._state == state else self._dump(event.name)
                if after and self._state != state and reports is None:
                    reports = self._as_one_step(event.name, state, after)
                self._passes.append(
                    DumpedPass(event.name, after, groups, target=event.target, diagnostic=error, reports=reports)
                )

    def _as_one_step(self, name: str, earlier: int, after: TextFile) -> PassReports | None:
        """One observed step for a pass whose comparison would show nothing, or one small change at very many places."""
        if self._texts.only_reorders(earlier, self._state):
            rule, note = "move", "The nodes are put in another order."
        elif name == "view_to_reshape":
            rule, note = "replace", "Each view becomes a reshape, which also works on other strides."
        else:
            return None
        return ListedReports([Rewrite(rule, after=after, is_inferred=True, note=note)])

    def _read_pass(self, remaining: Iterable[events.Event]) -> tuple[PassReports | None, str]:
        """The reports up to the end of a pass, and its error if it failed."""
        patterns, fusions, is_ahead, error = PatternReports(self._texts), None, False, _UNFINISHED
        for event in remaining:
            if isinstance(event, events.EndEvent):
                error = event.error
                break
            if isinstance(event, events.ChangeEvent):
                self._state, is_ahead, patterns.explain_all = self._texts.add(event.nodes), True, False
            elif isinstance(event, events.MissesEvent):
                patterns.reports.append(event)
            elif isinstance(event, events.AppliedEvent):
                name = f"{self._name}.{event.rule}.py"
                if is_ahead:
                    change = Rewrite("change", after=self._text(name), is_inferred=True, remark=_WITHOUT_PATTERN)
                    patterns.reports.append(RewriteTo(change, self._state))
                self._state, is_ahead = self._texts.add(event.nodes), False
                root, *others = event.matched or [""]
                rewrite = Rewrite(event.rule, root, others, after=self._text(name), source=event.source)
                patterns.reports.append(RewriteTo(rewrite, self._state))
            elif isinstance(event, events.FusionsEvent):
                fusions = FusionReports(event, self._remarks)
                self._remarks = fusions.remarks()
        return fusions or (patterns if patterns.reports else None), error
