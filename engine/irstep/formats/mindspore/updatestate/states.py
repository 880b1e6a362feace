"""What the eliminators' rules have in common."""

from collections.abc import Sequence

from irstep.formats.mindspore.index import shares_debug_name
from irstep.formats.mindspore.text.attributes import primitive_attributes
from irstep.formats.mindspore.text.syntax import parse
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Kind, Operation, Rewriter, Value
from irstep.rewrite import Miss
from irstep.rewrite.pattern import unknown


def made_by(value: Value, operator: str, operands: int | None = None) -> Operation | None:
    """The call behind the value, if it is of that operator and has that many operands."""
    op = value.op
    return op if op is not None and op.name == operator and operands in (None, len(op.operands)) else None


def has_one_use(value: Value, user: Operation) -> bool:
    """Whether `user` is the value's only use. An ambiguous reference that may mean the value counts as another."""
    return (
        len(value.use_set) == 1 and next(iter(value.use_set))[0] is user and not user.module.ambiguous_references(value)
    )


def close_with(rewriter: Rewriter, old: Operation, state: Value, attach: Value | Operation) -> None:
    """Put a new UpdateState in the place of an old one."""
    rewriter.replace(old.result, rewriter.create("UpdateState", state, attach, like=old, at=old))


def bypass(rewriter: Rewriter, depend: Operation) -> None:
    """Replace a Depend with its value. An ambiguous reference that fitted both now means the value."""
    old, new = depend.result, depend.operands[0]
    narrowed = []
    for reference in depend.module.ambiguous_references(old):
        if new in reference.candidates:
            narrowed.append(narrower := Value(depend.module, reference.name, reference.type, Kind.UNRESOLVED))
            narrower.candidates = [value for value in reference.candidates if value is not old]
            rewriter.replace(reference, narrower)
    rewriter.replace(depend, new)
    if narrowed and new.op and not shares_debug_name(new.op):
        for reference in narrowed:
            rewriter.replace(reference, new)


def tuple_before(rewriter: Rewriter, state: Operation, *items: Value | Operation) -> Operation:
    return rewriter.create("MakeTuple", *items, like=state, at=state)


def other_kind(value: Value, wanted: str) -> Miss:
    """The miss for a value that is not what a rule wants."""
    if value.kind is Kind.UNRESOLVED:
        return unknown(value)
    what = {Kind.ARGUMENT: "a parameter", Kind.LITERAL: "a constant", Kind.SYMBOL: "a graph"}.get(value.kind)
    return Miss(f"{{blame}} is {value.op.name if value.op else what}, not {wanted}", [value.op or value])


def copy_call(rewriter: Rewriter, old: Operation, operands: Sequence[Value | Operation], at: Operation) -> Operation:
    """A call of the same primitive or callee, with other operands."""
    callee = callee_of(old)
    attributes = primitive_attributes(parse(old.text).attributes)
    return rewriter.create(
        old.name, *operands, attributes=attributes, links=[callee] if callee else (), like=old, at=at
    )
