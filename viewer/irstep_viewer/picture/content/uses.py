"""The operands and links of a node, before and after the step."""

from collections.abc import Collection, Container, Iterator
from itertools import zip_longest

from msgspec import Struct

from irstep.ir import Kind, Operation, Value
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import side_of
from irstep_viewer.picture.scene import Side

_STATUS = {"before": ("replaced",), "after": ("created",), "both": ()}
_KINDS = {Kind.SYMBOL: "callee", Kind.UNRESOLVED: "unresolved"}
_MOST_FAR = 48
"""How many distant operands are listed one by one, which is more than chips and their menu can show."""


class OperandUse(Struct, frozen=True):
    """One use of a value by a node, which is drawn as an edge or a chip."""

    value: Value
    operand: int | None
    """The operand's index; None if the node holds several ops."""
    side: Side
    kind: str
    """`effect`, `control`, `callee`, `unresolved`, `capture` (it flows into a loop), or empty for data."""
    operands: int = 1
    """How many operands this use summarises."""

    @property
    def classes(self) -> tuple[str, ...]:
        return (self.kind, *_STATUS[self.side]) if self.kind else _STATUS[self.side]

    @property
    def sources(self) -> list[Operation]:
        """The op that defines the value, or the candidates if the reference is ambiguous."""
        if isinstance(owner := self.value.owner, Operation):
            return [owner]
        values = self.value.candidates if self.value.kind is Kind.UNRESOLVED else []
        return [value.owner for value in values if isinstance(value.owner, Operation)]


def uses_of(op: Operation, marks: Marks, near: Container[object] | None = None) -> Iterator[OperandUse]:
    """An op's links, then its operands. An operand that the step changed gives its old value and then its new one.

    For an op with very many operands, the unchanged ones that are not defined in `near` are summarised in one last use.
    """
    format, side = marks.module.format, side_of(marks.status.get(op))
    old = marks.old_inputs.get(op) or op
    if not (op.links or old.links) and old.operands == op.operands and len(op.operands) <= _MOST_FAR:  # as most ops
        for index, value in enumerate(op.operands):
            yield OperandUse(value, index, side, _kind(value, marks))
        return
    for are_links, before, after in ((True, old.links, op.links), (False, old.operands, op.operands)):
        if side != "both":
            before = after = before if side == "before" else after
        kept = set(before).intersection(after) if len(before) != len(after) else ()
        far: list[int] = []
        for index, (was, now) in enumerate(zip_longest(before, after)):
            if near is not None and was is now and now.owner not in near and _is_ordinary(now, marks):
                far.append(index)
                if len(far) > _MOST_FAR:
                    continue
            sides: list[tuple[Value, Side]] = []
            if was is not now and was is not None and was not in kept:
                sides.append((was, "before"))
            if now is not None:
                sides.append((now, side if was is now or now in kept else "after"))
            for value, value_side in sides:
                is_control = are_links and index < len(op.links) and format.link_role(op, index) == "control"
                kind = "control" if is_control else _kind(value, marks)
                yield OperandUse(value, ~index if are_links else index, value_side, kind)
        if len(far) > _MOST_FAR:
            yield OperandUse(after[far[-1]], far[-1], side, "", len(far) - _MOST_FAR)


def uses_from_outside(ops: Collection[Operation], inside: Collection[Operation], marks: Marks) -> Iterator[OperandUse]:
    """Each value that some of the ops use and that is defined outside, once."""
    steady = [op for op in ops if op not in marks.status] if marks.status else ops
    moving = [op for op in ops if op in marks.status] if marks.status else []
    earlier = [marks.inputs_before(op) for op in moving if marks.status[op] != "created"]
    kept = dict.fromkeys(value for op in steady for values in (op.operands, op.links) for value in values)
    before = dict.fromkeys(value for inputs in earlier for values in inputs for value in values)
    after = dict.fromkeys(value for op in moving if op.alive for value in op.inputs)
    for value in kept | before | after:
        if value.owner not in inside:
            stays = value in kept or (value in before and value in after)
            yield OperandUse(
                value, None, "both" if stays else "before" if value in before else "after", _kind(value, marks)
            )


def _is_ordinary(value: Value, marks: Marks) -> bool:
    return not (value.candidates or value in marks.roles or value in marks.blamed)


def _kind(value: Value, marks: Marks) -> str:
    return _KINDS.get(value.kind) or ("effect" if marks.module.format.is_effect(value) else "")
