import shutil
import struct
import tracemalloc

import pytest

import irstep
from corpus import fixture_root
from examples import irstep_command, irstep_json
from irstep import trace_file
from irstep.formats.onnx import schema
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


@pytest.mark.parametrize(("count", "warns"), [(8, False), (9, True)])
def test_saving_a_trace_of_a_text_says_that_it_holds_the_weights(count, warns, tmp_path):
    (tmp_path / "a.onnxtxt").write_text(
        f'<ir_version: 8, opset_import: ["" : 18]>\ng (float[{count}] x) => (float[{count}] y)\n'
        f"<float[{count}] w = {{{', '.join(['1.5'] * count)}}}> {{\n y = Add (x, w)\n}}\n"
    )
    result = irstep_command("run", tmp_path / "a.onnxtxt", "-p", "dce", "--trace", tmp_path / "a.irstep")
    assert ("The trace holds the weights" in result.stderr) == warns


def test_an_output_is_not_named_as_the_other_form(tmp_path):
    write_model(tmp_path / "a.onnx")
    text = irstep.parse('<ir_version: 8, opset_import: ["" : 18]>\ng (float x) => (float y) {\n y = Relu (x)\n}\n')
    for ir, name, form in ((irstep.load(tmp_path / "a.onnx"), "b.onnxtxt", "binary"), (text, "b.onnx", "text")):
        with pytest.raises(irstep.IrstepError, match=f"the input is {form}"):
            irstep.write(ir, tmp_path / name)
        assert not (tmp_path / name).exists()
