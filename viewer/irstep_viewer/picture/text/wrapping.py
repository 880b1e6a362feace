"""Fits a line of the IR into a column. Where it must leave something out, it keeps the changed words."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

from irstep.compare.text.diff import DiffLine
from irstep.compare.text.words import Span
from irstep_viewer.picture.metrics import width_of
from irstep_viewer.picture.shapes import CODE
from irstep_viewer.picture.text.cells import LINE_HEIGHT, CellSpan, RunStyle, StyledText

CHARACTER = width_of("0", CODE)

_HANGING = 4
_AROUND_CHANGE = 18
_INK = re.compile(r"\S+(?: \S+)*")
"""Text without runs of blanks, which SVG would collapse."""
_FOLDERS = re.compile(r"""(?<![^\s"'(=])(?:[A-Za-z]:\\+|/)(?:[\w.~][^"'():*/\\]*[/\\]+)+(?=[^"'():/\\]*\w)""")


def without_source_folders(text: str) -> str:
    """A line of the IR in which absolute paths are cut to their file names."""
    return _FOLDERS.sub("…/", text)


class WrappedLine:
    """A line broken into at most `most_lines` of `columns` characters."""

    def __init__(self, line: DiffLine, columns: int, most_lines: int, keeps_folders: bool = True) -> None:
        self._line, self._columns = line, columns
        text = line.text.rstrip()
        self._indent = min(len(text) - len(text.lstrip()), columns // 2)
        self._hanging = min(self._indent + _HANGING, columns // 2)
        self._parts = [(len(text) - len(text.lstrip()), len(text))]
        """The spans of the line that are shown, with an ellipsis between each two."""
        for folders in () if keeps_folders else _FOLDERS.finditer(text):
            self._leave_out(folders.start(), folders.end() - 1)
        self.is_whole = self._break(columns, most_lines)
        if not self.is_whole and line.changed_words:
            self._keep_changes(columns, most_lines)

    def clip_annotation(self) -> None:
        """Give no further line to a comment or location at the end."""
        last = self._line.annotations[-1] if self._line.annotations else None
        if last and last[1] >= len(self._line.text.rstrip()) and (shown := self._shown([last])):
            needed = max(sum(start < shown[0][0] for start, _ in self._breaks), 1)
            if needed < len(self._breaks):
                self.is_whole = self._break(self._columns, needed) and self.is_whole

    @property
    def height(self) -> float:
        return max(len(self._breaks), 1) * LINE_HEIGHT

    @property
    def parts(self) -> list[Span]:
        """The spans of the line that are drawn."""
        parts, left = [], len(self.text)
        for low, high in self._parts:
            parts.append((low, min(high, low + left)))
            if (left := left - (high - low + 1)) < 0:
                break
        return parts

    @property
    def changed_words(self) -> Sequence[Span]:
        """The changed words of the line, up to the last that is drawn."""
        words = self._line.changed_words
        return words and words[: bisect_left(words, (self.parts[-1][1], 0))]

    def runs(self, left: float) -> Iterator[StyledText]:
        styles: list[tuple[Sequence[Span], RunStyle]] = [
            (self._shown(self.changed_words), "changed"),
            (self._shown(self._line.annotations), "annotation"),
        ]
        bounds = sorted({bound for spans, _ in styles for span in spans for bound in span})
        for number, (start, stop) in enumerate(self._breaks):
            for low, high in pairwise([start, *(bound for bound in bounds if start < bound < stop), stop]):
                style: RunStyle = next((its for spans, its in styles if any(a <= low < b for a, b in spans)), "code")
                for ink in _INK.finditer(self.text, low, high):
                    yield StyledText(left + self._x(number, ink.start()), number * LINE_HEIGHT, ink[0], style)

    def stretches(self, span: Span, left: float, id: int = -1) -> Iterator[CellSpan]:
        """Where a span of the line is drawn."""
        for start, stop in self._shown([span]):
            for number, (low, high) in enumerate(self._breaks):
                if start < high and low < stop:
                    x = self._x(number, max(start, low))
                    yield CellSpan(left + x, number * LINE_HEIGHT, self._x(number, min(stop, high)) - x, id)

    def _x(self, number: int, offset: int) -> float:
        before = self.text[self._breaks[number][0] : offset]
        width = len(before) * CHARACTER if before.isascii() else width_of(before, CODE)
        return (self._hanging if number else self._indent) * CHARACTER + width

    def _shown(self, spans: Sequence[Span]) -> list[Span]:
        """Spans of the line as spans of the text that is shown."""
        shown, at = [], 0
        for low, high in self._parts if spans else ():
            if at > len(self.text):
                break
            shown += [(at + max(a, low) - low, at + min(b, high) - low) for a, b in spans if a < high and b > low]
            at += high - low + 1
        return shown

    def _leave_out(self, start: int, stop: int) -> None:
        for index, (low, high) in enumerate(self._parts):
            if low <= start < min(stop, high) - 1:
                self._parts[index : index + 1] = [(low, start), (min(stop, high), high)]
                return

    def _keep_changes(self, columns: int, most_lines: int) -> None:
        """Leave out unchanged stretches, the longest first, until the last changed word fits."""
        words, (first, _) = self._line.changed_words[: columns * most_lines], self._parts[0]
        ends = [first + 2 * _AROUND_CHANGE, *(stop + _AROUND_CHANGE // 2 for _, stop in words)]
        gaps = [(end, start - _AROUND_CHANGE) for end, (start, _) in zip(ends, words, strict=False)]
        for start, stop in sorted(gaps, key=lambda gap: gap[0] - gap[1]):
            last = self._shown(words[-1:])
            if stop - start < _AROUND_CHANGE // 2 or (last and last[-1][1] < self._breaks[-1][1]):
                return
            self._leave_out(start, stop)
            self._break(columns, most_lines)

    def _break(self, columns: int, most_lines: int) -> bool:
        """Break the shown text into lines, after a blank where there is one. Returns whether all of it fits."""
        text = "…".join(self._line.text[start:stop] for start, stop in self._parts)
        self._breaks: list[Span] = []
        start = 0
        while start < len(text) and len(self._breaks) < most_lines:
            room = columns - (self._hanging if self._breaks else self._indent)
            stop = min(start + room, len(text))
            while not text[start:stop].isascii() and width_of(text[start:stop], CODE) > (room + 0.5) * CHARACTER:
                stop -= 1
            if stop < len(text) and len(self._breaks) + 1 < most_lines:
                stop = text.rfind(" ", start + room // 2, stop) + 1 or stop
            self._breaks.append((start, stop))
            start = stop
        fits = start >= len(text)
        self.text = text if fits else text[: start - 1] + "…"
        if not self.text.isprintable():
            self.text = "".join(character if character.isprintable() else "\ufffd" for character in self.text)
        return fits
