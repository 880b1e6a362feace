"""Reads the IR after a rewrite from the tool's printout: only the function that changed, if that saves work."""

from collections.abc import Sequence
from contextlib import suppress

from irstep.errors import InputError
from irstep.formats.mlir.reports.reruns.anchors import DumpText, anchor_in
from irstep.formats.mlir.reports.reruns.printed import Printout, written_ops
from irstep.formats.mlir.reports.reruns.results import Result
from irstep.ir import Operation
from irstep.ir.dumps import Excerpt, TextFile
from irstep.ir.format import Rereading
from irstep.ir.printer import print_op
from irstep.ir.reports import ParsedIR, UnreadableReportsError


class LaterIR:
    """Reads the IRs in the middle of one pass, which ran on the op `top`. Create it before the module changes."""

    def __init__(self, top: Operation, result: Result) -> None:
        self._top, self._module, self._dump = top, top.module, DumpText(top.module.text())
        self._index = result.anchor[0]
        self._anchor = self._dump.spans[self._index]
        self._respell = self._dump.respeller(result.before, self._anchor)

    def read(self, now: Printout, later: Printout, ops: Sequence[Operation] = ()) -> ParsedIR | TextFile:
        """The IR of `later`. `ops` are the module's ops in `now`, if it has changed since."""
        text = self._respell(later.text)
        whole = TextFile("", self._module.file, lambda: self._dump.with_text(self._anchor, text))
        with suppress(InputError, UnreadableReportsError):  # the whole text is then matched, or gives the error
            ops = ops or written_ops(self._top, now.ops)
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
        return ParsedIR(function, *found, _kept(ops, now, later, dict(enumerate(parsed, first))))

    def _module_of(
        self, ops: Sequence[Operation], now: Printout, later: Printout, whole: TextFile
    ) -> ParsedIR | TextFile:
        if self._anchor.around:
            return whole
        module = self._module.format.read(whole.read(), whole.file)
        module.require_whole()
        parsed = written_ops(next(iter(module.body)), later.ops)
        return ParsedIR(self._module.root, module.root, {}, _kept(ops, now, later, dict(enumerate(parsed))))


def _kept(
    ops: Sequence[Operation], now: Printout, later: Printout, parsed: dict[int, Operation]
) -> list[tuple[Operation, Operation]] | None:
    """The ops that `later` keeps, each with its parsed counterpart. None if ops that look alike share a location."""
    later_index = now.indexes_in(later)
    if any(old not in later_index and not op.meaning.constant for old, op in enumerate(ops)):
        return None
    return [(ops[old], parsed[new]) for old in reversed(range(len(ops))) if (new := later_index.get(old)) in parsed]


def _around_changes(now: Printout, later: Printout) -> tuple[int, int]:
    """The lines in `later` of the innermost symbol that holds all differences, or else all lines."""
    old, new = now.lines, later.lines
    head = next((count for count, (was, line) in enumerate(zip(old, new, strict=False)) if was != line), 0)
    pairs = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
    tail = next((count for count, (was, line) in enumerate(pairs) if was != line), min(len(old), len(new)) - head)
    spans = DumpText(later.text).spans
    holding = [span[:2] for span in spans if span.symbol and span.start < head and len(new) - tail < span.stop]
    return holding[-1] if holding else (0, len(new))
