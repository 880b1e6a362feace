"""What the step at the cursor did to each op, and what an overlay says of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from irstep.ir import Block, Kind, Module, Operation, Value
from irstep.ir.edits import END, Move, Regroup, Remove, SetInput, SetList
from irstep.trace import ORIGINS, Change, Cursor, Step
from irstep_viewer.picture.overlay import Overlay

_MOST_COMPARED = 400


class Inputs(NamedTuple):
    """The operands and links of an op at one moment."""

    operands: Sequence[Value]
    links: Sequence[Value]


class OpState(NamedTuple):
    """The parts of an op that are compared to show how a step changed it."""

    name: str
    types: list[str | None]
    detail: str
    attributes: dict[str, str]
    arguments: int
    """Those of the first block of each region."""
    blocks: int

    @staticmethod
    def of(op: Operation) -> OpState:
        types, blocks = [result.type for result in op.results], sum(len(region.blocks) for region in op.regions)
        arguments = sum(len(block.arguments) for region in op.regions for block in region.blocks[:1])
        return OpState(op.name, types, op.module.format.detail(op), op.attributes, arguments, blocks)


class Marks:
    """The marks of one picture. They take time in proportion to the step, and are valid until the cursor moves."""

    def __init__(self, cursor: Cursor, overlay: Overlay | None = None, centre: int | None = None) -> None:
        """`centre` is the id of a node that must be shown, marked or not."""
        self.module: Module = cursor.module
        self.offset = cursor.offset
        self.status: dict[Operation, str] = {}
        """`replaced`, `created` or `changed`."""
        self.roles: dict[Operation | Value, str] = {}
        self.blamed: dict[Operation | Value, None] = {}
        self.path: list[Operation] = []
        self.old_inputs: dict[Operation, Inputs] = {}
        self.old_group: dict[Operation, int | None] = {}
        self.old_block: dict[Operation, Block] = {}
        self.old_summaries: dict[Operation, OpState] = {}
        self.erased_ranks: dict[Operation, int] = {}
        """Numbers below 0 that put the erased ops of one block in the order that they had."""
        self.subjects: list[Operation] = []
        """The ops that the step is about, the root first. They are never folded away."""
        step = cursor.step
        if step is not None and (overlay is None or overlay.with_step):
            self._read_edits(step, cursor.trace.change(cursor.number))
            self._read_summaries(cursor, step)
            roles = sorted(step.matched, key=lambda role: role != "root")
            named = self._nodes(step.matched[role][0] for role in roles if _names_one(role, step.matched[role]))
            self.subjects = [op for op in dict.fromkeys(named) if isinstance(op, Operation) and op.block is not None]
            self._mark(step.matched.items() if ORIGINS[step.origin].has_rule or not self.status else (), (), step.cycle)
            if not ORIGINS[step.origin].has_rule:  # without a rule, only the root is named among the ops in it
                self.subjects[1:] = [op for op in self.subjects[1:] if self.subjects[0] not in op.ancestors()]
        if overlay is not None:
            self._mark(overlay.roles, overlay.blamed, overlay.path)
        self.hops = {op: hop for hop, op in reversed(list(enumerate(self.path, 1)))}
        self.regrouped = {group for op, old in self.old_group.items() for group in (old, op.group)}
        self.centre = self._nodes([] if centre is None else [centre])
        self.marked = self._gather()
        """The ops that are always drawn, even if they are constants, erased, or inside a folded region."""
        self.problems = {problem.op: problem.message for problem in self.module.problems if problem.op is not None}

    def inputs_before(self, op: Operation) -> Inputs:
        return self.old_inputs.get(op) or Inputs(op.operands, op.links)

    def leading_op(self) -> Operation | None:
        """The op to look at first: the step's root, unless that only changed because ops inside it did."""
        root = next(iter(self.subjects), None)
        if root and root.regions and self.status.get(root) == "changed" and root not in self.old_block:
            inside = (op for op in self.status if root in op.ancestors() and not op.meaning.constant)
            return next((op for op in inside if op.successors or not op.meaning.terminator), root)
        return root

    def users(self, values: Iterable[Value]) -> set[Operation]:
        """The ops that use any of the values, before or after the step."""
        values = list(values)
        users = {user for value in values for user, _ in value.use_set}
        for value in values if self.status else ():
            users.update(self._old_users.get(value, ()))
        return users

    @cached_property
    def _old_users(self) -> dict[Value, list[Operation]]:
        """The marked ops that are gone or have other inputs, by the values that they used before the step."""
        users: dict[Value, list[Operation]] = {}
        for op in self.marked:
            if op in self.old_inputs or self.status.get(op) == "replaced":
                operands, links = self.old_inputs.get(op) or (op.operands, op.links)
                for value in (*operands, *links):
                    users.setdefault(value, []).append(op)
        return users

    def _read_edits(self, step: Step, change: Change) -> None:
        module = self.module
        for status, ids in (("replaced", change.erased), ("created", change.created), ("changed", change.changed)):
            self.status.update(dict.fromkeys(map(module.op, ids), status))
        nodes: Sequence[Any] = module.nodes
        for edit in reversed(step.edits):  # `isinstance` is several times slower on edits
            if type(edit) is SetInput:
                inputs = self._old_inputs_of(nodes[edit.op])
                inputs[edit.index < 0][edit.index if edit.index >= 0 else ~edit.index] = nodes[edit.old]
            elif type(edit) is SetList and edit.field in ("operands", "links"):
                self._old_inputs_of(nodes[edit.node])[edit.field == "links"][:] = map(module.value, edit.old)
            elif type(edit) is Regroup:
                self.old_group.update(dict.fromkeys(map(module.op, edit.ops), edit.old))
            elif type(edit) is Move and isinstance(block := nodes[edit.old_block], Block):
                self.old_block[nodes[edit.op]] = block
        self.old_block = {op: block for op, block in self.old_block.items() if self.status.get(op) != "created"}

    def _old_inputs_of(self, op: Operation) -> Any:
        """The op's entry in `old_inputs`, whose lists may be changed."""
        if op not in self.old_inputs:
            self.old_inputs[op] = Inputs([*op.operands], [*op.links])
        return self.old_inputs[op]

    def _read_summaries(self, cursor: Cursor, step: Step) -> None:
        touched = [op for op in map(self.module.op, step.touched[:_MOST_COMPARED]) if self.status.get(op) == "changed"]
        erased = [op for op, status in self.status.items() if status == "replaced"]
        ordered = erased if touched or not erased[1:] else _in_former_order(self.module, step, erased)
        if touched or ordered is None:
            with cursor.before():
                self.old_summaries = {op: OpState.of(op) for op in touched}
                ordered = sorted(erased, key=Operation.position)
        if touched or erased[1:]:
            self.erased_ranks = {op: rank for rank, op in enumerate(ordered, -len(erased))}

    def _mark(self, roles: Iterable[tuple[str, Sequence[int]]], blamed: Sequence[int], path: Sequence[int]) -> None:
        for role, ids in roles:
            for node in self._nodes(ids):
                self.roles.setdefault(node, role)
        self.blamed.update(dict.fromkeys(self._nodes(blamed)))
        self.path = [node for node in self._nodes(path) if isinstance(node, Operation)] or self.path

    def _nodes(self, ids: Iterable[int]) -> list[Operation | Value]:
        """The nodes with these ids. A result is replaced by its op, and ids that do not exist yet are skipped."""
        nodes = self.module.nodes
        found = (nodes[id] for id in ids if 0 < id < len(nodes))
        named = (node.owner if isinstance(node, Value) and node.kind is Kind.RESULT else node for node in found)
        return [node for node in named if isinstance(node, Operation | Value)]

    def _gather(self) -> dict[Operation, None]:
        nodes = (*self.roles, *self.path, *self.status, *self.blamed, *self.centre, *self.subjects)
        marked = {node: None for node in nodes if isinstance(node, Operation) and node.block is not None}
        for op in marked:
            if not op.alive:
                self.status.setdefault(op, "replaced")
        return marked


def _in_former_order(module: Module, step: Step, erased: list[Operation]) -> list[Operation] | None:
    """The ops that a step erased, in the order that they had in their blocks; None if only undoing it can tell."""
    ahead: dict[int, list[int]] = {}
    """The ops that were erased just in front of each op, or at the end of each block."""
    removed = set()
    for edit in step.edits:
        if type(edit) is Move or (type(edit) is Remove and (edit.op in removed or module.op(edit.op).alive)):
            return None
        if type(edit) is Remove:
            removed.add(edit.op)
            ahead.setdefault(edit.block if edit.before == END else edit.before, []).append(edit.op)
    places = (module.nodes[id] for id in ahead.keys() - removed)
    kept = sorted((place.position() if isinstance(place, Operation) else inf, place.id) for place in places)
    backwards, pending = [], [id for _, id in kept]
    while pending:
        backwards.append(id := pending.pop())
        pending += reversed(ahead.get(id, ()))
    by_id = {op.id: op for op in erased}
    return [by_id[id] for id in reversed(backwards) if id in by_id]


def _names_one(role: str, ids: Sequence[int]) -> bool:
    return len(ids) == 1 or (role == "root" and bool(ids))
