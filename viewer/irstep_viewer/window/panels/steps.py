"""The Steps panel: the run's passes and their steps, with counts, breakpoints and a filter."""

from bisect import bisect_left
from collections.abc import Hashable
from functools import cache, partial
from operator import itemgetter

from msgspec.structs import replace
from PySide6.QtWidgets import QLineEdit, QToolButton

from irstep.ir.dumps import DumpedPass, Series
from irstep.textutil import counted
from irstep.trace import ORIGINS, PassRecord
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.panels.op_chart import OpChart
from irstep_viewer.window.state.actions import skip_rewrite, switch_off_rule
from irstep_viewer.window.state.breakpoints import Breakpoint, breakpoint_menu_item
from irstep_viewer.window.state.captions import origin_label, outcome
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.state.step_runs import FoldedSteps, StepRun, fold_steps, subject_of, title_of
from irstep_viewer.window.state.step_tree import (
    NodeKey,
    StepFilter,
    StepTree,
    TreeNode,
    TreeRow,
    changed_nothing,
    tree_nodes,
)
from irstep_viewer.window.widgets.controls import chooser, column
from irstep_viewer.window.widgets.controls import row as side_by_side
from irstep_viewer.window.widgets.row import MenuItem, Row, Tone
from irstep_viewer.window.widgets.row_list import RowList, Rows

_MOST_TOTALLED = 5_000
_KEPT_ROWS = 1_000
_PROVENANCE_SIGNS: dict[str, tuple[str, Tone]] = {
    **{origin.label: ("✓", "accent") for origin in ORIGINS.values() if origin.label and origin.has_rule},
    "approximate": ("≈", "matched"),
    "unknown": ("?", "matched"),
}


class StepsPanel(Panel):
    """The tree of passes and steps. Its first row is the input, and its last the result."""

    topics = Topic.TRACE | Topic.CURSOR | Topic.BREAKPOINTS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList("Steps")
        self.series = chooser("The run's series: its modules and backend graphs")
        self.series.textActivated.connect(self._open_series)
        self.filter = QLineEdit(placeholderText="Filter passes and rules", clearButtonEnabled=True)
        self.filter.textChanged.connect(self._list_anew)
        self._chart = OpChart(session)
        self.changed_only = QToolButton()
        self.changed_only.setText("Changed")
        self.changed_only.setCheckable(True)
        self.changed_only.setToolTip("Hide the passes that changed nothing")
        self.changed_only.toggled.connect(self._list_anew)
        top = column(
            self.series, side_by_side((self.filter, 1), self.changed_only, spacing=6), spacing=6, margins=(8, 8, 8, 6)
        )
        self.setLayout(column(top, self._chart, self.list))
        self.setFocusProxy(self.list)
        self._nodes: list[TreeNode] = []
        self._expanded: dict[NodeKey, bool] = {}
        self._tree = StepTree([], {}, None, 0, self._folded)
        self._runs: dict[PassRecord, FoldedSteps] = {}
        self._run_totals: dict[tuple[int, int], tuple[int, int]] = {}
        self._rows: dict[Hashable, Row] = {}
        """The rows that were made since the trace or the breakpoints changed."""
        self._step_filter: StepFilter | None = None
        self._current: PassRecord | None = None
        self._failed: set[int] = set()
        self._dumped: list[tuple[int, DumpedPass]] = []
        """The passes of a real run that the filter lets through, each with its index."""
        self.waiting: list[tuple[int, DumpedPass]] = []
        """Those that are not compared yet."""
        self._earlier: list[tuple[int, DumpedPass]] = []
        """While one pass is shown by itself, the passes before it."""

    def refresh(self, changed: Topic) -> None:
        run = self.model.run
        assert run is not None
        if Topic.RUN in changed:
            self._expanded.clear()
            self.forget()
            self.series.clear()
            self.series.addItems(run.plan.all_series)
            self.series.setCurrentText(run.plan.series)
            self.series.setVisible(len(run.plan.all_series) > 1)
        if Topic.TRACE in changed:
            self._list_other_passes()
            self._nodes = tree_nodes(run.trace, self.changed_only.isChecked(), self._nodes)
            self.changed_only.setVisible(any(changed_nothing(r) and r.start.listed for r in run.trace.passes))
            self._step_filter = StepFilter(run.trace, self.filter.text()) if self.filter.text().strip() else None
            self._failed = {finding.step for finding in run.failed_checks}
            self._chart.recount()
        if changed & (Topic.TRACE | Topic.BREAKPOINTS) or len(self._rows) > _KEPT_ROWS:
            self._rows = {}
        record = run.cursor.current_pass
        if record is not self._current:
            self._current = record
            self._expanded = {
                key: True for key, is_open in self._expanded.items() if is_open
            } | self._closed_elsewhere()
            self._chart.update()
            changed |= Topic.TRACE
        if changed & (Topic.TRACE | Topic.BREAKPOINTS) or not self._tree.suits(self._step()):
            self._list_rows()
        self.list.mark(self._current_row(), reveal=Topic.CURSOR in changed)

    def _list_anew(self) -> None:
        self._nodes, self._dumped = [], []
        self.refresh(Topic.TRACE | Topic.CURSOR)

    def _list_other_passes(self) -> None:
        run = self.model.run
        assert run is not None
        series, first = run.plan.history, run.passes_before
        if not (isinstance(series, Series) and run.busy and not run.is_traced):
            self._dumped = []
        elif not self._dumped:
            shown = cache(StepFilter(run.trace, self.filter.text()).fits)
            self._dumped = [(index, one) for index, one in enumerate(series.passes) if one.listed and shown(one.name)]
        place = partial(bisect_left, self._dumped, key=itemgetter(0))
        self._earlier, self.waiting = self._dumped[: place(first)], self._dumped[place(first + len(run.trace.passes)) :]

    def _other_pass_row(self, index: int, dumped: DumpedPass) -> Row:
        assert self.model.run is not None
        name, whole = f"{dumped.name} {dumped.target}".strip(), self.model.run.whole
        row = Row(name, tone="muted", keeps_end=True, tip=name, action=partial(self.session.pass_picker.pick, index))
        if whole.has_compared(index) and (end := whole.trace.passes[index].end):
            row.trailing = _counts(end.created, end.erased)
        else:
            row.trailing = [
                ("opening…", "accent") if index == self.session.pass_picker.picked else ("waiting", "muted")
            ]
            row.tip += "\nNot compared yet. Click to compare it now."
        return row

    def forget(self) -> None:
        super().forget()
        self._runs, self._run_totals, self._rows = {}, {}, {}
        self._nodes, self._dumped = [], []

    def _step(self) -> int:
        return self.model.cursor.number if self.model.cursor.step else 0

    def _folded(self, record: PassRecord) -> FoldedSteps | None:
        """The rows of a pass's steps. One that is still running is not folded, or it would be with each batch."""
        if record.end is not None and record not in self._runs:
            self._runs[record] = fold_steps(self.model.cursor, record)
        return self._runs.get(record)

    def _closed_elsewhere(self) -> dict[NodeKey, bool]:
        """The groups that the user closed, except the one that stepping has just entered."""
        return {node.key: False for node in self._tree.closed_groups() if not node.holds(self._current)}

    def _list_rows(self) -> None:
        self._tree = StepTree(self._nodes, self._expanded, self._current, self._step(), self._folded, self._step_filter)
        self._stops = self.model.stops()
        rows = 1 + len(self._earlier) + len(self._tree) + len(self.waiting) + self._has_result()
        self.list.show_rows(Rows(rows, self._row))

    def _has_result(self) -> bool:
        run = self.model.run
        return run is not None and run.is_traced and bool(run.trace.steps)

    def _current_row(self) -> int | None:
        cursor = self.model.cursor
        if self._current is None:
            return None if self._earlier else 0
        if self._has_result() and cursor.offset == len(cursor.trace.journal) and not self.model.is_on_pass:
            return len(self._tree) + 1
        line = self._tree.locate(self._current, self._step())
        return None if line is None else len(self._earlier) + line + 1

    def _row(self, index: int) -> Row:
        run = self.model.run
        assert run is not None
        if index == 0:
            size: list[tuple[str, Tone]] = [("✗", "erased")] * (0 in self._failed)
            size.append((counted(run.whole.input_ops, "op"), "muted"))
            return Row("Input", trailing=size, action=partial(self.session.pass_picker.pick, -1))
        if index <= len(self._earlier):
            return self._other_pass_row(*self._earlier[index - 1])
        index -= len(self._earlier)
        if 0 < index - len(self._tree) <= len(self.waiting):
            return self._other_pass_row(*self.waiting[index - len(self._tree) - 1])
        if index > len(self._tree):
            end = run.trace.passes[-1].end
            return Row(
                "Result", trailing=[(counted(end.ops, "op"), "muted")] if end else (), action=self.model.seek_end
            )
        line = self._tree[index - 1]
        key = line.key, line.step, line.depth, line.is_open
        if key not in self._rows:
            self._rows[key] = self._tree_row(line)
        return self._rows[key]

    def _tree_row(self, line: TreeRow) -> Row:
        if line.run is not None:
            return self._run_row(line, line.run)
        return self._step_row(line) if line.step else self._node_row(line)

    def _run_row(self, line: TreeRow, run: StepRun) -> Row:
        trace, steps = self.model.cursor.trace, run.steps
        if (key := (steps[0], len(steps))) not in self._run_totals and len(steps) <= _MOST_TOTALLED:
            created, erased = zip(*map(self._created_and_erased, steps), strict=True)
            self._run_totals[key] = sum(created), sum(erased)
        trailing = _counts(*self._run_totals.get(key, (0, 0)))
        if trace.step(steps[0]).kind == "refusal":
            trailing = [("refused", "matched")]
        if any(trace.step(number).caveat for number in steps[:_MOST_TOTALLED]):
            trailing.insert(0, ("unsure", "changed"))
        return Row(
            f"{run.title} × {len(steps):,}",
            tone="muted" if run.is_minor else "text",
            trailing=trailing if self._failed.isdisjoint(steps) else [("✗ check", "erased"), *trailing],
            keeps_end=True,
            depth=line.depth,
            is_open=line.is_open,
            has_breakpoint=bool(self.model.breakpoints) and self._stops.first(steps) is not None,
            tip=f"{run.title}: {len(steps):,} steps from {steps[0]:,} to {steps[-1]:,}",
            action=partial(self.model.seek, steps[0]),
            toggle=partial(self._set_expanded, line.key, not line.is_open),
            menu=partial(self._step_menu, steps[0]),
        )

    def _created_and_erased(self, number: int) -> tuple[int, int]:
        cursor = self.model.cursor
        created, _, erased = cursor.trace.change(number)
        if max(created + erased, default=0) >= len(cursor.module.nodes):
            cursor.define_nodes(cursor.trace.offsets[number])
        return len(cursor.module.counted_ops(created)), len(cursor.module.counted_ops(erased))

    def _step_row(self, line: TreeRow) -> Row:
        trace, number = self.model.cursor.trace, line.step
        step, title = trace.step(number), title_of(self.model.cursor, number)
        change = trace.change(number)
        trailing = _counts(*self._created_and_erased(number))
        if step.kind in ("refusal", "error"):
            trailing = [("refused", "matched")] if step.kind == "refusal" else [("error", "erased")]
        elif not trailing and change.changed:
            self.model.cursor.define_nodes(trace.offsets[number])
            changed = len(self.model.cursor.module.counted_ops(change.changed))
            trailing = [(f"~{changed:,}", "changed")] if changed else []
        # In a real run, names hold only within one dump.
        if self.model.run and self.model.run.job.passes and (subject := subject_of(self.model.cursor, number)):
            trailing.insert(0, (subject.label[:14], "muted"))
        if step.caveat:
            trailing.insert(0, ("unsure", "changed"))
        return Row(
            title,
            sign=str(number),
            trailing=[("✗ check", "erased"), *trailing] if number in self._failed else trailing,
            depth=line.depth,
            has_breakpoint=bool(self.model.breakpoints) and self._stops.hit(number),
            tip=step.caveat or step.note or title,
            action=partial(self.model.seek, number),
            menu=partial(self._step_menu, number),
        )

    def _node_row(self, line: TreeRow) -> Row:
        node, record = line.node, line.node.records[0]
        ends = [member.end for member in node.records if member.end]
        row = Row(node.name, depth=line.depth, is_open=line.is_open, tip=node.name, keeps_end=node.kind != "unchanged")
        if line.is_open is not None:
            row.toggle = partial(self._set_expanded, node.key, not line.is_open)
        if node.kind != "pass":
            row.tone = "muted"
            row.trailing = () if line.is_open else _counts(sum(e.created for e in ends), sum(e.erased for e in ends))
            return row
        known = origin_label(record)
        trailing = _counts(ends[0].created, ends[0].erased) if ends else []
        if not trailing and record.steps:
            trailing = [(counted(len(record.steps), "step"), "muted")]
        if ends and ends[0].diagnostic:
            trailing.insert(0, ("failed", "erased"))
        elif any(number in record.steps for number in self._failed):
            trailing.insert(0, ("✗", "erased"))
        if known and known.word in _PROVENANCE_SIGNS and record.changed is not False:
            sign, tone = _PROVENANCE_SIGNS[known.word]
            row.terse = [(sign, tone), *trailing]
            trailing.insert(0, (known.word, tone))
        row.text = f"{record.name} {record.start.target}".strip()
        row.style, row.tone = ("bold", "text") if record.steps else ("plain", "muted")
        row.trailing, row.has_breakpoint = trailing, Breakpoint("pass", record.name) in self.model.breakpoints
        told = known and f"{known.word.capitalize()}. {known.sentence}"
        row.tip = "\n".join(filter(None, [row.text, outcome(record), told, record.start.snapshot]))
        row.action = partial(self.model.show_pass, record)
        row.menu = partial(self._pass_menu, record)
        return row

    def _step_menu(self, number: int) -> list[MenuItem]:
        rule = self.model.cursor.trace.step(number).rule
        choices: list[MenuItem] = [breakpoint_menu_item(self.model, Breakpoint("rule", rule))]
        if self.model.run and self.model.run.job.passes:
            choices.append(("Skip this rewrite", partial(skip_rewrite, self.session, number)))
            choices.append((f"Switch off {rule} from here", partial(switch_off_rule, self.session, number)))
        return choices

    def _pass_menu(self, record: PassRecord) -> list[MenuItem]:
        end = ("Go to the end of the pass", partial(self.model.seek_end, record))
        return [breakpoint_menu_item(self.model, Breakpoint("pass", record.name)), end]

    def _set_expanded(self, key: NodeKey, is_open: bool) -> None:
        self._expanded[key] = is_open
        self.refresh(Topic.BREAKPOINTS)

    def _open_series(self, name: str) -> None:
        if self.model.run is not None and name != self.model.run.plan.series:
            self.session.open(replace(self.model.run.job, series=name, snapshot=None, passes=()))


def _counts(created: int, erased: int) -> list[tuple[str, Tone]]:
    counts: list[tuple[str, Tone]] = [(f"+{created:,}", "created"), (f"−{erased:,}", "erased")]
    return [count for count, number in zip(counts, (created, erased), strict=True) if number]
