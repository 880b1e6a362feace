"""A whole IR file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from irstep.errors import InputError
from irstep.ir.files import BinaryData, Chunks, view
from irstep.ir.listeners import NOTICES, Analysis, Listener, NodeIndex, Notice
from irstep.ir.nodes import Block, Node, Operation, Value

if TYPE_CHECKING:
    from irstep.ir.format import Format


@dataclass(frozen=True)
class Problem:
    """A fault in the text that did not stop the reader."""

    line: int
    message: str
    severity: Literal["error", "warning", "diagnostic", "invalid"] = "error"
    """`error`: text that could not be read. `warning`: an ambiguous or outside reference. `diagnostic`: a message of
    the compiler. `invalid`: a fault that irstep finds in text that it could read."""
    op: int | None = None


class Module:
    """The ops of one file, under a `root` op whose text is the file's preamble.

    Reading the same text twice gives the same ids, so steps can travel between processes as plain numbers.
    """

    def __init__(self, format: Format, file: str = "<text>") -> None:
        self.format = format
        self.file = file
        self.nodes: list[Node] = []
        """Everything ever made, erased or not, by id."""
        self.groups: dict[int, dict[Operation, None]] = {}
        """The members of each fused group."""
        self.data: BinaryData = b""
        """The file that the module was read from, if that is binary."""
        self.problems: list[Problem] = []
        self.has_gaps = False
        """Whether the text marks some of itself as left out, as with a line `...`."""
        self.incomplete_blocks: set[int] = set()
        """In a snippet, the ids of the blocks that have more ops than the text shows."""
        self.listeners: dict[Notice, tuple[Listener, ...]] = dict.fromkeys(NOTICES, ())
        self.analyses: dict[type[Analysis], Analysis] = {}
        """The cache behind `Analysis.of`."""
        self.cursor: Any = None
        """The `irstep.Cursor` that says where in a trace the module is, if one has moved it."""
        self.root = Operation(self, "file", [], (), "")
        self.root.alive = True
        self.body = self.root.add_region().add_block(Block(self))

    def op(self, id: int) -> Operation:
        node = self.nodes[id]
        assert isinstance(node, Operation)
        return node

    def value(self, id: int) -> Value:
        node = self.nodes[id]
        assert isinstance(node, Value)
        return node

    def ops(self) -> Iterator[Operation]:
        """Every live op but the root, in text order."""
        ops = self.root.walk()
        next(ops)
        return ops

    def size(self) -> int:
        """The number of ops, as the format's own compiler counts them."""
        return len(list(self.format.counted(self)))

    def counted_ops(self, ids: Iterable[int]) -> list[Operation]:
        """Those of the ops with these ids that count as ops."""
        return self.format.counted_among([op for op in map(self.op, ids) if op is not self.root])

    def size_inside(self, op: Operation) -> int:
        """The number of ops inside an op, at any depth."""
        return len(self.format.counted_among(islice(op.walk(), 1, None)))

    def functions(self) -> list[Operation]:
        """The graphs that can be shown by themselves, in text order; the root if there is no other."""
        return self.format.functions(self) or [self.root]

    def ambiguous_references(self, value: Value) -> list[Value]:
        """The ambiguous references that may mean this value. They are not among its uses."""
        found = _AmbiguousReferences.of(self).by_candidate.get(value)
        return [reference for reference in found if reference.use_set] if found else []

    def add_listener(self, listener: Listener, *notices: Notice) -> None:
        """Call `listener(notice, node)` after each change of these kinds, or of any kind if none is given.

        It is called for every rewriter of this module, and also for undo, redo and the moves of a cursor.
        """
        for notice in notices or NOTICES:
            self.listeners[notice] += (listener,)

    def remove_listener(self, listener: Listener) -> None:
        for notice, listeners in self.listeners.items():
            self.listeners[notice] = tuple(other for other in listeners if other != listener)

    def discard_nodes(self, first: int) -> None:
        """Forget the nodes from the id `first` on. The edits that placed them must have been undone."""
        discarded = self.nodes[first:]
        del self.nodes[first:]
        for node in discarded:
            for listener in self.listeners["discarded"]:
                listener("discarded", node)

    @property
    def suffix(self) -> str:
        """The suffix of a file that holds `content`."""
        return (self.format.binary.suffix if self.data and self.format.binary else "") or self.format.suffix

    def text(self) -> str:
        """The IR in its own syntax."""
        return self.format.text(self)

    def content(self) -> str | Chunks:
        """The IR as a file for its compiler: its text, or pieces of bytes if it was read from a binary file."""
        binary = self.format.binary if self.data else None
        return list(binary.write(self, view(self.data))) if binary else self.text()

    def require_writable(self) -> None:
        """Raise `InputError` if `content` would lack something that the compiler needs, such as weights."""
        if self.format.binary and (cause := self.format.binary.why_incomplete(self)):
            raise InputError(self.file, 1, cause)

    def require_whole(self) -> None:
        """Raise `InputError` for the first part of the text that could not be read."""
        for problem in self.problems:
            if problem.severity == "error":
                raise InputError(self.file, problem.line, problem.message)


class _AmbiguousReferences(NodeIndex):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.by_candidate: dict[Value, list[Value]] = {}

    def add(self, nodes: list[Node]) -> None:
        for node in nodes:
            if type(node) is Value and node.candidates:
                for candidate in node.candidates:
                    self.by_candidate.setdefault(candidate, []).append(node)
