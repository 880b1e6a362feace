"""Finds or makes the op for each instruction that a rewrite refers to, as it was at that time.

XLA logs only the last instruction that a rewrite makes. The helpers below it are known from later lines or the next
dump, where later rewrites have already replaced some of their operands.
"""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from irstep.formats.hlo import meanings, printer, syntax
from irstep.formats.hlo.reports.copying import DumpCopier, callees_in
from irstep.formats.hlo.reports.events import Instruction, Quote
from irstep.ir import Kind, Operation, Rewriter, Value
from irstep.ir.snippets import GAP

_DEEPEST_MATCH = 4
_MOST_NEAR = 64
_LINES_OF_A_REWRITE = 2


class _Guess(NamedTuple):
    """An operand that was chosen among several ops, which later rewrites merge."""

    op: Operation
    until: int
    """The time of the last of those rewrites, after which the choice no longer matters."""


class OpMaker:
    """Finds or makes the ops of instructions for one rewrite after another."""

    def __init__(self, rewriter: Rewriter, copier: DumpCopier, instructions: dict[Operation, Instruction]) -> None:
        self._rewriter, self._copier = rewriter, copier
        self.instructions = instructions
        """The instruction of each op that has been in the module."""
        self.doubtful: set[Operation] = set()
        """The ops that may differ from XLA's, because its log does not say enough."""
        self._guesses: dict[Operation, list[_Guess]] = {}
        """The ops that are doubtful only in which of several equal values they use."""
        self.made: list[Operation] = []
        """The ops made for the current rewrite."""
        self.unknown: list[Operation] = []
        """Those of them of which only the name is known."""
        self._now = 0
        self._root: Operation
        self._new_guesses: list[_Guess] = []

    def start(self, time: int, root: Operation) -> None:
        """Begin a rewrite of `root`, in front of which new ops go."""
        self._now, self._root, self.made, self.unknown = time, root, [], []

    def op_for(self, mentioned: Instruction, time: int, shape: str | None = None) -> Operation:
        """The op that is now where an instruction is mentioned at `time`. It is made, with its helpers, if need be."""
        self._new_guesses = []
        wanted = self._earlier(mentioned, time)
        is_guess = bool(self._new_guesses)
        pending, entered = [wanted], set()
        while pending:
            instruction = pending[-1]
            quote = None if instruction.op else self._quote(instruction)
            self._new_guesses = []
            operands = [self._earlier(operand, quote.time) for operand in quote.operands] if quote else []
            missing = [operand for operand in operands if operand.op is None]
            if missing and instruction not in entered:
                entered.add(instruction)
                pending += reversed(missing)
                continue
            pending.pop()
            if instruction.op is None:  # operands that are missing even now form a cycle, so the text is no help
                self._make(instruction, None if missing else quote, operands, shape if instruction is wanted else None)
        assert wanted.op is not None
        if is_guess:
            self.doubtful.update(self._root.users)
        return wanted.op

    def catch_up(self, instruction: Instruction) -> bool:
        """Give an existing op the shape and operands that the current line shows. Returns whether it had others."""
        op, quote = instruction.op, next((quote for quote in instruction.quotes if quote.time == self._now), None)
        if op is None or quote is None or self.is_doubtful(op) or quote.opcode != op.name:
            return False
        if op.links and (op.name in ("fusion", "while") or callees_in(quote.text) != callees_in(op.text)):
            return False
        if quote.shape == op.result.type and [one.op for one in quote.operands] == [value.op for value in op.operands]:
            return False
        operands = [self.op_for(operand, self._now).result for operand in quote.operands]
        self._rewriter.set_list(op, "operands", operands)
        self._take_text(op, quote)
        return True

    def reshape_handed_over(self, operands: Iterable[Value]) -> None:
        """Update the shape of each operand that XLA changed while it moved from the root to a new op.

        Its next text shows that.
        """
        for op in dict.fromkeys(value.op for value in operands):
            instruction = self.instructions.get(op) if op and op.alive and op.is_used else None
            quote = instruction and instruction.quote_from(self._now + 1)
            if op and quote and quote.opcode == op.name and not op.links and set(op.users) <= set(self.made):
                shapes = {op.module.format.short_type(shape or "") for shape in (quote.shape, op.result.type)}
                if len(shapes) == 2 and [one.op for one in quote.operands] == [value.op for value in op.operands]:
                    self._take_text(op, quote)

    def _take_text(self, op: Operation, quote: Quote) -> None:
        self._rewriter.set_field("type", [(op.result, quote.shape)])
        self._rewriter.set_field("text", [(op, quote.text)])
        self._rewriter.touched.append(op.id)

    def is_certain(self, time: int) -> bool:
        """Whether, after the rewrite at that time, each op that was made here is known to be as XLA had it.

        XLA removes an op with its last use, so one that outlasts all its other users must be the guessed operand.
        """
        self.doubtful = {op for op in self.doubtful if op.alive}
        for op, guesses in list(self._guesses.items()):
            guesses[:] = [
                guess for guess in guesses if guess.until > time and not (op in self.made and guess.op.users == [op])
            ]
            if not (guesses and op.alive):
                del self._guesses[op]
        return not (self.doubtful or self._guesses)

    def is_doubtful(self, op: Operation) -> bool:
        return op in self.doubtful or op in self._guesses

    def adopt(self, instruction: Instruction, op: Operation) -> None:
        instruction.op, self.instructions[op] = op, instruction

    def _earlier(self, mentioned: Instruction, time: int) -> Instruction:
        """The instruction whose uses will have passed to the mentioned one by `time`; perhaps that one itself."""
        if not mentioned.replaces or time <= self._now:
            return mentioned
        candidates = list(self._predecessors(mentioned, time))
        existing = [one for one in candidates if one.op and one.op.alive and one.op.block is self._root.block]
        if len(existing) > 1:  # a rewrite builds on the ops that it matched
            near = upstream_of(self._root)
            distances = {one: near[one.op] for one in existing if one.op and one.op in near}
            existing = sorted(distances, key=distances.__getitem__) or existing
            if len(existing) > 1 and existing[0].op:
                merges = (when for one in candidates for when, _ in one.replaces if when < time)
                self._new_guesses.append(_Guess(existing[0].op, max(merges)))
        return existing[0] if existing else next((one for one in reversed(candidates) if one.op is None), mentioned)

    def _predecessors(self, mentioned: Instruction, time: int) -> Iterator[Instruction]:
        found = [(mentioned, time)]
        for instruction, until in found:
            if instruction.op is not self._root or instruction is mentioned:
                yield instruction
            found += [(old, when) for when, old in instruction.replaces if self._now < when < until]

    def _quote(self, instruction: Instruction) -> Quote | None:
        """The first text from now on, if its callees are known."""
        quote = instruction.quote_from(self._now - _LINES_OF_A_REWRITE + 1) or next(reversed(instruction.quotes), None)
        return quote if quote and all(map(self._copier.has_computation, callees_in(quote.text))) else None

    def _make(
        self, instruction: Instruction, quote: Quote | None, operands: list[Instruction], shape: str | None
    ) -> None:
        name = printer.sigil(self._root) + instruction.name
        values = [operand.op.result for operand in operands if operand.op and operand.op.alive]
        is_known = quote is not None and len(values) == len(operands)
        if quote and is_known:
            op = self._copier.instruction(self._text(instruction, quote), values, self._root, name)
        else:
            text = _placeholder(instruction, shape)
            gap = [Value(self._root.module, GAP, None, Kind.EXTERNAL)] if f"({GAP})" in text else []
            op = self._copier.instruction(text, gap, self._root, name)
            self.unknown.append(op)
        if not is_known or (instruction.final is None and op.module.format.inexact(op)):
            self.doubtful.add(op)
        elif self._new_guesses:
            self._guesses[op] = self._new_guesses
        self.adopt(instruction, op)
        self.made.append(op)

    def _text(self, instruction: Instruction, quote: Quote) -> str:
        """The dump's text where that shows the same op, as it has whole constants and the metadata that XLA adds."""
        final = instruction.final
        shown = quote.opcode, quote.shape, callees_in(quote.text)
        if final and (final.name, final.result.type, callees_in(final.text)) == shown:
            return final.text
        metadata = [value for key, value, _ in printer.attributes_of(self._root) if key == "metadata"]
        return (
            quote.text
            if "metadata={" in quote.text or not metadata
            else f"{quote.text.rstrip()}, metadata={metadata[0]}\n"
        )


def upstream_of(root: Operation, ends: Container[Operation | None] = ()) -> dict[Operation, int]:
    """The ops that a pattern at `root` may have matched, with their distance from it. The search stops at `ends`."""
    near = {root: 0}
    pending = [root]
    for op in pending:
        for source in (
            value.op for value in op.operands if near[op] < _DEEPEST_MATCH and (op is root or op not in ends)
        ):
            if source and source not in near and (len(near) < _MOST_NEAR or op is root):
                near[source] = near[op] + 1
                pending.append(source)
    return near


def _placeholder(instruction: Instruction, shape: str | None) -> str:
    """The text for an instruction of which little is known. XLA names a new instruction after its opcode."""
    quote = next(iter(instruction.quotes), None)
    stem = re.sub(r"\..*", "", instruction.name)
    opcode = quote.opcode if quote else stem if meanings.is_pure_opcode(stem) else "unknown"
    shape = quote.shape if quote else shape
    inside = "{...}" if syntax.holds_literal(opcode) else GAP
    return f"  %{instruction.name} = {f'{shape} ' if shape else ''}{opcode}({inside})\n"
