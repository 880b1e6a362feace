"""Puts the ops of one layer into named groups, in an order in which no edge runs backwards."""

from collections.abc import Sequence

from irstep.analysis.group_schedule import GroupSchedule
from irstep.analysis.layers.dataflow import Dataflow, with_dependencies
from irstep.analysis.layers.paths import Name
from irstep.analysis.topological import topological_order

Group = tuple[Name | None, list[int]]


def ordered_groups(
    flow: Dataflow, members: Sequence[int], names: Sequence[Name | None], may_join: Sequence[bool]
) -> list[Group]:
    """The groups in running order, each with its places in `members`. Ops without a name run as late as they can.

    A name has several groups if other ops must run in the middle of it. An op that `may_join` gets the name of a group
    that both feeds and uses it.
    """
    sources = flow.sources_among(members)
    if flow.graph.module.format.layer_names.repeats_share_scopes:
        names = _with_distinct_repeats(names, sources)
    distinct = [name for name in dict.fromkeys(names) if name]
    numbers = {None: -1} | {name: number for number, name in enumerate(distinct)}
    groups = list(map(numbers.__getitem__, names))
    _join_enclosed(groups, sources, may_join)
    feeds_group = with_dependencies([group >= 0 for group in groups], sources)  # the other ops can all run last
    scheduled = [at for at, feeds in enumerate(feeds_group) if feeds]
    named = [part for part in _split(scheduled, groups, sources, len(distinct)) if groups[part[0]] >= 0]
    slots = [len(named)] * len(members)
    for slot, part in enumerate(named):
        for at in part:
            slots[at] = slot
    for at in reversed(scheduled):
        for source in sources[at]:
            if groups[source] < 0 and slots[at] < slots[source]:
                slots[source] = slots[at]
    unnamed: list[list[int]] = [[] for _ in range(len(named) + 1)]
    for at, group in enumerate(groups):
        if group < 0:
            unnamed[slots[at]].append(at)
    ordered: list[Group] = []
    for before, part in zip(unnamed, named, strict=False):
        ordered += (None, before), (distinct[groups[part[0]]], sorted(part))
    return [group for group in (*ordered, (None, unnamed[-1])) if group[1]]


def _with_distinct_repeats(names: Sequence[Name | None], sources: Sequence[Sequence[int]]) -> Sequence[Name | None]:
    """The names, with the ops of `0-Block` that lie within `5-Block` given to that."""
    places: dict[Name, list[int]] = {}
    for at, name in enumerate(names):
        if name:
            places.setdefault(name, []).append(at)
    families: dict[str, list[Name]] = {}
    for name in places:
        families.setdefault(name.stem, []).append(name)
    renamed = list(names)
    for family in (family for family in families.values() if family[2:] and family[0].text[0].isdigit()):
        family.sort(key=lambda name: (len(name.text), name.text))
        ranks = {name: rank for rank, name in enumerate(family)}
        reached = [ranks.get(name, 0) if name else 0 for name in names]
        # The first repeat runs first in the forward pass, and last in the backward pass.
        if places[family[1]][-1] > places[family[-1]][-1]:
            for at in reversed(range(len(names))):
                for source in sources[at]:
                    if reached[source] < reached[at]:
                        reached[source] = reached[at]
        else:
            for at, own in enumerate(sources):
                for source in own:
                    if reached[at] < reached[source]:
                        reached[at] = reached[source]
        for at in places[family[0]]:
            renamed[at] = family[reached[at]]
    return renamed


def _join_enclosed(groups: list[int], sources: Sequence[Sequence[int]], may_join: Sequence[bool]) -> None:
    """Add ops to the group that they lie within. Sets of groups are bit masks."""
    if not any(may_join):
        return
    above, below = [0] * len(groups), [0] * len(groups)
    for at, group in enumerate(groups):
        if group >= 0:
            above[at] = below[at] = 1 << group
        elif may_join[at]:
            for source in sources[at]:
                above[at] |= above[source]
    for at in reversed(range(len(groups))):
        for source in sources[at]:
            if may_join[source]:
                below[source] |= below[at]
        if may_join[at] and (both := above[at] & below[at]):
            groups[at] = both.bit_length() - 1


def _split(ops: Sequence[int], groups: Sequence[int], sources: Sequence[Sequence[int]], count: int) -> list[list[int]]:
    """The ops in parts that form no cycle, in running order. Each op without a group is a part."""
    whole: dict[int, list[int]] = {}
    for at in ops:
        whole.setdefault(groups[at] if groups[at] >= 0 else count + at, []).append(at)
    if len(ordered := _in_running_order(list(whole.values()), sources)) == len(whole):
        return ordered
    places = {at: place for place, at in enumerate(ops)}
    group_of = {places[at]: group for group, part in enumerate(whole.values()) for at in part}
    schedule = GroupSchedule([{places[s] for s in sources[at] if s < at} for at in ops], group_of, len(whole))
    return _in_running_order([[ops[place] for place in part] for parts in schedule.parts() for part in parts], sources)


def _in_running_order(parts: Sequence[list[int]], sources: Sequence[Sequence[int]]) -> list[list[int]]:
    """The parts in topological order, with ties in the order of their middle ops. Parts on a cycle are left out."""
    part_of = {at: number for number, part in enumerate(parts) for at in part}
    users: dict[int, list[int]] = {number: [] for number in range(len(parts))}
    for number, part in enumerate(parts):
        for other in {part_of[source] for at in part for source in sources[at] if source < at} - {number}:
            users[other].append(number)
    middles = {number: part[len(part) // 2] for number, part in enumerate(parts)}
    return [parts[number] for number in topological_order(users, middles)]
