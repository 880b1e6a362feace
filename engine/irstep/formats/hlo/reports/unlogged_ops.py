"""Makes the ops that XLA added to a computation without a report, when its log first mentions them."""

from bisect import insort_left
from collections import defaultdict
from collections.abc import Iterator

from irstep.formats.hlo import syntax
from irstep.formats.hlo.reports.copying import DumpCopier, callees_in
from irstep.formats.hlo.reports.events import Instruction, PassEvents, Quote, Removal, Replacement
from irstep.formats.hlo.reports.operands import OpMaker
from irstep.formats.hlo.reports.rewinding import ELEMENT, rewind, tuple_read_by
from irstep.formats.hlo.reports.sentences import describe_unknown
from irstep.ir import Operation, Rewriter
from irstep.ir.reports import Rewrite
from irstep.textutil import counted
from irstep.trace.templates import name_nodes

_UNLOGGED_OPCODES = (ELEMENT, "call")
"""XLA adds these without a report when it widens a loop, inserts copies, or builds one computation around another."""


class UnloggedOps:
    """Gives an observed step for each computation whose reports are about ops that the module lacks."""

    def __init__(self, parsed: PassEvents, rewriter: Rewriter, copier: DumpCopier, maker: OpMaker) -> None:
        self._finals, self._rewriter, self._copier, self._maker = parsed.finals, rewriter, copier, maker
        self._events: dict[str, list[Replacement | Removal]] = defaultdict(list)
        for event in parsed.events:
            if isinstance(event, Replacement | Removal):
                self._events[event.old.computation].append(event)
        self._seen: set[str] = set()
        self.caught_up: set[str] = set()
        """The names of the computations that have had such a step."""

    def make_before(self, event: Replacement | Removal) -> Iterator[Rewrite]:
        """The steps that the event needs first."""
        old, name = event.old, event.old.computation
        if name not in self._seen and self._shows_unlogged_change(event):
            yield from self._catch_up(name, event.time, old if isinstance(event, Replacement) else None)
        elif name in self.caught_up and old.op and old.op.name == "call":
            self._rewind(name, event.time)  # the copy of its body is yet to be made
        quote = old.quote_from(event.time) if name in self.caught_up and isinstance(event, Replacement) else None
        if quote and old.op is None and quote.operands and all(one.op and one.op.alive for one in quote.operands):
            assert quote.operands[0].op and quote.operands[0].op.next
            self._maker.start(event.time, quote.operands[0].op.next)
            op = self._maker.op_for(old, event.time)
            yield Rewrite("add", op, is_inferred=True, note=f"XLA has made {op.name} {op.label} without a report.")

    def _shows_unlogged_change(self, event: Replacement | Removal) -> bool:
        op = event.old.op
        if isinstance(event, Removal):
            return bool(op and op.alive and op.name == "while" and op.is_used)
        read = tuple_read_by(event)
        return op is None or bool(read and read[0].op is None)

    def _catch_up(self, name: str, now: int, needed: Instruction | None = None) -> Iterator[Rewrite]:
        """Yield the step that makes a computation's unlogged ops.

        There is no step if the operands of `needed` remain unknown.
        """
        self._seen.add(name)
        own = self._copier.own_computation(name)
        final, rewound = self._copier.final_computation(name), self._rewind(name, now)
        if final is None or rewound is None or not (own or _parameters(final)):
            return
        root, quotes = rewound
        if needed in quotes and any(one not in quotes for one in quotes[needed].operands):
            return
        reached = _reached_from(root, quotes)
        for callee in (callee for one in reached if not one.op for callee in callees_in(quotes[one].text)):
            if (callee := syntax.bare(callee)) not in self._seen and not self._copier.own_computation(callee):
                yield from self._catch_up(callee, now)
        self.caught_up.add(name)
        computation, maker = own or self._with_parameters(final), self._maker
        marker = computation.blocks[0].last
        assert marker is not None
        maker.start(now, marker)
        for instruction, op in [(one, one.op) for one in reached if one.op and one.op.block is marker.block]:
            for index, operand in enumerate(quotes[instruction].operands[: len(op.operands)]):
                self._set_operand(op, index, operand, now)
        self._set_operand(marker, 0, root, now)
        for op in maker.made:
            self._copy_control_edges(op)
        if self._rewriter.has_edits:
            note = _describe_additions(computation, maker.made, is_new=own is None) + describe_unknown(maker.unknown)
            yield Rewrite("prepare", maker.made[-1] if maker.made else computation, is_inferred=True, note=note)

    def _set_operand(self, op: Operation, index: int, operand: Instruction, now: int) -> None:
        source = self._maker.op_for(operand, now)
        if source.alive and source.block is op.block:
            self._rewriter.set_operand(op, index, source)

    def _copy_control_edges(self, op: Operation) -> None:
        final = self._maker.instructions[op].final
        earlier = [self._finals[link.op].op for link in final.links if link.op in self._finals] if final else []
        if earlier and all(one and one.alive for one in earlier):
            self._rewriter.set_list(op, "links", [*op.links, *(one.result for one in earlier if one)])

    def _rewind(self, name: str, now: int) -> tuple[Instruction, dict[Instruction, Quote]] | None:
        """As `rewind`. The instructions that have no op yet keep their new texts, from which they will be made."""
        events = [event for event in self._events[name] if event.time >= now]
        final = self._copier.final_computation(name)
        root = final and self._copier.final_root(final)
        if not (final and root and events and all(map(_can_be_undone, events))):
            return None
        finals = [self._finals[op] for op in (*final.blocks[0], root) if op in self._finals]
        first, quotes = rewind(events, finals, self._maker.instructions)
        for instruction, quote in quotes.items():
            if instruction.op is None:
                insort_left(instruction.quotes, quote._replace(time=now), key=lambda quote: quote.time)
        return first, quotes

    def _with_parameters(self, final: Operation) -> Operation:
        module = self._rewriter.module
        computation = self._copier.empty_computation(final, module.format.entry(module))
        body = computation.blocks[0]
        for op in _parameters(final):
            self._maker.adopt(self._finals[op], self._copier.instruction(op.text, [], body))
        assert body.first is not None
        self._copier.end_body(body, body.first.result)
        return computation


def _parameters(computation: Operation) -> list[Operation]:
    return [op for op in computation.blocks[0] if op.name == "parameter"]


def _can_be_undone(event: Replacement | Removal) -> bool:
    """Whether the event can be rewound.

    Other rewrites make ops of their own, which could not be told from those made without a report.
    """
    quotes = (one.quote_from(event.time) for one in (event.old, event.new)) if isinstance(event, Replacement) else None
    return quotes is None or any(quote and quote.opcode in _UNLOGGED_OPCODES for quote in quotes)


def _reached_from(root: Instruction, quotes: dict[Instruction, Quote]) -> list[Instruction]:
    found, seen = [root], {root}
    for instruction in found:
        for operand in quotes[instruction].operands if instruction in quotes else ():
            if operand not in seen:
                seen.add(operand)
                found.append(operand)
    return [one for one in found if one in quotes]


def _describe_additions(computation: Operation, made: list[Operation], is_new: bool) -> str:
    kinds: dict[str, list[Operation]] = defaultdict(list)
    for op in made:
        kinds[op.name if op.name in ("while", "call", "copy") else "tuple" if "tuple" in op.name else ""].append(op)
    parts = [f"the loop {op.label}, with the body {op.links[-1].label}" for op in kinds["while"] if op.links]
    parts += [f"a call of {op.links[0].label}" for op in kinds["call"] if op.links]
    parts += [f"the cop{'ies' if kinds['copy'][1:] else 'y'} {name_nodes(kinds['copy'])}"] if kinds["copy"] else []
    parts += [f"{counted(len(kinds['tuple']), 'op')} to take tuples apart and rebuild them"] if kinds["tuple"] else []
    parts += [counted(len(kinds[""]), "other op")] if kinds[""] else []
    what = f"makes the computation {computation.label}" if is_new else f"changes {computation.label}"
    return f"XLA {what} without a report." + f" It gets {'; '.join(parts)}." * bool(parts)
