"""Builds the scene of the overview."""

from __future__ import annotations

from functools import cache, cached_property, partial
from itertools import chain, compress, groupby

from irstep.analysis.layers import Estimate, Layer
from irstep.analysis.layers.following import followed_layers
from irstep.analysis.layers.layer import edges_between
from irstep.analysis.layers.paths import DIRECTIONS
from irstep.ir import Operation
from irstep.trace import Cursor
from irstep_viewer.picture.content.labels import op_node
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.incremental import Incremental
from irstep_viewer.picture.metrics import TITLE, clip_middle, measure, width_of
from irstep_viewer.picture.overview.boxes import box_for, classes_of, colour, repeat_name, title_of
from irstep_viewer.picture.overview.changes import PlacedChanges, changes_of_pass, changes_of_step, lead_ops
from irstep_viewer.picture.overview.choices import Colouring, LayerChoices, LayerFold
from irstep_viewer.picture.overview.placement import Item, place
from irstep_viewer.picture.overview.tree import MOST_ROWS, LayerEntry, LayerTree, overview_graph
from irstep_viewer.picture.scene import Box, Edge, Frame, Scene, SceneNode
from irstep_viewer.picture.views import READABLE_SCALE, View, ViewContext, ViewRequest

_MARGIN = 12
_PADDING = 10
_HEADER = 28
_STACK_DEPTH = 6
_MOST_ADDED = 8
_MOST_UNKNOWN = 0.05
_MANY_VALUES = 8


class OverviewView(View):
    """The layers of one function. Edges join boxes and frames that lie side by side in the same layer."""

    graph: Operation
    least_scale = READABLE_SCALE

    def __init__(self, context: ViewContext, request: ViewRequest, marks: Marks) -> None:
        super().__init__(context, request, marks)
        self.graph = overview_graph(context.graph_for(request, marks), request.graph is not None)
        self._cursor, self._choices = context.cursor, request.folding.layers

    def build(self, band: int) -> Incremental[Scene]:
        followed_layers(self.graph)
        yield
        return _SceneBuilder(self.graph, self._cursor, self.marks, self._choices).scene()


class _SceneBuilder:
    """Builds the scene in one go, since the layers change in place when the cursor moves."""

    def __init__(self, graph: Operation, cursor: Cursor, marks: Marks, choices: LayerChoices) -> None:
        self.marks, self._choices = marks, choices
        self.tree = LayerTree(graph, choices, lead_ops(graph, marks))
        self._amounts: list[tuple[SceneNode, float]] = []
        self._frames = 0
        self._step_changes = cache(partial(changes_of_step, marks))
        self._pass_changes = cache(lambda flow: PlacedChanges(flow, changes_of_pass(cursor)))

    def scene(self) -> Scene:
        if not self.tree.root.layer.members:
            return Scene()
        scene = self._contents(self.tree.root, ()).scene
        colour(self._amounts, self._choices.colouring)
        scene.box = scene.box.expanded(_MARGIN)
        scene.move(-round(scene.box.centre[0]), -scene.box.top)
        return scene

    def _contents(self, parent: LayerEntry, frames: tuple[int, ...]) -> Item:
        entries = self.tree.inner(parent)
        has_layers = not all(entry.is_plain_op for entry in entries)
        items = [
            self._frame(entry, frames) if self.tree.is_open(entry) else self._box(entry, frames, has_layers)
            for entry in entries
        ]
        keys = [next(iter(item.boxes)) for item in items]
        edges = [
            Edge(keys[source], keys[target], ("layer", *["many"] * (count >= _MANY_VALUES)))
            for (source, target), count in edges_between([entry.layer for entry in entries]).items()
        ]
        self._add_marked(entries, items, edges, frames)
        if not parent.key and any(entry.layer.name in DIRECTIONS for entry in entries) and len(entries) <= MOST_ROWS:
            return _side_by_side(items, edges)
        _make_equally_wide(items)
        return place(items, edges, 4 if len(frames) < 1 else 3, MOST_ROWS)

    def _box(self, entry: LayerEntry, frames: tuple[int, ...], is_among_layers: bool) -> Item:
        layer, choices = entry.layer, self._choices
        node = box_for(entry, self.marks, choices, self._step_changes(layer.flow).within(layer), is_among_layers)
        if choices.colouring is Colouring.CHANGES:
            changed = self._pass_changes(layer.flow).within(layer).total()
            node.tooltip += f"\nOps that this pass has created, changed or erased here: {changed:,}"
            self._amounts.append((node, changed))
        elif self._is_coloured_by_cost:
            self._amounts.append((node, (self._cost(layer).total or 0) * entry.times))
        return _node_item(node, frames)

    def _cost(self, layer: Layer) -> Estimate:
        return layer.flops_estimate if self._choices.colouring is Colouring.FLOPS else layer.bytes_estimate

    @cached_property
    def _is_coloured_by_cost(self) -> bool:
        """Whether to colour by cost. Not if many costs are unknown, since the few known ones would look largest."""
        if not self._choices.has_costs or self._choices.colouring is Colouring.NOTHING:
            return False
        whole = self.tree.root.layer
        return self._cost(whole).unknown_ops <= _MOST_UNKNOWN * len(whole.members)

    def _frame(self, entry: LayerEntry, frames: tuple[int, ...]) -> Item:
        layer, key, self._frames = entry.layer, self._frames, self._frames + 1
        inside = self._contents(entry, (*frames, key)).scene
        title = title_of(layer)
        if entry.op:
            title = clip_middle(
                f"{entry.op.module.format.labels.operator(entry.op.name)} {entry.op.label}", 40
            ) + f" × {entry.runs:,}" * (entry.runs > 1)
        elif layer.copies:
            title += f": {repeat_name(layer, self.tree.repeat_of(entry))}"
        left, top, right, bottom = inside.box.expanded(_PADDING)
        extra = max(width_of(f"▾ {title}", TITLE) + 2 * _PADDING - (right - left), 0) / 2
        box = Box(round(left - extra), top + _PADDING - _HEADER, round(right + extra), bottom)
        classes = (*classes_of(layer), *["selected"] * (entry.key == self._choices.selected_frame))
        classes += ("inset",) * (len(frames) % 2)
        members, parent = (entry.op.id,) if entry.op else (), frames[-1] if frames else None
        frame = Frame(key, title, classes, "both", members, LayerFold(entry.key, True), parent, box)
        scene = Scene(frames=[frame], box=box)
        scene.add(inside)
        return _item(scene, ~key, box, "stack" in classes)

    def _add_marked(
        self, entries: list[LayerEntry], items: list[Item], edges: list[Edge], frames: tuple[int, ...]
    ) -> None:
        """Add the step's ops that have no box of their own: erased ones, parameters and constants."""
        flow = entries[0].layer.flow
        shown = {entry.layer.members[0] for entry in entries if entry.op}
        beside = self._step_changes(flow).beside if shown else {}
        extra = compress(beside, map(shown.__contains__, beside.values()))
        for op in sorted(extra, key=lambda op: (op not in self.marks.subjects, op.id))[:_MOST_ADDED]:
            closed = [(at, item.scene.nodes[0]) for at, item in enumerate(items) if not item.scene.frames]
            used = {value.op.id for value in self.marks.inputs_before(op).operands if value.op}
            sources = [(at, other) for at, other in closed if other.key in used]
            at = max((at + 1 for at, _ in sources), default=0)
            targets = [other for place, other in closed if place >= at and self._uses(other, op)]
            for _, other in closed:
                other.members = tuple(id for id in other.members if id != op.id)
            node = op_node(op, self.marks)
            measure(node, 0, True)
            items.insert(at, _node_item(node, frames))
            classes = ("layer", *{"replaced", "created"}.intersection(node.classes))
            pairs = chain(((other, node) for _, other in sources), ((node, other) for other in targets))
            edges += [Edge(source.key, target.key, classes, node.side) for source, target in pairs]

    def _uses(self, node: SceneNode, op: Operation) -> bool:
        """Whether the op that a box is keyed by uses another, before or after the step."""
        user = self.marks.module.op(node.key)
        return any(value.owner is op for value in chain(user.inputs, *self.marks.inputs_before(user)))


def _node_item(node: SceneNode, frames: tuple[int, ...]) -> Item:
    node.frames = frames
    return _item(Scene([node]), node.key, node.box, "stack" in node.classes)


def _item(scene: Scene, key: int, box: Box, is_stack: bool) -> Item:
    """The item for one box.

    The room for a stack's lower sheets is added on both sides, so that its top sheet stays centred.
    """
    depth = _STACK_DEPTH * is_stack
    scene.box = Box(box.left - depth, box.top, box.right + depth, box.bottom + depth)
    return Item(scene, {key: box._replace(bottom=box.bottom + depth)})


def _make_equally_wide(items: list[Item]) -> None:
    nodes = {at: item.scene.nodes[0] for at, item in enumerate(items) if not item.scene.frames}
    layers = {at: node for at, node in nodes.items() if "layer" in node.classes}
    width = max((node.width for node in layers.values()), default=0)
    for at, node in layers.items():
        node.width = width
        items[at] = _node_item(node, node.frames)


def _side_by_side(items: list[Item], edges: list[Edge]) -> Item:
    """Open layers from left to right, with the closed boxes between them in columns."""
    columns = []
    for is_frame, run in groupby(items, lambda item: bool(item.scene.frames)):
        own = list(run)
        if is_frame:
            columns += own
            continue
        keys = {key for item in own for key in item.boxes}
        inner = [edge for edge in edges if edge.source in keys and edge.target in keys]
        edges = [edge for edge in edges if not (edge.source in keys and edge.target in keys)]
        columns.append(place(own, inner, 1))
    return place(columns, edges, 1, across=True)
