"""Stepping into a pass of a plain log, with a tool that the user confirms."""

import shlex

from PySide6.QtWidgets import QInputDialog

from compilers import program
from examples import irstep_command
from irstep_assets import EXAMPLES

LOG = next(example for example in EXAMPLES if example.file == "mlir_passes.log").path


def ask(user, name="canonicalize"):
    record = next(record for record in user.model.cursor.trace.passes if record.name == name and record.steps)
    user.model.seek(record.steps.start)
    user.click("Rule", "Step into the pass")
    return record, user.window.findChild(QInputDialog)


def test_nothing_runs_until_a_tool_is_confirmed(user, tmp_path):
    user.open(LOG)
    _, dialog = ask(user)
    assert dialog.textValue() == "mlir-opt" and not user.session.activity
    dialog.setTextValue(shlex.quote(str(tmp_path / "missing-opt")))
    dialog.accept()
    user.settle()
    assert any("cannot run" in notice for notice in user.notices()) and not user.session.confirmed_tools


def test_the_reported_steps_take_the_place_of_the_observed_ones(user):
    user.open(LOG)
    passes = len(user.model.cursor.trace.passes)
    record, dialog = ask(user)
    dialog.setTextValue(program("mlir-opt-22", "mlir-opt"))
    dialog.accept()
    user.wait(lambda: user.model.run.job.rerun_traces)
    user.settle()
    assert (user.step, user.model.cursor.step.origin) == (record.steps.start, "recorded")
    assert len(user.model.cursor.trace.passes) == passes and not user.model.run.failures
    assert not any("Step into" in row for row in user.rows("Rule"))


def test_a_pass_that_is_known_to_have_no_patterns_is_not_offered(user, tmp_path):
    (tmp_path / "in.mlir").write_text("func.func private @unused() {\n  return\n}\n")
    tool = program("mlir-opt-22", "mlir-opt")
    irstep_command("record", "-o", tmp_path / "run.irstep", "--", tool, tmp_path / "in.mlir", "--symbol-dce")
    user.open(tmp_path / "run.irstep")
    user.model.seek(1)
    user.settle()
    rows = user.rows("Rule")
    assert any("no patterns" in row for row in rows) and not any("Step into" in row for row in rows)
