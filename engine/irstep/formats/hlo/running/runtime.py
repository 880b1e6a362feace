"""Runs HLO on jaxlib's CPU backend."""

from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path

from irstep.formats.hlo import printer, syntax
from irstep.formats.hlo.syntax import bare
from irstep.ir import Module, Operation, Value
from irstep.numerics.child_python import ChildPython
from irstep.numerics.options import NotRunnableError, NumbersOptions
from irstep.numerics.runtime import Arrays, Runtime
from irstep.textutil import split_outside_brackets

_SCRIPT = Path(__file__).with_name("jaxlib_script.py")
_INDEXING = ("gather", "scatter", "dynamic-slice", "dynamic-update-slice", "call", "fusion", "while", "conditional")
_NEEDS_MORE_THAN_ARGUMENTS = {
    **dict.fromkeys(("rng", "rng-get-and-update-state"), "draws random numbers"),
    **dict.fromkeys(("infeed", "outfeed", "send", "recv"), "communicates with the host"),
}
_BETWEEN_DEVICES = ("all-", "collective-", "ragged-all-", "reduce-scatter", "partition-id", "replica-id")
_TO_ONE_SHARE = ("SPMDFullToShardShape", "xla.sdy.GlobalToLocalShape", "xla.sdy.ManualComputation")
_MOST_TERMS = dict.fromkeys(("float32", "float64", "complex64", "complex128"), 16_384)
_MOST_NARROW_TERMS = 32
_NOT_MEANING = {"metadata", "origin", "statistics", "sharding", "frontend_attributes", "backend_config", syntax.CONTROL}


def run_on_jaxlib(
    runtime: Runtime, text: str, input_sets: Sequence[Arrays], is_hlo: bool, passes: Sequence[str] | None = ()
) -> list[Arrays]:
    """Run the text of an HLO or StableHLO module. `passes` are the optimizations that stay on; None for all."""
    path = runtime.folder / "module.txt"
    path.write_text(text, encoding="utf-8")
    elements = [argument.type.element for argument in runtime.arguments]
    return runtime.python.run(_SCRIPT, "jax", input_sets, path=path, is_hlo=is_hlo, elements=elements, passes=passes)


class HloRuntime(Runtime):
    title = "jaxlib"

    def __init__(self, entry: Operation, options: NumbersOptions, folder: Path, python: ChildPython) -> None:
        super().__init__(entry, options, folder, python)
        # HLO does not fix the order of a sum, and adding term by term loses more than the tolerance.
        self._passes = ["tree_reduction_rewriter"] * any(map(self._is_long_reduction, entry.module.ops()))

    def _is_long_reduction(self, op: Operation) -> bool:
        if op.name != "reduce":
            return False
        operand, result = (self.array_type(op.module, value) for value in (op.operands[0], op.result))
        if not (operand and result and operand.is_float):
            return False
        terms, sums = (prod(size or 1 for size in type.shape) for type in (operand, result))
        return terms > sums * _MOST_TERMS.get(operand.element, _MOST_NARROW_TERMS)

    def parameters(self, entry: Operation) -> Sequence[Value]:
        return entry.module.format.matching.parameters(entry)

    def returned_values(self, entry: Operation) -> Sequence[Value]:
        *_, end = entry.blocks[0]
        root = end.operands[0]
        values = root.op.operands if root.op and root.op.name == "tuple" else [root]
        return values if all(self.array_type(entry.module, value) for value in values) else ()

    def uses_as_index(self, op: Operation, value: Value) -> bool:
        return op.name in _INDEXING

    def run(self, module: Module, input_sets: Sequence[Arrays], watched: Sequence[Value] = ()) -> list[Arrays]:
        return run_on_jaxlib(
            self, _plain_module(module, self.entry(module), watched), input_sets, is_hlo=True, passes=self._passes
        )

    def run_after_pass(self, module: Module, input_sets: Sequence[Arrays], name: str) -> list[Arrays]:
        """Run the module after all of XLA's passes, since jaxlib cannot run a single one."""
        text = _plain_module(module, self.entry(module), ())
        return run_on_jaxlib(self, text, input_sets, is_hlo=True, passes=None)

    def precedes_fusion(self, module: Module) -> bool:
        return not any(op.name in ("fusion", "bitcast") for op in module.ops())

    def run_fused(self, module: Module, input_sets: Sequence[Arrays]) -> list[Arrays]:
        text = _plain_module(module, self.entry(module), ())
        return run_on_jaxlib(self, text, input_sets, is_hlo=True, passes=[*self._passes, "fusion"])


def _plain_module(module: Module, entry: Operation, watched: Sequence[Value]) -> str:
    """The module as XLA accepts it for input: with calls for fusions, and without layouts or a schedule."""
    _require_one_device(module, entry)
    lines = ["HloModule checked"]
    for computation in module.body:
        lines.append(f"{'ENTRY ' * (computation is entry)}%{bare(computation.label)} {{")
        *instructions, end = computation.blocks[0]
        root = end.operands[0]
        for op in instructions:
            *helpers, last = _plain_instruction(op)
            lines += [*helpers, "ROOT " * (op.result is root and computation is not entry) + last]
        if computation is entry:
            arrays: list[tuple[str, str]] = []
            for value in (root, *watched):
                lines += _unpack(_name(value), _shape(module, value), arrays)
            shapes, names = (", ".join(column) for column in zip(*arrays, strict=True)) if arrays else ("", "")
            lines.append(f"ROOT %irstep.results = ({shapes}) tuple({names})")
        lines.append("}")
    return "\n".join(lines)


def _require_one_device(module: Module, entry: Operation) -> None:
    """Refuse one device's share of a program, which gives other results alone. Until then, shardings are only hints."""
    header = module.root.attributes
    devices = prod(
        int(count) for key in ("num_partitions", "replica_count") if (count := header.get(key, "")).isdecimal()
    )
    if devices > 1 and ("_spmd" in entry.label or any(map(depends_on_devices, module.ops()))):
        raise split_over(str(devices))


def depends_on_devices(op: Operation) -> bool:
    """Whether an op of HLO or StableHLO talks to other devices, asks which it is on, or takes one device's share."""
    operator = op.name.rpartition(".")[2].replace("_", "-")
    if operator == "custom-call":
        return any(target in op.text for target in _TO_ONE_SHARE)
    return operator.startswith((*_BETWEEN_DEVICES, "manual-computation", "cross-replica-sum"))


def split_over(devices: str) -> NotRunnableError:
    """The error for a program that needs this many devices."""
    return NotRunnableError(f"the program is split over {devices} devices, and irstep runs it on one")


def _plain_instruction(op: Operation) -> list[str]:
    if op.name in _NEEDS_MORE_THAN_ARGUMENTS:
        raise NotRunnableError(f"an {op.name} op {_NEEDS_MORE_THAN_ARGUMENTS[op.name]}")
    if op.name == "bitcast":
        return _bitcast(op)
    inside, attributes = syntax.INSTRUCTION.parts(printer.fill(op)).group(5, 6)
    if "{...}" in inside:
        raise NotRunnableError("the dump leaves out a large constant; dump with --xla_dump_large_constants=true")
    kept = {key: value for key, value, _ in syntax.split_attributes(attributes)}
    opcode = op.name
    if opcode == "fusion":
        opcode, kept = "call", {"to_apply": kept["calls"]}
    elif opcode == "custom-call":
        if "callback" in kept.get("custom_call_target", ""):
            raise NotRunnableError("a custom call goes back into the Python process that made the dump")
    else:
        kept = {key: value for key, value in kept.items() if key not in _NOT_MEANING}
    operands = inside if syntax.holds_literal(opcode) else ", ".join(map(_name, op.operands))
    written = "".join(f", {key}={value}" for key, value in kept.items())
    return [f"{_name(op.result)} = {_shape(op.module, op.result)} {opcode}({operands}){written}"]


def _bitcast(op: Operation) -> list[str]:
    """A bitcast keeps the order of the elements in memory: transpose into that order, reshape, and transpose back."""
    (old_element, old_sizes, old_order), (element, sizes, order) = _layout(op.operands[0]), _layout(op.result)
    name, operand = _name(op.result), _name(op.operands[0])

    def listed(numbers: Sequence[object]) -> str:
        return ",".join(map(str, numbers))

    stored, restored = listed([old_sizes[axis] for axis in old_order]), listed([sizes[axis] for axis in order])
    inverse = [order.index(axis) for axis in range(len(order))]
    return [
        f"{name}.stored = {old_element}[{stored}] transpose({operand}), dimensions={{{listed(old_order)}}}",
        f"{name}.cast = {element}[{stored}] {'copy' if element == old_element else 'bitcast-convert'}({name}.stored)",
        f"{name}.reshaped = {element}[{restored}] reshape({name}.cast)",
        f"{name} = {element}[{listed(sizes)}] transpose({name}.reshaped), dimensions={{{listed(inverse)}}}",
    ]


def _layout(value: Value) -> tuple[str, list[str], list[int]]:
    """The element type, the sizes, and the axes from major to minor."""
    element, _, rest = (value.type or "").partition("[")
    listed, _, layout = rest.partition("]")
    axes, _, tiling = layout.strip("{} ").partition(":")
    if "T(" in tiling:
        raise NotRunnableError("a bitcast has a tiled layout, which the CPU backend lacks")
    sizes = listed.replace(",", " ").split()
    return element, sizes, [int(axis) for axis in reversed(axes.split(","))] if axes else list(range(len(sizes)))


def _unpack(name: str, shape: str, arrays: list[tuple[str, str]]) -> Iterator[str]:
    """The instructions that take a tuple apart. The shape and name of each array in it are added to `arrays`."""
    if shape.startswith("("):
        for index, inner in enumerate(filter(None, split_outside_brackets(shape[1:-1]))):
            yield f"{name}.item{index} = {inner} get-tuple-element({name}), index={index}"
            yield from _unpack(f"{name}.item{index}", inner, arrays)
    elif shape != "token[]":
        arrays.append((shape, name))


def _name(value: Value) -> str:
    return f"%{bare(value.name)}"


def _shape(module: Module, value: Value) -> str:
    if not value.type:
        raise NotRunnableError(f"the text does not give the shape of {value.name}")
    return module.format.short_type(value.type).strip()
