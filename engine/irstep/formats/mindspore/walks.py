"""The orders in which MindSpore goes through the calls that its entry graph's result needs."""

from collections import deque
from collections.abc import Iterator, Sequence

from irstep.formats.mindspore.index import entry_graph
from irstep.ir import Kind, Module, Operation, Value

_RESULT, _SYMBOL = Kind.RESULT, Kind.SYMBOL  # looking a member up in an enum is slow


def return_of(graph: Operation) -> Operation | None:
    return graph.regions[0].blocks[0].last


def callee_of(op: Operation) -> Value | None:
    return op.links[0] if op.links and op.name in ("call", "call_indirect") else None


def producers(values: Sequence[Value]) -> list[Operation]:
    """The call behind each value. A graph leads to its Return, and an ambiguous reference to all its candidates."""
    found: list[Operation] = []
    for value in values:
        if value.kind is _RESULT:
            found.append(value.owner)  # type: ignore[arg-type]
        elif value.candidates:
            found += producers(value.candidates)
        elif value.kind is _SYMBOL and isinstance(value.owner, Operation) and (last := return_of(value.owner)):
            found.append(last)
    return found


def sources(op: Operation) -> list[Operation]:
    """The op's inputs, with the callee first."""
    return producers([*op.links, *op.operands] if op.links else op.operands)


def operands_first(module: Module) -> list[Operation]:
    """Each call after its operands, left to right, unless the call asks for right to left."""
    order: list[Operation] = []
    entered: dict[Operation, bool] = {}
    pending = _start(module)
    while pending:
        op = pending.pop()
        unlisted = entered.get(op)
        if unlisted is None:
            entered[op] = True
            pending.append(op)
            reverse = op.name == "Depend" and "topo_sort_rhs_first" in op.text
            needed = sources(op)
            pending += [source for source in (needed if reverse else needed[::-1]) if source not in entered]
        elif unlisted:
            entered[op] = False
            order.append(op)
    return order


def results_first(module: Module) -> list[Operation]:
    """Each call before its operands, last to first."""
    order: dict[Operation, None] = {}
    pending = _start(module)
    while pending:
        op = pending.pop()
        if op not in order:
            order[op] = None
            pending += sources(op) if op.links else producers(op.operands)
    return list(order)


class BreadthFirst:
    """Walks outwards from the entry's Return, and follows the graph as it changes."""

    def __init__(self, module: Module) -> None:
        self._pending = deque(_start(module))
        self._seen: set[Operation] = set()

    def __iter__(self) -> Iterator[Operation]:
        while self._pending:
            op = self._pending.popleft()
            if op.alive and op not in self._seen:
                self._seen.add(op)
                yield op
                if op.alive:
                    self._pending += sources(op)

    def revisit(self, replacement: Value, users: Sequence[Operation]) -> None:
        self._pending += producers([replacement])
        self._pending += users
        self._seen.difference_update(users)


def _start(module: Module) -> list[Operation]:
    return producers(entry_graph(module).results)
