"""Fills in the copies that inlining a call made, where neither the log nor the next dump prints them."""

from irstep.formats.hlo import syntax
from irstep.formats.hlo.reports.events import Instruction, Quote
from irstep.ir import Operation


def quote_copies(call: Operation, new: Instruction, time: int, instructions: dict[Operation, Instruction]) -> None:
    """Follow the callee's body and its copy side by side, and give each unprinted copy the text of its original."""
    callee = call.links[0].owner
    marker = callee.blocks[0].last if isinstance(callee, Operation) and callee.regions else None
    root = marker.operands[0].op if marker and marker.name == syntax.ROOT else None
    copies: dict[Operation, Instruction] = {}
    pending = [(root, new)] if root else []
    unprinted = []
    while pending:
        original, copy = pending.pop()
        if original in copies or original.name == "parameter" or copy.op:
            continue
        copies[original] = copy
        quote = next(iter(copy.quotes), None)
        if quote is None:
            unprinted.append(original)
        elif quote.opcode == original.name and len(quote.operands) == len(original.operands):
            pending += [
                (value.op, one) for value, one in zip(original.operands, quote.operands, strict=True) if value.op
            ]

    def copy_of(original: Operation | None) -> Instruction | None:
        if original and original.name == "parameter":
            number = int(original.attributes["number"])
            argument = call.operands[number].op if number < len(call.operands) else None
            return instructions.get(argument) if argument else None
        if original and original not in copies:
            copies[original] = Instruction(f"{syntax.bare(original.result.name)}.in.{syntax.bare(call.result.name)}")
            unprinted.append(original)
        return copies[original] if original else None

    for original in unprinted:
        operands = list(filter(None, (copy_of(value.op) for value in original.operands)))
        if len(operands) == len(original.operands):
            text = original.module.format.fill(original)
            copies[original].quotes.append(Quote(time, text, original.name, original.result.type, operands))
