"""The passes of a real run are listed, and can be opened, before they are compared."""

from threading import Event

import pytest

from irstep.jobs import Job
from irstep_viewer.window.state.job_run import JobRun

DUMP = """// -----// IR Dump After P (pass-{0}) //----- //
module {{
  func.func @f() -> i32 {{
    %0 = arith.constant {0} : i32
    return %0 : i32
  }}
}}


"""


@pytest.fixture
def deliver(user, monkeypatch):
    """Keeps the passes of a run uncompared until the returned function is called."""
    may_deliver, decode = Event(), JobRun._decode
    monkeypatch.setattr(JobRun, "_decode", lambda run, replies: may_deliver.wait(60) and decode(run, replies))
    yield lambda: (may_deliver.set(), user.settle())
    may_deliver.set()


@pytest.fixture
def catch_up(user, tmp_path, deliver):
    """Opens a run whose passes stay uncompared until the returned function is called."""
    log = tmp_path / "passes.log"
    log.write_text("".join(map(DUMP.format, range(4))))
    user.session.open(Job(path=str(log)))
    user.wait(lambda: user.model.run)
    return deliver


def open_on(user, tmp_path, name):
    """The second run of `cse` is the first with steps, and no run of `idle` has any."""
    passes = [("start", 0), ("cse", 0), ("idle", 0), ("cse", 1), ("idle", 1), ("cse", 2)]
    log = tmp_path / "passes.log"
    log.write_text("".join(DUMP.format(number).replace(f"pass-{number}", name) for name, number in passes))
    user.session.open(Job(path=str(log)), pass_name=name)


@pytest.mark.parametrize(("name", "index"), [("cse", 3), ("cse#1", 1), ("cse#3", 5), ("idle", 2)])
def test_a_pass_that_is_named_opens_before_the_earlier_ones_are_compared(user, tmp_path, deliver, name, index):
    open_on(user, tmp_path, name)
    user.wait(lambda: user.model.run and user.model.is_on_pass)
    assert user.model.run.passes_before + user.model.cursor.current_pass.index == index
    deliver()
    assert user.model.is_on_pass
    assert user.model.cursor.current_pass.index == user.model.cursor.trace.find_pass(name).index == index


def test_an_unknown_name_is_refused_before_the_passes_are_compared(user, tmp_path, deliver):
    open_on(user, tmp_path, "cse#4")
    user.wait(lambda: user.model.notice)
    assert "the last is cse#3" in user.model.notice.text


def pick(user, name):
    user.click("Steps", name)
    user.wait(lambda: user.model.is_on_pass and user.model.cursor.current_pass.name == name)


def test_a_pass_opens_before_the_earlier_ones_are_compared(user, catch_up):
    assert user.rows("Steps")[1:] == [f"pass-{number} waiting" for number in range(4)]
    pick(user, "pass-2")
    assert "constant 2" in user.model.cursor.module.text()
    with user.model.cursor.at(0) as module:
        assert "constant 1" in module.text()
    assert [row for row in user.rows("Steps") if "waiting" in row] == [f"pass-{n} waiting" for n in (0, 1, 3)]
    assert "by itself" in user.model.notice.text
    catch_up()
    assert user.model.is_on_pass
    assert user.model.cursor.current_pass.index == 2
    assert user.model.notice is None
    assert not any("waiting" in row for row in user.rows("Steps"))


def test_the_step_and_the_selection_stay_when_comparing_catches_up(user, catch_up):
    pick(user, "pass-1")
    pick(user, "pass-3")
    user.model.forward()
    user.model.select([user.op("func.return").id])
    text = user.model.cursor.module.text()
    catch_up()
    assert (user.model.cursor.number, user.model.is_on_pass) == (3, False)
    assert user.model.cursor.module.text() == text
    assert [op.name for op in user.model.selected] == ["func.return"]


def test_the_input_is_that_of_the_whole_run(user, catch_up):
    pick(user, "pass-3")
    user.click("Steps", "Input")
    catch_up()
    assert user.model.cursor.offset == 0
    assert "constant 0" in user.model.cursor.module.text()


def test_cancel_stops_the_whole_run_and_keeps_the_pass(user, catch_up):
    pick(user, "pass-2")
    user.session.cancel()
    assert not user.session.activity
    pick(user, "pass-3")
    assert "constant 3" in user.model.cursor.module.text()
