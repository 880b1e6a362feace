"""Finds the op that a pass ran on in a dump's text, and cuts the dump down to what the pass needs."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from textwrap import indent
from typing import NamedTuple

from irstep.formats.mlir.reports.reruns.printed import LOCATION, PLACE, location_at_end
from irstep.formats.mlir.text.aliases import Aliases, definitions
from irstep.formats.mlir.text.lexing import SYMBOL, VALUE, location_spans, symbol_name
from irstep.formats.mlir.text.op_summary import symbol_of
from irstep.ir import Operation
from irstep.ir.reports import UnreadableReportsError

ANCHOR = '"irstep-anchor":0:0'
"""The location of the op whose passes are wanted. In a tool's input, the line is the number of the request."""
_OPENING = re.compile(rf'(?:module|"builtin\.module"|"?\w+\.[\w.]+"?)(?:(?: \w+)* ({SYMBOL})|.*?sym_name = ("[^"]*"))?')
_VALUE = re.compile(VALUE)
_SYMBOLS = re.compile(SYMBOL)
_NUMBERED = re.compile(r'"irstep":(\d+):0')


class Span(NamedTuple):
    """The lines of an op with regions and without results."""

    start: int
    stop: int
    symbol: str
    is_module: bool
    around: tuple[int, ...]
    """The first lines of the ops around it, outermost first."""


class DumpText:
    """A dump as MLIR prints it, in which indentation shows the nesting."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")

    @cached_property
    def spans(self) -> list[Span]:
        """The top op, and the modules, symbols and modules' other members in it, in the order of the text."""
        spans: list[Span] = []
        opened: list[tuple[int, Span]] = []
        for number, line in enumerate(self.lines):
            code = line.lstrip(" ")
            column = len(line) - len(code)
            if code.startswith("}"):
                if opened and opened[-1][0] == column and not code.endswith("{"):
                    span = opened.pop()[1]
                    spans.append(span._replace(stop=number + 1))
            elif code.endswith("{") and column == 2 * len(opened) and (found := _OPENING.match(code)):
                symbol = symbol_name(found[1] or f"@{found[2]}") if found[1] or found[2] else ""
                is_module = code.startswith(("module", "builtin.module", '"builtin.module"'))
                if symbol or is_module or (opened and opened[-1][1].is_module):
                    around = tuple(span.start for _, span in opened)
                    opened.append((column, Span(number, 0, symbol, is_module, around)))
        return sorted(spans)

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(*self._outside)

    @cached_property
    def has_locations(self) -> bool:
        return any("loc(" in line and location_spans(line) for line in self._lines_of(self.spans[0]))

    def text_of(self, span: Span) -> str:
        return "\n".join(self._lines_of(span))

    def input_for(self, anchor: Span) -> str:
        """The dump without the symbols that `anchor` does not lead to. The anchor's location is `ANCHOR`.

        Any other location is replaced by its number, so that no two ops share one.
        """
        lines = list(self.lines)
        if self.has_locations:
            for number, (line, start, stop) in reversed(list(enumerate(self._locations))):
                lines[line] = f'{lines[line][:start]}loc("irstep":{number}:0){lines[line][stop:]}'
        lines[anchor.stop - 1] = LOCATION.sub("", lines[anchor.stop - 1]) + f" loc({ANCHOR})"
        for span in reversed(list(self._unneeded(anchor))):
            del lines[span.start : span.stop]
        return "\n".join(lines) + "\n"

    def spelled_like_dump(self, printout: str, anchor: Span) -> str:
        """A tool's printout of the anchor, with this dump's indentation, aliases and locations."""
        lines = LOCATION.sub(self._original_location if self.has_locations else "", printout).rstrip("\n").split("\n")
        if self.has_locations:
            own = self.lines[anchor.stop - 1]
            lines[-1] = LOCATION.sub("", lines[-1]) + "".join(found[0] for found in LOCATION.finditer(own))
        text = self.in_place_of(anchor, "\n".join(lines))
        for value, name in self._alias_of:
            text = text.replace(value, name)
        return text

    def respeller(self, printout: str, anchor: Span) -> Callable[[str], str]:
        """A function like `spelled_like_dump`, which also knows from a printout of the anchor how each op is spelled.

        Some ops print an attribute in a shorter form than its alias has, which no search for that alias finds.
        """

        def pieces(line: str) -> tuple[str, ...]:
            return tuple(_VALUE.split(LOCATION.sub("", line).strip()))

        pairs = zip(self.spelled_like_dump(printout, anchor).split("\n"), self._lines_of(anchor), strict=False)
        differing = ((pieces(printed), pieces(own)) for printed, own in pairs if printed != own)
        spellings = {printed: own for printed, own in differing if len(printed) == len(own) and printed != own}
        if printout.count("\n") + 1 != anchor.stop - anchor.start:
            spellings = {}

        def respell_line(line: str) -> str:
            if (own := spellings.get(pieces(line))) is None:
                return line
            code = "".join(piece + name for piece, name in zip(own, [*_VALUE.findall(line), ""], strict=False))
            location = location_at_end(line)
            return line[: len(line) - len(line.lstrip())] + code + (location and f" loc({location})")

        def respell(later: str) -> str:
            text = self.spelled_like_dump(later, anchor)
            return "\n".join(map(respell_line, text.split("\n"))) if spellings else text

        return respell

    def in_place_of(self, anchor: Span, printout: str) -> str:
        """A printout with the anchor's indentation. Inside some ops, a module needs the dialect that it lacks alone."""
        if printout.startswith("module") and self.lines[anchor.start].lstrip().startswith("builtin."):
            printout = f"builtin.{printout}"
        return indent(printout, "  " * len(anchor.around))

    def with_text(self, anchor: Span, text: str) -> str:
        return "\n".join([*self.lines[: anchor.start], text, *self.lines[anchor.stop :]])

    def with_only(self, anchor: Span, text: str) -> str:
        """Like `with_text`, but without the ops beside the anchor, and beside the ops around it."""
        stops = [span.stop for span in self.spans if span.start in anchor.around] if anchor.around else []
        lines = [*(self.lines[start] for start in anchor.around), text, *(self.lines[stop - 1] for stop in stops[::-1])]
        return self._outside[0] + "\n".join([*lines, self._outside[1]])

    def _lines_of(self, span: Span) -> list[str]:
        return self.lines[span.start : span.stop]

    @cached_property
    def _outside(self) -> tuple[str, str]:
        top = self.spans[0]
        return "\n".join([*self.lines[: top.start], ""]), "\n".join(self.lines[top.stop :])

    @cached_property
    def _alias_of(self) -> list[tuple[str, str]]:
        """Each value that has an alias, the longest first. Only a value in brackets cannot be part of another word."""
        values = {self.aliases.expand(name).strip(): name for name, _ in definitions(self._outside[0])}
        return sorted((pair for pair in values.items() if pair[0].endswith(">")), key=lambda pair: -len(pair[0]))

    @cached_property
    def _locations(self) -> list[tuple[int, int, int]]:
        """The line, start and end of each location in the top op."""
        top = self.spans[0]
        return [(line, *span) for line in range(top.start, top.stop) for span in location_spans(self.lines[line])]

    def _original_location(self, location: re.Match[str]) -> str:
        def original(place: re.Match[str]) -> str:
            numbered = _NUMBERED.fullmatch(place[0])
            if numbered is None or int(numbered[1]) >= len(self._locations):
                return "unknown"
            line, start, stop = self._locations[int(numbered[1])]
            return self.lines[line][start:stop].partition("(")[2][:-1]

        return f" loc({PLACE.sub(original, location[1])})"

    def _unneeded(self, anchor: Span) -> Iterator[Span]:
        """The symbols beside the anchor, and beside the ops around it, that nothing else mentions."""
        unneeded = [
            span
            for span in self.spans
            if span.symbol and span.around and span.around[-1] in anchor.around
            if span.start not in (anchor.start, *anchor.around)
        ]
        left_out = {line for span in unneeded for line in range(span.start, span.stop)}
        text = "\n".join(line for number, line in enumerate(self.lines) if number not in left_out)
        while text:
            mentioned = set(map(symbol_name, _SYMBOLS.findall(text)))
            text = "\n".join(self.text_of(span) for span in unneeded if span.symbol in mentioned)
            unneeded = [span for span in unneeded if span.symbol not in mentioned]
        return iter(unneeded)


def with_printed_anchor(text: str, printout: str) -> str:
    """A tool's input with its printout as the anchor, so that each later run gives the ops the same locations."""
    dump = DumpText(text)
    anchor = next(span for span in dump.spans if ANCHOR in dump.lines[span.stop - 1])
    return dump.with_text(anchor, dump.in_place_of(anchor, printout))


def possible_anchors(before: DumpText, after: DumpText, target: str, is_nested: bool) -> list[tuple[Span, Span]]:
    """The ops that a pass with this target may have run on, in both dumps, the likeliest first."""
    if not (before.spans and after.spans and before.spans[0].is_module):
        return []
    old, new = ([span for span in dump.spans[1:] if span.symbol == target] for dump in (before, after))
    changed = [
        pair
        for pair in (zip(old, new, strict=True) if len(old) == len(new) else ())
        if (target and len(old) == 1)
        or before.aliases.expand(before.text_of(pair[0])) != after.aliases.expand(after.text_of(pair[1]))
    ]
    top = before.spans[0], after.spans[0]
    if target or (changed and is_nested):
        return changed[::-1]
    return [top, *changed[::-1]]


def anchor_in(top: Operation, index: int) -> Operation:
    """The op of a dump's span with this index. `top` is the root of the dump's module, or else that op itself."""
    if top is not top.module.root:
        return top
    if index == 0 and top.module.body.first:
        return top.module.body.first
    dump = DumpText(top.module.text())
    op, span = top, dump.spans[index]
    starts = (*span.around, span.start)
    for depth, start in enumerate(starts):
        siblings = [other for other in dump.spans if other.around == starts[:depth]]
        wanted = next(other for other in siblings if other.start == start)
        same_named = [other for other in siblings if other.symbol == wanted.symbol]
        found = [
            inner for block in op.blocks for inner in block if inner.blocks and span_symbol(inner) == wanted.symbol
        ]
        if len(found) != len(same_named):
            raise UnreadableReportsError("irstep cannot find the op that this pass ran on, so any steps are observed.")
        op = found[same_named.index(wanted)]
    return op


def span_symbol(op: Operation) -> str | None:
    """The `Span.symbol` of an op with regions; None if it has no span."""
    is_module = op.module.format.semantics.is_module
    is_member = op.parent is not None and is_module(op.parent) and not op.results
    return symbol_of(op) or ("" if is_module(op) or is_member else None)
