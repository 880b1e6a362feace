"""The optional part of a format that helps to compare two of its IRs."""

from collections.abc import Hashable, Sequence

from irstep.ir.nodes import Operation, Value


class MatchingHints:
    """Lets the matcher follow a value into a function that a pass outlined, or out of one that it inlined."""

    def is_direct_call(self, op: Operation) -> bool:
        """Whether an op with a callee runs it exactly once, on its own operands, and returns its results."""
        return True

    def parameters(self, function: Operation) -> Sequence[Value]:
        """The values that receive a call's operands, in order."""
        return function.blocks[0].arguments

    def tuple_element(self, op: Operation, producer: Operation) -> Value | None:
        """If `producer` packs a tuple and `op` takes one element of it, that operand of `producer`."""
        return None

    def metadata(self, op: Operation) -> Hashable:
        """What the signature leaves out, but counts as a change when a pass of a run changes nothing else."""
        return None
