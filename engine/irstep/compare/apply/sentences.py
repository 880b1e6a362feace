"""Names and explains an observed step.

A sentence tells the whole of a step: what went beside what came, and effects first. Half of a change reads as a bug.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from irstep.compare.delta import Update
from irstep.ir import Kind, Operation, Value
from irstep.textutil import counted
from irstep.trace.templates import name_nodes

_MOST_NAMED = 3

Explanation: TypeAlias = tuple[str, str]
"""The name of a step's kind, and a sentence."""


@dataclass
class StepEffects:
    """What one step did, in nodes of the module that it changed."""

    created: list[Operation] = field(default_factory=list)
    erased: list[Operation] = field(default_factory=list)
    updated: dict[Operation, Update] = field(default_factory=dict)
    phrases: dict[Operation, str] = field(default_factory=dict)
    """How the first few updated ops changed."""
    moved_from: dict[Operation, Operation | None] = field(default_factory=dict)
    """The former parent of each op that moved to another block."""
    swaps: dict[tuple[Value, Value], list[Operation]] = field(default_factory=dict)
    """An old value and a new one, with the surviving ops that turned from the first to the second."""
    combined: dict[Operation, list[Operation]] = field(default_factory=dict)
    """Surviving ops, with the erased ops whose work they took over."""


def summarise(effects: StepEffects) -> str:
    """Counts, for a step that is too large to explain."""
    changed = len({*effects.updated, *(user for users in effects.swaps.values() for user in users)})
    parts = [
        f"{counted(len(ops), 'op')} {verb} ({_count_operators(ops)})"
        for ops, verb in ((effects.erased, "removed"), (effects.created, "added"))
        if ops
    ]
    return "; ".join(parts + [f"{counted(changed, 'op')} changed"] * bool(changed)) + "."


def explain(effects: StepEffects) -> Explanation:
    erased, created = _outermost(effects.erased[::-1]), _outermost(effects.created)
    rule, sentence = (
        _explain_outlining(effects, erased, created)
        or _explain_inlining(effects, erased, created)
        or _explain_combining(effects, erased, created)
        or _explain_update(effects, erased, created)
        or _explain_swaps(effects, erased, created)
        or _explain_exchange(erased, created)
    )
    return rule, f"{sentence}."


def _explain_outlining(effects: StepEffects, erased: list[Operation], created: list[Operation]) -> Explanation | None:
    """Ops move into new functions, as in a fusion."""
    functions = {op: None for op in created if op.meaning.function}
    callers = [op for op in created if op not in functions and any(link.owner in functions for link in op.links)]
    moved = [op for op in effects.moved_from if op.function in functions and op.parent not in effects.moved_from]
    if not (callers and moved):
        return None
    target = f"the new {_ops(callers)}" if len(callers) == 1 else f"{len(callers)} new ops ({_ops(callers)})"
    sentence = f"{_ops(moved + erased)} {_verb(moved + erased, 'go', 'goes')} into {target}"
    return "outline", sentence + _also([], [op for op in created if op not in functions and op not in callers])


def _explain_inlining(effects: StepEffects, erased: list[Operation], created: list[Operation]) -> Explanation | None:
    """A call goes, and the ops of its callee move to where it was."""
    emptied = {parent for parent in effects.moved_from.values() if parent and not parent.alive}
    calls = [op for op in erased if any(link.owner in emptied for link in op.links)]
    homes = {op.function for op in calls}
    if not any(op.function in homes for op, parent in effects.moved_from.items() if parent in emptied):
        return None
    named = emptied.union(calls)
    return "inline", f"{_ops(calls)} {_is(calls)} inlined{_also([op for op in erased if op not in named], created)}"


def _explain_combining(effects: StepEffects, erased: list[Operation], created: list[Operation]) -> Explanation | None:
    """Several ops become one, which is new or is one of them, and the step does nothing else but to constants."""
    old_work, new_work = ([op for op in ops if op.operands] for ops in (erased, created))
    if len(effects.combined) == 1:
        ((survivor, absorbed),) = effects.combined.items()
        if set(old_work) != set(absorbed) or any(survivor not in op.ancestors() for op in new_work):
            return None
        is_first = any(value.op is survivor for op in absorbed for value in op.operands)
        return "combine", f"{_ops([survivor, *absorbed] if is_first else [*absorbed, survivor])} become one op"
    if len(new_work) == 1 < len(old_work) and not effects.updated:
        used = {value.op for op in old_work for value in op.operands}
        roots = [op for op in old_work if op not in used]
        if len(roots) == 1 and {(old.op, new.op) for old, new in effects.swaps} == {(roots[0], new_work[0])}:
            return "combine", f"{_ops(old_work)} become one op, {_ops(new_work)}"
    return None


def _explain_update(effects: StepEffects, erased: list[Operation], created: list[Operation]) -> Explanation | None:
    """Ops change in place. Where an op is replaced as well, that is told first."""
    ops = list(effects.updated)
    if not ops:
        return None
    op = min(effects.phrases, key=lambda op: (op.meaning.terminator, op.meaning.constant, not op.regions))
    update, phrase, subject = effects.updated[op], effects.phrases[op], "The module" if op.block is None else _ops([op])
    if all(update is Update.REORDERED for update in effects.updated.values()):
        place = "within its block" if len(ops) == 1 else "within their block"
        return "reorder", f"{_ops(ops)} {_verb(ops, 'move')} {place}{_also(erased, created)}"
    more = f", and {counted(len(ops) - 1, 'more op')} {_verb(ops[1:], 'change')}" * (len(ops) > 1)
    if any(old.op and not old.op.alive for old, _ in effects.swaps):
        rule, sentence = _explain_swaps(effects, erased, created) or _explain_exchange(erased, created)
        return rule, f"{sentence}; {subject} {phrase}{more}"
    rule = "move" if Update.MOVED in update else "change_type" if phrase.startswith("changes type") else "change"
    return "change_attributes" if "attribute" in phrase else rule, f"{subject} {phrase}{more}{_also(erased, created)}"


def _explain_swaps(effects: StepEffects, erased: list[Operation], created: list[Operation]) -> Explanation | None:
    """Users turn to other values, and it is not simply that new ops replace old ones."""
    if not effects.swaps or (erased and created):
        return None
    gone = [(old, new) for old, new in effects.swaps if isinstance(old.owner, Operation) and not old.owner.alive]
    if gone and all(_are_equal(old, new) for old, new in gone):
        merged = list({old.op: None for old, _ in gone if old.op})
        target = f"the equal {_value(gone[0][1])}" if len({new.op for _, new in gone}) == 1 else "equal ops"
        rest = [op for op in erased if op not in merged]
        return "merge_duplicates", f"{_ops(merged)} {_is(merged)} merged into {target}{_also(rest, [])}"
    if gone:
        values = list({new: None for _, new in gone})
        is_bypass = len(gone) == 1 and gone[0][0].op is not None and values[0] in gone[0][0].op.operands
        target = _value(values[0]) if len(values) == 1 else name_nodes(values)
        return (
            "bypass" if is_bypass else "replace",
            f"{_ops(erased)} {_verb(erased, 'simplify', 'simplifies')} to {target}",
        )
    is_new = set(effects.created).__contains__
    old, new = next((swap for swap in reversed(effects.swaps) if is_new(swap[1].maker)), next(iter(effects.swaps)))
    users = list(dict.fromkeys(effects.swaps[old, new]))
    target = ("the new " if is_new(new.maker) else "the equal " if _are_equal(old, new) else "") + _value(new)
    sentence = f"{_ops(users)} now {_verb(users, 'use')} {target} in place of {_value(old)}"
    if new.op and is_new(new.op) and old in new.op.operands:
        sentence = f"{_ops([new.op])} is inserted between {_value(old)} and {_ops(users)}"
    if more := len(effects.swaps) - 1:
        sentence += f", and {counted(more, 'more value')} {'is' if more == 1 else 'are'} replaced"
    return "insert" if created else "rewire", sentence + _also(erased, [op for op in created if op is not new.maker])


def _explain_exchange(erased: list[Operation], created: list[Operation]) -> Explanation:
    """What went and what came, and nothing else."""
    if not erased:
        return "add", f"{_ops(created)} {_is(created)} added"
    if not created:
        are_unused = not any(map(_has_effects, erased))
        return "remove", f"{_ops(erased)} {_is(erased)} {'unused and ' * are_unused}removed"
    before, after = _ops(erased), _ops(created)
    return "replace", f"{before} {_is(erased)} " + ("rebuilt" if before == after else f"replaced by {after}")


def _also(erased: list[Operation], created: list[Operation]) -> str:
    """The clause for the ops that a sentence has not named."""
    return f"; {_explain_exchange(erased, created)[1]}" if erased or created else ""


def _outermost(ops: Sequence[Operation]) -> list[Operation]:
    """The ops that are not just part of another, as the body of a loop or the mark of a computation's result is."""
    among = set(ops)
    outer = [op for op in ops if op.parent not in among]
    return [op for op in outer if not op.module.format.is_marker(op)] or outer


def _are_equal(old: Value, new: Value) -> bool:
    first, second = old.op, new.op
    if first is None or second is None or first.regions or old.index != new.index:
        return False
    signature = first.module.format.signature
    operands = [[value.name if value.kind is Kind.LITERAL else value for value in op.inputs] for op in (first, second)]
    return first.name == second.name and operands[0] == operands[1] and signature(first) == signature(second)


def _has_effects(op: Operation) -> bool:
    """Whether the op may matter even if nothing uses its results. An erased op's body is no longer there to ask."""
    meaning = op.meaning
    if meaning.function or op.module.format.unused_ops_die:
        return False
    return bool(op.regions) or meaning.writes or meaning.io or meaning.terminator or not (meaning.known or op.results)


def _ops(ops: Sequence[Operation]) -> str:
    """A few ops by name, or many by their operators."""
    names = [op.name if op.label == op.name else f"{op.name} {name_nodes([op])}" for op in ops[: _MOST_NAMED + 1]]
    return _join(names) if len(set(names)) == len(ops) <= _MOST_NAMED else _count_operators(ops)


def _count_operators(ops: Sequence[Operation]) -> str:
    """`memref.store × 2, arith.addi × 5 and 3 more ops`: effects first, constants last."""
    counts, meanings = Counter(op.name for op in ops), {op.name: op for op in ops}

    def rank(name: str) -> tuple[bool, bool, int]:
        meaning = meanings[name].meaning
        return not (meaning.writes or meaning.io), meaning.constant or meaning.terminator, -counts[name]

    shown = sorted(counts, key=rank)[: _MOST_NAMED + (len(counts) == _MOST_NAMED + 1)]
    names = [name if counts[name] == 1 else f"{name} × {counts[name]}" for name in shown]
    rest = len(ops) - sum(counts[name] for name in shown)
    return _join(names + [counted(rest, "more op")] * bool(rest))


def _join(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _value(value: Value) -> str:
    return f"{value.op.name} {name_nodes([value])}" if value.op else name_nodes([value])


def _is(subjects: Sequence[object]) -> str:
    return _verb(subjects, "are", "is")


def _verb(subjects: Sequence[object], plural: str, singular: str = "") -> str:
    return (singular or f"{plural}s") if len(subjects) == 1 else plural
