"""A directed graph that refuses any edge or contraction that would close a cycle, and says which path forbids it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from irstep.analysis.ranking import Ranking

_Edges: TypeAlias = dict[int, dict[int, tuple[int, int]]]


class _PathSearch(NamedTuple):
    """The result of a search for a path between two nodes."""

    path: list[int] | None
    reached: list[int]
    """If there is no path, the nodes between the two ends that one of them reaches, in order."""
    forward: bool
    """Whether `reached` was found from the earlier end."""


class CycleDetector:
    """An acyclic graph on the nodes 0 to `size` - 1. The same calls always give the same answers, in the same order.

    It keeps a topological order. A query looks only at nodes between its two ends in that order, from both ends in
    turn, and stops when either side runs out. A node that was never there, or is contracted away, raises KeyError.
    """

    def __init__(self, size: int) -> None:
        self._out: _Edges = {node: {} for node in range(size)}
        self._in: _Edges = {node: {} for node in range(size)}
        self._order = Ranking(size)

    def __len__(self) -> int:
        return len(self._out)

    def __contains__(self, node: int) -> bool:
        return node in self._out

    def insert_edge(self, x: int, y: int) -> bool:
        """Add the edge, unless it would close a cycle, which `path(y, x)` then shows. A repeated edge is ignored."""
        leaving, entering = self._out[x], self._in[y]
        if y in leaving:
            return True
        if x == y or x in self._out[y]:
            return False
        if self._order.rank[x] > self._order.rank[y] and not self._reverse_order(y, x):
            return False
        leaving[y] = entering[x] = (x, y)
        return True

    def remove_edge(self, x: int, y: int) -> None:
        """Remove the edge, if it is there."""
        if self.has_edge(x, y):
            del self._out[x][y], self._in[y][x]

    def has_edge(self, x: int, y: int) -> bool:
        self._require(x, y)
        return y in self._out[x]

    def contract_edge(self, a: int, b: int) -> int | None:
        """Merge the ends of an edge, and return the one that remains, which takes over the other's edges.

        If that would close a cycle, change nothing and return None; `detour(a, b)` shows why.
        """
        if not self.has_edge(a, b):
            raise ValueError(f"there is no edge from {a} to {b}")
        if not self._reverse_order(a, b):
            return None
        self.remove_edge(a, b)
        kept, gone = (a, b) if self._degree(a) >= self._degree(b) else (b, a)
        for near, far in ((self._out, self._in), (self._in, self._out)):
            for other, origin in near.pop(gone).items():
                del far[other][gone]
                far[other][kept] = near[kept].setdefault(other, origin)
        self._order.remove(gone)
        return kept

    def is_reachable(self, x: int, y: int) -> bool:
        """Whether edges lead from x to y. A node reaches itself."""
        return self.path(x, y) is not None

    def path(self, x: int, y: int) -> list[int] | None:
        """The nodes along a path from x to y, both included."""
        if self.has_edge(x, y):
            return [x, y]
        return [x] if x == y else self.detour(x, y)

    def detour(self, a: int, b: int) -> list[int] | None:
        """A path from a to b through at least one other node. If there is one, merging the two would make a cycle."""
        self._require(a, b)
        return self._search(a, b).path if self.rank(a) < self.rank(b) else None

    def origin(self, x: int, y: int) -> tuple[int, int]:
        """The inserted edge that contractions have turned into the edge from x to y."""
        return self._out[x][y]

    def successors(self, node: int) -> list[int]:
        """The nodes that its edges lead to, as a copy, so the graph may change while you go through it."""
        return list(self._out[node])

    def predecessors(self, node: int) -> list[int]:
        return list(self._in[node])

    def rank(self, node: int) -> int:
        """A key that sorts nodes topologically. It is valid until the next change."""
        self._require(node)
        return self._order.rank[node]

    def post_order(self) -> list[int]:
        """Every node, each after all that it reaches."""
        return list(self._order)[::-1]

    def _require(self, *nodes: int) -> None:
        for node in nodes:
            if node not in self._out:
                raise KeyError(node)

    def _degree(self, node: int) -> int:
        return len(self._out[node]) + len(self._in[node])

    def _reverse_order(self, first: int, last: int) -> bool:
        """Rank `last` before `first`. If a path through another node joins them, do nothing and return False."""
        search = self._search(first, last)
        if search.path:
            return False
        if search.forward:
            self._order.move_after([first, *search.reached], last)
        else:
            self._order.move_before([*search.reached, last], first)
        return True

    def _search(self, first: int, last: int) -> _PathSearch:
        """Look for a path with a node between its ends, one edge from each end in turn."""
        rank = self._order.rank
        low, high = rank[first], rank[last]
        ahead, behind = {first: first}, {last: last}
        forward, backward = [first], [last]
        sides = (
            (_edges_from(forward, self._out), forward, ahead, behind),
            (_edges_from(backward, self._in), backward, behind, ahead),
        )
        while True:
            for edges, queue, own, opposite in sides:
                edge = next(edges, None)
                if edge is None:
                    return _PathSearch(None, sorted(queue[1:], key=rank.__getitem__), own is ahead)
                node, other = edge
                if other in opposite and (node != queue[0] or low < rank[other] < high):
                    tail, head = (node, other) if own is ahead else (other, node)
                    return _PathSearch(_trail(ahead, tail)[::-1] + _trail(behind, head), [], True)
                if low < rank[other] < high and other not in own:
                    own[other] = node
                    queue.append(other)


def _edges_from(queue: list[int], edges: _Edges) -> Iterator[tuple[int, int]]:
    for node in queue:
        for other in edges[node]:
            yield node, other


def _trail(came_from: dict[int, int], node: int) -> list[int]:
    trail = [node]
    while came_from[node] != node:
        node = came_from[node]
        trail.append(node)
    return trail
