"""The keys of docs/tutorial.md do what the page says."""

from examples import EXAMPLES


def test_stepping_a_whole_pass_and_what_fired(user):
    user.open(EXAMPLES / "mlir_run.tar.xz")
    user.press("Right")
    assert "becomes arith.addi(%arg0, 5)" in user.window.pane.sentence.text()
    user.press("D")
    assert user.model.is_on_pass
    user.press("Right")
    assert not user.model.is_on_pass and user.step == 1
    user.press("R")
    assert any("AddIAddConstant" in row for row in user.rows("What fired"))


def test_a_breakpoint_on_a_node_stops_at_its_first_step(user):
    user.open(EXAMPLES / "xla_run.tar.xz")
    user.model.seek(8)
    user.model.select([user.op("%max.1").id])
    user.press("F9", "Home", "F5")
    user.settle()
    assert user.step == 7


def test_f8_goes_to_the_stored_finding(user):
    user.open(EXAMPLES / "xla_wrong_result.irstep")
    user.press("F8")
    assert user.step == 1 and "was inf, and is now 100.0" in user.model.annotation.sentence
