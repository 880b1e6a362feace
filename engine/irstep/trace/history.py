"""What happened to a node across a whole trace, and which node corresponds to it at another step."""

from collections import defaultdict
from typing import Literal, NamedTuple, TypeAlias

from irstep.ir import Block, Module, Operation, Value
from irstep.ir.edits import Define, Move, Regroup, SetInput
from irstep.ir.forms import operand_label
from irstep.ir.specs import OpSpec, Spec, ValueSpec
from irstep.trace.events import Step
from irstep.trace.trace import Trace

EntryKind: TypeAlias = Literal["created", "changed", "erased", "replaced"]

_NAMED_OTHERS = 3


class HistoryEntry(NamedTuple):
    """One step in a node's life."""

    step: int
    kind: EntryKind
    """A value that is `replaced` loses its uses and lives on."""
    others: list[int]
    """The nodes that it took the place of when created, or that took its place."""
    sentence: str


class _StepIndex:
    """The steps that touched each node. It holds ids, since a module lacks the nodes of steps it has not reached."""

    def __init__(self) -> None:
        self.indexed = 0
        self.events: dict[int, list[int]] = defaultdict(list)
        """For each op, three times the number of each step that touched it, plus the place in `Change`."""
        self.specs: dict[int, Spec] = {}
        self.owners: dict[int, int] = {}
        self.replacements: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.replaced: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, step: Step) -> None:
        self.indexed = number = self.indexed + 1
        for kind, ops in enumerate(step.change):
            for op in ops:
                self.events[op].append(3 * number + kind)
        for old, new in step.replaced:
            self.replacements[old].append((number, new))
            self.replaced[new].append((number, old))
        for edit in step.edits:
            if type(edit) is Define:
                for id, spec in enumerate(edit.specs, edit.first):
                    self.specs[id] = spec
                    if isinstance(spec, OpSpec):
                        self.owners.update(dict.fromkeys(spec.results, id))


def index_steps(trace: Trace) -> None:
    """Index the steps that are new. Calling it while a trace grows spreads the cost, which the first query has."""
    index = trace.indexes.setdefault(_StepIndex, _StepIndex())
    for step in trace.steps[index.indexed :]:
        index.add(step)


def steps_touching(trace: Trace, module: Module, node: Operation | Value) -> list[tuple[int, EntryKind]]:
    """The number of each step that made, changed, replaced or erased a node, with which of these it did."""
    query = _HistoryQuery(trace, module)
    id = query.node_of(node.id)
    kinds: dict[int, EntryKind] = {
        number: "replaced" for value in query.values(id) for number, _ in query.index.replacements.get(value, ())
    }
    kinds.update(query.events(id))
    return sorted(kinds.items())


def node_history(trace: Trace, module: Module, node: Operation | Value) -> list[HistoryEntry]:
    """The steps that made, changed and removed a node, in order. The module may be at any step."""
    query = _HistoryQuery(trace, module)
    id = query.node_of(node.id)
    return [query.entry(id, number, kind) for number, kind in steps_touching(trace, module, node)]


def follow(trace: Trace, module: Module, node: Operation | Value, number: int) -> Operation | Value | None:
    """The node that corresponds to `node` at step `number`. The module must be at that step.

    That is the node itself while it lives, later what replaced it, earlier what it replaced; or None.
    """
    query = _HistoryQuery(trace, module)
    id, seen = query.node_of(node.id), set()
    while id not in seen:
        seen.add(id)
        found = module.nodes[id] if id < len(module.nodes) else None
        if isinstance(found, Value) or (isinstance(found, Operation) and found.alive):
            return node if len(seen) == 1 else found
        events = query.events(id)
        gone = [(at, False) for at, kind in events if kind == "erased" and at <= number]
        coming = [(at, True) for at, kind in events if kind == "created" and at > number]
        for at, backwards in gone[-1:] or coming[:1]:
            id = next(iter(query.others(id, at, backwards)), id)
    return None


class _HistoryQuery:
    """Looks nodes up in a trace's index, and in the module where it has them."""

    def __init__(self, trace: Trace, module: Module) -> None:
        index_steps(trace)
        self.trace, self.module = trace, module
        self.index: _StepIndex = trace.indexes[_StepIndex]

    def events(self, id: int) -> list[tuple[int, Literal["created", "changed", "erased"]]]:
        kinds: tuple[Literal["created", "changed", "erased"], ...] = ("created", "changed", "erased")
        return [(code // 3, kinds[code % 3]) for code in self.index.events.get(id, ())]

    def node_of(self, id: int) -> int:
        """The op that has this result; any other node itself."""
        node = self.module.nodes[id] if id < len(self.module.nodes) else None
        if isinstance(node, Value) and isinstance(node.owner, Operation):
            return node.owner.id
        return self.index.owners.get(id, id)

    def values(self, id: int) -> list[int]:
        node = self.module.nodes[id] if id < len(self.module.nodes) else self.index.specs.get(id)
        if isinstance(node, Operation):
            return [result.id for result in node.results]
        return node.results if isinstance(node, OpSpec) else [id]

    def others(self, id: int, number: int, backwards: bool) -> list[int]:
        pairs = self.index.replaced if backwards else self.index.replacements
        found = (other for value in self.values(id) for at, other in pairs.get(value, ()) if at == number)
        return list(dict.fromkeys(map(self.node_of, found)))

    def entry(self, id: int, number: int, kind: EntryKind) -> HistoryEntry:
        if kind == "changed":
            return HistoryEntry(number, kind, [], self._how_changed(id, self.trace.step(number)))
        others = self.others(id, number, kind == "created")
        names = ", ".join(map(self._name, others[:_NAMED_OTHERS])) + ", …" * (len(others) > _NAMED_OTHERS)
        if kind == "created":
            return HistoryEntry(number, kind, others, f"Made in place of {names}" if others else "Made")
        return HistoryEntry(number, kind, others, f"Replaced by {names}" if others else "Removed")

    def _how_changed(self, id: int, step: Step) -> str:
        moves = [edit for edit in step.edits if type(edit) is Move and edit.op == id and edit.block != edit.old_block]
        for block in (self.module.nodes[move.block] for move in moves[-1:] if move.block < len(self.module.nodes)):
            if isinstance(block, Block) and block.parent and not block.parent.meaning.function:
                return f"Moved into {block.parent.name}"
            return "Moved to another block"
        if any(type(edit) is Regroup and edit.new is not None and id in edit.ops for edit in step.edits):
            return "Joined a fused group"
        inputs = [edit for edit in step.edits if type(edit) is SetInput and edit.op == id]
        if len(inputs) != 1 or id in step.touched:
            return f"{len(inputs)} inputs changed" if len(inputs) > 1 and id not in step.touched else "Changed"
        old, new = (self._name(self.node_of(value)) for value in (inputs[0].old, inputs[0].new))
        op, index = self.module.nodes[id] if id < len(self.module.nodes) else None, inputs[0].index
        label = operand_label(op, index) if isinstance(op, Operation) and index >= 0 else index
        return f"{f'Operand {label}' if index >= 0 else 'A reference'}: {old} → {new}"

    def _name(self, id: int) -> str:
        """A value's name, or an op's operator, since its number changes from dump to dump."""
        node = self.module.nodes[id] if id < len(self.module.nodes) else self.index.specs.get(id)
        return node.name[:48] if isinstance(node, Operation | Value | OpSpec | ValueSpec) else "a constant"
