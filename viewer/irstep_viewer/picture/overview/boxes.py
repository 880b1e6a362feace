"""The text, marks and colour of the overview's boxes."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from irstep.analysis.layers import Estimate, Layer, layers_of, with_unit
from irstep.textutil import counted
from irstep_viewer.picture.content.labels import op_node
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.metrics import PADDING, SMALL, clip, clip_middle, measure, width_of
from irstep_viewer.picture.overview.choices import Colouring, LayerChoices, LayerFold
from irstep_viewer.picture.overview.tree import Entry
from irstep_viewer.picture.scene import Node

_LONGEST_NAME = 30
_ROOM_FOR_COST = " · 999 MFLOP"
_SIGNS = {"created": "+", "replaced": "−", "changed": "~"}
_BASES = {
    "scope": "Named by the scopes of its ops.",
    "source": "Named by the source function that made its ops.",
    "structure": "Inferred by irstep from structure, and named after its ops.",
}


def title_of(layer: Layer) -> str:
    return clip_middle(layer.name, _LONGEST_NAME) + layer.title[len(layer.name) :]


def box_for(entry: Entry, marks: Marks, choices: LayerChoices, changes: Counter[str]) -> Node:
    """The measured node of a closed entry. `changes` counts what the step did inside it."""
    layer, op = entry.layer, entry.op
    if op is not None and entry.is_plain_op:
        node, room = op_node(op, marks), 0.0
        if op.meaning.terminator or (len(entry.key) == 1 and not op.meaning.fusible and len(node.subtitle) > 20):
            node.subtitle = clip(node.subtitle, 14)
        node.tooltip = "\n".join([node.tooltip, *(cost_lines(layer) if choices.has_costs else ())])
    else:
        size = counted(ops_in(entry), "op")
        node = Node(entry.first_op.id, (), "", title_of(layer), size, classes_of(layer))
        if choices.has_costs:
            is_bytes = choices.colouring is Colouring.BYTES
            cost = with_unit(layer.bytes, "B") if is_bytes else with_unit(layer.flops or None, "FLOP")
            node.subtitle = " · ".join(filter(None, [size, cost]))
        node.tooltip = "\n".join(
            [clip(layer.title, 200), *notes(layer), *(cost_lines(layer) if choices.has_costs else ())]
        )
        room = 0 if choices.has_costs else width_of(size + _ROOM_FOR_COST, SMALL) + 2 * PADDING
    ops = layer.operations
    holders = [op for op in ops if op.regions and not op.meaning.fusible]
    node.members = (*[op.id for op in ops], *(inner.id for op in holders for inner in op.walk()))
    node.fold = LayerFold(entry.key, False) if entry.can_open else None
    if changes and not node.badge:
        node.classes += ("changed",)
        node.badge = " ".join(f"{sign}{changes[word]:,}" for word, sign in _SIGNS.items() if changes[word])
        node.badge = node.badge.replace("~", "~ ", node.badge.startswith("~")) or "●"
    measure(node, 0, True)
    node.width = max(node.width, 2 * ceil(room / 2))
    return node


def ops_in(entry: Entry) -> int:
    """The ops of an entry; for a call, those of its callee."""
    body = entry.body
    return layers_of(body).ops if body and body is not entry.op and not entry.is_plain_op else entry.layer.ops


def classes_of(layer: Layer) -> tuple[str, ...]:
    is_inferred = layer.basis == "structure" and len(layer.members) > 1
    return ("layer", *["stack"] * (layer.repeats > 1), *["inferred"] * is_inferred)


def notes(layer: Layer) -> list[str]:
    """Sentences on how the layer was found."""
    sentences = [_BASES[layer.basis]]
    if layer.copies:
        first, *others = (Counter(copy.operators) for copy in layer.copies[:: len(layer.copies) // 200 + 1])
        likeness = "the same" if layer.basis == "structure" or all(other == first for other in others) else "similar"
        sentences.append(f"{layer.repeats:,} repeats with {likeness} operators.")
    if layer.part:
        sentences.append("Part {} of {}: other ops run in the middle of this layer.".format(*layer.part))
    return sentences


def cost_lines(layer: Layer) -> list[str]:
    return [describe_cost(layer.flops_estimate, "FLOP", ""), describe_cost(layer.bytes_estimate, "B", " of results")]


def describe_cost(estimate: Estimate, unit: str, what: str) -> str:
    if not estimate.unknown_ops:
        return f"{with_unit(estimate.known, unit)}{what}"
    unknown = f"{'FLOPs' if unit == 'FLOP' else 'Bytes'}{what} unknown for {counted(estimate.unknown_ops, 'op')}"
    return f"{unknown}; the others have {with_unit(estimate.known, unit)}" if estimate.known else unknown


def colour(boxes: Sequence[tuple[Node, float]], colouring: Colouring) -> None:
    """Colour each node by its amount, relative to the largest."""
    largest = max((amount for _, amount in boxes), default=0)
    for node, amount in boxes:
        if amount:
            node.heat = round((amount / largest) ** 0.6, 2)
            node.classes += (f"by-{colouring.name.lower()}",)
