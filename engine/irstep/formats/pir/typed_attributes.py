"""PIR's attributes and constants as Python values, and back."""

import re
from collections.abc import Iterator
from typing import Any

from irstep.analysis.storage import Storage
from irstep.formats.pir import syntax
from irstep.ir import Operation, Rewriter, Value
from irstep.ir.attributes import AttributeSyntax, TextEdit, with_attribute
from irstep.ir.constants import as_float, as_int, as_list, repeated_value, require_shape, splat, tensor
from irstep.ir.rewriter import Place
from irstep.textutil import splice

_KIND = re.compile(r"\([\w.]+\)")
"""What releases before 3.0 print in front of a value, as in `(Float)1` and `(pd_op.IntArray)[2,3]`."""
_TENSOR = re.compile(r"(?:\w+\.)?\w*tensor<((?:\d+x)*)(\w+)>")
_REAL_DTYPES = syntax.DTYPES.keys() - {"c64", "c128"}
_EXAMPLES = {"name": '""', "data_format": '""', "equation": '""', "perm": "[0]", "stop_gradient": "[true]"}
_INTEGERS = ("perm", "shape", "axis", "axes", "strides", "paddings", "dilations", "groups", "index", "col")


class PirAttributes(AttributeSyntax):
    brackets = ("[]",)
    separator = ","

    def parse(self, op: Operation, name: str, text: str) -> Any:
        return super().parse(op, name, text[len(_kind(text)) :])

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        kind = _kind(example or "")
        if isinstance(value, int | float) and name in _INTEGERS:
            as_int(value)
        text = super().spell(op, name, value, example and example[len(kind) :]) or ""
        return text if _kind(text) else kind + text

    def spell_number(self, value: object, model: float | None) -> str:
        """The number's text. Paddle prints 1.0 as `1`, so an example that looks like an integer may take a float."""
        if isinstance(value, int):
            return str(as_int(value))
        short = f"{as_float(value):g}"
        return short if float(short) == value else repr(value)

    def known_example(self, op: Operation, name: str) -> str | None:
        return _EXAMPLES.get(name)

    def constant(self, value: Value) -> Any:
        op, type = value.op, _TENSOR.fullmatch(value.type or "")
        operator = op and syntax.unlowered(op.name)
        if op is None or type is None or type[2] not in _REAL_DTYPES or not op.meaning.constant:
            return None
        if not Storage.of(op.module).meaning(op).pure:  # the tensor is overwritten in place
            return None
        found = op.attribute("value")
        if operator == "pd_op.full_int_array" and isinstance(found, list):
            return tensor(found, [len(found)])
        if operator != "pd_op.full" or not isinstance(found, int | float):
            return None
        try:
            return splat({"b": bool, "i": int, "u": int}.get(type[2].rstrip("0123456789"), float)(found), _sizes(type))
        except (ValueError, OverflowError):  # an integer tensor filled with nan or inf
            return None

    def make_constant(self, rewriter: Rewriter, value: Any, type: str | None, at: Place | None) -> Value:
        found = _TENSOR.fullmatch(type or "")
        if found is None or found[2] not in _REAL_DTYPES or not found[0].startswith(("tensor", "builtin.tensor")):
            raise ValueError(f"a PIR constant needs a static type that is not lowered, like tensor<2xf32>, not {type}")
        sizes, repeated, is_integer = _sizes(found), repeated_value(value), found[2][0] in "iu"
        require_shape(value, sizes, type)
        shared = {"dtype": syntax.DTYPES[found[2]], "stop_gradient": [True]}
        own: dict[str, object]
        if repeated is not None:
            number = as_int(repeated) if is_integer else float(repeated)
            operator, own = "pd_op.full", {"place": "Place(undefined:0)", "shape": sizes, "value": number}
        elif is_integer and len(sizes) == 1:
            operator, own = "pd_op.full_int_array", {"place": "Place(cpu)", "value": list(map(as_int, as_list(value)))}
        else:
            raise ValueError("a PIR constant is one repeated number, or one row of integers")
        return rewriter.create(operator, types=[type], attributes=shared | own, at=at).result

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        found = syntax.OPERATION.match(op.text)
        if found is not None and found[5] is not None:
            attributes = with_attribute(op.attributes, name, text)
            listed = ",".join(f"{key}:{value}" for key, value in sorted(attributes.items()))
            yield op, splice(op.text, [(found.span(5), listed)])


def _kind(text: str) -> str:
    found = _KIND.match(text)
    return found[0] if found else ""


def _sizes(type: re.Match[str]) -> tuple[int, ...]:
    return tuple(map(int, type[1].split("x")[:-1]))


SYNTAX = PirAttributes()
