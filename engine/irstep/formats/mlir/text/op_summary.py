"""What an op's whole text says apart from its names: its types, the symbol that it defines and those that it names."""

from functools import lru_cache
from typing import NamedTuple

from irstep.formats.mlir.parsing.name_slots import FUNCTION_HEADER, PieceSyntax, is_function_header, split_at_names
from irstep.formats.mlir.parsing.op_bounds import may_hold_bare_ops
from irstep.formats.mlir.text.lexing import (
    ELLIPSIS,
    SLOT,
    STRING,
    SYMBOL,
    TYPE,
    ParseError,
    flatten,
    symbol_name,
    symbols_in,
)
from irstep.formats.mlir.text.types import custom_result_types, type_list
from irstep.formats.scanning import Regex
from irstep.ir import Operation
from irstep.textutil import split_outside_brackets

GENERIC = Regex(
    r"\((?P<operands>~*+)\)\s*+(?:\[~*+\]\s*+)?(?:<(?P<properties>~*+)>\s*+)?(?:\(~*+\)\s*+)?(?:\{(?P<attributes>~*+)\}\s*+)?"
    rf":\s*+(?:\((?P<inputs>~*+)\)\s*+->\s*+(?P<outputs>\(~*+\)|{TYPE})|![\w.]+|.*{ELLIPSIS})"
)
"""A generic op after its operator, flattened."""

SYMBOL_PATH = Regex(rf"{STRING}|//[^\n]*|({SYMBOL}(?:::{SYMBOL})*)")
SYMBOL_ATTRIBUTE = Regex(rf"(\bsym_name\s*=\s*)({STRING})")

_FUNCTION_ATTRIBUTE = Regex(r"\b(?:function_type|module_type|portNames)\b")
_OWN_SYMBOL = Regex(rf'[\w\s"]*?({SYMBOL})')
_OPERAND_LIST = Regex(r"\s*(?:\0\s*(?:,\s*\0\s*)*)?")
_ALWAYS_TYPED = ("stablehlo.", "mhlo.", "chlo.", "arith.", "math.", "func.call")
_UNFINISHED = (",", ":", "=", "->", " tensor", " memref")
_EMPTY_ITEM = Regex(r",\s*,")
_CLOSER = PieceSyntax("}\n")


class OpSummary(NamedTuple):
    """The types and symbols that an op's text shows."""

    result_types: tuple[str | None, ...]
    symbol: str
    """The symbol that the op defines, if it is a function or a module."""
    function: bool
    references: tuple[tuple[str, ...], ...]
    """The symbols that it names, each as a path through modules."""


def header_syntax(op: Operation) -> PieceSyntax:
    """The syntax of the op's first piece."""
    if op.parsed_text is not op.text:
        op.parsed, op.parsed_text = split_at_names(op.text)[1], op.text
    syntax: PieceSyntax = op.parsed
    return syntax


def syntaxes_of(op: Operation) -> list[PieceSyntax]:
    closers = [region.text for region in op.regions if region.text]
    return [header_syntax(op), *[_CLOSER if text.strip() == "}" else split_at_names(text)[1] for text in closers]]


def code_of(op: Operation) -> tuple[PieceSyntax, str]:
    """The syntax of the op's first piece, and all the code after its operator, with `{}` for each region."""
    if not op.regions:
        syntax = op.parsed if op.parsed_text is op.text else header_syntax(op)
        return syntax, syntax.code
    syntaxes = syntaxes_of(op)
    return syntaxes[0], joined_code(syntaxes)


def joined_code(syntaxes: list[PieceSyntax]) -> str:
    """The code of an op's pieces. Where a snippet stops inside its region, that is closed."""
    if not syntaxes[0].operator:
        return ""
    closer = ("}) : ..." if syntaxes[0].generic else "}") if syntaxes[-1].opens_region else ""
    return "".join([syntax.code for syntax in syntaxes]) + closer


@lru_cache(maxsize=16_384)
def summarize(operator: str, generic: bool, code: str, results: int) -> OpSummary:
    """The result types and symbols in an op's code. Raises `ParseError` if the code cannot be that of a whole op."""
    flat = flatten(code)
    symbol, function = "", False
    paths = list(filter(None, SYMBOL_PATH.findall(code))) if "@" in code else []
    if generic:
        types = _generic_result_types(operator, code, flat, results)
        if "sym_name" in code and (named := SYMBOL_ATTRIBUTE.search(code)):
            symbol, function = symbol_name(named[2]), not results and _FUNCTION_ATTRIBUTE.search(code) is not None
    else:
        untyped = results and ":" not in flat and operator.startswith(_ALWAYS_TYPED)
        is_upstream = operator.startswith(_ALWAYS_TYPED) or not may_hold_bare_ops(operator)
        unfinished = is_upstream and (flat.endswith(_UNFINISHED) or _EMPTY_ITEM.search(flat))
        if unfinished or (untyped and not flat.endswith(("true", "false", "...", "…"))):
            raise ParseError(f"this {operator} is incomplete")
        types = custom_result_types(operator, code, flat, results)
        function = not results and is_function_header(operator, code)
        if function or (operator.endswith("module") and code.startswith("@")):
            header = FUNCTION_HEADER.match(code)
            symbol = symbol_name(header[1] if function and header else next(iter(paths), ""))
            paths = paths[1:]
    return OpSummary(types, symbol, function, tuple(map(split_path, paths)))


def symbol_of(op: Operation) -> str:
    """The symbol that an op with regions seems to define, whatever its dialect."""
    syntaxes = syntaxes_of(op)
    return written_symbol(syntaxes[0].code, syntaxes[0].generic, syntaxes[-1].code)


def written_symbol(head: str, generic: bool, tail: str) -> str:
    """The symbol that an op defines, from the code before its regions and the code after them."""
    if not generic:
        own = _OWN_SYMBOL.match(head) if "@" in head else None
        return symbol_name(own[1]) if own else ""
    named = SYMBOL_ATTRIBUTE.search(head) or SYMBOL_ATTRIBUTE.search(tail)
    return symbol_name(named[2]) if named else ""


def split_path(path: str) -> tuple[str, ...]:
    return tuple(map(symbol_name, symbols_in(path)))


def _generic_result_types(operator: str, code: str, flat: str, results: int) -> tuple[str | None, ...]:
    form = GENERIC.fullmatch(flat)
    if form is None or not _OPERAND_LIST.fullmatch(code, *form.span("operands")):
        raise ParseError(f'cannot read this {operator}: expected "op"(operands) {{attributes}} : (types) -> types')
    operands = code.count(SLOT, *form.span("operands"))
    if operands != code.count(SLOT):
        raise ParseError(f"this {operator} names a value outside its operand list")
    if form["outputs"] is None:
        return (None,) * results
    inputs = split_outside_brackets(code[slice(*form.span("inputs"))])
    outputs = type_list(code[slice(*form.span("outputs"))])
    if "..." in inputs or "..." in outputs:
        return (None,) * results
    if len(inputs) != operands:
        raise ParseError(f"this {operator} has {operands} operands, but types for {len(inputs)}")
    if results and len(outputs) != results:
        raise ParseError(f"this {operator} has {results} results, but types for {len(outputs)}")
    return tuple(outputs)


def named_symbols(op: Operation) -> tuple[str, list[str]]:
    text = op.text + (op.regions[-1].text if op.regions else "")
    if op.block is None or not ("@" in text or "sym_name" in text):
        return "", []
    may_define = op.meaning.function or (not op.operands and op.function is op.module.root)
    linked = {link.name for link in op.links}
    names = [name for path in SYMBOL_PATH.findall(text) if path for name in split_path(path) if name not in linked]
    return symbol_of(op) if may_define else "", names
