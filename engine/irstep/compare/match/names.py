"""Pairs ops by their stable names, as far as the edges confirm those names.

Within one compilation a name stays with its op. Another compilation numbers its ops anew, and gives the same names to
other ops.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import compress

from irstep.compare.indexed_ir import IndexedIR
from irstep.compare.match.pairing import Pairing, buckets, unique_pairs
from irstep.ir import Operation

_MANY_CONTRADICTIONS = 64

Key = Callable[[IndexedIR, Operation], Hashable]
"""Gives what two ops must share to be paired; None for an op that is to be left out."""


class NameEvidence:
    """The ops that share a name, and whether the names can be trusted. A new instance trusts none."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self.contradicted: set[Operation] = set()
        """Old ops that are connected differently from the new op of their name."""
        self.are_usable = False
        """False if the names are ignored, or so many are contradicted that they come from two compilations."""
        self.are_reliable = False
        """Whether most names occur on both sides, so that a different name suggests a different op."""

    def pair_by_name(self, unchanged: dict[Operation, Operation]) -> None:
        """Pair by name. `unchanged` maps the new ops that are paired already, which have their partners' names."""
        pairing = self._pairing
        found = self._pairs_by_name(skips_paired=bool(unchanged))
        named = found | self._named_uniquely(unchanged)
        self._find_contradictions(found, named)
        self.are_usable = len(self.contradicted) < max(_MANY_CONTRADICTIONS, len(named) // 8)
        if self.are_usable:
            size = min(pairing.old.size, pairing.new.size)
            self.are_reliable = 2 * len(named) > size > 4 * len(self.contradicted)
            for new in sorted(found, key=pairing.new.position.__getitem__):
                if found[new] not in self.contradicted:
                    pairing.pair_ops(found[new], new)

    def tell_apart(self, old: Operation, new: Operation) -> bool:
        """Whether reliable names say that these are two ops."""
        if not self.are_reliable or new.regions or old in self.contradicted:
            return False
        names = self._pairing.old.names[old], self._pairing.new.names[new]
        return None not in names and names[0] != names[1]

    def _named_uniquely(self, pairs: dict[Operation, Operation]) -> dict[Operation, Operation]:
        """Those of the pairs whose name no other of them has in the same function."""
        side = self._pairing.new
        names = list(map(side.names.__getitem__, pairs))
        named = dict(compress(pairs.items(), names))
        if len(set(filter(None, names))) == len(named):
            return named
        keys = [name_in_function(side, op) for op in named]
        counts = Counter(keys)
        return {new: named[new] for new, key in zip(named, keys, strict=True) if counts[key] == 1}

    def _pairs_by_name(self, skips_paired: bool) -> dict[Operation, Operation]:
        """Maps new ops to old ones: first within each function, then those that moved to another."""
        old, new = self._pairing.old, self._pairing.new
        olds, news = old.ops[1:], new.ops[1:]
        if skips_paired:
            olds, news = self._pairing.free_old(olds), self._pairing.free_new(news)
        old.names.fill(olds)
        new.names.fill(news)
        olds, news = list(filter(old.names.__getitem__, olds)), list(filter(new.names.__getitem__, news))
        named = self._unique(name_in_function, olds, news)
        taken = set(named.values())
        news = [op for op in news if op not in named]
        wanted = set(map(new.names.__getitem__, news))
        olds = [op for op in olds if op not in taken and old.names[op] in wanted]
        return named | self._unique(name_and_signature, olds, news)

    def _unique(self, key: Key, olds: Sequence[Operation], news: Sequence[Operation]) -> dict[Operation, Operation]:
        keys = partial(key, self._pairing.old), partial(key, self._pairing.new)
        return {new: old for old, new in unique_pairs(buckets(olds, news, *keys))}

    def _find_contradictions(self, doubted: dict[Operation, Operation], named: dict[Operation, Operation]) -> None:
        """Find the ops that use another surviving op than before.

        One that leaves its former input unused has bypassed it, which says nothing against the names.
        """
        taken = dict(zip(named.values(), named, strict=True))
        for new, old in doubted.items():
            olds, news = (old.inputs, new.inputs) if new.links else (old.operands, new.operands)
            if len(olds) == len(news):
                for was, now in zip(olds, news, strict=True):
                    source = was.owner
                    partner = named.get(now.owner)  # type: ignore[arg-type]
                    if partner is not source and partner and isinstance(source, Operation) and source in taken:
                        self.contradicted.update((old, partner, source) if taken[source].is_used else ())


def name_in_function(side: IndexedIR, op: Operation) -> Hashable:
    name = side.names[op]
    return (name, op.name, side.names[op.block.region.owner]) if name else None  # type: ignore[index, union-attr]


def name_and_signature(side: IndexedIR, op: Operation) -> Hashable:
    name = side.names[op]
    return (name, side.signatures[op]) if name else None
