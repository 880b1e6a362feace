"""Says where ops and blocks go while a conversion is under way, from the places that they have in its result."""

import re
from collections.abc import Callable, Iterable, Sequence

from irstep.compare.apply.copier import Copier
from irstep.compare.match.pairing import Pairing
from irstep.compare.order import longest_increasing
from irstep.formats.mlir.reports.reruns.printed import operator_in
from irstep.formats.mlir.text.lexing import indent_of
from irstep.ir import Block, Operation, Region, Rewriter


class ConversionOrder:
    """Keeps the module's ops in the order of the result. An op that is yet to be converted has its replacement's place.

    A block of the result comes into being when a branch first leads to it. Until then its ops are in the block before.
    """

    def __init__(self, pairing: Pairing, rewriter: Rewriter, became: Callable[[Operation], Sequence[Operation]]):
        """`became` gives the ops of the result that an op of the module turns into."""
        self._old_of, self._rewriter = pairing.old_of, rewriter
        self._copier = Copier(pairing, rewriter.module)
        self.rank = {op: rank for rank, op in enumerate(pairing.new.top.walk())}
        self.target: dict[Operation, Operation] = {}
        """For an op of the module, the op of the result whose place it has."""
        self.present: set[Block] = set()
        """The blocks of the result that the module has by now."""
        self._last_placed: dict[Block, Operation] = {}
        for op in pairing.old.top.walk():
            for block in op.blocks:
                self._find_targets(list(block), became)

    def start_regions(self, new: Operation) -> None:
        """Leave only the entry blocks in the copy of an op."""
        for region in new.regions:
            self._rewriter.set_list(self._old_of[region], "blocks", self._copier.blocks(region.blocks[:1]))
            self.present.update(region.blocks[:1])

    def add_blocks(self, blocks: Iterable[Block]) -> list[Block]:
        """Split blocks of the result off those that hold their ops so far. Returns the ones that are new."""
        added = [one for one in dict.fromkeys(blocks) if one not in self.present and one.region in self._old_of]
        lists: dict[Region, list[Block]] = {}
        for block in sorted(added, key=lambda block: self.rank[block.first] if block.first else 0, reverse=True):
            holder, (copy,) = self._holder(block), self._copier.blocks([block])
            region = self._old_of[block.region]
            blocks = lists.setdefault(region, list(region.blocks))
            blocks.insert(blocks.index(holder) + 1 if holder in blocks else len(blocks), copy)
        for region, blocks in lists.items():
            self._rewriter.set_list(region, "blocks", blocks)
        for block in sorted(added, key=lambda block: self.rank[block.first] if block.first else 0, reverse=True):
            holder = self._holder(block)
            for op in self._ops_from(holder, self.rank[block.first]) if holder and block.first else ():
                self._rewriter.move(op, self._old_of[block])
        self.present.update(added)
        return added

    def block_for(self, new: Operation | None) -> Block | None:
        """The block of the module that has the place of an op of the result."""
        while new is not None and new.block is not None and new in self.rank:
            if holder := self._holder(new.block):
                return holder
            new = new.parent
        return None

    def place(self, op: Operation, root: Operation | None) -> Operation | Block | None:
        """Where to insert or move an op that has a target. `root` is about to go."""
        block = self.block_for(self.target.get(op))
        if block is None:
            return None
        rank, hint = self.rank[self.target[op]], self._last_placed.get(block)
        self._last_placed[block] = op
        nearby = next((one for one in (hint, root) if one and one.alive and one.block is block), block.last)
        while nearby and self._rank_of(nearby, default=rank + 1) > rank:
            nearby = nearby.previous
        following = nearby if nearby is root and root else nearby.next if nearby else block.first
        while following and self._rank_of(following, default=-1) < rank + (following is not root):
            following = following.next
        last = block.last
        ends_block = last and last is not root and last.meaning.terminator and not op.meaning.terminator
        return following or (last if last and ends_block else block)

    def respell(self, op: Operation) -> None:
        """Indent an op that has moved, and spell out its dialect, which its new parent may not imply."""
        old, new = indent_of(op.text), indent_of(self.target.get(op, op).text)
        parts: list[Operation | Region | Block] = []
        for inner in op.walk() if old != new else ():
            parts += inner, *inner.regions, *inner.blocks
        indented = re.compile(rf"^(?:{old}|{old[2:]}(?=\^))", re.M)
        texts = [(part, indented.sub(lambda found: new[len(old) - len(found[0]) :], part.text)) for part in parts]
        self._rewriter.set_field("text", texts if op.text and new else [])
        if op.name.endswith(f".{(bare := operator_in(op.text))}"):
            self._rewriter.set_field(
                "text", [(op, re.sub(rf"(?<![\w%.]){re.escape(bare)}\b", op.name, op.text, count=1))]
            )

    def _holder(self, block: Block) -> Block | None:
        """The module's block with the ops of a block of the result: its own, or the nearest one before it."""
        if block not in self.present and block.region and block.region in self._old_of:
            earlier = block.region.blocks[: block.region.blocks.index(block)]
            block = next((one for one in reversed(earlier) if one in self.present), block)
        return self._old_of[block] if block in self.present else None

    def _ops_from(self, block: Block, rank: int) -> list[Operation]:
        """The ops at the end of a block whose place is at that rank or later."""
        ops, op = [], block.last
        while op and self._rank_of(op, default=rank) >= rank:
            ops.append(op)
            op = op.previous
        while ops and ops[-1] not in self.target:  # a cast stays with the value that it converts
            ops.pop()
        return ops[::-1]

    def _rank_of(self, op: Operation, default: int) -> int:
        return self.rank[self.target[op]] if op in self.target else default

    def _find_targets(self, ops: Sequence[Operation], became: Callable[[Operation], Sequence[Operation]]) -> None:
        """Find each op's place in the result.

        An op that leaves nothing in its place goes with the next one, or else with the one before.
        """
        found = {}
        for op in ops:
            if news := became(op):
                among = set(news)
                outermost = sorted((new for new in news if new.parent not in among), key=self.rank.__getitem__)
                found[op] = outermost[0 if op.regions else -1]
        in_order = longest_increasing(list(found), {op: self.rank[new] for op, new in found.items()})
        target = next((found[op] for op in reversed(ops) if op in in_order), None)
        for op in reversed(ops) if target else ():
            self.target[op] = target = found[op] if op in in_order or target is None else target
