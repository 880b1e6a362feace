"""Keeps each definition in front of its uses while a module is halfway between two dumps."""

from collections.abc import Iterable, Iterator

from irstep.compare.match.pairing import Pairing
from irstep.compare.order import longest_increasing
from irstep.ir import Block, Kind, Operation, Rewriter, Value


def ends_block(op: Operation) -> bool:
    """Whether the op is a terminator, or may be one: an unknown op without results that is last in its block."""
    if op.next is not None or op.block is None:
        return False
    meaning = op.meaning
    return meaning.terminator or bool(op.successors) or not (meaning.known or op.results)


def hoist_definitions(uses: Iterable[tuple[Operation, Value]], rewriter: Rewriter) -> list[tuple[Operation, Value]]:
    """Move each value's op in front of the user. Returns the uses for which a cycle prevents that."""
    stuck = []
    for user, value in uses:
        late = _late_definition(value, user) if user.alive else None
        if late and value in user.inputs and not _hoist(*late, rewriter):
            stuck.append((user, value))
    return stuck


def copy_order(pairing: Pairing, rewriter: Rewriter) -> None:
    """Put all ops in the order of their partners, with the fewest moves."""
    old_of = pairing.old_of
    for block in (block for op in pairing.to_compare if op.regions for block in op.blocks):
        ops, target = list(map(old_of.__getitem__, block)), old_of[block]
        if ops != (present := list(target)):
            staying = longest_increasing(ops, {op: rank for rank, op in enumerate(present)})
            place: Operation | Block = target
            for op in reversed(ops):
                if op not in staying:
                    rewriter.move(op, place)
                place = op


def _late_definition(value: Value, user: Operation | None) -> tuple[Operation, Operation] | None:
    """The value's op and the user's ancestor beside it, if the op comes too late."""
    source = value.owner
    if not isinstance(source, Operation) or not source.alive or not _must_come_first(value, source):
        return None
    while user is not None and user.block is not source.block:
        user = user.parent
    if user is None or source.position() < user.position():
        return None
    region = source.block and source.block.region
    return None if region and source.module.format.allows_cycles(region) else (source, user)


def _hoist(source: Operation, user: Operation, rewriter: Rewriter) -> bool:
    late = {source: None}
    pending = [source]
    while pending and user not in late:
        for found in _late_inputs(pending.pop(), user):
            if found not in late:
                late[found] = None
                pending.append(found)
    if user in late:
        return False
    for op in sorted(late, key=Operation.position):
        rewriter.move(op, user)
    return True


def _late_inputs(op: Operation, user: Operation) -> Iterator[Operation]:
    for inner in op.walk() if op.regions else (op,):
        for value in inner.inputs:
            source = value.owner
            if not (isinstance(source, Operation) and source.alive and source.block is user.block):
                continue
            if _must_come_first(value, source) and source.position() >= user.position():
                yield source


def _must_come_first(value: Value, source: Operation) -> bool:
    return value.kind is Kind.RESULT or source.module.format.text_constraints.callees_come_first
