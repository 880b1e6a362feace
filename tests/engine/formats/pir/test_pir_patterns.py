"""Paddle's logged patterns become named steps."""

import json
import re

import irstep
from corpus import fixture_files
from irstep.formats.pir.reports.replay import id_of


def load(tmp_path, name, edit=str):
    path = tmp_path / "run.log"
    path.write_text(edit(fixture_files(f"paddle/recorded/{name}.log")[0].read_text()))
    return irstep.load(path, check=True)


def test_each_pattern_is_a_step_with_the_ops_that_paddle_made_and_erased(tmp_path):
    truth = json.loads(fixture_files("paddle/recorded/truth.json")[0].read_text())["rewrites"]
    cursor = load(tmp_path, "manager")
    assert len(cursor.trace.steps) == len(truth)
    for rewrite in truth:
        cursor.forward()
        step = cursor.step
        assert (cursor.current_pass.name, step.rule, step.origin) == (rewrite["pass"], rewrite["pattern"], "recorded")
        for key in ("created", "erased"):
            ops = map(cursor.module.op, getattr(step.change, key))
            assert {(op.name, id_of(op)) for op in ops} == {(op["op"], op["id"]) for op in rewrite[key]}
    assert [finding for finding in cursor.trace.findings if finding.checked] == []


def test_two_like_rewrites_of_a_predictor_are_two_steps(tmp_path):
    trace = load(tmp_path, "predictor").trace
    recorded = [record for record in trace.passes if record.start.origin == "recorded"]
    assert [len(record.steps) for record in recorded] == [record.end.reported for record in recorded]
    assert [step.rule for step in trace.steps].count("Conv1reluFusePattern") == 2


def test_without_the_definitions_rewrites_are_mapped_by_their_ops(tmp_path):
    trace = load(tmp_path, "predictor", lambda log: log.replace("pattern graph in", "")).trace
    assert [step.rule for step in trace.steps].count("MatmulAddPattern") == 2


def test_dumps_without_ids_give_observed_steps_and_a_sentence(tmp_path):
    trace = load(tmp_path, "manager", lambda log: re.sub(r" \[id:\d+\]", "", log)).trace
    assert {step.origin for step in trace.steps} == {"observed"}
    assert "lack the ids" in trace.passes[0].start.note
