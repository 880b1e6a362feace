"""A picture keeps the order of effects, invents no cycle, and does not depend on the way to its step."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus import corpus_text
from irstep.jobs import Job, plan
from irstep.registry import read
from irstep.trace import Cursor
from irstep_assets import EXAMPLES
from irstep_viewer.picture.content.nesting import Folding
from irstep_viewer.picture.export.render import render_scene
from irstep_viewer.picture.incremental import run_to_end
from irstep_viewer.picture.overlay import Overlay
from irstep_viewer.picture.views import ViewContext, ViewKind, ViewRequest
from pictures import assert_tidy, function, traced

MEMORY = """func.func @f(%x: f32, %i: index) -> f32 {
  %m = memref.alloc() : memref<4xf32>
  %a = arith.addf %x, %x : f32
  %b = arith.mulf %a, %a : f32
  memref.store %b, %m[%i] : memref<4xf32>
  %r = memref.load %m[%i] : memref<4xf32>
  memref.dealloc %m : memref<4xf32>
  return %r : f32
}
"""
NESTED = """func.func @f(%m: memref<f32>, %x: f32, %c: i1) -> f32 {
  scf.if %c {
    %0 = arith.negf %x : f32
    %1 = arith.negf %0 : f32
    memref.store %1, %m[] : memref<f32>
  } else {
    memref.store %x, %m[] : memref<f32>
  }
  %2 = memref.load %m[] : memref<f32>
  %3 = memref.load %m[] : memref<f32>
  %4 = call @outside() : () -> f32
  %5 = call @pure(%x) : (f32) -> f32
  return %2 : f32
}
func.func private @outside() -> f32
func.func private @pure(%x: f32) -> f32 {
  return %x : f32
}
"""
IN_PLACE = """{
    (%0) = "pd_op.data" () {name:"x"} : () -> builtin.tensor<4xf32>
    (%1) = "pd_op.exp" (%0) {} : (builtin.tensor<4xf32>) -> builtin.tensor<4xf32>
    (%2) = "pd_op.tanh" (%1) {} : (builtin.tensor<4xf32>) -> builtin.tensor<4xf32>
    (%3) = "pd_op.add" (%2, %0) {} : (builtin.tensor<4xf32>, builtin.tensor<4xf32>) -> builtin.tensor<4xf32>
    (%4) = "pd_op.relu_" (%0) {} : (builtin.tensor<4xf32>) -> builtin.tensor<4xf32>
}
"""


def heights(scene, cursor):
    """The top of each op's node, by the op's line."""
    return {cursor.module.op(node.key).line: node.y for node in scene.nodes if node.op}


def graphs_at(context, kind, **choices):
    view = context.view(ViewRequest(context.cursor.offset, kind=kind, **choices))
    return [run_to_end(view.build(band)) for band in range(view.band_count)]


def upward_edges(graph):
    inner = (edge for edge in graph.edges if edge.source in graph.rows and edge.target in graph.rows)
    return [edge for edge in inner if graph.rows[edge.target] <= graph.leaving_row(edge.source)]


def test_memory_ops_are_drawn_in_their_order():
    scene = render_scene(traced(MEMORY), ViewKind.WHOLE)
    names = {node.key: node.op for node in scene.nodes}
    lowest = [node.op for node in sorted(scene.nodes, key=lambda node: node.y)][-4:]
    assert lowest == ["memref.store", "memref.load", "memref.dealloc", "func.return"]
    order = [(names[edge.source], names[edge.target]) for edge in scene.edges if "order" in edge.classes]
    assert order == [("memref.store", "memref.load"), ("memref.load", "memref.dealloc")]
    assert_tidy(scene)


def test_order_reaches_out_of_regions_and_into_calls_but_binds_no_two_reads():
    cursor = traced(NESTED)
    scene = render_scene(cursor, ViewKind.WHOLE, graph=cursor.module.functions()[0])
    y, line = heights(scene, cursor), {node.key: cursor.module.op(node.key).line for node in scene.nodes}
    assert max(y[5], y[7]) < y[9] == y[10] < y[11] < y[13]
    order = {(line[edge.source], line[edge.target]) for edge in scene.edges if "order" in edge.classes}
    assert order == {(2, 9), (2, 10), (9, 11), (10, 11)}


def test_focus_keeps_the_order_of_ops_whose_region_op_it_leaves_out():
    cursor = traced(NESTED)
    ids = tuple(op.id for op in cursor.module.ops() if op.line in (5, 7, 9))
    y = heights(render_scene(cursor, overlay=Overlay(blamed=ids)), cursor)
    assert 2 not in y and max(y[5], y[7]) < y[9]


def test_a_pure_op_stays_above_the_op_that_overwrites_its_operand():
    cursor = traced(IN_PLACE)
    y = heights(render_scene(cursor, ViewKind.WHOLE), cursor)
    assert y[5] < y[6]


def random_ops(random, size, kinds):
    def operand(number):
        return f"%{random.randrange(max(number - 8, 0), number)}" if number else "%a"

    for number in range(size):
        kind = random.randrange(kinds)
        location = f'loc("jit(f)/layer{kind}/op")'
        if random.random() < 0.1:
            yield f'"x.write"({operand(number)}) : (f32) -> () {location}'
        yield f'%{number} = "x.op{kind}"({operand(number)}, {operand(number)}) : (f32, f32) -> f32 {location}'


@settings(max_examples=40)
@given(st.integers(15, 50), st.integers(1, 5), st.integers())
def test_folding_makes_no_cycle_and_loses_no_op(size, kinds, seed):
    random = Random(seed)
    cursor = traced(function(*random_ops(random, size, kinds), result=f"%{size - 1}"))
    ops = [op.id for op in cursor.module.functions()[0].walk()][1:]
    marked = tuple(random.sample(ops, len(ops) * 9 // 10))
    context = ViewContext(cursor)
    (stacks,) = graphs_at(context, ViewKind.FOCUS, overlay=Overlay(roles=(("x", marked),)))
    members = [id for node in stacks.nodes for id in node.members]
    assert len(members) == len(set(members)) and set(marked) <= set(members)
    assert upward_edges(stacks) == []


def log_of(*dumps):
    titles = ["Before A (a)", *(f"After P{number} (p{number})" for number in range(1, len(dumps)))]
    return "".join(
        f"// -----// IR Dump {title} //----- //\n{dump}\n" for title, dump in zip(titles, dumps, strict=True)
    )


def moving_loops(random, passes=5, size=150):
    """A log in which ops move between loops, go and come."""
    homes, dumps = {number: random.randrange(12) for number in range(size)}, []
    for _ in range(passes):
        lines = []
        for loop in range(12):
            body = [f'%{n} = "x.op{n}"(%a) : (f32) -> f32' for n, home in homes.items() if home == loop]
            lines += [f'"x.loop{loop}"() ({{', *body, '"x.end"() : () -> ()', "}) : () -> ()"] if loop % 3 else body
        dumps.append(function(*lines, result="%a"))
        homes.update({random.randrange(size + 20): random.randrange(14) for _ in range(8)})
    return log_of(*dumps)


def assert_independent_of_the_way(cursor, random, visits, folding):
    context, end = ViewContext(cursor), len(cursor.trace.journal)
    for _ in range(visits):
        cursor.seek_offset(
            random.choice([random.randint(0, end), min(max(cursor.offset + random.randint(-2, 2), 0), end)])
        )
        fresh = Cursor(cursor.trace, read(cursor.trace.source))
        fresh.seek_offset(cursor.offset)
        for kind in (ViewKind.FOCUS, ViewKind.WHOLE, ViewKind.OVERVIEW):
            assert graphs_at(context, kind, folding=folding) == graphs_at(ViewContext(fresh), kind, folding=folding)


def test_a_picture_does_not_depend_on_the_way_to_its_step():
    random = Random(1)
    assert_independent_of_the_way(traced(moving_loops(random)), random, 15, Folding())


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.file)
def test_nor_does_it_in_the_examples(example):
    cursor = plan(Job(path=str(example.path), passes=example.passes)).finish()
    assert_independent_of_the_way(cursor, Random(2), 8, Folding())


@pytest.mark.parametrize("log", ["work/triton.log.xz", "work/matmul_a.log.xz"])
def test_real_runs_fold_without_cycles_and_look_the_same_by_any_way(log):
    cursor = traced(corpus_text(log))
    context, stacks = ViewContext(cursor), 0
    while cursor.forward():
        graph = graphs_at(context, ViewKind.FOCUS)[0]
        if any(node.members[1:] for node in graph.nodes):
            stacks += 1
            assert [edge for edge in upward_edges(graph) if {"branch", "call"}.isdisjoint(edge.classes)] == []
    assert stacks > 5
    assert_independent_of_the_way(cursor, Random(3), 12, Folding())
