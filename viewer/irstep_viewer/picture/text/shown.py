"""The passes whose texts the window has read: the one that it shows, and a few that a step may lead to."""

from collections.abc import Generator

from irstep.compare.text.diff import TextDiff
from irstep.compare.text.reading import DiffReader, FirstScreen
from irstep.compare.text.touched import edits_between
from irstep.trace import Cursor, PassRecord
from irstep_viewer.picture.recent import Recent
from irstep_viewer.picture.scene import Side
from irstep_viewer.picture.text.folds import Item, folded_items, shown_items
from irstep_viewer.picture.text.passes import headings, span_of

_KEPT_PASSES = 5
_SLICE_SECONDS = 0.002
_FEWEST_FIRST_ROWS = 64
_EDITS_PER_ROW = 40
_ROWS_PER_STEP = 10
MOST_ROWS = 900


def rows_worth_a_trip(edits: int) -> int:
    """How many rows to print beyond those that are needed, if the cursor has to cross so many edits for them."""
    return min(edits // _EDITS_PER_ROW, MOST_ROWS)


class ShownPass:
    """The two texts of a pass, and which of their rows are listed."""

    def __init__(self, diff: TextDiff, record: PassRecord | None, side: Side) -> None:
        self.diff, self.headings = diff, headings(diff.cursor.trace, record)
        self.with_layers = diff.knows_layers
        """Whether the summary has its tallies by layer yet."""
        self.side = side
        self.opened: list[range] = []
        """The rows that were unfolded."""
        self._folded = folded_items(diff)
        self.items: list[Item] = shown_items(diff, side, folded=self._folded)

    def relist(self, side: Side, opened: list[range]) -> None:
        if (side, opened) != (self.side, self.opened):
            self.side, self.opened, self.items = side, opened, shown_items(self.diff, side, opened, self._folded)


class PassCache:
    """The passes of one cursor that were used last."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self._passes: Recent[tuple[int, int], ShownPass] = Recent(_KEPT_PASSES)
        self._begun: dict[tuple[int, int], DiffReader] = {}
        """The pass that is being read ahead, if any."""

    def get(self, record: PassRecord | None, side: Side, screen_size: int, step: int | None = None) -> ShownPass:
        """A pass, or the input, that will be shown from its top or at a step.

        If it has to be read, the cursor may be left at either of its texts.
        """
        span = span_of(self.cursor.trace, record)
        shown = self._passes.pop(span, None)
        if shown is None:
            steps_left = record.steps.stop - step - 1 if record and step else 0
            spare = steps_left and rows_worth_a_trip(edits_between(self.cursor.trace, *span))
            reader = self._reader(span, screen_size, step, min(spare, steps_left * _ROWS_PER_STEP))
            shown = ShownPass(reader.finish(), record, side)
            self._begun = {}
        shown.relist(side, shown.opened)
        return self._passes.keep(span, shown)

    def read_ahead(
        self, record: PassRecord, side: Side, screen_size: int, step: int
    ) -> Generator[bool, None, ShownPass]:
        """Get a pass in slices of time, which leave the cursor where it is. Yields whether the next slice is long."""
        span = span_of(self.cursor.trace, record)
        if span not in self._passes:
            reader = self._reader(span, screen_size, step)
            yield reader.is_far
            while not reader.advance(_SLICE_SECONDS):
                yield reader.is_far
            yield False
        return self.get(record, side, screen_size)

    def _reader(self, span: tuple[int, int], screen_size: int, step: int | None, spare_rows: int = 0) -> DiffReader:
        if span not in self._begun:
            others = [shown.diff for shown in self._passes.values()]
            first = FirstScreen(max(screen_size * 3 // 2, _FEWEST_FIRST_ROWS) + spare_rows, step)
            self._begun = {span: DiffReader(self.cursor, *span, others, first)}
        return self._begun[span]
