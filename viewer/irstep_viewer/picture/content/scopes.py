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

    def fold(
        self, ops: Sequence[Operation], folding: Folding
    ) -> tuple[dict[Operation, NodeSpec], dict[Operation, Scope]]:
        """The node that contains each op in a folded scope, and the scope of each other op."""
        scopes = list(map(self.of, ops))
        sizes, totals = Counter(scopes), Counter[Scope]()
        for scope, size in sizes.items():
            totals.update({scope[: depth + 1]: size for depth in range(len(scope))})
        start_open = {scope for scope, size in totals.items() if 2 * size > len(ops) - sizes[()] or size == 1}
        closed = {scope for scope in totals if (scope in start_open) == (("scope", scope) in folding.toggled)}
        specs = {scope: NodeSpec([], scope[-1] or "scope", ("scope", scope), scope[:-1]) for scope in closed}
        outermost: dict[Scope, NodeSpec | None] = {}
        for scope in sizes:
            around = (scope[: depth + 1] for depth in range(len(scope)))
            outermost[scope] = next((specs[outer] for outer in around if outer in closed), None)
        folds, open_scopes = {}, {}
        for op, scope in zip(ops, scopes, strict=True):
            if spec := outermost[scope]:
                spec.ops.append(op)
                folds[op] = spec
            else:
                open_scopes[op] = scope
        return folds, open_scopes
