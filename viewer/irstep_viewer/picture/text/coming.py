"""Gets the text view ready for the coming steps, between keys."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from irstep.compare.text.diff import TextDiff
from irstep.compare.text.touched import FEW_EDITS, edits_between
from irstep.ir.printer import Piece
from irstep.trace import PassRecord, Trace
from irstep_viewer.picture.text.printing import (
    further_steps,
    index_of_step,
    items_to_show,
    print_screen,
    rows_needed,
    screens_of_steps,
)
from irstep_viewer.picture.text.shown import PassCache, ShownPass
from irstep_viewer.picture.text.strips import Screen, Strip, Strips

_STEPS_TO_PASS = 30
"""How many steps ahead the next pass is read: those of a second in which a key is held."""
_MOST_EDITS = 50_000
"""A pass with more is not read ahead, since that would stall the window for one that the user may never enter."""
_FEWEST_EDITS_ELSEWHERE = 20_000
"""In a pass with fewer, a trip to one of its texts takes less than half of the longest stall."""
_FEWEST_STEPS_LEFT = 10
_STEPS_CHECKED = slice(_FEWEST_STEPS_LEFT, 150, 45)
_STEPS_PRINTED = 300
_MOST_ENTRIES = 2_000


def is_printed_elsewhere(trace: Trace, record: PassRecord) -> bool:
    """Whether a pass is so large that `ComingSteps.print_elsewhere` may pass on its entries."""
    has_many_steps = record.end is not None and len(record.steps) > _FEWEST_STEPS_LEFT
    return has_many_steps and edits_between(trace, *trace.span_of(record)) >= _FEWEST_EDITS_ELSEWHERE


class ComingSteps:
    """The work for the steps after the cursor's, or before it. It is valid until the cursor moves.

    Both iterators yield the strips that those steps would show, and between slices of other work whether the next
    is long.
    """

    def __init__(
        self, passes: PassCache, strips: Strips, shown: ShownPass, screen: Screen, top: int, direction: int
    ) -> None:
        self._passes, self._strips, self._screen, self._direction = passes, strips, screen, direction
        self._trace, self._side, number = passes.cursor.trace, shown.side, passes.cursor.number
        self._places = {passes.cursor.current_pass: (shown, top)}
        """For each pass, the item that would be at the top after the steps that are prepared."""
        outside = further_steps(self._trace, number, direction).stop
        self.next_step = self._prepare(number + direction)
        self.later_steps = chain(
            self._prepare(number + 2 * direction, may_go_far=False),
            self._prepare(outside) if 1 < abs(outside - number) <= _STEPS_TO_PASS else (),
        )
        """The step after the next, and the first of the next pass if that is near."""

    def print_elsewhere(self, printer: Callable[[TextDiff, set[Piece]], None]) -> None:
        """In a very large pass, also pass on the entries that a held key will need in the next few seconds."""
        record = self._passes.cursor.current_pass
        shown, _ = self._places[record]
        if record and record.end and shown.diff.edits >= _FEWEST_EDITS_ELSEWHERE:
            self.next_step = chain(self.next_step, self._pass_on(shown, printer))

    def _pass_on(self, shown: ShownPass, printer: Callable[[TextDiff, set[Piece]], None]) -> Iterator[bool]:
        later = further_steps(self._trace, self._passes.cursor.number, self._direction)
        if len(later) > _FEWEST_STEPS_LEFT and self._unprinted(shown, later[_STEPS_CHECKED]):
            yield False
            printer(shown.diff, self._unprinted(shown, later[:_STEPS_PRINTED]))

    def _unprinted(self, shown: ShownPass, steps: range) -> set[Piece]:
        """The first entries that some steps will show and that are not printed yet."""
        indexes = dict.fromkeys(chain.from_iterable(screens_of_steps(shown, steps, self._screen.most_items)))
        rows = rows_needed(shown.diff, [shown.items[at] for at in indexes if at < len(shown.items)])
        return set(islice(shown.diff.unprinted(rows), _MOST_ENTRIES))

    def _prepare(self, number: int, may_go_far: bool = True) -> Iterator[Strip | bool]:
        trace, strips, screen = self._trace, self._strips, self._screen
        if not 1 <= number <= len(trace.steps):
            return
        record = trace.pass_of(number)
        if record not in self._places:
            if record.end is None or edits_between(trace, *trace.span_of(record)) > _MOST_EDITS:
                return
            self._places[record] = (
                (yield from self._passes.read_ahead(record, self._side, screen.most_items, number)),
                0,
            )
            yield False
        shown, top = self._places[record]
        index, later = index_of_step(shown, number), further_steps(trace, number, self._direction)
        items = items_to_show(shown, screen.most_items, top, index)
        needed = rows_needed(shown.diff, shown.items[items.start : items.stop])
        for is_old in [is_old for is_old in (True, False) if not shown.diff.is_printed(needed, is_old)]:
            is_far = shown.diff.edits_to(is_old) > FEW_EDITS
            if is_far and not may_go_far:
                return
            yield is_far
            print_screen(shown, items, screens_of_steps(shown, later, screen.most_items), [is_old])
            yield False
        if index is None or top <= index < top + screen.most_items:  # the step may be in view as it is
            yield from (False for _ in strips.from_top(shown, screen, top))
        if index is not None:
            top = strips.top_showing(shown, screen, top, index)
        self._places[record] = shown, top
        yield from strips.from_top(shown, screen, top)
