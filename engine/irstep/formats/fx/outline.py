"""Turns a group of nodes into a submodule and its call, as PyTorch's own partitioners do."""

from collections.abc import Sequence

from irstep.formats.fx import printer
from irstep.formats.fx.semantics import FUSED
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.arguments import TARGET
from irstep.formats.fx.text.headers import GraphHeader, header_of
from irstep.formats.fx.text.syntax import LEAD
from irstep.formats.scanning import escaping_values
from irstep.ir import Block, Kind, Operation, Rewriter, Value
from irstep.ir.printer import indentation


def outline(rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
    members, last = set(ops), ops[-1]
    used = (value for op in ops for value in op.operands if value.op not in members and value.kind is not Kind.LITERAL)
    inputs, outputs = list(dict.fromkeys(used)), escaping_values(ops)
    name = f"{FUSED}{rewriter.fresh_number()}"
    graph = _add_graph(rewriter, last.function, name, inputs)
    types = [outputs[0].type if len(outputs) == 1 else None]
    call = rewriter.create(
        calls.CALL_MODULE, *inputs, types=types, attributes={TARGET: name}, links=[graph], like=last, at=ops[0]
    )
    for index, output in enumerate(outputs):
        replacement = call
        if len(outputs) > 1:
            replacement = rewriter.create(calls.GETITEM, call, attributes={"arg1": index}, like=output.op, at=ops[0])
        for user, position in output.uses:
            if user not in members:
                rewriter.set_operand(user, position, replacement)
    _fill_body(rewriter, graph.blocks[0], ops, inputs, outputs)
    return call


def _add_graph(rewriter: Rewriter, caller: Operation, name: str, inputs: Sequence[Value]) -> Operation:
    """A class inside the caller's. Where the text has no classes, a further function after the caller."""
    module, outer = rewriter.module, header_of(caller.text)
    indent = outer.indent if outer else ""
    header = GraphHeader(name, -1, indent, printer.style_of(caller.blocks[0])[0], (), 0, 0, 0)
    text = "\n"
    if outer and outer.depth >= 0:
        text += f"{indent}class {name}(torch.nn.Module):\n"
        header = header._replace(depth=len(indent), indent=f"{indent}    ")
    typed = [(value.name, None if header.is_listed else value.type) for value in inputs]
    path = name if caller is module.body.first else f"{caller.result.name}.{name}"
    text += printer.signature(header, typed)
    graph = Operation(module, calls.GRAPH, [], [Value(module, path, None, Kind.SYMBOL)], text)
    body = graph.add_region().add_block(Block(module))
    for input, type in typed:
        body.add_argument(Value(module, input, type, Kind.ARGUMENT))
    return rewriter.insert(graph, caller.next or module.body)


def _fill_body(
    rewriter: Rewriter, body: Block, ops: Sequence[Operation], inputs: Sequence[Value], outputs: Sequence[Value]
) -> None:
    arguments, indent = dict(zip(inputs, body.arguments, strict=True)), printer.style_of(body)[1]
    for op in ops:
        rewriter.move(op, body)
        for index, value in enumerate(list(op.operands)):
            if value in arguments:
                rewriter.set_operand(op, index, arguments[value])
    rewriter.set_field("text", [(op, _indented(op.text, indent)) for op in ops])
    returned = {"arg0": "%"} if len(outputs) == 1 else {}
    rewriter.create(calls.OUTPUT, *outputs, types=[], attributes=returned, at=body)


def _indented(text: str, indent: str) -> str:
    old = indentation(text[LEAD.parts(text).end() :])
    return "".join(indent + line.removeprefix(old) if line.strip() else line for line in text.splitlines(keepends=True))
