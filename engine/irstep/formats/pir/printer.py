"""Writes PIR: the current names in the text that was read, new ops, and fused groups."""

from collections.abc import Mapping, Sequence

from irstep.formats.pir import syntax
from irstep.formats.scanning import escaping_values
from irstep.ir import Block, Operation, Rewriter, Value
from irstep.ir.printer import indentation, reindent
from irstep.ir.snippets import GAP
from irstep.textutil import splice

GROUP = "cinn_op.group"
_INDENT = "    "


def is_printed_op(op: Operation) -> bool:
    """Whether the op's text is a PIR op, unlike that of the root, a program or a gap."""
    return op.name not in (syntax.PROGRAM, GAP) and op.block is not None


def fill_op(op: Operation) -> str:
    text = op.text
    if not is_printed_op(op):
        return text
    found = syntax.OPERATION.parts(text)
    names, operator, _, used, _, used_types, made_types, _ = found.groups()
    changes = []
    if names != _names(op.results):
        changes.append((found.span(1), _names(op.results)))
    if operator != op.name:
        changes.append((found.span(2), op.name))
    if used != (operands := _operand_list(op, used)):
        changes.append((found.span(4), operands))
        if used_types is not None:
            changes.append((found.span(6), _types(op.operands)))
    if made_types is not None and syntax.split_types(made_types) != tuple([result.type for result in op.results]):
        changes.append((found.span(7), f" {_types(op.results)}{' ' * bool(op.regions)}"))
    return splice(text, changes) if changes else text


def fill_block(block: Block) -> str:
    slots = syntax.ARGUMENT.finditer(block.text)
    return splice(block.text, [(slot.span(1), value.name) for slot, value in zip(slots, block.arguments, strict=False)])


def _names(values: Sequence[Value]) -> str:
    return ", ".join([value.name for value in values])


def _types(values: Sequence[Value]) -> str:
    return ", ".join([value.type or syntax.NULL_TYPE for value in values])


def _operand_list(op: Operation, written: str) -> str:
    if written.startswith("cond="):
        return f"cond={_names(op.operands[:1])}, inputs={_names(op.operands[1:])}"
    return _names(op.operands)


def attribute_text(op: Operation) -> str:
    return syntax.OPERATION.parts(op.text)[5] or "" if is_printed_op(op) else ""


def compose(op: Operation, attributes: Mapping[str, str], like: Operation | None) -> str:
    written = {key: value for key, value in like.attributes.items() if key == "struct_name"} if like else {}
    listed = ",".join(f"{key}:{value}" for key, value in sorted({**written, **attributes}.items()))
    for result in op.results:
        result.type = result.type or syntax.NULL_TYPE
    indent = indentation(op.parent.text) + _INDENT if op.parent else ""
    head = f'{indent}({_names(op.results)}) = "{op.name}" ({_names(op.operands)}) {{{listed}}}'
    return syntax.OPERATION.parts(f"{head} : ({_types(op.operands)}) -> {_types(op.results)}\n").string


def outline(rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
    """The op that CINN's own passes make. Its region reads outer values directly."""
    module, indent, outputs = rewriter.module, indentation(ops[0].text), escaping_values(ops)
    names = module.format.name_results(GROUP, rewriter.fresh_number(len(outputs)), len(outputs))
    results = [Value(module, name, output.type) for name, output in zip(names, outputs, strict=True)]
    group = Operation(
        module, GROUP, [], results, f'{indent}({_names(results)}) = "{GROUP}" () -> {_types(results)} {{\n'
    )
    body = group.add_region(f"{indent}}}\n").add_block(Block(module))
    rewriter.insert(group, ops[0])
    inside = {inner for op in ops for inner in op.walk()}
    for output, result in zip(outputs, results, strict=True):
        for user, index in output.uses:
            if user not in inside:
                rewriter.set_operand(user, index, result)
    for op in ops:
        rewriter.move(op, body)
    reindent(rewriter, ops, indent, indent + _INDENT)
    rewriter.create("cf.yield", *outputs, types=[], at=body)
    return group
