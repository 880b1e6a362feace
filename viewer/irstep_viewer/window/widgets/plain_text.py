"""Tooltips and menus that show text literally, since it may come from the IR."""

from collections.abc import Callable, Sequence
from html import escape

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu, QWidget

_LONGEST_TIP = 1_000


def plain_tip(text: str) -> str:
    """A tooltip that shows the text literally, even if it looks like markup."""
    return f"<p style='white-space: pre-wrap'>{escape(text[:_LONGEST_TIP])}</p>"


def add_plain_action(menu: QMenu, text: str, action: Callable[[], object]) -> None:
    """Add a menu item with literal text, in which `&` marks no mnemonic."""
    menu.addAction(text.replace("&", "&&").replace("\t", " ")[:120], lambda: action())


def pop_up(parent: QWidget, choices: Sequence[tuple[str, Callable[[], object]]], at: QPoint) -> None:
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for text, action in choices:
        add_plain_action(menu, text, action)
    menu.popup(at)
