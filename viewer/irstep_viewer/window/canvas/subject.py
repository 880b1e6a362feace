"""What the canvas is asked to show, and where in the graph that lies."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, islice
from typing import NamedTuple

from irstep.ir import Operation, Value
from irstep.trace import Cursor
from irstep_viewer.picture.content.focus import has_focus
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding
from irstep_viewer.picture.content.outline import Outline
from irstep_viewer.picture.overlay import Overlay

FEW_BANDS = 3
"""A graph of so few bands is laid out in full."""

_LEAST_REACH = 24
_MOST_SUBJECTS = 200


class Request(NamedTuple):
    """All that decides what the picture holds."""

    offset: int = 0
    graph: Operation | None = None
    whole: bool = False
    overlay: Overlay | None = None
    centre: int | None = None
    folding: Folding = Folding()


class Subject:
    """A request, read against the IR. It is made, and sketched from, while the cursor stands at its offset."""

    def __init__(self, request: Request, cursor: Cursor, outline_for: Callable[[Request, Marks], Outline]) -> None:
        self.request = request
        self.marks = marks = Marks(cursor, request.overlay, request.centre)
        self.outline: Outline | None = None
        """None for Focus."""
        if request.whole or not (cursor.step or request.overlay) or not has_focus(marks):
            self.outline = outline_for(request, marks)
            self.outline.follow(marks)

    @property
    def graph(self) -> Operation | None:
        return self.outline.graph if self.outline else None

    @property
    def count(self) -> int:
        return self.outline.count if self.outline else 1

    def place_of(self, node: Operation | Value) -> int | None:
        op = node if isinstance(node, Operation) else min(self.marks.users([node]), key=lambda u: u.id, default=None)
        return self.outline.place_of(op) if op and self.outline else None

    def marked_place(self) -> int | None:
        """Of the most telling of what is marked."""
        marks = self.marks
        nodes = islice(chain(marks.centre, marks.blamed, marks.status, marks.lit), _MOST_SUBJECTS)
        return next((place for place in map(self.place_of, nodes) if place is not None), None)

    def bands_to_see(self, in_view: int) -> list[int]:
        """A forecast of what the view will cover, if it is so many places long and moves to what is marked."""
        if self.outline is None or self.count <= FEW_BANDS:
            return list(range(self.count))
        if (marked := self.marked_place()) is None:
            return []
        reach = max(in_view, _LEAST_REACH)
        first, own, last = map(self.outline.band_at, (max(marked - reach, 0), marked, marked + reach))
        return sorted(range(first, last + 1), key=lambda band: abs(band - own))
