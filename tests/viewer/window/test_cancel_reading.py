from threading import Event

from irstep.jobs import Job
from irstep_viewer.window.state import job_run
from irstep_viewer.window.state.session import Session


def test_cancel_stops_a_reader_that_never_returns(negations, monkeypatch):
    started, stopped, give_up = Event(), Event(), Event()

    def read_for_ever(source):
        try:
            started.set()
            while not give_up.is_set():
                pass
        finally:
            stopped.set()

    monkeypatch.setattr(job_run, "read_and_freeze", read_for_ever)
    session = Session()
    try:
        session.open(Job(path=str(negations)))
        assert started.wait(30)
        session.cancel()
        assert stopped.wait(30) and not session.activity
    finally:
        give_up.set()
        session.close()
