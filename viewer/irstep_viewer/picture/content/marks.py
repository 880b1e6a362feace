"""What the step at the cursor did to each op, and what an overlay says of it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from irstep.ir import Kind, Module, Operation, Value
from irstep.trace import ORIGINS, Cursor
from irstep_viewer.picture.content.step_changes import Inputs, StepChanges
from irstep_viewer.picture.incremental import run_to_end
from irstep_viewer.picture.overlay import Overlay


class Marks:
    """The marks of one picture. They take time in proportion to the step, and are valid until the cursor moves."""

    def __init__(
        self, cursor: Cursor, overlay: Overlay | None = None, centre: int | None = None, read: StepChanges | None = None
    ) -> None:
        """`centre` is the id of a node that must be shown, marked or not. `read` is the step, if it has been read."""
        step, changes = cursor.step if overlay is None or overlay.with_step else None, StepChanges()
        if step is not None:
            changes = read or run_to_end(changes.read(cursor, cursor.number))
        self._changes = changes
        self.module: Module = cursor.module
        self.offset = cursor.offset
        self.status = changes.status.copy()
        """`replaced`, `created` or `changed`."""
        self.roles: dict[Operation | Value, str] = {}
        self.blamed: dict[Operation | Value, None] = {}
        self.path: list[Operation] = []
        self.old_inputs, self.old_group, self.old_block = changes.old_inputs, changes.old_group, changes.old_block
        self.old_summaries, self.erased_ranks = changes.old_summaries, changes.erased_ranks
        self.subjects: list[Operation] = []
        """The ops that the step is about, the root first. They are never folded away."""
        self.defers_tooltips = False
        """Whether plain ops get no tooltip, because the picture's owner calls `op_tooltip` when one is wanted."""
        if step is not None:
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

    def needs_tooltip(self, op: Operation) -> bool:
        return not self.defers_tooltips or op in self.marked or op.id in self.problems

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
            users.update(self._changes.old_users.get(value, ()), self._other_old_users.get(value, ()))
        return users

    @cached_property
    def _other_old_users(self) -> dict[Value, list[Operation]]:
        """The `users_before` of the marked ops that the step leaves as they are, such as one that is gone already."""
        return self._changes.users_before(self.marked.keys() - self._changes.status.keys(), self.status)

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


def _names_one(role: str, ids: Sequence[int]) -> bool:
    return len(ids) == 1 or (role == "root" and bool(ids))
