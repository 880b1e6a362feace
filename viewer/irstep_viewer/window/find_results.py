"""The list that drops down from the Find box."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from irstep_viewer.window.widgets.controls import ElidedLabel, column, row
from irstep_viewer.window.widgets.row import Row
from irstep_viewer.window.widgets.row_list import RowList, Rows


class FindResults(QFrame):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setProperty("role", "popup")
        self.list = RowList("Results")
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setMinimumHeight(1)
        self.summary = ElidedLabel("status")
        self.setLayout(column((self.list, 1), row(self.summary, margins=(12, 4, 12, 4)), margins=(1, 4, 1, 2)))

    def show_rows(self, count: int, make: Callable[[int], Row]) -> None:
        self.list.show_rows(Rows(count, make))
