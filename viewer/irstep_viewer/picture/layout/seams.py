"""Joins a band to the one below it. The boundary between them is called a seam."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from irstep_viewer.picture.layout.job import gap_for, straightened
from irstep_viewer.picture.scene import Edge, Scene

_MOST_DRIFT = 240


class Band(NamedTuple):
    """A laid-out band, with the halves of the edges that cross its seams."""

    scene: Scene
    entries: dict[tuple[int, int, tuple[str, ...]], Edge]
    exits: dict[tuple[int, int, tuple[str, ...]], Edge]


def as_band(scene: Scene) -> Band:
    keys = {node.key for node in scene.nodes} | {~frame.key for frame in scene.frames if "layer" in frame.classes}
    whole = [edge for edge in scene.edges if edge.source in keys and edge.target in keys]
    entries = {(edge.source, edge.target, edge.classes): edge for edge in scene.edges if edge.source not in keys}
    exits = {(edge.source, edge.target, edge.classes): edge for edge in scene.edges if edge.target not in keys}
    return Band(replace(scene, edges=whole), entries, exits)


def offset(upper: Band, lower: Band, x: float, downwards: bool = True) -> tuple[float, float]:
    """The position of the lower band relative to the upper. `x` is that of the band that is placed already.

    The crossing edges are kept vertical, as far as the bands stay near one axis.
    """
    swings = [edge.points[-1][0] - lower.entries[key].points[0][0] for key, edge in _crossing(upper, lower)]
    sign = 1 if downwards else -1
    dx = sign * (min(max(x + sign * round(_median(swings)), -_MOST_DRIFT), _MOST_DRIFT) - x) if swings else -sign * x
    widest = max((abs(swing - dx) for swing in swings), default=0)
    return dx, upper.scene.height + (gap_for(2 * widest) if widest > 8 else 0)


def seam(upper: Band, lower: Band, dx: float, dy: float) -> list[Edge]:
    """The crossing edges, in the upper band's coordinates."""
    return [
        replace(edge, points=straightened(edge.points + [(x + dx, y + dy) for x, y in lower.entries[key].points]))
        for key, edge in _crossing(upper, lower)
    ]


def stacked(bands: Iterable[Band]) -> Scene:
    """One scene of consecutive bands, whose own scenes are moved into it."""
    whole, x, y = Scene(), 0.0, 0.0
    upper = None
    for band in bands:
        if upper is not None:
            dx, dy = offset(upper, band, x)
            crossing = Scene(edges=seam(upper, band, dx, dy), box=upper.scene.box.moved(-x, -y))
            crossing.move(x, y)
            whole.add(crossing)
            x, y = x + dx, y + dy
        band.scene.move(x, y)
        whole.add(band.scene)
        upper = band
    return whole


def _median(numbers: list[float]) -> float:
    """`statistics` has this too, but importing it takes as long as laying out a band."""
    ordered = sorted(numbers)
    return (ordered[len(ordered) // 2] + ordered[~(len(ordered) // 2)]) / 2


def _crossing(upper: Band, lower: Band) -> list[tuple[tuple[int, int, tuple[str, ...]], Edge]]:
    return [(key, edge) for key, edge in upper.exits.items() if key in lower.entries]
