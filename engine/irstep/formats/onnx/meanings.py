"""What ONNX's operators do."""

from irstep.formats.onnx.payloads import (
    FUNCTION,
    FUSED_DOMAIN,
    GRAPH,
    INITIALIZER,
    OUTPUT,
    OVERRIDABLE,
    message,
)
from irstep.ir import Analysis, Kind, Meaning, Module, Operation
from irstep.ir.semantics import Semantics, StorageUse

_PURE = Meaning(pure=True)
_RANDOM = Meaning(allocates=True)
"""Each run gives other numbers, so two such ops are never merged. An unused one may go."""
_UNKNOWN = Meaning()
_CONSTANT = Meaning(pure=True, constant=True)
_OVERRIDABLE = Meaning(parameter=True)

_OPERATORS = {
    Meaning(pure=True, commutative=True, fusible="elementwise"): "Add Mul And Or Xor Equal BitwiseAnd BitwiseOr "
    "BitwiseXor",
    Meaning(pure=True, fusible="elementwise"): "Abs Acos Acosh Asin Asinh Atan Atanh BitShift BitwiseNot Cast CastLike "
    "Ceil Celu Clip Cos Cosh Div Elu Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf "
    "IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Neg Not Pow PRelu Reciprocal Relu Round Selu Shrink "
    "Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where",
    Meaning(pure=True, fusible="broadcast"): "Expand",
    Meaning(pure=True, fusible="reduce"): "ArgMax ArgMin GlobalAveragePool GlobalLpPool GlobalMaxPool ReduceL1 "
    "ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    _PURE: "AffineGrid Attention AveragePool BatchNormalization BitCast BlackmanWindow CenterCropPad Col2Im Compress "
    "Concat ConcatFromSequence ConstantOfShape Conv ConvInteger ConvTranspose CumProd CumSum DFT DeformConv "
    "DepthToSpace DequantizeLinear Det DynamicQuantizeLinear Einsum EyeLike Flatten GRU Gather GatherElements GatherND "
    "Gemm GridSample GroupNormalization HammingWindow HannWindow Hardmax If ImageDecoder InstanceNormalization LRN "
    "LSTM LayerNormalization LogSoftmax Loop LpNormalization LpPool MatMul MatMulInteger MaxPool MaxRoiPool MaxUnpool "
    "MeanVarianceNormalization MelWeightMatrix NegativeLogLikelihoodLoss NonMaxSuppression NonZero OneHot Optional "
    "OptionalGetElement OptionalHasElement Pad QLinearConv QLinearMatMul QuantizeLinear RMSNormalization RNN Range "
    "RegexFullMatch Reshape Resize ReverseSequence RoiAlign RotaryEmbedding STFT Scan Scatter ScatterElements "
    "ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap "
    "Shape Size Slice Softmax SoftmaxCrossEntropyLoss SpaceToDepth Split SplitToSequence Squeeze StringConcat "
    "StringNormalizer StringSplit TensorScatter TfIdfVectorizer Tile TopK Transpose Trilu Unique Unsqueeze Upsample "
    "SimplifiedLayerNormalization",
    _RANDOM: "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
    _CONSTANT: "Constant",
    Meaning(function=True): GRAPH,
    Meaning(function=True, pure=True): FUNCTION,
    Meaning(terminator=True): OUTPUT,
}
_ONNXRUNTIME = (
    "Attention BiasGelu DynamicQuantizeMatMul EmbedLayerNormalization FastGelu FusedConv FusedGemm FusedMatMul Gelu "
    "MatMulIntegerToFloat MatMulNBits MultiHeadAttention QuickGelu RotaryEmbedding SkipLayerNormalization "
    "SkipSimplifiedLayerNormalization"
)
_MEANINGS = {name: meaning for meaning, names in _OPERATORS.items() for name in names.split()}
_MEANINGS |= {f"com.microsoft.{name}": _PURE for name in _ONNXRUNTIME.split()}
_PURE_DOMAINS = ("ai.onnx.ml.", "com.microsoft.nchwc.")


def meaning(op: Operation) -> Meaning:
    if op.links:
        return _Calls.of(op.module).meaning(op)
    if found := _MEANINGS.get(op.name):
        return found
    if op.name == INITIALIZER:
        return _OVERRIDABLE if message(op.text).op_type == OVERRIDABLE else _CONSTANT
    if op.name == "Dropout":  # its third operand may switch training on
        return _PURE if len(op.operands) < 3 or op.operands[2].kind is Kind.LITERAL else _RANDOM
    return _PURE if op.name.startswith(_PURE_DOMAINS) else _UNKNOWN


class _Calls(Analysis):
    """The meaning of each function, which is that of all the ops that it can reach."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._known: dict[object, Meaning] = {}

    def meaning(self, call: Operation) -> Meaning:
        callee = call.links[0].owner
        if callee not in self._known:
            queue, found = [callee], set()
            for function in queue:
                for op in function.walk() if isinstance(function, Operation) else ():
                    if not op.links:
                        found.add(meaning(op))
                    elif op.links[0].owner not in queue:
                        queue.append(op.links[0].owner)
            self._known[callee] = next((worst for worst in (_UNKNOWN, _RANDOM) if worst in found), _PURE)
        return self._known[callee]


class _OnnxSemantics(Semantics):
    """How ONNX's ops use storage. Values never change, and only edges order the nodes."""

    has_fixed_operand_types = False

    def storage_use(self, op: Operation) -> StorageUse:
        return StorageUse(exports=op.operands if op.name == OUTPUT else ())

    def may_trap(self, op: Operation) -> bool:
        return False

    def may_not_return(self, op: Operation) -> bool:
        return False

    def is_kernel(self, op: Operation) -> bool:
        return op.name == FUNCTION and message(op.text).domain == FUSED_DOMAIN

    def why_not_outlined(self, op: Operation) -> str | None:
        if op.name == INITIALIZER:
            return "a function cannot hold an initializer"
        if op.regions:
            return "its subgraphs may use values from outside"
        if any(attribute.ref_attr_name for attribute in message(op.text).attribute):
            return "it refers to an attribute of its function"
        return None


SEMANTICS = _OnnxSemantics()
