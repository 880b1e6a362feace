"""The edits that replaying a substitution needs, above all MindSpore's two ways of inlining."""

from irstep.formats.mindspore.index import unused_parameter_number
from irstep.formats.mindspore.text import syntax
from irstep.formats.mindspore.text.headers import bare_name
from irstep.formats.mindspore.walks import callee_of
from irstep.ir import Block, Kind, Operation, Rewriter, Value

UNNAMED_COPY = "copy"
"""A placeholder for the number at the end of a copied graph's name, until the log gives that."""


class CannotReplayError(Exception):
    """The log does not say enough to replay a substitution."""


def move_body(rewriter: Rewriter, graph: Operation, call: Operation) -> Value:
    """Move a graph's ops in front of its only call, and return the value that it returned."""
    *body, returned = block = graph.blocks[0]
    for parameter, argument in zip(block.arguments, call.operands, strict=True):
        for user, index in parameter.uses:
            rewriter.set_operand(user, index, argument)
            respell_callee(rewriter, user)
    rewriter.set_field("name", [(op.result, f"%{rewriter.fresh_number()}") for op in body])
    for op in body:
        rewriter.move(op, call)
        hoist_inputs(rewriter, op)
    return returned.operands[0]


def copy_body(rewriter: Rewriter, graph: Operation, call: Operation) -> tuple[Value, dict[Operation, Operation]]:
    """Copy a graph's ops in front of a call, and with them the closures that use its values.

    Returns the value in place of the one that it returns, and the copy of each op and closure.
    """
    *body, returned = block = graph.blocks[0]
    values = dict(zip(block.arguments, call.operands, strict=True))
    copies: dict[Operation, Operation] = {}
    places: dict[Operation, Operation | Block] = dict.fromkeys(body, call)
    for closure in _closures(graph):
        copy = copies[closure] = _empty_copy(rewriter, closure)
        values[closure.result] = copy.result
        values.update(zip(closure.blocks[0].arguments, copy.blocks[0].arguments, strict=True))
        places.update(dict.fromkeys(closure.blocks[0], copy.blocks[0]))
    for op, place in places.items():
        links = op.links[:1] if callee_of(op) else []
        copy = copies[op] = rewriter.create(op.name, *op.operands, links=links, like=op, at=place)
        values.update(zip(op.results, copy.results, strict=True))
    for op in places:
        copy = copies[op]
        for index in range(-len(copy.links), len(copy.operands)):
            rewriter.set_operand(copy, index, values.get(copy.input(index), copy.input(index)))
        set_text(rewriter, copy, op.text, syntax.debug_name(copy.text))
        respell_callee(rewriter, copy)
        hoist_inputs(rewriter, copy)
    return values.get(returned.operands[0], returned.operands[0]), copies


def _closures(graph: Operation) -> list[Operation]:
    """The graphs that use a value of a graph, or use such a closure or a value of one."""
    found = [graph]
    for outer in found:
        block = outer.blocks[0]
        values = [
            *block.arguments,
            *(value for op in block for value in op.results),
            *outer.results[: outer is not graph],
        ]
        for user in (user for value in values for user in value.users):
            if user.function not in found:
                found.append(user.function)
    return found[1:]


def _empty_copy(rewriter: Rewriter, graph: Operation) -> Operation:
    name = f"{graph.label.rpartition('_')[0]}_{UNNAMED_COPY}{rewriter.fresh_number()}"
    module, first = rewriter.module, unused_parameter_number(rewriter.module)
    copy = Operation(module, graph.name, [], [Value(module, name, graph.result.type, Kind.SYMBOL)], graph.text)
    block = copy.add_region(graph.regions[0].text).add_block(Block(module))
    for number, parameter in enumerate(graph.blocks[0].arguments, first):
        block.add_argument(Value(module, f"%para{number}_{bare_name(parameter.name)}", parameter.type, Kind.ARGUMENT))
    return rewriter.insert(copy, module.body)


def set_text(rewriter: Rewriter, op: Operation, text: str, debug_name: str | None) -> None:
    statement = syntax.parse(text)._replace(result=op.result.name if op.results else None, debug_name=debug_name)
    rewriter.set_field("text", [(op, statement.text())])


def respell_callee(rewriter: Rewriter, op: Operation) -> None:
    """Make an indirect call a direct one, if its callee has become a graph or a primitive."""
    callee = callee_of(op)
    if callee and callee.kind is Kind.SYMBOL:
        rewriter.set_field("name", [(op, "call")])
    elif callee and callee.kind is Kind.LITERAL:
        rewriter.set_list(op, "links", op.links[1:])
        rewriter.set_field("name", [(op, syntax.operator_of(callee.name))])
        rewriter.set_field("text", [(op, syntax.parse(op.text)._replace(callee=callee.name).text())])


def hoist_inputs(rewriter: Rewriter, op: Operation) -> None:
    """Move the calls that an op uses in front of it. Those of an outer graph may have come later in the text."""
    pending = [op]
    for _ in range(len(op.module.nodes)):  # ambiguous names could form a cycle
        if not pending:
            return
        user = pending.pop()
        for source in (value.op for value in user.inputs):
            if source and source.alive and source.block is user.block and source.position() > user.position():
                rewriter.move(source, user)
                pending.append(source)
    raise CannotReplayError
