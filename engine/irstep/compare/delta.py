"""What differs between two modules, once their nodes are paired."""

from enum import Flag, auto

from irstep.compare.indexed_ir import IndexedIR, ownerless_key
from irstep.compare.match.matcher import match
from irstep.compare.match.pairing import Pairing
from irstep.compare.order import split_by_order
from irstep.ir import Block, Format, Operation, Value


class Update(Flag):
    """How a surviving op differs, other than in which values its operands are."""

    SIGNATURE = auto()
    INPUTS = auto()
    """In their number or their types, or in its links or branch targets: the op's text must change with them."""
    BLOCKS = auto()
    """In its regions, their blocks, or the arguments of those."""
    MOVED = auto()
    REORDERED = auto()


_ASPECTS = {
    Update.SIGNATURE: "types or attributes",
    Update.INPUTS: "inputs",
    Update.BLOCKS: "blocks",
    Update.MOVED: "moved",
    Update.REORDERED: "order",
}


class Delta:
    """`erased` holds old ops; everything else is told by the new ones."""

    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing
        self.created = pairing.free_new(pairing.new.ops)
        self.erased = pairing.free_old(pairing.old.ops)
        self.updated: dict[Operation, Update] = {}
        self.rewired: dict[Operation, list[int]] = {}
        """The indexes of the inputs that are other values now, where there are as many as before."""
        self.staying: set[Operation] = set()
        """The ops that need not move, between which the others are placed."""
        for op in pairing.new.ops:
            if (old := pairing.old_of.get(op)) is not None:
                self._compare(old, op)

    @property
    def is_empty(self) -> bool:
        return not self.updated and self.keeps_wiring

    @property
    def keeps_wiring(self) -> bool:
        """Whether the same ops stand in the same places and use the same values."""
        old_of = self.pairing.old_of
        return not (self.created or self.erased or self.rewired) and not any(
            update & (Update.MOVED | Update.REORDERED) or len(op.operands) != len(old_of[op].operands)
            for op, update in self.updated.items()
        )

    def aspects(self, op: Operation) -> list[str]:
        """What differs about a surviving op of the new module, in a word or two each."""
        update = self.updated.get(op, Update(0)) | (Update.INPUTS if op in self.rewired else Update(0))
        return [word for flag, word in _ASPECTS.items() if flag in update]

    def count_metadata(self) -> None:
        """Take a new `metadata` attribute for a change. It is none of structure, but some XLA passes make no other."""
        for new in self.pairing.new.ops:
            old = self.pairing.old_of[new]
            if ("metadata=" in new.text or "metadata=" in old.text) and _origin(old) != _origin(new):
                self._note(new, Update.SIGNATURE)

    def _note(self, op: Operation, update: Update) -> None:
        self.updated[op] = self.updated.get(op, update) | update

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
            for index, value in enumerate(new.links):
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
            if pairing.are_free(old, new) and list(old.candidates) == list(map(pairing.old_of.get, new.candidates)):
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


def _origin(op: Operation) -> object:
    format = op.module.format
    return "metadata" in op.attributes and (format.scope(op), format.location(op))


def have_same_type(old: Value, new: Value, format: Format) -> bool:
    return old.type == new.type or old.type is None or new.type is None or format.same_type(old.type, new.type)


def find_delta(old: IndexedIR, new: IndexedIR) -> Delta:
    delta = Delta(match(old, new))
    if len(old.ops) == len(new.ops) and not delta.keeps_wiring and any(old.names.values()):
        unnamed = Delta(match(old, new, use_names=False))  # the names may be all that differs
        if unnamed.keeps_wiring and len(unnamed.updated) <= len(delta.updated):
            return unnamed
    return delta
