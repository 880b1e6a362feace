"""The text, marks and colour of the overview's boxes."""

from collections import Counter
from collections.abc import Hashable, Sequence
from copy import copy
from math import ceil
from weakref import WeakKeyDictionary, ref

from irstep.analysis.layers import Estimate, Layer, OpCosts, with_unit
from irstep.analysis.layers.following import followed_layers
from irstep.textutil import counted
from irstep_viewer.picture.content.labels import inferred_type, op_node, op_tooltip
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.metrics import PADDING, SMALL, clip, clip_middle, measure, width_of
from irstep_viewer.picture.overview.choices import Colouring, LayerChoices, LayerFold
from irstep_viewer.picture.overview.tree import LayerEntry
from irstep_viewer.picture.scene import SceneNode
from irstep_viewer.picture.theme import SIGNS

_LONGEST_NAME = 26
_LONGEST_TYPE = 20
_LONGEST_SIZES = 80
_ROOM_FOR_COST = " · cost unknown"
_BASES = {
    "scope": "Named by the scopes of its ops.",
    "source": "Named by the source function that made its ops.",
    "structure": "Inferred by irstep from structure, and named after its ops.",
}


def title_of(layer: Layer) -> str:
    return clip_middle(layer.name, _LONGEST_NAME) + layer.title[len(layer.name) :]


def repeat_name(stack: Layer, number: int) -> str:
    is_named = stack.copies[0].name != stack.copies[1].name
    return clip_middle(stack.copies[number].name, 2 * _LONGEST_NAME) if is_named else f"repeat {number + 1:,}"


_UNMARKED: WeakKeyDictionary[Layer, tuple[Hashable, SceneNode]] = WeakKeyDictionary()
"""The boxes of layers that a step says nothing of, most of which the step before showed too."""


def box_for(
    entry: LayerEntry, marks: Marks, choices: LayerChoices, changes: Counter[str], is_among_layers: bool
) -> SceneNode:
    """The measured node of a closed entry. `changes` counts what the step did inside it."""
    layer = entry.layer
    if changes or entry.op:
        node = _new_box(entry, marks, choices, changes, is_among_layers)
    else:
        costs = choices.has_costs and OpCosts.of(marks.module)  # another object once inferred shapes have changed
        look = layer.revision, layer.part, costs and ref(costs), choices.colouring
        if (found := _UNMARKED.get(layer)) is None or found[0] != look:
            found = _UNMARKED[layer] = look, _new_box(entry, marks, choices, changes, is_among_layers)
        node = copy(found[1])
        node.key = entry.first_op.id
    node.members = layer.ids if choices.has_costs else (entry.first_op.id,)
    node.fold = LayerFold(entry.key, False) if entry.can_open else None
    return node


def _new_box(
    entry: LayerEntry, marks: Marks, choices: LayerChoices, changes: Counter[str], is_among_layers: bool
) -> SceneNode:
    layer, op = entry.layer, entry.op
    if op is None or not entry.is_plain_op:
        node = _layer_node(entry, choices)
    else:
        node = op_node(op, marks, may_infer=choices.has_costs)
        node.tooltip = node.tooltip or op_tooltip(op)  # the costs go below it, so it cannot be left for later
        if is_among_layers and op.results and not node.earlier:  # its name and details would make the layers look small
            inferred = inferred_type(op) if choices.has_costs else ""
            node.subtitle = clip(inferred or op.module.format.short_type(op.results[0].type or ""), _LONGEST_TYPE)
    node.tooltip = "\n".join([node.tooltip, *(cost_lines(layer) if choices.has_costs else ())])
    if choices.has_costs and layer.sizes_used:
        node.classes += ("costs-for",)
        node.costs_for = clip(layer.sizes_used, _LONGEST_SIZES)
    if changes.total() > changes["sought"] and entry.can_open and not node.badge:
        counts = [f"{SIGNS[word]}{changes[word]:,}" for word in ("created", "replaced") if changes[word]]
        node.badge = " ".join(counts) or (f"~ {changes['changed']:,}" if changes["changed"] else "")
        node.classes += ("changed" if node.badge else "matched",)
    measure(node, 0, True)
    if not (choices.has_costs or entry.is_plain_op):
        node.width = max(node.width, 2 * ceil(width_of(node.subtitle + _ROOM_FOR_COST, SMALL) / 2 + PADDING))
    return node


def _layer_node(entry: LayerEntry, choices: LayerChoices) -> SceneNode:
    layer, body = entry.layer, entry.body
    is_call = body is not None and body is not entry.op
    words = [f"calls {counted(followed_layers(body).ops, 'op')}" if body and is_call else counted(layer.ops, "op")]
    if choices.has_costs:
        amount, unit = (layer.bytes, "B") if choices.colouring is Colouring.BYTES else (layer.flops, "FLOP")
        if amount != 0:
            words.append(with_unit(amount, unit) or "cost unknown")
    operator = entry.op.name if entry.op else layer.name
    node = SceneNode(entry.first_op.id, (), operator, title_of(layer), " · ".join(words), classes_of(layer))
    node.tooltip = "\n".join([clip(layer.title, 200), *notes(layer)])
    return node


def classes_of(layer: Layer) -> tuple[str, ...]:
    is_inferred = layer.basis == "structure" and len(layer.members) > 1
    return ("layer", *["stack"] * (layer.repeats > 1), *["inferred"] * is_inferred)


def notes(layer: Layer) -> list[str]:
    """Sentences on how the layer was found."""
    sentences = [] if layer.basis == "structure" and len(layer.members) == 1 else [_BASES[layer.basis]]
    if layer.copies:
        sample = (*layer.copies[:: len(layer.copies) // 200 + 1], layer.copies[-1])
        first, *others = (copy.operators for copy in sample)
        likeness = "the same" if all(other.items() == first.items() for other in others) else "similar"
        sentences.append(f"{layer.repeats:,} repeats with {likeness} operators.")
    if layer.part:
        sentences.append("Part {} of {}: other ops run in the middle of this layer.".format(*layer.part))
    return sentences


def cost_lines(layer: Layer) -> list[str]:
    lines = [describe_cost(layer.flops_estimate, "FLOP", ""), describe_cost(layer.bytes_estimate, "B", " of results")]
    return [f"{line} for {layer.sizes_used}" for line in lines] if layer.sizes_used else lines


def describe_cost(estimate: Estimate, unit: str, what: str) -> str:
    if not estimate.unknown_ops:
        return f"{with_unit(estimate.known, unit)}{what}"
    unknown = f"{'FLOPs' if unit == 'FLOP' else 'Bytes'}{what} unknown for {counted(estimate.unknown_ops, 'op')}"
    return f"{unknown}; the others have {with_unit(estimate.known, unit)}" if estimate.known else unknown


def colour(boxes: Sequence[tuple[SceneNode, float]], colouring: Colouring) -> None:
    """Colour each node by its amount, relative to the largest."""
    largest = max((amount for _, amount in boxes), default=0)
    for node, amount in boxes:
        if amount:
            node.heat = round((amount / largest) ** 0.6, 2)
            node.classes += (f"by-{colouring.name.lower()}",)
