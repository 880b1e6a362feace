import os
from pathlib import Path

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

import irstep
from irstep.jobs import Job
from irstep_assets import EXAMPLES
from irstep_viewer.window.state.breakpoints import Breakpoint

HASTY = '''\
from irstep import rule

@rule("""
    earlier = UpdateState(u, _)
    root = UpdateState(earlier, attach)
""")
def skip_a_state(match, rewriter):
    rewriter.replace(match.earlier, match.u)
'''


def test_continue_stops_at_each_kind_of_breakpoint_both_ways(user):
    user.open_example()
    model, trace = user.model, user.model.cursor.trace
    last = len(trace.steps)
    model.seek(last)
    made = model.cursor.module.op(model.change.created[0])
    operator, node = made.name, model.change.erased[0]
    numbered = list(enumerate(trace.steps, 1))
    touched = {number: set().union(*step.change, *step.matched.values()) for number, step in numbered}
    names = {number: {model.cursor.module.nodes[id].name for id in ids} for number, ids in touched.items()}
    expected = {
        Breakpoint("pass", trace.pass_of(last).name): [trace.pass_of(last).steps.start],
        Breakpoint("rule", trace.step(last).rule): [n for n, step in numbered if step.rule == trace.step(last).rule],
        Breakpoint("node", node): [number for number in touched if node in touched[number]],
        Breakpoint("op", operator): [number for number in names if operator in names[number]],
    }
    user.open_example()  # so that the ops of later steps are not made yet
    for point, stops in reversed(expected.items()):
        user.press("Home", "Ctrl+Shift+F9")
        model.toggle_breakpoint(point)
        assert [user.press("F5") or user.step for _ in stops] == stops
        user.press("End")
        assert [user.press("Shift+F5") or user.step for _ in stops] == stops[::-1]


def test_why_not_names_the_obstacle(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    user.model.select([user.op("%7").id])
    user.press("Y")
    user.settle()
    assert "%6 has a second user, func.return." in "".join(user.rows("Why not?"))
    assert user.model.annotation.overlay.blamed == (user.op("func.return").id,)
    user.model.select([])
    user.settle()
    assert user.model.annotation is None
    assert user.rows("Why not?")[:2] == ["Nearest misses", "✗ Twice at %7"]
    user.model.select([user.op("%2").id, user.op("%4").id])
    user.settle()
    assert user.model.annotation.overlay.path == tuple(user.op(label).id for label in ("%2", "%3", "%4"))


def test_skipping_a_rewrite_changes_the_outcome(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    user.press("Right", "Right", "Ctrl+K")
    user.settle()
    assert len(user.model.cursor.trace.steps) == 1
    assert user.notices() == ["In this run a rewrite is skipped at step 2."]
    user.choose("Compare with the first run")
    user.settle()
    page = user.window.comparison_page
    assert page.summary.text() == "The runs first differ at mine."
    assert "0 ops only in A (−), 2 only in B (+)" in page.sentence.text()
    assert [row.spoken for row in page.rewrites.rows()] == ["more in A twice 2 in A, 1 in B Go to the step ›"]
    page.rewrites.activate(0)
    user.settle()
    assert (user.step, user.notices()) == (2, ["These are the steps of A, the first run."])
    user.press("C", "B")
    user.settle()
    user.choose("Restore")
    user.settle()
    assert (len(user.model.cursor.trace.steps), user.notices()) == (2, [])
    user.model.seek(1)
    user.window.menus.actions["switch_off"].trigger()
    user.settle()
    assert user.model.cursor.trace.steps == []


def test_saving_a_rule_reruns_it_and_keeps_the_place(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    user.press("Right", "Right")
    write_rule("def (")
    user.wait(user.notices)
    assert "mine.py:5: SyntaxError" in user.notices()[0]
    assert (user.step, user.window.pane.title.text()) == (2, "Twice")
    write_rule("print('a rule may print')", "assert match.root.label == '%1', 'no further'")
    user.wait(lambda: user.window.pane.title.text() == "Twice failed")
    assert user.step == 2 and "AssertionError: no further" in user.rows("Rule")
    write_rule()
    user.wait(lambda: user.window.pane.title.text() == "Twice")
    assert (user.step, user.notices()) == (2, [])
    negations.write_text(negations.read_text().replace("tanh", "cosine"))
    user.wait(lambda: "cosine" in user.model.cursor.module.text())
    assert user.step == 2


def test_a_rule_that_never_returns_is_cancelled_with_its_process(user, negations, write_rule, tmp_path):
    note = tmp_path / "pid"
    rules = write_rule(
        f"import os; open({str(note)!r}, 'w').write(str(os.getpid()))", "while match.root.label == '%4': pass"
    )
    user.session.open(Job(path=str(negations), passes=("mine",), rule_files=rules))
    user.wait(lambda: user.model.run and user.model.run.trace.steps and user.window.status.cancel.isVisible())
    assert note.read_text() != str(os.getpid())
    user.press("Esc", "Right")
    assert (user.session.activity, user.step) == ("", 1)
    user.wait(lambda: not Path("/proc", note.read_text() or "none").exists())


def test_the_status_bar_never_paints_its_activity_clipped(user, negations, write_rule):
    label, painted = user.window.status.activity, {}

    class Watcher(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Paint:
                painted.setdefault(label.text(), label.width() >= label.sizeHint().width())
            return False

    label.installEventFilter(Watcher(label))
    rules = write_rule("import time; time.sleep(0.4)")
    Path(rules[0]).write_text("import time; time.sleep(0.4)\n" + Path(rules[0]).read_text())
    user.session.open(Job(path=str(negations), passes=("mine",), rule_files=rules))
    user.wait(lambda: "Starting the passes" in painted and any("so far" in text for text in painted))
    assert all(painted.values()), painted


def test_a_rule_that_ends_its_process_is_reported(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule("import os; os._exit(7)"))
    assert "ended with status 7" in user.notices()[0]


def test_a_wrong_rule_leads_to_its_first_bad_step_and_a_smaller_input(user, tmp_path):
    (tmp_path / "hasty.py").write_text(HASTY)
    user.open(EXAMPLES[0].path)
    user.window.opener.choose_passes(str(tmp_path / "hasty.py"))
    user.settle()
    QApplication.activeModalWidget().run_button.click()
    user.settle()
    first, size = user.model.run.failures[0], user.model.run.input_ops
    assert f"Step {first.step} is the first to fail a check" in user.notices()[0]
    user.click("Problems", first.message)
    assert user.step == first.step and user.model.annotation.overlay.blamed == tuple(first.nodes)
    user.choose("Reduce")
    user.wait(lambda: user.model.run.input_ops < size / 2 and user.model.annotation)
    assert user.model.run.failures[0].kind == first.kind
    user.choose("Back to the full input")
    user.settle()
    assert (user.model.run.input_ops, user.model.run.job.passes) == (size, ("hasty",))


def test_a_rule_that_raises_is_told_of_once(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule("1 / 0"))
    user.press("Right")
    assert [row for row in user.rows("Problems") if "ZeroDivisionError" in row] == user.rows("Problems")[:1] != []
    assert len(user.rows("Problems")) == 1
    assert sum("ZeroDivisionError" in row for row in user.rows("Rule")) == 1


def test_history_stays_with_a_node_that_was_replaced(user, negations, write_rule):
    user.open(negations, "mine", rule_files=write_rule())
    user.model.select([user.op("%4").id])
    user.press("End")
    rows = user.rows("History")
    assert user.model.selected == [user.op("%2")]
    assert rows[1].startswith("%4 = ") and "mine › Twice" in rows and rows[-1].startswith("%2 = ")


def test_two_nodes_are_selected_with_keys_alone(user, negations):
    user.open(negations)
    user.wait(lambda: user.window.pane.canvas.scene().nodes)
    user.model.select([user.op("%1").id])
    user.press("Ctrl+9", "Shift+Down", "Shift+Down")
    assert [op.label for op in user.model.selected] == ["%1", "%3"]


def test_why_not_says_when_a_value_is_not_made_yet(user):
    user.open_example()
    user.press("End", "Left")
    user.model.select([user.model.cursor.module.op(user.model.change.created[0]).result.id])
    user.press("Home", "Y")
    user.settle()
    assert user.rows("Why not?")[-1].startswith("It does not exist at this step")


def test_why_not_asks_all_passes_inside_a_confirmed_one(user, tmp_path):
    cursor = irstep.run(EXAMPLES[0].path, "updatestate_depend_eliminate")
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps" / "opt_a.r1.a_2.inline_0000.ir").write_text(cursor.trace.source.text)
    (tmp_path / "dumps" / "opt_substep_opt_a_r1_j0_1_updatestate_depend_eliminate_0001.ir").write_text(
        cursor.module.text()
    )
    user.open(tmp_path / "dumps")
    user.press("Right")
    assert user.model.cursor.current_pass.start.origin == "confirmed"
    user.model.select([next(op.id for op in user.model.cursor.module.ops() if op.name == "UpdateState")])
    user.press("Y")
    assert any("The compiler said nothing" in row for row in user.rows("Why not?"))
    user.click("Why not?", "own rules")
    user.settle()
    assert user.panel("Why not?").passes.currentText() == "All of irstep's passes"
    assert any("Between assigns" in row for row in user.rows("Why not?"))
