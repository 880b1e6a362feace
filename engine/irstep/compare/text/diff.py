"""The text of the IR at two places of a trace, such as before and after a pass, side by side."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, count, islice
from typing import Literal, NamedTuple, TypeAlias

from irstep.compare.summary import (
    ChangeSummary,
    Tally,
    count_layers,
    count_operators,
    count_types,
    layer_tallies,
    tallies,
    type_tallies,
)
from irstep.compare.text.alignment import NO_LINE, LineAlignment
from irstep.compare.text.listing import Listing, PrintedEntry, owner
from irstep.compare.text.words import Span, Word, alias_length, annotations_in, differing, outside, words_of
from irstep.ir import Block, Module, Operation, Region
from irstep.ir.edits import SetField, SetList
from irstep.ir.printer import Piece
from irstep.trace import Cursor

Mark: TypeAlias = Literal["", "erased", "created", "changed", "moved", "reordered"]
"""A line that is `reordered` has moved within the text, which changes nothing."""

_FIRST_ROWS = 160
_AROUND = 2


class DiffLine(NamedTuple):
    """One line of one of the two texts."""

    number: int
    """Counted from 1."""
    text: str
    mark: Mark
    op: int | None
    """The id of its op; None before and after all ops."""
    operator: str
    function: str
    changed_words: Sequence[Span]
    names: Sequence[Word]
    """The words that name a value or a block. Their keys are the same in both texts; see `PrintedEntry.names`."""
    annotations: Sequence[Span]


Row: TypeAlias = tuple[DiffLine | None, DiffLine | None]


class TextDiff:
    """The rows of two texts. Making it costs the number of lines and edits; only the rows asked for are printed.

    It moves the cursor to both places when it has to print, and back again.
    """

    def __init__(self, cursor: Cursor, start: int, stop: int) -> None:
        """`start` and `stop` are offsets in the journal."""
        self.cursor, self.span = cursor, (start, stop)
        self._rows: dict[int, Row] = {}
        with cursor.at(stop) as module:
            self.new = Listing(module)
            self._read_steps(module)
            made = _counted(module, self._touched)
            after = count_operators(made), count_types(made)
            self._has_layers = _has_layers(module, made)
            headers = {entry: self.new.print(entry).lines for entry in self._headers(module)}
            with cursor.at(start):
                self.old = self.new if start == stop else Listing(module, like=self.new)
                gone = _counted(module, self._touched)
                self._has_layers = self._has_layers or _has_layers(module, gone)
                self._operators = tallies(count_operators(gone), after[0])
                self._types = type_tallies(count_types(gone), after[1])
                self._touched_ops = gone, made
                self._align(headers)
                for entry in self._entries(self._first_rows()):
                    if entry in self.old.index:
                        self.old.print(entry)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.alignment.old_lines)

    @property
    def ops_to_locate(self) -> int:
        """How many ops the tallies by layer have to look at."""
        return len(self._touched) + len(self._respelled) if self._has_layers else 0

    def summary(self, with_layers: bool = True) -> ChangeSummary:
        """The change in figures. Layers take the longest, since each op's location must be read."""
        return ChangeSummary(self._operators, self._types, self._layers if with_layers and self._has_layers else [])

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        """Some rows, counted from 0. Ask for many at once, since each call may have to cross the steps twice."""
        missing = [number for number in numbers if number not in self._rows]
        self.print_rows(missing)
        self._rows.update((number, self._row(number)) for number in missing)
        return [self._rows[number] for number in numbers]

    def print_rows(self, numbers: Iterable[int], is_old: bool | None = None) -> None:
        """Print some rows of both texts, or of one, so that asking for them later does not move the cursor."""
        entries = self._entries(numbers)
        for side in (True, False) if is_old is None else (is_old,):
            if unprinted := self._unprinted(entries, side):
                with self.cursor.at(self.span[not side]):
                    for entry in unprinted:
                        (self.old if side else self.new).print(entry)

    def is_printed(self, numbers: Iterable[int], is_old: bool) -> bool:
        return not self._unprinted(self._entries(numbers), is_old)

    def edits_to(self, is_old: bool) -> int:
        """How many edits lie between the cursor and one of the two texts."""
        low, high = sorted((self.cursor.offset, self.span[not is_old]))
        return sum(map(len, self.cursor.trace.journal[low:high]))

    def rows_of(self, op: Operation) -> list[int]:
        """The first row of an op in the new text, and then in the old one, as far as it is in them."""
        sides = zip((self.new.lines_of(op), self.old.lines_of(op)), reversed(self._row_of_line), strict=True)
        return list(dict.fromkeys(row_of[lines[0]] for lines, row_of in sides if lines))

    def step_of(self, op: int, is_old: bool) -> int | None:
        """The step that a line leads to.

        For an old line it is the last that touched the op, and for a new line the first.
        """
        inner = self.cursor.module.op(op)
        steps = self._last_steps if is_old else self._first_steps
        is_in_both = self.old.lines_of(inner) and self.new.lines_of(inner)
        around = () if is_in_both else inner.ancestors()  # an op may come or go with the op that holds it
        return next((steps[outer.id] for outer in (inner, *around) if outer.id in steps), None)

    def touched_by_tally(self, section: str, name: str) -> list[Operation]:
        """The ops that a tally of the summary counts."""
        counter = {"Operators": count_operators, "Types": count_types}.get(section, count_layers)
        found: dict[Operation, None] = {}
        for ops, offset in zip(self._touched_ops, self.span, strict=True):
            with self.cursor.at(offset) as module:
                nodes = (module.nodes[id] for id in (self._respelled if counter is count_layers else ()))
                kept = [node for node in nodes if isinstance(node, Operation) and node.block and node.alive]
                found.update((op, None) for op in ops + kept if name in counter([op]))
        return list(found)

    @cached_property
    def _layers(self) -> list[Tally]:
        nodes = (self.cursor.module.nodes[id] for id in dict.fromkeys(self._respelled) if id not in self._last_steps)
        kept = [node for node in nodes if isinstance(node, Operation) and node.block is not None]
        touched, untouched = [], []
        for ops, offset in zip(self._touched_ops, self.span, strict=True):
            with self.cursor.at(offset if ops or kept else self.cursor.offset):
                touched.append(count_layers(ops))
                untouched.append(count_layers(kept))
        return layer_tallies(*touched, *untouched)

    @cached_property
    def _row_of_line(self) -> list[list[int]]:
        sides = self.alignment.old_lines, self.alignment.new_lines
        return [list(compress(count(), map(NO_LINE.__ne__, lines))) for lines in sides]

    def _read_steps(self, module: Module) -> None:
        """Note which steps touched each op, and which other pieces of text they rewrote."""
        trace, (start, stop) = self.cursor.trace, self.span
        numbers = range(bisect_right(trace.offsets, start), bisect_right(trace.offsets, stop))
        touches = [(op, number) for number in numbers for ops in trace.change(number) for op in ops]
        self._last_steps, self._first_steps = dict(touches), dict(reversed(touches))
        self._touched = [module.op(id) for id in self._last_steps]
        self._rewritten = {
            module.nodes[id]
            for number in numbers
            for edit in trace.step(number).edits
            if type(edit) is SetField and edit.field == "text"
            for id in edit.nodes
        }
        self._respelled: list[int] = []
        """The ids of the nodes whose comments or locations may differ, and so their layers."""
        for edit in trace.journal[stop - 1] if stop > start else ():  # renumbering may swap commutative operands
            if type(edit) is SetList and edit.field == "operands":
                self._rewritten.add(module.nodes[edit.node])
            elif type(edit) is SetField and edit.field == "text":
                self._respelled += edit.nodes
        for op in self._touched:
            if not op.operands and op.parent and op.meaning.parameter:  # its function's header lists it
                self._rewritten.add(op.parent)
            elif not op.text:  # a mark such as that of a computation's root shows on its operand's line
                self._rewritten.update(value.owner for value in op.operands if isinstance(value.owner, Operation))

    def _headers(self, module: Module) -> Iterator[Piece]:
        """The entries whose lines are aligned by their text: what is outside all ops, and long changed headers."""
        outer: list[Piece] = [module.root, module.body, *module.root.regions]
        long = [op for op in self._touched if op.regions and len(self.new.lines_of(op)) > 1]
        return (entry for entry in chain(outer, long) if entry in self.new.index)

    def _align(self, new_headers: dict[Piece, list[str]]) -> None:
        old, new = self.old, self.new
        self._changed: set[Piece] = set(self._touched)
        holders = [op for op in self._touched if op.regions]
        inner: list[Piece] = [
            *(part for op in holders for part in op.regions),
            *(b for op in holders for b in op.blocks),
        ]
        rewritten = (node for node in self._rewritten if isinstance(node, Operation | Block | Region))
        candidates: set[Piece] = {*self._changed, *inner, *rewritten}
        for listing in (old, new):
            self._changed.update([listing.entry_of[piece] for piece in self._changed & listing.entry_of.keys()])
            candidates.update([listing.entry_of[piece] for piece in candidates & listing.entry_of.keys()])
        self._candidates = candidates
        self._headers_of = {e: (old.print(e).lines, lines) for e, lines in new_headers.items() if e in old.index}
        self.alignment = LineAlignment(old, new, candidates, self._headers_of)

    def _first_rows(self) -> list[int]:
        """The rows that a first screen is likely to show. Printing them at once saves crossing the steps again."""
        rows = self.alignment.code_rows
        shown = map(self.alignment.with_context, self.alignment.changes)
        near = chain.from_iterable(range(max(at.start - _AROUND, 0), min(at.stop + _AROUND, len(rows))) for at in shown)
        return [rows[index] for index in islice(chain(near, range(len(rows))), _FIRST_ROWS)]

    def _entries(self, rows: Iterable[int]) -> set[Piece]:
        sides = (self.old, self.alignment.old_lines), (self.new, self.alignment.new_lines)
        return {side.entry_at(lines[row])[0] for row in rows for side, lines in sides if lines[row] != NO_LINE}

    def _unprinted(self, entries: Iterable[Piece], is_old: bool) -> list[Piece]:
        listing = self.old if is_old else self.new
        return [entry for entry in entries if entry in listing.index and entry not in listing.printed]

    def _row(self, number: int) -> Row:
        old, new = self.alignment.old_lines[number], self.alignment.new_lines[number]
        return self._line(self.old, old, self.new, new), self._line(self.new, new, self.old, old)

    def _line(self, listing: Listing, line: int, other: Listing, facing: int) -> DiffLine | None:
        if line == NO_LINE:
            return None
        entry, within = listing.entry_at(line)
        printed, op = listing.printed[entry], owner(entry)
        text = printed.lines[within]
        words, annotations = words_of(text, printed.names), annotations_in(text)
        mark: Mark = "erased" if listing is self.old else "created"
        spans: list[Span] = []
        if entry in other.index:
            is_in_place = entry in self.alignment.in_place
            partner = within if not is_in_place else NO_LINE if facing == NO_LINE else other.entry_at(facing)[1]
            theirs, is_compared = other.printed[entry], entry in self._candidates or entry in self._headers_of
            has_partner = 0 <= partner < len(theirs.lines)
            their_spans: list[Span] = []
            if is_compared and has_partner and listing is self.old:
                spans, their_spans = _changed_words((printed, within), (theirs, partner))
            elif is_compared and has_partner:
                their_spans, spans = _changed_words((theirs, partner), (printed, within))
            if not is_in_place:
                mark = "moved" if is_compared else "reordered"
            elif has_partner or not is_compared or (op and not outside(words, annotations)):
                is_touched = op is not None and entry in self._changed and not within
                mark = "changed" if spans or their_spans or is_touched else ""
        names = [word for word in words if isinstance(word.key, int)]
        return DiffLine(
            listing.number_of(line),
            text,
            mark,
            op.id if op else None,
            printed.operator,
            printed.function,
            spans,
            names,
            annotations,
        )


def _counted(module: Module, touched: Iterable[Operation]) -> list[Operation]:
    """The ops that are in the module now, and that its compiler would count."""
    format = module.format
    ops = [op for op in touched if op.alive and op.block is not None and not format.is_marker(op)]
    has_functions = any(op.regions and op.meaning.function for op in ops)
    return list(filter(set(format.counted(module)).__contains__, ops)) if has_functions else ops


def _has_layers(module: Module, touched: Sequence[Operation]) -> bool:
    """Whether the text names layers, in the entry function or where a change begins."""
    graphs = {module.format.entry(module), *(op.function for op in touched[:1])}
    return any(map(module.format.layer_names.are_present, graphs))


def _changed_words(old: tuple[PrintedEntry, int], new: tuple[PrintedEntry, int]) -> tuple[list[Span], list[Span]]:
    """The spans that differ between a line of each. Of an op, comments and locations do not count."""
    same_structure = old[0].structure is not None and old[0].structure == new[0].structure
    sides = []
    for printed, within in (old, new):
        text = printed.lines[within]
        words = outside(
            words_of(text, printed.names), annotations_in(text) if printed.operator else [(0, alias_length(text))]
        )
        sides.append([word for word in words if isinstance(word.key, int)] if same_structure else words)
    return differing(*sides)
