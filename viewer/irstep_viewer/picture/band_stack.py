"""The consecutive bands of a graph that are laid out around the view."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from irstep_viewer.picture.layout.seams import Band, offset, seam, stacked
from irstep_viewer.picture.metrics import chip_box
from irstep_viewer.picture.scene import Box, Chip, Edge, Frame, Scene, SceneNode, Side, bounding_box, shows

_MOST_BANDS = 80
_OVERHANG = 12
_HEADER = 22


class PlacedBand:
    """A band with its position in a stack. Its nodes and edges keep the band's own coordinates."""

    def __init__(self, number: int, band: Band, x: float, y: float) -> None:
        self.number, self.band, self.x, self.y = number, band, x, y
        self.box = band.scene.box.moved(x, y)
        self.reach = self.box
        """The bounding box of the band and the edges that cross its lower seam."""
        self.edges = [(edge.box.expanded(2 * _OVERHANG), edge) for edge in band.scene.edges]

    @cached_property
    def nodes(self) -> list[tuple[Box, SceneNode]]:
        return [(node.box.expanded(_OVERHANG), node) for node in self.band.scene.nodes]

    @cached_property
    def nodes_in_stack(self) -> list[tuple[SceneNode, Box]]:
        return [(node, node.box.moved(self.x, self.y)) for node in self.band.scene.nodes]

    def join(self, lower: PlacedBand) -> None:
        crossing = seam(self.band, lower.band, lower.x - self.x, lower.y - self.y)
        self.edges[len(self.band.scene.edges) :] = [(edge.box.expanded(_OVERHANG), edge) for edge in crossing]
        self.reach = bounding_box([self.box, *(edge.box.moved(self.x, self.y) for edge in crossing)])


class Hit(NamedTuple):
    """What lies under a point."""

    node: SceneNode | None = None
    chip: Chip | None = None
    frame: Frame | None = None
    on_header: bool = False


class BandStack:
    """Consecutive laid-out bands. It grows both ways, so the middle of a graph can be shown without its start."""

    def __init__(self, count: int, number: int, band: Band) -> None:
        self.count = count
        self.bands = [PlacedBand(number, band, 0, 0)]

    @property
    def box(self) -> Box:
        return bounding_box([placed.box for placed in self.bands])

    @property
    def is_complete(self) -> bool:
        return len(self.bands) == self.count

    def missing_band(self, top: float, bottom: float) -> int | None:
        """The next band that is needed to cover a range of heights."""
        first, last = self.bands[0], self.bands[-1]
        above = first.box.top - top if first.number else 0
        below = bottom - last.box.bottom if last.number + 1 < self.count else 0
        return None if max(above, below) <= 0 else first.number - 1 if above > below else last.number + 1

    def add(self, number: int, band: Band) -> Box:
        """Add a band at the top or bottom, and return the area to repaint."""
        bands, downwards = self.bands, number > self.bands[0].number
        if downwards:
            dx, dy = offset(bands[-1].band, band, bands[-1].x)
            bands.append(PlacedBand(number, band, bands[-1].x + dx, bands[-1].y + dy))
        else:
            dx, dy = offset(band, bands[0].band, bands[0].x, downwards=False)
            bands.insert(0, PlacedBand(number, band, bands[0].x - dx, bands[0].y - dy))
        upper, lower = bands[-2:] if downwards else bands[:2]
        upper.join(lower)
        if sum(bool(placed.band.scene.nodes) for placed in bands) > _MOST_BANDS:
            del bands[0 if downwards else -1]
        return bounding_box([upper.reach, lower.box])

    def within(self, area: Box) -> list[PlacedBand]:
        return [placed for placed in self.bands if placed.reach.intersects(area)]

    def nodes(self, area: Box | None = None) -> Iterator[tuple[SceneNode, Box]]:
        """Each node with its box in the stack's coordinates."""
        for placed in self.within(area) if area else self.bands:
            yield from (found for found in placed.nodes_in_stack if area is None or found[1].intersects(area))

    def find(self, id: int) -> Box | None:
        """The box of the node that shows an IR node, or else of the first that has it as a chip."""
        nodes = list(self.nodes())
        own = (box for node, box in nodes if id in node.members)
        chips = (box for node, box in nodes for chip in node.chips if chip.kind == "leaf" and id in chip.targets)
        return next(own, None) or next(chips, None)

    def hit(self, x: float, y: float, side: Side) -> Hit:
        for placed in self.within(Box(x, y, x, y)):
            point = x - placed.x, y - placed.y
            for box, node in placed.nodes:
                if box.contains(*point) and shows(side, node.side):
                    chips = (chip for chip in node.chips if chip.targets and shows(side, chip.side))
                    chip = next((chip for chip in chips if chip_box(node, chip).contains(*point)), None)
                    if chip or node.box.contains(*point):
                        return Hit(node, chip)
            for frame in reversed(placed.band.scene.frames):
                if frame.box.contains(*point) and shows(side, frame.side):
                    return Hit(frame=frame, on_header=point[1] < frame.box.top + _HEADER)
        return Hit()

    def scene(self, area: Box) -> Scene:
        """A copy of the bands that meet an area; of all, if the graph is complete."""
        bands = self.bands if self.is_complete else self.within(area)
        scene = stacked(placed.band._replace(scene=placed.band.scene.copy()) for placed in bands)
        scene.move(-scene.box.left, -scene.box.top)
        return scene


def edges_of(placed: PlacedBand, side: Side) -> Iterator[Edge]:
    return (edge for _, edge in placed.edges if shows(side, edge.side))
