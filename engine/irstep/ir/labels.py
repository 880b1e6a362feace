"""The part of a format that labels the branches and types of its ops in pictures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from irstep.ir.nodes import Operation

TRUE_FALSE = ("true", "false")
LOOP = ("condition", "body")


class BranchLabels(NamedTuple):
    """When control takes each way out of an op, such as `true` or `case 3`.

    Each field follows the op's list of the same name. It may be shorter, and an empty string is no label.
    """

    successors: Sequence[str] = ()
    regions: Sequence[str] = ()
    operands: Sequence[str] = ()
    links: Sequence[str] = ()

    def of_input(self, index: int) -> str:
        """The label of an operand, or of link `~index`."""
        labels, at = (self.operands, index) if index >= 0 else (self.links, ~index)
        return labels[at] if at < len(labels) else ""


def numbered_cases(count: int) -> list[str]:
    """The labels of a branch by index, which takes its last case for any index out of range."""
    return [f"case {number}" + ", default" * (number == count - 1) for number in range(count)]


class Labels:
    """What pictures say about ops beyond `Format.detail`. The defaults add nothing."""

    def branches(self, op: Operation) -> BranchLabels:
        """The labels of an op's branches. Give none for an op whose branches are not known."""
        return BranchLabels()

    def layout(self, op: Operation, type: str) -> str:
        """The memory layout in a result's type, if it is the op's job to change it. It follows the short type."""
        return ""
