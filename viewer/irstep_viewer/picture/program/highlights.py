"""Highlights the selected lines of a program, the definitions of their operands, and the uses of their results."""

from collections.abc import Mapping, Sequence, Set

from irstep.ir import Module, Operation, Value
from irstep_viewer.picture.draw import chip_shapes, tone_of
from irstep_viewer.picture.program.draw import background_shapes, name_boxes, text_shapes
from irstep_viewer.picture.program.lines import defined_by
from irstep_viewer.picture.scene import SceneNode
from irstep_viewer.picture.shapes import Detail, Rect, Shape
from irstep_viewer.picture.theme import Theme


def line_highlights(
    lines: Sequence[SceneNode], module: Module, selected: Set[int], hits: Set[int], theme: Theme, detail: Detail
) -> list[Shape]:
    operands, results = _values_of(selected, lines, module)
    shapes: list[Shape] = []
    rings: list[Shape] = []
    thick = 1 if detail is Detail.FULL else 4
    for line in lines:
        is_chosen = not selected.isdisjoint(line.members)
        sources = _names(operands, line.uses if is_chosen else line.defines, module)
        sinks = _names(results, line.defines if is_chosen else line.uses, module)
        if is_chosen or sources or sinks:
            tone = tone_of(line.classes, theme)
            is_quiet = tone is theme.plain or tone is theme.frame
            quiet = theme.selection.fill if is_chosen or detail is not Detail.FULL else theme.frame.fill
            shapes += background_shapes(line, quiet if is_quiet else tone.fill)
            if detail is Detail.FULL:
                shapes += name_boxes(line, sources, theme.far.line)
                shapes += name_boxes(line, sinks, theme.hit.fill)
                shapes += text_shapes(line, theme) + chip_shapes(line, theme, "both", tone.fill)
        if not hits.isdisjoint(line.members):
            rings.append(Rect(line.x - 2, line.y, line.width + 4, line.height, 4, None, theme.hit.line, 2 * thick))
        if is_chosen:
            rings.append(Rect(line.x, line.y, line.width, line.height, 4, None, theme.selection.line, 1.8 * thick))
    return shapes + rings


def value_boxes(line: SceneNode, labels: Mapping[int, str], module: Module) -> list[tuple[int, Rect]]:
    """Each place where a line names one of the values in `labels`, with the value's id."""
    return [(id, box) for id in labels for box in name_boxes(line, _names({id}, {id: labels[id]}, module), "")]


def _values_of(selected: Set[int], lines: Sequence[SceneNode], module: Module) -> tuple[set[int], set[int]]:
    """The ids of the values that the selection uses, and of those that it defines.

    A line knows them for its own side of the step, so the IR is asked only about a node in another band.
    """
    operands, results = set[int](), set[int]()
    own = {line.key: line for line in lines if line.key in selected and line.op}
    for id in selected:
        if id in own:
            operands.update(own[id].uses)
            results.update(own[id].defines)
        elif id < len(module.nodes):
            node = module.nodes[id]
            operands.update(value.id for value in (node.operands if isinstance(node, Operation) else ()))
            results.update(value.id for value in ([node] if isinstance(node, Value) else defined_by(node)))
    return operands, results


def _names(wanted: Set[int], labels: Mapping[int, str], module: Module) -> set[str]:
    """Every spelling of the wanted values in a line. One of several results is defined under their shared name."""
    found = (label for id, label in labels.items() if id in wanted)
    return {name for label in found for name in (label, label.partition("#")[0], module.format.short_leaf(label))}
