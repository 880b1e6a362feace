"""What the ops of the common dialects do. An op that is not listed here is unknown, and is left alone."""

import re
from collections.abc import Callable
from functools import lru_cache

from irstep.formats.mlir.text.aliases import aliases_of, may_use_alias
from irstep.formats.mlir.text.lexing import STRING
from irstep.formats.mlir.text.op_summary import code_of
from irstep.formats.mlir.text.types import named
from irstep.ir import UNKNOWN, Kind, Meaning, Operation

_PURE = Meaning(pure=True)
_FUNCTION = Meaning(function=True)
_UPDATES = Meaning(reads=True, writes=True)
_READS = Meaning(reads=True)
_TERMINATOR = Meaning(terminator=True)

_HLO_ELEMENTWISE = """abs add and atan2 cbrt ceil clamp compare complex convert cosine count_leading_zeros divide
    erf exponential exponential_minus_one floor imag is_finite log log_plus_one logistic maximum minimum multiply
    negate not or popcnt power real reduce_precision remainder round_nearest_afz round_nearest_even rsqrt select
    shift_left shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh xor uniform_quantize
    uniform_dequantize"""
_HLO_PURE = """after_all batch_norm_grad batch_norm_inference batch_norm_training bitcast bitcast_convert case
    cholesky concatenate convolution copy dot dot_general dynamic_conv dynamic_gather dynamic_iota dynamic_pad
    dynamic_reshape dynamic_slice dynamic_update_slice einsum fft gather get_dimension_size get_tuple_element if
    iota map optimization_barrier pad partition_id real_dynamic_slice reduce_window replica_id reshape reverse
    rng_bit_generator scatter select_and_scatter set_dimension_size slice sort topk torch_index_select transpose
    triangular_solve tuple unary_einsum while"""
_HLO_BROADCASTS = "broadcast broadcast_in_dim dynamic_broadcast_in_dim"
_HLO_IO = """all_gather all_reduce all_to_all collective_broadcast collective_permute create_token infeed outfeed
    recv reduce_scatter rng send"""
_LINALG = """generic map reduce broadcast transpose fill copy matmul batch_matmul batch_reduce_matmul matvec vecmat
    dot batch_matvec batch_vecmat mmt4d contract elementwise softmax pack unpack add sub mul div max min exp log abs
    batch_mmt4d quantized_batch_matmul
    ceil floor negf sqrt rsqrt square tanh erf powf select reciprocal round div_unsigned quantized_matmul"""

_GROUPS: list[tuple[Meaning, dict[str, str]]] = [
    (Meaning(pure=True, constant=True), {
        "stablehlo": "constant", "mhlo": "constant", "chlo": "constant", "arith": "constant",
        "index": "constant bool.constant", "complex": "constant", "tosa": "const const_shape",
        "func": "constant", "ub": "poison", "spirv": "Constant",
        "llvm": "mlir.constant mlir.undef mlir.poison mlir.zero mlir.addressof", "sdy": "constant",
        "shape": "const_shape const_size const_witness",
    }),
    (Meaning(pure=True, fusible="elementwise"), {
        "stablehlo": _HLO_ELEMENTWISE, "mhlo": _HLO_ELEMENTWISE,
        "chlo": """acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc is_inf is_neg_inf
            is_pos_inf lgamma next_after polygamma sinh square tan zeta broadcast_add broadcast_subtract
            broadcast_multiply broadcast_divide broadcast_maximum broadcast_minimum broadcast_power
            broadcast_compare broadcast_select""",
        "arith": """subi subf divf divsi divui ceildivsi ceildivui floordivsi remf remsi remui negf shli shrsi shrui
            cmpi cmpf select extf extsi extui truncf trunci fptosi fptoui sitofp uitofp index_cast index_castui
            bitcast scaling_extf scaling_truncf""",
        "math": """absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil clampf copysign cos cosh ctlz ctpop
            cttz erf erfc exp exp2 expm1 floor fma fpowi ipowi isfinite isinf isnan isnormal log log10 log1p log2
            powf round roundeven rsqrt sin sincos sinh sqrt tan tanh trunc""",
    }),
    (Meaning(pure=True, commutative=True, fusible="elementwise"), {
        "arith": """addi addf muli mulf andi ori xori maxsi maxui minsi minui maximumf minimumf maxnumf minnumf
            addui_extended mulsi_extended mului_extended""",
    }),
    (Meaning(pure=True, commutative=True), {
        "index": "add mul maxs maxu mins minu and or xor", "llvm": "add mul", "shape": "add mul max min",
        "tosa": "add equal maximum minimum bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor",
        "spirv": """IAdd IMul FAdd FMul IEqual INotEqual FOrdEqual FOrdNotEqual BitwiseAnd BitwiseOr BitwiseXor
            LogicalAnd LogicalOr LogicalEqual LogicalNotEqual""",
    }),
    (Meaning(pure=True, fusible="broadcast"), {"stablehlo": _HLO_BROADCASTS, "mhlo": _HLO_BROADCASTS}),
    (Meaning(pure=True, fusible="reduce"), {"stablehlo": "reduce", "mhlo": "reduce"}),
    (_PURE, {
        "stablehlo": _HLO_PURE, "mhlo": _HLO_PURE, "chlo": "top_k constant_like ragged_dot",
        "builtin": "unrealized_conversion_cast",
        "index": "sub divs divu ceildivs ceildivu floordivs rems remu shl shrs shru cmp casts castu sizeof",
        "complex": """abs add sub mul div neg create re im eq neq exp log sqrt pow conj angle atan2 bitcast cos expm1
            log1p powi rsqrt sign sin tan tanh""",
        "tensor": """bitcast cast collapse_shape concat dim empty expand_shape extract extract_slice from_elements
            gather generate insert insert_slice pad rank reshape scatter splat""",
        "memref": """cast collapse_shape dim expand_shape extract_aligned_pointer_as_index extract_strided_metadata
            get_global memory_space_cast rank reinterpret_cast subview transpose view assume_alignment
            alloca_scope""",
        "scf": "for if while parallel index_switch forall execute_region",
        "affine": "apply min max for if parallel delinearize_index linearize_index", "linalg": "index",
        "vector": """bitcast broadcast constant_mask contract create_mask deinterleave extract extract_strided_slice
            fma from_elements insert insert_strided_slice interleave multi_reduction outerproduct reduction scan
            shape_cast shuffle splat step to_elements transpose type_cast vscale scalable.extract scalable.insert""",
        "gpu": """thread_id block_id block_dim grid_dim global_id lane_id cluster_id cluster_dim cluster_block_id
            cluster_dim_blocks subgroup_id subgroup_size num_subgroups dynamic_shared_memory launch
            subgroup_mma_compute subgroup_mma_constant_matrix subgroup_mma_elementwise""",
        "amdgpu": "mfma wmma scaled_mfma scaled_wmma sparse_mfma fat_raw_buffer_cast make_dma_base",
        "nvgpu": "mma.sync mma.sp.sync rcp", "bufferization": "to_buffer", "quant": "dcast qcast scast",
        "ptr": "constant from_ptr to_ptr ptr_add ptr_diff type_offset",
        "shape": """any assuming_all broadcast concat dim div from_extent_tensor from_extents get_extent index_to_size
            num_elements rank shape_eq shape_of size_to_index split_at to_extent_tensor""",
        "spirv": """AccessChain Bitcast CompositeConstruct CompositeExtract CompositeInsert VectorShuffle Select ISub
            FSub FDiv SDiv UDiv UMod SMod SRem FNegate SNegate Not LogicalNot ShiftLeftLogical ShiftRightLogical
            ShiftRightArithmetic SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual ULessThan ULessThanEqual
            UGreaterThan UGreaterThanEqual FOrdLessThan FOrdLessThanEqual FOrdGreaterThan FOrdGreaterThanEqual
            ConvertFToS ConvertFToU ConvertSToF ConvertUToF FConvert SConvert UConvert mlir.addressof""",
        "tt": """addptr advance bitcast broadcast clampf dot expand_dims fp_to_fp get_num_programs get_program_id
            int_to_ptr join make_range make_tensor_ptr mulhiui precise_divf precise_sqrt ptr_to_int reduce reshape scan
            splat split trans""",
        "ttg": "convert_layout warp_id",
        "llvm": """sub sdiv udiv srem urem and or xor shl lshr ashr fadd fsub fmul fdiv frem fneg icmp fcmp select
            getelementptr extractvalue insertvalue extractelement insertelement shufflevector bitcast addrspacecast
            sext zext trunc fpext fptrunc fptosi fptoui sitofp uitofp ptrtoint inttoptr freeze""",
        "llvm.intr": """abs acos asin atan atan2 bitreverse bswap ceil copysign cos cosh ctlz ctpop cttz exp exp2 exp10
            fabs floor fma fmuladd fshl fshr log log2 log10 maximum maxnum minimum minnum nearbyint pow powi rint round
            roundeven sin sinh smax smin sqrt stepvector tan tanh trunc umax umin get.active.lane.mask""",
        "tosa": """abs sub mul clamp cast concat conv2d conv3d depthwise_conv2d transpose_conv2d avg_pool2d max_pool2d
            matmul exp log negate pad pow reciprocal reduce_max reduce_min reduce_sum reduce_all reduce_any
            reduce_product reshape rsqrt select sigmoid slice tanh tile transpose greater greater_equal argmax
            apply_scale arithmetic_right_shift bitwise_not ceil clz cos erf fft2d floor gather identity intdiv
            logical_left_shift logical_not logical_right_shift rescale resize reverse rfft2d scatter sin table""",
    }),
    (_READS, {
        "memref": "load reshape", "affine": "load vector_load", "vector": "load maskedload expandload",
        "bufferization": "to_tensor", "gpu": "subgroup_mma_load_matrix", "nvgpu": "ldmatrix",
        "amdgpu": "raw_buffer_load",
    }),
    (Meaning(writes=True), {
        "memref": "store dealloc", "affine": "store vector_store", "vector": "store maskedstore compressstore",
        "llvm": "store intr.memset", "gpu": "memset subgroup_mma_store_matrix", "amdgpu": "raw_buffer_store",
        "spirv": "Store", "tt": "store",
    }),
    (_UPDATES, {
        "memref": "copy atomic_rmw generic_atomic_rmw realloc dma_start dma_wait", "gpu": "memcpy",
        "llvm": "intr.memcpy intr.memmove", "tt": "atomic_rmw atomic_cas",
    }),
    (Meaning(allocates=True), {"memref": "alloc alloca", "llvm": "alloca"}),
    (Meaning(io=True), {
        "stablehlo": _HLO_IO, "mhlo": _HLO_IO, "vector": "print", "gpu": "printf barrier", "cf": "assert",
        # These are listed because their regions see the values around them, which an unknown op's may not.
        "omp": "parallel wsloop loop_nest simd distribute teams", "acc": "parallel serial kernels loop data",
        "async": "execute", "spirv": "mlir.loop mlir.selection",
    }),
    (_TERMINATOR, {
        "scf": "condition reduce forall.in_parallel", "cf": "br cond_br switch", "llvm": "unreachable resume",
        "ub": "unreachable", "spirv": "mlir.merge",
        "tensor": "parallel_insert_slice",  # a part of the terminator around it
    }),
]  # fmt: skip

_TABLE = {name: meaning for meaning, dialects in _GROUPS for name in named(dialects)}
_ON_TENSORS_OR_BUFFERS = named({"linalg": _LINALG, "vector": "transfer_write"})
_READS_BUFFERS = named({"vector": "transfer_read gather"})
_LINALG_FAMILIES = ("linalg.conv_", "linalg.depthwise_conv_", "linalg.pooling_")
_PURE_FAMILY = re.compile(
    r"nvvm\.read\.ptx\.sreg\.(?:n?tid|n?ctaid|laneid|warpsize)|rocdl\.(?:workitem|workgroup)\.id\.|llvm\.intr\.vector\."
)
_TERMINATOR_NAME = re.compile(r"[._](?:return|yield|terminator)$|\.Return(?:Value)?$")
_ORDERED_ACCESS = re.compile(r"\bvolatile|\bisVolatile\s*=\s*true|\batomic\b|\bordering\s*=\s*[1-9]")
_STRING = re.compile(STRING)
_SYMBOL = Kind.SYMBOL  # looking up an enum's member takes as long as all the rest of `meaning`


def meaning(op: Operation) -> Meaning:
    if listed := _TABLE.get(op.name):
        return listed
    if op.results and op.results[0].kind is _SYMBOL:
        return _FUNCTION
    return _TERMINATOR if op.successors else _rule_for(op.name)(op)


@lru_cache(maxsize=4_096)
def _rule_for(name: str) -> Callable[[Operation], Meaning]:
    """How to tell the meaning of an op whose operator is not in the table."""
    if _TERMINATOR_NAME.search(name):
        return lambda _: _TERMINATOR
    if name in _ON_TENSORS_OR_BUFFERS or name.startswith(_LINALG_FAMILIES):
        return lambda op: _PURE if op.results and not _may_touch_buffer(op) else _UPDATES
    if name in _READS_BUFFERS:
        return lambda op: _READS if _may_touch_buffer(op) else _PURE
    if _PURE_FAMILY.match(name):
        return lambda _: _PURE
    if name in ("llvm.load", "tt.load"):
        return lambda op: _UPDATES if _is_ordered_access(_code(op)) else _READS
    if name.endswith("hlo.custom_call"):
        return lambda op: _PURE if _is_pure_custom_call(op) else UNKNOWN
    return lambda _: UNKNOWN


@lru_cache(maxsize=1_024)
def _is_ordered_access(code: str) -> bool:
    return _ORDERED_ACCESS.search(code) is not None


def _is_pure_custom_call(op: Operation) -> bool:
    """Whether the call says that it has no side effect, and has no buffer or callee through which to have one."""
    if op.attributes.get("has_side_effect") != "false":
        return False
    return not _may_touch_buffer(op) and not any(link.kind is Kind.SYMBOL for link in op.links)


def _may_touch_buffer(op: Operation) -> bool:
    types = " ".join([_code(op), *[value.type or "" for value in op.operands]])
    if "memref<" in types:
        return True
    return "!" in types and may_use_alias(types) and "memref<" in aliases_of(op).expand(types)


def _code(op: Operation) -> str:
    """The op's text after its operator, without comments, locations and strings."""
    return _without_strings(code_of(op)[1]) if op.text else ""


@lru_cache(maxsize=1_024)
def _without_strings(code: str) -> str:
    return _STRING.sub('""', code)
