"""The text view of a pass as a picture, for an export."""

from irstep.compare.text.reading import read_diff
from irstep.textutil import counted
from irstep.trace import Cursor
from irstep_viewer.picture.scene import Box, Scene, Side
from irstep_viewer.picture.text.cells import LINE_HEIGHT, StyledText, TextCell
from irstep_viewer.picture.text.folds import shown_items
from irstep_viewer.picture.text.passes import headings, side_at, span_of
from irstep_viewer.picture.text.printing import rows_needed
from irstep_viewer.picture.text.table import MARGIN, Table

_FEWEST_CHARACTERS = 48


def text_scene(cursor: Cursor, side: Side = "both", most_rows: int | None = None, most_characters: int = 90) -> Scene:
    """The summary and the two texts of the cursor's pass, as wide as their changed lines need."""
    diff, side = read_diff(cursor, *span_of(cursor.trace, cursor.current_pass)), side_at(cursor, side)
    items = shown_items(diff, side)
    shown = items[:most_rows]
    lines = [line for row in diff.rows(rows_needed(diff, shown)) for line in row if line]
    longest = max((len(line.text) for line in [line for line in lines if line.mark] or lines), default=0)
    width = Table(diff, 0, side).width_for(min(max(longest, _FEWEST_CHARACTERS), most_characters))
    table = Table(diff, round(width), side, most_lines=4, keeps_folders=False)
    cells: list[TextCell] = []
    y = table.place_summary(cells, 6, diff.summary())
    y = table.place_headings(cells, y, headings(cursor.trace, cursor.current_pass))
    y = table.place_items(cells, y + 2, shown)
    if left_out := len(items) - len(shown):
        words = f"… and {counted(left_out, 'more row')}, which irstep export --pass shows"
        cells.append(TextCell("heading", 0, y + 4, table.width, LINE_HEIGHT, [StyledText(MARGIN, 0, words, "note")]))
        y += LINE_HEIGHT + 4
    return Scene(cells=cells, box=Box(0, 0, table.width, y + 6))
