"""The part of a format that says how its ops use storage, what they call, and where they may move."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from irstep.ir.nodes import Kind, Operation, Value

if TYPE_CHECKING:
    from irstep.ir.module import Module


class StorageUse(NamedTuple):
    """The storage that one op may touch. Leave out its regions and callees: `analysis.storage` follows those."""

    reads: Sequence[Value] = ()
    """The operands whose contents it may read."""
    writes: Sequence[Value] = ()
    """The operands whose contents it may overwrite. If it is not known which, list them all."""
    aliases: Sequence[tuple[Value, Value]] = ()
    """Pairs `(alias, source)`: a view of the source, a list that holds it, an item of it, or its in-place result.

    A result that is not listed has storage of its own.
    """
    stores_globally: Sequence[Value] = ()
    """The operands that become the new storage of a global variable."""
    exports: Sequence[Value] = ()
    """The operands that it hands out under a name, so that no two of them may become one value."""
    loads_globally: Sequence[Value] = ()
    """The results that may be the storage of a global variable, which may also be one of the program's inputs."""


def all_aliases(aliases: Sequence[Value], sources: Sequence[Value]) -> list[tuple[Value, Value]]:
    """The pairs that say that each of `aliases` may share the storage of each of `sources`."""
    return list(product(aliases, sources))


class Semantics:
    """What passes need to know about ops beyond their `Meaning`. The defaults suit an IR whose values never change."""

    runs_in_text_order = True
    """False if only the edges of the graph order its ops, so that the text does not say when an op runs."""
    has_closures = False
    """Whether a function may use the values of a function that calls it, without taking them as arguments."""
    has_fixed_operand_types = True
    """Whether an op is invalid once an operand is swapped for a value of another type."""

    def has_mutable_values(self, module: Module) -> bool:
        """Whether in-place ops can overwrite the values that pure ops read and return, as with PyTorch's tensors."""
        return False

    def is_reference(self, value: Value) -> bool:
        """Whether the value may name storage that others can overwrite. Return False only if its type rules it out."""
        return True

    def storage_use(self, op: Operation) -> StorageUse:
        """What the op reads, writes and aliases. The default assumes the worst that its meaning allows."""
        meaning = op.meaning
        references = list(filter(self.is_reference, op.operands))
        if meaning.writes or not meaning.known:
            return StorageUse(references, references, all_aliases(op.results, references))
        return StorageUse(references if meaning.reads or self.has_mutable_values(op.module) else ())

    def is_module(self, op: Operation) -> bool:
        """Whether the op only holds functions and declarations, and computes nothing."""
        return False

    def possible_callees(self, value: Value) -> list[Operation]:
        """The functions that a call of this value may run."""
        return [value.owner] if value.kind is Kind.SYMBOL and isinstance(value.owner, Operation) else []

    def may_trap(self, op: Operation) -> bool:
        """Whether some operands make a pure op crash or raise, as a zero divisor does."""
        return not op.meaning.constant

    def may_not_return(self, op: Operation) -> bool:
        """Whether the op, apart from the ops inside it, may end the program or run for ever."""
        meaning = op.meaning
        return meaning.io or not meaning.known or bool(op.regions)

    def is_fusion_pass(self, name: str) -> bool:
        """Whether the compiler's pass of this name is the one that decides which ops share a kernel."""
        return False

    def is_kernel(self, op: Operation) -> bool:
        """Whether the body of this op or function is one kernel already, so that `fuse` leaves it alone by default."""
        return not op.meaning.function

    def why_not_outlined(self, op: Operation) -> str | None:
        """Why the IR would be invalid once `Format.outline` had moved this op, as a clause; None if it would not."""
        return None
