"""The History panel: the steps that made, changed and removed the selected node."""

from functools import partial

from irstep.trace.history import node_history
from irstep_viewer.window.panels.base import ListPanel
from irstep_viewer.window.panels.links import and_more
from irstep_viewer.window.state.captions import describe_node
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.widgets.row import Row, Tone, heading, remark

_MOST_ENTRIES = 100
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
        rows = [heading("Node"), Row(describe_node(node), "code"), heading("Across the run")]
        if not entries or entries[0].kind != "created":
            rows.append(Row("In the input", badge="0", action=partial(self.model.visit, node.id, 0)))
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
        return rows
