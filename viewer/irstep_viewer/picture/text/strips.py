"""Which items of a pass fill the screen of the text view, and their cells."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from irstep_viewer.picture.recent import Recent
from irstep_viewer.picture.text.cells import LINE_HEIGHT, TextCell
from irstep_viewer.picture.text.folds import Item
from irstep_viewer.picture.text.printing import ROWS_ABOVE, rows_needed
from irstep_viewer.picture.text.shown import ShownPass
from irstep_viewer.picture.text.table import Table

_KEPT_SCREENS = 5


class Strip(Struct):
    """The cells of one item, or of all that is above the items, placed from the height 0."""

    cells: list[TextCell]
    height: float
    whole: frozenset[int] = frozenset()
    """Those of its ops whose lines are not shortened."""
    painted: Any = None
    """What the window has made of the cells."""


class Screen(NamedTuple):
    """The size of the text view and the user's choices, which decide where cells go."""

    width: float
    height: float
    whole: frozenset[int]
    """The ops whose lines are not shortened."""
    open_sections: frozenset[str]
    keeps_folders: bool = True

    @property
    def most_items(self) -> int:
        return int(self.height / LINE_HEIGHT) + 1


class Strips:
    """Places strips, and keeps those of the last few screens."""

    def __init__(self) -> None:
        self._kept: Recent[Hashable, Strip] = Recent(0)

    def from_top(self, shown: ShownPass, screen: Screen, top: int) -> Iterator[Strip]:
        """The summary and headings, and then the items from the index `top` on, until the screen is full."""
        yield (strip := self._header(shown, screen))
        y = strip.height
        for item in shown.items[top : top + screen.most_items]:
            if y >= screen.height:
                return
            yield (strip := self._item(shown, screen, item))
            y += strip.height

    def top_showing(self, shown: ShownPass, screen: Screen, top: int, index: int) -> int:
        """The first item on screen once another is in view. That is still `top`, if the other is in view already."""
        if top <= index < top + screen.most_items:
            heights = [strip.height for strip in self.from_top(shown, screen, top)]
            if index - top + 1 < len(heights) and sum(heights[: index - top + 2]) <= screen.height:
                return top
        return self.within_end(shown, screen, max(index - ROWS_ABOVE, 0))

    def within_end(self, shown: ShownPass, screen: Screen, top: int) -> int:
        """The index `top`, or a lower one if the items from there would leave room on screen."""
        if top + screen.most_items < len(shown.items):
            return top
        return min(top, self.last_top(shown, screen))

    def last_top(self, shown: ShownPass, screen: Screen) -> int:
        """The first item on screen once the last one is fully in view."""
        items, y, top = shown.items, self._header(shown, screen).height, len(shown.items)
        shown.diff.print_rows(rows_needed(shown.diff, items[-screen.most_items :]))
        while top and (y := y + self._item(shown, screen, items[top - 1]).height) <= screen.height:
            top -= 1
        return max(min(top, len(items) - 1), 0)

    def _header(self, shown: ShownPass, screen: Screen) -> Strip:
        table, is_unfolded = _table(shown, screen), range(shown.diff.size) in shown.opened
        key = table, shown.headings, shown.with_layers, screen.open_sections, is_unfolded
        if (strip := self._kept.pop(key, None)) is None:
            cells: list[TextCell] = []
            y = table.place_summary(cells, 2, shown.diff.summary(shown.with_layers), screen.open_sections)
            strip = Strip(cells, table.place_headings(cells, y, shown.headings, is_unfolded) + 2)
        return self._keep(key, strip, screen)

    def _item(self, shown: ShownPass, screen: Screen, item: Item) -> Strip:
        table = _table(shown, screen)
        strip = self._kept.pop((table, item), None)
        if strip is None or strip.whole != _whole_among(strip.cells, screen):
            cells: list[TextCell] = []
            strip = Strip(cells, table.place_items(cells, 0, [item], screen.whole), _whole_among(cells, screen))
        return self._keep((table, item), strip, screen)

    def _keep(self, key: Hashable, strip: Strip, screen: Screen) -> Strip:
        self._kept.most = _KEPT_SCREENS * screen.most_items
        return self._kept.keep(key, strip)


def _table(shown: ShownPass, screen: Screen) -> Table:
    return Table(shown.diff, screen.width, shown.side, keeps_folders=screen.keeps_folders)


def _whole_among(cells: list[TextCell], screen: Screen) -> frozenset[int]:
    return screen.whole and screen.whole.intersection(cell.op for cell in cells)
