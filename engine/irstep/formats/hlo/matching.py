"""How values pass through HLO's calls and tuples, for the matcher."""

from collections.abc import Hashable, Sequence

from irstep.formats.hlo import sources
from irstep.ir import Operation, Value
from irstep.ir.matching import MatchingHints, OpLines


class HloMatching(MatchingHints):
    op_lines = OpLines(("ROOT ", "parameter", "control-predecessors"))

    def is_direct_call(self, op: Operation) -> bool:
        return op.name in ("call", "fusion")

    def parameters(self, function: Operation) -> Sequence[Value]:
        parameters = [op for op in function.blocks[0] if op.name == "parameter"]
        return [op.result for op in sorted(parameters, key=lambda op: op.attributes.get("number", "").zfill(9))]

    def tuple_element(self, op: Operation, producer: Operation) -> Value | None:
        if (op.name, producer.name) != ("get-tuple-element", "tuple"):
            return None
        index = op.attributes.get("index", "")
        is_valid = index.isdecimal() and len(index) < 10 and int(index) < len(producer.operands)
        return producer.operands[int(index)] if is_valid else None

    def metadata(self, op: Operation) -> Hashable:
        """The op's scope and source lines, which are all that some of XLA's passes change."""
        has_metadata = "metadata=" in op.text and "metadata" in op.attributes
        return (sources.scope(op), *sources.location(op)) if has_metadata else None


HINTS = HloMatching()
