"""An op's attributes, and its signature: everything in its text but its inputs, regions and location."""

import re
from array import array
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from itertools import filterfalse

from irstep.formats.mlir.parsing.name_slots import DEFINES
from irstep.formats.mlir.reader import UNREADABLE
from irstep.formats.mlir.text.aliases import Aliases, aliases_of, may_use_alias, without_inner_locs
from irstep.formats.mlir.text.assembly_formats import PREDICATES, table_attributes
from irstep.formats.mlir.text.keywords import keyword_attributes
from irstep.formats.mlir.text.lexing import (
    SLOT,
    STRING,
    ParseError,
    flatten,
    squeeze,
    unquote,
    without_mnemonics,
)
from irstep.formats.mlir.text.op_summary import GENERIC, code_of
from irstep.formats.mlir.text.resources import Resources
from irstep.formats.mlir.text.weights import with_weights, without_weights
from irstep.formats.scanning import Regex
from irstep.ir import Kind, Operation
from irstep.ir.snippets import GAP
from irstep.textutil import shortened, split_outside_brackets

UNIT = "unit"

_ENTRY = Regex(rf"({STRING}|[\w$.-]+)\s*(?:=\s*(.*))?", re.S)
_DICTIONARY = Regex(r"(=\s*)?(?:\battributes\s*|\battrs\s*=\s*)?\{(~+)\}")
_KEYWORD = Regex(r"(?<![\w.])([A-Za-z_]\w*)\s*=\s*((?:[^\s,]+)(?:\s+x\s+\S+(?<!,))?)")
_SUCCESSOR = Regex(rf"({STRING})|\^[\w$.-]+")
_ONE_RESULT = Regex(r"->\s*\(([^(),]+)\)")
_FLOAT = Regex(rf"({STRING})|(?<![\w.])\d++\.\d*+(?:[eE][-+]?\d++)?(?![\w.])")
_FLOAT_TYPE = Regex(r"f\d+")
_LONGEST_RESPELLED = 10_000
_DEFAULT = r"\w+=#arith\.\w+<none>|(?:arg|res)_attrs=\[[{}, ]*\]"
_MATMUL_MAPS = (
    "indexing_maps=[affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, "
    "affine_map<(d0, d1, d2) -> (d0, d1)>]"
)
_BATCH_MATMUL_MAPS = (
    "indexing_maps=[affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d3, d2)>, "
    "affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>]"
)
_DEFAULTS = {
    "llvm": r"\w+=#llvm\.(?:\w+<none>|cconv<ccc>)|op_bundle_sizes=array<i32>"
    r"|(?:overflowFlags|noWrapFlags|ordering|unnamed_addr|visibility_)=0 : i\d+",
    "stablehlo.custom_call": r'api_version=1 : i32|backend_config=""|has_side_effect=false'
    r"|(?:called_computations|output_operand_aliases)=\[\]",
    "tosa": r"nan_mode=#tosa\.nan_mode<PROPAGATE>",
    "vector": r"kind=#vector\.kind<add>|punctuation=#vector\.punctuation<newline>|in_bounds=\[(?:false(?:, )?)*\]",
    "linalg": r"linalg\.memoized_indexing_maps=.*",
    "linalg.matmul": re.escape(_MATMUL_MAPS),
    "linalg.batch_matmul": re.escape(_BATCH_MATMUL_MAPS),
}
"""By dialect or op, the attributes that the generic form prints though they have their default value."""
_ELIDED = Regex(r'<__elided__>|"elided_large_const"|"0xDEADBEEF"|dense<\s*"?\.\.\.')
_LEFT_OUT = Regex(r"(?:\.\.\.|…)(?!\s*[)\w])")
_LONGEST_DETAIL = 60
_DENSE = Regex(r"dense<(.*)>", re.S)
_ENUM = Regex(r"#\w+<\w+ (\w+)>")
_DETAIL_ATTRIBUTES = (
    "value",
    "callee",
    "call_target_name",
    "comparison_direction",
    "predicate",
    "sym_name",
    "name",
    "kind",
    "dimensions",
    "permutation",
    "dimension",
    "iota_dimension",
    "index",
)


class _Parsed:
    """What an op's code says. Pictures need only the attributes, so the rest is worked out when it is asked for."""

    def __init__(self, operator: str, generic: bool, code: str, resources: Resources | None = None) -> None:
        self._operator, self._generic, self._resources = operator, generic, resources
        self._code = code = code.replace(DEFINES + SLOT, SLOT)
        try:
            self.attributes, rest = _generic(code) if generic else _custom(operator, code)
        except ParseError:
            self.attributes, rest = {}, code
        self._rest = rest or ""
        self.is_understood = rest is None
        """False for a custom syntax that irstep cannot translate, whose text is then a part of `key`."""

    @cached_property
    def key(self) -> str:
        """Equal for equal ops of one operator; across the two forms too, if `is_understood`."""
        found, rest = sorted(self.attributes.items()), self._rest
        entries = [f"{name}={value}" for name, value in found if f" {name} = {value}" not in f" {rest}"]
        rest = _SUCCESSOR.sub(lambda successor: successor[1] or "^", without_mnemonics(rest))
        parts = [*filterfalse(_is_default(self._operator), entries), _ONE_RESULT.sub(r"-> \1", rest)]
        key = ",".join([canonical(without_weights(part)) for part in parts])
        return self._resources.with_digests(key) if self._resources else key

    @cached_property
    def elided(self) -> bool:
        code, resources = self._code, self._resources
        is_marked = self._operator == GAP or _ELIDED.search(code) or _has_ellipsis(code)
        return bool(is_marked or (resources and not resources.has_all(code)))

    @cached_property
    def types(self) -> str:
        """The types in a custom syntax that is understood. `key` lacks them, since the op's values carry them."""
        code, is_translated = self._code, self.is_understood and not self._generic
        shows_types = is_translated and not self._operator.endswith("func") and len(code) < _LONGEST_RESPELLED
        return "".join(code[max(code.find(":"), 0) :].split()) if shows_types else ""


def attributes(op: Operation) -> dict[str, str]:
    return with_weights(_parsed(op).attributes, [op.text, *[region.text for region in op.regions]])


def signature(op: Operation) -> Hashable:
    parsed, results = _parsed(op), op.results
    if op.module.incomplete_blocks and any(value.kind is Kind.EXTERNAL for value in op.operands):
        shown = tuple(value.type for value in op.operands if value.kind is Kind.EXTERNAL)
        return op.name, parsed.key, tuple(value.type for value in results), shown if all(shown) else parsed.types
    if len(results) == 1:
        return op.name, parsed.key, results[0].type or parsed.types
    return op.name, parsed.key, tuple(value.type or parsed.types for value in results)


def attribute_key(op: Operation) -> str:
    """The part of the signature that holds the attributes."""
    return _parsed(op).key


def is_understood(op: Operation) -> bool:
    """Whether the op is in generic form, or in a custom form that irstep can translate into that."""
    return _parsed(op).is_understood


def is_elided(op: Operation) -> bool:
    """Whether the text lacks some of the op's data."""
    return _parsed(op).elided


def detail(op: Operation) -> str:
    if op.meaning.function:
        return ""
    found = _parsed(op).attributes
    name = next(filter(found.__contains__, _DETAIL_ATTRIBUTES), None) if found else None
    if name is None:
        return op.links[0].name if op.links else ""
    value = found[name][: 4 * _LONGEST_DETAIL]
    names_link = name == "callee" and op.links and value.startswith(("@", '"'))
    text = op.links[0].name if names_link else _brief(op.name, name, value)
    if op.name.endswith("hlo.reduce") and (body := next(iter(op.blocks), None)) and body.first:
        text = f"{body.first.name.partition('.')[2]} over {text}" if body.first.next is body.last else f"over {text}"
    text = " ".join(text.split())
    return shortened(text, _LONGEST_DETAIL)


@lru_cache(maxsize=1024)
def _brief(operator: str, name: str, value: str) -> str:
    if value.startswith("array<"):
        return f"[{value.partition(':')[2].rstrip('>').strip()}]"
    if value.startswith(("@", '"')):
        return value
    value = value.rpartition(" : ")[0] or value
    if name == "predicate" and value.isdecimal():
        return dict(enumerate(PREDICATES.get(operator, ()))).get(int(value), value)
    if inner := _DENSE.fullmatch(value) or _ENUM.fullmatch(value):
        value = inner[1]
    return f"{float(value):.7g}" if re.fullmatch(r"-?\d\.\d+[eE][-+]\d+", value) else value


def _parsed(op: Operation) -> _Parsed:
    if op.name == UNREADABLE or op is op.module.root:
        return _Parsed("", True, "() : () -> ()")
    syntax, code = code_of(op)
    return _parse_cached(op.name, syntax.generic, code) or _parse_with_aliases(
        aliases_of(op), op.name, syntax.generic, code
    )


@lru_cache(maxsize=16_384)
def _parse_cached(operator: str, generic: bool, code: str) -> _Parsed | None:
    """The parsed code; None if it depends on the file's aliases or resources."""
    return None if may_use_alias(code) or "dense_resource" in code else _Parsed(operator, generic, code)


@lru_cache(maxsize=4_096)
def _parse_with_aliases(aliases: Aliases, operator: str, generic: bool, code: str) -> _Parsed:
    code = aliases.expand(code)
    code = without_inner_locs(code) if "loc(" in code else code
    resources = aliases.resources if "dense_resource" in code else None
    # Each dump of a run has its own aliases, and mostly the same ops once they are written out.
    return _parse_cached(operator, generic, code) or _Parsed(operator, generic, code, resources)


@lru_cache(maxsize=1_024)
def _is_default(operator: str) -> Callable[[str], object]:
    patterns = _DEFAULT, _DEFAULTS.get(operator), _DEFAULTS.get(operator.partition(".")[0])
    return re.compile("|".join(filter(None, patterns))).fullmatch


def _has_ellipsis(code: str) -> bool:
    """Whether someone shortened the code with `...`. A variadic function's `...)` does not count."""
    return ("..." in code or "…" in code) and _LEFT_OUT.search(re.sub(STRING, "", code)) is not None


def canonical(text: str) -> str:
    """The text with blanks, floats and affine maps normalized, which people and MLIR's printer write differently."""
    if len(text) > _LONGEST_RESPELLED:
        return text
    if "affine_" in text:
        from irstep.formats.mlir.text.affine import with_canonical_maps

        text = with_canonical_maps(text)
    single = set(_FLOAT_TYPE.findall(text)) == {"f32"}

    def respell(found: re.Match[str]) -> str:
        return found[1] or repr(array("f" if single else "d", [float(found[0])])[0])

    return squeeze(text if "f80" in text or "f128" in text else _FLOAT.sub(respell, text))


def _generic(code: str) -> tuple[dict[str, str], str | None]:
    form = GENERIC.fullmatch(flatten(code))
    if form is None:
        return {}, code
    properties, others = (code[slice(*form.span(part))].strip() for part in ("properties", "attributes"))
    found = (
        _entries(properties[1:-1]) if properties.startswith("{") else {"properties": properties} if properties else {}
    )
    return found | _entries(others), None


def _custom(operator: str, code: str) -> tuple[dict[str, str], str | None]:
    """The attributes of an op in custom form, and its code without dictionaries unless all of that is understood."""
    flat = flatten(code)
    found: dict[str, str] = {}
    for dictionary in reversed(list(_DICTIONARY.finditer(flat)) if "{" in flat else []):
        inner = code[slice(*dictionary.span(2))]
        if not dictionary[1] and SLOT not in inner:
            found = _entries(inner) | found
            start, stop = dictionary.span()
            code, flat = code[:start] + code[stop:], flat[:start] + flat[stop:]
    translated = keyword_attributes(operator, code.strip(), flat.strip())
    if translated is not None:
        return translated | found, None
    if (translated := table_attributes(operator, code, found)) is not None:
        return translated, None
    keywords = {pair[1]: code[slice(*pair.span(2))] for pair in _KEYWORD.finditer(flat)}
    return {name: value for name, value in keywords.items() if SLOT not in value} | found, code


def _entries(dictionary: str) -> dict[str, str]:
    found = {}
    for item in split_outside_brackets(dictionary):
        entry = _ENTRY.fullmatch(item)
        found[unquote(entry[1]) if entry else item] = (entry and entry[2]) or UNIT
    return found
