"""Shrinks an HLO module. Only the entry computation changes its signature."""

from collections.abc import Sequence
from itertools import count

from irstep.analysis.reduce.entry import PROMOTE, EntryReducer
from irstep.analysis.reduce.reducer import REMOVE_OPS, Strategy, Target, body_of
from irstep.formats.hlo import syntax
from irstep.ir import Module, Operation, Value
from irstep.textutil import splice

_SIGNATURE_FREE_KEYS = ("is_scheduled", "num_partitions", "replica_count")


class HloReducer(EntryReducer):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._signature = self._entry_signature()

    def new_parameter(self, like: Value, user: Operation) -> Value | None:
        if user.function is not self.entry or like.type is None or (user.name == "constant" and not user.operands):
            return None
        first = body_of(self.entry).first
        return self.rewriter.create("parameter", types=[like.type], attributes={"number": "0"}, at=first).result

    def may_remove(self, op: Operation) -> bool:
        return super().may_remove(op) and (op.name != "parameter" or op.function is self.entry)

    def make_entry(self, function: Operation) -> None:
        self.rewriter.move(function, self.module.body)

    def results(self) -> list[Target]:
        return [(op.id, 0) for op in body_of(self.entry) if op.results and op.name != "parameter"][-3:]

    def return_only(self, targets: Sequence[Target]) -> None:
        end = body_of(self.entry).last
        assert end is not None
        old = end.operands[0].op
        self.rewriter.set_operand(end, 0, self.ops_of(targets)[0])
        if old is not None and not old.is_used:
            self.rewriter.erase(old)

    def finish(self) -> str:
        self.drop_unreached()
        numbers = count()
        for op in [op for op in body_of(self.entry) if op.name == "parameter"]:
            if op.is_used:
                op.text = splice(op.text, [(syntax.INSTRUCTION.parts(op.text).span(5), str(next(numbers)))])
            else:
                self.rewriter.erase(op)
        if self._entry_signature() != self._signature:
            self._forget_signature()
        return super().finish()

    def _entry_signature(self) -> list[object]:
        body = body_of(self.entry)
        assert body.last is not None
        return [self.entry, body.last.operands[0].type, *((op, op.text) for op in body if op.name == "parameter")]

    def _forget_signature(self) -> None:
        """Remove the entry's signature and layout from the text, so that XLA works them out again."""
        root = self.module.root
        self.entry.text = f"ENTRY {self.entry.label} {{\n"
        header = syntax.PREAMBLE.parts(root.text)
        if header[2]:
            kept = (
                f", {key}={value}"
                for key, value, _ in syntax.split_attributes(header[2])
                if key in _SIGNATURE_FREE_KEYS
            )
            root.text = splice(root.text, [(header.span(2), "".join(kept))])

    strategies = (*REMOVE_OPS, Strategy(results, return_only, singly=True), PROMOTE)
