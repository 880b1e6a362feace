"""MindSpore's logged substitutions become named steps, and the dumps stay the judge."""

import json
import re
import shutil

import pytest

import irstep
from corpus import fixture_files
from irstep.formats.mindspore.text.syntax import debug_name


@pytest.fixture
def dumps(tmp_path):
    return shutil.copytree(fixture_files("mindspore/recorded/net")[0], tmp_path / "dumps")


def edit_log(dumps, edit):
    log = dumps / "optimizer.log"
    log.write_text(edit(log.read_text()))


def first_pass(cursor):
    return next(record for record in cursor.trace.passes if record.name == "a_1")


def steps_of(cursor):
    return [cursor.trace.step(number) for number in first_pass(cursor).steps]


def test_each_substitution_is_a_step_at_its_own_root(dumps):
    truth = json.loads(fixture_files("mindspore/recorded/truth.json")[0].read_text())["rewrites"]
    cursor = irstep.load(dumps, check=True)
    assert [step.rule for step in steps_of(cursor)] == [rewrite["substitution"] for rewrite in truth]
    for number, rewrite in zip(first_pass(cursor).steps, truth, strict=True):
        cursor.seek(number)
        (root,) = map(cursor.module.op, cursor.step.matched["root"])
        assert debug_name(root.text).partition("$")[0] == re.search(r":(\w+)", rewrite["old"])[1]
        assert root.id in cursor.step.change.erased
        assert irstep.ir_status(cursor).problem in (None, "")
    cursor.seek_end(first_pass(cursor))
    assert cursor.module.text() == next(dumps.glob("opt_substep_opt_a_r1_j0_3_a_1_*.ir")).read_text()
    assert [finding for finding in cursor.trace.findings if finding.checked] == []


def test_a_log_changes_no_confirmed_pass(dumps):
    def confirmed():
        passes = irstep.load(dumps).trace.passes
        return [(record.name, len(record.steps)) for record in passes if record.start.origin == "confirmed"]

    with_log = confirmed()
    (dumps / "optimizer.log").unlink()
    assert with_log == confirmed()
    assert ("updatestate_depend_eliminate", 2) in with_log


def test_a_log_as_a_user_saves_it(dumps):
    text = (dumps / "optimizer.log").read_text().replace("\n[INFO]", "\nepoch 1: loss 0.5\n[INFO]")
    (dumps / "optimizer.log").unlink()
    (dumps / "stderr.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert [step.origin for step in steps_of(irstep.load(dumps))] == ["recorded"] * 19


@pytest.mark.parametrize(
    ("edit", "sentence"),
    [
        (lambda log: log.replace("} with ", "} => "), "in a form that irstep cannot read"),
        (lambda log: log * 2, "do not come from the same whole run"),
        (lambda log: re.sub(r"_(\d+)\b(?=[{,}$])", r"_9\1", log), "could not map"),
    ],
)
def test_a_log_that_does_not_fit_gives_observed_steps_and_a_sentence(dumps, edit, sentence):
    edit_log(dumps, edit)
    cursor = irstep.load(dumps)
    assert {step.origin for step in steps_of(cursor)} == {"observed"}
    assert sentence in first_pass(cursor).start.note


def test_what_the_log_leaves_out_follows_as_observed_steps(dumps):
    edit_log(dumps, lambda log: re.sub(r".*by reshape_eliminate\n", "", log))
    origins = [step.origin for step in steps_of(irstep.load(dumps))]
    assert origins[:17] == ["recorded"] * 17
    assert set(origins[17:]) == {"observed"}


def test_a_gradients_inlining_copies_closures_and_ends_on_the_dump():
    """Two equal blocks share their backward graphs, and have calls with the same names."""
    (dumps,) = fixture_files("mindspore/recorded/gradient")
    logged = re.findall(r", by (\w+)$", (dumps / "optimizer.log").read_text(), re.MULTILINE)
    cursor = irstep.load(dumps)
    assert [(step.rule, step.origin) for step in steps_of(cursor)] == [(rule, "recorded") for rule in logged]
    assert len(logged) == 450
    copying = [number for number in first_pass(cursor).steps if "copied" in cursor.trace.step(number).note]
    for number in copying[::10]:
        cursor.seek(number)
        assert not irstep.ir_status(cursor).problem
