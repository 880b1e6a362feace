"""Cuts MLIR text into the pieces that the nodes hold."""

import re
from collections.abc import Iterator
from enum import IntEnum

from irstep.formats.mlir.lexing import SLOT, SyntaxFault, skip_trivia
from irstep.formats.mlir.name_slots import PieceSyntax, dissect, skeleton_of, split_names, syntax_of
from irstep.formats.mlir.op_bounds import HEAD, scan, skip_preamble
from irstep.limits import MAX_NESTING

# A line after which something else clearly starts. Its skeleton alone says what it is.
_WHOLE_LINE = re.compile(r'.*+\n(?=[ \t]*+(?:%[\w:]++ = ["a-z]|"[\w.]++"\(|[}^]|return\b|[a-z]++\.[\w.]++[ \n][^=,]))')
_SHOWN = 40


class Piece(IntEnum):
    OP = 0
    """An op without regions."""
    OPEN = 1
    """An op up to its first region."""
    LABEL = 2
    BETWEEN = 3
    """From the end of one region to the start of the next."""
    CLOSE = 4
    """From the end of the last region to the end of the op."""
    AROUND = 5
    """Comments, aliases and resources before, between or after the top-level ops."""


_NO_SYNTAX = PieceSyntax("")


def cut_pieces(text: str, position: int, end: int) -> Iterator[tuple[Piece, str, list[str], PieceSyntax]]:
    """Each piece with its kind, its parts and their layout. Together they are the text."""
    regions: list[str] = []  # for each open region, the brackets that are open around it
    known: dict[str, tuple[Piece, PieceSyntax, str | None, str | None]] = {}
    whole_line, plain_op = _WHOLE_LINE.match, Piece.OP
    while position < end:
        skeleton = ""
        if not regions:
            start = skip_preamble(text, position, end)
            if start < end:
                start = max(position, text.rfind("\n", position, start) + 1)
            if start > position:
                yield Piece.AROUND, text[position:start], [], _NO_SYNTAX
                position = start
            if start == end:
                break
        elif line := whole_line(text, position, end):
            piece = line[0]
            parts = split_names(piece)
            if seen := known.get(SLOT.join(parts[::2])) or known.get(skeleton := skeleton_of(parts)):
                kind, syntax, closed, opened = seen
                if kind is plain_op or closed in (None, regions[-1]):
                    if kind is not plain_op:
                        _follow(regions, closed, opened, position)
                    yield kind, piece, parts, syntax
                    position = line.end()
                    continue
        kind, stop, closed, opened = _next_piece(text, position, end, regions)
        piece = text[position:stop]
        parts, syntax = dissect(piece)
        if skeleton and line and stop == line.end() and syntax_of(skeleton) is syntax:
            known[skeleton] = kind, syntax, closed, opened
        _follow(regions, closed, opened, position)
        yield kind, piece, parts, syntax
        position = stop
    if regions:
        raise SyntaxFault("the text is cut off inside a region", end - 1)


def _follow(regions: list[str], closed: str | None, opened: str | None, position: int) -> None:
    if closed is not None:
        regions.pop()
    if opened is not None:
        regions.append(opened)
        if len(regions) > MAX_NESTING:
            raise SyntaxFault(f"regions are nested deeper than the limit of {MAX_NESTING:,}", position)


def _next_piece(text: str, position: int, end: int, regions: list[str]) -> tuple[Piece, int, str | None, str | None]:
    """Its kind and end, and the brackets around the regions that it closes and opens."""
    start = skip_trivia(text, position, end)
    if start == end:
        raise SyntaxFault("the text is cut off inside a region", end - 1)
    if regions and text[start] == "}":
        stop, opened = scan(text, start + 1, end, regions[-1])
        return Piece.CLOSE if opened is None else Piece.BETWEEN, stop, regions[-1], opened
    if regions and text[start] == "^":
        return Piece.LABEL, scan(text, start + 1, end, operator="^")[0], None, None
    head = HEAD.match(text, start, end)
    if head is None:
        found = text[start : min(end, start + _SHOWN)].partition("\n")[0]
        cut_off = regions and text.find("\n", start, end - 1) < 0
        raise SyntaxFault(
            "the text is cut off inside an op" if cut_off else f"expected an op, but found {found!r}", start
        )
    stop, opened = scan(text, head.end(), end, operator=head["operator"])
    if regions and stop == end:
        raise SyntaxFault("the text is cut off inside a region", end - 1)
    return Piece.OP if opened is None else Piece.OPEN, stop, None, opened
