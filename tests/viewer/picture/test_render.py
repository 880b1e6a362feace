from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irstep.jobs import Job, plan
from irstep_viewer.picture.draw import draw_scene
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.legend import entries
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.shapes import Text
from irstep_viewer.picture.theme import LIGHT
from irstep_viewer.picture.views import ViewKind
from pictures import assert_honest, assert_tidy, chain, function, node_named, op_named, traced

TWINS = function(
    "%one = arith.constant 1.0 : f32",
    "%0 = arith.subf %one, %a : f32",
    "%1 = arith.subf %one, %a : f32",
    "%2 = arith.mulf %0, %1 : f32",
    result="%2",
)
LOOP = """func.func @loop(%n: i32) -> i32 {
  cf.br ^head(%n : i32)
^head(%i: i32):
  %c = arith.cmpi slt, %i, %n : i32
  cf.cond_br %c, ^body, ^exit
^body:
  %j = arith.addi %i, %i : i32
  cf.br ^head(%j : i32)
^exit:
  return %i : i32
}
"""
DIAMOND = """func.func @main(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = stablehlo.exponential %a : tensor<4x4xf32>
  %1 = stablehlo.dot_general %0, %a, contracting_dims = [1] x [0] : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %2 = stablehlo.add %0, %1 : tensor<4x4xf32>
  %3 = stablehlo.tanh %2 : tensor<4x4xf32>
  return %3 : tensor<4x4xf32>
}
"""  # noqa: E501


def example(name, *passes):
    return plan(Job(path=str(files("irstep_assets") / "examples" / name), passes=passes)).finish()


def words(scene):
    return [
        shape.text
        for shape_group in draw_scene(scene, LIGHT)
        for shape in shape_group.shapes
        if isinstance(shape, Text)
    ]


def test_a_step_marks_what_matched_went_and_changed():
    scene = render_scene(traced(TWINS, "cse", step=1))
    kept, gone, user = (node_named(scene, label) for label in ("%0", "%1", "%2"))
    assert kept.classes == ("matched",)
    assert "replaced" in gone.classes and gone.badge.startswith("−")
    assert user.classes == ("changed",) and user.changes == ["%1 → %0"]
    into_user = {(edge.source, edge.classes, edge.indexes) for edge in scene.edges if edge.target == user.key}
    assert into_user == {(kept.key, (), (0,)), (kept.key, ("created",), (1,)), (gone.key, ("replaced",), (1,))}
    assert [entry.name for entry in entries(scene)] == ["matched", "replaced", "changed", ""]


def test_the_views_share_one_layout():
    cursor = traced(TWINS, "cse", step=1)
    before, after = (render_scene(cursor, side=side) for side in ("before", "after"))
    places = [{node.subtitle.split(" ")[0]: node.box for node in scene.visible_nodes()} for scene in (before, after)]
    assert places[0].pop("%1") and places[0] == places[1]
    assert not any("created" in edge.classes for edge in before.visible_edges())


def test_constants_and_parameters_are_chips_in_operand_order():
    scene = render_scene(traced(TWINS), kind=ViewKind.WHOLE)
    assert [chip.text for chip in node_named(scene, "%0").chips] == ["1.0", "%a"]
    assert [node.op for node in scene.nodes] == ["arith.subf", "arith.subf", "arith.mulf", "func.return"]


def test_a_long_chain_is_unbroken_across_its_seams():
    cursor = traced(chain(400))
    scene = render_scene(cursor, kind=ViewKind.WHOLE)
    assert len(scene.nodes) == 401 and len(scene.edges) == 400 and scene.width < 400
    assert_tidy(scene)
    assert_honest(scene, cursor.module)


def test_an_edge_that_is_not_drawn_leaves_a_chip_at_both_ends():
    scene = render_scene(traced(chain(300).replace("%298, %b", "%298, %0")), kind=ViewKind.WHOLE)
    assert "↓ %299" in [chip.text for chip in node_named(scene, "%0").chips]
    assert "↑ %0" in [chip.text for chip in node_named(scene, "%299").chips]


def test_independent_ops_wrap():
    scene = render_scene(
        traced(function(*(f"%{n} = arith.addf %a, %b : f32" for n in range(90)), result="%a")), kind=ViewKind.WHOLE
    )
    assert len(scene.nodes) == 91 and scene.width < 1200


def test_repeats_are_folded():
    users = [f"%{n} = arith.addf {f'%{n - 1}' if n else '%c'}, %d : f32" for n in range(180)]
    text = function("%c = arith.constant 1.0 : f32", "%d = arith.constant 1.0 : f32", *users, result="%179")
    scene = render_scene(traced(text, "cse", step=1))
    assert [node.title for node in scene.nodes if "changed" in node.classes] == ["arith.addf × 180"]


def test_a_step_that_touches_everything_is_summarised():
    users = [f'%{n} = "x.kind{n % 70}"(%d) : (f32) -> f32' for n in range(140)]
    text = function("%c = arith.constant 1.0 : f32", "%d = arith.constant 1.0 : f32", *users, result="%c")
    scene = render_scene(traced(text, "cse", step=1))
    assert [frame.title for frame in scene.frames] == ["140 ops changed"]
    assert [node.badge for node in scene.nodes if "folded" not in node.classes] == ["− root", "twin"]
    assert sum(len(node.members) for node in scene.nodes) == 142
    assert_tidy(scene)


def test_blocks_are_frames_and_a_loop_has_a_back_edge():
    scene = render_scene(traced(LOOP), kind=ViewKind.WHOLE)
    titles = {node.key: node.title for node in scene.nodes}
    branches = sorted((titles[edge.target], "back" in edge.classes) for edge in scene.edges if "branch" in edge.classes)
    assert branches == [("^body", False), ("^exit", False), ("^head", False), ("^head", True)]
    assert len(scene.frames) == 4
    assert_tidy(scene)


def test_a_cyclic_graph_keeps_every_edge():
    text = 'module {\n%0 = "x.a"(%1) : (f32) -> f32\n%1 = "x.b"(%0) : (f32) -> f32\n%2 = "x.c"(%2) : (f32) -> f32\n}\n'
    scene = render_scene(traced(text), kind=ViewKind.WHOLE)
    assert sorted("back" in edge.classes for edge in scene.edges) == [False, True, True]


def test_a_refusal_numbers_its_path_and_a_contraction_draws_its_group():
    cursor = traced(DIAMOND, "fuse")
    kinds = [step.kind for step in cursor.trace.steps]
    cursor.seek(kinds.index("refusal") + 1)
    scene = render_scene(cursor)
    assert [node_named(scene, label).hop for label in ("%0", "%1", "%2")] == [1, 2, 3]
    assert sum("cycle" in edge.classes for edge in scene.edges) == 2
    cursor.seek(kinds.index("rewrite") + 1)
    scene = render_scene(cursor)
    assert [frame.title for frame in scene.frames] == ["fused · 2 ops"]
    assert not scene.on_side("before").visible_frames()


def test_a_witness_shows_ops_that_are_gone():
    cursor = traced(TWINS, "cse")
    path = tuple(op_named(cursor.module, label).id for label in ("%1", "%2"))
    cursor.seek_end()
    scene = render_scene(cursor, overlay=Overlay(blamed=path[1:], path=path))
    assert node_named(scene, "%1").classes == ("replaced", "cycle")
    assert node_named(scene, "%2").classes == ("cycle", "blamed")
    assert ("implied", "cycle") in [edge.classes for edge in scene.edges]


def test_loops_are_nested_frames_with_the_variables_that_flow_in():
    cursor = example("cinn_capture.cinn")
    scene = render_scene(cursor, kind=ViewKind.WHOLE)
    loop = next(node for node in scene.nodes if node.op.startswith("parallel"))
    assert len(loop.frames) > 1 and len(loop.chips) > 1
    assert_tidy(scene)


def test_an_op_with_a_problem_is_marked():
    cursor = example("mindspore_analyze_fail.ir")
    cursor.seek(0)
    marked = [node.key for node in render_scene(cursor, kind=ViewKind.WHOLE).nodes if "problem" in node.classes]
    assert set(marked) == {problem.op for problem in cursor.module.problems if problem.op} != set()


def test_control_characters_never_reach_a_label():
    scene = render_scene(
        traced(function('%0 = "x.\\1B<b>\t\x7f"(%a) : (f32) -> f32', result="%0")), kind=ViewKind.WHOLE
    )
    assert any("<b>" in text for text in words(scene))
    assert all(text.isprintable() for text in words(scene))


@pytest.mark.parametrize(
    ("name", "passes"),
    [
        ("mindspore_updatestate.ir", "updatestate"),
        ("mindspore_switch_call.ir", "updatestate"),
        ("paddle_fusion.pir", "fuse"),
        ("xla_fusion.hlo", "fuse"),
        ("cinn_capture.cinn", "outline_parallel"),
    ],
)
def test_every_step_of_the_examples_is_tidy_and_honest(name, passes):
    cursor = example(name, passes)
    assert cursor.trace.steps
    while cursor.back():
        for kind in (ViewKind.FOCUS, ViewKind.WHOLE, ViewKind.PROGRAM):
            scene = render_scene(cursor, kind)
            assert_tidy(scene)
            assert_honest(scene, cursor.module)


@settings(max_examples=20)
@given(st.integers(2, 220), st.integers(1, 60), st.randoms(use_true_random=False), st.sampled_from(["cse", "fuse"]))
def test_any_graph_is_tidy_and_honest_at_any_step(size, reach, random, passes):
    def operand(n):
        return f"%{random.randint(max(n - reach, 0), n - 1)}" if n else "%a"

    ops = (f"%{n} = stablehlo.add {operand(n)}, {operand(n)} : f32" for n in range(size))
    cursor = traced(function(*ops, result=f"%{size - 1}").replace("f32", "tensor<f32>"), passes)
    cursor.seek(random.randint(0, len(cursor.trace.steps)))
    for kind in (ViewKind.FOCUS, ViewKind.WHOLE, ViewKind.PROGRAM):
        scene = render_scene(cursor, kind)
        assert_tidy(scene)
        assert_honest(scene, cursor.module)


def test_every_operand_of_a_wide_op_is_an_edge_or_a_chip_or_counted():
    names = [f"%{number}" for number in range(300)]
    lines = [f'{name} = "test.make"(%a) : (f32) -> f32' for name in names]
    lines.append(f'%all = "test.gather"({", ".join(names)}) : ({", ".join(["f32"] * 300)}) -> f32')
    scene = render_scene(
        traced("func.func @f(%a: f32) -> f32 {\n" + "\n".join(lines) + "\nreturn %all : f32\n}\n"), kind=ViewKind.WHOLE
    )
    node = node_named(scene, "%all")
    *named, more = (chip for chip in node.chips if chip.kind in ("far", "more"))
    drawn = sum(edge.target == node.key for edge in scene.edges)
    assert drawn and more.text == f"↑ {300 - drawn - len(named)} more"
