"""Turns bytes into the text that readers expect, with every line at its number."""

import codecs
import io
import json
import re
from typing import IO

_TERMINAL_CODES = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)"
_PART = 2**17
_LEAST_APPENDED = 2**22
_GROWTH = 8
"""A text grows by at least an eighth at a time, which bounds the copying where it cannot grow in place."""
_NOT_IN_TEXT = dict.fromkeys([*range(8), *range(14, 27), *range(28, 32)])


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    return decode_stream(io.BytesIO(data), data)


def decode_stream(stream: IO[bytes], head: bytes) -> str:
    """Decode a stream that starts with `head`, and close it.

    A call holds the interpreter's lock while it decodes or copies, so none gets all of a large file. That is also why
    the text is appended to, which CPython does in place, and not joined at the end.
    """
    text, parts, waiting = "", list[str](), 0
    with io.TextIOWrapper(stream, json.detect_encoding(head), "irstep.escape", newline="\n") as reader:
        for lines in iter(lambda: reader.read(_PART) + reader.readline(), ""):
            if waiting > max(len(text) // _GROWTH, _LEAST_APPENDED):
                text += "".join(parts)
                parts, waiting = [], 0
            waiting += len(lines)
            parts.append(_tidy(lines, has_lf=bool(parts or text) or "\n" in lines))
    text += "".join(parts)
    return text


def _tidy(text: str, has_lf: bool) -> str:
    """The text with LF line ends, plain spaces and no colour codes. In a file without LF, a CR ends a line."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r\n", "\n") if has_lf else text.replace("\r", "\n")
    if "\x1b" in text:
        text = re.sub(_TERMINAL_CODES, "", text)
    if "\xa0" in text:  # web pages and mail put these for spaces
        text = re.sub(r"(?m)^[^\n\xa0]*+\xa0.*", _with_plain_spaces, text)
    return text


def _with_plain_spaces(line: re.Match[str]) -> str:
    """Replace no-break spaces with plain ones, except inside strings."""
    return re.sub(r'("(?:[^"\\]|\\.)*+"?)|\xa0', lambda found: found[1] or " ", line[0])


def is_binary(head: bytes) -> bool:
    """Whether a file's start holds more control characters than a few odd strings would explain."""
    text = head.decode(json.detect_encoding(head), "irstep.escape")
    if b"\0" in head and len(text.encode("ascii", "ignore")) < len(text) // 2:
        return True  # nearly any bytes decode as UTF-16
    return len(text) - len(text.translate(_NOT_IN_TEXT)) > max(12, len(text) // 50)


def _escape(error: UnicodeError) -> tuple[str, int]:
    """Spell undecodable bytes as hex escapes, so that different bytes give different text."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(f"\\{byte:02X}" for byte in error.object[error.start : error.end]), error.end


codecs.register_error("irstep.escape", _escape)
