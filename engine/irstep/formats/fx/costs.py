"""The FLOPs of PyTorch's operators. A compound operator counts as the simple ops that it is usually made of."""

from collections.abc import Sequence
from math import prod

from irstep.formats.fx.schemas import base_name
from irstep.formats.fx.semantics import is_scalar
from irstep.formats.fx.symbols import SymbolValues
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.syntax import call_of
from irstep.formats.fx.text.tensor_types import tensor_type
from irstep.formats.operator_costs import (
    Formula,
    TabledCosts,
    convolution,
    free,
    operand_sizes,
    per_operand,
    per_result,
    result_sizes,
    table,
)
from irstep.ir import Module, Operation, Value
from irstep.ir.costs import Shape, parse_shapes


def _product(left: int) -> Formula:
    return lambda op: 2 * prod(result_sizes(op)) * operand_sizes(op, left)[-1] + left * prod(result_sizes(op))


def _linear(op: Operation) -> int:
    return prod(result_sizes(op)) * (2 * operand_sizes(op)[-1] + (len(op.operands) > 2))


def _attention(op: Operation) -> int:
    query, key, value = (operand_sizes(op, index) for index in range(3))
    return prod(query[:-1]) * key[-2] * (2 * query[-1] + 2 * value[-1] + 5)


def _convolution(op: Operation) -> int:
    is_transposed = "transpose" in op.name or op.attributes.get("transposed") == "True"
    return convolution(operand_sizes(op) if is_transposed else result_sizes(op), operand_sizes(op, 1))


def _convolution_backward(op: Operation) -> int:
    gradients = op.attributes["output_mask"].split(",")[:2]
    outputs = operand_sizes(op, 1 if op.attributes["transposed"] == "True" else 0)
    return sum("True" in wanted for wanted in gradients) * convolution(outputs, operand_sizes(op, 2))


def _attentions(suffix: str) -> str:
    kinds = ("flash_attention", "flash_attention_for_cpu", "efficient_attention", "cudnn_attention")
    return " ".join(f"_scaled_dot_product_{kind}{suffix}" for kind in kinds)


def _attention_backward(op: Operation) -> int:
    query, key, value = (operand_sizes(op, index) for index in (1, 2, 3))
    return prod(query[:-1]) * key[-2] * (6 * query[-1] + 4 * value[-1] + 10)


class _FxCosts(TabledCosts):
    formulas = table(
        {
            "_assert_scalar _assert_tensor_metadata _unsafe_view alias arange as_strided cat chunk clone copy_ "
            "constant_pad_nd contiguous copy detach embedding empty expand expand_as flatten full full_like gather "
            "get_attr getitem index index_select iota lift_fresh_copy new_ones new_zeros ones ones_like output pad "
            "permute repeat reshape scalar_tensor select size slice split split_with_sizes squeeze stack sym_size t "
            "transpose unbind unflatten unsqueeze view zeros zeros_like builtins.getattr": free,
            "mm bmm matmul": _product(0),
            "addmm baddbmm": _product(1),
            "linear": _linear,
            "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution": _convolution,
            "convolution_backward": _convolution_backward,
            f"scaled_dot_product_attention {_attentions('')}": _attention,
            _attentions("_backward"): _attention_backward,
            "adaptive_avg_pool2d _adaptive_avg_pool2d avg_pool2d max_pool2d max_pool2d_with_indices mean": per_operand(
                1
            ),
            "add_ iadd mul_ imul relu_ to type_as": per_result(1),
            "native_dropout var_mean": per_operand(3),
            "dropout": lambda op: 0 if op.meaning.pure else 3 * prod(result_sizes(op)),
            "softmax _softmax log_softmax _log_softmax _softmax_backward_data rms_norm": per_operand(5),
            "batch_norm _native_batch_norm_legit_no_training _native_batch_norm_legit_functional gelu group_norm "
            "layer_norm native_batch_norm native_group_norm native_layer_norm": per_operand(8),
            "gelu_backward native_batch_norm_backward native_layer_norm_backward": per_operand(14),
        }
    )

    def operator(self, op: Operation) -> str:
        is_free = (op.results and is_scalar(op.result)) or (op.links and op.name == calls.CALL_MODULE)
        return "size" if is_free else base_name(op.name) or op.name

    def runs(self, op: Operation) -> int | None:
        return 1 if op.name == calls.CALL_MODULE and op.links else None

    def inferences(self, module: Module) -> Sequence[object]:
        return (SymbolValues.of(module),)

    def sizes_used(self, module: Module) -> str:
        return SymbolValues.of(module).words

    def shapes(self, op: Operation, value: Value) -> Sequence[Shape] | None:
        if value.type is not None:
            return () if is_scalar(value) else _shapes_of(value.type, op.module)
        if value.op is None or value.op.links or not value.use_set:
            return () if value.op and (value.op.links or op.meaning.io) else None
        # A tuple has no annotation, but the items that are taken from it have.
        items = sorted(value.users, key=lambda user: call_of(user).args[1:])
        if not all(item.name == calls.GETITEM and item.result.type for item in items):
            return None
        found = [self.shapes(item, item.result) for item in items]
        return None if None in found else [shape for shapes in found for shape in shapes or ()]


def _shapes_of(type: str, module: Module) -> Sequence[Shape] | None:
    if (tensor := tensor_type(type)) is None:
        return parse_shapes(type)
    element = "bool" if tensor.element == "b8" else tensor.element
    return parse_shapes(f"{element}[{tensor.sizes}]") or SymbolValues.of(module).shapes(element, tensor.sizes)


COSTS = _FxCosts()
