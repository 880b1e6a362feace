"""Look-ups by name in a MindSpore module, each without a walk over its nodes."""

from collections import defaultdict

from irstep.formats.mindspore.text.headers import ENTRY, split_parameter
from irstep.formats.mindspore.text.syntax import debug_name
from irstep.ir import Analysis, Block, Kind, Module, Node, NodeIndex, Notice, Operation, Value


class _EntryGraphCache(Analysis):
    """Where the entry graph was last found."""

    depends_on = ("discarded",)
    graph: Operation | None = None


class _CallsByName(NodeIndex):
    """The calls by name. It lists candidates, alive or not, so each answer is checked against the op as it is now."""

    depends_on = ("text", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.by_debug_name: dict[tuple[Block, str | None], dict[Operation, None]] = defaultdict(dict)
        self.by_operator: dict[str, dict[Operation, None]] = defaultdict(dict)
        self.last_parameter = 0

    def add(self, nodes: list[Node]) -> None:
        for node in nodes:
            if isinstance(node, Operation) and node.block is not None:
                self.by_debug_name[node.block, debug_name(node.text)][node] = None
                self.by_operator[node.name][node] = None
            elif isinstance(node, Value) and node.kind is Kind.ARGUMENT:
                number, _ = split_parameter(node.name) or ("", "")
                self.last_parameter = max(self.last_parameter, int(number[:18] or 0))

    def update(self, notice: Notice, node: Node) -> None:
        if notice == "discarded":
            super().update(notice, node)
        elif node.id < self._indexed:
            self.add([node])


def entry_graph(module: Module) -> Operation:
    """The graph that the preamble names, or else the first."""
    named, first = ENTRY.search(module.root.text), module.body.first or module.root
    if named is None:
        return first
    entry, label = _EntryGraphCache.of(module), "@" + named[1]
    graph = entry.graph if entry.graph and entry.graph.alive and entry.graph.block is module.body else first
    if graph.label != label:
        graph = next((other for other in module.body if other.label == label), graph)
    entry.graph = graph
    return graph


def shares_debug_name(op: Operation) -> bool:
    """Whether another live call of the op's graph has the same debug name."""
    name = debug_name(op.text)
    assert op.block is not None
    others = _CallsByName.of(op.module).by_debug_name.get((op.block, name), ())
    return any(
        other is not op and other.alive and other.block is op.block and debug_name(other.text) == name
        for other in others
    )


def any_call_of(module: Module, operator: str) -> Operation | None:
    """A live call of the operator, if there is one."""
    calls = _CallsByName.of(module).by_operator.get(operator, ())
    return next((op for op in calls if op.alive and op.name == operator), None)


def unused_parameter_number(module: Module) -> int:
    """A number higher than that of any parameter."""
    return _CallsByName.of(module).last_parameter + 1
