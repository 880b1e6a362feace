"""Writes the text of new ops."""

import re
from collections.abc import Mapping

from irstep.errors import IrstepError
from irstep.formats.mlir.printer import generic_text
from irstep.formats.mlir.text.attributes import UNIT
from irstep.formats.mlir.text.lexing import WORD, flatten, indent_of, quote, spell_symbol, symbol_name
from irstep.formats.mlir.text.locations import written_location
from irstep.formats.mlir.text.op_summary import GENERIC, code_of
from irstep.formats.mlir.text.types import shown_operand_types
from irstep.ir import Block, Operation, Value
from irstep.textutil import split_outside_brackets


def compose(op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
    """The text of a new op, in generic form. An attribute becomes a property if it is one in `like`."""
    if op.links and "callee" not in attributes:
        attributes = {"callee": spell_symbol(op.links[0].name), **attributes}
    elif "callee" in attributes and not op.links:
        callee = symbol_name(attributes["callee"])
        beside = (other for outer in op.ancestors() for block in outer.blocks for other in block)
        op.links = next(([other.result] for other in beside if other.meaning.function and other.label == callee), ())
    for index, result in enumerate(op.results):
        if result.type is None and like is not None and len(like.results) == len(op.results):
            result.type = type_of(like.results[index])
        elif result.type is None:
            raise IrstepError(f"a new {op.name} needs its result types: pass types=[...]")
    inherent = _property_names(like) if like is not None and like.name == op.name else ()
    properties = ", ".join(spell_entry(name, value) for name, value in attributes.items() if name in inherent)
    others = ", ".join(spell_entry(name, value) for name, value in attributes.items() if name not in inherent)
    text = generic_text(
        op, (properties and f" <{{{properties}}}>") + (others and f" {{{others}}}"), map(type_of, op.operands)
    )
    return f"{indent_in(op.block)}{text}{location_suffix(like)}\n"


def _property_names(op: Operation) -> list[str]:
    """The names between `<{` and `}>`. Some, such as LLVM's flags, are ignored in the other dictionary."""
    syntax, code = code_of(op)
    form = GENERIC.fullmatch(flatten(code)) if syntax.generic else None
    properties = code[slice(*form.span("properties"))].strip() if form else ""
    return [item.partition("=")[0].strip() for item in split_outside_brackets(properties[1:-1])]


def type_of(value: Value) -> str:
    """The value's type; from its users, where the op that defines it does not show it."""
    if value.type is not None:
        return value.type
    for user, index in value.uses:
        if user.text and (types := shown_operand_types(user.name, code_of(user)[1], len(user.operands))):
            return types[index]
    raise IrstepError(f"the text does not show the type of {value.name}; print the IR with --mlir-print-op-generic")


def location_suffix(like: Operation | None) -> str:
    written = written_location(like) if like else ""
    return f" loc({written})" if written else ""


def indent_in(block: Block | None) -> str:
    """How the ops of the block are indented."""
    if block is not None and block.first is not None and block.first.text:
        return indent_of(block.first.text)
    return indent_of(block.parent.text) + "  " if block and block.parent else ""


def spell_entry(name: str, value: str) -> str:
    key = name if re.fullmatch(WORD, name, re.A) else quote(name)
    return key if value in (UNIT, "") else f"{key} = {value}"
