"""Finds ops across a whole trace, and says where each first appears."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from irstep.ir import Module, Operation
from irstep.ir.edits import Define, Edit, Insert, SetField
from irstep.ir.specs import OpSpec, ValueSpec
from irstep.trace.trace import PassRecord, Trace


class SearchHit(NamedTuple):
    """The first place where an op fits a query."""

    op: int
    operator: str
    offset: int
    """For `Cursor.seek_offset`."""
    step: int
    """The number of steps taken by then."""
    during: PassRecord | None
    """The pass; None for the input."""
    name: str
    """The name of its first result; empty if it has none."""


class _TextIndex:
    """Each text that each op has had, with the journal offset from which it held.

    The text of an input op is read from the module until an edit changes it, so a first search copies nothing.
    """

    def __init__(self, trace: Trace, module: Module) -> None:
        defines = (edit.first for entry in trace.journal for edit in entry if type(edit) is Define)
        self.indexed = 0
        self.first_made = next(defines, len(module.nodes))
        self.inputs = [op for op in module.nodes[1 : self.first_made] if type(op) is Operation]
        self.made: dict[int, OpSpec] = {}
        self.value_names: dict[int, str] = {}
        self.inserted_at: dict[int, int] = {}
        """The journal offset at which each op that a step made is first inserted."""
        self.first_texts: dict[int, str] = {}
        self.later_texts: list[tuple[int, int, str]] = []

    def add(self, entry: list[Edit]) -> None:
        self.indexed += 1
        for edit in entry:
            if type(edit) is Insert and edit.op in self.made:
                self.inserted_at.setdefault(edit.op, self.indexed)
            elif type(edit) is Define:
                for id, spec in enumerate(edit.specs, edit.first):
                    if isinstance(spec, OpSpec):
                        self.made[id] = spec
                    elif isinstance(spec, ValueSpec):
                        self.value_names[id] = spec.name
            elif type(edit) is SetField and edit.field == "text":
                for id, old, new in zip(edit.nodes, edit.old, edit.new, strict=True):
                    self.first_texts.setdefault(id, str(old))
                    if 0 < id < self.first_made or id in self.inserted_at:
                        self.later_texts.append((self.indexed, id, str(new)))

    def name_of(self, id: int, module: Module) -> str:
        if id in self.made:
            return next((self.value_names.get(result, "") for result in self.made[id].results), "")
        return next((result.name for result in module.op(id).results), "")

    def candidates(self, query: str, module: Module) -> Iterator[tuple[int, int, str]]:
        """Offsets, ops and operators, for each way to fit the query, the closest way first."""
        wanted, made = query.casefold(), [(at, id, self.made[id]) for id, at in self.inserted_at.items()]
        operators = {op.name for op in self.inputs} | {spec.name for _, _, spec in made}
        names = {name for name in operators if wanted in name.casefold()}
        exact = {name for name in names if name.casefold() == wanted}
        for fitting in filter(None, (exact, names - exact)):
            yield from ((0, op.id, op.name) for op in self.inputs if op.name in fitting)
            yield from ((at, id, spec.name) for at, id, spec in made if spec.name in fitting)
        shown = module.format.labels.searchable
        yield from ((0, op.id, op.name) for op in self.inputs if query in shown(self.first_texts.get(op.id, op.text)))
        yield from ((0, op.id, op.name) for op in self.inputs if any(query in value.name for value in op.results))
        texts = [(at, id, spec.text) for at, id, spec in made] + self.later_texts
        for at, id in sorted((at, id) for at, id, text in texts if query in shown(text)):
            op = self.made.get(id) or module.nodes[id]
            if isinstance(op, OpSpec | Operation):
                yield at, id, op.name


def search(trace: Trace, module: Module, query: str, most: int = 1_000) -> list[SearchHit]:
    """The ops that ever fit the query, each at its first appearance. The module may be at any step.

    Ops with that operator come first, in any case; then those whose operator contains it; then those whose text does.
    Within each kind the earliest comes first.
    """
    if not (query := query.strip()):
        return []
    for _ in index_gradually(trace, module, len(trace.journal)):
        pass
    index: _TextIndex = trace.indexes[_TextIndex]
    hits: dict[int, SearchHit] = {}
    for offset, id, operator in index.candidates(query, module):
        if len(hits) == most:
            break
        if id not in hits:
            hits[id] = SearchHit(id, operator, offset, *_place(trace, offset), index.name_of(id, module))
    return list(hits.values())


def index_gradually(trace: Trace, module: Module, offset: int) -> Iterator[None]:
    """Index the journal for `search` up to an offset, with a pause after each entry."""
    if _TextIndex not in trace.indexes:
        trace.indexes[_TextIndex] = _TextIndex(trace, module)
    index: _TextIndex = trace.indexes[_TextIndex]
    while index.indexed < offset:
        index.add(trace.journal[index.indexed])
        yield


def _place(trace: Trace, offset: int) -> tuple[int, PassRecord | None]:
    number = bisect_right(trace.offsets, offset) - 1
    if not offset:
        return 0, None
    return number, trace.pass_of(number) if trace.offsets[number] == offset else trace.passes[offset - number - 1]
