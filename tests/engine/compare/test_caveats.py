"""What a comparison says of data that the text hides, and of attributes that are easy to overlook."""

import pytest

from effect_graphs import dump
from irstep.compare import difference, difference_events
from irstep.passes import find_passes
from irstep.registry import identify, read
from irstep.rewrite import run_passes
from irstep.runs import observe
from series import observed, series_of

HLO = "HloModule m\n\nENTRY e {{\n  ROOT c = f32[2]{{0}} constant({})\n}}\n"
MLIR = "func.func @f() {{\n  %c = arith.constant {} : tensor<2xf32>\n  return\n}}\n"
PIR = '{{\n    (%0) = "pd_op.full" () {{dtype:float32,shape:[1],value:{}}} : () -> tensor<1xf32>\n}}\n'
MINDSPORE = dump("r = Mul(x, y)").replace("%para6_y)", "{})").replace("{\n", "{{\n").replace("\n}", "\n}}")
CONSTANTS = [
    (HLO, "{...}", "{1, 2}", "c"),
    (MLIR, "dense_resource<__elided__>", "dense<[1.0, 2.0]>", "%c"),
    (PIR, "0.333333", "0", "%0"),
    (MINDSPORE, "F32(0.333333)", "I64(3)", "%0"),
]


def module(text):
    return read(identify(text))


@pytest.mark.parametrize(("text", "hidden", "shown", "label"), CONSTANTS, ids=["hlo", "mlir", "pir", "mindspore"])
def test_hidden_data_makes_a_comparison_approximate(text, hidden, shown, label):
    hidden, shown = text.format(hidden), text.format(shown)
    found = difference(module(hidden), module(hidden))
    assert found.same and found.approximate
    assert [caveat.op.label for caveat in found.caveats] == [label]
    assert list(difference_events(module(hidden), module(hidden)))[-1].approximate
    assert list(observe(series_of(hidden, ("other", hidden)), module(hidden)))[-1].approximate
    assert not difference(module(shown), module(shown)).approximate


def test_a_run_is_approximate_where_a_hidden_constant_may_have_been_folded():
    def entry(*lines):
        return (
            "HloModule m\n\nENTRY e {\n  x = f32[2]{0} parameter(0)\n"
            + "".join(f"  {line}\n" for line in lines)
            + "}\n"
        )

    constant, negate = "c = f32[2]{0} constant({...})", "n = f32[2]{0} negate(c)"
    first = entry(constant, negate, "dead = f32[2]{0} sine(x)", "ROOT r = f32[2]{0} add(x, n)")
    cleaned = entry(constant, negate, "ROOT r = f32[2]{0} add(x, n)")
    folded = entry("c.1 = f32[2]{0} constant({...})", "ROOT r = f32[2]{0} add(x, c.1)")
    trace = observed(first, ("clean", cleaned), ("fold", folded)).trace
    assert [record.end.approximate for record in trace.passes] == [False, True]


def with_flags(text, flags):
    return text.replace("subgraph attr:\n", f"subgraph attr:\n{flags}\n")


def test_a_graph_attribute_is_a_change_and_its_timestamp_is_not():
    text = dump("r = Mul(x, y)")
    found = difference(*(module(with_flags(text, f"has_shard: {flag}")) for flag in (0, 1)))
    assert [old.label for old, _ in found.changed] == ["@main"]
    assert difference(*(module(with_flags(text, f"compile_phase: train.{time}.0")) for time in (17, 18))).same


def test_cse_keeps_calls_of_graphs_that_differ_in_an_attribute():
    text = dump("p = f(a)\nq = g(a)\nr = Add(p, q)", f="v\nr = Neg(v)", g="v\nr = Neg(v)")
    graph = module(text.replace("subgraph @g", "has_shard: 1\nsubgraph @g"))
    list(run_passes(graph, find_passes(["cse"])))
    assert [op.name for op in graph.ops()].count("call") == 2
