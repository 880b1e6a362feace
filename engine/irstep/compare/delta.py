"""What differs between two modules, once their nodes are paired."""

from collections import Counter
from collections.abc import Hashable
from enum import Flag, auto
from functools import cache
from itertools import starmap
from operator import attrgetter, is_

from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.isomorphism import find_isomorphism
from irstep.compare.match.matcher import match
from irstep.compare.match.pairing import Pairing
from irstep.compare.order import split_by_order
from irstep.ir import Block, Format, Kind, Operation, Value


class Update(Flag):
    """How a surviving op differs, other than in which values its operands are."""

    SIGNATURE = auto()
    INPUTS = auto()
    """The number or types of its inputs differ, or its branch targets, so its text must change too."""
    BLOCKS = auto()
    """Its regions differ in their blocks, or in the blocks' arguments."""
    MOVED = auto()
    REORDERED = auto()


NO_UPDATE = Update(0)
_SUSPECT_SHARE = 0.05
_ASPECTS = {
    Update.SIGNATURE: "types or attributes",
    Update.INPUTS: "inputs",
    Update.BLOCKS: "blocks",
    Update.MOVED: "moved",
    Update.REORDERED: "order",
}


class Delta:
    """The ops that a pairing creates, erases and changes. `erased` holds old ops; all other members hold new ones."""

    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing
        self.created = pairing.free_new(pairing.new.ops)
        self.erased = pairing.free_old(pairing.old.ops)
        self.updated: dict[Operation, Update] = {}
        self.rewired: dict[Operation, list[int]] = {}
        """For an op with as many inputs as before, the indexes of those that are other values now."""
        self.staying: set[Operation] = set()
        """The ops that keep their order, between which the others are placed."""
        for op in pairing.to_compare:
            if (old := pairing.old_of.get(op)) is not None:
                self._compare(old, op)

    @property
    def changed(self) -> dict[Operation, object]:
        """The surviving ops that are updated or rewired, as the keys of a dict."""
        return {**self.updated, **self.rewired}

    @property
    def size(self) -> int:
        return len(self.created) + len(self.erased) + len(self.changed)

    @property
    def is_empty(self) -> bool:
        return not self.updated and self.keeps_wiring

    @property
    def keeps_wiring(self) -> bool:
        """Whether the same ops are in the same places and use the same values. Types and attributes may differ."""
        old_of = self.pairing.old_of
        return not (self.created or self.erased or self.rewired) and not any(
            update & (Update.MOVED | Update.REORDERED) or len(op.operands) != len(old_of[op].operands)
            for op, update in self.updated.items()
        )

    def aspects(self, op: Operation) -> tuple[str, ...]:
        """What differs about a surviving op of the new module, in a word or two each."""
        return _aspects(self.updated.get(op), op in self.rewired)

    def count_minor_changes(self) -> None:
        """Also count as changed the ops that differ in what signatures leave out. Every op must have a partner."""
        annotations = self.pairing.new.module.format.matching.metadata
        for new in self.pairing.new.ops:
            old = self.pairing.old_of[new]
            if annotations(old) != annotations(new):
                self._note(new, Update.SIGNATURE)

    def _note(self, op: Operation, update: Update) -> None:
        self.updated[op] = self.updated[op] | update if op in self.updated else update

    def _compare(self, old: Operation, new: Operation) -> None:
        pairing = self.pairing
        old_of = pairing.old_of
        if pairing.old.signatures[old] != pairing.new.signatures[new] or len(old.results) != len(new.results):
            self._note(new, Update.SIGNATURE)
        if old_of.get(new.block) is not old.block:
            self._note(new, Update.MOVED)
        if len(old.operands) != len(new.operands) or len(old.links) != len(new.links):
            self._note(new, Update.INPUTS)
        else:
            for index, value in enumerate(new.operands):
                if old_of.get(value) is not old.operands[index]:
                    self._compare_input(new, index, old.operands[index], value)
            for index, value in enumerate(new.links) if new.links else ():
                self._compare_input(new, ~index, old.links[index], value)
        if (old.successors or new.successors) and list(old.successors) != list(map(old_of.get, new.successors)):
            self._note(new, Update.INPUTS)
        if old.regions or new.regions:
            self._compare_blocks(old, new)

    def _compare_input(self, op: Operation, index: int, old: Value, new: Value) -> None:
        pairing = self.pairing
        if pairing.old_of.get(new) is old:
            return
        if (
            new.owner is None
            and old.kind is new.kind
            and (old.name == new.name or ownerless_key(old) == ownerless_key(new))
        ):
            if new.kind is Kind.EXTERNAL and not have_same_type(old, new, op.module.format):
                self._note(op, Update.INPUTS)
            elif pairing.are_free(old, new) and list(old.candidates) == list(map(pairing.old_of.get, new.candidates)):
                pairing.pair(old, new)
            return
        self.rewired.setdefault(op, []).append(index)
        if not have_same_type(old, new, op.module.format):
            self._note(op, Update.INPUTS)

    def _compare_blocks(self, old: Operation, new: Operation) -> None:
        old_of, blocks = self.pairing.old_of, new.blocks
        if len(old.regions) != len(new.regions) or set(old.blocks) != set(map(old_of.get, blocks)):
            self._note(new, Update.BLOCKS)
        for block in blocks:
            if (was := old_of.get(block)) is not None:
                arguments = [old_of.get(value) for value in block.arguments]
                if arguments != was.arguments or not all(
                    have_same_type(old_of[value], value, new.module.format) for value in block.arguments
                ):
                    self._note(new, Update.BLOCKS)
                self._compare_order(was, block)

    def _compare_order(self, old: Block, new: Block) -> None:
        old_of, position = self.pairing.old_of, self.pairing.old.position
        rank = {op: position[was] for op in new if (was := old_of.get(op)) is not None and was.block is old}
        staying, reordered = split_by_order(list(rank), rank)
        self.staying |= staying
        for op in reordered:
            self._note(op, Update.REORDERED)


@cache
def _aspects(update: Update | None, is_rewired: bool) -> tuple[str, ...]:
    flags = (update or NO_UPDATE) | (Update.INPUTS if is_rewired else NO_UPDATE)
    return tuple(word for flag, word in _ASPECTS.items() if flag in flags)


def have_same_type(old: Value, new: Value, format: Format) -> bool:
    return old.type == new.type or old.type is None or new.type is None or format.same_type(old.type, new.type)


def find_delta(old: IndexedIR, new: IndexedIR) -> Delta:
    """Match two IRs, and list what differs. Where the first match may have been misled, a second one is tried."""
    delta = Delta(match(old, new))
    if not delta.is_empty and _may_be_the_same(delta) and (pairing := find_isomorphism(delta.pairing)):
        delta = min(delta, Delta(pairing), key=attrgetter("size"))
    if delta.pairing.uses_names and _names_seem_shifted(delta):
        delta = min(delta, Delta(match(old, new, use_names=False)), key=attrgetter("size"))
    return delta


def _may_be_the_same(delta: Delta) -> bool:
    """Whether the ops that differ look alike on both sides, so that another pairing might leave no difference."""
    pairing = delta.pairing
    if len(pairing.old.ops) != len(pairing.new.ops):
        return False

    def looks(side: IndexedIR, ops: list[Operation]) -> Counter[Hashable]:
        return Counter((side.signatures[op], op.parent and op.parent.name, len(op.operands)) for op in ops)

    olds = [*delta.erased, *map(pairing.old_of.__getitem__, delta.changed)]
    news = [*delta.created, *delta.changed]
    if looks(pairing.old, olds) != looks(pairing.new, news):
        return False
    # Only the sources of these ops can have gained or lost uses, and no pairing hides that.
    old_sources, new_sources = ({value.op for op in ops for value in op.inputs} for ops in (olds, news))
    old_near = {*olds, *old_sources, *map(pairing.old_of.get, new_sources)}
    new_near = {*news, *new_sources, *map(pairing.new_of.get, old_sources)}
    return _use_counts(pairing.old, old_near) == _use_counts(pairing.new, new_near)


def _use_counts(side: IndexedIR, ops: set[Operation | None]) -> Counter[Hashable]:
    """How many of the ops have each signature and number of uses."""
    inside = side.position.__contains__
    return Counter(
        (side.signatures[op], sum(inside(user) for value in op.results for user, _ in value.use_set))
        for op in ops
        if op and inside(op)
    )


def _names_seem_shifted(delta: Delta) -> bool:
    """Whether a fair share of the changes could come from ops that passed their names on to similar ops."""
    pairing = delta.pairing
    old, new, changed = pairing.old, pairing.new, delta.changed
    offered = cache(lambda: {new.signatures[op] for op in (*delta.created, *changed)})

    def agreement(was: Operation, now: Operation) -> int:
        inputs = zip(was.operands, map(pairing.old_of.get, now.operands), strict=False)
        return sum(starmap(is_, inputs)) if old.signatures[was] == new.signatures[now] else -1

    def has_a_renamed_input(was: Operation, now: Operation) -> bool:
        """Whether an input's new source could be its old source, at least as well as the op that it is paired with."""
        for index in delta.rewired.get(now, ()):
            source, other = was.input(index).owner, now.input(index).owner
            if isinstance(source, Operation) and isinstance(other, Operation) and old.names[source]:
                partner = pairing.old_of.get(other)
                is_merged = partner and source not in pairing.new_of and other not in changed
                if not is_merged and agreement(source, other) >= (max(0, agreement(partner, other)) if partner else 0):
                    return True
        return False

    suspects = 0
    for now in changed:
        was = pairing.old_of[now]
        if old.signatures[was] != new.signatures[now] and old.names[was] and old.signatures[was] in offered():
            suspects += 1
        else:
            suspects += has_a_renamed_input(was, now)
    return suspects > _SUSPECT_SHARE * delta.size
