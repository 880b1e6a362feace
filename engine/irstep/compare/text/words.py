"""Finds the words in which two lines differ. A value is compared by what it is, not by its name."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, compress, takewhile
from operator import eq
from typing import TypeAlias

from msgspec import Struct

from irstep.textutil import shared_length

Span: TypeAlias = tuple[int, int]

_MOST_COMPARED = 300
_WORD = re.compile(r"([%@^$#!]?\w(?:[\w.#$-]*\w)?|\S)")
_ALIAS = re.compile(r"[#!][\w.$-]+(?= = )")
_ANNOTATION = re.compile(r"^\s*(?:#\s|//).*|(?<=\s)//.*|\bloc\((?:[^()]|\([^()]*\))*\)?|\bmetadata=\{[^}]*\}?")


class Word(Struct, gc=False):
    """A word that names a value, a block or a variable: its span in the line, and the id of what it names."""

    start: int
    stop: int
    key: int


class LineWords:
    """The words of a line that start outside some spans. A line may have thousands, so they are kept in two lists."""

    def __init__(self, line: str, names: Mapping[str, int], skipped: Sequence[Span], only_names: bool) -> None:
        parts = _WORD.split(line)
        self._words, self._starts = parts[1::2], list(accumulate(map(len, parts)))[:-1:2]
        for start, stop in reversed(skipped):
            inside = slice(bisect_left(self._starts, start), bisect_left(self._starts, stop))
            del self._words[inside], self._starts[inside]
        ids = {word: id for word in set(self._words) if (id := _id_named(word, names))}
        if only_names:
            self._starts = list(compress(self._starts, map(ids.__contains__, self._words)))
            self._words = list(filter(ids.__contains__, self._words))
        self.keys = list(map(ids.get, self._words, self._words))
        """What each word is compared by: the id of what it names, or else its text."""

    def span(self, start: int, stop: int) -> Span:
        """The part of the line that holds the words with these indexes."""
        return self._starts[start], self._starts[stop - 1] + len(self._words[stop - 1])


def names_in(line: str, names: Mapping[str, int], start: int, stop: int) -> list[Word]:
    """The words that name something and reach into a part of a line."""
    words = takewhile(lambda word: word.start() < stop, _WORD.finditer(line, line.rfind(" ", 0, start) + 1))
    return [Word(*word.span(), id) for word in words if (id := _id_named(word[0], names)) and word.end() > start]


def _id_named(word: str, names: Mapping[str, int]) -> int | None:
    """The id of what a word names. A name may be written with or without its sigil."""
    return names.get(word) or (names.get(word[1:]) if word[0] in "%@" else None)


def annotations_in(line: str) -> list[Span]:
    """The comments, locations and metadata of a line."""
    if not any(sign in line for sign in ("#", "//", "loc(", "metadata={")):  # many times faster than the search
        return []
    return [found.span() for found in _ANNOTATION.finditer(line)]


def alias_length(line: str) -> int:
    """How much of a line outside all ops is the name of the alias that it defines. Aliases are renumbered too."""
    return found.end() if (found := _ALIAS.match(line)) else 0


def differing(old: LineWords, new: LineWords) -> tuple[list[Span], list[Span]]:
    """The spans of the old line, and of the new one, that the other lacks."""
    was, now = old.keys, new.keys
    head = shared_length(was, now)
    tail = shared_length(was[head:][::-1], now[head:][::-1])
    was, now = was[head : len(was) - tail], now[head : len(now) - tail]
    if max(len(was), len(now)) <= _MOST_COMPARED:
        codes = SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
        changes = [code[1:] for code in codes if code[0] != "equal"]
    elif len(was) == len(now):
        changes = [(at, at + 1, at, at + 1) for at, same in enumerate(map(eq, was, now)) if not same]
    else:
        changes = [(0, len(was), 0, len(now))]
    return (
        [old.span(head + start, head + stop) for start, stop, _, _ in changes if stop > start],
        [new.span(head + start, head + stop) for _, _, start, stop in changes if stop > start],
    )
