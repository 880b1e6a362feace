"""The costs of graphs with symbolic sizes."""

import pytest

import irstep
from irstep.analysis.layers import OpCosts

GRAPH = """class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[s1, s2]"):
        neg: "f32[{}]" = torch.ops.aten.neg.default(x)
        return (neg,)
"""


@pytest.mark.parametrize(
    ("sizes", "trailer", "flops", "words"),
    [
        ("s1, s2", "", 128, "s1 = 1, s2 = 128 (assumed)"),
        ("s1*s2", "# Sizes when traced: s1 = 3, s2 = 7\n", 21, "s1 = 3, s2 = 7 (as traced)"),
        ("s1, s2", "# Sizes when traced: s1 = 3\n", 384, "s1 = 3 (as traced); s2 = 128 (assumed)"),
        ("Max(2, s1), (((s2 - 1)//2)) + 1, s1**2", "", 128, "s1 = 1, s2 = 128 (assumed)"),
        (
            "s1, s2",
            "Graph signature:\nRange constraints: {s1: VR[2, int_oo], s2: VR[0, 64]}\n",
            128,
            "s1 = 2, s2 = 64 (assumed)",
        ),
    ],
)
def test_symbols_get_their_traced_values_or_stated_ones(sizes, trailer, flops, words):
    module = irstep.parse(GRAPH.format(sizes) + trailer).module
    (neg,) = module.format.counted(module)
    assert (OpCosts.of(module).flops(neg), module.format.costs.sizes_used(module)) == (flops, words)


@pytest.mark.parametrize("sizes", ["u0", "s1 - s2", "s2**s2**s2", "s2/3", "s2//0", "exit(1)", "s2 +"])
def test_a_size_that_depends_on_data_or_is_no_size_has_no_cost(sizes):
    module = irstep.parse(GRAPH.format(sizes)).module
    assert OpCosts.of(module).flops(*module.format.counted(module)) is None
