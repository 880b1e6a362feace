"""One series of a run, as a list of passes whose IRs and steps are read only when they are asked for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from irstep.compare import difference
from irstep.compare.summary import count_operators
from irstep.errors import InputError
from irstep.ir import Module
from irstep.ir.dumps import Excerpt, Series, TextFile
from irstep.jobs import Plan
from irstep.registry import read
from irstep.runs import observe
from irstep.trace import Cursor, PassRecord, Source, Trace

INPUT = -1
"""The position of the input. The IR after a pass has that pass's index as its position."""

_CACHED_IRS = 3


class RunPass(NamedTuple):
    """One pass of a run."""

    name: str
    target: str
    """The function that a nested pass ran on."""
    groups: tuple[str, ...]
    options: str
    has_failed: bool
    is_listed: bool
    """False for what happened between two passes."""


class Run(ABC):
    """The passes of one series, and the IR at each position."""

    def __init__(self, first: Source, passes: list[RunPass]) -> None:
        self.first, self.passes = first, passes
        self.source = lru_cache(_CACHED_IRS)(self._source)
        self.module = lru_cache(_CACHED_IRS)(self._module)
        self.operators = lru_cache(_CACHED_IRS)(self._operators)

    @abstractmethod
    def has_ir(self, position: int) -> bool:
        """Whether the run holds the IR at a position."""

    @abstractmethod
    def _source(self, position: int) -> Source: ...

    @abstractmethod
    def steps(self, index: int) -> tuple[Cursor, PassRecord]:
        """A trace that holds the steps of a pass, and that pass in it."""

    def excerpt(self, index: int) -> Excerpt | None:
        """The one function in which the IR after a pass may differ from the IR before it, if that is known."""
        return None

    def first_whole_ir(self) -> int:
        """The first position with the whole IR. Without its input, a run may start with only some functions."""
        if self.has_ir(INPUT):
            return INPUT
        firsts = {one.target: index for index, one in reversed(list(enumerate(self.passes)))}
        return firsts.get("", max(firsts.values(), default=INPUT))

    def keeps_text(self, index: int) -> bool:
        """Whether a pass is known to have left the text as it was."""
        if excerpt := self.excerpt(index):
            return excerpt.old == excerpt.new
        return self.has_ir(index - 1) and self.has_ir(index) and same_text(self.source(index - 1), self.source(index))

    def changes_structure(self, index: int) -> bool:
        """Whether a pass changed more than names and comments. The IRs before and after it must be there."""
        if self.keeps_text(index):
            return False
        if self.operators(index - 1) != self.operators(index):
            return True
        return not difference(self.module(index - 1), self.module(index)).same

    def _module(self, position: int) -> Module:
        source = self.source(position)
        if not (source.data or source.text.strip()):
            raise InputError(source.file, source.first_line, "the dump is empty")
        module = read(source)
        module.require_whole()
        return module

    def _operators(self, position: int) -> Counter[str]:
        module = self.module(position)
        return count_operators(module.format.counted(module))


class DumpedRun(Run):
    """A compiler's dumps. Only the passes whose steps are asked for are traced."""

    def __init__(self, series: Series, first: Source) -> None:
        passes = [RunPass(p.name, p.target, p.groups, p.options, bool(p.diagnostic), p.listed) for p in series.passes]
        super().__init__(first, passes)
        self._series = series

    def has_ir(self, position: int) -> bool:
        passes = self._series.passes
        return (not passes or passes[0].before_known) if position == INPUT else passes[position].after is not None

    def excerpt(self, index: int) -> Excerpt | None:
        excerpt = self._series.passes[index].excerpt
        return excerpt if excerpt and excerpt.earlier is self._dump(index - 1) else None

    def steps(self, index: int) -> tuple[Cursor, PassRecord]:
        start = next(position for position in range(index - 1, INPUT - 1, -1) if self._dump(position))
        first, passes = self._dump(start), self._series.passes[start + 1 : index + 1]
        assert first is not None
        module = read(source := self.source(start))
        trace = Trace(source).extend(observe(replace(self._series, first=first, passes=passes), module))
        return Cursor(trace, module, len(trace.journal)), trace.passes[-1]

    def _dump(self, position: int) -> TextFile | None:
        return self._series.first if position == INPUT else self._series.passes[position].after

    def _source(self, position: int) -> Source:
        dump = self._dump(position)
        assert dump is not None
        return self.first if position == INPUT else Source.of_dump(self.first.format, dump)


class TracedRun(Run):
    """A stored trace, or irstep's own passes."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._records = [record for record in cursor.trace.passes if record.end]
        super().__init__(cursor.trace.source, list(map(_traced_pass, self._records)))

    def has_ir(self, position: int) -> bool:
        if position == INPUT:
            return not self._records or self._records[0].changed is not None or not self.has_ir(0)
        record = self._records[position]
        return record.changed is not None or bool(record.steps or record.start.snapshot)

    def keeps_text(self, index: int) -> bool:
        start, stop = self._cursor.trace.span_of(self._records[index])
        return self.has_ir(index - 1) and self.has_ir(index) and not any(self._cursor.trace.journal[start:stop])

    def changes_structure(self, index: int) -> bool:
        return bool(self._records[index].steps) and super().changes_structure(index)

    def steps(self, index: int) -> tuple[Cursor, PassRecord]:
        self._cursor.seek_end(self._records[index])
        return self._cursor, self._records[index]

    def _source(self, position: int) -> Source:
        self._cursor.seek_offset(0 if position == INPUT else self._records[position].end_offset)
        return self.first.holding(self._cursor.module.content())


def run_of(planned: Plan) -> Run:
    """The run of a job's series."""
    if isinstance(planned.history, Series):
        return DumpedRun(planned.history, planned.source)
    return TracedRun(planned.finish())


def same_text(a: Source, b: Source) -> bool:
    return a.text == b.text and a.data == b.data


def _traced_pass(record: PassRecord) -> RunPass:
    start = record.start
    has_failed = bool(record.end and record.end.diagnostic)
    return RunPass(start.name, start.target, start.groups, start.options, has_failed, start.listed)
