"""The What fired panel: each pattern's rewrites and failures, in the run or in the current pass."""

from functools import partial

from irstep.textutil import counted
from irstep.trace.fired import UNSURE, RuleCount, count_observed, what_fired
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.panels.links import and_more
from irstep_viewer.window.state.captions import sentence
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import chooser, column, row
from irstep_viewer.window.widgets.row import Row, Tone, remark
from irstep_viewer.window.widgets.row_list import RowList

_MOST_STEPS = 500
_MOST_REASONS = 8


class FiredPanel(Panel):
    topics = Topic.CURSOR | Topic.TRACE
    is_deferred = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList("What fired")
        self.scope = chooser("The passes to count in", ["In the whole run", "In this pass"])
        self.scope.currentIndexChanged.connect(lambda: self.refresh(Topic.CURSOR))
        self.setLayout(column(row(self.scope, margins=(10, 10, 10, 6)), self.list))
        self.setFocusProxy(self.list)
        self._counted: object = None
        self._table: list[RuleCount] = []
        self._observed = 0
        self._open_rule: str | None = None

    def forget(self) -> None:
        super().forget()
        self._counted, self._table, self._open_rule = None, [], None

    def refresh(self, changed: Topic) -> None:
        cursor = self.model.cursor
        trace, current = cursor.trace, cursor.current_pass
        passes = None if self.scope.currentIndex() == 0 else [current] if current else []
        self.scope.setItemText(1, f"In this pass: {current.name}" if current else "In this pass")
        if (key := (id(trace), len(trace.events), passes)) != self._counted:
            self._counted, self._table, self._observed = key, what_fired(trace, passes), count_observed(trace, passes)
        rows: list[Row] = []
        if any(count.uncounted for count in self._table):
            rows.append(Row("Incomplete: some tries are unsure (?)", tone="muted", tip=UNSURE))
        marked = None
        for count in self._table:
            rows.append(self._pattern_row(count))
            steps = count.steps[:_MOST_STEPS] if count.rule == self._open_rule else []
            if count.rule == self._open_rule:
                rows += self._reason_rows(count)
            if cursor.step and cursor.number in count.steps:
                marked = len(rows) + steps.index(cursor.number) if cursor.number in steps else len(rows) - 1
            rows += map(self._step_row, steps)
            rows += and_more(_MOST_STEPS, len(count.steps)) if steps else []
        if not rows:
            rows.append(remark("Step into a pass." if passes == [] else "No pattern is known to have fired."))
        if self._observed:
            tip = "These steps come from comparing two dumps, so their patterns are unknown."
            rows.append(Row(f"Not counted: {counted(self._observed, 'observed step')}", tone="muted", tip=tip))
        self.list.show_rows(rows)
        self.list.mark(marked, reveal=False)

    def _pattern_row(self, count: RuleCount) -> Row:
        def counts(fired: str, unsure: str, failed: str) -> list[tuple[str, Tone]]:
            parts: list[tuple[int, str, Tone]] = [
                (count.rewrites, fired, "created"),
                (count.uncounted, unsure, "matched"),
                (count.failures, failed, "muted"),
            ]
            return [(f"{number:,}{word}", tone) for number, word, tone in parts if number]

        totals = f"{counted(count.rewrites, 'rewrite')} and {counted(count.failures, 'reported failure')}"
        unsure = f". Unsure tries: {count.uncounted:,}. {UNSURE}" * bool(count.uncounted)
        toggle = partial(self._toggle, count)
        return Row(
            count.rule,
            tone="text" if count.rewrites or count.uncounted else "muted",
            trailing=counts(" fired", " unsure", " failed"),
            terse=counts(" ✓", " ?", " ✗"),
            is_open=count.rule == self._open_rule,
            tip=f"{count.rule}: {totals}, in {', '.join(count.passes)}{unsure}",
            action=toggle,
            toggle=toggle,
        )

    def _reason_rows(self, count: RuleCount) -> list[Row]:
        """A row for each reason why a pattern failed.

        Each leads to the first op at which the pattern failed for that reason.
        """
        rows, reasons = [], count.reasons()
        for failure, times in reasons[:_MOST_REASONS]:
            text = sentence(failure.refusal.reason or "no reason given")
            go = partial(
                self.model.visit, next(iter(failure.refusal.nodes), None), failure.offset(self.model.cursor.trace)
            )
            rows.append(
                Row(text, tone="muted", sign="✗", depth=1, trailing=[(f"{times:,}", "muted")], tip=text, action=go)
            )
        return rows + and_more(_MOST_REASONS, len(reasons))

    def _step_row(self, number: int) -> Row:
        trace = self.model.cursor.trace
        step, where = trace.step(number), f"In {trace.pass_of(number).name}"
        note = step.note if step.origin == "recorded" else ""
        go = partial(self.model.seek, number)
        return Row(note or where, badge=str(number), depth=1, tip=f"{where}: {note}" if note else "", action=go)

    def _toggle(self, count: RuleCount) -> None:
        self._open_rule = None if count.rule == self._open_rule else count.rule
        self.refresh(Topic.CURSOR)
