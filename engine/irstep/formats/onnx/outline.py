"""Moves a group of nodes into a function of the model, which any runtime can inline."""

from collections.abc import Sequence

from irstep.formats.onnx import schema
from irstep.formats.onnx.builder import function_key
from irstep.formats.onnx.payloads import FUNCTION, FUSED_DOMAIN, OUTPUT, message, pack
from irstep.formats.scanning import escaping_values
from irstep.ir import Block, Kind, Operation, Rewriter, Value


def outline(rewriter: Rewriter, ops: Sequence[Operation]) -> Operation:
    module, members, caller = rewriter.module, set(ops), ops[0].function
    outside = (value for op in ops for value in op.operands if value.op not in members)
    inputs = list(dict.fromkeys(value for value in outside if value.kind is not Kind.LITERAL))
    outputs = escaping_values(ops)
    opsets = message((caller if caller.name == FUNCTION else module.root).text).opset_import
    number = rewriter.fresh_number()
    header = schema.new("Function", name=f"Fused_{number}", domain=FUSED_DOMAIN, opset_import=opsets)
    symbol = Value(module, function_key(FUSED_DOMAIN, header.name, ""), None, Kind.SYMBOL)
    function = Operation(module, FUNCTION, [], [symbol], pack(header))
    body = function.add_region().add_block(Block(module))
    parameters = {value: body.add_argument(Value(module, value.name, value.type, Kind.ARGUMENT)) for value in inputs}
    rewriter.insert(function, module.body)
    types = [value.type for value in outputs]
    call = rewriter.create(symbol.name, *inputs, types=types, links=[symbol], like=ops[-1], at=ops[0])
    for output, result in zip(outputs, call.results, strict=True):
        for user, index in output.uses:
            if user not in members:
                rewriter.set_operand(user, index, result)
    for op in ops:
        rewriter.move(op, body)
        for index, value in enumerate(list(op.operands)):
            if value in parameters:
                rewriter.set_operand(op, index, parameters[value])
    rewriter.insert(Operation(module, OUTPUT, outputs, (), pack(schema.new("Graph"))), body)
    return call
