"""A trace as a tree of groups, passes and steps. Passes that changed nothing are folded together."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from irstep.trace import PassRecord, Trace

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


class StepTree(Sequence[TreeRow]):
    """The visible rows of the tree. Rows for steps are made on demand, since a pass may have a million."""

    def __init__(
        self,
        nodes: list[TreeNode],
        choices: dict[NodeKey, bool],
        current: PassRecord | None,
        step_filter: StepFilter | None = None,
    ) -> None:
        """`choices` holds what the user expanded or collapsed. By default, groups and the current pass are expanded."""
        self._heads: list[tuple[TreeRow, Sequence[int]]] = []
        self._starts = [0]
        pending = [(node, 0) for node in reversed(nodes)]
        while pending:
            node, depth = pending.pop()
            if step_filter is not None and not any(map(step_filter.shows, node.records)):
                continue
            record = node.records[0]
            steps = () if node.kind != "pass" else step_filter.steps(record) if step_filter else record.steps
            by_default = node.kind == "group" or node.holds(current) or step_filter is not None
            is_open = choices.get(node.key, by_default) if steps or node.children else None
            self._heads.append((TreeRow(node, depth, is_open), steps if is_open else ()))
            self._starts.append(self._starts[-1] + 1 + (len(steps) if is_open else 0))
            if is_open:
                pending += [(child, depth + 1) for child in reversed(node.children)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> TreeRow:  # type: ignore[override]
        if not 0 <= index < len(self):
            raise IndexError(index)
        head = bisect_right(self._starts, index) - 1
        line, steps = self._heads[head]
        within = index - self._starts[head]
        return TreeRow(line.node, line.depth + 1, None, steps[within - 1]) if within else line

    def closed_groups(self) -> list[TreeNode]:
        return [line.node for line, _ in self._heads if line.is_open is False and line.node.kind == "group"]

    def locate(self, record: PassRecord, step: int) -> int | None:
        """The row of a step, or of the innermost visible node that holds it. Step 0 means the end of the pass."""
        for (line, steps), start in zip(reversed(self._heads), reversed(self._starts[:-1]), strict=True):
            if line.node.holds(record):
                within = bisect_right(steps, step)
                return start + within if within and steps[within - 1] == step else start
        return None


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


def tree_nodes(trace: Trace) -> list[TreeNode]:
    top = TreeNode("group", "", [])
    path = [top]
    groups = [top]
    for record in trace.passes:
        if not record.start.listed and record.changed is False:
            continue  # a gap between two dumps in which nothing happened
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
    return all(r.end and r.end.changed is False and not r.steps and not r.end.diagnostic for r in node.records)


def _normalized(name: str) -> str:
    return name.replace("_", " ").strip().casefold()
