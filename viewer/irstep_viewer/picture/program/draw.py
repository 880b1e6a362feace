"""The sizes and shapes of a program's lines and boxes."""

import re
from collections.abc import Iterator, Set
from math import ceil

from msgspec.structs import replace

from irstep_viewer.picture.metrics import BADGE, LABEL, SMALL, badge_width, chip_width, clip, clip_to, width_of
from irstep_viewer.picture.scene import Frame, SceneNode
from irstep_viewer.picture.shapes import CODE, Detail, Font, Rect, Shape, Text
from irstep_viewer.picture.theme import DASHED, SIGNS, Theme, Tone

HEADER = Font(12, mono=True, bold=True)
HEADER_HEIGHT = 23
LINE_HEIGHT = 19
BOX_GAP = 3
BLOCK_GAP = 38
WIDEST = 636
WIDEST_OF_SEVERAL = 520
"""The widest box in a band with several, which leaves room for the edges beside them."""

_NOTE_HEIGHT = 17
INDENT = 12
"""How far a box's lines and inner boxes are set in. So a header starts where the lines beside its op do."""

_GUTTER = 20
_MARGIN = 8
_SPACE = 9
_RADIUS = 6
_SHORTEST_TYPE = 8
_FAR_FONTS = {Detail.TITLES: 30, Detail.BOXES: 96}
_NAME = re.compile(r"[%@]?[\w$.#]+(?:-[\w$.#]+)*")


def measure_line(line: SceneNode, room: float, note_room: float) -> None:
    """Size a line, and shorten it to fit the room. Notes that would end beyond `note_room` go below it."""
    room, left = room - _MARGIN - _badges_width(line), _text_left(line)
    line.title = clip(line.title, int((room - left) / width_of(" ", CODE)))
    x, y = left + width_of(line.title, CODE), _first_row(line)
    spare = int((room - x - _SPACE) / width_of(" ", SMALL))
    if spare - len(line.subtitle) - 2 < len(line.layout) <= spare:
        spare = 0  # the layout says more than the type
    line.subtitle = clip(line.subtitle, spare) if spare >= min(len(line.subtitle), _SHORTEST_TYPE) > 0 else ""
    x += _SPACE + width_of(line.subtitle, SMALL) if line.subtitle else 0
    most, widest = int((room - left - _SPACE) / width_of(" ", SMALL)), x
    line.layout, line.changes = clip(line.layout, most), [clip(change, most) for change in line.changes]
    for chip in line.chips:
        chip.width = chip_width(chip)
    places = []
    for width in (*(width_of(note, SMALL) for note in _notes(line)), *(chip.width for chip in line.chips)):
        if x + _SPACE + width > min(room, note_room):
            x, y = left, y + _NOTE_HEIGHT
        places.append((x + _SPACE, y))
        x += _SPACE + width
        widest = max(widest, x)
    line.note_places = places[: len(places) - len(line.chips)]
    for chip, (x, bottom) in zip(line.chips, places[len(line.note_places) :], strict=True):
        chip.x, chip.y = x, bottom - 17 - ("header" in line.classes) * 2
    line.width, line.height = 2 * ceil((widest + _MARGIN + _badges_width(line)) / 2), y


def line_shapes(line: SceneNode, tone: Tone, theme: Theme, detail: Detail) -> list[Shape]:
    """The shapes of a line, on the colour of its mark. Zoomed out, only the mark is drawn."""
    classes, is_quiet = line.classes, tone is theme.plain or tone is theme.frame
    bar = Rect(line.x + 1, line.y, 3, line.height, 0, theme.changed.line)
    if detail is not Detail.FULL:
        mark = replace(bar, width=_GUTTER if detail is Detail.TITLES else 3 * _GUTTER)
        return [replace(mark, fill=tone.line)] if not is_quiet else [mark] if "moved" in classes else []
    has_ground = "header" in classes or "divider" in classes or "mixed" in classes
    shapes = (
        background_shapes(line, tone.fill if not is_quiet else theme.chip.fill) if has_ground or not is_quiet else []
    )
    return shapes + [bar] * ("moved" in classes) + text_shapes(line, theme)


def background_shapes(line: SceneNode, fill: str) -> list[Shape]:
    """The background of a line, inside the border of its box."""
    ground = Rect(line.x + 1, line.y, line.width - 2, line.height, 0, fill)
    if "header" not in line.classes:
        return [ground]
    top = replace(ground, y=line.y + 1, height=line.height - 1, radius=_RADIUS - 1)
    return [top, replace(ground, y=line.y + _RADIUS, height=line.height - _RADIUS)]


def text_shapes(line: SceneNode, theme: Theme) -> list[Shape]:
    classes, x = line.classes, line.x + _text_left(line)
    raised = 5.5 + 1.5 * ("header" in classes)
    baseline, is_gone = line.y + _first_row(line) - raised, "replaced" in classes and "gap" not in classes
    shapes: list[Shape] = []
    if "blamed" in classes or "problem" in classes:
        shapes.append(Text(line.x + 7, baseline, "!", HEADER, theme.cycle.text))
    elif status := next((name for name in SIGNS if name in classes), None):
        shapes.append(Text(line.x + 7, baseline, SIGNS[status], HEADER, getattr(theme, status).text))
    font = HEADER if "header" in classes or "divider" in classes else CODE
    colour = theme.replaced.text if is_gone else theme.muted if "gap" in classes else theme.text
    shapes.append(Text(x, baseline, line.title, font, colour, struck=is_gone))
    if line.subtitle:
        shapes.append(Text(x + width_of(line.title, CODE) + _SPACE, baseline, line.subtitle, SMALL, theme.muted))
    for number, (note, (dx, dy)) in enumerate(zip(_notes(line), line.note_places, strict=True)):
        colour = theme.group.text if line.layout and not number else theme.changed.text
        shapes.append(Text(line.x + dx, line.y + dy - raised, note, SMALL, colour))
    right = line.x + line.width - 4
    for text, tone in ((line.badge, theme.matched), (str(line.hop or ""), theme.cycle)):
        if text:
            right -= badge_width(text)
            shapes.append(Rect(right, baseline - 11, badge_width(text), 14, 7, tone.line))
            shapes.append(Text(right + badge_width(text) / 2, baseline - 0.5, text, BADGE, theme.on_badge, "middle"))
    return shapes


def name_boxes(line: SceneNode, names: Set[str], fill: str) -> Iterator[Rect]:
    """A background for each of the names, wherever the line has it."""
    top = line.y + (_first_row(line) - 16) / 2
    for found in _NAME.finditer(line.title):
        if found[0] in names:
            x = line.x + _text_left(line) + width_of(line.title[: found.start()], CODE)
            yield Rect(x - 2, top, width_of(found[0], CODE) + 4, 16, 4, fill)


def box_shapes(frame: Frame, theme: Theme, detail: Detail) -> list[Shape]:
    status = next((name for name in ("created", "replaced") if name in frame.classes), None)
    colour, box = getattr(theme, status).line if status else theme.plain.line, frame.box
    width = 0 if detail is Detail.BOXES else (1.4 if status else 1) * (1 if detail is Detail.FULL else 2)
    fill = theme.plain.fill if detail is Detail.FULL or frame.parent is not None else theme.frame.fill
    dash = DASHED if status == "replaced" else ()
    return [Rect(box.left, box.top, box.width, box.height, _RADIUS, fill, colour, width, dash)]


def box_title_shapes(frame: Frame, theme: Theme, detail: Detail) -> list[Shape]:
    """The shapes of a box's title.

    Zoomed in, that is a note if the box is continued. Zoomed out, it is a block's label and size, or a loop's header.
    """
    box, (label, size) = frame.box, frame.label
    if detail is Detail.FULL:
        title = clip_to(frame.title, LABEL, box.width - 2 * _GUTTER)
        return [Text(box.left + _GUTTER, box.top + 16, title, LABEL, theme.muted)] if frame.title else []
    if frame.parent is not None:
        font = Font(21, bold=True)
        title = clip_to(label[:60], font, box.width - 2 * _GUTTER)
        return [Text(box.left + 26, box.top + 21, title, font, theme.muted)] if detail is Detail.TITLES else []
    text = f"{label} · {size}"
    is_tall = box.height > 8 * LINE_HEIGHT and detail is Detail.TITLES
    largest = min(25 if is_tall else _FAR_FONTS[detail], box.height * 0.7)
    font = Font(max(int(min(largest, (box.width - 16) / width_of(text, Font(1, bold=True)))), 12), bold=True)
    y = box.top + 22 if is_tall else min(box.centre[1], box.top + 2 * font.size) + 0.35 * font.size
    return [Text(box.centre[0], y, clip_to(text, font, box.width - 8), font, theme.text, "middle")]


def _notes(line: SceneNode) -> list[str]:
    return [*([line.layout] if line.layout else []), *line.changes]


def _text_left(line: SceneNode) -> float:
    return _GUTTER if "header" in line.classes or "divider" in line.classes else _GUTTER + INDENT


def _first_row(line: SceneNode) -> float:
    return HEADER_HEIGHT if "header" in line.classes else LINE_HEIGHT


def _badges_width(line: SceneNode) -> float:
    return badge_width(line.badge) + badge_width(str(line.hop or ""))
