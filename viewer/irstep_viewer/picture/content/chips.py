"""Chips: the small labels on a node for the operands and users that have no drawn edge."""

from collections.abc import Collection, Iterable, Sequence
from heapq import nsmallest

from irstep.ir import Kind, Operation, Value
from irstep_viewer.picture.content.labels import leaf_text, short_name
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding
from irstep_viewer.picture.content.uses import OperandUse
from irstep_viewer.picture.metrics import clip
from irstep_viewer.picture.scene import Chip, Side

_MOST_CHIPS = 6
_MOST_OF_MANY = 3
_MOST_CAPTURES = 16
_MOST_TARGETS = 40


def operand_chips(uses: Sequence[tuple[OperandUse, bool]], side: Side, marks: Marks, folding: Folding) -> list[Chip]:
    """The chips for a node's operands. `uses` pairs each use with whether its edge is drawn.

    A drawn operand becomes a dot, so that the chips stay in operand order.
    """
    hidden = [use for use, drawn in uses if not drawn or use.kind == "unresolved"]
    if not hidden:
        return []
    most = (
        _MOST_CAPTURES if hidden[-1].kind == "capture" else _MOST_OF_MANY if hidden[0].operand is None else _MOST_CHIPS
    )
    if len(uses) <= most and hidden[0].operand is not None and marks.module.format.has_values:
        return [
            Chip("", "dot") if drawn and use.kind != "unresolved" else _chip(use, side, marks, folding)
            for use, drawn in uses
            if not drawn or use.kind == "unresolved" or _keeps_place(use, side)
        ]
    if len(hidden) <= most:
        return [_chip(use, side, marks, folding) for use in hidden]
    listed = set(nsmallest(most - 1, hidden, key=lambda use: (use.side == side, use.value not in marks.roles)))
    rest = [use for use in hidden if use not in listed]
    more = Chip(
        f"↑ {sum(use.operands for use in rest):,} more",
        "more",
        tuple(_target(use.value) for use in rest[:_MOST_TARGETS]),
    )
    return [*(_chip(use, side, marks, folding) for use in hidden if use in listed), more]


def name_roles(chips: Iterable[Chip], marks: Marks) -> None:
    """Prefix the first chip of each matched value with its role in the pattern."""
    roles = {node.id: role for node, role in marks.roles.items() if isinstance(node, Value)}
    for chip in chips if roles else ():
        if chip.mark and chip.side != "before" and (role := roles.pop(chip.targets[0], None)):
            chip.text = f"{clip(role, 10)}: {chip.text}"


def users_chip(users: Collection[Operation], has_edges: bool) -> Chip:
    first = nsmallest(_MOST_TARGETS, users, key=lambda user: user.id)
    text = short_name(first[0]) if len(users) == 1 else f"{len(users):,} {'more' if has_edges else 'users'}"
    return Chip(f"↓ {text}", "users", tuple(user.id for user in first))


def _keeps_place(use: OperandUse, side: Side) -> bool:
    return use.operand is not None and use.operand >= 0 and (use.side != "before" or side == "before")


def _chip(use: OperandUse, node_side: Side, marks: Marks, folding: Folding) -> Chip:
    value = use.value
    chip = Chip("", "leaf", (_target(value),), use.operand, "both" if use.side == node_side else use.side)
    source = value.op
    if source is not None and (use.kind == "control" or not folding.is_chip(source)):
        chip.kind, chip.text = "far", f"↑ {short_name(value)}"
    elif value.kind is Kind.UNRESOLVED:
        chip.kind, chip.text = "unresolved", f"{short_name(value)} ?"
        chip.targets = tuple(map(_target, value.candidates[:_MOST_TARGETS])) or chip.targets
    elif value.kind is Kind.SYMBOL:
        chip.kind, chip.text = "callee", f"{short_name(value)} ›"
    else:
        chip.text = leaf_text(value, marks.module.format)
    if value in marks.roles or value in marks.blamed:
        chip.mark = "blamed" if value in marks.blamed else "matched"
    elif use.kind in ("effect", "control"):
        chip.mark = "effect"
    return chip


def _target(value: Value) -> int:
    return value.owner.id if isinstance(value.owner, Operation) else value.id
