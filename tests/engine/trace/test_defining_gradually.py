"""A cursor may be used during any pause of `define_gradually`."""

from itertools import islice

import pytest

import irstep
from corpus import MATMUL_LOWERING
from irstep.ir import specs
from irstep.jobs import Job, plan
from irstep.registry import read


@pytest.fixture(scope="module")
def finished():
    return plan(Job(path=str(MATMUL_LOWERING))).finish()


@pytest.mark.parametrize("pauses", [1, 2, 7, 50, 300, None])
def test_a_move_during_a_pause_gives_the_same_ir(finished, monkeypatch, pauses):
    monkeypatch.setattr(specs, "_BUILT_AT_ONCE", 3)
    trace = finished.trace
    cursor = irstep.Cursor(trace, read(trace.source))
    work = cursor.define_gradually(len(trace.journal))
    assert list(islice(work, pauses))
    cursor.seek(len(trace.steps) // 2)
    list(work)
    assert len(cursor.module.nodes) == len(finished.module.nodes)
    cursor.seek_end()
    assert cursor.module.text() == finished.module.text()
