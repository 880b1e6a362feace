"""The ops of a block in a cycle detector, where each fused group is one node."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import islice, pairwise

from irstep.analysis.cycles import CycleDetector
from irstep.analysis.topological import topological_order
from irstep.ir import Analysis, Block, Module, Operation
from irstep.passes.fusion.dependencies import OpDependencies, describe_edge

_LONGEST_WALK_IN_GROUP = 64
_NAMED_HOPS = 6
_EXPLAINED_HOPS = 2


def members(op: Operation) -> Collection[Operation]:
    """The op's fused group, or the op alone."""
    return (op,) if op.group is None else op.module.groups[op.group]


def together(a: Operation, b: Operation) -> bool:
    return a is b or (a.group is not None and a.group == b.group)


class BlockGraph:
    """The dependency graph of some ops of a block. Ops on a cycle, which a graph region allows, share one node."""

    def __init__(self, ops: Sequence[Operation], dependencies: OpDependencies) -> None:
        self._ops = ops
        self.index = index = {op: number for number, op in enumerate(ops)}
        edges = [(index[first], index[second]) for first, second in dependencies.edges(ops) if second in index]
        self.on_cycle: set[Operation] = set()
        self._merged_into = [index[next(iter(members(op)))] for op in ops]
        if any(first >= second for first, second in edges):
            self._merge_cycles(edges)
        self._detector = CycleDetector(len(ops))
        self._first_edges: dict[tuple[int, int], tuple[int, int]] = {}
        for edge in edges:
            ends = self._find(edge[0]), self._find(edge[1])
            if ends[0] != ends[1] and self._detector.insert_edge(*ends):
                self._first_edges.setdefault(ends, edge)

    def node(self, op: Operation) -> int:
        return self._find(self.index[op])

    def rank(self, op: Operation) -> int:
        return self._detector.rank(self.node(op))

    def contract(self, producer: Operation, consumer: Operation) -> None:
        a, b = self.node(producer), self.node(consumer)
        kept = self._detector.contract_edge(a, b)
        assert kept is not None
        self._merged_into[a] = self._merged_into[b] = kept

    def detour(self, first: Operation, last: Operation) -> list[Operation]:
        """The ops along a path from one to the other that leaves both their groups; empty if there is none.

        A group is left by any member, so two neighbours on the path may be joined only by their group.
        """
        nodes = self._detector.detour(self.node(first), self.node(last))
        if nodes is None:
            return []
        path = [first]
        for hop in pairwise(nodes):
            leaving, entering = self._first_edges[self._detector.origin(*hop)]
            path += [*_walk_in_group(path[-1], self._ops[leaving]), self._ops[entering]]
        return path + _walk_in_group(path[-1], last)

    def schedule(self) -> list[Operation]:
        """A valid order with each group in one piece. Ops stay where they are unless they have to come later."""
        pieces: dict[int, list[Operation]] = {}
        for op in self._ops:
            pieces.setdefault(self.node(op), []).append(op)
        successors = {node: self._detector.successors(node) for node in pieces}
        places = {node: self.index[piece[-1]] for node, piece in pieces.items()}
        return [op for node in topological_order(successors, places) for op in pieces[node]]

    def _find(self, node: int) -> int:
        merged_into = self._merged_into
        while merged_into[node] != node:
            merged_into[node] = merged_into[merged_into[node]]
            node = merged_into[node]
        return node

    def _merge_cycles(self, edges: list[tuple[int, int]]) -> None:
        import rustworkx  # slow to import, and few blocks use a value before defining it

        graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
        graph.extend_from_edge_list(edges)
        for component in rustworkx.strongly_connected_components(graph):
            if len(component) > 1 or graph.has_edge(component[0], component[0]):
                for node in component:
                    self._merged_into[node] = component[0]
                    self.on_cycle.add(self._ops[node])


def graph_between(a: Operation, b: Operation) -> BlockGraph:
    """The graph of a part of their block that holds every path between two ops."""
    block, module = a.block, a.module
    assert block is not None and block.region is not None
    if module.groups:
        return _WholeBlockGraphs.of(module).graph(block)
    if module.format.allows_cycles(block.region):
        return BlockGraph(list(block), OpDependencies(module))
    first, last = sorted((a, b), key=Operation.position)
    stretch = [first]
    while stretch[-1] is not last and stretch[-1].next is not None:
        stretch.append(stretch[-1].next)
    return BlockGraph(stretch, OpDependencies(module))


def describe_path(path: Sequence[Operation]) -> str:
    """The path in a few words, with the reason for hops that are not plain operands."""
    names = [op.label for op in path[:_NAMED_HOPS]]
    if len(path) > _NAMED_HOPS:
        names[-2:] = [f"{len(path) - _NAMED_HOPS + 1} more", path[-1].label]
    reasons = list(islice(filter(None, (_describe_hop(*hop) for hop in pairwise(path))), _EXPLAINED_HOPS))
    return " → ".join(names) + (f" ({'; '.join(reasons)})" if reasons else "")


def _describe_hop(first: Operation, second: Operation) -> str | None:
    if not together(first, second):
        return describe_edge(first, second)
    return (
        None if any(value.op is first for value in second.operands) else f"{first.label} is fused with {second.label}"
    )


class _WholeBlockGraphs(Analysis):
    """A path through groups can run anywhere in the block, so the queries at one step share the whole block's graph."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._graphs: dict[Block, BlockGraph] = {}

    def graph(self, block: Block) -> BlockGraph:
        if block not in self._graphs:
            self._graphs[block] = BlockGraph(list(block), OpDependencies(self.module))
        return self._graphs[block]


def _walk_in_group(start: Operation, end: Operation) -> list[Operation]:
    """The ops after `start` up to `end`, along operands where a short way exists."""
    if start is end:
        return []
    toward_end, queue = {end: end}, [end]
    for op in islice(queue, _LONGEST_WALK_IN_GROUP):
        for producer in (value.op for value in op.operands[:_LONGEST_WALK_IN_GROUP]):
            if producer is not None and producer not in toward_end and together(producer, end):
                toward_end[producer] = op
                queue.append(producer)
        if start in toward_end:
            break
    walk = [toward_end.get(start, end)]
    while walk[-1] is not end:
        walk.append(toward_end[walk[-1]])
    return walk
