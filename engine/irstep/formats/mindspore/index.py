"""Look-ups by name. They only remember where to look: each answer is checked against the nodes as they are now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

from irstep.formats.mindspore.headers import ENTRY, split_parameter
from irstep.formats.mindspore.syntax import debug_name
from irstep.ir import Kind, Module, Operation, Value


class _Index:
    def __init__(self) -> None:
        self.entry = 0
        self.scanned = 0
        self.namesakes: dict[tuple[int, str | None], list[int]] = defaultdict(list)
        self.by_operator: dict[str, list[int]] = defaultdict(list)
        self.last_parameter = 0


_INDEXES: WeakKeyDictionary[Module, _Index] = WeakKeyDictionary()


def entry_graph(module: Module) -> Operation:
    """The graph that the preamble names, or else the first."""
    index, named = _index(module), ENTRY.search(module.root.text)
    first = module.body.first or module.root
    if named is None:
        return first
    last = next((graph for graph in _live(module, [index.entry]) if graph.block is module.body), first)
    if last.label != "@" + named[1]:
        last = next((graph for graph in module.body if graph.label == "@" + named[1]), last)
    index.entry = last.id
    return last


def has_namesake(op: Operation) -> bool:
    """Whether another live call of its graph has the same debug name."""
    name = debug_name(op.text)
    assert op.block is not None
    others = _live(op.module, _scanned(op.module).namesakes.get((op.block.id, name), ()))
    return any(other is not op and other.block is op.block and debug_name(other.text) == name for other in others)


def any_call_of(module: Module, operator: str) -> Operation | None:
    calls = _live(module, _scanned(module).by_operator.get(operator, ()))
    return next((op for op in calls if op.name == operator), None)


def unused_parameter_number(module: Module) -> int:
    """No parameter has this number, or a higher one."""
    return _scanned(module).last_parameter + 1


def _live(module: Module, ids: Iterable[int]) -> Iterator[Operation]:
    nodes = (module.nodes[id] for id in ids if id < len(module.nodes))
    return (node for node in nodes if isinstance(node, Operation) and node.alive)


def _index(module: Module) -> _Index:
    return _INDEXES.get(module) or _INDEXES.setdefault(module, _Index())


def _scanned(module: Module) -> _Index:
    index = _index(module)
    for node in module.nodes[index.scanned :]:
        if isinstance(node, Operation) and node.block is not None:
            index.namesakes[node.block.id, debug_name(node.text)].append(node.id)
            index.by_operator[node.name].append(node.id)
        elif isinstance(node, Value) and node.kind is Kind.ARGUMENT:
            number, _ = split_parameter(node.name) or ("", "")
            index.last_parameter = max(index.last_parameter, int(number[:18] or 0))
    index.scanned = len(module.nodes)
    return index
