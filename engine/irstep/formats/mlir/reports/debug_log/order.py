"""Finds a log's ops in the dumps around it, by the order in which MLIR's drivers visit ops."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile

from irstep.formats.mlir.reports.debug_log.events import Action, AppliedRewrite, Event, LoggedOp, Visit
from irstep.formats.mlir.reports.debug_log.sequences import align, embed
from irstep.ir import Block, Operation

CAST = "builtin.unrealized_conversion_cast"
"""Dialect conversion makes and removes these without logging it."""


def find_in_input(events: Sequence[Event], top: Operation, merged: Collection[Operation]) -> dict[LoggedOp, Operation]:
    """The ops that the pass started with. A driver first visits them in their order, except the `merged` constants."""
    visits = [event for event in events if isinstance(event, Visit) and not event.op.is_new]
    first_merges = list(takewhile(lambda event: not isinstance(event, Visit), events))
    # Merging a constant puts its users on the worklist ahead of their turn.
    early = {op for merge in first_merges if isinstance(merge, AppliedRewrite) for op in merge.modified}
    skipped = {*merged, *(user for op in merged if early for user in op.users)}
    logged = [op for op in dict.fromkeys(visit.op for visit in visits) if op not in early]
    walks = [_by_dominance(top)] if visits and visits[0].converts else _greedy_orders(top)
    return _find(logged, [[op for op in walk if op not in skipped] for walk in walks])


def find_users(merge: AppliedRewrite, constant: Operation) -> dict[LoggedOp, Operation]:
    """The users of a merged constant that their operators tell apart."""
    logged = Counter(op.name for op in set(merge.modified))
    users = {user.name: user for user in constant.users}
    counts = Counter(user.name for user in constant.users)
    return {op: users[op.name] for op in merge.modified if logged[op.name] == counts[op.name] == 1}


def find_in_output(
    events: Sequence[Event], known: Mapping[LoggedOp, Operation], before: Operation, after: Operation
) -> Mapping[LoggedOp | Operation, Operation]:
    """The ops of `after`, by their op in the log or else in `before`. `known` has the log's ops in `before`."""
    visits = [event for event in events if isinstance(event, Visit)]
    if visits and not visits[-1].converts:  # the greedy driver ends with a round that changes nothing
        last_round = list(dict.fromkeys(visit.op for visit in reversed(visits) if not visit.op.is_gone))[::-1]
        if found := _find(last_round, _greedy_orders(after), by_name=False):
            return {logged: found[logged] for logged in last_round if logged in found}
    expected = [op for op in _expected_order(events, known, before) if op.name != CAST]
    ops = [op for op in after.walk() if op.name != CAST]
    places = align([op.name for op in expected], [op.name for op in ops])
    return {expected[here]: ops[there] for here, there in places}


def _find(logged: list[LoggedOp], orders: list[list[Operation]], by_name: bool = True) -> dict[LoggedOp, Operation]:
    """Pair the ops by the only order that fits. An operator is left out if the log has more such ops than the dump."""
    surplus = Counter(op.name for op in logged) - Counter(op.name for op in orders[0])
    logged = [op for op in logged if op.name not in surplus]
    fitting = [found for order in orders if (found := _embedded(logged, order)) is not None]
    if fitting:
        return {one: op for one, op in fitting[0].items() if all(other.get(one) is op for other in fitting)}
    if not by_name:
        return {}
    groups: dict[str, tuple[list[LoggedOp], list[Operation]]] = defaultdict(lambda: ([], []))
    for one in logged:
        groups[one.name][0].append(one)
    for op in orders[0]:
        groups[op.name][1].append(op)
    # Several runs of one driver share the pass. Without the direction, only an op with a unique name is certain.
    certain = (group for group in groups.values() if len(orders) == 1 or len(group[1]) == 1)
    return {one: op for group in certain for one, op in (_embedded(*group) or {}).items()}


def _embedded(logged: list[LoggedOp], ops: list[Operation]) -> dict[LoggedOp, Operation] | None:
    places = embed([op.name for op in logged], [op.name for op in ops])
    return None if places is None else {logged[index]: ops[place] for index, place in places.items()}


def _greedy_orders(top: Operation) -> list[list[Operation]]:
    """Top-down and bottom-up. For the second, an op joins the worklist right after the first op inside it."""
    top_down = list(top.walk())
    leaves = (op for op in top_down if not any(block.first for block in op.blocks))
    worklist = dict.fromkeys(each for op in leaves for each in (op, *op.ancestors()))
    return [top_down, list(worklist)[::-1]]


def _by_dominance(top: Operation) -> list[Operation]:
    """The order of dialect conversion: each op before its contents, and blocks depth-first along their branches."""
    found, pending = [], [top]
    while pending:
        found.append(op := pending.pop())
        blocks = [block for region in op.regions for block in reachable_blocks(region.blocks)]
        pending += [inner for block in blocks for inner in block][::-1]
    return found


def reachable_blocks(blocks: Sequence[Block]) -> list[Block]:
    """The blocks that branches lead to from the first, depth-first."""
    seen: dict[Block, None] = {}
    pending = list(blocks[:1])
    while pending:
        if (block := pending.pop()) not in seen:
            seen[block] = None
            pending += reversed(block.last.successors) if block.last else ()
    return list(seen)


def _expected_order(
    events: Sequence[Event], known: Mapping[LoggedOp, Operation], before: Operation
) -> Iterator[LoggedOp | Operation]:
    """The ops after all rewrites, if each rewrite put its new ops just before its root."""
    made: dict[LoggedOp, list[LoggedOp]] = defaultdict(list)
    for event in events:
        if isinstance(event, AppliedRewrite) and event.action in (Action.PATTERN, Action.FOLD):
            made[event.root] += event.inserted
    logged_as = {op: logged for logged, op in known.items()}
    pending: list[LoggedOp | Operation] = [logged_as.get(op, op) for op in before.walk()][::-1]
    while pending:
        op = pending.pop()
        if isinstance(op, LoggedOp) and op in made:
            pending += [op, *reversed(made.pop(op))]
        elif not (isinstance(op, LoggedOp) and op.is_gone):
            yield op
