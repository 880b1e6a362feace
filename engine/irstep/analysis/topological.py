"""Sorts the vertices of a graph so that each comes before those that its edges lead to."""

from collections.abc import Collection, Mapping
from heapq import heapify, heappop, heappush


def topological_order(
    successors: Mapping[int, Collection[int]], places: Mapping[int, float], *, enters_cycles: bool = False
) -> list[int]:
    """The keys of `successors` in topological order. Of the vertices that may come next, the lowest place goes first.

    Vertices on or after a cycle are left out. With `enters_cycles`, the lowest of them is taken as if it were ready.
    """
    waiting = dict.fromkeys(successors, 0)
    for targets in successors.values():
        for target in targets:
            waiting[target] += 1
    ready = [(places[vertex], vertex) for vertex, count in waiting.items() if not count]
    heapify(ready)
    entries = sorted(successors, key=places.__getitem__, reverse=True) if enters_cycles else []
    order: dict[int, None] = {}
    while (ready or entries) and len(order) < len(waiting):
        vertex = heappop(ready)[1] if ready else entries.pop()
        if vertex not in order:
            order[vertex] = None
            for target in successors[vertex]:
                waiting[target] -= 1
                if not waiting[target]:
                    heappush(ready, (places[target], target))
    return list(order)
