"""Tooltips, what a click selects, and the nodes that a selection highlights."""

from collections.abc import Sequence
from html import escape

from PySide6.QtCore import Qt

from irstep.ir import Kind, Module, Operation, Value
from irstep_viewer.picture.band_stack import Hit
from irstep_viewer.picture.content.labels import describe_value, op_tooltip
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.highlights import Highlights
from irstep_viewer.picture.metrics import clip
from irstep_viewer.picture.program.lines import line_tooltip
from irstep_viewer.picture.scene import SceneNode

ADDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
"""The keys with which a click adds a second node to the selection."""
_PREVIEWED = 8
_PREVIEW_WIDTH = 140


def preview(module: Module, id: int) -> str:
    """One line of the IR, for the other end of a chip."""
    node = module.nodes[id]
    if isinstance(node, Operation):
        return clip(module.format.summary(node), _PREVIEW_WIDTH)
    return describe_value(node) if isinstance(node, Value) else ""


def tooltip(hit: Hit, module: Module) -> str:
    """The tooltip for what is under the pointer, as rich text in which the IR is escaped."""
    if hit.chip is not None:
        lines = [preview(module, id) for id in hit.chip.targets[:_PREVIEWED]]
        lines += ["…"] * (len(hit.chip.targets) > _PREVIEWED)
        lines[:0] = ["The text does not say which of these it means:"] * (
            hit.chip.kind == "unresolved" and len(lines) > 1
        )
    elif hit.node is not None:
        lines = node_tooltip(hit.node, module).split("\n")
    else:
        lines = [hit.frame.title] if hit.frame and hit.on_header else []
    text = "\n".join(lines)
    style = "pre" if max(map(len, lines), default=0) <= _PREVIEW_WIDTH else "pre-wrap"
    return f'<p style="white-space:{style}"><code>{escape(text)}</code></p>' if text else ""


def node_tooltip(node: SceneNode, module: Module) -> str:
    """A node's tooltip. The canvas lays out plain ops without theirs, which would take a quarter of the time."""
    op = module.nodes[node.key] if node.op and not node.tooltip else None
    if not isinstance(op, Operation) or op is module.root:
        return node.tooltip
    return line_tooltip(op) if "line" in node.classes else op_tooltip(op)


def callee_of(node: object) -> Operation | None:
    """The graph that opening a node leads to."""
    if not isinstance(node, Operation):
        return None
    if node.regions and node.meaning.function:
        return node
    owners = (value.owner for value in (*node.links, *node.operands) if value.kind is Kind.SYMBOL)
    return next((owner for owner in owners if isinstance(owner, Operation) and owner.regions), None)


def highlights_for(ids: Sequence[int], group: tuple[int, ...], marks: Marks) -> Highlights:
    """The highlights for a selection. `group` holds the members of a fused group that is selected as a whole."""
    module = marks.module
    nodes = [module.nodes[id] for id in ids if id < len(module.nodes)]
    values = [node for node in nodes if isinstance(node, Value)]
    ops = [node for node in nodes if isinstance(node, Operation)] + [value.op for value in values if value.op]
    users = marks.users([*values, *(result for op in ops for result in op.results)])
    sources = {value.op for op in ops for inputs in (op.inputs, *marks.inputs_before(op)) for value in inputs}
    captured: set[int] = set()
    if holders := [module.op(id) for id in group] or [op for op in ops if op.regions and not op.meaning.function]:
        from irstep.analysis.variables import captures

        captured = {(capture.definition or capture.value).id for capture in captures(holders)}
    if group:
        return Highlights(captured=captured, group=group)
    return Highlights({*ids, *(op.id for op in ops)}, {op.id for op in users | sources if op}, captured)


def with_added(selection: Sequence[int], id: int) -> list[int]:
    """A selection of a node and of the one that was chosen before it."""
    return [*[other for other in selection if other != id][-1:], id]
