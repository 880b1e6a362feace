"""The three kinds of step that fusion takes."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from irstep.ir import Operation, Rewriter
from irstep.passes.dce import ANY_OP
from irstep.passes.fusion.dependencies import OpDependencies
from irstep.passes.fusion.graph import BlockGraph, describe_path, graph_between, members, together
from irstep.passes.fusion.policy import Policy
from irstep.passes.fusion.safety import is_safe_to_fuse
from irstep.rewrite import Guard, Match, Miss, Rule, rule

_MOST_PAIRS = 16


def neighbours(op: Operation, downstream: bool) -> list[Operation]:
    """The op's consumers or producers that are in its block and could be part of a group."""
    if downstream:
        found = [use.owner for result in op.results for use in result.uses if use.index >= 0]
    else:
        found = [value.op for value in op.operands if value.op is not None]
    return [other for other in dict.fromkeys(found) if other.block is op.block and movable(other)]


def movable(op: Operation) -> bool:
    meaning = op.meaning
    return not (meaning.terminator or meaning.function or meaning.parameter)


def within_reach(producer: Operation, consumer: Operation, reach: int | None) -> bool | Miss:
    if reach is None:
        return True
    op: Operation | None
    op, last = sorted((producer, consumer), key=Operation.position)
    for _ in range(reach):
        op = op and op.next
        if op is last:
            return True
    return Miss(f"{{producer}} and {{consumer}} stand more than {reach} ops apart", [producer, consumer])


def merge_rule(policy: Policy, reach: int | None) -> Rule:
    """The rule that joins two groups. Asked about one op, its guards try each of that op's producers and consumers."""

    def wanted(producer: Operation, consumer: Operation) -> bool | Miss:
        return policy(producer, consumer) and within_reach(producer, consumer, reach)

    @rule(
        ANY_OP,
        Guard("{consumer} uses {producer}, in the same block and not yet in the same group", _find_pairs),
        _pair_guard("the policy wants {producer} in {consumer}", wanted, "by irstep's policy, not the compiler's: "),
        _pair_guard("{producer} and {consumer} can move into a fused computation", is_safe_to_fuse),
        _pair_guard("no other path leads from {producer} to {consumer}", _no_detour),
    )
    def merge_producer(match: Match, rewriter: Rewriter) -> None:
        """{producer} merges into its consumer {consumer}."""
        joining, staying = sorted((match.producer, match.consumer), key=lambda op: len(members(op)))
        if staying.group is None:
            rewriter.regroup([staying], staying.id)
        rewriter.regroup(list(members(joining)), staying.group)

    return merge_producer


def _find_pairs(match: Match) -> bool | Miss:
    root = match.root
    pairs = [(producer, root) for producer in neighbours(root, downstream=False)]
    pairs += [(root, consumer) for consumer in neighbours(root, downstream=True)]
    match._pairs = [pair for pair in pairs if not together(*pair)] if movable(root) else []
    return bool(match._pairs) or Miss("{root} has no producer or consumer left to merge with in its block", [root])


def _pair_guard(sentence: str, test: Callable[[Operation, Operation], bool | Miss], prefix: str = "") -> Guard:
    def narrow(match: Match) -> bool | Miss:
        outcomes = {pair: test(*pair) for pair in match._pairs[:_MOST_PAIRS]}
        match._pairs = [pair for pair, outcome in outcomes.items() if outcome]
        match.producer, match.consumer = pair = next(iter(match._pairs or outcomes))
        if outcome := outcomes[pair]:
            return True
        miss = outcome if isinstance(outcome, Miss) else Miss("{producer} and {consumer} stay apart", pair)
        return Miss(prefix + miss.reason, miss.blame)

    return Guard(sentence, narrow)


def _no_detour(producer: Operation, consumer: Operation) -> bool | Miss:
    graph = graph_between(producer, consumer)
    if stuck := [op for op in (producer, consumer) if op in graph.on_cycle]:
        return Miss("a cycle already runs through {blame}", stuck)
    path = graph.detour(producer, consumer)
    return not path or Miss(f"merging {{producer}} into {{consumer}} would make a cycle: {describe_path(path)}", path)


def _find_members(match: Match) -> bool:
    match.group = sorted(members(match.root), key=Operation.position)
    return len(match.group) > 1


def _adjacent(match: Match) -> bool:
    return all(op.next is following for op, following in pairwise(match.group))


_GROUPED = Guard("{root} is in a fused group", _find_members, "{root} is in no fused group")


@rule(
    ANY_OP,
    _GROUPED,
    Guard("other ops lie between {group}", lambda match: not _adjacent(match), "{group} are adjacent already"),
)
def reorder_block(match: Match, rewriter: Rewriter) -> None:
    """The block is reordered, so that the ops of each group are adjacent and after all that they use."""
    block = match.root.block
    assert block is not None
    graph = vars(match).get("_graph") or BlockGraph(list(block), OpDependencies(rewriter.module))
    for op, following in _from_the_end(graph.schedule()):
        rewriter.move(op, following or block)


def _from_the_end(ops: list[Operation]) -> Iterator[tuple[Operation, Operation | None]]:
    return zip(reversed(ops), [None, *reversed(ops)], strict=False)


@rule(ANY_OP, _GROUPED, Guard("{group} are adjacent", _adjacent, "other ops lie between {group}"))
def outline_group(match: Match, rewriter: Rewriter) -> None:
    """{group} become one fused computation."""
    rewriter.regroup(match.group, None)
    rewriter.module.format.outline(rewriter, match.group)
