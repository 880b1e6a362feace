"""Keeps the ops that a compiler erased as unused out of the changes that left them unused."""

from collections.abc import Collection, Iterable

from irstep.compare.delta import Delta
from irstep.ir import Operation


def without_erasing(delta: Delta, unused: Iterable[Operation]) -> tuple[Delta, dict[Operation, None]]:
    """A delta that does not erase these unused ops, and all the old ops that remain as a result.

    An op that looks like one of them in the new IR is a copy, since they are known to have gone.
    """
    pairing = delta.pairing
    pending = [op for op in unused if op.block in pairing.new_of]
    if not pending:
        return delta, {}
    for op in pending:
        pairing.unpair(op)
    delta, needed = Delta(pairing), set()
    erased = set(delta.erased)
    while pending:
        op = pending.pop()
        if op in erased and op not in needed:
            needed.add(op)
            pending += [inner for block in op.blocks for inner in block]
            pending += [value.op for value in op.operands if value.op]
    kept = {op: None for op in delta.erased if op in needed}
    delta.erased = [op for op in delta.erased if op not in needed]
    return delta, kept


def users_first(op: Operation, kept: Collection[Operation]) -> list[Operation]:
    """An op, after the kept ops that use it and must be erased before it. Empty if any other op uses it."""
    if op not in kept or not op.alive:
        return []
    found: dict[Operation, None] = {}
    path = [op]
    while path:
        users = (user for user in path[-1].users if path[-1] not in user.ancestors())
        user = next(filter(lambda each: each not in found, (_beside(user, op) for user in users)), None)
        if user is None:
            found[path.pop()] = None
        elif user not in kept or user in path:
            return []
        else:
            path.append(user)
    return list(found)


def _beside(user: Operation, op: Operation) -> Operation:
    """The user itself, or the op around it that is in the same block as `op`."""
    return next((outer for outer in (user, *user.ancestors()) if outer.block is op.block), user)
