"""Makes the text of new nodes, and converts attributes and constants to Python values and back."""

from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

from irstep.formats.onnx import schema, spelling, tensors
from irstep.formats.onnx.builder import constant_type
from irstep.formats.onnx.payloads import FUNCTION, INITIALIZER, attribute, is_node, message, pack
from irstep.formats.onnx.schema import ATTRIBUTE_KINDS, Proto
from irstep.formats.onnx.text.values import parse_attribute, parse_type
from irstep.ir import Operation, Value
from irstep.ir.attributes import AttributeSyntax, TextEdit, with_attribute
from irstep.ir.constants import Splat, String, elements_of, shape_of, tensor
from irstep.ir.rewriter import Place, Rewriter

_FLOATS = "alpha beta bias cubic_coeff_a epsilon extrapolation_value gamma high lambd low mean momentum ratio scale"
_EXAMPLES = {
    **dict.fromkeys([*_FLOATS.split(), "seed", "softcap", "spatial_scale", "value_float"], "1.0"),
    **dict.fromkeys(["activation_alpha", "activation_beta", "scales", "value_floats"], "[1.0]"),
    **dict.fromkeys(["axes", "dilations", "kernel_shape", "pads", "perm", "strides", "value_ints"], "[1]"),
    **dict.fromkeys(["allowzero", "axis", "group", "keepdims", "to", "transA", "transB", "value_int"], "1"),
}
_MOST_ELEMENTS = 2**20


def compose(op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
    """The text of a node. It has the scope and source lines of `like`, and calls any function of its name."""
    if not is_node(op):
        raise ValueError(f"a rule cannot create or change the {op.name} of a model; make a constant or a node")
    old = message(like.text) if like and is_node(like) else schema.new("Node")
    if not op.links and "." in op.name:
        op.links = [each.result for each in op.module.body if each.name == FUNCTION and each.label == op.name][:1] or ()
    callee = op.links[0].owner if op.links else None
    domain, _, op_type = op.name.rpartition(".")
    node = schema.copy(old) if like is op else schema.new("Node", op_type=op_type, domain=domain or None)
    if like is not op:
        node.metadata_props.extend(old.metadata_props)
        node.doc_string = old.doc_string
        if "/" in old.name:  # it holds the scope. The id keeps the name unique
            node.name = f"{old.name.rpartition('/')[0]}/{op_type}_irstep{op.id}"
        if isinstance(callee, Operation):
            function = message(callee.text)
            node.domain, node.op_type, node.overload = function.domain, function.name, function.overload
    node.ClearField("attribute")
    node.attribute.extend(_attribute(name, text, old) for name, text in attributes.items())
    if like is op:
        node.attribute.extend(each for each in old.attribute if schema.subgraphs(each))
    elif op.name == "Constant" and len(op.results) == 1:
        op.result.type = constant_type(node) or op.result.type
    return pack(node)


def _attribute(name: str, text: str, old: Proto) -> Proto:
    """The message for an attribute's text.

    An attribute that is unchanged is copied, since its text may lack its type or its data.
    """
    same = (each for each in old.attribute if each.name == name and not schema.subgraphs(each))
    return next((each for each in same if spelling.attribute_value(each, True) == text), None) or parse_attribute(
        name, text
    )


def python_value(held: Proto) -> Any:
    """The value of an attribute; None if it has none in Python."""
    kind, field = ATTRIBUTE_KINDS.get(held.type, ("", ""))
    if held.ref_attr_name or (not kind.startswith(("float", "int", "string")) and kind != "tensor"):
        return None
    if kind == "tensor":
        values = tensors.python_values(held.t)
        return None if values is None else tensor(values, list(held.t.dims))

    def convert(item: Any) -> Any:
        if isinstance(item, bytes):
            return String(item.decode(errors="backslashreplace"))
        return float(spelling.float32(item)) if isinstance(item, float) else item

    value = getattr(held, field)
    return list(map(convert, value)) if kind.endswith("s") else convert(value)


def _tensor_text(value: Any, type: str | None) -> str:
    """The text of a constant tensor.

    A single number fills the type's shape if that is known. Otherwise it is a scalar, which ONNX broadcasts.
    """
    declared = parse_type(type).tensor_type if type else None
    items, sizes = list(elements_of(value)), shape_of(value)
    if declared is None or not declared.elem_type:
        raise ValueError("its element type is not known; give a type such as `float`")
    if not isinstance(value, list | Splat) and all(dim.HasField("dim_value") for dim in declared.shape.dim):
        sizes = tuple(dim.dim_value for dim in declared.shape.dim)
        if prod(sizes) > _MOST_ELEMENTS:
            raise ValueError(f"it would fill {type}; give a scalar type, which ONNX broadcasts")
        items *= prod(sizes)
    name = tensors.element_of(declared.elem_type).name
    listed = ", ".join(repr(tensors.as_stored(name, item)) for item in items)
    return f"{spelling.array_type(declared.elem_type, sizes)} {{{listed}}}"


class _OnnxSyntax(AttributeSyntax):
    brackets = ("[]",)

    def parse(self, op: Operation, name: str, text: str) -> Any:
        try:
            value = python_value(parse_attribute(name, text))
        except ValueError:
            return text
        return text if value is None else value

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        if isinstance(value, str):
            is_content = isinstance(value, String) or (value.isidentifier() and value not in ("inf", "nan"))
            return self.quote(value) if is_content else super().spell(op, name, value, example)
        if name == "value" and op.name in ("Constant", "ConstantOfShape"):
            type = op.results[0].type if op.results else None
            return _tensor_text(value, type if op.name == "Constant" else type and f"{type.partition('[')[0]}[1]")
        if isinstance(value, list):
            value = [int(item) if isinstance(item, bool) else item for item in value]
        return super().spell(op, name, int(value) if isinstance(value, bool) else value, example)

    def quote(self, content: str) -> str:
        return spelling.quoted(content)

    def known_example(self, op: Operation, name: str) -> str | None:
        return _EXAMPLES.get(name)

    def constant(self, value: Value) -> Any:
        op = value.op
        held = message(op.text).attribute if op and op.meaning.constant else ()
        return python_value(held[0]) if held else None

    def make_constant(self, rewriter: Rewriter, value: Any, type: str | None, at: Place | None) -> Value:
        return rewriter.create("Constant", types=[type], attributes={"value": value}, at=at).result

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        held = attribute(op, name) if is_node(op) else None
        if op.name != INITIALIZER and not (held and schema.subgraphs(held)):
            yield op, compose(op, with_attribute(op.attributes, name, text), op)

    def edit_for(self, op: Operation, name: str, text: str | None) -> TextEdit:
        """The first of `edits`. It is not read back: a message is always valid, and rounds a float to 32 bits."""
        return next(self.edits(op, name, text), None) or super().edit_for(op, name, text)


SYNTAX = _OnnxSyntax()
