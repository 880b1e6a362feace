"""Which op each line of a module's text belongs to. Lines are counted at once, and printed only when asked for."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable
from itertools import accumulate
from operator import not_
from typing import NamedTuple
from zlib import crc32

from irstep.ir import Analysis, Block, Kind, Module, Node, Notice, Operation, Region, Value
from irstep.ir.printer import Piece, pieces

_LONGEST_LINE = 50_000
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


class _LongTexts(Analysis):
    """Which lines of an op are code, with the text that this was found for. Most ops keep theirs from pass to pass."""

    depends_on = ("structure", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.by_op: dict[Node, tuple[str, bytes]] = {}

    def update(self, notice: Notice, node: Node) -> None:
        self.by_op.pop(node, None)


class Listing:
    """The layout of a module's text at one moment.

    An entry is a piece of text that starts a line, with the pieces that follow it up to the end of a line.
    """

    def __init__(self, module: Module) -> None:
        self._format = module.format
        self.entries: list[Piece] = []
        self.entry_of: dict[Piece, Piece] = {}
        """The entry of each piece that starts in the middle of a line."""
        self.printed: dict[Piece, PrintedEntry] = {}
        self._followers: dict[Piece, list[Piece]] = {}
        self._filled: dict[Piece, str] = {}
        """The texts that had to be printed to count their lines."""
        entries, fill, lines_vary = self.entries, module.format.fill, module.format.text_constraints.fill_changes_lines
        counts: list[int] = []
        commented: dict[Piece, bytes] = {}
        known = _LongTexts.of(module).by_op
        ends: dict[Operation | None, int] = {}
        unfinished: Piece | None = None
        for piece in pieces(module.root):
            text = piece.text
            if unfinished is None and (seen := known.get(piece)) and seen[0] is text:
                entries.append(piece)
                counts.append(len(seen[1]))
                commented[piece] = seen[1]
                continue
            count = text.count("\n")
            if type(piece) is Region:
                ends[piece.owner] = len(entries) + (bool(text) and unfinished is None)
            # Printing may give text to an implicit op, or add lines to a header.
            is_long = count > 1 and type(piece) is Operation and (piece.regions or lines_vary)
            if not text or is_long or (lines_vary and text[-1] != "\n"):
                if not (text := fill(piece)):
                    continue
                count, self._filled[piece] = text.count("\n"), text
            if unfinished is None:
                if count > 1 and type(piece) is Operation and piece.block:
                    lines = text.removesuffix("\n").split("\n")
                    commented[piece] = bytes(map(not_, map(_COMMENT.match, lines)))
                    if not (piece.regions or lines_vary) and text[-1] == "\n":
                        known[piece] = text, commented[piece]
                entries.append(piece)
                counts.append(count)
                if text[-1] != "\n":
                    unfinished = piece
            else:
                self.entry_of[piece] = unfinished
                self._followers.setdefault(unfinished, []).append(piece)
                counts[-1] += count
                unfinished = None if text[-1] == "\n" else unfinished
        if unfinished is not None:
            counts[-1] += 1
        self.index = dict(zip(entries, range(len(entries)), strict=True))
        self._first_lines: list[int] | None = None
        self._functions = self._outermost_functions(ends)
        self._commented = commented
        self._count_lines(counts)

    def order_like(self, other: "Listing") -> None:
        """List the functions in the order that they have in another listing, so that each can face itself."""
        if order := self._order_like(other):
            starts = self.starts
            self._first_lines = [starts[index] for index in order]
            self.entries = [self.entries[index] for index in order]
            self.index = dict(zip(self.entries, range(len(order)), strict=True))
            self._count_lines([starts[index + 1] - starts[index] for index in order])

    def _count_lines(self, counts: list[int]) -> None:
        commented = self._commented
        self.starts = [0, *accumulate(counts)]
        """The first line of each entry, counted from 0, and then the number of lines."""
        self.is_code = b""
        """For each line, 0 if it only holds a comment on an op or sets one apart; empty if no line does."""
        if commented:
            flags = bytearray(b"\1") * self.starts[-1]
            for op, own in commented.items():
                start = self.starts[self.index[op]]
                flags[start : start + len(own)] = own
            self.is_code = bytes(flags) if 0 in flags else b""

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

    def print(self, entry: Piece) -> PrintedEntry:
        """An entry's lines. Unless it has been printed before, the module must be as it was for this listing."""
        if entry not in self.printed:
            format, parts = self._format, [entry, *self._followers.get(entry, ())]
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
