"""Finds the op that a nested dump shows, where several inner modules hold one of that name."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.splicing import NO_ALIASES, Anchor, ModuleText, anchor_key, normalized
from irstep.formats.mlir.parsing.name_slots import split_names
from irstep.formats.mlir.text.aliases import Aliases
from irstep.formats.mlir.text.lexing import symbols_in, without_comments, without_locations, without_mnemonics

_NEW_LINE_WEIGHT = 4


class _Distance(NamedTuple):
    """How two texts differ, the weightiest first."""

    in_text: bool
    in_all_symbols: bool
    """Modules of one name, or of none, are told apart by the symbols inside them."""
    in_header: bool
    lines: int


class _Fingerprint:
    """The parts of an op's text by which it is compared with others."""

    def __init__(self, text: str, aliases: Aliases) -> None:
        text = text.lstrip().removeprefix("builtin.")  # a module has its dialect only inside another op
        self._text, self._aliases = text, aliases
        code = self._code = without_mnemonics(aliases.expand(without_locations(without_comments(text)))).strip()
        lines = "".join(split_names(code)[::2]).replace(" ", "").split("\n")
        self.header = lines[0]
        self.symbols = frozenset(symbols_in(code)).difference(symbols_in(code.partition("\n")[0]))
        self.lines = Counter(filter(None, lines))

    @cached_property
    def _normalized(self) -> str:
        return normalized(self._text, self._aliases)

    def is_same(self, other: "_Fingerprint") -> bool:
        if self is other:
            return True
        return self.lines.items() == other.lines.items() and (
            self._code.split() == other._code.split() or self._normalized == other._normalized
        )

    def distance(self, other: "_Fingerprint") -> _Distance:
        """How far this text is from an earlier one."""
        share_no_symbol = bool(self.symbols or other.symbols) and self.symbols.isdisjoint(other.symbols)
        # Passes keep or drop lines more often than they write new ones.
        shared = self.lines.keys() & other.lines.keys()
        kept = sum(map(min, map(self.lines.__getitem__, shared), map(other.lines.__getitem__, shared)))
        weighted = _NEW_LINE_WEIGHT * (self.lines.total() - kept) + other.lines.total() - kept
        return _Distance(not self.is_same(other), share_no_symbol, self.header != other.header, weighted)


_fingerprint = lru_cache(maxsize=64)(_Fingerprint)
"""Most passes change nothing, so the same few texts come again and again."""


@dataclass
class _DumpSequence:
    """The dumps of one symbol between two whole modules."""

    dumps: list[Dump] = field(default_factory=list)
    operators: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)
    repeats: dict[int, bool] = field(default_factory=dict)
    visits: Counter[tuple[int, str]] = field(default_factory=Counter)
    """How many dumps went to each op of that name, by its place among them and the pass."""

    def share(self, ops: int) -> int | None:
        """How many dumps each of that many ops has, if they all went through the same passes in turn."""
        share = len(self.dumps) // ops
        if ops not in self.repeats:
            passes = [(dump.name, dump.before) for dump in self.dumps]
            self.repeats[ops] = passes == passes[:share] * ops
        return share if self.repeats[ops] else None


class AnchorFinder:
    """Assigns each nested dump to an op of the module."""

    def __init__(self, dumps: list[Dump], nested: set[Dump], partners: dict[Dump, Dump]) -> None:
        self._partners = partners
        self._turns: dict[Dump, tuple[_DumpSequence, int]] = {}
        self._found: dict[Dump, Anchor] = {}
        self._fingerprints: dict[Anchor, tuple[str, _Fingerprint]] = {}
        """Each op's fingerprint, with the text that the op had then."""
        sequences: dict[tuple[str, bool], _DumpSequence] = {}
        for dump in dumps:
            if dump not in nested:
                sequences = {}
            elif dump.before or dump not in partners:
                sequence = sequences.setdefault(anchor_key(dump), _DumpSequence())
                self._turns[dump] = sequence, len(sequence.dumps)
                sequence.dumps.append(dump)
                sequence.operators.add(dump.operator)
                sequence.texts.update((dump.text, partners.get(dump, dump).text))

    def of(self, dump: Dump, module: ModuleText) -> Anchor | None:
        found = self._found.get(dump if dump in self._turns else self._partners[dump])
        if found is None or not module.has(found):
            anchors = module.find(dump)
            if not anchors:
                return None
            found = self._choose(dump, module, anchors) if len(anchors) > 1 else anchors[0]
            self.assign(dump, found, module)
        return found

    def assign(self, dump: Dump, anchor: Anchor, module: ModuleText) -> None:
        self._found[dump] = anchor
        self._sequence_of(dump)[0].visits[module.named(anchor).index(anchor), dump.name] += 1

    def _sequence_of(self, dump: Dump) -> tuple[_DumpSequence, int]:
        return self._turns.get(dump) or self._turns[self._partners[dump]]

    def is_never_changed(self, dump: Dump) -> bool:
        """Whether all dumps of that name have one text, from the last whole module to the next."""
        return len(self._sequence_of(dump)[0].texts) == 1

    def next_on_same_op(self, dump: Dump, module: ModuleText) -> Dump | None:
        """The next dump of that op, if it comes before any whole module and the log's order tells which it is."""
        sequence, turn = self._turns[dump]
        share = sequence.share(len(self._same_named(sequence, dump, module)) or 1)
        return sequence.dumps[turn + 1] if share and (turn + 1) % share else None

    def _choose(self, dump: Dump, module: ModuleText, anchors: list[Anchor]) -> Anchor:
        """The op that the dump shows, by its text and by the order of the dumps. A guess is marked on the dump.

        Threads and `after-change` upset the order, so a text that is clearly closer wins over it.
        """
        shown, expected = _fingerprint(dump.op_text, NO_ALIASES), self._next_in_order(dump, module)
        fingerprints = {anchor: self._fingerprint_of(anchor, module) for anchor in anchors}
        distances = {anchor: shown.distance(fingerprints[anchor]) for anchor in anchors}

        anchors = _closest_of_nested(distances)
        named, counts = module.named(dump), self._sequence_of(dump)[0].visits
        visits = {anchor: counts[number, dump.name] for number, anchor in enumerate(named)}
        due = [anchor for anchor in anchors if expected is None or visits[anchor] <= visits[expected]] or anchors
        least_lines = min(distances[anchor].lines for anchor in due)

        def rank(anchor: Anchor) -> tuple[int, ...]:
            distance = distances[anchor]
            is_next = anchor is expected and distance.lines <= 2 * least_lines
            return dump.before and distance.in_text, *distance[1:3], not is_next, visits[anchor], distance.lines

        chosen = min(anchors, key=rank)
        own = fingerprints[chosen]
        rivals = [distances[anchor] for anchor in due if not own.is_same(fingerprints[anchor])]
        dump.is_guessed |= not _is_clear(distances[chosen], rivals, is_in_order=chosen is expected)
        return chosen

    def _fingerprint_of(self, anchor: Anchor, module: ModuleText) -> _Fingerprint:
        text, known = module.get(anchor), self._fingerprints.get(anchor)
        if known is None or known[0] != text:
            dumped = module.last_dumped(anchor)  # its fingerprint has mostly been taken already
            found = _fingerprint(dumped, NO_ALIASES) if dumped else _fingerprint(text, module.aliases)
            known = self._fingerprints[anchor] = text, found
        return known[1]

    def _next_in_order(self, dump: Dump, module: ModuleText) -> Anchor | None:
        sequence, turn = self._sequence_of(dump)
        anchors = self._same_named(sequence, dump, module)
        share = sequence.share(len(anchors)) if anchors else None
        return anchors[turn // share] if share else None

    def _same_named(self, sequence: _DumpSequence, dump: Dump, module: ModuleText) -> list[Anchor]:
        """The ops of the dump's name. In inner modules any operator counts, since a pass lowers one after another."""
        anchors = module.named(dump)
        return [
            anchor
            for anchor in anchors
            if anchor.operator in sequence.operators or (anchor.parent and anchor.parent.depth)
        ]


def _closest_of_nested(distances: dict[Anchor, _Distance]) -> list[Anchor]:
    """The ops, less each that is inside or around a closer one. The order of dumps does not tell such two apart."""
    farther = set()
    for inner, distance in distances.items():
        for outer in filter(distances.__contains__, inner.ancestors()):
            farther.add(inner if distance > distances[outer] else outer)
    return [anchor for anchor in distances if anchor not in farther]


def most_similar(dump: Dump, others: list[Dump]) -> Dump:
    """The first of the others that differs least from the dump. A guess is marked on the dump."""
    shown = _fingerprint(dump.op_text, NO_ALIASES)
    fingerprints = {other: _fingerprint(other.op_text, NO_ALIASES) for other in others}
    chosen = min(others, key=lambda other: shown.distance(fingerprints[other]))
    rivals = [shown.distance(each) for each in fingerprints.values() if not each.is_same(fingerprints[chosen])]
    dump.is_guessed |= not _is_clear(shown.distance(fingerprints[chosen]), rivals, is_in_order=False)
    return chosen


def same_named_runs(dumps: list[Dump], nested: set[Dump]) -> list[list[Dump]]:
    """For each name whose dumps repeat one sequence of passes, the first dump of each round.

    Either the pipeline repeats itself, or the rounds are those of several ops of that name.
    """
    by_name: dict[tuple[str, bool], _DumpSequence] = {}
    for dump in filter(nested.__contains__, dumps):
        by_name.setdefault(anchor_key(dump), _DumpSequence()).dumps.append(dump)
    found = []
    for sequence in by_name.values():
        total = len(sequence.dumps)
        shares = (sequence.share(ops) for ops in range(total, 1, -1) if not total % ops)
        if share := next(filter(None, shares), None):
            found.append(sequence.dumps[::share])
    return found


def _is_clear(chosen: _Distance, rivals: list[_Distance], is_in_order: bool) -> bool:
    """Whether the text singles out the chosen op, or at least agrees with the order of the dumps."""
    return not chosen.in_text or all(chosen[1:3] < rival[1:3] or (is_in_order and chosen < rival) for rival in rivals)
