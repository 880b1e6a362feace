"""Turns a module back into a model's message. Weights still have their keys in place of data."""

from collections.abc import Iterable, Iterator

from irstep.errors import InputError
from irstep.formats.onnx import schema, spelling
from irstep.formats.onnx.naming import ModelNames
from irstep.formats.onnx.payloads import FUNCTION, INITIALIZER, header_of, is_node, main_graph, message, outputs_of
from irstep.formats.onnx.schema import Proto
from irstep.ir import Block, Module, Operation, Value

_FIRST_VERSION_WITH_FUNCTIONS = 8


def model_header(module: Module) -> Proto:
    """The model's own fields, with what new ops and functions need."""
    model = schema.copy(message(module.root.text))
    import_domains(model, main_graph(module))
    if model.ir_version and any(op.name == FUNCTION for op in module.body):
        model.ir_version = max(model.ir_version, _FIRST_VERSION_WITH_FUNCTIONS)
    return model


def import_domains(header: Proto, graph: Operation) -> None:
    """Import version 1 of each domain that an op of the graph has, and the header lacks."""
    examples = {op.name: op for op in graph.walk() if "." in op.name and is_node(op)}
    used = {message(op.text).domain for op in examples.values()}
    for domain in sorted(used - {*schema.STANDARD_DOMAINS, *(opset.domain for opset in header.opset_import)}):
        header.opset_import.add(domain=domain, version=1)


def model_message(module: Module) -> Proto:
    model, names = model_header(module), ModelNames(module)
    _fill_graph(model.graph, main_graph(module).blocks[0], names)
    for op in module.body:
        if op.name == FUNCTION:
            function, block = model.functions.add(), op.blocks[0]
            function.CopyFrom(header_of(block))
            import_domains(function, op)
            function.input.extend(map(names.of, block.arguments))
            function.output.extend(name for name, _ in _fill_nodes(function, block, names))
            typed = [*block.arguments, *typed_results(block)] if model.ir_version >= 10 else []
            function.value_info.extend(_info(names.of(value), value) for value in typed if value.type)
    return model


def typed_results(block: Block) -> Iterator[Value]:
    """The results whose type the graph must declare, if it is to be kept."""
    ops = (op for op in block if op.name not in (INITIALIZER, "Constant"))
    return (value for op in ops for value in op.results if value.type)


def graph_inputs(block: Block) -> list[Value]:
    """The block's arguments, and in their old places the initializers that are inputs too."""
    order = {info.name: index for index, info in enumerate(header_of(block).input)}
    listed = [op.result for op in block if op.name == INITIALIZER and op.result.name in order]
    inputs = [*block.arguments, *listed]
    return sorted(inputs, key=lambda value: order.get(value.name, len(order))) if listed else inputs


def _fill_graph(graph: Proto, block: Block, names: ModelNames) -> None:
    header = header_of(block)
    graph.CopyFrom(header)
    graph.ClearField("input")
    graph.input.extend(_infos(((names.of(value), value) for value in graph_inputs(block)), header.input))
    returned = _fill_nodes(graph, block, names)
    declared = message(block.last.text).output if block.last and returned else []
    for index, (name, value) in enumerate(returned):
        graph.output.append(declared[index] if index < len(declared) else _info(name, value))
        graph.output[index].name = name
    outputs = {name for name, _ in returned}
    graph.value_info.extend(
        _info(name, value) for value in typed_results(block) if (name := names.of(value)) and name not in outputs
    )


def _fill_nodes(graph: Proto, block: Block, names: ModelNames) -> list[tuple[str, Value]]:
    node_names = set()
    for op in block:
        if op.name == INITIALIZER and hasattr(graph, "initializer"):
            attribute, name = message(op.text).attribute[0], names.of(op.result)
            if attribute.HasField("t"):
                graph.initializer.append(attribute.t)
                graph.initializer[-1].name = name
            else:
                graph.sparse_initializer.append(attribute.sparse_tensor)
                graph.sparse_initializer[-1].values.name = name
        elif is_node(op):
            node = graph.node.add()
            node.CopyFrom(message(op.text))
            if node.name and node.name in node_names:  # onnxruntime refuses that
                node.name += f"_{op.id}"
            node_names.add(node.name)
            node.input.extend(map(names.of, op.operands))
            node.output.extend(map(names.of, op.results))
            subgraphs = (each for attribute in node.attribute for each in schema.subgraphs(attribute))
            for inner, subgraph in zip(op.blocks, subgraphs, strict=False):
                _fill_graph(subgraph, inner, names)
    returned = names.returned(block, outputs_of(block))
    for name, value in dict(returned).items():
        if name != names.of(value):
            graph.node.add(op_type="Identity", input=[names.of(value)], output=[name])
    return returned


def _infos(values: Iterable[tuple[str, Value]], saved: Iterable[Proto]) -> Iterator[Proto]:
    """The saved declaration of each value where that still fits, since it may hold more than a type."""
    by_name = {info.name: info for info in saved}
    for name, value in values:
        info = by_name.get(name)
        fits = info is not None and (value.op is not None or spelling.type_text(info.type) == value.type)
        yield info if fits else _info(name, value)


def _info(name: str, value: Value) -> Proto:
    from irstep.formats.onnx.text.values import parse_type  # showing a binary model needs no text parser

    try:
        return schema.new("ValueInfo", name=name, type=parse_type(value.type) if value.type else None)
    except ValueError as error:
        assert value.maker is not None
        raise InputError(value.maker.module.file, value.maker.line or 1, f"the type of {name}: {error}") from None
