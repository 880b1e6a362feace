"""The order of ops in the program, and which ops must keep that order because of their side effects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from math import inf
from typing import TypeAlias

from irstep.ir import Analysis, Block, Kind, Module, Node, Notice, Operation, Region, Value
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import enclosing_blocks

_Key: TypeAlias = tuple[float, ...]
_MOST_ALIASES = 500
_MOST_INSPECTED = 5_000
"""An op that holds or calls more ops than this is assumed to write."""


class ProgramOrder(Analysis):
    """Sort keys that put ops in the order of the text. An erased op sorts just before the op that followed it."""

    depends_on = ("inserted", "removed", "structure")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._of_block: dict[Block | None, _Key] = {None: ()}
        self._numbers: dict[Region, dict[Block, int]] = {}
        self._of_erased: dict[Operation, tuple[float, float]] = {}
        self._ranks: Mapping[Operation, int] = {}

    def update(self, notice: Notice, node: Node) -> None:
        """An op that comes or goes leaves the numbers of the blocks as they are."""
        if notice == "structure":
            self.invalidate()
        elif self._of_erased or self._ranks or len(self._of_block) > 1:
            self._of_block, self._of_erased, self._ranks = {None: ()}, {}, {}

    @classmethod
    def at_step(cls, marks: Marks) -> ProgramOrder:
        """The order in which ops that a step erased in front of the same op stand as they did before it."""
        order = cls.of(marks.module)
        if order._ranks is not marks.erased_ranks and (order._ranks or marks.erased_ranks):
            order._ranks, order._of_block = marks.erased_ranks, {None: ()}
        return order

    def key(self, op: Operation) -> _Key:
        block = op.block
        if block not in self._of_block:
            self._add_block(block)
        is_numbered = op.alive and block is not None and block.ordered
        return self._of_block[block] + ((op.order, 0, op.id) if is_numbered else self._within_block(op))

    def _within_block(self, op: Operation) -> _Key:
        if op.block is None:
            return ()
        erased, later = [], op
        while not later.alive and later not in self._of_erased:
            erased.append(later)
            if later.next is None or later.next.block is not op.block:
                position, distance = inf, 0.0
                break
            later = later.next
        else:
            position, distance = (later.position(), 0) if later.alive else self._of_erased[later]
        for other in reversed(erased):
            distance -= 1
            self._of_erased[other] = position, distance
        return position, self._ranks.get(op, distance) if not op.alive else 0, op.id

    def _add_block(self, block: Block | None) -> None:
        new: dict[Block, None] = {}
        while block is not None and block not in self._of_block and block not in new:
            new[block] = None
            block = block.parent.block if block.parent else None
        for block in reversed(new):
            region, owner, key = block.region, block.parent, _Key()
            if region is not None and owner is not None:
                if region not in self._numbers:
                    self._numbers[region] = {other: number for number, other in enumerate(region.blocks)}
                place = owner.regions.index(region) if region in owner.regions else inf
                outer = *self._of_block.get(owner.block, ()), *self._within_block(owner)
                key = *outer, place, self._numbers[region].get(block, inf), block.id
            self._of_block[block] = key


def in_program_order(ops: Iterable[Operation], marks: Marks) -> list[Operation]:
    return sorted(ops, key=ProgramOrder.at_step(marks).key)


class _EffectLevel(IntEnum):
    NONE = 0
    READ = 1
    """It keeps its order with writes."""
    WRITE = 2
    """It keeps its order with reads and writes."""


def ordered_pairs(ops: Iterable[Operation], marks: Marks) -> list[tuple[Operation, Operation]]:
    """Pairs of the given ops of which the first must run first, though it may pass no value to the second.

    All other such pairs follow from these. No pair joins an erased op to one that the step created or moved.
    """
    if not marks.module.format.semantics.runs_in_text_order:
        return []
    ops, callees = list(ops), dict[Operation, _EffectLevel]()
    effects = {op: effect for op in ops if (effect := _effect_of(op, callees))}
    if not effects:
        return []
    # Where ops work in place, a pure op is a read too if one of these ops overwrites its operand.
    storage_use = marks.module.format.semantics.storage_use
    if written := _storage_of(value for op in effects for value in storage_use(op).writes):
        pure = (op for op in ops if op not in effects)
        effects |= {op: _EffectLevel.READ for op in pure if not written.isdisjoint(_storage_of(storage_use(op).reads))}
    effects |= {op: _EffectLevel.WRITE for op in ops if op.next is None and op.meaning.terminator}
    ops = in_program_order(effects, marks)
    pairs = list(_pairs([op for op in ops if op.alive], effects))
    if not all(op.alive for op in ops):
        before = [op for op in ops if marks.status.get(op) != "created" and op not in marks.old_block]
        pairs += [pair for pair in _pairs(before, effects) if not (pair[0].alive and pair[1].alive)]
    return pairs


def _pairs(ops: Sequence[Operation], effects: dict[Operation, _EffectLevel]) -> Iterator[tuple[Operation, Operation]]:
    """Chain ops that are in program order. The regions of one op, and the blocks of one region, are independent."""
    # The writes and the reads that the next op of a block must follow; and those at the start of an op's regions.
    latest: dict[Block | Operation | None, tuple[dict[Operation, None], dict[Operation, None]]] = {None: ({}, {})}
    for op in ops:
        blocks = enclosing_blocks(op.block, None)
        del blocks[next((at + 1 for at, block in enumerate(blocks) if block.parent in effects), len(blocks)) :]
        outer = None
        for block in reversed(blocks):
            for scope, source in ((block.parent, outer), (block, block.parent)):
                if scope not in latest:
                    latest[scope] = dict(latest[source][0]), dict(latest[source][1])
            outer = block
        writes, reads = latest[op.block if blocks else None]
        is_write = effects[op] is _EffectLevel.WRITE
        earlier = [*writes, *reads] if is_write else list(writes)
        yield from ((other, op) for other in earlier)
        for writes, reads in map(latest.__getitem__, blocks):
            for other in earlier if is_write else ():
                writes.pop(other, None)
                reads.pop(other, None)
            (writes if is_write else reads)[op] = None


def _effect_of(op: Operation, callees: dict[Operation, _EffectLevel]) -> _EffectLevel:
    """The strongest effect of an op, of the ops in its regions, and of the functions that it calls."""
    meaning = op.meaning
    if meaning.function or meaning.terminator or (meaning.pure and not op.regions):
        return _EffectLevel.NONE
    if op.regions or len(op.links) != 1 or meaning.known or not (called := _called_by(op)):
        return _strongest_effect(op)
    if called[0] not in callees:
        callees[called[0]] = _strongest_effect(op)
    return callees[called[0]]


def _storage_of(values: Iterable[Value]) -> set[Value]:
    """The values, with those of which they are views, items, lists or in-place results."""
    found = set(values)
    pending = list(found)
    while pending and len(found) < _MOST_ALIASES:
        value = pending.pop()
        for alias, source in value.op.module.format.semantics.storage_use(value.op).aliases if value.op else ():
            if alias is value and source not in found:
                found.add(source)
                pending.append(source)
    return found


def _strongest_effect(root: Operation) -> _EffectLevel:
    effect, pending, seen, inspected = _EffectLevel.NONE, [root], {root}, 0
    while pending:
        for op in pending.pop().walk():
            meaning, inspected = op.meaning, inspected + 1
            if meaning.writes or meaning.io or inspected > _MOST_INSPECTED:
                return _EffectLevel.WRITE
            if meaning.known:
                effect = max(effect, _EffectLevel(meaning.reads))
            elif called := _called_by(op):
                pending += [function for function in called if function not in seen]
                seen.update(called)
            elif op.results and not op.links:
                # Most unknown ops only compute their results. Chaining them all would hide the dataflow.
                effect = _EffectLevel.READ
            elif op.links or not (op.block and op.block.region and op.module.format.allows_cycles(op.block.region)):
                return _EffectLevel.WRITE
    return effect


def _called_by(op: Operation) -> list[Operation]:
    """The functions that an op refers to; none if the body of any is missing."""
    owners = [link.owner for link in op.links if link.kind is Kind.SYMBOL]
    found = [owner for owner in owners if isinstance(owner, Operation) and owner.blocks]
    return found if len(found) == len(owners) else []
