"""HLO's attributes and literals as Python values, and back."""

import math
import re
from collections.abc import Iterator
from typing import Any

from irstep.formats.hlo import printer, syntax
from irstep.ir import Operation, Rewriter, Value
from irstep.ir.attributes import AttributeSyntax, TextEdit, parse_scalar
from irstep.ir.constants import (
    as_bool,
    as_float,
    as_int,
    as_list,
    repeated_value,
    require_shape,
    shape_of,
    splat,
    tensor,
)
from irstep.ir.rewriter import Place
from irstep.textutil import splice

_ARRAY = re.compile(r"(pred|[su]\d+|b?f\d\w*)\[([\d,]*)\](?:\{.*\})?")
_RANGE = re.compile(r"\[(\d+):(\d+)(?::(\d+))?\]")
_PADDING = re.compile(r"(-?\d+)_(-?\d+)(?:_(\d+))?")
_LONGEST_EXPANDED = 10_000
_OPCODES = {
    "dimensions={0}": "all-gather all-to-all broadcast concatenate map reduce reduce-scatter reverse sort transpose",
    "lhs_contracting_dims={0} rhs_contracting_dims={0} lhs_batch_dims={0} rhs_batch_dims={0}": "dot",
    "offset_dims={0} collapsed_slice_dims={0} start_index_map={0} slice_sizes={0} operand_batching_dims={0}": "gather",
    "update_window_dims={0} inserted_window_dims={0} scatter_dims_to_operand_dims={0} unique_indices=true": "scatter",
    "index_vector_dim=0 indices_are_sorted=true": "gather scatter",
    "feature_group_count=0 batch_group_count=0": "convolution",
    "exponent_bits=0 mantissa_bits=0": "reduce-precision",
    'custom_call_target="" custom_call_has_side_effect=true': "custom-call",
    "dynamic_slice_sizes={0}": "dynamic-slice",
    "index=0": "get-tuple-element",
    "number=0": "parameter",
    "iota_dimension=0": "iota",
    "is_stable=true": "sort",
    "k=0 largest=true": "topk",
    "direction=EQ": "compare",
    "slice={[0:1]}": "slice",
    "padding=0_0": "pad",
}
_EXAMPLES = {
    (opcode, attribute.partition("=")[0]): attribute.partition("=")[2]
    for attributes, opcodes in _OPCODES.items()
    for attribute in attributes.split()
    for opcode in opcodes.split()
}
_DIRECTIONS = ("EQ", "NE", "GE", "GT", "LE", "LT")


class HloAttributes(AttributeSyntax):
    brackets = ("{}",)
    separator = ","

    def parse(self, op: Operation, name: str, text: str) -> Any:
        if (op.name, name) == ("constant", "value"):
            return _parse_literal(text, op.result.type)
        if name == "slice":
            return [[int(start), int(limit), int(stride or 1)] for start, limit, stride in _RANGE.findall(text)]
        if name == "padding" and _PADDING.match(text):
            return [[int(low), int(high), int(interior or 0)] for low, high, interior in _PADDING.findall(text)]
        is_list = text.startswith("{") and not re.search(r'[=:"]', text)
        return super().parse(op, name, text) if is_list or not text.startswith("{") else text

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        if name == "direction" and value not in _DIRECTIONS:
            raise ValueError(f"it takes one of {', '.join(_DIRECTIONS)}")
        if isinstance(value, str):
            return super().spell(op, name, value, example)
        if (op.name, name) == ("constant", "value"):
            return _spell_literal(value, op.result.type)
        if (op.name, name) == ("slice", "slice"):
            ranges = _rows(value, "[start, limit] or [start, limit, stride]")
            return "{" + ", ".join(f"[{':'.join(row)}]" for row in ranges) + "}"
        if (op.name, name) == ("pad", "padding"):
            return "x".join(map("_".join, _rows(value, "[low, high] or [low, high, interior]")))
        if example is None:
            raise ValueError('irstep does not know this attribute of the opcode. Give its text, such as "{1,0}"')
        return super().spell(op, name, value, _EXAMPLES.get((op.name, name), example) if example == "{}" else example)

    def known_example(self, op: Operation, name: str) -> str | None:
        return _EXAMPLES.get((op.name, name))

    def constant(self, value: Value) -> Any:
        op, array = value.op, _ARRAY.fullmatch(value.type or "")
        if op is None or op.name != "broadcast" or array is None or len(op.operands) != 1:
            return super().constant(value)
        repeated = repeated_value(super().constant(op.operands[0]))
        return None if repeated is None else splat(repeated, _sizes(array))

    def make_constant(self, rewriter: Rewriter, value: Any, type: str | None, at: Place | None) -> Value:
        """HLO has no splat literal, so one number for an array becomes a broadcast scalar, as XLA writes it."""
        array, repeated = _ARRAY.fullmatch(type or ""), repeated_value(value)
        if array is None or not array[2] or repeated is None or shape_of(value) not in ((), _sizes(array)):
            return rewriter.create("constant", types=[type], attributes={"value": value}, at=at).result
        scalar = rewriter.create("constant", types=[f"{array[1]}[]"], attributes={"value": repeated}, at=at)
        return rewriter.create("broadcast", scalar, types=[type], attributes={"dimensions": []}, at=at).result

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        if name in syntax.CALLEE_KEYS or name == syntax.CONTROL or not op.results or op.regions:
            return
        found = syntax.INSTRUCTION.parts(op.text)
        if printer.LITERAL_KEYS.get(op.name) == name:
            yield op, splice(op.text, [(found.span(5), text or "")])
            return
        end = len(found[6])
        span = next((old.span for old in syntax.split_attributes(found[6]) if old.key == name), (end, end))
        listed = splice(found[6], [(span, "" if text is None else f", {name}={text}")])
        yield op, splice(op.text, [(found.span(6), listed)])


def _rows(value: object, form: str) -> list[list[str]]:
    rows = as_list(value)
    if not all(shape_of(row) in ((2,), (3,)) for row in rows):
        raise ValueError(f"it takes {form} for each dimension")
    return [[str(as_int(item)) for item in row] for row in rows]


def _sizes(array: re.Match[str]) -> tuple[int, ...]:
    return tuple(map(int, filter(None, array[2].split(","))))


def _parse_literal(text: str, type: str | None) -> Any:
    array = _ARRAY.fullmatch(type or "")
    items = list(map(parse_scalar, re.findall(r"[^{},\s]+", syntax.COMMENT.sub("", text))))
    if array is None or len(items) != math.prod(_sizes(array)) or any(isinstance(item, str) for item in items):
        return text
    kind = bool if array[1] == "pred" else int if array[1][0] in "su" else float
    return tensor([-0.0 if kind is float and text == "-0" else kind(item) for item in items], _sizes(array))


def _spell_literal(value: Any, type: str | None) -> str:
    array = _ARRAY.fullmatch(type or "")
    if array is None:
        raise ValueError(f"{type} is not a statically shaped array of booleans, integers or floats")
    element, sizes, repeated = array[1], _sizes(array), repeated_value(value)
    if repeated is not None and math.prod(sizes) > _LONGEST_EXPANDED:
        raise ValueError("HLO would list every element; rewriter.constant broadcasts a scalar instead")
    require_shape(value, sizes, type)
    if isinstance(value, int | float):
        value = splat(value, sizes)

    def nested(part: Any) -> str:
        if shape_of(part):
            return "{" + ", ".join(map(nested, part)) + "}"
        if element == "pred":
            return str(as_bool(part)).lower()
        if element[0] in "su":
            return str(as_int(part, int(element[1:]), element[0] == "s"))
        number = as_float(part)
        if math.isfinite(number) and abs(number) > _LARGEST.get(element, math.inf):
            raise ValueError(f"it is too large for {element}")
        return "-0.0" if repr(number) == "-0.0" else repr(number).removesuffix(".0")

    return nested(value)


_LARGEST = {"f16": 65519.0, "bf16": 3.39e38, "f32": 3.4028235e38, "f8e4m3fn": 448.0, "f8e5m2": 57344.0}
"""XLA's parser rejects a literal that would overflow."""

SYNTAX = HloAttributes()
