"""Finds the pairing under which two IRs are the same, if there is one.

The matcher chooses among equal ops by heuristics, and a wrong choice would invent a change. This search uses colour
refinement instead: the nodes of both sides are split into classes until the members of each class have the same
neighbours, class for class. Where a class still has several pairs, one pair is singled out and the classes are refined
again. That takes O(n log n) time, and gives up at the first class that the two sides do not fill equally.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import chain, islice

from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.pairing import Pairing
from irstep.ir import Block, Operation

_MOST_TRIES = 32

_Node = Operation | Block


def find_isomorphism(guess: Pairing) -> Pairing | None:
    """A pairing of all ops and blocks that keeps signatures, edges and the order of effects. It prefers `guess`."""
    pairing = Pairing(guess.old, guess.new)
    graph = _ColouredGraph(pairing)
    partition = _Partition(graph)
    if not partition.refine(set(range(len(partition.classes)))):
        return None
    for new in graph.nodes[1]:
        if not partition.individualize(new, guess.old_of.get(new)):
            return None
    for new in graph.nodes[1]:
        old = next(iter(partition.classes[partition.class_of[new]][0]))
        if isinstance(old, Block) and isinstance(new, Block):
            pairing.pair_blocks(old, new)
        elif isinstance(old, Operation) and isinstance(new, Operation) and pairing.are_free(old, new):
            pairing.pair_ops(old, new)
    return pairing


class _ColouredGraph:
    """The ops and blocks of both sides, with a colour for what each is by itself, and labelled edges."""

    def __init__(self, pairing: Pairing) -> None:
        self.nodes = [list(_nodes(side)) for side in (pairing.old, pairing.new)]
        self.colours: dict[_Node, Hashable] = {}
        self.edges: dict[_Node, list[tuple[_Node, int]]] = {node: [] for node in chain(*self.nodes)}
        self._known = {node: old.id for new, old in pairing.old_of.items() for node in (old, new)}
        for side, nodes in zip((pairing.old, pairing.new), self.nodes, strict=True):
            self._barriers_before: dict[Operation, Hashable] = {}
            for node in nodes:
                if isinstance(node, Block):
                    self._add_block(node)
                else:
                    self._add_op(side, node)

    def _connect(self, node: _Node, other: _Node, *label: Hashable) -> None:
        self.edges[node].append((other, hash((0, *label))))
        self.edges[other].append((node, hash((1, *label))))

    def _add_block(self, block: Block) -> None:
        assert block.region and block.parent
        is_entry = block is block.region.blocks[0]
        self.colours[block] = "block", len(block.arguments)
        self._connect(block, block.parent, "region", block.parent.regions.index(block.region), is_entry)
        barriers, pinned = 0, block.parent.module.format.pinned
        for op in filter(self.edges.__contains__, block):
            self._connect(op, block, "inside")
            if pin := pinned(op):
                self._barriers_before[op] = pin, barriers
                barriers += pin == "all"

    def _add_op(self, side: IndexedIR, op: Operation) -> None:
        colour = [side.signatures[op], self._known.get(op), self._barriers_before.get(op), len(op.operands)]
        for index, value in enumerate(op.inputs):
            if value.owner in self.edges:
                self._connect(op, value.owner, "input", index, value.index)
            else:
                colour.append((index, self._known.get(value), ownerless_key(value)))
        for index, block in enumerate(op.successors):
            if block in self.edges:
                self._connect(op, block, "successor", index)
        self.colours[op] = tuple(colour)


def _nodes(side: IndexedIR) -> Iterator[_Node]:
    for op in side.ops:
        yield op
        if op.regions and op not in side.left_out:
            yield from (block for block in op.blocks if block.first is None or block.first in side.position)


class _Partition:
    """Classes of nodes that cannot be told apart so far. Each class lists its old nodes and its new ones."""

    def __init__(self, graph: _ColouredGraph) -> None:
        self._edges = graph.edges
        self._side_of = {node: side for side, nodes in enumerate(graph.nodes) for node in nodes}
        by_colour: dict[Hashable, tuple[dict[_Node, None], dict[_Node, None]]] = defaultdict(lambda: ({}, {}))
        for node, side in self._side_of.items():
            by_colour[graph.colours[node]][side][node] = None
        self.classes = list(by_colour.values())
        self.class_of = {node: number for number, sides in enumerate(self.classes) for node in chain(*sides)}
        self._split_from: list[int] = []

    def refine(self, pending: set[int]) -> bool:
        """Split the classes by their edges to the pending ones. False if the two sides turn out to differ."""
        if any(len(self.classes[number][0]) != len(self.classes[number][1]) for number in pending):
            return False
        while pending:
            weights: dict[_Node, int] = defaultdict(int)
            for node in chain(*self.classes[pending.pop()]):
                for other, label in self._edges[node]:
                    weights[other] += label
            groups: dict[int, dict[int, list[_Node]]] = defaultdict(lambda: defaultdict(list))
            for node, weight in weights.items():
                groups[self.class_of[node]][weight].append(node)
            if not all(self._split(number, list(parts.values()), pending) for number, parts in groups.items()):
                return False
        return True

    def individualize(self, new: _Node, preferred: _Node | None) -> bool:
        """Give a new node a class of its own with one old node. False if none of those tried fits."""
        number = self.class_of[new]
        olds = self.classes[number][0]
        if len(olds) == 1:
            return True
        if preferred is not None and preferred in olds and self._try(number, preferred, new):
            return True
        return any(self._try(number, old, new) for old in list(islice(olds, _MOST_TRIES)))

    def _try(self, number: int, old: _Node, new: _Node) -> bool:
        known = len(self.classes)
        if self.refine({self._detach(number, [old, new])}):
            return True
        while len(self.classes) > known:
            origin = self._split_from.pop()
            for members, undone in zip(self.classes[origin], self.classes.pop(), strict=True):
                members.update(undone)
                self.class_of.update(dict.fromkeys(undone, origin))
        return False

    def _split(self, number: int, parts: list[list[_Node]], pending: set[int]) -> bool:
        if any(2 * sum(map(self._side_of.__getitem__, part)) != len(part) for part in parts):
            return False
        if sum(map(len, parts)) == 2 * len(self.classes[number][0]):
            parts.pop()
        pieces = [number, *(self._detach(number, part) for part in parts)]
        if number not in pending:  # the edges to the largest piece follow from those to the others
            pieces.remove(max(pieces, key=lambda piece: len(self.classes[piece][0])))
        pending.update(pieces)
        return True

    def _detach(self, number: int, nodes: list[_Node]) -> int:
        sides: tuple[dict[_Node, None], dict[_Node, None]] = {}, {}
        for node in nodes:
            side = self._side_of[node]
            sides[side][node] = self.classes[number][side].pop(node)
            self.class_of[node] = len(self.classes)
        self.classes.append(sides)
        self._split_from.append(number)
        return len(self.classes) - 1
