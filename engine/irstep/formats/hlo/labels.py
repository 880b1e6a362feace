"""The labels of HLO's branches, layouts, parameters and fusions."""

import re

from irstep.formats.hlo.sources import op_name
from irstep.formats.hlo.syntax import CALLEE_KEYS, CONTROL
from irstep.formats.operator_names import TensorLabels
from irstep.formats.user_names import dotted_path
from irstep.ir import Operation, Value
from irstep.ir.labels import NO_LAYOUT, TRUE_FALSE, BranchLabels, Layout, numbered_cases

_BRANCH_KEYS = {"true_computation": "true", "false_computation": "false", "condition": "condition", "body": "body"}
_LAYOUT_OPS = frozenset({"transpose", "copy", "bitcast", "reshape"})
_CALLS = frozenset({"fusion", "call", "async-start"})
_LAYOUT = re.compile(r"\w+\[[^\]]*\](\{[^{}]+\})")


class HloLabels(TensorLabels):
    def branches(self, op: Operation) -> BranchLabels:
        if op.name not in ("conditional", "while"):
            return BranchLabels()
        labels: list[str] = []
        for key, value in op.attributes.items():  # the links are in the order of the text
            count = value.count(",") + 1 if value.strip("{} ") else 0
            if key == "branch_computations":
                is_boolean = bool(op.operands) and (op.operands[0].type or "").startswith("pred[")
                labels += TRUE_FALSE if is_boolean else numbered_cases(count)
            elif key in CALLEE_KEYS or key == CONTROL:
                labels += [_BRANCH_KEYS.get(key, "")] * count
        return BranchLabels(links=labels if len(labels) == len(op.links) else ())

    def layout(self, op: Operation, type: str) -> Layout:
        found = _LAYOUT.match(type)
        return Layout(found[1]) if found else NO_LAYOUT

    def changes_layout(self, op: Operation) -> bool:
        return op.name in _LAYOUT_OPS

    def parameter_name(self, value: Value) -> str:
        return dotted_path(op_name(value.op)) if value.op and value.op.name == "parameter" else ""

    def body(self, op: Operation) -> Operation | None:
        callee = op.links[0].owner if op.links and op.name in _CALLS else None
        return callee if isinstance(callee, Operation) and callee.regions else None


LABELS = HloLabels()
