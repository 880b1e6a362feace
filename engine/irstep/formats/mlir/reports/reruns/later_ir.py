"""Reads the IR after a rewrite from the tool's printout: only the ops or the function that changed."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import TypeAlias

from irstep.errors import InputError
from irstep.formats.mlir.reports.reruns.anchors import DumpText, anchor_in
from irstep.formats.mlir.reports.reruns.layout import Change
from irstep.formats.mlir.reports.reruns.printed import Printout, ops_in_line, written_ops
from irstep.formats.mlir.reports.reruns.results import Result
from irstep.ir import Kind, Module, Node, Operation, Value
from irstep.ir.dumps import Excerpt, TextFile
from irstep.ir.format import Rereading
from irstep.ir.printer import print_op
from irstep.ir.reports import ParsedIR, PartOfIR, UnreadableReportsError

_MOST_OPS_IN_A_PART = 0.5
_Pairs: TypeAlias = list[tuple[Operation, Operation]]


class LaterIR:
    """Reads the IRs in the middle of one pass, which ran on the op `top`. Create it before the module changes."""

    def __init__(self, top: Operation, result: Result) -> None:
        self._top, self._module, self._dump = top, top.module, DumpText(top.module.text())
        self._index = result.anchor[0]
        self._anchor = self._dump.spans[self._index]
        self._respell = self._dump.respeller(result.before, self._anchor)

    def read(self, change: Change) -> ParsedIR | TextFile:
        """The IR at the end of a change. If that can be done, only the changed ops and their neighbours are read."""
        with suppress(InputError, UnreadableReportsError):
            return self._changed_ops(change) or self.read_all(change)
        return self.read_all(change)

    def read_all(self, change: Change) -> ParsedIR | TextFile:
        """The IR at the end of a change: all of the module, or of the function that changed."""
        ops, now, later, text = change.ops, change.now, change.later, self._respell(change.later.text)
        whole = TextFile("", self._module.file, lambda: self._dump.with_text(self._anchor, text))
        with suppress(InputError, UnreadableReportsError):  # the whole text is then matched, or gives the error
            return self._changed_function(ops, now, later, text, whole) or self._module_of(ops, now, later, whole)
        return whole

    def whole(self, printout: str) -> ParsedIR | TextFile:
        """The IR of a printout, whose ops are left for irstep to match with the module's."""
        text = self._respell(printout)
        whole = TextFile("", self._module.file, lambda: self._dump.with_text(self._anchor, text))
        found = self._reread(self._top, f"{text}\n", whole) if self._anchor.around else None
        return ParsedIR(self._top, *found, None) if found else whole

    def parsed(self, printout: str) -> Operation:
        """The op that the pass ran on, as a printout has it."""
        found = self.whole(printout)
        if isinstance(found, ParsedIR):
            return found.new
        return anchor_in(self._module.format.read(found.read(), found.file).root, self._index)

    def _reread(self, function: Operation, text: str, whole: TextFile) -> Rereading | None:
        old = print_op(function)[function.text.rstrip().rfind("\n") + 1 :]  # without the aliases above it
        return self._module.format.excerpt_reader(self._module).reread(function, Excerpt(whole, "", "", 0, old, text))

    def _changed_ops(self, change: Change) -> ParsedIR | None:
        """The changed ops, with those around them. None if they are most ops, or have a symbol to look up."""
        ops, old, new, later_index = change.ops, change.old, change.new, change.now.indexes_in(change.later)

        def partners(olds: Iterable[int]) -> set[int]:
            return {index for index in map(later_index.get, olds) if index is not None}

        changed = change.news | partners(change.olds)
        indexes = new.completed(new.with_context(changed) | partners(old.completed(old.with_context(change.olds))))
        if len(indexes) > _MOST_OPS_IN_A_PART * len(change.later.ops):
            return None
        text = self._dump.with_only(self._anchor, self._respell(new.excerpt(indexes)))
        top = self._module.format.read(text, self._module.file).root
        for _ in range(len(self._anchor.around) + 1):
            top = next(op for block in top.blocks for op in block if op.regions)
        parsed = dict(zip(indexes, written_ops(top, indexes), strict=True))
        kept = _kept(ops, later_index, parsed)
        differing, rewritten = (
            {op for index in indexes for op in (parsed[index], *ops_in_line(parsed[index]))}
            for indexes in (changed, change.news)
        )
        unchanged = [(was, now) for was, now in kept if now not in differing]
        if any(map(_may_use_symbol, rewritten)) or any(_counts(was) != _counts(now) for was, now in unchanged):
            return None
        assert self._top.block and top.block
        stand_ins = {self._top.block: top.block, **_stand_ins(kept, differing, rewritten)}
        if any(value.kind is Kind.EXTERNAL for op in top.walk() for value in op.operands):
            return None
        left_out = set(ops).difference(map(ops.__getitem__, change.olds), (was for was, _ in kept))
        part = PartOfIR(_walk_without(self._top, left_out), unchanged, lambda: self.read_all(change))
        return ParsedIR(self._top, top, stand_ins, kept if _knows_all(ops, later_index) else None, part)

    def _changed_function(
        self, ops: Sequence[Operation], now: Printout, later: Printout, text: str, whole: TextFile
    ) -> ParsedIR | None:
        if len(self._dump.spans) <= 2 and not self._anchor.around:  # a single function is most of its module
            return None
        start, stop = _around_changes(now, later)
        if not self._anchor.around and 2 * (stop - start) > len(later.lines):
            return None
        first, last = later.ops_before(start), later.ops_before(stop) - 1
        function = ops[last - len(later.ops)]
        found = self._reread(function, "\n".join(text.split("\n")[start:stop]) + "\n", whole)
        if found is None:
            return None
        parsed = written_ops(found.function, later.ops[first : last + 1])
        return ParsedIR(function, *found, _all_kept(ops, now.indexes_in(later), dict(enumerate(parsed, first))))

    def _module_of(
        self, ops: Sequence[Operation], now: Printout, later: Printout, whole: TextFile
    ) -> ParsedIR | TextFile:
        if self._anchor.around:
            return whole
        module = self._module.format.read(whole.read(), whole.file)
        module.require_whole()
        parsed = written_ops(next(iter(module.body)), later.ops)
        return ParsedIR(
            self._module.root, module.root, {}, _all_kept(ops, now.indexes_in(later), dict(enumerate(parsed)))
        )


def _knows_all(ops: Sequence[Operation], later_index: Mapping[int, int | None]) -> bool:
    """Whether the fate of each op is known. It is not if ops that look alike share a location."""
    return all(ops[old].meaning.constant for old in filterfalse(later_index.__contains__, range(len(ops))))


def _all_kept(
    ops: Sequence[Operation], later_index: Mapping[int, int | None], parsed: Mapping[int, Operation]
) -> _Pairs | None:
    return _kept(ops, later_index, parsed) if _knows_all(ops, later_index) else None


def _kept(ops: Sequence[Operation], later_index: Mapping[int, int | None], parsed: Mapping[int, Operation]) -> _Pairs:
    """The ops that are known to be kept, each with its parsed counterpart."""
    pairs = sorted(((old, new) for old, new in later_index.items() if new in parsed and new is not None), reverse=True)
    return [pair for old, new in pairs for pair in _with_ops_in_line(ops[old], parsed[new])]


def _with_ops_in_line(was: Operation, now: Operation) -> _Pairs:
    """A pair, and those of the ops that are printed inside its line, which have no location to be known by."""
    olds, news = ops_in_line(was), ops_in_line(now)
    are_alike = [op.name for op in olds] == [op.name for op in news]
    return [(was, now), *(zip(olds, news, strict=True) if are_alike else ())]


def _counts(op: Operation) -> tuple[str, int, int]:
    return op.name, len(op.operands), len(list(op.defined_values))


def _stand_ins(kept: _Pairs, changed: Container[Operation], rewritten: Container[Operation]) -> dict[Node, Node]:
    """Give the ops of an excerpt the inputs and types that they have outside it, as placeholders for the module's.

    `changed` ops have all their operands. All but the `rewritten` ones have their old text.
    """
    stand_ins: dict[Node, Node] = {}
    own = {old: new for was, now in kept for old, new in zip(was.results, now.results, strict=False)}

    def stand_in(old: Value, module: Module) -> Value:
        found = own.get(old) or stand_ins.get(old) or stand_ins.setdefault(old, Value(module, old.name, old.type))
        assert isinstance(found, Value)
        return found

    for was, now in kept:
        if now in rewritten:
            continue
        now.drop_uses()
        now.links = [stand_in(link, now.module) for link in was.links] or ()
        if now not in changed:
            pairs = zip(was.operands, now.operands, strict=True)
            now.operands = [new if new.owner else stand_in(old, now.module) for old, new in pairs]
            for old, new in zip(was.defined_values, now.defined_values, strict=True):
                new.type = old.type
        now.add_uses()
    return stand_ins


def _may_use_symbol(op: Operation) -> bool:
    own_name = op.meaning.function and op.text.count("@") == 1
    return any("@" in piece.text for piece in op.regions) or ("@" in op.text and not own_name)


def _walk_without(top: Operation, left_out: Container[Operation]) -> list[Operation]:
    """The ops of `top.walk()`, without some and all that is inside those."""
    ops, waiting = [], [top]
    while waiting:
        ops.append(op := waiting.pop())
        waiting += (
            [inner for block in op.blocks for inner in block if inner not in left_out][::-1] if op.regions else []
        )
    return ops


def _around_changes(now: Printout, later: Printout) -> tuple[int, int]:
    """The lines in `later` of the innermost symbol that holds all differences, or else all lines."""
    old, new = now.lines, later.lines
    head = next((count for count, (was, line) in enumerate(zip(old, new, strict=False)) if was != line), 0)
    pairs = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
    tail = next((count for count, (was, line) in enumerate(pairs) if was != line), min(len(old), len(new)) - head)
    spans = DumpText(later.text).spans
    holding = [span[:2] for span in spans if span.symbol and span.start < head and len(new) - tail < span.stop]
    return holding[-1] if holding else (0, len(new))
