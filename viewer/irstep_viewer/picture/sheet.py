"""A scene with its caption and legend: all that an exported picture holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from textwrap import wrap

from irstep_viewer.picture.figures import figures
from irstep_viewer.picture.legend import entries, legend_shapes
from irstep_viewer.picture.lettering import HEADING, SENTENCE, clip
from irstep_viewer.picture.scene import Scene
from irstep_viewer.picture.shapes import Figure, Point, Shape, Text
from irstep_viewer.picture.theme import Theme

_MARGIN = 20
_LEAST_WIDTH = 560
_LONGEST_CAPTION = 600


@dataclass(frozen=True)
class Sheet:
    """Paint the background, then `caption` and `legend`, then `figures()` moved by `origin`."""

    scene: Scene
    theme: Theme
    width: int
    height: int
    origin: Point
    caption: Figure
    legend: Figure

    def figures(self) -> Iterator[Figure]:
        return figures(self.scene, self.theme)


def sheet(scene: Scene, theme: Theme, title: str = "", subtitle: str = "") -> Sheet:
    room = max(scene.width, _LEAST_WIDTH)
    caption: list[Shape] = []
    y = float(_MARGIN)
    for text, font, colour in ((title, HEADING, theme.text), (subtitle, SENTENCE, theme.muted)):
        for line in wrap(clip(text, _LONGEST_CAPTION), int(room / (0.56 * font.size))):
            caption.append(Text(_MARGIN, y + font.size - 2, line, font, colour))
            y += font.size + 6
    origin = round(_MARGIN + (room - scene.width) / 2 - scene.box.left), round(y - scene.box.top)
    legend, height = legend_shapes(entries(scene), theme, _MARGIN, y + scene.height + 4, room)
    size = ceil(room + 2 * _MARGIN), ceil(y + scene.height + height + _MARGIN)
    return Sheet(scene, theme, *size, origin, Figure("caption", (), caption), Figure("legend", (), legend))
