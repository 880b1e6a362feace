"""A trace as a tree of groups, passes and steps. Passes that changed nothing are folded together."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from irstep.trace import PassRecord, Trace
from irstep_viewer.window.state.step_runs import FoldedSteps, StepRun

NodeKey: TypeAlias = tuple[str, int, int]

_UNSETTLED = 2


@dataclass(eq=False)
class TreeNode:
    """A pass, a group of passes, or consecutive passes that changed nothing."""

    kind: Literal["group", "unchanged", "pass"]
    name: str
    records: list[PassRecord]
    """Every pass below it, in order."""
    level: int = 0
    children: list[TreeNode] = field(default_factory=list)
    closed_row: _RowRange | None = None
    """Its row while it is closed and unfiltered. That is kept, as each step into another pass lists all rows again."""

    @cached_property
    def key(self) -> NodeKey:
        """A key that identifies the node while the trace grows."""
        return self.kind, self.records[0].index, self.level

    def holds(self, record: PassRecord | None) -> bool:
        return record is not None and self.records[0].index <= record.index <= self.records[-1].index


class TreeRow(NamedTuple):
    """One visible row of the tree."""

    node: TreeNode
    depth: int
    is_open: bool | None
    """Whether the row is expanded; None if it has no children."""
    step: int = 0
    """The step's number, on the line of a step."""
    run: StepRun | None = None
    """The steps that are folded into this row."""

    @property
    def key(self) -> NodeKey:
        return ("run", self.run.steps[0], 0) if self.run else self.node.key


class _RowRange(NamedTuple):
    """Consecutive rows: one that holds others, if any, and then steps and closed runs, whose rows are like `inner`."""

    head: TreeRow | None
    inner: TreeRow
    rows: Sequence[int | StepRun]


class StepTree(Sequence[TreeRow]):
    """The visible rows of the tree. Rows for steps are made on demand, since a pass may have a million."""

    def __init__(
        self,
        nodes: list[TreeNode],
        choices: dict[NodeKey, bool],
        current: PassRecord | None,
        step: int,
        folded: Callable[[PassRecord], FoldedSteps | None],
        step_filter: StepFilter | None = None,
    ) -> None:
        """`choices` holds what the user expanded or collapsed.

        By default groups are expanded, and so are the current pass and the run that holds the current `step`.
        """
        self._ranges: list[_RowRange] = []
        self._starts = [0]
        self._choices, self._step = choices, step
        self._current_steps: FoldedSteps | None = None
        pending = [(node, 0) for node in reversed(nodes)]
        while pending:
            node, depth = pending.pop()
            if step_filter is not None and not any(map(step_filter.shows, node.records)):
                continue
            if node.closed_row and not (step_filter or choices.get(node.key) or node.holds(current)):
                self._ranges.append(node.closed_row)
                self._starts.append(self._starts[-1] + 1)
                continue
            record = node.records[0]
            steps = () if node.kind != "pass" else step_filter.steps(record) if step_filter else record.steps
            by_default = node.kind == "group" or node.holds(current) or step_filter is not None
            is_open = choices.get(node.key, by_default) if steps or node.children else None
            head = TreeRow(node, depth, is_open)
            if is_open and steps and len(steps) == len(record.steps) and (runs := folded(record)):
                self._current_steps = runs if record is current else self._current_steps
                self._add_runs(head, runs)
            else:
                self._add(head, node, depth + 1, steps if is_open else ())
            if is_open:
                pending += [(child, depth + 1) for child in reversed(node.children)]
            elif node.kind != "group" and step_filter is None and node.records[-1].end:
                node.closed_row = self._ranges[-1]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> TreeRow:  # type: ignore[override]
        if not 0 <= index < len(self):
            raise IndexError(index)
        at = bisect_right(self._starts, index) - 1
        head, inner, rows = self._ranges[at]
        within = index - self._starts[at] - (head is not None)
        if head and within < 0:
            return head
        row = rows[within]
        return inner._replace(is_open=False, run=row) if isinstance(row, StepRun) else inner._replace(step=row)

    def closed_groups(self) -> list[TreeNode]:
        heads = (head for head, _, _ in self._ranges if head)
        return [head.node for head in heads if head.is_open is False and head.node.kind == "group"]

    def suits(self, step: int) -> bool:
        """Whether these rows are still right at another step of the current pass, which may expand other runs."""
        runs = self._current_steps
        return runs is None or self._opened_for(runs, step) == self._opened_for(runs, self._step)

    def locate(self, record: PassRecord, step: int) -> int | None:
        """The row of a step of the current pass, or of the innermost visible row that holds it. 0 means the pass."""
        runs, found = self._current_steps, None
        index = runs.row_of.get(step) if runs else None
        for (head, inner, rows), start in zip(self._ranges, self._starts, strict=False):
            if not inner.node.holds(record):
                continue
            found = start if head and not head.run else found
            if runs and index is not None and not (head and head.run):
                at = bisect_left(rows, index, key=lambda row: runs.row_of[_first_step(row)])
                is_there = at < len(rows) and rows[at] is runs.rows[index]
            else:
                at = bisect_left(rows, step, key=_first_step)
                is_there = at < len(rows) and rows[at] == step
            if is_there:
                return start + (head is not None) + at
        return found

    def _add(self, head: TreeRow | None, node: TreeNode, depth: int, rows: Sequence[int | StepRun]) -> None:
        self._ranges.append(_RowRange(head, TreeRow(node, depth, None), rows))
        self._starts.append(self._starts[-1] + (head is not None) + len(rows))

    def _add_runs(self, head: TreeRow, runs: FoldedSteps) -> None:
        chosen = (first for (kind, first, _), is_open in self._choices.items() if is_open and kind == "run")
        opened = {runs.row_of.get(first) for first in chosen} | {self._opened_for(runs, self._step)}
        node, depth, done = head.node, head.depth + 1, 0
        self._add(head, node, depth, ())
        for index in sorted(index for index in opened if index is not None):
            if isinstance(run := runs.rows[index], StepRun):
                self._add(None, node, depth, runs.rows[done:index])
                self._add(TreeRow(node, depth, True, run=run), node, depth + 1, run.steps)
                done = index + 1
        self._add(None, node, depth, runs.rows[done:])

    def _opened_for(self, runs: FoldedSteps, step: int) -> int | None:
        """The run that a step opens. Minor steps lie among the others, so theirs would make the list jump about."""
        index = runs.row_of.get(step)
        run = None if index is None else runs.rows[index]
        opens = isinstance(run, StepRun) and not run.is_minor and ("run", run.steps[0], 0) not in self._choices
        return index if opens else None


def _first_step(row: int | StepRun) -> int:
    return row.steps[0] if isinstance(row, StepRun) else row


class StepFilter:
    """Keeps the passes, groups and rules whose name holds some text."""

    def __init__(self, trace: Trace, text: str) -> None:
        self._trace, self._text = trace, _normalized(text)
        self._steps: dict[int, Sequence[int]] = {}

    def shows(self, record: PassRecord) -> bool:
        return self._names(record) or bool(self.steps(record))

    def steps(self, record: PassRecord) -> Sequence[int]:
        if self._names(record):
            return record.steps
        if record.index not in self._steps:
            rules = [step.rule for step in self._trace.steps[record.steps.start - 1 : record.steps.stop - 1]]
            wanted = {rule for rule in set(rules) if self.fits(rule)}
            self._steps[record.index] = [n for n, rule in zip(record.steps, rules, strict=True) if rule in wanted]
        return self._steps[record.index]

    def fits(self, name: str) -> bool:
        return self._text in _normalized(name)

    def _names(self, record: PassRecord) -> bool:
        return any(map(self.fits, (record.name, record.start.target, *record.start.groups)))


def tree_nodes(trace: Trace, hides_unchanged: bool = False, earlier: Sequence[TreeNode] = ()) -> list[TreeNode]:
    """The outermost nodes. `earlier` is the answer from when the trace was shorter; its nodes are used up."""
    top = TreeNode("group", "", [], children=list(earlier))
    path, first = _reopen(top)
    settled = {group: len(group.children) for group in path}
    for record in trace.passes[first:]:
        if not record.start.listed and record.changed is False:
            continue  # a gap between two dumps in which nothing happened
        if hides_unchanged and changed_nothing(record):
            continue
        names = record.start.groups
        kept = 1
        while kept < len(path) and kept <= len(names) and path[kept].name == names[kept - 1]:
            kept += 1
        del path[kept:]
        for name in names[kept - 1 :]:
            group = TreeNode("group", name, [], len(path))
            path[-1].children.append(group)
            path.append(group)
            settled[group] = 0
        for group in path:
            group.records.append(record)
        path[-1].children.append(TreeNode("pass", record.name, [record], len(path)))
    for group, count in settled.items():
        if count or group is top or not _is_unchanged(group):
            group.children[count:] = _fold(group.children[count:])
    return top.children


def _reopen(top: TreeNode) -> tuple[list[TreeNode], int]:
    """Remove the last nodes, which later passes may change. Returns the groups around them, and their first pass.

    The last node may still end, and then join the one before it. A group stays only if what it keeps has changed
    something, since it is then never folded itself.
    """
    path = [top]
    for group in path:
        path += [last for last in group.children[-1:] if last.kind == "group" and _keeps_a_change(last)]
    children = path[-1].children
    first = children[-_UNSETTLED].records[0].index if len(children) > _UNSETTLED else 0
    del children[-_UNSETTLED:]
    for group in path:
        del group.records[bisect_left(group.records, first, key=lambda record: record.index) :]
    return path, first


def _keeps_a_change(group: TreeNode) -> bool:
    return not all(map(_is_unchanged, group.children[:-_UNSETTLED]))


def _fold(nodes: list[TreeNode]) -> Iterator[TreeNode]:
    for quiet, neighbours in groupby(nodes, key=_is_unchanged):
        members = list(neighbours)
        records = [record for member in members for record in member.records]
        if quiet and len(records) > 1:
            yield TreeNode("unchanged", f"{len(records):,} passes changed nothing", records, members[0].level, members)
        else:
            yield from members


def _is_unchanged(node: TreeNode) -> bool:
    return all(map(changed_nothing, node.records))


def changed_nothing(record: PassRecord) -> bool:
    return record.end is not None and record.changed is False and not record.steps and not record.end.diagnostic


def _normalized(name: str) -> str:
    return name.replace("_", " ").strip().casefold()
