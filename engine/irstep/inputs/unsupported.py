"""Names the files that irstep cannot read. Each format lists those of its own compiler; the common kinds are here."""

import re

from irstep.ir.files import UnreadableFile
from irstep.registry import all_formats, format_titles

_COMMON = (
    UnreadableFile(rb"\x80[\x02-\x05]", "a Python pickle, which irstep never loads", "print the program's IR as text"),
    UnreadableFile(rb"\x7fELF|\xcf\xfa\xed\xfe|MZ\x90\0", "a compiled program or object file"),
    UnreadableFile(rb"\x93NUMPY|\x89HDF|GGUF|.{4}\0{4}\{\"", "a file of tensors, which holds no graph"),
    UnreadableFile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image"),
    UnreadableFile(rb"%PDF-", "a PDF document"),
    UnreadableFile(rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18", "a 7z, RAR or LZ4 archive", "unpack it first"),
    UnreadableFile(r"\A\s*(?:strict )?digraph\b", "a Graphviz drawing", "open the IR that it was drawn from"),
    UnreadableFile(r"\Aversion https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"),
    UnreadableFile(r"(?i)\A\s*<(?:!doctype html|html|\?xml|svg)", "a web page or XML", "save the raw text of the IR"),
    UnreadableFile(
        r"^(?:import \w[\w.]*(?: as \w+)?$|from [\w.]+ import )", "Python code", "try `irstep record -- python FILE`"
    ),
)


def why_unreadable(head: bytes | str, in_archive: bool = False) -> str | None:
    """What a file that starts with these bytes, or this text, is and what to do about it. None if that is not known.

    With `in_archive`, `head` has the names of a zip archive's members, one on each line.
    """
    for kind in (*(kind for format in all_formats() for kind in format.unreadable_files), *_COMMON):
        if kind.in_archive == in_archive and _matches(kind.pattern, head):
            return f"this is {kind.what}; {kind.advice or 'irstep reads ' + format_titles('and')}"
    return None


def _matches(pattern: bytes | str, head: bytes | str) -> bool:
    if isinstance(pattern, bytes):
        return isinstance(head, bytes) and re.match(pattern, head, re.DOTALL) is not None
    return isinstance(head, str) and re.search(pattern, head, re.MULTILINE) is not None
