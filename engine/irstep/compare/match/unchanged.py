"""Shortcuts for the parts that a pass left alone: their ops correspond one by one, in text order."""

from collections.abc import Callable, Iterable
from itertools import chain, zip_longest
from typing import Any

from irstep.compare.indexed_ir import Revision, ownerless_key
from irstep.compare.match.pairing import Pairing
from irstep.ir import Operation, Value

_FEWEST_OPS = 256
"""Smaller IRs are matched quickly enough in full."""
_MARGIN = 32
"""So many unchanged ops on each side of a change are left to the matcher, which has more evidence."""


def pair_unchanged_ends(pairing: Pairing) -> dict[Operation, Operation]:
    """Pair the ops around the changes, if those all lie close together. Maps these new ops to the old ones."""
    olds, news = pairing.old.ops, pairing.new.ops
    size, shift = min(len(olds), len(news)), len(olds) - len(news)
    if size < _FEWEST_OPS or 4 * abs(shift) > size:
        return {}
    known = pairing.new.revision
    if known is None or known.earlier is not pairing.old:
        known = Revision(pairing.old, 1, 0, ())
    users = sorted(map(pairing.new.position.__getitem__, known.users))
    forwards = chain((at for at in users if at < known.head), range(known.head, size))
    head = _first_unlike(pairing, forwards, 0, 0) or size
    last_unknown = len(news) - known.tail - 1
    backwards = chain((at for at in users[::-1] if at > last_unknown), range(last_unknown, len(news) - size, -1))
    tail = len(news) - 1 - (_first_unlike(pairing, backwards, shift, head) or len(news) - size)
    # Where the two overlap, as in repeated layers, the text does not tell which of the ops came or went.
    head, tail = min(head, size - tail) - _MARGIN, min(tail, size - head) - _MARGIN
    if 4 * (head + tail) < 3 * size:
        return {}
    ends = slice(1, max(head, 1)), slice(-tail, None) if tail > 0 else slice(0)
    paired = pairing.pair_alike(chain.from_iterable(zip(olds[end], news[end], strict=True) for end in ends))
    same_text = *news[: max(0, min(head, known.head))], *news[len(news) - max(0, min(tail, known.tail)) :]
    pairing.same_text = pairing.unchanged.keys() & same_text
    return paired


def _first_unlike(pairing: Pairing, places: Iterable[int], shift: int, head: int) -> int | None:
    """The first of the places at which the new op is unlike the old one, or has an input from another place.

    An old place is `shift` more than the new one, except among the first `head` ops of the IR.
    """
    old, new = pairing.old, pairing.new
    old_place: Callable[[Any], int | None] = old.position.get
    new_place: Callable[[Any], int | None] = new.position.get

    def is_same_input(before: Value, after: Value) -> bool:
        was, now = old_place(before.maker), new_place(after.maker)
        if was is None or now is None:
            is_literal = after.owner is None and before.kind is after.kind
            return ownerless_key(before) == ownerless_key(after) if is_literal else pairing.old_of.get(after) is before
        return before.kind is after.kind and (was - now == shift or was == now < head)

    olds, news = old.ops, new.ops
    for at in places:
        was, now = olds[at + shift], news[at]
        if old.signatures[was] != new.signatures[now] or old.names[was] != new.names[now]:
            return at
        if len(was.operands) != len(now.operands):
            return at
        for before, after in zip(was.operands, now.operands, strict=True):
            if before.index != after.index:
                return at
            place = new_place(after.owner)
            if (place is None or old_place(before.owner) != place + shift) and not is_same_input(before, after):
                return at
    return None


def pair_unchanged_functions(pairing: Pairing) -> None:
    """Pair all ops of each paired function that is the same on both sides, op for op."""
    for new, old in [pair for pair in pairing.old_of.items() if type(pair[0]) is Operation and pair[0].regions]:
        if new in pairing.new.position and new.meaning.function:
            pairs = _in_lockstep(pairing, old, new)
            paired = pairing.pair_alike(pairs)
            for was, now in pairs if len(paired) < len(pairs) else ():  # those of a block that no branch leads to
                if now not in paired:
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
