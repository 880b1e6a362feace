"""The log of one graph: a file with a JSON object on each line. `reports/events.py` describes them."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from .printing import size_hints
from .snapshots import Snapshots

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from pathlib import Path

SUFFIX = ".fx.jsonl"
_LONGEST_ERROR = 2000


class GraphLog:
    """Writes the events of one graph to its file."""

    def __init__(self, folder: Path, name: str, kind: str, compilation: str, module: Any, numbers: bool) -> None:
        self.name, self.kind, self.compilation = name, kind, compilation
        self.module = module
        self.phase = ""
        self.snapshots = Snapshots(whole_constants=numbers)
        self.arguments: dict[str, Any] = {}
        """The values that the program gave to placeholders, while the joint graph waits for its tangents."""
        self._depth = 0
        self._has_gap = False
        """Whether a write has failed. The log ends there, since each change builds on the one before."""
        self._misses: dict[tuple[str, str], tuple[int, str, Sequence[str]]] = {}
        self._path = folder / f"{name}{SUFFIX}"
        nodes = self.snapshots.take(module)
        self.inputs = [node.name for node in module.graph.nodes if node.op == "placeholder"]
        folder.mkdir(parents=True, exist_ok=True)
        self.write("Graph", kind=kind, nodes=nodes, sizes=size_hints(module.graph))

    @property
    def is_in_pass(self) -> bool:
        return self._depth > 0

    def has_graph(self, graph: Any) -> bool:
        return graph in self.snapshots.paths or (self.module is not None and graph is self.module.graph)

    def references(self, nodes: Iterable[Any]) -> list[str]:
        """The names of nodes, each after the path of its subgraph if it is in one."""
        paths = self.snapshots.paths
        return [f"{paths[node.graph]}:{node.name}" if paths.get(node.graph) else node.name for node in nodes]

    def write(self, event: str, **fields: Any) -> None:
        """Add an event at once, so that a crash loses nothing."""
        if self._has_gap:
            return
        events = [{"event": event, **fields}]
        if self._misses:
            misses = [[rule, *miss] for (rule, _), miss in self._misses.items()]
            events.insert(0, {"event": "Misses", "misses": misses})
            self._misses = {}
        if self.snapshots.late_types:
            events.append({"event": "Types", "types": self.snapshots.late_types})
            self.snapshots.late_types = []
        self._has_gap = True
        with self._path.open("a", encoding="utf-8") as file:
            file.write("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in events))
        self._has_gap = False

    def catch_up(self) -> None:
        """Log what has changed without a pattern."""
        nodes = self.snapshots.take(self.module)
        if nodes is not None:
            self.write("Change", nodes=nodes)

    def start_pass(self, name: str, graph: Any) -> None:
        """Log the start of a pass. A pass inside another is part of the outer one."""
        self._depth += 1
        self.catch_up()
        if self._depth == 1:
            self.write("Start", name=name, phase=self.phase, target=self.snapshots.paths.get(graph, ""))

    def end_pass(self, error: BaseException | None) -> None:
        self._depth -= 1
        if error is None:
            self.catch_up()
        if self._depth == 0:
            self.write("End", error=f"{type(error).__name__}: {error}"[:_LONGEST_ERROR] if error else "")

    def rewrite(self, rule: str, function: Any, matched: Sequence[Any], nodes: list[Any]) -> None:
        """Log a pattern that changed the graph. `matched` has the root first, and `function` defines the pattern."""
        names = list(dict.fromkeys(self.references(matched)))
        self.write("Applied", rule=rule, source=source_of(function), matched=names, nodes=nodes)

    def miss(self, rule: str, closeness: int, reason: str, nodes: Sequence[Any]) -> None:
        """Log a pattern that did not apply. Of the variants that share a name, only the nearest is kept."""
        names = self.references(nodes)
        known = self._misses.get((rule, names[0]))
        if known is None or known[0] < closeness:
            self._misses[rule, names[0]] = closeness, reason, names


def source_of(function: Any) -> tuple[str, int]:
    """The file and line that define a function, if it has any."""
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else ("", 0)
