"""The types that irstep infers where a model declares none."""

import pytest

import irstep
from corpus import fixture_root
from examples import irstep_command, irstep_json
from irstep.formats.onnx import schema, spelling
from irstep.ir import Rewriter


def model(inputs, body):
    lines = body.replace("; ", "\n")
    return irstep.parse(
        f'<ir_version: 10, opset_import: ["" : 20]>\ng ({inputs}) => (out) {{\n{lines}\nout = Identity (y)\n}}\n'
    ).module


def inferred(module, name="y"):
    return module.format.costs.inferred_type(
        next(each for op in module.ops() for each in op.results if each.name == name)
    )


def ints(name, *items):
    return f"{name} = Constant <value_ints = {list(items)}> (); "


@pytest.mark.parametrize(
    ("inputs", "body", "expected"),
    [
        ("float[n,1,4] a, float[m,4] b", "y = Less (a, b)", "bool[n,m,4]"),
        ("float[n] a, float[m] b", "y = Add (a, b)", "float[?]"),
        ("float[2] a, float[3] b", "y = Add (a, b)", "float[]"),
        ("float[n,s,8] a, float[8,3] b", "y = MatMul (a, b)", "float[n,s,3]"),
        ("float[5,8] a, float[3,8] b", "y = Gemm <transB = 1> (a, b)", "float[5,3]"),
        (
            "float[1,3,64,64] a, float[8,3,7,7] w",
            "y = Conv <strides = [2,2], pads = [3,3,3,3]> (a, w)",
            "float[1,8,32,32]",
        ),
        ("float[1,3,t] a, float[8,3,3] w", "c = Conv <pads = [1,1]> (a, w); y = Relu (c)", "float[1,8,t]"),
        ("float[1,3,t] a, float[8,3,3] w", "y = Conv (a, w)", "float[1,8,?]"),
        ("float[1,4,5] a, float[4,2,4] w", "y = ConvTranspose <strides = [2], pads = [1,1]> (a, w)", "float[1,2,10]"),
        (
            "float[n,6] a",
            ints("k", -1, 4) + "s = Shape <end = 1> (a); c = Concat <axis = 0> (s, k); y = Reshape (a, c)",
            "float[n,?,4]",
        ),
        (
            "float[n,8] a",
            ints("k", -1, 4) + "s = Shape <end = 1> (a); c = Concat <axis = 0> (s, k); y = Reshape (a, c)",
            "float[n,2,4]",
        ),
        ("float[9,n] a", ints("s", 1, 0) + ints("e", -1, 4) + "y = Slice (a, s, e)", "float[7,?]"),
        ("float[2,3,4] a", ints("k", -1) + "y = ReduceMean <keepdims = 0> (a, k)", "float[2,3]"),
        ("float[2,3] a, int64[1] k", "y = Unsqueeze (a, k)", "float[]"),
        ("float[2,6] a", "x, y = Split <axis = 1, num_outputs = 2> (a)", "float[2,3]"),
        ("float[2] a", "b = my.Relu (a); y = Relu (b)", None),
        ("float[2] a", "b = Add (a, y); y = Relu (b)", "float[]"),
    ],
)
def test_a_type_is_inferred_as_far_as_it_follows(inputs, body, expected):
    assert inferred(model(inputs, body)) == expected


@pytest.mark.parametrize("name", ["encoder_before", "encoder_after"])
def test_the_inferred_types_agree_with_the_exporters_and_are_never_written(name, tmp_path):
    declared = irstep.load(path := fixture_root() / f"onnx/{name}.onnx").module
    stripped = schema.decode("Model", path.read_bytes())
    stripped.graph.ClearField("value_info")
    (tmp_path / "m.onnx").write_bytes(stripped.SerializeToString())
    module = irstep.load(tmp_path / "m.onnx").module
    pairs = [
        (a.result.type, b.result) for a, b in zip(declared.ops(), module.ops(), strict=True) if len(a.results) == 1
    ]
    found = [(type, module.format.costs.inferred_type(value)) for type, value in pairs if type and not value.type]
    assert len(found) > 15 and all(spelling.may_be_same_type(*pair) for pair in found)
    irstep.write(irstep.run(tmp_path / "m.onnx", "cse", "dce"), tmp_path / "out.onnx")
    assert not schema.decode("Model", (tmp_path / "out.onnx").read_bytes()).graph.value_info


def test_costs_use_inferred_types_and_follow_an_edit():
    module = model("float[2,8] a, float[5,8] b, float[8,3] w", "r = Relu (a); y = MatMul (r, w)")
    relu, product = list(module.ops())[1:3]
    assert module.format.costs.flops(product) == 2 * 2 * 8 * 3
    Rewriter(module).set_operand(relu, 0, relu.block.arguments[1])
    assert (inferred(module), module.format.costs.flops(product)) == ("float[5,3]", 2 * 5 * 8 * 3)


def test_a_weight_that_only_one_file_has_is_no_change():
    files = (fixture_root() / f"onnx/encoder_after{end}" for end in (".onnx", "_noweights.onnxtxt"))
    found = irstep_json("diff", *files)
    assert found["same"] and found["approximate"]


def test_a_constant_with_too_many_dimensions_is_refused():
    with pytest.raises(irstep.IrstepError, match=":3: a tensor has more dimensions than irstep's limit of 64"):
        model("", f"y = Constant <value = float[{'9,' * 64}9] {{1}}> ()")


def test_sizes_that_double_at_each_node_become_unknown():
    doubling = "".join(f"a{at + 1} = Concat <axis = 0> (a{at}, a{at}); " for at in range(99))
    assert inferred(model("float[9,9] x", f"a0 = Shape (x); {doubling} y = Identity (a99)")) == "int64[?]"


def test_a_picture_marks_an_inferred_type(tmp_path):
    (tmp_path / "m.onnxtxt").write_text(model("float[2,8] a", "y = Transpose (a)").text())
    irstep_command("export", tmp_path / "m.onnxtxt", "-o", tmp_path / "m.svg")
    picture = (tmp_path / "m.svg").read_text(encoding="utf-8")
    assert "≈f32[8,2]" in picture and "≈f32[2,8]" not in picture


@pytest.mark.parametrize(
    ("sizes", "rows", "words"),
    [
        ("2,2", 4, ""),
        ("n,2", 2, "a batch of 1"),
        ("?,2", 2, "a batch of 1"),
        ("n,s", 128, "n = 1, s = 128 (assumed)"),
        ("s,batch", 128, "s = 128, batch = 1 (assumed)"),
        ("2,?", 256, "a[1] = 128 (assumed)"),
        ('2,"past + 1"', 258, "past = 128 (assumed)"),
    ],
)
def test_costs_say_what_they_assume_of_dynamic_sizes(sizes, rows, words):
    module = model(f"float[{sizes},8] a, float[8,3] w", "r = Relu (a); y = MatMul (r, w)")
    costs = module.format.costs
    assert (costs.flops(list(module.ops())[2]), costs.sizes_used(module)) == (rows * 2 * 8 * 3, words)
    assert inferred(module) == f"float[{sizes},3]"


def test_the_shape_of_an_expand_is_followed_as_the_torchscript_exporter_writes_it():
    body = ints("wanted", 5, -1) + ints("minus", -1) + "rank = Shape (wanted); "
    body += "ones = ConstantOfShape <value = int64[1] {1}> (rank); open = Mul (ones, minus); "
    body += "is_open = Equal (wanted, open); shape = Where (is_open, ones, wanted); y = Expand (a, shape)"
    assert inferred(model("float[1,8] a", body)) == "float[5,8]"


def test_the_picture_says_which_sizes_its_costs_are_for(tmp_path):
    (tmp_path / "m.onnxtxt").write_text(model("float[n,s] a", "y = Relu (a)").text())
    irstep_command("export", tmp_path / "m.onnxtxt", "--overview", "-o", tmp_path / "m.svg")
    assert ">costs for n = 1, s = 128 (assumed)<" in (tmp_path / "m.svg").read_text(encoding="utf-8")
