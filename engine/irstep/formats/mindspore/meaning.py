"""What MindSpore's operators do."""

import re
from dataclasses import replace

from irstep.formats.mindspore.types import monad_of
from irstep.ir import UNKNOWN, Meaning, Operation

_PLUMBING = """
    UpdateState Depend MakeTuple make_tuple MakeList make_list TupleGetItem tuple_getitem ListGetItem list_getitem
    Partial Switch switch switch_layer EnvironCreate EnvironGet EnvironSet EnvironAdd StopGradient stop_gradient"""
_COMMUTATIVE = "Add Mul Maximum Minimum Equal NotEqual LogicalAnd LogicalOr LogicalXor SquaredDifference"
_ELEMENTWISE = """
    Abs ACos Acosh AddExt AddN AddScalar Asin Asinh Atan Atan2 Atanh BiasAdd BitwiseAnd BitwiseOr BitwiseXor Cast Ceil
    ClampScalar ClampTensor Cos Cosh Div DivNoNan Divs Elu EluGrad Erf Erfc Exp Expm1 FastGeLU FastGeLUGrad Floor
    FloorDiv FloorMod GeLU GeLUGrad GeluExt GeluGradExt Greater GreaterEqual GreaterEqualScalar HSigmoid HSigmoidGrad
    HSwish HSwishGrad Inv IsFinite IsInf IsNan LeakyReLUExt Less LessEqual LessScalar Log Log1p LogicalNot MaskedFill
    Mish Mod Muls Neg OnesLike Pow PowScalarTensor PowTensorScalar RealDiv Reciprocal ReLU ReLU6 ReLU6Grad ReluGrad
    Round Rsqrt RsqrtGrad Select Sigmoid SigmoidGrad Sign SiLU SiLUGrad Sin Sinh Softplus SoftplusGrad Sqrt SqrtGrad
    Square Sub SubExt SubScalar Tan Tanh TanhGrad TensorAdd Trunc ZerosLike"""
_BROADCAST = "BroadcastTo Tile"
_REDUCE = "BiasAddGrad MeanExt ProdExt ReduceAll ReduceAny ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum SumExt"
_PURE = """
    Argmax ArgMaxExt ArgMaxWithValue Argmin ArgMinWithValue AvgPool AvgPoolGrad BatchMatMul BatchMatMulExt
    BatchNormGrad Concat Conv2D Conv2DBackpropFilter Conv2DBackpropInput Conv2DTranspose Conv3D CumSum Dense DType
    ExpandDims Fill FillV2 Flatten Gather GatherD GatherNd Identity identity LayerNorm LayerNormExt LayerNormGrad
    LayerNormGradExt LogSoftmax LogSoftmaxGrad MatMul MatMulBiasAddFusion MatMulBiasAddReluFusion MatMulExt
    MaximumGrad MaxPool MaxPoolGrad MinimumGrad NLLLoss NLLLossGrad OneHot Ones Pad PadV3 Range Rank RealInner Reshape
    ScalarAdd scalar_add ScalarDiv ScalarEq ScalarGt ScalarLt scalar_lt ScalarMul ScalarSub ScalarToTensor ScatterNd
    Shape Size Slice Softmax SoftmaxBackward SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits Split
    Squeeze Stack StridedSlice StridedSliceGrad TensorShape TopK Transpose TupleToTensor UnsortedSegmentSum Unstack
    Zeros"""
_WRITERS = re.compile(
    r"Assign|Inplace|(?:Sparse|Fused)?Apply[A-Z]|(?:Fused)?(?:Sparse)?Adam|SGD$|Lamb$"
    r"|Scatter(?:Nd)?(?:Update|Add|Sub|Mul|Div|Max|Min)$"
)
_IO_OPERATORS = re.compile(r"Print$|TensorDump$|(?:Scalar|Tensor|Image|Histogram)Summary$")
_EFFECT = re.compile(r"side_effect_(mem|io|hidden): (?:Bool\(1\)|[Tt]rue)")
_NOT_A_PRIMITIVE = re.compile(r"S[-_]Prim|call(?:_indirect)?$|.*(?:FuncGraph|HyperMap|[uU]npack|Gradient_)|\w+_\w+$")

_GRAPH = Meaning(function=True)
_WRITE = Meaning(reads=True, writes=True)
_IO = Meaning(io=True)
_STRUCTURAL = dict.fromkeys(_PLUMBING.split(), Meaning(pure=True)) | {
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
    """Judged from the operator's name, its `side_effect` attributes and the monads that it takes last."""
    if op.links and op.name.startswith("call"):
        return UNKNOWN
    declared = _EFFECT.findall(op.text, 0, op.text.find("\n      #") % (len(op.text) + 1))
    monads = [monad_of(value) for value in op.operands[1:][-2:]]
    if any(monads) and _NOT_A_PRIMITIVE.match(op.name):
        monads = []
    writes = "mem" in declared or "U" in monads or (op.name not in _COMPUTING and _WRITERS.match(op.name))
    if "io" in declared or "IO" in monads or (op.name not in _COMPUTING and _IO_OPERATORS.match(op.name)):
        return replace(_WRITE, io=True) if writes else _IO
    return _WRITE if writes else UNKNOWN if declared else None


def _computing(op: Operation) -> Meaning:
    found = _COMPUTING.get(op.name, UNKNOWN)
    type = op.results[0].type if op.results else None
    if found.pure and type and type.startswith("<Ref"):  # something writes the result in place
        return Meaning(allocates=True)
    return found
