"""Branches say when they are taken, and a transpose shows its layout."""

import pytest

from irstep_assets import EXAMPLES
from irstep_viewer.picture.band_stack import PlacedBand
from irstep_viewer.picture.draw import Detail
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.highlights import Highlights, highlight_shapes
from irstep_viewer.picture.layout.seams import as_band
from irstep_viewer.picture.metrics import BADGE, split_title
from irstep_viewer.picture.shapes import Text
from irstep_viewer.picture.theme import LIGHT
from irstep_viewer.picture.views import ViewKind
from pictures import assert_tidy, function, node_named, traced

TRUE_FALSE = {"^a": "true", "^b": "false"}
CASES = {"^a": "default", "^b": "case 4", "^c": "case -7"}
YIELD = '{ "x.y"() : () -> () }'


def whole(text):
    scene = render_scene(traced(text), ViewKind.WHOLE)
    assert_tidy(scene)
    return scene


@pytest.mark.parametrize(
    ("branch", "labels"),
    [
        ("cf.br ^a", {"^a": ""}),
        ("cf.cond_br %c, ^a, ^b", TRUE_FALSE),
        ("cf.cond_br %c, ^a, ^a", {"^a": "true, false"}),
        ("llvm.cond_br %c weights([1, 9]), ^a, ^b", TRUE_FALSE),
        ("spirv.BranchConditional %c, ^a, ^b", TRUE_FALSE),
        ("cf.switch %i : i32, [\n default: ^a,\n 4: ^b,\n -7: ^c\n ]", CASES),
        ("llvm.switch %i : i32, ^a [\n 4: ^b,\n -7: ^c\n ]", CASES),
        ('"cf.switch"(%i)[^a, ^b, ^c] <{case_values = dense<[4, -7]> : vector<2xi32>}> : (i32) -> ()', CASES),
        ('"x.jump"(%i)[^a, ^b] : (i32) -> ()', {"^a": "successor 0", "^b": "successor 1"}),
    ],
)
def test_an_edge_to_a_block_says_when_it_is_taken(branch, labels):
    scene = whole(f"func.func @f(%c: i1, %i: i32) {{\n {branch}\n^a:\n return\n^b:\n return\n^c:\n return\n}}\n")
    titles = {node.key: node.title for node in scene.nodes}
    assert {titles[edge.target]: edge.label for edge in scene.edges if "branch" in edge.classes} == labels


@pytest.mark.parametrize(
    ("op", "titles"),
    [
        (f"scf.if %c {YIELD} else {YIELD}", ["true", "false"]),
        (f"scf.index_switch %i\n case 2 {YIELD}\n case 5 {YIELD}\n default {YIELD}", ["case 2", "case 5", "default"]),
        (
            f'"scf.index_switch"(%i) <{{cases = array<i64: 2>}}> ({YIELD}, {YIELD}) : (index) -> ()',
            ["default", "case 2"],
        ),
        (f'"stablehlo.case"(%i) ({YIELD}, {YIELD}) : (index) -> ()', ["case 0", "case 1, default"]),
        (f'"x.two"() ({YIELD}, {YIELD}) : () -> ()', ["region 0", "region 1"]),
    ],
)
def test_a_region_says_when_it_runs(op, titles):
    scene = whole(f"func.func @f(%c: i1, %i: index) {{\n {op}\n return\n}}\n")
    assert [frame.title for frame in scene.frames if frame.title] == titles


@pytest.mark.parametrize(
    ("selector", "callees", "labels"),
    [
        ("pred", "false_computation=b, true_computation=a", ["false: b ›", "true: a ›"]),
        ("s32", "branch_computations={a, b}", ["case 0: a ›", "case 1, default: b ›"]),
    ],
)
def test_a_conditional_names_its_branches(selector, callees, labels):
    branches = "".join(f"{name} {{\n  ROOT p{name} = f32[] parameter(0)\n}}\n\n" for name in "ab")
    scene = whole(
        f"HloModule m\n\n{branches}ENTRY e {{\n  s = {selector}[] parameter(0)\n  x = f32[] parameter(1)\n"
        f"  ROOT c = f32[] conditional(s, x, x), {callees}\n}}\n"
    )
    assert [chip.text for chip in node_named(scene, "c").chips if chip.kind == "callee"] == labels


def test_a_switch_names_its_operands():
    scene = whole(EXAMPLES[0].path.with_name("mindspore_switch_call.ir").read_text())
    switch = next(node for node in scene.nodes if node.op == "Switch")
    labels = {edge.indexes: edge.label for edge in scene.edges if edge.target == switch.key and edge.label}
    assert labels == {(1,): "true", (2,): "false"}


@pytest.mark.parametrize(
    ("line", "badges"), [("arith.subf %0, %a : f32", {"0", "1"}), ("x.store %0 into %a : f32", {"0?", "1?"})]
)
def test_an_operand_index_that_is_only_a_place_in_the_text_says_so(line, badges):
    cursor = traced(function("%0 = arith.negf %a : f32", f"%1 = {line}", result="%a"))
    scene = render_scene(cursor, ViewKind.WHOLE)
    selection = Highlights(selected={node_named(scene, "%1").key})
    shapes = highlight_shapes(PlacedBand(0, as_band(scene), 0, 0), cursor.module, selection, LIGHT, "both", Detail.FULL)
    assert {shape.text for shape in shapes if isinstance(shape, Text) and shape.font == BADGE} == badges


def test_a_transpose_shows_its_layout_and_names_its_dimensions():
    scene = whole(
        "HloModule m\n\nENTRY e {\n  x = f32[4,32,256]{2,1,0} parameter(0)\n"
        "  t = f32[256,4,32]{0,2,1} transpose(x), dimensions={2,0,1}\n  ROOT n = f32[256,4,32]{0,2,1} negate(t)\n}\n"
    )
    assert node_named(scene, "t").subtitle == "t f32[256,4,32] dimensions={2,0,1}"
    assert node_named(scene, "t").layout == "{2,1,0} → {0,2,1}"
    assert node_named(scene, "n").subtitle == "n f32[256,4,32]"


def test_only_a_dialect_is_set_apart_in_a_title():
    assert split_title("arith.addf") == ("arith.", "addf")
    assert split_title("GRUCell_0.scan_fn") == ("", "GRUCell_0.scan_fn")
