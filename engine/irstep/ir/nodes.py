"""Values, operations, blocks and regions: the one IR that every format is read into.

Only readers and the journal change these objects directly. Everything else goes through a `Rewriter`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from irstep.ir.format import Meaning
    from irstep.ir.module import Module

_ORDER_SPACING = 1 << 40
_ORDER_STRIDE = 1 << 20


class Kind(IntEnum):
    """Where a value comes from."""

    RESULT = 0
    ARGUMENT = 1
    """A block argument or a graph's parameter."""
    LITERAL = 2
    """A constant written in its user's operand list. It has no owner."""
    SYMBOL = 3
    """The name of a function, held as the result of the op that defines it."""
    UNRESOLVED = 4
    """A reference that fits several `candidates`, or none. It has no owner."""
    EXTERNAL = 5
    """A value or callee that a snippet uses but does not define. It has no owner, and its name identifies it."""


_RESULT = Kind.RESULT  # looking a member up in an enum is slow


class Operand(NamedTuple):
    """One use of a value. Operands count from 0; the owner's link `k` has the negative index `~k`."""

    owner: Operation
    index: int  # type: ignore[assignment]

    @property
    def value(self) -> Value:
        return self.owner.input(self.index)


def use_order(use: tuple[Operation, int]) -> tuple[int, int]:
    """The sort key of `Value.uses`."""
    return use[0].id, use[1]


class Value:
    """Something that ops can use. `name` is spelled as in the text; `type` is text too, or None if unknown."""

    __slots__ = ("_use_index", "_uses", "candidates", "id", "index", "kind", "name", "owner", "type")

    def __init__(self, module: Module, name: str, type: str | None = None, kind: Kind = Kind.RESULT) -> None:
        nodes = module.nodes
        self.id = len(nodes)
        nodes.append(self)
        self.name = name
        self.type = type
        self.kind = kind
        self.owner: Operation | Block | None = None
        self.index = 0
        self.candidates: Sequence[Value] = ()
        """What an unresolved reference may name; for a literal, the graphs that its text mentions."""
        self._uses: Any = None
        """None; the only user, with `_use_index`; a flat list of users and indexes; or a dict of such pairs.

        The list becomes the dict when it is first asked for. Making a dict and its pairs for every value would take
        a fifth of the time to read a file.
        """

    @property
    def use_set(self) -> Collection[tuple[Operation, int]]:
        """The uses by live ops, in no fixed order: for counting and membership. Ask again after an edit."""
        uses = self._uses
        if type(uses) is Operation:
            return ((uses, self._use_index),)
        if type(uses) is list:
            flat = iter(uses)
            uses = self._uses = dict.fromkeys(zip(flat, flat))  # noqa: B905
        return uses or ()

    @use_set.setter
    def use_set(self, uses: Iterable[tuple[Operation, int]]) -> None:
        self._uses = dict.fromkeys(uses)

    @property
    def is_used(self) -> bool:
        return bool(self._uses)

    def add_use(self, user: Operation, index: int) -> None:
        uses = self._uses
        if uses is None:
            self._uses, self._use_index = user, index
        elif type(uses) is list:
            uses += user, index
        elif type(uses) is dict:
            uses[user, index] = None
        else:
            self._uses = [uses, self._use_index, user, index]

    def drop_use(self, user: Operation, index: int) -> None:
        uses = self._uses
        if uses is user:
            self._uses = None
        else:
            del (uses if type(uses) is dict else self.use_set)[user, index]  # type: ignore[union-attr]

    @property
    def uses(self) -> list[Operand]:
        """Every use, by the user's id and then by index. The order follows from the IR alone, so undo restores it."""
        return [Operand(*use) for use in sorted(self.use_set, key=use_order)]

    @property
    def users(self) -> list[Operation]:
        """The ops that use this value, each once, in the order of `uses`."""
        return sorted({user for user, _ in self.use_set}, key=lambda user: user.id)

    @property
    def op(self) -> Operation | None:
        """The op whose result this is."""
        return self.owner if self.kind is _RESULT else None  # type: ignore[return-value]

    @property
    def maker(self) -> Operation | None:
        """The op whose text defines the value: as a result, or as an argument of one of its blocks."""
        return self.owner.parent if isinstance(self.owner, Block) else self.owner

    @property
    def label(self) -> str:
        """What a sentence or a picture calls this value: its name in the dump that it comes from."""
        maker = self.maker
        return maker.module.format.text_constraints.dump_name(self.name) if maker else self.name

    @property
    def constant(self) -> Any:
        """The Python value of a constant, or of a broadcast splat; None if it is none or the text abbreviates it."""
        holder = self.maker or next((user for user, _ in self.use_set), None)
        return holder.module.format.attribute_syntax.constant(self) if holder else None

    def __repr__(self) -> str:
        return f"<Value {self.name}>"


class Operation:
    """An op. It is alive while it is in a block; an erased op keeps its operands and its last block."""

    __slots__ = (
        "alive",
        "block",
        "group",
        "id",
        "line",
        "links",
        "module",
        "name",
        "next",
        "operands",
        "order",
        "parsed",
        "parsed_text",
        "previous",
        "regions",
        "results",
        "successors",
        "text",
    )

    def __init__(
        self, module: Module, name: str, operands: list[Value], results: Sequence[Value], text: str, line: int = 0
    ) -> None:
        nodes = module.nodes
        self.id = len(nodes)
        nodes.append(self)
        self.module = module
        self.name = name
        self.operands = operands
        self.results = results
        self.text = text
        """The op as written, up to its first region, with its comments. The format fills in the current names."""
        self.parsed: Any = None
        """What the format has worked out from `parsed_text`. It is valid while that is the op's `text`."""
        self.parsed_text: str | None = None
        self.line = line
        """Where the op starts in its file; 0 for an op that a step made."""
        self.links: Sequence[Value] = ()
        """Uses that are not operands: callees, mentioned graphs, control predecessors."""
        self.regions: Sequence[Region] = ()
        self.successors: Sequence[Block] = ()
        self.block: Block | None = None
        self.previous: Operation | None = None
        self.next: Operation | None = None
        self.alive = False
        self.order = 0
        self.group: int | None = None
        """The fused group that the op belongs to."""
        index = 0  # counting is quicker than `enumerate` for so few, here and in `add_uses`
        for result in results:
            result.owner = self
            result.index = index
            index += 1  # noqa: SIM113

    @property
    def result(self) -> Value:
        """The only result. Raises `ValueError` if there are several, or none."""
        if len(self.results) != 1:
            raise ValueError(f"{self.label} has {len(self.results)} results; pick one from .results")
        return self.results[0]

    @property
    def inputs(self) -> list[Value]:
        """Operands, then links."""
        return [*self.operands, *self.links]

    @property
    def users(self) -> list[Operation]:
        return sorted({user for result in self.results for user, _ in result.use_set}, key=lambda user: user.id)

    @property
    def is_used(self) -> bool:
        results = self.results
        return bool(results[0]._uses) if len(results) == 1 else any(result._uses for result in results)

    @property
    def parent(self) -> Operation | None:
        """The op whose region holds this one."""
        region = self.block.region if self.block else None
        return region.owner if region else None

    @property
    def function(self) -> Operation:
        """The nearest function around this op; the module's root if there is none."""
        op = self.parent
        while op is not None and not op.meaning.function:
            op = op.parent
        return op or self.module.root

    @property
    def blocks(self) -> list[Block]:
        return [block for region in self.regions for block in region.blocks] if self.regions else []

    @property
    def defined_values(self) -> list[Value]:
        """The op's results, and the arguments of its blocks."""
        arguments = [argument for block in self.blocks for argument in block.arguments] if self.regions else ()
        return [*self.results, *arguments]

    @property
    def label(self) -> str:
        """The op's name in messages: `%3`, or its operator if it has no result."""
        format = self.module.format
        return format.text_constraints.dump_name(format.label(self))

    @property
    def meaning(self) -> Meaning:
        """What the op does: whether it is pure, reads, writes and so on."""
        return self.module.format.meaning(self)

    @property
    def attributes(self) -> dict[str, str]:
        """The attributes as text. `attribute` gives one as a Python value."""
        return self.module.format.attributes(self)

    def attribute(self, name: str, default: Any = None) -> Any:
        """An attribute as a Python value: a number, boolean, string, list, dict or `Splat`; otherwise its text."""
        text = self.attributes.get(name)
        return default if text is None else self.module.format.attribute_syntax.parse(self, name, text)

    @property
    def constant(self) -> Any:
        """The `constant` of the op's only result."""
        return self.results[0].constant if len(self.results) == 1 else None

    def input(self, index: int) -> Value:
        """An operand; or link `k`, for the index `~k`."""
        return self.operands[index] if index >= 0 else self.links[~index]

    def ancestors(self) -> Iterator[Operation]:
        """The ops around this one, innermost first."""
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def walk(self) -> Iterator[Operation]:
        """This op and all ops inside it, in text order. Take a list first if the loop changes the IR."""
        yield self
        pending = [block.first for block in reversed(self.blocks)]
        while pending:
            op = pending.pop()
            while op is not None:
                yield op
                if op.regions:
                    pending.append(op.next)
                    for region in reversed(op.regions):
                        for block in reversed(region.blocks):
                            pending.append(block.first)
                    break
                op = op.next

    def position(self) -> int:
        """A sort key for the live ops of one block. It is valid until the next edit."""
        assert self.block is not None
        if not self.block.ordered:
            self.block.renumber()
        return self.order

    def add_region(self, closing: str = "") -> Region:
        region = Region(self.module, closing)
        region.owner = self
        self.regions = [*self.regions, region]
        return region

    def set_input(self, index: int, value: Value) -> None:
        if self.alive:
            (self.operands[index] if index >= 0 else self.links[~index]).drop_use(self, index)
            value.add_use(self, index)
        if index >= 0:
            self.operands[index] = value
        else:
            links = self.links = list(self.links)
            links[~index] = value

    def add_uses(self) -> None:
        index = 0
        for value in self.operands:
            if value._uses is None:  # the usual case of `add_use`, without a call
                value._uses, value._use_index = self, index
            else:
                value.add_use(self, index)
            index += 1  # noqa: SIM113
        if self.links:
            for index, value in enumerate(self.links):
                value.add_use(self, ~index)

    def drop_uses(self) -> None:
        index = 0
        for value in self.operands:
            if value._uses is self:  # the usual case of `drop_use`, without a call
                value._uses = None
            else:
                value.drop_use(self, index)
            index += 1  # noqa: SIM113
        if self.links:
            for index, value in enumerate(self.links):
                value.drop_use(self, ~index)

    def __repr__(self) -> str:
        return f"<Operation {self.label} = {self.name}>"


class Block:
    """A list of ops, with arguments. `text` is its label line, if the format prints one."""

    __slots__ = ("arguments", "first", "id", "last", "line", "name", "ordered", "region", "text")

    def __init__(self, module: Module, name: str = "", text: str = "", line: int = 0) -> None:
        self.id = len(module.nodes)
        module.nodes.append(self)
        self.name = name
        self.text = text
        self.line = line
        self.arguments: list[Value] = []
        self.region: Region | None = None
        self.first: Operation | None = None
        self.last: Operation | None = None
        self.ordered = False

    @property
    def parent(self) -> Operation | None:
        return self.region.owner if self.region else None

    def __iter__(self) -> Iterator[Operation]:
        op = self.first
        while op is not None:
            yield op
            op = op.next

    def add_argument(self, value: Value) -> Value:
        value.owner = self
        value.index = len(self.arguments)
        self.arguments.append(value)
        return value

    def append(self, op: Operation) -> None:
        """Add an op whose operands and links are set. This is for readers: it is not journalled."""
        last = op.previous = self.last
        if last is None:
            self.first = op
        else:
            last.next = op
        self.last = op
        self.ordered = False
        op.block = self
        op.alive = True
        op.add_uses()

    def link(self, op: Operation, before: Operation | None) -> None:
        """Put the op in this block, without registering its uses."""
        after = before.previous if before else self.last
        op.block, op.previous, op.next = self, after, before
        if after is None:
            self.first = op
        else:
            after.next = op
        if before is None:
            self.last = op
        else:
            before.previous = op
        if self.ordered:
            low = after.order if after else 0
            room = (before.order - low) // 2 if before else _ORDER_SPACING
            op.order = low + (room if room < _ORDER_STRIDE else _ORDER_STRIDE)
            self.ordered = room > 0

    def unlink(self, op: Operation) -> None:
        if op.previous is None:
            self.first = op.next
        else:
            op.previous.next = op.next
        if op.next is None:
            self.last = op.previous
        else:
            op.next.previous = op.previous

    def renumber(self) -> None:
        for number, op in enumerate(self, 1):
            op.order = number * _ORDER_SPACING
        self.ordered = True


class Region:
    """The blocks between a pair of braces. `text` is what follows them, such as `} else {`."""

    __slots__ = ("blocks", "id", "owner", "text")

    def __init__(self, module: Module, text: str = "") -> None:
        self.id = len(module.nodes)
        module.nodes.append(self)
        self.text = text
        self.blocks: list[Block] = []
        self.owner: Operation | None = None

    def add_block(self, block: Block) -> Block:
        block.region = self
        self.blocks.append(block)
        return block


Node: TypeAlias = Operation | Value | Block | Region
