"""Finds the ops that jump to a block, without reading the whole function at each step."""

from irstep.ir import Analysis, Block, Module, Node, Operation, Region
from irstep.ir.listeners import Notice


class Jumps(Analysis):
    """For each block, the ops that have jumped to it at some time. A region is read when it is first asked about."""

    depends_on = ("inserted", "structure", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._sources: dict[Block, set[Operation]] = {}
        self._read: set[Region | None] = {None}

    def into(self, block: Block) -> list[Operation]:
        """The ops that jump to a block now."""
        if block.region is not None and block.region not in self._read:
            self._read.add(block.region)
            for other in block.region.blocks:
                self._add(other.last)
        sources = (op for op in self._sources.get(block, ()) if op.alive and block in op.successors)
        return sorted(sources, key=lambda op: op.id)

    def update(self, notice: Notice, node: Node) -> None:
        if notice == "discarded":
            self.invalidate()
        elif isinstance(node, Region):
            self._read.discard(node)
        elif isinstance(node, Operation):
            self._add(node)

    def _add(self, op: Operation | None) -> None:
        if op is not None:
            for block in op.successors:
                self._sources.setdefault(block, set()).add(op)
