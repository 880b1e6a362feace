"""Finds the op that a nested dump shows, where several inner modules hold one of that name."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from irstep.formats.mlir.aliases import Aliases
from irstep.formats.mlir.lexing import skip_trivia, symbols_in, without_locations
from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.splicing import NO_ALIASES, Anchor, ModuleText, anchor_key, normalized
from irstep.formats.mlir.name_slots import split_names


class _Fingerprint(NamedTuple):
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

    def share(self, ops: int) -> int | None:
        """How many dumps each of that many ops has, if they all went through the same passes in turn."""
        share = len(self.dumps) // ops
        if ops not in self.repeats:
            passes = [(dump.name, dump.before) for dump in self.dumps]
            self.repeats[ops] = passes == passes[:share] * ops
        return share if self.repeats[ops] else None


class AnchorFinder:
    def __init__(self, dumps: list[Dump], nested: set[Dump], partners: dict[Dump, Dump]) -> None:
        self._partners = partners
        self._turns: dict[Dump, tuple[_DumpSequence, int]] = {}
        self._found: dict[Dump, Anchor] = {}
        self._visits: Counter[tuple[Anchor, str]] = Counter()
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
            self.assign(dump, found)
        changing: Anchor | None = found
        while changing is not None:
            self._fingerprints.pop(changing, None)
            changing = changing.parent
        return found

    def assign(self, dump: Dump, span: Anchor) -> None:
        self._found[dump] = span
        self._visits[span, dump.name] += 1

    def next_on_same_op(self, dump: Dump, module: ModuleText) -> Dump | None:
        """The next dump of that op, if it comes before any whole module and the log's order tells which it is."""
        sequence, turn = self._turns[dump]
        share = sequence.share(len(self._same_named(sequence, dump, module)) or 1)
        return sequence.dumps[turn + 1] if share and (turn + 1) % share else None

    def _choose(self, dump: Dump, module: ModuleText, spans: list[Anchor]) -> Anchor:
        """The op whose turn it is. Threads and `after-change` upset the turns, and then the likest op is taken."""
        shown, expected = _fingerprint(dump.op_text, NO_ALIASES), self._next_in_order(dump, module)

        def distance(span: Anchor) -> tuple[bool, bool, bool, bool, int, int]:
            if span not in self._fingerprints:
                self._fingerprints[span] = _fingerprint(module.get(span), module.aliases)
            in_text, in_symbols, in_header, lines = _distance(shown, self._fingerprints[span])
            return (
                dump.before and in_text,
                in_symbols,
                in_header,
                span is not expected,
                self._visits[span, dump.name],
                lines,
            )

        return expected if expected and not any(distance(expected)[:3]) else min(spans, key=distance)

    def _next_in_order(self, dump: Dump, module: ModuleText) -> Anchor | None:
        sequence, turn = self._turns.get(dump) or self._turns[self._partners[dump]]
        spans = self._same_named(sequence, dump, module)
        share = sequence.share(len(spans)) if spans else None
        return spans[turn // share] if share else None

    def _same_named(self, sequence: _DumpSequence, dump: Dump, module: ModuleText) -> list[Anchor]:
        """Those in other inner modules count whatever their operator, since a pass may lower each in its turn."""
        spans = module.named(dump)
        return [span for span in spans if span.operator in sequence.operators or (span.parent and span.parent.depth)]


def most_similar(dump: Dump, others: list[Dump]) -> Dump:
    """The first of those that differ least from the dump."""
    shown = _fingerprint(dump.op_text, NO_ALIASES)
    return min(others, key=lambda other: _distance(shown, _fingerprint(other.op_text, NO_ALIASES)))


def _fingerprint(text: str, aliases: Aliases) -> _Fingerprint:
    lines = "".join(split_names(aliases.expand(without_locations(text[skip_trivia(text) :])))[::2]).split("\n")
    header = "".join(lines[0].split())
    symbols = frozenset(symbols_in(text)).difference(symbols_in(lines[0]))
    return _Fingerprint(normalized(text, aliases), symbols, header, frozenset(map(str.strip, lines)))


def _distance(first: _Fingerprint, second: _Fingerprint) -> tuple[bool, bool, bool, int]:
    """Modules of one name, or of none, are known by the symbols inside them."""
    share_no_symbol = bool(first.symbols or second.symbols) and first.symbols.isdisjoint(second.symbols)
    return first.whole != second.whole, share_no_symbol, first.header != second.header, len(first.lines ^ second.lines)
