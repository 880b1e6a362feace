"""Names and explains an observed step."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from irstep.compare.delta import Update
from irstep.ir import Operation, Value
from irstep.textutil import counted, shortened
from irstep.trace.templates import name_nodes

_NAME = re.compile(r"%[\w.#$-]+(?:\(\w+\))?")
_NAMED_OPERATORS = 3
_LONGEST_VALUE = 40


@dataclass
class Record:
    """What one step did, in nodes of the module that it changed."""

    created: list[Operation] = field(default_factory=list)
    erased: list[Operation] = field(default_factory=list)
    updated: dict[Operation, Update] = field(default_factory=dict)
    updates: dict[Operation, str] = field(default_factory=dict)
    """How the first few of them changed."""
    swaps: dict[tuple[Value, Value], list[Operation]] = field(default_factory=dict)
    """An old value and a new one, with the surviving ops that turned from the first to the second."""
    replaced: list[tuple[Value, Value]] = field(default_factory=list)


def describe_update(old: Operation, new: Operation, update: Update, briefly: bool = False) -> str:
    """How an op changes, as the end of a sentence about it. `briefly` leaves out the values."""
    if Update.MOVED in update:
        function = new.function
        if function.label != old.function.label:
            return f"moves to {function.label}"
        homes = [op.parent.name if op.parent else "" for op in (old, new)]
        return f"moves from {homes[0]} to {homes[1]}" if homes[0] != homes[1] else "moves to another block"
    if Update.SIGNATURE not in update:
        if Update.BLOCKS in update:
            return _describe_blocks(old, new)
        if len(old.operands) != len(new.operands):
            return f"has {counted(len(new.operands), 'operand')}, where it had {len(old.operands)}"
        return "changes places with other ops" if Update.REORDERED in update else "takes other inputs"
    short = new.module.format.short_type
    for was, now in zip(old.results, new.results, strict=False):
        types = [short(type) if type else "unknown" for type in (was.type, now.type)]
        if types[0] != types[1]:
            return "changes type" + (not briefly) * f" from {_clip(types[0])} to {_clip(types[1])}"
    before, after = old.attributes, new.attributes
    if gained := [name for name in after if name not in before]:
        return f"gains the attribute{'s' * (len(gained) > 1)} {_clip(', '.join(gained), 80)}"
    if lost := [name for name in before if name not in after]:
        return f"loses the attribute{'s' * (len(lost) > 1)} {_clip(', '.join(lost), 80)}"
    for name, value in after.items():
        if before[name] != value:
            return f"changes {name}" + (not briefly) * f" from {_clip(before[name])} to {_clip(value)}"
    if any(was.type != now.type for was, now in zip(old.results, new.results, strict=False)):
        return "changes type" + (not briefly) * f" to {_clip(new.results[0].type or 'unknown', 80)}"
    if len(old.results) != len(new.results):
        return f"has {counted(len(new.results), 'result')}, where it had {len(old.results)}"
    lines = [_NAME.sub("…", op.module.format.summary(op)).rstrip(" {") for op in (old, new)]
    if lines[0] == lines[1]:
        return "changes its layout"
    return "changes" + (not briefly) * f" to {_clip(lines[1], 80)}"


def _describe_blocks(old: Operation, new: Operation) -> str:
    if len(old.blocks) != len(new.blocks):
        return f"has {counted(len(new.blocks), 'block')}, where it had {len(old.blocks)}"
    before, after = (sum(len(block.arguments) for block in op.blocks) for op in (old, new))
    return f"has {counted(after, 'parameter')}, where it had {before}" if before != after else "changes its parameters"


def summarise(record: Record) -> str:
    """A step that is too large to explain."""
    changed = len({*record.updated, *(user for users in record.swaps.values() for user in users)})
    parts = [
        f"{counted(len(ops), 'op')} {verb} ({_operators(ops)})"
        for ops, verb in ((record.erased, "removed"), (record.created, "added"))
        if ops
    ]
    return "; ".join(parts + [f"{counted(changed, 'op')} changed"] * bool(changed)) + "."


def explain(record: Record) -> tuple[str, str]:
    """The name of the step's kind, and a sentence."""
    if record.swaps and (not record.updated or any(old.op for old, _ in record.replaced)):
        return _explain_swap(record)
    if record.updated:
        return _explain_update(record)
    if record.created and record.erased:
        return "replace", f"{_ops(record.erased)} {_verb(record.erased, 'become')} {_ops(record.created)}."
    if record.created:
        return "add", f"{_ops(record.created)} {_is(record.created)} new."
    return "remove", f"{_ops(record.erased)} {_is(record.erased)} removed."


def _explain_swap(record: Record) -> tuple[str, str]:
    created = set(record.created)
    swaps = [swap for swap in record.swaps if swap[0].op and not swap[0].op.alive] or list(record.swaps)
    old, new = next((swap for swap in reversed(swaps) if swap[1].op in created), swaps[-1])
    users = record.swaps[old, new]
    if isinstance(old.owner, Operation) and not old.owner.alive:
        rule, verb = "replace", "is replaced by"
        if new.op and new.op not in created and _are_duplicates(old.owner, new.op):
            rule, verb = "merge_duplicates", "is merged into the equal"
        elif new in old.owner.operands:
            rule, verb = "bypass", "gives way to its operand"
        sentence = f"{_value(old)} {verb} {_value(new)}"
    elif new.op in created:
        rule, sentence = "insert", f"{name_nodes(users)} now {_verb(users, 'use')} the new {_value(new)}"
        sentence += f" in place of {name_nodes([old])}"
    else:
        rule, sentence = "rewire", f"{name_nodes(users)} now {_verb(users, 'use')} {_value(new)}"
        sentence += f" in place of {name_nodes([old])}"
    return rule, sentence + _besides(record, (old.owner, new.owner)) + "."


def _explain_update(record: Record) -> tuple[str, str]:
    op, how = next(iter(record.updates.items()))
    update, ops = record.updated[op], list(record.updated)
    if update is Update.REORDERED:
        return "reorder", f"{_ops(ops)} {_verb(ops, 'run')} at another point{_besides(record, ())}."
    rule = "move" if Update.MOVED in update else "change_type" if how.startswith("changes type") else "change"
    more = f", and {counted(len(ops) - 1, 'more op')} {_verb(ops[1:], 'change')}" * (len(ops) > 1)
    subject = "The module" if op.block is None else _ops([op])
    return "change_attributes" if "attribute" in how else rule, f"{subject} {how}{more}{_besides(record, ())}."


def _are_duplicates(first: Operation, second: Operation) -> bool:
    signature = first.module.format.signature
    return first.name == second.name and first.operands == second.operands and signature(first) == signature(second)


def _besides(record: Record, named: Sequence[object]) -> str:
    erased, created = ([op for op in ops if op not in named] for ops in (record.erased, record.created))
    parts = [f"{_operators(ops)} {_is(ops)} {verb}" for ops, verb in ((erased, "removed"), (created, "added")) if ops]
    return "; " + ", and ".join(parts) if parts else ""


def _operators(ops: Sequence[Operation]) -> str:
    counts = Counter(op.name for op in ops).most_common()
    named = [name if count == 1 else f"{name} × {count}" for name, count in counts[:_NAMED_OPERATORS]]
    rest = sum(count for _, count in counts[_NAMED_OPERATORS:])
    named += [f"{rest} more"] * bool(rest)
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))


def _ops(ops: Sequence[Operation]) -> str:
    if len(ops) > 1:
        functions = [op for op in ops if op.regions and op.meaning.function]
        inside = sum(op.function in functions for op in ops) if len(functions) == 1 else 0
        return f"{_ops(functions)} and its {counted(inside, 'op')}" if inside == len(ops) - 1 else _operators(ops)
    op = ops[0]
    return op.name if op.label == op.name else f"{op.name} {name_nodes(ops)}"


def _value(value: Value) -> str:
    return f"{value.op.name} {name_nodes([value])}" if value.op else name_nodes([value])


def _is(subjects: Sequence[object]) -> str:
    return "is" if len(subjects) == 1 else "are"


def _verb(subjects: Sequence[object], verb: str) -> str:
    return verb + "s" * (len(subjects) == 1)


def _clip(text: str, most: int = _LONGEST_VALUE) -> str:
    text = " ".join(text[: 4 * most].split()) or "nothing"
    return shortened(text, most)
