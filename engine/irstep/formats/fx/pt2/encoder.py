"""Writes an edited program as JSON. What the text does not show, such as strides, comes from the original JSON."""

import json
from collections.abc import Iterator
from math import isfinite, prod
from typing import Any

from irstep.formats.fx.pt2.printer import GraphPrinter
from irstep.formats.fx.pt2.schema import ELEMENTS, ENUMERATIONS, KEYWORD, VALUE_TABLES, Json, variant
from irstep.formats.fx.schemas import parameters_of
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.calls import HOLE
from irstep.formats.fx.text.syntax import call_of
from irstep.formats.fx.text.tensor_types import tensor_type
from irstep.formats.fx.typed_attributes import SYNTAX
from irstep.ir import Operation, Value
from irstep.ir.constants import String

_ENUMERATED = {text: {kind: number} for kind, texts in ENUMERATIONS.items() for number, text in texts.items()}
_NUMBERS = {element: number for number, element in ELEMENTS.items()}
_STRIDED = 7
_WRAP = "torch.ops.higher_order.wrap"
"""An exported program has no submodules, so this calls a fused graph."""


def encode_program(model: Json, printer: GraphPrinter, entry: Operation) -> Json:
    """The model with the graph `entry`. Raises `ValueError` for a node that the JSON cannot hold."""
    graph, module = _GraphEncoder(entry, printer).encode(), model["graph_module"]
    inputs = dict(zip(printer.inputs, module["signature"]["input_specs"], strict=True))
    outputs = module["signature"]["output_specs"]
    if len(outputs) != len(graph["outputs"]):
        by_value = {json.dumps(old): spec for old, spec in zip(printer.graph["outputs"], outputs, strict=True)}
        outputs = [by_value.get(json.dumps(new), {"user_output": {}}) for new in graph["outputs"]]
    named = zip(entry.blocks[0].arguments, graph["inputs"], strict=True)
    signature = {
        "input_specs": [inputs.get(value.name, {"user_input": {"arg": argument}}) for value, argument in named],
        "output_specs": list(map(_output_spec, outputs, graph["outputs"])),
    }
    edited = module | {"graph": graph, "signature": signature}
    if has_other_signature(printer, entry):
        return model | {"graph_module": edited | {"module_call_graph": [_flat_call(signature)]}, "guards_code": []}
    return model | {"graph_module": edited}


def has_other_signature(printer: GraphPrinter, entry: Operation) -> bool:
    """Whether the program has gained or lost inputs or outputs, as under `reduce`."""
    body = entry.blocks[0]
    outputs = len(_returned(body.last)) if body.last else 0
    return [value.name for value in body.arguments] != printer.inputs or outputs != len(printer.graph["outputs"])


def _returned(output: Operation) -> list[str]:
    (text,) = call_of(output).args
    return calls.split_items(text[1:-1]) if text.startswith("(") else [text]


def _output_spec(old: Json, argument: Json) -> Json:
    kind, spec = variant(old)
    return {kind: spec | {"arg": argument if kind == "user_output" else variant(argument)[1]}}


def _flat_call(signature: Json) -> Json:
    """The entry of `module_call_graph` for a program that takes and returns flat tuples."""

    def tree(type: str | None, context: str | None, children: list[Json]) -> Json:
        return {"type": type, "context": context, "children_spec": children}

    def flat(side: str, *kinds: str) -> Json:
        leaves = [tree(None, None, []) for spec in signature[side] if variant(spec)[0] in kinds]
        return tree("builtins.tuple", "null", leaves)

    arguments = [flat("input_specs", "user_input", "constant_input"), tree("builtins.dict", "[]", [])]
    in_spec, out_spec = tree("builtins.tuple", "null", arguments), flat("output_specs", "user_output")
    specs = {"in_spec": json.dumps([1, in_spec]), "out_spec": json.dumps([1, out_spec])}
    return {"fqn": "", "signature": {"inputs": [], "outputs": [], **specs}}


class _GraphEncoder:
    def __init__(self, graph: Operation, printer: GraphPrinter) -> None:
        """`printer` has printed the graph, or for a fused graph the one that its nodes come from."""
        self._graph, self._printer = graph, printer
        self._tables: Json = {table: {} for table in VALUE_TABLES.values()}
        self._written: dict[Value, Json] = {}
        """For each value so far, the argument that names it."""
        self._by_type: dict[str | None, tuple[str, Json]] = {}
        for value in graph.module.nodes:
            if isinstance(value, Value) and value.type and (found := printer.description(value.name)):
                self._by_type.setdefault(value.type, found)

    def encode(self) -> Json:
        body, printer = self._graph.blocks[0], self._printer
        old_inputs = dict(zip(printer.inputs, printer.graph["inputs"], strict=True))
        for value in body.arguments:
            self._written[value] = self._define(value) if value.type else old_inputs[value.name]
        inputs = [self._written[value] for value in body.arguments]
        *ops, output = body
        nodes = [self._node(op) for op in ops if op.name not in (calls.GET_ATTR, calls.GETITEM)]
        operands = iter(output.operands)
        is_single = not call_of(output).args[0].startswith("(")
        texts = _returned(output)
        if "".join(texts).count(HOLE) != len(output.operands):
            texts, is_single = [HOLE] * len(output.operands), False
        outputs = [self._argument(output, text, operands) for text in texts]
        return {
            "inputs": inputs,
            "outputs": outputs,
            "nodes": nodes,
            "is_single_tensor_return": is_single,
        } | self._tables

    def _define(self, value: Value) -> Json:
        """Enter the value in the graph's tables, and return the argument that names it."""
        found = self._printer.description(value.name) or self._by_type.get(value.type)
        self._written[value] = argument = self._enter(value.name, *(found or ("as_tensor", _contiguous(value))))
        return argument

    def _enter(self, name: str, kind: str, entry: Json) -> Json:
        self._tables[VALUE_TABLES[kind]][name] = entry
        if kind == "as_custom_obj":
            return {kind: entry}
        return {kind: {"name" if kind == "as_tensor" else "as_name": name}}

    def _node(self, op: Operation) -> Json:
        call, operands = call_of(op), iter(op.operands)
        old = self._printer.nodes.get(op.result.name, {})
        names = [named["name"] for named in old.get("inputs", ())] or parameters_of(op.name)
        inputs = [
            {"name": names[place] if place < len(names) else "", "arg": self._argument(op, text, operands), "kind": 1}
            for place, text in enumerate(call.args)
        ]
        inputs += [
            {"name": key, "arg": self._argument(op, text, operands), "kind": KEYWORD} for key, text in call.kwargs
        ]
        node = {"target": f"_{op.name}" if op.name.startswith("operator.") else op.name, "metadata": {}} | old
        if op.name == calls.CALL_MODULE and op.links:
            inputs.insert(0, {"name": "", "arg": self._subgraph(op), "kind": 1})
            node |= {"target": _WRAP, "is_hop_single_tensor_return": op.result.type is not None}
        elif not (old or op.name.startswith(("torch.ops.", "operator."))):
            raise ValueError(f"{op.label} is {op.name}, and an exported program holds only operators of torch.ops")
        return node | {"name": op.result.name, "inputs": inputs, "outputs": self._outputs(op, old)}

    def _outputs(self, op: Operation, old: Json) -> list[Json]:
        if op.result.type:
            return [self._define(op.result)]
        if old:
            outputs = old["outputs"]
            if len(outputs) == 1 and variant(outputs[0])[0] == "as_tensors":
                return [self._item(op.result, outputs[0], op.result.name)]
            return self._items(op.result, outputs)
        taken = {int(call_of(user).args[1]): user.result for user in op.users if user.name == calls.GETITEM}
        if not taken or sorted(taken) != list(range(len(taken))):
            raise ValueError(f"the types of the results of {op.label} are not known")
        return self._items(op.result, [self._define(taken[index]) for index in sorted(taken)])

    def _items(self, value: Value | None, outputs: list[Json], stem: str = "") -> list[Json]:
        """The outputs, each named after the `getitem` that takes it. Further ones of that item share the name."""
        consumers: dict[str, list[Value]] = {}
        for user in value.users if value else ():
            if user.name != calls.GETITEM:
                raise ValueError(f"{user.label} uses a whole tuple")
            consumers.setdefault(call_of(user).args[1], []).append(user.result)
        written = []
        for index, output in enumerate(outputs):
            results = consumers.get(str(index), [])
            unused = f"{value.name if value else stem}_unused_{index}"
            written.append(self._item(results[0] if results else None, output, unused))
            self._written |= dict.fromkeys(results, written[-1])
        return written

    def _item(self, value: Value | None, output: Json, unused: str) -> Json:
        kind, old = variant(output)
        if kind == "as_tensors":
            items = self._items(value, [{"as_tensor": item} for item in old], unused)
            return {kind: [item["as_tensor"] for item in items]}
        if kind not in VALUE_TABLES:
            return output
        if value is not None:
            return self._define(value)
        found = self._printer.description(old.get("name") or old.get("as_name", ""))
        return self._enter(unused, *found) if found else output

    def _subgraph(self, op: Operation) -> Json:
        graph, member = op.links[0].owner, call_of(op).member
        assert isinstance(graph, Operation)
        encoded = _GraphEncoder(graph, self._printer.subgraphs.get(member, self._printer)).encode()
        return {"as_graph": {"name": member, "graph": encoded}}

    def _argument(self, op: Operation, text: str, operands: Iterator[Value]) -> Json:
        if text == HOLE:
            value = next(operands)
            if value.op and value.op.name == calls.GET_ATTR and value.op.links:
                return self._subgraph(value.op)
            if value not in self._written:
                raise ValueError(f"{op.label} uses {value.label}, which is not a tensor or number of the program")
            return self._written[value]
        if known := self._printer.literals.get(text) or _ENUMERATED.get(text):
            return known
        if text[0] in "[(":
            return _as_list([variant(self._argument(op, item, operands)) for item in calls.split_items(text[1:-1])])
        return _as_scalar(op, text)


def _as_scalar(op: Operation, text: str) -> Json:
    value = SYNTAX.parse(op, "", text)
    kinds = {type(None): "as_none", bool: "as_bool", int: "as_int", float: "as_float", String: "as_string"}
    if type(value) not in kinds:
        raise ValueError(f"irstep cannot encode the argument {text} of {op.label}")
    if isinstance(value, float) and not isfinite(value):
        value = json.dumps(value)
    return {kinds[type(value)]: True if value is None else value}


def _as_list(items: list[tuple[str, Any]]) -> Json:
    kinds = {kind for kind, _ in items}
    if "as_none" in kinds:
        return {"as_optional_tensors": [{kind: value} for kind, value in items]}
    if symbolic := next((kind for kind in sorted(kinds) if kind.startswith("as_sym_")), None):
        return {f"{symbolic}s": [value if kind == symbolic else {kind: value} for kind, value in items]}
    if len(kinds - {"as_int"}) > 1 or any(kind.endswith("s") for kind in kinds):
        raise ValueError("irstep cannot encode a list of lists, or of mixed items")
    return {f"{min(kinds, default='as_int')}s": [value for _, value in items]}


def _contiguous(value: Value) -> Json:
    """The description of a new tensor of a type that the program had no tensor of."""
    tensor = tensor_type(value.type)
    if tensor is None or tensor.element not in _NUMBERS or not tensor.sizes.replace(", ", "").zfill(1).isdecimal():
        raise ValueError(f"{value.label} needs a tensor type with fixed sizes")
    sizes = [int(size) for size in calls.split_items(tensor.sizes)]
    return {
        "dtype": _NUMBERS[tensor.element],
        "sizes": [{"as_int": size} for size in sizes],
        "strides": [{"as_int": prod(sizes[place + 1 :])} for place in range(len(sizes))],
        "storage_offset": {"as_int": 0},
        "requires_grad": False,
        "device": {"type": "cpu", "index": None},
        "layout": _STRIDED,
    }
