"""Aligns the passes of two runs, although each may have passes that the other lacks."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TypeAlias

from irstep.textutil import shared_length
from irstep.two_runs.run import Run, RunPass

Indices: TypeAlias = tuple[int | None, int | None]
"""A pass of the first run and its partner in the second. None is for a run that lacks the pass."""

_KEYS: Sequence[Callable[[RunPass], Hashable]] = (
    lambda one: (one.name, one.target, one.groups),
    lambda one: (one.name, one.target),
    lambda one: re.sub(r"[\W_]|pass$", "", one.name.lower()),
)
"""What makes two passes partners. Each key is tried on the stretches that the one before it left."""


def align(a: Run, b: Run) -> list[Indices]:
    """Every pass of both runs, once and in order."""
    return list(_align(a, b, range(len(a.passes)), range(len(b.passes)), _KEYS))


def out_of_step(a: Run, b: Run, pairs: Sequence[Indices]) -> Iterator[bool]:
    """For each pair: whether one run is then ahead on a function, by passes that the other runs on it later.

    Threads take functions in any order, so the two IRs cannot be compared there.
    """
    turns = _turns(a), _turns(b)
    shared, ahead = set(turns[0].values()).intersection(turns[1].values()), set[Hashable]()
    for pair in pairs:
        for own, index in zip(turns, pair, strict=True):
            if index in own and own[index] in shared:
                ahead ^= {own[index]}
        yield bool(ahead)


def _turns(run: Run) -> dict[int | None, Hashable]:
    """For each pass on one function: a key of that function, and of its passes since the last pass on the module."""
    turns: dict[int | None, Hashable] = {}
    latest: dict[str, int] = {}
    module_passes = 0
    for index, one in enumerate(run.passes):
        if one.target:
            turns[index] = latest[one.target] = hash((module_passes, one.target, one.name, latest.get(one.target, 0)))
        elif one.is_listed:
            module_passes, latest = module_passes + 1, {}
    return turns


def _align(
    a: Run, b: Run, left: range, right: range, keys: Sequence[Callable[[RunPass], Hashable]]
) -> Iterator[Indices]:
    if not (keys and left and right):
        yield from _unnamed(a, b, left, right)
        return
    ours, theirs = [keys[0](a.passes[i]) for i in left], [keys[0](b.passes[i]) for i in right]
    # The common start comes first: a longer match further on must not part runs that are still equal.
    common = shared_length(ours, theirs)
    yield from zip(left[:common], right[:common], strict=True)
    left, right = left[common:], right[common:]
    for tag, i, i_end, j, j_end in SequenceMatcher(None, ours[common:], theirs[common:], autojunk=False).get_opcodes():
        if tag == "equal":
            yield from zip(left[i:i_end], right[j:j_end], strict=True)
        else:
            yield from _align(a, b, left[i:i_end], right[j:j_end], keys[1:])


def _unnamed(a: Run, b: Run, left: range, right: range) -> Iterator[Indices]:
    """Passes whose names have no partner. If both runs change the text equally often here, those are partners."""
    ours = [index for index in left if right and not a.keeps_text(index)]
    theirs = [index for index in right if left and not b.keeps_text(index)]
    partners = list(zip(ours, theirs, strict=True)) if len(ours) == len(theirs) else []
    i, j = left.start, right.start
    for next_i, next_j in [*partners, (left.stop, right.stop)]:
        yield from ((index, None) for index in range(i, next_i))
        yield from ((None, index) for index in range(j, next_j))
        if next_i in left:
            yield next_i, next_j
        i, j = next_i + 1, next_j + 1
