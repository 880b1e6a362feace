"""The page that is shown while nothing is open: examples, recent files, and how to get dumps."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QGuiApplication, QIcon
from PySide6.QtWidgets import QGridLayout, QLayout, QPushButton, QScrollArea, QWidget

from irstep.jobs import Job
from irstep.registry import all_formats
from irstep_assets import EXAMPLES, ICON, Example
from irstep_viewer.window.state.jobs import example_job, title_of
from irstep_viewer.window.widgets.controls import ElidedLabel, button, column, label, row
from irstep_viewer.window.widgets.row import Row, remark
from irstep_viewer.window.widgets.row_list import RowList

_CARD_COLUMNS = 4
_CARD_ROW_HEIGHT, _HEIGHT_WITHOUT_CARDS = 78, 420
_RECORDING = ("Any of them", "irstep record -- python train.py")


class Welcome(QScrollArea):
    def __init__(self, actions: Mapping[str, QAction], open_job: Callable[[Job], None]) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QScrollArea.Shape.NoFrame)
        self._open = open_job
        self.recent = RowList("Recent files")
        self.cards = [self._card(example) for example in EXAMPLES]
        grid = QGridLayout()
        grid.setSpacing(10)
        for place, card in enumerate(self.cards):
            grid.addWidget(card, *divmod(place, _CARD_COLUMNS))
        for index in range(_CARD_COLUMNS):
            grid.setColumnStretch(index, 1)
        dumps = RowList("How to get dumps", wrap=True)
        recipes = [_RECORDING, *(format.dump_recipe for format in all_formats() if format.dump_recipe)]
        dumps.show_rows([row for compiler, command in recipes for row in _recipe(compiler, command)])
        dumps.setMinimumHeight(250)
        lower = row(
            (_titled("Recent", self.recent), 1), (_titled("Get dumps out of your compiler", dumps), 2), spacing=24
        )
        content = QWidget(maximumWidth=1040)
        examples = column(label("STEP THROUGH AN EXAMPLE", "heading"), grid, spacing=8, margins=(12, 0, 12, 0))
        content.setLayout(column(self._header(actions), examples, (lower, 1), spacing=26))
        content.setMaximumHeight(_HEIGHT_WITHOUT_CARDS + _CARD_ROW_HEIGHT * grid.rowCount())
        page = QWidget()
        page.setProperty("role", "paper")
        page.setLayout(row((content, 1), margins=(24, 24, 24, 8)))
        self.setWidget(page)
        self.setFocusProxy(self.cards[0])

    def show_recent(self, jobs: Sequence[Job]) -> None:
        rows = [
            Row(
                title_of(job),
                trailing=[(", ".join(job.passes)[:24], "muted")],
                tip=job.path,
                action=partial(self._open, job),
            )
            for job in jobs
        ]
        self.recent.show_rows(rows or [remark("Files that you open are listed here.")])

    def _header(self, actions: Mapping[str, QAction]) -> QLayout:
        icon = label()
        icon.setPixmap(QIcon(str(ICON)).pixmap(64, 64))
        name = column(
            None, label("irstep", "name"), label("See what each compiler rewrite matched, and why.", "muted"), None
        )
        buttons = row(
            None,
            button("Open a file…", actions["open"].trigger, "primary"),
            button("Open a dump folder…", actions["open_folder"].trigger),
            button("Paste IR", actions["paste"].trigger),
        )
        hint = label("or drop a file, a folder or an archive on this window", "status")
        hint.setAlignment(Qt.AlignmentFlag.AlignRight)
        return row(icon, name, None, column(None, buttons, hint, None, spacing=6), spacing=14, margins=(10, 0, 12, 0))

    def _card(self, example: Example) -> QPushButton:
        card = button("", partial(self._open, example_job(example)), "card")
        card.setAccessibleName(f"{example.compiler}: {example.title}")
        card.setCursor(Qt.CursorShape.PointingHandCursor)
        passes = ElidedLabel("status")
        passes.set_text(", ".join(example.passes))
        top = row(label(example.compiler, "strong"), (passes, 1))
        card.setLayout(column(top, label(example.title, "muted", wrap=True), None, spacing=3, margins=(14, 10, 12, 6)))
        return card


def _titled(title: str, content: QWidget) -> QLayout:
    return column(row(label(title.upper(), "heading"), margins=(12, 0, 0, 0)), content, spacing=6)


def _recipe(compiler: str, command: str) -> list[Row]:
    copy = partial(QGuiApplication.clipboard().setText, command)
    return [Row(compiler, "bold", "muted"), Row(command, "code", trailing=[("copy", "accent")], action=copy)]
