"""Reads one file's content as text, and finds the IR or the pass log in it."""

from pathlib import PurePath

from irstep.errors import InputError
from irstep.inputs.decoding import decode, is_binary
from irstep.inputs.excerpts import Excerpt, fenced, without_noise
from irstep.inputs.prefixes import without_prefixes
from irstep.inputs.streams import HEAD_BYTES, Content
from irstep.ir.dumps import Series, TextFile
from irstep.registry import all_formats, identify


def text_of(content: Content) -> str:
    head = content.head
    if not head.isascii() or b"\0" in head or head.startswith((b"\b", b"\n", b"%PDF")):
        from irstep.inputs.unsupported import name_binary

        if cause := name_binary(head):
            raise InputError(content.file, 1, cause)
    if is_binary(head):
        raise InputError(content.file, 1, "this is a binary file; irstep reads IR as text")
    return decode(content.whole())


def series_in_text(text: str, file: str, first: TextFile | None) -> list[Series]:
    """The runs of a log, or a single IR; from Markdown, those of each code block."""
    name = PurePath(file).name
    text = without_prefixes(text)
    blocks = fenced(text)
    found = [
        series
        for block in blocks
        for series in _series(block, f"{name}:{block.first_line}" if len(blocks) > 1 else name, file, first)
    ]
    if found := found or _series(Excerpt(text), name, file, first):
        return found
    from irstep.inputs.unsupported import name_text

    if cause := name_text(text[:HEAD_BYTES]):
        raise InputError(file, 1, cause)
    return [Series(name, identify(text, file).format, _text_file(Excerpt(text), name, file))]


def _series(excerpt: Excerpt, name: str, file: str, first: TextFile | None) -> list[Series]:
    alone = without_noise(excerpt)
    for format in all_formats(file):
        if runs := format.split_log(_text_file(excerpt, name, file), excerpt.text, first):
            return runs
        if format.recognizes(alone.text):
            return [Series(name, format.name, _text_file(alone, name, file))]
    return []


def _text_file(excerpt: Excerpt, name: str, file: str) -> TextFile:
    return TextFile(name, file, lambda: excerpt.text, excerpt.first_line)
