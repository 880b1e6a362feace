import shlex
import sys
from contextlib import suppress

import psutil
import pytest

from compilers import program
from irstep_viewer.window.dialogs.run_irs import RunIrsDialog

RULES = '''
from irstep import Pass, one_walk, rule

@rule("root = arith.addf|arith.subf(a, b)")
def swap(match, rewriter):
    """{a} and {b} change places."""
    rewriter.replace(match.root, rewriter.create(match.root.name, match.b, match.a))

mine = Pass("mine", [swap], driver=one_walk)
'''


@pytest.fixture
def rules(user, tmp_path):
    (tmp_path / "f.mlir").write_text("""\
func.func @f(%x: f32, %y: f32) -> f32 {
  %0 = arith.addf %x, %y : f32
  %1 = arith.subf %0, %y : f32
  %2 = arith.addf %1, %x : f32
  return %2 : f32
}
""")
    path = tmp_path / "mine.py"
    path.write_text(RULES)
    user.open(tmp_path / "f.mlir", "mine", rule_files=(str(path),))
    return path


def dialog(user):
    user.press("F7")
    return user.window.findChild(RunIrsDialog)


def test_the_guilty_step_is_shown_and_saving_the_rules_checks_again(user, rules):
    program("mlir-runner-22")
    dialog(user).run_button.click()
    user.wait(lambda: user.model.annotation)
    assert user.step == 2 and "The result was" in user.model.annotation.sentence
    errors = user.panel("Problems").chart.errors
    assert errors[1] == 0 and errors[2] > 0.1
    rules.write_text(RULES.replace("|arith.subf", ""))
    user.wait(lambda: any("The numbers are identical" in notice for notice in user.notices()))
    assert not user.model.run.failures


def test_a_command_is_bisected(user, rules):
    asking = dialog(user)
    asking.by_command.setChecked(True)
    script = "import sys; sys.exit('%1 = arith.subf' not in open(sys.argv[1]).read())"
    asking.command.setText(shlex.join([sys.executable, "-c", script]))
    asking.run_button.click()
    user.wait(lambda: user.model.annotation)
    assert user.step == 2 and "exits with 1 from here on" in user.model.annotation.sentence


def test_cancel_stops_a_slow_command_and_keeps_the_steps(user, rules):
    user.session.run_irs(None, (sys.executable, "-c", "import time; time.sleep(20)"))
    user.wait(lambda: "Testing step" in user.session.activity)
    user.press("Esc")
    assert not user.session.activity and not user.model.run.trace.summaries and len(user.model.run.trace.steps) == 3


def test_cancel_ends_the_command_and_what_it_started(user, negations, tmp_path):
    note = tmp_path / "pid"
    inner = f"import os, time; open({str(note)!r}, 'w').write(str(os.getpid())); time.sleep(100)"
    outer = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {inner!r}])"
    user.open(negations, "dce")
    user.session.run_irs(None, (sys.executable, "-c", outer))
    user.wait(lambda: note.exists() and note.read_text())
    grandchild = psutil.Process(int(note.read_text()))
    user.press("Esc")

    def has_ended():
        with suppress(psutil.NoSuchProcess):
            return grandchild.status() == psutil.STATUS_ZOMBIE
        return True

    user.wait(has_ended)
