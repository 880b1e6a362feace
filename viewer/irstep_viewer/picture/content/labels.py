"""The text of nodes and chips."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from irstep.ir import Block, Format, Kind, Operation, Value
from irstep.textutil import counted
from irstep_viewer.picture.content.contents import contents_title, operators_title
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import constant_behind, side_of
from irstep_viewer.picture.content.step_changes import OpState
from irstep_viewer.picture.metrics import clip, clip_middle
from irstep_viewer.picture.scene import SceneNode
from irstep_viewer.picture.theme import SIGNS

_WORDS = {"created": "new"}
_TITLE = 32
_NAME = 20
_LINE = 36
_TYPE = 24
_DETAIL = 26
_STATEMENT = 72
_LAYOUT = 84
_BRANCH = 28
_PARAMETER = 32
_TOOLTIP = 600
_MOST_CHANGES = 3
_MOST_SPARE_NAMES = 3


def op_node(op: Operation, marks: Marks, may_infer: bool = True, with_tooltip: bool = True) -> SceneNode:
    """`may_infer` allows a type that the IR does not give, which may take a pass over all ops before this one."""
    format = marks.module.format
    name = format.labels.parameter_name(op.results[0]) if op.results and not op.operands else ""
    detail = (name and clip_middle(name, _DETAIL)) or format.detail(op)
    for value in (*op.links, *op.operands[:1]) if detail else ():
        if not value.op and detail == format.short_leaf(value.name):
            detail = ""
    inferred = inferred_type(op) if may_infer else ""
    subtitle = _subtitle(op, [result.type for result in op.results], detail, inferred)
    node = SceneNode(op.id, (op.id,), op.name, _title(op.name, format), subtitle)
    node.layout, node.tooltip = layout_text(op), op_tooltip(op) if with_tooltip or inferred else ""
    if inferred:
        node.tooltip += f"\n{clip(inferred, _TOOLTIP)} is inferred; the IR does not give this type"
    if contents := contents_title(op):
        node.title = f"{node.title}: {contents}"
    if op in marks.marked or op.id in marks.problems:
        mark(node, op, marks)
        if marks.status.get(op) == "changed":
            list_changes(node, op, marks)
        if old := marks.old_summaries.get(op):
            title = node.title if old.name == op.name else _title(old.name, format)
            node.earlier = title, _subtitle(op, old.types, old.detail)
    return node


def op_tooltip(op: Operation) -> str:
    return clip(op.module.format.summary(op), _TOOLTIP) + layout_tooltip(op) + spare_name_tooltip(op)


def inferred_type(op: Operation) -> str:
    """The inferred type of the op's first result, marked as such; empty if it has its own, or none follows."""
    format, results = op.module.format, op.results
    type = format.costs.inferred_type(results[0]) if results and not results[0].type else None
    return f"≈{format.short_type(type)}" if type else ""


@lru_cache(maxsize=1024)
def _title(operator: str, format: Format) -> str:
    return clip_middle(format.labels.operator(operator), _TITLE)


def list_changes(node: SceneNode, op: Operation, marks: Marks, with_place: bool = True) -> None:
    """Give a node the lines that say how the step changed its op. The tooltip gets those that do not fit."""
    changes = list(_changes(op, marks, with_place))
    if len(changes) > _MOST_CHANGES:
        node.tooltip = "\n".join([node.tooltip, *changes[:20]])
        changes[_MOST_CHANGES - 1 :] = [f"and {len(changes) - _MOST_CHANGES + 1:,} more"]
    node.changes = changes


def folded_node(ops: list[Operation], marks: Marks, title: str = "") -> SceneNode:
    """One node for several ops. Without a title, it is named after their operators."""
    first, ids = ops[0], tuple(op.id for op in ops)
    commonest = Counter(op.name for op in ops).most_common(8)
    if not title and commonest[1:]:
        node = SceneNode(first.id, ids, "", operators_title(ops), counted(len(ops), "op"))
        mark(node, first, marks)
    elif not title:
        names = f"{clip_middle(first.label, 14)} … {clip_middle(ops[-1].label, 14)}" if first.results else ""
        node = SceneNode(first.id, ids, first.name, f"{_title(first.name, first.module.format)} × {len(ops):,}", names)
        mark(node, first, marks)
    else:
        node = SceneNode(first.id, ids, "", clip_middle(title, _TITLE), counted(len(ops), "op"))
        if statuses := {marks.status[op] for op in ops if op in marks.status}:
            status = statuses.pop() if len(statuses) == 1 and all(op in marks.status for op in ops) else "changed"
            node.classes, node.side, node.badge = (status,), side_of(status), SIGNS[status]
        elif first in marks.hops:
            node.classes = ("cycle",)
    node.classes, node.hop = (*node.classes, "folded"), 0
    node.tooltip = "\n".join(f"{clip(name, 80)} × {number:,}" for name, number in commonest)
    return node


def block_node(block: Block) -> SceneNode:
    arguments = clip(", ".join(argument.label for argument in block.arguments), _LINE)
    title = clip(block.name or "entry", _TITLE)
    return SceneNode(
        block.id, (block.id,), "", title, arguments, ("block",), tooltip=clip(block.text.strip(), _TOOLTIP)
    )


def value_node(value: Value, marks: Marks) -> SceneNode:
    type = clip(marks.module.format.short_type(value.type), _LINE) if value.type else ""
    name = marks.module.format.labels.parameter_name(value) or value.label
    node = SceneNode(value.id, (value.id,), "", clip_middle(name, _TITLE), type, ("argument",))
    node.tooltip = describe_value(value)
    mark(node, value, marks)
    return node


def describe_value(value: Value) -> str:
    own = value.maker.module.format.labels.parameter_name(value) if value.maker else ""
    name = f"{value.label} ({own})" if own else value.label
    return clip(f"{name} : {value.type}" if value.type else name, _TOOLTIP)


def leaf_text(value: Value, format: Format) -> str:
    """The text of a chip: a parameter's name, or a constant's value."""
    constant = constant_behind(value.op) if value.op else None
    if constant and (detail := format.detail(constant)):
        return clip(detail, _NAME - 4)
    if own := format.labels.parameter_name(value):
        return clip_middle(own, _PARAMETER)
    name = value.label if value.op else format.short_leaf(value.label)
    return clip(name, _NAME) if value.kind is Kind.LITERAL else clip_middle(name, _NAME)


def short_name(node: Operation | Value) -> str:
    return clip_middle(node.label, _NAME)


def successor_labels(op: Operation) -> dict[Block, str]:
    """The label of the edge to each successor. Those that the format cannot name are numbered."""
    known = op.module.format.labels.branches(op).successors if op.successors[1:] else [""]
    labels: dict[Block, list[str]] = {}
    for number, block in enumerate(op.successors):
        labels.setdefault(block, []).append(known[number] if number < len(known) else f"successor {number}")
    return {block: clip(", ".join(own), _BRANCH) for block, own in labels.items()}


def layout_text(op: Operation) -> str:
    """What an op that is there to change a layout changes it from and to; empty for any other op."""
    labels = op.module.format.labels
    if not op.results or not labels.changes_layout(op):
        return ""
    old, new = (labels.layout(op, type or "") for type in (labels.source_type(op), op.results[0].type))
    return clip(old.change_to(new) if old != new and old.name else new.name, _LAYOUT)


def spare_name_tooltip(op: Operation) -> str:
    """The lines of a tooltip that explain names such as `%_old.5` in an op's text; empty if it has none."""
    prefix = op.module.format.text_constraints.spare_prefix
    arguments = op.regions[0].blocks[0].arguments if op.regions and op.regions[0].blocks else ()
    values = [value for value in (*op.results, *op.operands, *arguments) if prefix in value.name]
    if not values:
        return ""
    spare = [value for value in dict.fromkeys(values) if value.name != value.label][:_MOST_SPARE_NAMES]
    lines = "".join(f"\n{value.name} is {value.label} of the dump before this pass." for value in spare)
    return lines and f"{lines}\nThe next dump gives such a name to another value, and this pass erases the old one."


def layout_tooltip(op: Operation) -> str:
    """The lines of a tooltip that give the layouts of an op's first operand and result in full."""
    labels, type = op.module.format.labels, (op.results[0].type or "") if op.results else ""
    if labels.changes_layout(op):
        found = [("from", labels.layout(op, labels.source_type(op))), ("to", labels.layout(op, type))]
    elif (layout := labels.layout(op, type)).fields:
        found = [("layout", layout)]
    else:
        return ""
    return "".join(f"\n{word} {clip(str(layout), _TOOLTIP)}" for word, layout in found if layout.fields)


def _subtitle(op: Operation, types: Sequence[str | None], detail: str, inferred: str = "") -> str:
    if not types or not op.module.format.has_values:
        return clip(detail, _STATEMENT)
    shown = clip(op.module.format.short_type(types[0]) if types[0] else inferred, _TYPE)
    more = f"+{len(types) - 1}" if len(types) > 1 else ""
    return " ".join(filter(None, [clip_middle(op.label, _NAME), shown, more, detail and clip(detail, _DETAIL)]))


def mark(node: SceneNode, subject: Operation | Value, marks: Marks) -> None:
    """Give a node the classes, side and badge for what the step or the overlay says of its subject."""
    status = marks.status.get(subject) if isinstance(subject, Operation) else None
    role, problem = marks.roles.get(subject), marks.problems.get(subject.id)
    node.hop = marks.hops.get(subject, 0) if isinstance(subject, Operation) else 0
    blamed = subject in marks.blamed
    flags = {"matched": role is not None, "cycle": node.hop, "blamed": blamed, "problem": problem}
    node.classes += (*([status] if status else []), *(name for name, flag in flags.items() if flag))
    node.side = side_of(status)
    words = ["!" if blamed or problem else "", SIGNS.get(status or ""), role or _WORDS.get(status or "")]
    node.badge = clip(" ".join(filter(None, words)), 16)
    if problem:
        node.tooltip += "\n" + clip(problem, _TOOLTIP)


def _changes(op: Operation, marks: Marks, with_place: bool) -> Iterator[str]:
    format = marks.module.format
    if was := marks.old_summaries.get(op):
        yield from dict.fromkeys(_type_changes(op, was))
    for old, new in zip(marks.inputs_before(op), (op.operands, op.links), strict=True):
        if len(old) == len(new):
            pairs = dict.fromkeys(pair for pair in zip(old, new, strict=True) if pair[0] is not pair[1])
            names = ([value.label if value.op else leaf_text(value, format) for value in pair] for pair in pairs)
            yield from (_arrow(*pair) for pair in names if pair[0] != pair[1])
        else:
            yield f"{len(old):,} → {counted(len(new), 'input')}"
    is_outlined = marks.old_group.get(op) is not None and op.group is None  # its frames say where it went
    if with_place and not is_outlined and (block := marks.old_block.get(op)) and op.block:
        yield "moved" if block is op.block else _arrow(place_name(block), place_name(op.block))
    if was:
        now = OpState.of(op)
        if was.name != now.name:
            yield _arrow(was.name, now.name)
        for key in {**was.attributes, **now.attributes}:
            if was.attributes.get(key) != now.attributes.get(key):
                yield f"{clip(key, 16)}: " + _arrow(was.attributes.get(key, "none"), now.attributes.get(key, "none"))
        if was.arguments != now.arguments:
            yield f"{was.arguments:,} → {counted(now.arguments, 'argument')}"
        if was.blocks != now.blocks:
            yield f"{was.blocks:,} → {counted(now.blocks, 'block')}"


def _type_changes(op: Operation, was: OpState) -> Iterator[str]:
    format = op.module.format
    for before, after in zip(was.types, (result.type for result in op.results), strict=False):
        if before != after:
            short = [format.short_type(type) if type else "?" for type in (before, after)]
            old_layout, new_layout = (format.labels.layout(op, type or "") for type in (before, after))
            if short[0] != short[1]:
                yield _arrow(*short)
            elif old_layout != new_layout:
                yield clip(old_layout.change_to(new_layout), _LAYOUT)
            else:
                yield _arrow(before or "?", after or "?")


def place_name(block: Block) -> str:
    """The label of a block, or else of the op that holds it."""
    return block.name or (block.parent.label if block.parent else "")


def _arrow(old: str, new: str) -> str:
    """The text `old → new`. Long texts are shortened to the part that differs."""
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))) - 4
    if max(len(old), len(new)) > _NAME and same > 1:
        old, new = "…" + old[same:], "…" + new[same:]
    return f"{clip(old, _NAME)} → {clip(new, _NAME)}"
