"""Parses the lines that XLA logs during a pass into events about instructions.

XLA gives a new instruction the name of the one that it replaces if their opcodes agree, so a name is not an identity.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from irstep.formats.hlo import syntax
from irstep.formats.hlo.reports.copying import instructions_by_name
from irstep.ir import Operation

_QUOTED = r"(%[\w.\-]++ = .*?)"
_LAST_QUOTED = r"(%[\w.\-]++ = .*)"
_TRANSFORMED = re.compile(f"transformed {_QUOTED} to {_LAST_QUOTED}")
_FUSING = re.compile(f"Fusing {_QUOTED} into {_LAST_QUOTED}")
_REMOVING = re.compile(r"Removing instruction (?:0x[0-9a-f]++ )?(\S++) from computation ?(\S*+)")
_MERGED = re.compile(r"Replaced (\S++) with (\S++)$")
_NEW_OPERAND = re.compile(r"Replacing operand (\d{1,9}) of (\S++) with ([^\s,]++), was ")
_NEW_SOURCE = re.compile(r"Replacing uses of (\S++) in (\S++) with (\S++)$")
_CONSIDERING = re.compile(r"Considering fusion of: %(\S++) = ")
_REFUSED = re.compile(r"not fusing operand %(\S++) = .*? because (.*)")
_REFUSED_WITH_BOTH = re.compile(r"Not fusing %(\S++) = .*?\| into \|%\S++ = .*?\| as (.*)")
_UNFUSIBLE = re.compile(r"Operand \(%(\S++) = .*\) is not fusible")
_OLD_USER = re.compile(f"(?:^|\n  )old user: {_LAST_QUOTED}")
_NEW_BROADCAST = re.compile(f"new broadcast: {_LAST_QUOTED}")
_MENTION = re.compile(
    f"(?:Constant folded: |new user: |Removing dead root |Unreachable roots:|\t){_QUOTED}(?: and its unused.*)?$"
)
_NAME = re.compile(r"%([\w.\-]++)")
END_OF_PASS = 2**62


class Quote(NamedTuple):
    """An instruction as a line of the log, or the next dump, shows it."""

    time: int
    """The number of the line."""
    text: str
    opcode: str
    shape: str | None
    operands: Sequence[Instruction]
    is_inferred: bool = False
    """Whether XLA never printed it."""


@dataclass(eq=False)
class Instruction:
    """One of XLA's instructions, which may be in neither dump."""

    name: str
    """Its first name, without `%`."""
    op: Operation | None = None
    """Its op in the module, once it has one."""
    final: Operation | None = None
    """Its op in the next dump, if it lasts that long."""
    quotes: list[Quote] = field(default_factory=list)
    replaces: list[tuple[int, Instruction]] = field(default_factory=list)
    """The instructions whose uses it takes, and when."""
    computation: str = ""
    """The name of the computation from which the log removes it, if it does."""

    def quote_from(self, time: int) -> Quote | None:
        """Its first text at that time or later."""
        return next((quote for quote in self.quotes if quote.time >= time), None)


@dataclass
class Replacement:
    """An instruction's uses go to another instruction."""

    time: int
    old: Instruction
    new: Instruction
    name: str = ""
    """The name that the new instruction takes over, if it does."""
    is_merge: bool = False
    keeps_old: bool = False
    """Whether the old instruction only loses its uses, and is removed later."""


@dataclass
class Rewiring:
    """An instruction gets another operand, and its users turn to a new instruction that makes up for that."""

    time: int
    changed: Instruction
    index: int
    operand: Instruction
    new: Instruction
    users: list[Instruction]


@dataclass
class Removal:
    """An instruction is removed."""

    time: int
    old: Instruction
    is_fold: bool = False


@dataclass
class Fusion:
    """A producer is fused into its consumer."""

    time: int
    producer: Instruction
    consumer: Instruction
    fusion: Instruction
    """The consumer, unless that is not a fusion yet."""


@dataclass
class RefusedFusion:
    """XLA considered fusing a producer into its consumer, and did not."""

    producer: Instruction
    consumer: Instruction
    reason: str


@dataclass
class Unsupported:
    """A rewrite that cannot be replayed."""


Event: TypeAlias = Replacement | Rewiring | Removal | Fusion | RefusedFusion | Unsupported


class PassEvents:
    """The events of one pass, about the instructions of the dumps before and after it and of those in between."""

    def __init__(self, lines: Sequence[str], before: Operation, after: Operation) -> None:
        self.events: list[Event] = []
        self._named = {name: Instruction(name, op) for name, op in instructions_by_name(before).items()}
        self.initial = {instruction.op: instruction for instruction in self._named.values() if instruction.op}
        finals = instructions_by_name(after)
        self._last_mentions = _last_mentions(lines, finals)
        self._time = 0
        self._consumer: Instruction | None = None
        self._folded = ""
        self._new_operand: tuple[int, str, int, str] | None = None
        """The latest change of one operand: its time, the instruction, the index and the new operand."""
        self._sunk_through: Instruction | None = None
        self._removed_with_event: Instruction | None = None
        for self._time, line in enumerate(lines):
            self._parse(line)
        self.finals: dict[Operation, Instruction] = {}
        for name, op in finals.items():
            instruction = self.finals[op] = self._find(name)
            instruction.final = op
        for op, instruction in self.finals.items():
            operands = [self._find(syntax.bare(value.name)) for value in op.operands]
            instruction.quotes.append(Quote(END_OF_PASS, op.text, op.name, op.result.type, operands))

    def _parse(self, line: str) -> None:
        if found := _REMOVING.match(line):
            self._remove(found[1], found[2])
        elif found := _CONSIDERING.match(line):
            self._consumer = self._find(found[1])
        elif found := _REFUSED.match(line) or _REFUSED_WITH_BOTH.match(line):
            self._refuse(found[1], found[2])
        elif found := _UNFUSIBLE.match(line):
            self._refuse(found[1], "the operand is not fusible")
        elif found := _TRANSFORMED.match(line):
            self._replace(self._quoted(found[1]), self._quoted(found[2]))
        elif found := _FUSING.match(line):
            producer, consumer = self._quoted(found[1]), self._quoted(found[2])
            self.events.append(
                Fusion(self._time, producer, consumer, consumer) if producer and consumer else Unsupported()
            )
        elif found := _MERGED.match(line):
            self._merge(found[1], self._find(found[2]))
        elif found := _NEW_OPERAND.match(line):
            self._new_operand = self._time, found[2], int(found[1]), found[3]
        elif found := _NEW_SOURCE.match(line):
            self._rewire(found[1], self._find(found[2]), self._find(found[3]))
        elif found := _OLD_USER.search(line):
            self._sunk_through = self._quoted(found[1])
        elif found := _NEW_BROADCAST.match(line):
            self._sink(self._sunk_through, self._quoted(found[1]))
        elif line.startswith(("Multi-output", "transformed", "Fusing", "Replaced")):
            self.events.append(Unsupported())
        else:
            for found in filter(None, map(_MENTION.match, line.split("\n"))):
                if self._quoted(found[1]) and line.startswith("Constant folded"):
                    self._folded = found[1].partition(" ")[0][1:]

    def _find(self, name: str) -> Instruction:
        return self._named.get(name) or self._named.setdefault(name, Instruction(name))

    def _quoted(self, text: str) -> Instruction | None:
        parts = syntax.INSTRUCTION.match(text := f"  {text}\n")
        if parts is None:
            return None
        _, name, shape, opcode, inside, _ = parts.groups()
        operands = [] if syntax.holds_literal(opcode) else list(map(self._find, _NAME.findall(inside)))
        instruction = self._find(syntax.bare(name))
        instruction.quotes.append(Quote(self._time, text, opcode, shape, operands))
        return instruction

    def _replace(self, old: Instruction | None, new: Instruction | None) -> None:
        if old is None or new is None or old is new:
            self.events.append(Unsupported())
            return
        if _has_unregistered_operands(old.quotes[-1], new.quotes[-1]):
            new.quotes.pop()
        new.replaces.append((self._time, old))
        self._removed_with_event = old
        last = self.events[-1] if self.events else None
        if isinstance(last, Fusion) and last.fusion is old:
            last.fusion = new
        else:
            self.events.append(Replacement(self._time, old, new))

    def _rewire(self, name: str, user: Instruction, new: Instruction) -> None:
        """Record that one user gets another operand. That is a rewrite only right after the old operand has changed."""
        changed, last = self._find(name), self.events[-1] if self.events else None
        if isinstance(last, Rewiring) and (last.changed, last.new, last.time) == (changed, new, self._time - 1):
            last.users.append(user)
            last.time = self._time
        elif self._new_operand and self._new_operand[:2] == (self._time - 1, name):
            index, operand = self._new_operand[2:]
            self.events.append(Rewiring(self._time, changed, index, self._find(operand), new, [user]))

    def _sink(self, user: Instruction | None, broadcast: Instruction | None) -> None:
        """Record that a broadcast has moved behind its user, of which a copy now works on the smaller operand."""
        if user and broadcast:
            broadcast.replaces.append((self._time, user))
            self.events.append(Replacement(self._time, user, broadcast, keeps_old=True))
        self._sunk_through = None

    def _remove(self, name: str, computation: str) -> None:
        old, last = self._find(name), self.events[-1] if self.events else None
        del self._named[name]
        old.computation = computation
        if old is not self._removed_with_event:
            self.events.append(Removal(self._time, old, is_fold=name == self._folded))
        elif isinstance(last, Replacement) and last.new.quotes and self._last_mentions.get(name, 0) > self._time:
            self._named.pop(_name_in(last.new.quotes[-1]), None)
            self._named[name], last.name = last.new, name

    def _merge(self, name: str, kept: Instruction) -> None:
        """Record a merge of duplicates.

        The line on a merged duplicate comes after those on its removal and that of its unused operands.
        """
        for index in reversed(range(len(self.events))):
            event = self.events[index]
            if not isinstance(event, Removal):
                break
            if event.old.name == name:
                kept.replaces.append((event.time, event.old))
                self.events[index] = Replacement(event.time, event.old, kept, is_merge=True)
                return
        self.events.append(Unsupported())

    def _refuse(self, name: str, reason: str) -> None:
        """Record a refused fusion.

        With fusion visualization on, XLA logs a refusal twice; the second time also for multi-output fusion.
        """
        producer, last = self._find(name), self.events[-1] if self.events else None
        if self._consumer:
            self.events.append(RefusedFusion(producer, self._consumer, reason))
        elif isinstance(last, RefusedFusion) and last.producer is producer:
            last.reason = reason
        self._consumer = None


def _has_unregistered_operands(old: Quote, new: Quote) -> bool:
    """Whether the new text has operands that are not in the module yet, whose names may be those of other ops.

    XLA replaces a loop by a tuple before it adds the tuple's operands, which is when they get their numbers.
    """
    return (old.opcode, new.opcode) == ("while", "tuple") and any("." not in one.name for one in new.operands)


def _name_in(quote: Quote) -> str:
    return quote.text.split(maxsplit=1)[0][1:]


def _last_mentions(lines: Sequence[str], finals: Iterable[str]) -> dict[str, int]:
    """When each name is last seen. One that is seen after its instruction's removal has been taken over."""
    last: dict[str, int] = {}
    for time, line in enumerate(lines if any(line.startswith("transformed") for line in lines) else ()):
        removed = _REMOVING.match(line)
        last.update(dict.fromkeys([removed[1]] if removed else _NAME.findall(line), time))
    return last | dict.fromkeys(finals, END_OF_PASS)
