"""Finds the tensors in an encoded model, so that their data can go around the protobuf library, which would copy it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from irstep.formats.onnx.schema import MAX_DEPTH

Piece: TypeAlias = bytes | memoryview

_LEADS_TO_TENSORS = {
    "Model": {7: "Graph", 25: "Function", 1000: "StoredWeight"},
    "Graph": {1: "Node", 5: "Tensor", 15: "SparseTensor"},
    "Function": {7: "Node", 11: "Attribute"},
    "Node": {5: "Attribute"},
    "Attribute": {5: "Tensor", 6: "Graph", 10: "Tensor", 11: "Graph", 22: "SparseTensor", 23: "SparseTensor"},
    "SparseTensor": {1: "Tensor", 2: "Tensor"},
}
_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    """The number of one field in an encoded message, and where its bytes are."""

    number: int
    start: int
    content: int
    """Where the value begins, after the tag and any length."""
    stop: int
    is_delimited: bool


def fields(data: Piece, at: int, stop: int, skips_short: bool = False) -> Iterator[Field]:
    """The fields of one message. Raises `ValueError` if it is damaged.

    With `skips_short`, messages of under 128 bytes, which most nodes are, may be left out.
    """
    while at < stop:
        if skips_short and at + 130 < stop and data[at] & 0x87 == _DELIMITED and data[at + 1] < 0x80:
            at += 2 + data[at + 1]
            continue
        tag, content = _varint(data, at, stop)
        if tag & 7 == _DELIMITED:
            length, content = _varint(data, content, stop)
            end = content + length
        elif tag & 7 == 0:
            end = _varint(data, content, stop)[1]
        else:
            end = content + _FIXED_SIZES.get(tag & 7, 0)
        if tag < 8 or (end == content and tag & 7 != _DELIMITED):
            raise ValueError(f"byte {at:,} does not start a protobuf field")
        if end > stop:
            raise ValueError(f"it is cut off, or the field at byte {at:,} has a wrong length")
        yield Field(tag >> 3, at, content, end, tag & 7 == _DELIMITED)
        at = end


def header(number: int, length: int) -> bytes:
    """The tag and length that precede a message or bytes."""
    return _encoded(number << 3 | _DELIMITED) + _encoded(length)


def replace_tensors(data: Piece, least_size: int, replace: Callable[[int, int], list[Piece]]) -> list[Piece]:
    """A model in pieces, with `replace(start, stop)` for each tensor that is encoded in at least so many bytes."""

    def visit(kind: str, start: int, stop: int, depth: int) -> list[Piece]:
        if kind == "Tensor":
            return replace(start, stop)
        if depth > 3 * MAX_DEPTH + 6:
            raise ValueError(f"its subgraphs are nested deeper than irstep's limit of {MAX_DEPTH}")
        inner, pieces = _LEADS_TO_TENSORS.get(kind, {}), []
        for number, begin, content, end, is_delimited in fields(data, start, stop, least_size >= 0x80):
            if end - content >= least_size and number in inner and is_delimited:
                new = visit(inner[number], content, end, depth + 1)
                pieces += [data[start:begin], header(number, sum(map(len, new))), *new]
                start = end
        return [*pieces, data[start:stop]]

    return [piece for piece in visit("Model", 0, len(data), 0) if len(piece)]


def _varint(data: Piece, at: int, stop: int) -> tuple[int, int]:
    value = shift = 0
    while at < stop and shift < 70:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    raise ValueError(f"it is cut off or damaged at byte {at:,}")


def _encoded(value: int) -> bytes:
    groups = [value >> shift & 0x7F | 0x80 for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*groups[:-1], groups[-1] & 0x7F])
