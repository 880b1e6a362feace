"""Puts each node in a row, and decides which edges are short enough to draw."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from itertools import compress

from msgspec import Struct, field

from irstep.analysis.topological import topological_order
from irstep_viewer.picture.scene import Edge, Frame, SceneNode, Side, Size

_ROW_SIZE = 5
_LONGEST_EDGE = 14
_LANES_PER_NODE = 2.5
_LEAST_LANES = 150
_ALWAYS_DRAWN = frozenset({"cycle", "branch", "call", "sequence", "unresolved"})


class ViewGraph(Struct):
    """A picture before layout. An edge with only one end among the nodes continues in the adjacent band."""

    nodes: list[SceneNode]
    edges: list[Edge]
    frames: list[Frame]
    heads: dict[int, int] = field(default_factory=dict)
    """For an op at the head of its regions' frame, that frame. Its results leave from the frame's foot."""
    below: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of nodes that no edge joins, of which the second must be lower."""
    least_gap: float = 0
    """The least height between two rows, where the usual one is too little."""
    room: Size | None = None
    """The size into which the picture is squeezed, as far as its rows and nodes can be moved closer together."""
    rows: dict[int, int] = field(default_factory=dict)
    spans: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The first and last row of each frame."""

    def leaving_row(self, key: int) -> int:
        return self.spans[self.heads[key]][1] if key in self.heads else self.rows[key]


def assign_rows(graph: ViewGraph) -> None:
    """Fill in the graph's rows. Unconnected parts go side by side, and wrap when a row is full."""
    if graph.frames:
        return _assign_rows(graph)
    numbers = {node.key: number for number, node in enumerate(graph.nodes)}
    nodes = tuple([node.classes for node in graph.nodes])
    edges = [
        (
            numbers.setdefault(edge.source, len(numbers)),
            numbers.setdefault(edge.target, len(numbers)),
            edge.classes,
            edge.side,
        )
        for edge in graph.edges
    ]
    below = tuple([(numbers[upper], numbers[lower]) for upper, lower in graph.below])
    rows, drawn = _rows_of_form(nodes, tuple(edges), below)
    graph.rows = {node.key: row for node, row in zip(graph.nodes, rows, strict=True)}
    graph.edges = list(compress(graph.edges, drawn))
    return None


@lru_cache(maxsize=256)
def _rows_of_form(
    nodes: tuple[tuple[str, ...], ...],
    edges: tuple[tuple[int, int, tuple[str, ...], Side], ...],
    below: tuple[tuple[int, int], ...],
) -> tuple[list[int], list[bool]]:
    """The row of each numbered node, and whether each edge is drawn. It is cached, since a model repeats its layers."""
    made = [Edge(*edge) for edge in edges]
    graph = ViewGraph(
        [SceneNode(key, (), "", "", classes=classes) for key, classes in enumerate(nodes)], made, [], below=list(below)
    )
    _assign_rows(graph)
    drawn = set(map(id, graph.edges))
    return list(graph.rows.values()), [id(edge) in drawn for edge in made]


def _assign_rows(graph: ViewGraph) -> None:
    constraints = _Constraints(graph)
    rows: dict[int, int] = {}
    top = bottom = taken = 0
    for part in constraints.parts():
        own = _rows_of(part, constraints, graph)
        width = max(Counter(row for vertex, row in own.items() if vertex >= 0).values())
        if taken + width > _ROW_SIZE:
            top, taken = bottom, 0
        rows.update((vertex, top + row) for vertex, row in own.items())
        taken, bottom = taken + width, max(bottom, top + max(own.values()) + 1)
    used = {row: number for number, row in enumerate(sorted({rows[node.key] for node in graph.nodes}))}
    for node in graph.nodes:
        row = graph.rows[node.key] = used[rows[node.key]]
        for frame in node.frames:
            first, last = graph.spans.get(frame, (row, row))
            graph.spans[frame] = min(first, row), max(last, row)
    _drop_long_edges(graph)


def _rows_of(order: list[int], constraints: _Constraints, graph: ViewGraph) -> dict[int, int]:
    """The row of each vertex: as high as its operands allow, after which side branches sink to their users."""
    rows: dict[int, int] = {}
    load: Counter[int] = Counter()
    anchors: dict[int, int] = {}
    for vertex in order:
        row = max((rows[up] + gap for up, gap in constraints.ups[vertex] if up in rows), default=0)
        while vertex >= 0 and load[row] >= _ROW_SIZE:
            row += 1
        rows[vertex] = row
        load[row] += vertex >= 0
        held = [up for up in constraints.producers[vertex] if anchors.get(up, 1) or constraints.fan_out[up] > 1]
        anchors[vertex] = len(held) + constraints.entries[vertex]
    bottom, settled = max(rows.values()), set[int]()
    for vertex in reversed(order):
        if vertex < 0 or vertex in graph.heads or constraints.fan_out[vertex] >= max(anchors[vertex], 1):
            row = min((rows[down] - gap for down, gap in constraints.downs[vertex] if down in settled), default=bottom)
            while vertex >= 0 and row > rows[vertex] and load[row] >= _ROW_SIZE:
                row -= 1
            load[rows[vertex]] -= vertex >= 0
            load[row] += vertex >= 0
            rows[vertex] = row
        settled.add(vertex)
    first = min(rows.values())
    return {vertex: row - first for vertex, row in rows.items()}


def _drop_long_edges(graph: ViewGraph) -> None:
    """Remove the edges that cross too many rows; they become chips. Each row crossed costs as much as a node."""
    rows, kinds = graph.rows, {node.key: node.classes for node in graph.nodes}
    budget = max(_LEAST_LANES, _LANES_PER_NODE * len(rows))
    lengths = {
        id(edge): abs(rows[edge.target] - graph.leaving_row(edge.source) - 1)
        for edge in graph.edges
        if edge.source in rows and edge.target in rows
        if _ALWAYS_DRAWN.isdisjoint(edge.classes) and "argument" not in kinds[edge.source]
    }
    reach: Counter[tuple[int, tuple[str, ...]]] = Counter()
    dropped = set()
    for edge in sorted((e for e in graph.edges if id(e) in lengths), key=lambda e: (e.side == "both", lengths[id(e)])):
        length, lane = lengths[id(edge)], (edge.source, edge.classes)
        cost = max(length - reach[lane], 0)
        if cost > min(budget, _LONGEST_EDGE * (1 if edge.side == "both" else 2)):
            dropped.add(id(edge))
        else:
            budget -= cost
            reach[lane] += cost
    graph.edges = [edge for edge in graph.edges if id(edge) not in dropped]


class _Constraints:
    """Which nodes must be below which. The bottom of frame `f` is the vertex `~f`, which takes no room."""

    def __init__(self, graph: ViewGraph) -> None:
        self.vertices = [node.key for node in graph.nodes] + [~frame for frame in graph.heads.values()]
        self.ups: dict[int, list[tuple[int, int]]] = {vertex: [] for vertex in self.vertices}
        self.downs: dict[int, list[tuple[int, int]]] = {vertex: [] for vertex in self.vertices}
        self.producers: dict[int, dict[int, None]] = {vertex: {} for vertex in self.vertices}
        self.fan_out: Counter[int] = Counter()
        self.entries: Counter[int] = Counter()
        self._places = {vertex: float(place) for place, vertex in enumerate(self.vertices)}
        self._exits = {edge.source for edge in graph.edges if edge.target not in self.ups}
        self._frame_neighbours: dict[int, list[int]] = {}
        """Joins the nodes of one frame."""
        firsts: dict[int, int] = {}
        for node in graph.nodes:
            for frame in node.frames[-1:]:
                first = firsts.setdefault(frame, node.key)
                self._frame_neighbours.setdefault(first, []).append(node.key)
                self._frame_neighbours.setdefault(node.key, []).append(first)
        head_of = {frame: key for key, frame in graph.heads.items()}
        foot_of = {key: ~frame for key, frame in graph.heads.items()}
        for node in graph.nodes:
            for frame in node.frames:
                if frame in head_of and head_of[frame] != node.key:
                    self._add(head_of[frame], node.key, 1)
                    self._add(node.key, ~frame, 0)
                    self._places[~frame] = self._places[node.key] + 0.5
        for upper, lower in graph.below:
            self._add(foot_of.get(upper, upper), lower, 1)
        for source, target in dict.fromkeys(
            (edge.source, edge.target) for edge in graph.edges if "call" not in edge.classes
        ):
            if source not in self.ups:
                self.entries[target] += 1
            elif source != target:
                self.fan_out[source] += 1
                if target in self.ups:
                    self._add(foot_of.get(source, source), target, 1)
                    self.producers[target][source] = None

    def _add(self, upper: int, lower: int, gap: int) -> None:
        self.ups[lower].append((upper, gap))
        self.downs[upper].append((lower, gap))

    def parts(self) -> list[list[int]]:
        """The connected parts, each in `order`. Those that cross a seam come next to it."""
        order = self._order()
        part_of: dict[int, int] = {}
        for start in order:
            pending = [start]
            while pending:
                if (vertex := pending.pop()) not in part_of:
                    part_of[vertex] = start
                    pending += [other for other, _ in (*self.ups[vertex], *self.downs[vertex])]
                    pending += self._frame_neighbours.get(vertex, ())
        parts: dict[int, list[int]] = {}
        for vertex in order:
            parts.setdefault(part_of[vertex], []).append(vertex)
        return sorted(
            parts.values(), key=lambda part: (not self._exits.isdisjoint(part)) - any(map(self.entries.get, part))
        )

    def _order(self) -> list[int]:
        """The vertices in topological order, with ties in text order. A cycle is entered at its first node."""
        lower = {vertex: [down for down, _ in downs] for vertex, downs in self.downs.items()}
        return topological_order(lower, self._places, enters_cycles=True)
