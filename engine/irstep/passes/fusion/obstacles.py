"""Explains why two ops are not fused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from irstep.analysis.storage import Storage
from irstep.ir import Operation, Value
from irstep.passes.fusion.dependencies import OpDependencies, OrderingEffect, describe_edge
from irstep.passes.fusion.graph import describe_path, graph_between, together
from irstep.passes.fusion.policy import REACH, Policy, default_policy
from irstep.passes.fusion.rules import movable, within_reach
from irstep.passes.fusion.safety import is_safe_to_fuse
from irstep.rewrite import Miss
from irstep.trace.templates import fill_sentence, name_nodes


class Reason(NamedTuple):
    """One reason why two ops are not fused."""

    kind: Literal["place", "path", "users", "effects", "policy"]
    sentence: str
    nodes: Sequence[Operation | Value]
    """What to draw."""


@dataclass(frozen=True)
class Obstacles:
    """All that is known about why two ops are not fused."""

    fusible: bool
    """Whether irstep's `fuse` could merge the two as they are now, or has done so."""
    facts: list[Reason]
    """What the IR itself says, which holds for any compiler."""
    policy: list[Reason] = field(default_factory=list)
    """What irstep's policy adds. It says nothing of why a real compiler left the two apart."""
    path: list[Operation] = field(default_factory=list)
    """The ops along a path that forbids the fusion, from the earlier of the two to the later."""


def why_not_fused(a: Operation | Value, b: Operation | Value, policy: Policy = default_policy) -> Obstacles:
    """What the IR and the policy say about fusing two nodes, which may be given in either order."""
    first, second = (node if isinstance(node, Operation) else node.op for node in (a, b))
    if first is None or second is None:
        return _misplaced(f"{(a if first is None else b).label} is not computed by an op", a, b)
    if not (first.alive and second.alive):
        return _misplaced(f"{(b if first.alive else a).label} does not exist at this step", a, b)
    if first is second:
        return _misplaced(f"{first.label} is given twice; fusion takes two ops", a)
    if together(first, second):
        return Obstacles(True, [Reason("place", f"{name_nodes([a, b])} are in one fused group already", [a, b])])
    if first.block is not second.block:
        return _misplaced(f"{a.label} is {_place(first)} and {b.label} is {_place(second)}, another block", a, b)
    graph = graph_between(first, second)
    producer, consumer = sorted((first, second), key=graph.rank)
    if stuck := [op for op in (producer, consumer) if op in graph.on_cycle]:
        return Obstacles(False, [Reason("path", f"a cycle already runs through {name_nodes(stuck)}", stuck)])
    path = graph.detour(producer, consumer)
    facts = [_connection(producer, consumer, path), *_other_users(producer, consumer), *_effects(producer, consumer)]
    if isinstance(safe := is_safe_to_fuse(producer, consumer), Miss):
        facts.append(Reason("place", safe.reason, safe.blame))
    verdict = _policy_verdict(producer, consumer, policy)
    if verdict:
        sentence = f"would merge {producer.label} into {consumer.label}" + (", but for the path" if path else "")
    else:
        roles = {"producer": [producer], "consumer": [consumer], "blame": _blame(verdict)}
        sentence = "keeps them apart"
        if isinstance(verdict, Miss):
            sentence += f": {fill_sentence(verdict.reason, roles)}"
    opinion = Reason("policy", f"irstep's policy {sentence}", _blame(verdict) or [producer, consumer])
    return Obstacles(bool(verdict and safe) and not path, facts, [opinion], path)


def _blame(verdict: bool | Miss) -> Sequence[Operation | Value]:
    return verdict.blame if isinstance(verdict, Miss) else ()


def _misplaced(sentence: str, *nodes: Operation | Value) -> Obstacles:
    return Obstacles(False, [Reason("place", sentence, nodes)])


def _place(op: Operation) -> str:
    return f"in {op.parent.label}" if op.parent and op.parent.parent else "at the top level"


def _feeds(producer: Operation, consumer: Operation) -> bool:
    return any(value.op is producer for value in consumer.operands)


def _connection(producer: Operation, consumer: Operation, path: list[Operation]) -> Reason:
    pair = [producer, consumer]
    if path:
        sentence = f"the path {describe_path(path)} would leave a fusion of the two and come back, which is a cycle"
        return Reason("path", sentence, path)
    if _feeds(producer, consumer):
        return Reason("path", f"{consumer.label} uses {producer.label}, and no other path joins them", pair)
    if any(user is consumer or consumer in user.ancestors() for user in producer.users):
        return Reason("path", f"{describe_edge(producer, consumer)}, and no other path joins them", pair)
    return Reason(
        "path", f"neither of {name_nodes(pair)} uses the other, and no path through a third op joins them", pair
    )


def _other_users(producer: Operation, consumer: Operation) -> Iterator[Reason]:
    others = [user for user in producer.users if not together(user, producer) and not together(user, consumer)]
    if others and _feeds(producer, consumer):
        sentence = f"{producer.label} is also used by {name_nodes(others)}, so a fusion must return it or repeat it"
        yield Reason("users", sentence, [producer, *others])


def _effects(*ops: Operation) -> Iterator[Reason]:
    dependencies = OpDependencies(ops[0].module)
    for op in ops:
        meaning = op.meaning
        kinds = {"reads memory": meaning.reads, "writes memory": meaning.writes, "does input or output": meaning.io}
        if does := " and ".join(words for words, holds in kinds.items() if holds):
            yield Reason("effects", f"{op.label} ({op.name}) {does}", [op])
        elif not meaning.known:
            yield Reason("effects", f"irstep does not know whether {op.label} ({op.name}) has effects", [op])
        elif Storage.of(op.module).meaning(op).reads:
            yield Reason("effects", f"{op.label} ({op.name}) reads a value that may be overwritten in place", [op])
        elif op.regions and dependencies.effect(op) & (OrderingEffect.READS | OrderingEffect.WRITES):
            yield Reason("effects", f"{op.label} ({op.name}) holds ops that may have effects", [op])


def _policy_verdict(producer: Operation, consumer: Operation, policy: Policy) -> bool | Miss:
    if fixed := [op for op in (producer, consumer) if not movable(op)]:
        return Miss("{blame} cannot leave its block", fixed[:1])
    if not _feeds(producer, consumer):
        return Miss("it only merges a producer into an op that has it as an operand", [producer, consumer])
    return policy(producer, consumer) and within_reach(producer, consumer, REACH)
