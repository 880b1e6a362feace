"""Turns one file's content into series: a binary IR, or the IRs and pass logs in its text."""

import codecs
from collections import Counter
from dataclasses import replace
from pathlib import PurePath

from irstep.errors import InputError
from irstep.inputs.decoding import decode_stream, is_binary
from irstep.inputs.passages import Passage, code_blocks, find_irs, sides_of_diff
from irstep.inputs.prefixes import without_prefixes
from irstep.inputs.streams import HEAD_BYTES, Content
from irstep.ir import Format
from irstep.ir.dumps import Series, TextFile
from irstep.registry import all_formats, format_titles, identify

_CONTROL_BYTES = bytes({*range(32), 127}.difference(b"\n\r\t\x1b"))


def binary_series(content: Content) -> list[Series]:
    """The one series of a file that a format takes for its binary form; none for any other file."""
    if may_be_binary(content.head):
        for format in all_formats(content.file):
            if format.binary and format.binary.recognizes(content.head):
                name = PurePath(content.file).name
                return [Series(name, format.name, TextFile(name, content.file, str, data=content.binary_data()))]
    return []


def may_be_binary(head: bytes) -> bool:
    """A quick test that spares plain text the questions about binary files."""
    try:
        codecs.utf_8_decode(head, "strict", False)  # the last character may be cut in two
    except UnicodeDecodeError:
        return True
    return len(head.translate(None, _CONTROL_BYTES)) < len(head) or head.startswith(b"%PDF")


def text_of(content: Content) -> str:
    """The content as clean text. Raises `InputError` for a binary file, and names its kind if that is known."""
    if may_be_binary(content.head):
        from irstep.inputs.unsupported import why_unreadable

        if cause := why_unreadable(content.head):
            raise InputError(content.file, 1, cause)
        if is_binary(content.head):
            raise InputError(content.file, 1, f"this binary file is not {format_titles()}")
    with content.within_limit() as stream:
        return decode_stream(stream, content.head)


def series_in_text(text: str, file: str, first: TextFile | None) -> list[Series]:
    """The runs of a log, or a series for each IR. In Markdown, only the code blocks count if any of them has IR.

    IRs come in the order of the text, except that the ops which messages quote come last.
    """
    name = PurePath(file).name
    text = _without_prefixes(Passage(text), file).text
    found = []
    for block in code_blocks(text):
        found += _series_in(_without_prefixes(block, file), name, file, first)
    found = found or _series_in(Passage(text), name, file, first)
    if not found:
        from irstep.inputs.unsupported import why_unreadable

        if cause := why_unreadable(text[:HEAD_BYTES]):
            raise InputError(file, 1, cause)
        return [Series(name, identify(text, file).format, _text_file(Passage(text), name, file))]
    return sorted(_named_apart(found), key=lambda series: series.is_quoted)


def _without_prefixes(passage: Passage, file: str) -> Passage:
    """The passage without the prefix of its lines. The marks of a diff are not one."""
    if sides_of_diff(passage):
        return passage
    return passage._replace(text=without_prefixes(passage.text, all_formats(file, passage.text)))


def _series_in(passage: Passage, name: str, file: str, first: TextFile | None) -> list[Series]:
    if sides := sides_of_diff(passage):
        before, after = (_series_in(side, name, file, first) for side in sides)
        if len(before) == len(after) == 1:
            return [replace(before[0], name=f"{name} before"), replace(after[0], name=f"{name} after")]
    text, whole = passage.text, _text_file(passage, name, file)
    formats: list[Format] = []
    for format in all_formats(file, text):
        if runs := format.split_log(whole, text, first):
            return runs
        if format.recognizes(text) and next(iter(format.find_ir(text)), None) == (0, len(text)):
            return [Series(name, format.name, whole)]  # a clean file, for which no other format is even imported
        formats.append(format)
    found, line, counted = [], passage.first_line, 0
    for start, stop, format in find_irs(text, formats):
        line, counted = line + text.count("\n", counted, start), start
        ir = Passage(text[start:stop], line)
        is_quoted = "\n" not in ir.text.rstrip() and text[start - 1 : start] not in ("", "\n")
        found.append(Series(name, format.name, _text_file(ir, name, file), is_quoted=is_quoted))
    return found


def _named_apart(found: list[Series]) -> list[Series]:
    """Add its line to the name of each series that shares that name with another."""
    counts = Counter(series.name for series in found)
    renamed = []
    for series in found:
        if counts[series.name] > 1:
            name = f"{series.name}:{series.first.first_line}"
            first = series.first if series.passes else replace(series.first, name=name)
            series = replace(series, name=name, first=first)
        renamed.append(series)
    return renamed


def _text_file(passage: Passage, name: str, file: str) -> TextFile:
    return TextFile(name, file, lambda: passage.text, passage.first_line)
