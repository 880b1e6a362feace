"""What an op says: its attributes, its signature, and a few words for pictures."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import chain, repeat

from irstep.formats.onnx import printer, schema, spelling, tensors, weights
from irstep.formats.onnx.defaults import defaults_of_opset, is_default, scalar_of
from irstep.formats.onnx.payloads import (
    FUNCTION,
    GRAPH,
    INITIALIZER,
    OMITTED,
    OUTPUT,
    attribute,
    is_node,
    message,
    node_tensors,
)
from irstep.formats.onnx.schema import Proto
from irstep.ir import Operation, Value

_DETAIL_ATTRIBUTES = ("activation", "perm", "axis", "axes", "kernel_shape", "equation", "mode")
_LONGEST_VALUE = 4096


def attributes(op: Operation) -> dict[str, str]:
    if op is op.module.root:
        return printer.header_fields(message(op.text))
    if op.name in (GRAPH, OUTPUT):
        return {}
    held = message(op.text).attribute_proto if op.name == FUNCTION else message(op.text).attribute
    return {each.name: spelling.attribute_value(each, with_digest=True) for each in held if not schema.subgraphs(each)}


def signature(op: Operation) -> Hashable:
    """All that the op says besides its inputs.

    The types of nodes are left out, as a model need not give them. Those of its inputs and outputs count.
    """
    if op is op.module.root:
        return _opset(op.text)
    if op.name == GRAPH:
        return op.name, *(value.type for block in op.blocks for value in block.arguments)
    if op.name == OUTPUT:
        return op.name, *_output_types(op)
    if op.name == FUNCTION:
        return op.name, *sorted(message(op.text).attribute), *map(_content, message(op.text).attribute_proto)
    has_weights = op.name in (INITIALIZER, "Constant")  # whose digests may become known later
    said = (_node_signature.__wrapped__ if has_weights else _node_signature)(op.text, _opset(op.module.root.text))
    return op.name, said, *(value.index for value in op.results if not value.name.endswith(OMITTED))


def signature_in_any_order(op: Operation) -> Hashable:
    """A node's operator and attributes, whichever of its subgraphs comes first."""
    operator, branches, said = _node_signature(op.text, _opset(op.module.root.text))
    return operator, tuple(sorted(branches)), said


@lru_cache(maxsize=16)
def _opset(header: str) -> int:
    """The version of the standard's operators that a model imports. Its functions must agree with it."""
    return max(
        (each.version for each in message(header).opset_import if each.domain in schema.STANDARD_DOMAINS), default=0
    )


@lru_cache(maxsize=2**15)
def _node_signature(text: str, opset: int) -> tuple[str, tuple[str, ...], Hashable]:
    """The operator and its attributes. A default that depends on the opset is filled in, and any other is left out."""
    node = message(text)
    branches = tuple(each.name for each in node.attribute if schema.subgraphs(each))
    said = defaults_of_opset(node, opset)
    for held in node.attribute:
        if held.name not in branches and not is_default(node, held):
            scalar = scalar_of(held) if held.name in said else None
            said[held.name] = _content(held) if scalar is None else scalar
    return node.op_type, branches, tuple(sorted(said.items()))


def _content(held: Proto) -> Hashable:
    listed = tensors.listed_weight(held)
    if found := [listed] if listed else schema.tensors(held):
        return (
            held.name,
            *held.sparse_tensor.dims,
            *((spelling.tensor_type(each), weights.digest(each)) for each in found),
        )
    return held.name, spelling.attribute_value(held)


def inexact(op: Operation) -> str | None:
    unknown = next((tensor for tensor in node_tensors(op.text) if not weights.is_known(tensor)), None)
    if unknown is None:
        return None
    return "its external data is not available" if unknown.external_data else "the file leaves its data out"


def detail(op: Operation) -> str:
    if op.name in (INITIALIZER, "Constant"):
        held = next(iter(message(op.text).attribute), None)
        if held is None or not held.HasField("t"):
            return spelling.attribute_value(held)[:_LONGEST_VALUE] if held else ""
        values = None if tensors.is_weight(held.t) else tensors.python_values(held.t)
        if values is None:
            return ""
        listed = ", ".join(f"{value:.6g}" if isinstance(value, float) else str(value) for value in values)
        return f"[{listed}]" if held.t.dims else listed
    if not is_node(op):
        return ""
    if op.name == "Cast" and (target := attribute(op, "to")) and not target.ref_attr_name:
        return f"to {tensors.element_of(target.i).short}"
    shown = next(filter(None, (attribute(op, name) for name in _DETAIL_ATTRIBUTES)), None)
    return f"{shown.name}={spelling.attribute_value(shown)}".replace(", ", ",").replace('"', "") if shown else ""


def summary(op: Operation) -> str:
    if op.name == OUTPUT:
        text = f"{OUTPUT} ({_declared(op.operands, _output_types(op))})"
    elif op.name in (GRAPH, FUNCTION):
        inputs = [value for block in op.blocks for value in block.arguments]
        text = f"{op.name} {op.label} ({_declared(inputs, [value.type for value in inputs])})"
    else:
        text = "model" if op is op.module.root else printer.line_of(op, with_name=False)
    return text.replace("\n", " ")


def _output_types(end: Operation) -> list[str | None]:
    """The types that a model declares for its outputs. Empty for a subgraph or a function."""
    is_main = end.parent is not None and end.parent.name == GRAPH
    return [spelling.type_text(info.type) for info in message(end.text).output if is_main]


def _declared(values: Sequence[Value], types: Sequence[str | None]) -> str:
    pairs = zip(values, chain(types, repeat(None)), strict=False)
    return ", ".join(f"{type} {value.name}" if type else value.name for value, type in pairs)
