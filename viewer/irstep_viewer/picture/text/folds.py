"""Which rows of two texts are shown. The equal stretches between changes are folded."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import TypeAlias

from irstep.compare.text.diff import TextDiff
from irstep.textutil import counted
from irstep_viewer.picture.scene import Side

Item: TypeAlias = int | range
"""The number of a row, or the rows of a fold."""

_FEWEST_FOLDED = 3


def folded_items(diff: TextDiff) -> list[Item]:
    """The rows and folds in order, without the lines of comments on ops. Texts that do not differ have no folds."""
    code = diff.alignment.code_rows
    items: list[Item] = []
    done = 0
    for shown in diff.alignment.changes_with_context() or [range(len(code))]:
        items += _folded(diff, done, shown.start)
        items += code[shown.start : shown.stop]
        done = shown.stop
    return items + _folded(diff, done, len(code))


def shown_items(
    diff: TextDiff, side: Side = "both", opened: Iterable[range] = (), folded: list[Item] | None = None
) -> list[Item]:
    """The `folded_items` that a side has, and all rows that are `opened`, with their comments."""
    alignment, code = diff.alignment, diff.alignment.code_rows
    items = folded_items(diff) if folded is None else folded.copy()
    for rows in filter(None, (range(max(rows.start, 0), min(rows.stop, diff.size)) for rows in opened)):
        first, last = index_of(items, rows.start), index_of(items, rows.stop)
        listed: list[Item] = list(rows)
        if first < len(items) and isinstance(fold := items[first], range) and fold.start < rows.start:
            listed[:0] = _folded(diff, bisect_left(code, fold.start), bisect_left(code, rows.start), rows.start)
        if last < len(items) and isinstance(fold := items[last], range) and fold.start < rows.stop:
            listed += _folded(diff, bisect_left(code, rows.stop), bisect_left(code, fold.stop), fold.stop)
            last += 1
        items[first:last] = listed
    kinds = {"before": alignment.old_kinds, "after": alignment.new_kinds}.get(side)
    return items if kinds is None else [item for item in items if isinstance(item, range) or kinds[item]]


def _folded(diff: TextDiff, start: int, stop: int, end: int | None = None) -> list[Item]:
    """The code rows between two indexes: a fold, unless they are too few. It reaches to `end` or the next code row."""
    code = diff.alignment.code_rows
    if stop - start < _FEWEST_FOLDED:
        return list(code[start:stop])
    return [range(code[start], end or (code[stop] if stop < len(code) else diff.size))]


def index_of(items: list[Item], row: int) -> int:
    """The index of the item that holds a row, or else of the next one."""
    return bisect_left(items, row, key=lambda item: item if isinstance(item, int) else item[-1])


def fold_label(diff: TextDiff, rows: range) -> str:
    """What a fold holds. Its lines may differ in names, comments and locations."""
    alignment = diff.alignment
    size = len(rows) - min(
        kinds.count(0, rows.start, rows.stop) for kinds in (alignment.old_kinds, alignment.new_kinds)
    )
    minor, reordered = (
        bisect_left(found, rows.stop) - bisect_left(found, rows.start)
        for found in (alignment.minor, alignment.reordered)
    )
    notes = [f"{reordered:,} in another order"] * bool(reordered) + [f"{minor:,} outside the ops differ"] * bool(minor)
    return (
        f"{counted(size, 'line')} with no changed op; {', '.join(notes)}" if notes else counted(size, "unchanged line")
    )
