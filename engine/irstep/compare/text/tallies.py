"""Counts the ops that a pass touched, as they are in one of its two texts."""

from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse

from irstep.compare.summary import count_layers, count_operators, count_types
from irstep.ir import Module, Operation
from irstep.trace import Cursor

_LOCATED_AT_ONCE = 500


class SideCounts:
    """The counts of some ops at the place where the cursor is when this is made."""

    def __init__(self, cursor: Cursor, touched: list[Operation], kept: list[Operation]) -> None:
        """`kept` are untouched ops that may be in another layer. Layers take the longest, and are counted later."""
        self._cursor, self._offset = cursor, cursor.offset
        self._ops, self._kept = _counted(cursor.module, touched), kept
        self.operators, self.types = count_operators(self._ops), count_types(self._ops)
        self.has_layers = bool(touched or kept) and _has_layers(cursor.module, self._ops)
        self._layers = Counter[str](), Counter[str]()
        self._uncounted = [
            (counts, ops[at : at + _LOCATED_AT_ONCE])
            for counts, ops in zip(self._layers, (self._ops, kept), strict=True)
            for at in range(0, len(ops), _LOCATED_AT_ONCE)
        ]

    @property
    def knows_layers(self) -> bool:
        return not self._uncounted

    def count_some_layers(self) -> None:
        """Count a few more ops by layer. The cursor must be at this text."""
        counts, ops = self._uncounted.pop()
        counts.update(count_layers(ops))

    def layers(self) -> tuple[Counter[str], Counter[str]]:
        """The touched ops by layer, and the kept ones."""
        with self._cursor.at(self._offset if self._uncounted else self._cursor.offset):
            while self._uncounted:
                self.count_some_layers()
        return self._layers

    def ops_in_tally(self, section: str, name: str) -> list[Operation]:
        counter = {"Operators": count_operators, "Types": count_types}.get(section, count_layers)
        with self._cursor.at(self._offset):
            kept = [op for op in self._kept if op.alive and counter is count_layers]
            return [op for op in self._ops + kept if name in counter([op])]


def _counted(module: Module, touched: Sequence[Operation]) -> list[Operation]:
    """The ops that are in the module now, and that its compiler would count."""
    format = module.format
    ops = list(filterfalse(format.is_marker, [op for op in touched if op.alive and op.block is not None]))
    has_functions = any(op.meaning.function for op in ops if op.regions)
    return list(filter(set(format.counted(module)).__contains__, ops)) if has_functions else ops


def _has_layers(module: Module, touched: Sequence[Operation]) -> bool:
    """Whether the text names layers, in the entry function or where a change begins."""
    graphs = {module.format.entry(module), *(op.function for op in touched[:1])}
    return any(map(module.format.layer_names.are_present, graphs))
