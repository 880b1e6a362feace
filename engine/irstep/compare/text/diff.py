"""The text of the IR at two places of a trace, such as before and after a pass, side by side."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from typing import Literal, NamedTuple, TypeAlias

from irstep.compare.summary import ChangeSummary, tallies, type_tallies
from irstep.compare.text.alignment import NO_LINE, LineAlignment
from irstep.compare.text.listing import Listing, PrintedEntry, owner
from irstep.compare.text.tallies import SideCounts, tally_layers
from irstep.compare.text.touched import Touched, edits_between
from irstep.compare.text.words import LineWords, Span, Word, alias_length, annotations_in, differing, names_in
from irstep.ir import Operation
from irstep.ir.printer import Piece
from irstep.trace import Cursor

Mark: TypeAlias = Literal["", "erased", "created", "changed", "moved", "reordered"]
"""A line that is `reordered` has moved within the text, which changes nothing."""

_MOST_LOOKED_UP = 200


class DiffLine(NamedTuple):
    """One line of one of the two texts."""

    number: int
    """Counted from 1."""
    text: str
    mark: Mark
    op: int | None
    """The id of its op; None before and after all ops."""
    operator: str
    function: str
    changed_words: Sequence[Span]
    names: Mapping[str, int]
    """The ids of what its words may name, which are the same in both texts; see `PrintedEntry.names`."""
    annotations: Sequence[Span]

    def names_in(self, start: int, stop: int) -> list[Word]:
        """The words in a part of the line that name a value or a block."""
        return names_in(self.text, self.names, start, stop)


Row: TypeAlias = tuple[DiffLine | None, DiffLine | None]
_CompareLines: TypeAlias = Callable[[Piece, int, int], tuple[list[Span], list[Span]]]


class TextDiff:
    """The rows of two texts, which `compare.text.reading` makes. Only the rows that are asked for are printed.

    It moves the cursor to both places when it has to print, and back again.
    """

    def __init__(
        self,
        cursor: Cursor,
        span: tuple[int, int],
        listings: Mapping[int, Listing],
        alignment: LineAlignment,
        touched: Touched,
        counts: tuple[SideCounts, SideCounts],
    ) -> None:
        """`span` holds the texts' offsets in the journal, and `listings` has them by offset, in their own order."""
        self.cursor, self.span, self.listings, self.alignment = cursor, span, listings, alignment
        self.old, self.new, self.size = alignment.old, alignment.new, alignment.size
        self._touched, self._counts = touched, counts
        self._has_layers = any(side.has_layers for side in counts)
        self._rows: dict[int, Row] = {}
        self._rows_of_steps: dict[int, int | None] = {}

    @property
    def knows_layers(self) -> bool:
        """Whether the ops have been counted by layer. If they are very many, that waits for `summary`."""
        return not self._has_layers or all(side.knows_layers for side in self._counts)

    @cached_property
    def edits(self) -> int:
        """How many edits lie between the two texts."""
        return edits_between(self.cursor.trace, *self.span)

    def summary(self, with_layers: bool = True) -> ChangeSummary:
        """The change in figures."""
        old, new = self._counts
        layers = tally_layers(old, new) if with_layers and self._has_layers else []
        return ChangeSummary(tallies(old.operators, new.operators), type_tallies(old.types, new.types), layers)

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        """Some rows, counted from 0. Ask for many at once, since each call may have to cross the steps twice."""
        missing = [number for number in numbers if number not in self._rows]
        self.print_rows(missing)
        self._rows.update((number, self._row(number)) for number in missing)
        return [self._rows[number] for number in numbers]

    def print_rows(self, numbers: Iterable[int], is_old: bool | None = None) -> None:
        """Print some rows of both texts, or of one, so that asking for them later does not move the cursor."""
        entries = self._entries(numbers)
        for side in (True, False) if is_old is None else (is_old,):
            if unprinted := self._unprinted(entries, side):
                with self.cursor.at(self.span[not side]):
                    for entry in unprinted:
                        (self.old if side else self.new).print(entry)

    def is_printed(self, numbers: Iterable[int], is_old: bool) -> bool:
        return not self._unprinted(self._entries(numbers), is_old)

    def unprinted(self, numbers: Iterable[int]) -> Iterator[Piece]:
        """The entries that either text has yet to print, row by row."""
        for number in numbers:
            for side, line in zip((self.old, self.new), self.alignment.lines_in(number), strict=True):
                if line != NO_LINE and (entry := side.entry_at(line)[0]) not in side.printed:
                    yield entry

    def edits_to(self, is_old: bool) -> int:
        """How many edits lie between the cursor and one of the two texts."""
        return edits_between(self.cursor.trace, self.cursor.offset, self.span[not is_old])

    def rows_of(self, op: Operation) -> list[int]:
        """The first row of an op in the new text, and then in the old one, as far as it is in them."""
        sides = (self.new.lines_of(op), False), (self.old.lines_of(op), True)
        return list(dict.fromkeys(self.alignment.row_of(lines[0], is_old) for lines, is_old in sides if lines))

    def first_row_of_step(self, number: int) -> int | None:
        """The first row of a step's ops, as far as `leading_ops` has them."""
        if number not in self._rows_of_steps:
            rows = chain.from_iterable(map(self.rows_of, leading_ops(self.cursor, number)))
            self._rows_of_steps[number] = min(rows, default=None)
        return self._rows_of_steps[number]

    def step_of(self, op: int, is_old: bool) -> int | None:
        """The step that a line leads to.

        For an old line it is the last that touched the op, and for a new line the first.
        """
        inner = self.cursor.module.op(op)
        steps = self._touched.last_steps if is_old else self._touched.first_steps
        is_in_both = self.old.lines_of(inner) and self.new.lines_of(inner)
        around = () if is_in_both else inner.ancestors()  # an op may come or go with the op that holds it
        return next((steps[outer.id] for outer in (inner, *around) if outer.id in steps), None)

    def touched_by_tally(self, section: str, name: str) -> list[Operation]:
        """The ops that a tally of the summary counts."""
        return list(dict.fromkeys(op for side in self._counts for op in side.ops_in_tally(section, name)))

    def _entries(self, rows: Iterable[int]) -> set[Piece]:
        lines = (zip((self.old, self.new), self.alignment.lines_in(row), strict=True) for row in rows)
        return {side.entry_at(line)[0] for pair in lines for side, line in pair if line != NO_LINE}

    def _unprinted(self, entries: Iterable[Piece], is_old: bool) -> list[Piece]:
        listing = self.old if is_old else self.new
        return [entry for entry in entries if entry in listing.index and entry not in listing.printed]

    def _row(self, number: int) -> Row:
        old, new = self.alignment.lines_in(number)
        compare = cache(self._changed_words)  # both lines need the answer, and a line may have thousands of words
        return self._line(compare, self.old, old, self.new, new), self._line(compare, self.new, new, self.old, old)

    def _line(
        self, compare: _CompareLines, listing: Listing, line: int, other: Listing, facing: int
    ) -> DiffLine | None:
        if line == NO_LINE:
            return None
        entry, within = listing.entry_at(line)
        printed, op, alignment = listing.printed[entry], owner(entry), self.alignment
        text = printed.lines[within]
        annotations = annotations_in(text)
        mark: Mark = "erased" if listing is self.old else "created"
        spans: list[Span] = []
        if entry in other.index:
            is_in_place = entry in alignment.in_place
            partner = within if not is_in_place else NO_LINE if facing == NO_LINE else other.entry_at(facing)[1]
            is_compared = entry in alignment.candidates or entry in alignment.headers
            has_partner = 0 <= partner < len(other.printed[entry].lines)
            their_spans: list[Span] = []
            if is_compared and has_partner and listing is self.old:
                spans, their_spans = compare(entry, within, partner)
            elif is_compared and has_partner:
                their_spans, spans = compare(entry, partner, within)
            if not is_in_place:
                mark = "moved" if is_compared else "reordered"
            elif has_partner or not is_compared or (op and not LineWords(text, {}, annotations, False).keys):
                is_touched = op is not None and not within and self._is_touched(entry)
                mark = "changed" if spans or their_spans or is_touched else ""
        number, id = listing.number_of(line), op.id if op else None
        return DiffLine(number, text, mark, id, printed.operator, printed.function, spans, printed.names, annotations)

    def _is_touched(self, entry: Piece) -> bool:
        return any(part.id in self._touched.last_steps for part in self.old.parts_of(entry) + self.new.parts_of(entry))

    def _changed_words(self, entry: Piece, old_line: int, new_line: int) -> tuple[list[Span], list[Span]]:
        """The spans that differ between an old line of an entry and a new one."""
        was, now = self.old.printed[entry], self.new.printed[entry]
        only_names = was.structure is not None and was.structure == now.structure
        return differing(_words(was, old_line, only_names), _words(now, new_line, only_names))


def leading_ops(cursor: Cursor, number: int) -> list[Operation]:
    """The ops that a step touches; of a large step, only the first few hundred."""
    return list(map(cursor.module.op, islice(chain(*cursor.trace.change(number)), _MOST_LOOKED_UP)))


def _words(printed: PrintedEntry, within: int, only_names: bool) -> LineWords:
    """The words by which a line is compared. Comments and locations of an op do not count, nor the name of an alias."""
    line = printed.lines[within]
    skipped = annotations_in(line) if printed.operator else [(0, alias_length(line))]
    return LineWords(line, printed.names, skipped, only_names)
