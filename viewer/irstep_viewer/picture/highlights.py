"""What is drawn over a picture for the selection and for search hits."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from irstep.ir import Module
from irstep.ir.forms import operand_label
from irstep_viewer.picture.band_stack import PlacedBand, edges_of
from irstep_viewer.picture.draw import Detail, Stroke, badge, edge_shapes, node_shapes, stroke_of
from irstep_viewer.picture.metrics import CHIP_ROW, chip_box
from irstep_viewer.picture.program.highlights import line_highlights
from irstep_viewer.picture.scene import Box, Edge, SceneNode, Side, shows
from irstep_viewer.picture.shapes import Rect, Shape
from irstep_viewer.picture.theme import Theme

_CAPTURE_DASH = (4.0, 2.0)
_LEAST_BADGE_GAP = 17
_RAISE = 12
"""How far an operand index is drawn above the end of its edge, to leave room for that of a chip."""


class Highlights(NamedTuple):
    """The ids of the nodes to highlight."""

    selected: Set[int] = frozenset()
    related: Set[int] = frozenset()
    """The operands and users of what is selected."""
    captured: Set[int] = frozenset()
    """What a selected region or group takes from outside."""
    hits: Set[int] = frozenset()
    group: tuple[int, ...] = ()


def highlight_shapes(
    placed: PlacedBand, module: Module, highlights: Highlights, theme: Theme, side: Side, detail: Detail
) -> list[Shape]:
    scene, colour = placed.band.scene, theme.selection.line
    nodes = [node for node in scene.nodes if shows(side, node.side)]
    chosen = {node.key for node in nodes if not highlights.selected.isdisjoint(node.members)} | set(highlights.selected)
    edges = [edge for edge in edges_of(placed, side) if edge.source in chosen or edge.target in chosen]
    thick = {Detail.FULL: 1, Detail.TITLES: 2, Detail.BOXES: 8}[detail]
    shapes: list[Shape] = []
    if nodes and "line" in nodes[0].classes:
        shapes += line_highlights(nodes, module, highlights.selected, highlights.hits, theme, detail)
        nodes = []
    for frame in scene.frames:
        is_chosen = (
            frame.members == highlights.group if "group" in frame.classes else chosen.intersection(frame.members)
        )
        if frame.members and is_chosen and shows(side, frame.side):
            shapes.append(_ring(frame.box, 0, colour, 1.4 * thick))
    for edge in edges:
        stroke = stroke_of(edge.classes, theme)
        marked = Stroke(
            colour if stroke.colour == theme.edge else stroke.colour, stroke.width + 0.9 * thick, stroke.dash
        )
        shapes += edge_shapes(edge, theme, detail, marked)
    numbers = _operand_numbers(edges, module, theme) if detail is Detail.FULL else []
    for node in nodes:
        unlit = len(shapes)
        if not highlights.hits.isdisjoint(node.members):
            shapes.append(_ring(node.box, 6 if node.key in chosen else 3, theme.hit.line, 3 * thick))
        if node.key in chosen:
            shapes.append(_ring(node.box, 2.5, colour, 2.4 * thick))
        elif not highlights.captured.isdisjoint(node.members):
            shapes.append(_ring(node.box, 3, theme.group.line, 2.2 * thick, _CAPTURE_DASH))
        elif not highlights.related.isdisjoint(node.members):
            shapes.append(_ring(node.box, 1, colour, 1.2 * thick))
        if len(shapes) > unlit:
            shapes += node_shapes(node, theme, side, detail)  # its badges and hanging chips belong over the rings
        if detail is Detail.FULL:
            shapes += _chip_highlights(node, module, node.key in chosen, highlights, theme, side)
    return shapes + numbers


def _chip_highlights(
    node: SceneNode, module: Module, is_chosen: bool, highlights: Highlights, theme: Theme, side: Side
) -> list[Shape]:
    shapes: list[Shape] = []
    for chip in node.chips:
        if not chip.targets or chip.kind == "fold" or not shows(side, chip.side):
            continue
        box, leads_there = chip_box(node, chip), not highlights.selected.isdisjoint(chip.targets)
        if leads_there or is_chosen:
            shapes.append(_ring(box, 0, theme.selection.line, 1.6 if leads_there else 0.8))
            if chip.index is not None and chip.index >= 0:
                # Over the first row there is room. Lower down, the corner is all that is free.
                x, y = (box.left + 5, box.top - 6) if chip.y < CHIP_ROW else (box.left - 1, box.top - 1)
                label = operand_label(module.op(node.key), chip.index)
                shapes += badge(x, y, label, theme.selection.line, theme, small=True)
        elif chip.kind == "leaf" and not highlights.hits.isdisjoint(chip.targets):
            shapes.append(_ring(box, 1, theme.hit.line, 2))
        if not highlights.captured.isdisjoint(chip.targets):
            shapes.append(_ring(box, 0.5, theme.group.line, 1.8, _CAPTURE_DASH))
    return shapes


def _operand_numbers(edges: Iterable[Edge], module: Module, theme: Theme) -> list[Shape]:
    """The operand indexes at the ends of edges, staggered where they would overlap."""
    shapes: list[Shape] = []
    last = (float("-inf"), 0.0)
    for edge in sorted(edges, key=lambda edge: edge.points[-1][::-1]):
        if text := ",".join(operand_label(module.op(edge.target), index) for index in edge.indexes if index >= 0):
            x, y = edge.points[-1]
            y -= _RAISE + 13 * (last[1] == y - _RAISE and x - last[0] < _LEAST_BADGE_GAP)
            shapes += badge(x, y, text, theme.selection.line, theme, small=True)
            last = x, y
    return shapes


def _ring(box: Box, gap: float, colour: str, width: float, dash: tuple[float, ...] = ()) -> Rect:
    box = box.expanded(gap)
    return Rect(box.left, box.top, box.width, box.height, 7 + gap, None, colour, width, dash)
