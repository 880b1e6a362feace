"""Random graphs with in-place ops, `out=`, views and random ops compute the same on torch after each pass."""

import sys
from pathlib import Path

import pytest

import irstep
from compilers import python_with
from examples import irstep_command
from execution import PIPELINES, assert_same_results, child_process, wrong_results
from irstep.formats.fx.semantics import FxSemantics

SEEDS = range(150)


@pytest.fixture(scope="module")
def torch():
    with child_process(python_with("torch"), Path(__file__).with_name("torch_side.py")) as call:
        yield call


@pytest.fixture(scope="module")
def programs(torch):
    """The texts, a function that runs their edited versions, and the results of the originals."""
    texts = torch("texts", list(SEEDS))

    def run(edited):
        return [torch("run", text) for text in edited]

    return texts, run, run(texts)


@pytest.mark.parametrize("passes", [*PIPELINES, "fuse,cse,dce"])
def test_the_results_stay_the_same(passes, programs):
    texts, run, expected = programs
    assert_same_results(texts, passes, run, expected)


@pytest.mark.parametrize("passes", ["cse", "fuse"])
def test_results_change_if_in_place_writes_are_ignored(passes, programs, monkeypatch):
    texts, run, expected = programs
    monkeypatch.setattr(FxSemantics, "has_mutable_values", lambda self, module: False)
    assert wrong_results(texts, passes, run, expected)


@pytest.fixture(scope="module")
def saved(torch, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.pt2"
    torch("save", str(path))
    return path


@pytest.mark.parametrize("passes", ["cse,dce", "fuse", "cse,dce,fuse"])
def test_a_written_pt2_file_loads_and_computes_the_same(passes, torch, saved, tmp_path):
    cursor = irstep.run(saved, passes)
    assert cursor.trace.steps
    irstep.write(cursor, tmp_path / "out.pt2")
    assert torch("run_saved", str(tmp_path / "out.pt2")) == torch("run_saved", str(saved))


def test_a_reduced_pt2_file_loads_and_runs(torch, saved, tmp_path):
    irstep_command(
        "reduce", saved, "--test", "sh -c '! grep -q aten.exp.default \"$1\"' sh", "-o", tmp_path / "out.pt2"
    )
    module = irstep.load(tmp_path / "out.pt2").module
    assert module.format.count(module).by_name == {"torch.ops.aten.exp.default": 1}
    assert len(torch("run_saved", str(tmp_path / "out.pt2"))) == 1


def test_objects_give_their_graphs_and_layers(torch):
    (program, module, graph, other), sizes = torch("object_texts", [str(Path(irstep.__file__).parents[1]), *sys.path])
    assert [irstep.parse(text).module.size() for text in (program, module, graph)] == [sum(sizes), sum(sizes), sizes[0]]
    assert other is None
    parsed = irstep.parse(program).module
    assert parsed.text() == program
    assert {parsed.format.scope(op) for op in parsed.ops() if "aten.linear" in op.name} == {("linear",)}
