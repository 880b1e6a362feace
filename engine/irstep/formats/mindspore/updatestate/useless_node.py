"""Stops states from waiting for nodes that nothing needs."""

import re

from irstep.formats.mindspore.index import any_call_of
from irstep.formats.mindspore.updatestate.drivers import substitute
from irstep.formats.mindspore.updatestate.states import close_with, has_one_use, made_by, other_kind, tuple_before
from irstep.ir import Kind, Operation, Rewriter, Value
from irstep.rewrite import Guard, Match, Miss, Pass, only_used_by, rule

_DEAD = re.compile(r"(?:ValueProblem\W*)?(?:Dead|Poly) ?Node\W*")


def _has_no_rule_of_its_own(match: Match) -> bool | Miss:
    attach = match.attach
    if attach.kind is Kind.SYMBOL or (attach.op and attach.op.name in ("Load", "Partial", "MakeTuple")):
        return Miss(
            "{attach} is attached twice, but this rule skips Loads, Partials, tuples and graphs", [attach.op or attach]
        )
    return True


@rule(
    """
    earlier = UpdateState(_, attach)
    root = UpdateState(earlier, attach)
    """,
    Guard("{attach} is not a Load, Partial, tuple or graph, which have rules of their own", _has_no_rule_of_its_own),
    releases=("2.10",),
)
def repeated_attach(match: Match, rewriter: Rewriter) -> None:
    """{earlier} already waits for {attach}, so {root} adds nothing."""
    rewriter.replace(match.root.result, match.earlier)


@rule(
    """
    load = Load(*_)
    root = UpdateState(state, load)
    """,
    only_used_by("load", "root"),
)
def unused_load(match: Match, rewriter: Rewriter) -> None:
    """Nothing uses what {load} reads, so no write need wait for it. {state} can replace {root}."""
    rewriter.replace(match.root.result, match.state)


@rule(
    """
    partial = Partial(*_)
    root = UpdateState(state, partial)
    """,
    only_used_by("partial", "root"),
)
def unused_partial(match: Match, rewriter: Rewriter) -> None:
    """{partial} is never called, so it has no effect to wait for. {state} can replace {root}."""
    rewriter.replace(match.root.result, match.state)


def _is_graph(value: Value) -> bool | Miss:
    return value.kind is Kind.SYMBOL or other_kind(value, "a graph")


@rule("root = UpdateState(state, graph)", Guard("{graph} is a graph", lambda match: _is_graph(match.graph)))
def attached_graph(match: Match, rewriter: Rewriter) -> None:
    """Naming {graph} does not run it, so there is nothing to wait for. {state} can replace {root}."""
    rewriter.replace(match.root.result, match.state)


def _is_dead(match: Match) -> bool | Miss:
    dead = match.dead
    return bool(dead.kind is Kind.LITERAL and _DEAD.fullmatch(dead.name)) or other_kind(dead, "a DeadNode")


@rule(
    """
    pair = MakeTuple(value, dead)
    root = UpdateState(state, pair)
    """,
    Guard("the second item, {dead}, marks a function that is never called", _is_dead),
)
def dead_node_in_tuple(match: Match, rewriter: Rewriter) -> None:
    """{dead} never runs, so the state need only wait for {value}."""
    close_with(rewriter, match.root, match.state, match.value)


def _holds_a_graph(match: Match) -> bool | Miss:
    first, second = match.pair.operands
    if Kind.SYMBOL not in (first.kind, second.kind):
        return Miss("neither item of {blame} is a graph", [match.pair])
    match.graph, match.value = (first, second) if first.kind is Kind.SYMBOL else (second, first)
    return True


@rule(
    """
    pair = MakeTuple(_, _)
    root = UpdateState(state, pair)
    """,
    Guard("one item of {pair} is a graph, {graph}", _holds_a_graph),
)
def useless_function_in_tuple(match: Match, rewriter: Rewriter) -> None:
    """Naming {graph} does not run it, so the state need only wait for {value}."""
    close_with(rewriter, match.root, match.state, match.value)


def _environ_set(value: Value, user: Operation) -> Operation | None:
    return made_by(value, "EnvironSet", 3) if has_one_use(value, user) else None


def _holds_environ_sets(match: Match) -> bool | Miss:
    """Whether the tuple holds chains of EnvironSets.

    The compiler also leaves out parameters, constants, states and the value of each chain's innermost EnvironSet.
    """
    chains = [op for item in match.tuple.operands if (op := _environ_set(item, match.tuple))]
    if not chains:
        return Miss("{blame} holds no EnvironSet that only it uses", [match.tuple])
    outermost = set(chains)
    others = [item for item in match.tuple.operands if item.op and item.op not in outermost]
    match.sets, stored = [], []
    for outer in reversed(chains):
        match.sets.append(outer)
        while inner := _environ_set(outer.operands[0], outer):
            stored.append(outer.operands[2])
            match.sets.append(outer := inner)
    match.kept = [item for item in others if not made_by(item, "UpdateState")] + stored[::-1]
    return True


def _nothing_gets(match: Match) -> bool | Miss:
    get = any_call_of(match.root.module, "EnvironGet")
    return get is None or Miss("the EnvironGet {blame} may read what {sets} store", [get])


@rule(
    """
    tuple = MakeTuple(*_)
    root = UpdateState(state, tuple)
    """,
    Guard("{tuple} holds a chain of EnvironSets, {sets}, that nothing else uses", _holds_environ_sets),
    Guard("no graph has an EnvironGet", _nothing_gets),
    Guard("something is left to wait for", lambda match: bool(match.kept), "nothing would be left of {tuple}"),
)
def environ_set_chain(match: Match, rewriter: Rewriter) -> None:
    """Nothing reads the environment that {sets} fill, so the state waits for {kept} directly."""
    close_with(rewriter, match.root, match.state, tuple_before(rewriter, match.root, *match.kept))


def _holds_unused_loads(match: Match) -> bool | Miss:
    loads = [op for item in match.tuple.operands if (op := made_by(item, "Load"))]
    unused = [load for load in loads if has_one_use(load.result, match.tuple)]
    if unused:
        match.loads = unused
        return True
    if loads:
        return Miss("every Load of {tuple} has another user: {blame}", loads)
    return Miss("{blame} holds no Load", [match.tuple])


@rule(
    """
    tuple = MakeTuple(*_)
    root = UpdateState(state, tuple)
    """,
    Guard("only {tuple} uses {loads}", _holds_unused_loads),
    only_used_by("tuple", "root"),
    releases=("2.7", "2.10"),
)
def unused_loads_in_tuple(match: Match, rewriter: Rewriter) -> None:
    """Nothing uses what {loads} read, so no write need wait for that. The rest of {tuple}, if any, stays attached."""
    unused = set(match.loads)
    if kept := [item for item in match.tuple.operands if item.op not in unused]:
        close_with(rewriter, match.root, match.state, tuple_before(rewriter, match.root, *kept))
    else:
        rewriter.replace(match.root.result, match.state)


USELESS_NODE = Pass(
    "updatestate_useless_node_eliminate",
    (
        repeated_attach,
        unused_load,
        unused_partial,
        attached_graph,
        dead_node_in_tuple,
        useless_function_in_tuple,
        environ_set_chain,
        unused_loads_in_tuple,
    ),
    summary="Drops what a state waits for and nothing else needs",
    driver=substitute,
    formats=("mindspore",),
    aliases=("updatestate_useless_node_eliminater",),
)
