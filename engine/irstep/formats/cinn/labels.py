"""The labels of CINN's branches."""

from irstep.ir import Operation
from irstep.ir.labels import TRUE_FALSE, BranchLabels, Labels


class CinnLabels(Labels):
    def branches(self, op: Operation) -> BranchLabels:
        return BranchLabels(regions=TRUE_FALSE if op.name == "if" else ())


LABELS = CinnLabels()
