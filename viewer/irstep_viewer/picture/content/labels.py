"""The text of nodes and chips."""

from collections import Counter
from collections.abc import Iterator, Sequence

from irstep.ir import Block, Format, Kind, Operation, Value
from irstep.textutil import counted
from irstep_viewer.picture.content.marks import Marks, OpSummary
from irstep_viewer.picture.content.nesting import constant_behind, side_of
from irstep_viewer.picture.metrics import clip, clip_middle
from irstep_viewer.picture.scene import Node

_SIGNS = {"replaced": "−", "created": "+", "changed": "~"}
_WORDS = {"created": "new"}
_TITLE = 32
_NAME = 20
_LINE = 36
_TYPE = 24
_DETAIL = 26
_STATEMENT = 72
_TOOLTIP = 600
_MOST_CHANGES = 3


def op_node(op: Operation, marks: Marks) -> Node:
    format = marks.module.format
    detail = format.detail(op)
    if detail and detail in (format.short_leaf(value.name) for value in (*op.links, *op.operands[:1]) if not value.op):
        detail = ""
    subtitle = _subtitle(op, [result.type for result in op.results], detail)
    node = Node(op.id, (op.id,), op.name, clip_middle(op.name, _TITLE), subtitle)
    node.tooltip = clip(format.summary(op), _TOOLTIP)
    if op in marks.marked or op.id in marks.problems:
        _mark(node, op, marks)
        changes = list(_changes(op, marks)) if marks.status.get(op) == "changed" else []
        if len(changes) > _MOST_CHANGES:
            node.tooltip = "\n".join([node.tooltip, *changes[:20]])
            changes[_MOST_CHANGES - 1 :] = [f"and {len(changes) - _MOST_CHANGES + 1:,} more"]
        node.changes = changes
        if old := marks.old_summaries.get(op):
            node.earlier = clip_middle(old.name, _TITLE), _subtitle(op, old.types, old.detail)
    return node


def folded_node(ops: list[Operation], marks: Marks, title: str = "") -> Node:
    """One node for several ops. Without a title, they are repeats of one operator."""
    first, ids = ops[0], tuple(op.id for op in ops)
    if not title:
        names = f"{clip_middle(first.label, 14)} … {clip_middle(ops[-1].label, 14)}" if first.results else ""
        node = Node(first.id, ids, first.name, f"{clip_middle(first.name, _TITLE)} × {len(ops):,}", names)
        _mark(node, first, marks)
    else:
        node = Node(first.id, ids, "", clip_middle(title, _TITLE), counted(len(ops), "op"))
        if statuses := {marks.status[op] for op in ops if op in marks.status}:
            status = statuses.pop() if len(statuses) == 1 and all(op in marks.status for op in ops) else "changed"
            node.classes, node.side, node.badge = (status,), side_of(status), _SIGNS[status]
    node.classes, node.hop = (*node.classes, "folded"), 0
    commonest = Counter(op.name for op in ops).most_common(8)
    node.tooltip = "\n".join(f"{clip(name, 80)} × {number:,}" for name, number in commonest)
    return node


def block_node(block: Block) -> Node:
    arguments = clip(", ".join(argument.label for argument in block.arguments), _LINE)
    title = clip(block.name or "entry", _TITLE)
    return Node(block.id, (block.id,), "", title, arguments, ("block",), tooltip=clip(block.text.strip(), _TOOLTIP))


def value_node(value: Value, marks: Marks) -> Node:
    type = clip(marks.module.format.short_type(value.type), _LINE) if value.type else ""
    node = Node(value.id, (value.id,), "", clip_middle(value.label, _TITLE), type, ("argument",))
    node.tooltip = describe_value(value)
    _mark(node, value, marks)
    return node


def describe_value(value: Value) -> str:
    return clip(f"{value.label} : {value.type}" if value.type else value.label, _TOOLTIP)


def leaf_text(value: Value, format: Format) -> str:
    """The text of a chip: a parameter's name, or a constant's value."""
    constant = constant_behind(value.op) if value.op else None
    if constant and (detail := format.detail(constant)):
        return clip(detail, _NAME - 4)
    name = value.label if value.op else format.short_leaf(value.label)
    return clip(name, _NAME) if value.kind is Kind.LITERAL else clip_middle(name, _NAME)


def short_name(node: Operation | Value) -> str:
    return clip_middle(node.label, _NAME)


def _subtitle(op: Operation, types: Sequence[str | None], detail: str) -> str:
    if not types or not op.module.format.has_values:
        return clip(detail, _STATEMENT)
    format, type = op.module.format, types[0] or ""
    shown = type and clip(format.short_type(type), _TYPE) + clip(format.labels.layout(op, type), _TYPE)
    more = f"+{len(types) - 1}" if len(types) > 1 else ""
    return " ".join(filter(None, [clip_middle(op.label, _NAME), shown, more, clip(detail, _DETAIL)]))


def _mark(node: Node, subject: Operation | Value, marks: Marks) -> None:
    status = marks.status.get(subject) if isinstance(subject, Operation) else None
    role, problem = marks.roles.get(subject), marks.problems.get(subject.id)
    node.hop = marks.hops.get(subject, 0) if isinstance(subject, Operation) else 0
    blamed = subject in marks.blamed
    flags = {"matched": role is not None, "cycle": node.hop, "blamed": blamed, "problem": problem}
    node.classes += (*([status] if status else []), *(name for name, flag in flags.items() if flag))
    node.side = side_of(status)
    words = ["!" if blamed or problem else "", _SIGNS.get(status or ""), role or _WORDS.get(status or "")]
    node.badge = clip(" ".join(filter(None, words)), 16)
    if problem:
        node.tooltip += "\n" + clip(problem, _TOOLTIP)


def _changes(op: Operation, marks: Marks) -> Iterator[str]:
    format = marks.module.format
    for old, new in zip(marks.inputs_before(op), (op.operands, op.links), strict=True):
        if len(old) == len(new):
            pairs = dict.fromkeys((was, now) for was, now in zip(old, new, strict=True) if was is not now)
            names = ([value.label if value.op else leaf_text(value, format) for value in pair] for pair in pairs)
            yield from (_arrow(was, now) for was, now in names if was != now)
        else:
            yield f"{len(old):,} → {counted(len(new), 'input')}"
    if (block := marks.old_block.get(op)) and op.block:
        yield "moved" if block is op.block else _arrow(_place(block), _place(op.block))
    if was := marks.old_summaries.get(op):
        now = OpSummary.of(op)
        if was.name != now.name:
            yield _arrow(was.name, now.name)
        for before, after in zip(was.types, now.types, strict=False):
            if before != after:
                short = [format.short_type(type) if type else "?" for type in (before, after)]
                yield _arrow(*short) if short[0] != short[1] else _arrow(before or "?", after or "?")
        for key in {**was.attributes, **now.attributes}:
            if was.attributes.get(key) != now.attributes.get(key):
                yield f"{clip(key, 16)}: " + _arrow(was.attributes.get(key, "none"), now.attributes.get(key, "none"))
        if was.arguments != now.arguments:
            yield f"{was.arguments:,} → {counted(now.arguments, 'argument')}"


def _place(block: Block) -> str:
    return block.name or (block.parent.label if block.parent else "")


def _arrow(old: str, new: str) -> str:
    """The text `old → new`. Long texts are shortened to the part that differs."""
    same = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))) - 4
    if max(len(old), len(new)) > _NAME and same > 1:
        old, new = "…" + old[same:], "…" + new[same:]
    return f"{clip(old, _NAME)} → {clip(new, _NAME)}"
