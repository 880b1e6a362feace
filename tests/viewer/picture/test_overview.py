import graphlib
import json
from random import Random

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import irstep
from corpus import FIXTURES, corpus_text
from irstep.analysis.layers import layers_of
from irstep_viewer.cli.export import command as export
from irstep_viewer.cli.info import command as info
from irstep_viewer.picture.content.nesting import Folding
from irstep_viewer.picture.export.dot import render_dot
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.incremental import run_to_end
from irstep_viewer.picture.overview import boxes, placement
from irstep_viewer.picture.overview.choices import Colouring, LayerChoices
from irstep_viewer.picture.views import ViewContext, ViewKind, ViewRequest
from pictures import assert_tidy, function, traced

ADAMW = str(FIXTURES / "adamw_8k.mlir.xz")


def overview(cursor, choices=None):
    return render_scene(cursor, ViewKind.OVERVIEW, folding=Folding(layers=choices or LayerChoices()))


def assert_edges_are_drawn(scene, module):
    """Each edge between two boxes is drawn between them or the frames around them, and none makes a cycle."""
    around = {id: [*(~frame for frame in node.frames), node.key] for node in scene.nodes for id in node.members}
    drawn = {(edge.source, edge.target) for edge in scene.edges}
    wanted = set()
    for id, targets in around.items():
        for value in module.op(id).operands:
            if value.op and value.op.operands and value.op.id in around:
                pairs = (pair for pair in zip(around[value.op.id], targets, strict=False) if pair[0] != pair[1])
                wanted.update([*pairs][:1])
    assert wanted <= drawn
    graphlib.TopologicalSorter({target: [s for s, t in drawn if t == target] for _, target in drawn}).prepare()


@settings(max_examples=40)
@given(st.integers(1, 120), st.integers(1, 25), st.integers())
def test_any_overview_is_tidy_and_drops_no_edge(size, kinds, seed):
    random, lines = Random(seed), []
    for number in range(size):
        operands = [f"%{random.randrange(max(number - reach, 0), number)}" if number else "%a" for reach in (2, 30)]
        direction = ["", "jvp(m)/" if 2 * number < size else "transpose(jvp(m))/"][seed % 2]
        location = f' loc("jit(f)/{direction}{"abcdefghijklmnopqrstuvwxyz"[number * kinds // size]}/op")' * (
            seed % 3 > 0
        )
        lines.append(f'%{number} = "x.op{random.randrange(5)}"({", ".join(operands)}) : (f32, f32) -> f32{location}')
    cursor, choices = traced(function(*lines, result=f"%{size - 1}")), LayerChoices()
    assert len(overview(cursor).nodes) <= 30
    for _ in range(4):
        scene = overview(cursor, choices)
        assert_tidy(scene)
        assert_edges_are_drawn(scene, cursor.module)
        choices = choices.with_open([node.fold.key for node in scene.nodes if node.fold and random.random() < 0.5])


def test_a_model_fits_a_small_screen():
    cursor = irstep.load(ADAMW)
    scene = overview(cursor)
    assert len(scene.nodes) == 10 and scene.width < 750 and scene.height < 490
    assert max(scene.nodes, key=lambda node: node.heat).title == "layer × 8"
    assert "lhead=cluster_" in render_dot(scene)


def test_a_step_opens_the_layers_around_its_op_and_the_pass_colours_them():
    lines = [
        f'%{n} = arith.addf {f"%{n - 1}" if n else "%a"}, %b : f32 loc("jit(f)/block{n // 3}/add")' for n in range(9)
    ]
    lines[8:] = [lines[7].replace("%7 =", "%twin ="), '%8 = arith.addf %7, %twin : f32 loc("jit(f)/block2/add")']
    cursor = traced(function(*lines, result="%8"), "cse", step=1)
    scene = overview(cursor)
    assert [frame.title for frame in scene.frames] == ["block × 3: block2"]
    assert [node.subtitle.split()[0] for node in scene.nodes if "replaced" in node.classes] == ["%twin"]
    closed = replace(LayerChoices().with_open([scene.frames[0].fold.key], False), colouring=Colouring.CHANGES)
    stack, end = overview(cursor, closed).nodes
    assert (stack.badge, stack.heat, end.heat) == ("−1", 1, 0)


@pytest.mark.parametrize("suffix", ["svg", "html"])
def test_export_writes_the_overview(tmp_path, suffix):
    out = tmp_path / f"model.{suffix}"
    assert CliRunner().invoke(export, [ADAMW, "--overview", "-o", str(out)]).exit_code == 0
    assert out.read_text().count('<g class="node') == 10 and ">layer × 8</text>" in out.read_text()


def test_info_lists_the_layers():
    forward = json.loads(CliRunner().invoke(info, [ADAMW, "--layers", "--json"]).stdout)["layers"][0]
    stack = forward["layers"][1]
    assert (forward["name"], stack["name"], stack["repeats"], stack["ops"]) == ("Forward", "layer", 8, 1616)
    assert all(sum(inner[key] for inner in stack["layers"]) == stack[key] for key in ("ops", "flops", "bytes"))
    assert "layer × 8" in CliRunner().invoke(info, [ADAMW, "--layers"]).stdout


def test_a_cycle_of_the_ir_is_drawn_as_one():
    text = '"x.graph"() ({\n%0 = "x.a"(%1) : (f32) -> f32\n%1 = "x.b"(%0) : (f32) -> f32\n}) : () -> ()'
    cursor = traced(text)
    holder = next(op for op in cursor.module.ops() if op.name == "x.graph")
    scene = render_scene(cursor, ViewKind.OVERVIEW, graph=holder)
    assert sorted("back" in edge.classes for edge in scene.edges) == [False, True]


def test_a_step_in_a_callee_is_shown_inside_its_call():
    twins = [f"%{n} = arith.negf %a : f32" for n in range(2)]
    main = "func.func @main(%x: f32) -> f32 {\n%c = func.call @f(%x, %x) : (f32, f32) -> f32\nreturn %c : f32\n}"
    scene = overview(traced(function(*twins, "%2 = arith.addf %0, %1 : f32", result="%2") + main, "cse", step=1))
    assert [frame.title for frame in scene.frames] == ["func.call %c"]
    assert [node.op for node in scene.nodes if "replaced" in node.classes] == ["arith.negf"]


def test_a_few_known_costs_do_not_pass_for_the_largest():
    unknown = [f'%{n} = "x.op"({f"%{n - 1}" if n else "%a"}) : (f32) -> f32' for n in range(3)]
    scene = overview(traced(function(*unknown, "%3 = arith.negf %2 : f32", result="%3")))
    assert len(scene.nodes) == 5 and not any(node.heat for node in scene.nodes)


def test_a_step_opens_the_layers_of_its_erased_root_and_of_the_twin_that_it_keeps():
    def negations(scope, start, source):
        operands = [source, *(f"%{n}" for n in range(start, start + 19))]
        return [f'%{n} = arith.negf {v} : f32 loc("jit(f)/{scope}/neg")' for n, v in enumerate(operands, start)]

    twins = [f'%{name} = arith.mulf %a, %b : f32 loc("jit(f)/{name}/mul")' for name in ("first", "second")]
    total = '%sum = arith.addf %19, %39 : f32 loc("jit(f)/last/add")'
    lines = [twins[0], *negations("first", 0, "%first"), twins[1], *negations("second", 20, "%second"), total]
    scene = overview(traced(function(*lines, result="%sum"), "cse", step=1))
    assert sorted(node.badge for node in scene.nodes if node.op == "arith.mulf") == ["twin", "− root"]


@pytest.mark.parametrize("kept", [slice(1, None), slice(None, -1)])
def test_a_repeat_that_lacks_an_op_at_its_outer_end_is_counted_and_unknown_costs_are_named(kept):
    names = [f"x.op{n}" for _ in range(6) for n in range(12)][kept]
    sources = [f"%{n - 1}" if n else "%a" for n in range(len(names))]
    # The last op of a repeat also uses its first, so the fewest values pass between two repeats.
    skips = [f"%{max(n - 11, 0)}" if name == "x.op11" else "%b" for n, name in enumerate(names)]
    lines = [f'%{n} = "{name}"({sources[n]}, {skips[n]}) : (f32, f32) -> f32' for n, name in enumerate(names)]
    cursor = traced(function(*lines, result=f"%{len(names) - 1}"))
    stack = layers_of(cursor.module.format.entry(cursor.module)).layers[0]
    assert (stack.repeats, stack.ops) == (6, 71)
    box = overview(cursor, LayerChoices().with_open([((stack.name, 0),)], False)).nodes[0]
    assert box.subtitle == "71 ops · cost unknown" and "6 repeats with similar operators" in box.tooltip


def test_a_step_that_takes_the_body_out_of_a_callee_shows_the_caller():
    cursor = traced(corpus_text("work/triton.log.xz"))
    cursor.seek(next(n for n in range(1, 60) if cursor.trace.rule_of(n).title == "Inline"))
    assert any(node.op == "tt.call" and "replaced" in node.classes for node in overview(cursor).nodes)


def test_stepping_shows_the_boxes_that_it_would_make_anew():
    cursor = traced(corpus_text(ADAMW), "cse")
    for number in (*range(40, 52), 50, 49):
        cursor.seek(number)
        scene = overview(cursor)
        boxes._UNMARKED.clear()
        placement._geometry.cache_clear()
        assert scene == overview(cursor)


def test_an_op_on_the_canvas_has_its_text_above_its_costs():
    cursor = traced(function("%0 = math.exp %a : f32", "%1 = math.sin %0 : f32", result="%1"))
    view = ViewContext(cursor, defers_tooltips=True).view(ViewRequest(kind=ViewKind.OVERVIEW))
    first, *others = run_to_end(view.build(0)).nodes[0].tooltip.split("\n")
    assert first == "%0 = math.exp %a : f32" and others[-1] == "4 B of results"
