"""Lays out a `ViewGraph`: makes the grid for Graphviz, and turns its answer into a scene."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Protocol

from irstep_viewer.picture.layout.centering import center_rows, narrowed
from irstep_viewer.picture.layout.columns import Cell, Grid
from irstep_viewer.picture.layout.rows import ViewGraph
from irstep_viewer.picture.metrics import FRAME_PADDING, LABEL, arrival_range, departure_range, width_of
from irstep_viewer.picture.scene import Box, Edge, Scene, SceneNode, Size, bounding_box
from irstep_viewer.picture.shapes import Point

_NODE_MARGIN = 12
_NODE_ROOM = 22
_LANES_IN_A_FRAME = 16
_PORT_GAP = 14
_MARGIN = 20
_LEAN = 0.35
_CLEAR_OF_BADGES = 7
_LEAST_GAP = 22
_TIGHTEST_GAP = 18
_TIGHTEST_MARGIN = 6
_MOST_GAP = 72
_TITLED_HEADER = 24
_WIDEST_TITLE = 170


class PendingLayout(Protocol):
    """A picture that waits for Graphviz: the grid to ask about, and the way from the answer to a scene."""

    grid: Grid

    def scene(self, columns: Sequence[float]) -> Scene: ...


class LayoutJob:
    """The layout of one graph.

    Edges pass rows vertically in lanes and bend only between rows, so none crosses a node.
    """

    def __init__(self, graph: ViewGraph, earlier: Scene | None = None) -> None:
        """The nodes that an `earlier` picture shows too keep their order from left to right."""
        self.graph = graph
        self._nodes = {node.key: node for node in graph.nodes}
        self._last_row = max(graph.rows.values(), default=0)
        self._cells = [Cell(graph.rows[n.key], self._room(n) + _NODE_MARGIN, n.frames) for n in graph.nodes]
        self._numbers: dict[Hashable, int] = {node.key: number for number, node in enumerate(graph.nodes)}
        self._links: dict[tuple[int, int], int] = {}
        self._chains = [self._chain(edge) for edge in graph.edges]
        self._align()
        links = tuple((*link, weight) for link, weight in self._links.items())
        self.grid = Grid(tuple(self._cells), links, self._order_in(earlier) if earlier else ())

    def _order_in(self, earlier: Scene) -> tuple[tuple[int, int], ...]:
        """Pairs of cells that keep their earlier order. Only cells of one frame are paired."""
        rows: dict[Hashable, list[int]] = {}
        for node in sorted(earlier.nodes, key=lambda node: node.x):
            if node.key in self._nodes:
                number = self._numbers[node.key]
                row, _, frames = self._cells[number]
                rows.setdefault((row, frames), []).append(number)
        return tuple(pair for numbers in rows.values() for pair in pairwise(numbers))

    def _room(self, node: SceneNode) -> float:
        """The width that a node takes in its row, which must also fit the title of its frame."""
        title = self.graph.frames[node.frames[-1]].title if node.frames else ""
        return max(node.width, min(width_of(title, LABEL) + 4, _WIDEST_TITLE)) if title else node.width

    def _chain(self, edge: Edge) -> list[int]:
        """The cells that an edge passes, from its source to its target."""
        graph = self.graph
        source, target = self._nodes.get(edge.source), self._nodes.get(edge.target)
        first = graph.leaving_row(source.key) if source else -2
        last = graph.rows[target.key] if target else self._last_row + 2
        start = [self._foot(source)] if source else []
        end = [self._numbers[target.key]] if target else []
        if last <= first and source and target:
            edge.classes += ("back",)
            if source is target and source.key not in graph.heads:
                return start + end
            frames = tuple(frame for frame in source.frames if frame in target.frames)
            lane = [self._lane(edge, row, frames) for row in range(last, first + 1)]
            for cells in (lane, end + lane[1:2], lane[-2:-1] + start):
                self._link(cells)
            return start + lane[::-1] + end
        ends = [node.frames for node in (target, source) if node]
        lane = [
            self._lane(edge, row, max((self._open_at(f, row) for f in ends), key=len)) for row in range(first + 1, last)
        ]
        self._link(start + lane + end)
        return start + lane + end

    def _align(self) -> None:
        """Centre the head of a frame, and the label of a block, over what follows it."""
        graph, numbers = self.graph, self._numbers
        inside = [(key, node.key) for key, frame in graph.heads.items() for node in graph.nodes if frame in node.frames]
        for upper, lower in (*inside, *graph.below):
            if graph.rows[lower] == graph.rows[upper] + 1:
                self._links.setdefault((numbers[upper], numbers[lower]), 1)

    def _foot(self, source: SceneNode) -> int:
        frame = self.graph.heads.get(source.key)
        if frame is None:
            return self._numbers[source.key]
        row = self.graph.spans[frame][1]
        return next(n for n, cell in enumerate(self._cells) if cell.row == row and frame in cell.frames)

    def _open_at(self, frames: tuple[int, ...], row: int) -> tuple[int, ...]:
        spans = self.graph.spans
        return frames and tuple(frame for frame in frames if spans[frame][0] <= row <= spans[frame][1])

    def _lane(self, edge: Edge, row: int, frames: tuple[int, ...]) -> int:
        number = self._numbers.setdefault((edge.source, edge.classes, edge.label, row, frames), len(self._cells))
        if number == len(self._cells):
            self._cells.append(Cell(row, 2, frames))
        return number

    def _link(self, cells: Sequence[int]) -> None:
        for upper, lower in pairwise(cells):
            lanes = (upper >= len(self._nodes)) + (lower >= len(self._nodes))
            self._links[upper, lower] = (3, 1, 8)[lanes]

    def scene(self, columns: Sequence[float]) -> Scene:
        """The scene for the x of each cell. It is centred on x = 0, and its top is at y = 0."""
        graph = self.graph
        if not graph.nodes:
            return Scene()
        xs = center_rows(self.grid, columns, len(graph.nodes))
        frames = [frame for frame in graph.frames if frame.key in graph.spans]
        if graph.room and not frames:
            xs = narrowed(self._cells, xs, graph.room.width - 2 * _MARGIN)
        above, below = _paddings(graph)
        levels = self._levels(xs, above, below)
        for node, x in zip(graph.nodes, xs, strict=False):
            node.x, node.y = x - node.width / 2, levels[graph.rows[node.key]][1]
        feet = {
            node.frames[-1]: node.box.bottom for node in sorted(graph.nodes, key=lambda n: n.box.bottom) if node.frames
        }
        inside: dict[int, list[float]] = {frame.key: [] for frame in frames}
        for cell, x in zip(self._cells, xs, strict=True):
            if cell.frames:
                reach = max(cell.width - _NODE_MARGIN, 0) / 2
                inside[cell.frames[-1]] += x - reach, x + reach
        for frame in reversed(frames):
            first = graph.spans[frame.key][0]
            left, right = min(inside[frame.key]) - FRAME_PADDING, max(inside[frame.key]) + FRAME_PADDING
            frame.box = Box(left, levels[first][1] - above[frame.key], right, feet[frame.key] + FRAME_PADDING)
            if frame.parent is not None:
                feet[frame.parent] = max(feet.get(frame.parent, 0), frame.box.bottom)
                inside[frame.parent] += left, right
        self._route(xs, levels)
        box = bounding_box([item.box for items in (graph.nodes, graph.edges, frames) for item in items])
        box = Box(box.left - _MARGIN, 0, box.right + _MARGIN, levels[self._last_row + 1][3])
        return Scene(graph.nodes, graph.edges, frames, box)

    def _levels(self, xs: Sequence[float], above: dict[int, float], below: dict[int, float]) -> dict[int, list[float]]:
        """For each row, the y at which edges stop bending, nodes start, nodes end, and edges bend again."""
        graph, last = self.graph, self._last_row
        extents = _row_extents(graph, above, below)
        swings = dict.fromkeys(extents, 0.0)
        for upper, lower in self._links:
            row = self._cells[upper].row
            swings[row] = max(swings[row], abs(xs[upper] - xs[lower]))
        gaps = {
            row: max(gap_for(swing), graph.least_gap) if 0 <= row < last or swing else _MARGIN
            for row, swing in swings.items()
            if row <= last
        }
        if graph.room:
            least = _tightest_gaps(graph)
            spare = graph.room.height - sum(map(sum, extents.values())) - sum(least.values())
            share = min(max(spare / (sum(gaps.values()) - sum(least.values())), 0), 1)
            gaps = {row: least[row] + int((gap - least[row]) * share) for row, gap in gaps.items()}
        levels, y = {}, 0.0
        for row, (header, height, footer) in extents.items():
            levels[row] = [y, y + header, y + header + height, y + header + height + footer]
            y = levels[row][3] + gaps.get(row, 0)
        return levels

    def _route(self, xs: Sequence[float], levels: dict[int, list[float]]) -> None:
        graph, nodes = self.graph, self._nodes
        leaving: dict[int, dict[Hashable, float]] = {}
        arriving: dict[int, dict[Hashable, float]] = {}
        for edge, chain in zip(graph.edges, self._chains, strict=True):
            if edge.source in nodes:
                leaving.setdefault(chain[0], {})[chain[1], edge.classes] = xs[chain[1]]
            if edge.target in nodes:
                arriving.setdefault(chain[-1], {})[id(edge)] = xs[chain[-2]]
        exits = {n: _ports(xs[n], departure_range(graph.nodes[n]), wants) for n, wants in leaving.items()}
        entries = {n: _ports(xs[n], arrival_range(graph.nodes[n]), wants) for n, wants in arriving.items()}
        for edge, chain in zip(graph.edges, self._chains, strict=True):
            source, target = nodes.get(edge.source), nodes.get(edge.target)
            if source and chain[0] == chain[-1]:
                edge.points = _loop(source.box)
                continue
            points: list[Point] = []
            if source:
                x, frame = exits[chain[0]][chain[1], edge.classes], graph.heads.get(source.key)
                bottom = source.box.bottom if frame is None else graph.frames[frame].box.bottom
                points += (x, bottom), (x, levels[self._cells[chain[0]].row][3])
            for number in chain[bool(source) : len(chain) - bool(target)]:
                ceiling, _, _, floor = levels[self._cells[number].row]
                points += [(xs[number], y) for y in ((floor, ceiling) if "back" in edge.classes else (ceiling, floor))]
            if target:
                x = entries[chain[-1]][id(edge)]
                points += (x, levels[graph.rows[target.key]][0]), (x, target.y)
            edge.points = straightened(points)


def least_size(graph: ViewGraph) -> Size:
    """The size of a graph with its rows as close as they may be. Edges that pass a row may make it wider."""
    extents = _row_extents(graph, *_paddings(graph))
    widths: dict[int | None, Counter[int]] = defaultdict(Counter)
    for node in graph.nodes:
        widths[node.frames[-1] if node.frames else None][graph.rows[node.key]] += round(node.width) + _NODE_ROOM
    for frame in reversed(graph.frames):
        if frame.key in graph.spans:
            first, last = graph.spans[frame.key]
            width = max(widths[frame.key].values()) + 2 * FRAME_PADDING + _LANES_IN_A_FRAME
            widths[frame.parent].update(dict.fromkeys(range(first, last + 1), width))
    height = sum(map(sum, extents.values())) + sum(_tightest_gaps(graph).values())
    return Size(max(widths[None].values(), default=0) + _MARGIN, height)


def _paddings(graph: ViewGraph) -> tuple[dict[int, float], dict[int, float]]:
    """How far each frame reaches over its first row and under its last."""
    spans = graph.spans
    above, below = dict.fromkeys(spans, 0.0), dict.fromkeys(spans, 0.0)
    for frame in (frame for frame in reversed(graph.frames) if frame.key in spans):
        key, parent = frame.key, frame.parent
        above[key] += _TITLED_HEADER if frame.title or frame.fold is not None else FRAME_PADDING
        below[key] += FRAME_PADDING
        if parent is not None and spans[parent][0] == spans[key][0]:
            above[parent] = max(above[parent], above[key])
        if parent is not None and spans[parent][1] == spans[key][1]:
            below[parent] = max(below[parent], below[key])
    return above, below


def _row_extents(graph: ViewGraph, above: dict[int, float], below: dict[int, float]) -> dict[int, list[float]]:
    """For each row, the heights of what is above its nodes, of the nodes, and of what is below them."""
    extents = {row: [0.0, 0.0, 0.0] for row in range(-1, max(graph.rows.values(), default=0) + 2)}
    for node in graph.nodes:
        extent = extents[graph.rows[node.key]]
        extent[:2] = max(extent[0], _CLEAR_OF_BADGES if node.badge or node.hop else 0), max(extent[1], node.height)
    for frame, (first, last) in graph.spans.items():
        extents[first][0], extents[last][2] = max(extents[first][0], above[frame]), max(extents[last][2], below[frame])
    return extents


def _tightest_gaps(graph: ViewGraph) -> dict[int, float]:
    """The least height below each row, and above the first. The arrow to a callee turns above its row."""
    last = max(graph.rows.values(), default=0)
    top = _TIGHTEST_GAP if any("call" in edge.classes for edge in graph.edges) else _TIGHTEST_MARGIN
    return {-1: top, **dict.fromkeys(range(last), _TIGHTEST_GAP), last: _TIGHTEST_MARGIN + 2}


def _loop(box: Box) -> list[Point]:
    """The points of an edge from a node to itself."""
    inner, outer = box.right - 16, box.right + _NODE_MARGIN / 2 + 2
    return [(inner, box.bottom), (outer, box.bottom), (outer, box.top - 2), (inner, box.top - 2), (inner, box.top)]


def gap_for(swing: float) -> float:
    """The height between rows in which an edge can move sideways that far and still be told from its neighbours."""
    return round(min(_LEAST_GAP + swing * 0.08, _MOST_GAP))


def straightened(points: Sequence[Point]) -> list[Point]:
    kept = [points[0]]
    for point in points[1:]:
        if len(kept) > 1 and kept[-2][0] == kept[-1][0] == point[0]:
            kept[-1] = point
        elif point != kept[-1]:
            kept.append(point)
    return kept


def _ports(centre: float, span: tuple[float, float], wants: dict[Hashable, float]) -> dict[Hashable, float]:
    """The x at which each edge meets a side of a node, ordered and shifted towards the edge's other end."""
    low, high = span
    gap = min(_PORT_GAP, (high - low) / max(len(wants) - 1, 1))
    ports, x = {}, low - gap
    for place, (name, other) in enumerate(sorted(wants.items(), key=lambda want: want[1])):
        wish = centre + (other - centre) * _LEAN
        x = min(max(wish, x + gap), high - gap * (len(wants) - 1 - place))
        ports[name] = float(round(x))
    return ports
