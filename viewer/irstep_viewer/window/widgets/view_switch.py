"""The switch between views, above the canvas."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from irstep_viewer.window.widgets.controls import row, segments


class MenuButton(QToolButton):
    """A button that names the ticked one of some actions, and lists them all when clicked."""

    def __init__(self, name: str, actions: Sequence[QAction], prefix: str = "", role: str = "") -> None:
        super().__init__()
        self._actions, self._prefix = actions, prefix
        self._shows_prefix = True
        self.setAccessibleName(name)
        self.setToolTip(name)
        self.setProperty("role", role)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setMenu(QMenu(self))
        self.menu().addActions(actions)
        for action in actions:
            action.toggled.connect(self._name_choice)
        self._name_choice()

    def show_prefix(self, is_shown: bool) -> None:
        self._shows_prefix = is_shown
        self._name_choice()

    def _name_choice(self) -> None:
        chosen = next((action for action in self._actions if action.isChecked()), self._actions[0])
        self.setText(f"{self._prefix * self._shows_prefix}{chosen.iconText()} ▾")


class Switch(QWidget):
    """A row of joined buttons, which becomes one button with a menu where there is little room."""

    def __init__(self, name: str, actions: Sequence[QAction], prefix: str = "") -> None:
        super().__init__()
        self._buttons, self._menu = QWidget(), MenuButton(name, actions, prefix)
        self._buttons.setLayout(segments(*actions))
        self.setLayout(row(self._buttons, self._menu, spacing=0))
        self.set_compact(True)

    def width_when(self, is_compact: bool) -> int:
        return (self._menu if is_compact else self._buttons).sizeHint().width()

    def show_prefix(self, is_shown: bool) -> None:
        self._menu.show_prefix(is_shown)

    def set_compact(self, is_compact: bool) -> None:
        self._buttons.setHidden(is_compact)
        self._menu.setHidden(not is_compact)
