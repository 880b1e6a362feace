"""Which rows of a pass's two texts are printed before they are needed.

Printing moves the cursor to an end of the pass and back. The further that is, the more rows one trip prints.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from irstep.compare.text.diff import TextDiff
from irstep.trace import Trace
from irstep_viewer.picture.text.folds import Item, index_of
from irstep_viewer.picture.text.shown import MOST_ROWS, ShownPass, rows_worth_a_trip

ROWS_ABOVE = 3
"""How many rows are shown above one that is brought into view."""


def rows_needed(diff: TextDiff, items: Sequence[Item]) -> list[int]:
    """The rows that placing some items prints. A fold names the function of the row that follows it."""
    rows = (item.stop if isinstance(item, range) else item for item in items)
    return [row for row in rows if row < diff.size]


def index_of_step(shown: ShownPass, number: int) -> int | None:
    """The index of the item that a step brings into view."""
    row = shown.diff.first_row_of_step(number)
    return None if row is None else index_of(shown.items, row)


def items_to_show(shown: ShownPass, size: int, top: int, index: int | None) -> range:
    """The indexes of the items that are needed to bring one into view, on a screen of `size` that starts at `top`."""
    stays = range(top, top + size)
    if index is None:
        return stays
    start = max(min(index - ROWS_ABOVE, len(shown.items) - size), 0)
    return range(min(start, top), max(start, top) + size) if index in stays else range(start, start + size)


def further_steps(trace: Trace, number: int, direction: int) -> range:
    """A step and those that follow it in its pass, forward or back."""
    steps = trace.pass_of(number).steps
    return range(number, steps.stop if direction > 0 else steps.start - 1, direction)


def screens_of_steps(shown: ShownPass, numbers: range, size: int) -> Iterator[range]:
    """For some steps of the pass, the indexes of the items that each would show."""
    for number in numbers:
        if (index := index_of_step(shown, number)) is not None:
            top = max(index - ROWS_ABOVE, 0)
            yield range(top, top + size)


def print_screen(
    shown: ShownPass, screen: range, later: Iterator[range], sides: Iterable[bool] = (True, False)
) -> None:
    """Print what a screen of items lacks, and as many of the later screens as is worth it.

    `sides` has True for the old text, and False for the new.
    """
    diff, items = shown.diff, shown.items
    needed = rows_needed(diff, items[screen.start : screen.stop])
    indexes, looked_at = dict.fromkeys(screen), 0
    for is_old in [is_old for is_old in sides if not diff.is_printed(needed, is_old)]:
        wanted = len(screen) + rows_worth_a_trip(diff.edits_to(is_old))
        while len(indexes) < wanted and looked_at < wanted // 4 and (following := next(later, None)):
            indexes.update(dict.fromkeys(following))
            looked_at += 1
        diff.print_rows(rows_needed(diff, [items[at] for at in islice(indexes, wanted) if at < len(items)]), is_old)


def screens_around(screen: range, direction: int) -> Iterator[range]:
    """The screens that scrolling would reach: mostly in one direction, and every fourth in the other."""
    for distance in range(1, MOST_ROWS):
        for pages in (distance, -(distance + 3) // 4):
            top = screen.start + direction * pages * len(screen)
            yield range(max(top, 0), max(top + len(screen), 1))
