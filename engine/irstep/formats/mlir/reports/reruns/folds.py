"""Separates the folds and erasures between two patterns from the second pattern's own work.

MLIR cannot be stopped between them. A change counts as a fold if a run without patterns makes it too.
"""

from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cached_property

from irstep.compare.apply.update_phrases import describe_update
from irstep.compare.delta import Update
from irstep.formats.mlir.reports.reruns.formulas import formula
from irstep.formats.mlir.reports.reruns.layout import Change, Layout
from irstep.formats.mlir.reports.reruns.names import StableNames, scope_of
from irstep.formats.mlir.reports.reruns.printed import Printout, without_locations, written_ops
from irstep.ir import Format, Operation, Rewriter, Value
from irstep.ir.reports import Rewrite
from irstep.trace.templates import name_nodes

FOLD = "fold"
ERASE = "erase unused"
_OPS_PER_EXCERPT = 25
"""Parsing one op with its neighbours takes about as long as parsing so many ops of a whole text."""


class _LaterPrintout:
    """A later printout, and what became of the module's ops in it. An op is parsed if its operands are needed."""

    def __init__(self, change: Change, later: Printout, format: Format) -> None:
        self._change, self._later, self._format = change, later, format
        self._later_index = change.now.indexes_in(later)
        self._parsed: dict[int, Operation] = {}
        self._originals: dict[Operation, Operation] = {}
        self.gone = {change.ops[old] for old in change.olds if self._later_index.get(old, -1) is None}

    def outline(self, op: Operation) -> str | None:
        index = self._index_of(op)
        return None if index is None else self._later.outline(index)

    def has_swapped_regions(self, op: Operation) -> bool:
        """Whether the ops of the op's two regions are now printed in the other order."""
        if len(op.regions) != 2 or self._index_of(op) is None:
            return False
        first, second = (
            next((at for block in region.blocks for one in block if (at := self._index_of(one)) is not None), None)
            for region in op.regions
        )
        return first is not None and second is not None and first > second

    def counterpart(self, op: Operation) -> Operation | None:
        index = self._index_of(op)
        if index is not None and index not in self._parsed:
            self._parse(index)
        return None if index is None else self._parsed[index]

    def original(self, value: Value) -> Value | None:
        """The module's value for one of this printout."""
        if value.op:
            op = self._originals.get(value.op)
            return op.results[value.index] if op and len(op.results) == len(value.op.results) else None
        parent = value.maker
        op = self._originals.get(parent) if parent else None
        new = [argument for block in parent.blocks for argument in block.arguments] if parent else []
        old = [argument for block in op.blocks for argument in block.arguments] if op else []
        return old[new.index(value)] if len(old) == len(new) and value in new else None

    def _index_of(self, op: Operation) -> int | None:
        return self._later_index.get(self._change.index_of.get(op, -1))

    def _parse(self, index: int) -> None:
        """Parse an op together with those that make its operands, or all ops once that has cost as much."""
        layout, size = self._layout, len(self._later.ops)
        is_all = not layout.is_known or _OPS_PER_EXCERPT * len(self._parsed) > size
        indexes = range(size) if is_all else layout.completed(layout.with_context([index]))
        module = self._format.read(without_locations(layout.excerpt(indexes)) + "\n")
        top = next(op for op in module.root.walk() if op.text and op.regions and op is not module.root)
        parsed = dict(zip(indexes, written_ops(top, indexes), strict=True))
        self._parsed |= parsed if is_all else {index: parsed[index]}
        self._originals |= {op: self._earlier[at] for at, op in parsed.items() if at in self._earlier}

    @cached_property
    def _layout(self) -> Layout:
        return self._change.new if self._later is self._change.later else Layout(self._later)

    @cached_property
    def _earlier(self) -> dict[int | None, Operation]:
        return {new: self._change.ops[old] for old, new in self._later_index.items()}


class Folds:
    """Replays with the rewriter the folds and erasures with which a change begins."""

    def __init__(
        self,
        rewriter: Rewriter,
        names: StableNames,
        change: Change,
        folded: Printout,
        root: Operation | None = None,
        is_second_visit: bool = False,
    ) -> None:
        """`root` is that of the pattern which ends the change, if there is one.

        The driver visits an op before the ops inside it, and comes back to it as soon as one of those has changed.
        """
        self._rewriter, self._root, format = rewriter, root, rewriter.module.format
        self._names = names
        self._outlines = {change.ops[index]: change.now.outline(index) for index in sorted(change.olds)}
        self._folded, self._after = _LaterPrintout(change, folded, format), _LaterPrintout(change, change.later, format)
        gone = self._after.gone & self._folded.gone
        candidates = [op for op in self._outlines if op in gone and op is not root and op.next is not None]
        outermost = [op for op in candidates if not any(one in gone and one is not root for one in op.ancestors())]
        not_reached = [op for op in outermost if root and root in op.ancestors()][is_second_visit:]
        self._gone = dict.fromkeys(op for op in outermost if op not in not_reached)

    @property
    def remark(self) -> str:
        """A sentence on the folds that could not be replayed, and so are part of the pattern's step."""
        left = [op for op in self._gone if op.alive and not op.meaning.constant and self._root not in op.users]
        return f"This step includes the fold of {name_nodes(left)}, which came just before." if left else ""

    def replay(self) -> Iterator[Rewrite]:
        return (replace(report, is_reported=False) for report in self._replay_all())

    def _replay_all(self) -> Iterator[Rewrite]:
        if erased := self._erase_unused():
            note = f"MLIR erases {name_nodes(erased)}, which nothing uses."
            yield Rewrite(ERASE, matched=erased, title="Erase unused ops", note=note)
        for op, outline in self._outlines.items():
            if not op.alive:
                continue
            if op in self._gone:
                yield from () if op.meaning.constant else self._replace(op)
            elif self._folded.has_swapped_regions(op):
                yield from self._swap_regions(op) if op is self._root or self._after.has_swapped_regions(op) else ()
            elif (folded := self._folded.outline(op)) not in (None, outline) and not op.regions:
                yield from self._update(op) if op is self._root or folded == self._after.outline(op) else ()

    def _erase_unused(self) -> list[Operation]:
        erased = []
        for op in reversed(self._gone):
            if op.alive and not op.is_used:
                self._rewriter.erase(op)
                erased.append(op)
        return erased[::-1]

    def _replace(self, op: Operation) -> Iterator[Rewrite]:
        sources = [self._successor(value) for value in op.results if value.use_set]
        if None in sources or not sources:
            return
        was = self._formula(op)
        olds, news = [value for value in op.results if value.use_set], []
        for old, source in zip(olds, sources, strict=True):
            assert source is not None
            news.append(self._constant(source, op) if source.op and source.op.module is not op.module else source)
            self._rewriter.replace(old, news[-1])
        matched = [
            value.op for value in op.operands if value.op and (value.op.meaning.constant or value.op in self._gone)
        ]
        unused = [other for other in self._erase_unused() if other is not op]
        result = " and ".join(str(formula(value, lambda op: False)) for value in news)
        rest = f" MLIR then erases {name_nodes(unused)}, now unused." if unused else ""
        yield Rewrite(FOLD, op, matched, title="Fold", note=f"{was} folds to {result}.{rest}")

    def _formula(self, op: Operation, also: Container[Operation | None] = ()) -> str:
        found = (
            formula(op.results[0], lambda one: one is op or one in self._gone or one in also) if op.results else None
        )
        return str(found) if found and found.head else f"{op.name} {op.label}".removesuffix(f" {op.name}")

    def _successor(self, value: Value) -> Value | None:
        """What a user has in place of a value afterwards: a value of the module, or a constant of a printout."""
        for outcome in (self._folded, self._after):
            for user, index in value.uses:
                if outcome is self._after and user is self._root:
                    continue
                if (new := self._operand_in(outcome, user, index)) is not None:
                    if (found := outcome.original(new)) and found is not value and found.type == value.type:
                        return found if found.op is None or found.op.alive else None
                    if new.op and new.op.meaning.constant and new.type == value.type:
                        return new
        return None

    def _operand_in(self, outcome: _LaterPrintout, user: Operation, index: int) -> Value | None:
        """The operand of the user's counterpart, unless the user itself was folded in place."""
        later, format = outcome.counterpart(user), user.module.format
        if later is None or index < 0 or len(later.operands) != len(user.operands):
            return None
        old, new = user.operands, later.operands
        if len(old) == 2 and outcome.original(new[index]) is old[1 - index] is not outcome.original(new[1 - index]):
            return new[1 - index]  # a commutative op has moved the constant to the right
        return new[index] if user.regions or format.signature(later) == format.signature(user) else None

    def _constant(self, printed: Value, at: Operation) -> Value:
        """A copy of a printout's constant, in the place of the op that folded to it."""
        assert printed.op is not None
        module, indent = at.module, at.text[: len(at.text) - len(at.text.lstrip())]
        result = Value(module, self._names.fresh([printed], scope_of(at))[0], printed.type)
        self._rewriter.insert(Operation(module, printed.op.name, [], (result,), indent + printed.op.text.lstrip()), at)
        return result

    def _update(self, op: Operation) -> Iterator[Rewrite]:
        """A fold in place, which reorders an op's operands or skips a cast."""
        later, format = self._folded.counterpart(op), op.module.format
        if later is None or len(later.operands) != len(op.operands):
            return
        operands = [self._same_value(new, op) for new in later.operands]
        is_respelled = format.signature(later) != format.signature(op)
        if None in operands or not (is_respelled or (operands != op.operands and set(operands) == set(op.operands))):
            return
        was = self._formula(op, {value.op for value in op.operands if value not in operands})
        change = describe_update(op, later, Update.SIGNATURE)
        for index, operand in enumerate(filter(None, operands)):
            self._rewriter.set_operand(op, index, operand)
        if is_respelled:
            indent = op.text[: len(op.text) - len(op.text.lstrip())]
            self._rewriter.set_field("text", [(op, indent + later.text.lstrip())])
            self._rewriter.touched.append(op.id)
        now = self._formula(op)
        note = f"{op.name} folds in place: it {change}." if now == was else f"{was} folds in place to {now}."
        yield Rewrite(FOLD, op, title="Fold", note=note)

    def _swap_regions(self, op: Operation) -> Iterator[Rewrite]:
        """A fold in place that drops the negation of a condition, as that of `scf.if` does."""
        later = self._folded.counterpart(op)
        operands = [self._same_value(new, op) for new in later.operands] if later else []
        if len(operands) != 1 or len(op.operands) != 1 or (new := operands[0]) is None:
            return
        old = op.operands[0]
        was = formula(old, lambda one: one is old.op)
        self._rewriter.set_operand(op, 0, new)
        contents = [(block, list(block)) for block in op.blocks]
        for (_, ops), (block, _) in zip(contents, reversed(contents), strict=True):
            for inner in ops:
                self._rewriter.move(inner, block)
        note = f"{self._formula(op)} now tests {name_nodes([new])} in place of {was}, so its branches change places."
        yield Rewrite(FOLD, op, [old.op] if old.op else [], title="Fold", note=note)

    def _same_value(self, printed: Value, user: Operation) -> Value | None:
        """The module's value for an operand in the folded printout. Constants are merged there, so text finds them."""
        if printed.op and printed.op.meaning.constant:
            signature = user.module.format.signature
            same = (value for value in user.operands if value.op and signature(value.op) == signature(printed.op))
            return next(same, None)
        found = self._folded.original(printed)
        return found if found and (found.op is None or found.op.alive) else None
