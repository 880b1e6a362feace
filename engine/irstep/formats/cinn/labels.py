"""The labels of CINN's branches."""

from irstep.formats.operator_names import TensorLabels
from irstep.ir import Operation
from irstep.ir.labels import TRUE_FALSE, BranchLabels


class CinnLabels(TensorLabels):
    def branches(self, op: Operation) -> BranchLabels:
        return BranchLabels(regions=TRUE_FALSE if op.name == "if" else ())


LABELS = CinnLabels()
