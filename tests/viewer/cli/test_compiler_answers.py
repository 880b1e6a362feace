"""`why` without -p, and `fired`, on recorded runs."""

import re

import pytest

import irstep
from compilers import TESTS
from corpus import fixture_files
from examples import EXAMPLES, irstep_command, irstep_json
from irstep.runs.why_not import ask_compiler

XLA = EXAMPLES / "xla_run.tar.xz"


@pytest.fixture
def paddle():
    return fixture_files("paddle/recorded/manager.log")[0]


def test_why_gives_the_nearest_miss_first(paddle, tmp_path):
    answer = irstep_json("why", paddle, "--at", "%3")
    assert [(one["pass"], one["rule"], one["reason"]) for one in answer["compiler"]] == [
        (
            "identity_op_clean_pass",
            "RemoveUselessScalePattern",
            "the ops fit, but a constraint of the pattern is not satisfied",
        ),
        (
            "identity_op_clean_pass",
            "RemoveRedundantScalePattern",
            "the pattern needs pd_op.scale where the IR has pd_op.data",
        ),
    ]
    assert answer["matches"] == [{"pass": "identity_op_clean_pass", "rule": "RemoveRedundantScalePattern", "step": 1}]
    irstep_command("run", paddle, "--trace", tmp_path / "t.irstep")
    assert irstep_json("why", tmp_path / "t.irstep", "--at", "%3") == answer


def test_why_finds_a_node_that_only_a_step_has(paddle):
    answer = irstep_json("why", paddle, "--at", "%16", status=1)
    assert (answer["step"], answer["compiler"][0]["nodes"]) == (1, ["%16"])
    assert "no node is called %99" in irstep_command("why", paddle, "--at", "%99", status=2).stderr


@pytest.mark.parametrize("has_locations", [False, True])
def test_a_name_that_the_compiler_dropped_gets_advice_that_works(tmp_path, has_locations):
    place = ' loc("src/net.mlir":26:8)' * has_locations
    ir = f"func.func @f(%arg0: f32) -> f32 {{\n  %0 = math.exp %arg0 : f32{place}\n  %1 = NEW %0 : f32\n"
    ir += "  %2 = NEW %1 : f32\n  return %2 : f32\n}\n"
    dumps = {"Before": ir.replace("NEW", "math.sin"), "After": ir.replace("NEW", "math.cos")}
    log, trace = tmp_path / "passes.log", tmp_path / "t.irstep"
    log.write_text("".join(f"// -----// IR Dump {when} P (p) //----- //\n{text}\n" for when, text in dumps.items()))
    irstep_command("run", log, "--trace", trace)

    def error(at, command="why"):
        said = irstep_command(command, trace, "--at", at, status=2).stderr
        assert said.startswith(f"{trace}:1: ")
        return said

    assert "no node is called %k. A compiler renames values" in error("%k") == error("%k", "info")
    assert "an operator (math.exp)" in error("%k")
    assert ("(net.mlir:26)" if has_locations else "--mlir-print-debuginfo") in error("%k")
    assert "Similar names: math.exp" in error("math.expp")
    assert "f:%1 (:4), f:%2 (:5)" in error("math.sin")
    assert "with --step 1, 2 nodes are called math.cos" in error("math.cos")
    for at in ["math.exp", "f:math.exp", *["net.mlir:26"] * has_locations]:
        assert irstep_command("why", trace, "--at", at, status=1).stdout.startswith("%0, in the input")


def test_why_gives_xlas_reason_for_each_pair_that_it_refused():
    cursor = irstep.load(XLA)
    refusals = [refusal for record in cursor.trace.passes for refusal in record.end.refusals if refusal.nodes[1:]]
    assert refusals
    for refusal in refusals[:: len(refusals) // 4 + 1]:
        cursor.seek(refusal.step)
        consumer, producer = (cursor.module.op(id).label for id in refusal.nodes[:2])
        lines = irstep_command("why", XLA, "--at", producer, "--with", consumer, status=1).stdout
        assert lines.index(refusal.reason) < lines.index("irstep's own view")


def test_two_ops_of_one_fusion_do_not_get_the_reason_for_a_third():
    cursor = irstep.load(XLA)
    refusal = next(one for record in cursor.trace.passes for one in record.end.refusals if one.nodes[2:])
    consumer, producer, inside = map(cursor.module.op, refusal.nodes[:3])
    assert refusal in [answer.refusal for answer in ask_compiler(cursor, [inside, producer]).refusals]
    assert ask_compiler(cursor, [inside, consumer]).refusals == []


def test_why_says_when_the_compiler_said_nothing(paddle, tmp_path):
    assert "no failed try at this op" in irstep_json("why", paddle, "--at", "%0", status=1)["note"]
    (tmp_path / "dumps.log").write_text(re.sub(r"(?m)^I\d{4} .*\n", "", paddle.read_text()))
    answer = irstep_json("why", tmp_path / "dumps.log", "--at", "%3", status=1)
    assert (answer["compiler"], "its dumps alone" in answer["note"]) == ([], True)


def test_fired_counts_a_pass_and_the_run(paddle):
    rows = irstep_json("fired", paddle, "--pass", "identity_op_clean_pass")["patterns"]
    assert [(row["rule"], row["rewrites"], row["steps"]) for row in rows] == [
        ("RemoveUselessScalePattern", 1, [2]),
        ("RemoveRedundantScalePattern", 1, [1]),
        ("RemoveUselessCastPattern", 1, [3]),
    ]
    assert sum(row["failures"] for row in rows) == 5
    first, *others = irstep.what_fired(irstep.load(paddle).trace)
    assert (first.rule, first.steps, sum(row.rewrites for row in others)) == (
        "MatmulOutTransposeFusePattern",
        [5, 6],
        4,
    )
    assert "no pass called cse" in irstep_command("fired", paddle, "--pass", "cse", status=2).stderr


def test_why_draws_no_conclusion_about_a_pattern_from_a_run_without_reports(paddle, tmp_path):
    (tmp_path / "dumps.log").write_text(re.sub(r"(?m)^I\d{4} .*\n", "", paddle.read_text()))
    found = irstep_json("why", tmp_path / "dumps.log", "--pattern", "mine", status=1)
    assert found["note"] == "The compiler reported no failed tries in this series, of any pattern."


def test_why_points_to_the_other_series_of_a_run():
    run = TESTS / "fixtures/torch/recording.tar.xz"
    note = irstep_json("why", run, "--pattern", "swish", status=1)["note"]
    assert note == "The compiler reported on swish in graph, and not in inference_2. Pick a series with --series."
    assert "may not be registered" in irstep_json("why", run, "--pattern", "unknown", status=1)["note"]
    assert "the series inference_2, one of 5" in irstep_command("why", run, "--at", "unknown", status=2).stderr


def test_two_ops_are_judged_as_the_fusion_pass_finds_them():
    question = "why", "example:xla_run", "--at", "%exponential", "--with", "%dot_general.1"
    answer = irstep_json(*question, status=1)
    assert answer["judged_at"] == {
        "pass": "fusion",
        "step": 6,
        "changes": ["%dot_general.1 is inside %ynn_fusion by then"],
    }
    assert answer["rules"][0]["nodes"] == ["%exponential", "%ynn_fusion"]
    at_step = irstep_json(*question, "--step", "4", status=1)
    assert "judged_at" not in at_step and at_step["rules"][0]["nodes"] == ["%exponential", "%dot_general.1"]


def test_ops_that_are_replaced_before_fusion_are_followed():
    said = irstep_command("why", "example:xla_run", "--at", "%div.3", "--with", "%mul.2", status=1).stdout
    assert "%div.3 has become %multiply (step 1)" in said and "%multiply → %add → %exponential" in said
