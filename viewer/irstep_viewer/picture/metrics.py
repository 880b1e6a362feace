"""The size of a node, and the places of its chips."""

from irstep_viewer.picture.lettering import BADGE, DIALECT, SMALL, TITLE, width_of
from irstep_viewer.picture.scene import Box, Chip, Node

PADDING = 9
CHIP_HEIGHT = 15
CHIP_ROW = 18
TITLE_ROW = 17
SMALL_ROW = 13
BADGE_HEIGHT = 16
BADGE_OVERHANG = 6
FRAME_PADDING = 12

_LEAST_WIDTH = 84
_CHIPS_WIDTH = 210
_CHIP_GAP = 3
_WIRED_WIDTH = 6
_PORT_WIDTH = 15
_MOST_PORTS = 18
_TOP = 5


def measure(node: Node, ports: int, has_edges_out: bool) -> None:
    """Size a node that `ports` edges arrive at. Operand chips flow above the title; the others hang below."""
    x, y, widest = float(PADDING), _TOP + (4 if node.badge or node.hop else 1), 0.0
    hanging = []
    for chip in node.chips:
        chip.width = _WIRED_WIDTH if chip.kind == "wired" else round(width_of(chip.text, SMALL)) + 10
        if chip.kind in ("users", "fold"):
            hanging.append(chip)
            continue
        if x > PADDING and x + chip.width > _CHIPS_WIDTH:
            x, y = PADDING, y + CHIP_ROW
        chip.x, chip.y = x, y
        x += chip.width + _CHIP_GAP
        widest = max(widest, x - _CHIP_GAP - PADDING)
    hanging_width = sum(chip.width + _CHIP_GAP for chip in hanging) - _CHIP_GAP
    title, subtitle = node.earlier or ("", "")
    lines = [width_of(line, SMALL) for line in (node.subtitle, subtitle, *node.changes)]
    content = max(widest, hanging_width + 20 * has_edges_out, title_width(node.title), title_width(title), *lines)
    landing = min(ports, _MOST_PORTS) * _PORT_WIDTH + badge_width(node.badge) + (16 if node.hop else 0)
    node.width = 2 * round(max(_LEAST_WIDTH, content + 2 * PADDING, landing + PADDING) / 2 + 0.5)
    rows = bool(node.subtitle) + len(node.changes)
    node.height = title_top(node) + TITLE_ROW + SMALL_ROW * rows + (10 if hanging else 5)
    x = node.width - hanging_width - 5 if has_edges_out else (node.width - hanging_width) / 2
    for chip in hanging:
        chip.x, chip.y = x, node.height - CHIP_HEIGHT / 2
        x += chip.width + _CHIP_GAP


def split_title(title: str) -> tuple[str, str]:
    """`stablehlo.` and `add`: the dialect is the same on most nodes, so it is set lighter."""
    dialect, dot, name = title.partition(".")
    return (dialect + dot, name) if name and dialect.isidentifier() else ("", title)


def title_width(title: str) -> float:
    dialect, name = split_title(title)
    return width_of(dialect, DIALECT) + width_of(name, TITLE)


def title_top(node: Node) -> float:
    rows = [chip.y for chip in node.chips if chip.kind not in ("users", "fold")]
    return rows[-1] + CHIP_HEIGHT + 1 if rows else _TOP + (2 if node.badge or node.hop else 0)


def arrival_range(node: Node) -> tuple[float, float]:
    """Where edges may meet the top of a node, clear of its badges."""
    low = node.x + (16 if node.hop else 10)
    return low, max(low, node.x + node.width - max(badge_width(node.badge) - BADGE_OVERHANG + 6, 10))


def departure_range(node: Node) -> tuple[float, float]:
    hanging = [chip.x for chip in node.chips if chip.kind in ("users", "fold")]
    return node.x + 10, node.x + max(min(hanging, default=node.width - 4) - 6, 10)


def badge_width(text: str) -> float:
    return max(round(width_of(text, BADGE)) + 12, BADGE_HEIGHT) if text else 0


def chip_box(node: Node, chip: Chip) -> Box:
    return Box(node.x + chip.x, node.y + chip.y, node.x + chip.x + chip.width, node.y + chip.y + CHIP_HEIGHT)
