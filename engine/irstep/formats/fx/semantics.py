"""What a node does in its graph, and how it uses storage. Any tensor may be a view, and may be overwritten."""

from dataclasses import replace

from irstep.formats.fx.effects import effects_of
from irstep.formats.fx.schemas import base_name
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.syntax import call_of
from irstep.formats.scanning import Regex
from irstep.ir import Kind, Meaning, Module, Node, Operation, Value
from irstep.ir.format import UNKNOWN
from irstep.ir.listeners import NodeIndex
from irstep.ir.semantics import Semantics, StorageUse, all_aliases

FUSED = "fused_"
"""How the name of a graph that `fuse` has made begins."""

_PURE = Meaning(pure=True)
_MODE_SWITCH = Regex(r"\.(?:_?set_[a-z]\w*|_?(?:enter|exit|push|pop)_\w*|\w*_(?:in|de)crement_nesting)\Z")
_TUPLE_MAKERS = frozenset({"chunk", "split", "split_with_sizes", "unbind", "tensor_split", "size", "getattr"})


class _ModeSwitches(NodeIndex):
    """Whether any node switches autocast, gradients or another mode, on which the other nodes' results depend."""

    found = False

    def add(self, nodes: list[Node]) -> None:
        names = {node.name for node in nodes if type(node) is Operation}
        self.found |= any(name.startswith("torch.") and _MODE_SWITCH.search(name) for name in names)


def meaning(op: Operation) -> Meaning:
    name = op.name
    if name == calls.GRAPH:
        return Meaning(function=True, pure=op is not op.module.body.first)
    if name in (calls.OUTPUT, calls.PLACEHOLDER):
        return Meaning(terminator=name == calls.OUTPUT, parameter=name == calls.PLACEHOLDER)
    if name == calls.GET_ATTR:
        return _PURE
    if name == calls.CALL_MODULE:
        return _PURE if _calls_pure_graph(op) else UNKNOWN
    found = effects_of(call_of(op)).meaning
    if found.fusible and (is_scalar(op.result) or _joins_tuples(op)):
        found = _PURE
    elif name == calls.GETITEM and _is_fusible_tuple(op.operands[:1]):
        found = Meaning(pure=True, fusible="elementwise")
    return replace(found, pure=False, reads=True) if found.pure and _ModeSwitches.of(op.module).found else found


def is_scalar(value: Value) -> bool:
    """Whether the value is a symbolic number, such as a size."""
    return value.type is not None and value.type.startswith("Sym(")


def _is_fusible_tuple(values: list[Value]) -> bool:
    """Whether the value is the tuple of a reduction such as `var_mean`, whose items belong in its group."""
    return any(
        value.op and not value.type and effects_of(call_of(value.op)).meaning.fusible == "reduce" for value in values
    )


def _joins_tuples(op: Operation) -> bool:
    """Whether a Python operator may work on tuples, so that its result holds the same tensors."""
    if op.name not in ("operator.add", "operator.mul") or op.result.type:
        return False
    return any(value.op and base_name(value.op.name) in _TUPLE_MAKERS for value in op.operands)


def _calls_pure_graph(op: Operation) -> bool:
    graph = op.links[0].owner if op.links else None
    if not isinstance(graph, Operation):
        return False
    return all(inner.name == calls.OUTPUT or (not inner.links and meaning(inner).pure) for inner in graph.blocks[0])


class FxSemantics(Semantics):
    has_fixed_operand_types = False

    def has_mutable_values(self, module: Module) -> bool:
        return True

    def is_reference(self, value: Value) -> bool:
        return value.kind is not Kind.LITERAL and not is_scalar(value)

    def possible_callees(self, value: Value) -> list[Operation]:
        named = value.op.links if value.op and value.op.name == calls.GET_ATTR else [value]
        return [link.owner for link in named if link.kind is Kind.SYMBOL and isinstance(link.owner, Operation)]

    def storage_use(self, op: Operation) -> StorageUse:
        operands = op.operands
        references, results = list(filter(self.is_reference, operands)), list(filter(self.is_reference, op.results))
        if op.name == calls.OUTPUT:  # the caller may overwrite one output and go on reading another
            return StorageUse(references, exports=references if len(set(references)) > 1 else ())
        if op.name == calls.GET_ATTR:
            return StorageUse(loads_globally=() if op.links else results)
        found = meaning(op)
        if not found.known:  # a module, a subgraph or a foreign function may also reach parameters and buffers
            aliases, kept = all_aliases(results, references), [*references, *op.results]
            return StorageUse(references, references, aliases, stores_globally=kept, loads_globally=results)
        effects = effects_of(call_of(op))
        aliased = references if _joins_tuples(op) else [operands[at] for at in effects.aliased if at < len(operands)]
        written = [operands[at] for at in effects.written if at < len(operands)]
        return StorageUse(references, written, all_aliases(results, list(filter(self.is_reference, aliased))))

    def may_not_return(self, op: Operation) -> bool:
        return op.meaning.io or not op.meaning.known

    def is_kernel(self, op: Operation) -> bool:
        return op.label.rpartition(".")[2].startswith(FUSED)


SEMANTICS = FxSemantics()
