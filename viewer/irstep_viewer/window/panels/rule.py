"""The Rule panel: what matched, why, and what took its place."""

from collections.abc import Mapping, Sequence
from functools import partial

from irstep.ir import Operation, Value
from irstep.trace import ORIGINS, PassRecord, Step
from irstep.trace.templates import fill_sentence, name_nodes, roles_of
from irstep_viewer.window.panels.base import ListPanel
from irstep_viewer.window.panels.links import and_more, code_link, node_row, source_rows
from irstep_viewer.window.state.captions import describe_call, origin_label, outcome
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.navigation import show_problem
from irstep_viewer.window.state.step_into import pass_to_step_into
from irstep_viewer.window.widgets.row import Row, Tone, heading, link, remark, section

_MOST_ROWS = 8
_MOST_IN_A_ROLE = 3
_MOST_TEXT_LINES = 60
_QUICKLY_UNDONE = 2_000
_KEYS = (
    ("→  ←", "Step forward and back"),
    ("Shift+→", "Go to the next pass"),
    ("D", "See the whole pass"),
    ("Space", "Play"),
    ("B", "Flip before and after"),
    ("W", "Focus or whole graph"),
    ("F", "Fit the picture"),
    ("Y", "Why not here?"),
)

Roles = Mapping[str, Sequence[Operation | Value]]


class RulePanel(ListPanel):
    topics = Topic.CURSOR | Topic.TRACE

    @property
    def is_deferred(self) -> bool:  # type: ignore[override]
        """Whether the step is so large that undoing it, to show the match, would delay the picture."""
        step = self.model.cursor.step
        return step is not None and ORIGINS[step.origin].has_rule and len(step.edits) > _QUICKLY_UNDONE

    def on_deferred(self) -> None:
        self.forget()  # or the last step's match would pass for this one's

    def prepare(self) -> None:
        self.list.paint_ahead(self.rows())

    def rows(self) -> list[Row]:
        cursor = self.model.cursor
        step, record = cursor.step, cursor.current_pass
        if record is None:
            return self._failures() + self._on_input()
        if step is None:
            return [heading("Pass"), Row(record.name, "code"), Row(outcome(record)), *self._about(record)]
        roles, rule = roles_of(cursor.module, step), cursor.trace.rule_of(cursor.number)
        guards = [Row(fill_sentence(guard, roles), sign="✓", lead_tone="created") for guard in rule.guards]
        ops = [node for nodes in reversed(roles.values()) for node in nodes[:1] if isinstance(node, Operation)]
        ops += [cursor.module.op(ids[0]) for ids in self.model.change if ids]
        matched = []
        if ORIGINS[step.origin].has_rule:
            with cursor.before():
                matched = self._matched(roles)
        return [
            *self._failures(),
            *_unsure(step.caveat),
            *section("Printed", _printed_rows(step.output)),
            *section("Traceback", _text_rows(step.note) if step.kind == "error" else []),
            *section("Matched", matched),
            *section("Because", guards if step.kind == "rewrite" else []),
            *section("Refused", [Row(step.note, sign="✗", lead_tone="erased")] if step.kind == "refusal" else []),
            *section("The path that prevents it", self._path(step.cycle)),
            *self._effects(step),
            *section("Source", source_rows(ops, 1)),
            *section("Rule", [code_link(rule.file, rule.line)] if rule.file else []),
            *self._about(record),
        ]

    def _on_input(self) -> list[Row]:
        module = self.model.cursor.module
        if diagnostics := [problem for problem in module.problems if problem.severity == "diagnostic"]:
            show, ops = partial(show_problem, self.model), [module.op(p.op) for p in diagnostics if p.op is not None]
            rows = [
                Row(p.message, sign="✗", lead_tone="erased", action=partial(show, p)) for p in diagnostics[:_MOST_ROWS]
            ]
            frames = [row for op in ops[:_MOST_ROWS] for row in source_rows([op], 1)]
            return section("The compiler's error", rows) + section("Source", frames)
        keys = [Row(meaning, tone="muted", trailing=[(key, "text")]) for key, meaning in _KEYS]
        return [heading("Input"), remark("Take a step to see here what matched, and why."), *section("Keys", keys)]

    def _failures(self) -> list[Row]:
        failed = self.model.failed_checks_at(self.model.cursor.number)[:_MOST_IN_A_ROLE]
        show = self.model.show_finding
        rows = [Row(f.message, sign="✗", lead_tone="erased", action=partial(show, f)) for f in failed]
        witness = [link("Show it in the picture", partial(show, failed[0]))] if failed else []
        return section("Failed check", rows + witness)

    def _matched(self, roles: Roles) -> list[Row]:
        """The rows of the match in dataflow order: parameters and constants, then ops, and last the root."""
        erased, ranked = set(self.model.change.erased), []
        is_marker = self.model.cursor.module.format.is_marker
        for role, matched in roles.items():
            nodes = [node for node in matched if not (isinstance(node, Operation) and is_marker(node))]
            ops = [node if isinstance(node, Operation) else node.op for node in nodes[:_MOST_IN_A_ROLE]]
            rows = [
                node_row(self.model, node, role, "erased" if op and op.id in erased else "matched")
                for node, op in zip(nodes, ops, strict=False)
            ]
            rank = (role == "root", ops[0].position() if ops and ops[0] and ops[0].alive else -1)
            ranked.append((rank, rows + and_more(len(rows), len(nodes))))
        return [row for _, rows in sorted(ranked, key=lambda entry: entry[0]) for row in rows]

    def _path(self, ids: Sequence[int]) -> list[Row]:
        ops = map(self.model.cursor.module.op, ids[: 3 * _MOST_ROWS])
        rows = [node_row(self.model, op, str(hop), "cycle") for hop, op in enumerate(ops, 1)]
        return rows + and_more(len(rows), len(ids))

    def _effects(self, step: Step) -> list[Row]:
        module, change = self.model.cursor.module, self.model.change
        replaced, listed_ids = [], set()
        for old, new in step.replaced[:_MOST_ROWS]:
            went, came = module.value(old), module.value(new)
            made = came.op is not None and came.op.id in change.created
            in_full = made or went.label == came.label  # the two dumps may give one name to different values
            text = f"{name_nodes([went])} → {describe_call(came.op) if came.op and in_full else name_nodes([came])}"
            replaced.append(Row(text, "code", action=partial(self.model.visit, came.op.id if came.op else new)))
            listed_ids |= {value.op.id for value in (went, came) if value.op and (value is went or made)}
        rows = section("Replaced", replaced + and_more(len(replaced), len(step.replaced)))
        kinds: list[tuple[str, Tone, list[int]]] = [("+", "created", change.created), ("−", "erased", change.erased)]
        if not replaced:
            kinds.append(("~", "changed", change.changed))
        others = []
        for sign, tone, ids in kinds:
            remaining = [id for id in ids if id not in listed_ids and not module.format.is_marker(module.op(id))]
            listed = [node_row(self.model, module.op(id), tone=tone) for id in remaining[:_MOST_ROWS]]
            for row in listed:
                row.sign = sign
            others += listed + and_more(len(listed), len(remaining))
        return rows + section("With it" if replaced else "Changes", others)

    def _step_into(self) -> None:
        from irstep_viewer.window.dialogs.tool import ask_and_step_into

        ask_and_step_into(self.session, self)

    def _about(self, record: PassRecord) -> list[Row]:
        known, rows = origin_label(record, self.model.cursor.step), []
        if known is not None:
            rows.append(Row(known.sentence, tone="muted"))
        if record.start.note:
            rows.append(remark(record.start.note))
        if self.model.run and pass_to_step_into(self.model.run) is record:
            rows.append(link("Step into the pass, for the compiler's own rewrites (I)", self._step_into))
        if record.start.snapshot:
            rows.append(Row(record.start.snapshot, "code", "muted"))
        rows = section(known.word if known else "Note", rows)
        if record.end:
            rows = _unsure(record.end.caveat, "Uncertain in this pass") + rows
        if record.end and record.end.diagnostic and record.start.origin != "irstep":
            rows += section("The compiler's message", _text_rows(record.end.diagnostic))
        return rows


def _unsure(caveat: str, title: str = "Unsure") -> list[Row]:
    return section(title, [Row(caveat, sign="?", lead_tone="changed")] if caveat else [])


def _printed_rows(output: str) -> list[Row]:
    lines = output.splitlines()
    rows = [Row(line, "code") for line in lines[:_MOST_TEXT_LINES]]
    return rows + and_more(len(rows), len(lines))


def _text_rows(text: str) -> list[Row]:
    """Rows for the end of a traceback or diagnostic. Lines that only point at a column are left out, as rows wrap."""
    lines = [line.strip() for line in text.splitlines() if line.strip(" ^~")]
    causes = [line for line in lines if ": error: " in line] or lines[-1:]
    return [Row(line, "code", "erased" if line in causes else "text") for line in lines[-_MOST_TEXT_LINES:]]
