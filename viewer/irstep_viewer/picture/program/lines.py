"""The words and marks of a program's lines. Each line is a node of the scene, with the class `line`."""

from collections.abc import Sequence

from irstep.ir import Block, Node, Operation, Value
from irstep.ir.labels import listed
from irstep.ir.text_constraints import SPARE_PREFIX
from irstep_viewer.picture.content import labels
from irstep_viewer.picture.metrics import clip
from irstep_viewer.picture.program.changes import FlowChanges
from irstep_viewer.picture.scene import SceneNode, Side

_LONGEST = 200
_LONGEST_TYPE = 30
_TOOLTIP = 600
_EMPTY = " { }"
_REGION_WORDS = {"true": "", "false": "else"}


def is_hidden(op: Operation, changes: FlowChanges) -> bool:
    """Whether the op is an empty terminator of an inner region, which says nothing unless a step is about it."""
    if op.operands or op.successors or op.regions or op.results or op.block is None or not op.meaning.terminator:
        return False
    marks, owner = changes.marks, op.parent
    is_named = op in marks.roles or op in marks.blamed or op in marks.centre or op in marks.subjects
    if owner is None or owner.meaning.function or is_named:
        return False
    return op not in marks.status or len(marks.status) > 1


def is_empty(block: Block, changes: FlowChanges) -> bool:
    """Whether a block has no line to show. One that is erased does not count, since its ops may have moved out."""
    owner, first = block.parent, block.first
    return owner is not None and owner.alive and (first is None or (first is block.last and is_hidden(first, changes)))


def op_line(op: Operation, changes: FlowChanges, side: Side) -> SceneNode:
    marks, format = changes.marks, op.module.format
    node = SceneNode(op.id, (op.id,), op.name, clip(format.labels.line(op), _LONGEST), classes=("line",))
    node.tooltip = line_tooltip(op) if marks.needs_tooltip(op) else ""
    node.uses, node.defines = _named(op.operands, op), _named(defined_by(op), op)
    if op.regions and op.regions[0].blocks and is_empty(entry := op.regions[0].blocks[0], changes):
        node.title += _EMPTY * (block_header(entry, changes) is None)
    if SPARE_PREFIX in node.title and labels.spare_name_tooltip(op):
        node.classes += ("spare-name",)
    if format.has_values and len(op.results) == 1 and (value := op.results[0]).op and value.type:
        node.subtitle = clip(format.short_type(value.type), _LONGEST_TYPE)
        node.layout = labels.layout_text(op)
        if (name := format.labels.parameter_name(value)) and not node.title.endswith(name):
            node.subtitle += f" {clip(name, 2 * _LONGEST_TYPE)}"
    if op.group is not None:
        node.layout = f"fused group {op.group}"
    if op in marks.marked or op.id in marks.problems:
        labels.mark(node, op, marks)
        node.badge = clip(marks.roles.get(op, ""), 14)
        if op in changes.moved:
            node.classes = tuple("moved" if name == "changed" else name for name in node.classes)
        elif marks.status.get(op) == "changed" and side != "before":
            labels.list_changes(node, op, marks, with_place=False)
    return node


def line_tooltip(op: Operation) -> str:
    layout = labels.layout_tooltip(op) if len(op.results) == 1 and op.results[0].type else ""
    return clip(op.module.format.summary(op), _TOOLTIP) + labels.spare_name_tooltip(op) + layout


def function_header(graph: Operation, entry: Block | None, changes: FlowChanges) -> SceneNode:
    """The first line of a function, or of an op that is opened as one."""
    module = graph.module
    node = (
        SceneNode(graph.id, (graph.id,), graph.name, "module")
        if graph is module.root
        else op_line(graph, changes, "both")
    )
    node.classes = ("line", "header", *(name for name in node.classes if name != "line"))
    node.members += tuple(argument.id for argument in entry.arguments) if entry else ()
    return node


def block_header(block: Block, changes: FlowChanges) -> SceneNode | None:
    """The line that starts a block, such as `^bb1(%i)` or `else`; None if the op's own line says it all."""
    region, owner = block.region, block.parent
    assert region is not None and owner is not None
    words = []
    if block is next(iter(region.blocks), None) and owner.regions[1:] and region in owner.regions:
        number = owner.regions.index(region)
        known = owner.module.format.labels.branches(owner).regions
        label = known[number] if number < len(known) else f"region {number}" * bool(number)
        words.append(_REGION_WORDS.get(label, label))
    # The arguments of an op's first block are in the op's own line, unless the text gives that block a label.
    has_arguments = block.arguments and (block.text.strip() or is_later_block(block, owner))
    if has_arguments or (block.name and (len(region.blocks) > 1 or block in changes.blocks)):
        words.append(f"{block.name}({listed(block.arguments)})" if block.arguments else block.name)
    if not any(words):
        return None
    status = changes.blocks.get(block)
    members = (block.id, *(argument.id for argument in block.arguments))
    node = SceneNode(block.id, members, "", clip(" ".join(words).strip(), _LONGEST))
    node.title += _EMPTY * is_empty(block, changes)
    node.classes = ("line", "header", "block", *([status] if status else []))
    node.defines = _named(block.arguments, owner)
    node.tooltip = clip(owner.module.format.fill(block).strip(), _TOOLTIP)
    return node


def is_later_block(block: Block, owner: Operation) -> bool:
    """Whether a block is any but the first of its op."""
    return not any(block in region.blocks[:1] for region in owner.regions[:1])


def defined_by(node: Node) -> list[Value]:
    """The values that a node's line defines. The header of a function or a loop defines its first block's arguments."""
    if isinstance(node, Operation):
        entry = node.regions[0].blocks[:1] if node.regions else ()
        return [*node.results, *(argument for block in entry for argument in block.arguments)]
    return list(node.arguments) if isinstance(node, Block) else []


def _named(values: Sequence[Value], op: Operation) -> dict[int, str]:
    """The labels of an op's values, of which it may have thousands. Only a spare name differs from its label."""
    prefix = op.module.format.text_constraints.spare_prefix
    return {value.id: value.label if prefix in value.name else value.name for value in values}
