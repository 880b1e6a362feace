"""Checks that conflicting effects stay in order, and that no write or print vanishes.

Each op has a bit set of the effects that lead to it. A step recomputes the sets of the ops that it touched, and goes
on to their users only while a set differs, which for a sound rewrite ends at the next state or two.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple

from irstep.analysis.checks.accesses import OUTPUT, Accesses, Storage, Storages
from irstep.analysis.checks.fault import Fault, not_checked
from irstep.analysis.checks.paths import find_path
from irstep.analysis.checks.stretch import Touched
from irstep.ir import Module, Operation
from irstep.trace import Step

_MOST_SUSPECTS = 8
_MOST_EFFECTS = 50_000


class _Effect(NamedTuple):
    number: int
    accesses: Accesses
    identity: tuple[str, str | None, Operation | None]
    """What must stay the same for an op of a real run to count as the same op."""


class EffectOrder:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._storages = Storages(module)
        self._effects: dict[Operation, _Effect] = {}
        self._by_number: list[Operation] = []
        self._live = 0
        self._writers: dict[Storage, int] = {}
        self._readers: dict[Storage, int] = {}
        self._leading_to: dict[Operation, int] = {}
        ops = list(module.ops())
        self._refresh(ops)
        self._propagate(ops)

    def check_rewrite(self, step: Step, touched: Touched) -> Iterator[Fault]:
        module = self._module
        forebears = {}
        for old, new in ((module.value(old).op, module.value(new).op) for old, new in step.replaced):
            if old and new and old in touched.erased and new in touched.rebuilt and self._inherit(old, new):
                forebears[new] = old
        gone = self._retire(touched.erased)
        # An effect that moves to another graph starts afresh there.
        self._retire(op for op in touched.moved if op in self._effects and self._effects[op].identity != _identity(op))
        changed, new_effects = self._refresh(touched.ops)
        gone |= {op: accesses for op, accesses in changed.items() if not accesses.through_call}
        yield from self._vanished(gone, new_effects)
        yield from self._lost_orders(self._propagate(touched.ops), forebears)

    def check_observed(self) -> Iterator[Fault]:
        """A real pass may have changed any op, and only ops that kept their names are surely the same ones."""
        self._storages = Storages(self._module)
        known = len(self._effects)
        renewed = [op for op, effect in self._effects.items() if not op.alive or effect.identity != _identity(op)]
        gone = self._retire(renewed)
        ops = list(self._module.ops())
        changed, new_effects = self._refresh(ops, renew=True)
        yield from self._lost_orders(self._propagate(ops), {})
        unfollowed = len(gone) + len(changed)
        if new_effects and unfollowed:
            yield not_checked(f"the pass renews {unfollowed} of {known} ops with effects, so their order is unknown")
        plain = {op: accesses for op, accesses in gone.items() if not op.alive and not accesses.through_call}
        yield from self._vanished(plain, new_effects, named_only=True)

    def _inherit(self, old: Operation, new: Operation) -> bool:
        """An op that is rebuilt with the same effects is held to the same order."""
        effect = self._effects.get(old)
        if effect is None or new in self._effects or effect.accesses != self._storages.accesses(new):
            return False
        self._effects[new] = self._effects.pop(old)._replace(identity=_identity(new))
        self._by_number[effect.number] = new
        self._leading_to[new] = self._leading_to.get(old, 0)
        return True

    def _retire(self, ops: Iterable[Operation]) -> dict[Operation, Accesses]:
        gone = {}
        for op in ops:
            self._leading_to.pop(op, None)
            if effect := self._effects.pop(op, None):
                self._mark(effect)
                gone[op] = effect.accesses
        return gone

    def _refresh(self, ops: list[Operation], renew: bool = False) -> tuple[dict[Operation, Accesses], list[Accesses]]:
        """Note what the ops access now. Gives the old accesses of those that changed, and all the new ones."""
        changed, added = {}, []
        for op in ops:
            accesses, known = self._storages.accesses(op), self._effects.get(op)
            if accesses == (known and known.accesses):
                continue
            if known:
                changed[op] = known.accesses
                self._mark(self._effects.pop(op))
            if accesses and len(self._effects) < _MOST_EFFECTS:
                number = known.number if known and not renew else len(self._by_number)
                self._by_number[number : number + 1] = [op]
                self._effects[op] = _Effect(number, accesses, _identity(op))
                self._mark(self._effects[op])
                added.append(accesses)
        return changed, added

    def _mark(self, effect: _Effect) -> None:
        """Put the effect into the masks, or take it out again."""
        bit = 1 << effect.number
        self._live ^= bit
        for masks, storages in ((self._writers, effect.accesses.writes), (self._readers, effect.accesses.reads)):
            for storage in storages:
                masks[storage] = masks.get(storage, 0) ^ bit

    def _propagate(self, ops: Iterable[Operation]) -> list[tuple[Operation, int]]:
        """Bring the sets up to date. Gives effects with the conflicting ones that no longer lead to them."""
        leading_to, effects = self._leading_to, self._effects
        queued = set(ops)
        pending = [(op.position(), op.id, op) for op in queued]
        heapify(pending)
        suspects = []
        while pending:
            position, _, op = heappop(pending)
            effect = effects.get(op)
            now = 1 << effect.number if effect else 0
            for value in op.inputs:
                producer = value.op
                if producer is not None and producer.block is op.block and (more := leading_to.get(producer)):
                    now = _union(now, more)
            was = leading_to.get(op, 0)
            if now == was:
                continue
            leading_to[op] = now
            if effect and (lost := was & ~now & self._live) and (lost := lost & self._conflicts(effect.accesses)):
                suspects.append((op, lost))
            if (now ^ was) & self._live:
                for user in {user for result in op.results for user, _ in result.use_set} - queued:
                    if user.block is op.block and user.position() > position:
                        queued.add(user)
                        heappush(pending, (user.position(), user.id, user))
        return suspects

    def _conflicts(self, accesses: Accesses) -> int:
        mask = 0
        for storage in accesses.writes:
            mask |= self._writers.get(storage, 0) | self._readers.get(storage, 0)
        for storage in accesses.reads:
            mask |= self._writers.get(storage, 0)
        return mask

    def _lost_orders(
        self, suspects: list[tuple[Operation, int]], forebears: dict[Operation, Operation]
    ) -> Iterator[Fault]:
        if len(self._effects) >= _MOST_EFFECTS:
            yield not_checked(f"only the first {_MOST_EFFECTS:,} ops with effects are followed")
        for later, lost in islice(suspects, _MOST_SUSPECTS):
            while lost and find_path(self._by_number[lost.bit_length() - 1], later):  # joined by a free variable
                lost ^= 1 << lost.bit_length() - 1
            if lost:
                earlier = self._by_number[lost.bit_length() - 1]
                yield Fault(
                    "effect order",
                    self._describe(earlier, later),
                    {"later": later, "earlier": earlier},
                    lambda ends=(earlier, later): not find_path(*ends),  # type: ignore[misc]
                    lost_path=partial(find_path, forebears.get(earlier, earlier), forebears.get(later, later)),
                )

    def _describe(self, earlier: Operation, later: Operation) -> str:
        first, second = self._effects[earlier].accesses, self._effects[later].accesses
        shared = first.writes & (second.reads | second.writes) | first.reads & second.writes
        storage = min(shared, key=lambda storage: storage.name)
        return (
            f"{{earlier}}, which {first.verb(storage)}, no longer comes before {{later}}, which {second.verb(storage)}"
        )

    def _vanished(
        self, gone: dict[Operation, Accesses], added: list[Accesses], named_only: bool = False
    ) -> Iterator[Fault]:
        """Ops of a graph that died are no finding: the call that was lost is, if there was one."""
        rewritten = {storage for accesses in added for storage in accesses.writes}
        for op, accesses in gone.items():
            lost = [storage for storage in accesses.writes - rewritten if storage.is_global or not named_only]
            if lost and op.parent is not None and op.parent.alive:
                verb = accesses.verb(OUTPUT if OUTPUT in lost else min(lost, key=lambda storage: storage.name))
                sentence = f"{{op}} no longer {verb}" if op.alive else f"{{op}}, which {verb}, has vanished"
                yield Fault(
                    "lost effect", sentence, {"op": op}, partial(_is_erased, op), lost_path=partial(_kept_by, op)
                )


def _identity(op: Operation) -> tuple[str, str | None, Operation | None]:
    return op.name, op.module.format.stable_name(op), op.parent


def _union(first: int, second: int) -> int:
    """Ops with equal sets share one number, which keeps memory down."""
    both = first | second
    return second if both == second else first if both == first else both


def _is_erased(op: Operation) -> bool:
    return not op.alive


def _kept_by(op: Operation) -> list[Operation]:
    """The path to its graph's result, which kept the op alive."""
    return find_path(op, op.block.last) if op.block and op.block.last else []
