"""Splits the groups of ops that are folded into one node, so that folding draws no cycle that the IR lacks."""

from collections.abc import Collection, Mapping, Sequence
from math import inf

from irstep.analysis.group_schedule import GroupSchedule
from irstep.ir import Kind, Operation, Value
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.order import in_program_order, ordered_pairs


def split_acyclic(
    groups: Sequence[Sequence[Operation]], marks: Marks, most: float = inf
) -> list[list[list[Operation]]]:
    """The parts of each group, such that no path leads out of a part and back into it.

    A group on no such path stays whole. The ops of a part are in topological order, so it may be cut anywhere.
    With more than `most` parts in all, some are left out.
    """
    if all(len(group) == 1 for group in groups):
        return [[list(group)] for group in groups]
    ops = in_program_order((op for group in groups for op in group), marks)
    numbers = {op: number for number, op in enumerate(ops)}
    group_of = {numbers[op]: index for index, group in enumerate(groups) for op in group}
    parts = GroupSchedule(_sources(numbers, marks), group_of, len(groups)).parts(most)
    return [[[ops[number] for number in part] for part in own] for own in parts]


def _sources(numbers: Mapping[Operation, int], marks: Marks) -> list[set[int]]:
    """For each op, the others that must be drawn above it, before or after the step."""
    sources: list[set[int]] = []
    nested: dict[int, list[int]] = {}
    old_inputs = marks.old_inputs
    for op, number in numbers.items():
        inside: Collection[Operation] = set(op.walk()) if op.regions else (op,)
        used: list[Value] = []
        for user in inside:
            used += user.operands
            used += user.links
            for values in old_inputs.get(user, ()):
                used += values
        sources.append(own := set())
        for value in used:
            if (source := value.owner) is None:
                used += value.candidates if value.kind is Kind.UNRESOLVED else ()
            elif type(source) is Operation and source in numbers and source not in inside:
                own.add(numbers[source])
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
