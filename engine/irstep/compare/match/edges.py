"""The edges that matching follows: as written, or straight through calls and copies that only one side has."""

from collections.abc import Iterable, Sequence

from irstep.compare.indexed_ir import IndexedIR
from irstep.compare.match.pairing import Pairing
from irstep.ir import Operation, Value
from irstep.ir.matching import MatchingHints


class Edges:
    """The operands and uses of ops, looking through `transparent_ops`. A new instance has the edges as written."""

    def __init__(self) -> None:
        self.transparent_ops: set[Operation] = set()
        """Ops that only pass values on."""
        self._sources: dict[Value, Value] = {}
        self._aliases: dict[Value, list[Value]] = {}

    @classmethod
    def through_calls(cls, pairing: Pairing) -> "Edges":
        """Look through each unpaired function with one caller, so that an op is followed into a fusion or out of it.

        A function whose content the other side has too stays closed, and so do all if none came or went.
        """
        edges = cls()
        olds, news = ([op for op in side.ops if op.regions] for side in (pairing.old, pairing.new))
        if len(olds) == len(news):
            return edges
        olds, news = pairing.free_old(olds), pairing.free_new(news)
        hints = pairing.new.module.format.matching
        sides = (pairing.old, olds), (pairing.new, news)
        for (side, ops), (other, others) in (sides, sides[::-1]):
            contents = {other.contents[op] for op in others if op.meaning.function}
            for op in ops:
                if not (contents and op.meaning.function and side.contents[op] in contents):
                    edges._open(op, hints)
        for side in (pairing.old, pairing.new) if edges._sources else ():
            edges._open_tuples(side)
        return edges._with_aliases()

    @classmethod
    def through_copies(cls, pairing: Pairing) -> "Edges":
        """Look through ops that can have no partner and keep their first operand's type, as copies and casts do."""
        edges = cls()
        olds, news = pairing.free_old(pairing.old.ops), pairing.free_new(pairing.new.ops)
        shared = {op.name for op in olds} & {op.name for op in news}
        for op in (*olds, *news):
            if op.name not in shared and op.operands and [op.operands[0].type] == [value.type for value in op.results]:
                edges._sources[op.result] = op.operands[0]
                edges.transparent_ops.add(op)
        return edges._with_aliases()

    def operands(self, op: Operation, most: int | None = None) -> Sequence[Value]:
        written = op.operands if most is None else op.operands[:most]
        return list(map(self._sources.get, written, written)) if self._sources else written

    def uses(self, value: Value) -> Iterable[tuple[Operation, int]]:
        if not self.transparent_ops:
            return value.use_set
        aliases = (value, *self._aliases.get(value, ()))
        return [use for alias in aliases for use in alias.use_set if use[0] not in self.transparent_ops]

    def _with_aliases(self) -> "Edges":
        for alias in list(self._sources):
            self._aliases.setdefault(self._source(alias), []).append(alias)
        return self

    def _open(self, container: Operation, hints: MatchingHints) -> None:
        blocks, format = container.blocks, container.module.format
        end = blocks[0].last if len(blocks) == 1 else None
        if end is None or not end.meaning.terminator:
            return
        call = container
        if container.meaning.function:
            uses = [use for result in container.results for use in result.use_set]
            if len(uses) != 1 or uses[0][1] != ~0:
                return
            call = uses[0][0]
            if format.link_role(call, 0) != "callee" or not hints.is_direct_call(call):
                return
        elif blocks[0].arguments or container.operands or not container.results:
            return
        parameters = hints.parameters(container)
        if len(parameters) == len(call.operands) and len(call.results) == len(end.operands):
            self._sources.update(zip((*parameters, *call.results), (*call.operands, *end.operands), strict=True))
            self.transparent_ops.update((container, end, call), (value.op for value in parameters if value.op))

    def _open_tuples(self, side: IndexedIR) -> None:
        """Look through each tuple that is packed and then taken apart, as a function's results may be."""
        tuple_element = side.module.format.matching.tuple_element
        for op in side.ops:
            if len(op.results) == 1 and op.operands and op.operands[0] in self._sources:
                producer = self._source(op.operands[0]).op
                if producer and (element := tuple_element(op, producer)):
                    self._sources[op.result] = element
                    self.transparent_ops.update((op, producer))

    def _source(self, value: Value) -> Value:
        path: dict[Value, None] = {}
        while value in self._sources and value not in path:  # a function may return its own result
            path[value] = None
            value = self._sources[value]
        self._sources.update(dict.fromkeys(path, value))
        return value
