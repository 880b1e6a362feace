"""Lets consecutive Loads share one state."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import TypeAlias

from irstep.formats.mindspore.updatestate.drivers import listed_states
from irstep.formats.mindspore.updatestate.states import (
    bypass,
    close_with,
    has_one_use,
    made_by,
    other_kind,
    tuple_before,
)
from irstep.formats.mindspore.walks import results_first
from irstep.ir import Kind, Module, Operation, Rewriter, Value
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, rule
from irstep.rewrite.pattern import unknown
from irstep.trace import Step

_ATTACHED = ("Load", "MakeTuple", "Depend")
"""The ops that an UpdateState in a run of loads may attach. A Depend may later be replaced by a Load."""

_UserOrder: TypeAlias = Callable[[], Mapping[Operation, int]]


def _loads_of(state: Operation) -> list[Operation] | Miss:
    """The Load that the state attaches, or those of the tuple that it attaches."""
    if len(state.operands) < 2:
        return Miss("{blame} attaches nothing", [state])
    attach = state.operands[1]
    if load := made_by(attach, "Load", 2):
        return [load]
    items = made_by(attach, "MakeTuple")
    if items is None:
        return other_kind(attach, "a Load or a tuple of Loads")
    loads = []
    for item in items.operands:
        load = made_by(item, "Load", 2)
        if load is None:
            return other_kind(item, "a Load, and the tuple may hold nothing else")
        if load.operands[1] is not state.operands[0]:
            return Miss("{blame} reads from another state than the one that its tuple is attached to", [load])
        loads.append(load)
    if not has_one_use(attach, state):
        if references := state.module.ambiguous_references(attach):
            return unknown(references[0])
        return Miss("the tuple of Loads is also used by {blame}", [op for op in attach.users if op is not state])
    return loads


def _state_before(state: Operation) -> Value:
    """The state before this one.

    As in the compiler, a single Load's own state counts, whichever state its UpdateState continues.
    """
    load = made_by(state.operands[1], "Load", 2)
    return load.operands[1] if load else state.operands[0]


def _attaches_loads(match: Match) -> bool | Miss:
    loads = _loads_of(match.root)
    if isinstance(loads, Miss):
        return loads
    match.loads = loads
    return True


def _run_before(state: Operation) -> Iterator[tuple[Operation, list[Operation]]]:
    """The earlier states of the run with their Loads, latest first."""
    seen = {state}
    while (earlier := made_by(_state_before(state), "UpdateState")) and earlier not in seen:
        loads = _loads_of(earlier)
        if isinstance(loads, Miss):
            return
        yield earlier, loads
        seen.add(state := earlier)


def _follows_loads(match: Match) -> bool | Miss:
    """Whether the run holds at least two Loads.

    It stops as soon as it knows, since the replacement gathers them all.
    """
    count = len(match.loads)
    for _, loads in _run_before(match.root):
        count += len(loads)
        if count > 1:
            return True
    miss = _loads_of(match._earlier)
    if not isinstance(miss, Miss):
        return Miss("the run that ends at {blame} holds fewer than two Loads", [match.root])
    between = match._earlier.operands[-1].op if match._earlier.operands else None
    if between is not None and between.name not in ("Load", "MakeTuple"):
        return Miss(f"the {between.name} {{blame}} separates {{loads}} from any earlier Load", [between])
    return miss


def _follows_a_state(match: Match) -> bool | Miss:
    before = _state_before(match.root)
    if earlier := made_by(before, "UpdateState"):
        match._earlier = earlier
        return True
    if before.kind is Kind.UNRESOLVED:
        return unknown(before, ["UpdateState"])
    if len(match.loads) > 1:
        return Miss("{loads} already share one UpdateState, and no Loads come before them", [match.root])
    return Miss("no other Load comes before {loads}, which starts from {blame}", [before])


@rule(
    "root = UpdateState(_, _)",
    Guard("{root} attaches a Load, or a tuple of Loads on its own state that nothing else uses", _attaches_loads),
    Guard("those Loads read from an earlier UpdateState", _follows_a_state),
    Guard("that state attaches Loads in the same way", _follows_loads),
)
def consecutive_loads(match: Match, rewriter: Rewriter) -> None:
    """Reads cannot disturb each other. So the whole run, with {loads}, can read from the state before it, and one
    UpdateState can wait for it in place of {root} and the states between."""
    last, match.states = match.root, []
    for state, loads in _run_before(last):
        match.states.append(state)
        match.loads += loads
    start = match.start = match.loads[-1].operands[1]
    kept = _Tuple()
    kept.merge(match.loads)
    match.loads.reverse()
    match.states.reverse()
    for state in match.states:
        if state.result is not start:
            rewriter.replace(state.result, start)
    user_order = vars(match).get("_user_order") or _user_order(last.module)
    depends = _remove_depends(match, last, rewriter, user_order)

    # The compiler merges once more at each later state of the run. That is done here, and the tuple is built once.
    rank = vars(match).get("_rank")
    while rank and (following := _next_in_run(last, rank)):
        rewriter.replace(last.result, start)
        match.states.append(last)
        last, loads = following
        match.loads += loads
        kept.merge(loads)
        depends += _remove_depends(match, last, rewriter, user_order)

    items = kept.items()
    close_with(rewriter, last, start, items[0] if len(items) == 1 else tuple_before(rewriter, last, *items))
    match.root = last
    if depends:
        match.depends = depends


class _Tuple:
    """The Loads of a merged tuple, in the compiler's order.

    The compiler lists a merge's Loads from the last state back, reverses that, and leaves out repeated variables.

    So the earlier items flip at each merge. Here only the direction of reading does.
    """

    def __init__(self) -> None:
        self._loads: deque[Operation] = deque()
        self._flipped = False
        self._variables: set[Value] = set()

    def merge(self, loads: Sequence[Operation]) -> None:
        self._flipped = not self._flipped
        add = self._loads.appendleft if self._flipped else self._loads.append
        for load in reversed(loads):
            if load.operands[0] not in self._variables:
                self._variables.add(load.operands[0])
                add(load)

    def items(self) -> list[Operation]:
        return list(reversed(self._loads) if self._flipped else self._loads)


def _user_order(module: Module) -> _UserOrder:
    """A function that gives the compiler's order of users.

    The compiler records each node's users as it goes from the Return upwards. Few runs need this, so it is lazy.
    """
    return cache(lambda: {op: place for place, op in enumerate(results_first(module))})


def _remove_depends(match: Match, state: Operation, rewriter: Rewriter, user_order: _UserOrder) -> list[Operation]:
    """Remove the Depends that wait on the state. If nothing else uses it, the first in the compiler's order stays."""
    uses = state.result.use_set
    depends = [user for user, index in uses if index == 1 and user.name == "Depend"]
    depends.sort(key=lambda op: op.id)
    if len(depends) == len(uses) > 1:
        order = user_order()
        kept = min(depends, key=lambda op: order.get(op, len(order)))
        depends.remove(kept)
        match._caveat = (
            f"The compiler keeps one of the {len(uses)} Depends on {state.label}, and a dump does not show which. "
            f"irstep keeps {kept.label}."
        )
    elif len(depends) == len(uses):
        depends.clear()
    for depend in depends:
        bypass(rewriter, depend)
    return depends


def _next_in_run(state: Operation, rank: Mapping[Operation, int]) -> tuple[Operation, list[Operation]] | None:
    """The state at which the compiler would next merge this one, if nothing that it visits meanwhile can interfere."""
    users = {user for user, _ in state.result.use_set}
    readers = {user for load in users if load.name == "Load" for user, _ in load.result.use_set}
    later = [user for user in users | readers if rank.get(user, -1) > rank[state]]
    following = min(later, key=rank.__getitem__, default=None)
    if following is None or _state_before(following) is not state.result:
        return None
    loads = _loads_of(following)
    if isinstance(loads, Miss) or not loads:
        return None
    if rank[following] > rank[state] + 1:
        own = {following, following.operands[1].op, *loads}
        entangled = any(user.name == "UpdateState" or user.name in _ATTACHED for user in readers - own)
        unsettled = any(made_by(load.operands[0], "Depend") for load in loads)
        if entangled or unsettled or users - own or following.operands[0] is not state.result:
            return None
    return following, loads


def _walk(stepper: Stepper) -> Iterator[Step]:
    states = [op for op in listed_states(stepper) if (attach := op.operands[1].op) and attach.name in _ATTACHED]
    looks_ahead = stepper.options.order == "operands-first"
    rank = {state: place for place, state in enumerate(states)} if looks_ahead else None
    user_order = _user_order(stepper.module)
    for state in states:
        if state.alive and (step := stepper.try_rule(consecutive_loads, state, _rank=rank, _user_order=user_order)):
            yield step


LOADS = Pass(
    "updatestate_loads_eliminate",
    (consecutive_loads,),
    summary="Lets a run of Loads share one state",
    driver=_walk,
    formats=("mindspore",),
    aliases=("updatestate_loads_eliminater",),
)
