"""Puts the dump of one function or inner module into the text of its module."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from operator import attrgetter
from typing import NamedTuple, Protocol

from irstep.formats.mlir.aliases import Aliases
from irstep.formats.mlir.lexing import (
    SyntaxFault,
    indent_of,
    skip_trivia,
    squeeze,
    without_comments,
    without_locations,
    without_mnemonics,
)
from irstep.formats.mlir.name_slots import PieceSyntax, split_names
from irstep.formats.mlir.op_bounds import BARE_OPERATORS, skip_preamble
from irstep.formats.mlir.op_summary import written_symbol
from irstep.formats.mlir.pieces import Piece, cut_pieces

_OPERATOR = re.compile(r'"?([\w.]+)')
_ORDER = attrgetter("order")
NO_ALIASES = Aliases()


class NamedOp(Protocol):
    operator: str
    symbol: str


def anchor_key(op: NamedOp) -> tuple[str, bool]:
    """What stays when a pass lowers the op. An outlined kernel and the module around it have the same symbol."""
    return op.symbol, op.operator.endswith("module")


class _Text(NamedTuple):
    """A part of `source`, with the spans directly inside it."""

    source: str
    start: int
    stop: int
    children: list[Anchor]


@dataclass(eq=False)
class Anchor:
    """An op that a nested pass may run on."""

    operator: str
    symbol: str
    depth: int
    order: tuple[int, ...]
    """Sorts spans as the whole text has them."""
    first: _Text
    """Its text as it was found."""
    parent: Anchor | None = None


class ModuleText:
    """A module's text, and a history of changes to its ops. Any state can be read later, and none is stored whole."""

    def __init__(self, text: str) -> None:
        self.base = text
        self._history: list[tuple[Anchor, _Text]] = []
        self._current: dict[Anchor, _Text] = {}
        self._overwritten = ""
        """What the last change replaced."""

    @property
    def spans(self) -> list[Anchor]:
        """In the order of the text. They stop where the text cannot be read."""
        return list(self._inside(self._whole))

    @cached_property
    def _whole(self) -> _Text:
        return _Text(self.base, 0, len(self.base), _outermost_spans(self.base))

    @cached_property
    def root(self) -> Anchor | None:
        """None if the module is implicit."""
        top = [span for span in self._whole.children if not span.depth]
        return top[0] if len(top) == 1 and top[0].operator == "builtin.module" else None

    @cached_property
    def aliases(self) -> Aliases:
        if self.root is None:
            return Aliases(self.base)
        return Aliases(self.base[: self.root.first.start], self.base[self.root.first.stop :])

    @cached_property
    def _by_name(self) -> dict[tuple[str, bool], list[Anchor]]:
        found: dict[tuple[str, bool], list[Anchor]] = {}
        for span in self.spans:
            if span is not self.root:
                found.setdefault(anchor_key(span), []).append(span)
        return found

    def named(self, op: NamedOp) -> list[Anchor]:
        return self._by_name.get(anchor_key(op), [])

    def find(self, op: NamedOp) -> list[Anchor]:
        named = self.named(op)
        return [span for span in named if span.operator == op.operator] or (named if op.symbol else [])

    def has(self, span: Anchor) -> bool:
        return span in self.named(span)

    def contents(self, span: Anchor) -> Iterator[Anchor]:
        return self._inside(self._current.get(span, span.first))

    def get(self, span: Anchor) -> str:
        return _render(self._current.get(span, span.first), self._current)

    def put(self, span: Anchor, text: str) -> None:
        """No text removes the op."""
        old = self.get(span)
        if text.split() == old.split():
            return
        for gone in (*self.contents(span), *[span] * (not text)):
            self.named(gone).remove(gone)
        text = indented(text, indent_of(old))
        if old.lstrip().startswith("builtin.module"):  # a dump of it alone drops the dialect, which it needs here
            text = re.sub(r"^(\s*)module\b", r"\1builtin.module", text, count=1)
        is_plain_function = span.operator.endswith("func") and not span.first.children
        found = [] if is_plain_function else _outermost_spans(text, span)
        children = found[0].first.children if found else []
        for child in children:
            child.parent = span
        span.operator = identity_of(text)[0] or span.operator
        by_name, self._overwritten = self._by_name, old
        self._current[span] = new = _Text(text, 0, len(text), children)
        self._history.append((span, new))
        for inner in self.contents(span):
            named = by_name.setdefault(anchor_key(inner), [])
            named.insert(bisect_left(named, inner.order, key=_ORDER), inner)

    def add(self, texts: list[str]) -> ModuleText:
        """A new assembly, with more ops at the end of the module."""
        whole = ModuleText(self.reader()())
        if whole.root is None:
            return ModuleText("".join([whole.base.rstrip("\n"), "\n", *texts]))
        end = whole.base.rfind("\n", 0, whole.base.rfind("\n}", 0, whole.root.first.stop) + 1) + 1 or len(whole.base)
        return ModuleText("".join([whole.base[:end], *[indented(text, "  ") for text in texts], whole.base[end:]]))

    @property
    def version(self) -> int:
        return len(self._history)

    def only_change(self, span: Anchor, version: int) -> tuple[str, str] | None:
        """The op's text then and now, if nothing else has changed since that version."""
        changes = self._history[version:]
        if any(changed != span for changed, _ in changes) or len(changes) > 1:
            return None
        return self._overwritten if changes else self.get(span), self.get(span)

    def reader(self) -> Callable[[], str]:
        """Gives the text as it is now."""
        base, history, length = self.base, self._history, len(self._history)
        return lambda: _render(self._whole, dict(history[:length])) if length else base

    def _inside(self, text: _Text) -> Iterator[Anchor]:
        pending = text.children[::-1]
        while pending:
            span = pending.pop()
            now = self._current.get(span, span.first)
            if now.source:
                yield span
                pending += reversed(now.children)


def _outermost_spans(text: str, anchor: Anchor | None = None) -> list[Anchor]:
    """`anchor` is where the text stands, if it is not a whole file."""
    depth, order = (anchor.depth, anchor.order) if anchor else (0, ())
    found: list[Anchor] = []
    opened: list[tuple[int, PieceSyntax, int]] = []
    position = 0
    with suppress(SyntaxFault):
        for kind, piece, _, syntax in cut_pieces(text, 0, len(text)):
            start, position = position, position + len(piece)
            if kind is Piece.OPEN:
                opened.append((start, syntax, len(found)))
            elif (kind is Piece.CLOSE and opened) or (
                kind is Piece.OP and not syntax.groups and _declares_function(syntax)
            ):
                start, head, before = opened.pop() if kind is Piece.CLOSE else (start, syntax, len(found))
                if identity := anchor_identity(head, syntax):
                    own = _Text(text, start, position, found[before:])
                    found[before:] = [Anchor(*identity, depth + len(opened), (*order, start), own)]
                    for child in own.children:
                        child.parent = found[-1]
    return found


def _declares_function(syntax: PieceSyntax) -> bool:
    return "@" in syntax.code and syntax.defines_function


def _render(text: _Text, current: Mapping[Anchor, _Text]) -> str:
    parts: list[str] = []
    pending: list[_Text | str] = [text]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            parts.append(item)
            continue
        stop = item.stop
        for child in reversed(item.children):
            pending += item.source[child.first.stop : stop], current.get(child, child.first)
            stop = child.first.start
        parts.append(item.source[item.start : stop])
    return "".join(parts)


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
    symbol = written_symbol(first[written.end() :], first.startswith('"'), last)
    return BARE_OPERATORS.get(written[1], written[1]), symbol


def indented(text: str, indent: str) -> str:
    margin = re.compile(rf"^{indent_of(text)}(?=.)", re.M)
    return margin.sub(indent, text if text.endswith("\n") or not text else text + "\n")


def normalized(text: str, aliases: Aliases) -> str:
    """Equal for two prints of the same IR, whatever their names, aliases and locations."""
    parts = split_names(without_mnemonics(aliases.expand(without_locations(without_comments(text)))))
    numbers = dict(zip(dict.fromkeys(parts[1::2]), count()))
    parts[1::2] = [f"%{numbers[name]}" for name in parts[1::2]]
    return squeeze("".join(parts))


def anchor_identity(head: PieceSyntax, tail: PieceSyntax) -> tuple[str, str] | None:
    """The operator and symbol of an op with regions, if a nested pass may run on it."""
    operator = BARE_OPERATORS.get(head.operator, head.operator)
    symbol = written_symbol(head.code, head.generic, tail.code)
    return (operator, symbol) if symbol or operator.endswith(("module", ".initializer")) else None
