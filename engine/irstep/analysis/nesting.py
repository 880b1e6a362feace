"""Which op of a region stands around a nested op."""

from irstep.ir import Operation, Region


class Holders:
    """Remembers what it has climbed, so that a deep nest costs one climb. It holds until an op with regions moves."""

    def __init__(self, region: Region | None) -> None:
        self._region = region
        self._known: dict[Operation, Operation] = {}

    def of(self, op: Operation) -> Operation:
        """The op itself or the one around it that stands in the region; failing that, its function or the root."""
        climbed: list[Operation] = []
        while op not in self._known and op.block is not None and op.block.region is not self._region:
            if (climbed and op.meaning.function) or op.parent is None:
                break
            climbed.append(op)
            op = op.parent
        holder = self._known.get(op, op)
        self._known.update(dict.fromkeys(climbed[1:], holder))
        return holder
