"""Spells names, types, tensors and attributes in ONNX's text syntax."""

import re
import struct
from collections.abc import Iterable
from functools import lru_cache
from math import isfinite

from irstep.formats.onnx import schema, tensors, weights
from irstep.formats.onnx.schema import Proto
from irstep.formats.onnx.tensors import element_of

_SIZE = re.compile(r'"(?:[^"\\]|\\.)*+"|[-\w?]++')


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def name(text: str) -> str:
    return text if text.isidentifier() and text.isascii() else quoted(text)


def float32(value: float) -> str:
    """The shortest text that reads back as the same 32-bit float."""
    if not isfinite(value):
        return repr(value)
    packed = struct.pack("<f", value)
    shorter = (float(f"{value:.{digits}g}") for digits in (6, 7, 8) if abs(value) < 3.4e38)
    return repr(next((short for short in shorter if struct.pack("<f", short) == packed), float(f"{value:.9g}")))


def type_text(type: Proto) -> str | None:
    """The type in ONNX's text syntax; None for a type that says nothing."""
    return _type_text(type.SerializeToString()) or None


@lru_cache(maxsize=4096)
def _type_text(encoded: bytes) -> str:
    type = schema.decode("Type", encoded)
    for kind, field in (("seq", "sequence_type"), ("optional", "optional_type")):
        if type.HasField(field):
            return f"{kind}({type_text(getattr(type, field).elem_type) or 'undefined[]'})"
    if type.HasField("map_type"):
        return f"map({element_of(type.map_type.key_type).name}, {type_text(type.map_type.value_type) or 'undefined[]'})"
    if type.HasField("opaque_type"):
        return f"opaque({name(type.opaque_type.domain)}, {name(type.opaque_type.name)})"
    if type.HasField("sparse_tensor_type"):
        return f"sparse_tensor({_tensor_type(type.sparse_tensor_type)})"
    return _tensor_type(type.tensor_type) if type.tensor_type.elem_type else ""


def _tensor_type(type: Proto) -> str:
    """`float` is a scalar, and `float[]` has an unknown rank."""
    if not type.HasField("shape"):
        return f"{element_of(type.elem_type).name}[]"
    sizes = (
        dim.dim_value if dim.HasField("dim_value") else name(dim.dim_param) if dim.dim_param else "?"
        for dim in type.shape.dim
    )
    return array_type(type.elem_type, sizes)


def array_type(element: int, sizes: Iterable[object]) -> str:
    listed = ",".join(map(str, sizes))
    return element_of(element).name + (f"[{listed}]" if listed else "")


@lru_cache(maxsize=4096)
def short_type(type: str) -> str:
    """`f32[N,3]`; `f32[*]` for an unknown rank."""
    element, bracket, sizes = type.partition("[")
    if element in tensors.ELEMENT_NUMBERS:
        short = tensors.ELEMENTS[tensors.ELEMENT_NUMBERS[element]].short
        return short + bracket + ("*]" if sizes == "]" else sizes.replace('"', ""))
    return type


def may_be_same_type(old: str, new: str) -> bool:
    """Whether two types agree in all that both give. A named size may equal any other."""
    (old_element, _, old_sizes), (new_element, _, new_sizes) = (type.partition("[") for type in (old, new))
    if old_element != new_element or "]" in (old_sizes[:1], new_sizes[:1]):
        return old_element == new_element
    first, second = (_SIZE.findall(sizes) for sizes in (old_sizes, new_sizes))
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(a == b or not (a.isdecimal() and b.isdecimal()) for a, b in pairs)


def tensor_type(tensor: Proto) -> str:
    return _sized_type(tensor.data_type, *tensor.dims[:])


@lru_cache(maxsize=4096)
def _sized_type(element: int, *sizes: int) -> str:
    return array_type(element, sizes)


def entries(pairs: Iterable[Proto]) -> str:
    return "[" + ", ".join(f"{quoted(entry.key)}: {quoted(entry.value)}" for entry in pairs) + "]"


def tensor_data(tensor: Proto, with_digest: bool = False) -> str:
    """The elements in braces, or the entries of external data. A weight's digest costs a pass over its data."""
    if not tensors.holds_data(tensor):
        if with_digest and (digest := weights.digest(tensor)):
            return f"{{sha256 {digest[:12]}}}"
        if tensor.key.startswith(weights.HASHED):
            return f"{{{tensor.key}}}"
        return entries(tensor.external_data) if tensor.external_data and not tensor.key else "{...}"
    code = element_of(tensor.data_type).code
    spell = float32 if code == "f" else repr if code else _string
    return "{" + ", ".join(map(spell, tensors.stored_numbers(tensor))) + "}"


def _string(content: bytes) -> str:
    return quoted(content.decode(errors="backslashreplace"))


def attribute_value(attribute: Proto, with_digest: bool = False) -> str:
    """The value of an attribute that holds no graph."""
    if attribute.ref_attr_name:
        return f"@{name(attribute.ref_attr_name)}"
    kind, field = schema.ATTRIBUTE_KINDS.get(attribute.type, ("", ""))
    if not kind:
        return "?"

    def spell(item: Proto) -> str:
        match kind.removesuffix("s"):
            case "tensor":
                data = tensor_data(item, with_digest)
                return f"{tensor_type(item)} {'= ' * data.startswith('[')}{data}"
            case "sparse_tensor":
                listed = ", ".join(tensor_data(part, with_digest) for part in (item.indices, item.values))
                return f"sparse_tensor({array_type(item.values.data_type, item.dims)}) {{{listed}}}"
            case "type_proto":
                return type_text(item) or "undefined[]"
        return float32(item) if isinstance(item, float) else _string(item) if isinstance(item, bytes) else str(item)

    value = getattr(attribute, field)
    return f"[{', '.join(map(spell, value))}]" if kind.endswith("s") else spell(value)


def attribute_head(attribute: Proto) -> str:
    kind = schema.ATTRIBUTE_KINDS.get(attribute.type)
    return f"{name(attribute.name)}: {kind[0]} = " if kind else f"{name(attribute.name)} = "


def attribute(attribute: Proto) -> str:
    return attribute_head(attribute) + attribute_value(attribute)
