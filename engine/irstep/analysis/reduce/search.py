"""Tries each strategy on ever smaller runs of its targets, until no strategy is left that keeps the fault."""

import gc
from collections.abc import Callable, Sequence
from typing import TypeAlias

from irstep.analysis.checks import checked
from irstep.analysis.reduce.reducer import Reducer, Strategy
from irstep.errors import IrstepError
from irstep.ir import Module
from irstep.ir.files import view
from irstep.ir.snippets import lacks_ops
from irstep.registry import read
from irstep.trace import Finding, Source

Progress: TypeAlias = Callable[[str], None]


def reduce(source: Source, still_fails: Callable[[Source], bool], progress: Progress = lambda _: None) -> str | bytes:
    """The smallest text, or binary file, found for which `still_fails` holds. It must hold for `source`.

    A candidate is offered only if it reads back, and has no kind of structural fault that `source` lacks.
    """
    search = _ReductionSearch(source, still_fails, progress)
    while True:
        before = search.best
        for strategy in search.reducer.strategies:
            search.try_strategy(strategy)
        if search.best is before:
            return bytes(view(before.data)) if before.data else before.text


class _ReductionSearch:
    """One reduction in progress, with the smallest failing IR so far."""

    def __init__(self, source: Source, still_fails: Callable[[Source], bool], progress: Progress) -> None:
        self.best = source
        self._still_fails = still_fails
        self._progress = progress
        self._module = read(source)
        # A format's own strategies rewrite signatures and results, which a snippet may not show.
        self.reducer = (not lacks_ops(self._module) and self._module.format.reducer) or Reducer
        self._size = self._first_size = _size(self._module, source)
        self._allowed_faults = _faults(self._module)
        self._tried: set[int] = {_fingerprint(source)}
        self._tests = 0

    def try_strategy(self, strategy: Strategy) -> None:
        targets = strategy.targets(self.reducer(self._module))
        length = 1 if strategy.singly else len(targets)
        while length and targets:
            stop = len(targets)
            while stop > 0:
                start = max(stop - length, 0)
                if self._accept(self._candidate(strategy, targets[start:stop])):
                    targets = strategy.targets(self.reducer(self._module))
                stop = min(start, len(targets))
            length = (min(length, len(targets)) + 1) // 2 if length > 1 else 0

    def _candidate(self, strategy: Strategy, targets: Sequence[tuple[int, int]]) -> Source:
        gc.collect(1)  # frees the last candidate's modules, which are cyclic, in a process that collects seldom
        reducer = self.reducer(read(self.best))
        strategy.apply(reducer, targets)
        text = reducer.finish()
        return self.best.holding(reducer.module.content() if self.best.data else text)

    def _accept(self, candidate: Source) -> bool:
        if _fingerprint(candidate) in self._tried:
            return False
        self._tried.add(_fingerprint(candidate))
        try:
            module = read(candidate)
        except IrstepError:
            return False
        size = _size(module, candidate)
        if size >= self._size or not _faults(module) <= self._allowed_faults:
            return False
        self._tests += 1
        if accepted := self._still_fails(candidate):
            self.best, self._module, self._size = candidate, module, size
        self._progress(f"{self._size[0]:,} of {self._first_size[0]:,} ops left after {self._tests:,} tests")
        return accepted


def _size(module: Module, source: Source) -> tuple[int, int, int, int]:
    ops = module.size()
    computing = [op for op in module.ops() if not op.meaning.parameter]
    return ops, len(computing), sum(len(op.operands) for op in computing), len(source.data or source.text)


def _fingerprint(source: Source) -> int:
    return hash(source.data or source.text)


def _faults(module: Module) -> set[str]:
    unreadable = {"unreadable" for problem in module.problems if problem.severity == "error"}
    return unreadable | {found.kind for found in checked(module, ()) if isinstance(found, Finding) and found.checked}
