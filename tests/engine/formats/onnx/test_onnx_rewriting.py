import json
import subprocess
import sys

import pytest

import irstep
from compilers import python_with
from corpus import fixture_root
from examples import irstep_command, irstep_json

REDUNDANT = """<ir_version: 10, opset_import: ["" : 20]>
g (float[2,3] x, bool c) => (float[2,3] y, float[2,3] z, float[2,3] same, float[2,3] branch)
   <float[3] w = {1, 2, 3}, float[3] twin = {1, 2, 3}, float unused = {4}, float top = {6}>
{
   # two equal sums
   a = Add (x, w)
   b = Add (twin, x)
   dead = Exp (a)
   clipped = Clip (b, , top)
   leaky = LeakyRelu <alpha = 0.1> (clipped)
   y = Mul (a, leaky)
   z = Neg (x)
   same = Neg (x)
   branch = If (c) <then_branch = t () => (float[2,3] r) { r = Neg (x) },
                    else_branch = e () => (float[2,3] r) { n = Abs (x)  r = Sqrt (n) }>
}
"""
COMPARE = """
import json, sys, numpy, onnx, onnx.parser, onnxruntime
def run(path):
    if path.endswith("txt"):
        onnx.save(onnx.parser.parse_model(open(path).read()), path := path + ".onnx")
    onnx.checker.check_model(path, full_check=True)
    session, chance = onnxruntime.InferenceSession(path), numpy.random.default_rng(0)
    kinds = {"tensor(float)": "float32", "tensor(int64)": "int64", "tensor(bool)": "bool"}
    feed = {each.name: numpy.array(chance.uniform(1, 4, [size if isinstance(size, int) else 2 for size in each.shape]))
            .astype(kinds[each.type]) for each in session.get_inputs()}
    return dict(zip([each.name for each in session.get_outputs()], session.run(None, feed)))
for before, after in json.loads(sys.argv[1]):
    print(after)
    old, new = run(before), run(after)
    assert list(old) == list(new)
    for name in old:
        numpy.testing.assert_allclose(old[name], new[name], rtol=1e-5, atol=1e-6)
"""


def operators(cursor):
    return [op.name for op in cursor.module.format.counted(cursor.module)]


@irstep.rule("root = LeakyRelu(x)")
def steeper(match, rewriter):
    """{root} gets twice the slope."""
    if match.root.attribute("alpha") == 0.1:
        rewriter.set_attribute(match.root, "alpha", 2 * match.root.attribute("alpha"))


@irstep.rule("root = Neg(x)")
def multiply(match, rewriter):
    """{root} becomes a product."""
    rewriter.replace(match.root, rewriter.create("Mul", match.x, rewriter.constant(-1, "float")))


def test_cse_and_dce_keep_the_text_that_they_do_not_change():
    text = irstep.run(irstep.parse(REDUNDANT), "cse", "dce").module.text()
    assert "   # two equal sums\n   a = Add (x, w)\n" in text and "LeakyRelu <alpha = 0.1> (clipped)" in text
    assert not any(word in text for word in ("twin", "unused", "dead"))
    assert 'Clip (a, "", top)' in text and "same = Identity (z)" in text


def test_cse_merges_neither_random_numbers_nor_unknown_ops_nor_unseen_weights():
    text = """g (float[9] x) => (float[9] y) <float[9] v, float[9] w> {
       a = RandomUniformLike (x)  b = RandomUniformLike (x)  c = my.Op (x)  d = my.Op (x)
       y = Sum (a, b, c, d, v, w) }"""
    assert irstep.run(irstep.parse(text), "cse").module.text() == text


def test_rules_read_and_write_attributes_and_constants():
    cursor = irstep.run(irstep.parse(REDUNDANT), steeper, multiply)
    ops = {op.label: op for op in irstep.parse(cursor.module.text()).module.ops()}
    assert ops["leaky"].attribute("alpha") == 0.2 and ops["w"].constant == [1, 2, 3]
    assert (ops["z"].name, ops["z"].operands[1].constant) == ("Mul", -1.0)


def test_fuse_writes_a_function():
    cursor = irstep.run(fixture_root() / "onnx/mlp.onnx", "fuse")
    assert any(name.startswith("irstep.fused.") for name in operators(cursor))


def test_reduce_shrinks_a_binary_model(tmp_path):
    test = f'{sys.executable} -S -c \'import sys; sys.exit(b"Softmax" in open(sys.argv[1], "rb").read())\''
    irstep_command("reduce", fixture_root() / "onnx/encoder_after.onnx", "--test", test, "-o", tmp_path / "small.onnx")
    assert irstep_json("info", tmp_path / "small.onnx")["by_name"] == {"Softmax": 1}


def test_what_irstep_writes_passes_the_checker_and_runs_the_same(tmp_path):
    python = python_with("torch")
    (text := tmp_path / "redundant.onnxtxt").write_text(REDUNDANT)
    convert = "import onnx, sys; onnx.save(onnx.load(sys.argv[1]), sys.argv[2])"
    subprocess.run([python, "-W", "ignore", "-c", convert, text, tmp_path / "redundant.onnx"], check=True)
    names = ["control_flow", "functions", "mlp", "mlp_external", "mlp_ort_extended", "encoder_before"]
    inputs = [text, tmp_path / "redundant.onnx", *(fixture_root() / f"onnx/{name}.onnx" for name in names)]
    inputs += [fixture_root() / f"onnx/{name}_text.onnxtxt" for name in ("control_flow", "mlp", "encoder_after")]
    pairs = []
    for path in inputs:
        for number, passes in enumerate([("cse", "dce"), ("fuse",), (multiply, "cse", "fuse")]):
            out = tmp_path / f"{number}-{path.name}"
            irstep.write(irstep.run(path, *passes), out)
            copy = tmp_path / f"in-{path.name}"
            copy.write_bytes(path.read_bytes())
            pairs.append((str(copy if path.suffix == ".onnxtxt" else path), str(out)))
    done = subprocess.run([python, "-c", COMPARE, json.dumps(pairs)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-100:] + done.stderr[-2000:]


@pytest.mark.parametrize(("rule", "steps"), [(steeper, [1]), (multiply, [])])
def test_check_numbers_names_only_a_wrong_rule(rule, steps):
    findings = irstep.check_numbers(irstep.run(irstep.parse(REDUNDANT), rule), python=python_with("torch"))
    assert [(finding.step, finding.checked) for finding in findings] == [(step, True) for step in steps]


def test_made_up_indices_stay_inside_a_small_table():
    text = """<ir_version: 10, opset_import: ["" : 20]>
    g (int64[batch,32] kinds) => (float[batch,32] y) <float[2] table = {1, 2}> {
       a = Gather (table, kinds)  y = Neg (a) }"""
    assert irstep.check_numbers(irstep.run(irstep.parse(text), multiply), python=python_with("torch")) == []


@pytest.mark.parametrize("name", ["functions.onnx", "functions_text.onnxtxt"])
def test_a_test_command_gets_the_suffix_by_which_onnx_loads_the_file(name, tmp_path):
    path = fixture_root() / "onnx" / name
    test = f"{sys.executable} -S -c 'import sys; sys.exit(sys.argv[1].endswith(\"{path.suffix}\"))'"
    assert "Reduced" in irstep_command("reduce", path, "--test", test, "-o", tmp_path / name).output
