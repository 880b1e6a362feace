"""The labels of Paddle's branches."""

from irstep.ir import Operation
from irstep.ir.labels import TRUE_FALSE, BranchLabels, Labels


class PirLabels(Labels):
    def branches(self, op: Operation) -> BranchLabels:
        return BranchLabels(regions=TRUE_FALSE if op.name == "pd_op.if" else ())


LABELS = PirLabels()
