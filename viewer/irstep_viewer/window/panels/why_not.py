"""The Why not? panel: why rules do not fire at a node, where they come nearest, and why two nodes are not fused.

In a real compiler's run, what the compiler itself said comes first.
"""

from collections.abc import Callable
from functools import partial

from irstep.ir import Operation
from irstep.runs.why_not import CompilerAnswer, ask_about_pass, ask_compiler, is_compiler_run
from irstep.textutil import counted
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.panels.links import and_more
from irstep_viewer.window.state.captions import describe_node, sentence
from irstep_viewer.window.state.model import Annotation, Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import chooser, column, row
from irstep_viewer.window.widgets.row import Row, heading, link, remark
from irstep_viewer.window.widgets.row_list import RowList
from irstep_viewer.window.worker.tasks import Explanation, WhyNotAnswer, explain_fusion, explain_rules

_HINT = "Select a node to ask about it, or a second with Ctrl+click or Shift+↓ to ask why they are not fused."
_MOST_ANSWERS = 40


class WhyNotPanel(Panel):
    topics = Topic.CURSOR | Topic.SELECTION | Topic.WORK | Topic.TRACE
    is_deferred = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList("Why not?", wrap=True)
        self.passes = chooser("The pass to ask about")
        self.passes.activated.connect(lambda: self.refresh(Topic.SELECTION))
        self.setLayout(column(row(self.passes, margins=(10, 10, 10, 0)), self.list))
        self.setFocusProxy(self.list)
        self._question: object = None
        self._waiting = False
        self._annotates = False
        """Whether the first answer is drawn on the canvas at once.

        While stepping it is not, as it would hide the step.
        """
        self._annotate_first: Callable[[], None] | None = None
        self._annotation: Annotation | None = None
        self._compiler_rows: list[Row] = []
        self._was_traced = False
        self._own_rules_wanted = False
        """In a real compiler's run, irstep's rules are tried only on request."""

    def set_on_screen(self, seen: bool) -> None:
        self._annotates = seen
        if not seen:
            self._clear_annotation()
        elif self._annotate_first is not None and self.model.annotation is None:
            self._annotate_first()

    def forget(self) -> None:
        super().forget()
        self._question = self._annotate_first = None
        self._compiler_rows, self._own_rules_wanted = [], False

    def refresh(self, changed: Topic) -> None:
        run, query_runner, selection = self.model.run, self.session.query_runner, self.model.selection
        assert run is not None and query_runner is not None
        if Topic.RUN in changed:
            self.passes.clear()
            self.passes.addItem("The passes of this run" if run.job.passes else "All of irstep's passes")
        names = (self.passes.currentText(),) if self.passes.currentIndex() > 0 else run.job.passes
        question = (run.cursor.offset, selection, names)
        was_traced, self._was_traced = self._was_traced, run.is_traced
        if question == self._question and (was_traced or not run.is_traced):
            if self._waiting and not query_runner.activity and changed == Topic.WORK:
                self._show_message("The question was cancelled.")
            return
        self._question, self._annotate_first, self._annotates = question, None, Topic.CURSOR not in changed
        if len(selection) != 1:
            self._clear_annotation()
        is_real = is_compiler_run(run.cursor.trace)
        self._compiler_rows = self._ask_compiler() if is_real else []
        asks_own_rules = not is_real or self._own_rules_wanted or len(selection) == 2
        self.passes.setVisible(asks_own_rules and len(selection) < 2)
        if not asks_own_rules:
            self._show_compiler_alone()
            return
        self._show_message("Asking irstep's rules…" if is_real else "Asking the rules…")
        then, fail = partial(self._show, question), self._show_message
        ids = tuple(node.id for node in self.model.selected)
        if len(ids) == 2:
            query_runner.ask("Looking for what keeps them apart", explain_fusion, ids, then=then, fail=fail)
        else:
            id = ids[0] if ids else None
            query_runner.ask("Trying the rules", explain_rules, run.job, names, id, then=then, fail=fail)
        self._waiting = True

    def _ask_compiler(self) -> list[Row]:
        cursor, run = self.model.cursor, self.model.run
        if self.model.selection:
            found, rows = ask_compiler(cursor, self.model.selected), [heading("What the compiler said")]
        else:
            record = cursor.current_pass if cursor.offset else None
            found = ask_about_pass(cursor.trace, record)
            rows = [heading(f"What the compiler said in this {'pass' if record else 'run'}"), remark(_HINT)]
        if found.silence:
            rows.append(
                remark(found.silence if run and run.is_traced else "Nothing so far. The run is still being read.")
            )
        last_reason = ""
        for answer in found.refusals[:_MOST_ANSWERS]:
            show = partial(self._show_refusal, answer)
            others = [op.label for op in self._ops_here(answer) if op.id not in self.model.selection]
            where = f"In {answer.record.name}" + f" after step {answer.refusal.step:,}" * bool(answer.refusal.step)
            where += f", {'with' if self.model.selection else 'at'} {' and '.join(others)}" * bool(others)
            where += f", and {counted(answer.times - 1, 'more time')}" * (answer.times > 1)
            rows.append(Row(answer.refusal.rule, "bold", sign="✗", lead_tone="erased", action=show))
            reason, last_reason = (
                "Likewise" if answer.reason == last_reason else answer.reason,
                answer.reason,
            )
            rows += [Row(sentence(reason), sign=" ", action=show), Row(where, tone="muted", sign=" ", action=show)]
        rows += and_more(_MOST_ANSWERS, len(found.refusals))
        for number in found.steps[:_MOST_ANSWERS]:
            go, rule = partial(self.model.seek, number), cursor.trace.step(number).rule
            rows.append(
                Row(rule, "bold", sign="✓", lead_tone="created", trailing=[(f"step {number:,}", "muted")], action=go)
            )
        return rows

    def _ops_here(self, answer: CompilerAnswer) -> list[Operation]:
        """The ops of a failed try that exist at this step."""
        module = self.model.cursor.module
        return [module.op(id) for id in answer.refusal.nodes if id < len(module.nodes) and module.op(id).alive]

    def _show_refusal(self, answer: CompilerAnswer) -> None:
        """Draw a failed try here if its ops are here, and otherwise at the step at which it failed."""
        cursor, refusal = self.model.cursor, answer.refusal
        roles = (("root", tuple(refusal.nodes[:1])), ("other", tuple(refusal.nodes[1:])))
        overlay = Overlay(tuple((role, ids) for role, ids in roles if ids))
        self._annotation = Annotation(overlay, f"Why not: {refusal.rule}", sentence(answer.reason))
        is_here = len(self._ops_here(answer)) == len(refusal.nodes)
        self.model.visit(None, None if is_here else answer.offset(cursor.trace), self._annotation)

    def _show_compiler_alone(self) -> None:
        def ask_own_rules() -> None:
            self._own_rules_wanted, self._question = True, None
            self.refresh(Topic.SELECTION)

        self._waiting = False
        self.list.mark(None)
        self.list.show_rows([*self._subject(), link("Try irstep's own rules too", ask_own_rules)])

    def _subject(self) -> list[Row]:
        """The selected nodes and what the compiler said of them, or else what it said in the current pass."""
        nodes = [Row(describe_node(node), "code") for node in self.model.selected]
        return (
            [heading("Why are these not fused?" if len(nodes) == 2 else "Why not here?"), *nodes, *self._compiler_rows]
            if nodes
            else list(self._compiler_rows)
        )

    def _show_message(self, text: str) -> None:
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
            self._show_message("No rule applies." if self.model.selection else f"No rule misses narrowly. {_HINT}")
            return
        self._waiting = False
        rows, first = self._subject(), None
        for title, answers in explanation.sections.items():
            is_own = self._compiler_rows and len(self.model.selection) < 2
            rows += [heading(f"irstep's rules: {title.lower()}" if is_own else title)] if answers else []
            for answer in answers:
                annotate = partial(self._annotate, answer, len(rows))
                first = first or annotate
                sign = {True: "✓", False: "✗", None: "•"}[answer.holds]
                lead = Row(answer.title, "bold", sign=sign, lead_tone="muted", action=annotate)
                if answer.holds is not None:
                    lead.lead_tone = "created" if answer.holds else "erased"
                if answer.root is not None and answer.root not in self.model.selection:
                    lead.text += f" at {self.model.cursor.module.op(answer.root).label}"
                rows += [lead, Row(sentence(answer.sentence), sign=" ", action=annotate)]
        self.list.show_rows(rows if self.model.selection or self._compiler_rows else [*rows, remark(_HINT)])
        self._annotate_first = first if self.model.selection and not self._compiler_rows else None
        if self._annotate_first and self._annotates:
            self._annotate_first()

    def _clear_annotation(self) -> None:
        if self._annotation is not None and self.model.annotation == self._annotation:
            self.model.set_annotation(None)

    def _annotate(self, answer: WhyNotAnswer, index: int) -> None:
        self.list.mark(index, reveal=False)
        title = f"{answer.title} would match" if answer.holds else f"Why not: {answer.title}"
        if answer.root is None:
            title = "Fusing the two"
        self._annotation = Annotation(answer.overlay, title, sentence(answer.sentence))
        self.model.set_annotation(self._annotation)
