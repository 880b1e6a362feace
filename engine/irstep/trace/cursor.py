"""A place in a trace, with the IR as it is there."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager

from irstep.errors import InputError
from irstep.ir import Module, edits
from irstep.ir.specs import build_gradually
from irstep.trace.events import Step
from irstep.trace.trace import PassRecord, Trace


class Cursor:
    """Moves one module along a trace. A move costs the size of the steps that it crosses.

    It is on the input, just after a step, or at the end of a pass, where a real run's text is the next dump.
    """

    def __init__(self, trace: Trace, module: Module, offset: int = 0) -> None:
        """`module` is the trace's source, with `offset` entries of the journal applied."""
        self.trace = trace
        self.module = module
        self.offset = offset
        self._defined_to = offset

    @property
    def number(self) -> int:
        """The number of steps taken so far."""
        return bisect_right(self.trace.offsets, self.offset) - 1

    @property
    def step(self) -> Step | None:
        """The step just taken; None on the input and at the end of a pass."""
        number = self.number
        return self.trace.step(number) if number and self.trace.offsets[number] == self.offset else None

    @property
    def current_pass(self) -> PassRecord | None:
        """The pass that the cursor is in, or at the end of."""
        if self.step is not None:
            return self.trace.pass_of(self.number)
        return self.trace.passes[self.offset - self.number - 1] if self.offset else None

    def seek(self, number: int) -> None:
        """Go to just after a step; 0 is the input."""
        if not 0 <= number <= len(self.trace.steps):
            cause = f"there is no step {number}: the steps go from 0 to {len(self.trace.steps)}"
            raise InputError(self.module.file, 1, cause)
        self.seek_offset(self.trace.offsets[number])

    def seek_end(self, record: PassRecord | None = None) -> None:
        """Go to the end of a pass, or as far as the trace goes."""
        self.seek_offset(record.end_offset if record and record.end else len(self.trace.journal))

    def forward(self) -> bool:
        """Take the next step, if there is one."""
        possible = self.number < len(self.trace.steps)
        if possible:
            self.seek(self.number + 1)
        return possible

    def back(self) -> bool:
        """Go to the previous step, or to the input."""
        possible = self.offset > 0
        if possible:
            self.seek(self.number if self.step is None else self.number - 1)
        return possible

    def seek_offset(self, offset: int) -> None:
        """Go to where this many entries of the journal are applied."""
        module, journal = self.module, self.trace.journal
        for entry in journal[self.offset : offset]:
            for edit in entry:
                edit.apply(module)
        for entry in reversed(journal[offset : self.offset]):
            for edit in reversed(entry):
                edit.revert(module)
        self.offset, module.cursor = offset, self

    def define_nodes(self, offset: int) -> None:
        """Create the nodes that the journal defines up to an offset, so that their ids can be looked up from here."""
        for edit in self._definitions(offset):
            edit.apply(self.module)

    def define_gradually(self, offset: int) -> Iterator[None]:
        """The same as `define_nodes`, with pauses in which the cursor may be used."""
        for edit in self._definitions(offset):
            yield from build_gradually(self.module, edit.first, edit.specs)

    def _definitions(self, offset: int) -> Iterator[edits.Define]:
        for entry in self.trace.journal[max(self._defined_to, self.offset) : offset]:
            yield from [edit for edit in entry if type(edit) is edits.Define]
        self._defined_to = max(self._defined_to, offset)

    @contextmanager
    def at(self, offset: int) -> Iterator[Module]:
        """The module as it is at another offset, for the length of the block."""
        start = self.offset
        self.seek_offset(offset)
        try:
            yield self.module
        finally:
            self.seek_offset(start)

    @contextmanager
    def before(self) -> Iterator[Module]:
        """The module as it was before the current step, for the length of the block."""
        undone = self.step.edits if self.step else []
        edits.revert(self.module, undone)
        self.module.cursor = Cursor(self.trace, self.module, self.offset - (self.step is not None))
        try:
            yield self.module
        finally:
            self.module.cursor = self
            edits.apply(self.module, undone)
