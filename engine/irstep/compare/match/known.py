"""Pairs two IRs without searching, when a compiler has reported which ops it kept."""

from collections.abc import Iterable

from irstep.compare.indexed_ir import IndexedIR
from irstep.compare.match.pairing import Pairing, buckets
from irstep.ir import Operation


def pair_known(old: IndexedIR, new: IndexedIR, kept: Iterable[tuple[Operation, Operation]]) -> Pairing | None:
    """The pairing of the kept ops, which come outermost first. None if regions or blocks are new or changed."""
    pairing = Pairing(old, new)
    old_of, new_of = pairing.old_of, pairing.new_of
    for was, now in kept:
        if was.name != now.name or was in new_of or now in old_of or was not in old.position:
            continue
        if was.operands or was.regions or old.signatures[was] == new.signatures[now]:
            pairing.pair_ops(was, now)

    def is_exchangeable(op: Operation) -> bool:
        """Constants are merged and moved at will, and an implicit op has no text to be known by."""
        return not op.regions and (not op.text or bool(op.meaning.constant))

    for olds, news in buckets(
        filter(is_exchangeable, pairing.free_old(old.ops)),
        filter(is_exchangeable, pairing.free_new(new.ops)),
        lambda op: (op.block, old.signatures[op]),
        lambda op: (old_of.get(op.block), new.signatures[op]),
    ):
        for was, now in zip(olds, news, strict=False):
            pairing.pair_ops(was, now)
    return pairing if all(_keeps_blocks(pairing, op) for op in new.ops) else None


def _keeps_blocks(pairing: Pairing, now: Operation) -> bool:
    """Whether a new op has the blocks of its partner and, if it is a terminator, is still in its own."""
    old_of = pairing.old_of
    was = old_of.get(now)
    if was is None:
        return not now.regions
    if now.regions and (_outline(was) != _outline(now) or list(was.blocks) != list(map(old_of.get, now.blocks))):
        return False
    return now is pairing.new.top or None not in (was.next, now.next) or old_of.get(now.block) is was.block


def _outline(op: Operation) -> tuple[int, list[list[int]]]:
    return len(op.results), [[len(block.arguments) for block in region.blocks] for region in op.regions]
