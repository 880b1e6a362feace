"""The shapes that only the overview has."""

from collections.abc import Sequence

from msgspec.structs import replace

from irstep_viewer.picture.metrics import TITLE
from irstep_viewer.picture.scene import Frame
from irstep_viewer.picture.shapes import Detail, Rect, Shape, Text
from irstep_viewer.picture.theme import Theme, blend

INFERRED_DASH = (2.0, 2.0)
_CHANGED_SHARE = 0.4


def heat_fill(heat: float, classes: Sequence[str], theme: Theme) -> str:
    """The fill of a box whose heat is between 0 and 1."""
    if "by-changes" in classes:
        return blend(theme.plain.fill, theme.changed.line, _CHANGED_SHARE * max(heat, 0.2))
    return blend(theme.plain.fill, theme.cost.fill, heat)


def layer_frame_shapes(frame: Frame, theme: Theme) -> list[Shape]:
    box, classes = frame.box, frame.classes
    fill = theme.background if "inset" in classes else theme.frame.fill
    sheet = Rect(box.left, box.top, box.width, box.height, 10, fill, theme.frame.line)
    lower = [replace(sheet, x=box.left + step, y=box.top + step) for step in (6, 3) if "stack" in classes]
    if "selected" in classes:
        return [*lower, replace(sheet, stroke=theme.selection.line, stroke_width=1.6)]
    return [*lower, replace(sheet, dash=INFERRED_DASH if "inferred" in classes else ())]


def layer_title_shapes(frame: Frame, theme: Theme, detail: Detail) -> list[Shape]:
    title = Text(frame.box.left + 9, frame.box.top + 18, f"▾ {frame.title}", TITLE, theme.frame.text)
    return [] if detail is Detail.BOXES else [title]
