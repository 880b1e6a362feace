"""The attributes that only spell out their default. Some exporters write them, as onnxruntime does."""

import json
from functools import cache
from importlib.resources import files

from irstep.formats.onnx import schema
from irstep.formats.onnx.schema import Proto

_WINDOWED = frozenset(
    ("AveragePool", "Conv", "ConvInteger", "ConvTranspose", "DeformConv", "LpPool", "MaxPool", "QLinearConv")
)
_FOR_EACH_AXIS = {"strides": 1, "dilations": 1, "pads": 0}
"""The standard gives these defaults only in words."""


@cache
def _table() -> dict[str, dict[str, object]]:
    """By operator and attribute, as scripts/onnx_defaults.py writes it."""
    table: dict[str, dict[str, object]] = json.loads(files(__package__).joinpath("defaults.json").read_bytes())
    return table


def is_default(node: Proto, held: Proto) -> bool:
    """Whether the node means the same without this attribute, in every opset."""
    if node.domain not in ("", "ai.onnx") or held.ref_attr_name:
        return False
    kind, field = schema.ATTRIBUTE_KINDS.get(held.type, ("", ""))
    if kind == "ints":
        return node.op_type in _WINDOWED and set(held.ints) == {_FOR_EACH_AXIS.get(held.name)}
    default = _table().get(node.op_type, {}).get(held.name)
    if default is None or kind not in ("int", "float", "string"):
        return False
    return bool(getattr(held, field) == (default.encode() if isinstance(default, str) else default))
