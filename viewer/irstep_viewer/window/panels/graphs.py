"""The Graphs panel: the module's functions, with their sizes."""

from functools import partial

from PySide6.QtWidgets import QLineEdit

from irstep.ir import Operation
from irstep.textutil import counted
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.state.captions import graph_name
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import column, row
from irstep_viewer.window.widgets.row import Row
from irstep_viewer.window.widgets.row_list import RowList, Rows


class GraphsPanel(Panel):
    topics = Topic.CURSOR | Topic.VIEW
    is_deferred = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.list = RowList("Graphs")
        self._filter = QLineEdit(placeholderText="Filter graphs", clearButtonEnabled=True)
        self._filter.textChanged.connect(lambda: self.refresh(Topic.VIEW))
        self.setLayout(column(row(self._filter, margins=(8, 8, 8, 6)), self.list))
        self.setFocusProxy(self.list)

    def refresh(self, changed: Topic) -> None:
        wanted, shown = self._filter.text().casefold(), self.model.shown_graph
        graphs = [graph for graph in self.model.cursor.module.functions() if wanted in graph_name(graph).casefold()]
        self.list.show_rows(Rows(len(graphs), lambda index: self._row(graphs[index])))
        self.list.mark(graphs.index(shown) if shown in graphs else None)

    def _row(self, graph: Operation) -> Row:
        name, size = graph_name(graph), counted(graph.module.size_inside(graph), "op")
        return Row(name, trailing=[(size, "muted")], tip=name, action=partial(self.model.open_graph, graph))
