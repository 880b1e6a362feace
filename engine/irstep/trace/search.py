"""Finds ops across a whole trace, and says where each first appears."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from irstep.ir import Module, Operation
from irstep.ir.edits import Define, Edit, Insert, SetField
from irstep.ir.specs import OpSpec
from irstep.trace.trace import PassRecord, Trace


class Hit(NamedTuple):
    """The first place where an op fits a query."""

    op: int
    operator: str
    offset: int
    """For `Cursor.seek_offset`."""
    step: int
    """How many steps lie behind."""
    during: PassRecord | None
    """None for the input."""


class _Index:
    """Each text that each op has had, with the journal offset from which it held."""

    def __init__(self, trace: Trace, module: Module) -> None:
        defines = (edit.first for entry in trace.journal for edit in entry if type(edit) is Define)
        self.taken = 0
        self.inputs = {op.id: op for op in module.nodes[1 : next(defines, None)] if isinstance(op, Operation)}
        self.operators = {id: op.name for id, op in self.inputs.items()}
        self.births = dict.fromkeys(self.inputs, 0)
        self.first_texts = {id: op.text for id, op in self.inputs.items()}
        self.later_texts: list[tuple[int, int, str]] = []

    def add(self, entry: list[Edit]) -> None:
        self.taken += 1
        for edit in entry:
            if type(edit) is Insert:
                self.births.setdefault(edit.op, self.taken)
            elif type(edit) is Define:
                for id, spec in enumerate(edit.specs, edit.first):
                    if isinstance(spec, OpSpec):
                        self.operators[id], self.first_texts[id] = spec.name, spec.text
            elif type(edit) is SetField and edit.field == "text":
                for id, old, new in zip(edit.nodes, edit.old, edit.new, strict=True):
                    if self.inputs.pop(id, None):  # the module may have stood past this edit
                        self.first_texts[id] = str(old)
                    if id in self.births:
                        self.later_texts.append((self.taken, id, str(new)))

    def candidates(self, query: str) -> Iterator[list[tuple[int, int]]]:
        """Offsets and ops, for each way to fit the query, the closest way first."""
        births, wanted = self.births, query.casefold()
        names = {name for name in set(self.operators.values()) if wanted in name.casefold()}
        for fitting in ({name for name in names if name.casefold() == wanted}, names):
            yield [(at, id) for id, at in births.items() if self.operators[id] in fitting] if fitting else []
        first = [(at, id) for id, at in births.items() if query in self.first_texts[id]]
        yield sorted(first + [(at, id) for at, id, text in self.later_texts if query in text])


_INDEXES: WeakKeyDictionary[Trace, _Index] = WeakKeyDictionary()


def search(trace: Trace, module: Module, query: str, most: int = 1_000) -> list[Hit]:
    """The ops that ever fit the query, each at its first appearance. The module may stand anywhere on the trace.

    Ops with that operator come first, in any case; then those whose operator contains it; then those whose text does.
    Within each kind the earliest comes first.
    """
    if not (query := query.strip()):
        return []
    if trace not in _INDEXES:
        _INDEXES[trace] = _Index(trace, module)
    index = _INDEXES[trace]
    for entry in trace.journal[index.taken :]:
        index.add(entry)
    hits: dict[int, Hit] = {}
    for found in index.candidates(query):
        for offset, id in found:
            if len(hits) == most:
                return list(hits.values())
            if id not in hits:
                hits[id] = Hit(id, index.operators[id], offset, *_place(trace, offset))
    return list(hits.values())


def _place(trace: Trace, offset: int) -> tuple[int, PassRecord | None]:
    number = bisect_right(trace.offsets, offset) - 1
    if not offset:
        return 0, None
    return number, trace.pass_of(number) if trace.offsets[number] == offset else trace.passes[offset - number - 1]
