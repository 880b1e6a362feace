import re

import pytest

import irstep
from irstep.ir.lookup import NodeLookupError, find_node


def module_with(*lines):
    body = "".join(f'  {line} loc("net.py":9:1)\n' for line in lines)
    return irstep.parse(f"func.func @f(%x: f32, %m: memref<f32>) {{\n{body}  return\n}}\n").module


def error_for(module, spelling):
    with pytest.raises(NodeLookupError) as raised:
        find_node(module, spelling)
    return raised.value.cause


def test_an_ambiguous_source_line_says_how_many_choices_it_leaves_out():
    module = module_with(*(f"%{number} = math.sin %x : f32" for number in range(20)))
    cause = error_for(module, "net.py:9")
    assert cause.startswith("20 nodes come from net.py:9")
    assert cause.endswith("f:%3 (:5) and 16 more, up to net.py:9#20")
    assert find_node(module, "net.py:9#20") is find_node(module, "math.sin#20") is find_node(module, "%19")
    for beyond in ("net.py:9#0", "net.py:9#21"):
        assert error_for(module, beyond) == f"no node is called {beyond}"


@pytest.mark.parametrize("spelling", ["net.py:9", "memref.store"])
def test_each_choice_can_be_typed_also_for_ops_without_a_name_or_a_line(spelling):
    module = module_with(*["memref.store %x, %m[] : memref<f32>"] * 3)
    stores = [op for op in module.ops() if op.name == "memref.store"]
    stores[1].line = 0  # as for an op that a step has made
    choices = re.sub(r" \(.*?\)", "", error_for(module, spelling).partition("say which: ")[2]).split(", ")
    assert [find_node(module, choice) for choice in choices] == stores
