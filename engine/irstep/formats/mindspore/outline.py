"""Moves a group of calls into a sub-graph of its own."""

from collections.abc import Sequence

from irstep.formats.mindspore.index import unused_parameter_number
from irstep.ir import Block, Kind, Operation, Rewriter, Value


def outline(rewriter: Rewriter, ops: Sequence[Operation], old_syntax: bool) -> Operation:
    """Move the calls into a new sub-graph, and call that in their place.

    Several results leave the sub-graph as a tuple, which is taken apart after the call.
    """
    members, last, after = set(ops), ops[-1], ops[-1].next
    assert after is not None
    read = (value for op in ops for value in op.operands if value.kind not in (Kind.LITERAL, Kind.SYMBOL))
    inputs = list(dict.fromkeys(value for value in read if value.op not in members))
    outside = {op.result: [use for use in op.result.uses if use.owner not in members] for op in ops}
    outputs = [value for value, uses in outside.items() if uses] or [last.result]

    graph, block = _new_graph(rewriter, inputs)
    parameters = dict(zip(inputs, block.arguments, strict=True))
    for op in ops:
        rewriter.move(op, block)
        for index, value in enumerate(op.operands):
            rewriter.set_operand(op, index, parameters.get(value, value))
    returned = outputs[0] if len(outputs) == 1 else rewriter.create("MakeTuple", *outputs, like=last, at=block).result
    rewriter.create("Return", returned, types=[], like=last, at=block)

    call = rewriter.create("call", *inputs, types=[returned.type], links=[graph], like=last, at=after)
    for place, value in enumerate(outputs):
        item = call
        if len(outputs) > 1:
            position = rewriter.literal(str(place) if old_syntax else f"I64({place})", "<Int64, NoShape>")
            item = rewriter.create("TupleGetItem", call, position, like=value.op, at=after)
        for user, index in outside[value]:
            rewriter.set_operand(user, index, item)
    return call


def _new_graph(rewriter: Rewriter, inputs: Sequence[Value]) -> tuple[Operation, Block]:
    module = rewriter.module
    first, name = unused_parameter_number(module), f"fused_{rewriter.fresh_number()}"
    names = [f"%para{first + place}_input{place}" for place in range(len(inputs))]
    types = ", ".join(value.type or "<null>" for value in inputs)
    text = f"\nsubgraph attr:\n# Parameters: {len(inputs)}, ({types})\nsubgraph @{name}({', '.join(names)}) {{\n"
    graph = Operation(module, "subgraph", [], [Value(module, f"@{name}", "<Func, NoShape>", Kind.SYMBOL)], text)
    block = graph.add_region("}\n\n").add_block(Block(module))
    for parameter, value in zip(names, inputs, strict=True):
        block.add_argument(Value(module, parameter, value.type, Kind.ARGUMENT))
    return rewriter.insert(graph, module.body), block
