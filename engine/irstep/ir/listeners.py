"""Listening to the changes of a module, and caching analyses that those changes keep up to date."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeAlias, get_args

from irstep.ir.nodes import Node

if TYPE_CHECKING:
    from irstep.ir.module import Module

Notice: TypeAlias = Literal[
    "inserted", "removed", "inputs", "structure", "name", "type", "text", "line", "group", "discarded"
]
"""What has just happened to a node. An undo is reported as the opposite change.

- `inserted`, `removed`: an op entered or left `op.block`. A move is a removal and then an insertion.
- `inputs`: an op has other operands or links.
- `structure`: a node has other results, regions, successors, blocks or arguments.
- `name`, `type`, `text`, `line`, `group`: that field of the node was set.
- `discarded`: the node was made by an abandoned rewrite, and its id will be given to another node.
"""

NOTICES: tuple[Notice, ...] = get_args(Notice)

Listener: TypeAlias = Callable[[Notice, Node], None]
"""Called after each single change, when a rewrite may be only half done. It must not edit the IR."""


class Analysis:
    """Facts about a module, computed by `__init__` at the first `of(module)` and cached on the module.

    Any change to the module drops the cached analysis. A subclass narrows `depends_on` to outlive the changes that do
    not affect it, and overrides `update` to repair itself instead of being dropped.
    """

    depends_on: ClassVar[tuple[Notice, ...]] = NOTICES

    def __init__(self, module: Module) -> None:
        self.module = module

    @classmethod
    def of(cls, module: Module) -> Self:
        """The analysis of the module as it is now. Ask again after a change; do not keep the answer."""
        found = module.analyses.get(cls)
        if found is None:
            found = module.analyses[cls] = cls(module)
            module.add_listener(found.update, *cls.depends_on)
        return found  # type: ignore[return-value]

    def update(self, notice: Notice, node: Node) -> None:
        """Respond to one of the changes in `depends_on`."""
        self.invalidate()

    def invalidate(self) -> None:
        """Drop this analysis, so that the next `of` computes it again."""
        if self.module.analyses.get(type(self)) is self:
            del self.module.analyses[type(self)]
            self.module.remove_listener(self.update)


class NodeIndex(Analysis):
    """An analysis that sees each node once, erased or not, and so costs only the new nodes after a step."""

    depends_on: ClassVar[tuple[Notice, ...]] = ("discarded",)

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._indexed = 0

    @classmethod
    def of(cls, module: Module) -> Self:
        index: Self = module.analyses.get(cls) or super().of(module)  # type: ignore[assignment]
        if index._indexed < len(module.nodes):
            new, index._indexed = module.nodes[index._indexed :], len(module.nodes)
            index.add(new)
        return index

    def add(self, nodes: list[Node]) -> None:
        """Index the nodes that were made since the last call."""
        raise NotImplementedError

    def update(self, notice: Notice, node: Node) -> None:
        if node.id < self._indexed:
            self.invalidate()
