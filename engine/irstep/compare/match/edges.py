"""The edges that matching follows: as written, or straight through calls and copies that only one side has."""

import re
from collections.abc import Iterable, Sequence

from irstep.compare.indexed_ir import IndexedIR
from irstep.compare.match.pairing import Pairing
from irstep.ir import Operation, Value

_CALLS = ("call", "fusion")
_TUPLES = {"get-tuple-element": "tuple", "TupleGetItem": "MakeTuple"}


class Wiring:
    """By default, the edges as written."""

    def __init__(self) -> None:
        self.plumbing: set[Operation] = set()
        """Ops that only pass values on, and are looked through."""
        self._sources: dict[Value, Value] = {}
        self._aliases: dict[Value, list[Value]] = {}

    @classmethod
    def through_calls(cls, pairing: Pairing) -> "Wiring":
        """Looks through each function that has no partner and one caller, unless no function came or went."""
        wiring = cls()
        containers = [[op for op in side.ops if op.regions] for side in (pairing.old, pairing.new)]
        if len(containers[0]) != len(containers[1]):
            for op in (*pairing.free_old(containers[0]), *pairing.free_new(containers[1])):
                wiring._open(op)
            for side in (pairing.old, pairing.new) if wiring._sources else ():
                wiring._open_tuples(side)
        return wiring._resolved()

    @classmethod
    def through_leftovers(cls, pairing: Pairing) -> "Wiring":
        """Looks through ops that can have no partner and keep their first operand's type, as copies and casts do."""
        wiring = cls()
        olds, news = pairing.free_old(pairing.old.ops), pairing.free_new(pairing.new.ops)
        shared = {op.name for op in olds} & {op.name for op in news}
        for op in (*olds, *news):
            if op.name not in shared and op.operands and [op.operands[0].type] == [value.type for value in op.results]:
                wiring._sources[op.result] = op.operands[0]
                wiring.plumbing.add(op)
        return wiring._resolved()

    def operands(self, op: Operation, most: int | None = None) -> Sequence[Value]:
        written = op.operands[:most]
        return [self._sources.get(value, value) for value in written] if self._sources else written

    def uses(self, value: Value) -> Iterable[tuple[Operation, int]]:
        if not self.plumbing:
            return value.use_set
        spellings = (value, *self._aliases.get(value, ()))
        return [use for alias in spellings for use in alias.use_set if use[0] not in self.plumbing]

    def _resolved(self) -> "Wiring":
        for alias in list(self._sources):
            self._aliases.setdefault(self._source(alias), []).append(alias)
        return self

    def _open(self, container: Operation) -> None:
        blocks = container.blocks
        end = blocks[0].last if len(blocks) == 1 else None
        if end is None or not end.meaning.terminator:
            return
        call, parameters = container, blocks[0].arguments
        plumbing = [container, end]
        if container.meaning.function:
            uses = [use for result in container.results for use in result.use_set]
            if len(uses) != 1 or uses[0][1] != ~0 or not uses[0][0].name.endswith(_CALLS):
                return
            call = uses[0][0]
            numbered = [op for op in blocks[0] if op.meaning.parameter]
            numbered.sort(key=lambda op: op.attributes.get("number", "").zfill(9))
            parameters = parameters or [result for op in numbered for result in op.results]
            plumbing += [call, *numbered]
        elif parameters or container.operands or not container.results:
            return
        if len(parameters) == len(call.operands) and len(call.results) == len(end.operands):
            self._sources.update(zip((*parameters, *call.results), (*call.operands, *end.operands), strict=True))
            self.plumbing.update(plumbing)

    def _open_tuples(self, side: IndexedIR) -> None:
        """A function gives several results as one tuple, which its caller takes apart."""
        for op in side.ops:
            if op.name in _TUPLES and len(op.results) == 1 and op.operands and op.operands[0] in self._sources:
                made = self._source(op.operands[0]).op
                index = re.search(r"(\d{1,9})\)?$", op.attributes.get("index", op.operands[-1].name))
                if made and made.name == _TUPLES[op.name] and index and int(index[1]) < len(made.operands):
                    self._sources[op.result] = made.operands[int(index[1])]
                    self.plumbing.update((op, made))

    def _source(self, value: Value) -> Value:
        path: dict[Value, None] = {}
        while value in self._sources and value not in path:  # a function may return its own result
            path[value] = None
            value = self._sources[value]
        self._sources.update(dict.fromkeys(path, value))
        return value
