"""Counts the ops that a pass touched, as they are in one of its two texts."""

from collections.abc import Sequence
from itertools import islice
from typing import TypeAlias

from irstep.compare.summary import Tally, count_layers, count_operators, count_types, layer_tallies
from irstep.ir import Module, Operation
from irstep.trace import Cursor

_Path: TypeAlias = tuple[str, ...]

_LOCATED_AT_ONCE = 500
_SAMPLED = 200


class SideCounts:
    """The counts of some ops at the place where the cursor is when this is made."""

    def __init__(self, cursor: Cursor, touched: list[Operation], kept: list[Operation]) -> None:
        """`kept` are untouched ops that may be in another layer. Layers take the longest, and are counted later."""
        self._cursor, self._offset, module = cursor, cursor.offset, cursor.module
        self.alive = alive = [op for op in touched if op.alive and op.block is not None]
        self.unusual = [op for op in alive if op.regions or not op.operands or not op.text]
        """Those of the live touched ops that other lines than their own may show."""
        self.holders = [op for op in self.unusual if op.regions]
        self._ops, self._kept = module.format.counted_among(alive), kept
        self.operators, self.types = count_operators(self._ops), count_types(self._ops)
        self.has_layers = bool(touched or kept) and _has_layers(module, self._ops)
        sample = islice(module.format.entry(module).walk(), _SAMPLED) if kept and self.has_layers else ()
        self.sample_has_layers = any(map(module.format.layer_names.path, sample))
        self._paths: list[_Path] = []
        """The layers of the touched ops and then of the kept ones, as far as they have been looked up."""

    @property
    def knows_layers(self) -> bool:
        return len(self._paths) == len(self._ops) + len(self._kept)

    def find_some_layers(self) -> None:
        """Look up the layers of a few more ops. The cursor must be at this text."""
        done = len(self._paths)
        ops, at = (self._ops, done) if done < len(self._ops) else (self._kept, done - len(self._ops))
        self._paths += map(self._cursor.module.format.layer_names.path, ops[at : at + _LOCATED_AT_ONCE])

    def paths(self) -> tuple[list[_Path], list[_Path]]:
        """The layers around each touched op, and around each kept one."""
        with self._cursor.at(self._cursor.offset if self.knows_layers else self._offset):
            while not self.knows_layers:
                self.find_some_layers()
        return self._paths[: len(self._ops)], self._paths[len(self._ops) :]

    def ops_in_tally(self, section: str, name: str) -> list[Operation]:
        counter = {"Operators": count_operators, "Types": count_types}.get(section, count_layers)
        with self._cursor.at(self._offset):
            kept = [op for op in self._kept if op.alive and counter is count_layers]
            return [op for op in self._ops + kept if name in counter([op])]


def tally_layers(old: SideCounts, new: SideCounts) -> list[Tally]:
    """The tallies by layer; none if the kept ops have their scopes in only one of the texts."""
    (gone, kept_before), (made, kept_after) = old.paths(), new.paths()
    named = old.sample_has_layers or any(gone + kept_before), new.sample_has_layers or any(made + kept_after)
    is_one_sided = any(kept_before + kept_after) and not all(named)
    return [] if is_one_sided else layer_tallies(gone, made, zip(kept_before, kept_after, strict=True))


def _has_layers(module: Module, touched: Sequence[Operation]) -> bool:
    """Whether the text names layers, in the entry function or where a change begins."""
    graphs = {module.format.entry(module), *(op.function for op in touched[:1])}
    return any(map(module.format.layer_names.are_present, graphs))
