"""The text of the IR at two places of a trace, such as before and after a pass, side by side."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain, islice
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
from irstep.compare.text.listing import Listing, owner
from irstep.compare.text.words import Span, Word, alias_length, annotations_in, differing, outside, words_of
from irstep.ir import Block, Module, Operation, Region
from irstep.ir.edits import END, Insert, Move, SetField, SetList
from irstep.ir.printer import Piece
from irstep.trace import Cursor

Mark: TypeAlias = Literal["", "erased", "created", "changed", "moved", "reordered"]
"""A line that is `reordered` has moved within the text, which changes nothing."""

_FIRST_ROWS = 100
_AROUND = 5
"""How many lines beside a change may be needed: its context, a gap too short to fold, and the row after a fold."""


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
_Place: TypeAlias = tuple[Listing, Piece, int]
"""A line of a printed entry."""
_ReadLine: TypeAlias = Callable[[_Place], tuple[list[Word], list[Span]]]
_CompareLines: TypeAlias = Callable[[_Place, _Place], tuple[list[Span], list[Span]]]


class TextDiff:
    """The rows of two texts. Making it costs the number of lines and edits; only the rows asked for are printed.

    It moves the cursor to both places when it has to print, and back again.
    """

    def __init__(self, cursor: Cursor, start: int, stop: int, ends_at_stop: bool = False) -> None:
        """`start` and `stop` are offsets in the journal.

        With `ends_at_stop` it leaves the cursor at `stop`. Coming from `start`, it then crosses the edits only once.
        """
        self.cursor, self.span = cursor, (start, stop)
        self._rows: dict[int, Row] = {}
        module, trace, origin = cursor.module, cursor.trace, cursor.offset
        steps = range(bisect_right(trace.offsets, start), bisect_right(trace.offsets, stop))
        ops: list[int] = []
        numbers: list[int] = []
        for number in steps:
            ops += chain(*trace.change(number))
            numbers += [number] * (len(ops) - len(numbers))
        self._last_steps = dict(zip(ops, numbers, strict=True))
        self._first_steps = dict(zip(reversed(ops), reversed(numbers), strict=True))
        try:
            cursor.seek_offset(start)
            cursor.define_nodes(stop)
            self._touched = list(map(module.op, self._last_steps))
            self.old, gone = Listing(module), _counted(module, self._touched)
            operators, types, had_layers = count_operators(gone), count_types(gone), _has_layers(module, gone)
            headers = {entry: self.old.print(entry).lines for entry in self._headers(module)}
            for entry in self._likely_shown():
                self.old.print(entry)
            cursor.seek_offset(stop)
            self.new, made = self.old if start == stop else Listing(module), _counted(module, self._touched)
            self._has_layers = had_layers or _has_layers(module, made)
            self._operators = tallies(operators, count_operators(made))
            self._types = type_tallies(types, count_types(made))
            self._touched_ops = gone, made
            self._find_rewritten(module, steps)
            self.old.order_like(self.new)
            self._align(headers)
            self.print_rows(() if ends_at_stop or origin == stop else self._first_rows(), is_old=False)
        finally:
            cursor.seek_offset(stop if ends_at_stop else origin)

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
        sides = (self.new.lines_of(op), False), (self.old.lines_of(op), True)
        return list(dict.fromkeys(self.alignment.row_of(lines[0], is_old) for lines, is_old in sides if lines))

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

    def _find_rewritten(self, module: Module, steps: range) -> None:
        """Note which pieces of text the steps rewrote, besides the ops that they touched."""
        trace, (start, stop) = self.cursor.trace, self.span
        self._rewritten = {
            module.nodes[id]
            for number in steps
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
        long = [op for op in self._touched if op.regions and len(self.old.lines_of(op)) > 1]
        return (entry for entry in chain(outer, long) if entry in self.old.index)

    def _likely_shown(self) -> list[Piece]:
        """The old entries that a first screen is likely to show: those around the first changes, or else the first.

        They are printed before the new text is known, which saves crossing the steps again.
        """
        old, nodes, (start, stop) = self.old, self.cursor.module.nodes, self.span
        edits = chain.from_iterable(self.cursor.trace.journal[start:stop])
        placed = (edit for edit in edits if type(edit) is Insert or type(edit) is Move)
        places = map(nodes.__getitem__, {edit.block if edit.before == END else edit.before for edit in placed})
        beside = (place.last or place if type(place) is Block else place for place in places)
        inner = (region for op in self._touched for region in op.regions)
        indexes = sorted(map(old.index.__getitem__, old.index.keys() & chain(self._touched, inner, beside)))
        near = (at for index in indexes for at in range(max(index - _AROUND, 0), index + _AROUND + 1))
        shown: dict[int, None] = dict.fromkeys(range(_AROUND if indexes else _FIRST_ROWS))
        for at in near:
            if len(shown) >= _FIRST_ROWS:
                break
            shown[at] = None
        return [old.entries[at] for at in shown if at < len(old.entries)]

    def _align(self, old_headers: dict[Piece, list[str]]) -> None:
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
        self._headers_of = {e: (lines, new.print(e).lines) for e, lines in old_headers.items() if e in new.index}
        self.alignment = LineAlignment(old, new, candidates, self._headers_of)

    def _first_rows(self) -> list[int]:
        """The rows that a first screen is likely to show. Printing them at once saves crossing the steps again."""
        rows = self.alignment.code_rows
        shown = self.alignment.changes_with_context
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
        read = cache(_words_and_annotations)  # both lines need the words of both, and a line may have thousands
        line = partial(self._line, read, cache(partial(_changed_words, read)))
        return line(self.old, old, self.new, new), line(self.new, new, self.old, old)

    def _line(
        self, read: _ReadLine, compare: _CompareLines, listing: Listing, line: int, other: Listing, facing: int
    ) -> DiffLine | None:
        if line == NO_LINE:
            return None
        entry, within = listing.entry_at(line)
        printed, op = listing.printed[entry], owner(entry)
        text = printed.lines[within]
        words, annotations = read((listing, entry, within))
        mark: Mark = "erased" if listing is self.old else "created"
        spans: list[Span] = []
        if entry in other.index:
            is_in_place = entry in self.alignment.in_place
            partner = within if not is_in_place else NO_LINE if facing == NO_LINE else other.entry_at(facing)[1]
            theirs, is_compared = other.printed[entry], entry in self._candidates or entry in self._headers_of
            has_partner = 0 <= partner < len(theirs.lines)
            their_spans: list[Span] = []
            if is_compared and has_partner and listing is self.old:
                spans, their_spans = compare((listing, entry, within), (other, entry, partner))
            elif is_compared and has_partner:
                their_spans, spans = compare((other, entry, partner), (listing, entry, within))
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


def _words_and_annotations(place: _Place) -> tuple[list[Word], list[Span]]:
    listing, entry, within = place
    printed = listing.printed[entry]
    return words_of(printed.lines[within], printed.names), annotations_in(printed.lines[within])


def _changed_words(read: _ReadLine, old: _Place, new: _Place) -> tuple[list[Span], list[Span]]:
    """The spans that differ between a line of each. Of an op, comments and locations do not count."""
    was, now = (listing.printed[entry] for listing, entry, _ in (old, new))
    same_structure = was.structure is not None and was.structure == now.structure
    sides = []
    for printed, place in ((was, old), (now, new)):
        words, annotations = read(place)
        words = outside(words, annotations if printed.operator else [(0, alias_length(printed.lines[place[2]]))])
        sides.append([word for word in words if isinstance(word.key, int)] if same_structure else words)
    return differing(*sides)
