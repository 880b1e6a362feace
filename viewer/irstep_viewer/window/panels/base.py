"""The base classes of panels."""

from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import column
from irstep_viewer.window.widgets.row import Row
from irstep_viewer.window.widgets.row_list import RowList, Rows


class Panel(QWidget):
    """A panel. Its dock calls `refresh` when one of its `topics` changes, but only while it is visible."""

    topics = Topic.RUN
    is_deferred = False
    """Whether refreshing is slow, and so waits until the user stops stepping."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.model = session.model

    def refresh(self, changed: Topic) -> None:
        raise NotImplementedError

    def prepare(self) -> None:
        """Do ahead what would make `refresh` or painting slow. It must change nothing that can be seen.

        It is called between keys, with the cursor at the likely next step; no observer has been told of that.
        """

    def on_deferred(self) -> None:
        """Called in place of `refresh` for a step that has to wait."""

    def set_on_screen(self, seen: bool) -> None:
        """Called when the panel becomes visible or hidden."""

    def forget(self) -> None:
        """Drop all references to the run's nodes, so that they can be freed."""
        for rows in self.findChildren(RowList):
            rows.show_rows([])
            rows.mark(None)


class ListPanel(Panel):
    """A panel that is one list of rows."""

    wrap = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList(type(self).__name__, self.wrap)
        self.setLayout(column(self.list, margins=(0, 4, 0, 0)))
        self.setFocusProxy(self.list)

    def refresh(self, changed: Topic) -> None:
        self.list.show_rows(self.rows())

    def rows(self) -> Rows | Sequence[Row]:
        raise NotImplementedError
