"""The attributes that only spell out their default. Some exporters write them, as onnxruntime does."""

import json
from functools import cache
from importlib.resources import files

from irstep.formats.onnx import schema
from irstep.formats.onnx.schema import Proto

_WINDOWED = frozenset(
    ("AveragePool", "Conv", "ConvInteger", "ConvTranspose", "DeformConv", "LpPool", "MaxPool", "QLinearConv")
)
_FOR_EACH_AXIS = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}
"""The standard gives these defaults only in words."""


@cache
def _table() -> dict[str, dict[str, object]]:
    """By operator and attribute, as scripts/onnx_defaults.py writes it."""
    table: dict[str, dict[str, object]] = json.loads(files(__package__).joinpath("defaults.json").read_bytes())
    return table


def _defaults(node: Proto) -> dict[str, object]:
    return _table().get(node.op_type, {}) if node.domain in schema.STANDARD_DOMAINS else {}


def defaults_of_opset(node: Proto, opset: int) -> dict[str, object]:
    """The node's defaults in this opset, for the attributes whose default is not the same in all."""
    found = {
        name: next((value for since, value in reversed(changes) if since <= opset), None)
        for name, changes in _defaults(node).items()
        if isinstance(changes, list)
    }
    return {name: value for name, value in found.items() if value is not None}


def scalar_of(held: Proto) -> object:
    """An attribute's number or string, as the table has it; None for any other kind."""
    kind, field = schema.ATTRIBUTE_KINDS.get(held.type, ("", ""))
    if held.ref_attr_name or kind not in ("int", "float", "string"):
        return None
    return held.s.decode(errors="surrogateescape") if kind == "string" else getattr(held, field)


def is_default(node: Proto, held: Proto) -> bool:
    """Whether the node means the same without this attribute, in every opset."""
    if node.op_type in _WINDOWED and held.ints and node.domain in schema.STANDARD_DOMAINS:
        return set(held.ints) == {_FOR_EACH_AXIS.get(held.name)}
    return held.name in _defaults(node) and scalar_of(held) == _defaults(node)[held.name]
