"""The Layers panel: the overview's tree as a sortable table."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QLocale, QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from irstep.analysis.layers import Layer, with_unit
from irstep_viewer.picture.content.labels import op_node
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.metrics import split_title
from irstep_viewer.picture.overview.boxes import cost_lines, notes, title_of
from irstep_viewer.picture.overview.choices import Colouring, LayerKey
from irstep_viewer.picture.overview.tree import LayerEntry, LayerTree
from irstep_viewer.picture.views import ViewKind
from irstep_viewer.window import style
from irstep_viewer.window.panels.base import Panel
from irstep_viewer.window.state.layers import layer_tree, set_layer_open, show_layer
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import column, label, row
from irstep_viewer.window.widgets.plain_text import plain_tip

_FIGURES: dict[str, Callable[[Layer], int | None]] = {
    "Ops": lambda layer: layer.ops,
    "FLOPs": lambda layer: layer.flops,
    "Bytes": lambda layer: layer.bytes,
}
_TIPS = ("In running order", "The number of ops", "FLOPs, estimated from shapes", "The total size of the ops' results")
_SHARE = Qt.ItemDataRole.UserRole
_NOTE = "Costs are estimated from shapes, and blank where unknown."
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[_.])(?=[A-Za-z])")
_BYTES = 3
_INDENT = 12
_NARROW = 240
_PER_LEVEL = 40
"""How much wider the panel must be, for each level of deep names, to keep the column of bytes."""
_ROW_HEIGHT = 24
_TEXT_MARGINS = 8


class LayersPanel(Panel):
    topics = Topic.CURSOR | Topic.VIEW | Topic.SELECTION
    is_deferred = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = table = QTreeWidget()
        self._keys: dict[QTreeWidgetItem, LayerKey] = {}
        self._sorted_by = 0
        table.setIndentation(_INDENT)
        table.setWordWrap(True)
        table.setAllColumnsShowFocus(True)
        table.setAccessibleName("Layers")
        table.setProperty("role", "table")
        table.setFrameShape(QTreeWidget.Shape.NoFrame)
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setHeaderLabels(["Layer", *_FIGURES])
        table.setItemDelegate(_BarDelegate(table))
        header = table.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionsClickable(True)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.sectionClicked.connect(self.sort_by)
        for number, tip in enumerate(_TIPS):
            table.headerItem().setToolTip(number, f"{tip}. Click to sort.")
            if number:
                table.headerItem().setTextAlignment(number, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        table.itemExpanded.connect(partial(self._later, partial(set_layer_open, is_open=True)))
        table.itemCollapsed.connect(partial(self._later, partial(set_layer_open, is_open=False)))
        table.itemSelectionChanged.connect(lambda: self._later(show_layer, table.currentItem()))
        header.sectionResized.connect(lambda: table.scheduleDelayedItemsLayout())
        self._note = label(_NOTE, "status", wrap=True)
        self.setLayout(column(table, row(self._note, margins=(12, 4, 8, 6))))
        self.setFocusProxy(table)

    def sort_by(self, number: int) -> None:
        """Sort the layers of each level by a column, largest first; by the first column, in running order."""
        self._sorted_by = number
        for at, title in enumerate(_FIGURES, 1):
            self.table.headerItem().setText(at, title + " ▾" * (at == number))
        self.refresh(Topic.VIEW)

    def resizeEvent(self, event: object) -> None:
        self._make_room_for_names()

    def _make_room_for_names(self) -> None:
        """Hide the column of bytes where names are indented too far to leave room for it, unless it is in use."""
        depth = max(map(len, self._keys.values()), default=0)
        is_used = self._sorted_by == _BYTES or self.model.layer_choices.colouring is Colouring.BYTES
        self.table.setColumnHidden(_BYTES, self.width() < _NARROW + max(depth - 2, 0) * _PER_LEVEL * (not is_used))

    def refresh(self, changed: Topic) -> None:
        """Fill the table. Rows are reused, so that the scroll position and a double click survive."""
        tree, table = layer_tree(self.model), self.table
        table.blockSignals(True)
        self._keys = {}
        self._fill(table.invisibleRootItem(), tree, tree.root, Marks(self.model.cursor))
        self._make_room_for_names()
        sizes = tree.root.layer.sizes_used
        self._note.setText(f"{_NOTE} Sizes are dynamic, so they are for {sizes}." if sizes else _NOTE)
        selected = self.model.layer or self._key_of_selected_op(tree)
        table.clearSelection()
        for item in (item for item, key in self._keys.items() if key == selected):
            table.setCurrentItem(item)
        table.blockSignals(False)

    def _key_of_selected_op(self, tree: LayerTree) -> LayerKey | None:
        ops = (entry for entry in tree.visible() if entry.op and entry.op.id in self.model.selection)
        return next((entry.key for entry in ops), None)

    def _fill(self, parent: QTreeWidgetItem, tree: LayerTree, outer: LayerEntry, marks: Marks) -> None:
        has_costs = self.model.layer_choices.has_costs or self.model.view_kind is not ViewKind.OVERVIEW
        figures = list(_FIGURES.values())[: None if has_costs else 1]
        entries: Sequence[LayerEntry] = tree.inner(outer) if not outer.key or tree.is_open(outer) else []
        if 0 < self._sorted_by <= len(figures):
            entries = sorted(entries, key=lambda entry: -(figures[self._sorted_by - 1](entry.layer) or 0))
        while parent.childCount() > len(entries):
            parent.takeChild(len(entries))
        policy = QTreeWidgetItem.ChildIndicatorPolicy
        for number, entry in enumerate(entries):
            item, layer = parent.child(number) or QTreeWidgetItem(parent), entry.layer
            self._keys[item] = entry.key
            title = op_node(entry.op, marks).title if entry.op and entry.is_plain_op else layer.title
            lines = [title, *([] if entry.op else notes(layer)), *(cost_lines(layer) if has_costs else ())]
            item.setText(0, split_title(title)[1] if entry.is_plain_op else title_of(layer))
            item.setToolTip(0, plain_tip("\n".join(lines)))
            item.setFont(0, style.fonts()["plain" if outer.key or layer.basis == "structure" else "bold"])
            for at in range(1, len(_FIGURES) + 1):
                amount = figures[at - 1](layer) if at <= len(figures) else None
                total = figures[at - 1](tree.root.layer) if amount and at == (self._sorted_by or 2) else None
                item.setText(at, f"{amount:,}" if at == 1 else with_unit(amount, ""))
                item.setTextAlignment(at, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                item.setFont(at, style.fonts()["small"])
                item.setData(at, _SHARE, min(amount * entry.times / total, 1.0) if amount and total else 0.0)
            item.setChildIndicatorPolicy(policy.ShowIndicator if entry.can_open else policy.DontShowIndicator)
            self._fill(item, tree, entry, marks)
            item.setExpanded(tree.is_open(entry))

    def _later(self, action: Callable[..., object], item: QTreeWidgetItem | None) -> None:
        """Act on a row once Qt has finished with it, since the action changes the rows."""
        if item in self._keys:
            key = self._keys[item]
            QTimer.singleShot(0, self, lambda: self.model.run and action(self.model, key))


class _BarDelegate(QStyledItemDelegate):
    """Draws a figure's share of the whole graph as a bar under it, and wraps a name that is too long for its row."""

    def __init__(self, table: QTreeWidget) -> None:
        super().__init__(table)
        self._table = table

    def displayText(self, value: object, locale: QLocale | QLocale.Language) -> str:
        """The text, with places to wrap between the words of a name such as `MultiHeadAttention`."""
        return _WORD_START.sub("\u200b", str(value)).replace(" ·", "\xa0·").replace("× ", "×\xa0")

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        if index.column():
            return QSize(super().sizeHint(option, index).width(), _ROW_HEIGHT)
        depth, parent = 1, index.parent()
        while parent.isValid():
            depth, parent = depth + 1, parent.parent()
        self.initStyleOption(option, index)
        room = max(self._table.columnWidth(0) - depth * _INDENT - _TEXT_MARGINS, 1)
        height = option.fontMetrics.boundingRect(0, 0, room, 0, Qt.TextFlag.TextWordWrap, option.text).height()
        return QSize(room, _ROW_HEIGHT + height - option.fontMetrics.height())

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().paint(painter, option, index)
        if share := index.data(_SHARE):
            cell = QRectF(option.rect).adjusted(4, 0, -4, -2)
            width = max(cell.width() * share, 1.5)
            painter.fillRect(QRectF(cell.right() - width, cell.bottom() - 3, width, 3), QColor(style.colors()["cost"]))
