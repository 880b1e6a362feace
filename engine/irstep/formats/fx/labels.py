"""What pictures say of FX nodes."""

from irstep.formats.fx.schemas import base_name
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.arguments import attributes_of
from irstep.formats.fx.text.syntax import call_of
from irstep.formats.operator_names import TensorLabels
from irstep.formats.scanning import Regex
from irstep.ir import Operation
from irstep.ir.labels import LOOP, TRUE_FALSE, BranchLabels

_MODULE = Regex(r"torch\.(?:ops(?:\.higher_order)?|(?:nn\.)?functional|_C\._\w++)\.|operator\.|builtins\.")
_DYNAMO_PART = Regex(r"_(?:modules|parameters|buffers)_")
_SHAPE_ARGUMENTS = frozenset({"size", "shape"})


def detail(op: Operation) -> str:
    """The node's member, or else its arguments that are not nodes. The result's type already shows a size."""
    call = call_of(op)
    if call.member or not op.results:
        return call.member
    shown = (text for name, text in attributes_of(call).items() if "%" not in text and name not in _SHAPE_ARGUMENTS)
    return ", ".join(text.replace(", ", ",").removeprefix("torch.") for text in shown if text != "None")


def short_leaf(name: str) -> str:
    """The dotted path of a parameter that Dynamo named.

    `l_self_modules_attn_parameters_weight_` gives `attn.weight`.
    """
    first, *path = _DYNAMO_PART.split(name)
    return ".".join(path).removesuffix("_") if path and first[:2].lower() in ("l_", "g_") else name


class _FxLabels(TensorLabels):
    def operator(self, name: str) -> str:
        found = _MODULE.match(name)
        return name[found.end() if found else 0 :].removesuffix(".default").replace(calls.METHOD, ".")

    def bare_operator(self, name: str) -> str:
        return base_name(name) or name.rpartition(".")[2]

    def branches(self, op: Operation) -> BranchLabels:
        if op.name == "torch.ops.higher_order.cond":
            return BranchLabels(operands=("", *TRUE_FALSE) if call_of(op).args[:1] == (calls.HOLE,) else TRUE_FALSE)
        return BranchLabels(operands=LOOP if op.name == "torch.ops.higher_order.while_loop" else ())

    def line(self, op: Operation) -> str:
        if op.regions:
            return super().line(op)
        return op.module.format.summary(op).replace("torch.ops.", "")


LABELS = _FxLabels()
