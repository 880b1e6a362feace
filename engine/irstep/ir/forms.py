"""The part of a format that can print one op in several forms, such as a custom and a generic one."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from irstep.ir.nodes import Operation, Value

UNKNOWN_ORDER = "An index with ? is only the place in the text. The generic form shows the true one."


class FormPairing(NamedTuple):
    """How to compare two ops that are printed differently, and in which nothing but the operands is left to compare."""

    old_operands: Sequence[Value]
    new_operands: Sequence[Value]
    ordered: bool
    """Whether the two lists are in the same order. If not, they are compared as sets."""
    implied: Collection[Operation]
    """The ops inside one of the two that the other's form may leave out."""
    caveat: str
    """Why the two may differ all the same; empty if they cannot."""


class PrintedForms:
    """What depends on the form in which an op is printed. The defaults fit a format that has only one."""

    def operand_indexes(self, op: Operation) -> Sequence[int] | None:
        """The compiler's index of each of `op.operands`; None if only their order in the text is known."""
        return range(len(op.operands))

    def hides_ops(self, op: Operation) -> bool:
        """Whether the op has a body that its text leaves out, so that irstep does not count the ops in it."""
        return False

    def align(self, old: Operation, new: Operation) -> FormPairing | None:
        """How to compare two ops that may differ only in how they are printed; None for any others."""
        return None


def operand_label(op: Operation, position: int) -> str:
    """The index to show for `op.operands[position]`: `1`, or `1?` if that is only its place in the text."""
    indexes = op.module.format.forms.operand_indexes(op)
    return f"{position}?" if indexes is None else str(indexes[position] if position < len(indexes) else position)
