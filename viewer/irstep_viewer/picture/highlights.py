"""What is drawn over a picture for the selection and for search hits."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from irstep_viewer.picture.figures import Detail, Stroke, badge, edge_shapes, node_shapes, stroke_of
from irstep_viewer.picture.metrics import CHIP_ROW, chip_box
from irstep_viewer.picture.scene import Box, Edge, Node, View, shows
from irstep_viewer.picture.shapes import Rect, Shape
from irstep_viewer.picture.strip import Placed, edges_of
from irstep_viewer.picture.theme import Theme

_CAPTURE_DASH = (4.0, 2.0)
_LEAST_BADGE_GAP = 17
_RAISE = 12
"""Of an edge's number over its end, which leaves room for that of a chip."""


class Lights(NamedTuple):
    """All by id."""

    selected: Set[int] = frozenset()
    related: Set[int] = frozenset()
    """The operands and users of what is selected."""
    captured: Set[int] = frozenset()
    """What a selected region or group takes from outside."""
    hits: Set[int] = frozenset()
    group: tuple[int, ...] = ()


def highlights(placed: Placed, lights: Lights, theme: Theme, view: View, detail: Detail) -> list[Shape]:
    scene, colour = placed.band.scene, theme.selection.line
    nodes = [node for node in scene.nodes if shows(view, node.side)]
    chosen = {node.key for node in nodes if not lights.selected.isdisjoint(node.members)} | set(lights.selected)
    edges = [edge for edge in edges_of(placed, view) if edge.source in chosen or edge.target in chosen]
    thick = {Detail.FULL: 1, Detail.TITLES: 2, Detail.BOXES: 8}[detail]
    shapes: list[Shape] = []
    for frame in scene.frames:
        is_chosen = frame.members == lights.group if "group" in frame.classes else chosen.intersection(frame.members)
        if frame.members and is_chosen and shows(view, frame.side):
            shapes.append(_ring(frame.box, 0, colour, 1.4 * thick))
    for edge in edges:
        stroke = stroke_of(edge.classes, theme)
        lit = Stroke(colour if stroke.colour == theme.edge else stroke.colour, stroke.width + 0.9 * thick, stroke.dash)
        shapes += edge_shapes(edge, theme, detail, lit)
    numbers = _operand_numbers(edges, theme) if detail is Detail.FULL else []
    for node in nodes:
        unlit = len(shapes)
        if not lights.hits.isdisjoint(node.members):
            shapes.append(_ring(node.box, 6 if node.key in chosen else 3, theme.hit.line, 3 * thick))
        if node.key in chosen:
            shapes.append(_ring(node.box, 2.5, colour, 2.4 * thick))
        elif not lights.captured.isdisjoint(node.members):
            shapes.append(_ring(node.box, 3, theme.group.line, 2.2 * thick, _CAPTURE_DASH))
        elif not lights.related.isdisjoint(node.members):
            shapes.append(_ring(node.box, 1, colour, 1.2 * thick))
        if len(shapes) > unlit:
            shapes += node_shapes(node, theme, view, detail)  # its badges and hanging chips belong over the rings
        if detail is Detail.FULL:
            shapes += _chip_lights(node, node.key in chosen, lights, theme, view)
    return shapes + numbers


def _chip_lights(node: Node, is_chosen: bool, lights: Lights, theme: Theme, view: View) -> list[Shape]:
    shapes: list[Shape] = []
    for chip in node.chips:
        if not chip.targets or chip.kind == "fold" or not shows(view, chip.side):
            continue
        box, leads_there = chip_box(node, chip), not lights.selected.isdisjoint(chip.targets)
        if leads_there or is_chosen:
            shapes.append(_ring(box, 0, theme.selection.line, 1.6 if leads_there else 0.8))
            if chip.index is not None and chip.index >= 0:
                # Over the first row there is room. Lower down, the corner is all that is free.
                x, y = (box.left + 5, box.top - 6) if chip.y < CHIP_ROW else (box.left - 1, box.top - 1)
                shapes += badge(x, y, str(chip.index), theme.selection.line, theme, small=True)
        elif chip.kind == "leaf" and not lights.hits.isdisjoint(chip.targets):
            shapes.append(_ring(box, 1, theme.hit.line, 2))
        if not lights.captured.isdisjoint(chip.targets):
            shapes.append(_ring(box, 0.5, theme.group.line, 1.8, _CAPTURE_DASH))
    return shapes


def _operand_numbers(edges: Iterable[Edge], theme: Theme) -> list[Shape]:
    """At the ends of edges, on two levels where they would touch."""
    shapes: list[Shape] = []
    last = (float("-inf"), 0.0)
    for edge in sorted(edges, key=lambda edge: edge.points[-1][::-1]):
        if text := ",".join(str(index) for index in edge.indexes if index >= 0):
            x, y = edge.points[-1]
            y -= _RAISE + 13 * (last[1] == y - _RAISE and x - last[0] < _LEAST_BADGE_GAP)
            shapes += badge(x, y, text, theme.selection.line, theme, small=True)
            last = x, y
    return shapes


def _ring(box: Box, gap: float, colour: str, width: float, dash: tuple[float, ...] = ()) -> Rect:
    box = box.grown(gap)
    return Rect(box.left, box.top, box.width, box.height, 7 + gap, None, colour, width, dash)
