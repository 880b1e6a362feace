"""Reading what the hooks wrote for the programs in `fixtures/torch`. These tests need no torch."""

import tarfile
from collections import Counter

import pytest

import irstep
from compilers import TESTS
from examples import irstep_command, irstep_json
from irstep.formats.fx.reports.replay import Replay
from irstep.runs.why_not import ask_compiler

RECORDING = TESTS / "fixtures" / "torch" / "recording.tar.xz"
BLOCK, CUSTOM_RULE = "inference_0", "inference_2"


@pytest.fixture
def log(tmp_path):
    with tarfile.open(RECORDING) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "1-fx" / f"{CUSTOM_RULE}.fx.jsonl"


def steps(series):
    return irstep_json("run", RECORDING, "--series", series)["steps"]


@pytest.mark.parametrize(
    ("series", "rewrites"),
    [
        (BLOCK, {"_sfdp_pattern_11_inference": 1, "fuse": 6}),
        (CUSTOM_RULE, {"double_neg": 1, "log_sum_exp": 1}),
        ("forward_1", {"fuse": 8}),
        ("graph", {"swish": 2}),
        ("pre_grad_0", {}),
    ],
)
def test_each_rewrite_and_fusion_is_a_step(series, rewrites):
    assert Counter(step["rule"] for step in steps(series) if step["kind"] == "rewrite") == rewrites


def test_a_step_has_the_nodes_that_the_pattern_matched():
    cursor = irstep.load(RECORDING, series=CUSTOM_RULE, check=True)
    matched = cursor.trace.step(3).matched
    names = {role: {cursor.module.op(id).label for id in ids} for role, ids in matched.items()}
    assert (names, cursor.trace.findings) == ({"root": {"log"}, "matched": {"add", "exp", "exp_1"}}, [])


def test_a_pass_that_only_reorders_has_changed_the_graph():
    passes = irstep_json("info", RECORDING, "--series", CUSTOM_RULE)["passes"]
    assert [one["name"] for one in passes if one["changed"]] == ["reorder_for_locality", "post_grad_custom_post_pass"]


def test_the_nearest_miss_comes_first():
    nearest, other = irstep_json("why", RECORDING, "--series", CUSTOM_RULE, "--at", "neg", status=1)["compiler"]
    assert (nearest["rule"], nearest["nodes"]) == ("double_neg", ["neg_3", "neg"])
    assert nearest["reason"] == "neg has 2 users, and the pattern needs 1: neg_3, cos (multiple_users)"
    assert other["reason"].startswith("arg0_1 is an input")


def test_the_scheduler_says_why_it_did_not_fuse():
    answers = irstep_json("why", RECORDING, "--series", BLOCK, "--at", "add_6", "--with", "add_1", status=1)
    assert any(one["rule"] == "fuse" and "intermediate nodes" in one["reason"] for one in answers["compiler"])


def test_a_log_that_a_crash_cut_off_keeps_its_steps(log):
    text = log.read_text()
    log.write_text(text[: text.index('"rule":"log_sum_exp"')])
    trace = irstep.load(log.parents[1], series=CUSTOM_RULE).trace
    assert [step.rule for step in trace.steps] == ["move", "double_neg"]
    assert "The program ended during this pass." in trace.passes[-1].end.diagnostic
    assert "the log ends within an event" in trace.findings[-1].message


def test_a_damaged_log_is_refused_with_its_line(log):
    log.write_text(log.read_text().replace('"Start"', '"Begin"', 1))
    result = irstep_command("run", log.parents[1], status=2)
    assert f"{log.name}:2: this is not an event" in result.stderr


@pytest.mark.parametrize("series", [BLOCK, CUSTOM_RULE, "graph"])
def test_a_replayed_rewrite_gives_the_graph_that_was_logged(series, monkeypatch):
    def graphs():
        cursor = irstep.load(RECORDING, series=series)
        for number, step in enumerate(cursor.trace.steps, 1):
            cursor.seek(number)
            if step.origin == "recorded" and step.rule != "fuse":
                yield step.is_exact, [cursor.module.format.summary(op) for op in cursor.module.ops()]

    replayed = list(graphs())
    monkeypatch.setattr(Replay, "apply", lambda *_: False)
    assert replayed == list(graphs()) != []


def test_why_finds_the_nearest_miss_of_a_pattern_by_its_name():
    found = irstep_json("why", RECORDING, "--series", CUSTOM_RULE, "--pattern", "double_neg")
    assert found["compiler"][0]["nodes"] == ["neg_3", "neg"]
    assert [match["rule"] for match in found["matches"]] == ["double_neg"]
    unknown = irstep_json("why", RECORDING, "--series", CUSTOM_RULE, "--pattern", "doubleneg", status=1)
    assert unknown["compiler"] == [] and "Similar names: double_neg" in unknown["note"]


def test_the_tries_at_a_fused_node_come_before_those_at_the_rest_of_its_group():
    cursor = irstep.load(RECORDING, series=BLOCK)
    cursor.seek_end()
    kinds = [
        [op.id in answer.refusal.nodes for answer in ask_compiler(cursor, [op]).refusals]
        for op in cursor.module.ops()
        if op.group is not None
    ]
    assert any(len(set(own)) == 2 for own in kinds)
    assert all(own == sorted(own, reverse=True) for own in kinds)


def test_patterns_that_never_fired_are_listed_nearest_first():
    rows = [row for row in irstep.what_fired(irstep.load(RECORDING, series=BLOCK).trace) if not row.rewrites]
    nearest = [row.reasons()[0][0].refusal.closeness for row in rows]
    assert nearest == sorted(nearest, reverse=True) and nearest[0] > nearest[-1]
