"""A shortcut for the functions that a pass left alone: their ops correspond one by one, in text order."""

from itertools import zip_longest
from typing import Any

from irstep.compare.indexed_ir import ownerless_key
from irstep.compare.match.pairing import Pairing
from irstep.ir import Operation


def pair_unchanged_functions(pairing: Pairing) -> None:
    """Pair all ops of each paired function that is the same on both sides, op for op."""
    for new, old in list(pairing.old_of.items()):
        if type(new) is Operation and new.regions and new in pairing.new.position and new.meaning.function:
            for was, now in _in_lockstep(pairing, old, new):
                pairing.pair_ops(was, now)


def _in_lockstep(pairing: Pairing, old: Operation, new: Operation) -> list[tuple[Operation, Operation]]:
    """The corresponding ops of two functions; none if they differ, or if one of them has a partner already."""
    old_signatures, new_signatures, old_of = pairing.old.signatures, pairing.new.signatures, pairing.old_of
    partners: dict[Any, Any] = {}
    pairs = []
    inner_ops = zip_longest(old.walk(), new.walk())
    next(inner_ops)
    for was, now in inner_ops:
        if not (was and now) or was.name != now.name or now in old_of or was in pairing.new_of:
            return []
        if partners.setdefault(now.block, was.block) is not was.block or len(was.operands) != len(now.operands):
            return []
        partners[now] = was
        pairs.append((was, now))
    for was, now in pairs:
        if old_signatures[was] != new_signatures[now]:
            return []
        for before, after in zip(was.operands, now.operands, strict=True):
            if after.owner in partners:
                if partners[after.owner] is not before.owner or before.index != after.index:
                    return []
            elif old_of.get(after) is not before and (after.owner or ownerless_key(before) != ownerless_key(after)):
                return []
    return pairs
