from pathlib import Path
from textwrap import indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

import irstep
from corpus import FIXTURES, MATMUL_LOWERING, fixture_files
from examples import irstep_command, irstep_json
from irstep.ir.dumps import DumpedPass
from irstep.registry import identify
from irstep.two_runs import RunComparison, run
from irstep.two_runs.series import pair_series
from series import function, observed, series_of

OTHER_LOWERING = FIXTURES / "matmul_identity_layout.log.xz"


def chain(*operators, name="v"):
    values = ["%a", *(f"%{name}{index}" for index in range(len(operators)))]
    lines = (f"{values[at + 1]} = arith.{operator} {values[at]}, %b" for at, operator in enumerate(operators))
    return function(*lines, f"return {values[-1]}")


ADD, MUL, SUB = chain("addi"), chain("muli"), chain("subi")


def from_dumps(a, b):
    return RunComparison(*(run.DumpedRun(series_of(*texts), identify(texts[0])) for texts in (a, b)))


@pytest.fixture(params=["dumps", "traces"])
def compare(request):
    return from_dumps if request.param == "dumps" else lambda a, b: irstep.compare_runs(observed(*a), observed(*b))


def verdicts(found):
    return [(*pair.names, found.verdict(pair).value) for pair in found.pairs[1:]]


def test_an_extra_pass_that_changes_nothing_and_other_names_are_no_difference(compare):
    found = compare([ADD, ("lower", MUL)], [ADD, ("verify", ADD), ("lower", chain("muli", name="w"))])
    assert found.same
    assert verdicts(found) == [(None, "verify", "same"), ("lower", "lower", "same")]


def test_an_extra_pass_that_changes_the_ir_is_the_first_difference(compare):
    found = compare([ADD, ("x", ADD), ("lower", MUL)], [ADD, ("x", ADD), ("extra", SUB), ("lower", MUL)])
    assert found.first_difference.names == (None, "extra")
    assert (found.same, found.results_differ) == (False, False)
    assert [one[:4] for one in found.rewrites(found.first_difference)] == [("replace arith.addi", True, 0, 1)]


def test_a_renamed_pass_keeps_its_partner(compare):
    found = compare([ADD, ("old", MUL), ("end", SUB)], [ADD, ("idle", ADD), ("new", MUL), ("end", ADD)])
    assert verdicts(found) == [(None, "idle", "same"), ("old", "new", "same"), ("end", "end", "differs")]


def test_variants_of_a_model_part_where_a_pass_treats_them_differently(compare):
    def variant(size, last):
        return [chain(*["addi"] * size), ("lower", chain(*["muli"] * size)), ("pick", chain(*[last] * size))]

    found = compare(variant(2, "subi"), variant(3, "xori"))
    assert found.inputs_differ
    assert verdicts(found) == [("lower", "lower", "inherited"), ("pick", "pick", "differs")]
    alike = compare(variant(2, "subi"), variant(3, "subi"))
    assert (alike.same, alike.first_difference) == (False, None)


def test_amounts_count_where_both_runs_had_as_much_to_do(compare):
    a = [chain("addi", "addi", "ori"), ("lower", chain("muli", "muli", "ori"))]
    b = [chain("addi", "addi", "xori"), ("lower", chain("muli", "addi", "xori"))]
    assert compare(a, b).first_difference.names == ("lower", "lower")


def test_a_missing_dump_is_unknown_and_a_failure_in_one_run_differs(compare):
    found = compare([ADD, ("x", MUL), ("y", SUB)], [ADD, DumpedPass("x", None), ("y", SUB)])
    assert verdicts(found) == [("x", "x", "unknown"), ("y", "y", "same")]
    assert "could not be compared" in found.sentence()
    failed = compare([ADD, ("x", MUL)], [ADD, DumpedPass("x", None, diagnostic="error: no")])
    assert failed.first_difference.notes() == ["It failed in B."]


def test_an_unreadable_dump_is_not_called_a_difference():
    assert verdicts(from_dumps([ADD, ("x", MUL)], [ADD, ("x", MUL[:70])])) == [("x", "x", "unknown")]


@given(*[st.lists(st.tuples(st.sampled_from("xyz"), st.sampled_from([ADD, MUL])), max_size=6)] * 2)
def test_every_pass_is_listed_once_and_in_order(ours, theirs):
    pairs = from_dumps([ADD, *ours], [ADD, *theirs]).pairs
    for side, passes in enumerate((ours, theirs)):
        assert [pair.indices[side] for pair in pairs if pair.passes[side]] == list(range(len(passes)))


def test_series_are_paired_without_their_counters():
    ours = ["module_0004.jit_f2", "module_0001.jit_f1", "module_0002.jit_g", "kernel_graph_0"]
    theirs = ["module_0002.jit_f1", "module_0005.jit_f2", "kernel_graph0"]
    assert pair_series(ours, theirs) == [(ours[0], theirs[1]), (ours[1], theirs[0]), (ours[3], theirs[2])]
    assert pair_series(["a.log"], ["b.log"]) == [("a.log", "b.log")]


def test_equal_dumps_are_not_parsed(monkeypatch):
    monkeypatch.setattr(run, "read", None)
    assert irstep.compare_runs(MATMUL_LOWERING, MATMUL_LOWERING).same


@pytest.mark.parametrize("pattern", ["hlo/dumps/mlp*.tar.xz", "mindspore/runs/small*.tar.xz", "paddle/logs/pm*.log"])
def test_a_run_is_the_same_as_its_trace(pattern, tmp_path):
    path = fixture_files(pattern)[0]
    irstep_command("run", path, "--trace", tmp_path / "run.irstep")
    assert irstep_json("diff", path, tmp_path / "run.irstep")["same"]


def test_the_command_names_the_pass_and_draws_it(tmp_path):
    found = irstep_json("diff", MATMUL_LOWERING, OTHER_LOWERING, "--text", "-o", tmp_path / "d.svg", status=1)
    first = found["first_difference"]
    assert (first["pass"], first["other_pass"]) == ("one-shot-bufferize", "one-shot-bufferize")
    assert first["rewrites"] == [{"rule": "add memref.cast", "observed": True, "count": 2, "other_count": 0}]
    assert (found["same"], found["inputs_differ"]) == (False, False)
    assert "strided" in (tmp_path / "d.svg").read_text()


def test_runs_of_two_formats_are_refused():
    other = fixture_files("paddle/logs/pm*.log")[0]
    assert "but" in irstep_command("diff", MATMUL_LOWERING, other, status=2).stderr


def test_binary_irs_are_shown_as_text(tmp_path):
    irstep_command("run", "example:onnx_encoder", "-p", "dce", "--trace", tmp_path / "other.irstep")
    irstep_command("diff", "example:onnx_run", tmp_path / "other.irstep", "--text", "-o", tmp_path / "d.svg", status=1)
    assert "opset_import" in (tmp_path / "d.svg").read_text()


def threaded_log(path, order, last_of_g="subi", with_module=True):
    """A log of the passes `x` and `y` on @f and @g, whose dumps come in that order."""
    results = {"f": ["muli", "ori"], "g": ["xori", last_of_g]}

    def body(name, operator):
        return f"func.func @{name}(%a: i32) -> i32 {{\n  %0 = arith.{operator} %a, %a : i32\n  return %0 : i32\n}}\n"

    def dump(name, text):
        return f"// -----// IR Dump After {name.upper()} ({name}) //----- //\n{text}\n\n"

    def module(f, g):
        return f"module {{\n{indent(body('f', f) + body('g', g), '  ')}}}\n"

    dumps = [dump("start", module("addi", "addi"))] * with_module
    for at, name in enumerate(order):
        turn = order[:at].count(name)
        dumps.append(dump("xy"[turn], body(name, results[name][turn])))
    path.write_text("".join([*dumps, dump("end", module("ori", last_of_g))] if with_module else dumps))
    return str(path)


@pytest.mark.parametrize("order", ["fgfg", "ggff", "gffg", "fggf"])
def test_the_order_in_which_threads_dumped_functions_is_no_difference(tmp_path, order):
    a = threaded_log(tmp_path / "a.log", "ffgg")
    alike = irstep.compare_runs(a, threaded_log(tmp_path / "b.log", order))
    assert alike.sentence() == "The runs are the same after every pass."
    unlike = irstep.compare_runs(a, threaded_log(tmp_path / "c.log", order, "andi"))
    assert unlike.sentence() == "The runs first differ at y @g."


def test_runs_are_not_judged_while_they_take_functions_in_different_orders(tmp_path):
    a = threaded_log(tmp_path / "a.log", "ffgg", with_module=False)
    alike = irstep.compare_runs(a, threaded_log(tmp_path / "b.log", "ggff", with_module=False))
    assert (alike.same, alike.results_differ) == (True, False)
    unlike = irstep.compare_runs(a, threaded_log(tmp_path / "c.log", "ggff", "andi", with_module=False))
    assert unlike.sentence().endswith("where they take their functions in different orders.")


def test_a_log_that_starts_with_single_functions_is_not_compared_with_a_whole_module(tmp_path):
    whole = Path(threaded_log(tmp_path / "a.log", "ffgg"))
    start, _, rest = whole.read_text().partition("// -----// IR Dump After X")
    whole.write_text(start.replace("After START", "Before START") + whole.read_text())
    (tmp_path / "b.log").write_text("// -----// IR Dump After X" + rest)
    found = irstep.compare_runs(str(whole), str(tmp_path / "b.log"))
    assert (found.same, found.first_difference) == (True, None)
