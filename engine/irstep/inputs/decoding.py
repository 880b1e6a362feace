"""Turns bytes into the text that readers expect, with every line at its number."""

import codecs
import json
import re

_TERMINAL_CODES = r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B)"
_NOT_IN_TEXT = dict.fromkeys([*range(8), *range(14, 27), *range(28, 32)])


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    return tidy(_characters(data))


def tidy(text: str) -> str:
    """The text with LF line ends, plain spaces and no colour codes."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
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
    text = _characters(head)
    if b"\0" in head and len(text.encode("ascii", "ignore")) < len(text) // 2:
        return True  # nearly any bytes decode as UTF-16
    return len(text) - len(text.translate(_NOT_IN_TEXT)) > max(12, len(text) // 50)


def _characters(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "irstep.escape")


def _escape(error: UnicodeError) -> tuple[str, int]:
    """Spell undecodable bytes as hex escapes, so that different bytes give different text."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(f"\\{byte:02X}" for byte in error.object[error.start : error.end]), error.end


codecs.register_error("irstep.escape", _escape)
