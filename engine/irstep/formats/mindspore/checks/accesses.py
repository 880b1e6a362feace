"""Which variables each MindSpore op reads and writes."""

import re
from typing import NamedTuple

from irstep.formats.mindspore.text.headers import bare_name
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Block, Kind, Module, Operation, Value

_REF_KEY = re.compile(r"<Ref\[.*?, ref_key=:?(?!ValueAny|AnyValue)([^,>\s]+)")
_SAME_STORAGE = frozenset({"Depend", "Load", "Assign", "AssignAdd", "AssignSub"})
_HOLDS_GRAPHS = frozenset({"Partial", "Switch", "switch", "switch_layer", "MakeTuple", "make_tuple", "Depend"})
_WRITTEN_OPERANDS = {
    **dict.fromkeys(("ApplyMomentum", "ApplyAdagrad", "ApplyAdagradV2", "ApplyKerasMomentum"), (0, 1)),
    **dict.fromkeys(("Adam", "AdamWeightDecay", "ApplyAdaMax", "ApplyAdadelta", "ApplyFtrl", "Lamb"), (0, 1, 2)),
    **dict.fromkeys(("ApplyRMSProp", "AdamW", "FusedSparseAdam", "FusedSparseLazyAdam"), (0, 1, 2)),
    **dict.fromkeys(("BatchNorm", "BatchNormExt", "InstanceNorm", "SyncBatchNorm"), (3, 4)),
    "SGD": (0, 3, 5),
}
"""Any other writer is taken to write its first operand."""
_DEEPEST_CALLER = 8
_MOST_GRAPH_HOLDERS = 1_000


class Variable(NamedTuple):
    """A piece of storage that ops read and write."""

    name: str
    local: int = 0
    """The id of the value that identifies the storage; 0 if its name does so across graphs and dumps."""

    @property
    def is_global(self) -> bool:
        return not self.local


OUTPUT = Variable("")
"""What a print writes."""


class VariableAccesses(NamedTuple):
    """The variables that an op reads, and those that it writes."""

    reads: frozenset[Variable]
    writes: frozenset[Variable]
    through_call: bool = False
    """They are those of the graphs that the op may call."""

    def verb(self, storage: Variable) -> str:
        if storage == OUTPUT:
            return "prints"
        return f"{'writes' if storage in self.writes else 'reads'} {storage.name}"


class AccessFinder:
    """Finds the variables that each op accesses, itself or through the graphs that it calls."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._aliases: dict[Block, dict[Value, Variable]] = {}
        self._own: dict[Operation, tuple[list[VariableAccesses], list[Operation]]] = {}
        self._whole: dict[Operation, list[VariableAccesses]] = {}

    def accesses(self, op: Operation) -> VariableAccesses | None:
        if callee := callee_of(op):
            return self._of_call(op, callee)
        # Before the compiler has added monads, nothing in the graph orders effects.
        if len(op.operands) < 2 - (op.name == "Print") or not self._module.format.is_effect(op.operands[-1]):
            return None
        meaning = op.meaning
        if not (meaning.reads or meaning.io):
            return None
        written = _WRITTEN_OPERANDS.get(op.name, (0,)) if meaning.writes else ()
        reads, writes = set(), {OUTPUT} if meaning.io else set()
        for index, value in enumerate(op.operands[:-1]):
            if index in written and value.kind is not Kind.LITERAL:
                writes.add(self._storage(value))
            elif meaning.reads and (op.name == "Load" or (value.type or "").startswith("<Ref")):
                reads.add(self._storage(value))
        return VariableAccesses(frozenset(reads - writes), frozenset(writes)) if reads or writes else None

    def _storage(self, value: Value, depth: int = 0) -> Variable:
        while True:
            op, key = value.op, _REF_KEY.match(value.type or "")
            if key and not key[1].startswith("0x"):  # an address names a temporary
                return Variable(key[1])
            if op is None or op.name not in _SAME_STORAGE or not op.operands or _points_back(op):
                break
            value = op.operands[0]
        block = value.owner
        if not isinstance(block, Block):
            return Variable(value.name, value.id)
        if block.parent is self._module.format.entry(self._module):
            return Variable(bare_name(value.name))
        if block not in self._aliases and depth < _DEEPEST_CALLER:
            self._aliases[block] = {}
            self._aliases[block] = self._bind_parameters(block, depth)
        return self._aliases.get(block, {}).get(value) or Variable(value.name, value.id)

    def _bind_parameters(self, block: Block, depth: int) -> dict[Value, Variable]:
        """The variable behind each parameter.

        A parameter is what all callers give it. Two that one caller gives the same variable are one storage.
        """
        assert block.parent is not None
        symbol, parameters = block.parent.result, block.arguments
        calls = [_arguments(user, symbol) for user in symbol.users]
        given = [[self._storage(value, depth + 1) for value in call[: len(parameters)]] for call in calls]
        bound: dict[Value, Variable] = {}
        for index, parameter in enumerate(parameters):
            choices = {call[index] if index < len(call) else None for call in given}
            bound[parameter] = (len(choices) == 1 and choices.pop()) or Variable(parameter.name, parameter.id)
        for call in given:
            first: dict[Variable, Value] = {}
            for parameter, storage in zip(parameters, call, strict=False):
                bound[parameter] = bound[first.setdefault(storage, parameter)]
        return bound

    def _of_call(self, op: Operation, callee: Value) -> VariableAccesses | None:
        """What the callees do to variables that the caller can name."""
        reads: set[Variable] = set()
        writes: set[Variable] = set()
        for graph in graphs_in(callee):
            passed = zip(graph.blocks[0].arguments, op.operands if callee.owner is graph else (), strict=False)
            outside = {self._storage(parameter): self._storage(value) for parameter, value in passed}
            for accesses in self._inside(graph):
                for found, storages in ((reads, accesses.reads), (writes, accesses.writes)):
                    found.update(s if s.is_global else outside[s] for s in storages if s.is_global or s in outside)
        return VariableAccesses(frozenset(reads - writes), frozenset(writes), True) if reads or writes else None

    def _inside(self, graph: Operation) -> list[VariableAccesses]:
        """The accesses of a graph and of all that it calls."""
        if graph not in self._whole:
            queue, seen = [graph], {graph}
            found: dict[VariableAccesses, None] = {}
            for inner in queue:
                own, callees = (self._whole[inner], []) if inner in self._whole else self._scan(inner)
                found.update(dict.fromkeys(own))
                queue += [callee for callee in callees if callee not in seen]
                seen.update(callees)
            self._whole[graph] = list(found)
        return self._whole[graph]

    def _scan(self, graph: Operation) -> tuple[list[VariableAccesses], list[Operation]]:
        if graph not in self._own:
            ops = list(graph.blocks[0])
            own = [accesses for op in ops if not callee_of(op) and (accesses := self.accesses(op))]
            callees = (inner for callee in filter(None, map(callee_of, ops)) for inner in graphs_in(callee))
            self._own[graph] = own, list(dict.fromkeys(callees))
        return self._own[graph]


def _points_back(op: Operation) -> bool:
    """Whether the first operand is defined after the op, as it is somewhere on every cycle."""
    source = op.operands[0].op
    return source is not None and source.block is op.block and source.position() >= op.position()


def _arguments(user: Operation, symbol: Value) -> list[Value]:
    """The leading arguments that a mention gives a graph."""
    if callee_of(user) is symbol:
        return user.operands
    return user.operands[1:] if user.name == "Partial" and user.operands[:1] == [symbol] else []


def graphs_in(callee: Value) -> list[Operation]:
    """The graphs that a call of the value may run."""
    graphs, queue = [], [callee]
    for value in queue:
        owner = value.owner
        if value.kind is Kind.SYMBOL and isinstance(owner, Operation):
            graphs.append(owner)
        elif value.op is not None and value.op.name in _HOLDS_GRAPHS and len(queue) < _MOST_GRAPH_HOLDERS:
            queue += value.op.operands[:1] if value.op.name in ("Partial", "Depend") else value.op.operands
        elif value.kind is Kind.LITERAL:
            queue += value.candidates
    return graphs
