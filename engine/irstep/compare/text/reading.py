"""Reads the two texts of a `TextDiff` from the one module that a cursor moves, at once or in slices of time."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain, islice
from time import perf_counter
from typing import Any, NamedTuple

from irstep.compare.text.alignment import LineAlignment
from irstep.compare.text.diff import TextDiff, leading_ops
from irstep.compare.text.listing import Listing
from irstep.compare.text.tallies import SideCounts
from irstep.compare.text.touched import FEW_EDITS, Touched, edits_between
from irstep.ir import Block, Operation, Region, Value
from irstep.ir.printer import Piece
from irstep.trace import Cursor

_AROUND = 5
"""How many lines beside a change may be needed: its context, a gap too short to fold, and the row after a fold."""
_QUICKLY_LOCATED = 10_000
"""When a whole pass is read at once, up to so many ops are tallied by layer. More wait until that is asked for."""
_WORK_PER_TRIP = 4
"""How many times as long as the way there a slice may work at one of the texts."""


class FirstScreen(NamedTuple):
    """What will be shown first: so many rows, from a step's first line or else from the first change."""

    rows: int
    step: int | None = None


def read_diff(cursor: Cursor, start: int, stop: int) -> TextDiff:
    """The texts at two offsets of the journal. The cursor ends where it was."""
    with cursor.at(start):
        return DiffReader(cursor, start, stop).finish()


class DiffReader:
    """Makes a `TextDiff` in stages, between which the cursor may move."""

    def __init__(
        self, cursor: Cursor, start: int, stop: int, others: Iterable[TextDiff] = (), first: FirstScreen | None = None
    ) -> None:
        """A text that one of `others` has listed is not listed again.

        The lines that the `first` screen is likely to show are printed on the way, which saves a second trip.
        """
        self._cursor, self._span, self._first = cursor, (start, stop), first
        self._listings = {offset: listing for diff in others for offset, listing in diff.listings.items()}
        self._diff: TextDiff | None = None
        self._stages = self._read()
        self._wanted: int | None = None
        """The offset at which the next stage needs the module, if it does."""
        self._is_hurried = False

    @property
    def is_far(self) -> bool:
        """Whether the next slice must cross many edits, and so takes longer than asked."""
        return (
            self._wanted is not None
            and edits_between(self._cursor.trace, self._cursor.offset, self._wanted) > FEW_EDITS
        )

    def advance(self, seconds: float) -> bool:
        """Read for about so long, or longer if a text is far away, and put the cursor back. True if all is read."""
        start, offset = perf_counter(), self._wanted
        with self._cursor.at(self._cursor.offset if offset is None else offset):
            deadline = perf_counter() + max(seconds, _WORK_PER_TRIP * (perf_counter() - start))
            while self._diff is None and self._wanted == offset:
                self._wanted = next(self._stages, None)
                if perf_counter() > deadline:
                    break
        return self._diff is not None

    def finish(self) -> TextDiff:
        """Read the rest. This leaves the cursor where it was last needed, usually at the new text."""
        self._is_hurried = True
        while self._diff is None:
            if self._wanted is not None:
                self._cursor.seek_offset(self._wanted)
            self._wanted = next(self._stages, None)
        return self._diff

    def _read(self) -> Iterator[int | None]:
        """Before each stage, this yields the offset that the stage needs."""
        cursor, (start, stop) = self._cursor, self._span
        nodes: Sequence[Any] = cursor.module.nodes
        touched = Touched(cursor.trace, start, stop)
        cursor.define_nodes(stop)
        ops: list[Operation] = list(map(nodes.__getitem__, touched.last_steps))
        respelled = [nodes[id] for id in dict.fromkeys(touched.respelled) if id not in touched.last_steps]
        kept = [node for node in respelled if type(node) is Operation and node.block is not None]

        old, before = yield from self._read_side(start, ops, kept)
        old_headers = {entry: old.print(entry).lines for entry in self._headers(old, before.holders)}
        likely = self._print_likely(old, touched, before.holders, [])

        new, after = yield from self._read_side(stop, ops, kept)
        headers = {entry: (lines, new.print(entry).lines) for entry, lines in old_headers.items() if entry in new.index}
        self._print_likely(new, touched, after.holders, likely)
        rewritten = (node for node in map(nodes.__getitem__, touched.rewritten) if not isinstance(node, Value))
        # Only what is in both texts is compared.
        root = [cursor.module.root] if cursor.module.root.id in touched.last_steps else []
        staying = [op for op in before.alive if op.alive] + root
        candidates: set[Piece] = {*staying, *rewritten, *_affected(before.unusual + after.unusual + root)}

        yield None
        for piece, entry in chain(old.entry_of.items(), new.entry_of.items()):
            if piece in candidates or piece.id in touched.last_steps:
                candidates.add(entry)
        alignment = LineAlignment(old.ordered_like(new), new, candidates, headers)
        yield from alignment.align()
        self._diff = TextDiff(cursor, self._span, {start: old, stop: new}, alignment, touched, (before, after))

    def _read_side(
        self, offset: int, ops: list[Operation], kept: list[Operation]
    ) -> Generator[int, None, tuple[Listing, SideCounts]]:
        yield offset
        listing = self._listing()
        yield offset
        counts = SideCounts(self._cursor, ops, kept)
        yield offset
        can_wait = len(ops) + len(kept) > _QUICKLY_LOCATED and not (self._first and self._first.step)
        while counts.has_layers and not counts.knows_layers and not (can_wait and self._is_hurried):
            counts.find_some_layers()
            yield offset
        return listing, counts

    def _listing(self) -> Listing:
        """The listing of the module as it is now."""
        here, journal = self._cursor.offset, self._cursor.trace.journal
        for offset, listing in self._listings.items():
            if not any(map(journal.__getitem__, range(min(offset, here), max(offset, here)))):
                return listing
        self._listings[here] = Listing(self._cursor.module)
        return self._listings[here]

    def _headers(self, old: Listing, holders: list[Operation]) -> Iterator[Piece]:
        """The entries whose lines are aligned by their text: what is outside all ops, and long changed headers."""
        module = self._cursor.module
        outer: list[Piece] = [module.root, module.body, *module.root.regions]
        long = [op for op in holders if len(old.lines_of(op)) > 1]
        return (entry for entry in chain(outer, long) if entry in old.index)

    def _print_likely(
        self, listing: Listing, touched: Touched, holders: list[Operation], facing: list[Piece]
    ) -> list[Piece]:
        """Print and return the entries that the first screen is likely to show, given those of the other text."""
        if self._first is None or edits_between(self._cursor.trace, *self._span) < FEW_EDITS:
            return []
        (rows, step), index, entries = self._first, listing.index, listing.entries
        cursor = self._cursor
        leading = leading_ops(cursor, step) if step else []
        firsts = [cursor.module.op(ids[0]) for ids in cursor.trace.change(step) if ids] if step else []
        found = ([index[piece] for piece in pieces if piece in index] for pieces in (leading, facing, firsts))
        top = min(next(filter(None, found), [0]))
        others: set[Piece | None] = {block.last for block in listing.blocks if block.id in touched.places}
        others.update(region for op in holders for region in op.regions)
        changes = (
            at
            for at, entry in enumerate(islice(entries, max(top - _AROUND, 0), None), max(top - _AROUND, 0))
            if entry.id in touched.last_steps or entry.id in touched.places or entry in others
        )
        near = (at for change in islice(changes, rows) for at in range(max(change - _AROUND, 0), change + _AROUND + 1))
        shown = [entries[at] for at in islice(dict.fromkeys(near), rows) if at < len(entries)]
        for entry in chain(entries[:_AROUND], shown, filter(index.__contains__, facing)):
            listing.print(entry)
        return shown


def _affected(ops: Iterable[Operation]) -> Iterator[Operation | Block | Region]:
    """The pieces whose text may change with that of some ops."""
    for op in ops:
        yield from chain(op.regions, op.blocks)
        if not op.operands and op.parent and op.meaning.parameter:  # its function's header lists it
            yield op.parent
        elif not op.text:  # a mark such as that of a computation's root shows on its operand's line
            yield from (value.owner for value in op.operands if isinstance(value.owner, Operation))
