"""Prepares a model for a trace: a weight that is written in a text or a node becomes its hash, and paths get short."""

import re
from contextlib import suppress

from irstep.errors import IrstepError
from irstep.formats.onnx import FORMAT, recognition, schema, sources, spelling, tensors, weights
from irstep.formats.onnx.payloads import attributes_of, message, pack, parts
from irstep.formats.onnx.schema import Proto
from irstep.formats.onnx.text.tokens import STRING
from irstep.formats.onnx.text.values import parse_attribute
from irstep.ir import Block, Module, Operation, Region
from irstep.ir.printer import print_op
from irstep.ir.redaction import Redactor

_GAP = r"(?:\s++|#[^\n]*+)*+"
_TENSOR = (
    rf"\b(?P<type>\w++{_GAP}\[(?:[\d,\s]++|#[^\n]*+)++\]){_GAP}(?:\w++|{STRING})?{_GAP}=?{_GAP}"
    rf'(?P<elements>\{{(?:[^{{}}"#]++|{STRING}|#[^\n]*+)*+\}})'
)
_LIST = rf"(?P<floats>\bfloats{_GAP})?={_GAP}(?P<items>\[(?:[-+\w.,\s]++|#[^\n]*+)++\])"
_DATA = re.compile(rf"{STRING}|#[^\n]*+|{_TENSOR}|{_LIST}", re.DOTALL)
_NUMBERS = r"[-+.e\d]{0,30}+(?:, [-+.e\d]*+)++"
_CLIPPED_ELEMENTS = re.compile(rf"…{_NUMBERS},?…?|{_NUMBERS},?…")


def redact_node(node: Proto, keeps_weights: bool) -> None:
    """Change a node's or a function's message in place."""
    if node.DESCRIPTOR.name == "Node":
        sources.shorten_paths(node)
    if not keeps_weights:
        for attribute in attributes_of(node):
            weights.leave_out(attribute)


def _hashed(found: re.Match[str]) -> str:
    """A tensor or a list with a hash in place of its elements, if it is a weight. Line numbers stay as they are."""
    data = found["elements"] or found["items"]
    with suppress(ValueError):
        type = schema.ATTRIBUTE_TYPES["floats"] if found["floats"] else 0
        if data and weights.leave_out(attribute := parse_attribute("", (found["type"] or "") + data, type)):
            if found["elements"]:
                start = found[0].removesuffix(data)
            else:
                start = "tensor " * bool(type) + f"= {spelling.tensor_type(attribute.t)} "
            return f"{start}{{{attribute.t.key}" + "\n" * (found[0].count("\n") - start.count("\n")) + "}"
    return found[0]


def _texts(module: Module) -> list[str]:
    return [node.text for node in module.nodes if isinstance(node, Operation | Block | Region)]


def _has_weights(module: Module) -> bool:
    attributes = (each for op in module.ops() for each in attributes_of(message(op.text)))
    return any(map(tensors.holds_weight, attributes))


class OnnxRedactor(Redactor):
    def __init__(self, keeps_weights: bool) -> None:
        super().__init__(keeps_weights)
        self._reread: dict[str, str] = {}
        """The first IR's nodes as they read after redaction, with checksums that keep their text as it was written."""

    def text(self, text: str) -> str:
        if self.keeps_weights or not _has_weights(module := FORMAT.read(text)):
            return text
        is_printout = recognition.is_from_onnx_ir(text)
        text = _DATA.sub(_hashed, print_op(module.root) if is_printout else text)
        if _has_weights(reread := FORMAT.read(text)):
            raise IrstepError("irstep cannot take the weights out of this text; use --weights or the binary model")
        if not is_printout:
            self._reread = dict(zip(_texts(module), _texts(reread), strict=True))
        return text

    def node_text(self, text: str) -> str:
        if text in self._reread or not text:
            return self._reread.get(text, text)
        written, checksum, encoded = parts(text)
        node = schema.copy(message(text)) if encoded else None
        if node is not None:
            redact_node(node, self.keeps_weights)
        if written and not self.keeps_weights:
            if checksum and not encoded and recognition.is_from_onnx_ir(written):
                return "" if _has_weights(FORMAT.read(written)) else text
            written = _DATA.sub(_hashed, written)
        return pack(node, written, checksum)

    def sentence(self, text: str) -> str:
        return text if self.keeps_weights or "…" not in text else _CLIPPED_ELEMENTS.sub("…", text)
