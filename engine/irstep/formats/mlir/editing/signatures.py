"""Changes what a `func.func` takes and returns."""

from collections.abc import Sequence

from irstep.formats.mlir.editing.compose import location_suffix, type_of
from irstep.formats.mlir.parsing.name_slots import split_at_names
from irstep.formats.mlir.printer import generic_text
from irstep.formats.mlir.text.lexing import indent_of, quote, spell_symbol
from irstep.formats.mlir.text.types import function_type
from irstep.ir import Operation, Rewriter, Value


def can_change_signature(function: Operation) -> bool:
    """Whether this is a `func.func` with a body and without callers."""
    return function.name == "func.func" and bool(function.blocks) and not function.is_used


def returns_of(function: Operation) -> list[Operation]:
    return [block.last for block in function.blocks if block.last and block.last.name == "func.return"]


def set_returned(rewriter: Rewriter, end: Operation, values: Sequence[Value]) -> None:
    """Give a return other operands. `write_signature` must follow."""
    rewriter.set_list(end, "operands", values)
    names, types = [value.name for value in values], list(map(type_of, values))
    custom = f"return {', '.join(names)} : {', '.join(types)}" if names else "return"
    words = generic_text(end, "", types) if _is_generic(end) else custom
    rewriter.set_field("text", [(end, f"{indent_of(end.text)}{words}{location_suffix(end)}\n")])


def write_signature(rewriter: Rewriter, function: Operation) -> None:
    """Write the header anew from the arguments and returns. Its attributes may describe others, so they are dropped."""
    body, indent = function.blocks[0], indent_of(function.text)
    arguments = ", ".join(f"{value.name}: {value.type}" for value in body.arguments)
    types = [type_of(value) for end in returns_of(function)[:1] for value in end.operands]
    if _is_generic(function):
        type = function_type([value.type for value in body.arguments], types)
        head = f'"func.func"() <{{function_type = {type}, sym_name = {quote(function.label[1:])}}}> ('
        rewriter.set_field("name", [(body, body.name or "^entry")])
        label, tail = f"{indent}{body.name}({arguments}):\n" if arguments else "", ") : () -> ()"
    else:
        results = function_type([], types).removeprefix("()") if types else ""
        head, label, tail = f"func.func {spell_symbol(function.label)}({arguments}){results} ", "", ""
    opening, closing = f"{indent}{head}{{\n", f"{indent}}}{tail}\n"
    rewriter.set_field("text", [(function, opening), (body, label), (function.regions[0], closing)])


def _is_generic(op: Operation) -> bool:
    return split_at_names(op.text)[1].generic
