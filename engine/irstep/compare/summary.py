"""Sums up a change by operator, by result type and by layer of the model."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from irstep.ir import Kind, Operation

_Path: TypeAlias = tuple[str, ...]

_REPEAT_NUMBER = re.compile(r"[_.]?\d+$")
_LAYER_DEPTH = 4
_NO_TYPE = "(none given)"


class Tally(NamedTuple):
    """How many of the ops that a change touched had some name, before and after it."""

    name: str
    before: int
    after: int

    @property
    def figure(self) -> str:
        """`+3` or `−3` for the net change, or `~3` where as many ops were changed or replaced."""
        net = self.after - self.before
        return f"+{net:,}" if net > 0 else f"−{-net:,}" if net else f"~{self.after:,}"


class ChangeSummary(NamedTuple):
    """The tallies of a change, the largest first."""

    operators: list[Tally]
    types: list[Tally]
    """Only the types of which there are more or fewer results."""
    layers: list[Tally]

    def sections(self) -> list[tuple[str, list[Tally]]]:
        """The tallies that are not empty, with their headings."""
        return [section for section in zip(("Operators", "Types", "Layers"), self, strict=True) if section[1]]


def summarize(
    before: Collection[Operation], after: Collection[Operation], unchanged: Mapping[Operation, Operation]
) -> ChangeSummary:
    """Sum up a change from the old ops that it erased or changed, and the new ops that it made or changed.

    `unchanged` pairs the other ops, which may still be in different layers. Layers are left out if one side names
    none, as a form without scopes does.
    """
    old, new, kept_old, kept_new = (
        list(map(_layer_path, ops)) for ops in (before, after, unchanged, unchanged.values())
    )
    is_one_sided = bool(unchanged) and not (any(old + kept_old) and any(new + kept_new))
    return ChangeSummary(
        tallies(count_operators(before), count_operators(after)),
        type_tallies(count_types(before), count_types(after)),
        [] if is_one_sided else layer_tallies(old, new, zip(kept_old, kept_new, strict=True)),
    )


def _layer_path(op: Operation) -> tuple[str, ...]:
    return op.module.format.layer_names.path(op)


def tallies(before: Counter[str], after: Counter[str]) -> list[Tally]:
    found = (Tally(name, before[name], after[name]) for name in before.keys() | after.keys())
    return sorted(found, key=lambda tally: (-abs(tally.after - tally.before), -tally.after, tally.name))


def type_tallies(before: Counter[str], after: Counter[str]) -> list[Tally]:
    """The types of which there are more or fewer. Results without one are listed where they may make up for those."""
    net = [tally for tally in tallies(before, after) if tally.before != tally.after]
    signs = {tally.after > tally.before for tally in net if tally.name != _NO_TYPE}
    return [tally for tally in net if tally.name != _NO_TYPE or (tally.after < tally.before) in signs]


def layer_tallies(before: Iterable[_Path], after: Iterable[_Path], kept: Iterable[tuple[_Path, _Path]]) -> list[Tally]:
    """The tallies by layer, from the paths of the changed ops, and the old and new path of each unchanged one.

    Of the unchanged ops, only the surplus of a layer on either side counts, and none that loses or gains its scope.
    """
    moved = [(was, now) for was, now in kept if was and now and was != now]
    left, came = _count_paths(was for was, _ in moved), _count_paths(now for _, now in moved)
    return tallies(_count_paths(before) + (left - came), _count_paths(after) + (came - left))


def count_operators(ops: Iterable[Operation]) -> Counter[str]:
    listed, counts = list(ops), Counter[str]()
    for name, count in Counter([op.name for op in listed]).items():
        counts[listed[0].module.format.labels.operator(name)] += count
    return counts


def count_types(ops: Collection[Operation]) -> Counter[str]:
    counts: Counter[str] = Counter()
    if ops:
        short_type, symbol = next(iter(ops)).module.format.short_type, Kind.SYMBOL
        types = Counter([result.type for op in ops for result in op.results if result.kind is not symbol])
        for type, count in types.items():
            counts[short_type(type) if type else _NO_TYPE] += count
    return counts


def count_layers(ops: Iterable[Operation]) -> Counter[str]:
    return _count_paths(map(_layer_path, ops))


def _count_paths(paths: Iterable[_Path]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for path, count in Counter(paths).items():
        if path:
            counts[layer_name(path)] += count
    return counts


@lru_cache(maxsize=4096)
def layer_name(path: tuple[str, ...]) -> str:
    """The name under which a layer is tallied. Repeats such as `Block_0` and `Block_1` share one."""
    names = list(dict.fromkeys(_REPEAT_NUMBER.sub("", name) or name for name in path))
    return "/".join(names if len(names) <= _LAYER_DEPTH else [names[0], "…", *names[1 - _LAYER_DEPTH :]])
