"""Cuts MLIR text into pieces: the parts of the text that each op, block and region holds."""

from collections.abc import Iterator
from enum import IntEnum
from typing import TypeAlias

from irstep.formats.mlir.parsing.name_slots import (
    PieceSyntax,
    split_at_names,
    split_names,
    syntax_of,
    without_weights_and_location,
)
from irstep.formats.mlir.parsing.op_bounds import (
    GENERIC_REGIONS,
    HEAD,
    end_of_gap,
    may_hold_bare_ops,
    scan,
    skip_preamble,
)
from irstep.formats.mlir.text.lexing import SLOT, ParseError, skip_trivia
from irstep.formats.scanning import Regex
from irstep.ir.snippets import GAP
from irstep.limits import MAX_NESTING

CUT_OFF = "the text is cut off inside a region"

# A line after which something else clearly starts. Its skeleton alone says what it is.
# At any other line the match is empty, so that `finditer` passes over none.
_WHOLE_LINE = Regex(
    r'.*+\n(?= *+%[0-9]++ = ["a-z]|'  # the usual case of what follows, which is quicker by itself
    r'[ \t]*+(?:%(?:[\w:]++|[a-z][a-z0-9_.-]*+)(?:, %\w++)*+ = ["a-z]|"[\w.]++"\(|[}^]|return\b'
    r"|[a-z][a-z_]*+\.[\w.]++(?:[ \n][^=,]|[<(]%)))|"
)
_LONGEST_QUOTE = 40


class Piece(IntEnum):
    """The kinds of piece."""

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

_Line: TypeAlias = tuple[Piece, PieceSyntax, str | None, str | None]
"""A whole line's kind and syntax, and the brackets around the regions that it closes and opens."""
_kept_lines: dict[str, _Line] = {}
"""Whole lines by their skeletons. They are kept between texts, since the dumps of a run share most."""
_MOST_KEPT_LINES = 8_192
_LONGEST_KEPT_LINE = 4_000


class _OpenRegions:
    """The regions around the place that is being read."""

    def __init__(self) -> None:
        self.brackets: list[str] = []
        """For each region, the brackets that are open around it."""
        self.owners: list[PieceSyntax] = []
        self.is_indented = False
        """Whether the outermost op is indented, which shows that the text was taken from inside another op."""

    def follow(self, syntax: PieceSyntax, closed: str | None, opened: str | None, position: int) -> None:
        """Go past a piece that closes or opens a region."""
        if closed is not None and self.brackets:
            self.brackets.pop()
            syntax = self.owners.pop()
        if opened is not None:
            self.brackets.append(opened)
            self.owners.append(syntax)
            if len(self.brackets) > MAX_NESTING:
                raise ParseError(f"regions are nested deeper than the limit of {MAX_NESTING:,}", position)

    @property
    def allow_bare_ops(self) -> bool:
        """Whether an op here may leave out its dialect. All did so in `func`, before that became `func.func`."""
        owners = self.owners
        return bool(owners) and (
            may_hold_bare_ops(owners[-1].operator) or any(owner.operator == "func" for owner in owners[:3])
        )

    @property
    def must_close(self) -> bool:
        """Whether a whole program is open. A snippet may stop inside a loop, or inside a function of a larger text."""
        whole = ("module",) if self.is_indented else ("func", "module")
        return any(owner.operator.endswith(whole) for owner in self.owners)


def cut_pieces(text: str, position: int, end: int) -> Iterator[tuple[Piece, str, list[str], PieceSyntax]]:
    """Yield each piece's kind, its text, that text split around its names, and its syntax.

    Joined, the pieces give the text back. A snippet may close regions that it did not open, or leave some open.
    """
    regions = _OpenRegions()
    brackets = regions.brackets
    if len(_kept_lines) > _MOST_KEPT_LINES:
        _kept_lines.clear()
    other_lines: dict[str, _Line] = {}
    kept, plain_op = _kept_lines.get, Piece.OP
    syntax = _NO_SYNTAX
    while position < end:
        line = skeleton = ""
        for found in _WHOLE_LINE.finditer(text, position, end) if brackets else ():
            line = found[0]
            parts = split_names(line)
            skeleton = SLOT.join(parts[::2])
            seen = (
                kept(skeleton) or kept(skeleton := without_weights_and_location(skeleton)) or other_lines.get(skeleton)
            )
            if seen is None:
                break
            kind, syntax, closed, opened = seen
            if kind is not plain_op:
                if closed is not None and closed != brackets[-1]:
                    break
                regions.follow(syntax, closed, opened, position)
            yield kind, line, parts, syntax
            position += len(line)
            if not brackets:
                skeleton = ""
                break
        if not brackets:
            start = skip_preamble(text, position, end)
            if start < end:
                start = position if text[start] in "}^" else max(position, text.rfind("\n", position, start) + 1)
            if start > position:
                yield Piece.AROUND, text[position:start], [], _NO_SYNTAX
                position = start
            if start == end:
                break
        kind, stop, closed, opened = _next_piece(text, position, end, regions)
        if opened is not None or len(brackets) > (closed is not None):
            stop = end if skip_trivia(text, stop, end) == end else stop
        piece = text[position:stop]
        if stop == end and kind is not Piece.CLOSE and regions.must_close and end_of_gap(piece) is None:
            break
        parts, syntax = split_at_names(piece)
        if not brackets:
            regions.is_indented = is_indented(piece)
        if skeleton.strip() and stop == position + len(line) and syntax_of(skeleton) is syntax:
            # A `},` with no bracket around it means something else in a snippet that starts at a label.
            is_kept = len(skeleton) < _LONGEST_KEPT_LINE and (closed or not syntax.code.startswith("},"))
            (_kept_lines if is_kept else other_lines)[skeleton] = kind, syntax, closed, opened
        regions.follow(syntax, closed, opened, position)
        yield kind, piece, parts, syntax
        position = stop
    if regions.must_close and (position < end or syntax.operator != GAP):
        raise ParseError(CUT_OFF, end - 1)


def is_indented(piece: str) -> bool:
    return piece.startswith((" ", "\t"))


def _next_piece(text: str, position: int, end: int, regions: _OpenRegions) -> tuple[Piece, int, str | None, str | None]:
    """The next piece's kind and end, and the brackets around the regions that it closes and opens."""
    brackets, bare_ops = regions.brackets, regions.allow_bare_ops
    start = skip_trivia(text, position, end)
    if start == end:
        raise ParseError(CUT_OFF, end - 1)
    if text[start] == "}":
        closed = brackets[-1] if brackets else ""
        if not (brackets and regions.owners[-1].operator) and text.startswith((")", ","), start + 1):
            closed = GENERIC_REGIONS  # of an op that starts before the snippet
        outer = regions.owners[-2:-1]
        bare_ops = bool(outer) and (may_hold_bare_ops(outer[0].operator) or regions.owners[0].operator == "func")
        stop, opened = scan(text, start + 1, end, closed, bare_ops=bare_ops)
        return Piece.CLOSE if opened is None else Piece.BETWEEN, stop, closed, opened
    if text[start] == "^":
        return Piece.LABEL, scan(text, start + 1, end, operator="^")[0], None, None if brackets else ""
    head = HEAD.match(text, start, end)
    if head is None:
        found = text[start : min(end, start + _LONGEST_QUOTE)].partition("\n")[0]
        cut_off = brackets and text.find("\n", start, end - 1) < 0
        raise ParseError(
            "the text is cut off inside an op" if cut_off else f"expected an op, but found {found!r}", start
        )
    if head["gap"]:
        return Piece.OP, end_of_gap(text, start, end) or end, None, None
    stop, opened = scan(text, head.end(), end, operator=head["operator"], bare_ops=bare_ops)
    return Piece.OP if opened is None else Piece.OPEN, stop, None, opened
