"""Folds a graph by the layers of the user's model."""

from collections import Counter
from collections.abc import Iterator, Sequence

from irstep.ir import Operation
from irstep_viewer.picture.content.builder import NodeSpec
from irstep_viewer.picture.content.nesting import Folding, Scope

_SLICE = 200


class Scopes:
    """The scopes of ops, cached. A scope starts folded unless it holds most of the graph."""

    def __init__(self) -> None:
        self._of: dict[Operation, Scope] = {}
        self._interned: dict[Scope, Scope] = {}
        self._large: set[Scope] = set()

    def read(self, graph: Operation) -> Iterator[None]:
        """Read a graph's scopes ahead of need, a slice at a time."""
        if graph not in self._of:
            for number, op in enumerate(reversed(list(graph.walk())), 1):
                self.of(op)
                if not number % _SLICE:
                    yield

    def of(self, op: Operation) -> Scope:
        scope = self._of.get(op)
        if scope is None:
            scope = op.module.format.scope(op)
            scope = self._of[op] = self._interned.setdefault(scope, scope)
        return scope

    def open_part(self, op: Operation, folding: Folding) -> Scope:
        return self._open_part(self.of(op), folding)

    def fold(self, ops: Sequence[Operation], folding: Folding) -> dict[Operation, NodeSpec]:
        """For each op in a folded scope, the node that contains it."""
        scopes = list(map(self.of, ops))
        sizes, totals = Counter(scopes), Counter[Scope]()
        for scope, size in sizes.items():
            totals.update({scope[: depth + 1]: size for depth in range(len(scope))})
        self._large = {scope for scope, size in totals.items() if 2 * size > len(ops) - sizes[()] or size == 1}
        specs: dict[Scope, NodeSpec] = {}
        homes: dict[Scope, NodeSpec] = {}
        for scope in sizes:
            opened = self._open_part(scope, folding)
            if opened != scope:
                shut = scope[: len(opened) + 1]
                homes[scope] = specs.setdefault(shut, NodeSpec([], shut[-1] or "scope", ("scope", shut), opened))
        folds = {op: homes[scope] for op, scope in zip(ops, scopes, strict=True) if scope in homes}
        for op, spec in folds.items():
            spec.ops.append(op)
        return folds

    def _open_part(self, scope: Scope, folding: Folding) -> Scope:
        for depth in range(len(scope)):
            outer = scope[: depth + 1]
            if (outer in self._large) == (("scope", outer) in folding.toggled):
                return scope[:depth]
        return scope
