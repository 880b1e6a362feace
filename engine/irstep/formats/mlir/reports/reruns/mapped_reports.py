"""Works out which tries of an action log succeeded, from the IR before and after the pass.

Each op of the input has a location of its own, which a pattern passes on to the ops that it makes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from itertools import takewhile

from irstep.formats.mlir.reports.reruns.action_log import Try, cut_short, gave_root_operands, visits_of
from irstep.formats.mlir.reports.reruns.conversions import RerunConversionReplay
from irstep.formats.mlir.reports.reruns.formulas import described_if_kept
from irstep.formats.mlir.reports.reruns.names import StableNames
from irstep.formats.mlir.reports.reruns.nested import separate
from irstep.formats.mlir.reports.reruns.printed import PLACE, Printout, is_called, written_ops
from irstep.formats.mlir.reports.reruns.results import Result
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import FailedTry, Report, Rewrite, UndecidedTry, UnreadableReportsError

NO_REASON = "The pattern was tried here and did not apply. A release build of MLIR does not say why."
_OWN_WORK_FIRST = (
    "This pass rebuilds ops by itself before it tries patterns on their contents, so its steps are observed."
)


def mapped_reports(tries: Sequence[Try], ops: LocatedOps) -> Iterator[Report]:
    """A rewrite for each try that must have succeeded, and a failed try for each that cannot have."""
    visits = visits_of(tries)
    succeeded = _successes(visits, ops)
    yield from _undecided(visits, succeeded, ops)
    owners = ops.owners([visit[0] for visit in visits if visit[0].visit in succeeded])
    rewritten: set[str] = set()
    refused: set[tuple[str, Operation]] = set()
    for visit, is_cut_short in zip(visits, cut_short(visits), strict=True):
        last = visit[-1]
        root = None if last.location in rewritten and not ops.is_kept(last) else ops.original(last)
        failed = visit if last.visit not in succeeded and ops.is_kept(last) and not is_cut_short else visit[:-1]
        for one in failed if root else ():
            if root and (one.pattern, root) not in refused:
                refused.add((one.pattern, root))
                yield FailedTry(one.name, NO_REASON, [root])
        if last.visit in succeeded:
            links = [("made from", place) for place in PLACE.findall(last.location)]
            made = [*owners.get(last.visit, ()), *links]
            if root:
                rewritten.add(last.location)
                report = Rewrite(last.name, root, created=made, erased=ops.lost_inside(root))
                yield described_if_kept(report, root)
            else:  # its root was made by an earlier pattern, and is in neither dump
                yield Rewrite(last.name, created=made, erased=links)


def conversion_reports(
    tries: Sequence[Try], ops: LocatedOps, rewriter: Rewriter, names: StableNames
) -> Iterator[Report]:
    """The reports of a conversion, each of which is replayed with the rewriter.

    A pattern whose root is in neither dump shares the step of the one that made it, unless its own ops are known.
    """
    visits = visits_of(tries)
    succeeded = _successes(visits, ops)
    yield from _undecided(visits, succeeded, ops)
    applied: dict[Operation, list[Try]] = {}
    around: list[Operation | None] = []
    """The root whose step has the try at each depth."""
    for one in (one for one in _not_rolled_back(tries) if one.visit in succeeded):
        del around[one.depth :]
        root, outer = ops.root(one, applied), next(filter(None, reversed(around)), None)
        if outer is None:
            root = root or (ops.at_location(one) if ops.at_location(one) in applied else None)
        elif not (root and root.text and outer in list(root.ancestors())):  # else the pattern has copied its regions
            root = outer
        around.append(root)
        if root:
            applied.setdefault(root, []).append(one)
        else:
            yield Rewrite(one.name)
    kept, made = ops.kept_and_created({root: own[0] for root, own in applied.items()})
    if ops.was_taken_apart(kept, applied):
        raise UnreadableReportsError(_OWN_WORK_FIRST)
    conversion = RerunConversionReplay(kept, made, rewriter, names)
    for op in conversion.changed_beforehand():
        yield Rewrite("change", op, is_inferred=True, note=conversion.replay(op))
    roots = {own[0].visit: root for root, own in applied.items()}
    for visit in (visit for visit in visits if not visit[0].depth or visit[0].visit in roots):
        root = roots.get(visit[0].visit) or ops.original(visit[0])
        # A greedy driver may have changed the op in place, before another pattern replaced it.
        has_failed = visit[0].visit not in succeeded and (not visit[0].iteration or ops.is_untouched(visit[0]))
        failed = visit if has_failed else visit[:-1]
        yield from (FailedTry(one.name, NO_REASON, [root]) for one in failed if root and root.alive)
        if root and visit[0].visit in roots:
            yield from _replay_root(conversion, root, applied[root], ops)


def _replay_root(
    conversion: RerunConversionReplay, root: Operation, applied: Sequence[Try], ops: LocatedOps
) -> Iterator[Report]:
    """The step of a root's pattern, which is the first of `applied`, and those of the patterns nested in it."""
    if not root.alive:
        yield Rewrite(applied[0].name, further_rules=[one.name for one in applied[1:]])
        return
    nested, others = separate(applied[1:], conversion.made_by(root), ops.shape, ops.nested)
    roots = [conversion.make_root(one.applied.text, one.ops, root) for one in nested]
    others += [each for one, made in zip(nested, roots, strict=True) if not made for each in (one.applied, *one.inner)]
    yield Rewrite(applied[0].name, root, further_rules=[one.name for one in others], note=conversion.replay(root))
    for one, made in zip(nested, roots, strict=True):
        yield from _replay_root(conversion, made, [one.applied, *one.inner], ops) if made else ()


def _not_rolled_back(tries: Sequence[Try]) -> list[Try]:
    """The last try of each visit, without the visits inside a try that failed."""
    found: list[Try] = []
    places: dict[int, int] = {}
    for one in tries:
        del found[places.setdefault(one.visit, len(found)) :]
        found.append(one)
    return found


class LocatedOps:
    """The ops of both dumps by location."""

    def __init__(self, result: Result, before: Operation, after: Operation, later: str = "") -> None:
        """`later` is the printout of `after`, if that is not the result of the whole pass."""
        old, new = Printout(result.before).ops, Printout(later or result.after).ops
        self._before, self._after, self.nested = before, after, result.nested
        self.shape: dict[Operation, str] = {}
        self._old = {line.location: op for line, op in zip(old, written_ops(before, old), strict=True)}
        self.location = {op: location for location, op in self._old.items()}
        self._new: dict[str, list[Operation]] = defaultdict(list)
        for line, op in zip(new, written_ops(after, new), strict=True):
            self._new[line.location].append(op)
            self.location[op], self.shape[op] = line.location, line.shape
        self.origins = dict(self.location)
        """Like `location`, but an op with fused locations has that of the root that it came from."""
        self._tried = {one.location for one in result.tries}

    def original(self, one: Try) -> Operation | None:
        """The op of the input that has the location and name of a try's root."""
        op = self._old.get(one.location)
        return op if op and is_called(op, one.operator) else None

    def at_location(self, one: Try) -> Operation | None:
        return self._old.get(one.location)

    def root(self, one: Try, taken: Container[Operation]) -> Operation | None:
        """Like `original`, but not one of the taken ops. An implicit terminator has its parent's location."""
        op = self._old.get(one.location)
        implicit = (
            [block.last for block in op.blocks if block.last and not block.last.text] if op in taken and op else []
        )
        found = (other for other in (op, *implicit) if other and other not in taken)
        return next((other for other in found if is_called(other, one.operator)), None)

    def kept_and_created(
        self, roots: dict[Operation, Try]
    ) -> tuple[dict[Operation, Operation], dict[Operation, list[Operation]]]:
        """The ops of the input that are in the result too, outermost first, and the new ops of each root."""
        owned = self.owners([one for root, one in roots.items() if root.text])
        made = {root: _without_later_folds(root, owned.get(one.visit, [])) for root, one in roots.items()}
        kept = {self._before: self._after}
        # Equal constants lose their locations when they are merged.
        constants = (op for op in self._new.get("unknown", ()) if op.meaning.constant)
        merged = {(op.parent, op.module.format.signature(op)): [op] for op in constants}
        for op in list(self._before.walk())[1:]:
            if op in self.location:
                alike = [new for new in self._new.get(self.location[op], ()) if _has_same_parts(op, new)]
                if op in roots:  # an op of its kind in the body of its replacement is not the root itself
                    alike = [new for new in alike if new.parent is self._after or new.parent not in made[op]]
                if not any(outer in roots for outer in op.ancestors() if outer is not self._before):
                    alike = [new for new in alike if kept.get(op.parent or op) in list(new.ancestors())]
                if not alike and op.meaning.constant and op not in roots:
                    alike = merged.pop((kept.get(op.parent or op), op.module.format.signature(op)), [])
                same = [new for new in alike if op not in roots and _looks_same(op, new)]
                if alike:
                    kept[op] = (same or alike[::-1])[0]
                elif op.parent in roots and op.parent and op not in roots and (op.regions or not op.next):
                    made[op.parent] += self._new.get(self.location[op], ())  # the root's pattern rewrote it too
            elif op.parent and op.block and not op.next:
                parent = op.parent
                new_parents = [kept[parent]] if parent in kept else made.get(parent, [])
                new_parent = next((new for new in reversed(new_parents) if len(new.blocks) == len(parent.blocks)), None)
                last = new_parent.blocks[parent.blocks.index(op.block)].last if new_parent else None
                if last and op in roots:
                    made[op], made[parent] = [last], [new for new in made.get(parent, []) if new is not last]
                elif last and parent in kept and _has_same_parts(op, last):
                    kept[op] = last
        return kept, made

    def was_taken_apart(self, kept: Container[Operation], roots: Collection[Operation]) -> bool:
        """Whether an op around a root gave way to new ops without a pattern, as when the pass outlines its body."""
        around = (list(takewhile(lambda outer: outer not in kept, root.ancestors())) for root in roots)
        unexplained = (gone[-1] for gone in around if gone and not any(outer in roots for outer in gone))
        return any(self._new.get(self.location.get(op, "")) for op in unexplained)

    def is_kept(self, one: Try) -> bool:
        """Whether the root of a try is still there, with its attributes and types."""
        op = self.original(one)
        alike = [new for new in self._new.get(one.location, ()) if is_called(new, one.operator)]
        return any(_looks_same(op, new) for new in alike) if op else bool(alike)

    def has_other_operand_types(self, one: Try) -> bool:
        op = self.original(one)
        types = [[value.type for value in new.operands] for new in self._new.get(one.location, ())]
        return op is not None and [value.type for value in op.operands] not in types

    def is_untouched(self, one: Try) -> bool:
        """Whether the root of a try is kept, and its operands come from where they did."""
        op = self.original(one)
        same = [new for new in self._new.get(one.location, ()) if op and _looks_same(op, new)]
        return any(op and self._sources(op) == self._sources(new) for new in same)

    def _sources(self, op: Operation) -> list[tuple[str | None, str | None]]:
        return [(self.location.get(value.maker) if value.maker else None, value.type) for value in op.operands]

    def has_replacement(self, one: Try) -> bool:
        """Whether an op took over the root's location. A constant does not count, since a fold may have made it."""
        return any(not new.meaning.constant for new in self._new.get(one.location, ()))

    def lost_inside(self, root: Operation) -> list[Operation]:
        """The ops in the root's regions that are gone, though no pattern was tried on them."""
        places = ((op, self.location.get(op)) for op in list(root.walk())[1:])
        return [op for op, place in places if op.parent is root and place not in self._new and place not in self._tried]

    def owners(self, successes: Sequence[Try]) -> dict[int, list[Operation]]:
        """The new ops of each visit. Where locations were fused, the op belongs to the last rewrite among them."""
        latest = {place: one for one in successes for place in PLACE.findall(one.location)}
        owned: dict[int, list[Operation]] = defaultdict(list)
        for location, ops in self._new.items():
            if tries := [latest[place] for place in PLACE.findall(location) if place in latest]:
                last = max(tries, key=lambda one: one.visit)
                owned[last.visit] += ops
                self.origins.update(dict.fromkeys(ops, last.location))
        return owned


def _successes(visits: Sequence[Sequence[Try]], ops: LocatedOps) -> set[int]:
    """The visits whose last try succeeded."""
    last_visit = {(visit[0].location, visit[0].operator): visit[0].visit for visit in visits if not visit[0].depth}
    later_operators: dict[str, set[str]] = defaultdict(set)
    short = list(cut_short(visits))
    has_success = {(visit[0].location, visit[0].operator) for visit, cut in zip(visits, short, strict=True) if cut}
    found = set(gave_root_operands(visits))
    for visit, is_cut_short in zip(reversed(visits), reversed(short), strict=True):
        one = visit[-1]
        key = one.location, one.operator
        if is_cut_short and not one.is_conversion:
            succeeded = not ops.is_untouched(one)
        elif ops.is_kept(one) and not (one.is_conversion and ops.has_other_operand_types(one)):
            succeeded = False
        elif one.is_conversion:  # a conversion visits an op once, and erases no unused ops
            succeeded = one.depth > 0 or last_visit[key] == one.visit
        else:  # otherwise a fold or another op's pattern may have removed the root after its tries failed
            left_ops = ops.has_replacement(one) or bool(later_operators[one.location] - {one.operator})
            succeeded = (
                left_ops and bool(ops.original(one)) and last_visit.get(key) == one.visit and key not in has_success
            )
        later_operators[one.location].add(one.operator)
        found |= {one.visit} if succeeded else set()
    return found


def _undecided(visits: Sequence[Sequence[Try]], succeeded: set[int], ops: LocatedOps) -> Iterator[UndecidedTry]:
    """The last try of each visit outside a conversion that may have applied, though the dumps do not prove it.

    A root that is in neither dump may have gone by that pattern, by a fold, or for lack of uses.
    """
    last_iteration = {visit[0].driver: visit[0].iteration for visit in visits}
    for visit, is_cut_short in zip(visits, cut_short(visits), strict=True):
        one = visit[-1]
        if one.is_conversion or one.visit in succeeded:
            continue
        changes_nothing = one.iteration == 0 or 1 < one.iteration == last_iteration[one.driver]
        if is_cut_short or not (ops.is_kept(one) and (ops.original(one) or changes_nothing)):
            yield UndecidedTry(one.name)


def _without_later_folds(root: Operation, ops: list[Operation]) -> list[Operation]:
    """The ops with a root's location. A later pattern that folds a constant gives its result that location too."""
    return ops[:1] if root.meaning.constant and all(op.results and not op.inputs for op in ops) else ops


def _has_same_parts(old: Operation, new: Operation) -> bool:
    return old.name == new.name and (len(old.results), len(old.regions)) == (len(new.results), len(new.regions))


def _looks_same(old: Operation, new: Operation) -> bool:
    signature = old.module.format.signature
    return len(old.operands) == len(new.operands) and signature(old) == signature(new)
