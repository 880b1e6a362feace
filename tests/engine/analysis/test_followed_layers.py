"""The layers that follow a cursor must have the figures and edges of a fresh count, however the cursor moved."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import programs
from irstep.analysis.layers import Estimate, OpCosts, edited_layer, following
from irstep.analysis.layers.dataflow import Dataflow, is_topological
from irstep.analysis.layers.following import followed_layers
from irstep.analysis.layers.layer import edges_between
from irstep.jobs import Job, plan
from pictures import function, step_between, traced


@pytest.fixture(scope="module", autouse=True)
def small_graphs_are_followed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(following, "_FEWEST_FOLLOWED", 1)
        patch.setattr(edited_layer, "_FEWEST_CHECKED", 20)
        yield


def assert_true(graph, rng):
    """Check the graph's layer, and some of those in it, against a new reading of the IR."""
    root, fresh, costs = followed_layers(graph), Dataflow(graph), OpCosts(graph.module)
    assert Counter(root.flow.ops[number] for number in root.members) == Counter(fresh.ops)
    assert Counter(root.operations) == Counter([*fresh.ops, *fresh.carriers])
    assert root.ops == sum(fresh.sizes)
    pending, has_cycle = [root], not is_topological(fresh.sources)
    for layer in pending:
        ops = [layer.flow.ops[number] for number in layer.members]
        assert layer.operators == Counter(op.name for op in ops)
        assert layer.flops_estimate == Estimate.of(map(costs.flops, ops))
        assert layer.bytes_estimate == Estimate.of(map(costs.result_bytes, ops))
        assert set(layer.ids) >= {op.id for op in layer.operations}
        if inner := layer.copies or layer.layers:
            assert Counter(op for part in inner for op in part.operations) == Counter(layer.operations)
            assert sum(part.ops for part in inner) == layer.ops
            place = {fresh.numbers[part.flow.ops[n]]: at for at, part in enumerate(inner) for n in part.members}
            uses = {
                (source, at) for n, at in place.items() for source in fresh.sources[n] if place.get(source, at) != at
            }
            edges = Counter((place[source], at) for source, at in uses)
            assert len(inner) > 30 or edges_between(inner) == edges
            assert has_cycle or layer.copies or all(source < target for source, target in edges)
            pending += [part for part in inner if rng.random() < 0.7]


def wander(cursor, rng, moves):
    for _ in range(moves):
        for graph in [op for op in cursor.module.ops() if op.regions][:6]:
            assert_true(graph, rng)
        cursor.seek_offset(min(max(cursor.offset + rng.choice([1, 1, 1, 1, 3, -1, -2]), 0), len(cursor.trace.journal)))


@given(st.integers(0, 10**6))
@settings(max_examples=25, deadline=None)
def test_random_changes_to_loops_calls_and_constants(seed):
    before = programs.program(seed, 70)
    after = programs.changed(before, seed, 25)
    wander(step_between(programs.text(before), programs.text(after)), Random(seed), 25)


def scoped_model(rng, blocks=6):
    """Blocks of named layers, with duplicates, dead ops, constants and their broadcasts."""
    lines, type = [], "tensor<4xf32>"

    def add(text, scope):
        lines.append(f'%{len(lines)} = stablehlo.{text} loc("jit(f)/{scope}/op")')
        return f"%{len(lines) - 1}"

    names = [add(f"iota dim = 0 : {type}", "Embed")]
    for scope in (f"Block_{number}/{part}" for number in range(blocks) for part in ("Attention", "Mlp")):
        for _ in range(6):
            if rng.random() < 0.3:
                constant = add(f"constant dense<{rng.randrange(2)}.0> : tensor<f32>", scope)
                names.append(add(f"broadcast_in_dim {constant}, dims = [] : (tensor<f32>) -> {type}", scope))
            text = f"{rng.choice(['add', 'multiply'])} {names[-1]}, {rng.choice(names[-4:])} : {type}"
            names += [add(text, scope) for _ in range(rng.choice([1, 1, 2]))]
    return f"func.func @main() -> {type} {{\n" + "\n".join(lines) + f"\nreturn {names[-1]} : {type}\n}}\n"


@given(st.integers(0, 10**6))
@settings(max_examples=10, deadline=None)
def test_passes_on_named_layers(seed):
    wander(traced(scoped_model(Random(seed)), "cse", "dce"), Random(seed), 40)


def outline(layer):
    ops = [layer.flow.ops[number].id for number in layer.members]
    inner = layer.copies or layer.layers
    return layer.title, ops, layer.ids, layer.flops_estimate, edges_between(inner), list(map(outline, inner))


def outlines(cursor):
    return [outline(followed_layers(graph)) for graph in cursor.module.ops() if graph.regions]


@given(st.integers(0, 10**6), st.lists(st.integers(-3, 9), min_size=6, max_size=12))
@settings(max_examples=20, deadline=None)
def test_a_step_has_the_same_layers_by_whatever_way_the_cursor_came(seed, moves):
    def opened():
        if seed % 2:
            return traced(scoped_model(Random(seed)), "cse", "dce")
        before = programs.program(seed, 90)
        return step_between(programs.text(before), programs.text(programs.changed(before, seed, 25)))

    cursor = opened()
    for count, move in enumerate(moves):
        cursor.seek(min(max(cursor.number + move, 0), len(cursor.trace.steps)))
        followed = outlines(cursor)
        if count % 3 == 2:
            direct = opened()
            direct.seek(cursor.number)
            assert followed == outlines(direct)


def chain(*ops):
    lines = [
        f'%{n} = "x.{name}"({f"%{n - 1}" if n else "%a"}) : (f32) -> f32 loc("jit(f)/{scope}/op")'
        for n, (scope, name) in enumerate(ops)
    ]
    return function(*lines, result=f"%{len(lines) - 1}")


@pytest.mark.parametrize(
    ("scope", "sizes", "is_kept"),
    [("Head", {"Embed": 13, "Head": 4}, True), ("Norm", {"Embed": 13, "Norm": 1, "Head": 3}, False)],
)
def test_a_new_op_is_counted_in_its_own_scope(scope, sizes, is_kept):
    embed, head = [("Embed", name) for name in "mnopqrstuvwxy"], [("Head", name) for name in "def"]
    cursor = step_between(chain(*embed, *head), chain(*embed, (scope, "new"), *head))
    cursor.seek(0)
    graph = cursor.module.format.entry(cursor.module)
    before = followed_layers(graph)
    assert [layer.ops for layer in before.layers[:2]] == [13, 3]
    cursor.seek(1)
    after = followed_layers(graph)
    assert {layer.name: layer.ops for layer in after.layers if layer.basis == "scope"} == sizes
    assert (after.found is before) == is_kept


def onnx_model(batch, first):
    body = "\n".join(f"v{n} = Relu(v{n - 1})" for n in range(1, 30))
    head = f'<ir_version: 8, opset_import: ["" : 17]>\ng (float[{batch},4] x, float[9,4] w) => (float[] y)'
    return f"{head} {{\nv0 = {first}\n{body}\ny = Relu(v29)\n}}\n"


def paddle_model(batch, rows):
    """Its later types do not tell how many rows a sample has."""
    given, flat = f"tensor<{batch}x{rows}x4xf32>", "tensor<-1x4xf32>"
    lines = [
        f'(%0) = "pd_op.data" () {{name:"x"}} : () -> {given}',
        f'(%1) = "pd_op.reshape" (%0) {{}} : ({given}) -> {flat}',
        *(f'(%{n}) = "pd_op.relu" (%{n - 1}) {{}} : ({flat}) -> {flat}' for n in range(2, 32)),
    ]
    return "{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


@pytest.mark.parametrize(
    ("before", "after", "flops"),
    [
        (onnx_model(2, "Relu(x)"), onnx_model(3, "Relu(x)"), [31 * 8, 31 * 12]),
        (onnx_model(2, "Relu(x)"), onnx_model("N", "Relu(x)"), [31 * 8, 31 * 4]),
        (onnx_model(2, "Relu(x)"), onnx_model(2, "Relu(w)"), [31 * 8, 31 * 36]),
        (paddle_model(-1, 8), paddle_model(-1, 2), [30 * 32, 30 * 8]),
        (paddle_model(1, 8), paddle_model(-1, 8), [None, 30 * 32]),
    ],
    ids=["another batch", "a dynamic batch", "another operand", "other rows", "Paddle's dynamic batch"],
)
def test_costs_follow_a_shape_that_is_inferred_far_from_the_change(tmp_path, before, after, flops):
    (tmp_path / "a").write_text(before)
    (tmp_path / "b").write_text(after)
    cursor = plan(Job(path=str(tmp_path / "a"), against=str(tmp_path / "b"))).finish()
    graph, found = cursor.module.format.entry(cursor.module), []
    for offset in (0, len(cursor.trace.journal), 0):
        cursor.seek_offset(offset)
        found.append(followed_layers(graph).flops)
    assert found == [*flops, flops[0]]


def test_a_layer_is_split_from_the_step_on_that_makes_another_run_in_its_middle():
    def model(last_source, spare):
        ops = [*(("A", f"%{n - 1}" if n else "%a") for n in range(20)), ("B", "%19"), ("A", last_source), ("C", spare)]
        lines = [
            f'%{n} = "x.op{n}"({source}) : (f32) -> f32 loc("jit(f)/{scope}/op")'
            for n, (scope, source) in enumerate(ops)
        ]
        return function(*lines, result="%21")

    dumps = [model("%19", "%a"), model("%20", "%a"), model("%20", "%b")]
    cursor = traced("".join(f"// -----// IR Dump After P (p) //----- //\n{dump}\n" for dump in dumps))
    found = {}
    for number in (2, 0, 1):
        cursor.seek(number)
        root = followed_layers(cursor.module.format.entry(cursor.module))
        found[number] = root.found, [layer.title for layer in root.layers if layer.name in "AB"]
    assert found[0][1] == ["A", "B"]
    assert found[1][1] == ["A (1/2)", "B", "A (2/2)"]
    assert found[2] == found[1]
