"""The frames around an op (regions, blocks, fused groups), and which of them are folded."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from irstep.ir import Block, Operation
from irstep.textutil import counted
from irstep.trace import Cursor
from irstep_viewer.picture.content.contents import callee_fold
from irstep_viewer.picture.content.marks import Marks
from irstep_viewer.picture.metrics import clip
from irstep_viewer.picture.overview.choices import LayerChoices
from irstep_viewer.picture.scene import Frame, Side, Size

_MOST_ASKED = 100
DEEPEST = 8
"""Regions nested deeper than this are folded, and open as graphs of their own."""


class Folding(Struct, frozen=True):
    """The user's choices of what to show."""

    toggled: frozenset[Hashable] = frozenset()
    """The folds that the user has switched from their default state."""
    leaves: bool = False
    """Whether parameters and constants are nodes."""
    room: Size | None = None
    """The size of picture that the canvas shows at a readable zoom. A larger step is folded until it fits."""
    deepest: int = DEEPEST
    layers: LayerChoices = field(default_factory=LayerChoices)

    def toggle(self, fold: Hashable) -> Folding:
        return replace(self, toggled=self.toggled ^ {fold})

    def reset(self) -> Folding:
        """The same choices without the toggled folds, which belong to one module."""
        return replace(self, toggled=frozenset())

    def room_for(self, marks: Marks) -> Size | None:
        """The room into which a step is folded; None if the user has unfolded it."""
        return None if step_fold(marks) in self.toggled else self.room

    def hides_inside(self, op: Operation) -> bool:
        """Whether the op's regions are folded. Functions always are, and the bodies of reductions by default."""
        meaning = op.meaning
        return meaning.function or (meaning.fusible == "reduce") != (op.id in self.toggled)

    def is_chip(self, op: Operation) -> bool:
        """Whether the op is drawn inside its users: a parameter, a constant, or a broadcast of a constant."""
        if self.leaves or len(op.operands) > 1 or op.regions or op.links or op.group is not None:
            return False
        return (constant_behind(op) is not None or (not op.operands and op.meaning.parameter)) and op.is_used

    def stays_chip(self, op: Operation, marks: Marks) -> bool:
        """Whether a marked op is a chip all the same: a new constant whose users the step marks too."""
        if marks.status.get(op) != "created" or not self.is_chip(op) or constant_behind(op) is None:
            return False
        is_named = any(op in named for named in (marks.subjects, marks.roles, marks.blamed, marks.centre))
        return not is_named and all(user in marks.marked for user in op.users)


def step_fold(marks: Marks) -> Hashable:
    """The fold that shows all that was folded to make a step fit the screen."""
    return "step", marks.offset


def constant_behind(op: Operation) -> Operation | None:
    source = op.operands[0].op if len(op.operands) == 1 else op
    if source is None or source.operands or not source.meaning.constant:
        return None
    return source if source is op or op.meaning.fusible == "broadcast" else None


def visible_ops(graph: Operation, folding: Folding) -> Iterator[Operation]:
    """The ops of a graph that no folded region hides, in text order."""
    pending = [(block.first, 1) for block in reversed(graph.blocks)]
    while pending:
        op, depth = pending.pop()
        while op is not None:
            yield op
            if op.regions and depth < folding.deepest and not folding.hides_inside(op):
                pending.append((op.next, depth))
                pending += [(block.first, depth + 1) for block in reversed(op.blocks)]
                break
            op = op.next


def graph_of(op: Operation) -> Operation | None:
    """The function that shows an op, if there is one."""
    function = op if op.regions and op.meaning.function else op.function
    return None if function is op.module.root else function


class DefaultGraph:
    """Chooses the function to show where the user has chosen none."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._entry: tuple[int, Operation] | None = None
        """The entry function, with the cursor offset at which it was looked up."""

    def of(self, ops: Iterable[Operation], is_new: Callable[[Operation], bool]) -> Operation:
        """The function that holds a step's ops, or else the entry. A function that the step created comes last."""
        graphs = dict.fromkeys(map(graph_of, islice(ops, _MOST_ASKED)))
        if alive := [graph for graph in graphs if graph and graph.alive]:
            return min(alive, key=is_new)
        module, offset = self._cursor.module, self._cursor.offset
        if self._entry is None or self._entry[0] != offset:
            self._entry = offset, module.format.entry(module)
        return self._entry[1]


def enclosing_blocks(block: Block | None, graph: Operation | None) -> list[Block]:
    """The block and those around it, innermost first, up to the body of the graph or of the nearest function."""
    blocks = []
    while block is not None and (owner := block.parent) is not None:
        blocks.append(block)
        block = None if owner is graph or owner.meaning.function else owner.block
    return blocks


class FrameBuilder:
    """Creates the frames of one picture on demand, as nodes are put into them."""

    def __init__(self, graph: Operation | None, marks: Marks, folding: Folding) -> None:
        self.graph, self.marks, self.folding = graph, marks, folding
        self.all: list[Frame] = []
        self.of_owner: dict[Operation, Frame] = {}
        """The frame around each op's regions."""
        self.callers: dict[Operation, Operation] = {}
        """For each function that is unfolded in place, the op that calls it."""
        self._made: dict[Hashable, Frame] = {}
        self._of_block: dict[Block | None, tuple[int, ...]] = {None: ()}

    def around(self, op: Operation, grouped: bool = True) -> tuple[int, ...]:
        """The keys of the frames around an op, outermost first."""
        path = () if op.regions and self.graph is None and op.meaning.function else self.around_block(op.block)
        return self._grouped(path, op) if grouped else path

    def around_block(self, block: Block | None) -> tuple[int, ...]:
        if block not in self._of_block:
            path: tuple[int, ...] = ()
            for inner in reversed(list(islice(enclosing_blocks(block, self.graph), DEEPEST))):
                path = self._enter(path, inner)
            self._of_block[block] = path
        return self._of_block[block]

    def summary(self, status: str, title: str) -> tuple[int, ...]:
        return self._inside((), status, title, ("summary",))

    def _enter(self, path: tuple[int, ...], block: Block) -> tuple[int, ...]:
        owner, region = block.parent, block.region
        assert owner is not None and region is not None
        if call := self.callers.get(owner):
            classes = ("region", *({self.marks.status.get(call, "changed")} - {"changed"}))
            path = self._inside(
                self.around(call), call, "", classes, side_of(self.marks.status.get(call)), callee_fold(call)
            )
            frame = self.of_owner[call] = self.all[path[-1]]
            frame.members = (call.id,)
        elif owner is not self.graph and owner.block is not None:
            is_function, status = owner.meaning.function, self.marks.status.get(owner, "changed")
            classes = ("function" if is_function else "region", *([] if status == "changed" else [status]))
            title = owner.label if is_function or owner.label == owner.name else f"{owner.name} {owner.label}"
            fold = None if is_function else owner.id
            path = self._inside(self._grouped(path, owner), owner, clip(title, 60), classes, side_of(status), fold)
            frame = self.of_owner[owner] = self.all[path[-1]]
            frame.members = (owner.id,)
        if len(owner.regions) > 1:
            number = owner.regions.index(region) if region in owner.regions else None
            labels = dict(enumerate(owner.module.format.labels.branches(owner).regions))
            title = "removed region" if number is None else labels.get(number, f"region {number}")
            path = self._inside(path, region, title, ("region",))
        return self._inside(path, block, "", ("block",)) if len(region.blocks) > 1 else path

    def _grouped(self, path: tuple[int, ...], op: Operation) -> tuple[int, ...]:
        marks, group = self.marks, op.group
        old = marks.old_group.get(op, group)
        if group is not None:
            members, is_new = marks.module.groups[group], group in marks.regrouped
            classes = ("group", "created") if is_new else ("group",)
            title = f"fused · {counted(len(members), 'op')}"
            path = self._inside(path, ("group", group), title, classes, "after" if is_new else "both", ("group", group))
            frame = self.all[path[-1]]
            frame.members = frame.members or tuple(sorted(member.id for member in members))
        if old is not None and old in marks.regrouped:
            path = self._inside(path, ("old group", old), "fused before", ("group",), "before")
        return path

    def _inside(
        self,
        path: tuple[int, ...],
        name: Hashable,
        title: str,
        classes: tuple[str, ...],
        side: Side = "both",
        fold: Hashable = None,
    ) -> tuple[int, ...]:
        frame = self._made.get((path, name))
        if frame is None:
            frame = Frame(len(self.all), title, classes, side, (), fold, path[-1] if path else None)
            self._made[path, name] = frame
            self.all.append(frame)
        return (*path, frame.key)


def side_of(status: str | None) -> Side:
    return "before" if status == "replaced" else "after" if status == "created" else "both"
