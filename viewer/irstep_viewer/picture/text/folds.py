"""Which rows of two texts are shown. The equal stretches between changes are folded."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeAlias

from irstep.compare.text.alignment import NO_LINE
from irstep.compare.text.diff import TextDiff
from irstep.textutil import counted
from irstep_viewer.picture.scene import Side

Item: TypeAlias = int | range
"""The number of a row, or the rows of a fold."""

_FEWEST_FOLDED = 3


def shown_items(diff: TextDiff, side: Side = "both", opened: Iterable[range] = ()) -> list[Item]:
    """The rows and folds in order. Lines of comments on ops are left out, except in the rows that are `opened`.

    Texts that do not differ have no folds.
    """
    alignment, code = diff.alignment, diff.alignment.code_rows
    wanted: list[Sequence[int]] = [code[at.start : at.stop] for at in alignment.changes_with_context] or [code]
    wanted += [range(max(rows.start, 0), min(rows.stop, diff.size)) for rows in opened]
    lines = {"before": alignment.old_lines, "after": alignment.new_lines}.get(side)
    items: list[Item] = []
    passed = 0  # how many of the code rows are listed
    for row in [*sorted(set(chain.from_iterable(wanted))), diff.size]:
        if passed < len(code) and code[passed] < row:
            between = code[passed : bisect_left(code, row, passed)]
            items += [range(between[0], row)] if len(between) >= _FEWEST_FOLDED else between
            passed += len(between)
        items.append(row)
        passed += passed < len(code) and code[passed] == row
    del items[-1]
    return items if lines is None else [item for item in items if isinstance(item, range) or lines[item] != NO_LINE]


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
