"""Keeps the names of values and blocks through a pass. MLIR numbers them afresh each time that it prints the IR."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from irstep.ir import Block, Kind, Node, Operation, Value

_NUMBERED = re.compile(r"(%|%arg|\^bb)(\d{1,9})")
_SUFFIX = re.compile(r"_\d+$")


class StableNames:
    """Gives each new value or block a name that its function has not had in this pass."""

    def __init__(self, top: Operation) -> None:
        self._taken: dict[str, set[str]] = defaultdict(set)
        self._next: dict[str, Counter[str]] = defaultdict(lambda: Counter({"^bb": 1}))
        """For each function: the next number to put after `%`, `%arg`, `^bb` or a name that is taken."""
        for op in top.walk():
            for node in _named_by(op):
                self._take(node.name, scope_of(op))

    def for_later_ir(self, ops: Iterable[Operation], old_of: Mapping[Node, Node]) -> dict[Value | Block, str]:
        """The names for the nodes of a later IR: those of their partners in the module, or else new ones."""
        names: dict[Value | Block, str] = {}
        new: list[tuple[Sequence[Value | Block], Operation]] = []
        for op in ops:
            old = old_of.get(op)
            has_moved = not isinstance(old, Operation) or old_of.get(op.block or op) is not old.block
            if not (has_moved or op.regions) and len(op.results) == 1:  # nearly all ops, so this is kept short
                (value,) = op.results
                if isinstance(kept := old_of.get(value), Value) and kept.kind is Kind.RESULT and "#" not in kept.name:
                    names[value] = kept.name
                    continue
            inner: list[Sequence[Value | Block]] = [[node] for node in _named_inside(op)]
            for group in filter(None, (_results(op), *inner)):
                olds = [one for node in group if isinstance(one := old_of.get(node), Value | Block)]
                if len(olds) == len(group) and all(map(_fits, olds, group)):
                    names.update(zip(group, (one.name for one in olds), strict=True))
                    for one in olds if has_moved else ():  # it may be in another function now
                        self._take(one.name, scope_of(op))
                else:
                    new.append((group, op))
        for group, op in new:
            names.update(zip(group, self.fresh(group, scope_of(op)), strict=True))
        return names

    def fresh(self, nodes: Sequence[Value | Block], scope: str) -> list[str]:
        """New names for some nodes, which look like their present ones. `%3#0` and `%3#1` stay a group."""
        parts = [node.name.partition("#") for node in nodes]
        stems = {stem: self._fresh(stem, scope) for stem in dict.fromkeys(stem for stem, _, _ in parts)}
        return [stems[stem] + mark + index for stem, mark, index in parts]

    def _fresh(self, name: str, scope: str) -> str:
        numbered, numbers = _NUMBERED.fullmatch(name), self._next[scope]
        if numbered:
            name = f"{numbered[1]}{numbers[numbered[1]]}"
        base = _SUFFIX.sub("", name)
        while name and name in self._taken[scope]:
            name = f"{base}_{numbers[base]}"
            numbers[base] += 1
        self._take(name, scope)
        return name

    def _take(self, name: str, scope: str) -> None:
        stem = name.partition("#")[0]
        self._taken[scope].add(stem)
        if numbered := _NUMBERED.fullmatch(stem):
            self._next[scope][numbered[1]] = max(self._next[scope][numbered[1]], int(numbered[2]) + 1)


def scope_of(op: Operation) -> str:
    """The name of the function that has the op's values. A function that replaces another has its name."""
    function = op if op.regions and op.meaning.function else op.function
    return function.results[0].name if function.results else ""


def _results(op: Operation) -> list[Value]:
    return [value for value in op.results if value.kind is Kind.RESULT]


def _named_inside(op: Operation) -> Iterator[Value | Block]:
    for block in op.blocks:
        yield block
        yield from block.arguments


def _named_by(op: Operation) -> list[Value | Block]:
    return [*_results(op), *_named_inside(op)]


def _fits(old: Value | Block, new: Value | Block) -> bool:
    """Whether a node can keep its name: it has one where it needs one, and its place in a group of results."""
    return bool(old.name) == bool(new.name) and old.name.partition("#")[1:] == new.name.partition("#")[1:]
