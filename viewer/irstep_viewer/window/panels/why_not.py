"""The Why not? panel: why rules do not fire at a node, where they come nearest, and why two nodes are not fused."""

from collections.abc import Callable
from functools import partial

from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.state.model import Spotlight, Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.state.words import brief, sentence
from irstep_viewer.window.widgets.controls import chooser, column, row
from irstep_viewer.window.widgets.row import Row, heading, remark
from irstep_viewer.window.widgets.rows import RowList
from irstep_viewer.window.worker.questions import Answer, Explanation, explain_fusion, explain_rules

_HINT = "Select a node to ask about it, or a second with Ctrl+click or Shift+↓ to ask why they are not fused."


class WhyNotPanel(Panel):
    topics = Topic.PLACE | Topic.SELECTION | Topic.WORK
    patient = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList("Why not?", wrap=True)
        self.passes = chooser("The pass to ask about")
        self.passes.activated.connect(lambda: self.refresh(Topic.SELECTION))
        self.setLayout(column(row(self.passes, margins=(10, 10, 10, 0)), self.list))
        self.setFocusProxy(self.list)
        self._question: object = None
        self._waiting = False
        self._lights = False
        """Whether the answer goes on the canvas unasked. It does not while stepping, where it would hide the step."""
        self._light_first: Callable[[], None] | None = None
        self._lit: Spotlight | None = None

    def set_seen(self, seen: bool) -> None:
        self._lights = seen
        if not seen:
            self._put_out()
        elif self._light_first is not None and self.model.spotlight is None:
            self._light_first()

    def forget(self) -> None:
        super().forget()
        self._question = self._light_first = None

    def refresh(self, changed: Topic) -> None:
        run, advisor, selection = self.model.run, self.session.advisor, self.model.selection
        assert run is not None and advisor is not None
        if Topic.RUN in changed:
            self.passes.clear()
            self.passes.addItem("The passes of this run" if run.job.passes else "All of irstep's passes")
        record, chosen = run.cursor.current_pass, self.passes.currentIndex() > 0
        names = (self.passes.currentText(),) if chosen else run.job.passes
        if not chosen and record and record.start.origin == "confirmed":
            names = (record.name,)
        question = (run.cursor.offset, selection, names)
        if question == self._question:
            if self._waiting and not advisor.activity and changed == Topic.WORK:
                self._say("The question was cancelled.")
            return
        self._question, self._light_first, self._lights = question, None, Topic.PLACE not in changed
        if len(selection) != 1:
            self._put_out()
        self.passes.setVisible(len(selection) < 2)
        self._say("Asking the rules…")
        then, fail = partial(self._show, question), self._say
        if len(selection) == 2:
            advisor.ask("Looking for what keeps them apart", explain_fusion, selection, then=then, fail=fail)
        else:
            id = selection[0] if selection else None
            advisor.ask("Trying the rules", explain_rules, run.job, names, id, then=then, fail=fail)
        self._waiting = True

    def _subject(self) -> list[Row]:
        nodes = [Row(brief(node), "code") for node in self.model.selected]
        return [heading("Why are these not fused?" if len(nodes) == 2 else "Why not here?"), *nodes] if nodes else []

    def _say(self, text: str) -> None:
        self._waiting = False
        self.list.mark(None)
        self.list.show_rows([*(self._subject() or [heading("Nearest misses")]), remark(text)])

    def _show(self, question: tuple[int, tuple[int, ...], tuple[str, ...]], explanation: Explanation) -> None:
        if question != self._question or question[:2] != (self.model.cursor.offset, self.model.selection):
            self._question = None if question == self._question else self._question
            return
        if self.passes.count() == 1:
            self.passes.addItems(list(explanation.passes))
        if not any(explanation.sections.values()):
            self._say("No rule applies." if self.model.selection else f"No rule misses narrowly. {_HINT}")
            return
        self._waiting = False
        rows, first = self._subject(), None
        for title, answers in explanation.sections.items():
            rows += [heading(title)] if answers else []
            for answer in answers:
                light = partial(self._light, answer, len(rows))
                first = first or light
                sign = {True: "✓", False: "✗", None: "•"}[answer.holds]
                lead = Row(answer.title, "bold", sign=sign, lead_tone="muted", action=light)
                if answer.holds is not None:
                    lead.lead_tone = "created" if answer.holds else "erased"
                if answer.root is not None and answer.root not in self.model.selection:
                    lead.trailing = [(f"at {self.model.cursor.module.op(answer.root).label[:20]}", "muted")]
                rows += [lead, Row(sentence(answer.sentence), sign=" ", action=light)]
        self.list.show_rows(rows if self.model.selection else [*rows, remark(_HINT)])
        self._light_first = first if self.model.selection else None
        if self._light_first and self._lights:
            self._light_first()

    def _put_out(self) -> None:
        if self._lit is not None and self.model.spotlight == self._lit:
            self.model.set_spotlight(None)

    def _light(self, answer: Answer, index: int) -> None:
        self.list.mark(index, reveal=False)
        title = f"{answer.title} would match" if answer.holds else f"Why not: {answer.title}"
        if answer.root is None:
            title = "Fusing the two"
        self._lit = Spotlight(answer.overlay, title, sentence(answer.sentence))
        self.model.set_spotlight(self._lit)
