"""How MLIR's ops use storage, which of them may trap, and which can be moved into a function."""

from irstep.errors import IrstepError
from irstep.formats.mlir.editing.compose import type_of
from irstep.formats.mlir.text.types import named
from irstep.formats.scanning import Regex
from irstep.ir import Analysis, Module, Node, Notice, Operation, Value
from irstep.ir.semantics import Semantics, StorageUse, all_aliases

MODULES = ("builtin.module", "gpu.module")
"""The ops whose body can hold an outlined function."""

_REFERENCE_TYPE = Regex(r"memref<|!(?![\w.]*\.token\b)")
_COPIES = {"memref.copy": (0, 1), **dict.fromkeys(named({"gpu": "memcpy", "llvm": "intr.memcpy intr.memmove"}), (1, 0))}
"""The places of the source and the target among the buffers."""
_DIVISION = Regex(r"arith\.(?:ceil|floor)?(?:div|rem)[su]i$|math\.ipowi$")
_NEVER_TRAPS = ("stablehlo.", "mhlo.", "chlo.", "sdy.", "builtin.", "scf.if", "affine.if")
_CONTROL_FLOW = named(
    {
        "scf": "if index_switch while for forall parallel execute_region",
        "affine": "if for parallel",
        "stablehlo": "if case while",
        "mhlo": "if case while",
        "sdy": "manual_computation",
        "omp": "parallel",
        "acc": "parallel",
    }
)
_IMMOVABLE = named({"memref": "alloca", "llvm": "alloca", "linalg": "index"})
_FUSED_FUNCTION = Regex(r"@fused_\d+")


class MlirSemantics(Semantics):
    def is_reference(self, value: Value) -> bool:
        return value.type is None or _REFERENCE_TYPE.search(value.type) is not None

    def is_module(self, op: Operation) -> bool:
        return op.name == "builtin.module"

    def storage_use(self, op: Operation) -> StorageUse:
        meaning, buffers = op.meaning, list(filter(self.is_reference, op.operands))
        if meaning.pure:  # a view, a cast or an address computation
            return StorageUse(aliases=all_aliases(list(filter(self.is_reference, op.results)), buffers))
        if op.name in _COPIES and len(buffers) == 2:
            source, target = _COPIES[op.name]
            return StorageUse([buffers[source]], [buffers[target]])
        if meaning.writes and not meaning.reads:
            return StorageUse((), buffers)
        return super().storage_use(op)

    def may_trap(self, op: Operation) -> bool:
        meaning = op.meaning
        if meaning.fusible:
            return _DIVISION.match(op.name) is not None
        return not (meaning.constant or meaning.terminator or op.name.startswith(_NEVER_TRAPS))

    def may_not_return(self, op: Operation) -> bool:
        meaning = op.meaning
        may_loop = op.name == "scf.while" or any(len(region.blocks) > 1 for region in op.regions)
        return meaning.io or not meaning.known or may_loop

    def is_kernel(self, op: Operation) -> bool:
        if op.meaning.function:
            return _FUSED_FUNCTION.fullmatch(op.label) is not None
        return op.name not in _CONTROL_FLOW and op.name not in MODULES

    def why_not_outlined(self, op: Operation) -> str | None:
        if op.name in _IMMOVABLE:
            return f"{op.name} means something else in another function"
        if op.parent and (barrier := _CallBarriers.of(op.module).around(op.parent)):
            return f"a call inside {barrier.name} may not find a function outside it"
        if op.parent and not op.parent.meaning.function and _AffineIndices.of(op.module).includes(op):
            return "an affine op needs it as a symbol or dimension, and the result of a call cannot be one here"
        try:
            for value in (*op.operands, *op.results):
                type_of(value)
        except IrstepError as error:
            return str(error)
        return None


def _can_hold_functions(op: Operation | None) -> bool:
    return op is not None and (op.name in MODULES or op is op.module.root)


class _CallBarriers(Analysis):
    """For an op with regions, an op between it and the nearest module that may hide that module's functions."""

    depends_on = ("removed", "name")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._found: dict[Operation, Operation | None] = {module.root: None}

    def update(self, notice: Notice, node: Node) -> None:
        if node in self._found:
            self.invalidate()

    def around(self, op: Operation) -> Operation | None:
        unseen = []
        while op not in self._found and not _can_hold_functions(op) and op.parent is not None:
            unseen.append(op)
            op = op.parent
        barrier = self._found.get(op)
        for outer in reversed(unseen):
            is_nested_symbol = outer.meaning.function and not _can_hold_functions(outer.parent)
            is_unknown = not (outer.meaning.known or outer.name in _CONTROL_FLOW)
            if is_nested_symbol or is_unknown:
                barrier = outer.parent if is_nested_symbol else outer
            self._found[outer] = barrier
        return barrier


class _AffineIndices(Analysis):
    """The values of type `index` that an affine op uses, and those that they are computed from."""

    depends_on = ("inserted", "removed", "inputs", "name", "type")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._values: set[Value] = set()
        users = (op for op in module.ops() if op.name.startswith("affine.") and not op.meaning.terminator)
        pending = [value for op in users for value in op.operands]
        while pending:
            value = pending.pop()
            if value.type in ("index", None) and value not in self._values:
                self._values.add(value)
                pending += value.op.operands if value.op else ()

    def includes(self, op: Operation) -> bool:
        return not self._values.isdisjoint(op.results)


SEMANTICS = MlirSemantics()
