"""Pairs the ops of a log with those of a dump, by the order of their names."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

_ANCHOR_LENGTH = 3


def embed(part: Sequence[str], whole: Sequence[str]) -> dict[int, int] | None:
    """For a subsequence, the places in the whole that leave no choice. None if it is not a subsequence."""
    earliest = _earliest(part, whole)
    if len(earliest) < len(part):
        return None
    latest = [len(whole) - 1 - place for place in reversed(_earliest(part[::-1], whole[::-1]))]
    return {index: place for index, place in enumerate(earliest) if latest[index] == place}


def _earliest(part: Sequence[str], whole: Sequence[str]) -> list[int]:
    places: list[int] = []
    for place, name in enumerate(whole):
        if len(places) < len(part) and part[len(places)] == name:
            places.append(place)
    return places


def align(left: Sequence[str], right: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The places of the runs that two similar sequences share.

    After a difference it goes on at the nearest three names in common. Unlike `difflib`, that takes linear time on
    long sequences of few names. What it skips is paired too where that leaves no choice.
    """
    places: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for place in range(len(right)):
        places[tuple(right[place : place + _ANCHOR_LENGTH])].append(place)
    here = there = 0
    while here < len(left) and there < len(right):
        if left[here] == right[there]:
            yield here, there
            here, there = here + 1, there + 1
            continue
        skipped, best = len(left) + len(right), (len(left), len(right))
        for index in range(here, len(left)):
            if index - here >= skipped:
                break
            found = places.get(tuple(left[index : index + _ANCHOR_LENGTH]), [])
            nearest = bisect_left(found, there)
            if nearest < len(found) and index - here + found[nearest] - there < skipped:
                skipped, best = index - here + found[nearest] - there, (index, found[nearest])
        between = embed(left[here : best[0]], right[there : best[1]]) or {}
        yield from ((here + index, there + place) for index, place in between.items())
        here, there = best
