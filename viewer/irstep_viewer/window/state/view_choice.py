"""Which view an input or a step opens in until the user chooses one, and which views the flip keys go between."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from irstep.ir import Operation
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, visible_ops
from irstep_viewer.picture.overview.choices import LayerChoices
from irstep_viewer.picture.program.index import suits_program
from irstep_viewer.picture.views import ViewContext, ViewKind, ViewRequest, WholeView

if TYPE_CHECKING:
    from irstep_viewer.window.state.model import Model

_NODES_ON_A_SCREEN = 14
_NODES_OF_A_MODEL = 150


def suited_view(model: Model) -> ViewKind:
    """The view that suits the place at which the cursor stands."""
    graph, step = model.shown_graph, model.cursor.step
    is_browsing = model.annotation is None and (step is None or model.graph is not None)
    if suits_program(graph, () if is_browsing else model.step_ops()) or _continues_program(model):
        return ViewKind.PROGRAM
    if is_browsing and _has_more(graph, _NODES_OF_A_MODEL):
        return ViewKind.OVERVIEW
    if is_browsing:
        return ViewKind.WHOLE if model.fits_screen or step is not None else ViewKind.FOCUS
    return ViewKind.WHOLE if model.fits_screen and _shows_step_at_once(model) else ViewKind.FOCUS


def _shows_step_at_once(model: Model) -> bool:
    """Whether the whole graph of a small input has room for the step. Focus can fold one that is too tall."""
    request = ViewRequest(model.cursor.offset, overlay=model.annotation and model.annotation.overlay)
    return WholeView(ViewContext(model.cursor), request, Marks(model.cursor, request.overlay)).shows_step_at_once()


def flip_overview(model: Model) -> None:
    """Show the overview; or from there, the ops."""
    ops = ViewKind.WHOLE if model.cursor.step is None else ViewKind.FOCUS
    model.set_view_kind(ops if model.view_kind is ViewKind.OVERVIEW else ViewKind.OVERVIEW)


def flip_program(model: Model) -> None:
    """Show the program; or from there, the dataflow graph."""
    graph = ViewKind.WHOLE if model.cursor.step is None else ViewKind.FOCUS
    model.set_view_kind(graph if model.view_kind is ViewKind.PROGRAM else ViewKind.PROGRAM)


def prepare_overview(graph: Operation) -> None:
    """Find and cache the layers that an input first shows, if it opens in the overview."""
    if not suits_program(graph) and _has_more(graph, _NODES_OF_A_MODEL):
        from irstep_viewer.picture.overview.tree import LayerTree

        list(LayerTree(graph, LayerChoices()).visible())


def _continues_program(model: Model) -> bool:
    """Whether the user steps on through a pass in Program, so that the view stays when the last branch goes."""
    cursor = model.cursor
    if model.view_kind is not ViewKind.PROGRAM or cursor.step is None or model.graph is not None:
        return False
    return model.step_of_view in cursor.trace.pass_of(cursor.number).steps and model.shown_graph is model.graph_of_view


def fits_screen(graph: Operation) -> bool:
    """Whether a graph can be read at once, so that its steps need no Focus."""
    return not _has_more(graph, _NODES_ON_A_SCREEN)


def _has_more(graph: Operation, most: int) -> bool:
    folding = Folding()
    nodes: Iterator[Operation] = (op for op in visible_ops(graph, folding) if not folding.is_chip(op))
    return next(islice(nodes, most, None), None) is not None
