"""The labels of HLO's branches and layouts."""

import re

from irstep.formats.hlo.syntax import CALLEE_KEYS, CONTROL
from irstep.ir import Operation
from irstep.ir.labels import TRUE_FALSE, BranchLabels, Labels, numbered_cases

_BRANCH_KEYS = {"true_computation": "true", "false_computation": "false", "condition": "condition", "body": "body"}
_LAYOUT_OPS = frozenset({"transpose", "copy", "bitcast", "reshape"})
_LAYOUT = re.compile(r"\w+\[[^\]]*\](\{[^{}]+\})")


class HloLabels(Labels):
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

    def layout(self, op: Operation, type: str) -> str:
        found = _LAYOUT.match(type) if op.name in _LAYOUT_OPS else None
        return found[1] if found else ""


LABELS = HloLabels()
