from itertools import pairwise
from textwrap import indent
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irstep.jobs import Job, plan
from irstep_assets import EXAMPLES
from irstep_viewer.picture.content.contents import callee_fold
from irstep_viewer.picture.content.nesting import Folding
from irstep_viewer.picture.draw import Detail, node_shapes, title_shapes
from irstep_viewer.picture.export import export
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.incremental import run_to_end
from irstep_viewer.picture.layout.columns import columns
from irstep_viewer.picture.legend import entries
from irstep_viewer.picture.program.index import suits_program
from irstep_viewer.picture.shapes import Text
from irstep_viewer.picture.theme import LIGHT
from irstep_viewer.picture.views import ViewContext, ViewKind, ViewRequest
from pictures import NAME_REUSED, assert_in_program_order, assert_tidy, chain, op_named, step_between, traced

NEST = """\
func.func @f(%m: memref<64xf32>, %x: f32, %c: i1) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  scf.for %i = %c0 to %c64 step %c16 {
    %y = arith.mulf %x, %x : f32
    %z = arith.addf %y, %x : f32
    scf.if %c {
      memref.store %z, %m[%i] : memref<64xf32>
    } else {
      memref.store %x, %m[%i] : memref<64xf32>
    }
  }
  return
}
"""
_INVARIANT = "    %y = arith.mulf %x, %x : f32\n    %z = arith.addf %y, %x : f32\n"
HOISTED = NEST.replace(_INVARIANT, "").replace("  scf.for", _INVARIANT.replace("    %", "  %") + "  scf.for")
JUMPS = """\
func.func @f(%k: i32, %c: i1, %x: f32) {
  cf.switch %k : i32, [
    default: ^head,
    1: ^body,
    2: ^exit(%x : f32)
  ]
^head:
  cf.cond_br %c, ^body, ^exit(%x : f32)
^exit(%e: f32):
  return
^body:
  cf.br ^head
}
"""
CALLS = """\
func.func private @g(%a: f32) -> f32 {
  %p = arith.mulf %a, %a : f32
  %q = math.tanh %p : f32
  return %q : f32
}
func.func @main(%x: f32) -> f32 {
  %0 = func.call @g(%x) : (f32) -> f32
  return %0 : f32
}
"""


def program(cursor, **choices):
    return render_scene(cursor, ViewKind.PROGRAM, **choices)


def outline(scene):
    """Each line, indented by the boxes around it."""
    return ["  " * (len(node.frames) - 1) + node.title for node in sorted(scene.visible_nodes(), key=lambda n: n.y)]


def line(scene, start):
    return next(node for node in scene.nodes if node.title.startswith(start))


def test_loops_and_branches_nest_under_headers_and_empty_terminators_are_hidden():
    scene = program(traced(NEST))
    assert outline(scene) == [
        "@f(%m, %x, %c)",
        "%c0 = arith.constant 0",
        "%c16 = arith.constant 16",
        "%c64 = arith.constant 64",
        "  for %i = 0 to 64 step 16",
        "  %y = arith.mulf %x, %x",
        "  %z = arith.addf %y, %x",
        "    if %c",
        "    memref.store %z, %m[%i]",
        "    else",
        "    memref.store %x, %m[%i]",
        "return",
    ]
    assert_tidy(scene)


EMPTY = """\
func.func @f(%c: i1, %m: memref<f32>, %x: f32, %n: index) {
  scf.if %c {
  }
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
    }
    scf.if %c {
    } else {
      memref.store %x, %m[] : memref<f32>
    }
  }
  scf.index_switch %n
  case 1 {
    scf.yield
  }
  default {
    memref.store %x, %m[] : memref<f32>
  }
  return
}
"""


def test_text_is_indented_by_its_nesting_and_an_empty_region_says_so():
    scene = program(traced(EMPTY))
    lines = sorted(scene.nodes, key=lambda node: node.y)
    texts = [next(s for s in node_shapes(node, LIGHT, "both") if isinstance(s, Text)) for node in lines]
    starts = sorted({text.x for text in texts})
    assert ["  " * starts.index(text.x) + text.text for text in texts] == [
        "@f(%c, %m, %x, %n)",
        "  if %c { }",
        "  for %i = 0 to 8",
        "    for %j = 0 to 8 { }",
        "    if %c { }",
        "    else",
        "      memref.store %x, %m[]",
        "  index_switch %n",
        "  case 1 { }",
        "  default",
        "    memref.store %x, %m[]",
        "  return",
    ]
    assert_tidy(scene)


def test_a_spare_name_is_explained_in_the_legend_and_on_its_line():
    scene = program(step_between(*NAME_REUSED))
    assert "%_old.1 is %1 of the dump before this pass" in line(scene, "%_old.1").tooltip
    assert "%_old.N: the old %N, whose name is reused" in [entry.label for entry in entries(scene)]
    assert "spare-name" not in [entry.name for entry in entries(program(traced(NAME_REUSED[0])))]


def test_edges_name_their_case_and_a_back_edge_runs_up_the_left():
    scene = program(traced(JUMPS))
    titles = {node.key: node.title for node in scene.nodes}
    assert sorted((titles[edge.target], edge.label) for edge in scene.edges) == [
        ("^body", "case 1"),
        ("^body", "true"),
        ("^exit(%e)", "case 2"),
        ("^exit(%e)", "false"),
        ("^head", ""),
        ("^head", "default"),
    ]
    (back,) = [edge for edge in scene.edges if "back" in edge.classes]
    assert back.box.left < min(line(scene, label).x for label in ("^head", "^body"))
    assert line(scene, "^head").y < line(scene, "^body").y < line(scene, "^exit").y
    assert line(scene, "cf.switch").title == "cf.switch %k [ default: ^head, 1: ^body, 2: ^exit(%x) ]"
    assert_tidy(scene)


def test_from_afar_a_block_shows_its_label_and_size():
    scene = program(traced(JUMPS))
    shapes = [shape for frame in scene.frames for shape in title_shapes(frame, LIGHT, Detail.TITLES)]
    shapes += [shape for node in scene.nodes for shape in node_shapes(node, LIGHT, "both", Detail.TITLES)]
    texts = [shape.text for shape in shapes if isinstance(shape, Text)]
    assert texts == ["@f · 1 op", "^head · 1 op", "^exit · 1 op", "^body · 1 op"]


def test_moved_ops_share_one_note_and_before_shows_where_they_were():
    cursor = step_between(NEST, HOISTED)
    while cursor.forward():
        pass
    moved = [node for node in program(cursor).nodes if "moved" in node.classes]
    assert moved and not any("changed" in node.classes for node in moved)
    assert [change for node in moved for change in node.changes][-1].endswith("moved from scf.for")
    assert sum(bool(node.changes) for node in moved) == 1
    assert outline(program(cursor, side="after")) == outline(program(traced(HOISTED)))
    cursor.seek(1)
    assert outline(program(cursor, side="before")) == outline(program(traced(NEST)))


def test_a_jump_that_a_step_redirects_has_its_old_and_its_new_edge():
    scene = program(step_between(JUMPS, JUMPS.replace("cf.br ^head", "cf.br ^body")))
    titles = {node.key: node.title for node in scene.nodes}
    marked = sorted((edge.side, titles[edge.target]) for edge in scene.edges if edge.side != "both")
    assert marked == [("after", "^body"), ("before", "^head")]


def test_a_step_in_two_functions_shows_the_marked_lines_of_both():
    changed = CALLS.replace("%a: f32) ->", "%a: f32, %b: f32) ->").replace("%a, %a", "%a, %b")
    cursor = step_between(CALLS, changed.replace("@g(%x) : (f32)", "@g(%x, %x) : (f32, f32)"))
    view = ViewContext(cursor).view(ViewRequest(cursor.offset, kind=ViewKind.PROGRAM))
    lines = [text.strip() for text in outline(program(cursor, graph=view.graph))]
    assert {"%p = arith.mulf %a, %b", "%0 = func.call @g(%x, %x)"} <= set(lines)


@pytest.mark.parametrize("kind", [ViewKind.PROGRAM, ViewKind.WHOLE])
def test_a_call_is_titled_by_what_it_holds_and_unfolds_in_place(kind):
    cursor = traced(CALLS)
    main, call = op_named(cursor.module, "@main"), op_named(cursor.module, "%0")
    (node,) = [node for node in render_scene(cursor, kind, graph=main).nodes if node.key == call.id]
    assert "mulf · tanh" in " ".join([node.title, *(chip.text for chip in node.chips)])
    scene = render_scene(cursor, kind, graph=main, folding=Folding().toggle(node.fold))
    (frame,) = [frame for frame in scene.frames if frame.fold == callee_fold(call)]
    inside = [node.op for node in scene.nodes if frame.key in node.frames]
    assert inside == ["func.call", "arith.mulf", "math.tanh", "func.return"]
    assert_tidy(scene)


@settings(max_examples=25)
@given(st.integers(2, 130), st.sampled_from([0, 2, 90]), st.randoms(use_true_random=False))
def test_every_jump_is_an_edge_or_a_chip_in_any_control_flow(blocks, longest, random):
    def target(block):
        return f"^b{random.choice([min(block + 1, blocks - 1), random.randrange(1, blocks)])}"

    lines = ["func.func @f(%c: i1, %x: f32) {"]
    for block in range(blocks):
        lines += [f"^b{block}:"] * bool(block)
        size = random.randint(0, longest if block < 6 else 1)
        lines += [f"  %v{block}_{n} = arith.negf %x : f32" for n in range(size)]
        lines.append(f"  cf.cond_br %c, {target(block)}, {target(block)}")
    cursor = traced("\n".join([*lines, "}\n"]))
    scene = program(cursor)
    assert_in_program_order(scene, cursor.module)
    assert_tidy(scene)
    drawn = {(edge.source, edge.target) for edge in scene.edges}
    chips = {(node.key, id) for node in scene.nodes for chip in node.chips for id in chip.targets}
    for op in cursor.module.ops():
        assert all((op.id, block.id) in drawn or (op.id, block.first.id) in chips for block in op.successors)


def test_a_long_block_is_continued_from_band_to_band():
    cursor = traced(chain(700))
    scene = program(cursor)
    assert [text.partition(" ")[0] for text in outline(scene)[1:-1]] == [f"%{n}" for n in range(700)]
    assert len(scene.edges) == sum(frame.title == "@f, continued" for frame in scene.frames) > 2


def test_very_deep_nesting_is_folded():
    text = "func.func @f(%c: i1) {\n" + "scf.if %c {\n" * 1200 + '"x.y"() : () -> ()\n' + "}\n" * 1200 + "return\n}\n"
    scene = program(traced(text))
    assert max(len(node.frames) for node in scene.nodes) <= 20
    assert sum(chip.kind == "fold" for node in scene.nodes for chip in node.chips) == 1


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.file)
def test_every_format_has_a_program_on_each_side_of_its_steps(example):
    cursor = plan(Job(path=str(example.path), passes=example.passes)).finish()
    for number in range(min(len(cursor.trace.steps), 4) + 1):
        cursor.seek(number)
        assert_in_program_order(program(cursor), cursor.module)
        for side, absent in (("before", "created"), ("after", "replaced")):
            scene = program(cursor, side=side)
            assert scene.nodes and not any(absent in node.classes for node in scene.visible_nodes())


def test_memory_and_branches_suit_a_program_and_dataflow_does_not():
    suits = [suits_program(traced(text).module.functions()[-1]) for text in (NEST, JUMPS, CALLS, chain(3))]
    assert suits == [True, True, False, False]


def test_each_line_is_a_node_group_in_svg_and_the_page_has_each_side(tmp_path):
    cursor = step_between(NEST, HOISTED)
    export(cursor, tmp_path / "a.svg", kind=ViewKind.PROGRAM)
    groups = [g for g in ElementTree.parse(tmp_path / "a.svg").iter() if g.get("class", "").startswith("node")]
    assert [g.get("data-op") for g in groups].count("memref.store") == 2
    export(cursor, tmp_path / "a.html", kind=ViewKind.PROGRAM, steps=[1])
    groups = [g for g in (tmp_path / "a.html").read_text().splitlines() if "node line moved" in g and "arith.mulf" in g]
    assert sum("before" in g.partition("class")[0] for g in groups) == len(groups) - 1 >= 1


def test_erased_lines_keep_the_order_that_they_had():
    def stores(*numbers):
        body = "".join(
            f'  %v{n} = "x.op{n}"({f"%v{m}" if m else "%x"}) : (f32) -> f32\n' for m, n in pairwise([0, *numbers])
        )
        return f"module {{\n  func.func @f(%x: f32) {{\n{indent(body, '  ')}    return\n  }}\n}}\n"

    dumps = [stores(1, 3), stores(1, 2, 3), stores()]  # the op in the middle is the youngest
    titles = ["Before P (p)", "After P (p)", "After Q (q)"]
    cursor = traced("".join(f"// -----// IR Dump {t} //----- //\n{d}\n" for t, d in zip(titles, dumps, strict=True)))
    cursor.seek(len(cursor.trace.steps))
    assert [text.split()[0] for text in outline(program(cursor))[1:-1]] == ["%v1", "%v2", "%v3"]


def test_a_jump_that_is_replaced_by_its_like_keeps_one_edge():
    cursor = step_between(JUMPS, JUMPS.replace("cf.br ^head", "llvm.br ^head"))
    scene = program(cursor)
    assert {"replaced", "created"} <= {name for node in scene.nodes for name in node.classes}
    assert [edge.side for edge in scene.edges] == ["both"] * 6


def test_a_large_erased_loop_is_one_line_until_it_is_unfolded():
    start, end = NEST[: NEST.index("    %y =")], "  return\n}\n"
    body = "".join(f"    %v{n} = arith.negf %x : f32\n" for n in range(20))
    cursor = step_between(f"{start}{body}  }}\n{end}", start[: start.index("  scf.for")] + end)
    loop = line(program(cursor), "for ")
    assert "replaced" in loop.classes and not any("negf" in text for text in outline(program(cursor)))
    assert sum("negf" in text for text in outline(program(cursor, folding=Folding().toggle(loop.fold)))) == 20


def test_a_layout_that_is_finished_at_another_step_draws_the_jumps_of_its_own():
    cursor = traced(JUMPS)
    module = cursor.module
    *_, exit, body = module.format.entry(module).blocks
    jump = body.last

    def edges(moves):
        job = run_to_end(ViewContext(cursor).view(ViewRequest(cursor.offset, kind=ViewKind.PROGRAM)).build(0))
        if moves:
            jump.block = exit  # as a step that splits or merges blocks would leave it
        return [edge.points for edge in job.scene(columns(job.grid)).edges]

    assert edges(moves=False) == edges(moves=True)


def test_the_header_of_a_switch_leaves_its_first_case_to_the_line_below():
    text = "func.func @f(%i: index) {\n  scf.index_switch %i\n  case 7 {\n    x.a\n  }\n  default {\n    x.b\n  }\n}\n"
    titles = [node.title for node in program(traced(text)).nodes]
    assert titles[1:] == ["index_switch %i", "case 7", "x.a", "default", "x.b"]


def test_blocks_side_by_side_put_their_notes_below_their_lines():
    def branches(then, otherwise, entry=""):
        return (
            f"func.func @f(%c: i1, %operand: f32) -> f32 {{\n{entry}  cf.cond_br %c, ^a, ^b\n"
            f"^a:\n{then}  return %product : f32\n^b:\n{otherwise}  return %sum : f32\n}}\n"
        )

    product, total = (
        "  %product = arith.mulf %operand, %operand : f32\n",
        "  %sum = arith.addf %operand, %operand : f32\n",
    )
    cursor = step_between(branches("", total, product), branches(product, total))
    moved = next(node for node in program(cursor).nodes if "moved" in node.classes)
    assert moved.changes == ["moved from @f"] and moved.height > 30 and moved.width < 400
