"""Which syntax each MLIR attribute has, which ops are constants, and how an attribute of an op is changed."""

from collections.abc import Iterator
from typing import Any

from irstep.formats.mlir.editing.op_edits import dictionary_edits, in_generic_form, survives_generic_form
from irstep.formats.mlir.text import attribute_values as values
from irstep.formats.mlir.text.assembly_formats import PREDICATES
from irstep.formats.mlir.text.attributes import UNIT
from irstep.formats.mlir.text.lexing import flatten
from irstep.formats.mlir.text.op_summary import code_of
from irstep.ir import Operation, Rewriter, Value
from irstep.ir.attributes import AttributeSyntax, TextEdit, replacements, with_attribute
from irstep.ir.constants import repeated_value, splat
from irstep.ir.rewriter import Place

_I64S, _I64, _I32 = "array<i64>", "0 : i64", "0 : i32"
_STABLEHLO = {
    _I64S: """base_dilations broadcast_dimensions broadcast_sizes dimensions edge_padding_high edge_padding_low
        fft_length interior_padding known_expanding_dimensions known_nonexpanding_dimensions lhs_dilation limit_indices
        permutation rhs_dilation slice_sizes start_indices strides window_dilations window_dimensions window_strides""",
    _I64: """all_gather_dim batch_group_count concat_dimension dimension feature_group_count feature_index
        iota_dimension k scatter_dimension split_count split_dimension""",
    _I32: "exponent_bits index mantissa_bits",
    "1.0 : f32": "epsilon",
    "array<i1>": "window_reversal",
    "dense<0> : tensor<1x2xi64>": "padding replica_groups source_target_pairs",
    "true": "has_side_effect indices_are_sorted is_stable left_side lower unique_indices unit_diagonal",
    '""': "call_target_name",
    "#stablehlo<comparison_direction EQ>": "comparison_direction",
    "#stablehlo<comparison_type FLOAT>": "compare_type",
    "#stablehlo<fft_type FFT>": "fft_type",
    "#stablehlo<rng_algorithm DEFAULT>": "rng_algorithm",
    "[#stablehlo<precision DEFAULT>]": "precision_config",
    "#stablehlo.dot<>": "dot_dimension_numbers",
}
_ARITH = {_I64: "predicate", "#arith.fastmath<none>": "fastmath", "#arith.overflow<none>": "overflowFlags"}
_VIEWS = {
    _I64S: "static_offsets static_sizes static_strides static_low static_high",
    "array<i32>": "operandSegmentSizes",
}
_BY_DIALECT = {
    "stablehlo": _STABLEHLO,
    "chlo": {_I64S: "broadcast_dimensions", _I64: "k"},
    "arith": _ARITH,
    "math": _ARITH,
    "tensor": _VIEWS,
    "memref": _VIEWS | {_I64: "alignment"},
    "linalg": {_I64S: "dimensions permutation"},
    "vector": {_I64S: "mask permutation static_position"},
}
_EXAMPLES = {
    (dialect, name): example
    for dialect, table in _BY_DIALECT.items()
    for example, names in table.items()
    for name in names.split()
}
_HLO_ENUMS = {"comparison_direction": "EQ NE GE GT LE LT", "compare_type": "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED"}

_CONSTANTS = {
    **{f"{dialect}.constant": "value" for dialect in ("stablehlo", "mhlo", "chlo", "arith", "index", "llvm.mlir")},
    "tosa.const": "values",
}
"""The attribute that holds the value, whose type is the result's."""
_BROADCASTS = frozenset(
    {
        *(f"{dialect}.{name}" for dialect in ("stablehlo", "mhlo") for name in ("broadcast", "broadcast_in_dim")),
        *("tensor.splat", "vector.broadcast", "vector.splat", "tt.splat"),
    }
)
_STRUCTURAL = ("sym_name", "function_type", "callee", "operandSegmentSizes")


class MlirAttributes(AttributeSyntax):
    def parse(self, op: Operation, name: str, text: str) -> Any:
        value, names = values.parse(text), PREDICATES.get(op.name, [])
        return names[value] if name == "predicate" and value in range(len(names)) else value

    def spell(self, op: Operation, name: str, value: Any, example: str | None) -> str | None:
        if values.is_bare_word(value) or value in ("true", "false"):
            cases = PREDICATES.get(op.name) if name == "predicate" else _HLO_ENUMS.get(name, "").split()
            if cases and value not in cases:
                raise ValueError(f"it takes one of {', '.join(cases)}")
            value = cases.index(value) if cases and name == "predicate" else value
        is_text = isinstance(value, str) and not values.is_bare_word(value)
        keeps_type = op.name == "llvm.mlir.constant" and op.alive  # there the attribute's type may not be the result's
        if _CONSTANTS.get(op.name) == name and not (is_text or keeps_type) and len(op.results) == 1 and op.result.type:
            return values.spell_typed(value, op.result.type)
        if example == UNIT and isinstance(value, bool):
            return UNIT if value else None
        if example is None and not is_text and "." not in name:  # a name with a dot is not the op's own, and is free
            raise ValueError(
                "irstep does not know this attribute's type, and no such op in the module has it. "
                'Give its text, such as "array<i64: 1, 0>" or "1 : i32", or pass like= an op that has it'
            )
        return values.spell(value, example)

    def known_example(self, op: Operation, name: str) -> str | None:
        return _EXAMPLES.get((op.name.partition(".")[0], name))

    def example_on(self, op: Operation, name: str) -> str | None:
        text = op.attributes.get(name)
        code = code_of(op)[1] if text is not None else ""
        keyword = code.find(f"{name} = {text}")
        is_own_syntax = keyword >= 0 and flatten(code)[keyword] != "~"
        return None if is_own_syntax else text

    def constant(self, value: Value) -> Any:
        op = value.op
        if op is not None and op.name in _BROADCASTS and len(op.operands) == 1:
            source = op.operands[0].op
            repeated = repeated_value(source.constant) if source and source.name in _CONSTANTS else None
            shape = values.static_shape(value.type)
            return None if repeated is None or shape is None else splat(repeated, shape)
        found = op.attribute(_CONSTANTS[op.name]) if op is not None and op.name in _CONSTANTS else None
        return None if type(found) is str else found

    def make_constant(self, rewriter: Rewriter, value: Any, type: str | None, at: Place | None) -> Value:
        near = at if isinstance(at, Operation) else at.last if at else rewriter.anchor
        around = [near, *(near.block or ())] if near and near.name.startswith("func.") else [near] if near else []
        dialect = next((op.name.partition(".")[0] for op in around if not op.name.startswith("func.")), "")
        own = "stablehlo.constant" if dialect == "chlo" else None
        operator = own or next((name for name in _CONSTANTS if name.startswith(f"{dialect}.")), "arith.constant")
        if "hlo" in operator and not (type or "").startswith("tensor"):
            operator = "arith.constant"
        return rewriter.create(operator, types=[type], attributes={_CONSTANTS[operator]: value}, at=at).result

    def edit_for(self, op: Operation, name: str, text: str | None) -> TextEdit:
        if name in _STRUCTURAL or "@" in flatten(f"{text} {op.attributes.get(name)}"):
            raise ValueError(f"`{name}` describes the operands or symbols of {op.label}; create a new op instead")
        try:
            return super().edit_for(op, name, text)
        except ValueError:
            if code_of(op)[0].generic:
                raise
            raise ValueError(
                f"cannot change `{name}` in the custom syntax of {op.name}; print the IR with --mlir-print-op-generic"
            ) from None

    def edits(self, op: Operation, name: str, text: str | None) -> Iterator[TextEdit]:
        """The ways to change the attribute.

        Those within the text as it is written come first, so that a custom form is kept.
        """
        yield from dictionary_edits(op, name, text)
        if text is not None and (old := op.attributes.get(name)) is not None:
            for before, after in zip(
                self._keyword_forms(op, name, old), self._keyword_forms(op, name, text), strict=True
            ):
                yield from replacements(op, before, after)
        if survives_generic_form(op):
            yield op, in_generic_form(op, with_attribute(op.attributes, name, text))

    def _keyword_forms(self, op: Operation, name: str, text: str) -> list[str]:
        """How custom forms may write the value: in full, or as a bare list, number or word."""
        value = self.parse(op, name, text)
        is_bare = text.startswith("array") or type(value) in (int, str)
        return [text, str(value) if is_bare else text]


SYNTAX = MlirAttributes()
