"""Writes the SVG of a large picture band by band, so that processes can share the work and no band's nodes are kept.

Each band is drawn in its own coordinates, and a `transform` puts it in its place.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from irstep_viewer.picture.draw import draw_scene
from irstep_viewer.picture.export.caption import Caption
from irstep_viewer.picture.export.forks import map_in_forks
from irstep_viewer.picture.export.render import assembled, captioned, laid_out_bands
from irstep_viewer.picture.export.svg import document, group, translation
from irstep_viewer.picture.layout.seams import Band
from irstep_viewer.picture.legend import Entry, entries
from irstep_viewer.picture.scene import Frame, Scene, Side
from irstep_viewer.picture.theme import Theme
from irstep_viewer.picture.views import View

_BANDS_IN_A_TURN = 16
"""The processes take turns at this many bands, since the parts of a model differ in cost."""


class _DrawnBand(NamedTuple):
    outline: Band
    """The band's size and the edges that cross its seams. Its scene holds only `place`."""
    place: Frame
    """A frame at the band's origin. It is never drawn, and only shows where stacking has moved the band."""
    frames: str
    content: str
    legend: list[Entry]


def render_large_svg(views: Sequence[View], side: Side, theme: Theme, caption: Caption, processes: int = 1) -> str:
    """The SVG of the views, one below the other. It is the same for any number of processes."""
    wanted = [(view, number) for view in views for number in range(view.band_count)]
    owners = [index // _BANDS_IN_A_TURN % processes for index in range(len(wanted))]
    shares = [[band for band, owner in zip(wanted, owners, strict=True) if owner == own] for own in sorted(set(owners))]
    results = [iter(result) for result in map_in_forks(partial(_draw, side=side, theme=theme), shares)]
    drawn = [next(results[owner]) for owner in owners]

    outlines = (band.outline for band in drawn)
    scene = assembled(views, (islice(outlines, view.band_count) for view in views), side)
    places = {id(band.place) for band in drawn}
    scene.frames = [frame for frame in scene.frames if id(frame) not in places]
    page = captioned(scene, theme, *caption, known={entry for band in drawn for entry in band.legend})
    groups = chain(
        map(group, draw_scene(replace(scene, edges=[]), theme)),
        _placed([(band.place, band.frames) for band in drawn]),
        map(group, draw_scene(replace(scene, frames=[]), theme)),
        _placed([(band.place, band.content) for band in drawn]),
    )
    return document(page, groups, caption)


def _draw(wanted: Sequence[tuple[View, int]], side: Side, theme: Theme) -> list[_DrawnBand]:
    drawn = []
    for band in laid_out_bands(wanted):
        frames: list[str] = []
        content: list[str] = []
        for shapes in draw_scene(band.scene.on_side(side), theme):
            (frames if shapes.kind == "frame" else content).append(group(shapes))
        place = Frame(-1, "", ())
        outline = band._replace(scene=Scene(frames=[place], box=band.scene.box))
        drawn.append(_DrawnBand(outline, place, "\n".join(frames), "\n".join(content), entries(band.scene)))
    return drawn


def _placed(parts: Sequence[tuple[Frame, str]]) -> Iterator[str]:
    for place, svg in parts:
        if svg:
            yield from (f"<g {translation(place.box.left, place.box.top)}>", svg, "</g>")
