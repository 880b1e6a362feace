"""ONNX's protobuf messages, declared here so that irstep needs only the protobuf library and not the onnx package.

A field that is not listed is kept as it is. Fields from 1000 on are irstep's own, and are never in a user's file.
"""

from functools import cache
from typing import Any, TypeAlias, cast

Proto: TypeAlias = Any
"""A message. Its class is made at run time."""

STANDARD_DOMAINS = ("", "ai.onnx")
"""The two names of the domain that holds the standard operators."""

_GRAPH_SOURCE = "1001 source Source"
_MESSAGES = {
    "Model": "1 ir_version int64, 2 producer_name string, 3 producer_version string, 4 domain string, "
    "5 model_version int64, 6 doc_string string, 7 graph Graph, 8 opset_import *Opset, 14 metadata_props *Entry, "
    f"20 training_info *bytes, 25 functions *Function, 1000 weights *StoredWeight, {_GRAPH_SOURCE}",
    "Opset": "1 domain string, 2 version int64",
    "Entry": "1 key string, 2 value string",
    "Graph": "1 node *Node, 2 name string, 5 initializer *Tensor, 11 input *ValueInfo, 12 output *ValueInfo, "
    f"13 value_info *ValueInfo, 15 sparse_initializer *SparseTensor, {_GRAPH_SOURCE}",
    "Function": "1 name string, 4 input *string, 5 output *string, 6 attribute *string, 7 node *Node, "
    "8 doc_string string, 9 opset_import *Opset, 10 domain string, 11 attribute_proto *Attribute, "
    f"12 value_info *ValueInfo, 13 overload string, {_GRAPH_SOURCE}",
    "Node": "1 input *string, 2 output *string, 3 name string, 4 op_type string, 5 attribute *Attribute, "
    f"6 doc_string bytes, 7 domain string, 8 overload string, 9 metadata_props *Entry, {_GRAPH_SOURCE}",
    "Attribute": "1 name string, 2 f float, 3 i int64, 4 s bytes, 5 t Tensor, 6 g Graph, 7 floats *float, "
    "8 ints *int64, 9 strings *bytes, 10 tensors *Tensor, 11 graphs *Graph, 14 tp Type, 15 type_protos *Type, "
    "20 type int32, 21 ref_attr_name string, 22 sparse_tensor SparseTensor, 23 sparse_tensors *SparseTensor",
    "Tensor": "1 dims *int64, 2 data_type int32, 4 float_data *float, 5 int32_data *int32, 6 string_data *bytes, "
    "7 int64_data *int64, 8 name string, 9 raw_data bytes, 10 double_data *double, 11 uint64_data *uint64, "
    "13 external_data *Entry, 14 data_location int32, 1000 key string, 1002 line int32",
    "SparseTensor": "1 values Tensor, 2 indices Tensor, 3 dims *int64",
    "ValueInfo": "1 name string, 2 type Type",
    "Type": "1 tensor_type TensorType, 4 sequence_type Holder, 5 map_type Map, 7 opaque_type Opaque, "
    "8 sparse_tensor_type TensorType, 9 optional_type Holder",
    "TensorType": "1 elem_type int32, 2 shape Shape",
    "Holder": "1 elem_type Type",
    "Map": "1 key_type int32, 2 value_type Type",
    "Opaque": "1 domain string, 2 name string",
    "Shape": "1 dim *Dimension",
    "Dimension": "1 dim_value int64, 2 dim_param string",
    # What a trace knows of a weight. `fields` are the data fields of its tensor, encoded.
    "StoredWeight": "1 key string, 2 digest string, 3 fields bytes",
    # Where a text has a part of the model: its line, its text, and for a graph its closing brace and what follows.
    "Source": "1 line int32, 2 text string, 3 closing string, 4 after string, 5 closing_line int32",
}

ATTRIBUTE_KINDS = {
    **{1: ("float", "f"), 2: ("int", "i"), 3: ("string", "s"), 4: ("tensor", "t"), 5: ("graph", "g")},
    **{6: ("floats", "floats"), 7: ("ints", "ints"), 8: ("strings", "strings"), 9: ("tensors", "tensors")},
    **{10: ("graphs", "graphs"), 11: ("sparse_tensor", "sparse_tensor"), 12: ("sparse_tensors", "sparse_tensors")},
    **{13: ("type_proto", "tp"), 14: ("type_protos", "type_protos")},
}
"""For each type of attribute, its name in the text and the field that holds its value."""
ATTRIBUTE_TYPES = {name: number for number, (name, _) in ATTRIBUTE_KINDS.items()}
MAX_DEPTH = 25
"""Subgraphs inside subgraphs. The protobuf library stops a little further in."""


def new(kind: str, **fields: object) -> Proto:
    return _classes()[kind](**fields)


def decode(kind: str, data: bytes) -> Proto:
    """The message in the bytes. Raises `ValueError` if they are no such message."""
    try:
        return _classes()[kind].FromString(data)
    except _decode_error() as error:
        raise ValueError("its protobuf encoding is not valid, or is nested too deeply") from error


def _decode_error() -> type[Exception]:
    from google.protobuf.message import DecodeError

    return cast("type[Exception]", DecodeError)


def copy(message: Proto) -> Proto:
    twin = type(message)()
    twin.CopyFrom(message)
    return twin


def subgraphs(attribute: Proto) -> list[Proto]:
    return [attribute.g] if attribute.HasField("g") else attribute.graphs[:]


def tensors(attribute: Proto) -> list[Proto]:
    """The tensors in an attribute, apart from those of its subgraphs."""
    if attribute.HasField("t"):
        return [attribute.t]
    sparse = [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
    return [*attribute.tensors, *(part for tensor in sparse for part in (tensor.values, tensor.indices))]


@cache
def _classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # other formats never need it

    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="onnx", syntax="editions", edition=descriptor_pb2.EDITION_2023)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, key, spelled in map(str.split, fields.split(", ")):
            kind = spelled.lstrip("*")
            message.field.add(
                name=key,
                number=int(number),
                label=field.LABEL_OPTIONAL if kind == spelled else field.LABEL_REPEATED,
                type=field.TYPE_MESSAGE if kind in _MESSAGES else getattr(field, f"TYPE_{kind.upper()}"),
                type_name=f".{kind}" if kind in _MESSAGES else None,
            )
    return dict(message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))
