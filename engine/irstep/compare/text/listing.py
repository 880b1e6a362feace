"""Which op each line of a module's text belongs to. Lines are counted at once, and printed only when asked for."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator
from copy import copy
from itertools import accumulate, compress, count
from operator import not_
from typing import NamedTuple
from zlib import crc32

from irstep.ir import Analysis, Block, Kind, Module, Operation, Region, Value
from irstep.ir.printer import Piece, pieces

CODE_LINE = b"\1"
COMMENT_LINE = b"\2"
"""A line that only holds a comment on an op, or sets one apart."""

_LONGEST_LINE = 50_000
_COUNTED_AT_ONCE = 500
_VARIABLE = re.compile(r"\b[A-Za-z_]\w*+(?!\s*[(\w])", re.ASCII)
"""A name that is neither called, nor a keyword or type before another word."""
_COMMENT = re.compile(r"\s*(?:#\s|//|\Z)")


class PrintedEntry(NamedTuple):
    """The lines of one entry of a listing, with what is needed to compare them once the module has moved on."""

    lines: list[str]
    names: dict[str, int]
    """The ids of the values and blocks that the lines may name. A variable has no id, so it gets a negative number."""
    structure: Hashable
    """What the lines say besides names. It is equal for two texts that differ only in spelling."""
    operator: str
    function: str


class _LineKinds(dict[str, bytes]):
    """The kinds of the lines in the text of an op without regions; empty where only printing it can tell."""

    def __init__(self, lines_vary: bool) -> None:
        self._lines_vary = lines_vary

    def __missing__(self, text: str) -> bytes:
        if not text.endswith("\n"):
            kinds = b""
        elif text.find("\n") + 1 == len(text):
            kinds = CODE_LINE
        else:
            kinds = b"" if self._lines_vary else _kinds_of_lines(text)
        self[text] = kinds
        return kinds


class _KnownTexts(Analysis):
    """Keeps a module's `_LineKinds`, since most ops keep their text from pass to pass."""

    depends_on = ("discarded",)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.kinds = _LineKinds(module.format.text_constraints.fill_changes_lines)


def count_lines_gradually(module: Module) -> Iterator[None]:
    """Count the lines of all ops' texts, with pauses, so that a later `Listing` only looks them up."""
    for first in range(0, len(module.nodes), _COUNTED_AT_ONCE):
        known = _KnownTexts.of(module).kinds
        for node in module.nodes[first : first + _COUNTED_AT_ONCE]:
            if type(node) is Operation and not node.regions and len(node.text) < _LONGEST_LINE:
                known[node.text]
        yield


class Listing:
    """The layout of a module's text at one moment.

    An entry is a piece of text that starts a line, with the pieces that follow it up to the end of a line.
    """

    def __init__(self, module: Module) -> None:
        self._format = module.format
        self.entries: list[Piece] = []
        self.kinds: list[bytes] = []
        """For each entry, a byte for each of its lines: `CODE_LINE` or `COMMENT_LINE`."""
        self.entry_of: dict[Piece, Piece] = {}
        """The entry of each piece that starts in the middle of a line."""
        self.printed: dict[Piece, PrintedEntry] = {}
        self.blocks: list[Block] = []
        self._followers: dict[Piece, list[Piece]] = {}
        self._filled: dict[Piece, str] = {}
        """The texts that had to be printed to count their lines."""
        self._first_lines: list[int] | None = None
        ends = self._list(module)
        self._index_entries()
        self._functions = self._outermost_functions(ends)

    def ordered_like(self, other: "Listing") -> "Listing":
        """This listing with its functions in the order that they have in another, so that each can face itself."""
        if not (order := self._order_like(other)):
            return self
        ordered = copy(self)
        ordered._first_lines = [self.starts[index] for index in order]
        ordered.entries = [self.entries[index] for index in order]
        ordered.kinds = [self.kinds[index] for index in order]
        ordered._index_entries()
        return ordered

    def _list(self, module: Module) -> dict[Operation | None, int]:
        """Find the entries and their lines. Returns where the entries of each op with regions end."""
        found, known = list(pieces(module.root)), _KnownTexts.of(module).kinds
        kinds = [known[piece.text] if type(piece) is Operation and not piece.regions else b"" for piece in found]
        ends: dict[Operation | None, int] = {}
        done = 0
        for at in compress(count(), map(not_, kinds)):
            if at < done:
                continue
            self.entries += found[done:at]
            self.kinds += kinds[done:at]
            parts: list[Piece] = []
            texts: list[str] = []
            for done in range(at + 1, len(found) + 1):
                piece = found[done - 1]
                if text := self._text_to_count(piece):
                    parts.append(piece)
                    texts.append(text)
                if type(piece) is Region:
                    ends[piece.owner] = len(self.entries) + bool(parts)
                elif type(piece) is Block:
                    self.blocks.append(piece)
                if not texts or texts[-1].endswith("\n"):
                    break
            if parts:
                self._add_entry(parts, texts)
        self.entries += found[done:]
        self.kinds += kinds[done:]
        return ends

    def _text_to_count(self, piece: Piece) -> str:
        """A text with the piece's lines. Printing may give text to an implicit op, or add lines to a header."""
        text, lines_vary = piece.text, self._format.text_constraints.fill_changes_lines
        is_long = type(piece) is Operation and (piece.regions or lines_vary) and text.count("\n") > 1
        if not text or is_long or (lines_vary and text[-1] != "\n"):
            text = self._filled[piece] = self._format.fill(piece)
        return text

    def _add_entry(self, parts: list[Piece], texts: list[str]) -> None:
        entry, *followers = parts
        lines = sum(text.count("\n") for text in texts) + (not texts[-1].endswith("\n"))
        has_comments = type(entry) is Operation and entry.block and texts[0].count("\n") > 1
        self.entries.append(entry)
        self.kinds.append((_kinds_of_lines(texts[0]) if has_comments else b"").ljust(lines, CODE_LINE))
        if followers:
            self._followers[entry] = followers
            self.entry_of.update(dict.fromkeys(followers, entry))

    def _index_entries(self) -> None:
        self.index = dict(zip(self.entries, count()))
        self.starts = list(accumulate(map(len, self.kinds), initial=0))
        """The first line of each entry, counted from 0, and then the number of lines."""
        self.line_kinds = b"".join(self.kinds)
        self.has_comments = COMMENT_LINE in self.line_kinds

    @property
    def is_reordered(self) -> bool:
        return self._first_lines is not None

    def number_of(self, line: int) -> int:
        """The number that a line has in the text itself, counted from 1."""
        if self._first_lines is None:
            return line + 1
        index = bisect_right(self.starts, line) - 1
        return self._first_lines[index] + line - self.starts[index] + 1

    def entry_at(self, line: int) -> tuple[Piece, int]:
        """The entry that holds a line, and the line's number within it."""
        index = bisect_right(self.starts, line) - 1
        return self.entries[index], line - self.starts[index]

    def lines_of(self, piece: Piece) -> range:
        """The lines of a piece's entry; none if the text lacks it."""
        index = self.index.get(self.entry_of.get(piece, piece))
        return range(0) if index is None else range(self.starts[index], self.starts[index + 1])

    def parts_of(self, entry: Piece) -> list[Piece]:
        return [entry, *self._followers.get(entry, ())]

    def print(self, entry: Piece) -> PrintedEntry:
        """An entry's lines. Unless it has been printed before, the module must be as it was for this listing."""
        if entry not in self.printed:
            format, parts = self._format, self.parts_of(entry)
            text = "".join(self._filled.get(part) or format.fill(part) for part in parts).removesuffix("\n")
            lines = [_shortened(line).expandtabs(4) for line in text.split("\n")]
            lines += [""] * (len(self.lines_of(entry)) - len(lines))
            op = owner(entry)
            ops = [part for part in parts if isinstance(part, Operation) and part.block and format.has_values]
            structure = [(format.signature(op), [value.type for value in op.operands]) for op in ops]
            function = op.function if op else None
            self.printed[entry] = PrintedEntry(
                lines,
                {name: id for part in parts for name, id in _names(part)} if format.has_values else _variables(text),
                repr(structure) if len(ops) == len(parts) and not any(op.regions for op in ops) else None,
                op.name if op else "",
                function.label if function and function.block else "",
            )
        return self.printed[entry]

    def _outermost_functions(self, ends: dict[Operation | None, int]) -> dict[Operation, tuple[Block, range]]:
        """The block and the entries of each function that is in no other."""
        functions, done = {}, 0
        for op in sorted((op for op in ends if op and op in self.index), key=self.index.__getitem__):
            if self.index[op] >= done and op.block and op.meaning.function:
                functions[op], done = (op.block, range(self.index[op], ends[op])), ends[op]
        return functions

    def _order_like(self, other: "Listing") -> list[int] | None:
        """The indexes of the entries once the functions of each block have swapped places; None if none need to."""
        spans: dict[Operation, range] = {}
        siblings: dict[Block, list[Operation]] = defaultdict(list)
        for op, (block, span) in self._functions.items():
            if op in other.index:
                spans[op] = span
                siblings[block].append(op)
        occupants = {
            place: op
            for ops in siblings.values()
            for place, op in zip(ops, sorted(ops, key=other.index.__getitem__), strict=True)
        }
        if all(place is op for place, op in occupants.items()):
            return None
        order: list[int] = []
        done = 0
        for place, span in spans.items():
            order += [*range(done, span.start), *spans[occupants[place]]]
            done = span.stop
        return [*order, *range(done, len(self.entries))]


def owner(piece: Piece) -> Operation | None:
    """The op that a piece of text belongs to; None for what comes before or after all ops."""
    op = piece.parent if isinstance(piece, Block) else piece.owner if isinstance(piece, Region) else piece
    return op if op is not None and op.block is not None else None


def _kinds_of_lines(text: str) -> bytes:
    lines = text.removesuffix("\n").split("\n")
    return b"".join([COMMENT_LINE if found else CODE_LINE for found in map(_COMMENT.match, lines)])


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "…"


def _variables(text: str) -> dict[str, int]:
    return {name: ~crc32(name.encode()) for name in _VARIABLE.findall(text)}


def _names(piece: Piece) -> list[tuple[str, int]]:
    op = owner(piece)
    named: list[Value | Block] = []
    if isinstance(piece, Block):
        named += [piece, *piece.arguments]
    elif op is not None:
        named += [value for value in op.inputs if value.kind is not Kind.LITERAL]
        named += [*op.successors, *op.results, *(value for region in op.regions for value in _arguments(region))]
        inner = op.blocks[0] if piece is op and op.meaning.function and op.blocks and not op.blocks[0].arguments else ()
        named += [
            result for first in inner if not first.operands and first.meaning.parameter for result in first.results
        ]
    # Several results may be defined under one name, as `%3#0` and `%3#1` are.
    stems = [(result.name.partition("#")[0], result.id) for result in (op.results[:1] if op else ())]
    return stems + [(node.name, node.id) for node in named]


def _arguments(region: Region) -> list[Value]:
    return region.blocks[0].arguments if region.blocks else []
