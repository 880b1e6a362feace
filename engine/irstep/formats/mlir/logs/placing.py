"""Finds the op that a nested dump shows, where several inner modules hold one of that name."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from irstep.formats.mlir.aliases import Aliases
from irstep.formats.mlir.lexing import skip_trivia, symbols_in, without_locations
from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.splicing import NO_ALIASES, Anchor, ModuleText, anchor_key, normalized
from irstep.formats.mlir.name_slots import split_names


class _Distance(NamedTuple):
    """How two texts differ, the weightiest first."""

    in_text: bool
    in_all_symbols: bool
    """Modules of one name, or of none, are told apart by the symbols inside them."""
    in_header: bool
    lines: int


class _Fingerprint(NamedTuple):
    """The parts of an op's text by which it is compared with others."""

    whole: str
    symbols: frozenset[str]
    header: str
    lines: frozenset[str]


@dataclass
class _DumpSequence:
    """The dumps of one symbol between two whole modules."""

    dumps: list[Dump] = field(default_factory=list)
    operators: set[str] = field(default_factory=set)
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
        self._fingerprints: dict[Anchor, _Fingerprint] = {}
        sequences: dict[tuple[str, bool], _DumpSequence] = {}
        for dump in dumps:
            if dump not in nested:
                sequences = {}
            elif dump.before or dump not in partners:
                sequence = sequences.setdefault(anchor_key(dump), _DumpSequence())
                self._turns[dump] = sequence, len(sequence.dumps)
                sequence.dumps.append(dump)
                sequence.operators.add(dump.operator)

    def of(self, dump: Dump, module: ModuleText) -> Anchor | None:
        found = self._found.get(dump if dump in self._turns else self._partners[dump])
        if found is None or not module.has(found):
            spans = module.find(dump)
            if not spans:
                return None
            found = self._choose(dump, module, spans) if len(spans) > 1 else spans[0]
            self.assign(dump, found, module)
        changing: Anchor | None = found
        while changing is not None:
            self._fingerprints.pop(changing, None)
            changing = changing.parent
        return found

    def assign(self, dump: Dump, span: Anchor, module: ModuleText) -> None:
        self._found[dump] = span
        self._sequence_of(dump)[0].visits[module.named(span).index(span), dump.name] += 1

    def _sequence_of(self, dump: Dump) -> tuple[_DumpSequence, int]:
        return self._turns.get(dump) or self._turns[self._partners[dump]]

    def next_on_same_op(self, dump: Dump, module: ModuleText) -> Dump | None:
        """The next dump of that op, if it comes before any whole module and the log's order tells which it is."""
        sequence, turn = self._turns[dump]
        share = sequence.share(len(self._same_named(sequence, dump, module)) or 1)
        return sequence.dumps[turn + 1] if share and (turn + 1) % share else None

    def _choose(self, dump: Dump, module: ModuleText, spans: list[Anchor]) -> Anchor:
        """The op that the dump shows, by its text and by the order of the dumps. A guess is marked on the dump.

        Threads and `after-change` upset the order, so a text that is clearly closer wins over it.
        """
        shown, expected = _fingerprint(dump.op_text, NO_ALIASES), self._next_in_order(dump, module)
        for span in spans:
            if span not in self._fingerprints:
                self._fingerprints[span] = _fingerprint(module.get(span), module.aliases)
        distances = {span: _distance(shown, self._fingerprints[span]) for span in spans}

        named, counts = module.named(dump), self._sequence_of(dump)[0].visits
        visits = {span: counts[number, dump.name] for number, span in enumerate(named)}
        due = [span for span in spans if expected is None or visits[span] <= visits[expected]] or spans
        least_lines = min(distances[span].lines for span in due)

        def rank(span: Anchor) -> tuple[int, ...]:
            distance = distances[span]
            is_next = span is expected and distance.lines <= 2 * least_lines
            return dump.before and distance.in_text, *distance[1:3], not is_next, visits[span], distance.lines

        chosen = min(spans, key=rank)
        own = self._fingerprints[chosen].whole
        rivals = [distances[span] for span in due if self._fingerprints[span].whole != own]
        dump.is_guessed |= not _is_clear(distances[chosen], rivals, is_in_order=chosen is expected)
        return chosen

    def _next_in_order(self, dump: Dump, module: ModuleText) -> Anchor | None:
        sequence, turn = self._sequence_of(dump)
        spans = self._same_named(sequence, dump, module)
        share = sequence.share(len(spans)) if spans else None
        return spans[turn // share] if share else None

    def _same_named(self, sequence: _DumpSequence, dump: Dump, module: ModuleText) -> list[Anchor]:
        """The ops of the dump's name. In inner modules any operator counts, since a pass lowers one after another."""
        spans = module.named(dump)
        return [span for span in spans if span.operator in sequence.operators or (span.parent and span.parent.depth)]


def most_similar(dump: Dump, others: list[Dump]) -> Dump:
    """The first of the others that differs least from the dump. A guess is marked on the dump."""
    shown = _fingerprint(dump.op_text, NO_ALIASES)
    fingerprints = {other: _fingerprint(other.op_text, NO_ALIASES) for other in others}
    chosen = min(others, key=lambda other: _distance(shown, fingerprints[other]))
    rivals = [_distance(shown, each) for each in fingerprints.values() if each.whole != fingerprints[chosen].whole]
    dump.is_guessed |= not _is_clear(_distance(shown, fingerprints[chosen]), rivals, is_in_order=False)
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


def _fingerprint(text: str, aliases: Aliases) -> _Fingerprint:
    lines = "".join(split_names(aliases.expand(without_locations(text[skip_trivia(text) :])))[::2]).split("\n")
    header = "".join(lines[0].split())
    symbols = frozenset(symbols_in(text)).difference(symbols_in(lines[0]))
    return _Fingerprint(normalized(text, aliases), symbols, header, frozenset(map(str.strip, lines)))


def _distance(first: _Fingerprint, second: _Fingerprint) -> _Distance:
    share_no_symbol = bool(first.symbols or second.symbols) and first.symbols.isdisjoint(second.symbols)
    return _Distance(
        first.whole != second.whole, share_no_symbol, first.header != second.header, len(first.lines ^ second.lines)
    )
