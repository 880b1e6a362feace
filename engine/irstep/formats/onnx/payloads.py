"""What the `text` of an ONNX node holds, and the names of the ops that irstep makes for a graph's structure.

A node's text has three parts: the piece of the file if that is text, a checksum of the names in that piece, and the
node's protobuf message without its values and subgraphs. Steps and traces carry it as they do any text.
"""

from binascii import a2b_base64, b2a_base64
from collections.abc import Sequence
from functools import lru_cache

from irstep.formats.onnx import schema
from irstep.formats.onnx.schema import Proto
from irstep.ir import Block, Module, Operation, Value

GRAPH, FUNCTION, INITIALIZER, OUTPUT = "graph", "function", "initializer", "output"
STRUCTURE = frozenset({GRAPH, FUNCTION, INITIALIZER, OUTPUT})
OMITTED = '""'
"""The name of an optional operand or result that is left out."""
OVERRIDABLE = "input"
"""The `op_type` in the message of an initializer that is only the default value of an input."""
FUSED_DOMAIN = "irstep.fused"

_SEPARATOR = "\x1f"
_KINDS = {"Model": "M", "Graph": "G", "Function": "F", "Node": "N"}
_KIND_OF = {letter: kind for kind, letter in _KINDS.items()}


def pack(message: Proto | None, written: str = "", checksum: str = "") -> str:
    encoded = "" if message is None else b2a_base64(message.SerializeToString(), newline=False).decode()
    letter = "" if message is None else _KINDS[type(message).__name__]
    return f"{written}{_SEPARATOR}{checksum}{_SEPARATOR}{letter}{encoded}"


def parts(text: str) -> list[str]:
    """The piece of the file, its checksum, and the encoded message."""
    found = text.rsplit(_SEPARATOR, 2)
    return found if len(found) == 3 else ["", "", ""]


def as_written(text: str, written: str, checksum: str) -> str:
    """The node's text with a piece of the file."""
    return _SEPARATOR.join([written, checksum, parts(text)[2]])


@lru_cache(maxsize=2**15)
def message(text: str) -> Proto:
    """The message in a node's text. It is shared, so copy it before changing it."""
    encoded = parts(text)[2]
    return schema.decode(_KIND_OF.get(encoded[:1], "Node"), a2b_base64(encoded[1:]))


def operator_name(domain: str, op_type: str) -> str:
    if domain in schema.STANDARD_DOMAINS:
        return f"ai.onnx.{op_type}" if op_type in STRUCTURE or op_type == "file" else op_type
    return f"{domain}.{op_type}"


def is_node(op: Operation) -> bool:
    """Whether the op is one of the model's nodes."""
    return op.name not in STRUCTURE and op is not op.module.root


def main_graph(module: Module) -> Operation:
    return next((op for op in module.body if op.name == GRAPH), module.root)


def header_of(block: Block) -> Proto:
    """The `Graph` or `Function` message of a block, which has its name."""
    owner = block.parent
    return message(owner.text if owner and owner.name in (GRAPH, FUNCTION) else block.text)


def outputs_of(block: Block) -> list[Value]:
    return block.last.operands if block.last and block.last.name == OUTPUT else []


def attribute(op: Operation, name: str) -> Proto | None:
    return next((found for found in message(op.text).attribute[:] if found.name == name), None)


def attributes_of(holder: Proto) -> Sequence[Proto]:
    """A node's attributes, or the default values of a function's. Other messages have none."""
    field = {"Node": "attribute", "Function": "attribute_proto"}.get(holder.DESCRIPTOR.name)
    return getattr(holder, field) if field else ()


def node_tensors(text: str) -> list[Proto]:
    """The tensors in the text of any op."""
    return [tensor for each in attributes_of(message(text)) for tensor in schema.tensors(each)]
