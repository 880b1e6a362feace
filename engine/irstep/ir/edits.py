"""The journal's entries: invertible edits, as plain data over node ids."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct

from irstep.ir.nodes import Block
from irstep.ir.specs import Spec, build

if TYPE_CHECKING:
    from irstep.ir.listeners import Notice
    from irstep.ir.module import Module

END = -1
"""In place of an op's id: the end of the block."""

TextField: TypeAlias = Literal["name", "type", "text", "line"]
ListField: TypeAlias = Literal["operands", "links", "results", "regions", "successors", "blocks", "arguments"]


class _Edit(Struct, array_like=True, gc=False):
    pass


class Define(_Edit, tag=0):
    """Creates nodes that are in no block yet. An undo keeps them, so that ids stay valid."""

    first: int
    specs: list[Spec]

    def apply(self, module: Module) -> None:
        if self.first >= len(module.nodes):
            build(module, self.first, self.specs)

    def revert(self, module: Module) -> None:
        pass


class _PlacementEdit(_Edit):
    """The place of an op: in `block`, before the op `before`."""

    op: int
    block: int
    before: int

    # These run for every edit of every step, so they call the listeners without a helper.

    def _insert(self, module: Module) -> None:
        nodes: Sequence[Any] = module.nodes
        op, before = nodes[self.op], self.before
        nodes[self.block].link(op, None if before == END else nodes[before])
        op.alive = True
        op.add_uses()
        for listener in module.listeners["inserted"]:
            listener("inserted", op)

    def _remove(self, module: Module) -> None:
        op: Any = module.nodes[self.op]
        op.block.unlink(op)
        op.alive = False
        op.drop_uses()
        for listener in module.listeners["removed"]:
            listener("removed", op)


class Insert(_PlacementEdit, tag=1):
    """Puts an op into a block."""

    apply, revert = _PlacementEdit._insert, _PlacementEdit._remove


class Remove(_PlacementEdit, tag=2):
    """Takes an op out of its block."""

    apply, revert = _PlacementEdit._remove, _PlacementEdit._insert


class Move(_Edit, tag=3):
    """Moves an op to another place."""

    op: int
    old_block: int
    old_before: int
    block: int
    before: int

    def apply(self, module: Module) -> None:
        _move(module, self.op, self.block, self.before)

    def revert(self, module: Module) -> None:
        _move(module, self.op, self.old_block, self.old_before)


class SetInput(_Edit, tag=4):
    """Changes one operand or link."""

    op: int
    index: int
    old: int
    new: int

    def apply(self, module: Module) -> None:
        nodes: Sequence[Any] = module.nodes
        nodes[self.op].set_input(self.index, nodes[self.new])
        for listener in module.listeners["inputs"]:
            listener("inputs", nodes[self.op])

    def revert(self, module: Module) -> None:
        nodes: Sequence[Any] = module.nodes
        nodes[self.op].set_input(self.index, nodes[self.old])
        for listener in module.listeners["inputs"]:
            listener("inputs", nodes[self.op])


class SetField(_Edit, tag=5):
    """Sets one field on many nodes, so that renumbering a dump is one edit."""

    field: TextField
    nodes: list[int]
    old: list[str | int | None]
    new: list[str | int | None]

    def apply(self, module: Module) -> None:
        self._set(module, self.new)

    def revert(self, module: Module) -> None:
        self._set(module, self.old)

    def _set(self, module: Module, contents: list[str | int | None]) -> None:
        for node, content in zip(self.nodes, contents, strict=True):
            setattr(module.nodes[node], self.field, content)
        for listener in module.listeners[self.field]:
            for node in self.nodes:
                listener(self.field, module.nodes[node])


class SetList(_Edit, tag=6):
    """Replaces one of a node's lists, such as its operands or blocks."""

    field: ListField
    node: int
    old: list[int]
    new: list[int]

    def apply(self, module: Module) -> None:
        self._set(module, self.new)

    def revert(self, module: Module) -> None:
        self._set(module, self.old)

    def _set(self, module: Module, ids: list[int]) -> None:
        nodes: Sequence[Any] = module.nodes
        node, members = nodes[self.node], [nodes[id] for id in ids]
        has_uses = self.field in ("operands", "links") and node.alive
        if has_uses:
            node.drop_uses()
        setattr(node, self.field, members)
        if has_uses:
            node.add_uses()
        for index, member in enumerate(members):
            if self.field in ("results", "arguments"):
                member.owner, member.index = node, index
            elif self.field == "regions":
                member.owner = node
            elif self.field == "blocks":
                member.region = node
        notice: Notice = "inputs" if self.field in ("operands", "links") else "structure"
        for listener in module.listeners[notice]:
            listener(notice, node)


class Regroup(_Edit, tag=7):
    """Moves ops from one fused group, or from none, to another."""

    ops: list[int]
    old: int | None
    new: int | None

    def apply(self, module: Module) -> None:
        self._set(module, self.new)

    def revert(self, module: Module) -> None:
        self._set(module, self.old)

    def _set(self, module: Module, group: int | None) -> None:
        groups = module.groups
        for op in map(module.op, self.ops):
            if op.group is not None:
                del groups[op.group][op]
                if not groups[op.group]:
                    del groups[op.group]
            op.group = group
            if group is not None:
                groups.setdefault(group, {})[op] = None
            for listener in module.listeners["group"]:
                listener("group", op)


Edit: TypeAlias = Define | Insert | Remove | Move | SetInput | SetField | SetList | Regroup


def apply(module: Module, edits: Iterable[Edit]) -> None:
    for edit in edits:
        edit.apply(module)


def revert(module: Module, edits: Sequence[Edit]) -> None:
    for edit in reversed(edits):
        edit.revert(module)


def _move(module: Module, id: int, block: int, before: int) -> None:
    nodes: Sequence[Any] = module.nodes
    op = nodes[id]
    op.block.unlink(op)
    for listener in module.listeners["removed"]:
        listener("removed", op)
    target: Block = nodes[block]
    target.link(op, None if before == END else nodes[before])
    for listener in module.listeners["inserted"]:
        listener("inserted", op)
