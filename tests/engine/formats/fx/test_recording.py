"""`record`, `check --numbers` and `reduce --numbers` on the real PyTorch."""

import re
import subprocess
from collections import Counter

import pytest

import irstep
from compilers import TESTS, python_with
from examples import irstep_command
from irstep import trace_file
from irstep.inputs import open_input
from irstep.record import record
from irstep_assets import EXAMPLES

PROGRAMS = TESTS / "fixtures" / "torch"
TIME_AND_PROCESS = re.compile(r"(?m)^[VDIWE]\d{4} [\d:.]+ +\d+ ")
CHANGED_FAILURES = """
import torch
from torch._inductor import pattern_matcher
pattern_matcher.FailedMatch.__init__ = lambda self, *args, **kwargs: None
print(torch.compile(lambda x: (x @ x).t().t() @ x)(torch.ones(2, 2)))
"""
GRAPH = """
class GraphModule(torch.nn.Module):
    def forward(self, x: "f32[2]"):
        neg: "f32[2]" = torch.ops.aten.neg.default(x)
        unused: "f32[2]" = torch.ops.aten.exp.default(x)
        other = {}
        return (neg, other)
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded(program, *arguments):
    command = [python_with("torch"), PROGRAMS / program, *arguments]
    irstep_command("record", "--numbers", "-o", "run.irstep", "--", *command)
    return {trace.name: trace for trace in trace_file.load("run.irstep")}


def rewrites(traces):
    return Counter(step.rule for trace in traces.values() for step in trace.steps if step.origin == "recorded")


def guilty(traces):
    return [trace.step(one.step).rule for trace in traces.values() for one in trace.findings if one.kind == "numbers"]


@pytest.mark.parametrize(
    ("command", "expected", "wrong"),
    [
        ("block.py infer", {"_sfdp_pattern_11_inference": 1, "fuse": 6}, []),
        ("block.py train", {"_sfdp_pattern_11_training": 1, "pointless_permute_pair": 4, "fuse": 13}, []),
        ("custom_rule.py", {"double_neg": 1, "log_sum_exp": 1}, ["log_sum_exp"]),
        ("permuted_key.py", {"_sfdp_pattern_28_inference": 1}, ["_sfdp_pattern_28_inference"]),
        ("fx_passes.py", {"swish": 2}, []),
    ],
)
def test_the_rewrites_are_named_and_so_is_the_guilty_one(command, expected, wrong):
    traces = recorded(*command.split())
    assert (rewrites(traces), guilty(traces)) == (expected, wrong)
    for trace in (trace for trace in traces.values() if trace.steps):
        assert "on the arguments that the program had" in trace.summaries[0].sentence


def test_subgraphs_symbols_freezing_and_a_failing_pass():
    traces = recorded("hard_cases.py")
    assert guilty(traces) == []
    for name in ("inference_0", "inference_1", "inference_2", "pre_grad_4"):
        assert traces[name].summaries[0].sentence.startswith("The numbers are identical")
    assert {record.start.target for record in traces["inference_0"].passes} == {"", "true_graph_0", "false_graph_0"}
    assert "draws random numbers" in traces["inference_3"].findings[0].message
    assert rewrites({"": traces["frozen_5"]})["folded_op"] == 4
    assert traces["inference_7"].passes[-1].end.diagnostic == "ValueError: no such node"


def test_the_rewrites_around_a_call_that_cannot_be_run_are_checked():
    traces = recorded("opaque_calls.py")
    blamed = {name: guilty({name: trace}) for name, trace in traces.items() if trace.steps}
    wrong = {"inference_1": ["tanh_as_sigmoid"], "inference_2": ["tanh_as_sigmoid"], "graph": ["replace_pattern"]}
    assert blamed == {"inference_0": [], "inference_3": [], **wrong}
    assert "The input of halves" in traces["inference_1"].findings[0].message
    assert "cannot run torch.ops.demo.halves.default" in traces["inference_0"].summaries[0].sentence
    assert not traces["inference_3"].findings


def test_a_step_that_changes_such_a_call_is_not_checked():
    @irstep.rule("root = torch.ops.demo.scale.default(x)")
    def rescale(match, rewriter):
        if match.root.attribute("arg1") == 2:
            rewriter.set_attribute(match.root, "arg1", 3)

    graph = GRAPH.replace("other = {}", 'other: "f32[2]" = torch.ops.demo.scale.default(x, 2)')
    (finding,) = irstep.check_numbers(irstep.run(irstep.parse(graph), rescale), python=python_with("torch"))
    assert not finding.checked and "other is not as in the first IR" in finding.message


def test_a_cached_graph_is_recorded_and_the_program_prints_the_same(capfd, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_FX_GRAPH_CACHE", "1")
    monkeypatch.setenv("TORCHINDUCTOR_AUTOGRAD_CACHE", "1")
    command = [python_with("torch"), str(PROGRAMS / "permuted_key.py")]
    alone = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    with record(command, passes_only=True) as (status, path):
        trace = irstep.load(path).trace
    out, err = capfd.readouterr()
    assert (status, out, TIME_AND_PROCESS.sub("", err)) == (0, alone.stdout, TIME_AND_PROCESS.sub("", alone.stderr))
    assert trace.pass_of(1).name == "pass_pattern_0"
    assert {step.origin for step in trace.steps} == {"observed"}


def test_a_hook_that_fails_leaves_the_program_and_the_other_hooks_running(capfd):
    with record([python_with("torch"), "-c", CHANGED_FAILURES]) as (status, path):
        assert "pointless_permute_pair" in [step.rule for step in irstep.load(path).trace.steps]
        assert [series.name for series in open_input(path)] == ["inference_0", "pre_grad_0"]
        assert "why patterns did not match" in irstep.load(path).trace.omissions[0]
    out, err = capfd.readouterr()
    assert (status, out.split()[0], err.count("may not have been recorded")) == (0, "tensor([[4.,", 1)
    assert "the reasons why patterns did not match may not have been recorded: AttributeError" in err


@pytest.mark.parametrize(
    "call",
    [
        "torch.save(x, 'written')",
        "torch.os.mkdir('written')",
        "torch.ops.aten.from_file.default('written', True, 4)",
        "torch.ops.aten.add.Tensor(x, open('written', 'w'))",
        "operator.methodcaller('numpy')",
        "x.__class__",
    ],
)
def test_only_tensor_operators_are_run(call, tmp_path):
    cursor = irstep.run(irstep.parse(GRAPH.format(call)), "dce")
    (finding,) = irstep.check_numbers(cursor, python=python_with("torch"))
    assert not finding.checked
    assert finding.message.startswith("not checked: other: ")
    assert list(tmp_path.iterdir()) == []


def test_a_pattern_of_the_programs_own_is_reduced_by_repeating_its_step(tmp_path):
    choice = [PROGRAMS / "recording.tar.xz", "--series", "inference_2"]
    irstep_command("reduce", *choice, "--numbers", "--python", python_with("torch"), "-o", "small.py")
    operators = [op.name.split(".")[3] for op in irstep.load("small.py").module.ops() if "aten" in op.name]
    assert operators == ["exp", "exp", "add", "log"]


def test_the_example_is_checked_again_and_reduced(tmp_path):
    (example,) = (example.path for example in EXAMPLES if example.file == "torch_wrong_attention.irstep")
    irstep_command("reduce", example, "--numbers", "--python", python_with("torch"), "-o", "small.py")
    text = (tmp_path / "small.py").read_text()
    assert "[0, 2, 3, 1]" in text and "addmm" not in text


def test_a_pattern_with_swapped_operands_and_one_that_needs_the_programs_arguments():
    assert guilty(recorded("own_patterns.py")) == ["norm"]
    nearest = irstep_command("why", "run.irstep", "--pattern", "gate", status=1).stdout.splitlines()[0]
    assert "the other operand of mul_1 is one, so try the pattern with the two swapped" in nearest
    assert "\ninference_0: The numbers differ" in irstep_command("check", "run.irstep", "--all-series", status=1).stdout
    again = irstep_command("check", "run.irstep", "--numbers", "--python", python_with("torch"), status=1).stdout
    assert "identical" in again and "Found by an earlier check" in again
    refused = irstep_command("reduce", "run.irstep", "--numbers", "--python", python_with("torch"), "-o", "x", status=2)
    assert "record with --save-inputs" in refused.stderr


def test_a_dynamic_training_step_has_its_sizes_and_the_layers_of_its_backward_graph():
    script = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
torch.compile(model, dynamic=True)(torch.ones(5, 4)).sum().backward()
"""
    irstep_command("record", "-o", "run.irstep", "--", python_with("torch"), "-c", script)
    assert [layer.name for layer in irstep.layers(irstep.load("run.irstep", series="joint_0"))][:2] == [
        "Forward",
        "Backward",
    ]
    pending, named = irstep.layers(irstep.load("run.irstep", series="backward_0")), {}
    for layer in pending:
        named[layer.name] = layer
        pending += layer.layers
    assert named["0"].flops == 2 * 5 * 4 * 8 + 4 * 8  # the gradients of the weight and of the bias
    assert named["0"].sizes_used.endswith(" = 5 (as traced)")


def test_seeded_arguments_have_the_sizes_that_the_graph_was_traced_with(tmp_path):
    (tmp_path / "graph.py").write_text("""
class GraphModule(torch.nn.Module):
    def forward(self, twice: "Sym(2*s0)", x: "f32[s0, s1]", y: "f32[2*s0, 3]"):
        view: "f32[2*s0, 3]" = torch.ops.aten.view.default(x, [twice, 3])
        unused: "f32[2*s0, 3]" = torch.ops.aten.exp.default(view)
        add: "f32[2*s0, 3]" = torch.ops.aten.add.Tensor(view, y)
        return (add,)
# Sizes when traced: s0 = 5, s1 = 6
""")
    output = irstep_command("check", "graph.py", "-p", "dce", "--numbers", "--python", python_with("torch")).stdout
    assert "The numbers are identical: PyTorch ran 2 of 2 IRs on seeded arguments" in output
