import pytest
from PySide6.QtWidgets import QAbstractSlider

from irstep_viewer.window.widgets.row import Row
from irstep_viewer.window.widgets.row_list import RowList, Rows


@pytest.fixture
def rows(qtbot):
    rows = RowList("Steps")
    qtbot.addWidget(rows)
    rows.resize(200, 300)
    rows.show()
    rows.show_rows(Rows(500, lambda index: Row(str(index))))
    rows.mark(90)
    return rows


def shows(rows, index):
    return 0 <= rows.rowViewportPosition(index) < rows.viewport().height()


def test_the_marked_row_stays_in_view_when_it_gets_another_place(rows):
    rows.mark(300, reveal=False)  # as when a pass that has just ended gathers its steps
    assert shows(rows, 300)


def test_a_list_that_the_user_has_scrolled_stays_where_it_is(rows):
    rows.verticalScrollBar().triggerAction(QAbstractSlider.SliderAction.SliderToMinimum)
    rows.mark(300, reveal=False)
    assert shows(rows, 0)
