"""The passes of a real run are listed before they are compared."""

from threading import Event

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


def test_a_pass_that_is_picked_early_opens_once_it_is_compared(user, tmp_path, monkeypatch):
    may_deliver, decode = Event(), JobRun._decode
    monkeypatch.setattr(JobRun, "_decode", lambda run, replies: may_deliver.wait(60) and decode(run, replies))
    log = tmp_path / "passes.log"
    log.write_text("".join(map(DUMP.format, range(4))))
    user.session.open(Job(path=str(log)))
    user.wait(lambda: user.model.run)
    assert user.rows("Steps")[1:] == [f"pass-{number} waiting" for number in range(4)]
    user.click("Steps", "pass-2")
    may_deliver.set()
    user.settle()
    user.wait(lambda: user.model.is_on_pass)
    assert user.model.cursor.current_pass.name == "pass-2"
    assert not any("waiting" in row for row in user.rows("Steps"))
