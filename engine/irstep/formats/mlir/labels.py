"""The labels of MLIR's branches."""

import re

from irstep.formats.mlir.op_summary import code_of
from irstep.ir import Operation
from irstep.ir.labels import LOOP, TRUE_FALSE, BranchLabels, Labels, numbered_cases

_CONDITIONAL_BRANCHES = frozenset({"cond_br", "BranchConditional", "brcond"})
_IFS = frozenset(
    {"scf.if", "affine.if", "stablehlo.if", "mhlo.if", "emitc.if", "fir.if", "cir.if", "tosa.cond_if", "tf.IfRegion"}
    | {"torch.prim.If", "sv.if"}
)
_WHILES = frozenset({"scf.while", "stablehlo.while", "mhlo.while", "tosa.while_loop", "tf.WhileRegion"})
_SWITCHES = {"cf.switch": "case_values", "llvm.switch": "case_values", "spirv.Switch": "literals"}
"""The attribute with the case values of each op whose first successor is the default."""
_CASE_OF_BLOCK = re.compile(r"[\[,\n]\s*(-?\d\w*|true|false)\s*:\s*\^")
_CASE_OF_REGION = re.compile(r"\b(case\s+-?\w+|default)\s*\{")
_VALUES = re.compile(r"(?:dense<|array<\w+:?)([-\w\s,\[\]]*)>")


class MlirLabels(Labels):
    def branches(self, op: Operation) -> BranchLabels:
        if op.successors:
            return BranchLabels(successors=_successor_labels(op))
        return BranchLabels(regions=_region_labels(op) if op.regions else ())


def _successor_labels(op: Operation) -> tuple[str, ...]:
    if op.name in _SWITCHES:
        count = len(op.successors) - 1
        cases = _CASE_OF_BLOCK.findall(code_of(op)[1]) or _values(op, _SWITCHES[op.name])
        return ("default", *(f"case {case}" for case in cases if len(cases) == count))
    if op.name == "llvm.invoke":
        return "normal", "unwind"
    return TRUE_FALSE if op.name.rpartition(".")[2] in _CONDITIONAL_BRANCHES and len(op.successors) == 2 else ()


def _region_labels(op: Operation) -> tuple[str, ...]:
    if op.name in ("scf.index_switch", "emitc.switch"):
        syntax, code = code_of(op)
        if syntax.generic:  # it has the default region first, and the custom form has it last
            labels = ["default", *(f"case {case}" for case in _values(op, "cases"))]
        else:
            labels = [" ".join(label.split()) for label in _CASE_OF_REGION.findall(code)]
        return tuple(labels) if len(labels) == len(op.regions) else ()
    if op.name in ("stablehlo.case", "mhlo.case"):
        return tuple(numbered_cases(len(op.regions)))
    return TRUE_FALSE if op.name in _IFS else LOOP if op.name in _WHILES else ()


def _values(op: Operation, attribute: str) -> list[str]:
    """The integers of a dense or array attribute; none if it is written in hexadecimal."""
    found = _VALUES.match(op.attributes.get(attribute, ""))
    return re.findall(r"-?\w+", found[1]) if found else []


LABELS = MlirLabels()
