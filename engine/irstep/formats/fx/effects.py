"""What a call does, as far as its own text says. Schemas tell most of it, and the tables here have what they omit."""

from functools import lru_cache
from typing import Literal, NamedTuple

from irstep.formats.fx import schemas
from irstep.formats.fx.schemas import Schema, base_name, schema_of
from irstep.formats.fx.text import calls
from irstep.formats.fx.text.calls import HOLE, Call
from irstep.ir import Meaning


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNANNOTATED_VIEWS = _words(
    "_unsafe_view unsafe_split unsafe_split_with_sizes unsafe_chunk lift _to_dense dequantize "
    "inductor_force_stride_order"
)
_COMPOSITES_WITH_NEW_RESULT = _words(
    "linear matmul conv1d conv2d conv3d conv_transpose1d conv_transpose2d layer_norm group_norm rms_norm batch_norm "
    "softmax log_softmax scaled_dot_product_attention where max min sum mean var std var_mean cat stack max_pool1d "
    "max_pool2d max_pool3d adaptive_avg_pool2d argsort sort cumsum outer square size sym_size sym_numel sym_stride "
    "stride numel dim item"
)
_NOT_AS_THE_SCHEMA_SAYS = _words(
    "set_ set_data embedding_bag record_stream _backward gru lstm rnn_relu rnn_tanh rrelu fractional_max_pool2d "
    "fractional_max_pool3d batch_norm_update_stats batch_norm_gather_stats batch_norm_gather_stats_with_counts"
)
_UPDATES_STATISTICS = _words(
    "batch_norm native_batch_norm _batch_norm_impl_index cudnn_batch_norm miopen_batch_norm instance_norm"
)
_TRAINING_PLACE = 5
_UNINITIALISED = _words("empty empty_like empty_strided empty_permuted new_empty new_empty_strided")
_CONVERSIONS = _words("float double half bfloat16 long int short char byte bool cpu cuda")
_QUERIES = _words("size dim numel stride ndimension nelement element_size storage_offset tolist is_contiguous")
_PYTHON_FUNCTIONS = _words(
    "builtins.abs builtins.bool builtins.float builtins.int builtins.len builtins.round torch.sym_max torch.sym_min "
    "torch.sym_float torch.sym_int torch.sym_not torch.sym_ite torch.sym_sum torch._sym_sqrt torch.tensor "
    "torch.Size torch.nn.functional.normalize torch.nn.functional.cross_entropy"
)
_PYTHON_VIEWS = frozenset({calls.GETITEM, calls.GETATTR, "operator.pos", "torch.nn.functional.interpolate"})
_ELEMENTWISE_OPERATORS = _words(
    "add sub mul truediv floordiv mod pow lshift rshift and_ or_ xor eq ne lt gt le ge neg invert abs"
)
_ALSO_ELEMENTWISE = _words("_to_copy masked_fill relu6 hardswish hardsigmoid")
_ALSO_REDUCTIONS = _words("_softmax _log_softmax softmax log_softmax")
_BROADCASTS = _words("expand broadcast_in_dim broadcast_to")
_COMMUTATIVE = _words("add mul eq ne maximum minimum")
_FILLS = _words("full scalar_tensor zeros ones")


class Effects(NamedTuple):
    """What a call does, and which operands it overwrites or aliases.

    `written` and `aliased` give operands by their index.
    """

    meaning: Meaning
    written: tuple[int, ...] = ()
    aliased: tuple[int, ...] = ()
    """The operands whose storage the result may share."""


_UNKNOWN = Effects(Meaning())
_PURE = Meaning(pure=True)
_WRITES = Meaning(writes=True)


@lru_cache(maxsize=8192)
def effects_of(call: Call) -> Effects:
    operator, name = call.operator, base_name(call.operator)
    texts = [*call.args, *(text for _, text in call.kwargs)]
    operands = tuple(range("".join(texts).count(HOLE)))
    if operator in calls.IN_PLACE_OPERATORS:
        return Effects(_WRITES, _operands_at(call, {0}), _operands_at(call, {0}))
    if operator in _PYTHON_VIEWS or (operator.startswith(calls.METHOD) and name in _CONVERSIONS):
        return Effects(_PURE, (), _operands_at(call, {0}))
    if operator.startswith("operator."):
        if name in _ELEMENTWISE_OPERATORS and not any(text[:1] in "([" for text in texts):
            return Effects(Meaning(pure=True, fusible="elementwise"))
        return (
            Effects(_PURE, (), operands * (name != "matmul"))
            if name in (*_ELEMENTWISE_OPERATORS, "matmul")
            else _UNKNOWN
        )
    if (
        operator in _PYTHON_FUNCTIONS
        or operator.startswith("math.")
        or (operator.startswith(calls.METHOD) and name in _QUERIES)
    ):
        return Effects(_PURE) if HOLE not in dict(call.kwargs).get("out", "") else _UNKNOWN
    schema = schema_of(operator)
    if schema is None or name in _NOT_AS_THE_SCHEMA_SAYS:
        return _UNKNOWN
    if written := _written(call, schema, operands):
        return Effects(_WRITES, written, written + _operands_at(call, {0}) * (name in _UPDATES_STATISTICS))
    if schemas.NO_RESULT in schema.traits or schema.written:
        return Effects(Meaning(io=True))
    aliased = operands if _may_alias(name, schema) else ()
    if schemas.RANDOM in schema.traits and not _is_randomness_off(call, schema):
        return Effects(_WRITES, (), aliased)  # it advances the generator, which is not an operand
    if name in _UNINITIALISED or dict(call.kwargs).get("requires_grad", "False") != "False":
        return Effects(Meaning(allocates=True))
    is_commutative = name in _COMMUTATIVE and texts == [HOLE, HOLE] and operator.startswith("torch.ops.")
    is_constant = name in _FILLS and not operands
    meaning = Meaning(pure=True, commutative=is_commutative, constant=is_constant, fusible=_fusible(name, schema))
    return Effects(meaning, (), aliased)


def _operands_at(call: Call, places: set[int] | frozenset[int]) -> tuple[int, ...]:
    """The operands inside these arguments. Keyword arguments follow the positional ones."""
    texts = [*call.args, *(text for _, text in call.kwargs)]
    owners = [place for place, text in enumerate(texts) for _ in range(text.count(HOLE))]
    return tuple(index for index, place in enumerate(owners) if place in places)


def _argument(call: Call, place: int, *names: str) -> str | None:
    return (
        call.args[place] if place < len(call.args) else next((text for key, text in call.kwargs if key in names), None)
    )


def _written(call: Call, schema: Schema, operands: tuple[int, ...]) -> tuple[int, ...]:
    name, keywords = base_name(call.operator), dict(call.kwargs)
    if HOLE in keywords.get("out", ""):
        return _operands_at(call, {len(call.args) + list(keywords).index("out")})
    if schema.written:
        return _operands_at(call, schema.written) if max(schema.written) < len(call.args) else operands
    if name in _UPDATES_STATISTICS:
        return () if _argument(call, _TRAINING_PLACE, "training", "use_input_stats") == "False" else operands[1:]
    if call.operator.startswith(schemas.FUNCTIONAL):
        if name == "embedding":
            return () if _argument(call, 3, "max_norm") in (None, "None") else operands
        flags = call.args[3:] if "dropout" in name else call.args[1:] * _may_take_inplace(name, schema)
        if keywords.get("inplace", "False") != "False" or "True" in flags:
            return operands[:1]
    return ()


def _may_take_inplace(name: str, schema: Schema) -> bool:
    return schemas.ELEMENTWISE in schema.traits or schema_of(f"torch.{name}_") is not None


def _may_alias(name: str, schema: Schema) -> bool:
    if name in _COMPOSITES_WITH_NEW_RESULT:
        return False
    return schemas.VIEW in schema.traits or schemas.COMPOSITE in schema.traits or name in _UNANNOTATED_VIEWS


def _is_randomness_off(call: Call, schema: Schema) -> bool:
    """Whether the op is random only through a dropout, and its arguments switch that off."""
    parameters = schema.parameters
    if "dropout_p" in parameters:
        return _argument(call, parameters.index("dropout_p"), "dropout_p") in (None, "0.0", "0")
    return "train" in parameters and _argument(call, parameters.index("train"), "train", "training") == "False"


def _fusible(name: str, schema: Schema) -> Literal["elementwise", "broadcast", "reduce"] | None:
    if schemas.REDUCTION in schema.traits or name in _ALSO_REDUCTIONS:
        return "reduce"
    if schemas.ELEMENTWISE in schema.traits or name in _ALSO_ELEMENTWISE:
        return "elementwise"
    return "broadcast" if name in _BROADCASTS else None
