"""A trace as a tree of groups, passes and steps. Passes that changed nothing are folded together."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from irstep.trace import PassRecord, Trace
from irstep_viewer.window.state.step_runs import StepRun

NodeKey: TypeAlias = tuple[str, int, int]


@dataclass(eq=False)
class TreeNode:
    kind: Literal["group", "unchanged", "pass"]
    name: str
    records: list[PassRecord]
    """Every pass below it, in order."""
    level: int = 0
    children: list[TreeNode] = field(default_factory=list)

    @property
    def key(self) -> NodeKey:
        """A key that identifies the node while the trace grows."""
        return self.kind, self.records[0].index, self.level

    def holds(self, record: PassRecord | None) -> bool:
        return record is not None and self.records[0].index <= record.index <= self.records[-1].index


class TreeRow(NamedTuple):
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


class StepTree(Sequence[TreeRow]):
    """The visible rows of the tree. Rows for steps are made on demand, since a pass may have a million."""

    def __init__(
        self,
        nodes: list[TreeNode],
        choices: dict[NodeKey, bool],
        current: PassRecord | None,
        step: int,
        runs_of: Callable[[PassRecord], list[StepRun]],
        step_filter: StepFilter | None = None,
    ) -> None:
        """`choices` holds what the user expanded or collapsed.

        By default groups are expanded, and so are the current pass and the run that holds the current `step`.
        """
        self._heads: list[tuple[TreeRow | None, TreeRow, Sequence[int]]] = []
        """Stretches of rows: a row that holds others, if any; then steps, whose rows are like the second item."""
        self._starts = [0]
        self._open_run: Sequence[int] = ()
        self._closed_runs: set[int] = set()
        pending = [(node, 0) for node in reversed(nodes)]
        while pending:
            node, depth = pending.pop()
            if step_filter is not None and not any(map(step_filter.shows, node.records)):
                continue
            record = node.records[0]
            steps = () if node.kind != "pass" else step_filter.steps(record) if step_filter else record.steps
            by_default = node.kind == "group" or node.holds(current) or step_filter is not None
            is_open = choices.get(node.key, by_default) if steps or node.children else None
            is_folded = is_open and steps and len(steps) == len(record.steps)
            self._add(TreeRow(node, depth, is_open), node, depth + 1, steps if is_open and not is_folded else ())
            if is_folded:
                self._add_runs(runs_of(record), node, depth + 1, choices, step)
            if is_open:
                pending += [(child, depth + 1) for child in reversed(node.children)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> TreeRow:  # type: ignore[override]
        if not 0 <= index < len(self):
            raise IndexError(index)
        at = bisect_right(self._starts, index) - 1
        head, like, steps = self._heads[at]
        within = index - self._starts[at] - (head is not None)
        return head if head and within < 0 else like._replace(step=steps[within])

    def closed_groups(self) -> list[TreeNode]:
        heads = (head for head, _, _ in self._heads if head)
        return [head.node for head in heads if head.is_open is False and head.node.kind == "group"]

    def suits(self, step: int) -> bool:
        """Whether the runs that are expanded by default are the same for another step of the current pass."""
        return _holds(self._open_run, step) if self._open_run else step not in self._closed_runs

    def locate(self, record: PassRecord, step: int) -> int | None:
        """The row of a step, or of the innermost visible row that holds it. Step 0 means the pass itself."""
        found = None
        for (head, like, steps), start in zip(self._heads, self._starts, strict=False):
            if not like.node.holds(record):
                continue
            if _holds(steps, step):
                return start + (head is not None) + bisect_left(steps, step)
            if head and (head.run is None or _holds(head.run.steps, step)):
                found = start
        return found

    def _add(self, head: TreeRow | None, node: TreeNode, depth: int, steps: Sequence[int]) -> None:
        self._heads.append((head, TreeRow(node, depth, None), steps))
        self._starts.append(self._starts[-1] + (head is not None) + len(steps))

    def _add_runs(
        self, runs: list[StepRun], node: TreeNode, depth: int, choices: dict[NodeKey, bool], step: int
    ) -> None:
        for run in runs:
            if not run.title:
                self._add(None, node, depth, run.steps)
                continue
            head = TreeRow(node, depth, None, run=run)
            # The minor steps lie among the others, so opening their row would make the list jump to and fro.
            follows_cursor = head.key not in choices and not (run.is_minor and len(runs) > 1)
            is_open = _holds(run.steps, step) if follows_cursor else choices.get(head.key, False)
            if follows_cursor and is_open:
                self._open_run = run.steps
            elif follows_cursor:
                self._closed_runs.update(run.steps)
            self._add(head._replace(is_open=is_open), node, depth + 1, run.steps if is_open else ())


def _holds(steps: Sequence[int], step: int) -> bool:
    at = bisect_left(steps, step)
    return at < len(steps) and steps[at] == step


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
            wanted = {rule for rule in set(rules) if self._text in _normalized(rule)}
            self._steps[record.index] = [n for n, rule in zip(record.steps, rules, strict=True) if rule in wanted]
        return self._steps[record.index]

    def _names(self, record: PassRecord) -> bool:
        return any(self._text in _normalized(name) for name in (record.name, record.start.target, *record.start.groups))


def tree_nodes(trace: Trace, hides_unchanged: bool = False) -> list[TreeNode]:
    top = TreeNode("group", "", [])
    path = [top]
    groups = [top]
    for record in trace.passes:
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
            groups.append(group)
        for group in path:
            group.records.append(record)
        path[-1].children.append(TreeNode("pass", record.name, [record], len(path)))
    for group in groups:
        if group is top or not _is_unchanged(group):
            group.children = list(_fold(group.children))
    return top.children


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
