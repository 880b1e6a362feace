"""Writes the SVG of a large picture band by band, so that processes can share the work and no band's nodes are kept.

Each band is drawn in its own coordinates, and a `transform` puts it in its place.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from irstep_viewer.picture.draw import draw_scene, edge_shapes, node_group
from irstep_viewer.picture.export.caption import Caption
from irstep_viewer.picture.export.forks import map_in_forks
from irstep_viewer.picture.export.render import assembled, captioned, laid_out_bands
from irstep_viewer.picture.export.svg import around_scene, escape, group, translation
from irstep_viewer.picture.layout.seams import Band
from irstep_viewer.picture.legend import LegendEntry, entries
from irstep_viewer.picture.scene import Chip, Edge, Frame, Scene, SceneNode, Side, shows
from irstep_viewer.picture.shapes import Point, ShapeGroup
from irstep_viewer.picture.theme import Theme
from irstep_viewer.picture.views import View

_KEPT = 32_768
"""A model repeats its layers, and the bands that show them have the same nodes and edges at the same coordinates."""
_HOLE = "\ue000"
"""Drawn in place of the texts by which such nodes differ."""


class _DrawnBand(NamedTuple):
    outline: Band
    """The band's size and the edges that cross its seams. Its scene holds only `place`."""
    place: Frame
    """A frame at the band's origin. It is never drawn, and only shows where stacking has moved the band."""
    frames: bytes
    content: bytes
    legend: list[LegendEntry]


def render_large_svg(views: Sequence[View], side: Side, theme: Theme, caption: Caption, processes: int) -> list[bytes]:
    """The SVG of the views, one below the other, in pieces. It is the same for any number of processes."""
    wanted = [(view, number) for view in views for number in range(view.band_count)]
    drawn = map_in_forks(partial(_draw, side=side, theme=theme), wanted, processes)

    outlines = (band.outline for band in drawn)
    scene = assembled(views, (islice(outlines, view.band_count) for view in views), side)
    places = {id(band.place) for band in drawn}
    scene.frames = [frame for frame in scene.frames if id(frame) not in places]
    page = captioned(scene, theme, *caption, known={entry for band in drawn for entry in band.legend})
    opening, closing = around_scene(page, caption)
    return [
        f"{opening}\n".encode(),
        _encoded(draw_scene(replace(scene, edges=[]), theme)),
        *_placed([(band.place, band.frames) for band in drawn]),
        _encoded(draw_scene(replace(scene, frames=[]), theme)),
        *_placed([(band.place, band.content) for band in drawn]),
        closing.encode(),
    ]


def _draw(wanted: Iterable[tuple[View, int]], side: Side, theme: Theme) -> list[_DrawnBand]:
    @lru_cache(maxsize=_KEPT)
    def edge_svg(classes: tuple[str, ...], label: str, label_offset: Point | None, *points: Point) -> bytes:
        edge = Edge(0, 0, classes, label=label, label_offset=label_offset, points=list(points))
        return _encoded([ShapeGroup("edge", classes, edge_shapes(edge, theme))])

    @lru_cache(maxsize=_KEPT)
    def template(op: str, title: str, x: float, y: float, width: float, height: float, *chips: Any) -> bytes:
        """The SVG of a plain node, with `%b` for its tooltip, its subtitle and the text of each chip."""
        node = SceneNode(0, (), op, title, _HOLE, tooltip=_HOLE, x=x, y=y, width=width, height=height)
        node.chips = [Chip(_HOLE, kind, (), None, *look) for kind, *look in chips]
        holes = 2 + sum(chip.kind != "dot" and shows(side, chip.side) for chip in node.chips)
        return b"%b".join(_encoded([node_group(node, theme, side)]).replace(b"%", b"%%").rsplit(_HOLE.encode(), holes))

    def node_svg(node: SceneNode) -> bytes:
        if not _is_plain(node):
            return _encoded([node_group(node, theme, side)])
        texts, chips = [escape(node.tooltip).encode(), escape(node.subtitle).encode()], []
        for chip in node.chips:
            chips.append((chip.kind, chip.side, chip.mark, chip.x, chip.y, chip.width))
            if chip.kind != "dot" and shows(side, chip.side):
                texts.append(escape(chip.text).encode())
        return template(node.op, node.title, node.x, node.y, node.width, node.height, *chips) % tuple(texts)

    drawn = []
    for band in laid_out_bands(wanted, reuse=True):
        scene = band.scene.on_side(side)
        of_frames = list(draw_scene(Scene(frames=scene.frames, side=side), theme))
        content = [
            *[edge_svg(edge.classes, edge.label, edge.label_offset, *edge.points) for edge in scene.visible_edges()],
            _encoded(shapes for shapes in of_frames if shapes.kind != "frame"),
            *map(node_svg, scene.visible_nodes()),
            _encoded(draw_scene(Scene(cells=scene.cells, side=side), theme)),
        ]
        frames, place = _encoded(shapes for shapes in of_frames if shapes.kind == "frame"), Frame(-1, "", ())
        outline = band._replace(scene=Scene(frames=[place], box=band.scene.box))
        drawn.append(_DrawnBand(outline, place, frames, b"".join(content), entries(band.scene)))
    return drawn


def _is_plain(node: SceneNode) -> bool:
    """Whether a node has a tooltip and a subtitle, and no mark of a step, an overlay or a layout."""
    if node.classes or node.badge or node.hop or node.earlier or node.changes or node.layout or node.note_places:
        return False
    return bool(node.tooltip and node.subtitle) and not node.heat


def _placed(parts: Sequence[tuple[Frame, bytes]]) -> Iterator[bytes]:
    for place, svg in parts:
        if svg:
            yield from (f"<g {translation(place.box.left, place.box.top)}>\n".encode(), svg, b"</g>\n")


def _encoded(groups: Iterable[ShapeGroup]) -> bytes:
    return "\n".join([*map(group, groups), ""]).encode()
