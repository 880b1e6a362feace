"""Puts the current names into the text of a node."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby

from irstep.formats.mlir.parsing.builder import result_names
from irstep.formats.mlir.parsing.implicit_ops import APPLIES, has_hidden_reducer, is_abbreviated, is_implied
from irstep.formats.mlir.parsing.name_slots import BLOCK_NAME, DEFINES, PieceSyntax, split_at_names, split_names
from irstep.formats.mlir.parsing.op_bounds import BARE_OPERATORS, may_hold_bare_ops
from irstep.formats.mlir.reader import MODULE, UNREADABLE
from irstep.formats.mlir.text.aliases import UNPRINTED, definitions
from irstep.formats.mlir.text.lexing import indent_of, quote, spell_symbol, symbol_name
from irstep.formats.mlir.text.op_summary import SYMBOL_ATTRIBUTE, SYMBOL_PATH, header_syntax, split_path, syntaxes_of
from irstep.formats.mlir.text.types import function_type
from irstep.formats.mlir.text.weights import FEWEST_DIGITS, around_weights
from irstep.formats.scanning import Regex
from irstep.ir import Block, Kind, Operation, Region, Value
from irstep.ir.snippets import GAP

_LAST_SYMBOL = Regex(r'@(?:"(?:[^"\\]|\\.)*"|[^@"]*)$')
_BARE_IN_FUNCTION = {bare for bare, name in BARE_OPERATORS.items() if name.startswith("func.") and bare != "func"}
_GROUP_SIZE = Regex(r"^\s*:\s*\d+")


def fill(node: Operation | Block | Region) -> str:
    if isinstance(node, Operation):
        text = node.text
        return around_weights(text, partial(_fill_op, node)) if len(text) > FEWEST_DIGITS else _fill_op(node, text)
    return _fill_block(node) if isinstance(node, Block) else _fill_region(node)


def result_list(results: Sequence[Value]) -> str:
    """The results as the text lists them: `%0, %1:2` for the values `%0`, `%1#0` and `%1#1`."""
    groups = groupby(result.name.partition("#")[0] for result in results)
    return ", ".join(name if (size := len(list(same))) == 1 else f"{name}:{size}" for name, same in groups)


def generic_text(op: Operation, attributes: str, operand_types: Iterable[str | None]) -> str:
    """An op without regions, in generic form."""
    head = f"{result_list(op.results)} = " if op.results else ""
    operands = ", ".join(value.name for value in op.operands)
    types = function_type(operand_types, [result.type for result in op.results])
    return f"{head}{quote(op.name)}({operands}){attributes} : {types}"


def implied_text(op: Operation) -> str:
    """The text to show for an implicit op, which has none of its own."""
    if op.name == GAP:
        return GAP
    return "module" if op.name == MODULE else generic_text(op, "", [value.type for value in op.operands])


def _fill_op(op: Operation, text: str) -> str:
    if op.name in (MODULE, UNREADABLE) or op is op.module.root:
        return text
    if not text:
        if is_implied(op):
            return ""
        indent = indent_of(op.parent.text) + "  " if op.parent else ""
        return f"{indent}{implied_text(op)}\n"
    is_plain = '"' not in text and "//" not in text and "<<" not in text  # so each `%` starts a name, and no other
    parts, syntax = (split_names(text), header_syntax(op)) if is_plain else split_at_names(text)
    _put(parts, syntax.uses, op.operands)
    if syntax.arguments:
        _put_arguments(parts, syntax, op.regions[:1])
    if syntax.groups:
        _put_results(parts, syntax, op.results)
    text = "".join(parts)
    if syntax.operator in _BARE_IN_FUNCTION and _needs_dialect(op):
        text = re.sub(rf"(?m)^([ \t]*(?:%[^=\n]*= *)?)(?={syntax.operator}\b)", r"\1func.", text, count=1)
    if op.successors:
        text = _put_blocks(text, op.successors)
    if op.links or (op.regions and op.results):
        text = _put_symbols(text, op)
    if op.regions and has_hidden_reducer(op) and not is_abbreviated(op):
        arguments = ", ".join(f"{value.name}: {value.type}" for value in op.regions[0].blocks[0].arguments)
        before, location, after = APPLIES.sub("", text, 1).rstrip().rpartition(" loc(")
        return f"{before if location else after}\n{indent_of(text)} reducer({arguments}) {{\n"
    return text


def _needs_dialect(op: Operation) -> bool:
    """Whether the op stands where MLIR does not imply `func.`: in a generic function, or in a loop or branch."""
    for outer in op.ancestors():
        syntax = header_syntax(outer) if outer.text else None
        if outer.name == "func.func":
            return syntax is not None and syntax.generic
        if syntax is None or not syntax.generic:
            is_old_spelling = header_syntax(op.function).operator != "func.func"
            return not (is_old_spelling or may_hold_bare_ops(outer.name))
    return False


def _fill_block(block: Block) -> str:
    if not block.text:
        return ""
    if block.text.startswith(UNPRINTED):
        printed = {name for op in block for name, _ in definitions(op.text)}
        return "".join(f"{name} ={value}" for name, value in definitions(block.text[1:]) if name not in printed)
    parts, syntax = split_at_names(block.text)
    _put(parts, syntax.arguments, block.arguments)
    text = "".join(parts)
    return text if syntax.label == block.name else _put_blocks(text, [block])


def _fill_region(region: Region) -> str:
    op, text = region.owner, region.text
    if op is None or op is op.module.root or op.name == MODULE:
        return text
    if not text and has_hidden_reducer(op) and not is_abbreviated(op):
        _, location, rest = op.text.rstrip().rpartition(" loc(")
        return f"{indent_of(op.text)}}}{location}{rest if location else ''}\n"
    if "%" in text:
        parts, syntax = split_at_names(text)
        number = next((number for number, each in enumerate(op.regions) if each is region), 0)
        taken = sum(len(earlier.uses) for earlier in syntaxes_of(op)[: number + 1])
        _put(parts, syntax.uses, op.operands[taken:])
        _put_arguments(parts, syntax, op.regions[number + 1 : number + 2])
        text = "".join(parts)
    if op.successors and "^" not in op.text:
        text = _put_blocks(text, op.successors)
    return _put_own_symbol(text, op) if "sym_name" in text else text


def _put(parts: list[str], slots: Sequence[int], values: Sequence[Value]) -> None:
    """Put the values' names into the slots. `%0` and `%0#0` are one name, so either spelling stays."""
    for index, value in zip(slots, values, strict=False):
        name, written = value.name, parts[index]
        if written != name and written != name + "#0" and name != written + "#0":
            parts[index] = name


def _put_arguments(parts: list[str], syntax: PieceSyntax, opened: Sequence[Region]) -> None:
    for index in syntax.arguments:
        parts[index - 1] = parts[index - 1].removesuffix(DEFINES)
    if opened and opened[0].blocks:
        _put(parts, syntax.arguments, opened[0].blocks[0].arguments)


def _put_results(parts: list[str], syntax: PieceSyntax, results: Sequence[Value]) -> None:
    if len(results) == 1 and syntax.groups == (1,):
        parts[1] = results[0].name.partition("#")[0]
    elif results and result_names(parts, syntax) != [result.name for result in results]:
        after = 2 * len(syntax.groups)
        parts[1 : after + 1] = result_list(results), _GROUP_SIZE.sub("", parts[after])


def _put_blocks(text: str, blocks: Sequence[Block]) -> str:
    names = (block.name for block in blocks)
    return BLOCK_NAME.sub(lambda found: (found[1] and next(names, "")) or found[0], text)


def _put_own_symbol(text: str, op: Operation) -> str:
    if not op.results or op.results[0].kind is not Kind.SYMBOL:
        return text
    name = op.results[0].name
    return SYMBOL_ATTRIBUTE.sub(
        lambda own: own[0] if symbol_name(own[2]) == name else own[1] + quote(name[1:]), text, 1
    )


def _put_symbols(text: str, op: Operation) -> str:
    """The text with the current names of the op's links. Symbols that name no function have no link, and stay."""
    names = [link.name for link in op.links]
    if op.results and op.results[0].kind is Kind.SYMBOL:
        if header_syntax(op).generic:
            text = _put_own_symbol(text, op)
        else:
            names.insert(0, op.results[0].name)
    written = [split_path(path)[-1] for path in SYMBOL_PATH.findall(text) if path]
    if written == names:
        return text
    all_linked, present = len(written) == len(names), set(written)
    missing = iter(names if all_linked else [name for name in names if name not in present])

    def respell(found: re.Match[str]) -> str:
        old = split_path(found[1])[-1] if found[1] else None
        new = old if old is None or (not all_linked and old in names) else next(missing, old)
        return found[0] if new is None or new == old else _LAST_SYMBOL.sub(lambda _: spell_symbol(new), found[0])

    return SYMBOL_PATH.sub(respell, text)
