"""Finds the words in which two lines differ. A value is compared by what it is, not by its name."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from operator import eq
from typing import TypeAlias

from msgspec import Struct

from irstep.textutil import shared_length

Span: TypeAlias = tuple[int, int]

_MOST_COMPARED = 300
_WORD = re.compile(r"[%@^$#!]?\w(?:[\w.#$-]*\w)?|\S")
_ALIAS = re.compile(r"[#!][\w.$-]+(?= = )")
_ANNOTATION = re.compile(r"^\s*(?:#\s|//).*|(?<=\s)//.*|\bloc\((?:[^()]|\([^()]*\))*\)?|\bmetadata=\{[^}]*\}?")


class Word(Struct, gc=False):
    """A word of a line: its span, and the key by which it is compared."""

    start: int
    stop: int
    key: str | int
    """The id of the value or block that it names, or else its text."""


def words_of(line: str, names: Mapping[str, int]) -> list[Word]:
    """The words of a line. A name may be written with or without its sigil."""
    return [
        Word(
            found.start(), found.end(), names.get(text := found[0]) or (text[0] in "%@" and names.get(text[1:])) or text
        )
        for found in _WORD.finditer(line)
    ]


def annotations_in(line: str) -> list[Span]:
    """The comments, locations and metadata of a line."""
    return [found.span() for found in _ANNOTATION.finditer(line)]


def alias_length(line: str) -> int:
    """How much of a line outside all ops is the name of the alias that it defines. Aliases are renumbered too."""
    return found.end() if (found := _ALIAS.match(line)) else 0


def outside(words: Sequence[Word], spans: Sequence[Span]) -> list[Word]:
    """The words that start in none of the spans."""
    covered = {offset for start, stop in spans for offset in range(start, stop)}
    return [word for word in words if word.start not in covered]


def differing(old: Sequence[Word], new: Sequence[Word]) -> tuple[list[Span], list[Span]]:
    """The spans of the old line, and of the new one, that the other lacks."""
    was, now = [word.key for word in old], [word.key for word in new]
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
        [(old[head + start].start, old[head + stop - 1].stop) for start, stop, _, _ in changes if stop > start],
        [(new[head + start].start, new[head + stop - 1].stop) for _, _, start, stop in changes if stop > start],
    )
