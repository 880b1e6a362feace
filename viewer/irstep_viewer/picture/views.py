"""The kinds of view, and what each shows. The canvas and the exports both get their pictures from here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from irstep.ir import Operation, Value
from irstep.trace import Cursor
from irstep_viewer.picture.content.bands import BandIndex, VisibleOps
from irstep_viewer.picture.content.fitting import marks_fit
from irstep_viewer.picture.content.focus import focus, has_focus
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import DefaultGraph, Folding
from irstep_viewer.picture.content.step_changes import StepChanges
from irstep_viewer.picture.incremental import Incremental, run_to_end
from irstep_viewer.picture.layout.job import PendingLayout
from irstep_viewer.picture.layout.rows import ViewGraph
from irstep_viewer.picture.metrics import SMALL
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.program.boxes import BoxBuilder
from irstep_viewer.picture.program.changes import FlowChanges
from irstep_viewer.picture.program.flow import FlowLayout
from irstep_viewer.picture.program.index import DEEPEST, ProgramIndex, graph_of_marks
from irstep_viewer.picture.recent import Recent
from irstep_viewer.picture.scene import Scene, Side

FEW_BANDS = 3
"""A view with at most this many bands is laid out in full."""
READABLE_SCALE = 9 / SMALL.size
"""The zoom at which the smallest text is 9 px high."""
_MOST_LOOKED_UP = 200
_KEPT_LISTS = 4


class ViewKind(Enum):
    """The ways to show the IR at the cursor. Each value is the label in the View menu and on the switch."""

    FOCUS = "Focus"
    WHOLE = "Whole graph"
    PROGRAM = "Program"
    OVERVIEW = "Overview"
    TEXT = "Text"

    def laid_out_side(self, side: Side) -> Side:
        """The side whose layout shows `side`. A program has one for each, since its ops move, and so has text."""
        return side if self in (ViewKind.PROGRAM, ViewKind.TEXT) else "both"


class ViewRequest(NamedTuple):
    """Everything that decides what a picture contains. Layouts are cached by it."""

    offset: int = 0
    """The cursor's offset in the trace."""
    graph: Operation | None = None
    """The function to show; None for that of the step, or else the entry function."""
    kind: ViewKind = ViewKind.FOCUS
    overlay: Overlay | None = None
    centre: int | None = None
    """The id of a node that must be in the picture."""
    folding: Folding = Folding()
    side: Side = "both"
    """The side to lay out; see `ViewKind.laid_out_side`."""


class ViewContext:
    """What the views of one cursor share from step to step."""

    def __init__(self, cursor: Cursor, defers_tooltips: bool = False) -> None:
        self.cursor, self._defers_tooltips = cursor, defers_tooltips
        self._read: dict[int, StepChanges] = {}
        """The step that `read_next_step` read last, by its number."""
        self._default_graph = DefaultGraph(cursor)
        self._visible: Recent[tuple[Operation, Folding], VisibleOps] = Recent(_KEPT_LISTS)

    def view(self, request: ViewRequest, marks: Marks | None = None) -> View:
        """The view for a request. The cursor must be at the request's offset, also while its bands are built."""
        marks = marks or Marks(self.cursor, request.overlay, request.centre, self._read.get(self.cursor.number))
        marks.defers_tooltips = self._defers_tooltips and request.side != "before"
        return _VIEWS[request.kind](self, request, marks)

    def read_next_step(self) -> Incremental[None]:
        """Do the work for the next step's marks that needs no move of the cursor, which must be just before it."""
        if (number := self.cursor.number + 1) not in self._read:
            changes = yield from StepChanges().read(self.cursor, number)
            self._read = {number: changes}
            yield
            changes.old_users  # noqa: B018 (it is cached)

    def graph_for(self, request: ViewRequest, marks: Marks) -> Operation:
        """The function that a request shows."""
        return request.graph or self._default_graph.of(marks.marked, lambda op: marks.status.get(op) == "created")

    def visible_ops(self, graph: Operation, folding: Folding) -> VisibleOps:
        """The list of a graph's ops, which is kept so that a step only has to patch it."""
        key = graph, folding
        return self._visible.recall(key) or self._visible.keep(key, VisibleOps(self.cursor, graph, folding))


class View(ABC):
    """The content of one picture, as a column of bands that are built and laid out one at a time."""

    graph: Operation | None = None
    """The function shown. The canvas keeps its zoom and position between views of the same graph."""
    band_index: BandIndex | None = None
    """Where each op is among the bands. A view without one has no minimap, and is fitted to the canvas."""
    least_scale = 0.5
    """The smallest zoom that the canvas chooses by itself. A larger picture is shown in part."""
    is_listing = False
    """Whether the picture was cut down to fit the screen, so that the canvas shows all of it."""
    context_height = 0
    """How much of the picture above and below a step's marks should be in view too, if there is room."""

    def __init__(self, context: ViewContext, request: ViewRequest, marks: Marks) -> None:
        self.request, self.marks = request, marks

    @property
    def band_count(self) -> int:
        return self.band_index.count if self.band_index else 1

    @abstractmethod
    def build(self, band: int) -> Incremental[ViewGraph | PendingLayout | Scene]:
        """Build a band: a `ViewGraph` or `PendingLayout` for Graphviz, or a `Scene` that the view has placed itself."""

    def position_of(self, node: Operation | Value) -> int | None:
        """The position in the band index of an op, or of a value's first user."""
        op = node if isinstance(node, Operation) else min(self.marks.users([node]), key=lambda u: u.id, default=None)
        return self.band_index.position_of(op) if op and self.band_index else None

    def marked_position(self) -> int | None:
        """The position in the band index of the most important marked node."""
        marks = self.marks
        nodes = islice(
            chain(marks.centre, marks.blamed, filter(None, [marks.leading_op()]), marks.status, marks.marked),
            _MOST_LOOKED_UP,
        )
        return next((position for position in map(self.position_of, nodes) if position is not None), None)

    def bands_to_prefetch(self, in_view: int) -> list[int]:
        """The bands that a canvas showing `in_view` ops is likely to need once it scrolls to the marked nodes."""
        if self.band_index is None or self.band_count <= FEW_BANDS:
            return list(range(self.band_count))
        if (marked := self.marked_position()) is None:
            return []
        reach = in_view // 2  # a band that is never seen would cost as much as one that is
        first, own, last = map(self.band_index.band_at, (max(marked - reach, 0), marked, marked + reach))
        return sorted(range(first, last + 1), key=lambda band: abs(band - own))


class FocusView(View):
    """The marked ops and their nearest neighbours."""

    least_scale = READABLE_SCALE

    def build(self, band: int) -> Incremental[ViewGraph]:
        return focus(self.marks, self.request.folding)


class WholeView(View):
    """Every op of one function, with the step in place."""

    band_index: BandIndex
    least_scale = READABLE_SCALE

    def __init__(self, context: ViewContext, request: ViewRequest, marks: Marks) -> None:
        super().__init__(context, request, marks)
        self.graph = context.graph_for(request, marks)
        self.band_index = BandIndex(context.visible_ops(self.graph, request.folding), marks)

    def build(self, band: int) -> Incremental[ViewGraph]:
        return self.band_index.build_graph(band)

    def shows_step_at_once(self) -> bool:
        """Whether the marks of a small graph are close enough together for a small screen."""
        return self.band_count == 1 and marks_fit(run_to_end(self.build(0)), {op.id for op in self.marks.marked})


class ProgramView(View):
    """One function as blocks of lines, with the step in place. A step that leaves it is shown in the whole file."""

    band_index: ProgramIndex
    least_scale = READABLE_SCALE
    context_height = 90

    def __init__(self, context: ViewContext, request: ViewRequest, marks: Marks) -> None:
        super().__init__(context, request, marks)
        cursor = self._cursor = context.cursor
        self._side = request.side if cursor.step else "both"
        self._changes = FlowChanges(marks, cursor.step)
        self.graph = request.graph or graph_of_marks(marks) or context.graph_for(request, marks)
        folding = replace(request.folding, deepest=DEEPEST)
        with self._on_its_side():
            self.band_index = ProgramIndex(
                partial(context.visible_ops, folding=folding), self.graph, self._changes, self._side
            )
        self.is_listing = self.band_index.is_listing

    def build(self, band: int) -> Incremental[PendingLayout]:
        with self._on_its_side():
            boxes = BoxBuilder(self.band_index, band, self._changes, self._side)
            if self._side == "before":  # the cursor would have to move for each slice
                run_to_end(boxes.add_lines())
        if self._side != "before":
            yield from boxes.add_lines()
        yield
        with self._on_its_side():
            return FlowLayout(boxes)

    @contextmanager
    def _on_its_side(self) -> Iterator[None]:
        offset = self._cursor.offset
        self._cursor.seek_offset(offset - (self._side == "before"))
        try:
            yield
        finally:
            self._cursor.seek_offset(offset)


def _focus_or_whole(context: ViewContext, request: ViewRequest, marks: Marks) -> View:
    """The Focus view, or the whole graph if there is no step or overlay to focus on."""
    is_focused = (context.cursor.step or request.overlay) and has_focus(marks)
    return (FocusView if is_focused else WholeView)(context, request, marks)


class TextView(View):
    """The IR's text before and after the cursor's pass. The window places only the rows on screen."""

    def __init__(self, context: ViewContext, request: ViewRequest, marks: Marks) -> None:
        super().__init__(context, request, marks)
        self._cursor = context.cursor

    def build(self, band: int) -> Incremental[Scene]:
        from irstep_viewer.picture.text.scene import text_scene

        yield from ()
        return text_scene(self._cursor, self.request.side)


def _overview(context: ViewContext, request: ViewRequest, marks: Marks) -> View:
    from irstep_viewer.picture.overview.view import OverviewView

    return OverviewView(context, request, marks)


_VIEWS: dict[ViewKind, Callable[[ViewContext, ViewRequest, Marks], View]] = {
    ViewKind.FOCUS: _focus_or_whole,
    ViewKind.WHOLE: WholeView,
    ViewKind.PROGRAM: ProgramView,
    ViewKind.OVERVIEW: _overview,
    ViewKind.TEXT: TextView,
}
