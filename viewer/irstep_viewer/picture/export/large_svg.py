"""Writes the SVG of a large picture band by band, so that processes can share the work and no band's nodes are kept.

Each band is drawn in its own coordinates, and a `transform` puts it in its place.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from irstep_viewer.picture.draw import draw_scene, edge_shapes
from irstep_viewer.picture.export.caption import Caption
from irstep_viewer.picture.export.forks import map_in_forks
from irstep_viewer.picture.export.render import assembled, captioned, laid_out_bands
from irstep_viewer.picture.export.svg import around_scene, group, translation
from irstep_viewer.picture.layout.seams import Band
from irstep_viewer.picture.legend import LegendEntry, entries
from irstep_viewer.picture.scene import Edge, Frame, Scene, Side
from irstep_viewer.picture.shapes import Point, ShapeGroup
from irstep_viewer.picture.theme import Theme
from irstep_viewer.picture.views import View

_KEPT_EDGES = 32_768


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
        _encoded([opening, *map(group, draw_scene(replace(scene, edges=[]), theme))]),
        *_placed([(band.place, band.frames) for band in drawn]),
        _encoded(map(group, draw_scene(replace(scene, frames=[]), theme))),
        *_placed([(band.place, band.content) for band in drawn]),
        closing.encode(),
    ]


def _draw(wanted: Iterable[tuple[View, int]], side: Side, theme: Theme) -> list[_DrawnBand]:
    @lru_cache(maxsize=_KEPT_EDGES)
    def edge_svg(classes: tuple[str, ...], label: str, label_offset: Point | None, *points: Point) -> str:
        edge = Edge(0, 0, classes, label=label, label_offset=label_offset, points=list(points))
        return group(ShapeGroup("edge", classes, edge_shapes(edge, theme)))

    drawn = []
    for band in laid_out_bands(wanted, reuse=True):
        frames: list[str] = []
        scene = band.scene.on_side(side)
        content = [
            edge_svg(edge.classes, edge.label, edge.label_offset, *edge.points) for edge in scene.visible_edges()
        ]
        for shapes in draw_scene(replace(scene, edges=[]), theme):
            (frames if shapes.kind == "frame" else content).append(group(shapes))
        place = Frame(-1, "", ())
        outline = band._replace(scene=Scene(frames=[place], box=band.scene.box))
        drawn.append(_DrawnBand(outline, place, _encoded(frames), _encoded(content), entries(band.scene)))
    return drawn


def _placed(parts: Sequence[tuple[Frame, bytes]]) -> Iterator[bytes]:
    for place, svg in parts:
        if svg:
            yield from (f"<g {translation(place.box.left, place.box.top)}>\n".encode(), svg, b"</g>\n")


def _encoded(lines: Iterable[str]) -> bytes:
    return "\n".join([*lines, ""]).encode()
