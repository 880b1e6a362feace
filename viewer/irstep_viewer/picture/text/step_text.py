"""The IR as lines of text with a step's diff, generated only for the part on screen."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple, TypeAlias

from irstep.ir import Block, Operation, Region
from irstep.ir.printer import Piece
from irstep.textutil import shared_length
from irstep.trace import Change, Cursor

Mark: TypeAlias = Literal["", "matched", "created", "changed", "erased"]

GAP = "⋮"
"""The line that is shown where lines are left out."""

_MOST_DIFFED = 200
"""How many ops of one step are listed and compared word by word."""
_LONGEST_LINE = 2_000
_MOST_DETAILS = 2
_CONTEXT = 32


class TextPosition(NamedTuple):
    """A line in the text of a piece."""

    piece: Piece
    line: int = 0


class TextLine(NamedTuple):
    """One line of the IR's text, with its op and what the step did to it."""

    text: str
    position: TextPosition
    op: Operation | None = None
    mark: Mark = ""
    old: str | None = None
    """What a changed line said before the step."""
    is_blank: bool = False
    """Whether `text` is only the indentation so far; see `IrTextModel.outline`."""


class IrTextModel:
    """The text of the IR at the cursor. It is valid until the cursor moves."""

    def __init__(self, cursor: Cursor, change: Change) -> None:
        self._module = module = cursor.module
        self._format, self._cursor = module.format, cursor
        self._summaries: dict[Operation, str] = {}
        step = cursor.step
        matched = chain(*step.matched.values(), step.cycle) if step else ()
        self._marks: dict[int, Mark] = {id: "matched" for id in matched if isinstance(module.nodes[id], Operation)}
        self._marks.update(dict.fromkeys(change.changed, "changed"))
        self._marks.update(dict.fromkeys(change.created, "created"))
        self._marks.update(dict.fromkeys(change.erased, "erased"))
        self._listed = [module.op(id) for id in islice(self._marks, _MOST_DIFFED)]
        self._texts: dict[Piece, list[str]] = {}
        self._erased_before: dict[Piece, list[Operation]] = {}
        """The erased ops to show before each live op, or at the end of each block."""
        self._erased_position: dict[Operation, Operation | Block] = {}
        gone = list(map(module.op, change.erased))
        blocks = {op.block for op in gone if op.block and op.parent and op.parent.alive}
        removed = {block: _place_of_removed(block) for block in blocks if not _is_in_text(block)}
        with cursor.before():
            changed = [op for op in self._listed if self._marks[op.id] == "changed"]
            self._old = {op: (self._format.summary(op), self._format.fill(op).split("\n")) for op in changed}
            erased = self._erased = [op for op in self._listed if self._marks[op.id] == "erased"]
            self._place_erased(sorted(gone, key=_order_in_module if removed else Operation.position), removed)
            self._order = {op: _order_in_parent(op) for op in erased}
            """Where each erased op used to be, for those inside an op that is erased too."""

    def changes(self) -> list[TextLine]:
        """A line for each op that the step touched, in program order, with its neighbours and the ops around it."""
        return self.filled(self.outline())

    def filled(self, lines: Sequence[TextLine]) -> list[TextLine]:
        """Some lines of the outline, with their text."""
        ops = [line.op for line in lines if line.op and line.is_blank and line.op not in self._summaries]
        self._summaries.update((op, self._format.summary(op)) for op in ops if op not in self._erased)
        if erased := [op for op in ops if op not in self._summaries]:
            with self._cursor.before():
                self._summaries.update((op, self._format.summary(op)) for op in erased)
        return [
            line._replace(text=line.text + self._summaries[line.op][:_LONGEST_LINE], is_blank=False)
            if line.op and line.is_blank
            else line
            for line in lines
        ]

    def outline(self) -> list[TextLine]:
        """The lines of `changes`, most of them still blank, since a panel shows only a few."""
        shown = dict.fromkeys(self._listed)
        for op in self._listed:
            shown.update(dict.fromkeys(filter(None, self._neighbours(op))))
            for outer in op.ancestors() if not op.meaning.function else ():
                shown[outer] = None
                if outer.meaning.function:
                    break
        ops = sorted((op for op in shown if op.block is not None and self._has_own_line(op)), key=self._text_order)
        depths: dict[Operation | None, int] = {}
        lines: list[TextLine] = []
        for previous, op in zip([None, *ops], ops, strict=False):
            depths[op] = depths.get(op.parent, -1) + 1  # an op that has just moved still has its old indentation
            blanks = "  " * depths[op]
            if previous is not None and self._has_gap(previous, op, shown):
                lines.append(TextLine(blanks + GAP, TextPosition(op)))
            lines += self._op_lines(op, blanks)
        lines[:0] = self._header_changes()
        if unlisted := len(self._marks) - len(self._listed):
            lines.append(TextLine(f"… and {unlisted:,} more ops, which the whole text marks", lines[-1].position))
        return lines

    def _has_own_line(self, op: Operation) -> bool:
        """Whether the op is listed. A marker is not in the text, so it is listed only if it turns to another value."""
        if self._format.is_marker(op):
            return self._marks.get(op.id) == "changed"
        return bool(op.text) or op.id in self._marks

    def _header_changes(self) -> Iterator[TextLine]:
        """The changed lines in front of the module's first op, such as that of `HloModule`."""
        root = self._module.root
        if root in self._old:
            pairs = zip(self._old[root][1], self._format.fill(root).split("\n"), strict=False)
            for was, now in islice((pair for pair in pairs if pair[0] != pair[1]), _MOST_DETAILS):
                was, now = _around_difference(was, now)
                yield TextLine(now, TextPosition(root), root, "changed", was)

    def _op_lines(self, op: Operation, blanks: str) -> Iterator[TextLine]:
        mark = self._marks.get(op.id, "")
        if op not in self._old:
            yield TextLine(blanks, TextPosition(op), op, mark, is_blank=True)
            return
        text, (old, old_lines) = self._format.summary(op), self._old[op]
        yield TextLine(blanks + text[:_LONGEST_LINE], TextPosition(op), op, mark, old and blanks + old[:_LONGEST_LINE])
        if old == text:  # the change is in what the summary leaves out
            pairs = zip(old_lines, self._format.fill(op).split("\n"), strict=False)
            for was, now in islice(((was, now) for was, now in pairs if was.strip() != now.strip()), _MOST_DETAILS):
                was, now = _around_difference(was.strip(), now.strip())
                yield TextLine(f"{blanks}    {now}", TextPosition(op), op, mark, f"{blanks}    {was}")

    def _neighbours(self, op: Operation) -> tuple[Operation | None, Operation | None]:
        """The live ops on either side of an op in its block."""
        if op.alive:
            return (None, None) if op.meaning.function else (op.previous, op.next)
        place = self._erased_position.get(op)
        if place is None or op.meaning.function:
            return None, None
        return (place.previous, place) if isinstance(place, Operation) else (place.last, None)

    def _has_gap(self, first: Operation, second: Operation, shown: Collection[Operation]) -> bool:
        """Whether lines are left out between two ops that are listed one after the other."""
        earlier = self._neighbours(second)[0] if self.shows(second) else None
        later = self._neighbours(first)[1] if self.shows(first) and first is not second.parent else None
        hides_inner = first.alive and first is not second.parent and any(block.first for block in first.blocks)
        return hides_inner or any(op is not None and op not in shown for op in (earlier, later))

    def shows(self, piece: Piece) -> bool:
        return _is_in_text(piece) or piece in self._erased_position

    def lines_from(self, position: TextPosition) -> Iterator[TextLine]:
        """The lines from a position on. A line that spans several pieces belongs to the one that starts it."""
        piece: Piece | None = position.piece
        skipped = position.line
        begun: TextLine | None = None
        while piece is not None:
            parts = self._parts(piece)
            for number in range(min(skipped, len(parts) - 1), len(parts)):
                text = parts[number]
                if begun is not None:
                    begun = begun._replace(text=(begun.text + text)[:_LONGEST_LINE])
                elif text or number < len(parts) - 1:
                    begun = self._line(piece, number, text)
                if begun is not None and number < len(parts) - 1:
                    yield begun
                    begun = None
            piece, skipped = self._following(piece), 0
        if begun is not None:
            yield begun

    def scrolled(self, position: TextPosition, lines: int) -> TextPosition:
        """The position so many lines further down, or up if negative, within the limits of the text."""
        if lines >= 0:
            return [position, *(line.position for line in islice(self.lines_from(position), lines + 1))][-1]
        piece, line = position.piece, position.line + lines
        while line < 0 and (earlier := self._preceding(piece)) is not None:
            piece, line = earlier, line + len(self._parts(earlier)) - 1
        return TextPosition(piece, max(line, 0))

    def _line(self, piece: Piece, number: int, text: str) -> TextLine:
        if not isinstance(piece, Operation) or piece is self._module.root:
            return TextLine(text, TextPosition(piece, number))
        old = self._old[piece][1] if piece in self._old else ()
        was = old[number][:_LONGEST_LINE] if number < len(old) else None
        return TextLine(text, TextPosition(piece, number), piece, self._marks.get(piece.id, ""), was)

    def _parts(self, piece: Piece) -> list[str]:
        if piece not in self._texts and piece in self._erased:
            with self._cursor.before():
                self._texts.update({op: _cut_lines(self._format.fill(op)) for op in self._erased})
        if piece not in self._texts:
            self._texts[piece] = _cut_lines(self._format.fill(piece))
        return self._texts[piece]

    def _place_erased(self, erased: list[Operation], removed: Mapping[Block, Operation | Block]) -> None:
        """Record where erased ops used to be. The step must be undone, and `erased` in block order.

        `removed` has a place for the ops of each block that the step took from a live op.
        """
        gone = set(erased)
        for op in reversed(erased):
            assert op.block is not None
            if op.parent not in gone:
                place = self._erased_position[op.next] if op.next in gone else op.next or op.block
                self._erased_position[op] = place = removed.get(op.block, place)
                self._erased_before.setdefault(place, []).append(op)
        for ops in self._erased_before.values():
            ops.reverse()
        self._rank = {op: rank for ops in self._erased_before.values() for rank, op in enumerate(ops)}

    def _text_order(self, op: Operation) -> list[tuple[float, ...]]:
        order: list[tuple[float, ...]] = []
        for inner in (op, *op.ancestors()):
            place = self._erased_position.get(inner, inner)
            if isinstance(place, Block):
                order.append((*_order_of_block(place), float("inf"), self._rank[inner]))
            elif place.alive and place.block is not None:
                order.append((*_order_in_parent(place), self._rank.get(inner, len(self._rank))))
            else:
                order.append(self._order.get(inner, ()))
        return order[::-1]

    def _following(self, piece: Piece) -> Piece | None:
        if isinstance(piece, Block):
            return self._enter(piece.first or piece)
        if isinstance(piece, Region):
            assert piece.owner is not None
            op, regions = piece.owner, piece.owner.regions[piece.owner.regions.index(piece) + 1 :]
        elif piece in self._erased_position:
            place, rank = self._erased_position[piece], self._rank[piece] + 1
            later = self._erased_before[place][rank : rank + 1]
            return later[0] if later else place if isinstance(place, Operation) else _after_block(place)
        else:
            op, regions = piece, piece.regions
        if regions:
            return regions[0].blocks[0] if regions[0].blocks else regions[0]
        return self._enter(op.next or op.block) if op.block else None

    def _enter(self, place: Operation | Block) -> Piece | None:
        """The first piece at an op, or at the end of a block."""
        if erased := self._erased_before.get(place):
            return erased[0]
        return place if isinstance(place, Operation) else _after_block(place)

    def _preceding(self, piece: Piece) -> Piece | None:
        if isinstance(piece, Region):
            return self._last_before(piece.blocks[-1]) if piece.blocks else _before_region(piece)
        if isinstance(piece, Block):
            assert piece.region is not None
            index = piece.region.blocks.index(piece)
            return self._last_before(piece.region.blocks[index - 1]) if index else _before_region(piece.region)
        if piece not in self._erased_position:
            return self._last_before(piece)
        place, rank = self._erased_position[piece], self._rank[piece]
        return self._erased_before[place][rank - 1] if rank else _last_live_before(place)

    def _last_before(self, place: Operation | Block) -> Piece | None:
        erased = self._erased_before.get(place)
        return erased[-1] if erased else _last_live_before(place)


def _cut_lines(text: str) -> list[str]:
    """The start of each line. The rest, which may be megabytes of weights, is not copied."""
    lines, start = [], 0
    while (stop := text.find("\n", start)) >= 0:
        lines.append(text[start : min(stop, start + _LONGEST_LINE)])
        start = stop + 1
    return [*lines, text[start : start + _LONGEST_LINE]]


def _is_in_text(piece: Piece | None) -> bool:
    """Whether a piece is in the module now. One that was removed still knows what held it."""
    if isinstance(piece, Block):
        return piece.region is not None and piece in piece.region.blocks and _is_in_text(piece.region)
    if isinstance(piece, Region):
        return piece.owner is not None and piece in piece.owner.regions and piece.owner.alive
    return piece is not None and piece.alive


def _place_of_removed(block: Block) -> Operation | Block:
    """Where the ops of a removed block are shown: at the end of its region, or else after the op that had it."""
    if block.region and block.region.blocks and _is_in_text(block.region):
        return block.region.blocks[-1]
    assert block.parent is not None
    return block.parent.next or block.parent.block or block


def _last_live_before(place: Operation | Block) -> Piece | None:
    op, block = (place.previous, place.block) if isinstance(place, Operation) else (place.last, place)
    if op is None:
        return block
    return op.regions[-1] if op.regions else op


def _after_block(block: Block) -> Piece | None:
    assert block.region is not None
    blocks = block.region.blocks
    return block.region if block is blocks[-1] else blocks[blocks.index(block) + 1]


def _before_region(region: Region) -> Piece | None:
    assert region.owner is not None
    index = region.owner.regions.index(region)
    return region.owner.regions[index - 1] if index else region.owner


def _order_of_block(block: Block) -> tuple[int, int]:
    """The index of a block's region, and of the block in it. A block that the step removed comes last."""
    region = block.region
    regions = region.owner.regions if region and region.owner else ()
    if region is None or region not in regions:
        return len(regions), 0
    return regions.index(region), region.blocks.index(block) if block in region.blocks else len(region.blocks)


def _order_in_parent(op: Operation) -> tuple[int, int, int]:
    assert op.block is not None
    return *_order_of_block(op.block), op.position()


def _order_in_module(op: Operation) -> list[tuple[int, int, int]]:
    return [_order_in_parent(inner) for inner in (op, *op.ancestors()) if inner.block][::-1]


def _around_difference(old: str, new: str) -> tuple[str, str]:
    """Two lines without most of the start that they share."""
    start = max(shared_length(old, new) - _CONTEXT, 0)
    lead = "…" if start else ""
    return lead + old[start : start + _LONGEST_LINE], lead + new[start : start + _LONGEST_LINE]
