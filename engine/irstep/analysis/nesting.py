"""Finds the op of a region that contains a nested op."""

from irstep.ir import Operation, Region


class AncestorIndex:
    """Maps nested ops to their ancestors in one region, with a cache. It is valid until an op with regions moves."""

    def __init__(self, region: Region | None) -> None:
        self._region = region
        self._known: dict[Operation, Operation] = {}

    def of(self, op: Operation) -> Operation:
        """The op or its ancestor that is directly in the region; if there is none, its function or the root."""
        climbed: list[Operation] = []
        while op not in self._known and op.block is not None and op.block.region is not self._region:
            if (climbed and op.meaning.function) or op.parent is None:
                break
            climbed.append(op)
            op = op.parent
        holder = self._known.get(op, op)
        self._known.update(dict.fromkeys(climbed[1:], holder))
        return holder
