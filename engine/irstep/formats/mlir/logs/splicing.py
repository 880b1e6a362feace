"""Puts the dump of one function or inner module into the text of its module."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from operator import attrgetter
from typing import NamedTuple, Protocol

from irstep.formats.mlir.parsing.name_slots import PieceSyntax, split_names
from irstep.formats.mlir.parsing.op_bounds import BARE_OPERATORS, skip_preamble
from irstep.formats.mlir.parsing.pieces import Piece, cut_pieces
from irstep.formats.mlir.text.aliases import Aliases
from irstep.formats.mlir.text.lexing import (
    SYMBOL,
    ParseError,
    indent_of,
    skip_trivia,
    squeeze,
    without_comments,
    without_locations,
    without_mnemonics,
)
from irstep.formats.mlir.text.op_summary import written_symbol

_OPERATOR = re.compile(r'"?([\w.]+)')
FUNCTION_BODY = re.compile(
    r"\n(?P<header>(?P<indent> *+)\w++\.(?:func|initializer) .*\{\n)"
    r"(?P<body>(?:(?P=indent)[ ^].*+\n)++)(?=(?P=indent)\})"
)
_NAMED_REGION = re.compile(rf'\n *+[\w. "]++{SYMBOL}(?!::).*\{{$', re.M)
"""The first line of an op that may define a symbol. An op with results does not, and `@a::@b` is a reference."""
_ORDER = attrgetter("order")
NO_ALIASES = Aliases()


class NamedOp(Protocol):
    """An op's operator and symbol, which both a dump and an anchor have."""

    operator: str
    symbol: str


def anchor_key(op: NamedOp) -> tuple[str, bool]:
    """The op's symbol, which lowering keeps, and whether it is a module, since a kernel's module has its symbol too."""
    return op.symbol, op.operator.endswith("module")


class _AnchoredText(NamedTuple):
    """A part of `source`, with the anchors directly inside it."""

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
    """Sorts anchors as the whole text has them."""
    first: _AnchoredText
    """Its text as it was found."""
    parent: Anchor | None = None

    def ancestors(self) -> Iterator[Anchor]:
        outer = self.parent
        while outer is not None:
            yield outer
            outer = outer.parent


class ModuleText:
    """A module's text, and a history of changes to its ops. Any state can be read later, and none is stored whole."""

    def __init__(self, text: str) -> None:
        self.base = text
        self._history: list[tuple[Anchor, _AnchoredText]] = []
        self._current: dict[Anchor, _AnchoredText] = {}
        self._overwritten = ""
        """What the last change replaced."""
        self._rendered: dict[Anchor, str] = {}
        """The present texts of ops, which all passes that leave one alone then share."""
        self._last_dumped: dict[Anchor, str] = {}
        """For an op, the text of a dump that is known to show it as it is. Most passes repeat that text."""

    @property
    def anchors(self) -> list[Anchor]:
        """All anchors in the order of the text, up to where it cannot be read."""
        return list(self._inside(self._whole))

    @cached_property
    def _whole(self) -> _AnchoredText:
        return _AnchoredText(self.base, 0, len(self.base), _outermost_anchors(self.base))

    @cached_property
    def root(self) -> Anchor | None:
        """The outermost module; None if that is implicit."""
        top = [anchor for anchor in self._whole.children if not anchor.depth]
        return top[0] if len(top) == 1 and top[0].operator == "builtin.module" else None

    @cached_property
    def aliases(self) -> Aliases:
        if self.root is None:
            return Aliases(self.base)
        return Aliases(self.base[: self.root.first.start], self.base[self.root.first.stop :])

    @cached_property
    def _by_name(self) -> dict[tuple[str, bool], list[Anchor]]:
        found: dict[tuple[str, bool], list[Anchor]] = {}
        for anchor in self.anchors:
            if anchor is not self.root:
                found.setdefault(anchor_key(anchor), []).append(anchor)
        return found

    def named(self, op: NamedOp) -> list[Anchor]:
        return self._by_name.get(anchor_key(op), [])

    def find(self, op: NamedOp) -> list[Anchor]:
        named = self.named(op)
        return [anchor for anchor in named if anchor.operator == op.operator] or (named if op.symbol else [])

    def has(self, anchor: Anchor) -> bool:
        return anchor in self.named(anchor)

    def contents(self, anchor: Anchor) -> Iterator[Anchor]:
        return self._inside(self._current.get(anchor, anchor.first))

    def get(self, anchor: Anchor) -> str:
        if anchor not in self._rendered:
            self._rendered[anchor] = _render(self._current.get(anchor, anchor.first), self._current)
        return self._rendered[anchor]

    def last_dumped(self, anchor: Anchor) -> str | None:
        """The last text that was `put` for the op, if nothing in the op has changed since."""
        return self._last_dumped.get(anchor)

    def put(self, anchor: Anchor, text: str, keep_aliases: bool = False) -> None:
        """Replace the op's text. An empty text removes the op.

        With `keep_aliases`, a text that only writes out the aliases of the present one changes nothing.
        """
        if self.last_dumped(anchor) == text:
            return
        self._last_dumped[anchor], old = text, self.get(anchor)
        text = indented(text, indent_of(old))
        if _has_same_words(text, old):
            return
        if keep_aliases and _has_same_words(without_mnemonics(text), without_mnemonics(self.aliases.expand(old))):
            return
        del self._rendered[anchor]
        for outer in anchor.ancestors():
            self._last_dumped.pop(outer, None)
            self._rendered.pop(outer, None)
        for gone in (*self.contents(anchor), *[anchor] * (not text)):
            self.named(gone).remove(gone)
        if old.lstrip().startswith("builtin.module"):  # a dump of it alone drops the dialect, which it needs here
            text = re.sub(r"^(\s*)module\b", r"\1builtin.module", text, count=1)
        is_plain_function = anchor.operator.endswith(("func", ".initializer")) and not anchor.first.children
        found = [] if is_plain_function else _outermost_anchors(text, anchor)
        children = found[0].first.children if found else []
        for child in children:
            child.parent = anchor
        anchor.operator = identity_of(text)[0] or anchor.operator
        by_name, self._overwritten = self._by_name, old
        self._current[anchor] = new = _AnchoredText(text, 0, len(text), children)
        self._history.append((anchor, new))
        for inner in self.contents(anchor):
            named = by_name.setdefault(anchor_key(inner), [])
            named.insert(bisect_left(named, inner.order, key=_ORDER), inner)

    def add(self, texts: list[str]) -> ModuleText:
        """A copy with more ops at the end of the module."""
        whole = ModuleText(self.reader()())
        if whole.root is None:
            return ModuleText("".join([whole.base.rstrip("\n"), "\n", *texts]))
        end = whole.base.rfind("\n", 0, whole.base.rfind("\n}", 0, whole.root.first.stop) + 1) + 1 or len(whole.base)
        return ModuleText("".join([whole.base[:end], *[indented(text, "  ") for text in texts], whole.base[end:]]))

    @property
    def version(self) -> int:
        return len(self._history)

    def only_change(self, anchor: Anchor, version: int) -> tuple[str, str] | None:
        """The op's text then and now, if nothing else has changed since that version."""
        changes = self._history[version:]
        if any(changed != anchor for changed, _ in changes) or len(changes) > 1:
            return None
        now = self.get(anchor)
        return self._overwritten if changes else now, now

    def reader(self) -> Callable[[], str]:
        """A function that returns the text as it is now, whatever changes later."""
        base, history, length = self.base, self._history, len(self._history)
        return lambda: _render(self._whole, dict(history[:length])) if length else base

    def _inside(self, text: _AnchoredText) -> Iterator[Anchor]:
        pending = text.children[::-1]
        while pending:
            anchor = pending.pop()
            now = self._current.get(anchor, anchor.first)
            if now.source:
                yield anchor
                pending += reversed(now.children)


def _has_same_words(first: str, second: str) -> bool:
    """Whether two texts differ at most in their blanks. Splitting is slow, so other tests come first."""
    if first == second:
        return True
    return first.count("%") == second.count("%") and first.split() == second.split()


def _outermost_anchors(text: str, anchor: Anchor | None = None) -> list[Anchor]:
    """The outermost anchors in a text. `anchor` is the op whose text it is, if it is not a whole file."""
    depth, order = (anchor.depth, anchor.order) if anchor else (0, ())
    outline, cuts, lengths = _without_bodies(text)
    found: list[Anchor] = []
    opened: list[tuple[int, PieceSyntax, int]] = []
    position = 0
    with suppress(ParseError):
        for kind, piece, _, syntax in cut_pieces(outline, 0, len(outline)):
            start, position = position, position + len(piece)
            if kind is Piece.OPEN:
                opened.append((start, syntax, len(found)))
            elif (kind is Piece.CLOSE and opened) or (
                kind is Piece.OP and not syntax.groups and _declares_function(syntax)
            ):
                start, head, before = opened.pop() if kind is Piece.CLOSE else (start, syntax, len(found))
                if identity := anchor_identity(head, syntax):
                    start, stop = (at + lengths[bisect_right(cuts, at)] for at in (start, position))
                    own = _AnchoredText(text, start, stop, found[before:])
                    found[before:] = [Anchor(*identity, depth + len(opened), (*order, start), own)]
                    for child in own.children:
                        child.parent = found[-1]
    return found


def _without_bodies(text: str) -> tuple[str, list[int], list[int]]:
    """The text without the functions' bodies that hold no anchor, which are most of a module.

    Also returns where in it they were, and the length of the first none, one, two and so on.
    """
    kept, cuts, lengths, done = [], [], [0], 0
    for function in FUNCTION_BODY.finditer(text):
        start, stop = function.span("body")
        if not _may_hold_anchor(function["body"]):
            kept.append(text[done:start])
            cuts.append(start - lengths[-1])
            lengths.append(lengths[-1] + stop - start)
            done = stop
    return "".join([*kept, text[done:]]), cuts, lengths


def _may_hold_anchor(body: str) -> bool:
    if any(sign in body for sign in ("module", "sym_name", "initializer", "func ")):
        return True
    return "@" in body and _NAMED_REGION.search(f"\n{body}") is not None


def _declares_function(syntax: PieceSyntax) -> bool:
    return "@" in syntax.code and syntax.defines_function


def _render(text: _AnchoredText, current: Mapping[Anchor, _AnchoredText]) -> str:
    if not text.children:
        return text.source[text.start : text.stop]
    parts: list[str] = []
    pending: list[_AnchoredText | str] = [text]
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


def identity_of(dump: str, start: int = 0) -> tuple[str, str]:
    """The operator and symbol of the op that a dump holds after `start`, from its first and last line."""
    try:
        start = skip_preamble(dump, start)
    except ParseError:
        start = skip_trivia(dump, start)
    first = dump[start : dump.find("\n", start) % (len(dump) + 1)]
    written = _OPERATOR.match(first)
    if written is None:
        return "", ""
    last = dump[dump.rfind("\n}") :].lstrip().partition("\n")[0]
    symbol = written_symbol(first[written.end() :], first.startswith('"'), last)
    return BARE_OPERATORS.get(written[1], written[1]), symbol


def indented(text: str, indent: str) -> str:
    lines = f"\n{text}" if text.endswith("\n") or not text else f"\n{text}\n"
    return re.sub(f"\n{indent_of(text)}(?=.)", f"\n{indent}", lines)[1:]


def normalized(text: str, aliases: Aliases) -> str:
    """The text in a form that is equal for two prints of one IR, whatever their names, aliases and locations."""
    parts = split_names(without_mnemonics(aliases.expand(without_locations(without_comments(text)))))
    numbers = dict(zip(dict.fromkeys(parts[1::2]), count()))
    parts[1::2] = [f"%{numbers[name]}" for name in parts[1::2]]
    return squeeze("".join(parts))


def anchor_identity(head: PieceSyntax, tail: PieceSyntax) -> tuple[str, str] | None:
    """The operator and symbol of an op with regions, if a nested pass may run on it."""
    operator = BARE_OPERATORS.get(head.operator, head.operator)
    symbol = written_symbol(head.code, head.generic, tail.code)
    return (operator, symbol) if symbol or operator.endswith(("module", ".initializer")) else None
