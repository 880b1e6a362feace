import json
import os
import subprocess
import sys
from collections import Counter

import pytest

import irstep
from compilers import python_with
from corpus import fixture_root
from examples import irstep_command, irstep_json
from irstep import trace_file

BRANCH = '''
import onnx.parser, onnx_ir, onnxscript.optimizer
model = onnx_ir.from_proto(onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 20]>
g (float[2] x, bool c) => (float[2] y, float[2] z) {
  yes = Constant <value = bool {1}> ()
  y = If (yes) <then_branch = t () => (float[2] r) <float[2] k = {1, 2}> { n = Neg (k)  r = Add (x, n) },
                else_branch = e () => (float[2] s) { s = Abs (x) }>
  z = If (c) <then_branch = u () => (float[2] p) { i = Constant <value = float {1}> ()  m = Mul (y, i)  p = Exp (m) },
              else_branch = v () => (float[2] q) { q = Sin (x) }>
}"""))
onnxscript.optimizer.optimize(model)
print(len(model.graph))
'''


def record(folder, script, *options):
    """The finished process of `irstep record`, which has saved t.irstep in the folder."""
    if isinstance(script, str):
        (folder / "script.py").write_text(script)
        script = folder / "script.py"
    command = [sys.executable, "-m", "irstep_viewer", "record", *options, "-o", "t.irstep", "--"]
    done = subprocess.run([*command, python_with("torch"), script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("driver", ["rewrite_rules.py", "export_block.py"])
def test_the_steps_are_the_true_rewrites_and_numbers_blame_only_the_wrong_one(driver, tmp_path):
    drivers = fixture_root() / "onnx/drivers"
    truth = json.loads((drivers / "truth.json").read_text())[driver]
    done = record(tmp_path, drivers / driver, "--numbers")
    assert "not recorded" not in done.stderr and "onnxruntime ran" in done.stderr
    cursor = irstep.load(tmp_path / "t.irstep")
    steps = [step for step in cursor.trace.steps if step.origin == "recorded"]
    assert Counter(step.rule for step in steps if step.rule != "fold") == truth["rewrites"]
    cursor.seek_end()
    folded = (cursor.module.op(step.matched["root"][0]).name for step in steps if step.rule == "fold")
    assert Counter(folded) == truth["folds"]
    assert all(step.is_exact for step in steps)
    guilty = [cursor.trace.step(found.step).rule for found in cursor.trace.findings if found.kind == "numbers"]
    assert guilty == list(filter(None, [truth["first_rewrite_that_changes_numbers"]]))


def test_why_gives_onnxscripts_reason_and_check_finds_the_wrong_rule_later(tmp_path):
    record(tmp_path, fixture_root() / "onnx/drivers/rewrite_rules.py")
    answers = irstep_json("why", tmp_path / "t.irstep", "--at", "f", "--step", 2, status=1)
    assert any(answer["rule"] == "double_neg" and "other uses" in answer["reason"] for answer in answers["compiler"])
    found = irstep_json("check", tmp_path / "t.irstep", "--numbers", "--python", python_with("torch"), status=1)
    assert found["problems"][0]["rule"] == "div_to_mul"


def test_rewrites_in_subgraphs_and_the_fold_of_a_branch_are_steps(tmp_path):
    done = record(tmp_path, BRANCH, "--numbers")
    trace = irstep.load(tmp_path / "t.irstep", check=True).trace
    recorded = Counter(step.rule for step in trace.steps if step.origin == "recorded")
    assert recorded == {"fold": 2, "anonymous:identity:Mul": 1}, done.stderr
    assert not trace.findings


def test_a_hook_that_does_not_fit_the_library_leaves_the_script_alone(tmp_path):
    done = record(tmp_path, "import onnx_ir\nonnx_ir.serde.serialize_node = None\n" + BRANCH)
    assert done.stdout == "2\n" and "shown only as their pass's changes" in done.stderr
    assert irstep_json("run", tmp_path / "t.irstep")["ops_after"] == 4


def test_each_transformer_of_onnxruntime_is_a_pass(tmp_path):
    script = f"""
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
options.optimized_model_filepath = "own.onnx"
session = onnxruntime.InferenceSession({str(fixture_root() / "onnx/mlp.onnx")!r}, options)
session.run(None, {{"input.1": numpy.ones((2, 4), "float32")}})
"""
    done = record(tmp_path, script, "--numbers", "--weights")
    assert "the arguments that the program had" in done.stderr
    info = irstep_json("info", tmp_path / "t.irstep")
    assert info["ops"] == 39 and any("Gelu" in each["name"] and each["changed"] for each in info["passes"])
    irstep_command("run", tmp_path / "t.irstep", "-o", tmp_path / "last.onnx")
    assert irstep_json("diff", tmp_path / "last.onnx", tmp_path / "own.onnx")["same"]


def test_parse_takes_the_objects_of_onnx_and_onnx_ir():
    script = """
import sys, onnx, onnx_ir
sys.path += sys.argv[2:]
import irstep
from irstep.compare import difference
for model in onnx.load(sys.argv[1]), onnx_ir.load(sys.argv[1]):
    module = irstep.parse(model).module
    print(module.size(), module.problems, difference(module, irstep.load(sys.argv[1]).module).same)
"""
    paths = [path for path in sys.path if os.path.isdir(path)]  # noqa: PTH112
    command = [python_with("torch"), "-c", script, fixture_root() / "onnx/mlp_external.onnx", *paths]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == "52 [] True\n" * 2, done.stderr


SWAPPED = '''
import onnx.parser
from onnxscript.rewriter import pattern, rewrite
model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 20]>
g (float[2,2] x, float[2] bias) => (float[2,2] z) { m = MatMul (x, x)  y = Add (m, bias)  z = Add (x, y) }""")
target = lambda op, x, w, b: op.Add(b, op.MatMul(x, w))
rewrite(model, [pattern.RewriteRule(target, lambda op, x, w, b: op.Gemm(x, w, b), name="gemm")])
'''


def test_why_names_the_input_that_has_another_producer(tmp_path):
    record(tmp_path, SWAPPED)
    answers = irstep_json("why", tmp_path / "t.irstep", "--pattern", "gemm", status=1)["compiler"]
    assert {answer["reason"] for answer in answers} == {
        "bias is an initializer or an input, and the pattern needs MatMul as input 1 of Add; "
        "its other input is one, so try the other order, or commute=True",
        "y is made by Add, and the pattern needs MatMul as input 1 of Add",
    }


NAMED = """
import onnx, onnxruntime, onnxscript.optimizer, torch
model, arguments = torch.nn.Linear(2, 2).eval(), (torch.ones(1, 2),)
torch.onnx.export(model, arguments, "head.v2.onnx")
torch.onnx.export(model, arguments)
for _ in range(2):
    onnxscript.optimizer.optimize(onnx.load("head.v2.onnx"))
onnxruntime.InferenceSession("head.v2.onnx")
"""


def test_a_series_is_named_after_what_the_program_did(tmp_path):
    record(tmp_path, NAMED)
    names = {trace.name for trace in trace_file.load(str(tmp_path / "t.irstep"))}
    assert names == {"export_head_v2", "export_Linear", "optimize", "optimize-2", "onnxruntime_head_v2"}
