"""Turns a scene into shapes. The canvas and the exports only paint these, so they look the same."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import copysign, dist
from typing import NamedTuple

from msgspec.structs import replace

from irstep_viewer.picture.metrics import (
    BADGE,
    BADGE_HEIGHT,
    BADGE_OVERHANG,
    CHIP_HEIGHT,
    DIALECT,
    LABEL,
    PADDING,
    SMALL,
    TITLE,
    badge_width,
    clip_to,
    dialect_width,
    small_lines,
    split_title,
    title_top,
    width_of,
)
from irstep_viewer.picture.overview.draw import INFERRED_DASH, heat_fill, layer_frame_shapes, layer_title_shapes
from irstep_viewer.picture.program.draw import box_shapes, box_title_shapes, line_shapes
from irstep_viewer.picture.scene import Chip, Edge, Frame, Scene, SceneNode, Side, shows
from irstep_viewer.picture.shapes import Detail as Detail
from irstep_viewer.picture.shapes import Font, Path, Point, Rect, Shape, ShapeGroup, Text
from irstep_viewer.picture.text.cells import cell_group
from irstep_viewer.picture.theme import DASHED, Theme, Tone

ARROWED = frozenset({"back", "branch", "call", "cycle", "layer", "many", "order", "sequence"})
"""The edges that end in an arrowhead; the others end in a dot."""

_RADIUS = 7
_TILDE = Font(14, mono=True, bold=True)
_U_TURN = 20
_CORNER = 12
_BETWEEN_ROWS = 24
_FAR_WEIGHT = 2
_DOTTED = (1.5, 3.0)
_DASH_DOT = (7.0, 3.0, 1.5, 3.0)
_LARGE_TITLES = [Font(size, bold=True) for size in (22, 19, 16)]


class Stroke(NamedTuple):
    """The colour, width and dashes of a line."""

    colour: str
    width: float
    dash: tuple[float, ...]


def draw_scene(scene: Scene, theme: Theme) -> Iterator[ShapeGroup]:
    """The shapes of everything that is visible on the scene's side, in painting order."""
    for frame in scene.visible_frames():
        yield ShapeGroup("frame", frame.classes, frame_shapes(frame, theme), tooltip=frame.title)
    for edge in scene.visible_edges():
        yield ShapeGroup("edge", edge.classes, edge_shapes(edge, theme))
    for frame in scene.visible_frames():
        if shapes := title_shapes(frame, theme):
            yield ShapeGroup("frame-title", (), shapes)
    for node in scene.visible_nodes():
        yield node_group(node, theme, scene.side)
    yield from (cell_group(cell, theme) for cell in scene.cells if shows(scene.side, cell.side))


def node_group(node: SceneNode, theme: Theme, side: Side) -> ShapeGroup:
    return ShapeGroup("node", node.classes, node_shapes(node, theme, side), node.op, node.tooltip)


def tone_of(classes: Sequence[str], theme: Theme) -> Tone:
    if not classes:
        return theme.plain
    for name in ("replaced", "created", "matched", "changed"):
        if name in classes:
            tone: Tone = getattr(theme, name)
            return tone
    if "cycle" in classes or "blamed" in classes or "problem" in classes:
        return theme.cycle
    return theme.group if "group" in classes else theme.frame if "block" in classes else theme.plain


def node_shapes(node: SceneNode, theme: Theme, side: Side, detail: Detail = Detail.FULL) -> list[Shape]:
    x, y, width, height, classes = node.x, node.y, node.width, node.height, node.classes
    tone = tone_of(classes, theme)
    if "line" in classes:
        chips = chip_shapes(node, theme, side, tone.fill) if detail is Detail.FULL else []
        return line_shapes(node, tone, theme, detail) + chips
    quiet = tone is theme.plain or tone is theme.frame
    if detail is Detail.BOXES:
        return [Rect(x, y, width, height, 0, theme.plain.line if quiet else tone.line)]
    gone = "replaced" in classes
    border = theme.cycle.line if "blamed" in classes else tone.line
    weight = (1 if quiet else 1.6) * (1 if detail is Detail.FULL else _FAR_WEIGHT)
    fill = heat_fill(node.heat, classes, theme) if node.heat and (quiet or "by-changes" in classes) else tone.fill
    body = Rect(x, y, width, height, _RADIUS, fill, border, weight, DASHED if gone else ())
    is_stack = ("folded" in classes and node.members[1:]) or "stack" in classes
    shapes: list[Shape] = [replace(body, x=x + step, y=y + step) for step in (6, 3)] if is_stack else []
    shapes.append(replace(body, stroke=theme.edge, dash=INFERRED_DASH) if "inferred" in classes and quiet else body)
    title, subtitle = node.earlier if node.earlier and side == "before" else (node.title, node.subtitle)
    dialect, title = split_title(title)
    if detail is Detail.TITLES:
        font = next((font for font in _LARGE_TITLES if width_of(title, font) < width - 8), TITLE)
        shapes.append(Text(x + width / 2, y + height / 2 + font.size * 0.35, title, font, theme.text, "middle", gone))
        return shapes + _badges(node, theme)
    baseline = y + title_top(node) + 13
    if dialect:
        shapes.append(Text(x + PADDING, baseline, dialect, DIALECT, theme.muted, "start", gone))
    shapes.append(Text(x + PADDING + dialect_width(dialect), baseline, title, TITLE, theme.text, "start", gone))
    for number, (dx, dy, line) in enumerate(small_lines(node)):
        is_change = number or not node.subtitle
        colour = theme.muted if not is_change else theme.group.text if line == node.layout else theme.changed.text
        shapes.append(Text(x + dx, y + dy, line if is_change else subtitle, SMALL, colour))
    return shapes + chip_shapes(node, theme, side, tone.fill) + _badges(node, theme)


def chip_shapes(node: SceneNode, theme: Theme, side: Side, ground: str) -> list[Shape]:
    shapes: list[Shape] = []
    for chip in node.chips:
        if shows(side, chip.side):
            shapes += _chip_shapes(chip, node.x + chip.x, node.y + chip.y, theme, ground)
    return shapes


def _badges(node: SceneNode, theme: Theme) -> list[Shape]:
    shapes: list[Shape] = []
    if node.badge:
        classes = node.classes
        tone = theme.changed if "changed" in classes else tone_of(classes, theme)
        centre = node.x + node.width + BADGE_OVERHANG - badge_width(node.badge) / 2
        shapes += badge(centre, node.y - 1, node.badge, (theme.cycle if "blamed" in classes else tone).line, theme)
    if node.hop:
        shapes += badge(node.x + 2, node.y - 1, str(node.hop), theme.cycle.line, theme)
    return shapes


def badge(x: float, y: float, text: str, colour: str, theme: Theme, small: bool = False) -> list[Shape]:
    """A filled pill, centred on a point."""
    less = 4 if small else 0
    width, height = badge_width(text) - 1.5 * less, BADGE_HEIGHT - less
    pill = Rect(x - width / 2, y - height / 2, width, height, height / 2, colour)
    if text.startswith("~"):  # in the badge's own font it would pass for a minus
        sign = Text(pill.x + 9, y + 4.5, "~", _TILDE, theme.on_badge, "middle")
        return [pill, sign, *([Text(pill.x + 15, y + 3.5, text[2:], BADGE, theme.on_badge)] if text[2:] else [])]
    return [pill, Text(x, y + 3.5, text, BADGE, theme.on_badge, "middle")]


def _chip_shapes(chip: Chip, x: float, y: float, theme: Theme, ground: str) -> list[Shape]:
    if chip.kind == "dot":
        return [_dot((x + chip.width / 2, y + CHIP_HEIGHT / 2), 1.8, theme.edge)]
    if chip.side != "both":
        tone = theme.replaced if chip.side == "before" else theme.created
    elif chip.mark in ("matched", "blamed") or chip.kind == "unresolved":
        tone = theme.matched if chip.mark == "matched" else theme.cycle
    else:
        tone = theme.chip if chip.kind in ("leaf", "more") else theme.far
    outline = None if tone is theme.chip or (tone is theme.far and chip.kind == "far") else tone.line
    colour = theme.effect if chip.mark == "effect" and chip.side == "both" else tone.text
    dash, weight = (_DOTTED, 1.3) if chip.kind == "unresolved" else ((), 0.8)
    is_faint = ground == theme.cycle.fill and tone in (theme.chip, theme.cycle)
    return [
        Rect(
            x,
            y,
            chip.width,
            CHIP_HEIGHT,
            CHIP_HEIGHT / 2,
            theme.plain.fill if is_faint else tone.fill,
            outline,
            weight,
            dash,
        ),
        Text(x + chip.width / 2, y + 11, chip.text, SMALL, colour, "middle", chip.side == "before"),
    ]


def stroke_of(classes: Sequence[str], theme: Theme) -> Stroke:
    if not classes:
        return Stroke(theme.edge, 1, ())
    effect = "effect" in classes
    colour, width = (theme.effect, 2.6) if effect else (theme.edge, 1.0)
    dash: tuple[float, ...] = ()
    if "unresolved" in classes or "implied" in classes:
        dash, width = _DOTTED, max(width, 1.4)
    elif "control" in classes or "callee" in classes:
        dash = _DASH_DOT
        colour = theme.effect if "control" in classes else colour
    elif "order" in classes:
        colour, dash = theme.effect, DASHED
    elif "branch" in classes:
        colour, width = theme.muted, 2
    elif "many" in classes:
        width = 2
    if "replaced" in classes:
        colour, width, dash = theme.replaced.line, 2.2 if effect else 1.3, DASHED
    elif "created" in classes:
        colour, width = theme.created.line, max(width, 1.4)
    if "cycle" in classes:
        colour, width = theme.cycle.line, 2.8
    elif "matched" in classes:
        colour, width = theme.matched.line, 2.2
    return Stroke(colour, width, dash)


def edge_shapes(edge: Edge, theme: Theme, detail: Detail = Detail.FULL, stroke: Stroke | None = None) -> list[Shape]:
    colour, width, dash = stroke or stroke_of(edge.classes, theme)
    is_square, is_across = "square" in edge.classes, "across" in edge.classes
    if is_across:
        controls = [(x, y) for y, x in curve([(y, x) for x, y in edge.points])]
    else:
        controls = _rounded(edge.points) if is_square else curve(edge.points)
    if detail is Detail.BOXES:
        return [Path(controls, colour, 0)]
    weight = width if detail is Detail.FULL else width + 1
    shapes: list[Shape] = [Path(controls, colour, weight, dash)]
    x, y = edge.points[-1]
    if not ARROWED.isdisjoint(edge.classes):
        size = 2.5 + width
        corners = [(x, y), (x - size, y - size * 1.6), (x + size, y - size * 1.6), (x, y)]
        if is_across or (is_square and edge.points[-2][1] == y):
            corners = [(x, y), (x - size * 1.6, y - size), (x - size * 1.6, y + size), (x, y)]
        shapes.append(Path(polyline(corners), None, fill=colour))
    elif detail is Detail.FULL:
        shapes.append(_dot((x, y - 1), 1.8 + width / 2, colour))
    if edge.label and detail is Detail.FULL:
        (x, y), room = label_centre(edge), width_of(edge.label, SMALL) + 8
        shapes.append(Rect(x - room / 2, y - 6.5, room, 13, 6.5, theme.background, colour, 0.8))
        shapes.append(Text(x, y + 3.2, edge.label, SMALL, theme.text, "middle"))
    return shapes


def label_centre(edge: Edge) -> Point:
    """The point of an edge that is between two rows, and nearest to the op that branches."""
    if edge.label_offset:
        return edge.points[0][0] + edge.label_offset[0], edge.points[0][1] + edge.label_offset[1]
    if "square" in edge.classes:
        x, y = min(edge.points, key=lambda point: (point[0], -point[1]))
        return x, y - _BETWEEN_ROWS + 4
    is_branch = "branch" in edge.classes
    points = edge.points if is_branch else edge.points[::-1]
    (x0, y0), (x1, y1) = points[:2]
    if x0 == x1 and abs(y1 - y0) <= _BETWEEN_ROWS and points[2:]:
        (x0, y0), (x1, y1) = points[1:3]
    if x0 != x1:
        return (x0 + x1) / 2, (y0 + y1) / 2
    return x0, y0 + copysign(min(abs(y1 - y0) / 2, _BETWEEN_ROWS), y1 - y0)


def frame_shapes(frame: Frame, theme: Theme, detail: Detail = Detail.FULL) -> list[Shape]:
    box, classes = frame.box, frame.classes
    if "box" in classes:
        return box_shapes(frame, theme, detail)
    if "layer" in classes:
        return layer_frame_shapes(frame, theme)
    tone = _frame_tone(frame, theme)
    line = theme.created.line if "created" in classes else theme.replaced.line if "replaced" in classes else tone.line
    dash = DASHED if "replaced" in classes else ()
    width = 0 if detail is Detail.BOXES else 1.4 if "group" in classes else 1
    return [Rect(box.left, box.top, box.width, box.height, 10, tone.fill, line, width, dash)]


def title_shapes(frame: Frame, theme: Theme, detail: Detail = Detail.FULL) -> list[Shape]:
    """The shapes of a frame's title, on an opaque background so that edges pass behind it."""
    if "box" in frame.classes:
        return box_title_shapes(frame, theme, detail)
    if "layer" in frame.classes:
        return layer_title_shapes(frame, theme, detail)
    title = f"▾ {frame.title}" if frame.fold is not None else frame.title
    if not title or detail is Detail.BOXES:
        return []
    box, tone = frame.box, _frame_tone(frame, theme)
    text = Text(box.left + 8, box.top + 14, clip_to(title, LABEL, box.width - 12), LABEL, tone.text)
    ground = Rect(text.x - 2, box.top + 3, min(width_of(text.text, LABEL) + 4, box.width - 10), 14, 3, tone.fill)
    return [ground, text] if frame.title else [text]


def _frame_tone(frame: Frame, theme: Theme) -> Tone:
    return theme.group if "group" in frame.classes else theme.frame


def curve(points: Sequence[Point]) -> list[Point]:
    """The control points of a Bézier curve that passes each point vertically.

    Two points at one height make a U-turn.
    """
    controls, heading = [points[0]], 1
    for (x0, y0), (x1, y1) in pairwise(points):
        middle = (y0 + y1) / 2 if y0 != y1 else y0 + heading * _U_TURN
        heading = 1 if y1 > middle else -1
        controls += [(x0, middle), (x1, middle), (x1, y1)]
    return controls


def _rounded(points: Sequence[Point]) -> list[Point]:
    """The control points of straight lines through the points, with rounded corners."""
    controls = [points[0]]
    for before, (x, y), after in zip(points, points[1:], points[2:], strict=False):
        start, end = (
            (x + (other[0] - x) * share, y + (other[1] - y) * share)
            for other in (before, after)
            for share in [min(_CORNER / max(dist(other, (x, y)), 1), 0.5)]
        )
        controls += controls[-1], start, start, (x, y), (x, y), end
    return [*controls, controls[-1], points[-1], points[-1]]


def polyline(points: Sequence[Point]) -> list[Point]:
    return [points[0], *(point for start, end in pairwise(points) for point in (start, end, end))]


def _dot(centre: Point, radius: float, colour: str) -> Rect:
    return Rect(centre[0] - radius, centre[1] - radius, 2 * radius, 2 * radius, radius, colour)
