"""Which rows of a pass's two texts are printed before they are needed.

Printing moves the cursor to an end of the pass and back. The further that is, the more rows one trip prints.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from irstep.compare.text.diff import TextDiff
from irstep_viewer.picture.text.folds import Item, index_of

ROWS_ABOVE = 3
"""How many rows are shown above one that is brought into view."""
_EDITS_PER_ROW = 40
_MOST_ROWS = 900
_MOST_LOOKED_UP = 200


def rows_needed(diff: TextDiff, items: Sequence[Item]) -> list[int]:
    """The rows that placing some items prints. A fold names the function of the row that follows it."""
    rows = (item.stop if isinstance(item, range) else item for item in items)
    return [row for row in rows if row < diff.size]


def first_row_of_step(diff: TextDiff, ops: Sequence[int]) -> int | None:
    """The row that a step brings into view, given the ids of its ops."""
    nodes = diff.cursor.module.nodes
    known = (diff.cursor.module.op(id) for id in ops[:_MOST_LOOKED_UP] if id < len(nodes))
    return min(chain.from_iterable(map(diff.rows_of, known)), default=None)


def screens_of_steps(diff: TextDiff, items: list[Item], size: int, direction: int) -> Iterator[range]:
    """For each step of the pass after the cursor's, or before it, the indexes of the items that it would show."""
    trace, record, number = diff.cursor.trace, diff.cursor.current_pass, diff.cursor.number + direction
    while record and number in record.steps:
        if (row := first_row_of_step(diff, list(chain(*trace.change(number))))) is not None:
            top = max(index_of(items, row) - ROWS_ABOVE, 0)
            yield range(top, top + size)
        number += direction


def print_screen(diff: TextDiff, items: list[Item], screen: range, later: Iterator[range], most_trips: int = 2) -> int:
    """Print what a screen of items lacks, and as many of the later screens as is worth it. Returns the trips made."""
    needed, trips = rows_needed(diff, items[screen.start : screen.stop]), 0
    indexes, looked_at = dict.fromkeys(screen), 0
    for is_old in [is_old for is_old in (True, False) if not diff.is_printed(needed, is_old)][:most_trips]:
        wanted = len(screen) + min(diff.edits_to(is_old) // _EDITS_PER_ROW, _MOST_ROWS)
        while len(indexes) < wanted and looked_at < wanted // 4 and (following := next(later, None)):
            indexes.update(dict.fromkeys(following))
            looked_at += 1
        diff.print_rows(rows_needed(diff, [items[at] for at in islice(indexes, wanted) if at < len(items)]), is_old)
        trips += 1
    return trips


def screens_around(screen: range, direction: int) -> Iterator[range]:
    """The screens that scrolling would reach: mostly in one direction, and every fourth in the other."""
    for distance in range(1, _MOST_ROWS):
        for pages in (distance, -(distance + 3) // 4):
            top = screen.start + direction * pages * len(screen)
            yield range(max(top, 0), max(top + len(screen), 1))
