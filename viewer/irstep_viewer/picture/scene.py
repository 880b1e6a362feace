"""A laid-out picture: nodes, edges and frames with their classes. `draw.py` turns it into shapes.

A scene holds the IR both before and after a step. Each part says on which side it exists, so Before, Both and After
share one layout.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from copy import copy
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from irstep_viewer.picture.shapes import Point
from irstep_viewer.picture.text.cells import TextCell

Side: TypeAlias = Literal["before", "both", "after"]
SIDES: tuple[Side, ...] = ("before", "both", "after")

STATUS_WORDS = {"created": "new", "replaced": "erased", "changed": "changed", "moved": "moved", "matched": "matched"}
"""How a count of nodes with one of these classes is worded."""

ChipKind: TypeAlias = Literal["leaf", "far", "callee", "unresolved", "dot", "more", "users", "fold"]


def shows(shown: Side, side: Side) -> bool:
    """Whether something that exists on `side` of the step is visible when `shown` is chosen."""
    return shown == "both" or side in ("both", shown)


class Size(NamedTuple):
    width: float
    height: float


class Box(NamedTuple):
    """A rectangle in the picture's coordinates."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def intersects(self, other: Box) -> bool:
        return self[0] <= other[2] and other[0] <= self[2] and self[1] <= other[3] and other[1] <= self[3]

    def contains(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def moved(self, dx: float, dy: float) -> Box:
        return Box(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def expanded(self, margin: float) -> Box:
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)


def bounding_box(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes or [Box(0, 0, 0, 0)], strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


class Chip(Struct):
    """A parameter, a constant or the end of an edge that is not drawn. Its place is relative to its node."""

    text: str
    kind: ChipKind
    targets: tuple[int, ...] = ()
    """The ids of the IR nodes that it refers to."""
    index: int | None = None
    """The operand's index; negative for a link."""
    side: Side = "both"
    mark: str = ""
    """`matched`, `blamed` or `effect`."""
    x: float = 0
    y: float = 0
    width: float = 0


class SceneNode(Struct):
    """An op, a block's label, an argument, or several ops folded into one."""

    key: int
    """The id of its first member, and unique among the nodes of a graph."""
    members: tuple[int, ...]
    op: str
    title: str
    subtitle: str = ""
    classes: tuple[str, ...] = ()
    """Any of `matched replaced created changed cycle blamed problem folded block`.

    A line of a program has `line`, and may have `header`, `divider`, `moved` or `gap`; a gap that holds marks of
    several kinds has `mixed`. A box of the overview has `layer`,
    and may have `stack`, `inferred`, and `by-flops`, `by-bytes` or `by-changes`.
    """
    side: Side = "both"
    badge: str = ""
    hop: int = 0
    """Its number along a path, from 1."""
    earlier: tuple[str, str] | None = None
    """The title and subtitle before the step, where they differ."""
    changes: Sequence[str] = ()
    """Lines of `old → new`."""
    layout: str = ""
    """The layout that the op changes, from what to what."""
    note_places: Sequence[Point] = ()
    """In a line of a program, where its layout and each of its changes go; in a flat node, its subtitle too."""
    heat: float = 0
    """In the overview, how strongly it is coloured, from 0 to 1."""
    costs_for: str = ""
    """With the class `costs-for`, what its costs take dynamic sizes to be. The legend shows it."""
    uses: dict[int, str] = field(default_factory=dict)
    """In a line of a program, the name of each operand, by the value's id."""
    defines: dict[int, str] = field(default_factory=dict)
    """Likewise for its results, and for the arguments of the block that it starts."""
    chips: list[Chip] = field(default_factory=list)
    tooltip: str = ""
    fold: Hashable = None
    """What opening this node unfolds."""
    frames: tuple[int, ...] = ()
    """The keys of the frames around it, outermost first."""
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.x + self.width, self.y + self.height)


class Edge(Struct):
    """An edge from the node that defines a value to a node that uses it."""

    source: int
    target: int
    classes: tuple[str, ...] = ()
    """Of `effect control order callee call branch sequence unresolved implied replaced created matched cycle back`.

    An edge with `square` runs straight from point to point. One of the overview has `layer`, and `across` if it
    passes its points horizontally; an end at frame `f` is `~f.key`.
    """
    side: Side = "both"
    indexes: tuple[int, ...] = ()
    """The target's operands that it feeds."""
    label: str = ""
    label_offset: Point | None = None
    """Where the label is, from the first point, if its usual place is taken."""
    points: list[Point] = field(default_factory=list)
    """The points that it passes vertically, from source to target."""

    @property
    def box(self) -> Box:
        xs, ys = zip(*self.points, strict=True)
        return Box(min(xs), min(ys), max(xs), max(ys))


class Frame(Struct):
    """A box around the nodes of a region, block, function, layer or fused group."""

    key: int
    title: str
    classes: tuple[str, ...]
    """Its kind (`region block function layer group summary`), then `created` or `replaced` if the step did that."""
    side: Side = "both"
    members: tuple[int, ...] = ()
    """The op that owns the region, or the ops of the group."""
    fold: Hashable = None
    """What closing this frame folds."""
    parent: int | None = None
    box: Box = Box(0, 0, 0, 0)
    label: tuple[str, str] = ("", "")
    """The name and size that a `box` of a program shows when zoomed out."""


class Scene(Struct):
    """A laid-out picture. Its frames are listed outermost first."""

    nodes: list[SceneNode] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    box: Box = Box(0, 0, 0, 0)
    side: Side = "both"
    cells: list[TextCell] = field(default_factory=list)
    """The rows of the text view."""
    other_layouts: dict[Side, Scene] = field(default_factory=dict)
    """The scenes of the sides that have a layout of their own, as in a program."""

    @property
    def width(self) -> float:
        return self.box.width

    @property
    def height(self) -> float:
        return self.box.height

    def on_side(self, side: Side) -> Scene:
        """The scene that shows another side of the step."""
        return replace(self.other_layouts.get(side, self), side=side)

    def visible_nodes(self) -> list[SceneNode]:
        return [node for node in self.nodes if shows(self.side, node.side)]

    def visible_edges(self) -> list[Edge]:
        return [edge for edge in self.edges if shows(self.side, edge.side)]

    def visible_frames(self) -> list[Frame]:
        return [frame for frame in self.frames if shows(self.side, frame.side)]

    def add(self, other: Scene) -> None:
        self.box = bounding_box([self.box, other.box]) if self.box.height else other.box
        self.nodes += other.nodes
        self.edges += other.edges
        self.frames += other.frames
        self.cells += other.cells

    def move(self, dx: float, dy: float) -> None:
        self.box = self.box.moved(dx, dy)
        parts: list[SceneNode | TextCell] = [*self.nodes, *self.cells]
        for part in parts:
            part.x += dx
            part.y += dy
        for edge in self.edges:
            edge.points = [(x + dx, y + dy) for x, y in edge.points]
        for frame in self.frames:
            frame.box = frame.box.moved(dx, dy)

    def copy(self) -> Scene:
        """A copy that can be moved without moving this scene."""
        nodes, edges, frames = list(map(copy, self.nodes)), list(map(copy, self.edges)), list(map(copy, self.frames))
        return Scene(nodes, edges, frames, self.box, self.side, list(map(copy, self.cells)))
