"""The rewriter, through which every change to a module is made."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from irstep.ir import edits
from irstep.ir.constants import normalized
from irstep.ir.edits import END, Define, Edit, Insert, Move, Regroup, Remove, SetField, SetInput, SetList
from irstep.ir.nodes import Block, Kind, Node, Operation, Value, use_order
from irstep.ir.specs import describe, ids

if TYPE_CHECKING:
    from irstep.ir.module import Module

Source: TypeAlias = Operation | Value
"""A value, or an op with one result, which is then meant."""

Place: TypeAlias = Operation | Block
"""Just before an op, or at the end of a block."""


class SelfReplacementError(ValueError):
    """A value was given as its own replacement, which a sound rule does on a cycle."""


def as_value(source: Source) -> Value:
    return source if isinstance(source, Value) else source.result


class Rewriter:
    """Changes a module and journals each change, so that it can be undone, or redone on another copy.

    Nodes may also be built with their constructors. Finish them before the next call, which records them as they are.
    """

    def __init__(self, module: Module, within: Operation | None = None) -> None:
        """If all changes stay inside one function, give it as `within`: new names are then unique only there."""
        self.module = module
        self._within = None if within is module.root else within
        self.anchor: Operation | None = None
        """Where `create` puts ops by default: the root of the match being rewritten."""
        self.touched: list[int] = []
        """The ids of the ops whose attributes were set since the last commit."""
        self._edits: list[Edit] = []
        self._replaced: list[tuple[int, int]] = []
        self._maybe_unused: list[Value] = []
        self._defined = self._committed = len(module.nodes)
        self._next_number: int | None = None

    def create(
        self,
        name: str,
        *operands: Source,
        types: Sequence[str | None] | None = None,
        attributes: Mapping[str, object] | None = None,
        links: Sequence[Source] = (),
        like: Operation | None = None,
        at: Place | None = None,
    ) -> Operation:
        """Make an op, by default just before the matched root, with the root's result types, scope and location.

        An attribute is a Python value, which is written in that attribute's syntax, or a `str` with its text.
        """
        module, like, place = self.module, like or self.anchor, at or self.anchor
        if place is None:
            raise ValueError("create needs at=, since no rule is being applied")
        if types is None:
            types = [result.type for result in like.results] if like else [None]
        names = module.format.name_results(name, self.fresh_number(len(types)), len(types))
        results = [Value(module, result, type) for result, type in zip(names, types, strict=True)]
        op = Operation(module, name, [as_value(operand) for operand in operands], results, "")
        op.links = [as_value(link) for link in links] or ()
        op.block = _split(place)[0]
        spelled = {
            key: module.format.attribute_syntax.spell_for(op, key, value, like)
            for key, value in (attributes or {}).items()
        }
        op.text = module.format.compose(op, {key: text for key, text in spelled.items() if text is not None}, like)
        return self.insert(op, place)

    def constant(self, value: object, type: str | None = None, at: Place | None = None) -> Value:
        """Make a constant, by default of the matched root's type. A single number fills a tensor."""
        if type is None and self.anchor is not None:
            type = self.anchor.result.type
        return self.module.format.attribute_syntax.make_constant(self, normalized(value), type, at)

    def set_attribute(self, op: Operation, name: str, value: object) -> None:
        """Set an attribute of an existing op to a Python value or a text, as in `create`. None removes it."""
        syntax, old = self.module.format.attribute_syntax, op.attributes.get(name)
        text = syntax.spell_for(op, name, value, op)
        if text != old and (text is None or old is None or not syntax.is_same(op, name, old, text)):
            self.set_field("text", [syntax.edit_for(op, name, text)])
            self.touched.append(op.id)

    def literal(self, text: str, type: str | None = None) -> Value:
        """A constant for an operand list, in a format that writes them there."""
        return Value(self.module, text, type, Kind.LITERAL)

    def replace(self, old: Source, new: Source | Sequence[Source]) -> None:
        """Make all users of `old` use `new`, and erase `old` if it is an op."""
        olds = [old] if isinstance(old, Value) else old.results
        news = [new] if isinstance(new, Value) else new.results if isinstance(new, Operation) else new
        if len(olds) != len(news):
            raise ValueError(f"{old.label} has {len(olds)} results, and its replacement has {len(news)}")
        for value, source in zip(olds, news, strict=True):
            replacement = as_value(source)
            if replacement is value:
                raise SelfReplacementError(f"{value.name} cannot replace itself")
            self._replaced.append((value.id, replacement.id))
            uses = value.use_set
            for user, index in sorted(uses, key=use_order) if len(uses) > 1 else list(uses):
                if user is not replacement.owner or replacement.kind is not Kind.RESULT:
                    self._do(SetInput(user.id, index, value.id, replacement.id))
            self._maybe_unused.append(value)
        if isinstance(old, Operation) and old.alive and not old.is_used and not self._may_be_named(old):
            self.erase(old)

    def set_operand(self, op: Operation, index: int, source: Source) -> None:
        """Change one operand; or link `k`, with the index `~k`."""
        old, new = op.input(index), as_value(source)
        if old is not new:
            self._do(SetInput(op.id, index, old.id, new.id))
            self._maybe_unused.append(old)
            is_retyped = (
                self.anchor is not None and index >= 0 and old.type != new.type
            )  # others set the text themselves
            if is_retyped and (edit := self.module.format.text_constraints.with_operand_type(op, index)):
                self.set_field("text", [edit])

    def erase(self, op: Operation) -> None:
        """Remove an op that nothing uses, with the ops inside it."""
        if not op.alive:
            raise ValueError(f"{op.label} is already erased")
        erased = list(op.walk()) if op.regions else [op]
        for result in op.results:
            if result.is_used and (outside := set(result.users).difference(erased)):
                user = min(outside, key=lambda user: user.id)
                raise ValueError(f"cannot erase {op.label}: {user.label} still uses it")
        for inner in reversed(erased):
            self.remove(inner)

    def remove(self, op: Operation) -> None:
        """Take one op out of its block, even if it is still used."""
        assert op.block is not None
        if op.group is not None:
            self.regroup([op], None)
        self._do(Remove(op.id, op.block.id, op.next.id if op.next else END))
        self._maybe_unused += op.operands
        self._maybe_unused += op.links

    def insert(self, op: Operation, at: Place) -> Operation:
        """Put a new or removed op into a block. Ops for its regions are inserted or moved there afterwards."""
        block, before = _split(at)
        self._do(Insert(op.id, block.id, before))
        self._maybe_unused += op.results
        return op

    def move(self, op: Operation, at: Place) -> None:
        """Move an op to just before another, or to the end of a block."""
        assert op.block is not None
        block, before = _split(at)
        old_before = op.next.id if op.next else END
        if at is not op and (block is not op.block or before != old_before):
            self._do(Move(op.id, op.block.id, old_before, block.id, before))

    def regroup(self, ops: Sequence[Operation], group: int | None) -> None:
        """Move ops, all of one fused group or of none, to another."""
        self._do(Regroup(ids(ops), ops[0].group, group))

    def set_field(self, field: edits.TextField, changes: Iterable[tuple[Node, str | int | None]]) -> None:
        """Set the name, type, text or line of several nodes."""
        real = {node: new for node, new in changes if getattr(node, field) != new}
        if real:
            self._do(SetField(field, ids(real), [getattr(node, field) for node in real], list(real.values())))

    def set_list(self, node: Node, field: edits.ListField, members: Sequence[Node]) -> None:
        """Set one of a node's lists, such as its operands or blocks. The caller updates the node's text."""
        if [*(old := getattr(node, field))] != [*members]:
            self._do(SetList(field, node.id, ids(old), ids(members)))

    def fresh_number(self, count: int = 1) -> int:
        """The first of `count` numbers that no result's name holds."""
        if self._next_number is None:
            nodes = [value for op in self._within.walk() for value in op.results] if self._within else self.module.nodes
            names = " ".join([node.name for node in nodes if isinstance(node, Value) and node.op])
            self._next_number = max(map(int, re.findall(r"\d{1,18}", names)), default=-1) + 1
        self._next_number += max(count, 1)
        return self._next_number - max(count, 1)

    def sweep(self) -> None:
        """Erase the ops that lost their last use, if the format has `unused_ops_die` set."""
        format, pending = self.module.format, self._maybe_unused
        while format.unused_ops_die and pending:
            value = pending.pop()
            op = value.owner
            if value.candidates and not value.is_used:
                pending += value.candidates
            if value.is_used or not isinstance(op, Operation) or not op.alive or op.is_used:
                continue
            if self.module.ambiguous_references(value):
                continue
            if value.kind is not Kind.SYMBOL or op is not format.entry(self.module):
                self.erase(op)

    @property
    def uncommitted(self) -> Sequence[Edit]:
        """The edits since the last commit."""
        return self._edits

    @property
    def has_edits(self) -> bool:
        """Whether anything has changed since the last commit."""
        return bool(self._edits)

    def commit(self) -> tuple[list[Edit], list[tuple[int, int]]]:
        """Return the edits since the last commit, and the ids of each replaced value and its replacement."""
        if len(self.module.nodes) > self._defined:
            self._define()
        taken = self._edits, self._replaced
        self._edits, self._replaced, self.touched = [], [], []
        self._maybe_unused.clear()
        self._committed = self._defined
        return taken

    def rollback(self) -> None:
        """Undo the edits since the last commit, and forget the nodes that they made."""
        edits.revert(self.module, self._edits)
        self.module.discard_nodes(self._committed)
        self._defined = self._committed
        self.commit()

    def _may_be_named(self, op: Operation) -> bool:
        return self.module.format.unused_ops_die and any(map(self.module.ambiguous_references, op.results))

    def _do(self, edit: Edit) -> None:
        if len(self.module.nodes) > self._defined:
            self._define()
        edit.apply(self.module)
        self._edits.append(edit)

    def _define(self) -> None:
        nodes = self.module.nodes
        self._edits.append(Define(self._defined, [describe(node) for node in nodes[self._defined :]]))
        self._defined = len(nodes)


def _split(place: Place) -> tuple[Block, int]:
    if isinstance(place, Block):
        return place, END
    if not place.alive or place.block is None:
        raise ValueError(f"{place.label} is erased, so nothing can go before it: create ops before replacing it")
    return place.block, place.id
