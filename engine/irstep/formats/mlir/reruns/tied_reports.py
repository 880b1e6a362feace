"""Works out which tries of an action log succeeded, from the IR before and after the pass.

Each op of the input has a location of its own, which a pattern passes on to the ops that it makes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from irstep.formats.mlir.reruns.action_log import Try, cut_short, visits_of
from irstep.formats.mlir.reruns.formulas import described_if_kept
from irstep.formats.mlir.reruns.later_ir import LaterIR
from irstep.formats.mlir.reruns.printed import PLACE, Printout, is_called, written_ops
from irstep.formats.mlir.reruns.results import Result, State
from irstep.ir import Operation
from irstep.ir.reports import FailedTry, Report, Rewrite

NO_REASON = "The pattern was tried here and did not apply. A release build of MLIR does not say why."


def tied_reports(result: Result, ops: LocatedOps) -> Iterator[Report]:
    """A rewrite for each try that must have succeeded, and a failed try for each that cannot have."""
    visits = visits_of(result.tries)
    succeeded = _successes(visits, ops).union(result.applied)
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
                yield report if last.is_conversion else described_if_kept(report, root)
            else:  # its root was made by an earlier pattern, and is in neither dump
                yield Rewrite(last.name, created=made, erased=links)


def stepwise_reports(result: Result, ops: LocatedOps, later_ir: LaterIR) -> Iterator[Report]:
    """The reports of a conversion whose IR is known between its roots. They follow the module from step to step."""
    succeeded = _successes(visits_of(result.tries), ops)
    done, waiting, now = 0, [], Printout(result.before)
    # Some tools print an invalid IR in generic form only. Next to a custom dump, every op would then look changed.
    states = [state for state in result.conversion if _is_generic(state.text) == _is_generic(result.after)]
    for state in (*states, State(result.after, tries=len(result.tries))):
        for visit in visits_of(result.tries[done : state.tries]):
            root, has_applied = ops.original(visit[0]), visit[0].visit in succeeded
            failed = visit[: len(visit) - has_applied] if root and root.alive and not visit[0].depth else []
            yield from (FailedTry(one.name, NO_REASON, [root]) for one in failed)
            waiting += [(visit[-1].name, root)] * has_applied
        done = state.tries
        if waiting:
            (name, root), *others = waiting
            further, waiting = [name for name, _ in others], []
            root = root if root and root.alive else None
            is_last = state.text is result.after
            earlier, now = now, Printout(state.text)
            after = later_ir.read(earlier, now)
            yield Rewrite(name, root, after=after, further_rules=further, is_reconstructed=not is_last)


def _is_generic(printout: str) -> bool:
    return printout.lstrip().startswith('"')


class LocatedOps:
    """The ops of both dumps by location."""

    def __init__(self, result: Result, before: Operation, after: Operation) -> None:
        old, new = Printout(result.before).ops, Printout(result.after).ops
        self._old = {line.location: op for line, op in zip(old, written_ops(before, old), strict=True)}
        self.location = {op: location for location, op in self._old.items()}
        self._new: dict[str, list[Operation]] = defaultdict(list)
        for line, op in zip(new, written_ops(after, new), strict=True):
            self._new[line.location].append(op)
            self.location[op] = line.location
        self.origins = dict(self.location)
        """Like `location`, but an op with fused locations has that of the root that it came from."""
        self._tried = {one.location for one in result.tries}

    def original(self, one: Try) -> Operation | None:
        """The op of the input that has the location and name of a try's root."""
        op = self._old.get(one.location)
        return op if op and is_called(op, one.operator) else None

    def is_kept(self, one: Try) -> bool:
        """Whether the root of a try is still there, with its attributes and types."""
        op = self.original(one)
        alike = [new for new in self._new.get(one.location, ()) if is_called(new, one.operator)]
        return any(_looks_same(op, new) for new in alike) if op else bool(alike)

    def is_untouched(self, one: Try) -> bool:
        """Whether the root of a try is kept, and its operands come from where they did."""
        op = self.original(one)
        same = [new for new in self._new.get(one.location, ()) if op and _looks_same(op, new)]
        return any(op and self._sources(op) == self._sources(new) for new in same)

    def _sources(self, op: Operation) -> list[tuple[str | None, str | None]]:
        return [(self.location.get(value.maker) if value.maker else None, value.type) for value in op.operands]

    def has_heirs(self, one: Try) -> bool:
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
    last_visit = {(visit[0].location, visit[0].operator): visit[0].visit for visit in visits}
    later_operators: dict[str, set[str]] = defaultdict(set)
    short = list(cut_short(visits))
    has_success = {(visit[0].location, visit[0].operator) for visit, cut in zip(visits, short, strict=True) if cut}
    found = set()
    for visit, is_cut_short in zip(reversed(visits), reversed(short), strict=True):
        one = visit[-1]
        key = one.location, one.operator
        if is_cut_short and not one.is_conversion:
            succeeded = not ops.is_untouched(one)
        elif ops.is_kept(one):
            succeeded = False
        elif one.is_conversion:  # a conversion visits an op once, and erases no unused ops
            succeeded = one.depth > 0 or last_visit[key] == one.visit
        else:  # otherwise a fold or another op's pattern may have removed the root after its tries failed
            left_ops = ops.has_heirs(one) or bool(later_operators[one.location] - {one.operator})
            succeeded = left_ops and bool(ops.original(one)) and last_visit[key] == one.visit and key not in has_success
        later_operators[one.location].add(one.operator)
        found |= {one.visit} if succeeded else set()
    return found


def _looks_same(old: Operation, new: Operation) -> bool:
    signature = old.module.format.signature
    return len(old.operands) == len(new.operands) and signature(old) == signature(new)
