"""Splits the groups of ops that are folded into one node, so that folding draws no cycle that the IR lacks."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from heapq import heappop, heappush

from irstep.ir import Kind, Operation
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.order import in_program_order, ordered_pairs


def split_acyclic(groups: Sequence[Sequence[Operation]], marks: Marks) -> list[list[list[Operation]]]:
    """The parts of each group, such that no path leads out of a part and back into it.

    A group on no such path stays whole. The ops of a part are in topological order, so it may be cut anywhere.
    """
    if all(len(group) == 1 for group in groups):
        return [[list(group)] for group in groups]
    ops = in_program_order((op for group in groups for op in group), marks.module)
    numbers = {op: number for number, op in enumerate(ops)}
    group_of = {numbers[op]: index for index, group in enumerate(groups) for op in group}
    parts = _Schedule(_sources(numbers, marks), group_of, len(groups)).parts()
    return [[[ops[number] for number in part] for part in own] for own in parts]


def _sources(numbers: Mapping[Operation, int], marks: Marks) -> list[set[int]]:
    """For each op, the others that must be drawn above it, before or after the step."""
    sources = [set[int]() for _ in numbers]
    nested: dict[int, list[int]] = {}
    for op, number in numbers.items():
        inside: Collection[Operation] = set(op.walk()) if op.regions else (op,)
        for user in inside:
            for value in (
                *user.operands,
                *user.links,
                *(v for values in marks.old_inputs.get(user, ()) for v in values),
            ):
                for candidate in value.candidates if value.kind is Kind.UNRESOLVED else (value,):
                    if isinstance(source := candidate.owner, Operation) and source in numbers and source not in inside:
                        sources[number].add(numbers[source])
        if op.regions:
            nested[number] = [numbers[inner] for inner in inside if inner in numbers and inner is not op]
    for earlier, later in ordered_pairs(numbers, marks):
        sources[numbers[later]].add(numbers[earlier])
    # An op is drawn above its regions, and its results leave from below them.
    for own in sources if nested else ():
        own.update(*[nested[source] for source in own if source in nested])
    for number, inner_ops in nested.items():
        for inner in inner_ops:
            sources[inner].add(number)
    return sources


class _Schedule:
    """A topological sort of numbered ops that takes a whole group at once wherever it can."""

    def __init__(self, sources: Sequence[set[int]], group_of: Mapping[int, int], groups: int) -> None:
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

    def parts(self) -> list[list[list[int]]]:
        parts = [list[list[int]]() for _ in self._ready]
        while self._left:
            group = self._unblocked.pop() if self._unblocked else self._group_to_split()
            if part := self._take_ready(group):
                parts[group].append(part)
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
