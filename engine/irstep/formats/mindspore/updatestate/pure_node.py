"""Stops states from waiting for nodes that have no effect."""

from irstep.formats.mindspore.text.types import monad_of
from irstep.formats.mindspore.updatestate.drivers import substitute
from irstep.formats.mindspore.updatestate.states import other_kind
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Kind, Operation, Rewriter
from irstep.rewrite import Guard, Match, Miss, Pass, rule
from irstep.rewrite.pattern import unknown

_CARRIERS = ("TupleGetItem", "Depend", "Partial", "MakeTuple")
_TRANSFORMS = ("J", "Vmap", "Taylor", "Shard")


def _ends_in_a_monad(op: Operation | None) -> bool:
    return op is not None and bool(op.operands) and monad_of(op.operands[-1]) is not None


def _not_exempt(match: Match) -> bool | Miss:
    call, callee = match.call, callee_of(match.call)
    if call.name in _CARRIERS:
        return Miss(f"{{blame}} is a {call.name}, which is exempt even when all that it holds is pure", [call])
    if call.name == "call" or (callee and callee.kind is Kind.SYMBOL):
        return Miss("{blame} calls a graph, which is exempt since it may have effects", [call])
    if callee and callee.kind is Kind.UNRESOLVED:
        return unknown(callee)
    if callee and callee.op and callee.op.name in _TRANSFORMS:
        return Miss(f"{{call}} calls the {callee.op.name} {{blame}}, which is exempt", [callee.op])
    return True


def _takes_no_monad(match: Match) -> bool | Miss:
    last = match.call.operands[-1:]
    if last and last[0].kind is Kind.UNRESOLVED and last[0].type is None:
        return unknown(last[0])
    return not _ends_in_a_monad(match.call) or Miss("{call} takes the monad {blame}, so it has an effect", last)


def _branches_take_no_monad(match: Match) -> bool | Miss:
    callee = callee_of(match.call)
    switch = callee.op if callee else None
    if switch is None or switch.name not in ("Switch", "switch_layer"):
        return True
    holders = [value.op or value for value in switch.operands if monad_of(value) or _ends_in_a_monad(value.op)]
    reason = f"{{call}} takes no monad itself, but the {switch.name} that it calls has one in {{blame}}"
    return not holders or Miss(reason, holders)


@rule(
    """
    call = *(*_)
    root = UpdateState(state, call)
    """,
    Guard("{call} neither calls a graph nor only carries other values", _not_exempt),
    Guard("the last operand of {call} is not a monad", _takes_no_monad),
    Guard("{call} does not call a Switch with a monad in a branch", _branches_take_no_monad),
)
def pure_call(match: Match, rewriter: Rewriter) -> None:
    """{call} takes no monad, so it has no effect to wait for. {state} can replace {root}."""
    rewriter.replace(match.root.result, match.state)


def _is_not_a_call(match: Match) -> bool | Miss:
    return match.value.kind not in (Kind.RESULT, Kind.UNRESOLVED) or other_kind(match.value, "a parameter or constant")


@rule("root = UpdateState(state, value)", Guard("{value} is a parameter or a constant", _is_not_a_call))
def attached_parameter_or_constant(match: Match, rewriter: Rewriter) -> None:
    """{value} is there from the start, so there is nothing to wait for. {state} can replace {root}."""
    rewriter.replace(match.root.result, match.state)


PURE_NODE = Pass(
    "updatestate_pure_node_eliminate",
    (pure_call, attached_parameter_or_constant),
    summary="Drops an UpdateState over a node without effects",
    driver=substitute,
    formats=("mindspore",),
    aliases=("updatestate_pure_node_eliminater",),
)
