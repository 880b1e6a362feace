"""Where the ops that steps have put into a graph belong among those that it had before."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from typing import Any

from irstep.analysis.layers.dataflow import Dataflow
from irstep.analysis.layers.paths import WrittenNames
from irstep.ir import Operation
from irstep.ir.edits import Edit, Insert, Move, Remove

_MOST_NEAR = 8


class Hosts:
    """Gives each op a host: the op of an earlier dataflow whose layers it joins.

    A host follows from the journal and the op's own text, so it does not depend on the way that the cursor took.
    """

    def __init__(self, found: Dataflow, journal: Sequence[Sequence[Edit]], offset: int, came: Sequence[int]) -> None:
        """`found` is the graph as it was at the offset. `came` has the journal entries that put ops into it."""
        self._found, self._journal, self._read_to, self._came = found, journal, offset, came
        self._names = WrittenNames.of(found.graph.module)
        self._nodes: Sequence[Any] = found.graph.module.nodes
        self._arrivals: dict[int, tuple[list[int], list[list[int]]]] = {}
        """For each op's id, the journal entries that placed it, and the hosts that were near it after each."""

    def read_to(self, offset: int) -> None:
        """Read the journal up to an offset, so that hosts can be asked for there."""
        came = self._came
        for at in dict.fromkeys(came[bisect_left(came, self._read_to) : bisect_left(came, offset)]):
            self._read(at)
        self._read_to = max(self._read_to, offset)

    def of(self, op: Operation, offset: int, is_leaf: bool) -> int | None:
        """The host of an op at an offset; None if no earlier op had its scope. That of a leaf does not count."""
        found = self._found
        near = self._near(op.id, offset) or [len(found.ops) - len(found.unused_leaves) - 1]
        if (
            found.written
            and not is_leaf
            and (written := self._names.in_own_text(op))
            and (written.path or written.stack)
        ):
            for number in near:
                if found.written[number] is written:
                    return number
            if not (same := found.by_written.get(written)):
                return None
            return same[min(bisect_left(same, near[0]), len(same) - 1)]
        return near[0]

    def _near(self, id: int, offset: int) -> list[int]:
        """The hosts that an op might have at an offset, the best first."""
        if id in self._arrivals:
            entries, near = self._arrivals[id]
            if count := bisect_left(entries, offset):
                return near[count - 1]
        op, found = self._nodes[id], self._found
        number = found.numbers[op] if op in found.numbers else found.carriers.get(op)
        return [] if number is None else [number]

    def _read(self, at: int) -> None:
        entry, found = self._journal[at], self._found
        placed = [edit for edit in entry if type(edit) is Insert or type(edit) is Move]
        removed = list(islice((edit.op for edit in reversed(entry) if type(edit) is Remove), _MOST_NEAR + 1))
        # The root of a rewrite is the last of its ops to run, so its layers can also hold what replaces them.
        gone = sorted((n for id in removed for n in self._near(id, at)[:1]), reverse=True)
        for edit in placed:
            own = self._near(edit.op, at + 1)
            beside = self._near(edit.before, at + 1) if edit.before >= 0 else []
            if beside and beside[0] and found.is_large(beside[0]) and beside[0] not in gone:
                beside = [beside[0] - 1]  # a large op keeps its box to itself
            # Layers without names are runs of the text.
            is_by_text = not found.written or len(removed) > _MOST_NEAR
            near = [*own * bool(found.written), *beside, *own, *gone] if is_by_text else [*own, *gone, *beside]
            entries, nears = self._arrivals.setdefault(edit.op, ([], []))
            entries.append(at)
            nears.append(list(dict.fromkeys(near))[:_MOST_NEAR])
