"""The custom syntax of the common ops of memref, tensor, scf, cf, affine, linalg, vector, llvm and a few more dialects.

Like MLIR's `assemblyFormat`, each entry spells out an op's syntax, so that its text gives the attributes of its
generic form. An entry is a list of tokens:

    %  %*        one operand, or a list of them
    _            the name of a block argument
    name=kind    an attribute; `assembly_formats._KINDS` has the kinds
    word>name    a keyword that sets the unit attribute `name`
    ~            types, or other text without an operand
    (?  )?       an optional part
    +            first in the entry: the op has `operandSegmentSizes`, with one size for each group of operands

Any other token is literal. Types may follow the last token.
"""

from irstep.formats.mlir.text.types import named

_SLICE = "[ static_offsets=mixed ] [ static_sizes=mixed ] [ static_strides=mixed ]"
_SUCCESSOR = "^ (? ( %* : ~ ) )?"
_INS_OUTS = "(? ins ( %* : ~ ) )? (? outs ( %* : ~ ) )?"
_CARRIED = "(? iter_args ( carried ) )?"
_FASTMATH = "(? fastmath fastmath=fastmath )?"
_BOUNDS = "(? max )? lowerBoundMap=bound to (? min )? upperBoundMap=bound"

TABLE: dict[str, dict[str, str]] = {
    # Only operands and types.
    "operands": {
        "builtin": "unrealized_conversion_cast",
        "cf": "br",
        "scf": "condition reduce reduce.return if execute_region while forall.in_parallel",
        "memref": "load store dim rank cast copy dealloc view reshape realloc memory_space_cast dma_start dma_wait "
                  "alloca_scope alloca_scope.return atomic_yield generic_atomic_rmw distinct_objects "
                  "extract_aligned_pointer_as_index extract_strided_metadata",
        "tensor": "empty dim rank cast bitcast extract insert from_elements generate reshape splat",
        "bufferization": "clone dealloc_tensor",
        "vector": "broadcast bitcast shape_cast type_cast splat step vscale fma load store maskedload maskedstore "
                  "gather scatter expandload compressstore create_mask from_elements to_elements interleave "
                  "deinterleave extract_strided_slice insert_strided_slice contract outerproduct print yield",
        "index": "add sub mul divs divu ceildivs ceildivu floordivs rems remu maxs maxu mins minu shl shrs shru and or "
                 "xor casts castu sizeof",
        "llvm": "return br unreachable resume mlir.undef mlir.poison mlir.zero mlir.none srem urem and xor intr.* "
                "freeze bitcast addrspacecast sext fpext fptrunc fptosi fptoui sitofp "
                "ptrtoint inttoptr extractelement insertelement va_arg",
        "gpu": "return terminator yield barrier memcpy memset dealloc",
        "async": "yield await await_all create_group add_to_group",
        "sdy": "return",
        "tosa": "*",
    },
    f"operands {_FASTMATH}": {"complex": "*"},
    "value=symbol": {"func": "constant"},
    "value=index": {"index": "constant"},
    "pred=comparison ( %* )": {"index": "cmp"},
    "%* (? exact>isExact )?": {"arith": "divsi divui shrsi shrui"},
    f"% roundingmode=rounding {_FASTMATH}": {"arith": "truncf"},
    "% , msg=string": {"cf": "assert"},
    f"+ % , {_SUCCESSOR} , {_SUCCESSOR}": {"cf": "cond_br", "llvm": "cond_br"},
    f"(? unsigned>unsignedCmp )? _ = % to % step % {_CARRIED}": {"scf": "for"},
    "+ ( arguments ) = ( %* ) to ( %* ) step ( %* ) (? init ( %* ) )?": {"scf": "parallel"},
    "+ ( arguments ) (? = ( staticLowerBound=mixed ) )? in|to ( staticUpperBound=mixed ) "
    "(? step ( staticStep=mixed ) )? (? shared_outs ( carried ) )?": {"scf": "forall"},
    "% (? -> ~ )? cases=cases default": {"scf": "index_switch"},
    "map=attribute ( %* ) (? [ %* ] )?": {"affine": "apply min max"},
    "condition=attribute ( %* ) (? [ %* ] )? (? -> ~ )? (? else )?": {"affine": "if"},
    f"+ _ = {_BOUNDS} (? step step=index )? {_CARRIED}": {"affine": "for"},
    "(? % , )? % [ map=subscripts ]": {"affine": "load store vector_load vector_store"},
    "% into ( static_basis=mixed )": {"affine": "delinearize_index"},
    "+ ( %* ) (? [ %* ] )?": {"memref": "alloc alloca"},
    "name=symbol": {"memref": "get_global"},
    "% , alignment=i32": {"memref": "assume_alignment"},
    f"+ % {_SLICE}": {"memref": "subview", "tensor": "extract_slice"},
    f"+ % into % {_SLICE}": {"tensor": "insert_slice parallel_insert_slice"},
    "+ % to offset: [ static_offsets=mixed ] , sizes: [ static_sizes=mixed ] , strides: [ static_strides=mixed ]": {
        "memref": "reinterpret_cast"
    },
    "% reassociation=list (? output_shape [ static_output_shape=mixed ] )?": {
        "memref": "collapse_shape expand_shape", "tensor": "collapse_shape expand_shape"
    },
    "(? sym_visibility=string )? (? constant>constant )? sym_name=name : type=text (? = initial_value=contents )? $": {
        "memref": "global"
    },
    "dim ( dim=i64 ) %*": {"tensor": "concat"},
    "+ % (? nofold>nofold )? low [ static_low=mixed ] high [ static_high=mixed ]": {"tensor": "pad"},
    "% (? restrict>restrict )? (? writable>writable )? (? read_only>read_only )?": {
        "bufferization": "to_tensor to_buffer to_memref"
    },
    f"+ (? indexing_maps = indexing_maps=list )? {_INS_OUTS}": {"linalg": "*"},
    f"{_INS_OUTS} dimensions = [ dimensions=mixed ] (? ( parameters ) )?": {"linalg": "broadcast reduce"},
    f"{_INS_OUTS} permutation = [ permutation=mixed ]": {"linalg": "transpose"},
    f"{_INS_OUTS} ( parameters )": {"linalg": "map"},
    f"dimension ( dimension=i64 ) {_INS_OUTS}": {"linalg": "softmax"},
    "dim=i64": {"linalg": "index"},
    "% (? outer_dims_perm = [ outer_dims_perm=mixed ] )? inner_dims_pos = [ inner_dims_pos=mixed ] "
    "inner_tiles = [ static_inner_tiles=mixed ] into %": {"linalg": "unpack"},
    "(? % , )? % [ static_position=mixed ]": {"vector": "extract insert"},
    "[ mask_dim_sizes=mixed ]": {"vector": "constant_mask"},
    "% , [ permutation=mixed ]": {"vector": "transpose"},
    "%* [ mask=mixed ]": {"vector": "shuffle"},
    f"kind=combiner , %* (? [ reduction_dims=mixed ] )? {_FASTMATH}": {"vector": "reduction multi_reduction scan"},
    "+ % [ %* ] , % (? , % )?": {"vector": "transfer_read"},
    "+ % , % [ %* ] (? , % )?": {"vector": "transfer_write"},
    "%*": {"vector": "mask"},
    "%* (? overflow < overflowFlags=overflow > )?": {"llvm": "add sub mul shl trunc"},
    "(? exact>isExact )? (? disjoint>isDisjoint )? (? nneg>nonNeg )? %*": {
        "llvm": "sdiv udiv lshr ashr or zext uitofp"
    },
    "%* (? fastmath fastmathFlags=llvm_fastmath )?": {"llvm": "fadd fsub fmul fdiv frem fneg select"},
    "predicate=predicate %*": {"llvm": "icmp fcmp"},
    "( value=text )": {"llvm": "mlir.constant"},
    "global_name=symbol": {"llvm": "mlir.addressof"},
    "(? volatile>volatile_ )? %* (? < alignment = alignment=i64 > )?": {"llvm": "load store"},
    "% x elem_type=text : ( ~ ) -> ~": {"llvm": "alloca"},
    "(? noWrapFlags=wrap )? % [ rawConstantIndices=indices ] : ~ -> ~ , elem_type=text $": {"llvm": "getelementptr"},
    "%* [ position=mixed ]": {"llvm": "extractvalue insertvalue"},
    "%* [ mask=indices ]": {"llvm": "shufflevector"},
    "+ callee=symbol ( %* ) %*": {"llvm": "call"},  # the last list, of operand bundles, is empty
    "dimension=axis (? upper_bound upper_bound=index )?": {"gpu": "thread_id block_id block_dim grid_dim global_id"},
    "sym_name=name": {"gpu": "module"},
    "sym_name=name = mesh=mesh $": {"sdy": "mesh"},
    "% sharding=sharding": {"sdy": "sharding_constraint reshard"},
}  # fmt: skip

NOT_LIKE_THEIR_DIALECT = named({"linalg": "pack elementwise", "complex": "constant", "tosa": "variable"})
