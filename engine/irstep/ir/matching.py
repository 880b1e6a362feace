"""The optional part of a format that helps to compare two of its IRs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from irstep.ir.module import Module
    from irstep.ir.nodes import Operation, Region, Value


class OpLines(NamedTuple):
    """Says that an op on one line can be read in a snippet, between two lines `...`, just as in the whole text."""

    marks_of_context: tuple[str, ...]
    """A line that holds one of these needs more than the names of its inputs, as a branch needs its target."""
    split_names: Callable[[str], list[str] | None] | None = None
    """For a compiler that numbers its values afresh in each dump: splits a text so that the odd parts are the names.

    It returns None where it cannot tell the names from other text.
    """
    has_untyped_regions: bool = False
    """Whether an op with regions leaves the types of its results to be printed by their users."""


class FunctionText(NamedTuple):
    """A function in a text. Its body is the whole lines `text[start:stop]`, and it can be read with those blank."""

    header: str
    """The text of its op."""
    start: int
    stop: int


class MatchingHints:
    """Lets a comparison follow values through calls and tuples, and see differences that signatures leave out."""

    op_lines: OpLines | None = None
    """With this, a run reads only the changed lines of a dump that differs from the last in a few ops."""

    def unchanged_functions(self, old: str, new: str) -> Iterable[FunctionText]:
        """Functions of a dump that the earlier dump has too, in the same text and sense. A run need not read them."""
        return ()

    def is_direct_call(self, op: Operation) -> bool:
        """Whether an op with a callee runs it exactly once, on its own operands, and returns its results."""
        return True

    def parameters(self, function: Operation) -> Sequence[Value]:
        """The values that receive a call's operands, in order."""
        return function.blocks[0].arguments

    def regions(self, op: Operation) -> Sequence[Region]:
        """The op's regions in the order in which they are paired. Sort them if the text may list them in any order."""
        return op.regions

    def tuple_element(self, op: Operation, producer: Operation) -> Value | None:
        """If `producer` packs a tuple and `op` takes one element of it, that operand of `producer`."""
        return None

    def metadata(self, op: Operation) -> Hashable:
        """What the signature leaves out, but counts as a change when a pass of a run changes nothing else."""
        return None

    def uncompared(self, old: Module, new: Module, old_of: Mapping[Operation, Operation]) -> Mapping[Operation, str]:
        """The ops of `new` that may differ from their old selves in something that `signature` ignores, with why."""
        return {}

    def has_other_weights(self, old: Module, new: Module) -> bool:
        """Whether two files are known to store different weights, which no op's `signature` covers."""
        return False
