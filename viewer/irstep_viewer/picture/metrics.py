"""The fonts of the picture, and the sizes of text and nodes. Sizes come from characters alone, not from Qt."""

from functools import lru_cache
from math import ceil
from unicodedata import east_asian_width

from irstep.textutil import shortened
from irstep_viewer.picture.scene import Box, Chip, SceneNode
from irstep_viewer.picture.shapes import Font, Point

TITLE = Font(13, bold=True)
SMALL = Font(10, mono=True)
DIALECT = Font(11)
BADGE = Font(10, bold=True)
LABEL = Font(11)
HEADING = Font(16, bold=True)
SENTENCE = Font(13)

_MONO_EMS = 0.605
_REGULAR_TO_BOLD = 0.93
_EMS = {
    character: ems
    for characters, ems in (
        (" ijlI.,'|/·", 0.28),
        ("ft:;!()[]-›", 0.34),
        ("r*{}▾", 0.39),
        ("acekszvxyJ0123456789_#$", 0.56),
        ("bdghnopquFLTZ+−~=<>×?^", 0.61),
        ("ABCDEHKNPRSUVXY&", 0.72),
        ("wGOQ", 0.78),
        ("mM%", 0.89),
        ("W@…→", 1),
    )
    for character in characters
}


def width_of(text: str, font: Font) -> float:
    if not font.mono:
        return font.size * _ems(text) * (1 if font.bold else _REGULAR_TO_BOLD)
    wide = 0 if text.isascii() or text.lstrip("↑↓").isascii() else sum(east_asian_width(each) in "WF" for each in text)
    return font.size * _MONO_EMS * (len(text) + wide)


@lru_cache(maxsize=8192)
def _ems(text: str) -> float:
    return sum(_EMS.get(character, 1) for character in text)


def is_measured(text: str) -> bool:
    """Whether `width_of` knows each character, and does not merely leave ample room for it."""
    return _EMS.keys() >= set(text)


def clip(text: str, most: int) -> str:
    """One printable line of at most `most` characters."""
    if len(text) <= most and text.isprintable():
        return text
    text = text[: 4 * most]
    if not text.isprintable():
        text = "".join(character if character.isprintable() else "\ufffd" for character in " ".join(text.split()))
    return shortened(text, most)


def clip_middle(text: str, most: int) -> str:
    """Shorten a text in its middle, which suits names, since they tend to differ at their ends."""
    if len(text) > most:
        text = text[: most // 3] + "…" + text[most // 3 + 1 - most :]
    return clip(text, most)


def clip_to(text: str, font: Font, room: float) -> str:
    most = len(text)
    while most > 1 and width_of(clip(text, most), font) > room:
        most -= 1
    return clip(text, max(most, 1))


PADDING = 9
CHIP_HEIGHT = 15
CHIP_ROW = 18
BADGE_HEIGHT = 16
BADGE_OVERHANG = 6
FRAME_PADDING = 12

_LEAST_WIDTH = 84
_LINE_WIDTH = 232
_SMALL_ROW = 13
_HANGING = ("users", "fold")
_CHIP_GAP = 3
_CHIP_PADDING = 10
_DOT_WIDTH = 6
_PORT_WIDTH = 15
_MOST_PORTS = 18
_TOP = 5


def measure(node: SceneNode, ports: int, has_edges_out: bool, line_width: float = _LINE_WIDTH) -> None:
    """Size a node that `ports` edges arrive at. Graphs are tall and screens are wide, so nodes are kept flat.

    Operand chips follow the title, as in a call, and wrap at `line_width`. The other chips hang from the lower border.
    On a line that is wider than usual, the small texts follow the chips instead of standing below them.
    """
    title, subtitle = node.earlier or ("", "")
    x = widest = PADDING + max(title_width(node.title), title_width(title))
    x, y = x + 2 * _CHIP_GAP, title_top(node) + 1
    hanging = []
    for chip in node.chips:
        if line_width < _LINE_WIDTH:
            chip.text = clip_middle(chip.text, int((line_width - 2 * PADDING - _CHIP_PADDING) / width_of(" ", SMALL)))
        chip.width = chip_width(chip)
        if chip.kind in _HANGING:
            hanging.append(chip)
            continue
        if x + chip.width > line_width + _DOT_WIDTH * 4 * (chip.kind == "dot"):
            x, y = PADDING, y + CHIP_ROW
        chip.x, chip.y = round(x), y
        widest = max(widest, x + chip.width - 3)
        x += chip.width + _CHIP_GAP
    node.note_places = _run_on(node, x + 2, y + 12, line_width) if line_width > _LINE_WIDTH else ()
    lines = small_lines(node)
    start = lines[0][0] if lines else PADDING
    for x, _, text in [*lines, (start, 0, subtitle)] if subtitle else lines:
        widest = max(widest, x + width_of(text, SMALL))
    hanging_width = sum([chip.width + _CHIP_GAP for chip in hanging]) - _CHIP_GAP
    landing = min(ports, _MOST_PORTS) * _PORT_WIDTH + badge_width(node.badge) + (16 if node.hop else 0)
    needed = max(_LEAST_WIDTH, widest + PADDING, landing + PADDING, hanging_width + 18 + 20 * has_edges_out)
    node.width = 2 * ceil(needed / 2)
    node.height = (lines[-1][1] + 2 if lines else y + CHIP_HEIGHT) + (9 if hanging else 5)
    x = node.width - hanging_width - 5 if has_edges_out else (node.width - hanging_width) / 2
    for chip in hanging:
        chip.x, chip.y = x, node.height - CHIP_HEIGHT / 2
        x += chip.width + _CHIP_GAP


def small_lines(node: SceneNode) -> list[tuple[float, float, str]]:
    """The subtitle, if any, and then the layout and each change, with its x and baseline in the node."""
    if node.note_places:
        return [(x, y, text) for (x, y), text in zip(node.note_places, _small_texts(node), strict=True)]
    tops = [chip.y for chip in node.chips if chip.kind not in _HANGING]
    y = (max(tops) if tops else title_top(node) + 1) + CHIP_HEIGHT + _SMALL_ROW - 1
    lines: list[tuple[float, float, str]] = [(PADDING, y, node.subtitle)] if node.subtitle else []
    if not (node.layout or node.changes):
        return lines
    end = PADDING + max(width_of(text, SMALL) for text in (node.subtitle, *(node.earlier or ())[1:])) + 10
    for number, change in enumerate([node.layout, *node.changes] if node.layout else node.changes):
        if lines and not number and end + width_of(change, SMALL) < _LINE_WIDTH:
            lines.append((end, y, change))
        else:
            y += _SMALL_ROW * bool(lines)
            lines.append((PADDING, y, change))
    return lines


def _small_texts(node: SceneNode) -> list[str]:
    return list(filter(None, [node.subtitle, node.layout, *node.changes]))


def _run_on(node: SceneNode, x: float, y: float, line_width: float) -> list[Point]:
    """The places of a node's small texts, if they follow its chips from a point on."""
    places = []
    for number, text in enumerate(_small_texts(node)):
        earlier = node.earlier[1:] if node.earlier and not number else ()
        width = max(width_of(shown, SMALL) for shown in (text, *earlier))
        if x + width > line_width:
            x, y = PADDING, y + _SMALL_ROW + 2
        places.append((x, y))
        x += width + 10
    return places


@lru_cache(maxsize=1024)
def split_title(title: str) -> tuple[str, str]:
    """Split `stablehlo.add` into `stablehlo.` and `add`. The dialect is drawn in a lighter font.

    So is the operator in front of what an op holds, as in `fusion: dot`.
    """
    operator, colon, contents = title.partition(": ")
    if contents:
        return operator + colon, contents
    is_in_domain = title.startswith(("com.", "ai.", "org.", "pkg."))  # such as `com.microsoft.FusedConv`
    if is_in_domain:
        domain, dot, name = title.rpartition(".")
        return domain + dot, name
    dialect, dot, name = title.partition(".")
    return (dialect + dot, name) if name and dialect.isidentifier() and dialect.islower() else ("", title)


@lru_cache(maxsize=1024)
def title_width(title: str) -> float:
    dialect, name = split_title(title)
    return dialect_width(dialect) + width_of(name, TITLE)


@lru_cache(maxsize=1024)
def dialect_width(dialect: str) -> float:
    """The room for a title's light part, with a little to spare so that a wider font does not run into the name."""
    return width_of(dialect, DIALECT) + 2 * bool(dialect)


def title_top(node: SceneNode) -> float:
    return _TOP + (3 if node.badge or node.hop else 0)


def arrival_range(node: SceneNode) -> tuple[float, float]:
    """Where edges may meet the top of a node, clear of its badges."""
    low = node.x + (16 if node.hop else 10)
    return low, max(low, node.x + node.width - max(badge_width(node.badge) - BADGE_OVERHANG + 6, 10))


def departure_range(node: SceneNode) -> tuple[float, float]:
    hanging = [chip.x for chip in node.chips if chip.kind in _HANGING]
    return node.x + 10, node.x + max((min(hanging) if hanging else node.width - 4) - 6, 10)


def badge_width(text: str) -> float:
    return max(round(width_of(text, BADGE)) + 12, BADGE_HEIGHT) if text else 0


def chip_width(chip: Chip) -> float:
    return _DOT_WIDTH if chip.kind == "dot" else round(width_of(chip.text, SMALL)) + _CHIP_PADDING


def chip_box(node: SceneNode, chip: Chip) -> Box:
    return Box(node.x + chip.x, node.y + chip.y, node.x + chip.x + chip.width, node.y + chip.y + CHIP_HEIGHT)
