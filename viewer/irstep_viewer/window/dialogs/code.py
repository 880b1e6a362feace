"""Shows a file at a line. A dump may name any file, so none is handed to the system, which might run it."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QTextCursor, QTextFormat
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QTextEdit

from irstep.errors import IrstepError
from irstep.inputs import read_text
from irstep_viewer.window import style
from irstep_viewer.window.widgets.controls import ElidedLabel, button, column, row

_LARGEST_FILE = 2**22


def show_code(file: str, line: int) -> QDialog:
    dialog = QDialog(QApplication.activeWindow())
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(Path(file).name)
    text = QPlainTextEdit(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap, centerOnScroll=True)
    text.setFont(style.fonts()["code"])
    text.setPlainText(_content(file))
    place = ElidedLabel("muted")
    place.set_text(f"{file}:{line}")
    copy = button("Copy path", lambda: QGuiApplication.clipboard().setText(place.text()))
    dialog.setLayout(column(text, row((place, 1), copy), spacing=8, margins=(12, 12, 12, 12)))
    dialog.resize(900, 560)
    dialog.show()
    if (block := text.document().findBlockByNumber(line - 1)).isValid():
        mark = QTextEdit.ExtraSelection()
        mark.cursor = QTextCursor(block)
        mark.format.setBackground(style.colors()["matched_fill"])
        mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        text.setExtraSelections([mark])
        text.setTextCursor(QTextCursor(block))
        text.centerCursor()
    return dialog


def _content(file: str) -> str:
    path = Path(file).absolute()
    try:
        # Even asking about a file on a network share would touch the network.
        if path.drive.startswith("\\\\") or not path.is_file():
            return "This file is not on this machine."
        return read_text(str(path)) if path.stat().st_size <= _LARGEST_FILE else "This file is too large to show."
    except (OSError, IrstepError) as error:
        return str(error)
