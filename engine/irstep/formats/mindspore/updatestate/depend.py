"""Removes the pairs of Depend and UpdateState that inlining leaves behind.

When two UpdateStates attach one Depend, MindSpore's source of 2022 treats whatever replaced that Depend as a Depend
too. Releases 2.0, 2.7 and 2.10 do not, and neither do these rules.
"""

from collections.abc import Iterator

from irstep.formats.mindspore.text.types import monad_of
from irstep.formats.mindspore.updatestate.drivers import listed_states
from irstep.formats.mindspore.updatestate.states import bypass, copy_call, made_by
from irstep.ir import Kind, Rewriter
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, one_walk, rule
from irstep.rewrite.pattern import unknown
from irstep.trace import Step

_KINDS = {"U": "a memory state", "IO": "an IO state"}


def _waits_on_a_state(match: Match) -> bool | Miss:
    inner = match.depend.operands[-1]
    if monad_of(inner):
        return True
    if inner.kind is Kind.UNRESOLVED and inner.type is None:
        return unknown(inner)
    return Miss("{depend} waits on the data {blame}, not on a monad", [inner])


def _same_kind(match: Match) -> bool | Miss:
    outer, inner = monad_of(match.outer), monad_of(match.depend.operands[-1])
    if outer is None or inner is None:
        return Miss("{blame} is not a monad", [match.outer])
    return outer == inner or Miss(f"{{outer}} is {_KINDS[outer]} and {{inner}} is {_KINDS[inner]}", [match.inner])


def _not_attached_twice(match: Match) -> bool | Miss:
    earlier = made_by(match.outer, "UpdateState")
    if earlier is not None and earlier.operands[1:2] == [match.depend.result]:
        return Miss("{blame} attaches {depend} too, and the state before it would be lost", [earlier])
    return True


_SAME_STATE = (
    Guard("{depend} waits on a monad, {inner}", _waits_on_a_state),
    Guard("{outer} and {inner} are the same kind of monad", _same_kind),
    Guard("{outer} does not attach {depend} itself", _not_attached_twice),
)


@rule(
    """
    earlier = UpdateState(_, attach)
    inner = UpdateState(earlier, attach)
    depend = Depend(_, inner)
    root = UpdateState(outer, depend)
    """,
    *_SAME_STATE,
    releases=("2.10",),
)
def repeated_attach_under_depend(match: Match, rewriter: Rewriter) -> None:
    """{earlier} already waits for {attach}, so {inner} adds nothing, and goes before {root} collapses to it."""
    rewriter.replace(match.inner.result, match.earlier)


@rule(
    """
    depend = Depend(value, inner)
    root = UpdateState(outer, depend)
    """,
    *_SAME_STATE,
)
def state_over_depend(match: Match, rewriter: Rewriter) -> None:
    """{root} only waits for {depend}, which only waits for the state {inner}. So {inner} can replace {root}, and
    {value} can replace {depend}."""
    bypass(rewriter, match.depend)
    rewriter.replace(match.root.result, match.inner)


@rule(
    """
    depend = Depend(value, first, *others, inner)
    root = UpdateState(outer, depend)
    """,
    *_SAME_STATE,
)
def state_over_long_depend(match: Match, rewriter: Rewriter) -> None:
    """{inner} can replace {root}, which only waits for it through {depend}. The Depend keeps its other operands."""
    depend = match.depend
    rewriter.replace(depend.result, copy_call(rewriter, depend, depend.operands[:-1], at=depend))
    rewriter.replace(match.root.result, match.inner)


def _walk(stepper: Stepper) -> Iterator[Step]:
    return one_walk(stepper, [state for state in listed_states(stepper) if made_by(state.operands[1], "Depend")])


DEPEND = Pass(
    "updatestate_depend_eliminate",
    (repeated_attach_under_depend, state_over_depend, state_over_long_depend),
    summary="Collapses an UpdateState over a Depend to the state that the Depend waits on",
    driver=_walk,
    formats=("mindspore",),
    aliases=("updatestate_depend_eliminater",),
)
