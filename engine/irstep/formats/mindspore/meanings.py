"""What MindSpore's operators do."""

from dataclasses import replace

from irstep.formats.mindspore.text import syntax
from irstep.formats.mindspore.text.types import monad_of
from irstep.formats.scanning import Regex
from irstep.ir import UNKNOWN, Meaning, Operation

_FORWARDING = "Depend StopGradient stop_gradient TupleGetItem tuple_getitem"
_CONTAINERS = """
    MakeTuple make_tuple MakeList make_list ListGetItem list_getitem Switch switch switch_layer EnvironCreate EnvironGet
    EnvironSet EnvironAdd"""
_VIEWS = """
    BroadcastTo Cast ExpandDims Flatten Identity identity RealInner Reshape Slice Split Squeeze StridedSlice Transpose
    Unstack"""
_COMMUTATIVE = "Add Mul Maximum Minimum Equal NotEqual LogicalAnd LogicalOr LogicalXor SquaredDifference"
_ELEMENTWISE = """
    Abs AbsGrad ACos AcosExt ACosGrad Acosh AcoshExt AcoshGrad Addcdiv AddcdivExt Addcmul AddcmulExt AddExt AddN
    AddScalar Angle Asin AsinExt AsinGrad Asinh AsinhExt AsinhGrad Atan Atan2 Atan2Ext AtanExt AtanGrad Atanh BiasAdd
    BitwiseAnd BitwiseAndScalar BitwiseAndTensor BitwiseNot BitwiseOr BitwiseOrScalar BitwiseOrTensor BitwiseXor
    BitwiseXorScalar BitwiseXorTensor Cast Ceil CeLU ClampScalar ClampTensor Complex Cos Cosh Div DivMod DivMods
    DivNoNan Divs Elu EluExt EluGrad EluGradExt EqScalar Erf Erfc Erfinv Exp Exp2 Expm1 FastGeLU FastGeLUGrad Floor
    FloorDiv FloorDivScalar FloorMod FmodScalar FmodTensor Frac Gcd GeLU GeluExt GeLUGrad GeluGradExt Greater
    GreaterEqual GreaterEqualScalar Hardtanh HardtanhGrad HShrink HShrinkGrad HSigmoid HSigmoidGrad HSwish HSwishGrad
    Inv IsClose IsFinite IsInf IsNan IsNegInf LeakyReLUExt LeakyReLUGradExt LeftShift Lerp LerpScalar Less LessEqual
    LessScalar Log Log10 Log1p Log2 LogAddExp LogAddExp2 LogicalNot Logit LogitGrad LogSigmoid LogSigmoidGrad
    MaskedFill MaskedFillScalar Mish MishExt MishGradExt Mod Muls NanToNum Neg NextAfter OnesLike OnesLikeExt Pow
    PowScalarTensor PowTensorScalar PReLU RealDiv Reciprocal ReciprocalGrad ReLU ReLU6 ReLU6Grad ReluGrad
    RemainderScalarTensor RemainderTensorScalar RemainderTensorTensor RightShift Round Rsqrt RsqrtGrad Select
    SelectV2 SeLUExt SeluGrad Sigmoid SigmoidGrad Sign SiLU SiLUGrad Sin Sinc Sinh Softplus SoftplusExt SoftplusGrad
    SoftplusGradExt SoftShrink SoftShrinkGrad Sqrt SqrtGrad Square Sub SubExt SubScalar Tan Tanh TanhGrad TensorAdd
    Threshold ThresholdGrad Trunc Xlogy XLogYScalarOther XLogYScalarSelf ZerosLike ZerosLikeExt"""
_BROADCAST = "BroadcastTo Tile"
_REDUCE = """
    BiasAddGrad LogSumExp Max MeanExt Min Nansum ProdExt ReduceAll ReduceAny ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum SumExt"""
_PURE = """
    Addmm Arange Argmax ArgMaxExt ArgMaxWithValue Argmin ArgMinWithValue AvgPool AvgPoolGrad Baddbmm BatchMatMul
    BatchMatMulExt BatchNormGrad Concat Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv2DExt Conv2DTranspose
    Conv3D Convolution CumProd CumSum CumsumExt Dense DropoutGrad DType EmbeddingDenseBackward ExpandDims Eye Fill
    FillV2 Flatten Gather GatherD GatherNd GroupNorm GroupNormGrad Identity identity IndexSelect LayerNorm
    LayerNormExt LayerNormGrad LayerNormGradExt LogSoftmax LogSoftmaxExt LogSoftmaxGrad MatMul MatMulBiasAddFusion
    MatMulBiasAddReluFusion MatMulExt MaximumGrad MaxPool MaxPoolGrad MinimumGrad Mm NLLLoss NLLLossGrad OneHot
    OneHotExt Ones Pad PadV3 Range Rank RealInner Reshape ReverseV2 RmsNorm RmsNormGrad Roll scalar_add scalar_lt
    ScalarAdd ScalarDiv ScalarEq ScalarGt ScalarLt ScalarMul ScalarSub ScalarToTensor ScatterNd Shape Size Slice
    Softmax SoftmaxBackward SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Split Squeeze Stack
    StackExt StridedSlice StridedSliceGrad TensorShape TopK TopkExt Transpose TrilExt Triu TupleToTensor
    UnsortedSegmentSum Unstack Zeros"""
_WRITERS = Regex(
    r"Assign|Inplace|(?:Sparse|Fused)?Apply[A-Z]|(?:Fused)?(?:Sparse)?Adam|SGD$|Lamb$"
    r"|Scatter(?:Nd)?(?:Update|Add|Sub|Mul|Div|Max|Min)$"
)
_IO_OPERATORS = Regex(r"Print$|TensorDump$|(?:Scalar|Tensor|Image|Histogram)Summary$")
_DECLARED_EFFECT = Regex(r"(?:\{|, )side_effect_(mem|io|hidden): ?(?:Bool\(1\)|[Tt]rue)[,}]")
_NOT_A_PRIMITIVE = Regex(r"S[-_]Prim|call(?:_indirect)?$|.*(?:FuncGraph|HyperMap|[uU]npack|Gradient_)|\w+_\w+$")

FORWARD_FIRST_OPERAND = frozenset(_FORWARDING.split())
"""The operators whose result is their first operand or an item of it, without a copy."""
CONTAINERS = frozenset(_CONTAINERS.split())
"""The operators whose result may hold, or be, any of their operands."""
MAY_BE_VIEWS = frozenset(_VIEWS.split())
"""The operators whose kernels may return the storage of their first operand."""

_GRAPH = Meaning(function=True)
_WRITE = Meaning(reads=True, writes=True)
_IO = Meaning(io=True)
_STRUCTURAL = dict.fromkeys(("UpdateState", "Partial", *FORWARD_FIRST_OPERAND, *CONTAINERS), Meaning(pure=True)) | {
    "Load": Meaning(reads=True),
    "Return": Meaning(terminator=True),
    "return": Meaning(terminator=True),
}
_COMPUTING = (
    dict.fromkeys(_PURE.split(), Meaning(pure=True))
    | dict.fromkeys(_ELEMENTWISE.split(), Meaning(pure=True, fusible="elementwise"))
    | dict.fromkeys(_COMMUTATIVE.split(), Meaning(pure=True, commutative=True, fusible="elementwise"))
    | dict.fromkeys(_BROADCAST.split(), Meaning(pure=True, fusible="broadcast"))
    | dict.fromkeys(_REDUCE.split(), Meaning(pure=True, fusible="reduce"))
)


def meaning(op: Operation) -> Meaning:
    if op.regions:
        return _GRAPH if op.results else UNKNOWN
    return _STRUCTURAL.get(op.name) or _effects(op) or _computing(op)


def _effects(op: Operation) -> Meaning | None:
    """The op's effects, judged from its name, its `side_effect` attributes and the monads that it takes last."""
    if op.links and op.name.startswith("call"):
        return UNKNOWN
    declared = _declared_effects(op) if "side_effect_" in op.text else []
    monads = list(map(monad_of, op.operands[1:][-2:]))
    if any(monads) and _NOT_A_PRIMITIVE.match(op.name):
        monads = []
    writes = "mem" in declared or "U" in monads or (op.name not in _COMPUTING and _WRITERS.match(op.name))
    if "io" in declared or "IO" in monads or (op.name not in _COMPUTING and _IO_OPERATORS.match(op.name)):
        return replace(_WRITE, io=True) if writes else _IO
    return _WRITE if writes else UNKNOWN if declared else None


def _declared_effects(op: Operation) -> list[str]:
    if op.parsed_text is not op.text:
        op.parsed, op.parsed_text = _DECLARED_EFFECT.findall(syntax.parse(op.text).attributes), op.text
    kinds: list[str] = op.parsed
    return kinds


def _computing(op: Operation) -> Meaning:
    found = _COMPUTING.get(op.name, UNKNOWN)
    type = op.results[0].type if op.results else None
    if found.pure and type and type.startswith("<Ref"):  # something writes the result in place
        return Meaning(allocates=True, fusible=found.fusible)
    return found
