"""The window's model: the run, the current step, the selection and the view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Flag, auto
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from irstep.ir import Block, Operation, Value
from irstep.trace import Change, Cursor, Finding, PassRecord
from irstep.trace.history import follow
from irstep_viewer.picture.content.nesting import DefaultGraph, graph_of
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.overview.choices import Colouring, LayerChoices, LayerKey
from irstep_viewer.picture.scene import Side
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.state.breakpoints import Breakpoint, BreakpointMatcher
from irstep_viewer.window.state.job_run import JobRun
from irstep_viewer.window.state.view_choice import fits_screen, suited_view

_OPS_COSTED_AT_ONCE = 500
"""A larger input is drawn before its costs are known."""


class Topic(Flag):
    """The parts of the model that an observer can follow. A new run changes all of them."""

    RUN = auto()
    TRACE = auto()
    CURSOR = auto()
    SELECTION = auto()
    REVEAL = auto()
    """The selection was made outside the canvas, which should bring it into view."""
    VIEW = auto()
    OVERLAY = auto()
    HITS = auto()
    BREAKPOINTS = auto()
    WORK = auto()
    NOTICE = auto()
    ALL = RUN | TRACE | CURSOR | SELECTION | VIEW | OVERLAY | HITS | BREAKPOINTS | WORK | NOTICE


class Notice(Struct, frozen=True):
    """A line across the top of the window."""

    text: str
    is_error: bool = False
    choices: Sequence[tuple[str, Callable[[], object]]] = ()
    is_brief: bool = False
    """Whether it only passes through the status bar."""


class Annotation(NamedTuple):
    """An overlay with its caption, such as the answer of Why not? or the witness of a failed check."""

    overlay: Overlay
    title: str
    sentence: str


class _BackEntry(NamedTuple):
    """A place that Back returns to."""

    offset: int
    graph: Operation | None
    selection: tuple[int, ...]
    callers: tuple[Operation, ...]
    is_on_pass: bool


class Model:
    """The state that the window shows. Each change notifies the observers of its `Topic`."""

    def __init__(self) -> None:
        self.run: JobRun | None = None
        self.selection: tuple[int, ...] = ()
        self.graph: Operation | None = None
        """The function that the user chose. If None, that of the step or the entry is shown."""
        self.callers: tuple[Operation, ...] = ()
        """The graphs that the user went through to reach this one."""
        self.side: Side = "both"
        self.view_kind = ViewKind.FOCUS
        self.chosen_view: ViewKind | None = None
        """The view that the user chose for this input. Until then, `view_kind` is the one that suits each step."""
        self.step_of_view = 0
        self.graph_of_view: Operation | None = None
        """The step and the function for which `view_kind` was last settled."""
        self.is_on_pass = False
        """Whether a pass's row is selected. The cursor is then at the end of that pass."""
        self._pass_view = ViewKind.TEXT
        self.read_pass_texts: Callable[[Cursor, PassRecord], None] = lambda cursor, record: None
        """Called before the cursor goes to a pass whose texts will be shown. It may move the cursor there."""
        self.fits_screen = False
        """Whether the input is small enough to be stepped through as a whole."""
        self.layer_choices = LayerChoices()
        self.layer: LayerKey | None = None
        """The layer that is selected in the overview."""
        self.annotation: Annotation | None = None
        self.hits: Sequence[int] = ()
        self.breakpoints: dict[Breakpoint, None] = {}
        self.notice: Notice | None = None
        self._chosen: tuple[int, ...] = ()
        """The ids that the user selected. `selection` holds them, or their replacements at the current step."""
        self._visits: list[_BackEntry] = []
        self._observers: list[tuple[Topic, Callable[[Topic], object]]] = []

    def observe(self, topics: Topic, observer: Callable[[Topic], object]) -> None:
        self._observers.append((topics, observer))

    def emit_changed(self, changed: Topic) -> None:
        if self.run is not None and changed & (Topic.CURSOR | Topic.VIEW | Topic.OVERLAY):
            kind = self._pass_view if self.is_on_pass else self.chosen_view
            if kind is None or (kind is ViewKind.TEXT and self.annotation):  # only a graph can show an overlay
                kind = suited_view(self)
            self.step_of_view, self.graph_of_view = self.cursor.number, self.shown_graph
            if kind is not self.view_kind:
                self.view_kind, changed = kind, changed | Topic.VIEW
                self._deselect_layer()
        for topics, observer in self._observers:
            if topics & changed:
                observer(changed)

    @property
    def cursor(self) -> Cursor:
        assert self.run is not None
        return self.run.cursor

    @property
    def change(self) -> Change:
        """The ops that the current step created, changed and erased."""
        return self.cursor.trace.change(self.cursor.number) if self.run and self.cursor.step else Change([], [], [])

    @property
    def selected(self) -> list[Operation | Value]:
        """The selected nodes. For a block's label, that is the op that holds the block."""
        return [node for id in self.selection if (node := _op_or_value(self.cursor.module.nodes[id]))]

    @property
    def chosen(self) -> Operation | Value | None:
        """The node that the user selected last, even if it has been replaced since."""
        return _op_or_value(self.cursor.module.nodes[self._chosen[-1]]) if self._chosen else None

    @property
    def shown_graph(self) -> Operation:
        if self.graph is not None and self.graph.alive:
            return self.graph
        return self._default_graph.of(self.step_ops(), lambda op: op.id in self.change.created)

    def step_ops(self) -> Iterator[Operation]:
        """The ops that the current step names or touches."""
        module, step, change = self.cursor.module, self.cursor.step, self.change
        ids = chain(*step.matched.values(), change.erased, change.created, change.changed) if step else ()
        return filter(None, (op_of(module.nodes[id]) for id in ids))

    @property
    def can_go_back(self) -> bool:
        return bool(self._visits)

    def show_run(self, run: JobRun | None, same_text: bool = False) -> None:
        """Show a run, or nothing. With `same_text`, the selection and breakpoints on the input's nodes are kept."""
        known = self.run.input_nodes if self.run and same_text else 0
        is_other_input = run is None or self.run is None or run.job.path != self.run.job.path
        self.run, self.graph, self.callers, self.annotation, self.hits = run, None, (), None, ()
        self._chosen = self.selection = tuple(id for id in self._chosen if id < known)
        self.breakpoints = {b: None for b in self.breakpoints if not isinstance(b.subject, int) or b.subject < known}
        self._visits.clear()
        self.is_on_pass = False
        self._deselect_layer()
        if run is not None:
            self._default_graph = DefaultGraph(run.cursor)
        if run is not None and is_other_input:
            self.chosen_view, self._pass_view = None, ViewKind.TEXT
            self.fits_screen = not run.expected_passes and fits_screen(self.shown_graph)
            colouring, has_costs = self.layer_choices.colouring, run.input_ops <= _OPS_COSTED_AT_ONCE
            self.layer_choices = LayerChoices(colouring=colouring, has_costs=has_costs)
        self.emit_changed(Topic.ALL)

    def seek_offset(self, offset: int) -> None:
        self._navigate(lambda: self.cursor.seek_offset(offset))

    def seek(self, number: int) -> None:
        """Go to a step, or to the nearest one that exists."""
        self._navigate(lambda: self.cursor.seek(max(0, min(number, len(self.cursor.trace.steps)))))

    def seek_end(self, record: PassRecord | None = None) -> None:
        self._navigate(lambda: self.cursor.seek_end(record))

    def show_pass(self, record: PassRecord | None = None) -> None:
        """Select a pass's row: by default that of the current step or, at the input, that of the first step."""
        trace = self.cursor.trace
        if record := record or self.cursor.current_pass or (trace.pass_of(1) if trace.steps else None):
            self._navigate(lambda: self._go_to_pass(record), is_on_pass=record.end is not None)

    def show_step(self, number: int, id: int) -> None:
        """Go to a step from one of its lines, with the line's op selected. Back returns."""
        self._remember()
        changed = self._move(self.cursor.trace.offsets[number])
        self._chosen = self.selection = (id,)
        self.emit_changed(changed | Topic.SELECTION | Topic.REVEAL)

    @property
    def steps_behind(self) -> int:
        """The number of the last step before the user's place, or at it. A pass's row comes before its steps."""
        record = self.cursor.current_pass
        return record.steps.start - 1 if record and self.is_on_pass else self.cursor.number

    def forward(self) -> None:
        """Go to the next step, or from the last one to the result."""
        if self.steps_behind < len(self.cursor.trace.steps):
            self.seek(self.steps_behind + 1)
        else:
            self.seek_end()

    def back(self) -> None:
        self.seek(self.steps_behind - (self.cursor.step is not None))

    def select(self, ids: Iterable[int]) -> None:
        if (chosen := tuple(ids)) != self.selection or self.layer:
            self._chosen = self.selection = chosen
            self.emit_changed(Topic.SELECTION | self._deselect_layer())

    def visit(self, id: int | None, offset: int | None = None, annotation: Annotation | None = None) -> None:
        """Jump to a node, perhaps at another place in the trace. Back returns."""
        self._remember()
        changed = self._move(offset) if offset not in (None, self.cursor.offset) else Topic(0)
        if annotation is not self.annotation:
            self.annotation, changed = annotation, changed | Topic.OVERLAY
        if id is not None:
            graph = graph_showing(self.cursor.module.nodes[id])
            if graph is not None and graph.alive and graph is not self.shown_graph:
                self.graph, self.callers, changed = graph, (), changed | Topic.VIEW
            self._chosen = self.selection = (id,)
            changed |= Topic.SELECTION | Topic.REVEAL | self._deselect_layer()
        self.emit_changed(changed)

    def show_finding(self, finding: Finding) -> None:
        title = f"Failed check: {finding.kind}" if finding.checked else "Not checked"
        annotation = Annotation(Overlay.of_finding(finding), title, finding.message) if finding.checked else None
        self.visit(None, self.cursor.trace.offsets[finding.step], annotation)

    def open_graph(self, graph: Operation, as_callee: bool = False) -> None:
        self._remember()
        path = (*self.callers, self.shown_graph)
        self.callers = path[: path.index(graph)] if graph in path else path if as_callee else ()
        self.graph, self.annotation = graph, None
        if self.chosen_view is ViewKind.FOCUS and self.cursor.step is not None:
            self.chosen_view = ViewKind.WHOLE
        self._deselect_layer()
        self.emit_changed(Topic.VIEW | Topic.OVERLAY)

    def go_back(self) -> None:
        if self._visits:
            visit = self._visits.pop()
            changed = self._move(visit.offset)
            _, self.graph, self.selection, self.callers, self.is_on_pass = visit
            self._chosen = self.selection
            self.emit_changed(changed | Topic.VIEW | Topic.SELECTION | Topic.REVEAL)

    def set_side(self, side: Side) -> None:
        if side != self.side:
            self.side = side
            self.emit_changed(Topic.VIEW)

    def set_view_kind(self, kind: ViewKind) -> None:
        """Show a view, and keep to it at other steps. The rows of passes have a choice of their own."""
        if self.is_on_pass:
            self._pass_view = kind
        else:
            self.chosen_view = kind
        if kind is not self.view_kind:
            self.emit_changed(Topic.VIEW)

    def set_colouring(self, colouring: Colouring) -> None:
        self.set_layer_choices(replace(self.layer_choices, colouring=colouring))

    def set_layer_choices(self, choices: LayerChoices) -> None:
        self.layer_choices = choices
        self.emit_changed(Topic.VIEW)

    def set_annotation(self, annotation: Annotation | None) -> None:
        if annotation != self.annotation:
            self.annotation = annotation
            self.emit_changed(Topic.OVERLAY)

    def set_hits(self, ids: Sequence[int]) -> None:
        if ids != self.hits:
            self.hits = ids
            self.emit_changed(Topic.HITS)

    def notify(self, notice: Notice | None) -> None:
        if notice is not self.notice:
            self.notice = notice
            self.emit_changed(Topic.NOTICE)

    def toggle_breakpoint(self, point: Breakpoint) -> None:
        if point in self.breakpoints:
            del self.breakpoints[point]
        else:
            self.breakpoints[point] = None
        self.emit_changed(Topic.BREAKPOINTS)

    def clear_breakpoints(self) -> None:
        self.breakpoints.clear()
        self.emit_changed(Topic.BREAKPOINTS)

    def failed_checks_at(self, number: int) -> list[Finding]:
        return [finding for finding in self.run.failed_checks if finding.step == number] if self.run else []

    def stops(self) -> BreakpointMatcher:
        return BreakpointMatcher(self.breakpoints, self.cursor.trace, self.cursor.module)

    def _deselect_layer(self) -> Topic:
        had_frame, self.layer = self.layer_choices.selected_frame is not None, None
        self.layer_choices = replace(self.layer_choices, selected_frame=None)
        return Topic.VIEW if had_frame else Topic(0)

    def _go_to_pass(self, record: PassRecord) -> None:
        if self.is_on_pass and self._pass_view is ViewKind.TEXT:
            self.read_pass_texts(self.cursor, record)
        self.cursor.seek_end(record)

    def _navigate(self, move: Callable[[], object], is_on_pass: bool = False) -> None:
        place, self.is_on_pass = (self.cursor.offset, self.is_on_pass), is_on_pass
        move()
        if (self.cursor.offset, is_on_pass) != place:
            self.emit_changed(self._follow_cursor())

    def _move(self, offset: int) -> Topic:
        self.cursor.seek_offset(offset)
        self.is_on_pass = False
        return self._follow_cursor()

    def _follow_cursor(self) -> Topic:
        """Update the graph and selection after the cursor has moved, and return what changed."""
        if self.cursor.step is not None:
            self.graph, self.callers = None, ()
        changed = Topic.CURSOR | Topic.OVERLAY if self.annotation else Topic.CURSOR
        selection, self.annotation = self.selection, None
        self.selection = tuple(dict.fromkeys(map(self._replacement_of, self._chosen)))
        return changed if selection == self.selection else changed | Topic.SELECTION

    def _replacement_of(self, id: int) -> int:
        """The id of the node that replaces this one at the cursor. A node remains itself on the step that erases it."""
        cursor = self.cursor
        node = cursor.module.nodes[id]
        if not isinstance(node, Operation) or node.alive or id in self.change.erased:
            return id
        return (follow(cursor.trace, cursor.module, node, cursor.number) or node).id

    def _remember(self) -> None:
        self._visits.append(_BackEntry(self.cursor.offset, self.graph, self.selection, self.callers, self.is_on_pass))


def op_of(node: object) -> Operation | None:
    """The op whose text defines a node; for a constant, one that uses it."""
    if isinstance(node, Value):
        node = node.owner or next((user for user, _ in node.use_set), None)
    if isinstance(node, Block):
        node = node.parent
    return node if isinstance(node, Operation) else None


def _op_or_value(node: object) -> Operation | Value | None:
    return node if isinstance(node, Value) else op_of(node)


def graph_showing(node: object) -> Operation | None:
    """The graph that shows a node: its function, or else the whole file."""
    op = op_of(node)
    return op and (graph_of(op) or op.module.root)
