"""Finds the one stretch of lines in which two dumps differ, though the values around it may be numbered anew."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from irstep.textutil import shared_length


class ChangedLines(NamedTuple):
    """`old[start:old_stop]` has become `new[start:new_stop]`. The other lines differ only by the `renames`."""

    start: int
    old_stop: int
    new_stop: int
    renames: dict[str, str]
    """One to one: two names are equal in the old lines exactly if they are in the new ones."""


def differing_lines(old: Sequence[str], new: Sequence[str]) -> ChangedLines:
    """The lines from the first that differs to the last."""
    start = shared_length(old, new)
    tail = shared_length(old[start:][::-1], new[start:][::-1])
    return ChangedLines(start, len(old) - tail, len(new) - tail, {})


def differing_in_more_than_names(
    old: Sequence[str], new: Sequence[str], within: ChangedLines, split_names: Callable[[str], list[str] | None]
) -> ChangedLines | None:
    """Narrow down a stretch that holds all uses of its names. None if its names cannot be told from its other text."""
    old_parts = split_names("".join(old[within.start : within.old_stop]))
    new_parts = old_parts and split_names("".join(new[within.start : within.new_stop]))
    if not (old_parts and new_parts):
        return None
    old_texts, old_names, new_texts, new_names = old_parts[::2], old_parts[1::2], new_parts[::2], new_parts[1::2]
    head = min(shared_length(old_texts, new_texts), _count_equal_names(old_names, new_names))
    same = [*old_texts[:head], _common_start(old_texts[head], new_texts[head])]
    start = within.start + "".join(same).count("\n")
    # The names of whole lines bind the rest, so that a use which turns to an earlier value is seen as a change.
    bound = next((index for index in range(head, 0, -1) if "\n" in same[index]), 0)
    old_names, new_names = ([*names[:bound], *names[bound:][::-1]] for names in (old_names, new_names))
    old_texts, new_texts = old_texts[::-1], new_texts[::-1]
    tail = min(shared_length(old_texts, new_texts), _count_equal_names(old_names, new_names) - bound)
    same = [*old_texts[:tail], _common_start(old_texts[tail][::-1], new_texts[tail][::-1])]
    after = max(0, min("".join(same).count("\n") - 1, within.old_stop - start, within.new_stop - start))
    renames = dict(zip(old_names[: bound + tail], new_names, strict=False))
    return ChangedLines(start, within.old_stop - after, within.new_stop - after, renames)


def _common_start(old: str, new: str) -> str:
    return old[: shared_length(old, new)]


def _count_equal_names(old: Sequence[str], new: Sequence[str]) -> int:
    """How many names, from the first on, are equal under one renaming."""

    def first_places(names: Sequence[str]) -> Iterator[int]:
        return map(dict[str, int]().setdefault, names, count())

    return next(compress(count(), map(ne, first_places(old), first_places(new))), min(len(old), len(new)))
