"""The rows with which the Node panel describes a selected layer."""

from functools import partial
from heapq import nlargest

from irstep.analysis.layers import Layer, OpCosts, with_unit
from irstep.textutil import counted
from irstep_viewer.picture.content.labels import op_node
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.overview.boxes import cost_lines, notes, repeat_name
from irstep_viewer.picture.overview.choices import LayerKey
from irstep_viewer.window.panels.links import and_more, node_row, source_rows
from irstep_viewer.window.state.layers import layer_tree, show_repeat
from irstep_viewer.window.state.model import Model
from irstep_viewer.window.widgets.row import Row, heading, link, remark, section

_MOST_OPERATORS = 6
_MOST_COSTLY = 3
_MOST_REPEATS = 200
_MOST_ASKED_FOR_SOURCE = 20


def layer_rows(model: Model, key: LayerKey) -> list[Row]:
    """The rows for a layer; none if it does not exist at this step."""
    tree = layer_tree(model)
    if not (path := tree.path(key)):
        return []
    layer = path[-1].layer
    around = [(outer.copies[tree.repeat_of(entry)] if (outer := entry.layer).copies else outer) for entry in path[:-1]]
    flops, size = map(Row, cost_lines(layer))
    if layer.flops and (total := tree.root.layer.flops):
        flops.text += f", {layer.flops / total:.1%} of the graph".replace(" 0.0%", " under 0.1%")
    commonest = layer.operators.most_common(_MOST_OPERATORS)
    operators = [Row(name, "code", trailing=[(f"{count:,}", "muted")]) for name, count in commonest]
    numbers = range(min(len(layer.copies), _MOST_REPEATS))
    repeats = [link(repeat_name(layer, number), partial(show_repeat, model, key, number)) for number in numbers]
    return [
        heading("Layer"),
        Row(layer.title, "bold"),
        Row(counted(layer.ops, "op") + " in " * bool(around) + " › ".join(outer.name for outer in around)),
        remark(" ".join(notes(layer))),
        *section("Cost, estimated from shapes", [flops, size]),
        *section("Costliest ops", _costliest(model, layer)),
        *section("Operators", operators + and_more(len(operators), len(layer.operators))),
        *section("Source", source_rows(layer.operations[:_MOST_ASKED_FOR_SOURCE], 1)),
        *section("Show a repeat", repeats + and_more(len(repeats), len(layer.copies))),
    ]


def _costliest(model: Model, layer: Layer) -> list[Row]:
    flops, rows = OpCosts.of(model.cursor.module).flops, []
    for op in nlargest(_MOST_COSTLY, map(layer.flow.ops.__getitem__, layer.members), key=lambda op: flops(op) or 0):
        if flops(op):
            rows.append(node_row(model, op))
            rows[-1].text = f"{op.label} {op_node(op, Marks(model.cursor)).title}"
            rows[-1].trailing = [(with_unit(flops(op), "FLOP"), "muted")]
    return rows
