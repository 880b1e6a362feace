from itertools import chain

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from corpus import MATMUL_LOWERING, fixture_files
from irstep.compare.text.reading import read_diff
from irstep.registry import read
from irstep.trace import Cursor
from irstep_viewer.picture.text import coming, shown
from irstep_viewer.picture.text.strips import Strips
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window.panels import ir_text


@pytest.fixture
def user(user):
    user.open(MATMUL_LOWERING)
    return user


def cells(user, kind="line"):
    return [cell for cell in user.window.pane.text.cells if cell.kind == kind]


def text_of(cell):
    return " ".join(run.text for run in cell.runs if run.style not in ("number", "sign"))


def click(user, cell, x=4):
    at = QPoint(round(cell.x + x), round(cell.y + 8))
    QTest.mouseClick(user.window.pane.text.viewport(), Qt.MouseButton.LeftButton, pos=at)


def test_a_pass_is_a_place_between_the_steps(user):
    user.click("Steps", "one-shot-bufferize")
    steps = user.model.cursor.current_pass.steps
    assert (user.model.view_kind, user.window.pane.title.text()) == (ViewKind.TEXT, "one-shot-bufferize")
    assert user.window.toolbar.place.text() == "Pass 11 of 37"
    assert "memref.subview +4" in map(text_of, cells(user, "tally"))
    user.press("Right")
    assert (user.step, user.window.pane.shown) == (steps[0], user.window.pane.canvas)
    user.press("D", "Left")
    assert user.step == steps[0] - 1
    user.press("D", "Shift+Right", "Shift+Right")
    assert (user.model.is_on_pass, user.model.cursor.current_pass.steps[0]) == (True, steps.stop)


def test_the_last_pass_is_not_the_result(user):
    user.model.show_pass(user.model.cursor.trace.passes[-1])
    user.press("End")
    assert user.window.pane.title.text() == "Result"


def test_a_changed_line_leads_to_its_step_and_back_returns(user):
    user.click("Steps", "one-shot-bufferize")
    line = next(cell for cell in cells(user) if "memref.copy" in text_of(cell))
    click(user, line)
    assert line.op in user.model.change.created
    assert user.model.selection == (line.op,)
    user.press("Alt+Left")
    assert (user.model.is_on_pass, user.model.view_kind) == (True, ViewKind.TEXT)


def test_a_click_on_a_value_selects_it_on_both_sides(user):
    user.click("Steps", "transform-interpreter")
    line = next(cell for cell in cells(user) if "tensor.empty" in text_of(cell))
    click(user, line, line.names[0].x + 2)
    assert user.model.is_on_pass
    assert [node.name for node in user.model.selected] == ["tensor.empty"]
    assert {cell.side for cell in cells(user) if cell.op == line.op} == {"before", "after"}


def test_folds_open_and_each_side_shows_alone(user):
    user.click("Steps", "lower-deallocations")
    fold = cells(user, "fold")[0]
    assert "unchanged lines" in text_of(fold)
    click(user, fold)
    assert cells(user)[0].runs[0].text == "1"
    user.press("X", "1")
    assert {cell.classes for cell in cells(user)} == {(), ("replaced",)}
    user.press("3")
    assert {cell.classes for cell in cells(user)} == {(), ("created",)}


@pytest.mark.parametrize("operator", ["arith.maximumf", "bufferization.dealloc"])
def test_find_unfolds_its_hit_and_stays_in_the_pass(user, operator):
    user.click("Steps", "lower-deallocations")
    user.window.find_box.setText(operator)
    user.press("F3")
    assert user.model.is_on_pass
    assert any(cell.operator == operator and cell.op in user.model.selection for cell in cells(user))


def test_a_breakpoint_on_a_line_stops_inside_the_pass(user):
    user.click("Steps", "one-shot-bufferize")
    tally = next(cell for cell in cells(user, "tally") if text_of(cell).startswith("memref.cast"))
    click(user, tally, 12)
    (cast,) = user.model.selected
    user.press("F9", "F5")
    assert (cast.name, user.model.change.created) == ("memref.cast", [cast.id])


def test_the_idle_panels_make_room_and_come_back(user):
    docks = user.window.docks.by_title
    user.model.show_pass(user.model.cursor.trace.find_pass("cse"))
    assert docks["Rule"].isHidden() and docks["IR text"].isHidden() and not docks["Steps"].isHidden()
    user.press("Right")
    assert not any(dock.isHidden() for dock in docks.values())


def test_repeated_steps_share_a_row_and_a_key_skips_them(user):
    user.click("Steps", "ownership-based")
    assert "Add · arith.constant × 15 +15" in user.rows("Steps")
    assert "16 Add · arith.constant +1" not in user.rows("Steps")
    user.press("Right")
    assert "16 Add · arith.constant +1" in user.rows("Steps")
    user.press("N")
    assert user.step == 31
    assert "16 Add · arith.constant +1" not in user.rows("Steps")
    user.press("Right")
    assert "Dead ops × 15 −15" in user.rows("Steps")


def test_passes_that_changed_nothing_can_be_hidden(user):
    assert "expand-realloc" in user.rows("Steps")
    user.panel("Steps").changed_only.click()
    assert not [row for row in user.rows("Steps") if row == "expand-realloc" or "changed nothing" in row]


def test_history_leads_from_the_matmul_to_the_fmul_and_back(user):
    user.model.select([user.op("%1").id])
    user.click("History", "llvm.fmul")
    assert [node.name for node in user.model.selected] == ["llvm.fmul"]
    rows = user.rows("History")
    assert rows[rows.index("Comes from") + 1 :][:2] == ["3 linalg.matmul", "transform-interpreter · inferred"]


def test_find_goes_to_an_op_that_only_a_later_pass_makes(user):
    user.window.find_box.setText("fmul")
    user.window.find_box.visit_next(1)
    assert [node.name for node in user.model.selected] == ["llvm.fmul"]
    user.press("D")
    assert "llvm.fmul" in [cell.operator for cell in cells(user)]


def test_the_comments_of_ops_show_once_all_is_unfolded(new_user):
    user = new_user()
    user.open(fixture_files("mindspore/runs/small-2.10.0.tar.xz")[0])
    user.click("Steps", "auto_monad")
    assert not [cell for cell in cells(user) if cell.op and "# " in text_of(cell)]
    user.press("X")
    assert [cell for cell in cells(user) if cell.op and "# " in text_of(cell)]


def test_stepping_through_the_text_shows_each_step_as_a_new_view_would(user, qtbot):
    trace = user.model.cursor.trace
    steps = max((record.steps for record in trace.passes), key=len)
    user.model.set_view_kind(ViewKind.TEXT)
    for number in (*steps[:25], *steps[-25:], *steps[10:0:-1]):
        user.model.seek(number)
        qtbot.wait(12)  # the next step is prepared meanwhile
        text = user.window.pane.text
        assert {cell.op for cell in cells(user)} & set(chain(*user.model.change))
        stepped = text.viewport().grab().toImage()
        text._strips = Strips()
        text.diff._rows.clear()
        text._place()
        assert text.viewport().grab().toImage() == stepped


def test_panels_that_wait_for_a_large_step_do_not_show_the_step_before(user, monkeypatch):
    user.model.seek(1)
    panel = user.window.findChild(ir_text.TextPanel)
    assert panel.text.lines
    monkeypatch.setattr(ir_text, "_QUICKLY_PRINTED", 0)
    user.model.seek(2)
    assert not panel.text.lines


def test_a_step_into_the_next_pass_finds_its_texts_read(user, qtbot, monkeypatch):
    first, second = [record for record in user.model.cursor.trace.passes if record.steps][:2]
    user.model.set_view_kind(ViewKind.TEXT)
    user.model.seek(first.steps[-1])
    text = user.window.pane.text
    qtbot.waitUntil(lambda: user.model.cursor.trace.span_of(second) in text._passes._passes)
    assert user.step == first.steps[-1]
    monkeypatch.setattr(shown, "DiffReader", None)
    user.press("Right")
    assert {cell.op for cell in cells(user)} & set(chain(*user.model.change))


def test_a_worker_prints_the_coming_rows_of_a_very_large_pass_as_the_window_would(user, monkeypatch):
    monkeypatch.setattr(coming, "_FEWEST_EDITS_ELSEWHERE", 0)
    cursor = user.model.cursor
    record = max(cursor.trace.passes, key=lambda record: len(record.steps))
    user.model.seek(record.steps[0])
    user.model.set_view_kind(ViewKind.TEXT)
    diff = user.window.pane.text.diff
    rows = [row for number in record.steps if (row := diff.first_row_of_step(number)) is not None]
    assert list(diff.unprinted(rows))
    user.wait(lambda: user.session.far_rows.is_free)
    user.press("Right")
    user.wait(lambda: not list(diff.unprinted(rows)))
    everything = range(diff.size)
    assert diff.rows(everything) == read_diff(cursor, *diff.span).rows(everything)


def test_the_nodes_of_later_passes_are_made_while_the_user_pauses(user):
    cursor = user.model.cursor
    expected = Cursor(cursor.trace, read(cursor.trace.source))
    expected.seek_end()
    user.wait(lambda: len(cursor.module.nodes) == len(expected.module.nodes))
    assert cursor.offset == 0
    user.press("End")
    assert cursor.module.text() == expected.module.text()
