"""Carries a trace's events over to another module, which has the same IR under other ids."""

from collections.abc import Iterable, Iterator
from typing import get_args

from msgspec.structs import replace

from irstep.errors import IrstepError
from irstep.ir import Module, Node, Rewriter
from irstep.ir.edits import END, Define, Edit, Insert, Move, Regroup, Remove, SetField, SetInput, SetList, TextField
from irstep.ir.specs import BlockSpec, OpSpec, RegionSpec, ValueSpec
from irstep.trace.events import Finding, PassEnd, Step

_ID_FIELDS: dict[type, tuple[str, ...]] = {
    Insert: ("op", "block", "before"),
    Remove: ("op", "block", "before"),
    Move: ("op", "old_block", "old_before", "block", "before"),
    SetInput: ("op", "old", "new"),
    SetField: ("nodes",),
    SetList: ("node", "old", "new"),
    Regroup: ("ops",),
    ValueSpec: ("candidates",),
    OpSpec: ("operands", "links", "results", "regions", "successors"),
    BlockSpec: ("arguments",),
    RegionSpec: ("blocks",),
}
_DIFFERENT = "the new steps do not end on the IR that the later passes start from"


class Renumbering:
    """The id in `module` of each node of the trace's own module. At first the two modules are fresh copies."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._ids = {id: id for id in (END, *range(len(module.nodes)))}

    def pair_with(self, old: Module) -> list[Edit]:
        """Pair the nodes by their places, after both modules have come to the same IR in different ways.

        The module's nodes also get the others' names, texts and lines, which later edits expect. Returns those edits.
        """
        olds, news = list(_nodes(old)), list(_nodes(self._module))
        if list(map(type, olds)) != list(map(type, news)):
            raise IrstepError(_DIFFERENT)
        self._ids.update((was.id, now.id) for was, now in zip(olds, news, strict=True))
        rewriter = Rewriter(self._module)
        for field in get_args(TextField):
            pairs = zip(olds, news, strict=True)
            rewriter.set_field(field, [(now, getattr(was, field)) for was, now in pairs if hasattr(was, field)])
        return rewriter.commit()[0]

    def step(self, step: Step) -> Step:
        """The step for the module. Apply it before the next one is carried over."""
        edits = self._edits(step.edits)
        ids = self._ids
        return replace(
            step,
            edits=edits,
            matched={role: self._known(nodes) for role, nodes in step.matched.items()},
            replaced=[(ids[old], ids[new]) for old, new in step.replaced if old in ids and new in ids],
            cycle=self._known(step.cycle),
            touched=self._known(step.touched),
        )

    def pass_end(self, end: PassEnd, further_steps: int) -> PassEnd:
        refusals = [replace(one, nodes=self._known(one.nodes), step=one.step + further_steps) for one in end.refusals]
        return replace(end, settle=self._edits(end.settle), refusals=refusals)

    def finding(self, finding: Finding, further_steps: int) -> Finding:
        nodes, path = self._known(finding.nodes), self._known(finding.path)
        return replace(finding, step=max(finding.step + further_steps, 0), nodes=nodes, path=path)

    def _edits(self, edits: Iterable[Edit]) -> list[Edit]:
        carried: list[Edit] = []
        count = len(self._module.nodes)
        for edit in edits:
            if isinstance(edit, Define):
                self._ids.update((edit.first + offset, count + offset) for offset in range(len(edit.specs)))
                carried.append(Define(count, [replace(spec, **self._fields(spec)) for spec in edit.specs]))
                count += len(edit.specs)
            else:
                carried.append(replace(edit, **self._fields(edit)))
        return carried

    def _fields(self, entry: object) -> dict[str, int | list[int]]:
        fields = {name: getattr(entry, name) for name in _ID_FIELDS[type(entry)]}
        try:
            return {
                name: self._ids[old] if isinstance(old, int) else [self._ids[id] for id in old]
                for name, old in fields.items()
            }
        except KeyError:
            raise IrstepError(_DIFFERENT) from None

    def _known(self, ids: Iterable[int]) -> list[int]:
        return [self._ids[id] for id in ids if id in self._ids]


def _nodes(module: Module) -> Iterator[Node]:
    for op in module.root.walk():
        yield op
        yield from (*op.results, *op.inputs)
        yield from op.regions
        for block in op.blocks:
            yield block
            yield from block.arguments
