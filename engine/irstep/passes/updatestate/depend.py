"""Removes the pairs of Depend and UpdateState that inlining leaves behind."""

from collections.abc import Iterator

from irstep.formats.mindspore.types import monad_of
from irstep.ir import Kind, Rewriter
from irstep.passes.updatestate.drivers import listed_states, offer
from irstep.passes.updatestate.states import copy_call, made_by
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, rule
from irstep.rewrite.pattern import unknown
from irstep.trace import Step

_KINDS = {"U": "a memory state", "IO": "an IO state"}


def _waits_on_a_state(match: Match) -> bool | Miss:
    if monad_of(match.inner):
        return True
    if match.inner.kind is Kind.UNRESOLVED and match.inner.type is None:
        return unknown(match.inner)
    return Miss("{depend} waits on the data {blame}, not on a monad", [match.inner])


def _same_kind(match: Match) -> bool | Miss:
    outer, inner = monad_of(match.outer), monad_of(match.inner)
    if outer is None or inner is None:
        return Miss("{blame} is not a monad", [match.outer])
    return outer == inner or Miss(f"{{outer}} is {_KINDS[outer]} and {{inner}} is {_KINDS[inner]}", [match.inner])


def _not_attached_twice(match: Match) -> bool | Miss:
    earlier = made_by(match.outer, "UpdateState")
    if earlier is not None and earlier.operands[1:2] == [match.depend.result]:
        return Miss("{blame} attaches {depend} too, and the state before it would be lost", [earlier])
    return True


def _was_a_depend(match: Match) -> bool | Miss:
    if match.depend.name == "Depend":
        return Miss("{blame} is still a Depend", [match.depend])
    return "_listed" in vars(match) or Miss("{blame} is not a Depend, and has not replaced one", [match.depend])


_SAME_STATE = (
    Guard("{depend} waits on a monad, {inner}", _waits_on_a_state),
    Guard("{outer} and {inner} are the same kind of monad", _same_kind),
    Guard("{outer} does not attach {depend} itself", _not_attached_twice),
)


@rule(
    """
    depend = Depend(value, inner)
    root = UpdateState(outer, depend)
    """,
    *_SAME_STATE,
)
def state_over_depend(match: Match, rewriter: Rewriter) -> None:
    """{root} only waits for {depend}, which only waits for the state {inner}. So {inner} can stand for {root}, and
    {value} for {depend}."""
    rewriter.replace(match.depend.result, match.value)
    rewriter.replace(match.root.result, match.inner)


@rule(
    """
    depend = Depend(value, first, *others, inner)
    root = UpdateState(outer, depend)
    """,
    *_SAME_STATE,
)
def state_over_long_depend(match: Match, rewriter: Rewriter) -> None:
    """{inner} can stand for {root}, which only waits for it through {depend}. The Depend keeps its other operands."""
    _drop_last_operand(match, rewriter)


@rule(
    """
    depend = *(value, *others, inner)
    root = UpdateState(outer, depend)
    """,
    Guard("{depend} took the place of a Depend after the pass had listed {root}", _was_a_depend),
    *_SAME_STATE,
    releases=("2.0",),
)
def stale_list_entry(match: Match, rewriter: Rewriter) -> None:
    """{root} attached a Depend when the pass listed it. The pass does not look again, and treats {depend} as that
    Depend."""
    if match.others:
        _drop_last_operand(match, rewriter)
    else:
        state_over_depend.replacement(match, rewriter)


def _drop_last_operand(match: Match, rewriter: Rewriter) -> None:
    old = match.depend
    kept = old.operands[:-1]
    rewriter.replace(old.result, copy_call(rewriter, old, kept, at=old))
    rewriter.replace(match.root.result, match.inner)


def _walk(stepper: Stepper) -> Iterator[Step]:
    listed = [(state, made_by(state.operands[1], "Depend")) for state in listed_states(stepper)]
    for state, depend in listed:
        if state.alive and depend is not None:
            yield from stepper.try_rules(state)
            if state.alive:
                yield from offer(stepper, stale_list_entry, state, _listed=True)


DEPEND = Pass(
    "updatestate_depend_eliminate",
    (state_over_depend, state_over_long_depend, stale_list_entry),
    summary="Collapses an UpdateState over a Depend to the state that the Depend waits on",
    driver=_walk,
    formats=("mindspore",),
    aliases=("updatestate_depend_eliminater",),
)
