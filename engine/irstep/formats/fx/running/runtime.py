"""Describes a graph as plain data, which `torch_script.py` interprets."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from irstep.formats.fx.printer import filled
from irstep.formats.fx.recording.hooks.printing import VALUES
from irstep.formats.fx.running import stand_ins
from irstep.formats.fx.symbols import traced_sizes
from irstep.formats.fx.text import calls, syntax
from irstep.formats.fx.text.tensor_types import tensor_type
from irstep.formats.named_sizes import NAME, evaluated
from irstep.ir import Kind, Module, Operation, Value
from irstep.numerics.arguments import OPEN_SIZE
from irstep.numerics.child_python import ChildPython
from irstep.numerics.options import NotRunnableError, NumbersOptions
from irstep.numerics.runtime import Argument, Arrays, ArrayType, Runtime, parse_array_type
from irstep.textutil import first_few

_SCRIPT = Path(__file__).with_name("torch_script.py")
_SYMBOL = re.compile(r"Sym\((.*)\)")
_INDEXING = re.compile("embedding|index|gather|scatter|take|nll_loss|cross_entropy|one_hot|getitem|max_pool|unpool")


class TorchRuntime(Runtime):
    title = "PyTorch"

    def __init__(self, entry: Operation, options: NumbersOptions, folder: Path, python: ChildPython) -> None:
        body = entry.blocks[0]
        self._weights = list(_weights(entry))
        if untyped := next((value for value in body.arguments if not value.type), None):
            raise NotRunnableError(f"the text does not give the shape of {untyped.name}; `print_readable` does")
        super().__init__(entry, options, folder, python)
        traced = traced_sizes(entry.module)
        parameters = zip(self.arguments, self.parameters(entry), strict=True)
        self.arguments = [_with_sizes(argument, value, traced) for argument, value in parameters]
        self._inputs = [_described(value) for value in self.parameters(entry)]
        self._written = [place for place, value in enumerate(body.arguments) if _is_written(value)]
        self._stand_ins = stand_ins.calls_in(entry)
        if self._stand_ins:
            callees = sorted({stand_ins.callee(op) for op in body if stand_ins.needs_stand_in(op)})
            listed = first_few(callees, 3)
            self.caveat = f"irstep cannot run {listed}: it compared each call's operands, and made up its results."

    def parameters(self, entry: Operation) -> Sequence[Value]:
        return [*entry.blocks[0].arguments, *_weights(entry).values()]

    def array_type(self, module: Module, value: Value) -> ArrayType | None:
        if symbol := _SYMBOL.fullmatch(value.type or ""):
            return ArrayType("float64" if symbol[1].startswith("z") else "int64", ())
        found = tensor_type(value.type)
        type = found and parse_array_type("bool" if found.element == "b8" else found.element)
        if not (found and type):
            return None
        return ArrayType(
            type.element, tuple(int(size) if size.isdecimal() else None for size in calls.split_items(found.sizes))
        )

    def uses_as_index(self, op: Operation, value: Value) -> bool:
        return _INDEXING.search(op.name) is not None

    def result_names(self, count: int) -> list[str]:
        written = [f"the input {self.arguments[place].name}" for place in self._written]
        operands = [f"the input of {label}" for label in self._stand_ins]
        return super().result_names(count - len(written) - len(operands)) + written + operands

    def run(self, module: Module, input_sets: Sequence[Arrays], watched: Sequence[Value] = ()) -> list[Arrays]:
        return self._run(module, input_sets, watched, optimizes=False)

    def run_after_pass(self, module: Module, input_sets: Sequence[Arrays], name: str) -> list[Arrays]:
        """Run the graph after all of Inductor's passes. They depend on each other, so one cannot run alone."""
        return self._run(module, input_sets, (), optimizes=True)

    def _run(
        self, module: Module, input_sets: Sequence[Arrays], watched: Sequence[Value], optimizes: bool
    ) -> list[Arrays]:
        entry = self.entry(module)
        count, expected = len(entry.blocks[0].arguments), len(self.arguments) - len(self._weights)
        if count != expected:
            raise NotRunnableError(f"it has {count} inputs, and the first IR has {expected}")
        if (found := stand_ins.calls_in(entry)) != self._stand_ins:
            label = min(label for label in {*found, *self._stand_ins} if found.get(label) != self._stand_ins.get(label))
            raise NotRunnableError(
                f"{label} is not as in the first IR, and irstep does not have the code that it calls"
            )
        program = {
            "graphs": {_variable(graph.result): self._graph(graph, graph is entry) for graph in module.body},
            "entry": _variable(entry.result),
            "inputs": [
                {**described, "element": argument.type.element}
                for described, argument in zip(self._inputs, self.arguments, strict=True)
            ],
            "written": self._written,
            "stand_ins": list(self._stand_ins),
            "watched": list(map(_variable, watched)),
        }
        path = self.folder / "program.json"
        path.write_text(json.dumps(program), encoding="utf-8")
        return self.python.run(_SCRIPT, "torch", input_sets, path=path, optimizes=optimizes)

    def _graph(self, graph: Operation, is_entry: bool) -> dict[str, Any]:
        body = graph.blocks[0]
        nodes = [self._node(op, is_entry) for op in body if op.name != calls.PLACEHOLDER]
        return {"inputs": list(map(_variable, body.arguments)), "nodes": nodes}

    def _node(self, op: Operation, is_in_entry: bool) -> dict[str, Any]:
        call = syntax.call_of(op)
        node: dict[str, Any] = {"label": op.label, "result": _variable(op.result) if op.results else ""}
        if op.links:
            node["graph"] = _variable(op.links[0])
        elif stand_ins.needs_stand_in(op):
            if not is_in_entry:
                raise NotRunnableError(f"{op.label} calls {stand_ins.callee(op)}, whose code the text does not have")
            node["stand_in"] = stand_ins.results_of(op)
        elif call.operator == calls.GET_ATTR and (values := _values(op)):
            type = self.array_type(op.module, op.result)
            if type is None:
                raise NotRunnableError(f"the text does not give the type of {call.member}")
            node |= {"values": values, "element": type.element, "shape": type.shape}
        elif call.operator == calls.GET_ATTR:
            if not is_in_entry or call.member not in self._weights:
                raise NotRunnableError(f"the text does not have the values of {call.member}")
            node["input"] = len(self.arguments) - len(self._weights) + self._weights.index(call.member)
        listed = ", ".join([*call.args, *(f"{key}={text}" for key, text in call.kwargs)])
        names = [value.name if value.kind is Kind.LITERAL else _variable(value) for value in op.operands]
        if listed.count(calls.HOLE) != len(names):
            raise NotRunnableError(f"the operands of {op.label} do not fit its text")
        return node | {"operator": call.operator, "arguments": filled(listed, names)}


def _variable(value: Value) -> str:
    return f"v{value.id}"


def _with_sizes(argument: Argument, value: Value, traced: Mapping[str, int]) -> Argument:
    """The argument with the sizes for made-up values. A graph may fit only those that it was traced with."""
    tensor, symbol = tensor_type(value.type), _SYMBOL.fullmatch(value.type or "")
    formulas = tensor.sizes if tensor else symbol[1] if symbol and not argument.type.is_float else ""
    sizes = evaluated(formulas, {**dict.fromkeys(NAME.findall(formulas), OPEN_SIZE), **traced})
    if not sizes:
        return argument
    return argument._replace(seeded_shape=tuple(sizes)) if tensor else argument._replace(seeded_value=sizes[0])


def _described(value: Value) -> dict[str, Any]:
    """What the script needs to turn an array into this input."""
    if tensor := tensor_type(value.type):
        return {"sizes": calls.split_items(tensor.sizes), "strides": calls.split_items(tensor.strides or "")}
    return {"symbol": (value.type or "").removeprefix("Sym(").removesuffix(")")}


def _values(op: Operation) -> str:
    """The elements of a constant as a JSON list, if a recording has put them in a comment."""
    return op.text.rstrip().rpartition("\n")[2].partition(VALUES)[2].partition("]")[0].removeprefix("[")


def _weights(entry: Operation) -> dict[str, Value]:
    """The module's own tensors, which take made-up values like inputs.

    The constants that PyTorch adds start with an underscore. They are left out, as passes depend on their values.
    """
    reads = (op for op in entry.blocks[0] if op.name == calls.GET_ATTR and op.result.type and not op.links)
    members = {syntax.call_of(op).member: op.result for op in reads if not _values(op)}
    return {member: value for member, value in members.items() if not member.startswith("_")}


def _is_written(value: Value) -> bool:
    """Whether the graph stores a result in this input."""
    return any(user.name.startswith("torch.ops.aten.copy_") and index == 0 for user, index in value.uses)
