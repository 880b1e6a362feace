import base64
import re
import shutil
import struct
import tracemalloc
from pathlib import Path

import pytest

import irstep
from corpus import fixture_root
from examples import irstep_command, irstep_json
from irstep import trace_file
from irstep.compare.difference import difference
from irstep.formats.onnx import schema
from irstep.jobs import Job, plan
from irstep_viewer.notebook import show

SECRET = struct.pack("<4f", 1234.5, 2345.5, 3456.5, 4567.5)


def write_model(path, count=4096, last=b"\0\0\0\0", location=None, field="raw_data"):
    """A model that adds a weight of so many floats to its input, twice over."""
    data = (SECRET * (count // 4))[:-4] + last
    weight = schema.new("Tensor", name="w", data_type=1, dims=[count])
    if location:
        weight.data_location = 1
        weight.external_data.add(key="location", value=location)
    elif field == "raw_data":
        weight.raw_data = data
    else:
        weight.float_data.extend(struct.unpack(f"<{count}f", data))
    type = {"tensor_type": {"elem_type": 1, "shape": {"dim": [{"dim_value": count}]}}}
    nodes = [("Add", "xw", "a"), ("Add", "xw", "b"), ("Mul", "ab", "y")]
    graph = {
        "name": "g",
        "node": [{"op_type": name, "input": list(inputs), "output": [output]} for name, inputs, output in nodes],
        "initializer": [weight],
        "input": [{"name": "x", "type": type}],
        "output": [{"name": "y", "type": type}],
    }
    path.write_bytes(
        schema.new("Model", ir_version=10, graph=graph, opset_import=[{"version": 20}]).SerializeToString()
    )
    return data


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("count", [4, 16, 4096])
def test_diff_sees_one_changed_element_and_no_change_of_encoding(count, tmp_path):
    write_model(tmp_path / "a.onnx", count)
    write_model(tmp_path / "same.onnx", count, field="float_data")
    write_model(tmp_path / "b.onnx", count, last=struct.pack("<f", 1))
    (tmp_path / "w.bin").write_bytes(write_model(tmp_path / "external.onnx", count, location="w.bin"))
    assert irstep_json("diff", "a.onnx", "same.onnx")["same"]
    assert irstep_json("diff", "a.onnx", "external.onnx")["same"]
    assert not irstep_json("diff", "a.onnx", "b.onnx", status=1)["same"]


def test_showing_a_model_neither_copies_nor_hashes_its_weights(tmp_path, monkeypatch):
    write_model(tmp_path / "small.onnx", 4)
    show(irstep.load("small.onnx"))
    write_model(tmp_path / "m.onnx", 2**23)
    monkeypatch.setattr("irstep.formats.onnx.weights._hash", lambda *_: pytest.fail("a weight was hashed"))
    tracemalloc.start()
    cursor = irstep.load("m.onnx", check=True)
    show(cursor), irstep.layers(cursor), cursor.module.text()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


@pytest.mark.parametrize("count", [16, 4096])
def test_a_trace_holds_weights_only_when_asked(count, tmp_path):
    write_model(tmp_path / "m.onnx", count)
    irstep_command("run", "m.onnx", "-p", "cse", "--trace", "t.irstep", "-o", "direct.onnx")
    irstep_command("run", "m.onnx", "-p", "cse", "--trace", "whole.irstep", "--weights")
    assert SECRET not in trace_file.unpack((tmp_path / "t.irstep").read_bytes(), "")
    assert "--weights" in irstep_command("run", "t.irstep", "-o", "out.onnx", status=2).stderr
    assert "--weights" in irstep_command("reduce", "t.irstep", "--test", "false", "-o", "out.onnx", status=2).stderr
    assert "--weights" in irstep_command("check", "t.irstep", "--test", "true", status=2).stderr
    assert not (tmp_path / "out.onnx").exists()
    (tmp_path / "m.onnx").unlink()
    irstep_command("run", "whole.irstep", "-o", "out.onnx")
    assert (tmp_path / "out.onnx").read_bytes() == (tmp_path / "direct.onnx").read_bytes()


def test_external_data_goes_beside_the_written_model(tmp_path):
    (tmp_path / "w.bin").write_bytes(data := write_model(tmp_path / "m.onnx", location="w.bin"))
    (tmp_path / "other").mkdir()
    irstep_command("run", "m.onnx", "-p", "cse", "-o", "other/out.onnx")
    assert (tmp_path / "other/out.onnx.data").read_bytes() == data
    assert "never changes" in irstep_command("run", "m.onnx", "-p", "cse", "-o", "w.bin", status=2).stderr


def test_a_model_opens_without_its_external_data_and_diff_says_what_it_cannot_see(tmp_path):
    shutil.copy(fixture_root() / "onnx/mlp_external.onnx", "m.onnx")
    module = irstep.load("m.onnx").module
    assert module.size() == 52 and "is missing" in module.problems[0].message
    assert "external data" in irstep_command("diff", "m.onnx", "m.onnx").output


@pytest.mark.parametrize("location", ["../secret.bin", "link.bin", "linked/secret.bin", "ABSOLUTE"])
def test_external_data_outside_the_models_folder_is_not_read(location, tmp_path):
    (folder := tmp_path / "model").mkdir()
    location = location.replace("ABSOLUTE", str(tmp_path / "secret.bin"))
    (tmp_path / "secret.bin").write_bytes(write_model(folder / "m.onnx", location=location))
    (folder / "link.bin").symlink_to(tmp_path / "secret.bin")
    (folder / "linked").symlink_to(tmp_path)
    assert "outside the model's folder" in irstep.load(folder / "m.onnx").module.problems[0].message
    irstep_command("run", folder / "m.onnx", "-p", "cse", "-o", "out.onnx", "--trace", "t.irstep", "--weights")
    assert not (tmp_path / "out.onnx.data").exists()
    assert SECRET not in (tmp_path / "out.onnx").read_bytes() + trace_file.unpack(
        (tmp_path / "t.irstep").read_bytes(), ""
    )


def test_a_model_too_large_for_one_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "w.bin").write_bytes(write_model(tmp_path / "m.onnx", location="w.bin"))
    monkeypatch.setattr("irstep.formats.onnx.binary.MAX_MODEL_BYTES", 5000)
    assert "2 GiB" in irstep_command("run", "m.onnx", "-p", "cse", "-o", "out.onnx.gz", status=2).stderr
    irstep_command("run", "m.onnx", "-p", "cse", "-o", "out.onnx")


def stored(file):
    """A trace's body, followed by the messages that its nodes hold in Base64."""
    body = trace_file.unpack(Path(file).read_bytes(), "")
    runs = re.findall(rb"\x1f[NGFM]([\w+/]+)", body)
    return body + b"".join(base64.b64decode(run[: len(run) // 4 * 4]) for run in runs)


def text_model(node, number="1234.5"):
    elements = ", ".join([number] * 8 + ["-7"])
    declared = f"<float[9] w = # the weight\n {{{elements}}}, float[2] scale = {{0.25, 0.75}}>" * (node == "Add (x, w)")
    return (
        f'<ir_version: 8, opset_import: ["" : 18]>\ng (float[9] x) => (float[9] y)\n{declared} {{\n'
        f" a = {node.replace('ELEMENTS', elements)}\n b = {node.replace('ELEMENTS', elements)}\n y = Mul (a, b)\n}}\n"
    )


WITH_WEIGHTS = [
    "Add (x, w)",
    'Constant <value = float[9] "a}" {ELEMENTS}> ()',
    "Constant <value_floats: floats = [ELEMENTS]> ()",
    "ai.onnx.ml.LinearRegressor <coefficients = [\nELEMENTS]> (x)",
]


@pytest.mark.parametrize("node", WITH_WEIGHTS)
def test_a_trace_of_a_text_holds_its_weights_only_when_asked(node):
    Path("a.onnxtxt").write_text(text_model(node))
    Path("other.onnxtxt").write_text(text_model(node, "2.5"))
    irstep_command("run", "a.onnxtxt", "-p", "cse", "--trace", "t.irstep", "-o", "direct.onnxtxt")
    irstep_command("run", "a.onnxtxt", "-p", "cse", "--trace", "whole.irstep", "--weights")
    irstep_command("run", "whole.irstep", "--trace", "again.irstep", "-o", "out.onnxtxt")
    assert Path("out.onnxtxt").read_text() == Path("direct.onnxtxt").read_text()
    for secret in (b"1234.5", SECRET[:4]):
        assert [secret in stored(f"{name}.irstep") for name in ("whole", "t", "again")] == [True, False, False]
    assert "--weights" in irstep_command("run", "t.irstep", "-o", "none.onnxtxt", status=2).stderr
    cursor = irstep.load("t.irstep")
    cursor.seek(0)
    assert cursor.module.text().count("\n") == text_model(node).count("\n")
    assert ("{0.25, 0.75}" in cursor.module.text()) == (node == "Add (x, w)")
    assert difference(cursor.module, irstep.load("a.onnxtxt").module).same
    assert not difference(cursor.module, irstep.load("other.onnxtxt").module).same


@pytest.mark.parametrize("node", WITH_WEIGHTS)
def test_the_steps_between_two_texts_hold_no_weights(node):
    Path("a.onnxtxt").write_text(text_model(node, "2345.5"))
    Path("b.onnxtxt").write_text(text_model(node))
    irstep.save(plan(Job(path="a.onnxtxt", against="b.onnxtxt")).finish(), "t.irstep")
    assert irstep.load("t.irstep").trace.steps
    assert not [each for each in (b"1234.5", b"2345.5", SECRET[:4], SECRET[4:8]) if each in stored("t.irstep")]


def test_a_trace_of_a_printout_of_onnx_ir_holds_no_weights():
    Path("a.txt").write_text(
        "graph(\n    name=g,"
        '\n    inputs=(\n    ),\n    outputs=(\n        %"y"<FLOAT,[9]>\n    ),\n    initializers=(\n'
        f'        %"w"<FLOAT,[9]>{{Tensor<FLOAT,[9]>(array({[1234.5] * 9}, dtype=float32), name="w")}}\n    ),\n) {{\n'
        '    0 |  # n\n         %"y"<FLOAT,[9]> ⬅️ ::Relu(%"w")\n    return %"y"<FLOAT,[9]>\n}\n',
        encoding="utf-8",
    )
    irstep_command("run", "a.txt", "-p", "dce", "--trace", "t.irstep")
    assert b"1234.5" not in stored("t.irstep") and SECRET[:4] not in stored("t.irstep")
    assert difference(irstep.load("a.txt").module, irstep.load("t.irstep").module).same


def test_a_trace_of_a_binary_model_has_no_listed_weights_and_no_folders(tmp_path):
    write_model(path := tmp_path / "m.onnx")
    model = schema.decode("Model", path.read_bytes())
    files = [tmp_path / "src/net.py", "/home/someone/venv/site-packages/torch/nn/linear.py", "/home/someone/x/a.py"]
    frames = "".join(f'File "{file}", line 3, in forward\n    return x\n' for file in files)
    model.graph.node[0].metadata_props.add(key="pkg.torch.onnx.stack_trace", value=frames)
    model.graph.node[1].doc_string = rb"C:\Users\someone (me)\net.py(7): forward"
    model.graph.node[2].attribute.add(name="coefficients", type=6, floats=[1234.5] * 9)
    path.write_bytes(model.SerializeToString())
    irstep_command("run", "m.onnx", "-p", "dce", "--trace", "t.irstep")
    assert not [each for each in (b"someone", bytes(tmp_path), SECRET[:4]) if each in stored("t.irstep")]
    module = irstep.load("t.irstep").module
    shown = [line.file for op in module.ops() for line in module.format.location(op)]
    assert shown == ["a.py", "src/net.py", "torch/nn/linear.py", "net.py"]
    assert difference(irstep.load("m.onnx").module, module).same


def test_an_output_is_not_named_as_the_other_form(tmp_path):
    write_model(tmp_path / "a.onnx")
    text = irstep.parse('<ir_version: 8, opset_import: ["" : 18]>\ng (float x) => (float y) {\n y = Relu (x)\n}\n')
    for ir, name, form in ((irstep.load(tmp_path / "a.onnx"), "b.onnxtxt", "binary"), (text, "b.onnx", "text")):
        with pytest.raises(irstep.IrstepError, match=f"the input is {form}"):
            irstep.write(ir, tmp_path / name)
        assert not (tmp_path / name).exists()
    refused = irstep_command("reduce", "a.onnx", "--test", "false", "-o", "b.onnxtxt.gz", status=2)
    assert "the input is binary" in refused.stderr and not Path("b.onnxtxt.gz").exists()


def test_diff_names_no_layers_if_one_form_has_no_scopes():
    before, after, text = (
        fixture_root() / f"onnx/encoder_{end}" for end in ("before.onnx", "after.onnx", "after_text.onnxtxt")
    )
    assert "Layers:" in irstep_command("diff", before, after, status=1).output
    assert "Layers:" not in irstep_command("diff", before, text, status=1).output
