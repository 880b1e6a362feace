"""What one step does to each op, and how those ops were before it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

from irstep.ir import Block, Module, Operation, Value
from irstep.ir.edits import END, Move, Regroup, Remove, SetInput, SetList
from irstep.trace import Cursor, Step
from irstep_viewer.picture.incremental import Incremental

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


class StepChanges:
    """The changes of one step; none until `read` has run."""

    def __init__(self) -> None:
        self.status: dict[Operation, str] = {}
        """`replaced`, `created` or `changed`."""
        self.old_inputs: dict[Operation, Inputs] = {}
        self.old_group: dict[Operation, int | None] = {}
        self.old_block: dict[Operation, Block] = {}
        self.old_summaries: dict[Operation, OpState] = {}
        self.erased_ranks: dict[Operation, int] = {}
        """Numbers below 0 that put the erased ops of one block in the order that they had."""

    def read(self, cursor: Cursor, number: int) -> Incremental[StepChanges]:
        """Read a step, with the cursor just after it or just before it. So a large one can be read between keys."""
        step, change = cursor.trace.step(number), cursor.trace.change(number)
        cursor.define_nodes(cursor.trace.offsets[number])
        yield
        for status, ids in (("replaced", change.erased), ("created", change.created), ("changed", change.changed)):
            self.status.update(dict.fromkeys(map(cursor.module.op, ids), status))
        self._read_edits(cursor.module, step)
        yield
        self._read_summaries(cursor, step)
        return self

    @cached_property
    def old_users(self) -> dict[Value, list[Operation]]:
        """The `users_before` of the step's ops."""
        return self.users_before(self.status, self.status)

    def users_before(self, ops: Iterable[Operation], status: Mapping[Operation, str]) -> dict[Value, list[Operation]]:
        """Those of some ops that are gone or have other inputs, by the values that they used before the step."""
        users: dict[Value, list[Operation]] = {}
        for op in ops:
            if op in self.old_inputs or status.get(op) == "replaced":
                operands, links = self.old_inputs.get(op) or (op.operands, op.links)
                for value in (*operands, *links):
                    users.setdefault(value, []).append(op)
        return users

    def _read_edits(self, module: Module, step: Step) -> None:
        nodes: Sequence[Any] = module.nodes
        for edit in reversed(step.edits):  # `isinstance` is several times slower on edits
            if type(edit) is SetInput:
                values = self._old_inputs_of(nodes[edit.op])[edit.index < 0]
                if (index := edit.index if edit.index >= 0 else ~edit.index) < len(values):  # or the step adds it
                    values[index] = nodes[edit.old]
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
        touched = [
            op for op in map(cursor.module.op, step.touched[:_MOST_COMPARED]) if self.status.get(op) == "changed"
        ]
        erased = [op for op, status in self.status.items() if status == "replaced"]
        is_taken, ordered = cursor.step is step, None
        if is_taken and not touched:
            ordered = _in_former_order(cursor.module, step, erased) if erased[1:] else erased
        if ordered is None:
            with cursor.before() if is_taken else nullcontext():
                self.old_summaries = {op: OpState.of(op) for op in touched}
                ordered = sorted(erased, key=Operation.position)
        if touched or erased[1:]:
            self.erased_ranks = {op: rank for rank, op in enumerate(ordered, -len(erased))}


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
