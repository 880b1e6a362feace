"""Finds the IRs in a text that holds other things too. Each format says which parts are its own."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irstep.ir import Format
from irstep.textutil import end_of_line

_FENCE = r"(?m)^[ \t]*(`{3,}|~{3,})[ \t]*[\w.+-]*[ \t]*\n"
_SEARCHED_FOR_FENCES = 2**16
_CARET_LINE = r"\n[ \t~]*+\^[ \t~]*+(?=\n|\Z)"
_DIFF = r"(?:(?:[ +\-\\]|@@ |diff |index )[^\n]*+(?:\n|\Z)|\n)++\Z"
_DIFF_HEADER = r"(?:diff |index |--- |\+\+\+ |\\ )"
_FIRST_WINDOW = 2**12
_WINDOW_GROWTH = 8


class Passage(NamedTuple):
    """A part of a file's text."""

    text: str
    first_line: int = 1


class FoundIR(NamedTuple):
    """Where in a text an IR of some format lies."""

    start: int
    stop: int
    format: Format


def code_blocks(text: str) -> list[Passage]:
    """The fenced code blocks of a Markdown text. The last may lack its closing fence."""
    head = text[:_SEARCHED_FOR_FENCES]
    if "```" not in head and "~~~" not in head:
        return []
    blocks, fence = [], re.compile(_FENCE)
    position, line = 0, 1
    while opening := fence.search(text, position):
        closing = re.compile(rf"(?m)(?<![`~]){opening[1]}{opening[1][0]}*+[ \t]*+$").search(text, opening.end())
        stop, after = closing.span() if closing else (len(text), len(text))
        first_line = line + text.count("\n", position, opening.end())
        blocks.append(Passage(text[opening.end() : stop].rstrip(" \t"), first_line))
        position, line = after, first_line + text.count("\n", opening.end(), after)
    return blocks


def sides_of_diff(passage: Passage) -> list[Passage]:
    """The text before and after a unified diff, with every line at its number. Empty for any other text."""
    text = passage.text
    if not (re.match(_DIFF, text) and len({*re.findall(r"(?m)^(?:[+-](?![+-])| )", text)}) > 1):
        return []
    # A hunk's header separates lines that are not next to each other.
    text = re.sub(rf"(?m)^(?:{_DIFF_HEADER}.*|(@@ .*))", lambda line: " ..." if line[1] else "", text)
    return [passage._replace(text=re.sub(rf"(?m)^(?:\{other}.*|.)", "", text)) for other in "+-"]


def find_irs(text: str, formats: Sequence[Format]) -> list[FoundIR]:
    """Every IR in the text, in order.

    The source line that an error message shows above a caret is only a line of an IR. It counts if there is no other.
    """
    hidden = _without_source_lines(text)
    found = list(_find_all(hidden, 0, formats))
    if found or hidden is text:
        return found
    for start, stop in _source_lines(text):
        if not text[start:stop].rstrip().endswith(("{", "(")):
            found += _find_all(text[start : stop + 1], start, formats)
    return found


def first_ir(text: str, formats: Sequence[Format]) -> FoundIR | None:
    """The IR that starts first. The search takes as long as the text before it needs, so its end may be cut short."""
    size = _FIRST_WINDOW
    while True:
        window = text[: end_of_line(text, size)]
        found = [FoundIR(*span, format) for format in formats if (span := next(iter(format.find_ir(window)), None))]
        if found or len(window) == len(text):
            return min(found, key=lambda ir: (ir.start, -ir.stop), default=None)
        size *= _WINDOW_GROWTH


def _find_all(text: str, offset: int, formats: Sequence[Format]) -> Iterator[FoundIR]:
    """The first IR's format takes what is its own, and the other formats search the rest."""
    first = first_ir(text, formats) if formats and text.strip() else None
    if first is None:
        return
    others, done = [format for format in formats if format is not first.format], 0
    for start, stop in first.format.find_ir(text):
        yield from _find_all(text[done:start], offset + done, others)
        yield FoundIR(offset + start, offset + stop, first.format)
        done = stop
    yield from _find_all(text[done:], offset + done, others)


def _source_lines(text: str) -> Iterator[tuple[int, int]]:
    """The lines between a compiler's message and its caret."""
    for caret in re.finditer(_CARET_LINE, text):
        start = text.rfind("\n", 0, caret.start()) + 1
        message = text[text.rfind("\n", 0, max(start - 1, 0)) + 1 : start]
        if re.search(r"\b(?:error|warning|note|remark)\b", message, re.IGNORECASE):
            yield start, caret.start()


def _without_source_lines(text: str) -> str:
    """The text with those lines and their carets overwritten, so that all else keeps its position."""
    parts, done = [], 0
    for start, caret in _source_lines(text):
        stop = end_of_line(text, caret + 1)
        if start >= done:
            parts += [text[done:start], re.sub(r"[^\n]", "?", text[start:stop])]
            done = stop
    return "".join([*parts, text[done:]]) if parts else text
