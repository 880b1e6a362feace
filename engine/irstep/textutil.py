"""Helpers for wording messages and splitting text, which every layer shares."""

import re
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from itertools import chain, compress, count
from operator import ne

_SEARCHED_AT_ONCE = 2**22


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 op` or `1,200 ops`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def capitalized(text: str) -> str:
    """The text with a capital first letter. Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    """The items as a list in a sentence: `A`, `A and B`, or `A, B and C`."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def first_few(names: Sequence[str], most: int) -> str:
    """The first items of a list, and how many are left out: `a, b`, or `a, b and 5 more`."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def shared_length(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    """The length of the common prefix."""
    return next(compress(count(), map(ne, first, second)), min(len(first), len(second)))


def splice(text: str, changes: Iterable[tuple[tuple[int, int], str]]) -> str:
    """The text with new contents for spans that do not overlap."""
    parts, done = [], 0
    for (start, stop), content in sorted(changes):
        parts += [text[done:start], content]
        done = stop
    return "".join([*parts, text[done:]])


def shortened(text: str, most: int) -> str:
    """At most `most` characters, of which the last is an ellipsis if any are left out."""
    return text if len(text) <= most else text[: most - 1] + "…"


def end_of_line(text: str, at: int) -> int:
    """The position after the line that holds `at`, including its line break."""
    return text.find("\n", at) + 1 or len(text)


def line_spans(text: str) -> Iterator[tuple[int, int]]:
    """The text in spans of whole lines, a few megabytes each. Other threads can run between searches of those."""
    start = 0
    while start < len(text):
        yield start, (start := end_of_line(text, start + _SEARCHED_AT_ONCE))


def contains(text: str, *signs: str) -> bool:
    """Whether a line of a text, which may be very large, holds any of some strings."""
    # Looking for one letter is many times quicker, and an IR often lacks a letter of the string altogether.
    possible = [sign for sign in signs if all(letter in text for letter in sign)]
    return any(text.find(sign, start, stop) >= 0 for start, stop in line_spans(text) for sign in possible)


def last_line(text: str) -> str:
    """The last line that is not blank, which in a traceback names the exception."""
    return text.strip().rpartition("\n")[2]


_SPLIT_TOKEN = re.compile(
    r'"[^"\\]*+(?:\\[\s\S][^"\\]*+)*+"'
    r'|\[[^][(){}<>"]*+\]|<[\w?*, .+]*+>'  # brackets with no others in them, which may hold long lists of numbers
    r"|->|[<>]=|<-(?= )|(?<!\S)=>|[][(){}<>,/]"
)


def split_outside_brackets(text: str, separator: str = ",") -> list[str]:
    """The stripped parts between the commas, or slashes, that are outside brackets and strings."""
    parts, start, depth = [], 0, 0
    for token in _SPLIT_TOKEN.finditer(text):
        mark = token[0]
        if mark in ("(", "[", "{", "<"):
            depth += 1
        elif mark in (")", "]", "}", ">"):
            depth -= 1
        elif mark == separator and depth <= 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def unused_name(name: str, taken: Container[str]) -> str:
    """The name if it is free. The second of a name is `NAME#2`, the third `NAME#3`, and so on."""
    stem, _, number = name.rpartition("#")
    stem = stem if stem and number.isdecimal() else name
    choices = chain([name], (f"{stem}#{repeat}" for repeat in count(2)))
    return next(choice for choice in choices if choice not in taken)
