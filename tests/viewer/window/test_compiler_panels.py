"""The Why not? and What fired panels on a recorded run."""

import pytest
from PySide6.QtCore import QEvent, QPoint
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip

from corpus import fixture_files
from pictures import NAME_REUSED


@pytest.fixture
def user(new_user):
    user = new_user()
    user.open(fixture_files("paddle/recorded/manager.log")[0])
    return user


def test_why_not_gives_the_compilers_answer_and_irsteps_on_request(user):
    user.model.select([user.op("%3").id])
    rows = user.rows("Why not?")
    assert rows[2:4] == ["What the compiler said", "✗ RemoveUselessScalePattern"]
    user.click("Why not?", "needs pd_op.scale")
    assert user.model.annotation.overlay.roles == (("root", (user.op("%3").id,)),)
    user.click("Why not?", "own rules")
    user.settle()
    assert user.rows("Why not?")[: len(rows) - 1] == rows[:-1]
    assert any(row.startswith("irstep's rules") for row in user.rows("Why not?"))


def test_a_row_of_what_fired_leads_to_its_steps(user):
    assert user.rows("What fired")[0].startswith("MatmulOutTransposeFusePattern 2 fired")
    user.click("What fired", "MatmulOutTransposeFusePattern")
    user.click("What fired", "6 pd_op.matmul")
    assert user.step == 6
    user.model.seek(1)
    user.panel("What fired").scope.setCurrentIndex(1)
    assert [row[:6] for row in user.rows("What fired")] == ["Remove"] * 3


def test_with_nothing_selected_the_compilers_failed_tries_come_first(user):
    rows = user.rows("Why not?")
    assert rows[0] == "What the compiler said in this run"
    assert "✗ RemoveUselessScalePattern" in rows
    user.click("Why not?", "own rules")
    user.settle()
    assert user.rows("Why not?")[: len(rows) - 1] == rows[:-1]
    user.model.seek(6)
    user.settle()
    assert user.rows("Why not?")[0] == "What the compiler said in this pass"
    assert "✗ RemoveUselessScalePattern" not in user.rows("Why not?")


def test_the_ir_text_explains_a_spare_name(new_user):
    user, headers = (
        new_user(),
        ("// -----// IR Dump Before P (p) //----- //", "// -----// IR Dump After P (p) //----- //"),
    )
    user.open("p.log", text="".join(f"{header}\n{ir}\n" for header, ir in zip(headers, NAME_REUSED, strict=True)))
    user.model.seek(1)
    user.press("T")
    user.settle()
    text = user.panel("IR text").text
    row = next(index for index, line in enumerate(text.lines) if "%_old.1" in line.text)
    at = QPoint(60, row * text._height + 10)
    QApplication.sendEvent(text.viewport(), QHelpEvent(QEvent.Type.ToolTip, at, text.mapToGlobal(at)))
    assert "%_old.1 is %1 of the dump before this pass" in QToolTip.text()
