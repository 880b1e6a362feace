"""Turns a group of instructions into a `fusion` and its computation."""

from collections.abc import Sequence

from irstep.formats.hlo import syntax
from irstep.formats.hlo.printer import sigil
from irstep.formats.scanning import escaping_values
from irstep.ir import Block, Kind, Operation, Rewriter, Value


def outline(rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
    members, last = set(ops), ops[-1]
    inputs = list(dict.fromkeys(value for op in ops for value in op.operands if value.op not in members))
    outputs = escaping_values(ops)
    shape = outputs[0].type if len(outputs) == 1 else _tuple_of(outputs)
    computation = _add_computation(rewriter, last, inputs, shape)
    kind = "kInput" if any(op.name == "reduce" for op in ops) else "kLoop"
    links = [computation.result, *_release_predecessors(rewriter, ops)]
    fusion = rewriter.create(
        "fusion", *inputs, types=[shape], attributes={"kind": kind}, links=links, like=last, at=ops[0]
    )
    _redirect_successors(rewriter, ops, fusion)
    for index, output in enumerate(outputs):
        replacement = fusion
        if len(outputs) > 1:
            attributes = {"index": str(index)}
            replacement = rewriter.create("get-tuple-element", fusion, attributes=attributes, like=output.op, at=ops[0])
        for user, position in output.uses:
            if user not in members:
                rewriter.set_operand(user, position, replacement)
    _fill_body(rewriter, computation.blocks[0], ops, inputs, outputs)
    return fusion


def _tuple_of(values: Sequence[Value]) -> str | None:
    shapes = [value.type for value in values if value.type]
    return f"({', '.join(shapes)})" if len(shapes) == len(values) else None


def _add_computation(rewriter: Rewriter, member: Operation, inputs: Sequence[Value], shape: str | None) -> Operation:
    module, caller = rewriter.module, member.function
    name = f"{sigil(member)}irstep_fused.{rewriter.fresh_number()}"
    signature = ""
    if sigil(member) and shape and all(value.type for value in inputs):
        parameters = ", ".join(f"param_{index}: {value.type}" for index, value in enumerate(inputs))
        signature = syntax.LAYOUT_OR_COMMENT.sub("", f" ({parameters}) -> {shape}")
    symbol = Value(module, name, None, Kind.SYMBOL)
    computation = Operation(module, syntax.COMPUTATION, [], [symbol], f"{name}{signature} {{\n")
    computation.add_region("}\n\n").add_block(Block(module))
    return rewriter.insert(computation, caller)


def _release_predecessors(rewriter: Rewriter, ops: Sequence[Operation]) -> list[Value]:
    """Take from the members their control predecessors outside the group, which the fusion will wait for."""
    members = set(ops)
    released: dict[Value, None] = {}
    for op in ops:
        outside = dict.fromkeys(link for link in op.links if link.op and link.op not in members)
        if outside:
            released |= outside
            rewriter.set_list(op, "links", [link for link in op.links if link not in outside])
    return list(released)


def _redirect_successors(rewriter: Rewriter, ops: Sequence[Operation], fusion: Operation) -> None:
    results, members = {op.result for op in ops}, set(ops)
    waiting = dict.fromkeys(user for op in ops for user, index in op.result.uses if index < 0 and user not in members)
    for user in waiting:
        rewriter.set_list(user, "links", [*(link for link in user.links if link not in results), fusion.result])


def _fill_body(
    rewriter: Rewriter, body: Block, ops: Sequence[Operation], inputs: Sequence[Value], outputs: Sequence[Value]
) -> None:
    parameters = {
        value: rewriter.create("parameter", types=[value.type], attributes={"number": str(number)}, at=body)
        for number, value in enumerate(inputs)
    }
    for op in ops:
        rewriter.move(op, body)
        for index, value in enumerate(list(op.operands)):
            if value in parameters:
                rewriter.set_operand(op, index, parameters[value])
    root = outputs[0]
    if len(outputs) > 1:
        root = rewriter.create("tuple", *outputs, types=[_tuple_of(outputs)], like=ops[-1], at=body).result
    rewriter.insert(Operation(rewriter.module, syntax.ROOT, [root], (), syntax.ROOT), body)
