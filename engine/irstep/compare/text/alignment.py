"""Puts the lines of two listings of one module into rows. An op has one id in both, so its lines face each other."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import accumulate, compress, count, groupby, pairwise
from operator import itemgetter, sub

from irstep.compare.order import longest_increasing
from irstep.compare.text.listing import COMMENT_LINE, Listing
from irstep.compare.text.words import alias_length, annotations_in
from irstep.ir.printer import Piece
from irstep.textutil import shared_length

NO_LINE = -1
_ABSENT = b"\0"
_CONTEXT = 2
_FEW_LINES = 24
_RUNS_AT_ONCE = 500


class LineAlignment:
    """Rows of an old line and a new one. Lines count from 0.

    The rows are kept in runs, in each of which consecutive old lines face consecutive new ones. So their size follows
    the number of changes, apart from a byte for each row.
    """

    def __init__(
        self,
        old: Listing,
        new: Listing,
        candidates: Set[Piece],
        headers: Mapping[Piece, tuple[list[str], list[str]]],
    ) -> None:
        """`candidates` holds the entries that may differ. `headers` has the lines of those that are aligned by text."""
        self.old, self.new, self.candidates, self.headers = old, new, candidates, headers
        self.size = 0
        self.changes: list[range] = []
        """The stretches of rows that show a change, in order."""
        self.reordered: list[int] = []
        """The rows of new lines that have only moved within the text."""
        self.minor: list[int] = []
        """The rows outside all ops that differ, but define no alias or are too many to show."""
        self._first_rows = [0]
        self._old_sizes: list[int] = []
        self._new_sizes: list[int] = []

    def align(self) -> Iterator[None]:
        """Make the rows. It yields every few milliseconds, and the rest of the class needs it to have ended."""
        common = list(filter(self.old.index.__contains__, self.new.entries))
        self.in_place = longest_increasing(common, self.old.index)
        """The entries whose old and new lines share rows."""
        self._have_moved = len(self.in_place) < len(common)
        yield
        yield from self._add_runs()
        self._first_lines = [list(accumulate(sizes, initial=0)) for sizes in (self._new_sizes, self._old_sizes)]
        yield
        self.old_kinds, self.new_kinds = self._kinds_by_row(is_old=True), self._kinds_by_row(is_old=False)
        """For each row, the kind of its line in that text, or 0 if it has none."""
        yield
        self.code_rows = self._code_rows()
        """The rows that hold more than comments on an op."""

    def changes_with_context(self) -> list[range]:
        """The stretches of `code_rows`, as indexes, with the changes or else the reordered rows, and a few beside."""
        code, found = self.code_rows, list[range]()
        stop = 0
        for rows in self.changes or [range(row, row + 1) for row in self.reordered]:
            start = bisect_left(code, rows.start, stop)
            stop = bisect_left(code, rows.stop, start, min(start + len(rows), len(code)))
            joins = found and found[-1].stop >= start - _CONTEXT
            found.append(range(found.pop().start if joins else max(start - _CONTEXT, 0), stop + _CONTEXT))
        return found

    def lines_in(self, row: int) -> tuple[int, int]:
        """The old line of a row and its new one, either of which may be `NO_LINE`."""
        run = bisect_right(self._first_rows, row) - 1
        within, (new, old) = row - self._first_rows[run], self._first_lines
        return (
            old[run] + within if within < self._old_sizes[run] else NO_LINE,
            new[run] + within if within < self._new_sizes[run] else NO_LINE,
        )

    def row_of(self, line: int, is_old: bool) -> int:
        first_lines = self._first_lines[is_old]
        run = bisect_right(first_lines, line) - 1
        return self._first_rows[run] + line - first_lines[run]

    def _add_runs(self) -> Iterator[None]:
        old, new, candidates, headers = self.old, self.new, self.candidates, self.headers
        old_index, old_kinds, new_kinds, starts = old.index, old.kinds, new.kinds, new.starts
        # The new entries from `done` up to `new_next` have as many lines as before, and are not yet added.
        done = old_next = new_next = 0
        is_change, pause_at = False, _RUNS_AT_ONCE
        for at, entry in compress(enumerate(new.entries), map(self.in_place.__contains__, new.entries)):
            was = old_index[entry]
            is_alike = len(old_kinds[was]) == len(new_kinds[at]) and entry not in headers
            if not is_alike or was != old_next or at != new_next or (entry in candidates) != is_change:
                self._add(lines := starts[new_next] - starts[done], lines, is_change)
                if was != old_next or at != new_next:
                    self._add_gap(range(old_next, was), range(new_next, at))
                done, is_change = at + (not is_alike), entry in candidates
                if entry in headers:
                    self._add_header(*headers[entry], is_change)
                elif not is_alike:
                    self._add(len(old_kinds[was]), len(new_kinds[at]), is_change)
                if len(self._first_rows) > pause_at or entry in headers:
                    pause_at = len(self._first_rows) + _RUNS_AT_ONCE
                    yield
            old_next, new_next = was + 1, at + 1
        self._add(lines := starts[new_next] - starts[done], lines, is_change)
        self._add_gap(range(old_next, len(old.entries)), range(new_next, len(new.entries)))

    def _add(self, old: int, new: int, is_change: bool = False) -> range:
        """Add a run with the next so many lines of each text, and return its rows."""
        rows = range(self.size, self.size + (old if old > new else new))
        if rows:
            self.size = rows.stop
            self._first_rows.append(rows.stop)
            self._old_sizes.append(old)
            self._new_sizes.append(new)
            if is_change:
                joins = self.changes and self.changes[-1].stop == rows.start
                self.changes.append(range(self.changes.pop().start, rows.stop) if joins else rows)
        return rows

    def _add_gap(self, old: range, new: range) -> None:
        """Add the entries between two that are in place. What went faces what came."""
        went = self._stretches(self.old, old, self.new) if old else []
        came = self._stretches(self.new, new, self.old) if new else []
        while went or came:
            if went and not went[-1][1]:
                self._add(went.pop()[0], 0)
            elif came and not came[-1][1]:
                self.reordered += self._add(0, came.pop()[0])
            else:
                self._add(went.pop()[0] if went else 0, came.pop()[0] if came else 0, is_change=True)

    def _stretches(self, listing: Listing, indexes: range, other: Listing) -> list[tuple[int, bool]]:
        """The line counts of some entries, last first, split where changes give way to entries that have only moved.

        Where ops have lines of comments, each is a stretch, so that ops face ops.
        """
        if not (self._have_moved or listing.has_comments):
            return [(listing.starts[indexes.stop] - listing.starts[indexes.start], True)]
        candidates, others, part = self.candidates, other.index, slice(indexes.start, indexes.stop)
        flags = [entry in candidates or entry not in others for entry in listing.entries[part]]
        stretches = zip(map(len, listing.kinds[part]), flags, strict=True)
        if listing.has_comments or len(flags) == 1:
            return list(stretches)[::-1]
        return [(sum(lines for lines, _ in same), flag) for flag, same in groupby(stretches, itemgetter(1))][::-1]

    def _kinds_by_row(self, is_old: bool) -> bytes:
        kinds, lines = (self.old if is_old else self.new).line_kinds, self._first_lines[is_old]
        lacking = map(sub, self._new_sizes, self._old_sizes) if is_old else map(sub, self._old_sizes, self._new_sizes)
        parts, done = list[bytes](), 0
        for end, rows in zip(lines[1:], lacking, strict=True):
            if rows > 0:
                parts += kinds[done:end], _ABSENT * rows
                done = end
        return b"".join([*parts, kinds[done:]])

    def _code_rows(self) -> Sequence[int]:
        if not (self.old.has_comments or self.new.has_comments):
            return range(self.size)
        old, new = (int.from_bytes(kinds.replace(COMMENT_LINE, _ABSENT)) for kinds in (self.old_kinds, self.new_kinds))
        return list(compress(count(), (old | new).to_bytes(self.size)))

    def _add_header(self, old: list[str], new: list[str], is_changed: bool) -> None:
        gaps = _differing_stretches(old, new)
        are_few = sum(max(len(went), len(came)) for went, came in gaps) <= _FEW_LINES
        old_done = new_done = 0
        for went, came in [*gaps, (range(len(old), len(old)), range(len(new), len(new)))]:
            self._add(went.start - old_done, came.start - new_done)
            lines = old[went.start : went.stop] + new[came.start : came.stop]
            is_shown = is_changed or (are_few and all(map(_is_definition, lines)))
            old_done, new_done = went.stop, came.stop
            rows = self._add(len(went), len(came), is_shown)
            self.minor += () if is_shown else rows


def _is_definition(line: str) -> bool:
    """Whether a line outside all ops defines an alias, other than of a location."""
    return bool(alias_length(line)) and not annotations_in(line)


def _differing_stretches(old: list[str], new: list[str]) -> list[tuple[range, range]]:
    """The stretches in which two texts differ, apart from the names of aliases.

    Lines that each has once are aligned first, which takes n log n. A long end that they share is skipped.
    """
    tail = max(shared_length(old[::-1], new[::-1]) - _FEW_LINES, 0)  # its first lines may be anchors
    old, new = ([line[alias_length(line) :] for line in lines[: len(lines) - tail]] for lines in (old, new))
    old_counts, new_counts = Counter(old), Counter(new)
    old_at, new_at = ({line: at for at, line in enumerate(lines)} for lines in (old, new))
    unique = [line for line in new if old_counts[line] == new_counts[line] == 1]
    anchors = sorted((old_at[line], new_at[line]) for line in longest_increasing(unique, old_at))
    gaps = []
    for (old_low, new_low), (old_high, new_high) in pairwise([(-1, -1), *anchors, (len(old), len(new))]):
        went, came = range(old_low + 1, old_high), range(new_low + 1, new_high)
        while went and came and old[went[0]] == new[came[0]]:
            went, came = went[1:], came[1:]
        while went and came and old[went[-1]] == new[came[-1]]:
            went, came = went[:-1], came[:-1]
        if went or came:
            gaps.append((went, came))
    return gaps
