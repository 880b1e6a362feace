"""What the user does with layers, from the canvas, the Layers panel or Find."""

from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from irstep.analysis.layers import Layer
from irstep.analysis.layers.following import followed_layers
from irstep.analysis.layers.paths import may_name_a_layer
from irstep.ir import Operation
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.overview.changes import lead_ops
from irstep_viewer.picture.overview.choices import LayerKey
from irstep_viewer.picture.overview.tree import LayerEntry, LayerTree, overview_graph
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.state.model import Model, Topic
from irstep_viewer.window.state.search import Found

_MOST_FOUND = 40


def layered_graph(model: Model) -> Operation:
    return overview_graph(model.shown_graph, model.graph is not None)


def layer_tree(model: Model) -> LayerTree:
    """The tree that the overview shows at the cursor."""
    graph = layered_graph(model)
    marks = Marks(model.cursor, model.annotation.overlay if model.annotation else None)
    return LayerTree(graph, model.layer_choices, lead_ops(graph, marks))


def set_layer_open(model: Model, key: LayerKey, is_open: bool) -> None:
    """Open or close a layer, and select it."""
    model.layer_choices = model.layer_choices.with_open([key], is_open)
    select_layer(model, key)


def show_repeat(model: Model, key: LayerKey, number: int) -> None:
    model.layer_choices = model.layer_choices.with_repeat(key, number)
    set_layer_open(model, key, True)


def show_layer(model: Model, key: LayerKey) -> None:
    """Select a layer in the overview, and open the layers around it."""
    model.layer_choices = model.layer_choices.with_open([key[:depth] for depth in range(1, len(key))])
    if model.view_kind is not ViewKind.OVERVIEW:
        model.set_view_kind(ViewKind.OVERVIEW)
    select_layer(model, key)


def select_layer(model: Model, key: LayerKey) -> None:
    """Select a layer. The selection of a closed one is its first op, whose box the canvas then marks."""
    tree = layer_tree(model)
    for entry in tree.path(key)[-1:]:
        is_open = tree.is_open(entry)
        model.select([] if is_open and not entry.op else [entry.first_op.id])
        model.layer = None if entry.is_plain_op else key
        model.layer_choices = replace(model.layer_choices, selected_frame=key if is_open else None)
    model.emit_changed(
        Topic.VIEW
        | Topic.SELECTION
        | (Topic.REVEAL if model.layer and not model.layer_choices.selected_frame else Topic(0))
    )


def find_layers(model: Model, query: str) -> list[Found]:
    """The layers whose names have the query. Those that irstep inferred count only in the overview."""
    graph, query = layered_graph(model), query.strip()
    is_overview = model.view_kind is ViewKind.OVERVIEW
    if not query or query[0] == "%" or not (is_overview or may_name_a_layer(graph, query)):
        return []
    paths = (path for path in _paths_to(graph, query) if is_overview or path[-1].basis != "structure")
    return [Found(path[-1].operations[0].id, layers=path) for path in islice(paths, _MOST_FOUND)]


def _paths_to(graph: Operation, query: str) -> Iterator[list[Layer]]:
    """The path down to each layer whose name has the query. It searches large callees, and a stack's first repeat."""
    wanted, searched = query.casefold(), {graph}
    pending = [[layer] for layer in reversed(followed_layers(graph).layers)]
    while pending:
        layer = (path := pending.pop())[-1]
        is_named = layer.basis != "structure"
        if wanted in layer.name.casefold() and (is_named or layer.copies):
            yield path
        else:
            yield from ([*path, copy] for copy in layer.copies if wanted in copy.name.casefold())
        entry = LayerEntry(layer, tuple((outer.name, 0) for outer in path))
        if not entry.is_plain_op and (body := entry.body) and body not in searched:
            searched.add(body)
            pending += [[*path, inner] for inner in reversed(followed_layers(body).layers)]
        elif is_named or layer.is_group:
            pending += [[*path, inner] for inner in reversed((layer.copies[0] if layer.copies else layer).layers)]


def visit_layer(model: Model, path: Sequence[Layer]) -> None:
    """Show a layer that `find_layers` found. If it is one repeat of a stack, the stack opens on it."""
    tree, name = layer_tree(model), path[-1].name
    around = tree.around(path[-1].operations[0])[: len(path)]
    for entry in around:
        model.layer_choices = model.layer_choices.with_repeat(entry.key, tree.repeat_of(entry))
        if entry is around[-1] or (len(path) == len(entry.key) + 1 and path[-1] in path[-2].copies):
            is_repeat = entry.layer.name != name
            model.layer_choices = model.layer_choices.with_open([entry.key] * is_repeat)
            show_layer(model, entry.key)
            return
