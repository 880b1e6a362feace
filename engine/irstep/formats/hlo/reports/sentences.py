"""Describes a replacement as two expressions, such as `log(exponential(%x))` becomes `%x`."""

from collections.abc import Collection, Container

from irstep.formats.hlo import syntax
from irstep.formats.hlo.reports.operands import upstream_of
from irstep.formats.hlo.reports.rewinding import ELEMENT
from irstep.ir import Operation, Value
from irstep.ir.constants import repeated_value
from irstep.textutil import counted, shortened, split_outside_brackets
from irstep.trace.templates import name_nodes

_LONGEST_EXPRESSION = 90
_DEEPEST_EXPRESSION = 4
_MOST_OPERANDS = 4
_NOT_DESCRIBED = frozenset(
    {"metadata", "origin", "frontend_attributes", "backend_config", "value", *syntax.CALLEE_KEYS}
)


def matched_ops(root: Operation, new: Operation, made: Collection[Operation]) -> list[Operation]:
    """The ops between the root and the older values that its replacement uses. The rewrite looked through them."""
    kept = {value.op for op in made for value in op.operands if value.op not in made} if new in made else {new}
    leads_there: dict[Operation, None] = {}
    for op in sorted(upstream_of(root, kept).keys() - kept - {root}, key=Operation.position):
        if any(value.op in kept or value.op in leads_there for value in op.operands):
            leads_there[op] = None
    return list(leads_there)


def name_replacement(old: Operation, new: Operation | None, matched: Container[Operation | None]) -> str:
    """The rule of a step, such as `divide → multiply`. `new` is None for a value that was there already.

    If the two opcodes do not say what changed, the operands that the rewrite looked through do: `dot(transpose) → dot`.
    """
    inner = sorted({value.op.name for value in old.operands if value.op and value.op in matched})
    looked_through = f"({', '.join(inner)})" if inner and (new is None or new.name == old.name) else ""
    return f"{old.name}{looked_through} → {new.name if new else 'existing value'}"


def describe_replacement(label: str, old: Operation, new: Operation, opened: Container[Operation]) -> str:
    """A sentence on the step. The ops in `opened` are spelled out; the others are named."""
    before, after = expression(old.result, opened, True), expression(new.result, opened, new in opened)
    if new not in opened:
        kept = new.label if after == new.label else f"{new.label} = {after}"
        source = old.operands[0].op if old.name == ELEMENT and old.operands else None
        if source and source.name == "tuple" and new.result in source.operands:
            element = f"element {old.attributes.get('index')} of {source.label}"
            return f"{label} reads {element}, so it is replaced by that element, {kept}."
        return f"{label} = {before} is replaced by {kept}, which exists already."
    return f"{label} = {before} becomes {after}{_differences(old, new)}."


def describe_new_loop(label: str, old: Operation, loop: Operation) -> str:
    """A sentence on a loop that XLA rebuilt. The op that takes its uses is only a tuple of the new loop's results."""
    shapes = [op.result.type or "" for op in (old, loop)]
    was, now = (len([*filter(None, split_outside_brackets(shape[1:-1]))]) for shape in shapes)
    is_resized = was != now and all(shape.startswith("(") for shape in shapes)
    state = f", whose state has {counted(now, 'element')} instead of {was}" * is_resized
    return f"The loop {label} is replaced by the new loop {loop.label}{state}."


def describe_hoisting(label: str, old: Operation, read: Operation, opened: Container[Operation]) -> str:
    return (
        f"{label} = {expression(old.result, opened, True)} is the same in every iteration. "
        f"It is now computed before the loop, and read from element {read.attributes.get('index')} of the loop's state."
    )


def describe_unknown(unknown: list[Operation]) -> str:
    return f" XLA's log names {name_nodes(unknown)} without printing {'them' if unknown[1:] else 'it'}." * bool(unknown)


def expression(value: Value, opened: Container[Operation | None], is_root: bool) -> str:
    """The value as nested calls, as deep as fits in a sentence."""
    for depth in reversed(range(1, _DEEPEST_EXPRESSION + 1)):
        text = _spell(value, opened, depth, is_root)
        if len(text) <= _LONGEST_EXPRESSION:
            break
    return text


def _spell(
    value: Value, opened: Container[Operation | None], depth: int, is_root: bool = False, is_in_arithmetic: bool = False
) -> str:
    op = value.op
    if op is None:
        return value.label
    is_opened = is_root or (depth and op in opened and op.operands)
    if (number := _number(op)) is not None and (is_in_arithmetic or not op.operands):
        return number
    if not is_opened:
        return value.label
    if op.name == "constant":
        return f"constant({shortened(op.attributes['value'], 24)})"
    is_arithmetic = op.meaning.fusible == "elementwise"
    operands = [_spell(operand, opened, depth - 1, False, is_arithmetic) for operand in op.operands[:_MOST_OPERANDS]]
    return f"{op.name}({', '.join(operands + ['…'] * (len(op.operands) > _MOST_OPERANDS))})"


def _number(op: Operation) -> str | None:
    """The text of a scalar constant, or of one that is broadcast."""
    scalar = op.operands[0].op if op.name == "broadcast" and op.operands else op
    if scalar is None or scalar.name != "constant" or "[]" not in (scalar.result.type or ""):
        return None
    return scalar.attributes["value"] if repeated_value(scalar.constant) is not None else None


def _differences(old: Operation, new: Operation) -> str:
    """What tells two ops of one opcode apart, besides their operands."""
    was, now = old.attributes, new.attributes
    changed = [f"{key}={value}" for key, value in now.items() if key not in _NOT_DESCRIBED and was.get(key) != value]
    return f", now with {shortened(', '.join(changed), 60)}" if changed and old.name == new.name else ""
