"""A step's picture fits a small screen, and still accounts for every op that the step marks."""

import pytest

import irstep
from corpus import MATMUL_LOWERING
from irstep_assets import EXAMPLES
from irstep_viewer.picture.content.fitting import SMALL_SCREEN
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.content.nesting import Folding, step_fold
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.views import ViewContext, ViewKind, ViewRequest
from pictures import assert_tidy, function, step_between

FITTING = Folding(room=SMALL_SCREEN)


def example(file):
    found = next(example for example in EXAMPLES if example.file == file)
    return irstep.run(found.path, *found.passes) if found.passes else irstep.load(found.path)


def steps_of(cursor):
    for number in range(1, len(cursor.trace.steps) + 1):
        cursor.seek(number)
        yield Marks(cursor)


def members(scene):
    return [id for node in scene.nodes for id in node.members]


@pytest.mark.parametrize("file", ["mindspore_updatestate.ir", "torch_fusion.fx", "xla_fusion.hlo", "paddle_fusion.pir"])
def test_each_step_of_an_example_fits_with_all_its_marks(file):
    cursor = example(file)
    for marks in steps_of(cursor):
        scene = render_scene(cursor, folding=FITTING)
        assert scene.height <= SMALL_SCREEN.height + 2, cursor.number
        own = [op for op in marks.marked if not marks.status.get(op) == marks.status.get(op.parent) == "created"]
        assert {op.id for op in own if not FITTING.stays_chip(op, marks)} <= set(members(scene))
        assert {op.id for op in marks.subjects} <= {node.key for node in scene.nodes if "folded" not in node.classes}
        assert_tidy(scene)


def test_the_window_and_an_export_draw_a_step_alike_if_nothing_is_folded():
    cursor = example("mindspore_updatestate.ir")
    for _ in steps_of(cursor):
        assert render_scene(cursor, folding=FITTING) == render_scene(cursor)


def test_a_long_chain_is_folded_in_its_middle_until_the_user_unfolds_it():
    operators = ["sin", "cos", "exp", "log", "tan", "tanh", "sqrt", "absf", "ceil", "floor", "erf", "atan", "round"]
    lines = [f"%{n} = math.{name} {f'%{n - 1}' if n else '%a'} : f32" for n, name in enumerate(operators)]
    cursor = step_between(function(*lines, result="%12"), function(result="%a"))
    scene = render_scene(cursor, folding=FITTING)
    (stack,) = [node for node in scene.nodes if "folded" in node.classes]
    assert scene.height <= SMALL_SCREEN.height and "replaced" in stack.classes
    assert stack.subtitle == f"{len(stack.members)} ops" and len(scene.nodes) > 7
    unfolded = render_scene(cursor, folding=FITTING.toggle(stack.fold))
    assert len(unfolded.nodes) == len(render_scene(cursor).nodes) == len(members(scene)) == 14


@pytest.mark.parametrize("side", ["before", "both", "after"])
def test_a_program_cut_down_to_a_step_fits_and_counts_every_op(side):
    cursor, listings = irstep.load(MATMUL_LOWERING), 0
    for marks in steps_of(cursor):
        request = ViewRequest(cursor.offset, kind=ViewKind.PROGRAM, folding=FITTING, side=side)
        view = ViewContext(cursor).view(request)
        if view.is_listing:
            listings += 1
            scene = render_scene(cursor, ViewKind.PROGRAM, graph=view.graph, side=side, folding=FITTING)
            assert scene.height <= SMALL_SCREEN.height + 12, cursor.number
            if not view.band_index.opened:
                whole = ViewContext(cursor).view(request._replace(folding=FITTING.toggle(step_fold(marks))))
                assert not whole.is_listing and listed(view.band_index) == listed(whole.band_index)
    assert listings > 10


def listed(index):
    """The ops of a program in order, with those in its gaps."""
    ops = []
    for op in (op for band in range(index.count) for op in index.ops_of(band)):
        gap = index.gaps.get(op)
        ops += [op] if gap is None else gap.ops if gap.block else [op, *gap.ops]
    return ops
