"""Works out what a computation was before XLA's remaining reports on it, by undoing them on the next dump.

XLA changes a loop's state by taking tuples apart and building new ones, which it does not log. It logs only how it
then simplifies those ops away. Where the log does not tell which of two equal values an op used, that is a guess.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import TypeAlias

from irstep.formats.hlo import syntax
from irstep.formats.hlo.reports.events import END_OF_PASS, Instruction, Quote, Removal, Replacement
from irstep.ir import Operation
from irstep.textutil import split_outside_brackets

ELEMENT = "get-tuple-element"
_ELEMENT_NAME = re.compile(rf"{ELEMENT}(?:\.\d+)?|.*\.element\.\d+(?:\.\d+)?")
_COPY_NAME = re.compile(r"copy(?:\.\d+)?")
_INDEX = re.compile(r"\), index=(\d{1,9})")

_Use: TypeAlias = tuple[Instruction, int]


def tuple_read_by(event: Replacement) -> tuple[Instruction, int] | None:
    """The tuple and the index, if the event replaces a `get-tuple-element`."""
    quote = event.old.quote_from(event.time)
    index = quote and quote.opcode == ELEMENT and len(quote.operands) == 1 and _INDEX.search(quote.text)
    return (quote.operands[0], int(index[1])) if quote and index else None


def rewind(
    events: Sequence[Replacement | Removal], finals: Sequence[Instruction], own: Mapping[Operation, Instruction]
) -> tuple[Instruction, dict[Instruction, Quote]]:
    """The root of a computation just before the events, and each of its instructions as it was then.

    `finals` are its instructions in the next dump, with the root last. `own` has the instruction of each op.
    """
    return _Rewinder(events, finals, own).rewind()


class _Rewinder:
    def __init__(
        self,
        events: Sequence[Replacement | Removal],
        finals: Sequence[Instruction],
        own: Mapping[Operation, Instruction],
    ) -> None:
        self._events, self._own, self._now = events, own, events[0].time
        self._replacements = [event for event in events if isinstance(event, Replacement)]
        self._replacement_of = {event.old: event for event in self._replacements}
        self._quotes: dict[Instruction, Quote] = {}
        """The first text of each instruction from now on. Undoing an event changes the operands in it."""
        self._operands: dict[Instruction, list[Instruction]] = {}
        self._uses: dict[Instruction, dict[_Use, None]] = defaultdict(dict)
        self._root = Instruction(syntax.ROOT)
        self._add(self._root, Quote(END_OF_PASS, "", syntax.ROOT, None, finals[-1:]))
        self._reads: dict[Instruction, dict[int, Replacement]] = defaultdict(dict)
        """For each tuple and index, the first event that replaces a `get-tuple-element` of it."""
        for event in self._replacements:
            if read := tuple_read_by(event):
                self._reads[read[0]].setdefault(read[1], event)
        pending = [*finals, *(one for event in self._replacements for one in (event.old, event.new))]
        for instruction in pending:
            if instruction not in self._quotes and (quote := self._first_quote(instruction)):
                self._add(instruction, quote)
                pending += quote.operands
        self._only_use: dict[Instruction, _Use] = {}
        """For a `get-tuple-element` that XLA made to rebuild a tuple, its use there."""
        self._rebuilt: set[Instruction] = set()

    def rewind(self) -> tuple[Instruction, dict[Instruction, Quote]]:
        for event in reversed(self._replacements):
            for user, index in self._former_uses(event):
                del self._uses[event.new][user, index]
                self._uses[event.old][user, index] = None
                self._operands[user][index] = event.old
        for number, removal in enumerate(self._events):
            if isinstance(removal, Removal) and self._is_unprinted(removal.old) and removal.old in self._reads:
                self._fill_in_tuple(removal.old, self._events[number + 1 :])
        quotes = {
            one: quote._replace(time=self._now, operands=self._operands[one]) for one, quote in self._quotes.items()
        }
        return quotes.pop(self._root).operands[0], quotes

    def _first_quote(self, instruction: Instruction) -> Quote | None:
        """The instruction's next text. An op that is never printed again is taken to stay as it is."""
        quote, op = instruction.quote_from(self._now), instruction.op
        if quote or op is None:
            return quote
        operands = [self._own[value.op] for value in op.operands if value.op and value.op in self._own]
        return Quote(self._now, op.text, op.name, op.result.type, operands, is_inferred=True)

    def _add(self, instruction: Instruction, quote: Quote) -> None:
        self._quotes[instruction], self._operands[instruction] = quote, list(quote.operands)
        for index, operand in enumerate(quote.operands):
            self._uses[operand][instruction, index] = None

    def _is_unprinted(self, instruction: Instruction) -> bool:
        return instruction.op is None and all(quote.is_inferred for quote in instruction.quotes)

    def _former_uses(self, event: Replacement) -> list[_Use]:
        """Those uses of the new instruction that the old one had."""
        read, new = tuple_read_by(event), event.new
        if read and not self._is_unprinted(read[0]) and read[0] not in self._rebuilt:
            self._find_rebuilt(read[0])
        uses = [use for use in self._uses[new] if self._quotes[use[0]].time > event.time]
        if event.old in self._only_use:
            return [use for use in uses if use == self._only_use[event.old]]
        seen = {use: self._seen_at(use, event.time) for use in uses}
        certain = [use for use in uses if seen[use] is event.old]
        if event.old.op and new.op:
            return certain
        taken = set(self._only_use.values()) if read and not self._is_unprinted(read[0]) else ()
        unknown = (use for use in uses if use not in taken and not (read and use[0] is read[0]))
        return certain + [use for use in unknown if seen[use] not in (event.old, new)]

    def _seen_at(self, use: _Use, time: int) -> Instruction | None:
        """What the module's operand will be at that time, by the log alone. None for an op that it does not have."""
        user, index = use
        source = user.op.operands[index].op if user.op and index < len(user.op.operands) else None
        seen, since = self._own.get(source) if source else None, -1
        while seen in self._replacement_of and since < (event := self._replacement_of[seen]).time < time:
            seen, since = event.new, event.time
        return seen

    def _find_rebuilt(self, old: Instruction) -> None:
        """Find the new tuple that has each element of the old one, or a copy of it, at the same index."""
        self._rebuilt.add(old)
        reads, taken = self._reads[old], set(self._only_use.values())
        if set(reads) != set(range(len(reads))):
            return
        users = [user for user, _ in self._uses[reads[0].new]]
        users += [outer for user in users if self._is_new(user, "copy") for outer, _ in self._uses[user]]
        for new in users:
            if new is not old and self._is_new(new, "tuple") and len(self._operands[new]) >= len(reads):
                uses = {event.old: self._use_of(event.new, new, index) for index, event in reads.items()}
                if all(uses.values()) and taken.isdisjoint(uses.values()):
                    self._only_use |= {element: use for element, use in uses.items() if use}
                    return

    def _use_of(self, value: Instruction, new_tuple: Instruction, index: int) -> _Use | None:
        element = self._operands[new_tuple][index]
        if element is value:
            return new_tuple, index
        return (element, 0) if self._is_new(element, "copy") and self._operands[element] == [value] else None

    def _is_new(self, instruction: Instruction, opcode: str) -> bool:
        quote = self._quotes.get(instruction)
        return bool(instruction.op is None and quote and quote.opcode == opcode and quote.operands)

    def _fill_in_tuple(self, unprinted: Instruction, later: Sequence[Replacement | Removal]) -> None:
        """Give a text to a tuple that is built from another's elements. The unread ones are removed right after it."""
        elements = {index: event.new for index, event in self._reads[unprinted].items()}
        source = self._source_of(elements.values())
        shape = source and (source.op.result.type if source.op else source.quotes and source.quotes[0].shape)
        if not (source and shape):
            return
        shapes = [part.strip() for part in split_outside_brackets(syntax.COMMENT.sub("", shape)[1:-1])]
        removed = [event.old for event in takewhile(self._removes_element, later)]
        unread = sum(bool(_ELEMENT_NAME.fullmatch(one.name)) for one in removed)
        missing = [index for index in range(len(elements) + unread) if index not in elements]
        copies = [one for one in removed[:unread] if _COPY_NAME.fullmatch(one.name)]
        if len(missing) != unread or len(shapes) < len(elements) + unread or len(removed) != unread + len(copies):
            return
        copied = dict(zip(copies, removed[unread:], strict=True))
        for index, element in zip(missing, removed, strict=False):
            elements[index] = element
            if element in copied:
                self._infer(element, shapes[index], "copy", [copied[element]])
            self._infer(copied.get(element, element), shapes[index], ELEMENT, [source], f", index={index}")
        shape = f"({', '.join(shapes[: len(elements)])})"
        self._infer(unprinted, shape, "tuple", [elements[index] for index in sorted(elements)])

    def _removes_element(self, event: Replacement | Removal) -> bool:
        is_element = _ELEMENT_NAME.fullmatch(event.old.name) or _COPY_NAME.fullmatch(event.old.name)
        return isinstance(event, Removal) and self._is_unprinted(event.old) and bool(is_element)

    def _source_of(self, elements: Collection[Instruction]) -> Instruction | None:
        """The one tuple that all these elements are taken or copied from."""
        reads = [self._operands[one][0] if self._is_new(one, "copy") else one for one in elements]
        sources = {self._operands[one][0] if self._is_new(one, ELEMENT) else None for one in reads}
        return sources.pop() if len(sources) == 1 else None

    def _infer(
        self, instruction: Instruction, shape: str, opcode: str, operands: list[Instruction], attributes: str = ""
    ) -> None:
        text = f"  %{instruction.name} = {shape} {opcode}(){attributes}\n"
        self._add(instruction, Quote(self._now, text, opcode, shape, operands, is_inferred=True))
