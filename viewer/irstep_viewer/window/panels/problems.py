"""The Problems panel: failed checks, rules that raised, and what the reader could not read. Each is a link."""

from collections.abc import Callable
from functools import partial

from irstep.ir import Problem
from irstep.trace import Finding, PassRecord
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.state.model import Model, Topic
from irstep_viewer.window.state.reducing import reduce_input
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.state.troubles import troubles
from irstep_viewer.window.state.words import check_summary
from irstep_viewer.window.widgets.controls import Line, button, column, row
from irstep_viewer.window.widgets.row import Row, Tone
from irstep_viewer.window.widgets.rows import RowList, Rows

_SEVERITIES: dict[str, Tone] = {"error": "erased", "warning": "matched", "diagnostic": "erased", "invalid": "erased"}


class ProblemsPanel(Panel):
    topics = Topic.TRACE

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList("Problems")
        self._summary = Line("muted")
        self._reduce = button("Reduce the input", partial(reduce_input, session), "small")
        self._reduce.setToolTip("Shrink the input while the first failed check still fails")
        self.setLayout(column(row((self._summary, 1), self._reduce, margins=(12, 6, 10, 4)), self.list))
        self.setFocusProxy(self.list)

    def refresh(self, changed: Topic) -> None:
        run = self.model.run
        assert run is not None
        found = troubles(run)
        summary = check_summary(run) or "the checks are running"
        self._summary.set_text(f"{summary[:1].upper()}{summary[1:]}.")
        self._reduce.setVisible(bool(run.failures))
        self.list.show_rows(Rows(len(found), lambda index: _row(self.model, found[index])))


def _row(model: Model, trouble: Finding | PassRecord | Problem) -> Row:
    action: Callable[[], None]
    tone: Tone
    if isinstance(trouble, Finding):
        text, action = trouble.message, partial(model.show_finding, trouble)
        badge, tone = (trouble.kind, "erased") if trouble.checked else ("not checked", "muted")
        place = f"step {trouble.step:,}" if trouble.step else f"line {trouble.line:,}" if trouble.line else "input"
    elif isinstance(trouble, PassRecord):
        assert trouble.end is not None
        text, badge, tone, place = trouble.end.diagnostic, "failed", "erased", trouble.name
        if trouble.start.origin == "irstep":
            text, action = text.strip().rpartition("\n")[2], partial(model.seek, trouble.steps[-1])
        else:
            action = partial(model.seek_end, trouble)
    else:
        text, badge, tone, place = (
            trouble.message,
            trouble.severity,
            _SEVERITIES[trouble.severity],
            f"line {trouble.line:,}",
        )
        action = partial(model.show_problem, trouble)
    line = " ".join(text.split())
    return Row(line, badge=badge, lead_tone=tone, trailing=[(place, "muted")], tip=text, action=action)
