"""The page for two runs: their aligned passes, the two IRs after one, and the rewrites that fired in only one."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QSplitter, QToolButton, QWidget

from irstep.textutil import counted
from irstep.two_runs import PassPair, PassVerdict, RewriteCount
from irstep_viewer.picture.scene import SIDES, Side
from irstep_viewer.picture.text.cells import TextCell
from irstep_viewer.picture.text.strips import Strip
from irstep_viewer.window.canvas.text_canvas import TextCanvas
from irstep_viewer.window.state.comparison import Comparison, ShownPair
from irstep_viewer.window.state.model import Topic
from irstep_viewer.window.state.session import Session
from irstep_viewer.window.widgets.controls import ElidedLabel, button, chooser, column, label, row
from irstep_viewer.window.widgets.row import Row, Tone
from irstep_viewer.window.widgets.row_list import RowList, Rows

_LIST_WIDTH = 310
_REWRITES_IN_VIEW = 5
_LOOKS: dict[PassVerdict | None, tuple[str, Tone, str]] = {
    PassVerdict.SAME: ("=", "muted", "The two IRs are the same here."),
    PassVerdict.DIFFERS: ("≠", "erased", "The runs do different things here."),
    PassVerdict.INHERITED: (
        "·",
        "muted",
        "The IRs differed before. The pass adds and removes the same kinds of ops in both.",
    ),
    PassVerdict.UNKNOWN: (
        "?",
        "matched",
        "An IR is missing, or the functions come in another order, so the runs cannot be compared here.",
    ),
    None: (" ", "muted", ""),
}


class _TwoTexts(TextCanvas):
    """The text view for the IRs of two runs, between which there is no step to go to."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The IRs of the two runs")
        self.selected.connect(self.set_selection)

    def _placed(self, strips: Sequence[Strip]) -> list[TextCell]:
        return [replace(cell, step=None) for cell in super()._placed(strips)]


class ComparisonPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._listed: object = None
        self._numbers: list[int] = []
        self._shown: ShownPair | None = None
        self._marked: object = None
        self._side: Side = "both"
        self._is_refreshing = False
        self.summary = label(wrap=True)
        self.series = chooser("A's series, each of which is compared with its partner in B")
        self.series.textActivated.connect(lambda name: self._comparison.choose_series(name))
        self.differing_only = QToolButton()
        self.differing_only.setCheckable(True)
        self.differing_only.setText("Differences only")
        self.differing_only.toggled.connect(lambda: self.refresh())
        self.passes, self.rewrites, self.text = RowList("The passes of both runs"), RowList("Rewrites"), _TwoTexts()
        self.passes.selectionModel().currentChanged.connect(self._follow_keys)
        self.title, self.sentence = ElidedLabel("title"), ElidedLabel("muted", lines=2)
        self.step_buttons = [
            button(f"Steps of {letter}", partial(self._open_run, side), "small") for side, letter in enumerate("AB")
        ]
        self._rewrites_box = QWidget()
        caption = row(label("Rewrites that differ in this pass", "strong"), margins=(12, 6, 12, 2))
        self._rewrites_box.setLayout(column(caption, self.rewrites))
        self._lay_out()
        keys: dict[str, Callable[[], object]] = {
            "Right": lambda: self._comparison.choose_difference(1),
            "Left": lambda: self._comparison.choose_difference(-1),
            "A": partial(self._open_run, 0),
            "B": partial(self._open_run, 1),
            "X": self.text.toggle_folds,
            "Ctrl++": partial(self.text.zoom, 1.25),
            "Ctrl+=": partial(self.text.zoom, 1.25),
            "Ctrl+-": partial(self.text.zoom, 0.8),
            "Ctrl+0": self.text.fit,
            **{str(key): partial(self._show_side, side) for key, side in enumerate(SIDES, 1)},
        }
        for key, action in keys.items():
            QShortcut(QKeySequence(key), self).activated.connect(action)
        self.setFocusProxy(self.passes)
        session.model.observe(Topic.WORK, lambda changed: self.refresh())

    def _lay_out(self) -> None:
        left, right = QWidget(), QWidget()
        top = column(self.series, self.summary, row(self.differing_only, None), spacing=8, margins=(12, 12, 10, 6))
        left.setLayout(column(top, (self.passes, 1)))
        right.setProperty("role", "paper")
        right.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        header = column(row((self.title, 1), *self.step_buttons), self.sentence, spacing=2, margins=(16, 10, 14, 2))
        right.setLayout(column(header, (self.text, 1), self._rewrites_box))
        for made, letter in zip(self.step_buttons, "AB", strict=True):
            made.setToolTip(f"Open run {letter} at this pass ({letter})")
        splitter = QSplitter(childrenCollapsible=False)
        splitter.addWidget(left)
        splitter.addWidget(right)
        splitter.setStretchFactor(1, 1)
        splitter.setSizes([_LIST_WIDTH, 3 * _LIST_WIDTH])
        self.setLayout(column(splitter))

    @property
    def _comparison(self) -> Comparison:
        assert self._session.comparison is not None
        return self._session.comparison

    def refresh(self) -> None:
        comparison = self._session.comparison
        alignment, shown = (comparison.alignment, comparison.shown) if comparison else (None, None)
        listed = (alignment, len(comparison.verdicts) if comparison else 0, self.differing_only.isChecked())
        self._is_refreshing = True
        if listed != self._listed:
            self._listed = listed
            self._list_passes()
        if comparison and (marked := (alignment, comparison.number, listed[2])) != self._marked:
            self._marked = marked
            self._mark(reveal=True)
        self._is_refreshing = False
        if shown is not self._shown:
            self._shown = shown
            self._show_texts()
        self._show_header()

    def _list_passes(self) -> None:
        comparison = self._session.comparison
        alignment = comparison.alignment if comparison else None
        self.summary.setText(alignment.sentence if alignment else "")
        self.series.clear()
        self.series.setVisible(bool(alignment and alignment.all_series[1:]))
        if comparison is None or alignment is None:
            self._numbers = []
            self.passes.show_rows([])
            return
        self.series.addItems(alignment.all_series)
        self.series.setCurrentText(alignment.series[0])
        lists_all = not self.differing_only.isChecked()
        pairs = [
            pair
            for pair in alignment.pairs
            if comparison.verdict(pair.number) is PassVerdict.DIFFERS
            or (lists_all and (pair.is_listed or pair.number == alignment.first))
        ]
        self._numbers = [pair.number for pair in pairs]
        self.passes.show_rows(Rows(len(pairs), lambda index: _pass_row(comparison, pairs[index])))
        self._mark(reveal=False)

    def _mark(self, reveal: bool) -> None:
        number = self._comparison.number
        self.passes.mark(self._numbers.index(number) if number in self._numbers else None, reveal)

    def _follow_keys(self, index: QModelIndex) -> None:
        """Show the pass that the arrow keys have reached. The list also moves by itself while its rows change."""
        if not self._is_refreshing and self.passes.hasFocus() and index.isValid():
            self._comparison.choose(self._numbers[index.row()])

    def _show_texts(self) -> None:
        shown = self._shown
        self.text.clear()
        self.text.set_selection([])
        if shown and shown.cursor:
            ours, theirs = self._comparison.names
            self.text.headings = f"A: {ours}", f"B: {theirs}"
            self.text.display(shown.cursor, self._side)
        rewrites = shown.rewrites if shown else []
        self.rewrites.show_rows([self._rewrite_row(one) for one in rewrites])
        height = self.rewrites.verticalHeader().defaultSectionSize()
        self.rewrites.setFixedHeight(min(len(rewrites), _REWRITES_IN_VIEW) * height + 4)
        self._rewrites_box.setVisible(bool(rewrites))

    def _show_header(self) -> None:
        shown = self._shown
        for made in self.step_buttons:
            made.setEnabled(shown is not None)
        if shown is None:
            self.title.set_text("")
            self.sentence.set_text("")
            self._rewrites_box.hide()
            return
        pair, verdict = shown.pair, self._comparison.verdict(shown.pair.number)
        said = _LOOKS[verdict][2]
        if not pair.number:
            said = "The inputs differ." if verdict is PassVerdict.DIFFERS else said
        elif pair.only_in:
            said = f"Only {pair.only_in} has this pass. " + said * (verdict is not PassVerdict.INHERITED)
        end = shown.cursor.trace.passes[0].end if shown.cursor else None
        counts = "Ops differ in place (~)." if end and end.changed else ""
        if end and (end.erased or end.created):
            counts = f"{counted(end.erased, 'op')} only in A (−), {end.created:,} only in B (+)."
        self.title.set_text(pair.title, "the two IRs after it" if pair.number else "")
        self.sentence.set_text(" ".join(filter(None, [said, *pair.notes(), counts, shown.problem])))

    def _rewrite_row(self, one: RewriteCount) -> Row:
        side = int(one.other_count > one.count)
        is_in_both = bool(one.count and one.other_count)
        counts = f"{one.count:,} in A, {one.other_count:,} in B"
        return Row(
            one.rule,
            badge=f"{'more' if is_in_both else 'only'} in {'AB'[side]}",
            lead_tone="created" if side else "erased",
            trailing=[(counts + ", observed" * one.is_observed, "muted"), ("Go to the step ›", "accent")],
            action=partial(self._open_run, side, one.step),
        )

    def _show_side(self, side: Side) -> None:
        self._side = side
        if self._shown and self._shown.cursor:
            self.text.display(self._shown.cursor, side)

    def _open_run(self, side: int, step: int | None = None) -> None:
        if self._shown is not None:
            self._session.open_compared_run(side, self._shown.pair.positions[side], step)


def _pass_row(comparison: Comparison, pair: PassPair) -> Row:
    verdict = comparison.verdict(pair.number)
    sign, tone, sentence = _LOOKS[verdict]
    differs = verdict is PassVerdict.DIFFERS
    return Row(
        pair.title,
        style="bold" if differs else "plain",
        tone="muted" if verdict is PassVerdict.SAME else "text",
        sign=sign,
        lead_tone=tone,
        trailing=[(f"only {pair.only_in}", "created" if pair.only_in == "B" else "erased")] if pair.only_in else (),
        keeps_end=True,
        tip=f"{pair.title}\n{sentence}".strip(),
        action=partial(comparison.choose, pair.number),
    )
