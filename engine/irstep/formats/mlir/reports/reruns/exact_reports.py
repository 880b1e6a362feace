"""The reports of a pass whose IR is known after each pattern."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from irstep.formats.mlir.reports.reruns.action_log import Try, cut_short, visits_of
from irstep.formats.mlir.reports.reruns.folds import FOLD, Folds
from irstep.formats.mlir.reports.reruns.formulas import described
from irstep.formats.mlir.reports.reruns.later_ir import LaterIR
from irstep.formats.mlir.reports.reruns.layout import Change, Layout
from irstep.formats.mlir.reports.reruns.mapped_reports import NO_REASON
from irstep.formats.mlir.reports.reruns.names import StableNames
from irstep.formats.mlir.reports.reruns.printed import Printout, is_called, without_locations, written_ops
from irstep.formats.mlir.reports.reruns.results import Iteration, Result, State
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import FailedTry, Report, Rewrite, UnreadableReportsError

_CONSTANTS = (
    "merge constants",
    "Merge constants",
    "Before it tries patterns, MLIR merges equal constants and moves them up.",
)
_REGIONS = "simplify regions", "Simplify regions", ""
_FOLDS = FOLD, "Fold", ""
_WITHOUT_PATTERNS = "The pass does this even if all its patterns are skipped."


def exact_reports(
    result: Result, rewriter: Rewriter, top: Operation, later_ir: LaterIR, names: StableNames
) -> Iterator[Report]:
    """The reports of `canonicalize` on the op `top`. They follow the module from step to step."""
    follower = _Follower(rewriter, top, later_ir, names, result.before)
    iterations = result.iterations or []
    for number, iteration in enumerate(iterations, 1):
        yield from follower.iteration(iteration, [one for one in result.tries if one.iteration == number])
    yield from follower.move_to(result.after, *_CONSTANTS)
    yield from follower.refusals([one for one in result.tries if one.iteration > len(iterations)])


def reports_of_states(
    result: Result, rewriter: Rewriter, top: Operation, later_ir: LaterIR, names: StableNames
) -> Iterator[Report]:
    """The reports of the tries that were skipped one by one. What the pass does without them comes first."""
    first = result.states[0]
    if without_locations(first.text) != without_locations(result.before):
        if first.tries:  # a conversion has been replayed since the first printout
            yield Rewrite("", after=later_ir.whole(first.text), is_reported=False)
        else:
            old, new = Layout(Printout(result.before)), Layout(Printout(first.text))
            after = later_ir.read_all(Change(written_ops(top, old.printout.ops), old, new))
            yield Rewrite("", after=after, is_reported=False, remark=_WITHOUT_PATTERNS)
    follower = _Follower(rewriter, top, later_ir, names, first.text)
    states, done = {state.tries: state for state in result.states[1:]}, first.tries
    visits = visits_of(result.tries[done:])
    starts = [index for index, one in enumerate(result.tries) if index >= done and not one.depth]
    ends = dict(zip((result.tries[index].visit for index in starts), [*starts[1:], len(result.tries)], strict=True))
    for visit, is_cut_short in zip(visits, cut_short(visits), strict=True):
        if visit[0].depth:
            continue
        state = states.get(ends[visit[0].visit])
        yield from follower.refusals(visit[: len(visit) - bool(state or is_cut_short)])
        if state:
            yield from follower.pattern_and_folds(visit[-1], state.text)
        elif is_cut_short:  # it applied, but the pass gets the same result without it
            yield Rewrite(visit[-1].name)


class _Follower:
    def __init__(self, rewriter: Rewriter, top: Operation, later_ir: LaterIR, names: StableNames, text: str) -> None:
        self._names = names
        self._rewriter, self._top, self._later_ir = rewriter, top, later_ir
        self._refused: set[tuple[str, Operation]] = set()
        self._arrive(Layout(Printout(text)))

    def iteration(self, iteration: Iteration, tries: Sequence[Try]) -> Iterator[Report]:
        states = iteration.states
        if not states or not all(0 <= old.tries < new.tries <= len(tries) for old, new in pairwise(states)):
            raise UnreadableReportsError("The tool's log does not fit its output, so any steps are observed.")
        yield from self.move_to(states[0].text, *_CONSTANTS)
        last = states[-1]
        if tries[last.tries :] and self._ends_on_pattern(tries[-1], last, iteration.end):
            states = [*states, State(iteration.end, iteration.end, len(tries))]
        for earlier, state in pairwise(states):
            *failed, applied = tries[earlier.tries : state.tries]
            yield from self.refusals(failed)
            is_second_visit = any(one.location == applied.location and one.visit != applied.visit for one in failed)
            yield from self._pattern(applied, is_second_visit, Printout(earlier.folded), self._change_to(state.text))
        yield from self.refusals(tries[states[-1].tries :])
        if iteration.end != self._now.text:
            end = self._change_to(iteration.end)
            yield from Folds(self._rewriter, self._names, end, Printout(states[-1].folded)).replay()
            yield from self._move(end, *_FOLDS)
        yield from self.move_to(iteration.simplified, *_REGIONS)

    def move_to(self, text: str, rule: str, title: str, note: str) -> Iterator[Report]:
        """A step of the driver's own, if it changed anything."""
        if text != self._now.text:
            yield from self._move(self._change_to(text), rule, title, note)

    def _move(self, change: Change, rule: str, title: str, note: str) -> Iterator[Report]:
        if without_locations(change.later.text) != without_locations(self._now.text):
            after = self._later_ir.read(change)
            yield Rewrite(rule, after=after, title=title, note=note, only_if_changed=True, is_reported=False)
        self._arrive(change.new)

    def _change_to(self, text: str) -> Change:
        return Change(self._ops, self._layout, Layout(Printout(text)))

    def refusals(self, tries: Sequence[Try]) -> Iterator[Report]:
        """Each pattern's first failure on an op."""
        for one in tries:
            roots = self._roots(one)
            if len(roots) == 1 and (key := (one.pattern, self._ops[roots[0]])) not in self._refused:
                self._refused.add(key)
                yield FailedTry(one.name, NO_REASON, [key[1]])

    def pattern_and_folds(self, applied: Try, text: str) -> Iterator[Report]:
        change = self._change_to(text)
        root = self._root(applied, change.later)
        report = Rewrite(applied.name, root, after=self._later_ir.read(change), is_reconstructed=True)
        yield described(report, root) if root else report
        self._arrive(change.new)

    def _root(self, applied: Try, after: Printout) -> Operation | None:
        roots = self._roots(applied)
        if len(roots) > 1:  # ops that one pattern made share a location
            later_index, lines = self._now.indexes_in(after), self._now.ops
            gone = [index for index in roots if later_index.get(index, -1) is None]
            changed = [
                index
                for index in roots
                if (new := later_index.get(index)) and after.ops[new].shape != lines[index].shape
            ]
            roots = gone or changed
        return self._ops[roots[0]] if len(roots) == 1 else None

    def _pattern(self, applied: Try, is_second_visit: bool, folded: Printout, change: Change) -> Iterator[Report]:
        root = self._root(applied, change.later)
        if root:
            change.include(root)
        folds = Folds(self._rewriter, self._names, change, folded, root, is_second_visit)
        yield from folds.replay() if root else ()
        report = Rewrite(applied.name, root, after=self._later_ir.read(change), remark=folds.remark)
        yield described(report, root) if root else report
        self._arrive(change.new)

    def _ends_on_pattern(self, one: Try, last: State, end: str) -> bool:
        """Whether the last try of an iteration succeeded: then the end differs from what folds alone give."""
        folded, ended = Printout(last.folded), Printout(end)
        later_index = folded.indexes_in(ended)
        return any(
            later_index[index] is None or ended.outline(later_index[index] or 0) != folded.outline(index)
            for index, line in enumerate(folded.ops)
            if line.location == one.location and line.operator in ("", one.operator) and index in later_index
        )

    def _roots(self, one: Try) -> list[int]:
        return [index for index in self._at.get(one.location, ()) if is_called(self._ops[index], one.operator)]

    def _arrive(self, layout: Layout) -> None:
        self._layout, self._now = layout, layout.printout
        self._ops = written_ops(self._top, self._now.ops)
        self._at: dict[str, list[int]] = {}
        for index, line in enumerate(self._now.ops):
            self._at.setdefault(line.location, []).append(index)
