"""Work that a run's first Find or first view of a pass would wait for, done in slices while the user pauses."""

from collections.abc import Iterator
from importlib import import_module
from itertools import accumulate, takewhile
from time import perf_counter

from PySide6.QtCore import QObject, QTimer

from irstep.ir.edits import Define, Edit, SetField
from irstep.trace import Cursor
from irstep.trace.search import index_gradually
from irstep_viewer.collector import collect_young
from irstep_viewer.window.state.model import Model, Topic

_PAUSE_MS = 150
_SLICE_SECONDS = 0.004
_MOST_NODES = 200_000
"""The warm-up ends where the journal has named so many nodes, since the user may never go further."""


class WarmUp(QObject):
    """Starts once the shown run is traced, and waits again whenever the model changes."""

    def __init__(self, model: Model, parent: QObject) -> None:
        super().__init__(parent)
        self._model = model
        self._work: Iterator[None] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._advance)
        model.observe(Topic.ALL, self._wait)

    def _wait(self, changed: Topic) -> None:
        run = self._model.run
        if Topic.RUN in changed:
            self._work = None
        if run and run.is_traced and run.trace.steps:
            self._work = self._work or _work(run.cursor)
            self._timer.start(_PAUSE_MS)

    def _advance(self) -> None:
        deadline = perf_counter() + _SLICE_SECONDS
        for _ in self._work or ():
            if perf_counter() > deadline:
                collect_young()
                self._timer.start(1)
                return


def _work(cursor: Cursor) -> Iterator[None]:
    from irstep.compare.text.listing import count_lines_gradually

    trace, stop = cursor.trace, 0
    yield
    import_module("irstep_viewer.window.canvas.text_canvas")
    for _ in takewhile(_MOST_NODES.__ge__, accumulate(map(_nodes_named, trace.journal))):
        stop += 1
        yield
    yield from cursor.define_gradually(stop)
    yield from count_lines_gradually(cursor.module)
    for number, _ in enumerate(takewhile(stop.__ge__, trace.offsets[1:]), 1):
        trace.change(number)
        yield
    yield from index_gradually(trace, cursor.module, stop)


def _nodes_named(entry: list[Edit]) -> int:
    return sum(
        len(edit.specs) if type(edit) is Define else len(edit.nodes) if type(edit) is SetField else 1 for edit in entry
    )
