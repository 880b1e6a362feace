"""Types as text: finding them in custom forms, and shortening them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from irstep.formats.mlir.text.lexing import SLOT, TYPE, flatten
from irstep.formats.scanning import Regex
from irstep.textutil import split_outside_brackets

_TYPES = rf"{TYPE}(?:\s*,\s*{TYPE})*"
_AFTER_ARROW = Regex(rf"->\s*(\(~*+\)|{_TYPES})(?!.*->)", re.S)
_CAST = Regex(rf"\s(?:to|into)\s+({_TYPES})\s*(?:\{{~*\}}\s*)*$")
_LEADING_TYPES = Regex(rf"\s*({_TYPES})")
_FUNCTION_INPUTS = Regex(r"\s*(\(~*\))\s*->")
_SHAPED = Regex(r"(tensor|memref|vector)<((?:(?:\d+|\?|\*|\[\d+\])x)*)(.*)>", re.S)
_SIZES = Regex(r"\{\0(?:, \0)*\}$")
"""Dynamic sizes after a type, as IREE writes them."""
_AGGREGATE = Regex(r'(?:!llvm\.)?(?:struct<(?:"[^"]*", )?(?:packed )?\((.*)\)|array<\d+ x (.*))>')
_PORT_NAME = Regex(r'^(?:[\w.$]+|"[^"]*")\s*:\s*')
_NO_TYPE_ENDS = Regex(r"\(| in !")
_DESTINATIONS = Regex(r"\bouts\s*\((~*)\)")


def named(dialect_ops: dict[str, str]) -> frozenset[str]:
    return frozenset(f"{dialect}.{name}" for dialect, names in dialect_ops.items() for name in names.split())


_INDEX = named({
    "affine": "apply min max linearize_index", "memref": "dim rank", "tensor": "dim rank",
    "linalg": "index", "vector": "vscale",
    "gpu": "thread_id block_id block_dim grid_dim global_id lane_id",
    "index": "constant add sub mul divs divu rems remu maxs maxu mins minu and or xor shl shrs shru",
})  # fmt: skip
_BOOLEAN = named({
    "arith": "cmpi cmpf", "llvm": "icmp fcmp", "math": "isnan isinf isfinite isnormal", "complex": "eq neq",
})  # fmt: skip
_ELEMENT = named(
    {
        "llvm": "extractelement",
        "memref": "load generic_atomic_rmw",
        "affine": "load",
        "tensor": "extract",
        "complex": "re im abs",
    }
)
_LAST = named({
    "memref": "alloc alloca get_global assume_alignment distinct_objects",
    "bufferization": "alloc_tensor", "ub": "poison",
    "tensor": "empty insert from_elements generate splat", "affine": "vector_load delinearize_index",
    "vector": "load transfer_read splat create_mask constant_mask fma step from_elements",
    "complex": "create add sub mul div neg exp log sqrt constant", "sdy": "sharding_constraint reshard constant",
    "llvm": "mlir.constant mlir.undef mlir.poison mlir.zero mlir.addressof add sub mul sdiv udiv srem urem and or xor "
            "shl lshr ashr fadd fsub fmul fdiv frem fneg select insertvalue insertelement freeze",
})  # fmt: skip
_LAST_DIALECTS = ("stablehlo.", "mhlo.", "chlo.", "arith.", "math.")
_CAST_DIALECTS = ("arith.", "tensor.", "memref.", "vector.", "llvm.", "builtin.", "index.", "bufferization.", "spirv.")
_TYPE_NOT_SHOWN = named({
    "vector": "outerproduct scan deinterleave",
    "sparse_tensor": "foreach", "pdl": "operation", "pdl_interp": "create_operation",
})  # fmt: skip


def type_list(text: str) -> list[str]:
    """The types of `a`, `a, b` or `(a, b)`."""
    return split_outside_brackets(text[1:-1] if text.startswith("(") else text)


def function_type(inputs: Iterable[str | None], outputs: Sequence[str | None]) -> str:
    results = ", ".join(map(str, outputs))
    is_bare = len(outputs) == 1 and not results.startswith("(")
    return f"({', '.join(map(str, inputs))}) -> {results if is_bare else f'({results})'}"


def custom_result_types(operator: str, code: str, flat: str, count: int) -> tuple[str | None, ...]:
    """The result types that a custom form shows; None for those that only its dialect knows."""
    types = _shown_result_types(operator, code, flat, count) if count else []
    return tuple(types) if len(types) == count else (None,) * count


def shown_operand_types(operator: str, code: str, count: int) -> list[str]:
    """The operand types that an op's code shows; none if it does not show them all."""
    return list(_shown_operand_types(operator, code, count))


@lru_cache(maxsize=64)  # a reader asks once for each operand that comes from outside
def _shown_operand_types(operator: str, code: str, count: int) -> Sequence[str]:
    flat = flatten(code)
    colon = flat.rfind(":") + 1
    if inputs := _FUNCTION_INPUTS.match(flat, colon):
        types = type_list(code[slice(*inputs.span(1))])
    else:
        types = _types_at(code, flat, colon) if colon and operator.startswith((*_LAST_DIALECTS, "func.return")) else []
        if operator.endswith(".select") and types:
            types = [types[0] if len(types) == 2 or operator != "arith.select" else "i1", types[-1], types[-1]]
        elif len(types) == 1:
            types *= count
    return types if len(types) == count else []


@lru_cache(maxsize=4096)
def short_type(type: str) -> str:
    shaped = _SHAPED.fullmatch(type)
    if shaped is None:
        return type.removeprefix("!")
    sizes = shaped[2].rstrip("x").replace("x", ",")
    return f"{'' if shaped[1] == 'tensor' else shaped[1] + ' '}{_element(type).removeprefix('!')}[{sizes}]"


def _shown_result_types(operator: str, code: str, flat: str, count: int) -> list[str]:
    colon = flat.rfind(":") + 1
    if operator == "arith.addui_extended":
        return _types_at(code, flat, colon)
    if operator == "llvm.extractvalue":
        return _member_type(code[colon:].strip(), code[code.find("[") + 1 : code.find("]")])
    if operator in _TYPE_NOT_SHOWN:
        return []
    if operator in _INDEX:
        return ["index"]
    if operator == "func.constant":
        return [code[colon:].strip()]
    if operator == "index.cmp" or (operator == "arith.constant" and not colon):
        return ["i1"]
    if operator == "builtin.unrealized_conversion_cast" and flat.startswith("to "):
        return _types_at(code, flat, len("to"))
    if colon and operator.startswith(_CAST_DIALECTS) and (cast := _CAST.search(flat, colon)):
        return type_list(code[slice(*cast.span(1))])
    if arrow := _AFTER_ARROW.search(flat, 0 if operator.startswith("scf.") else colon):
        types = [_SIZES.sub("", type) for type in type_list(code[slice(*arrow.span(1))])]
        types = [_PORT_NAME.sub("", type) for type in types]
        if _NO_TYPE_ENDS.match(flat, arrow.end()) or any(SLOT in type or " in !" in type for type in types):
            return []
        return [type.partition(" {")[0] for type in types[:1]] if operator.startswith("llvm.") else types
    if operator.startswith("linalg.") and (outs := _DESTINATIONS.search(flat)):
        return split_outside_brackets(code[slice(*outs.span(1))].partition(":")[2])
    types = _types_at(code, flat, colon) if colon else []
    if not types:
        return []
    if operator in _BOOLEAN:
        shaped = _SHAPED.fullmatch(types[0])
        return [f"{shaped[1]}<{shaped[2]}{shaped[3].replace(_element(types[0]), 'i1', 1)}>" if shaped else "i1"]
    if operator in _ELEMENT:
        return [_element(types[0])]
    if operator == "vector.transfer_write":
        return types[1:]
    if operator in ("vector.extract", "tt.addptr", "math.fpowi"):
        return types[:1]
    if operator in _LAST or operator.startswith(_LAST_DIALECTS):
        return types if len(types) == count else types[-1:] * count
    return []


def _member_type(type: str, position: str) -> list[str]:
    """The type at a position such as `3, 0` in an LLVM struct or array; empty if the text does not show it."""
    for index in split_outside_brackets(position):
        aggregate = _AGGREGATE.fullmatch(type)
        members = split_outside_brackets(aggregate[1] or "") if aggregate else []
        if aggregate and aggregate[2]:
            type = aggregate[2]
        elif index.isdecimal() and int(index[:9]) < len(members):
            type = members[int(index[:9])]
        else:
            return []
    return [f"!llvm.{type}" if type.startswith(("ptr", "struct", "array", "target")) else type]


def _types_at(code: str, flat: str, position: int) -> list[str]:
    found = _LEADING_TYPES.match(flat, position)
    return split_outside_brackets(code[slice(*found.span(1))]) if found else []


def _element(type: str) -> str:
    shaped = _SHAPED.fullmatch(type)
    inner = shaped[3] if shaped else type.partition("<")[2][:-1]
    return next(iter(split_outside_brackets(inner)), type)
