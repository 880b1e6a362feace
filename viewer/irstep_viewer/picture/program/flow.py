"""Places the blocks of a band and routes the jumps between them.

Graphviz places the boxes and the forward edges. What follows a loop goes below it, and back edges run up its left.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import NamedTuple

from irstep.ir import Block, Operation
from irstep.textutil import counted
from irstep_viewer.picture.content.labels import successor_labels
from irstep_viewer.picture.content.nesting import side_of
from irstep_viewer.picture.draw import label_centre
from irstep_viewer.picture.layout.columns import Grid
from irstep_viewer.picture.layout.job import LayoutJob
from irstep_viewer.picture.layout.rows import ViewGraph, assign_rows
from irstep_viewer.picture.metrics import SMALL, width_of
from irstep_viewer.picture.program.boxes import BoxBuilder
from irstep_viewer.picture.program.draw import BLOCK_GAP, HEADER_HEIGHT, WIDEST, WIDEST_OF_SEVERAL
from irstep_viewer.picture.program.jumps import Jumps
from irstep_viewer.picture.program.lines import is_hidden
from irstep_viewer.picture.scene import Box, Chip, Edge, Scene, SceneNode, Side, bounding_box
from irstep_viewer.picture.shapes import Point

_LANE_GAP = 14
_CLEARANCE = 9
_LABEL_HEIGHT = 16
_MOST_LABEL_PLACES = 60
_MOST_SEAM_EDGES = 12
_MOST_JUMP_CHIPS = 4
_MOST_TARGETS = 40
_STATUS = {"before": ("replaced",), "after": ("created",), "both": ()}


class _Jump(NamedTuple):
    op: Operation
    source: Block | None
    target: Block
    label: str
    side: Side

    def edge(self, source: int, target: int) -> Edge:
        return Edge(source, target, ("branch", *_STATUS[self.side]), self.side, label=self.label)


class FlowLayout:
    """The layout of one band. Like a `LayoutJob`, it has a grid for Graphviz and makes a scene from the answer."""

    def __init__(self, builder: BoxBuilder) -> None:
        self._index, self._band, self._changes, self._side = builder.index, builder.band, builder.changes, builder.side
        self._boxes = {key: box for key, box in builder.blocks.items() if box.items}
        self._lines = builder.lines
        self._keys = {block: next(box.lines()).key for block, box in self._boxes.items()}
        """Each block takes part in the layout as one node, with the key of its first line."""
        self._jump_of: dict[int, int] = {}
        """The key of the line at which each edge starts, by the edge's `id`."""
        self._back: list[_Jump] = []
        edges, below = self._inner_edges()
        edges += self._seam_edges()
        nodes = [SceneNode(key, (), "", "") for key in self._keys.values()]
        self._graph = ViewGraph(nodes, edges, [], below=below, least_gap=BLOCK_GAP)
        assign_rows(self._graph)
        room, in_row = WIDEST_OF_SEVERAL if nodes[1:] else WIDEST, Counter(self._graph.rows.values())
        for node, box in zip(nodes, self._boxes.values(), strict=True):
            box.measure(room, WIDEST / in_row[self._graph.rows[node.key]])
            node.width, node.height = box.width, box.height
        self._job = LayoutJob(self._graph)
        self.grid = _with_lanes_on_the_right(self._job.grid, len(nodes)) if self._back else self._job.grid

    def scene(self, columns: Sequence[float]) -> Scene:
        """The placed band. It must not read the IR, which may be at another step by the time Graphviz answers."""
        placed = self._job.scene(columns)
        scene, boxes = Scene(edges=list(placed.edges), box=placed.box), dict[Block | None, Box]()
        for (block, box), node in zip(self._boxes.items(), placed.nodes, strict=True):
            boxes[block] = box.place(scene, node.x, node.y, node.width).box
        for edge in scene.edges:
            edge.source = self._jump_of.get(id(edge), edge.source)
        self._route_back_edges(scene, boxes)
        _separate_labels(scene.edges, list(boxes.values()))
        if self._side != "both":  # this layout holds one side only
            for parts in (scene.nodes, scene.edges, scene.frames):
                for part in parts:
                    part.side = "both"
        return scene

    def _jumps(self, band: int) -> Iterator[_Jump]:
        """The jumps between the function's own blocks that start in a band.

        Where a step replaces a jump by one to the same block, the edge stays, and is drawn once.
        """
        ops = () if self._index.is_listing else self._index.ops_of(band)
        jumps = [jump for op in ops if op.successors for jump in self._jumps_of(op)]
        before, after = ({(j.source, j.target) for j in jumps if j.side == side} for side in ("before", "after"))
        kept = before & after
        for jump in jumps:
            if (jump.source, jump.target) not in kept:
                yield jump
            elif jump.side == "after":
                yield jump._replace(side="both")

    def _jumps_of(self, op: Operation) -> Iterator[_Jump]:
        if op.parent is self._index.graph:
            side, before = side_of(self._changes.marks.status.get(op)), self._changes.successors_before(op)
            for target, label in successor_labels(op).items():
                yield _Jump(op, op.block, target, label, side if side != "both" or target in before else "after")
            for target in dict.fromkeys(before if self._side == "both" and side == "both" else ()):
                if target not in op.successors:
                    yield _Jump(op, op.block, target, "", "before")

    def _inner_edges(self) -> tuple[list[Edge], list[tuple[int, int]]]:
        """The forward edges within the band, and the pairs of blocks that keep a loop's exit below the loop."""
        jumps = [jump for jump in self._jumps(self._band) if self._begins_here(jump.target)]
        targets: dict[Block | None, list[Block]] = {block: [] for block in self._boxes}
        sources: dict[Block | None, list[Block | None]] = {block: [] for block in self._boxes}
        for jump in jumps:
            targets[jump.source].append(jump.target)
        back = _back_edges(targets)
        edges = []
        for jump in jumps:
            if (jump.source, jump.target) in back:
                self._back.append(jump)
            else:
                sources[jump.target].append(jump.source)
                edges.append(jump.edge(self._keys[jump.source], self._keys[jump.target]))
                self._jump_of[id(edges[-1])] = jump.op.id
        # A block that nothing here jumps to follows the one before it in the text.
        below = [(self._keys[above], self._keys[block]) for above, block in pairwise(self._boxes) if not sources[block]]
        for head in dict.fromkeys(jump.target for jump in self._back):
            latches = [jump.source for jump in self._back if jump.target is head]
            loop = _loop_blocks(head, latches, sources)
            exits = [to for block in loop for to in targets[block] if to not in loop and (block, to) not in back]
            below += [(self._keys[latch], self._keys[exit]) for latch in latches for exit in exits]
        return edges, below

    def _begins_here(self, block: Block) -> bool:
        return block in self._boxes and not self._boxes[block].is_continued

    def _seam_edges(self) -> list[Edge]:
        """The halves of the edges to and from the adjacent bands. Jumps that go further, or upwards, become chips."""
        band, index, edges = self._band, self._index, []
        entering, leaving = self._crossing(band - 1), self._crossing(band)
        for jump in entering:
            edges.append(jump.edge(jump.op.id, self._keys[jump.target]))
        for jump in leaving:
            edges.append(jump.edge(self._keys[jump.source], jump.target.id))
            self._jump_of[id(edges[-1])] = jump.op.id
        if cut := self._cut_block(band - 1):
            edges.append(Edge(cut[0].id, cut[1].id, ("sequence",)))
        if cut := self._cut_block(band):
            edges.append(Edge(self._keys[index.outer_block(cut[0])], cut[1].id, ("sequence",)))
            self._jump_of[id(edges[-1])] = cut[0].id
        for jump in self._jumps(band):
            first, chips = jump.target.first, self._lines[jump.op].chips
            if first and not self._begins_here(jump.target) and jump not in leaving and len(chips) < _MOST_JUMP_CHIPS:
                arrow = "↑" if (index.position_of(first) or 0) < index.start(band) else "↓"
                chips.append(Chip(f"{jump.label} {arrow} {jump.target.name}".lstrip(), "users", (first.id,)))
        if index.count > 1:
            self._note_far_jumps({jump.op for jump in entering})
        return edges

    def _note_far_jumps(self, entering: set[Operation]) -> None:
        """Put a chip on each block that is the target of jumps which are not drawn."""
        jumps = Jumps.of(self._index.graph.module)
        for block in filter(self._begins_here, filter(None, self._boxes)):
            if far := [op.id for op in jumps.into(block) if op not in self._lines and op not in entering]:
                chip = Chip(f"{counted(len(far), 'jump')} from afar", "far", tuple(far[:_MOST_TARGETS]))
                next(self._boxes[block].lines()).chips.append(chip)

    def _crossing(self, band: int) -> list[_Jump]:
        """The jumps that are drawn from a band to the next. Both bands find the same ones."""
        index = self._index
        upper, lower = index.ops_of(band), index.ops_of(band + 1)
        if not upper or not lower:
            return []
        begun = {op.block for op in lower if op.parent is index.graph} - {index.outer_block(upper[-1])}
        return [jump for jump in self._jumps(band) if jump.target in begun][-_MOST_SEAM_EDGES:]

    def _cut_block(self, band: int) -> tuple[Operation, Operation] | None:
        """The lines on the two sides of the seam below a band, if they are in one block."""
        index = self._index
        upper, lower = (
            next((op for op in ops if not is_hidden(op, self._changes)), None)
            for ops in (index.ops_of(band)[::-1], index.ops_of(band + 1))
        )
        return (upper, lower) if upper and lower and index.outer_block(upper) is index.outer_block(lower) else None

    def _route_back_edges(self, scene: Scene, boxes: dict[Block | None, Box]) -> None:
        """Give each back edge a lane left of all that it passes, the shortest edge innermost."""
        obstacles = [*boxes.values(), *(Box(*a, *b) for edge in scene.edges for a, b in _vertical_runs(edge.points))]
        for jump in sorted(self._back, key=lambda jump: abs(boxes[jump.source].bottom - boxes[jump.target].top)):
            source, target, line = boxes[jump.source], boxes[jump.target], self._lines[jump.op]
            top, bottom = min(source.top, target.top), max(source.bottom, target.bottom)
            lane = min(box.left for box in obstacles if box.top <= bottom and box.bottom >= top) - _LANE_GAP - 4
            start = _way_to_lane(source, line.box.centre[1], lane, boxes, source.bottom, 1)
            end = _way_to_lane(target, target.top + HEADER_HEIGHT / 2, lane, boxes, target.top, -1)
            edge = jump.edge(jump.op.id, self._keys[jump.target])
            edge.classes, edge.points = (*edge.classes, "back", "square"), start + end[::-1]
            scene.edges.append(edge)
            room = width_of(jump.label, SMALL) / 2 if jump.label else 0
            obstacles.append(Box(lane - room, top, lane, bottom))
            scene.box = bounding_box([scene.box, scene.box._replace(left=lane - room - _LANE_GAP)])


def _with_lanes_on_the_right(grid: Grid, blocks: int) -> Grid:
    """Keep the forward edges that pass a lone block on its right, where they cross no back edge."""
    rows = Counter(cell.row for cell in grid.cells[:blocks])
    lone = {cell.row: number for number, cell in enumerate(grid.cells[:blocks]) if rows[cell.row] == 1}
    lanes = enumerate(grid.cells[blocks:], blocks)
    return grid._replace(order=tuple((lone[cell.row], number) for number, cell in lanes if cell.row in lone))


def _way_to_lane(
    box: Box, y: float, lane: float, boxes: dict[Block | None, Box], border: float, way: int
) -> list[Point]:
    """From a block to a lane: straight from its side, or else from its top or bottom and between the rows."""
    in_the_way = [other for other in boxes.values() if other.top == box.top and other.left < box.left]
    if not in_the_way:
        return [(box.left, y), (lane, y)]
    edge = max(other.bottom for other in (box, *in_the_way)) if way > 0 else box.top
    x, y = box.left + _CLEARANCE, edge + way * (_CLEARANCE + 3 * (way < 0))
    return [(x, border), (x, y), (lane, y)]


def _separate_labels(edges: list[Edge], taken: list[Box]) -> None:
    """Move each label that would cover another, or a block, further along its edge."""
    for edge in edges:
        if edge.label:
            (x0, y0), (x1, y1), reach = edge.points[0], edge.points[-1], width_of(edge.label, SMALL) / 2 + 4
            runs = _vertical_runs(edge.points[1:])
            along = ((x, y) for (x, top), (_, bottom) in runs for y in range(int(top), int(bottom), _LABEL_HEIGHT))
            for x, y in chain([label_centre(edge)], islice(along, _MOST_LABEL_PLACES), [(x1, y1 - _LABEL_HEIGHT)]):
                box = Box(x - reach, y - 7, x + reach, y + 7)
                if not any(map(box.intersects, taken)):
                    edge.label_offset = (x - x0, y - y0) if (x, y) != label_centre(edge) else None
                    taken.append(box)
                    break
    edges.sort(key=lambda edge: (bool(edge.label), not edge.label_offset))  # so that few edges are painted over labels


def _vertical_runs(points: Sequence[Point]) -> Iterator[tuple[Point, Point]]:
    return ((a, b) for a, b in pairwise(points) if a[0] == b[0] and a[1] < b[1])


def _back_edges(targets: dict[Block | None, list[Block]]) -> set[tuple[Block | None, Block]]:
    """The jumps that close a loop, found by a depth-first search from the blocks in text order."""
    back, is_open = set(), dict[Block | None, bool]()
    for start in targets:
        path = [] if start in is_open else [(start, iter(targets[start]))]
        while path:
            block, rest = path[-1]
            is_open[block] = True
            if (target := next(rest, None)) is None:
                is_open[block] = False
                path.pop()
            elif target not in is_open:
                path.append((target, iter(targets[target])))
            elif is_open[target]:
                back.add((block, target))
    return back


def _loop_blocks(
    head: Block, latches: list[Block | None], sources: dict[Block | None, list[Block | None]]
) -> dict[Block | None, None]:
    """The blocks on the forward paths from a loop's head to the blocks that jump back to it."""
    loop: dict[Block | None, None] = {head: None}
    pending = list(latches)
    while pending:
        if (block := pending.pop()) not in loop:
            loop[block] = None
            pending += sources[block]
    return loop
