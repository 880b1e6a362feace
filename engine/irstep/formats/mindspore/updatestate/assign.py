"""Lets Assigns to different variables share one state."""

from collections.abc import Iterator
from itertools import product

from irstep.formats.mindspore.updatestate.drivers import listed_states
from irstep.formats.mindspore.updatestate.states import close_with, made_by, tuple_before
from irstep.ir import Kind, Operation, Rewriter
from irstep.rewrite import Guard, Match, Miss, Pass, Stepper, only_used_by, rule
from irstep.rewrite.pattern import unknown
from irstep.trace import Step


def _independent(earlier: tuple[str, ...], later: tuple[str, ...]) -> Guard:
    """The guard that two groups of Assigns do not conflict.

    Like the compiler, this compares nodes and not the storage behind them.
    """

    def test(match: Match) -> bool | Miss:
        for first, second in product(earlier, later):
            one, other = getattr(match, first), getattr(match, second)
            (target, value), (other_target, other_value) = one.operands[:2], other.operands[:2]
            if target is other_target:
                return Miss(f"{{{second}}} conflicts with {{{first}}}: both write {{blame}}", [target])
            if target is other_value or other_target is value:
                shared = target if target is other_value else value
                return Miss(
                    f"{{{second}}} conflicts with {{{first}}}: one stores {{blame}}, which the other writes", [shared]
                )
            for pair in ((target, other_target), (target, other_value), (other_target, value)):
                for open, named in (pair, pair[::-1]):
                    if open.kind is Kind.UNRESOLVED and (not open.candidates or named in open.candidates):
                        return unknown(open)
        return True

    these, those = (" and ".join(f"{{{role}}}" for role in roles) for roles in (earlier, later))
    return Guard(f"no variable that is written by {these} is written or stored by {those}, nor the reverse", test)


def _reword(match: Match, miss: Miss) -> Miss | None:
    found = miss.blame[0] if miss.blame else None
    if not isinstance(found, Operation):
        return None
    if found.name == "Load" and found.result is not match.root.operands[-1]:
        return Miss("the Load {blame} sits between the Assign and whatever came before it", [found])
    if (
        found.name == "MakeTuple"
        and len(found.operands) > 2
        and all(made_by(item, "Assign") for item in found.operands)
    ):
        return Miss(
            f"{{blame}} already holds {len(found.operands)} Assigns; another only joins a tuple of two", [found]
        )
    if found.name in ("AssignAdd", "AssignSub"):
        return Miss(f"{{blame}} is {found.name}, not Assign; only plain Assigns share a state", [found])
    return None


@rule(
    """
    first = Assign(_, _, start)
    between = UpdateState(_, first, *_)
    second = Assign(_, _, between)
    root = UpdateState(between, second)
    """,
    only_used_by("between", "second", "root"),
    _independent(("first",), ("second",)),
    reword=_reword,
)
def between_assigns(match: Match, rewriter: Rewriter) -> None:
    """{first} and {second} write different variables, so neither need wait for the other. Both start from {start},
    and one state waits for the two."""
    _share_start(match, rewriter, match.first, match.second)


@rule(
    """
    first = Assign(_, _, start)
    second = Assign(_, _, start)
    pair = MakeTuple(first, second)
    between = UpdateState(_, pair, *_)
    third = Assign(_, _, between)
    root = UpdateState(between, third)
    """,
    only_used_by("between", "third", "root"),
    only_used_by("pair", "between"),
    _independent(("first", "second"), ("third",)),
    reword=_reword,
)
def assign_after_tuple(match: Match, rewriter: Rewriter) -> None:
    """{third} touches neither variable of {first} and {second}, so it can start from {start} as they do, and join
    their tuple."""
    _share_start(match, rewriter, match.first, match.second, match.third)


@rule(
    """
    first = Assign(_, _, start)
    between = UpdateState(start, first, *_)
    second = Assign(_, _, between)
    third = Assign(_, _, between)
    pair = MakeTuple(second, third)
    root = UpdateState(_, pair)
    """,
    only_used_by("pair", "root"),
    only_used_by("between", "second", "third"),
    _independent(("first",), ("second", "third")),
    reword=_reword,
)
def tuple_after_assign(match: Match, rewriter: Rewriter) -> None:
    """{second} and {third} do not touch the variable of {first}, so all three can start from {start}, in one tuple."""
    _share_start(match, rewriter, match.first, match.second, match.third)


def _share_start(match: Match, rewriter: Rewriter, *assigns: Operation) -> None:
    rewriter.replace(match.between.result, match.start)
    close_with(rewriter, match.root, match.start, tuple_before(rewriter, match.root, *assigns))


def _is_attached(match: Match) -> bool:
    uses = match.root.result.use_set
    return "_listed" in vars(match) or any(
        user.name == "UpdateState" and len(user.operands) == 2 and index == 1 for user, index in uses
    )


@rule(
    """
    load = Load(variable, *_)
    root = Assign(load, _, _)
    """,
    Guard("an UpdateState attaches {root}", _is_attached, "no UpdateState attaches {root} directly"),
)
def load_before_assign(match: Match, rewriter: Rewriter) -> None:
    """{root} is meant to write {variable} itself, and not the value that {load} read from it."""
    rewriter.set_operand(match.root, 0, match.variable)


def _walk(stepper: Stepper) -> Iterator[Step]:
    for state in listed_states(stepper):
        attach = state.operands[1].op
        if state.alive and attach is not None and attach.name in ("Assign", "MakeTuple"):
            yield from stepper.try_rules(state)
            if attach.name == "Assign" and (step := stepper.try_rule(load_before_assign, attach, _listed=True)):
                yield step


ASSIGN = Pass(
    "updatestate_assign_eliminate",
    (between_assigns, assign_after_tuple, tuple_after_assign, load_before_assign),
    summary="Lets up to three independent Assigns share one state",
    driver=_walk,
    formats=("mindspore",),
    aliases=("updatestate_assign_eliminater",),
)
