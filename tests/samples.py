"""Small IR texts, for tests that only need something of each format."""

MLIR = """\
module {
  func.func @f(%arg0: i32, %arg1: i32) -> i32 {
    %0 = arith.addi %arg0, %arg1 : i32
    %1 = arith.addi %arg0, %arg1 : i32
    %2 = arith.muli %0, %1 : i32
    %3 = arith.muli %0, %0 : i32
    %4 = arith.subi %2, %3 : i32
    return %4 : i32
  }
}
"""

MINDSPORE = """\
# IR entry: @1_f_3
# Total subgraphs: 1

# Total params: 1
# Params:
%para1_x: <Tensor[Float32], (2)> : []

subgraph attr:
subgraph instance: 1_f_3 : 0x1
subgraph @1_f_3() {
  %0(CNode_4) = PrimFunc_Add(%para1_x, %para1_x)
      : (<Tensor[Float32], (2)>, <Tensor[Float32], (2)>) -> (<Tensor[Float32], (2)>)
      # Scope: (Default)
  Return(%0)
      : (<Tensor[Float32], (2)>)
      # Scope: (Default)
}
"""

HLO = """\
HloModule jit_f, entry_computation_layout={(f32[4]{0})->f32[4]{0}}

ENTRY main.1 {
  x.1 = f32[4]{0} parameter(0)
  tanh.1 = f32[4]{0} tanh(x.1)
  ROOT add.1 = f32[4]{0} add(tanh.1, x.1)
}
"""

PIR = """\
{
    (%0) = "pd_op.data" () {dtype:float32,name:"x",shape:[4]} : () -> tensor<4xf32>
    (%1) = "pd_op.tanh" (%0) {stop_gradient:[true]} : (tensor<4xf32>) -> tensor<4xf32>
    () = "builtin.shadow_output" (%1) {output_name:"y"} : (tensor<4xf32>) -> \n\
}
"""

CINN = """\
function fn (_A, _B)
{
  serial for (i, 0, 32)
  {
    B[i] = (A[i] + 1.00000000f)
  }
}
"""

BY_FORMAT = {"mlir": MLIR, "mindspore": MINDSPORE, "hlo": HLO, "pir": PIR, "cinn": CINN}

_AFTER_CSE = MLIR.replace("    %3 = arith.muli %0, %0 : i32\n", "").replace("%2, %3", "%2, %2")
MLIR_LOG = "".join(
    f"// -----// IR Dump {header} //----- //\n{text}\n"
    for header, text in [
        ("Before Canonicalizer (canonicalize)", MLIR),
        ("After Canonicalizer (canonicalize)", MLIR),
        ("Before CSE (cse)", MLIR),
        ("After CSE (cse)", _AFTER_CSE),
    ]
)
