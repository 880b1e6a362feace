"""Finds the surviving ops that took over the work of erased neighbours, as when an activation is fused into a matmul.

Half of such a change would compute something else, so it is one step.
"""

from collections.abc import Callable, Iterable

from irstep.compare.delta import NO_UPDATE, Delta, Update
from irstep.ir import Operation

_MOST_ABSORBED = 24


def find_combined(delta: Delta) -> dict[Operation, list[Operation]]:
    """Maps each such op of the new module to the old ops that it absorbed."""
    new_of = delta.pairing.new_of
    erased = {op: None for op in delta.erased if op.operands and op.results and op.block in new_of}
    neighbours = {other: None for op in erased for other in (*_producers(op), *op.users) if other in new_of}
    combined = {}
    for old in (op for op in neighbours if not op.meaning.terminator):
        new = new_of[old]
        has_new_text = Update.SIGNATURE in delta.updated.get(new, NO_UPDATE)
        if has_new_text or old.regions:
            absorbed = _absorbed_producers(old, new, delta, erased) + _absorbed_consumers(old, new, delta, erased)
            if old.regions:  # a loop or a generic op takes in one of its own kind, and its body shows it
                alike = any(op.name == old.name for op in absorbed)
                absorbed = absorbed if alike and (has_new_text or _has_new_body(new, delta)) else []
            if absorbed:
                combined[new] = absorbed
    return combined


def _absorbed_producers(old: Operation, new: Operation, delta: Delta, erased: dict[Operation, None]) -> list[Operation]:
    """The erased ops that fed only this op, if it now takes one of their operands itself."""

    def feeds_only_it(op: Operation) -> bool:
        users = (user for value in op.results for user, _ in value.use_set)
        return op in erased and all(user is old or user in erased for user in users)

    chain = _reach(old, _producers, feeds_only_it)
    operands = {delta.pairing.old_of.get(value) for value in new.operands}
    return chain if any(value in operands for op in chain for value in op.operands) else []


def _absorbed_consumers(old: Operation, new: Operation, delta: Delta, erased: dict[Operation, None]) -> list[Operation]:
    """The erased ops that alone used this op, if a user of theirs now uses it."""
    if not all(user in erased for user in old.users):
        return []
    chain = _reach(old, lambda op: op.users, erased.__contains__)
    users = {delta.pairing.new_of.get(user) for op in chain for user in op.users}
    return chain if users.intersection(new.users) else []


def _reach(
    start: Operation, neighbours: Callable[[Operation], Iterable[Operation]], fits: Callable[[Operation], bool]
) -> list[Operation]:
    found = [start]
    for op in found:
        for other in neighbours(op):
            if len(found) <= _MOST_ABSORBED and other not in found and fits(other):
                found.append(other)
    return found[1:]


def _producers(op: Operation) -> list[Operation]:
    return [value.op for value in op.operands if value.op]


def _has_new_body(new: Operation, delta: Delta) -> bool:
    old_of = delta.pairing.old_of
    return any(op not in old_of or op in delta.updated for op in new.walk() if op is not new)
