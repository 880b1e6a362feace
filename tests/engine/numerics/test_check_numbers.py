import shlex
import sys
from pathlib import Path

import numpy
import pytest

import irstep
from compilers import program, python_with
from examples import MINDSPORE, irstep_command, irstep_json
from irstep.ir.lookup import find_node

RULES = '''
from irstep import Pass, one_walk, rule

@rule("root = arith.subf|stablehlo.subtract(a, b)")
def swap(match, rewriter):
    """{a} and {b} change places."""
    rewriter.replace(match.root, rewriter.create(match.root.name, match.b, match.a))

@rule("inner = arith.addf(a, b)\\nroot = arith.addf(inner, c)")
def reassociate(match, rewriter):
    """{b} and {c} are added first."""
    first = rewriter.create("arith.addf", match.b, match.c)
    rewriter.replace(match.root, rewriter.create("arith.addf", match.a, first))

@rule("inner = math.exp(x)\\nroot = math.log(inner)")
def log_of_exp(match, rewriter):
    """The logarithm undoes {inner}."""
    rewriter.replace(match.root, match.x)

wrong = Pass("wrong", [swap], driver=one_walk)
rounding = Pass("rounding", [reassociate], driver=one_walk)
overflow = Pass("overflow", [log_of_exp], driver=one_walk)
'''
FLOATS = """\
func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %0 = math.exp %x : tensor<?xf32>
  %1 = math.log %0 : tensor<?xf32>
  %2 = arith.subf %1, %y : tensor<?xf32>
  %3 = arith.addf %2, %0 : tensor<?xf32>
  %4 = arith.addf %3, %x : tensor<?xf32>
  %5 = math.tanh %2 : tensor<?xf32>
  %6 = arith.minimumf %4, %5 : tensor<?xf32>
  return %6 : tensor<?xf32>
}
"""
BUFFERS = """\
func.func @harmless(%x: f32) -> f32 {
  return %x : f32
}
func.func @in_place(%m: memref<3xf32>, %i: index, %x: f32) {
  %0 = memref.load %m[%i] : memref<3xf32>
  %1 = arith.subf %0, %x : f32
  memref.store %1, %m[%i] : memref<3xf32>
  return
}
"""
UNTYPED = """\
func.func @f(%x: f32, %y: f32) -> f32 {
  %0 = arith.subf %x, %y : f32
  %t, %v = async.execute -> !async.value<f32> {
    async.yield %0 : f32
  }
  %1 = async.await %v : !async.value<f32>
  return %1 : f32
}
"""
GLOBAL = """\
memref.global @total : memref<2xf32> = dense<0.0>
func.func @main(%x: f32, %y: f32) -> f32 {
  %i = arith.constant 1 : index
  %total = memref.get_global @total : memref<2xf32>
  %0 = arith.subf %x, %y : f32
  memref.store %0, %total[%i] : memref<2xf32>
  return %x : f32
}
"""
RANDOM = """\
func.func @main(%x: tensor<f32>, %y: tensor<f32>) -> tensor<2xf32> {
  %0 = stablehlo.subtract %x, %y : tensor<f32>
  %1 = stablehlo.constant dense<2> : tensor<1xi64>
  %2 = stablehlo.rng %0, %y, %1, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"rules.py": RULES, "f.mlir": FLOATS, "buffers.mlir": BUFFERS, "random.mlir": RANDOM}.items():
        Path(name).write_text(text)


def check(file, passes, *more, status):
    return irstep_json("check", file, "--rules", "rules.py", "-p", passes, "--numbers", *more, status=status)


def on_mlir_runner(*arguments, status):
    program("mlir-runner-22")
    return check(*arguments, status=status)


def test_a_finding_names_the_rule_the_value_and_the_numbers():
    numpy.savez("in.npz", x=[0.0, 1.0], y=[0.0, 3.0])
    (problem,) = on_mlir_runner("f.mlir", "rounding,wrong", "--inputs", "in.npz", status=1)["problems"]
    assert (problem["kind"], problem["pass"], problem["rule"], problem["step"]) == ("numbers", "wrong", "swap", 2)
    details = problem["details"]
    assert (details["value_index"], details["value_differing"], problem["line"]) == ("[1]", 1, 4)
    assert (float(details["value_before"]), float(details["value_after"])) == pytest.approx((-2, 2))


def test_rounding_is_no_finding_unless_the_tolerance_is_zero():
    Path("f.mlir").write_text(FLOATS.replace("return %6", "return %4"))
    assert "at the level of rounding" in on_mlir_runner("f.mlir", "rounding", status=0)["summaries"][0]
    assert on_mlir_runner("f.mlir", "rounding", "--rtol", 0, status=1)["first_bad_step"] == 1


def test_an_overflow_shows_only_on_the_users_arguments():
    assert on_mlir_runner("f.mlir", "overflow", status=0)["ok"]
    numpy.savez("in.npz", [100.0], [99.5])
    (problem,) = on_mlir_runner("f.mlir", "overflow", "--inputs", "in.npz", status=1)["problems"]
    assert (problem["details"]["value_before"], problem["details"]["value_after"]) == ("inf", "100.0")


def test_saved_arguments_repeat_the_finding():
    first = on_mlir_runner("f.mlir", "wrong", "--save-inputs", "bad.npz", status=1)
    assert on_mlir_runner("f.mlir", "wrong", "--inputs", "bad.npz", status=1)["problems"] == first["problems"]


def test_every_public_function_is_run_and_buffers_are_outputs():
    (problem,) = on_mlir_runner("buffers.mlir", "wrong", status=1)["problems"]
    assert problem["details"]["result"] == "the buffer %m"


def test_a_public_global_is_an_output():
    Path("global.mlir").write_text(GLOBAL)
    (problem,) = on_mlir_runner("global.mlir", "wrong", status=1)["problems"]
    assert problem["details"]["result"] == "the global @total"


def test_reduce_keeps_the_difference():
    program("mlir-runner-22")
    irstep_command("reduce", "f.mlir", "--rules", "rules.py", "-p", "wrong", "--numbers", "-o", "small.mlir")
    assert set(irstep_json("info", "small.mlir")["by_name"]) == {
        "builtin.module",
        "func.func",
        "arith.subf",
        "func.return",
    }
    assert check("small.mlir", "wrong", status=1)["first_bad_step"] == 1


def test_a_program_with_random_ops_never_passes():
    found = check("random.mlir", "wrong", status=2)
    assert not found["ok"] and "draws random numbers" in found["not_checked"][0]["message"]


def test_a_missing_runtime_says_what_to_install():
    Path("plain.mlir").write_text(RANDOM.replace("stablehlo.rng", "stablehlo.other"))
    arguments = ["check", "plain.mlir", "--rules", "rules.py", "-p", "wrong", "--numbers"]
    assert "pip install jax" in irstep_command(*arguments, status=2).stderr
    assert "cannot run no/python" in irstep_command(*arguments, "--python", "no/python", status=2).stderr
    assert "--test" in irstep_command("check", MINDSPORE, "--numbers", status=2).stderr


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ([[1.0]], "no array called arr_1 or y"),
        ([[1.0], [[1.0]]], "y must have the shape [?], and has [1, 1]"),
        ([[1.0]] * 3, "the program takes only 2"),
        ([[1.0], ["text"]], "y must hold float32"),
        ([[1.0], numpy.array([{}], object)], "not an .npz file of numeric arrays"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(arrays, cause):
    numpy.savez("in.npz", *arrays)
    assert cause in irstep_command("check", "f.mlir", "--numbers", "--inputs", "in.npz", status=2).stderr


def test_an_xla_run_is_traced_to_its_rewrite_and_reduced():
    python = python_with("jax")
    function = "lambda x, y: jnp.tanh(jnp.log(jnp.exp(x)) - y) + x / 4"
    script = f"import jax, jax.numpy as jnp, numpy; x = numpy.ones(4, 'f'); jax.jit({function}).lower(x, x).compile()"
    irstep_command("record", "-o", "run.irstep", "--", python, "-c", script)
    numpy.savez("in.npz", numpy.full(4, 100), numpy.full(4, 99.5))
    numbers = ["run.irstep", "--numbers", "--python", python]
    assert irstep_json("check", *numbers)["ok"]
    (problem,) = irstep_json("check", *numbers, "--inputs", "in.npz", status=1)["problems"]
    assert (problem["pass"], problem["details"]["value_before"]) == ("algsimp", "inf")
    irstep_command("reduce", *numbers, "--inputs", "in.npz", "-o", "small.hlo")
    assert set(irstep_json("info", "small.hlo")["by_name"]) == {"parameter", "exponential", "log"}


def test_a_command_is_bisected_in_few_runs():
    lines = [f"  %{number} = arith.addi %x, %x : i32" for number in range(64)]
    Path("many.mlir").write_text("\n".join(["func.func @f(%x: i32) {", *lines, "  return", "}\n"]))
    script = "import sys; open('runs', 'a').write('.'); sys.exit(open(sys.argv[1]).read().count('addi') <= 44)"
    command = shlex.join([sys.executable, "-c", script])
    found = irstep_json("check", "many.mlir", "-p", "dce", "--test", command, status=1)
    assert (found["first_bad_step"], found["problems"][0]["kind"], found["problems"][0]["pass"]) == (20, "test", "dce")
    assert len(Path("runs").read_text()) <= 8


def test_a_command_that_always_fails_is_no_pass():
    command = shlex.join([sys.executable, "-c", "raise SystemExit(3)"])
    found = irstep_json("check", MINDSPORE, "-p", "updatestate", "--test", command, status=1)
    assert "exits with 3 on the input" in found["problems"][0]["message"]


def test_results_that_depend_on_uninitialized_memory_are_no_finding():
    Path("empty.mlir").write_text("""\
func.func @f(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0 = tensor.empty() : tensor<2xf32>
  %1 = arith.subf %0, %x : tensor<2xf32>
  return %1, %x : tensor<2xf32>, tensor<2xf32>
}
""")
    assert on_mlir_runner("empty.mlir", "wrong", status=0)["ok"]


def test_record_checks_the_arguments_that_the_program_had_and_stores_the_finding():
    function = "lambda x, y: jnp.log(jnp.exp(x)) - y * numpy.arange(20, dtype='f')"
    script = f"import jax, jax.numpy as jnp, numpy; jax.jit({function})(numpy.full(20, 100, 'f'), numpy.ones(20, 'f'))"
    recorded = irstep_command("record", "--numbers", "-o", "run.irstep", "--", python_with("jax"), "-c", script)
    assert "the arguments that the program had" in recorded.stderr
    (problem,) = irstep_json("check", "run.irstep", status=1)["problems"]
    assert (problem["kind"], problem["pass"], problem["details"]["after"]) == ("numbers", "algsimp", "100.0")
    (kept,) = irstep_json("check", "run.irstep", "--numbers", "--python", python_with("jax"), status=1)["problems"]
    assert kept["message"].startswith("Found by an earlier check, and not by this one")


def test_a_right_ir_that_is_fused_into_a_wrong_kernel_is_traced_to_its_rewrite():
    """This needs a jaxlib that still has the bug openxla/xla#49176."""
    function = "lambda x: jax.lax.dynamic_update_slice(y := x + 1, y[:3], (1, 0, 0)).reshape(1, 4, 1)"
    script = f"import jax, numpy; jax.jit({function})(numpy.arange(4, dtype='i').reshape(4, 1, 1))"
    irstep_command("record", "--numbers", "-o", "run.irstep", "--", python_with("jax"), "-c", script)
    (problem,) = irstep_json("check", "run.irstep", status=1)["problems"]
    assert (problem["pass"], problem["rule"]) == ("algsimp", "reshape → dynamic-update-slice")
    assert (problem["details"]["cause"], problem["details"]["before"], problem["details"]["after"]) == (
        "kernel",
        "3",
        "1",
    )


def test_a_long_sum_in_bfloat16_and_a_lapack_call_are_checked_and_no_finding():
    function = "lambda x, a: (jax.lax.reduce_sum(x, (0,)), jnp.linalg.inv(a / 2))"
    script = f"import jax, jax.numpy as jnp; jax.jit({function})(jnp.full(4096, 1.1, 'bfloat16'), jnp.eye(2))"
    recorded = irstep_command("record", "--numbers", "-o", "run.irstep", "--", python_with("jax"), "-c", script)
    assert "not checked" not in recorded.stderr
    assert irstep_json("check", "run.irstep")["ok"]


def test_a_narrow_type_elsewhere_does_not_hide_a_small_error():
    Path("mixed.mlir").write_text("""\
func.func @f(%x: f64, %y: f64, %h: bf16) -> (f64, bf16) {
  %small = arith.constant 1.0e-4 : f64
  %0 = arith.subf %x, %y : f64
  %1 = arith.mulf %0, %small : f64
  %2 = math.exp %1 : f64
  return %2, %h : f64, bf16
}
""")
    assert on_mlir_runner("mixed.mlir", "wrong", status=1)["problems"][0]["rule"] == "swap"


SHARDED = """\
import jax, numpy
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
jax.config.update("jax_num_cpu_devices", 4)
mesh = Mesh(numpy.array(jax.devices()), ("d",))
total = lambda x: jax.lax.with_sharding_constraint(x * x, NamedSharding(mesh, P("d"))).sum()
jax.jit(total, in_shardings=NamedSharding(mesh, P()))(numpy.arange(16, dtype="f"))
"""


def test_one_devices_share_of_a_program_is_not_taken_for_a_wrong_result():
    irstep_command("record", "--numbers", "-o", "run.irstep", "--", python_with("jax"), "-c", SHARDED)
    found = irstep_json("check", "run.irstep")
    assert found["problems"] == []
    assert "split over 4 devices" in found["not_checked"][0]["message"]


def test_a_result_whose_type_only_the_return_shows_is_not_refused():
    Path("untyped.mlir").write_text(UNTYPED)
    assert find_node(irstep.parse(UNTYPED).module, "%1").result.type is None
    (skipped,) = on_mlir_runner("untyped.mlir", "wrong", status=2)["not_checked"]
    assert "mlir-runner cannot run it: Dialect `async'" in skipped["message"]  # the true cause, and not the type


def sharded_module(*body, attributes=""):
    """A file with the ops, in which `$` is the type of all tensors."""
    lines = "\n".join(body).replace("$", "tensor<4xf32>")
    Path("sharded.mlir").write_text(f"""\
module attributes {{mhlo.num_partitions = 4 : i32{attributes}}} {{
  sdy.mesh @mesh = <["d"=4]>
  func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {{
    {lines}
    %r = stablehlo.subtract %0, %y : tensor<4xf32>
    return %r : tensor<4xf32>
  }}
}}
""")
    return "sharded.mlir"


@pytest.mark.parametrize(
    ("body", "attributes"),
    [
        (["%p = stablehlo.partition_id : tensor<ui32>", "%0 = stablehlo.abs %x : $"], ""),
        (['%0 = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<0> : tensor<1x2xi64>} : ($) -> $'], ""),
        (['%0 = stablehlo.custom_call @SPMDFullToShardShape(%x) {mhlo.sharding = "{manual}"} : ($) -> $'], ""),
        (
            [
                "%0 = sdy.manual_computation(%x) in_shardings=[<@mesh, [{}]>] out_shardings=[<@mesh, [{}]>]"
                ' manual_axes={"d"} (%v: $) {',
                "sdy.return %v : $",
                "} : ($) -> $",
            ],
            "",
        ),
        (["%0 = stablehlo.abs %x : $"], ', mhlo.spmd_output_sharding = "{devices=[4]<=[4]}"'),
    ],
)
def test_stablehlo_for_one_of_several_devices_is_not_run(body, attributes):
    file = sharded_module(*body, attributes=attributes)
    said = irstep_command("check", file, "--rules", "rules.py", "-p", "wrong", "--numbers", status=2)
    assert "the program is split over 4 devices" in said.stderr


def test_stablehlo_with_only_sharding_annotations_is_run_whole():
    file = sharded_module('%0 = sdy.sharding_constraint %x <@mesh, [{"d"}]> : $')
    assert check(file, "wrong", "--python", python_with("jax"), status=1)["problems"][0]["rule"] == "swap"
