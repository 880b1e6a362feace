"""Attributes and constants as Python values, in every format."""

import json
import math
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irstep
from compilers import python_with
from examples import EXAMPLES
from irstep import Rewriter, Splat, String, rule
from irstep.formats.mlir.text import attribute_values
from irstep.ir import edits
from mlir_tools import first, mlir_opt
from third_party import tac_installed  # noqa: F401

STABLEHLO = """func.func @main(%a: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xi1>, tensor<2xf32>) {
  %0 = stablehlo.transpose %a, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %one = stablehlo.constant dense<1.000000e+00> : tensor<f32>
  %1 = stablehlo.broadcast_in_dim %one, dims = [] : (tensor<f32>) -> tensor<2x2xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<2x2xf32>
  %3 = stablehlo.compare GT, %2, %a, FLOAT : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xi1>
  %4 = stablehlo.reduce(%2 init: %one) applies stablehlo.add across dimensions = [0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %5 = stablehlo.dot_general %2, %a, contracting_dims = [1] x [0] : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %5, %3, %4 : tensor<2x2xf32>, tensor<2x2xi1>, tensor<2xf32>
}
"""  # noqa: E501
ARITH = """func.func @main(%a: i32, %x: f32) -> (i1, f32) {
  %c = arith.constant 7 : i32
  %0 = arith.cmpi slt, %a, %c : i32
  %1 = arith.addf %x, %x : f32
  "test.op"() {flag, label = "a\\22b", sizes = array<i32: 1, 2>, scale = 0.5 : f32, table = {n = 1 : i8}} : () -> ()
  return %0, %1 : i1, f32
}
"""
HLO = """HloModule m

ENTRY main {
  a = f32[2,2]{1,0} parameter(0)
  t = f32[2,2]{1,0} transpose(a), dimensions={1,0}
  one = f32[] constant(1)
  ones = f32[2,2]{1,0} broadcast(one), dimensions={}
  table = s32[2,2]{1,0} constant({ { 1, 2 }, { 3, 4 } })
  s = f32[1,2]{1,0} slice(t), slice={[0:1], [0:2]}
  p = f32[3,2]{1,0} pad(s, one), padding=1_1x0_0
  c = pred[2,2]{1,0} compare(t, ones), direction=GT
  ROOT m = f32[2,2]{1,0} multiply(t, ones)
}
"""
PIR = """{
    (%0) = "pd_op.data" () {dtype:float32,name:"x",place:Place(undefined:0),shape:[2,2],stop_gradient:[true]} : () -> tensor<2x2xf32>
    (%1) = "pd_op.transpose" (%0) {perm:[1,0],stop_gradient:[true]} : (tensor<2x2xf32>) -> tensor<2x2xf32>
    (%2) = "pd_op.full" () {dtype:float32,place:Place(undefined:0),shape:[2,2],stop_gradient:[true],value:1} : () -> tensor<2x2xf32>
    (%3) = "pd_op.multiply" (%1, %2) {stop_gradient:[true]} : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
}
"""  # noqa: E501
MINDSPORE = """# IR entry: @f
subgraph attr:
subgraph @f(%para1_x) {
  %0(a) = Conv2D(%para1_x, I64(-1), (I64(0), I64(1))) primitive_attrs: {kernel_size: (I64(3), I64(3)), format: "NCHW", eps: F32(0.5), on: Bool(1)}
      : (<Tensor[Float32], (2)>, <Int64, NoShape>, <Tuple[Int64*2], TupleShape(NoShape, NoShape)>) -> (<Tensor[Float32], (2)>)
  %1(b) = Mul(%0, Tensor(shape=[2], dtype=Float32, value=[ 1.00000000e+00  1.00000000e+00]))
      : (<Tensor[Float32], (2)>, <Tensor[Float32], (2), value=...>) -> (<Tensor[Float32], (2)>)
  Return(%1)
      : (<Tensor[Float32], (2)>)
}
"""  # noqa: E501

ATTRIBUTES = [
    (STABLEHLO, "stablehlo.transpose", "permutation", [1, 0], [0, 1], "dims = [0, 1]"),
    (STABLEHLO, "stablehlo.constant", "value", 1.0, -math.inf, "dense<0xFF800000> : tensor<f32>"),
    (STABLEHLO, "stablehlo.compare", "comparison_direction", "GT", "LE", "compare LE, %2"),
    (STABLEHLO, "stablehlo.reduce", "dimensions", [0], [1], "across dimensions = [1]"),
    (STABLEHLO, "stablehlo.multiply", "my.note", None, [1, 2.5], "{my.note = [1, 2.500000e+00]}"),
    (
        STABLEHLO,
        "stablehlo.dot_general",
        "dot_dimension_numbers",
        {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [0]},
        {"lhs_contracting_dimensions": [0], "rhs_contracting_dimensions": [0]},
        "#stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>",
    ),
    (ARITH, "arith.constant", "value", 7, -3, "arith.constant -3 : i32"),
    (ARITH, "arith.cmpi", "predicate", "slt", "uge", "arith.cmpi uge, %a"),
    (ARITH, "test.op", "flag", True, None, '"test.op"() {label'),
    (ARITH, "test.op", "label", 'a"b', "two\nlines, {", 'label = "two\\0Alines, {"'),
    (ARITH, "test.op", "sizes", [1, 2], [], "sizes = array<i32>"),
    (ARITH, "test.op", "scale", 0.5, 2, "scale = 2.000000e+00 : f32"),
    (ARITH, "test.op", "table", {"n": 1}, {"n": 5}, "table = {n = 5 : i8}"),
    (HLO, "transpose", "dimensions", [1, 0], [0, 1], "dimensions={0,1}"),
    (HLO, "constant", "value", 1.0, 0.25, "constant(0.25)"),
    (HLO, "slice", "slice", [[0, 1, 1], [0, 2, 1]], [[1, 2, 1], [0, 2, 1]], "slice={[1:2:1], [0:2:1]}"),
    (HLO, "pad", "padding", [[1, 1, 0], [0, 0, 0]], [[2, 0, 0], [0, 0, 0]], "padding=2_0_0x0_0_0"),
    (HLO, "compare", "direction", "GT", "LE", "direction=LE"),
    (PIR, "pd_op.transpose", "perm", [1, 0], [0, 1], "{perm:[0,1],stop"),
    (PIR, "pd_op.full", "value", 1, 0.5, "value:0.5}"),
    (PIR, "pd_op.data", "name", "x", "y", 'name:"y"'),
    (PIR, "pd_op.data", "stop_gradient", [True], [False], "stop_gradient:[false]"),
    (MINDSPORE, "Conv2D", "kernel_size", [3, 3], [5, 1], "kernel_size: (I64(5), I64(1))"),
    (MINDSPORE, "Conv2D", "format", "NCHW", "NHWC", 'format: "NHWC"'),
    (MINDSPORE, "Conv2D", "eps", 0.5, 1, "eps: F32(1)"),
    (MINDSPORE, "Conv2D", "on", True, None, "F32(0.5)}"),
    (MINDSPORE, "Mul", "axis", None, 2, "primitive_attrs: {axis: I64(2)}"),
]
IDS = [f"{operator}-{name}" for _, operator, name, *_ in ATTRIBUTES]


def opened(text, operator):
    module = irstep.parse(text).module
    rewriter = Rewriter(module)
    rewriter.anchor = first(module, operator)
    return module, rewriter, rewriter.anchor


def with_attribute_set(text, operator, name, value):
    module, rewriter, op = opened(text, operator)
    rewriter.set_attribute(op, name, value)
    return module.text()


def with_op_rebuilt(text, operator, name, value):
    module, rewriter, op = opened(text, operator)
    if not op.regions:
        attributes = {key: op.attribute(key) for key in op.attributes} | {name: value}
        rewriter.replace(op, rewriter.create(operator, *op.operands, attributes=attributes))
    return module.text()


def with_constant(text, operator, value, type=None):
    module, rewriter, op = opened(text, operator)
    constant = rewriter.constant(value, type)
    if type is None:
        rewriter.set_operand(op, 1, constant)
    return module.text()


@pytest.mark.parametrize(("text", "operator", "name", "old", "new", "written"), ATTRIBUTES, ids=IDS)
def test_an_attribute_is_read_set_and_restored(text, operator, name, old, new, written):
    module, rewriter, op = opened(text, operator)
    assert op.attribute(name) == old
    assert all(type(each) is str for each in op.attributes.values())
    rewriter.set_attribute(op, name, old)
    assert not rewriter.has_edits
    rewriter.set_attribute(op, name, new)
    assert written in module.text()
    assert first(irstep.parse(module.text()).module, operator).attribute(name) == new
    edits.revert(module, rewriter.commit()[0])
    assert module.text() == text


@pytest.mark.parametrize(("text", "operator", "name", "old", "new", "written"), ATTRIBUTES, ids=IDS)
def test_a_new_op_takes_python_values(text, operator, name, old, new, written):
    rebuilt = first(irstep.parse(with_op_rebuilt(text, operator, name, new)).module, operator)
    assert rebuilt.attribute(name) == (old if rebuilt.regions else new)


PRODUCTS = [(STABLEHLO, "stablehlo.multiply"), (HLO, "multiply"), (PIR, "pd_op.multiply"), (MINDSPORE, "Mul")]


@pytest.mark.parametrize(("text", "operator"), PRODUCTS, ids=[operator for _, operator in PRODUCTS])
def test_a_rule_tests_for_one_and_makes_a_splat(text, operator):
    _, _, op = opened(text, operator)
    assert op.operands[0].constant is None
    assert op.operands[1].constant == 1.0
    assert op.operands[1].constant != 2.0
    made = first(irstep.parse(with_constant(text, operator, 2.5)).module, operator).operands[1].constant
    assert made == Splat(2.5, op.operands[1].constant.shape)


def test_constants_that_are_not_splats():
    assert [op.constant for op in opened(HLO, "pad")[0].ops() if op.label == "table"] == [[[1, 2], [3, 4]]]
    assert [value.constant for value in opened(MINDSPORE, "Conv2D")[2].operands] == [None, -1, [0, 1]]
    assert opened(HLO.replace("constant(1)", "constant({...})"), "constant")[2].constant is None


def test_a_tensor_that_is_overwritten_is_no_constant():
    assert opened(PIR.replace('multiply" (%1, %2)', 'multiply_" (%2, %1)'), "pd_op.full")[2].constant is None


@pytest.mark.usefixtures("tac_installed")
def test_a_third_party_format_gets_the_default():
    module, rewriter, constant = opened(Path("sample.tac").read_text(), "const")
    assert constant.constant == 2
    rewriter.set_attribute(constant, "value", 3)
    assert rewriter.constant(4).constant == 4
    assert [op.constant for op in irstep.parse(module.text()).module.ops() if op.name == "const"] == [4, 3]
    with pytest.raises(ValueError, match="it takes a value such as 3"):
        rewriter.set_attribute(constant, "value", [1])


def test_a_cinn_statement_has_only_its_text():
    module = irstep.load(EXAMPLES / "cinn_capture.cinn").module
    op = next(op for op in module.ops() if "text" in op.attributes)
    assert op.attribute("text") == op.attributes["text"]
    with pytest.raises(ValueError, match="only the attribute"):
        Rewriter(module).set_attribute(op, "extent", 4)


def test_a_splat_reads_as_nested_lists():
    assert Splat(0, (2, 2)) == [[0, 0], [0, 0]] != Splat(0, (2, 3))
    assert Splat(1, (3,))[1:] == [1, 1]
    assert Splat(1, (1, 2)).tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('dense<"0x0000803F00000040"> : tensor<2xf32>', [1.0, 2.0]),
        ("dense<0x7F80> : tensor<2xbf16>", Splat(math.inf, (2,))),
        ("dense<[[true], [false]]> : tensor<2x1xi1>", [[True], [False]]),
        ("dense<> : tensor<0xi64>", []),
        ("[#stablehlo<precision DEFAULT>]", ["DEFAULT"]),
        *[
            (text, text)
            for text in ('dense<"0xDEADBEEF"> : tensor<4xf32>', "dense<(1.0,2.0)> : tensor<complex<f32>>", "@f", "f32")
        ],
    ],
)
def test_mlir_spellings(text, value):
    assert attribute_values.parse(text) == value


@given(st.floats(allow_nan=False) | st.integers(-(2**63), 2**63 - 1) | st.booleans() | st.text().map(String))
def test_an_mlir_value_reads_back(value):
    assert attribute_values.parse(attribute_values.spell([value], None)) == [value]


@pytest.mark.parametrize(
    ("text", "operator", "name", "value", "cause"),
    [
        (STABLEHLO, "stablehlo.transpose", "permutation", [0.5], "it takes an integer"),
        (STABLEHLO, "stablehlo.transpose", "permutation", 1, "it takes a list"),
        (STABLEHLO, "stablehlo.transpose", "permutation", "array<i64: 1", "never closed"),
        (STABLEHLO, "stablehlo.multiply", "sizes", [1], "does not know this attribute's type"),
        (STABLEHLO, "stablehlo.compare", "comparison_direction", "BIGGER", "one of EQ"),
        (STABLEHLO, "stablehlo.constant", "value", [1.0, 2.0], r"its shape is \[2\]"),
        (STABLEHLO, "func.func", "sym_name", "other", "create a new op"),
        (ARITH, "arith.constant", "value", 2**40, "an integer from"),
        (ARITH, "test.op", "scale", {1}, "a set is not a number"),
        (HLO, "multiply", "dimensions", [1], "does not know this attribute"),
        (HLO, "constant", "value", 1e60, "too large for f32"),
        (PIR, "pd_op.transpose", "perm", [0.5], "it takes an integer"),
        (MINDSPORE, "Conv2D", "on", 7, "True or False"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(text, operator, name, value, cause):
    with pytest.raises(ValueError, match=cause):
        with_attribute_set(text, operator, name, value)


@pytest.mark.parametrize(
    "line",
    [
        "%0 = linalg.fill ins(%x : f32) outs(%t : tensor<2xf32>) -> tensor<2xf32>",
        "%0 = linalg.map {math.exp} ins(%t : tensor<2xf32>) outs(%t : tensor<2xf32>)",
    ],
)
def test_a_custom_form_that_hides_a_region_is_not_rewritten(line):
    text = f"func.func @f(%x: f32, %t: tensor<2xf32>) {{\n  {line}\n  return\n}}\n"
    with pytest.raises(ValueError, match="--mlir-print-op-generic"):
        with_attribute_set(text, line.split()[2], "my.n", 1)


def test_setting_an_attribute_is_a_step_that_a_trace_keeps(tmp_path):
    @rule("root = stablehlo.transpose(x)")
    def sort_axes(match, rewriter):
        rewriter.set_attribute(match.root, "permutation", sorted(match.root.attribute("permutation")))

    irstep.save(irstep.run(irstep.parse(STABLEHLO), sort_axes, check=True), tmp_path / "t.irstep")
    cursor = irstep.load(tmp_path / "t.irstep", check=True)
    op = first(cursor.module, "stablehlo.transpose")
    assert cursor.forward()
    assert (op.attribute("permutation"), cursor.step.change.changed) == ([0, 1], [op.id])
    assert not cursor.forward()
    assert not cursor.trace.findings


@pytest.mark.parametrize("options", [(), ("--mlir-print-op-generic",)])
def test_an_operand_of_another_type_is_written_with_that_type(options):
    text = """func.func @f(%a: tensor<4xf32>, %b: tensor<2x2xf32>) -> tensor<4xf32> {
      %0 = "test.use"(%a, %a) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
      return %0 : tensor<4xf32>
    }"""
    module, rewriter, op = opened(mlir_opt(text, *options).stdout, "test.use")
    rewriter.set_operand(op, 1, op.block.arguments[1])
    assert "(tensor<4xf32>, tensor<2x2xf32>) -> tensor<4xf32>" in mlir_opt(module.text()).stdout.split("test.use")[1]


def rewritten(text):
    rows = [(text, operator, name, new) for source, operator, name, _, new, _ in ATTRIBUTES if source == text]
    return [change(*row) for row in rows for change in (with_attribute_set, with_op_rebuilt)]


def test_mlir_opt_reads_what_is_written():
    constants = [
        (-0.0, "f32"),
        (1e-7, "f64"),
        (math.nan, "tensor<2xf16>"),
        (True, "i1"),
        ([[1], [2]], "tensor<2x1xi8>"),
    ]
    texts = rewritten(ARITH) + [with_constant(ARITH, "arith.addf", *constant) for constant in constants]
    generic = mlir_opt(ARITH, "--mlir-print-op-generic").stdout
    texts += [with_attribute_set(generic, operator, "my.n", 1) for operator in ("arith.cmpi", "func.func")]
    texts.append(with_attribute_set(generic, "arith.cmpi", "predicate", "ne"))
    done = mlir_opt("// -----\n".join(texts), "--split-input-file")
    assert (done.returncode, done.stderr) == (0, "")
    assert all(text in done.stdout for text in ("cmpi uge", "cmpi ne", "dense<[[1], [2]]>", "-0.0", "dense<0x7E00>"))


def test_a_rebuilt_op_keeps_properties_that_are_no_attributes():
    text = "func.func @f(%a: i32) -> i32 {\n  %0 = llvm.add %a, %a overflow<nsw> : i32\n  return %0 : i32\n}\n"
    rebuilt = with_op_rebuilt(mlir_opt(text, "--mlir-print-op-generic").stdout, "llvm.add", "my.n", 1)
    assert "overflow<nsw> {my.n = 1 : i64}" in mlir_opt(rebuilt).stdout


def run_in(compiler, script, data=None):
    done = subprocess.run([python_with(compiler), "-c", script], input=json.dumps(data), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_jaxlib_reads_what_is_written():
    stablehlo = [*rewritten(STABLEHLO), with_constant(STABLEHLO, "stablehlo.multiply", [[1, 2], [3, 4.5]])]
    constants = [(2.5, None), ([[1, 2], [3, math.inf]], None), (True, "pred[3]"), (-0.0, "bf16[]"), ([1, 2], "u8[2]")]
    hlo = rewritten(HLO) + [with_constant(HLO, "multiply", *constant) for constant in constants]
    script = """
import json, sys
from jax._src.interpreters import mlir
from jaxlib import _hlo
stablehlo, hlo = json.load(sys.stdin)
with mlir.make_ir_context():
    for text in stablehlo:
        print(mlir.ir.Module.parse(text))
for text in hlo:
    print(_hlo.hlo_module_from_text(text).to_string())
"""
    printed = run_in("jax", script, [stablehlo, hlo])
    assert all(text in printed for text in ("dims = [0, 1]", "contracting_dims = [0] x [0]", "padding=2_0x0_0", "2.5"))


def test_pir_is_written_as_paddle_prints_it():
    """Paddle has no parser for its text, so this compares with the program that Paddle builds."""
    script = """
import paddle
paddle.enable_static()
program = paddle.static.Program()
with paddle.static.program_guard(program):
    paddle.transpose(paddle.static.data("x", [2, 2]), [0, 1]) * paddle.full([2, 2], 1e-5)
    paddle._C_ops.full_int_array([3, 4], paddle.int64, paddle.CPUPlace())
print(program)
"""
    real = irstep.parse(run_in("paddle", script)).module
    module, rewriter, transpose = opened(PIR, "pd_op.transpose")
    rewriter.set_attribute(transpose, "perm", [0, 1])
    made = [transpose, rewriter.constant(1e-5).op, rewriter.constant([3, 4], "tensor<2xi64>").op]
    assert [module.format.signature(op) for op in made] == [real.format.signature(first(real, op.name)) for op in made]
