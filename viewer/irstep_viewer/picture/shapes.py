"""The three things that a painter must know how to draw. Units are pixels at 1:1, and y grows downwards."""

from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

Point: TypeAlias = tuple[float, float]

SANS = ("Helvetica", "Arial", "Liberation Sans", "sans-serif")
MONO = ("Menlo", "Consolas", "DejaVu Sans Mono", "Liberation Mono", "monospace")


class Detail(IntEnum):
    """How much is drawn at a zoom level."""

    BOXES = 0
    TITLES = 1
    FULL = 2


class Font(NamedTuple):
    size: float
    mono: bool = False
    bold: bool = False

    @property
    def families(self) -> tuple[str, ...]:
        return MONO if self.mono else SANS


CODE = Font(12, mono=True)
"""The font of a line of IR, in a program and in the text view."""


class Rect(Struct, frozen=True):
    """A rectangle, which may have rounded corners."""

    x: float
    y: float
    width: float
    height: float
    radius: float = 0
    fill: str | None = None
    stroke: str | None = None
    stroke_width: float = 1
    dash: tuple[float, ...] = ()
    """Lengths of dash and gap, in pixels."""


class Text(Struct, frozen=True):
    """One line of plain text; `y` is its baseline."""

    x: float
    y: float
    text: str
    font: Font
    fill: str
    anchor: Literal["start", "middle"] = "start"
    struck: bool = False


class Path(Struct, frozen=True):
    """Cubic Bézier curves: a start, then two control points and an end for each."""

    points: list[Point]
    stroke: str | None
    stroke_width: float = 1
    dash: tuple[float, ...] = ()
    fill: str | None = None


Shape: TypeAlias = Rect | Text | Path


class ShapeGroup(Struct, frozen=True):
    """The shapes of one node, edge or frame, in painting order."""

    kind: str
    """`node`, `edge`, `frame`, `frame-title`, `caption` or `legend`."""
    classes: tuple[str, ...]
    shapes: list[Shape]
    op: str = ""
    tooltip: str = ""
