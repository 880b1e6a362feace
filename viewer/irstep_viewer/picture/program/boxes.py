"""Nests the lines of a band into boxes, and places the lines within them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import groupby, islice

from msgspec import Struct, field

from irstep.ir import Block, Operation
from irstep.textutil import counted
from irstep_viewer.picture.content.contents import callee_fold, contents_title, unfoldable_callee
from irstep_viewer.picture.content.labels import place_name
from irstep_viewer.picture.content.nesting import enclosing_blocks, side_of, step_fold, visible_ops
from irstep_viewer.picture.incremental import Incremental
from irstep_viewer.picture.metrics import LABEL, clip, width_of
from irstep_viewer.picture.program.changes import FlowChanges
from irstep_viewer.picture.program.draw import BOX_GAP, HEADER_HEIGHT, INDENT, measure_line
from irstep_viewer.picture.program.gaps import Gap
from irstep_viewer.picture.program.index import DEEPEST, ProgramIndex
from irstep_viewer.picture.program.lines import (
    block_header,
    function_header,
    is_empty,
    is_hidden,
    is_later_block,
    op_line,
)
from irstep_viewer.picture.scene import STATUS_WORDS, Box, Chip, Frame, Scene, SceneNode, Side

_NARROWEST = 150
_LEAST_ROOM = 400
_INSET_RIGHT = 5
_MOST_COUNTED = 10_000
_LONGEST_GAP = 58


class LineBox(Struct, eq=False):
    """A block of the function, or an op with its regions. Its first item is its header, unless it is continued."""

    label: str
    items: list[SceneNode | LineBox] = field(default_factory=list)
    is_continued: bool = False
    """Whether it began in the band above."""
    status: str | None = None
    owner: Operation | None = None
    fold: Hashable = None
    width: float = 0
    height: float = 0

    def lines(self) -> Iterator[SceneNode]:
        for item in self.items:
            yield from item.lines() if isinstance(item, LineBox) else [item]

    def flatten_empty(self) -> None:
        """Turn each inner box that holds nothing but its header into a plain line."""
        for at, item in enumerate(self.items):
            if isinstance(item, LineBox):
                item.flatten_empty()
                if not item.is_continued and not item.items[1:] and isinstance(line := item.items[0], SceneNode):
                    line.classes = tuple(name for name in line.classes if name != "header")
                    self.items[at] = line

    def measure(self, room: float, note_room: float) -> None:
        self.width, self.height = _NARROWEST, BOX_GAP
        if self.is_continued:
            self.width, self.height = min(width_of(self.label, LABEL) + 100, room), HEADER_HEIGHT + BOX_GAP
        for item in self.items:
            if isinstance(item, LineBox):
                item.measure(max(room - INDENT - _INSET_RIGHT, _LEAST_ROOM), note_room)
                self.width = max(self.width, item.width + INDENT + _INSET_RIGHT)
                self.height += item.height + 2 * BOX_GAP
            else:
                measure_line(item, room, note_room)
                self.width, self.height = max(self.width, item.width), self.height + item.height

    def place(self, scene: Scene, x: float, y: float, width: float, around: tuple[int, ...] = ()) -> Frame:
        """Add the box and its lines to a scene."""
        classes = ("box", *([self.status] if self.status else []))
        title = f"{self.label}, continued" if self.is_continued else ""
        members = (self.owner.id,) if self.owner else ()
        frame = Frame(len(scene.frames), title, classes, side_of(self.status), members, self.fold)
        frame.parent, frame.box = around[-1] if around else None, Box(x, y, x + width, y + self.height)
        own = None if self.is_continued else next(self.lines()).key
        frame.label = self.label, counted(sum(bool(line.op) for line in self.lines() if line.key != own), "op")
        scene.frames.append(frame)
        around, y = (*around, frame.key), y + HEADER_HEIGHT * self.is_continued
        for item in self.items:
            if isinstance(item, LineBox):
                item.place(scene, x + INDENT, y + BOX_GAP, width - INDENT - _INSET_RIGHT, around)
                y += item.height + 2 * BOX_GAP
            else:
                item.x, item.y, item.width, item.frames = x, y, width, around
                scene.nodes.append(item)
                y += item.height
        return frame


class BoxBuilder:
    """Builds the boxes of one band from its ops, in order."""

    def __init__(self, index: ProgramIndex, band: int, changes: FlowChanges, side: Side) -> None:
        self.index, self.band, self.changes, self.side = index, band, changes, side
        self.blocks: dict[Block | None, LineBox] = {}
        """The box of each block of the function itself."""
        self.lines: dict[Operation, SceneNode] = {}
        self._of_block: dict[Block, LineBox] = {}
        self._of_owner: dict[Operation, LineBox] = {}
        above = index.ops_of(band - 1)[-1:]
        self._begun = {block for op in above for block in enclosing_blocks(index.block_of(op), index.graph)}
        """The blocks that began in the band above."""

    def add_lines(self) -> Incremental[None]:
        index, changes = self.index, self.changes
        graph, ops = index.graph, index.ops_of(self.band)
        if not ops and graph.alive:
            self.blocks[None] = LineBox(graph.label, [function_header(graph, None, changes)])
        for op in ops:
            if (gap := index.gaps.get(op)) and gap.block:
                self._box_for(gap.block).items.append(_gap_line(gap, changes))
            else:
                self._add(op, index.block_of(op))
            yield
        for box in self.blocks.values():
            box.flatten_empty()
        if index.is_listing and not index.opened:
            for box in self.blocks.values():
                _fold(
                    next(box.lines()),
                    step_fold(changes.marks),
                    "all lines and jumps" if graph.blocks[1:] else "all lines",
                )
        if self.side != "before":
            self._note_moves()

    def _add(self, op: Operation, block: Block) -> None:
        if is_hidden(op, self.changes):
            if is_empty(block, self.changes) and block_header(block, self.changes):
                self._box_for(block)  # without its empty case, a switch would seem to take the default
            return
        folding, box = self.index.folding, self._box_for(block)
        line = self.lines[op] = op_line(op, self.changes, self.side)
        callee = unfoldable_callee(op) if callee_fold(op) in folding.toggled else None
        if gap := self.index.gaps.get(op):
            line.members += tuple(inner.id for inner in gap.ops if inner in self.changes.marks.marked)
            _fold(line, gap.fold, counted(len(gap.ops), "op"))
            box.items.append(line)
        elif callee and callee not in self._of_owner:
            self._of_owner[callee] = self._open(box, op, line, callee_fold(op))
            for inner in visible_ops(callee, folding):
                assert inner.block is not None
                self._add(inner, inner.block)
        elif op in self.index.opened:
            self._of_owner[op] = self._open(box, op, line, None)
            line.chips = [Chip("open ›", "callee", (op.id,))]
        elif op.regions and not folding.hides_inside(op) and self._is_shallow(op) and block is op.block:
            self._of_owner[op] = self._open(box, op, line, op.id)
        else:
            box.items.append(line)
            self._add_fold_chip(op, line)

    def _open(self, outer: LineBox, op: Operation, header: SceneNode, fold: Hashable) -> LineBox:
        status = self.changes.marks.status.get(op)
        header.classes += ("header",)
        header.members += tuple(argument.id for block in op.blocks[:1] for argument in block.arguments)
        if any(len(region.blocks) > 1 for region in op.regions):
            header.chips.append(Chip("draw its jumps ›", "callee", (op.id,)))
        box = LineBox(header.title, [header], status=None if status == "changed" else status, owner=op, fold=fold)
        outer.items.append(box)
        return box

    def _add_fold_chip(self, op: Operation, line: SceneNode) -> None:
        title = contents_title(op)
        if op.regions and (inside := list(islice(op.walk(), 1, _MOST_COUNTED))):
            _fold(line, op.id, title or counted(len(op.module.format.counted_among(inside)), "op"))
        elif title:
            _fold(line, callee_fold(op) if unfoldable_callee(op) else None, title)

    def _is_shallow(self, op: Operation) -> bool:
        return len(enclosing_blocks(op.block, self.index.graph)) < DEEPEST

    def _box_for(self, block: Block) -> LineBox:
        """The box that holds a block's lines. It is made on first use, with those around it."""
        if block not in self._of_block:
            around = enclosing_blocks(block, self.index.graph)
            for inner in around[::-1][:DEEPEST]:
                if inner not in self._of_block:
                    self._of_block[inner] = self._enter(inner)
            self._of_block.setdefault(block, self._of_block[around[-min(DEEPEST, len(around))]])
        return self._of_block[block]

    def _enter(self, block: Block) -> LineBox:
        owner, graph, changes = block.parent, self.index.graph, self.changes
        assert owner is not None
        is_continued = block in self._begun
        if owner is graph and graph not in self._of_owner:
            is_entry = not self.blocks and (not self._begun or not is_later_block(block, graph))
            header = function_header(graph, block, changes) if is_entry else block_header(block, changes)
            header = header or SceneNode(block.id, (block.id,), "", "block", classes=("line", "header", "block"))
            label = graph.label if is_entry else block.name or header.title
            status = changes.blocks.get(block) or changes.marks.status.get(graph, "changed")
            box = LineBox(clip(label, 60), [] if is_continued else [header], is_continued)
            box.status = None if status == "changed" else status
            self.blocks[block] = box
            if self.index.is_listing:
                self._of_owner[graph] = box
            return box
        if owner not in self._of_owner:
            self._of_owner[owner] = self._reopen(owner)
        box = self._of_owner[owner]
        if not is_continued and (divider := block_header(block, changes)):
            divider.classes = tuple("divider" if name == "header" else name for name in divider.classes)
            box.items.append(divider)
        return box

    def _reopen(self, owner: Operation) -> LineBox:
        """The box of an op that began in the band above, or that is folded but holds a marked op."""
        assert owner.block is not None
        outer, line = self._box_for(owner.block), self.lines.get(owner)
        if line is not None and outer.items and outer.items[-1] is line:
            outer.items.pop()
            return self._open(outer, owner, line, None)
        box = LineBox(clip(owner.module.format.labels.line(owner), 60), is_continued=True, owner=owner)
        outer.items.append(box)
        return box

    def _note_moves(self) -> None:
        """Say where each run of moved ops came from, once, on its first line."""
        old_block = self.changes.marks.old_block
        listed = (op for op in self.lines if not any(outer in old_block for outer in op.ancestors()))
        for (was, now), run in groupby(listed, lambda op: (old_block.get(op), op.block)):
            if was is not None and now is not None:
                ops = list(run)
                is_gone = self.index.block_of(ops[0]) is not now
                where = "" if was is now else f" to {place_name(now)}" if is_gone else f" from {place_name(was)}"
                line = self.lines[ops[0]]
                line.changes = [
                    *line.changes,
                    clip(f"{counted(len(ops), 'op')} " * bool(ops[1:]) + f"moved{where}", 48),
                ]


def _fold(line: SceneNode, fold: Hashable, contents: str) -> None:
    """Give a line the chip that says what it hides, and unfolds that."""
    line.fold = fold
    line.chips.append(Chip(f"▸ {contents}", "fold", (line.key,)))


def _gap_line(gap: Gap, changes: FlowChanges) -> SceneNode:
    """The line of a gap. If the step marks ops in it, it says what became of them and which operators they have."""
    marks = changes.marks
    marked = list(filter(marks.marked.__contains__, gap.ops))
    line = SceneNode(gap.ops[0].id, tuple(op.id for op in marked), "", "⋯", classes=("line", "gap"))
    _fold(line, gap.fold, counted(len(gap.ops), "op"))
    if marked:
        statuses = Counter("moved" if op in changes.moved else marks.status.get(op, "matched") for op in marked)
        operators = [
            name + f" × {count:,}" * (count > 1) for name, count in Counter(op.name for op in marked).most_common(8)
        ]
        what = ", ".join(f"{count:,} {STATUS_WORDS[status]}" for status, count in statuses.items())
        line.title = clip(f"⋯ {what}: {', '.join(operators)}", _LONGEST_GAP)
        line.tooltip = "\n".join(clip(text, 80) for text in operators)
        line.classes += ("folded", "mixed" if len(statuses) > 1 else next(iter(statuses)))
    return line
