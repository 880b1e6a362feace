"""Splits groups of ops where needed, so that merging each part into one node makes no cycle."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from heapq import heappop, heappush
from math import inf


class GroupSchedule:
    """A topological sort of numbered ops that takes a whole group at once wherever it can."""

    def __init__(self, sources: Sequence[Collection[int]], group_of: Mapping[int, int], groups: int) -> None:
        self._group_of = group_of
        self._missing = list(map(len, sources))
        """How many sources each op still waits for."""
        self._users = [list[int]() for _ in sources]
        self._ready = [list[int]() for _ in range(groups)]
        """For each group, a heap of the ops that wait for nothing."""
        self._blockers = [Counter[int]() for _ in range(groups)]
        """For each group, the other groups that it waits for."""
        self._left = dict.fromkeys(range(len(sources)))
        for op, own in enumerate(sources):
            if not own:
                self._ready[group_of[op]].append(op)
            for source in sorted(own):
                self._users[source].append(op)
                if group_of[source] != group_of[op]:
                    self._blockers[group_of[op]][group_of[source]] += 1
        self._unblocked = [group for group in range(groups) if not self._blockers[group]]

    def parts(self, most: float = inf) -> list[list[list[int]]]:
        """The parts of each group, in the order in which they run. It stops early once there are over `most` in all."""
        parts = [list[list[int]]() for _ in self._ready]
        while self._left and most >= 0:
            group = self._unblocked.pop() if self._unblocked else self._group_to_split()
            if part := self._take_ready(group):
                parts[group].append(part)
                most -= 1
        return parts

    def _group_to_split(self) -> int:
        """A group with a ready op, if possible on a cycle of groups."""
        first = next(iter(self._left))
        path: dict[int, int] = {}
        group = self._group_of[first]
        while group not in path:
            path[group] = len(path)
            group = next(iter(self._blockers[group]), group)
        for candidates in (list(path)[path[group] :], range(len(self._ready))):
            if ready := [other for other in candidates if self._ready[other]]:
                return min(ready, key=lambda other: self._ready[other][0])
        # The IR itself has a cycle, which is entered at its first op.
        self._missing[first] = 0
        self._ready[self._group_of[first]].append(first)
        return self._group_of[first]

    def _take_ready(self, group: int) -> list[int]:
        part = []
        while self._ready[group]:
            part.append(op := heappop(self._ready[group]))
            del self._left[op]
            for user in self._users[op]:
                other = self._group_of[user]
                self._missing[user] -= 1
                if not self._missing[user]:
                    heappush(self._ready[other], user)
                if other != group:
                    blockers = self._blockers[other]
                    blockers[group] -= 1
                    if not blockers[group]:
                        del blockers[group]
                        self._unblocked += [] if blockers else [other]
        return part
