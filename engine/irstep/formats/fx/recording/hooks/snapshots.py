"""Finds how a graph and its subgraphs have changed. Only new and changed nodes are printed, which keeps this cheap."""

from __future__ import annotations

from itertools import chain
from operator import attrgetter, is_
from typing import Any, NamedTuple

from . import printing

_definition = attrgetter("_args", "_kwargs", "target", "name")
"""FX makes new containers whenever it changes a node's arguments, so these are compared by identity."""


class _PrintedNode(NamedTuple):
    definition: tuple[Any, ...]
    value: Any
    line: tuple[str, ...]
    """The fields of `reports.events.LoggedNode`."""


class Snapshots:
    """The last printed state of a graph's nodes, with which the next one is compared."""

    def __init__(self, whole_constants: bool) -> None:
        self.paths: dict[Any, str] = {}
        """The path of each `Graph` from the module, which is empty for its own."""
        self.late_types: list[tuple[str, str, str]] = []
        """The path, name and type of nodes that had no type when they were printed."""
        self._whole_constants = whole_constants
        self._printed: dict[Any, _PrintedNode] = {}
        self._types: dict[tuple[str, str], tuple[str, str]] = {}
        """By path and name: the type in the node's line, and its last known type."""
        self._places: dict[tuple[str, ...], int] = {}
        self._definitions: list[Any] = []

    def has_changed(self) -> bool:
        """Whether any node may differ from the last snapshot. This is much quicker than taking one."""
        now = self._current_definitions()
        return len(now) != len(self._definitions) or not all(map(is_, now, self._definitions))

    def take(self, module: Any) -> list[Any] | None:
        """The nodes as pieces of `reports.events.Nodes`, or None if they are as in the last snapshot."""
        if list(self.paths) == [module.graph] and not self.has_changed() and not self._has_other_values():
            return None
        self.paths, earlier, self._printed = {}, self._printed, {}
        lines: list[tuple[str, ...]] = []
        self._add_graph(module, "", earlier, lines)
        self._definitions = self._current_definitions()
        if lines == list(self._places):
            return None
        pieces: list[Any] = []
        for line in lines:
            place = self._places.get(line)
            if place is None:
                pieces.append(["Node", *line])
            elif pieces and pieces[-1][0] == "Kept" and pieces[-1][2] == place:
                pieces[-1][2] += 1
            else:
                pieces.append(["Kept", place, place + 1])
        self._places = {line: place for place, line in enumerate(lines)}
        return pieces

    def _has_other_values(self) -> bool:
        return any(printing.example_value(node) is not printed.value for node, printed in self._printed.items())

    def release(self) -> None:
        """Let go of the nodes, which would keep their module and its weights alive."""
        self.paths, self._printed, self._definitions = {}, {}, []

    def _current_definitions(self) -> list[Any]:
        return list(chain.from_iterable(map(_definition, chain.from_iterable(graph.nodes for graph in self.paths))))

    def _add_graph(
        self, module: Any, path: str, earlier: dict[Any, _PrintedNode], lines: list[tuple[str, ...]]
    ) -> None:
        self.paths[module.graph] = path
        subgraphs = {}
        for node in _in_order_of_use(module.graph):
            printed = self._printed[node] = self._print(node, module, path, earlier.get(node))
            lines.append(printed.line)
            if node.op in ("get_attr", "call_module"):
                member = printing.member_of(module, node.target)
                if hasattr(getattr(member, "graph", None), "owning_module") and "." not in node.target:
                    subgraphs[node.target] = member
        for name, subgraph in subgraphs.items():
            if subgraph.graph not in self.paths:
                self._add_graph(subgraph, f"{path}.{name}" if path else name, earlier, lines)

    def _print(self, node: Any, module: Any, path: str, known: _PrintedNode | None) -> _PrintedNode:
        definition, value = _definition(node), printing.example_value(node)
        if known and all(map(is_, definition, known.definition)):
            if value is known.value:
                return known
            code, comment = known.line[4:]
        else:
            code, comment = printing.code_of(node, module, self._whole_constants), printing.comment_of(node)
        type = self._type_to_log(path, node.name, printing.type_of(value, with_strides=node.op == "placeholder"))
        return _PrintedNode(definition, value, (path, node.name, node.op, type, code, comment))

    def _type_to_log(self, path: str, name: str, type: str) -> str:
        """The type to log for a node.

        A node that gains or loses its type has not changed, so its line stays as it is.
        """
        logged, known = self._types.get((path, name), (type, type))
        if type and not known:
            self.late_types.append((path, name, type))
        elif type and type != known:
            logged = type
        self._types[path, name] = logged, type or known
        return logged


def _in_order_of_use(graph: Any) -> list[Any]:
    """The nodes, each after its inputs. Within a pass, a node may lie before them until the graph is sorted."""
    ordered: dict[Any, None] = {}
    for node in graph.nodes:
        if node._input_nodes.keys() <= ordered.keys():
            ordered[node] = None
            continue
        pending, entered = [node], {node}
        while pending:
            inputs = pending[-1]._input_nodes
            missing = next((one for one in inputs if not (one in ordered or one in entered or one._erased)), None)
            if missing is None:
                ordered[pending.pop()] = None
            else:
                pending.append(missing)
                entered.add(missing)
    return list(ordered)
