"""The element types of ONNX, and the data of a tensor that holds it itself."""

import struct
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from irstep.formats.onnx import schema
from irstep.formats.onnx.schema import Proto


class Element(NamedTuple):
    """One of ONNX's element types, and how a tensor stores it."""

    name: str
    short: str
    code: str
    """The `struct` code of one stored number. For a type that Python lacks, that of its bit pattern."""
    field: str = "int32_data"


ELEMENTS = dict(
    enumerate(
        [
            Element("undefined", "?", "B"),
            Element("float", "f32", "f", "float_data"),
            Element("uint8", "u8", "B"),
            Element("int8", "i8", "b"),
            Element("uint16", "u16", "H"),
            Element("int16", "i16", "h"),
            Element("int32", "i32", "i"),
            Element("int64", "i64", "q", "int64_data"),
            Element("string", "string", "", "string_data"),
            Element("bool", "bool", "B"),
            Element("float16", "f16", "H"),
            Element("double", "f64", "d", "double_data"),
            Element("uint32", "u32", "I", "uint64_data"),
            Element("uint64", "u64", "Q", "uint64_data"),
            Element("complex64", "c64", "f", "float_data"),
            Element("complex128", "c128", "d", "double_data"),
            Element("bfloat16", "bf16", "H"),
            *(Element(f"float8{kind}", f"f8{kind}", "B") for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")),
            Element("uint4", "u4", "B"),
            Element("int4", "i4", "B"),
            Element("float4e2m1", "f4e2m1", "B"),
            Element("float8e8m0", "f8e8m0", "B"),
            Element("uint2", "u2", "B"),
            Element("int2", "i2", "B"),
            Element("float6e2m3", "f6e2m3", "B"),
            Element("float6e3m2", "f6e3m2", "B"),
        ]
    )
)
ELEMENT_NUMBERS = {element.name: number for number, element in ELEMENTS.items()}
DATA_FIELDS = {4: "float_data", 5: "int32_data", 6: "string_data", 7: "int64_data", 9: "raw_data"} | {
    10: "double_data",
    11: "uint64_data",
}
EXTERNAL = 1

_LARGEST_CONSTANT = 8
_LARGEST_INDEX_LIST = 64
_INDICES = ("int64", "int32", "bool")
_PLAIN = {"float", "double", "bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))}


def element_of(number: int) -> Element:
    """The element type; for one that is newer than irstep, a stand-in that keeps its number."""
    return ELEMENTS.get(number) or Element(f"type{number}", f"type{number}", "B")


def is_weight(tensor: Proto) -> bool:
    """Whether the tensor is too large to be a part of the program, as a scale, a shape or a list of axes is."""
    count = prod(tensor.dims[:])
    return count > _LARGEST_INDEX_LIST or (
        count > _LARGEST_CONSTANT and element_of(tensor.data_type).name not in _INDICES
    )


def listed_weight(attribute: Proto) -> Proto | None:
    """The tensor for a long list of floats, which is how a tree ensemble or a linear model has its weights."""
    count = len(attribute.floats)
    if count <= _LARGEST_CONSTANT:
        return None
    return schema.new("Tensor", dims=[count], data_type=ELEMENT_NUMBERS["float"], float_data=attribute.floats)


def holds_weight(attribute: Proto) -> bool:
    """Whether the attribute itself has the elements of a weight."""
    held = schema.tensors(attribute)
    return len(attribute.floats) > _LARGEST_CONSTANT or any(is_weight(each) and holds_data(each) for each in held)


def holds_data(tensor: Proto) -> bool:
    return not tensor.key and tensor.data_location != EXTERNAL


def stored_numbers(tensor: Proto) -> Sequence[Any]:
    """The elements as ONNX's text has them: bit patterns for narrow floats, and two numbers for a complex one."""
    element, raw = element_of(tensor.data_type), tensor.raw_data
    if not (raw and element.code):
        return list(getattr(tensor, element.field))
    return struct.unpack_from(f"<{len(raw) // struct.calcsize(element.code)}{element.code}", raw)


def raw_bytes(tensor: Proto) -> bytes:
    """The data in one encoding, whichever field holds it."""
    element = element_of(tensor.data_type)
    numbers = getattr(tensor, element.field)
    if tensor.raw_data or not element.code:
        return tensor.raw_data or repr(list(numbers)).encode()
    try:
        return struct.pack(f"<{len(numbers)}{element.code}", *numbers)
    except struct.error:
        return repr(list(numbers)).encode()


def python_values(tensor: Proto) -> Sequence[Any] | None:
    """The elements as Python numbers; None if they are not available, or of a type that Python lacks."""
    name = element_of(tensor.data_type).name
    numbers = stored_numbers(tensor)
    if not holds_data(tensor) or len(numbers) != prod(tensor.dims) or min(tensor.dims, default=0) < 0:
        return None
    if name in ("float16", "bfloat16"):
        patterns = (struct.pack("<H", number & 0xFFFF) for number in numbers)
        code, padding = ("<e", b"") if name == "float16" else ("<f", b"\0\0")
        return [struct.unpack(code, padding + pattern)[0] for pattern in patterns]
    return None if name not in _PLAIN else list(map(bool, numbers)) if name == "bool" else numbers


def as_stored(name: str, value: Any) -> int | float:
    """A Python number as ONNX's text has it for that element type. Raises `ValueError` if it does not fit."""
    from irstep.ir.constants import as_bool, as_float, as_int

    if name == "float16":
        return int.from_bytes(struct.pack("<e", as_float(value)), "little")
    if name == "bfloat16":
        bits = int.from_bytes(struct.pack("<f", as_float(value)), "little")
        return bits + 0x7FFF + (bits >> 16 & 1) >> 16
    if name not in _PLAIN:
        raise ValueError(f"irstep cannot write elements of the type {name}")
    if "int" in name:
        return as_int(value, int(name.lstrip("uint")), signed=not name.startswith("u"))
    return int(as_bool(value)) if name == "bool" else as_float(value)
