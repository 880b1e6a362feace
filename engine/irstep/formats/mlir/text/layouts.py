"""Reads the layout of a memref or the encoding of a tensor, and describes Triton's encodings in words."""

import re
from functools import lru_cache

from irstep.formats.scanning import Regex
from irstep.ir.labels import NO_LAYOUT, Layout
from irstep.textutil import split_outside_brackets

_SHAPED = Regex(r"(?:tensor|memref|!\w+\.memdesc)<(.*)>", re.S)
_WITH_FIELDS = Regex(r"#\w+\.(\w+)<\{?(.*?)\}?>", re.S)
_FIELD = Regex(r"(\w+)\s*=\s*(.*)", re.S)
_NUMBERS = Regex(r"\[([\d, ]+)\]")
_NAMES = {"nvidia_mma": "mma", "amd_mfma": "mfma", "amd_wmma": "wmma", "swizzled_shared": "shared"}
_SIZES = {"sizePerThread": "per thread", "threadsPerWarp": "threads", "warpsPerCTA": "warps", "instrShape": "tile"}
_OPERANDS = {"0": "A", "1": "B"}
_MOST_PARENTS = 4


@lru_cache(maxsize=1024)
def layout_in(type: str) -> Layout:
    """The layout in a type whose aliases are written out."""
    shaped = _SHAPED.fullmatch(type)
    parts = split_outside_brackets(shaped[1]) if shaped else []
    return _layout_of(parts[1], _MOST_PARENTS) if parts[1:] else NO_LAYOUT


def _layout_of(attribute: str, parents: int) -> Layout:
    found = _WITH_FIELDS.fullmatch(attribute)
    pairs = [_FIELD.fullmatch(field) for field in split_outside_brackets(found[2])] if found else []
    if not found or not pairs or not all(pairs):
        return Layout(attribute.removeprefix("#"))
    name, fields = _NAMES.get(found[1], found[1]), {pair[1]: pair[2] for pair in pairs if pair}
    if name == "slice" and "dim" in fields:
        name = f"slice {fields.pop('dim')}"
    elif name == "dot_op" and fields.get("opIdx") in _OPERANDS:
        name = f"operand {_OPERANDS[fields.pop('opIdx')]}"
    parent = _layout_of(fields.pop("parent"), parents - 1) if "parent" in fields and parents else NO_LAYOUT
    own = tuple(_field(key, value) for key, value in fields.items())
    return Layout(f"{name} of {parent.name}" if parent.name else name, own + parent.fields)


def _field(key: str, value: str) -> tuple[str, str]:
    if key in _SIZES and (numbers := _NUMBERS.fullmatch(value)):
        return _SIZES[key], numbers[1].replace(" ", "").replace(",", "×")
    return key, value.replace(", ", ",")
