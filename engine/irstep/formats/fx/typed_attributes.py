"""A node's arguments as Python values, for users' rules."""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from irstep.formats.fx import printer
from irstep.formats.fx.schemas import base_name
from irstep.formats.fx.text import calls, syntax
from irstep.formats.fx.text.arguments import TARGET, call_from
from irstep.formats.fx.text.tensor_types import tensor_type
from irstep.formats.scanning import Regex
from irstep.ir import Kind, Operation, Value
from irstep.ir.attributes import AttributeSyntax, TextEdit, parse_scalar, with_attribute
from irstep.ir.constants import Splat, String

if TYPE_CHECKING:
    from irstep.ir.rewriter import Place, Rewriter

DTYPES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (32, 64, 128)},
    **{f"f8{kind}": f"float8_{kind}" for kind in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")},
    **{"bf16": "bfloat16", "b8": "bool"},
}
"""PyTorch's name for each element type of an annotation."""

_STRING = Regex(rf"(?:{calls.STRING})\Z")
_WORD = Regex(r"[A-Za-z_]\w*+\Z")
_MOST_NESTING = 50


class _FxSyntax(AttributeSyntax):
    def parse(self, op: Operation, name: str, text: str) -> Any:
        if text[:1] + text[-1:] in self.brackets and text.count("[") + text.count("(") < _MOST_NESTING:
            return [self.parse(op, name, item) for item in calls.split_items(text[1:-1])]
        if _STRING.match(text):
            try:
                return String(literal_eval(text))
            except (ValueError, SyntaxError):
                return text
        return None if text == "None" else parse_scalar(text)

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        """The value as Python text. Of the example, only the kind of brackets matters."""
        if isinstance(value, list):
            items = [self.spell(op, name, item, None) or "None" for item in value]
            return calls.as_tuple(items) if example and example.startswith("(") else f"[{', '.join(items)}]"
        if isinstance(value, str):
            is_word = _WORD.match(value) and name != TARGET and not syntax.is_literal(value)
            is_listed = printer.style_of(op.block)[0]
            return repr(str(value)) if (isinstance(value, String) or is_word) and not is_listed else value
        if value is not None and not isinstance(value, int | float | complex):
            raise ValueError("it takes a number, a string or a list")
        return repr(value)

    def constant(self, value: Value) -> Any:
        op = value.op
        if op is None or not op.meaning.constant:
            return super().constant(value) if value.kind is Kind.LITERAL else None
        name, arguments = base_name(op.name), [self.parse(op, "", text) for text in syntax.call_of(op).args]
        if name == "scalar_tensor":
            arguments.insert(0, [])
        sizes, fill = [*arguments, {"zeros": 0, "ones": 1}.get(name), None][:2]
        if not (isinstance(sizes, list) and all(type(size) is int for size in sizes) and isinstance(fill, int | float)):
            return None
        tensor = tensor_type(value.type)
        if tensor and tensor.element[0] in "iu":
            fill = int(fill) if abs(fill) < 2**64 else fill
        return Splat(fill, tuple(sizes)) if sizes else fill

    def make_constant(self, rewriter: Rewriter, value: Any, type: str | None, at: Place | None) -> Value:
        tensor = tensor_type(type)
        fill = value.value if isinstance(value, Splat) else value
        if tensor is None or tensor.element not in DTYPES or not tensor.sizes.replace(", ", "0").zfill(1).isdecimal():
            raise ValueError("a constant tensor needs a type with fixed sizes; for a number, use rewriter.literal")
        attributes: dict[str, object] = {"dtype": f"torch.{DTYPES[tensor.element]}"}
        if tensor.device:
            attributes["device"] = String(tensor.device)
        if isinstance(fill, list):
            return rewriter.create("torch.tensor", types=[type], attributes={"arg0": fill, **attributes}, at=at).result
        attributes = {"size": f"[{tensor.sizes}]", "fill_value": fill, **attributes}
        return rewriter.create("torch.ops.aten.full.default", types=[type], attributes=attributes, at=at).result

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        if statement := syntax.statement_of(op):
            written = printer.statement_text(op, call_from(op, with_attribute(op.attributes, name, text)), None)
            yield op, statement.lead + written


SYNTAX = _FxSyntax()
