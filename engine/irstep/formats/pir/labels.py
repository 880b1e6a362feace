"""The labels of Paddle's branches, parameters and fused groups."""

from irstep.formats.operator_names import TensorLabels
from irstep.ir import Operation, Value
from irstep.ir.labels import TRUE_FALSE, BranchLabels


class PirLabels(TensorLabels):
    def branches(self, op: Operation) -> BranchLabels:
        return BranchLabels(regions=TRUE_FALSE if op.name == "pd_op.if" else ())

    def parameter_name(self, value: Value) -> str:
        return value.op.module.format.detail(value.op) if value.op and value.op.meaning.parameter else ""

    def body(self, op: Operation) -> Operation | None:
        return op if op.name in ("cinn_op.group", "cinn_op.fusion") and op.regions else None


LABELS = PirLabels()
