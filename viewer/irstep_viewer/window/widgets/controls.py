"""Labels and buttons in the window's look."""

from collections.abc import Callable, Iterable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from irstep_viewer.window import style
from irstep_viewer.window.widgets.plain_text import plain_tip

_LONGEST_LINE = 1_000


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """A plain-text label. `role` selects its rule in the style sheet."""
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    return made


class ElidedLabel(QWidget):
    """A label of one or two lines that elides long text. Unlike in a QLabel, new text causes no relayout."""

    def __init__(self, role: str = "", lines: int = 1) -> None:
        super().__init__()
        self._lines = lines
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)
        self.setProperty("role", role)
        self._text = self._aside = ""

    def text(self) -> str:
        return self._text

    def set_text(self, text: str, aside: str = "") -> None:
        """Set the text. `aside` follows it in small type if there is room."""
        if (text, aside) != (self._text, self._aside):
            self._text, self._aside = text, aside
            self.setAccessibleName(text)
            self.setToolTip(plain_tip(text) if text else "")
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(40, self._lines * self.fontMetrics().lineSpacing() + 2)

    def paintEvent(self, event: QPaintEvent) -> None:
        text, metrics = " ".join(self._text[:_LONGEST_LINE].split()), self.fontMetrics()
        top = (self.height() - self._lines * metrics.lineSpacing()) // 2 + metrics.ascent()
        with QPainter(self) as painter:
            for index in range(self._lines):
                shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, self.width())
                if shown != text and index < self._lines - 1:
                    shown = shown.rpartition(" ")[0] or shown[:-1]
                painter.drawText(0, top + index * metrics.lineSpacing(), shown)
                text = text[len(shown) :].lstrip()
            if self._aside and not text:
                left = metrics.horizontalAdvance(shown) + 10
                painter.setFont(style.fonts()["small"])
                painter.setPen(style.colors()["muted"])
                aside = painter.fontMetrics().elidedText(self._aside, Qt.TextElideMode.ElideRight, self.width() - left)
                painter.drawText(left, top, aside)


def button(text: str, action: Callable[[], object], role: str = "") -> QPushButton:
    made = QPushButton(text.replace("&", "&&"))
    made.setProperty("role", role)
    made.setAutoDefault(True)
    made.clicked.connect(lambda: action())
    return made


def action_button(action: QAction, role: str = "") -> QToolButton:
    """A button for an action. It takes no keyboard focus, since the action has a shortcut."""
    made = QToolButton()
    made.setDefaultAction(action)
    made.setProperty("role", role)
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return made


def chooser(name: str, choices: Sequence[str] = ()) -> QComboBox:
    """A combo box. Without `choices`, its width does not depend on the entries that are added later."""
    made = QComboBox()
    made.setAccessibleName(name)
    made.setToolTip(name)
    made.addItems(choices)
    if not choices:
        made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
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
