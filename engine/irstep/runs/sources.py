"""The sources of steps, behind one interface."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct
from msgspec.structs import replace

from irstep.ir import Module
from irstep.ir.dumps import Series, TextFile
from irstep.pass_options import Options
from irstep.registry import find_format
from irstep.trace import Event, Finding, Source, Trace
from irstep.trace.bisection import check_of
from irstep.trace.replay import replay

if TYPE_CHECKING:
    from irstep.rewrite import Pass, Pipeline


class StepSource(Protocol):
    """Something that takes an IR through passes and steps."""

    def events(self, module: Module) -> Iterator[Event]:
        """Change a module, freshly read from the first IR, event by event. Each is applied before it is yielded."""


class OwnPasses(Struct, frozen=True):
    """Passes that irstep runs itself: built-in ones, or a user's."""

    passes: Sequence[Pass | Pipeline]
    options: Options

    def events(self, module: Module) -> Iterator[Event]:
        from irstep.rewrite import run_passes

        module.require_whole()
        return run_passes(module, self.passes, self.options)


class CompilerRun(Struct, frozen=True):
    """The passes that a real compiler ran, as its dumps show them."""

    series: Series
    indexes: range | None = None
    """The passes to take, if not all."""

    def first_ir(self) -> Source:
        dump, name = self._start()
        return replace(Source.of_dump(find_format(self.series.format).name, dump), after_pass=name)

    def events(self, module: Module) -> Iterator[Event]:
        from irstep.runs.from_dumps import run_events

        series, indexes = self.series, self.indexes
        if indexes is not None:
            series = Series(series.name, series.format, self._start()[0], series.passes[indexes.start : indexes.stop])
        return run_events(series, module, is_a_run=len(self.series.passes) > 1)

    def _start(self) -> tuple[TextFile, str]:
        """The last dump before the passes, and the name of the pass that left it."""
        earlier = reversed(self.series.passes[: self.indexes.start if self.indexes else 0])
        return next(((dumped.after, dumped.name) for dumped in earlier if dumped.after), (self.series.first, ""))


class StoredTrace(Struct, frozen=True):
    """The steps of a finished trace, taken again."""

    trace: Trace
    will_be_checked: bool = False
    """If so, the findings that the checks will make again are left out."""
    will_be_run: Collection[str] = ()
    """The kinds of checks that will run the IRs again, whose stored results are left out too."""

    def first_ir(self) -> Source:
        return self.trace.source

    def events(self, module: Module) -> Iterator[Event]:
        for event in replay(module, self.trace):
            if kind := check_of(event):
                is_recomputed = kind in self.will_be_run
            else:
                is_recomputed = (
                    self.will_be_checked and isinstance(event, Finding) and event.kind not in FINDINGS_OF_THE_RUN
                )
            if not is_recomputed:
                yield event


FINDINGS_OF_THE_RUN = ("unreadable", "compiler", "recording")
"""The kinds of findings that need the dumps, so that checking a stored trace cannot make them again."""


def source_of(
    entry: Series | Trace, will_be_checked: bool = False, will_be_run: Collection[str] = ()
) -> CompilerRun | StoredTrace:
    """The source of steps for one series of an opened input."""
    return StoredTrace(entry, will_be_checked, will_be_run) if isinstance(entry, Trace) else CompilerRun(entry)
