"""Makes the text of a recorded graph at each point of its log."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import attrgetter

from irstep.formats.fx.recording.hooks.printing import traced_sizes_comment
from irstep.formats.fx.reports.events import Kept, LoggedNode, Nodes
from irstep.formats.fx.text.syntax import INHERITED

_BODY = " " * 8


class GraphTexts:
    """The states of one graph. They are kept as their differences, and are cheapest to ask for in order."""

    def __init__(self, sizes: dict[str, int]) -> None:
        self._trailer = traced_sizes_comment(sizes)
        self.late_types: dict[tuple[str, str], str] = {}
        self._changes: list[Nodes] = []
        self._sizes: list[int] = []
        self._made = 0
        self._nodes: list[LoggedNode] = []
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

    def nodes(self, state: int) -> list[LoggedNode]:
        if state + 1 < self._made:
            self._made, self._nodes = 0, []
        for pieces in self._changes[self._made : state + 1]:
            earlier, self._nodes = self._nodes, []
            for piece in pieces:
                self._nodes += earlier[piece.start : piece.stop] if isinstance(piece, Kept) else [piece]
        self._made = state + 1
        return self._nodes

    def difference(self, state: int, earlier: list[LoggedNode]) -> tuple[list[LoggedNode], list[LoggedNode]]:
        """The nodes of the state before, which are `earlier`, that this one lacks; and its new nodes."""
        pieces, gone, done = self._changes[state], [], 0
        for start, stop in sorted((piece.start, piece.stop) for piece in pieces if isinstance(piece, Kept)):
            gone += earlier[done:start]
            done = stop
        return gone + earlier[done:], [piece for piece in pieces if isinstance(piece, LoggedNode)]

    def type_of(self, node: LoggedNode) -> str:
        return node.type or self.late_types.get((node.path, node.name), "")

    def statement(self, node: LoggedNode) -> str:
        """The text of an op for the node, which has its source comment as a copy."""
        indent = _class_indent(node.path) + _BODY
        comment = f"{indent}{INHERITED}{node.comment[1:]}\n" if node.comment else ""
        return f"{comment}{indent}{self._code(node)}\n"

    def _print(self, state: int, remarks: Mapping[str, str]) -> str:
        graphs = groupby(self.nodes(state), attrgetter("path"))
        return "\n".join("".join(self._graph(path, list(nodes), remarks)) for path, nodes in graphs) + self._trailer

    def _graph(self, path: str, nodes: list[LoggedNode], remarks: Mapping[str, str]) -> Iterable[str]:
        outer = _class_indent(path)
        indent, comment = outer + _BODY, ""
        inputs = [self._declared(node) for node in nodes if node.op == "placeholder"]
        yield f"{outer}class {path.rpartition('.')[2] or 'GraphModule'}(torch.nn.Module):\n"
        yield f"{outer}    def forward({', '.join(['self', *inputs])}):\n"
        for node in nodes:
            if node.op != "placeholder":
                if node.comment not in (comment, ""):
                    yield "\n" * bool(comment) + f"{indent}{node.comment}\n"
                    comment = node.comment
                remark = remarks.get(reference(path, node.name), "") if remarks else ""
                yield f"{indent}{self._code(node)}{remark}\n"

    def _code(self, node: LoggedNode) -> str:
        return f"return {node.code}" if node.op == "output" else f"{self._declared(node)} = {node.code}"

    def _declared(self, node: LoggedNode) -> str:
        type = self.type_of(node)
        return f'{node.name}: "{type}"' if type else node.name


def _class_indent(path: str) -> str:
    return "    " * (path.count(".") + 1) if path else ""


def reference(path: str, name: str) -> str:
    """How the log refers to a node."""
    return f"{path}:{name}" if path else name
