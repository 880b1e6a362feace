"""Finds the ops that a compiler's reports refer to, in the IRs before and after them."""

from collections import defaultdict
from collections.abc import Container, Hashable, Sequence
from functools import cached_property

from irstep.compare.apply.reported import Claim
from irstep.compare.delta import Delta
from irstep.compare.indexed_ir import IndexedIR
from irstep.ir import Operation
from irstep.ir.reports import PassReports, Reference, Rewrite


class OpFinder:
    """Looks up references in one IR. It must not have changed by the first look-up of a key."""

    def __init__(self, reports: PassReports, side: IndexedIR) -> None:
        self._reports, self._side = reports, side

    def all(self, reference: Reference | None) -> Sequence[Operation]:
        if isinstance(reference, Operation):
            return [reference] if reference.module is self._side.module else []
        return [] if reference is None else self.by_key.get(reference, [])

    def one(self, reference: Reference | None, preferred: Container[Operation] = ()) -> Operation | None:
        """The only op that fits, or else the only one among the preferred ops."""
        found = self.all(reference)
        if len(found) > 1:
            found = list(filter(preferred.__contains__, found))
        return found[0] if len(found) == 1 else None

    @cached_property
    def by_key(self) -> dict[Hashable, list[Operation]]:
        found: dict[Hashable, list[Operation]] = defaultdict(list)
        for op in self._side.ops:
            for key in dict.fromkeys(self._reports.keys(op)) if op.block or op.line else ():
                found[key].append(op)
        return found


class ReferenceResolver:
    """Looks up references on both sides of a delta. Make it before the old module changes."""

    def __init__(self, reports: PassReports, delta: Delta) -> None:
        self._pairing = pairing = delta.pairing
        self._old, self._new = OpFinder(reports, pairing.old), OpFinder(reports, pairing.new)
        self._old.by_key  # noqa: B018 (the keys are those of the ops as they are now)
        self._created = set(delta.created)
        self._changing = {*delta.erased, *(pairing.old_of[op] for op in delta.changed)}

    def old(self, reference: Reference | None) -> Operation | None:
        """The op of the old module, which may be one that a step has made by now."""
        if self._old.all(reference):
            return self._old.one(reference, self._changing)
        op: Operation | None = self._pairing.old_of.get(self._new.one(reference, self._created))
        return op

    def claims(self, rewrites: Sequence[Rewrite]) -> list[Claim]:
        """A claim for each rewrite.

        Two are linked if one makes an op that the other changes, and the old module lacks it.
        """
        claims = [self._claim(rewrite) for rewrite in rewrites]
        makers: dict[Reference, Claim] = {}
        replaced: dict[Reference, list[Claim]] = defaultdict(list)
        for rewrite, claim in zip(rewrites, claims, strict=True):
            for reference in (rewrite.root, *rewrite.erased, *rewrite.changed):
                if reference in makers and not self._old.all(reference):
                    makers[reference].linked.append(claim)
                    claim.linked.append(makers[reference])
            chain = [*replaced.pop(rewrite.root, ()), claim] if rewrite.replacement is not None else []
            for earlier in chain:
                earlier.replacement = claim.replacement
            replaced[rewrite.replacement] += chain
            makers.update((made, claim) for made in (*rewrite.created, rewrite.replacement) if made is not None)
        return claims

    def _claim(self, rewrite: Rewrite) -> Claim:
        old = list(filter(None, map(self.old, (*rewrite.erased, *rewrite.changed))))
        new = [op for made in rewrite.created for op in self._new.all(made) if op in self._created]
        replacement = self._new.one(rewrite.replacement, self._created)
        return Claim(
            self.old(rewrite.root), old, new, replacement or self._pairing.new_of.get(self.old(rewrite.replacement))
        )
