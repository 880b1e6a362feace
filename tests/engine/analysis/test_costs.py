import json
import subprocess
from pathlib import Path

import pytest

import irstep
from compilers import python_with
from irstep.analysis.layers import layers_of, with_unit


def whole(text):
    module = irstep.parse(text).module
    return layers_of(module.format.entry(module))


def product(left, result):
    return (
        f"func.func @main(%a: tensor<{left}xf32>, %b: tensor<3x5xf32>) -> tensor<{result}xf32> {{\n"
        "  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]"
        f" : (tensor<{left}xf32>, tensor<3x5xf32>) -> tensor<{result}xf32>\n"
        f"  return %0 : tensor<{result}xf32>\n}}\n"
    )


def test_flops_are_within_a_tenth_of_jax_s_own_count(tmp_path):
    script = Path(__file__).with_name("jax_training_steps.py")
    counts = json.loads(subprocess.check_output([python_with("jax"), script, tmp_path]))
    ours = {name: sum(layer.flops for layer in irstep.layers(irstep.load(tmp_path / name))) for name in counts}
    assert len(ours) == 4 and ours == pytest.approx(counts, rel=0.1)


def test_a_product_costs_two_flops_for_each_term():
    layer = whole(product("2x3", "2x5"))
    assert (layer.flops, layer.bytes) == (60, 40)


def test_a_dynamic_size_is_unknown():
    layer = whole(product("?x3", "?x5"))
    assert (layer.flops, layer.bytes) == (None, None)


def test_an_unknown_op_has_bytes_but_no_flops():
    layer = whole('func.func @main(%a: tensor<4xf16>) {\n%0 = "x.y"(%a) : (tensor<4xf16>) -> tensor<4xf16>\nreturn\n}')
    assert (layer.flops, layer.bytes) == (None, 8)


@pytest.mark.parametrize(("stop", "flops"), [("%c10", 5 * 4), ("%n", None)])
def test_a_loop_counts_its_body_for_each_trip(stop, flops):
    layer = whole(f"""func.func @main(%a: tensor<4xf32>, %n: index) -> tensor<4xf32> {{
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c10 = arith.constant 10 : index
  %0 = scf.for %i = %c0 to {stop} step %c2 iter_args(%x = %a) -> (tensor<4xf32>) {{
    %1 = arith.addf %x, %x : tensor<4xf32>
    scf.yield %1 : tensor<4xf32>
  }}
  return %0 : tensor<4xf32>
}}""")
    assert layer.flops == flops


def test_a_recursive_call_is_unknown():
    assert (
        whole("func.func @main(%a: f32) -> f32 {\n%0 = func.call @main(%a) : (f32) -> f32\nreturn %0 : f32\n}").flops
        is None
    )


def test_padding_is_not_multiplied():
    layer = whole("""HloModule m
ENTRY main {
  x = f32[1,4,1] parameter(0)
  k = f32[3,1,1] parameter(1)
  ROOT y = f32[1,4,1] convolution(x, k), window={size=3 pad=1_1}, dim_labels=b0f_0io->b0f
}""")
    assert layer.flops == 2 * (2 + 3 + 3 + 2)


@pytest.mark.parametrize(
    ("amount", "text"), [(None, ""), (999, "999 B"), (1_250_000, "1.2 MB"), (999_999, "1.0 MB"), (218_400, "218 kB")]
)
def test_figures_have_three_digits_at_most(amount, text):
    assert with_unit(amount, "B") == text


def paddle(*ops):
    """A program of ops given as their operator, operands and result type. Each result is numbered by its place."""
    lines = []
    for number, (operator, operands, type) in enumerate(ops):
        names, types = ", ".join(f"%{at}" for at in operands), ", ".join(f"tensor<{ops[at][2]}>" for at in operands)
        lines.append(f'    (%{number}) = "pd_op.{operator}" ({names}) {{}} : ({types}) -> tensor<{type}>\n')
    return whole("{\n" + "".join(lines) + "}\n")


def test_a_dynamic_batch_gives_paddles_costs_for_one_sample_also_where_rows_are_merged_into_it():
    layer = paddle(("data", [], "-1x8x4xf32"), ("reshape", [0], "-1x4xf32"), ("relu", [1], "-1x4xf32"))
    assert (layer.flops, layer.bytes, layer.sizes_used) == (32, 256, "a batch of 1")
    assert layer.as_dict()["costs_for"] == "a batch of 1"
    assert not paddle(("data", [], "2x4xf32"), ("relu", [0], "2x4xf32")).sizes_used


@pytest.mark.parametrize(
    ("input", "operator"),
    [("-1x4xf32", "masked_select"), ("-1x4xf32", "slice"), ("-1x-1xf32", "reshape"), ("4x-1xf32", "transpose")],
)
def test_a_dynamic_size_that_does_not_follow_from_the_batch_stays_unknown(input, operator):
    ops = ("data", [], input), (operator, [0], "-1x4xf32"), ("relu", [1], "-1x4xf32"), ("data", [], "-1x4xf32")
    layer = paddle(*ops)
    assert layer.flops is None and layer.flops_estimate.known == 0


@pytest.mark.parametrize(("direction", "flops"), [("LT", 3 * (8 + 1 + 1)), ("NE", None)])
def test_an_hlo_loop_is_counted_before_xla_has_noted_its_trip_count(direction, flops):
    text = f"""HloModule m
body {{
  p = (s32[], f32[8]) parameter(0)
  i = s32[] get-tuple-element(p), index=0
  x = f32[8] get-tuple-element(p), index=1
  two = s32[] constant(2)
  next = s32[] add(i, two)
  y = f32[8] multiply(x, x)
  ROOT t = (s32[], f32[8]) tuple(next, y)
}}
test {{
  q = (s32[], f32[8]) parameter(0)
  j = s32[] get-tuple-element(q), index=0
  n = s32[] constant(5)
  ROOT c = pred[] compare(j, n), direction={direction}
}}
ENTRY main {{
  a = f32[8] parameter(0)
  zero = s32[] constant(0)
  start = (s32[], f32[8]) tuple(zero, a)
  ROOT w = (s32[], f32[8]) while(start), condition=test, body=body
}}
"""
    assert [layer.flops for layer in irstep.layers(irstep.parse(text))] == [flops]


@pytest.mark.parametrize(
    ("line", "flops"),
    [
        ("tosa.clamp %x {min_val = 0.0 : f32, max_val = 6.0 : f32} : (X) -> X", 72),
        ("tosa.reduce_sum %x {axis = 3 : i32} : (X) -> tensor<1x6x6x1xf32>", 36),
        ("tosa.max_pool2d %x {kernel = array<i64: 3, 3>} : (X) -> Y", 32 * 9),
        ("linalg.pooling_nhwc_max ins(%x, %w : X, tensor<3x3xf32>) outs(%y : Y) -> Y", 32 * 9),
        ("linalg.depthwise_conv_2d_nhwc_hwc ins(%x, %k : X, tensor<3x3x2xf32>) outs(%y : Y) -> Y", 2 * 32 * 9),
    ],
)
def test_the_ops_around_a_convolution_have_costs(line, flops):
    text = f"func.func @f(%x: X, %y: Y, %w: tensor<3x3xf32>, %k: tensor<3x3x2xf32>) {{\n  %0 = {line}\n  return\n}}\n"
    module = irstep.parse(text.replace("X", "tensor<1x6x6x2xf32>").replace("Y", "tensor<1x4x4x2xf32>")).module
    assert module.format.costs.flops(next(op for op in module.ops() if op.label == "%0")) == flops
