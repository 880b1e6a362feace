"""`diff` on ONNX models as different tools write them."""

import pytest

import irstep
from examples import irstep_command, irstep_json
from irstep.compare import difference
from irstep_viewer.notebook import show
from series import compare, observed


def model(*nodes, declared=""):
    head = '<ir_version: 10, opset_import: ["" : 20, "own" : 1]>\ng (float[1,1,4,4] x, float[1,1,3,3] w) => (float[] y)'
    return "\n".join([head, declared, "{", *nodes, "}", ""])


def files(folder, *texts):
    paths = [folder / f"{number}.onnxtxt" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


@pytest.mark.parametrize(
    ("operator", "attributes", "same"),
    [
        ("Conv", 'group = 1, auto_pad = "NOTSET", strides = [1, 1], dilations = [1, 1], pads = [0, 0, 0, 0]', True),
        ("Gemm", "alpha = 1.0, transA = 0", True),
        ("LeakyRelu", "alpha = 0.01", True),
        ("Conv", "strides = [1, 2]", False),
        ("Conv", "pads = [1, 1, 1, 1]", False),
        ("Gemm", "transA = 1", False),
        ("Softmax", "axis = 1", False),  # the default only before opset 13
        ("Softmax", "axis = -1", True),
        ("Selu", "gamma = 1.0507010221481323", True),
        ("Split", "axis = 0", True),
        ("own.Softmax", "axis = -1", False),
        ("own.Gemm", "transA = 0", False),
    ],
)
def test_an_attribute_that_spells_out_its_default_is_no_change(operator, attributes, same):
    bare, full = (irstep.parse(model(f"y = {operator} {said} (x, w)")).module for said in ("", f"<{attributes}>"))
    assert difference(bare, full).same is same


def test_a_default_is_that_of_the_models_opset():
    def softmax(opset, said=""):
        module = irstep.parse(model(f"y = Softmax {said} (x)").replace(": 20", f": {opset}")).module
        return module.format.signature(*module.format.counted(module))

    assert softmax(11) == softmax(12, "<axis = 1>") == softmax(13, "<axis = 1>")
    assert softmax(13) == softmax(11, "<axis = -1>") != softmax(11)


def test_a_type_that_is_not_declared_is_not_reported_as_just_gone(tmp_path):
    before = model("a = Sigmoid (x)", "y = Mul (x, a)", declared="<float[1,1,4,4] a>")
    after = model("b = HardSigmoid (x)", "y = Mul (x, b)")
    types = irstep_json("diff", *files(tmp_path, before, after), status=1)["summary"]["types"]
    assert {each["name"]: each["after"] - each["before"] for each in types} == {"f32[1,1,4,4]": -1, "(none given)": 1}


def test_ops_that_only_lose_their_scope_have_not_left_their_layer(tmp_path):
    before = model('["/a/Neg"] n = Neg (x)', '["/b/Exp"] e = Exp (n)', '["/b/Abs"] y = Abs (e)')
    after = model("n = Neg (x)", '["/b/Exp"] e = Exp (n)', '["/b/Sin"] y = Sin (e)')
    layers = irstep_json("diff", *files(tmp_path, before, after), status=1)["summary"]["layers"]
    assert layers == [{"name": "b", "before": 1, "after": 1}]


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("node_matmul/MatmulTransposeFusion//MatMulScaleFusion/", ()),
        ("/mlp/act/Mul/QuickGeluFusion/", ("mlp", "act")),
        ("/block/Gather/GatherSliceToSplitFusion", ("block",)),
        ("/Relu_output_0_DequantizeLinear/duplicated", ()),
        ("/neck/FeatureFusion/Neg_1", ("neck", "FeatureFusion")),
    ],
)
def test_what_onnxruntime_appends_to_a_name_is_no_layer(name, scope):
    module = irstep.parse(model(f'["{name}"] y = Neg (x)')).module
    assert [module.format.scope(op) for op in module.format.counted(module)] == [scope]


def test_a_long_line_keeps_its_difference(tmp_path):
    shared = ", ".join(f"setting_{number} = {number}" for number in range(20))
    paths = files(tmp_path, *(model(f"y = own.Op <{shared}, last = {value}> (x)") for value in (111, 222)))
    listed = irstep_command("diff", *paths, status=1).stdout
    assert "last: int = 111" in listed and "last: int = 222" in listed and "setting_10" not in listed


def branching(*branches, condition="x"):
    listed = ", ".join(
        f"{side}_branch = {side}_graph () => (r_{operator}) {{\nr_{operator} = {operator} (w)\n}}"
        for side, operator in branches
    )
    return model(f"y = If ({condition}) <{listed}>")


THEN_FIRST = branching(("then", "Sin"), ("else", "Cos"))


@pytest.mark.parametrize(
    ("branches", "same"),
    [
        ([("else", "Cos"), ("then", "Sin")], True),
        ([("else", "Sin"), ("then", "Cos")], False),
        ([("then", "Cos"), ("else", "Sin")], False),
    ],
)
def test_branches_are_paired_by_name_and_not_by_place(branches, same):
    after = branching(*branches)
    assert compare(THEN_FIRST, after).same is same
    cursor = observed(THEN_FIRST, ("load", after))
    assert (cursor.module.text(), not cursor.trace.steps) == (after, same)
    cursor.seek_offset(0)
    assert cursor.module.text() == THEN_FIRST


def test_each_step_keeps_a_branch_under_its_name():
    cursor = observed(THEN_FIRST, ("load", branching(("else", "Tan"), ("then", "Sin"), condition="w")))
    assert cursor.trace.steps
    for number in range(len(cursor.trace.steps) + 1):
        cursor.seek(number)
        (op,) = (op for op in cursor.module.ops() if op.name == "If")
        labels = cursor.module.format.labels.branches(op).regions
        assert op.blocks[labels.index("true")].first.name == "Sin"


def test_cse_keeps_two_branchings_whose_branches_only_stand_in_the_same_order():
    first, second = (
        branching(*branches).partition("{\n")[2].removesuffix("\n}\n").replace("y =", f"{name} =")
        for name, branches in (("a", [("then", "Sin"), ("else", "Cos")]), ("b", [("else", "Sin"), ("then", "Cos")]))
    )
    cursor = irstep.run(irstep.parse(model(first, second, "y = Add (a, b)")), "cse")
    assert [op.label for op in cursor.module.ops() if op.name == "If"] == ["a", "b"]


def test_diff_shows_the_shape_of_an_input_that_changes(tmp_path):
    before = model("y = Relu (x)")
    output = irstep_command("diff", *files(tmp_path, before, before.replace("[1,1,4,4]", "[n,1,4,4]")), status=1).stdout
    assert "graph g (float[1,1,4,4] x, " in output and "graph g (float[n,1,4,4] x, " in output


def test_a_picture_shows_a_fused_operator_apart_from_its_domain_and_with_its_activation():
    cursor = irstep.parse(model('y = com.microsoft.FusedConv <kernel_shape = [3, 3], activation = "Relu"> (x, w)'))
    picture = show(cursor).svg
    assert ">com.microsoft.<" in picture and ">FusedConv<" in picture and "activation=Relu" in picture
    assert cursor.module.format.labels.bare_operator("com.microsoft.FusedConv") == "FusedConv"


def test_diff_lists_an_initializer_that_it_does_not_count(tmp_path):
    paths = files(tmp_path, model("y = Relu (x)"), model("y = Relu (x)", declared="<float[2] extra = {1, 2}>"))
    listed, counts = irstep_command("diff", *paths, status=1).stdout.splitlines()
    assert listed.startswith("+") and listed.endswith("float[2] extra = {1.0, 2.0}")
    assert counts == "0 added, 0 removed, 0 changed; not counted (initializer): 1 added, 0 removed"


def test_diff_names_a_change_that_the_lines_do_not_show(tmp_path):
    before = model("y = Relu (x)")
    output = irstep_command("diff", *files(tmp_path, before, before.replace(": 20", ": 21")), status=1).stdout
    assert 'opset_import: ["" : 20, "own" : 1] → ["" : 21, "own" : 1]' in output
