from corpus import FIXTURES, MATMUL_LOWERING

OTHER_LOWERING = str(FIXTURES / "matmul_identity_layout.log.xz")


def press(user, *keys):
    user.press(*keys)
    user.settle()


def test_two_logs_open_on_the_first_difference_and_lead_to_the_steps(user):
    user.open(MATMUL_LOWERING, against=OTHER_LOWERING)
    page = user.window.comparison_page
    assert page.isVisible() and page.title.text() == "one-shot-bufferize"
    assert {cell.side for cell in page.text.cells if cell.classes} >= {"before", "after"}
    assert [row.spoken for row in page.passes.rows()[10:12]] == ["= eliminate-empty-tensors", "≠ one-shot-bufferize"]
    press(user, "Up")
    assert (page.title.text(), page.rewrites.isVisible()) == ("eliminate-empty-tensors", False)
    press(user, "Right", "Right")
    assert page.title.text() == "canonicalize"
    press(user, "Left")
    press(user, "B")
    assert not page.isVisible() and user.model.run.job.path == OTHER_LOWERING
    assert (user.model.is_on_pass, user.model.cursor.current_pass.name) == (True, "one-shot-bufferize")
    press(user, "C")
    assert page.isVisible() and user.notices() == []
    page.rewrites.activate(0)
    user.settle()
    cursor = user.model.cursor
    assert [cursor.module.op(id).name for id in cursor.step.change.created] == ["memref.cast"]
    press(user, "C")
    page.differing_only.click()
    assert all(row.sign == "≠" for row in page.passes.rows())
    user.window.menus.actions["close"].trigger()
    assert user.window.welcome.isVisible()


def test_another_input_replaces_the_comparison(user, negations):
    user.open(MATMUL_LOWERING, against=OTHER_LOWERING)
    user.open(negations)
    assert user.window.pane.isVisible() and user.session.comparison is None and user.notices() == []


def test_saving_a_rule_compares_again(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    press(user, "Right", "Ctrl+K")
    press(user, "Ctrl+Shift+D")
    page = user.window.comparison_page
    assert page.summary.text() == "The runs first differ at mine."
    write_rule("print('saved')")
    user.wait(lambda: user.model.run is None)
    user.settle()
    press(user, "B")
    assert user.model.cursor.trace.step(1).output.strip() == "saved"


def test_a_run_and_a_single_ir_are_refused(user, negations):
    user.open(MATMUL_LOWERING, against=str(negations))
    assert "this is a single IR" in user.notices()[0]
    assert user.window.welcome.isVisible()
