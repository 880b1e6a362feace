"""The fusion pass: contract edges block by block, then outline the groups."""

from collections.abc import Iterator

from irstep.errors import USER_CODE_ERRORS
from irstep.ir import Block, Format, Operation
from irstep.passes.dce import needs_values
from irstep.passes.fusion.dependencies import OpDependencies
from irstep.passes.fusion.graph import BlockGraph, describe_path, members, together
from irstep.passes.fusion.policy import REACH, Policy, default_policy
from irstep.passes.fusion.rules import merge_rule, movable, neighbours, outline_group, reorder_block
from irstep.passes.fusion.safety import is_safe_to_fuse
from irstep.rewrite import Match, Miss, Pass, Rule, Stepper
from irstep.trace import Step


def fuse_pass(name: str, policy: Policy = default_policy, *, reach: int | None = REACH) -> Pass:
    """A pass that merges each producer into its consumer where the policy wants it and no cycle would arise.

    Ops that are more than `reach` ops apart are not offered to the policy.
    """
    merge = merge_rule(policy, reach)
    own = policy is default_policy
    whose = "irstep's" if own else "your"
    return Pass(
        name,
        [merge, reorder_block, outline_group],
        summary="Fuses elementwise, broadcast and reduce ops" if own else "Fuses ops by a policy of your own",
        driver=lambda stepper: _FusionPass(stepper, merge, policy, reach).steps(),
        why_unsupported=_why_unsupported,
        note=f"Which ops to fuse is {whose} policy, not the compiler's.",
        can_be_confirmed=False,
    )


def _why_unsupported(format: Format) -> str | None:
    can_outline = type(format).outline is not Format.outline
    return needs_values(format) or (None if can_outline else "it has no form for a fused group")


class _Pair(Match):
    """A producer and its consumer. The root is the consumer, and is not a role of its own."""

    def __init__(self, producer: Operation, consumer: Operation) -> None:
        self.producer, self.consumer = producer, consumer

    @property
    def root(self) -> Operation:  # type: ignore[override]
        consumer: Operation = self.consumer
        return consumer


class _FusionPass:
    def __init__(self, stepper: Stepper, merge: Rule, policy: Policy, reach: int | None) -> None:
        self._stepper = stepper
        self._merge = merge
        self._policy = policy
        self._reach = reach
        self._dependencies = OpDependencies(stepper.module)
        self._reported: set[str] = set()
        self._downstream = stepper.options.order == "results-first"

    def steps(self) -> Iterator[Step]:
        stepper = self._stepper
        graphs: dict[Block, BlockGraph] = {}
        for block in [block for op in stepper.module.root.walk() if op.regions for block in op.blocks]:
            ops = list(block)
            if wanted := self._wanted(ops):
                graphs[block] = graph = BlockGraph(ops, self._dependencies)
                yield from self._contract(graph, wanted)
        grouped = [op for op in stepper.module.ops() if op.group is not None]
        leaders = list({op.group: op for op in grouped}.values())
        for leader in leaders:
            match = Match(leader)
            if leader.block in graphs and reorder_block.attempt(match)[1] is None:
                match._graph = graphs.pop(leader.block)
                if stepper.allows(reorder_block, leader) and (step := stepper.apply(reorder_block, match)):
                    yield step
        yield from filter(None, (stepper.try_rule(outline_group, leader) for leader in leaders))

    def _wanted(self, ops: list[Operation]) -> dict[Operation, list[Operation]]:
        """For each op in visiting order, the producers (or, results first, consumers) that it should merge with."""
        index = {op: number for number, op in enumerate(ops) if not self._dependencies.is_ambiguous(op)}
        wanted: dict[Operation, list[Operation]] = {}
        for op in filter(movable, reversed(index) if self._downstream else index):
            for other in neighbours(op, self._downstream):
                near = other in index and (self._reach is None or abs(index[op] - index[other]) <= self._reach)
                if near and self._wants(*self._ends(op, other)):
                    wanted.setdefault(op, []).append(other)
        return wanted

    def _wants(self, producer: Operation, consumer: Operation) -> bool:
        try:
            return bool(self._policy(producer, consumer))
        except USER_CODE_ERRORS as error:
            raise self._stepper.failure(self._merge, _Pair(producer, consumer), error) from error

    def _ends(self, op: Operation, other: Operation) -> tuple[Operation, Operation]:
        return (op, other) if self._downstream else (other, op)

    def _contract(self, graph: BlockGraph, wanted: dict[Operation, list[Operation]]) -> Iterator[Step]:
        stepper, merge = self._stepper, self._merge
        refused: set[tuple[int, ...]] = set()  # two groups are refused once, until one of them grows
        for op, others in wanted.items():
            # The nearest first: merging it may take away the path that forbids a farther one.
            for other in sorted(others, key=graph.rank, reverse=not self._downstream):
                producer, consumer = self._ends(op, other)
                edge = graph.node(producer), graph.node(consumer), len(members(producer)), len(members(consumer))
                if together(op, other) or edge in refused or op in graph.on_cycle or other in graph.on_cycle:
                    continue
                if not stepper.allows(merge, op):
                    continue
                if isinstance(safe := is_safe_to_fuse(producer, consumer), Miss):
                    if safe.reason not in self._reported:  # once for an op, not for each of its neighbours
                        self._reported.add(safe.reason)
                        yield stepper.refuse(merge, _Pair(producer, consumer), f"{safe.reason}.")
                elif path := graph.detour(producer, consumer):
                    refused.add(edge)
                    note = f"Merging {producer.label} into {consumer.label} would make a cycle: {describe_path(path)}."
                    yield stepper.refuse(merge, _Pair(producer, consumer), note, path)
                elif step := stepper.apply(merge, _Pair(producer, consumer)):
                    graph.contract(producer, consumer)
                    yield step
