"""Shows one pass of a long run at once, while the passes before it are still being compared."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from msgspec import msgpack

from irstep.ir.dumps import Series
from irstep.trace import Cursor
from irstep.trace.history import index_steps
from irstep_viewer.collector import long_lived
from irstep_viewer.window.state.job_run import JobRun, Phase, Post
from irstep_viewer.window.worker.protocol import error_line


class PassPreview(JobRun):
    """A run that starts from the dump before one pass, and ends with that pass. Its ids and step numbers are its own.

    It is compared on its reading thread, since a worker would first have to start and to open the input again.
    It never counts as traced: the rest of the trace comes with `whole`.
    """

    def __init__(self, whole: JobRun, index: int, post: Post, on_change: Callable[[JobRun], None]) -> None:
        series = whole.plan.history
        assert isinstance(series, Series)
        self._whole, self.index = whole, index
        # The unlisted passes in front of it ran inside it, and a pass that left no dump makes its input unknown.
        before = (n for n in reversed(range(index)) if series.passes[n].listed and series.passes[n].after)
        self.passes_before = next(before, -1) + 1
        super().__init__(whole.job, post, on_change, opens_on_input=False)

    @property
    def whole(self) -> JobRun:
        return self._whole

    def offset_in_whole(self) -> int | None:
        """The place in the whole run that has the IR which is shown here; None if its steps turned out otherwise."""
        passes = self._whole.trace.passes[self.passes_before : self.index + 1]
        if [len(record.steps) for record in passes] != [len(record.steps) for record in self.trace.passes]:
            return None
        return self._whole.trace.span_of(passes[0])[0] + self.cursor.offset

    def _start_worker(self) -> None:
        return None

    def _read(self) -> None:
        try:
            with long_lived():
                planned = self._whole.plan.of_passes(range(self.passes_before, self.index + 1))
                cursor = planned.finish()
                with cursor.at(0) as module:
                    ops = module.size()
        except Exception as error:
            self._post(partial(self._finish, Phase.FAILED, error_line(error)))
        else:
            self.plan, self.input_ops, self.input_nodes = planned, ops, 0
            self._post(partial(self._take_trace, cursor))

    def _take_trace(self, cursor: Cursor) -> None:
        if self.busy:
            self.cursor, self.encoded = cursor, list(map(msgpack.encode, cursor.trace.events))
            index_steps(cursor.trace)
            self.phase, self.is_read = Phase.TRACING, True
            self._on_change(self)
