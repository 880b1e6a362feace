"""The Node panel: the selected node's operands, uses, type, attributes and source."""

from functools import partial
from heapq import nsmallest
from itertools import islice

from irstep.ir import Kind, Operation, Value
from irstep.ir.forms import UNKNOWN_ORDER, operand_label
from irstep_viewer.window.panels.base import ListPanel
from irstep_viewer.window.panels.links import and_more, node_row, source_rows
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.widgets.row import Row, heading, remark, section

_MOST_ROWS = 40
_MOST_SOURCE_LINES = 4
_KINDS = {
    Kind.ARGUMENT: "Parameter",
    Kind.LITERAL: "Constant",
    Kind.UNRESOLVED: "Unresolved reference",
    Kind.EXTERNAL: "Defined outside the snippet",
}


class NodePanel(ListPanel):
    topics = Topic.CURSOR | Topic.SELECTION

    def rows(self) -> list[Row]:
        if self.model.layer is not None:
            from irstep_viewer.window.panels.layer_rows import layer_rows

            if rows := layer_rows(self.model, self.model.layer):
                return rows
        if not self.model.selection:
            return [heading("Node"), remark("Click a node, or a line of the IR text, to see its operands and uses.")]
        node = self.model.selected[-1]
        node = (node.op or node) if isinstance(node, Value) else node
        return self._of_op(node) if isinstance(node, Operation) else self._of_value(node)

    def _of_op(self, op: Operation) -> list[Row]:
        format = op.module.format
        operands = [
            self._input(value, operand_label(op, index)) for index, value in enumerate(op.operands[:_MOST_ROWS])
        ]
        links = [self._input(value, format.link_role(op, index)) for index, value in enumerate(op.links[:_MOST_ROWS])]
        results = [Row(f"{value.label}: {_type_of(value, op)}", "code") for value in op.results[:_MOST_ROWS]]
        attributes = op.attributes
        named = [
            Row(f"{name} = {text}" if text else name, "code") for name, text in islice(attributes.items(), _MOST_ROWS)
        ]
        scope = " › ".join(format.scope(op))
        return [
            heading("Op"),
            Row(op.name, "bold", trailing=[(f"line {op.line:,}", "muted")] if op.line else ()),
            *results,
            *([] if op.alive else [Row("It does not exist at this step: see History.", tone="erased")]),
            *section("Operands", operands + and_more(len(operands), len(op.operands)) + links),
            *([remark(UNKNOWN_ORDER)] if format.forms.operand_indexes(op) is None else []),
            *section("Uses", self._uses(list(op.results)) if op.results and op.alive else []),
            *section("Captures" if op.group is None else "Its group captures", self._captures(op)),
            *section("Attributes", named + and_more(len(named), len(attributes))),
            *section("Scope", [Row(scope)] if scope else []),
            *section("Source", source_rows([op], _MOST_SOURCE_LINES)),
        ]

    def _of_value(self, value: Value) -> list[Row]:
        candidates = [node_row(self.model, other.op or other) for other in value.candidates[:_MOST_ROWS]]
        return [
            heading(_KINDS.get(value.kind, "Value")),
            Row(value.label, "code"),
            *([Row(value.type, "code", "muted")] if value.type else []),
            *section("It may be", candidates),
            *section("Uses", self._uses([value])),
        ]

    def _input(self, value: Value, badge: str) -> Row:
        row = node_row(self.model, value.owner if isinstance(value.owner, Operation) else value, badge)
        if value.op and len(value.op.results) > 1:
            row.trailing = [(f"result {value.index}", "muted")]
        elif value.kind is Kind.UNRESOLVED:
            row.trailing = [("ambiguous" if value.candidates else "unresolved", "matched")]
        elif value.kind is Kind.EXTERNAL:
            row.trailing = [("outside", "matched")]
        row.tip = value.type or ""
        return row

    def _uses(self, values: list[Value]) -> list[Row]:
        """A row for each use of the values, with its operand index as a badge."""
        uses = ((user.id, index, value.index) for value in values for user, index in value.use_set)
        rows = []
        for id, index, result in nsmallest(_MOST_ROWS, uses):
            user = self.model.cursor.module.op(id)
            badge = operand_label(user, index) if index >= 0 else user.module.format.link_role(user, ~index)
            row = node_row(self.model, user, badge)
            row.tip = f"Operand {badge} of {user.label}" if index >= 0 else ""
            row.trailing = [(f"result {result}", "muted")] if len(values) > 1 else ()
            rows.append(row)
        return rows + and_more(len(rows), sum(len(value.use_set) for value in values)) or [remark("None")]

    def _captures(self, op: Operation) -> list[Row]:
        """A row for each value that a region or fused group uses but does not define."""
        members = op.module.groups[op.group] if op.group is not None else [op] if op.regions else ()
        if not members or not op.alive or (op.meaning.function and op.module.format.has_values):
            return []
        from irstep.analysis.variables import captures

        found = captures(members)
        rows = [
            Row(name, "code", action=partial(self.model.visit, (definition or value).id))
            for name, value, definition in found[:_MOST_ROWS]
        ]
        return rows + and_more(len(rows), len(found)) or [remark("Nothing")]


def _type_of(result: Value, op: Operation) -> str:
    inferred = None if result.type else op.module.format.costs.inferred_type(result)
    return f"{inferred} (inferred)" if inferred else result.type or "unknown type"
