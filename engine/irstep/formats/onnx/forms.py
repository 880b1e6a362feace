"""One op as different files show it: with or without its data, and with its subgraphs in any order."""

from irstep.formats.onnx import spelling, weights
from irstep.formats.onnx.inspection import signature_in_any_order
from irstep.formats.onnx.payloads import INITIALIZER, is_node, message, node_tensors
from irstep.ir import Operation
from irstep.ir.forms import FormPairing, PrintedForms

_ONE_SIDED = "only one of the two files has its data"


class _OnnxForms(PrintedForms):
    def align(self, old: Operation, new: Operation) -> FormPairing | None:
        if old.name == new.name and len(old.regions) > 1 and is_node(old):
            was, now = ((len(op.results), signature_in_any_order(op)) for op in (old, new))
            return FormPairing(old.operands, new.operands, True, (), "") if was == now else None
        if old.name != new.name or old.name not in (INITIALIZER, "Constant"):
            return None
        before, after = node_tensors(old.text), node_tensors(new.text)
        if len(before) != 1 or len(after) != 1 or weights.is_known(before[0]) == weights.is_known(after[0]):
            return None
        was, now = ((message(op.text).op_type, spelling.tensor_type(*node_tensors(op.text))) for op in (old, new))
        return FormPairing((), (), True, (), _ONE_SIDED) if was == now else None


FORMS = _OnnxForms()
