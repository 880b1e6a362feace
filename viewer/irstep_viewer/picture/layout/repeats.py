"""Gives a graph the layout of an earlier one of the same form. A model repeats its layers, and so do its bands."""

from collections.abc import Hashable

from irstep_viewer.picture.layout.rows import ViewGraph
from irstep_viewer.picture.metrics import departure_range
from irstep_viewer.picture.scene import Scene


def form_of(graph: ViewGraph) -> Hashable:
    """All that `LayoutJob` reads of a graph, without its ids. None if it has frames, whose layouts are not reused."""
    if graph.frames:
        return None
    numbers = {node.key: number for number, node in enumerate(graph.nodes)}
    nodes = [
        (graph.rows[node.key], node.width, node.height, node.badge, node.hop, departure_range(node))
        for node in graph.nodes
    ]
    # Edges from one node of the band above share a lane, so such nodes are numbered too.
    edges = [
        (numbers.setdefault(edge.source, len(numbers)), numbers.get(edge.target, -1), edge.classes, edge.label)
        for edge in graph.edges
    ]
    below = [(numbers[upper], numbers[lower]) for upper, lower in graph.below]
    return tuple(nodes), tuple(edges), tuple(below), graph.least_gap, graph.room


def placed_like(graph: ViewGraph, earlier: Scene) -> Scene:
    """The scene of a graph, given that of one with the same form. That scene must not have been moved."""
    for node, model in zip(graph.nodes, earlier.nodes, strict=True):
        node.x, node.y = model.x, model.y
    for edge, route in zip(graph.edges, earlier.edges, strict=True):
        edge.classes, edge.points = route.classes, route.points
    return Scene(graph.nodes, graph.edges, box=earlier.box)
