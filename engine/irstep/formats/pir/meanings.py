"""What Paddle's operators do, by name. One that is not listed may do anything."""

from collections.abc import Sequence
from functools import cache

from irstep.formats.pir.syntax import PROGRAM, unlowered
from irstep.ir import UNKNOWN, Meaning

_COMMUTATIVE = """
    add bitwise_and bitwise_or bitwise_xor equal logical_and logical_or logical_xor multiply not_equal
"""
_ELEMENTWISE = """
    abs acos acosh angle asin asinh atan atan2 atanh bitwise_left_shift bitwise_not bitwise_right_shift cast ceil celu
    clip complex conj copysign cos cosh digamma divide elementwise_pow elu erf erfinv exp expm1 floor floor_divide fmax
    fmin gammaincc gammaln gelu greater_equal greater_than hardshrink hardsigmoid hardswish hardtanh heaviside i0 i0e i1
    i1e imag isclose isfinite isinf isnan leaky_relu lerp less_equal less_than lgamma log log10 log1p log2 logical_not
    logit logsigmoid maximum minimum mish nextafter ones_like polygamma pow real reciprocal relu relu6 remainder rint
    round rsqrt scale selu sigmoid sign silu sin sinh softplus softshrink softsign sqrt square stanh subtract swish tan
    tanh tanh_shrink thresholded_relu trunc trunc_divide where zeros_like
"""
_BROADCASTS = "expand expand_as"
_REDUCTIONS = "all amax amin any logsumexp max mean min nansum prod reduce_as sum"
_CONSTANTS = "assign_value full full_int_array"
_PURE = """
    add_n addmm allclose arange argmax argmin argsort assign baddbmm batch_norm_grad bce_loss bicubic_interp
    bilinear_interp bmm cholesky concat conv2d conv2d_transpose conv3d conv3d_transpose cross cross_entropy_with_softmax
    cummax cummin cumprod cumsum depthwise_conv2d depthwise_conv2d_transpose diag diagonal dot dropout_grad einsum
    embedding equal_all eye fc flatten flip frobenius_norm full_like full_with_tensor fused_conv2d_add_act gather
    gather_nd gemm_epilogue grid_sample group_norm huber_loss index_add index_put index_sample index_select
    instance_norm inverse kldiv_loss kron label_smooth layer_norm linear_interp linear_v2 linspace log_softmax
    masked_fill masked_select matmul max_pool2d_with_index mean_all meshgrid mv nearest_interp nll_loss nonzero norm
    numel one_hot p_norm pad pad3d pixel_shuffle pool2d pool3d prelu put_along_axis repeat_interleave reshape rms_norm
    roll scatter scatter_nd_add searchsorted set_value set_value_with_tensor shape shape64
    sigmoid_cross_entropy_with_logits slice softmax split split_with_num squared_l2_norm squeeze stack strided_slice
    swiglu take_along_axis tile topk trace transpose tril triu unbind unfold unique unsqueeze unstack
"""
_RANDOM = "bernoulli dropout gaussian gumbel_softmax multinomial poisson randint randperm rrelu uniform"
_VIEWS = """
    conj diagonal einsum expand expand_as flatten imag index_select meshgrid real reshape slice split split_with_num
    squeeze strided_slice transpose unbind unsqueeze unstack
"""
_UPDATE_FIRST_OPERAND = """
    addmm array_write baddbmm cumprod cumsum flatten index_add index_put masked_fill put_along_axis reshape scatter
    set_value set_value_with_tensor softmax squeeze transpose tril triu unsqueeze
"""
_CINN_REDUCTIONS = "reduce_max reduce_min reduce_prod reduce_sum"
_CINN_PURE = "concat gather generate_shape group fusion reshape slice split"
_GRADIENTS: dict[str | None, Meaning] = {
    "elementwise": Meaning(pure=True, fusible="elementwise"),
    "broadcast": Meaning(pure=True, fusible="reduce"),
    "reduce": Meaning(pure=True, fusible="broadcast"),
}
"""By the kind of the forward op."""

OUTPUT_MARKS = frozenset({"pd_op.fetch", "builtin.shadow_output", "builtin.set_parameter"})
LISTS = frozenset({"builtin.combine", "builtin.slice", "builtin.split"})
"""The ops that put tensors into a list or take them out, without copying."""
VIEWS = frozenset(f"{dialect}.{name}" for dialect in ("pd_op", "cinn_op") for name in _VIEWS.split())
"""The ops whose results may share the storage of their first operand, depending on the kernel."""
RANDOM = frozenset(f"pd_op.{name}" for name in _RANDOM.split())
DIVISIONS = frozenset(f"pd_op.{name}" for name in ("divide", "floor_divide", "remainder", "trunc_divide"))
_WRITE_FIRST_OPERAND = frozenset(f"{_COMMUTATIVE} {_ELEMENTWISE} {_UPDATE_FIRST_OPERAND}".split())


def _each(dialect: str, operators: str, meaning: Meaning) -> dict[str, Meaning]:
    return {f"{dialect}.{operator}": meaning for operator in operators.split()}


@cache
def _table() -> dict[str, Meaning]:
    pure, elementwise = Meaning(pure=True), Meaning(pure=True, fusible="elementwise")
    broadcast, reduce = Meaning(pure=True, fusible="broadcast"), Meaning(pure=True, fusible="reduce")
    return {
        **_each("pd_op", _COMMUTATIVE, Meaning(pure=True, commutative=True, fusible="elementwise")),
        **_each("pd_op", _ELEMENTWISE, elementwise),
        **_each("pd_op", _BROADCASTS, broadcast),
        **_each("pd_op", _REDUCTIONS, reduce),
        **_each("pd_op", _CONSTANTS, Meaning(pure=True, constant=True)),
        **_each("pd_op", f"{_PURE} if", pure),
        **_each("pd_op", _RANDOM, Meaning(reads=True, writes=True)),
        **_each("pd_op", "data feed", Meaning(parameter=True)),
        **_each("pd_op", "create_array empty empty_like", Meaning(allocates=True)),
        **_each("pd_op", "array_length array_read array_to_tensor", Meaning(reads=True)),
        **_each("pd_op", "print", Meaning(io=True)),
        **dict.fromkeys(LISTS, pure),
        **_each("cinn_op", "scale", elementwise),
        **_each("cinn_op", "broadcast", broadcast),
        **_each("cinn_op", _CINN_REDUCTIONS, reduce),
        **_each("cinn_op", _CINN_PURE, pure),
        **dict.fromkeys(OUTPUT_MARKS, Meaning(io=True)),
        "builtin.constant": Meaning(pure=True, constant=True),
        "builtin.parameter": Meaning(parameter=True),
        "cf.has_elements": Meaning(reads=True),
        "cf.stack_create": Meaning(allocates=True),
        "cf.tuple_pop": Meaning(reads=True, writes=True),
        "cf.tuple_push": Meaning(writes=True),
        "cf.yield": Meaning(terminator=True),
        PROGRAM: Meaning(function=True),
    }


@cache
def meaning_of(operator: str) -> Meaning:
    name = unlowered(operator)
    if writes_in_place(operator):
        return Meaning(reads=True, writes=True)
    if name.endswith("_grad") and (forward := _table().get(name.removesuffix("_grad"), UNKNOWN)).pure:
        return _GRADIENTS.get(forward.fusible, Meaning(pure=True))
    return _table().get(name, UNKNOWN)


@cache
def writes_in_place(operator: str) -> bool:
    """Whether the operator overwrites an operand. `batch_norm` updates its statistics even without the underscore."""
    return unlowered(operator).endswith(("_", ".batch_norm"))


def is_batch_norm(operator: str) -> bool:
    return operator.removesuffix("_").endswith("batch_norm")


def written_operands(operator: str, count: int) -> Sequence[int]:
    """The places of the operands that an in-place op overwrites; all of them where that is not known."""
    name = operator.removesuffix("_").removeprefix("pd_op.")
    if is_batch_norm(operator):
        return 1, 2
    if name in ("assign_out", "where"):
        return (1,)
    if name in ("adam", "adamw", "sgd"):  # not the gradient and the learning rate
        return 0, *range(3, count)
    return (0,) if name in _WRITE_FIRST_OPERAND else range(count)
