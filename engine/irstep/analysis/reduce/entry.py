"""The edits with which `reduce` shrinks a file that has one entry function."""

from collections.abc import Sequence

from irstep.analysis.reduce.reducer import Reducer, Strategy, Target, reachable
from irstep.ir import Module, Operation


class EntryReducer(Reducer):
    """A reducer for formats whose files have one entry function, which needs only the functions that it reaches."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.entry = module.format.entry(module)
        self._needed = reachable(self.entry)

    def make_entry(self, function: Operation) -> None:
        """Mark the function as the entry. `entry` is still the old one."""
        raise NotImplementedError

    def may_remove(self, op: Operation) -> bool:
        return op not in self._needed and super().may_remove(op)

    def callees(self) -> list[Target]:
        return [(function.id, 0) for function in self.module.functions() if function is not self.entry]

    def promote(self, targets: Sequence[Target]) -> None:
        """Keep only one function, and what it needs."""
        (function,) = self.ops_of(targets)
        self.make_entry(function)
        self._needed.update(self.module.functions())
        self.entry = function

    def drop_unreached(self) -> list[Operation]:
        """Remove the functions that have lost their last caller, and return their ops."""
        unreached = sorted(self._needed - reachable(self.entry), key=lambda function: function.id)
        dropped = [op for function in unreached if function.alive for op in function.walk()]
        for op in reversed(dropped):
            self.rewriter.remove(op)
        return dropped


PROMOTE = Strategy(EntryReducer.callees, EntryReducer.promote, singly=True)
