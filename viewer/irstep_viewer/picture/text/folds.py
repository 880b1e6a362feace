"""Which rows of two texts are shown. The equal stretches between changes are folded."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import TypeAlias

from irstep.compare.text.alignment import NO_LINE
from irstep.compare.text.diff import CONTEXT, TextDiff
from irstep.textutil import counted
from irstep_viewer.picture.scene import Side

Item: TypeAlias = int | range
"""The number of a row, or the rows of a fold."""

_FEWEST_FOLDED = 3


def shown_items(diff: TextDiff, side: Side = "both", opened: Iterable[range] = ()) -> list[Item]:
    """The rows and folds in order. Texts that do not differ have no folds."""
    alignment, size = diff.alignment, diff.size
    changes = alignment.changes or [range(row, row + 1) for row in alignment.reordered] or [range(size)]
    wanted = sorted([*((rows.start - CONTEXT, rows.stop + CONTEXT) for rows in changes), *map(_bounds, opened)])
    lines = {"before": alignment.old_lines, "after": alignment.new_lines}.get(side)
    items: list[Item] = []
    done = 0
    for start, stop in [*wanted, (size, size)]:
        if start - done >= _FEWEST_FOLDED:
            items.append(range(done, start))
            done = start
        rows = range(done, min(stop, size))
        items += rows if lines is None else [row for row in rows if lines[row] != NO_LINE]
        done = max(done, rows.stop)
    return items


def index_of(items: list[Item], row: int) -> int:
    """The index of the item that holds a row, or else of the next one."""
    return bisect_left(items, row, key=lambda item: item if isinstance(item, int) else item[-1])


def fold_label(diff: TextDiff, rows: range) -> str:
    """What a fold holds. Its lines may differ in names, comments and locations."""
    alignment = diff.alignment
    sides = (lines[rows.start : rows.stop] for lines in (alignment.old_lines, alignment.new_lines))
    size = max(len(lines) - lines.count(NO_LINE) for lines in sides)
    minor, reordered = (
        bisect_left(found, rows.stop) - bisect_left(found, rows.start)
        for found in (alignment.minor, alignment.reordered)
    )
    notes = [f"{reordered:,} in another order"] * bool(reordered) + [f"{minor:,} outside the ops differ"] * bool(minor)
    return (
        f"{counted(size, 'line')} with no changed op; {', '.join(notes)}" if notes else counted(size, "unchanged line")
    )


def _bounds(rows: range) -> tuple[int, int]:
    return rows.start, rows.stop
