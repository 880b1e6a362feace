import time
from pathlib import Path

import pytest

import irstep
from examples import EXAMPLES, MINDSPORE
from irstep_viewer.notebook import open_window, show

HLO = (EXAMPLES / "xla_fusion.hlo").read_text(encoding="utf-8")


class Lowered:
    def as_text(self):
        return HLO


class Program:
    def __str__(self):
        return HLO


def test_a_step_is_drawn_inline_and_the_cursor_stays():
    cursor = irstep.run(MINDSPORE, "updatestate")
    end = cursor.offset
    assert "Step 3 of 12" in show(cursor, 3)._repr_svg_()
    assert cursor.offset == end


@pytest.mark.parametrize("program", [Lowered(), Program()])
def test_a_program_object_is_drawn_as_its_text_is(program):
    assert show(program) == show(HLO) and "<svg" in show(program).svg


def test_the_window_gets_the_trace_and_its_step_in_a_file_that_goes_with_it(monkeypatch, tmp_path):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    cursor = irstep.run(MINDSPORE, "updatestate")
    cursor.seek(3)
    window = open_window(cursor)
    try:
        *_, file, _, step = window.args
        assert (len(irstep.load(file).trace.steps), step) == (12, "3")
    finally:
        window.kill()
    for _ in range(600):
        if not Path(file).parent.exists():
            return
        time.sleep(0.05)
    pytest.fail("the trace's folder was left behind")
