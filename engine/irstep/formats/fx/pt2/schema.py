"""The enumerations and symbolic sizes of an exported program's JSON, as PyTorch prints them."""

from typing import Any, TypeAlias

from irstep.formats.fx.text.calls import split_items
from irstep.formats.fx.typed_attributes import DTYPES

Json: TypeAlias = dict[str, Any]

ELEMENTS = dict(
    enumerate(("u8", "i8", "i16", "i32", "i64", "f16", "f32", "f64", "c32", "c64", "c128", "b8", "bf16"), 1)
)
ELEMENTS |= dict(enumerate(("u16", "f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e5m2fnuz", "f8e8m0fnu", "u32", "u64"), 28))
_LAYOUTS = ("sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc", "_mkldnn", "strided")
_MEMORY_FORMATS = ("contiguous_format", "channels_last", "channels_last_3d", "preserve_format")
ENUMERATIONS = {
    "as_scalar_type": {number: f"torch.{DTYPES[element]}" for number, element in ELEMENTS.items()},
    "as_layout": {number: f"torch.{name}" for number, name in enumerate(_LAYOUTS, 1)},
    "as_memory_format": {number: f"torch.{name}" for number, name in enumerate(_MEMORY_FORMATS, 1)},
}
VALUE_TABLES = {
    "as_tensor": "tensor_values",
    "as_sym_int": "sym_int_values",
    "as_sym_bool": "sym_bool_values",
    "as_sym_float": "sym_float_values",
    "as_custom_obj": "custom_obj_values",
}
"""For each kind of argument that names a value, the graph's table that describes such values."""
KEYWORD = 2

_COMPARISONS = {"GreaterThan": " >= ", "LessThan": " <= ", "StrictGreaterThan": " > ", "StrictLessThan": " < "}
_SIGNS = {"Add": " + ", "Mul": "*", "Pow": "**", "FloorDiv": "//", "And": " & ", "Or": " | ", **_COMPARISONS}
_SHORT_NAMES = {"Equality": "Eq", "Unequality": "Ne"}


def variant(union: Json) -> tuple[str, Any]:
    """The kind and the value of a union. Old releases write them as `$type` and `$value`."""
    if "$type" in union:
        return union["$type"], union["$value"]
    ((kind, value),) = union.items()
    return kind, value


def symbolic(union: Json) -> str:
    """A size or a symbolic number."""
    kind, value = variant(union)
    return _expression(value["expr_str"]) if kind == "as_expr" else str(value)


def _expression(text: str, within: str = "") -> str:
    """`Mul(Integer(2), Symbol('s0', integer=True))` gives `2*s0`."""
    function, _, rest = text.partition("(")
    if not (function.isidentifier() and rest.endswith(")")):
        return text
    items = split_items(rest[:-1])
    if function in ("Symbol", "Integer", "Float"):
        return items[0].strip("'")
    operands = [_expression(item, function) for item in items]
    if function not in _SIGNS:
        return f"{_SHORT_NAMES.get(function, function)}({', '.join(operands)})"
    joined = _SIGNS[function].join(operands).replace("+ -", "- ").replace("- 1*", "- ")
    binds_less = within in _SIGNS and within not in ("Add", *_COMPARISONS)
    return f"({joined})" if binds_less or function == "FloorDiv" else joined
