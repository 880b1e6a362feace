"""Finds the op that a nested dump shows, where several inner modules hold one of that name."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from irstep.formats.mlir.aliases import Aliases
from irstep.formats.mlir.lexing import skip_trivia, symbols_in, without_locations
from irstep.formats.mlir.logs.dumps import Dump
from irstep.formats.mlir.logs.splicing import NO_ALIASES, Assembly, Span, gist, name_of
from irstep.formats.mlir.name_slots import split_names


class _Looks(NamedTuple):
    whole: str
    symbols: frozenset[str]
    header: str
    lines: frozenset[str]


@dataclass
class _Roster:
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


class Places:
    def __init__(self, dumps: list[Dump], nested: set[Dump], partners: dict[Dump, Dump]) -> None:
        self._partners = partners
        self._turns: dict[Dump, tuple[_Roster, int]] = {}
        self._found: dict[Dump, Span] = {}
        self._visits: Counter[tuple[Span, str]] = Counter()
        self._looks: dict[Span, _Looks] = {}
        rosters: dict[tuple[str, bool], _Roster] = {}
        for dump in dumps:
            if dump not in nested:
                rosters = {}
            elif dump.before or dump not in partners:
                roster = rosters.setdefault(name_of(dump), _Roster())
                self._turns[dump] = roster, len(roster.dumps)
                roster.dumps.append(dump)
                roster.operators.add(dump.operator)

    def of(self, dump: Dump, module: Assembly) -> Span | None:
        found = self._found.get(dump if dump in self._turns else self._partners[dump])
        if found is None or not module.has(found):
            spans = module.find(dump)
            if not spans:
                return None
            found = self._choose(dump, module, spans) if len(spans) > 1 else spans[0]
            self.settle(dump, found)
        changing: Span | None = found
        while changing is not None:
            self._looks.pop(changing, None)
            changing = changing.parent
        return found

    def settle(self, dump: Dump, span: Span) -> None:
        self._found[dump] = span
        self._visits[span, dump.name] += 1

    def next_on_same_op(self, dump: Dump, module: Assembly) -> Dump | None:
        """The next dump of that op, if it comes before any whole module and the log's order tells which it is."""
        roster, turn = self._turns[dump]
        share = roster.share(len(self._namesakes(roster, dump, module)) or 1)
        return roster.dumps[turn + 1] if share and (turn + 1) % share else None

    def _choose(self, dump: Dump, module: Assembly, spans: list[Span]) -> Span:
        """The op whose turn it is. Threads and `after-change` upset the turns, and then the likest op is taken."""
        shown, due = _looks(dump.op_text, NO_ALIASES), self._due(dump, module)

        def misfit(span: Span) -> tuple[bool, bool, bool, bool, int, int]:
            if span not in self._looks:
                self._looks[span] = _looks(module.get(span), module.aliases)
            in_text, in_symbols, in_header, lines = _distance(shown, self._looks[span])
            return dump.before and in_text, in_symbols, in_header, span is not due, self._visits[span, dump.name], lines

        return due if due and not any(misfit(due)[:3]) else min(spans, key=misfit)

    def _due(self, dump: Dump, module: Assembly) -> Span | None:
        roster, turn = self._turns.get(dump) or self._turns[self._partners[dump]]
        spans = self._namesakes(roster, dump, module)
        share = roster.share(len(spans)) if spans else None
        return spans[turn // share] if share else None

    def _namesakes(self, roster: _Roster, dump: Dump, module: Assembly) -> list[Span]:
        """Those in other inner modules count whatever their operator, since a pass may lower each in its turn."""
        spans = module.named(dump)
        return [span for span in spans if span.operator in roster.operators or (span.parent and span.parent.depth)]


def likest(dump: Dump, others: list[Dump]) -> Dump:
    """The first of those that differ least from the dump."""
    shown = _looks(dump.op_text, NO_ALIASES)
    return min(others, key=lambda other: _distance(shown, _looks(other.op_text, NO_ALIASES)))


def _looks(text: str, aliases: Aliases) -> _Looks:
    lines = "".join(split_names(aliases.expand(without_locations(text[skip_trivia(text) :])))[::2]).split("\n")
    header = "".join(lines[0].split())
    symbols = frozenset(symbols_in(text)).difference(symbols_in(lines[0]))
    return _Looks(gist(text, aliases), symbols, header, frozenset(map(str.strip, lines)))


def _distance(first: _Looks, second: _Looks) -> tuple[bool, bool, bool, int]:
    """Modules of one name, or of none, are known by the symbols inside them."""
    are_strangers = bool(first.symbols or second.symbols) and first.symbols.isdisjoint(second.symbols)
    return first.whole != second.whole, are_strangers, first.header != second.header, len(first.lines ^ second.lines)
