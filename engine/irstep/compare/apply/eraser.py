"""Erases the ops that the new module lacks, each as soon as nothing needs it."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import contains

from irstep.compare.delta import Delta
from irstep.ir import Block, Operation, Rewriter


class _Bundle:
    """Ops that can only go together: one with all that is inside it, and others of that kind that it uses."""

    def __init__(self) -> None:
        self.ops: list[Operation] = []
        self.obstacles: list[Callable[[], bool]] = []


class Eraser:
    def __init__(self, delta: Delta, rewriter: Rewriter) -> None:
        self.doomed = dict.fromkeys(delta.erased)
        """The ops still to erase."""
        self._erased: list[Operation] = []
        self._rewriter = rewriter
        self._position = delta.pairing.old.position
        self._bundles: dict[Operation, _Bundle] = {}
        self._bind(delta)

    def erase_unused(self, ops: Iterable[Operation | None]) -> None:
        """Erase these, if they are doomed and unused; then whatever that frees."""
        pending = list(ops)
        while pending:
            op = pending.pop()
            if op is None or op not in self.doomed:
                continue
            bundle = self._bundles.get(op)
            while bundle and bundle.obstacles and not bundle.obstacles[-1]():
                bundle.obstacles.pop()
            if not (bundle.obstacles if bundle else op.is_used):
                gone = bundle.ops if bundle else [op]
                self._erase(gone)
                pending += [value.owner for op in gone for value in op.inputs if isinstance(value.owner, Operation)]

    def erase_all(self) -> None:
        self._erase(list(self.doomed))

    def take_erased(self) -> list[Operation]:
        """The ops erased since the last call, users first."""
        erased, self._erased = self._erased, []
        return erased

    def _erase(self, ops: list[Operation]) -> None:
        for op in sorted(ops, key=self._position.__getitem__, reverse=True) if len(ops) > 1 else ops:
            self._rewriter.remove(op)
            self._erased.append(op)
            del self.doomed[op]

    def _bind(self, delta: Delta) -> None:
        bundles, new_of = self._bundles, delta.pairing.new_of
        for op in delta.erased:
            if op.regions or op.block not in new_of:
                bundles[op] = bundle = (op.parent and bundles.get(op.parent)) or _Bundle()
                bundle.ops.append(op)
        for op in list(bundles):
            for value in op.inputs:
                if isinstance(value.owner, Operation) and value.owner in bundles:
                    self._merge(bundles[op], bundles[value.owner])
        for op, bundle in bundles.items():
            blocks = op.blocks
            for value in (*op.results, *(value for block in blocks for value in block.arguments)):
                outside = [use for use in value.use_set if bundles.get(use[0]) is not bundle]
                bundle.obstacles += [partial(contains, value.use_set, use) for use in outside]
            for block in blocks:
                kept = [inner for inner in block if inner in new_of]
                bundle.obstacles += [partial(_stands_in, inner, block) for inner in kept]

    def _merge(self, first: _Bundle, second: _Bundle) -> None:
        if first is not second:
            small, large = sorted((first, second), key=lambda bundle: len(bundle.ops))
            large.ops += small.ops
            self._bundles.update(dict.fromkeys(small.ops, large))


def _stands_in(op: Operation, block: Block) -> bool:
    return op.block is block
