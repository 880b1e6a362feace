"""Opens a path as a trace, a directory, an archive or a single file, whichever its content shows it to be."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from irstep.errors import InputError
from irstep.inputs.folders import directory_files, series_in_files
from irstep.inputs.streams import in_memory, opened, shown
from irstep.inputs.texts import binary_series, series_in_text, text_of
from irstep.ir.dumps import DumpedPass, Series, TextFile
from irstep.registry import find_format
from irstep.trace import Trace

_TRACE_START = b"\x89IRSTEP"
_ZIP_STARTS = (b"PK\3\4", b"PK\5\6")
_TAR_MARK_AT = 257


class SeveralIrsError(InputError):
    """An input holds a run or several IRs, where a single IR is needed."""


def open_input(
    path: str,
    *,
    text: str | None = None,
    first_ir: str | None = None,
    against: str | None = None,
    copies: Mapping[str, str] | None = None,
) -> Sequence[Series | Trace]:
    """The series of a path, the main one first. A single IR is a series with no passes.

    `text` is read in place of the path's content. `first_ir` is the input of a log that lacks it. With `against`,
    the two IRs make one series with one pass. `copies` gives, for each pipe among the paths, a file with its content.
    """
    copies = copies or {}
    if against is None:
        return _open(path, text, None if first_ir is None else _single_ir(first_ir, None, copies).first, copies)
    return [as_one_pass(_single_ir(path, text, copies), _single_ir(against, None, copies))]


def two_irs(found: Sequence[Series | Trace]) -> tuple[Series, Series] | None:
    """The two IRs of an input, if that is all that it holds and they are of one format."""
    match _without_quotes(found):
        case [Series(passes=[]) as before, Series(passes=[]) as after] if before.format == after.format:
            return before, after
    return None


def as_one_pass(before: Series, after: Series) -> Series:
    """A series whose one pass leads from one IR to another."""
    if before.format != after.format:
        titles = [find_format(series.format).title for series in (after, before)]
        raise InputError(after.first.file, 1, f"this is {titles[0]}, but {before.first.file} is {titles[1]}")
    return replace(before, passes=[DumpedPass(after.name, after.first)])


def _without_quotes(found: Sequence[Series | Trace]) -> Sequence[Series | Trace]:
    """The series of an input, less the single ops that its messages quote, unless it has nothing else."""
    return [entry for entry in found if not (isinstance(entry, Series) and entry.is_quoted)] or found


def read_text(path: str) -> str:
    """The text of one file, or of standard input for `-`: decompressed, decoded, with LF and no colour codes."""
    with opened(path) as content:
        return text_of(content)


def _open(path: str, text: str | None, first: TextFile | None, copies: Mapping[str, str]) -> Sequence[Series | Trace]:
    file = shown(path)
    if text is not None:
        return series_in_text(text_of(in_memory(text.encode(errors="surrogatepass"), file)), file, first)
    if path != "-" and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where a folder may not be entered)
        return series_in_files(directory_files(path), file, first)
    with opened(path, copies.get(path)) as content:
        if content.head.startswith(_TRACE_START):
            from irstep.trace_file import decode

            return decode(content.whole(), file)
        if binary := binary_series(content):
            return binary
        if content.head.startswith(_ZIP_STARTS) or content.head.startswith((b"ustar\0", b"ustar  \0"), _TAR_MARK_AT):
            from irstep.inputs.archives import archive_files

            return series_in_files(archive_files(content), file, first)
        return series_in_text(text_of(content), file, first)


def _single_ir(path: str, text: str | None, copies: Mapping[str, str]) -> Series:
    entry, *others = _without_quotes(_open(path, text, None, copies))
    if others or entry.passes or isinstance(entry, Trace):
        cause = (
            "this holds several IRs, where a single one is needed; "
            f"save one with `irstep run {'--from' if entry.passes else '--series'} NAME -o FILE`"
        )
        raise SeveralIrsError(shown(path), 1, cause)
    return entry
