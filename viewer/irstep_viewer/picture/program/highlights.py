"""Lights the selected lines of a program, the lines that define their operands, and those that use their results."""

from collections.abc import Iterable, Set

from irstep.ir import Block, Module, Operation, Value
from irstep.ir import Node as IrNode
from irstep_viewer.picture.draw import chip_shapes, tone_of
from irstep_viewer.picture.program.draw import ground_shapes, name_boxes, text_shapes
from irstep_viewer.picture.scene import Node
from irstep_viewer.picture.shapes import Detail, Rect, Shape
from irstep_viewer.picture.theme import Theme


def line_highlights(
    lines: Iterable[Node], module: Module, selected: Set[int], hits: Set[int], theme: Theme, detail: Detail
) -> list[Shape]:
    chosen = [module.nodes[id] for id in selected if id < len(module.nodes)]
    operands = {value for node in chosen if isinstance(node, Operation) for value in node.operands}
    results = {value for node in chosen for value in _defined_by(node)}
    shapes: list[Shape] = []
    rings: list[Shape] = []
    thick = 1 if detail is Detail.FULL else 4
    for line in lines:
        subject, is_chosen = module.nodes[line.key], not selected.isdisjoint(line.members)
        used = subject.operands if isinstance(subject, Operation) else ()
        sources = operands if is_chosen else operands.intersection(_defined_by(subject))
        sinks = results if is_chosen else results.intersection(used)
        if is_chosen or sources or sinks:
            tone = tone_of(line.classes, theme)
            is_quiet = tone is theme.plain or tone is theme.frame
            quiet = theme.selection.fill if is_chosen or detail is not Detail.FULL else theme.frame.fill
            shapes += ground_shapes(line, quiet if is_quiet else tone.fill)
            if detail is Detail.FULL:
                shapes += name_boxes(line, _names(sources, module), theme.far.line)
                shapes += name_boxes(line, _names(sinks, module), theme.hit.fill)
                shapes += text_shapes(line, theme) + chip_shapes(line, theme, "both", tone.fill)
        if not hits.isdisjoint(line.members):
            rings.append(Rect(line.x - 2, line.y, line.width + 4, line.height, 4, None, theme.hit.line, 2 * thick))
        if is_chosen:
            rings.append(Rect(line.x, line.y, line.width, line.height, 4, None, theme.selection.line, 1.8 * thick))
    return shapes + rings


def _defined_by(node: IrNode) -> list[Value]:
    """The values that a node's line defines. The header of a function or a loop defines its first block's arguments."""
    if isinstance(node, Operation):
        entry = node.regions[0].blocks[:1] if node.regions else ()
        return [*node.results, *(argument for block in entry for argument in block.arguments)]
    return list(node.arguments) if isinstance(node, Block) else [node] if isinstance(node, Value) else []


def _names(values: Iterable[Value], module: Module) -> set[str]:
    """Every spelling of the values in a line. One of several results is defined under the name that they share."""
    labels = {value.label for value in values}
    return {name for label in labels for name in (label, label.partition("#")[0], module.format.short_leaf(label))}
