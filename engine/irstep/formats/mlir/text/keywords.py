"""Translates the custom syntax of StableHLO, arith, math and of functions into the attributes of the generic form.

A rule thus sees the same attributes in both forms, and can hand them to a new op.
"""

import re
from collections.abc import Callable

from irstep.formats.mlir.text.assembly_formats import PREDICATES, array
from irstep.formats.mlir.text.lexing import SLOT, SYMBOL, quote, symbol_name
from irstep.formats.mlir.text.types import function_type
from irstep.formats.scanning import Regex
from irstep.textutil import split_outside_brackets

_Found = dict[str, str] | None

_DIALECTS = ("stablehlo", "chlo", "arith", "math", "func")
_CONSTANTS = ("stablehlo.constant", "chlo.constant", "mhlo.constant", "arith.constant")
_OPERANDS = Regex(r"\(\0 init: \0\),?|\((?:\0,? ?)*\)|\0,?|\{\}")
_ENCLOSED = Regex(r"\((\0, .*)\)")
_PAIR = Regex(r"(\w+) ?= ?(.+)")
_FLAGS = Regex(r"\b(fastmath|overflow)(<[\w, ]*>)")
_FLAG_NAMES = {"fastmath": "fastmath", "overflow": "overflowFlags"}
_SLICE = Regex(r"(\d+):(\d+)(?::(\d+))?")
_LINKAGES = ("external", "internal", "private", "weak", "weak_odr", "linkonce", "linkonce_odr", "extern_weak")
_WINDOW = {"stride": "window_strides", "lhs_dilate": "lhs_dilation", "rhs_dilate": "rhs_dilation"}

_RENAMED = {
    "broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "dynamic_broadcast_in_dim": {"dims": "broadcast_dimensions"},
    "broadcast": {"sizes": "broadcast_sizes"},
    "transpose": {"dims": "permutation"},
    "reverse": {"dims": "dimensions"},
    "concatenate": {"dim": "dimension"},
    "iota": {"dim": "iota_dimension"},
    "dynamic_iota": {"dim": "iota_dimension"},
    "get_dimension_size": {"dim": "dimension"},
    "set_dimension_size": {"dim": "dimension"},
    "dynamic_slice": {"sizes": "slice_sizes"},
    "pad": {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
    "top_k": {"k": "k"},
}


def keyword_attributes(operator: str, code: str, flat: str) -> _Found:
    """The attributes that the code gives, apart from its dictionaries; None unless all of it is understood."""
    dialect, _, name = operator.partition(".")
    if operator in _CONSTANTS:
        return {"value": code}
    if operator == "builtin.module":
        symbol = re.match(SYMBOL, code)
        return {"sym_name": quote(symbol_name(symbol[0])[1:])} if symbol else {}
    if operator == "func.func":
        return _function(code, flat)
    if operator == "llvm.func":
        return _llvm_function(code, flat)
    if name == "yield" and dialect in ("scf", "affine", "linalg", "tensor"):
        return {}
    if dialect not in _DIALECTS:
        return None
    written = code[: flat.index(":")] if ":" in flat else code
    written = enclosed[1] if (enclosed := _ENCLOSED.fullmatch(written.strip())) and name == "top_k" else written
    rest = "" if operator == "stablehlo.while" else _OPERANDS.sub(" ", written).strip(" ,\n")
    if not rest:
        return {}
    if dialect in ("arith", "math"):
        return _arith(operator, rest)
    if name in _SPECIAL:
        return _SPECIAL[name](rest)
    pairs, renamed = _pairs(rest), _RENAMED.get(name, {})
    if pairs is None or not pairs.keys() <= renamed.keys():
        return None
    return {renamed[key]: array(value) if value[0] == "[" else f"{value} : i64" for key, value in pairs.items()}


def _pairs(rest: str) -> _Found:
    pairs = [_PAIR.fullmatch(item) for item in split_outside_brackets(rest)]
    return {pair[1]: pair[2] for pair in pairs if pair} if all(pairs) else None


def _arith(operator: str, rest: str) -> _Found:
    found = {_FLAG_NAMES[kind]: f"#arith.{kind}{flags}" for kind, flags in _FLAGS.findall(rest)}
    rest = _FLAGS.sub("", rest).strip(" ,")
    if rest in PREDICATES.get(operator, ()):
        return {"predicate": f"{PREDICATES[operator].index(rest)} : i64"} | found
    return None if rest else found


def _function(code: str, flat: str) -> _Found:
    header = re.fullmatch(
        r'(\w*)\s*(@(?:"~*"|[\w$.-]+))\s*\((~*)\)\s*(?:->\s*(?:\((~*)\)|(.*?)))?\s*(?:\{\})?', flat, re.S
    )
    if header is None:
        return None
    visibility, symbol, inputs, outputs, output = (code[slice(*header.span(group))] for group in range(1, 6))
    found = {"sym_name": quote(symbol_name(symbol)[1:])} | ({"sym_visibility": f'"{visibility}"'} if visibility else {})
    types = []
    for name, listed in ("arg_attrs", inputs), ("res_attrs", outputs or output):
        items = [
            item.partition(":")[2].strip() if item.startswith(SLOT) else item for item in split_outside_brackets(listed)
        ]
        split = [item.partition(" {") if item.endswith("}") else (item, "", "") for item in items]
        types.append([type for type, _, _ in split])
        if any(brace for _, brace, _ in split):
            found[name] = f"[{', '.join('{' + (rest or '}') for _, _, rest in split)}]"
    return found | {"function_type": function_type(*types)}


def _llvm_function(code: str, flat: str) -> _Found:
    found = _function(code, flat)
    linkage = (found or {}).pop("sym_visibility", '"external"').strip('"')
    if found is None or linkage not in _LINKAGES:
        return None
    inputs, _, output = found["function_type"].replace("!llvm.", "").rpartition(" -> ")
    type = f"!llvm.func<{'void' if output == '()' else output} {inputs}>"
    return found | {"function_type": type, "linkage": f"#llvm.linkage<{linkage}>"}


def _call(rest: str) -> _Found:
    return {"callee": rest} if re.fullmatch(rf"{SYMBOL}(?:::{SYMBOL})*", rest) else None


def _custom_call(rest: str) -> _Found:
    return {"call_target_name": quote(symbol_name(rest)[1:])} if re.fullmatch(SYMBOL, rest) else None


def _compare(rest: str) -> _Found:
    words = re.fullmatch(r"(\w+)(?:[\s,]+(\w+))?", rest)
    if words is None:
        return None
    found = {"comparison_direction": f"#stablehlo<comparison_direction {words[1]}>"}
    return found | ({"compare_type": f"#stablehlo<comparison_type {words[2]}>"} if words[2] else {})


def _reduce(rest: str) -> _Found:
    across = re.fullmatch(r"(?:applies\s+[\w.]+\s+)?across\s+dimensions\s*=\s*(\[[\d, ]*\])", rest)
    return {"dimensions": array(across[1])} if across else None


def _slice(rest: str) -> _Found:
    ranges = [_SLICE.fullmatch(item) for item in split_outside_brackets(rest.strip("[]"))]
    if not all(ranges):
        return None
    names = enumerate(("start_indices", "limit_indices", "strides"), 1)
    return {name: array(", ".join(each[group] or "1" for each in ranges if each)) for group, name in names}


def _tuple_element(rest: str) -> _Found:
    return {"index": f"{rest[1:-1]} : i32"} if re.fullmatch(r"\[\d+\]", rest) else None


def _fft(rest: str) -> _Found:
    form = re.fullmatch(r"type = +(\w+), length = (\[[\d, ]*\])", rest)
    return form and {"fft_type": f"#stablehlo<fft_type {form[1]}>", "fft_length": array(form[2])}


def _precision(rest: str) -> _Found:
    form = re.fullmatch(r"format = e(\d+)m(\d+)", rest)
    return form and {"exponent_bits": f"{form[1]} : i32", "mantissa_bits": f"{form[2]} : i32"}


def _generator(rest: str) -> _Found:
    form = re.fullmatch(r"algorithm = +(\w+)", rest)
    return form and {"rng_algorithm": f"#stablehlo<rng_algorithm {form[1]}>"}


def _dot(rest: str) -> _Found:
    pairs = _pairs(rest)
    if pairs is None or not pairs.keys() <= {"batching_dims", "contracting_dims", "precision"}:
        return None
    found, numbers = {}, []
    for role in ("batching", "contracting"):
        sides = zip(("lhs", "rhs"), pairs.get(f"{role}_dims", "").split(" x "), strict=False)
        numbers += [f"{side}_{role}_dimensions = {listed}" for side, listed in sides if listed.strip("[]")]
    if "contracting_dims" in pairs:
        found["dot_dimension_numbers"] = f"#stablehlo.dot<{', '.join(numbers)}>"
    if "precision" in pairs:
        found["precision_config"] = re.sub(r"\w+", r"#stablehlo<precision \g<0>>", pairs["precision"])
    return found


def _convolution(rest: str) -> _Found:
    pairs = _pairs(rest)
    window = _pairs(pairs["window"][1:-1]) if pairs and pairs.keys() == {"dim_numbers", "window"} else None
    if pairs is None or window is None or not window.keys() <= {*_WINDOW, "pad", "reverse"}:
        return None
    found = {"dimension_numbers": f"#stablehlo.conv<{pairs['dim_numbers']}>"}
    found |= {name: array(window[key]) for key, name in _WINDOW.items() if key in window}
    if "reverse" in window:
        found["window_reversal"] = array(window["reverse"], "i1")
    if "pad" in window:
        sizes = re.findall(r"-?\d+", window["pad"])
        found["padding"] = (
            f"dense<{sizes[0] if len(set(sizes)) == 1 else window['pad']}> : tensor<{len(sizes) // 2}x2xi64>"
        )
    return found


_SPECIAL: dict[str, Callable[[str], _Found]] = {
    "call": _call,
    "custom_call": _custom_call,
    "compare": _compare,
    "reduce": _reduce,
    "slice": _slice,
    "get_tuple_element": _tuple_element,
    "fft": _fft,
    "reduce_precision": _precision,
    "rng_bit_generator": _generator,
    "dot": _dot,
    "dot_general": _dot,
    "convolution": _convolution,
}
