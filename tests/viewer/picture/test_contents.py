"""What nodes say beyond their operator: what a fusion holds, layouts, and the user's own names."""

import pytest

from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.views import ViewKind
from pictures import function, node_named, op_named, step_between, traced

FUSIONS = r"""HloModule m

FileNames
1 "/site-packages/flax/linen/linear.py"
2 "model.py"

FileLocations
1 {file_name_id=2 function_name_id=1 line=7}
2 {file_name_id=1 function_name_id=1 line=290}

StackFrames
1 {file_location_id=1 parent_frame_id=0}
2 {file_location_id=2 parent_frame_id=1}

product {
  a = f32[2,2] parameter(0)
  t = f32[2,2] transpose(a), dimensions={1,0}
  ROOT d = f32[2,2] dot(t, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}

activation {
  b = f32[2,2] parameter(0)
  one = f32[] constant(1)
  ones = f32[2,2] broadcast(one), dimensions={}
  s = f32[2,2] add(b, ones)
  ROOT h = f32[2,2] tanh(s)
}

ENTRY e {
  p = f32[2,2] parameter(0), metadata={op_name="params[\'Embed_0\'][\'embedding\']"}
  f = f32[2,2] fusion(p), kind=kOutput, calls=product, metadata={op_name="jit(f)/dot" stack_frame_id=2}
  ROOT g = f32[2,2] fusion(f), kind=kLoop, calls=activation
}
"""
DISPATCH = """\
flow.executable private @e {
  flow.executable.export public @k
  builtin.module {
    func.func @k(%a: memref<2x2xf32>) {
      linalg.matmul ins(%a, %a : memref<2x2xf32>, memref<2x2xf32>) outs(%a : memref<2x2xf32>)
      return
    }
  }
}
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %0 = flow.dispatch @e::@k(%x) : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}
"""
TRITON = """\
#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#b1 = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}>
#mma = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], instrShape = [16, 8]}>
module {
  tt.func @k(%p: tensor<8x8x!tt.ptr<f16>, #b>) {
    %0 = tt.load %p : tensor<8x8x!tt.ptr<f16>, #b>
    %1 = ttg.convert_layout %0 : tensor<8x8xf16, #b> -> tensor<8x8xf16, #b1>
    %2 = ttg.convert_layout %1 : tensor<8x8xf16, #b1> -> tensor<8x8xf16, #ttg.dot_op<{opIdx = 0, parent = #mma}>>
    %3 = "x.use"(%1) : (tensor<8x8xf16, #b1>) -> tensor<8x8xf16, #b1>
    tt.return
  }
}
"""


def whole(text):
    return render_scene(traced(text), ViewKind.WHOLE)


def test_a_fusion_or_dispatch_is_titled_by_its_telling_ops():
    scene = whole(FUSIONS)
    assert [node_named(scene, name).title for name in "fg"] == ["fusion: dot", "fusion: add · tanh"]
    assert node_named(whole(DISPATCH), "%0").title == "flow.dispatch: matmul"


def test_a_conversion_shows_its_layouts_and_other_ops_do_not():
    scene = whole(TRITON)
    assert [node_named(scene, f"%{n}").layout for n in (1, 2, 3)] == [
        "blocked: per thread 1×1 → 1×8, threads 1×32 → 8×4",
        "blocked → operand A of mma",
        "",
    ]
    assert "to operand A of mma: versionMajor 2" in node_named(scene, "%2").tooltip


def test_a_step_that_changes_a_layout_says_how():
    after = TRITON.replace(") -> tensor<8x8xf16, #b1>", ") -> tensor<8x8xf16, #b>")
    node = node_named(render_scene(step_between(TRITON, after)), "%3")
    assert node.changes[0] == "blocked: per thread 1×8 → 1×1, threads 8×4 → 1×32"


@pytest.mark.parametrize(
    "text",
    [
        FUSIONS,
        function("%0 = arith.negf %a : f32", result="%0").replace(
            "%a: f32", """%a: f32 loc("params['Embed_0']['embedding']")"""
        ),
        """#n = loc("params['Embed_0']['embedding']")\n"""
        + function("%0 = arith.negf %b : f32", result="%0").replace("%b: f32", "%b: f32 loc(#n)"),
        '{\n    (%0) = "builtin.parameter" () {parameter_name:"params.Embed_0.embedding"} : () -> tensor<4xf32>\n'
        '    (%1) = "pd_op.exp" (%0) {} : (tensor<4xf32>) -> tensor<4xf32>\n}\n',
    ],
    ids=["hlo", "mlir", "mlir alias", "pir"],
)
def test_a_parameter_has_the_name_that_the_user_gave_it(text):
    assert "params.Embed_0.embedding" in [chip.text for node in whole(text).nodes for chip in node.chips]


def test_the_users_own_source_line_comes_before_a_librarys():
    module = traced(FUSIONS).module
    assert [line.line for line in module.format.location(op_named(module, "f"))] == [7, 290]


def test_a_new_constant_stays_a_chip_beside_a_more_telling_op():
    before = function("%0 = arith.addf %a, %a : f32", result="%0")
    after = function("%c = arith.constant 2.0 : f32", "%0 = arith.mulf %a, %c : f32", result="%0")
    scene = render_scene(step_between(before, after))
    assert "arith.constant" not in [node.op for node in scene.nodes]
    assert ["%a", "2.0"] in [[chip.text for chip in node.chips] for node in scene.nodes]


def test_the_op_that_a_step_is_about_is_not_folded_with_its_like():
    chain = [f"%{n} = arith.negf {f'%{n - 1}' if n else '%a'} : f32" for n in range(40)]
    cursor = step_between(function(*chain, result="%39"), function(result="%a"))
    scene = render_scene(cursor)
    assert any("folded" in node.classes for node in scene.nodes)
    assert (cursor.step.matched["root"][0],) in [node.members for node in scene.nodes]


def test_the_argument_of_a_function_that_lost_its_body_has_no_name_of_the_user():
    cursor = traced(function("%0 = arith.negf %a : f32", result="%0"))
    (region,) = cursor.module.functions()[0].regions
    argument, region.blocks = region.blocks[0].arguments[0], []
    assert cursor.module.format.labels.parameter_name(argument) == ""
