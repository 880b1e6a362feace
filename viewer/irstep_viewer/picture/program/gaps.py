"""Chooses the lines of a program to fold, so that the whole of a step fits the screen."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from irstep.ir import Block, Operation
from irstep_viewer.picture.program.changes import FlowChanges
from irstep_viewer.picture.program.draw import (
    BLOCK_GAP,
    BOX_GAP,
    HEADER_HEIGHT,
    LINE_HEIGHT,
    WIDEST,
    WIDEST_OF_SEVERAL,
    measure_line,
)
from irstep_viewer.picture.program.lines import block_header, is_hidden, op_line
from irstep_viewer.picture.scene import Side

_CONTEXT = 3
"""The most lines that are kept on each side of a mark."""
_MOST_RANKED = 2_000
_LONGEST_SPAN = 2_000
"""Marks that are further apart than so many lines are never shown in place."""
_MOST_BLAMED = 8
_UNFOLDED = 100
_PER_LEVEL = 17
"""How much narrower a box is than the one around it."""
_TALLEST_LINE = 4 * LINE_HEIGHT


class Gap(NamedTuple):
    """Consecutive ops that are folded into one line."""

    ops: Sequence[Operation]
    block: Block | None = None
    """The block in which that line is listed; None if the ops are folded into the line of the op that holds them."""

    @property
    def fold(self) -> Hashable:
        return "gap", self.ops[0].id


class LineSelection(NamedTuple):
    """A program with gaps."""

    lines: list[Operation]
    """The ops that keep their lines, and the first op of each gap that has a line of its own."""
    gaps: dict[Operation, Gap]
    """The gaps, by the op in `lines` that shows them."""


class GapFinder:
    """Folds the lines of one step: first those that it does not mark, then the marks that repeat an earlier one."""

    def __init__(
        self,
        ops: Sequence[Operation],
        places: Mapping[Operation, int],
        graph: Operation,
        changes: FlowChanges,
        side: Side,
        toggled: Collection[Hashable],
    ) -> None:
        """`places` has the position in `ops` of each marked op and of the ops around it, in ascending order."""
        self._ops, self._places, self._graph, self._toggled = ops, places, graph, toggled
        self._changes, self._marks, self._side = changes, changes.marks, side
        self._marked = [op for op in places if op in self._marks.marked and not is_hidden(op, changes)]
        self._line_height = cache(self._measure)
        self._between = cache(self._gaps_between)

    def spans_at_most(self, blocks: int) -> bool:
        """Whether at most so many of the function's own blocks hold a mark or lie between two."""
        span = self._span()
        if len(span) > _LONGEST_SPAN:
            return False
        found = {op.block for op in self._ops[span.start : span.stop]}
        return sum(block is not None and block.parent is self._graph for block in found) <= blocks

    def fits(self, room: float) -> bool:
        """Whether the marks fit as they are. A node that is only sought does not count."""
        span = self._span()
        if len(span) * _TALLEST_LINE <= room and self.spans_at_most(1):
            return True
        return len(span) * LINE_HEIGHT < 2 * room and self._height(self._selection(set(span), span), False) <= room

    def in_place(self, room: float, folds_marks: bool) -> LineSelection | None:
        """The program with gaps between its marks and within its blocks; None if the step does not fit that way."""
        span, ops = self._span(), self._ops
        shown = [] if folds_marks else [self._places[op] for op in self._marked if op not in self._changes.moved]
        if len(shown) * LINE_HEIGHT > room:
            return None
        ends = [at for at in span[:-1] if ops[at].next is None and ops[at].alive and ops[at].parent is self._graph]
        kept = self._closed([span[0], span[-1], *shown, *ends, *self._named()])
        if self._height(self._selection(kept, span), False) > room:
            return None
        lines, gaps = self._filled(kept, span, room, False)
        return LineSelection([*ops[: span.start], *lines, *ops[span.stop :]], gaps)

    def listing(self, room: float) -> LineSelection:
        """As much of the step as fits one box, in which blocks follow each other and a gap may span several."""
        return self._filled(self._closed(self._named()), range(len(self._ops)), room, True)

    def _span(self) -> range:
        marks = self._marks
        own = [op for op in self._marked if op not in marks.centre or op in marks.status or op in marks.roles]
        if not own:
            return range(0)
        return range(0 if self._graph in marks.status else self._places[own[0]], self._places[own[-1]] + 1)

    def _named(self) -> list[int]:
        """The positions of the ops that are never folded."""
        marks = self._marks
        named = (*marks.subjects, marks.leading_op(), *marks.centre, *islice(marks.blamed, _MOST_BLAMED))
        return [self._places[op] for op in named if isinstance(op, Operation) and op in self._places]

    def _filled(self, kept: set[int], span: range, room: float, is_listing: bool) -> LineSelection:
        """The kept lines, as many others as fit, and those of the gaps that the user unfolded."""
        wanted = (at for at in dict.fromkeys(self._by_importance()) if at in span and at not in kept)
        more = list(islice(wanted, int(room / LINE_HEIGHT)))

        def is_too_tall(count: int) -> bool:
            return self._height(self._selection(kept | self._closed(more[:count]), span), is_listing) > room

        count = bisect_left(range(1, len(more) + 1), True, key=is_too_tall) if is_too_tall(len(more)) else len(more)
        kept = kept | self._closed(more[:count])
        while True:
            selection = self._selection(kept, span)
            opened = {op for gap in selection.gaps.values() if gap.fold in self._toggled for op in gap.ops[:_UNFOLDED]}
            if not opened:
                return selection
            kept.update(at for at in span if self._ops[at] in opened)

    def _by_importance(self) -> Iterator[int]:
        """The positions of the marks, the first of each kind before any second, and then of the lines near them."""
        status, seen, ranks = self._marks.status, Counter[Hashable](), dict[int, tuple[bool, bool, int]]()
        for op in self._marked[:_MOST_RANKED]:
            kind = op.name, status.get(op)
            goes_with_owner = op.parent is not None and "changed" != status.get(op.parent, "changed") == kind[1]
            is_minor = op in self._changes.moved or op.meaning.constant
            ranks[self._places[op]] = is_minor, goes_with_owner and not op.regions, seen[kind]
            seen[kind] += 1
        yield from sorted(ranks, key=ranks.__getitem__)
        ops = self._ops
        for distance in range(1, _CONTEXT + 1):
            near = ((at, other) for at in ranks for other in (at - distance, at + distance) if 0 <= other < len(ops))
            yield from (other for at, other in near if ops[other].block is ops[at].block)

    def _closed(self, positions: Sequence[int]) -> set[int]:
        """The positions, with those of the ops around them."""
        around = (outer for at in positions for outer in self._ops[at].ancestors())
        return {*positions, *(self._places[outer] for outer in around if outer in self._places)}

    def _selection(self, kept: set[int], span: range) -> LineSelection:
        lines, gaps = list[Operation](), dict[Operation, Gap]()
        for above, below in pairwise([span.start - 1, *sorted(at for at in kept if at in span), span.stop]):
            for gap in self._between(above, below) if below > above + 1 else ():
                if all(is_hidden(op, self._changes) for op in islice(gap.ops, gap.block is not None, None)):
                    lines += gap.ops  # folding would save no line
                elif gap.block is None:
                    gaps[lines[-1]] = gap
                else:
                    lines.append(gap.ops[0])
                    gaps[gap.ops[0]] = gap
            if below in span:
                lines.append(self._ops[below])
        return LineSelection(lines, gaps)

    def _gaps_between(self, above: int, below: int) -> list[Gap]:
        """The gaps between two kept lines: in each op that ends there, then before and in the lower line's block."""
        ops, start, gaps = self._ops, above + 1, []
        upper, lower = ops[above] if above >= 0 else None, ops[below] if below < len(ops) else None
        still_open = {self._graph, *self._graph.ancestors(), *(lower.ancestors() if lower else ())}
        block = None
        for owner in (upper, *upper.ancestors()) if upper else ():
            if owner in still_open:
                break
            stop = bisect_left(ops, True, start, below, key=lambda op: owner not in op.ancestors())
            gaps.append(Gap(ops[start:stop], block))
            start, block = stop, owner.block
        stop = below
        if lower is not None:
            stop = bisect_left(ops, True, start, below, key=lambda op: _is_within(op, lower.block))
        if start < stop:
            gaps.append(Gap(ops[start:stop], block or ops[start].block))
        gaps.append(Gap(ops[stop:below], lower.block if lower else None))
        return [gap for gap in gaps if gap.ops]

    def _height(self, selection: LineSelection, is_listing: bool) -> float:
        height, blocks = 0.0, dict[Block | None, None]()
        if is_listing or self._graph in self._marks.status:
            is_file = self._graph.block is None
            height = HEADER_HEIGHT if is_file else self._line_height(self._graph, True) + HEADER_HEIGHT - LINE_HEIGHT
        for op in selection.lines:
            gap = selection.gaps.get(op)
            height += LINE_HEIGHT if gap and gap.block else self._line_height(op, gap is not None)
            blocks[gap.block if gap and gap.block else op.block] = None
        for block in filter(None, islice(blocks, 1, None)):
            if block.parent is self._graph and not is_listing:
                height += BLOCK_GAP + HEADER_HEIGHT + BOX_GAP
            elif block_header(block, self._changes):
                height += LINE_HEIGHT
        owners = {block.parent for block in blocks if block} - {self._graph}
        return height + len(owners) * (HEADER_HEIGHT - LINE_HEIGHT + 3 * BOX_GAP)

    def _measure(self, op: Operation, has_chip: bool) -> float:
        if is_hidden(op, self._changes):
            return 0
        labels = op.module.format.labels
        has_chip = has_chip or bool(op.regions and op.meaning.function) or (not op.regions and bool(labels.body(op)))
        if op not in self._marks.marked and not (has_chip or labels.changes_layout(op)):
            return LINE_HEIGHT
        line = op_line(op, self._changes, self._side)
        if has_chip or op in self._marks.old_block:
            line.changes = [*line.changes, " " * 20]  # the room for its chip, or for the note on its move
        is_alone = not self._graph.blocks[1:]
        room = WIDEST - _PER_LEVEL * sum(1 for _ in op.ancestors()) if is_alone else WIDEST_OF_SEVERAL
        measure_line(line, room, room)
        return line.height


def _is_within(op: Operation, block: Block | None) -> bool:
    return any(outer.block is block for outer in chain([op], op.ancestors()))
