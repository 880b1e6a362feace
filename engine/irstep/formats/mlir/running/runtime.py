"""Prepares a function to be run, and picks the runtime by the dialects that the module uses."""

import re
from collections.abc import Sequence
from math import prod

from irstep.formats.hlo.running.runtime import depends_on_devices, run_on_jaxlib, split_over
from irstep.formats.mlir.editing.compose import type_of
from irstep.formats.mlir.editing.signatures import can_change_signature, returns_of, set_returned, write_signature
from irstep.formats.mlir.running.harness import Signature, array_type_of
from irstep.formats.mlir.running.mlir_runner import MlirRunner
from irstep.ir import Module, Operation, Rewriter, Value
from irstep.numerics.options import NotRunnableError
from irstep.numerics.runtime import Arrays, ArrayType, Runtime

_XLA_DIALECTS = ("stablehlo.", "mhlo.", "chlo.")
_SHARDED = (*_XLA_DIALECTS, "sdy.")
_XLA_INDEXING = ("gather", "scatter", "dynamic_slice", "dynamic_update_slice", "while", "case", "call")
_FUNCTIONS = ("func.func", "llvm.func")
_DEVICE_COUNT = re.compile(r"mhlo\.num_(?:partitions|replicas) = (\d+)")


class MlirRuntime(Runtime):
    title = "mlir-runner"
    _signature: Signature | None = None
    """The entry's types in the first IR that mlir-runner ran. Lowering changes how later IRs spell them."""

    @classmethod
    def entries(cls, module: Module) -> list[Operation]:
        uncalled = [op for op in module.functions() if op.name in _FUNCTIONS and not op.is_used]
        main = module.format.entry(module)
        others = (op for op in uncalled if op is not main and op.attributes.get("sym_visibility") != '"private"')
        return [main, *others] if main.name in _FUNCTIONS else list(others)

    def entry(self, module: Module) -> Operation:
        found = next((op for op in module.functions() if op.label == self.entry_name), None)
        if found is None:
            raise NotRunnableError(f"the function {self.entry_name} is gone")
        return found

    def array_type(self, module: Module, value: Value) -> ArrayType | None:
        return array_type_of(module, value.type) if value.type else None

    def uses_as_index(self, op: Operation, value: Value) -> bool:
        if op.name.startswith((*_XLA_DIALECTS, "func.")):
            return op.name.rpartition(".")[2] in _XLA_INDEXING
        return value.type == "index" and not op.name.startswith(("arith.", "index."))

    def returned_values(self, entry: Operation) -> Sequence[Value]:
        types = {value.type or "" for op in entry.module.ops() for value in op.operands}
        if len(entry.blocks) != 1 or any("memref" in type or "ptr" in type for type in types):
            return ()
        return [value for end in returns_of(entry) for value in end.operands]

    def result_names(self, count: int) -> list[str]:
        others = self._signature.other_outputs(self.arguments) if self._signature else []
        return [*super().result_names(count - len(others)), *others]

    def can_watch(self, module: Module, value: Value) -> bool:
        """Whether the entry can be made to return the value.

        A buffer never qualifies, as later ops may overwrite or free it.
        """
        entry = value.op.function if value.op else self.entry(module)
        can_return = can_change_signature(entry) and len(entry.blocks) == 1
        return can_return and not (value.type or "").startswith("memref") and super().can_watch(module, value)

    def run(self, module: Module, input_sets: Sequence[Arrays], watched: Sequence[Value] = ()) -> list[Arrays]:
        return self._run(module, input_sets, watched)

    def run_reference(
        self,
        module: Module,
        input_sets: Sequence[Arrays],
        perturbed_sets: Sequence[Arrays],
        watched: Sequence[Value] = (),
    ) -> list[Arrays]:
        return self._run(module, [*input_sets, *perturbed_sets], watched, zeroed=len(perturbed_sets))

    def run_after_pass(self, module: Module, input_sets: Sequence[Arrays], name: str) -> list[Arrays]:
        return self._run(module, input_sets, (), name)

    def _run(
        self,
        module: Module,
        input_sets: Sequence[Arrays],
        watched: Sequence[Value],
        first_pass: str = "",
        zeroed: int = 0,
    ) -> list[Arrays]:
        entry, is_xla = self.entry(module), False
        for op in module.ops():
            is_xla = is_xla or op.name.startswith(_XLA_DIALECTS)
            if op.name in ("stablehlo.rng", "mhlo.rng", "linalg.fill_rng_2d"):
                raise NotRunnableError(f"a {op.name} op draws random numbers")
            if op.meaning.constant and module.format.inexact(op):
                raise NotRunnableError("the printer left out the contents of a constant")
        if is_xla:
            _require_one_device(module)
        if is_xla and first_pass:
            return super().run_after_pass(module, input_sets, first_pass)
        if is_xla:
            self.title = "jaxlib"
            return run_on_jaxlib(self, _text(module, entry, watched, as_main=True), input_sets, is_hlo=False)
        signature = self._signature or Signature.of(entry)
        extra = [(type_of(value), self.array_type(module, value)) for value in watched]
        runner = MlirRunner(self.folder, self.options.timeout)
        results = runner.run(
            _text(module, entry, watched), signature.with_results(extra), input_sets, first_pass, zeroed
        )
        self._signature = signature
        return results


def _require_one_device(module: Module) -> None:
    """Refuse code for one device of several, which gives other results alone. Other shardings are only hints."""
    headers = "".join(op.text for op in module.body if op.name == "builtin.module")
    counts = list(map(int, _DEVICE_COUNT.findall(headers)))
    if counts and prod(counts) == 1:
        return
    if "mhlo.spmd_" in headers or any(depends_on_devices(op) for op in module.ops() if op.name.startswith(_SHARDED)):
        raise split_over(str(prod(counts)) if counts else "several")


def _text(module: Module, entry: Operation, watched: Sequence[Value], as_main: bool = False) -> str:
    """The module's text, in which the entry also returns the watched values. jaxlib wants it to be called `main`."""
    rewriter = Rewriter(module)
    try:
        if as_main and entry.label != "@main":
            same_named = [(op.result, "@irstep_old_main") for op in module.functions() if op.label == "@main"]
            rewriter.set_field("name", [*same_named, (entry.result, "@main")])
        if watched:
            (end,) = returns_of(entry)
            set_returned(rewriter, end, [*end.operands, *watched])
        if watched or (as_main and can_change_signature(entry)):
            write_signature(rewriter, entry)
        return module.text()
    finally:
        rewriter.rollback()
