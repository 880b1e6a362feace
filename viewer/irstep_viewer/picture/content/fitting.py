"""Makes the graph of a step fit a screen: by flat nodes, and by choosing the rows to fold."""

from collections import Counter
from collections.abc import Collection
from itertools import groupby
from math import ceil

from irstep_viewer.picture.layout.job import least_size
from irstep_viewer.picture.layout.rows import ViewGraph
from irstep_viewer.picture.metrics import measure
from irstep_viewer.picture.scene import Size

SMALL_SCREEN = Size(810, 530)
"""What a 1366×768 window shows at the smallest readable zoom."""
_FLAT_LINES = (480, 360, 260)
"""The widths at which the lines of flat nodes wrap, in the order in which they are tried."""
_ROOM_FOR_EDGES = 110
_ROW_GAP = 34
_FRAME_END = 18
_BEND = 6
"""The height that edges should have between two rows, over the least that a layout leaves them."""


def fit(graph: ViewGraph, room: Size) -> bool:
    """Make a graph fit by flattening its nodes, which then show the same on fewer lines. Returns whether it fits."""
    size, rows = least_size(graph), Counter(graph.rows.values())
    graph.room = room
    if size.width > room.width or size.height + _BEND * len(rows) <= room.height:
        return size.width <= room.width
    ports, sources = Counter(edge.target for edge in graph.edges), {edge.source for edge in graph.edges}
    usual = [
        node for node in graph.nodes if (room.width - _ROOM_FOR_EDGES) / rows[graph.rows[node.key]] > _FLAT_LINES[-1]
    ]
    for widest in _FLAT_LINES:
        for node in usual:
            share = (room.width - _ROOM_FOR_EDGES) / rows[graph.rows[node.key]]
            measure(node, ports[node.key], node.key in sources, min(widest, share))
        if (size := least_size(graph)).width <= room.width:
            break
    return size.width <= room.width and size.height <= room.height


def usual_height(graph: ViewGraph, rows: range | None = None) -> float:
    """About how tall a graph is if it is not squeezed, or some of its rows."""
    heights: dict[int, float] = {}
    for node in graph.nodes:
        if rows is None or graph.rows[node.key] in rows:
            heights[graph.rows[node.key]] = max(heights.get(graph.rows[node.key], 0), node.height)
    frame_ends = sum(len(heights.keys() & ends) for ends in zip(*graph.spans.values(), strict=True))
    return sum(heights.values()) + _ROW_GAP * len(heights) + _FRAME_END * frame_ends


def marks_fit(graph: ViewGraph, marked: Collection[int]) -> bool:
    """Whether the rows from the first marked node to the last fit a small screen as they are."""
    rows = [row for key, row in graph.rows.items() if key in marked]
    return not rows or usual_height(graph, range(min(rows), max(rows) + 1)) <= SMALL_SCREEN.height


def rows_to_fold(graph: ViewGraph, room: Size, kept: Collection[int], spare: int) -> list[list[int]]:
    """Runs of rows that make a graph low enough, with `spare` rows to spare, if each run becomes one row.

    They come from the middle of the longest stretches that hold none of the `kept` nodes.
    """
    count, height = len(set(graph.rows.values())), least_size(graph).height
    excess = ceil((height - room.height) / height * count) + spare
    taken = {graph.rows[key] for key in kept if key in graph.rows}
    stretches = [list(rows) for is_taken, rows in groupby(range(count), taken.__contains__) if not is_taken]
    runs = []
    for stretch in sorted(stretches, key=len, reverse=True):
        if excess > 0:
            start = max(len(stretch) - excess, 0) // 2
            runs.append(stretch[start : start + excess + 1])
            excess -= len(runs[-1]) - 1
    return runs
