"""The History panel: where the selected node came from, which steps touched it, and what became of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby

from irstep.ir import Operation
from irstep.trace import Trace
from irstep.trace.history import node_history
from irstep.trace.lineage import Descent, Link, ancestry, descent
from irstep_viewer.window.panels.base import ListPanel
from irstep_viewer.window.panels.links import and_more
from irstep_viewer.window.state.captions import describe_node
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.widgets.row import Row, Tone, heading, remark, section

_MOST_ENTRIES = 100
_NAMED_OPERATORS = 3
_INFERRED = "Inferred from two dumps, by the values that the ops use and define. The compiler did not report this."
_TONES: dict[str, Tone] = {"created": "created", "changed": "changed", "erased": "erased", "replaced": "erased"}


class HistoryPanel(ListPanel):
    topics = Topic.SELECTION | Topic.CURSOR | Topic.TRACE
    is_deferred = True

    def rows(self) -> list[Row]:
        self.list.mark(None)
        if (node := self.model.chosen) is None:
            return [heading("History"), remark("Select a node to see which steps made, changed and removed it.")]
        cursor, replacement = self.model.cursor, self.model.selected[-1]
        trace = cursor.trace
        entries = node_history(trace, cursor.module, node)
        op = node if isinstance(node, Operation) else node.op
        rows = [heading("Node"), Row(describe_node(node), "code")]
        rows += section("Comes from", self._ancestry_rows(ancestry(cursor, op)) if op else [])
        rows.append(heading("Across the run"))
        if not entries or entries[0].kind != "created":
            first = "Existed before the pass" if self.model.run and self.model.run.passes_before else "In the input"
            rows.append(Row(first, badge="0", action=partial(self.model.visit, node.id, 0)))
        for entry in entries[:_MOST_ENTRIES]:
            go = partial(self.model.visit, node.id, trace.offsets[entry.step])
            if entry.step == cursor.number and cursor.step is not None:
                self.list.mark(len(rows), reveal=False)
            rows.append(Row(entry.sentence, badge=str(entry.step), lead_tone=_TONES[entry.kind], action=go))
            where = f"{trace.pass_of(entry.step).name} › {trace.rule_of(entry.step).title}"
            rows.append(Row(where, tone="muted", depth=2, action=go))
        if not entries or entries[-1].kind != "erased":
            done = self.model.run is not None and self.model.run.is_traced
            rows.append(remark("It is still there at the end." if done else "It is there after the steps so far."))
        rows += and_more(_MOST_ENTRIES, len(entries))
        if replacement is not node:
            adopt = partial(self.model.visit, replacement.id)
            rows += [heading("In its place at this step"), Row(describe_node(replacement), "code", action=adopt)]
        later = descent(cursor, op) if op else None
        if later and later.links:
            rows += [heading("What is left of it at the end"), *self._survivor_rows(later)]
            rows += section("On the way there", self._descent_rows(later.links))
        return rows

    def _ancestry_rows(self, links: Sequence[Link]) -> list[Row]:
        """Rows for the ops that this one replaced, the earliest first. Each leads to the step that replaced it."""
        rows: list[Row] = []
        for link in links[:_MOST_ENTRIES]:
            rows += self._link_rows([link], _operators(link.old), link.old[0])
        return rows + and_more(_MOST_ENTRIES, len(links))

    def _descent_rows(self, links: Sequence[Link]) -> list[Row]:
        """What each pass made of the op and of its successors."""
        trace = self.model.cursor.trace
        productive = [link for link in links if _makes_something(link, trace)]
        by_pass = [list(same) for _, same in groupby(productive, key=lambda link: trace.pass_of(link.step))]
        rows: list[Row] = []
        for same in by_pass[:_MOST_ENTRIES]:
            new = [op for link in same for op in link.new]
            rows += self._link_rows(same, _operators(new), _rarest_first(same[0].new)[0])
        return rows + and_more(_MOST_ENTRIES, len(by_pass))

    def _link_rows(self, links: Sequence[Link], words: str, op: Operation) -> list[Row]:
        trace, number = self.model.cursor.trace, links[0].step
        go = partial(self.model.visit, op.id, trace.offsets[number])
        is_inferred = any(link.is_inferred for link in links)
        where = trace.pass_of(number).name + (" · inferred" if is_inferred else f" › {trace.rule_of(number).title}")
        tip = _INFERRED if is_inferred else ""
        return [
            Row(words, badge=str(number), tip=tip, action=go),
            Row(where, tone="muted", depth=2, tip=tip, action=go),
        ]

    def _survivor_rows(self, later: Descent) -> list[Row]:
        by_operator: dict[str, list[Operation]] = defaultdict(list)
        for op in _rarest_first(later.survivors):
            by_operator[op.name].append(op)
        rows = [
            Row(_operators(ops), "code", "accent", action=partial(self._show_at_end, ops))
            for ops in list(by_operator.values())[:_MOST_ENTRIES]
        ]
        if rows and any(link.is_inferred for link in later.links):
            rows.append(remark("Some of the links that lead there are inferred."))
        return rows or [remark("Nothing that irstep can link to it.")]

    def _show_at_end(self, ops: Sequence[Operation]) -> None:
        self.model.visit(ops[0].id, len(self.model.cursor.trace.journal))
        self.model.set_hits([op.id for op in ops[1:]])


def _makes_something(link: Link, trace: Trace) -> bool:
    """Whether a link does more than merge duplicates or respell constants."""
    created = set(trace.step(link.step).change.created)
    return any(op.id in created and not op.meaning.constant for op in link.new)


def _rarest_first(ops: Sequence[Operation]) -> list[Operation]:
    """The ops with those of the rarest operators first, and constants and terminators last."""
    counts = Counter(op.name for op in ops)
    return sorted(ops, key=lambda op: (op.meaning.constant or op.meaning.terminator, counts[op.name]))


def _operators(ops: Sequence[Operation]) -> str:
    counts = Counter(op.name for op in _rarest_first(ops))
    named = [f"{name} × {count:,}" if count > 1 else name for name, count in list(counts.items())[:_NAMED_OPERATORS]]
    return ", ".join(named) + ", …" * (len(counts) > _NAMED_OPERATORS)
