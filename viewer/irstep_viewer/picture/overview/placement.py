"""Places the boxes of one layer in rows, and routes the edges between them.

A layer has few boxes, so this needs no Graphviz. Edges that skip rows run in lanes beside them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from statistics import fmean

from msgspec import Struct

from irstep_viewer.picture.layout.job import straightened
from irstep_viewer.picture.scene import Box, Edge, Scene, bounding_box
from irstep_viewer.picture.shapes import Point

_ROW_GAP = 18
_GAP_ACROSS = 28
_MOST_GAP = 40
_BOX_GAP = 14
_LANE_GAP = 8
_PORT_GAP = 16
_TURN_ROOM = 20


class Item(Struct, eq=False):
    """A box, or a frame with all that is in it. `boxes` has the outline of each node or frame that edges may meet."""

    scene: Scene
    boxes: dict[int, Box]
    row: int = 0
    x: float = 0
    """Its centre in its row."""
    sources: list[Item] = []
    users: list[Item] = []


class _Geometry(Struct):
    shifts: list[Point]
    """How far each item moves."""
    edges: list[Edge]
    box: Box


def place(
    items: Sequence[Item], edges: Sequence[Edge], row_size: int, most_rows: int = 0, across: bool = False
) -> Item:
    """One item that holds the given ones, which are in topological order, with the edges between them.

    Rows run downwards, or from left to right if `across`. More than `most_rows` are wrapped into columns.
    """
    numbers = {key: number for number, key in enumerate(key for item in items for key in item.boxes)}
    outlines = tuple((item.scene.box, *item.boxes.values()) for item in items)
    pairs = tuple((numbers[edge.source], numbers[edge.target]) for edge in edges)
    geometry, whole = _geometry(outlines, pairs, row_size, most_rows, across), Item(Scene(), {})
    for item, shift in zip(items, geometry.shifts, strict=True):
        item.scene.move(*shift)
        whole.boxes |= {key: box.moved(*shift) for key, box in item.boxes.items()}
        whole.scene.add(item.scene)
    for edge, routed in zip(edges, geometry.edges, strict=True):
        edge.points, edge.classes = routed.points, edge.classes + routed.classes
    whole.scene.edges += sorted(edges, key=lambda edge: "back" in edge.classes)
    whole.scene.box = geometry.box
    return whole


@lru_cache(maxsize=256)
def _geometry(
    outlines: tuple[tuple[Box, ...], ...],
    pairs: tuple[tuple[int, int], ...],
    row_size: int,
    most_rows: int,
    across: bool,
) -> _Geometry:
    """Place bare outlines: for each item its own, then those of its boxes. A step changes few layers' outlines."""
    numbers = count()
    items = [Item(Scene(box=own), {next(numbers): box for box in boxes}) for own, *boxes in outlines]
    edges = [Edge(source, target, ()) for source, target in pairs]
    places = {key: at for at, item in enumerate(items) for key in item.boxes}
    forward = [edge for edge in edges if places[edge.source] < places[edge.target]]
    whole = _RowPlacer(items, forward, row_size, most_rows, across).item()
    for edge in edges:
        if places[edge.source] >= places[edge.target]:
            _add_back_edge(whole, edge)
    moves = zip((item.scene.box for item in items), (own for own, *_ in outlines), strict=True)
    shifts: list[Point] = [(round(new.left - old.left), round(new.top - old.top)) for new, old in moves]
    return _Geometry(shifts, edges, whole.scene.box)


def _add_back_edge(whole: Item, edge: Edge) -> None:
    """Route an edge of a cycle that the IR has up the right side."""
    source, target, x = whole.boxes[edge.source], whole.boxes[edge.target], whole.scene.box.right + _LANE_GAP
    start, end = (source.right - _PORT_GAP, source.bottom), (target.right - _PORT_GAP, target.top)
    edge.points, edge.classes = [start, (x, start[1]), (x, end[1]), end], (*edge.classes, "back")
    whole.scene.edges.append(edge)
    reach = edge.box
    whole.scene.box = bounding_box(
        [whole.scene.box, reach._replace(top=reach.top - _TURN_ROOM, bottom=reach.bottom + _TURN_ROOM)]
    )


class _RowPlacer:
    """Places items in rows. It works as if rows ran downwards, and swaps x and y at the end if they run across."""

    def __init__(self, items: Sequence[Item], edges: Sequence[Edge], row_size: int, most_rows: int, across: bool):
        self._items, self._across = items, across
        self._item_of = {key: item for item in items for key in item.boxes}
        self._edges = edges
        self._sizes = {item: self._turned((item.scene.width, item.scene.height)) for item in items}
        for edge in edges:
            source, target = self._ends(edge)
            source.users.append(target)
            target.sources.append(source)
        self._rows = self._assign_rows(row_size)
        columns = -(-len(self._rows) // most_rows) if most_rows else 1
        self._column_size = -(-len(self._rows) // columns)
        self._centre_rows()
        self._lanes = self._assign_lanes()
        self._shifts: list[float] = []
        """For each column, its x."""
        self._gutters: dict[tuple[int, int], float] = {}
        """The x at which an item's edges run up from a column to the next."""
        self._levels: list[tuple[float, float]] = []
        self._stack_rows()

    def item(self) -> Item:
        whole, boxes = Scene(), dict[int, Box]()
        for item in self._items:
            top, bottom = self._levels[item.row]
            x, y = self._turned((item.x + self._shifts[item.row // self._column_size], (top + bottom) / 2))
            dx, dy = round(x - item.scene.box.centre[0]), round(y - item.scene.box.centre[1])
            item.scene.move(dx, dy)
            boxes |= {key: box.moved(dx, dy) for key, box in item.boxes.items()}
            whole.add(item.scene)
        self._route({key: Box(*self._turned(box[:2]), *self._turned(box[2:])) for key, box in boxes.items()})
        whole.edges += self._edges
        room = _TURN_ROOM * 0.75 if self._gutters else 0
        reach = bounding_box([whole.box, *(edge.box for edge in self._edges)])
        whole.box = reach._replace(top=reach.top - room, bottom=reach.bottom + room)
        return Item(whole, boxes)

    def _ends(self, edge: Edge) -> tuple[Item, Item]:
        return self._item_of[edge.source], self._item_of[edge.target]

    def _turned(self, point: Sequence[float]) -> Point:
        return (point[1], point[0]) if self._across else (point[0], point[1])

    def _assign_rows(self, row_size: int) -> list[list[Item]]:
        """Each item goes as high as it can, and then those that use nothing sink to their first user."""
        load: Counter[int] = Counter()
        for item in self._items:
            item.row = max((source.row + 1 for source in item.sources), default=0)
            while load[item.row] >= row_size:
                item.row += 1
            load[item.row] += 1
        for item in reversed(self._items):
            if item.users and len(item.users) > len(item.sources):
                lower = range(min(user.row for user in item.users) - 1, item.row, -1)
                load[item.row] -= 1
                item.row = next((row for row in lower if load[row] < row_size), item.row)
                load[item.row] += 1
        rows = [[item for item in self._items if item.row == row] for row in sorted(+load)]
        for number, row in enumerate(rows):
            for item in row:
                item.row = number
        return rows

    def _centre_rows(self) -> None:
        """Order each row by the places of its neighbours, and centre it."""
        for rows, is_downwards in ((self._rows, True), (self._rows[::-1], False), (self._rows, True)):
            for row in rows:
                near = {item: item.sources if is_downwards else item.users for item in row}
                wishes = {item: fmean([other.x for other in near[item]] or [item.x]) for item in row}
                row.sort(key=wishes.__getitem__)
                x = -(sum(self._sizes[item][0] + _BOX_GAP for item in row) - _BOX_GAP) / 2
                for item in row:
                    item.x = x + self._sizes[item][0] / 2
                    x += self._sizes[item][0] + _BOX_GAP

    def _assign_lanes(self) -> dict[Item, float]:
        """The x of the lane that the long edges of each item share. Short lanes are nearest to the rows."""
        reach = [row[-1].x + self._sizes[row[-1]][0] / 2 for row in self._rows]
        self._reach = {-1: reach, 1: reach.copy()}
        spans = {item: range(item.row + 1, max((user.row for user in item.users), default=0)) for item in self._items}
        lanes = {}
        for item in sorted((item for item in self._items if spans[item]), key=lambda item: len(spans[item])):
            leaning = item.x + fmean([user.x for user in item.users if user.row > item.row + 1])
            side = -1 if leaning < -1 else 1
            distance = max(self._reach[side][row] for row in spans[item]) + _LANE_GAP
            for row in spans[item]:
                self._reach[side][row] = distance
            lanes[item] = side * distance
        return lanes

    def _stack_rows(self) -> None:
        swings = [0.0] * len(self._rows)
        for source, target in map(self._ends, self._edges):
            if target.row == source.row + 1:
                swings[source.row] = max(swings[source.row], abs(source.x - target.x))
            else:
                for row, end in ((source.row, source), (target.row - 1, target)):
                    swings[row] = max(swings[row], abs(self._lanes[source] - end.x) - self._sizes[end][0] / 2)
        x = 0.0
        for first in range(0, len(self._rows), self._column_size):
            rows, y = range(first, min(first + self._column_size, len(self._rows))), 0.0
            x += max(self._reach[-1][row] for row in rows)
            self._shifts.append(x)
            x += max(self._reach[1][row] for row in rows) + _BOX_GAP
            for row in rows:
                self._levels.append((y, y := y + max(self._sizes[item][1] for item in self._rows[row])))
                y += round(min((_GAP_ACROSS if self._across else _ROW_GAP) + swings[row] * 0.08, _MOST_GAP))
            for item in self._items:
                if item.row < rows.stop and any(user.row >= rows.stop for user in item.users):
                    self._gutters[id(item), rows.stop] = x
                    x += _LANE_GAP
            x += _BOX_GAP - _LANE_GAP

    def _route(self, boxes: dict[int, Box]) -> None:
        courses = [self._inner_points(edge) for edge in self._edges]
        leaving: dict[int, dict[float, float]] = {}
        arriving: dict[int, dict[float, float]] = {}
        for edge, course in zip(self._edges, courses, strict=True):
            leaving.setdefault(edge.source, {})[course[0][0] if course else boxes[edge.target].centre[0]] = 0
            arriving.setdefault(edge.target, {})[course[-1][0] if course else boxes[edge.source].centre[0]] = 0
        for ports in (leaving, arriving):
            for key, wishes in ports.items():
                ports[key] = _ports(boxes[key], sorted(wishes))
        for edge, course in zip(self._edges, courses, strict=True):
            (source, target), start, end = self._ends(edge), boxes[edge.source], boxes[edge.target]
            first = leaving[edge.source][course[0][0] if course else end.centre[0]]
            last = arriving[edge.target][course[-1][0] if course else start.centre[0]]
            if not course and abs(first - last) < _LANE_GAP:
                first = last
            before = [(first, start.bottom), (first, self._levels[source.row][1])]
            after = [(last, self._levels[target.row][0]), (last, end.top)]
            edge.points = list(map(self._turned, straightened([*before, *course, *after])))
            edge.classes += ("across",) * self._across

    def _inner_points(self, edge: Edge) -> list[Point]:
        """The points of an edge between the rows of its ends."""
        source, target = self._ends(edge)
        points: list[Point] = []
        for row in range(source.row + 1, target.row + 1):
            if not row % self._column_size:
                x = self._gutters[id(source), row]
                points += (x, self._levels[row - 1][1]), (x, 0)
            if row < target.row:
                x = self._lanes[source] + self._shifts[row // self._column_size]
                points += [(x, y) for y in self._levels[row]]
        return points


def _ports(box: Box, wishes: Sequence[float]) -> dict[float, float]:
    """Where edges meet a side of a box, for the x at which each goes on: as near to that as there is room."""
    low, high = box.left + 12, box.right - 12
    gap = min(_PORT_GAP, (high - low) / len(wishes))
    ports, x = {}, low - gap
    for place, wish in enumerate(wishes):
        x = min(max(wish, x + gap), high - gap * (len(wishes) - 1 - place))
        ports[wish] = float(round(x))
    return ports
