"""Puts the lines of two listings of one module into rows. An op has one id in both, so its lines face each other."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import compress, pairwise
from operator import itemgetter, or_

from irstep.compare.order import longest_increasing
from irstep.compare.text.listing import Listing
from irstep.compare.text.words import alias_length, annotations_in
from irstep.ir.printer import Piece

NO_LINE = -1
_CONTEXT = 2
_FEW_LINES = 24


class LineAlignment:
    """Rows of an old line and a new one. Lines count from 0."""

    def __init__(
        self,
        old: Listing,
        new: Listing,
        changed: Collection[Piece],
        headers: Mapping[Piece, tuple[list[str], list[str]]],
    ) -> None:
        """`changed` holds the entries that may differ. `headers` has the lines of those that are aligned by text."""
        self.old_lines: list[int] = []
        self.new_lines: list[int] = []
        self.changes: list[range] = []
        """The stretches of rows that show a change, in order."""
        self.reordered: list[int] = []
        """The rows of new lines that have only moved within the text."""
        self.minor: list[int] = []
        """The rows outside all ops that differ, but define no alias or are too many to show."""
        self._runs: tuple[list[tuple[int, int]], list[tuple[int, int]]] = [], []
        """For the new text and the old, the first line and row of each run of lines in consecutive rows."""
        self._old, self._new, self._changed = old, new, changed
        common = [entry for entry in new.entries if entry in old.index]
        self.in_place = longest_increasing(common, old.index)
        """The entries whose old and new lines share rows."""
        old_index, old_starts, new_starts, in_place = old.index, old.starts, new.starts, self.in_place
        old_done = new_done = old_next = new_next = 0  # entries from `done` up to `next` are equal, and not yet added
        for at, entry in enumerate(new.entries):
            if entry not in in_place:
                continue
            was = old_index[entry]
            is_alike = old_starts[was + 1] - old_starts[was] == new_starts[at + 1] - new_starts[at]
            is_alike = is_alike and entry not in changed and entry not in headers
            if not is_alike or was != old_next or at != new_next:
                self._add_equal(old_done, old_next, new_done, new_next)
                self._add_gap(range(old_next, was), range(new_next, at))
                old_done, new_done = was + (not is_alike), at + (not is_alike)
                if entry in headers:
                    self._add_header(old_starts[was], new_starts[at], *headers[entry], entry in changed)
                elif not is_alike:
                    lines = range(old_starts[was], old_starts[was + 1]), range(new_starts[at], new_starts[at + 1])
                    self._add(*lines, entry in changed)
            old_next, new_next = was + 1, at + 1
        self._add_equal(old_done, old_next, new_done, new_next)
        self._add_gap(range(old_next, len(old.entries)), range(new_next, len(new.entries)))

    @cached_property
    def code_rows(self) -> Sequence[int]:
        """The rows that hold more than comments on an op."""
        rows = range(len(self.old_lines))
        if not (self._old.is_code or self._new.is_code):
            return rows
        # NO_LINE looks up the last flag.
        old, new = ((side.is_code or b"\1" * side.starts[-1]) + b"\0" for side in (self._old, self._new))
        sides = (
            bytes(map(flags.__getitem__, lines)) for flags, lines in ((old, self.old_lines), (new, self.new_lines))
        )
        return list(compress(rows, map(or_, *sides)))

    @cached_property
    def changes_with_context(self) -> list[range]:
        """The indexes in `code_rows` of each change, or else of each reordered row, with a few on either side."""
        return list(map(self._with_context, self.changes or [range(row, row + 1) for row in self.reordered]))

    def _with_context(self, rows: range) -> range:
        start, stop = bisect_left(self.code_rows, rows.start), bisect_left(self.code_rows, rows.stop)
        return range(max(start - _CONTEXT, 0), min(stop + _CONTEXT, len(self.code_rows)))

    def row_of(self, line: int, is_old: bool) -> int:
        runs = self._runs[is_old]
        first, row = runs[bisect_right(runs, line, key=itemgetter(0)) - 1]
        return row + line - first

    def _add(self, old: Sequence[int], new: Sequence[int], is_change: bool = False) -> range:
        rows = range(len(self.old_lines), len(self.old_lines) + max(len(old), len(new)))
        if new:
            self._runs[False].append((new[0], rows.start))
        if old:
            self._runs[True].append((old[0], rows.start))
        self.old_lines += old
        self.new_lines += new
        if len(old) != len(new):
            (self.old_lines if len(old) < len(new) else self.new_lines).extend([NO_LINE] * abs(len(old) - len(new)))
        if is_change and rows:
            joins = self.changes and self.changes[-1].stop == rows.start
            self.changes.append(range(self.changes.pop().start, rows.stop) if joins else rows)
        return rows

    def _add_equal(self, old_start: int, old_stop: int, new_start: int, new_stop: int) -> None:
        if old_start < old_stop:
            old, new = self._old.starts, self._new.starts
            self._add(range(old[old_start], old[old_stop]), range(new[new_start], new[new_stop]))

    def _add_gap(self, old: range, new: range) -> None:
        """Add the entries between two that are in place. What went faces what came."""
        if not (old or new):
            return
        went, came = self._stretches(self._old, old, self._new), self._stretches(self._new, new, self._old)
        while went or came:
            if went and not went[-1][1]:
                self._add(went.pop()[0], ())
            elif came and not came[-1][1]:
                self.reordered += self._add((), came.pop()[0])
            else:
                self._add(went.pop()[0] if went else (), came.pop()[0] if came else (), is_change=True)

    def _stretches(self, listing: Listing, indexes: range, other: Listing) -> list[tuple[range, bool]]:
        """The lines of some entries, last first, split where changes give way to entries that have only moved.

        Where ops have lines of comments, each is a stretch, so that ops face ops.
        """
        changed, others, starts = self._changed, other.index, listing.starts
        flags = [entry not in others or entry in changed for entry in listing.entries[indexes.start : indexes.stop]]
        inner = (at for at in range(1, len(flags)) if flags[at] != flags[at - 1] or listing.is_code)
        cuts = [0, *inner, len(flags)] if flags else []
        first = indexes.start
        return [(range(starts[first + low], starts[first + high]), flags[low]) for low, high in pairwise(cuts)][::-1]

    def _add_header(self, old_start: int, new_start: int, old: list[str], new: list[str], is_changed: bool) -> None:
        gaps = _differing_stretches(*([line[alias_length(line) :] for line in lines] for lines in (old, new)))
        are_few = sum(max(len(went), len(came)) for went, came in gaps) <= _FEW_LINES
        old_done, new_done = old_start, new_start
        for went, came in [*gaps, (range(len(old), len(old)), range(len(new), len(new)))]:
            self._add(range(old_done, old_start + went.start), range(new_done, new_start + came.start))
            lines = old[went.start : went.stop] + new[came.start : came.stop]
            is_shown = is_changed or (are_few and all(map(_is_definition, lines)))
            old_done, new_done = old_start + went.stop, new_start + came.stop
            rows = self._add(range(old_start + went.start, old_done), range(new_start + came.start, new_done), is_shown)
            self.minor += () if is_shown else rows


def _is_definition(line: str) -> bool:
    """Whether a line outside all ops defines an alias, other than of a location."""
    return bool(alias_length(line)) and not annotations_in(line)


def _differing_stretches(old: list[str], new: list[str]) -> list[tuple[range, range]]:
    """The stretches in which two texts differ. Lines that each has once are aligned first, which takes n log n."""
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
