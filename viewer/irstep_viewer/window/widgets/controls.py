"""Labels and buttons in the window's look."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QLayout, QPushButton, QToolButton, QVBoxLayout, QWidget

from irstep_viewer.window.widgets.rows import plain_tip


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """`role` picks its rule in the style sheet."""
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    return made


class Line(QWidget):
    """One line that is cut short where it lacks room. Unlike a label's, its new text never starts a layout."""

    def __init__(self, role: str = "") -> None:
        super().__init__()
        self.setProperty("role", role)
        self._text = ""

    def text(self) -> str:
        return self._text

    def set_text(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.setAccessibleName(text)
            self.setToolTip(plain_tip(text) if text else "")
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(40, self.fontMetrics().height() + 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(
            " ".join(self._text[:1000].split()), Qt.TextElideMode.ElideRight, self.width()
        )
        QPainter(self).drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, shown)


def button(text: str, action: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(text.replace("&", "&&"))
    made.setProperty("role", role)
    made.setAutoDefault(True)
    made.clicked.connect(lambda: action())
    return made


def action_button(action: QAction, role: str = "") -> QToolButton:
    """It takes no focus, since its action has a key and a place in a menu."""
    made = QToolButton()
    made.setDefaultAction(action)
    made.setProperty("role", role)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return made


def segments(*actions: QAction) -> QLayout:
    """Buttons joined into one control."""
    roles = ["first", *["middle"] * (len(actions) - 2), "last"]
    return row(*map(action_button, actions, roles), spacing=0)


Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
"""Something to lay out, perhaps with its share of the spare room. None is empty room."""


def row(*parts: Part, spacing: int = 8, margins: tuple[int, int, int, int] = (0, 0, 0, 0)) -> QBoxLayout:
    return _fill(QHBoxLayout(), parts, spacing, margins)


def column(*parts: Part, spacing: int = 0, margins: tuple[int, int, int, int] = (0, 0, 0, 0)) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, spacing, margins)


def _fill(layout: QBoxLayout, parts: Iterable[Part], spacing: int, margins: tuple[int, int, int, int]) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(*margins)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout
