"""Random networks with assignments, in-place ops, tuples and calls compute the same on MindSpore after each pass.

MindSpore cannot read its dumps. So each dump's calls are replayed one by one with the real primitives, and the result
must equal that of the compiled network. Before `auto_monad` they run in the order of their source lines, which is the
order that the compiler gives them; after it, in the order of the text.
"""

import random
import re
from functools import partial
from pathlib import Path

import pytest

import irstep
from compilers import python_with
from execution import assert_same_results, child_process, wrong_results
from irstep.formats.mindspore.semantics import MindSporeSemantics
from irstep.ir import Kind
from irstep.passes.fusion import safety

SEEDS = range(14)
STAGES = ["type_inference", "auto_monad"]
HEAD = """from mindspore import nn, ops
absolute, negate, add, subtract, maximum = ops.Abs(), ops.Neg(), ops.Add(), ops.Sub(), ops.Maximum()
assign, assign_add, add_in_place = ops.Assign(), ops.AssignAdd(), ops.auto_generate.inplace_add_ext_op

def bump(target, step):
    old = negate(target)
    add_in_place(target, step, 1)
    new = negate(target)
    return subtract(old, new)

class Net(nn.Cell):
    def __init__(self, w):
        super().__init__()
        self.w = w

    def construct(self, x):
        t = absolute(x)
        pair = (t, x)
        item = pair[0]
"""
VARIABLES = ["self.w", "t", "item"]
_SOURCE_LINE = re.compile(r"# In file \S*net_\d+\.py:(\d+), ")


def random_network(seed):
    chance, values, repeatable, lines = random.Random(seed), ["x"], [], []
    for number in range(14):
        kind = chance.choice(["compute"] * 3 + ["read"] * 2 + ["repeat"] * 4 + ["write"] * 2 + ["call"])
        a, b = chance.choices(values[-4:], k=2)
        if kind == "write":
            writes = [f"assign(self.w, {a})", f"assign_add(self.w, {a})", f"add_in_place(t, {a}, 1)"]
            lines.append(chance.choice(writes))
            continue
        if kind == "call":
            expression = f"bump({chance.choice(VARIABLES[1:])}, {a})"
        elif kind == "repeat" and repeatable:
            expression = chance.choice(repeatable)
        else:
            read = f"negate({chance.choice(VARIABLES)})"
            expression = read if kind == "read" else f"{chance.choice(['add', 'subtract', 'maximum'])}({a}, {b})"
            repeatable.append(expression)
        values.append(f"v{number}")
        lines.append(f"{values[-1]} = {expression}")
    lines.append("total = negate(self.w)")
    for value in values:
        lines += [f"total = add(total, {value})", "total = add(total, total)"]
    return HEAD + "".join(f"        {line}\n" for line in [*lines, "return total"])


def operand(value):
    if value.kind is not Kind.LITERAL:
        return str(value.id)
    return None if "Monad" in value.name else int(re.fullmatch(r"I64\((\d+)\)", value.name)[1])


def describe(graph, by_source_line):
    ops = list(graph.blocks[0])
    keys = {op: str(op.results[0].id) if op.results else "return" for op in ops}
    first = ops
    if by_source_line:  # the calls that `fuse` made, and those without a line, run when they are needed
        lines = {op: _SOURCE_LINE.findall(op.text) for op in ops}
        written = (op for op in ops if "PrimFunc" in op.text or (op.links and "fused" not in op.links[0].name))
        first = sorted((op for op in written if lines[op]), key=lambda op: int(lines[op][-1]))
    return {
        "parameters": [str(value.id) for value in graph.blocks[0].arguments],
        "calls": {keys[op]: (op.links[0].name if op.links else op.name, list(map(operand, op.operands))) for op in ops},
        "first": [keys[op] for op in first],
        "return": "return",
    }


def replay(call, stage, texts):
    results = []
    for module in (irstep.parse(text).module for text in texts):
        graphs = {graph.label: describe(graph, stage == "type_inference") for graph in module.functions()}
        results.append(call("replay", graphs, module.format.entry(module).label))
    return results


@pytest.fixture(scope="module")
def mindspore():
    """For each stage: the dumps, a function that replays dumps, and the results of the compiled networks."""
    dumping = {"MS_DEV_SAVE_GRAPHS": "1", "MS_DEV_SAVE_GRAPHS_PATH": "dumps"}
    with child_process(python_with("mindspore"), Path(__file__).with_name("mindspore_side.py"), **dumping) as call:
        compiled = [call("compile_and_run", f"net_{seed}", random_network(seed), STAGES) for seed in SEEDS]
        results = [result for result, _ in compiled]
        yield {
            stage: ([dumps[place] for _, dumps in compiled], partial(replay, call, stage), results)
            for place, stage in enumerate(STAGES)
        }


@pytest.mark.parametrize("stage", STAGES)
def test_replaying_a_dump_gives_the_compiled_result(stage, mindspore):
    texts, run, expected = mindspore[stage]
    assert run(texts) == expected


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("passes", ["cse", "fuse", "cse,dce,fuse"])  # a dump holds no unused call for `dce` alone
def test_the_results_stay_the_same(passes, stage, mindspore):
    texts, run, expected = mindspore[stage]
    assert_same_results(texts, passes, run, expected)


def test_results_change_if_cse_ignores_in_place_writes(mindspore, monkeypatch):
    texts, run, expected = mindspore["type_inference"]
    monkeypatch.setattr(MindSporeSemantics, "has_mutable_values", lambda self, module: False)
    assert wrong_results(texts, "cse", run, expected)


def test_results_change_if_fuse_ignores_the_order_that_monads_will_add(mindspore, monkeypatch):
    texts, run, expected = mindspore["type_inference"]
    monkeypatch.setattr(safety._UnorderedEffects, "_find", lambda self: [])
    assert wrong_results(texts, "fuse", run, expected)
