"""Makes a module's ops from a model's message, whichever form of file that came from."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import TypeAlias

from irstep.errors import InputError
from irstep.formats.onnx import schema, spelling, weights
from irstep.formats.onnx.payloads import FUNCTION, GRAPH, INITIALIZER, OMITTED, OUTPUT, OVERRIDABLE, operator_name, pack
from irstep.formats.onnx.schema import ATTRIBUTE_KINDS, ATTRIBUTE_TYPES, MAX_DEPTH, Proto
from irstep.ir import Block, Kind, Module, Operation, Region, Value
from irstep.ir.module import Problem
from irstep.limits import MAX_RANK

Scope: TypeAlias = ChainMap[str, Value]
_WITH_TENSORS = {number for number, (kind, _) in ATTRIBUTE_KINDS.items() if "tensor" in kind}
_CONSTANT_TYPES = {"value_float": "float", "value_int": "int64", "value_floats": "float", "value_ints": "int64"}


def function_key(domain: str, name: str, overload: str) -> str:
    """The name of a function's symbol."""
    return operator_name(domain, name) + (f":{overload}" if overload else "")


def constant_type(node: Proto) -> str | None:
    """The type of a `Constant` node or an initializer."""
    for attribute in node.attribute[:]:
        if attribute.HasField("t"):
            return spelling.tensor_type(attribute.t)
        if attribute.HasField("sparse_tensor"):
            return spelling.array_type(attribute.sparse_tensor.values.data_type, attribute.sparse_tensor.dims)
        if attribute.name in _CONSTANT_TYPES and not attribute.ref_attr_name:
            length = len(attribute.ints or attribute.floats)
            return _CONSTANT_TYPES[attribute.name] + (f"[{length}]" if attribute.name.endswith("s") else "")
    return None


class Builder:
    """Turns a model's messages into ops, and takes them apart as it goes.

    `take_tensor` is called with each tensor before it is stored.

    A repeated field is sliced before a loop over it, since protobuf's own iteration is several times slower.
    """

    def __init__(self, module: Module, take_tensor: Callable[[Proto], None] | None = None) -> None:
        self._module = module
        self._take_tensor = take_tensor
        self._line = 0
        """A binary file has no lines, so its ops get those of the text that irstep shows."""
        self._has_overridable_initializers = True
        self.functions: dict[str, Value] = {}
        self.written: dict[Operation | Block | Region, str] = {}
        """Each node's piece of the file, if that is text."""

    def model(self, model: Proto) -> Module:
        module = self._module
        self._has_overridable_initializers = not 0 < model.ir_version < 4
        keys = [function_key(function.domain, function.name, function.overload) for function in model.functions]
        symbols = [Value(module, key, None, Kind.SYMBOL) for key in keys]
        self.functions = dict(zip(keys, symbols, strict=True))
        self._note(module.root, model.source.text)
        self._note(module.root.regions[0], model.source.after)
        self._line = 1
        self._top_level(GRAPH, Value(module, model.graph.name or GRAPH, None, Kind.SYMBOL), model.graph)
        for symbol, function in zip(symbols, model.functions, strict=True):
            self._take_tensors(function.attribute_proto, function.source.line or self._line)
            self._line += 1
            self._top_level(FUNCTION, symbol, function)
        module.root.text = _packed(model, "graph", "functions", "weights")
        return module

    def _note(self, node: Operation | Block | Region, piece: str) -> None:
        if piece and not self._take_tensor:
            self.written[node] = piece

    def _next_line(self, given: int) -> int:
        self._line += 1
        return self._line if self._take_tensor else given

    def _top_level(self, kind: str, symbol: Value, graph: Proto) -> None:
        op = Operation(self._module, kind, [], [symbol], "", self._next_line(graph.source.line))
        self._note(op, graph.source.text)
        op.text = self._graph(op.add_region().add_block(Block(self._module)), graph, ChainMap(), op.line)
        self._module.body.append(op)

    def _graph(self, block: Block, graph: Proto, outer: Scope, line: int) -> str:
        """Fill the block, and return the text for the graph's header."""
        module, scope, is_function = self._module, outer.new_child(), graph.DESCRIPTOR.name == "Function"
        if len(scope.maps) > MAX_DEPTH + 2:
            raise InputError(module.file, line, f"this is nested deeper than irstep's limit of {MAX_DEPTH} for ONNX")
        declared = [*graph.value_info] if is_function else [*graph.value_info, *graph.output, *graph.input]
        types = {info.name: type for info in declared if (type := spelling.type_text(info.type))}
        inputs, outputs = (
            [entry if is_function else entry.name for entry in side] for side in (graph.input, graph.output)
        )
        constants = [] if is_function else self._constants(graph, types, inputs, outer)
        overridable = {name for name, _ in constants}.intersection(inputs)
        for name in inputs:
            if name not in overridable:
                self._define(scope, block.add_argument(Value(module, name, types.get(name), Kind.ARGUMENT)), line)
        for name, attribute in constants:
            op = self.initializer(name, attribute, name in overridable and self._has_overridable_initializers)
            op.line = op.line or line
            self._define(scope, op.result, op.line)
            block.append(op)
        nodes, names = graph.node[:], scope.maps[0]
        ops = [self.node(node, types) for node in nodes]
        for op in ops:
            for result in op.results:
                if names.setdefault(result.name, result) is not result:
                    self._define(scope, result, op.line or line)
        for op, node in zip(ops, nodes, strict=True):
            op.line = self._next_line(op.line)
            self.complete(op, node, scope)
            block.append(op)
        returned = schema.new("Graph", output=[] if is_function else graph.output)
        end = Operation(module, OUTPUT, [], (), pack(returned), self._next_line(graph.source.closing_line))
        end.operands = [self._use(name, scope, end) for name in outputs]
        self._note(end, graph.source.closing)
        block.append(end)
        others = ["input"] if is_function else ["initializer", "sparse_initializer"]
        return _packed(graph, "node", "output", "value_info", *others)

    def _constants(
        self, graph: Proto, types: dict[str, str], inputs: Sequence[str], outer: Scope
    ) -> list[tuple[str, Proto]]:
        """The initializers by name, each as the attribute that a `Constant` node would have."""
        dense = graph.initializer[:]
        if not self._take_tensor:  # a text without weights has only the types of its initializers
            defined = {
                *inputs,
                *(tensor.name for tensor in dense),
                *(name for node in graph.node for name in node.output),
            }
            for info in graph.value_info:
                type = info.type.tensor_type
                is_sized = type.HasField("shape") and all(dim.HasField("dim_value") for dim in type.shape.dim)
                if info.name not in defined and info.name not in outer and is_sized:
                    defined.add(info.name)
                    sizes = [dim.dim_value for dim in type.shape.dim]
                    dense.append(
                        schema.new("Tensor", name=info.name, data_type=type.elem_type, dims=sizes, key=weights.ABSENT)
                    )
        found = [(each.name, schema.new("Attribute", name="value", t=each)) for each in dense]
        sparse = graph.sparse_initializer
        return found + [
            (each.values.name, schema.new("Attribute", name="value", sparse_tensor=each)) for each in sparse
        ]

    def initializer(self, name: str, attribute: Proto, is_overridable: bool = False) -> Operation:
        attribute.type = ATTRIBUTE_TYPES["tensor" if attribute.HasField("t") else "sparse_tensor"]
        line = self._next_line(attribute.t.line)
        self._take_tensors([attribute], line or 1)
        if attribute.HasField("t"):
            attribute.t.ClearField("line")
            attribute.t.ClearField("name")
        node = schema.new("Node", op_type=OVERRIDABLE * is_overridable)
        node.attribute.append(attribute)
        result = Value(self._module, name, constant_type(node))
        return Operation(self._module, INITIALIZER, [], [result], pack(node), line)

    def node(self, node: Proto, types: dict[str, str]) -> Operation:
        """An op with its results. `complete` adds the rest, once all names of the graph are known."""
        name = operator_name(node.domain, node.op_type) or "?"
        known = constant_type(node) if name == "Constant" else None
        results = [Value(self._module, output or OMITTED, known or types.get(output)) for output in node.output[:]]
        return Operation(self._module, name, [], results, "", 0 if self._take_tensor else node.source.line)

    def complete(self, op: Operation, node: Proto, scope: Scope) -> None:
        own = scope.maps[0]
        op.operands = [own.get(name) or self._use(name, scope, op) for name in node.input[:]]
        if self.functions and (callee := self.functions.get(function_key(node.domain, node.op_type, node.overload))):
            op.links = [callee]
        if not self._take_tensor:
            self._note(op, node.source.text)
            node.ClearField("source")
        if attributes := node.attribute[:]:
            self._take_tensors(attributes, op.line or 1)
        for attribute in attributes:
            for graph in schema.subgraphs(attribute):
                region = op.add_region()
                block = region.add_block(Block(self._module, line=graph.source.line or self._line))
                self._note(block, graph.source.text)
                self._note(region, graph.source.after)
                self._line += len(op.regions) > 1
                block.text = self._graph(block, graph, scope, op.line)
                graph.Clear()
                graph.SetInParent()
        node.ClearField("input")
        node.ClearField("output")
        op.text = pack(node)

    def _take_tensors(self, attributes: Sequence[Proto], line: int) -> None:
        for attribute in attributes:
            if not attribute.type:  # the oldest files do not give it
                present = {field.name for field, _ in attribute.ListFields()}
                attribute.type = next((type for type, kind in ATTRIBUTE_KINDS.items() if kind[1] in present), 0)
            for tensor in schema.tensors(attribute) if attribute.type in _WITH_TENSORS else ():
                if len(tensor.dims) > MAX_RANK:
                    cause = f"a tensor has more dimensions than irstep's limit of {MAX_RANK}"
                    raise InputError(self._module.file, line, cause)
                if self._take_tensor:
                    self._take_tensor(tensor)

    def _define(self, scope: Scope, value: Value, line: int) -> None:
        names = scope.maps[0]
        if value.name in names and value.name != OMITTED:
            self._module.problems.append(Problem(line, f"{value.name} is defined more than once", "invalid"))
        names[value.name] = value

    def _use(self, name: str, scope: Scope, user: Operation) -> Value:
        if not name:
            return Value(self._module, OMITTED, None, Kind.LITERAL)
        value = scope.get(name)
        if value is None:
            self._module.problems.append(Problem(user.line, f"{name} is not defined", "error", user.id))
        return value or Value(self._module, name, None, Kind.UNRESOLVED)


def _packed(message: Proto, *left_out: str) -> str:
    for field in (*left_out, "source"):
        message.ClearField(field)
    return pack(message)
