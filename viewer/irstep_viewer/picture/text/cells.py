"""The part of a scene that holds text in rows, and its shapes."""

from __future__ import annotations

from collections.abc import Hashable, Set
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from irstep_viewer.picture.shapes import CODE, Font, Rect, Shape, ShapeGroup, Text
from irstep_viewer.picture.theme import Theme, Tone, blend

if TYPE_CHECKING:
    from irstep_viewer.picture.scene import Side

NUMBER = Font(10, mono=True)
NOTE = Font(12)
LINE_HEIGHT = 18

RunStyle: TypeAlias = Literal["code", "changed", "annotation", "number", "sign", "note", "name", "more", "less", "same"]

_BASELINE = 13


class StyledText(NamedTuple):
    """Text in one style, on the line whose top is at `y` within the cell."""

    x: float
    y: float
    text: str
    style: RunStyle


class CellSpan(NamedTuple):
    """A part of one of a cell's lines."""

    x: float
    y: float
    width: float
    id: int = -1
    """The value or block that it names, if any."""

    def contains(self, x: float, y: float) -> bool:
        return self.x <= x <= self.x + self.width and self.y <= y <= self.y + LINE_HEIGHT


class TextCell(Struct):
    """A line of the IR, a folded stretch of lines, a tally of the summary, or a heading."""

    kind: Literal["heading", "tally", "fold", "line"]
    x: float
    y: float
    width: float
    height: float
    runs: list[StyledText]
    classes: tuple[str, ...] = ()
    """For a line, one of `replaced created changed moved`; `absent` where the other text has a line and this none."""
    side: Side = "both"
    op: int | None = None
    operator: str = ""
    step: int | None = None
    """The step that a changed line leads to."""
    target: Hashable = None
    """A line's row, the rows of a fold, or the section and name of a tally."""
    changed_words: list[CellSpan] = []
    names: list[CellSpan] = []
    tooltip: str = ""

    def contains(self, x: float, y: float) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height


def cell_group(cell: TextCell, theme: Theme) -> ShapeGroup:
    """A cell's shapes. The line of an op is a node, as in the other views."""
    if cell.op is None:
        return ShapeGroup("text", (cell.kind, *cell.classes), cell_shapes(cell, theme), tooltip=cell.tooltip)
    return ShapeGroup("node", ("line", *cell.classes), cell_shapes(cell, theme), cell.operator, cell.tooltip)


def cell_shapes(cell: TextCell, theme: Theme, highlighted: Set[int] = frozenset()) -> list[Shape]:
    """The shapes of a cell. `highlighted` holds the ids of the values whose names get a background."""
    x, y, tone = cell.x, cell.y, _tone_of(cell, theme)
    shapes: list[Shape] = []
    if cell.kind == "tally":
        shapes.append(Rect(x, y, cell.width, cell.height, cell.height / 2, theme.background, theme.chip.line))
    elif cell.kind == "fold":
        shapes.append(Rect(x, y + 2, cell.width, cell.height - 4, 0, theme.frame.fill))
    elif "ruled" in cell.classes:
        shapes.append(Rect(x, y + cell.height - 1, cell.width, 1, 0, theme.chip.line))
    elif tone is not None:
        shapes.append(Rect(x, y, cell.width, cell.height, 0, tone.fill))
    stronger = blend(tone.fill, tone.line, 0.27) if tone else theme.chip.fill
    shapes += [
        Rect(x + at.x - 1, y + at.y + 1, at.width + 2, LINE_HEIGHT - 2, 3, stronger) for at in cell.changed_words
    ]
    for at in cell.names:
        if at.id in highlighted:
            fill = blend(theme.matched.fill, theme.matched.line, 0.22)
            shapes.append(Rect(x + at.x - 1, y + at.y + 1, at.width + 2, LINE_HEIGHT - 2, 3, fill, theme.matched.line))
    code = theme.replaced.text if "replaced" in cell.classes else theme.text
    looks: dict[RunStyle, tuple[Font, str]] = {
        "code": (CODE, code),
        "changed": (CODE, code),
        "annotation": (CODE, theme.muted),
        "number": (NUMBER, theme.muted),
        "sign": (CODE, tone.text if tone else theme.muted),
        "note": (NOTE, theme.muted),
        "name": (NOTE, theme.text),
        "more": (NOTE, theme.created.text),
        "less": (NOTE, theme.replaced.text),
        "same": (NOTE, theme.changed.text),
    }
    return shapes + [Text(x + run.x, y + run.y + _BASELINE, run.text, *looks[run.style]) for run in cell.runs]


def _tone_of(cell: TextCell, theme: Theme) -> Tone | None:
    tones = {"replaced": theme.replaced, "created": theme.created, "changed": theme.changed, "absent": theme.frame}
    return next((tones[name] for name in cell.classes if name in tones), None)
