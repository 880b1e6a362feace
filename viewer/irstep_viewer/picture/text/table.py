"""Places the cells of the text view: the summary, the columns' headings, and the rows."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec import Struct

from irstep.compare.summary import ChangeSummary, Tally
from irstep.compare.text.diff import DiffLine, Row, TextDiff
from irstep_viewer.picture.metrics import clip, clip_middle, clip_to, width_of
from irstep_viewer.picture.scene import Side
from irstep_viewer.picture.text.cells import LINE_HEIGHT, NOTE, NUMBER, RunStyle, StyledText, TextCell
from irstep_viewer.picture.text.folds import Item, fold_label
from irstep_viewer.picture.text.printing import rows_needed
from irstep_viewer.picture.text.wrapping import CHARACTER, WrappedLine
from irstep_viewer.picture.theme import SIGNS

MARGIN = 16

_SIGNS = SIGNS | {"moved": "↕", "reordered": "↕"}
_CLASSES = {"erased": ("replaced",), "created": ("created",), "changed": ("changed",), "moved": ("changed", "moved")}
_BETWEEN_COLUMNS = 4
_FOLD_HEIGHT = 26
_HEADING_HEIGHT = 26
_TALLY_HEIGHT = 20
_TALLY_ROW = 24
_SECTION_WIDTH = 68
_LONGEST_TALLY = 48
_MOST_TALLY_ROWS = 5
_SLACK = 1.05
"""How much wider than measured a system's font may draw a name."""
_LINES_OF_SELECTED = 24
_LONGEST_TIP = 1_000


class Table(Struct, frozen=True):
    """The measures of the view. Each method places its cells from the height `y` down, and returns the next height."""

    diff: TextDiff
    width: float
    side: Side = "both"
    most_lines: int = 3
    """How many lines a changed line may wrap to. An unchanged one has one."""
    keeps_folders: bool = True
    """False for a picture that is passed on, in which the paths of source files are cut to their names."""

    def place_summary(
        self, cells: list[TextCell], y: float, summary: ChangeSummary, opened: Collection[str] = ()
    ) -> float:
        """A row of tallies for each section; several for a section in `opened`."""
        for section, tallies in summary.sections():
            cells.append(
                TextCell("heading", MARGIN, y, _SECTION_WIDTH, _TALLY_HEIGHT, [StyledText(0, 1, section, "note")])
            )
            x = left = float(MARGIN + _SECTION_WIDTH)
            rows_left = _MOST_TALLY_ROWS if section in opened else 1
            for number, tally in enumerate(tallies):
                cell, rest = _tally_cell(section, tally), _more_cell(section, tallies[number:])
                reserved = rest.width + 6 if rows_left == 1 and number + 1 < len(tallies) else 0
                is_full = x > left and x + cell.width + reserved > self.width - MARGIN
                if is_full and rows_left > 1:
                    x, y, rows_left = left, y + _TALLY_ROW, rows_left - 1
                elif is_full:
                    cell = rest
                cell.x, cell.y = x, y
                cells.append(cell)
                x += cell.width + 6
                if cell is rest:
                    break
            y += _TALLY_ROW
        return y

    def place_headings(
        self, cells: list[TextCell], y: float, headings: tuple[str, str], is_unfolded: bool = False
    ) -> float:
        hides_comments = len(self.diff.alignment.code_rows) < self.diff.size and not is_unfolded
        for side, x, width in self._columns():
            notes = ["comments hidden"] * hides_comments
            notes += ["functions reordered"] * (side == "before" and self.diff.old.is_reordered)
            aside = f" ({', '.join(notes)})" * bool(notes)
            room = width - self._gutter - width_of(aside, NOTE)
            text = clip_to(clip_middle(headings[side == "after"], 160), NOTE, room) + aside
            runs = [StyledText(self._gutter, 4, text, "note")]
            cells.append(TextCell("heading", x, y, width, _HEADING_HEIGHT, runs, ("ruled",), side))
        return y + _HEADING_HEIGHT

    def place_items(self, cells: list[TextCell], y: float, items: Sequence[Item], whole: Collection[int] = ()) -> float:
        """Place rows and folds. The lines of the ops in `whole` are not shortened."""
        numbers = rows_needed(self.diff, items)
        rows = dict(zip(numbers, self.diff.rows(numbers), strict=True))
        for item in items:
            if isinstance(item, range):
                cells.append(self._fold_cell(item, y, rows.get(item.stop)))
            else:
                cells += self._line_cells(item, rows[item], y, whole)
            y += cells[-1].height
        return y

    def width_for(self, characters: int) -> float:
        """The width at which lines of this length need no wrapping."""
        return (self._gutter + (characters + 1) * CHARACTER + _BETWEEN_COLUMNS) * len(self._columns())

    @property
    def _gutter(self) -> float:
        digits = len(str(max(self.diff.old.starts[-1], self.diff.new.starts[-1], 100)))
        return round(8 + width_of("0" * digits, NUMBER) + 18)

    def _columns(self) -> list[tuple[Literal["before", "after"], float, float]]:
        if self.side != "both":
            return [(self.side, 0, self.width)]
        width = (self.width - _BETWEEN_COLUMNS) // 2
        return [("before", 0, width), ("after", self.width - width, width)]

    def _fold_cell(self, rows: range, y: float, following: Row | None) -> TextCell:
        line = following and (following[1] or following[0])
        label = f"▸ {fold_label(self.diff, rows)}"
        label += f"  ·  {clip(line.function, 80)}" if line and line.function else ""
        runs = [StyledText(self._gutter, 4, clip_to(label, NOTE, self.width - self._gutter), "note")]
        return TextCell("fold", 0, y, self.width, _FOLD_HEIGHT, runs, target=rows)

    def _line_cells(self, number: int, row: Row, y: float, whole: Collection[int]) -> list[TextCell]:
        cells = []
        has_words = any(line.changed_words for line in row if line)
        for side, x, width in self._columns():
            cell = TextCell("line", x, y, width, LINE_HEIGHT, [], ("absent",), side, target=number)
            if line := row[side == "after"]:
                wraps = line.mark in ("erased", "created") or has_words
                self._fill(cell, line, _LINES_OF_SELECTED if line.op in whole else self.most_lines if wraps else 1)
            cells.append(cell)
        height = max(cell.height for cell in cells)
        for cell in cells:
            cell.height = height
        return cells

    def _fill(self, cell: TextCell, line: DiffLine, most_lines: int) -> None:
        left, number = self._gutter, str(line.number)
        wrapped = WrappedLine(line, max(int((cell.width - left - 4) / CHARACTER), 8), most_lines, self.keeps_folders)
        if most_lines != _LINES_OF_SELECTED:
            wrapped.clip_annotation()
        cell.height, cell.op, cell.operator = wrapped.height, line.op, line.operator
        cell.classes = _CLASSES.get(line.mark, ())
        cell.step = self.diff.step_of(line.op, cell.side == "before") if line.op and cell.classes else None
        cell.runs = [StyledText(left - 18 - width_of(number, NUMBER), 0, number, "number"), *wrapped.runs(left)]
        cell.runs += [StyledText(left - 13, 0, _SIGNS[line.mark], "sign")] if line.mark else []
        cell.changed_words = [at for span in wrapped.changed_words for at in wrapped.stretches(span, left)]
        names = {word.start: word for part in wrapped.parts for word in line.names_in(*part)}.values()
        cell.names = [at for word in names for at in wrapped.stretches((word.start, word.stop), left, word.key)]
        if not wrapped.is_whole:
            cell.tooltip = WrappedLine(line, _LONGEST_TIP, 1, self.keeps_folders).text


def _tally_cell(section: str, tally: Tally) -> TextCell:
    name = clip_middle(tally.name, _LONGEST_TALLY)
    style: RunStyle = "more" if tally.after > tally.before else "less" if tally.after < tally.before else "same"
    x = 9 + round(width_of(name, NOTE) * _SLACK) + 5
    runs = [StyledText(9, 1, name, "name"), StyledText(x, 1, tally.figure, style)]
    tip = f"{clip(tally.name, 200)}: of the ops that changed, {tally.before:,} before and {tally.after:,} after"
    width = x + round(width_of(tally.figure, NOTE)) + 9
    return TextCell("tally", 0, 0, width, _TALLY_HEIGHT, runs, target=(section, tally.name), tooltip=tip)


def _more_cell(section: str, rest: Sequence[Tally]) -> TextCell:
    text = f"{len(rest):,} more"
    tip = ", ".join(f"{clip(tally.name, 80)} {tally.figure}" for tally in rest[:20])
    width = round(width_of(text, NOTE)) + 18
    return TextCell(
        "tally", 0, 0, width, _TALLY_HEIGHT, [StyledText(9, 1, text, "note")], target=(section, None), tooltip=tip
    )
