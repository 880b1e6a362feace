"""What the steps between two places of a trace did, as far as their edits alone tell."""

from bisect import bisect_right
from itertools import chain

from irstep.ir.edits import END, Insert, Move, SetField, SetList
from irstep.trace import Trace

FEW_EDITS = 1_000
"""A cursor crosses so many and back in a few milliseconds."""
_EDITS_PLACED = 5_000
_FIELDS_PER_EDIT = 8
"""How many fields are set in the time that another edit takes."""


def edits_between(trace: Trace, one: int, other: int) -> int:
    """How many edits a cursor crosses between two offsets. A renumbering at their end counts by its size."""
    entries = trace.journal[min(one, other) : max(one, other)]
    renamed = sum(len(edit.nodes) for entry in entries[-1:] for edit in entry if type(edit) is SetField)
    return sum(map(len, entries)) + renamed // _FIELDS_PER_EDIT


class Touched:
    """The ids of the nodes that the journal touches between two offsets."""

    def __init__(self, trace: Trace, start: int, stop: int) -> None:
        steps = range(bisect_right(trace.offsets, start), bisect_right(trace.offsets, stop))
        ops: list[int] = []
        numbers: list[int] = []
        for number in steps:
            ops += chain(*trace.change(number))
            numbers += [number] * (len(ops) - len(numbers))
        self.last_steps = self.first_steps = dict(zip(ops, numbers, strict=True))
        """For each op that was made, changed or erased, the last step and the first that touched it."""
        if len(self.last_steps) < len(ops):
            self.first_steps = dict(zip(reversed(ops), reversed(numbers), strict=True))
        edits = list(chain.from_iterable(trace.step(number).edits for number in steps))
        fields = [edit for edit in edits if type(edit) is SetField]
        self.rewritten = {id for edit in fields if edit.field == "text" for id in edit.nodes}
        """The nodes that got another text, whether or not that counts as a change."""
        self.respelled: list[int] = []
        """The nodes whose comments or locations may differ, and so their layers."""
        placed = [edit for edit in edits[:_EDITS_PLACED] if type(edit) is Insert or type(edit) is Move]
        self.places = {edit.block if edit.before == END else edit.before for edit in placed}
        """For the first edits, the ops before which another was put, and the blocks at whose end one was."""
        for edit in trace.journal[stop - 1] if stop > start else ():  # renumbering may swap commutative operands
            if type(edit) is SetList and edit.field == "operands":
                self.rewritten.add(edit.node)
            elif type(edit) is SetField and edit.field == "text":
                self.respelled += edit.nodes
