"""The labels of MindSpore's branches."""

from irstep.formats.operator_names import TensorLabels
from irstep.ir import Operation
from irstep.ir.labels import TRUE_FALSE, BranchLabels


class MindSporeLabels(TensorLabels):
    def branches(self, op: Operation) -> BranchLabels:
        return BranchLabels(operands=("", *TRUE_FALSE) if op.name in ("Switch", "switch") else ())


LABELS = MindSporeLabels()
