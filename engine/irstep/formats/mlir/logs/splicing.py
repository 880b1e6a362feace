"""Puts the dump of one function into the text of its module."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from itertools import count
from typing import NamedTuple

from irstep.formats.mlir.aliases import Aliases
from irstep.formats.mlir.extent import BARE_OPERATORS, skip_preamble
from irstep.formats.mlir.layout import Layout, split_names
from irstep.formats.mlir.lexing import (
    SYMBOL,
    SyntaxFault,
    indent_of,
    skip_trivia,
    squeeze,
    symbol_name,
    without_comments,
    without_locations,
)
from irstep.formats.mlir.pieces import Piece, cut_pieces
from irstep.formats.mlir.shape import SYMBOL_ATTRIBUTE

_OWN_SYMBOL = re.compile(rf'[\w\s"]*?({SYMBOL})')
_OPERATOR = re.compile(r'"?([\w.]+)')


class Span(NamedTuple):
    """An op that a nested pass may run on."""

    start: int
    stop: int
    operator: str
    symbol: str
    depth: int
    is_leaf: bool
    """Whether no such op stands inside it."""


class Assembly:
    """A module's text, and a history of changes to its ops. Any state can be read later, and none is stored whole."""

    def __init__(self, text: str) -> None:
        self.base = text
        self._history: list[tuple[Span, str]] = []
        self._current: dict[Span, str] = {}
        self._overwritten = ""
        """What the last change replaced."""

    @cached_property
    def spans(self) -> list[Span]:
        """In the order of the text. They stop where the text cannot be read."""
        spans: list[Span] = []
        opened: list[tuple[int, Layout, int]] = []
        position = 0
        try:
            for kind, piece, _, layout in cut_pieces(self.base, 0, len(self.base)):
                start, position = position, position + len(piece)
                if kind is Piece.OPEN:
                    opened.append((start, layout, len(spans)))
                elif kind is Piece.CLOSE or (kind is Piece.OP and not layout.groups):
                    start, head, before = opened.pop() if kind is Piece.CLOSE else (start, layout, len(spans))
                    operator, symbol = _identity(head, layout)
                    if operator.endswith("module") or (symbol and (kind is Piece.CLOSE or head.defines_function)):
                        spans.append(Span(start, position, operator, symbol, len(opened), before == len(spans)))
        except SyntaxFault:
            pass
        return sorted(spans)

    @cached_property
    def root(self) -> Span | None:
        """None if the module is implicit."""
        top = [span for span in self.spans if not span.depth]
        return top[0] if len(top) == 1 and top[0].operator == "builtin.module" else None

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.base[: self.root.start], self.base[self.root.stop :]) if self.root else Aliases(self.base)

    @cached_property
    def _by_symbol(self) -> dict[str, list[Span]]:
        found: dict[str, list[Span]] = {}
        for span in self.spans:
            if span is not self.root:
                found.setdefault(span.symbol, []).append(span)
        return found

    def find(self, operator: str, symbol: str) -> list[Span]:
        named = self._by_symbol.get(symbol, [])
        return [span for span in named if span.operator == operator] or (named if symbol else [])

    def get(self, span: Span) -> str:
        return self._current.get(span, self.base[span.start : span.stop])

    def put(self, span: Span, text: str) -> Assembly:
        """The assembly to go on with. No text removes the op."""
        if text.split() != self.get(span).split():
            self._overwritten = self.get(span)
            self._current[span] = text = indented(text, indent_of(self.base[span.start : span.stop]))
            self._history.append((span, text))
            if not (span.is_leaf and text):
                return Assembly(self.reader()())
        return self

    def add(self, texts: list[str]) -> Assembly:
        """A new assembly, with more ops at the end of the module."""
        whole = Assembly(self.reader()())
        if whole.root is None:
            return Assembly("".join([whole.base.rstrip("\n"), "\n", *texts]))
        end = whole.base.rfind("\n", 0, whole.base.rfind("\n}", 0, whole.root.stop) + 1) + 1 or len(whole.base)
        return Assembly("".join([whole.base[:end], *[indented(text, "  ") for text in texts], whole.base[end:]]))

    @property
    def version(self) -> int:
        return len(self._history)

    def only_change(self, span: Span, version: int) -> tuple[str, str] | None:
        """The op's text then and now, if nothing else has changed since that version."""
        changes = self._history[version:]
        if not span.is_leaf or any(changed != span for changed, _ in changes) or len(changes) > 1:
            return None
        return self._overwritten if changes else self.get(span), self.get(span)

    def reader(self) -> Callable[[], str]:
        """Gives the text as it is now."""
        base, history, length = self.base, self._history, len(self._history)

        def read() -> str:
            parts: list[str] = []
            done = 0
            for span, text in sorted(dict(history[:length]).items()):
                if span.start >= done:
                    parts += base[done : span.start], text
                    done = span.stop
            return "".join([*parts, base[done:]])

        return read


def identity_of(dump: str) -> tuple[str, str]:
    """The operator and symbol of the op that a dump holds, from its first and last line."""
    try:
        start = skip_preamble(dump)
    except SyntaxFault:
        start = skip_trivia(dump)
    first = dump[start : dump.find("\n", start) % (len(dump) + 1)]
    written = _OPERATOR.match(first)
    if written is None:
        return "", ""
    last = dump[dump.rfind("\n}") :].lstrip().partition("\n")[0]
    symbol = _symbol(first[written.end() :], first.startswith('"'), last)
    return BARE_OPERATORS.get(written[1], written[1]), symbol


def indented(text: str, indent: str) -> str:
    margin = re.compile(rf"^{indent_of(text)}(?=.)", re.M)
    return margin.sub(indent, text if text.endswith("\n") or not text else text + "\n")


def gist(text: str, aliases: Aliases) -> str:
    """Equal for two prints of the same IR, whatever their names, aliases and locations."""
    parts = split_names(aliases.expand(without_locations(without_comments(text))))
    numbers = dict(zip(dict.fromkeys(parts[1::2]), count()))
    parts[1::2] = [f"%{numbers[name]}" for name in parts[1::2]]
    return squeeze("".join(parts))


def _identity(head: Layout, tail: Layout) -> tuple[str, str]:
    return BARE_OPERATORS.get(head.operator, head.operator), _symbol(head.code, head.generic, tail.code)


def _symbol(head: str, generic: bool, tail: str) -> str:
    if not generic:
        own = _OWN_SYMBOL.match(head) if "@" in head else None
        return symbol_name(own[1]) if own else ""
    named = SYMBOL_ATTRIBUTE.search(head) or SYMBOL_ATTRIBUTE.search(tail)
    return symbol_name(named[2]) if named else ""
