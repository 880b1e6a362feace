"""Moves the arguments of a Switch's call into its branches."""

from irstep.formats.mindspore.updatestate.drivers import substitute
from irstep.formats.mindspore.updatestate.states import copy_call, made_by, other_kind
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Kind, Operation, Rewriter, Value
from irstep.rewrite import Guard, Match, Miss, Pass, rule
from irstep.rewrite.pattern import unknown


def _calls_a_switch(match: Match) -> bool | Miss:
    callee = callee_of(match.root)
    if callee is None:
        return False
    switch = made_by(callee, "Switch", 3)
    if switch is None:
        miss = other_kind(callee, "Switch")
        return miss if callee.kind is Kind.UNRESOLVED else Miss(f"the callee {miss.reason}", miss.blame)
    match.switch, match.branches = switch, [value.op or value for value in switch.operands[1:]]
    return next((unknown(value) for value in switch.operands[1:] if value.kind is Kind.UNRESOLVED), True)


@rule(
    "root = call_indirect(*arguments)",
    Guard("{root} calls a Switch, {switch}", _calls_a_switch),
    Guard("{root} has arguments", lambda match: bool(match.arguments), "the call {root} of {switch} has no arguments"),
)
def switch_call_arguments(match: Match, rewriter: Rewriter) -> None:
    """Whichever branch {switch} picks gets {arguments}. So both can be bound to that beforehand, and the call needs
    no arguments."""
    condition, *branches = match.switch.operands
    bound = [_bind(branch, match, rewriter) for branch in branches]
    switch = copy_call(rewriter, match.switch, [condition, *bound], at=match.root)
    rewriter.replace(match.root.result, rewriter.create("call_indirect", links=[switch]))


def _bind(branch: Value, match: Match, rewriter: Rewriter) -> Operation:
    if partial := made_by(branch, "Partial"):
        return copy_call(rewriter, partial, [*partial.operands, *match.arguments], at=match.root)
    module = rewriter.module
    one = "1" if module.format.release(module) == "2.0" else "I64(1)"
    return rewriter.create("Partial", branch, *match.arguments, attributes={"side_effect_propagate": one})


SWITCH_CALL = Pass(
    "switch_call_monad_eliminate",
    (switch_call_arguments,),
    summary="Binds the arguments of a Switch's call, monads or not, to both branches",
    driver=substitute,
    formats=("mindspore",),
    aliases=("switch_call_monad_eliminater",),
)
