"""Finds the formats, built in or installed, and reads a source with its own."""

from collections.abc import Iterator
from functools import cache
from pkgutil import resolve_name

from irstep.errors import InputError, IrstepError
from irstep.ir import Format, Module
from irstep.plugins import installed
from irstep.textutil import joined
from irstep.trace import Source


def all_formats(file: str = "", text: str = "") -> Iterator[Format]:
    """The built-in formats, each imported when it is reached, then those of installed packages.

    The format that the suffix of `file` names, or the start of its `text`, comes first. That mostly saves importing the
    others.
    """
    first_lines = resolve_name("irstep.formats:FIRST_LINES")

    def is_likely(name: str) -> bool:
        return file.endswith(f".{name}") or text.startswith(first_lines.get(name, ()))

    for name in sorted(_built_in(), key=is_likely, reverse=True):
        yield find_format(name)
    yield from installed("irstep.formats")


@cache
def find_format(name: str) -> Format:
    formats = [resolve_name(f"irstep.formats.{name}:FORMAT")] if name in _built_in() else installed("irstep.formats")
    found: Format | None = next((format for format in formats if format.name == name), None)
    if found is None:
        raise IrstepError(f"no installed package reads the format {name}")
    return found


def format_titles(conjunction: str = "or") -> str:
    """The titles of all formats as a list for a message: `A, B or C`."""
    return joined([format.title for format in all_formats()], conjunction)


def _built_in() -> tuple[str, ...]:
    names: tuple[str, ...] = resolve_name("irstep.formats:BUILT_IN")
    return names


def identify(text: str | bytes, file: str = "<text>", first_line: int = 1) -> Source:
    """A text, or the bytes of a binary IR, with the format that recognises it."""
    for format in all_formats(file):
        if isinstance(text, str) and format.recognizes(text):
            return Source(format.name, file, text, first_line)
        if isinstance(text, bytes) and format.binary and format.binary.recognizes(text):
            return Source(format.name, file, "", data=text)
    cause = f"this is not {format_titles()}" if text.strip() else "the file is empty"
    raise InputError(file, first_line, cause)


def read(source: Source) -> Module:
    format = find_format(source.format)
    if source.data and format.binary:
        module = format.binary.open(source.data, source.file)
        module.data = source.data
    else:
        module = format.read(source.text, source.file, source.first_line)
    if source.stored_in:
        from irstep.trace.verify import restore_nodes

        restore_nodes(module, source)
    return module
