"""The Problems panel: failed checks, rules that raised, and what the reader could not read. Each is a link."""

from collections.abc import Callable
from functools import partial

from irstep.ir import Problem
from irstep.textutil import capitalized, last_line
from irstep.trace import CheckSummary, Finding, PassRecord
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.panels.error_chart import ErrorChart
from irstep_viewer.window.state.actions import reduce_input
from irstep_viewer.window.state.captions import check_summary
from irstep_viewer.window.state.job_run import all_problems
from irstep_viewer.window.state.model import Model, Topic
from irstep_viewer.window.state.navigation import show_failed_pass, show_problem
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import ElidedLabel, button, column, row
from irstep_viewer.window.widgets.row import Row, Tone
from irstep_viewer.window.widgets.row_list import RowList, Rows

_SEVERITIES: dict[str, Tone] = {"error": "erased", "warning": "matched", "diagnostic": "erased", "invalid": "erased"}


class ProblemsPanel(Panel):
    topics = Topic.TRACE | Topic.CURSOR

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList("Problems")
        self.chart = ErrorChart(self.model)
        self._summary = ElidedLabel("muted")
        self._reduce = button("Reduce the input", partial(reduce_input, session), "small")
        self._reduce.setToolTip("Shrink the input while the first failed check still fails")
        self.setLayout(column(row((self._summary, 1), self._reduce, margins=(12, 6, 10, 4)), self.chart, self.list))
        self.setFocusProxy(self.list)

    def refresh(self, changed: Topic) -> None:
        run = self.model.run
        assert run is not None
        self.chart.update()
        if Topic.TRACE not in changed:
            return
        self.chart.show_summaries(run.trace.summaries)
        found: list[Finding | PassRecord | Problem | CheckSummary] = [*all_problems(run), *run.trace.summaries]
        summary = check_summary(run) or "the checks are running"
        self._summary.set_text(f"{capitalized(summary)}.")
        self._reduce.setVisible(bool(run.failures))
        self.list.show_rows(Rows(len(found), lambda index: _row(self.model, found[index])))


def _row(model: Model, problem: Finding | PassRecord | Problem | CheckSummary) -> Row:
    if isinstance(problem, CheckSummary):
        return Row(problem.sentence, badge=problem.kind, lead_tone="muted", tip=problem.sentence)
    action: Callable[[], None]
    tone: Tone
    if isinstance(problem, Finding):
        text, action = problem.message, partial(model.show_finding, problem)
        badge, tone = (problem.kind, "erased") if problem.checked else ("not checked", "muted")
        place = f"step {problem.step:,}" if problem.step else f"line {problem.line:,}" if problem.line else "input"
        if problem.kind == "recording":
            badge, tone, place = "not recorded", "matched", ""
        elif model.run and problem in model.run.command_failures and (failed := model.run.failed_pass):
            action = partial(show_failed_pass, model, failed)
    elif isinstance(problem, PassRecord):
        assert problem.end is not None
        text, badge, tone, place = problem.end.diagnostic, "failed", "erased", problem.name
        if problem.start.origin == "irstep":
            text, action = last_line(text), partial(model.seek, problem.steps[-1])
        else:
            action = partial(show_failed_pass, model, problem)
    else:
        text, badge, tone, place = (
            problem.message,
            problem.severity,
            _SEVERITIES[problem.severity],
            f"line {problem.line:,}",
        )
        action = partial(show_problem, model, problem)
    line = " ".join(text.split())
    return Row(line, badge=badge, lead_tone=tone, trailing=[(place, "muted")], tip=text, action=action)
