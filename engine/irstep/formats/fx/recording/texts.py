"""Makes the text of a recorded graph at each point of its log."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import attrgetter

from irstep.formats.fx.recording.events import Kept, Node, Nodes


class GraphTexts:
    """The states of one graph. They are kept as their differences, and are cheapest to ask for in order."""

    def __init__(self) -> None:
        self.late_types: dict[tuple[str, str], str] = {}
        self._changes: list[Nodes] = []
        self._sizes: list[int] = []
        self._made = 0
        self._nodes: list[Node] = []
        self._last: tuple[int, str] = (-1, "")

    def add(self, nodes: Nodes) -> int:
        """Add a state, and return its number."""
        self._changes.append(nodes)
        self._sizes.append(sum(piece.stop - piece.start if isinstance(piece, Kept) else 1 for piece in nodes))
        return len(self._changes) - 1

    def only_reorders(self, earlier: int, later: int) -> bool:
        """Whether the later state has just the same nodes."""
        pieces = (piece for nodes in self._changes[earlier + 1 : later + 1] for piece in nodes)
        return self._sizes[earlier] == self._sizes[later] and all(isinstance(piece, Kept) for piece in pieces)

    def text(self, state: int, remarks: Mapping[str, str] | None = None) -> str:
        """The graph as `print_readable` gives it. `remarks` are put at the ends of lines, by reference."""
        if remarks:
            return self._print(state, remarks)
        if self._last[0] != state:
            self._last = state, self._print(state, {})
        return self._last[1]

    def _print(self, state: int, remarks: Mapping[str, str]) -> str:
        if state + 1 < self._made:
            self._made, self._nodes = 0, []
        for pieces in self._changes[self._made : state + 1]:
            earlier, self._nodes = self._nodes, []
            for piece in pieces:
                self._nodes += earlier[piece.start : piece.stop] if isinstance(piece, Kept) else [piece]
        self._made = state + 1
        graphs = groupby(self._nodes, attrgetter("path"))
        return "\n".join("".join(self._graph(path, list(nodes), remarks)) for path, nodes in graphs)

    def _graph(self, path: str, nodes: list[Node], remarks: Mapping[str, str]) -> Iterable[str]:
        outer = "    " * (path.count(".") + 1) if path else ""
        indent, comment = f"{outer}        ", ""
        inputs = [self._declared(node) for node in nodes if node.op == "placeholder"]
        yield f"{outer}class {path.rpartition('.')[2] or 'GraphModule'}(torch.nn.Module):\n"
        yield f"{outer}    def forward({', '.join(['self', *inputs])}):\n"
        for node in nodes:
            if node.op == "output":
                yield f"{indent}return {node.code}\n"
            elif node.op != "placeholder":
                if node.comment != comment:
                    yield "\n" * bool(comment) + f"{indent}{node.comment}\n"
                    comment = node.comment
                remark = remarks.get(reference(path, node.name), "") if remarks else ""
                yield f"{indent}{self._declared(node)} = {node.code}{remark}\n"

    def _declared(self, node: Node) -> str:
        type = node.type or self.late_types.get((node.path, node.name))
        return f'{node.name}: "{type}"' if type else node.name


def reference(path: str, name: str) -> str:
    """How the log refers to a node."""
    return f"{path}:{name}" if path else name
