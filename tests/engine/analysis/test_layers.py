from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irstep
from corpus import FIXTURES, corpus_files, corpus_text
from irstep.analysis.layers import layers_of
from irstep.analysis.layers.layer import edges_between
from irstep.analysis.layers.paths import may_name_a_layer
from irstep.analysis.layers.tree import MOST_LAYERS
from irstep.jobs import Job, plan
from pictures import function


def titles(layers):
    return [layer.title for layer in layers]


def chain_in(*scopes, operators=("negf",)):
    lines = []
    for scope in scopes:
        for operator in operators:
            last = f"%{len(lines) - 1}" if lines else "%a"
            location = f' loc("jit(f)/{scope}/op")' if scope else ""
            lines.append(f'%{len(lines)} = "x.{operator}"({last}) : (f32) -> f32{location}')
    return irstep.parse(function(*lines, result=f"%{len(lines) - 1}"))


def assert_sound(layer):
    """Inner layers hold each op once, and no edge between them runs backwards."""
    pending = [layer]
    while pending:
        layer = pending.pop()
        inner = layer.copies or layer.layers
        if inner:
            assert sorted(op.id for part in inner for op in part.operations) == sorted(op.id for op in layer.operations)
            assert sum(part.ops for part in layer.layers or [layer]) == layer.ops
            assert len(layer.copies) or len(inner) <= MOST_LAYERS
            place = {op: at for at, part in enumerate(inner) for op in part.operations[: len(part.members)]}
            edges = {
                (place[value.op], at)
                for op, at in place.items()
                for user in op.walk()
                for value in user.inputs
                if place.get(value.op, at) != at
            }
            assert all(source < target for source, target in edges)
            assert len(inner) > MOST_LAYERS or edges <= edges_between(inner).keys()
            pending += inner[:MOST_LAYERS]


def test_a_training_step_reads_forward_backward_and_optimizer():
    forward, backward, optimizer, _ = irstep.layers(irstep.load(FIXTURES / "adamw_8k.mlir.xz"))
    assert titles([forward, backward, optimizer]) == ["Forward", "Backward", "optax"]
    assert titles(forward.layers) == ["Embed_0", "layer × 8", "head", "loss"] == titles(backward.layers)[::-1]
    assert optimizer.basis == "source" and "scale_by_adam" in titles(optimizer.layers)
    stack = forward.layers[1]
    up = next(layer for layer in stack.layers if layer.name == "up")
    assert up.flops == 8 * (2 * 128 * 64 * 256 + 128 * 256)
    assert [copy.name for copy in stack.copies] == [f"layer{number}" for number in range(8)]


@pytest.mark.parametrize(
    ("channels", "wanted"),
    [(3, ["c1", "Relu", "c2", "Add · GlobalAveragePool"]), (8, ["c × 2", "Add · GlobalAveragePool"])],
)
def test_a_stack_has_only_layers_of_one_size_and_not_the_ops_after_them(channels, wanted):
    text = f"""<ir_version: 10, opset_import: ["" : 20]>
    g (float[1,{channels},4,4] x, float[8,{channels},1,1] v, float[8,8,1,1] w) => (float[] y) {{
        ["/c1/Conv"] a = Conv (x, v)
        b = Relu (a)
        ["/c2/Conv"] c = Conv (b, w)
        d = Add (b, c)
        y = GlobalAveragePool (d)
    }}"""
    top = irstep.layers(irstep.parse(text))
    assert titles(top) == wanted
    for layer in top:
        assert_sound(layer)


def test_a_fusion_belongs_to_the_layer_of_what_it_holds():
    forward, backward, *_ = irstep.layers(irstep.load(FIXTURES / "transformer.opt.hlo.xz"))
    assert "layer × 2" in titles(forward.layers) and "layer × 2" in titles(backward.layers)


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("mlir/stablehlo/large/train_100k.mlir.xz", [168, 168, 1681, 1681, 1681]),
        ("mindspore/large/transformer_4k.final.ir.xz", [14, 14, 224]),
        ("paddle/transformer_train_5k.pir", [22, 22, 352]),
    ],
)
def test_the_blocks_of_large_models_are_found(path, wanted):
    top = irstep.layers(irstep.parse(corpus_text(path)))
    shown = [inner for layer in top for inner in (layer.layers if layer.basis == "scope" else [layer])]
    assert [layer.repeats for layer in shown if layer.repeats > 1] == wanted


def test_ops_without_locations_fall_into_repeats():
    stack, _ = irstep.layers(chain_in(*[""] * 12, operators=("matmul", "add", "tanh")))
    assert (stack.repeats, stack.ops, stack.basis) == (12, 36, "structure") and stack.name.startswith("matmul")


def test_a_layer_that_must_be_split_says_so():
    assert titles(irstep.layers(chain_in(*"aabbaacc"))) == ["a (1/2)", "b", "a (2/2)", "c", "return"]


def test_the_parts_of_one_layer_are_not_counted_as_repeats():
    top = irstep.layers(chain_in("block0", "block1", "block0", "block2", "block0", "block3"))
    assert all(len({copy.name for copy in layer.copies}) == len(layer.copies) for layer in top)


def test_layers_with_other_operators_are_no_repeats():
    text = function(
        '%0 = "x.conv"(%a) : (f32) -> f32 loc("jit(f)/stage1/op")',
        '%1 = "x.sort"(%0) : (f32) -> f32 loc("jit(f)/stage2/op")',
        result="%1",
    )
    assert titles(irstep.layers(irstep.parse(text))) == ["stage1", "stage2", "return"]


def test_the_tree_follows_a_step():
    twice = [f'%{n} = arith.negf %a : f32 loc("jit(f)/dense/neg")' for n in range(2)]
    cursor = irstep.run(irstep.parse(function(*twice, "%2 = arith.addf %0, %1 : f32", result="%2")), "cse")
    assert sum(layer.ops for layer in irstep.layers(cursor)) == 3
    cursor.seek(0)
    assert sum(layer.ops for layer in irstep.layers(cursor)) == 4


@settings(max_examples=60)
@given(st.integers(1, 150), st.integers(1, 30), st.integers())
def test_any_scopes_give_a_tree_without_cycles(size, kinds, seed):
    random, lines = Random(seed), []
    for number in range(size):
        operands = [f"%{random.randrange(max(number - 6, 0), number)}" if number else "%a" for _ in range(2)]
        steps = [random.choice(["jvp(m)", "transpose(jvp(m))", "m"]), f"l{number * kinds // size}", random.choice("ab")]
        scope = "/".join(steps[: random.choice([0, 2, 2, 3, 3, 3])] if seed % 4 else [])
        location = f' loc("jit(f)/{scope}/op")' if scope else ""
        lines.append(f'%{number} = "x.op{random.randrange(2)}"({", ".join(operands)}) : (f32, f32) -> f32{location}')
    module = irstep.parse(function(*lines, result=f"%{size - 1}")).module
    root = layers_of(module.format.entry(module))
    assert root.ops == size + 1
    assert_sound(root)


@pytest.mark.parametrize(
    "path",
    [
        path
        for glob in ("hlo/*.hlo*", "paddle/*.pir", "mlir/stablehlo/*.mlir", "cinn/*.cinn")
        for path in corpus_files(glob)
    ],
    ids=lambda path: path.name,
)
def test_real_graphs_give_sound_trees(path):
    module = irstep.load(path).module
    graph = module.format.entry(module)
    root = layers_of(graph)
    assert root.ops == sum(not module.format.is_marker(op) for op in graph.walk()) - 1
    assert root.flops is None or root.flops == sum(layer.flops for layer in root.layers)
    assert_sound(root)


def test_remat_shows_as_recomputed_layers_of_the_backward_pass():
    forward, backward, optimizer, _ = irstep.layers(irstep.parse(corpus_text("work/transformer_remat.opt.hlo.xz")))
    inside = [{inner.name for layer in top.layers for inner in layer.layers} for top in (forward, backward)]
    assert ["Recomputed" in names for names in inside] == [False, True] and optimizer.name == "optax"


def test_costs_follow_the_steps_in_both_directions():
    text = """func.func private @g(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = stablehlo.add %x, %x : tensor<8xf32>
  %1 = stablehlo.add %x, %x : tensor<8xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = func.call @g(%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
"""
    cursor, flops = plan(Job(path="<text>", text=text, passes=("cse",))).finish(), []
    for step in (0, 1, 0):
        cursor.seek(step)
        flops.append(sum(layer.flops for layer in irstep.layers(cursor.module)))
    assert flops == [24, 16, 24]


def test_the_quick_look_for_a_name_passes_every_named_layer_and_no_operator():
    module = irstep.load(FIXTURES / "adamw_8k.mlir.xz").module
    graph = module.format.entry(module)
    layers = list(layers_of(graph).layers)
    for layer in layers:
        layers += [*layer.copies, *layer.layers]
    names = {layer.name for layer in layers if layer.basis != "structure"}
    assert {"Forward", "layer", "layer3", "scale_by_adam"} <= names
    assert all(may_name_a_layer(graph, name.upper()) for name in names)
    assert not may_name_a_layer(graph, "stablehlo.add")
