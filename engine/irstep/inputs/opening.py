"""Tells apart the things that a path can be."""

import os
from collections.abc import Sequence
from dataclasses import replace

from irstep.errors import InputError
from irstep.inputs.folders import directory_files, series_in_files
from irstep.inputs.streams import in_memory, opened, shown
from irstep.inputs.texts import series_in_text, text_of
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.registry import find_format
from irstep.trace import Trace

_TRACE_START = b"\x89IRSTEP"
_ZIP_STARTS = (b"PK\3\4", b"PK\5\6")
_TAR_MARK_AT = 257


def open_input(
    path: str, *, text: str | None = None, first_ir: str | None = None, against: str | None = None
) -> Sequence[Series | Trace]:
    """The series of a path, the main one first. A single IR is a series with no passes.

    `text` stands in for the path's content. `first_ir` is the input of a log that lacks it. With `against`, the two
    IRs make one series with one pass.
    """
    if against is None:
        return _open(path, text, None if first_ir is None else _single_ir(first_ir).first)
    before, after = _single_ir(path, text), _single_ir(against)
    if before.format != after.format:
        titles = [find_format(series.format).title for series in (after, before)]
        raise InputError(shown(against), 1, f"this is {titles[0]}, but {shown(path)} is {titles[1]}")
    return [replace(before, passes=[DumpedPass(after.name, after.first)])]


def read_text(path: str) -> str:
    """The text of one file, or of standard input for `-`: decompressed, decoded, with LF and no colour codes."""
    with opened(path) as content:
        return text_of(content)


def _open(path: str, text: str | None, first: TextFile | None) -> Sequence[Series | Trace]:
    file = shown(path)
    if text is not None:
        return series_in_text(text_of(in_memory(text.encode(errors="surrogatepass"), file)), file, first)
    if path != "-" and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where a folder may not be entered)
        return series_in_files(directory_files(path), file, first)
    with opened(path) as content:
        if content.head.startswith(_TRACE_START):
            from irstep.trace_file import decode

            return decode(content.whole(), file)
        if content.head.startswith(_ZIP_STARTS) or content.head.startswith((b"ustar\0", b"ustar  \0"), _TAR_MARK_AT):
            from irstep.inputs.archives import archive_files

            return series_in_files(archive_files(content), file, first)
        return series_in_text(text_of(content), file, first)


def _single_ir(path: str, text: str | None = None) -> Series:
    entry, *others = _open(path, text, None)
    if others or entry.passes or isinstance(entry, Trace):
        cause = "this holds several IRs, where a single one is needed; save one with `irstep run --from NAME -o FILE`"
        raise InputError(shown(path), 1, cause)
    return entry
