import json
import random
import shutil

import pytest

import irstep
from corpus import corpus_files, fixture_files, fixture_root
from examples import irstep_command, irstep_json
from irstep.compare import difference
from irstep.conformance import FormatConformance
from irstep.formats.onnx import FORMAT
from irstep.formats.onnx.schema import MAX_DEPTH
from irstep.trace.search import search

MODELS = [path for path in fixture_files("onnx/*") if path.suffix in (".onnx", ".onnxtxt", ".txt")]
HEADER = '<ir_version: 10, opset_import: ["" : 20]>\n'


def model(name):
    return fixture_root() / "onnx" / name


@pytest.mark.parametrize("path", [*MODELS, *corpus_files("onnx/*.xz")], ids=lambda path: path.name)
def test_counts_equal_the_librarys(path):
    truth = json.loads(path.with_name(path.name.partition(".")[0] + ".truth.json").read_text())
    info = irstep_json("info", path)
    assert info["format"] == "onnx"
    assert [info[key] for key in ("ops", "by_name", "uses")] == [truth[key] for key in ("ops", "by_name", "uses")]


class TestOnnx(FormatConformance):
    format = FORMAT

    @pytest.fixture(params=["control_flow", "functions", "encoder_after"])
    def stem(self, request):
        return request.param

    @pytest.fixture(params=[".onnx", "_text.onnxtxt", "_irprint.txt"])
    def sample(self, request, stem):
        return model(stem + request.param)


@pytest.mark.parametrize("stem", ["control_flow", "mlp", "encoder_after"])
def test_the_text_of_a_model_is_the_same_as_its_file(stem):
    assert irstep_json("diff", model(f"{stem}.onnx"), model(f"{stem}_text.onnxtxt"))["same"]


def test_a_node_has_the_exporters_scope_and_source_line():
    module = irstep.load(model("encoder_after.onnx")).module
    (op,) = (op for op in module.ops() if op.label == "linear")
    assert FORMAT.scope(op) == ("qkv",)
    first = FORMAT.location(op)[0]
    assert first.file.endswith("export_block.py") and "self.qkv" in first.code


def test_the_older_exporters_names_give_layers():
    (layer,) = (layer for layer in irstep_json("info", model("mlp.onnx"), "--layers")["layers"] if layer["repeats"] > 1)
    assert layer["repeats"] == 3


def test_a_matrix_product_has_its_flops():
    text = "g (float[2,3] x, float[3,5] w) => (float[2,5] y) { y = MatMul (x, w) }"
    (op,) = FORMAT.counted(irstep.parse(text).module)
    assert FORMAT.costs.flops(op) == 2 * 2 * 3 * 5


@pytest.mark.parametrize("name", ["functions_text.onnxtxt", "functions_irprint.txt", "encoder_after_text.onnxtxt"])
def test_a_model_is_found_in_a_log_with_windows_line_ends(name, tmp_path):
    log = tmp_path / "out.log"
    log.write_text(f"Loading the model\n{model(name).read_text()}\nDone in 3 s\n", encoding="utf-16", newline="\r\n")
    assert difference(irstep.load(log).module, irstep.load(model(name)).module).same


def test_a_line_number_names_a_node_of_the_text():
    assert irstep_json("info", model("control_flow_text.onnxtxt"), "--at", ":10")["operands"] == ["total", "limit"]


@pytest.mark.parametrize(
    ("body", "line", "cause"),
    [
        ("  y = Relu (x\n}", 4, "expected `,` or `)`"),
        ("  y = Relu <a: int = 1e3> (x)\n}", 3, "expected an integer"),
        ("  y = Relu <a: int = 99999999999999999999> (x)\n}", 3, "not valid"),
        ("  y = Relu (x)\n", 3, "cut off"),
        ("  y = Relu (z)\n}", 3, "z is not defined"),
    ],
)
def test_an_error_has_its_line_and_cause(body, line, cause):
    with pytest.raises(irstep.InputError) as raised:
        irstep.parse(f"{HEADER}g (float x) => (float y) {{\n{body}").module.require_whole()
    assert (raised.value.line, cause in raised.value.cause) == (line, True)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu (a)\na = Neg (x)", "before its definition"),
        ("y = Neg (x)\ny = Abs (x)", "once"),
    ],
)
def test_check_finds_a_broken_graph(body, message, tmp_path):
    (path := tmp_path / "m.onnxtxt").write_text(f"{HEADER}g (float x) => (float y) {{\n{body}\n}}")
    assert message in irstep_json("check", path, status=1)["problems"][0]["message"]


def test_nesting_past_the_limit_is_refused():
    def nested(depth):
        opening = "y = If (c) <then_branch = g () => (float y) {\n"
        return f"{HEADER}g (bool c) => (float y) {{\n{opening * depth}y = Neg (c)\n{'}>' * depth}}}"

    assert irstep.parse(nested(MAX_DEPTH)).module.size() == MAX_DEPTH + 1
    with pytest.raises(irstep.InputError, match="limit"):
        irstep.parse(nested(5000))


def test_a_cut_off_file_says_so(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(model("mlp.onnx").read_bytes()[:2000])
    assert "cut off" in irstep_command("info", path, status=2).stderr


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_changed_bytes_give_a_module_or_an_input_error(path, tmp_path):
    chance, damaged = random.Random(1), tmp_path / path.name
    shutil.copy(model("mlp_external.onnx.data"), tmp_path)
    for _ in range(30):
        content = bytearray(path.read_bytes())
        for _ in range(chance.choice([1, 2, 6])):
            content[chance.randrange(len(content))] = chance.choice([chance.randrange(256), chance.choice(content)])
        damaged.write_bytes(content)
        try:
            cursor = irstep.run(damaged, "cse", "dce", "fuse", check=True)
            assert not [step.note for step in cursor.trace.steps if step.outcome == "error"]
            assert cursor.module.text() and irstep.layers(cursor) is not None
            for op in cursor.module.ops():
                assert op.constant is None or FORMAT.summary(op)
                assert isinstance(FORMAT.detail(op), str) and isinstance(FORMAT.location(op), list)
            irstep.write(cursor, tmp_path / "out")
        except irstep.InputError as error:
            assert error.line >= 1


@pytest.mark.parametrize("name", ["control_flow.onnx", "encoder_before.onnx", "mlp.onnx"])
def test_the_layers_add_up_to_the_nodes(name):
    layers = irstep_json("info", model(name), "--layers")["layers"]
    assert sum(layer["ops"] for layer in layers) == irstep_json("info", model(name))["ops"]


def test_find_looks_at_names_and_attributes_and_not_at_their_encoding():
    cursor = irstep.load(model("encoder_after.onnx"))
    found = {query: search(cursor.trace, cursor.module, query) for query in ("qkv.bias", "[2, 0, 3", "AAA")}
    assert found["qkv.bias"] and len(found["[2, 0, 3"]) == 1 and not found["AAA"]
