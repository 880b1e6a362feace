"""Resolves the names of values, blocks and symbols while a part of a file is read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from irstep.formats.mlir.op_summary import OpSummary
from irstep.ir import Block, Kind, Module, Operation, Problem, Region, Value

Symbols: TypeAlias = dict[tuple[Operation | None, str], Operation]
"""The op that defines a symbol, by its parent and the symbol."""


@dataclass(slots=True)
class _Scope:
    region: Region | None
    outer: dict[str, Value]
    size: int
    """How many names were visible before the region."""
    shadowed: list[tuple[str, Value]] = field(default_factory=list)
    early_uses: list[tuple[Operation, int, str]] = field(default_factory=list)
    branches: list[tuple[Operation, tuple[str, ...]]] = field(default_factory=list)


class Scopes:
    """A name is visible from its region inwards. It may be used before the text defines it."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self.visible: dict[str, Value] = {}
        self.forward = Value(Module(module.format), "", None, Kind.UNRESOLVED)
        """Stands in an operand list until the region ends."""
        self._open = [_Scope(None, {}, 0)]
        self._symbols: Symbols = {}
        self._referrers: list[tuple[Operation, OpSummary]] = []

    def enter(self, region: Region, isolated: bool) -> None:
        self._open.append(_Scope(region, self.visible, len(self.visible)))
        if isolated:
            self.visible = {}

    def leave(self) -> None:
        scope = self._open.pop()
        if scope.early_uses:
            self._open[-1].early_uses += self._resolve(scope.early_uses)
        if scope.branches and scope.region:
            self._join_blocks(scope.region, scope.branches)
        visible = self.visible
        if visible is scope.outer:
            while len(visible) > scope.size:
                visible.popitem()
            if scope.shadowed:
                visible.update(reversed(scope.shadowed))
        self.visible = scope.outer

    def define(self, value: Value, line: int) -> None:
        name = value.name.removesuffix("#0")
        earlier = self.visible.get(name)
        if earlier is not None:
            block = earlier.owner.block if isinstance(earlier.owner, Operation) else earlier.owner
            if block is not None and block.region is (self._open[-1].region or self._module.body.region):
                self._report(line, f"{name} is defined twice")
            self._open[-1].shadowed.append((name, earlier))
        self.visible[name] = value

    def find(self, name: str) -> Value:
        return self.visible.get(name.removesuffix("#0"), self.forward)

    def note_forward_uses(self, op: Operation, names: list[str]) -> None:
        """Note which of the op's last operands, called `names`, are not defined yet."""
        for index, name in enumerate(names, len(op.operands) - len(names)):
            if op.operands[index] is self.forward:
                self._open[-1].early_uses.append((op, index, name))

    def note_branches(self, op: Operation, names: tuple[str, ...]) -> None:
        self._open[-1].branches.append((op, names))

    def note_symbols(self, op: Operation, summary: OpSummary) -> None:
        if summary.symbol and self._symbols.setdefault((op.parent, summary.symbol), op) is not op and summary.function:
            self._report(op.line, f"{summary.symbol} is defined twice", op)
        if summary.references:
            self._referrers.append((op, summary))

    def finish(self) -> None:
        """Link the symbols, and report the values and blocks that are defined nowhere."""
        for op, index, name in self._resolve(self._open[0].early_uses):
            op.set_input(index, Value(self._module, name, None, Kind.UNRESOLVED))
            self._report(op.line, f"{name} is used here, but not defined", op)
        for op, names in self._open[0].branches:
            self._report(op.line, f"the block {names[0]} is not defined", op)
        for op, summary in self._referrers:
            op.links = functions_named(summary.references, op, self._symbols) or ()
            op.add_uses()

    def _resolve(self, uses: list[tuple[Operation, int, str]]) -> list[tuple[Operation, int, str]]:
        for op, index, name in uses:
            op.set_input(index, self.find(name))
        return [use for use in uses if use[0].operands[use[1]] is self.forward]

    def _join_blocks(self, region: Region, branches: list[tuple[Operation, tuple[str, ...]]]) -> None:
        blocks: dict[str, Block] = {}
        for block in region.blocks:
            if blocks.setdefault(block.name, block) is not block:
                self._report(block.line, f"{block.name} is defined twice")
        for op, names in branches:
            if missing := [name for name in names if name not in blocks]:
                self._report(op.line, f"the block {missing[0]} is not defined", op)
            else:
                op.successors = [blocks[name] for name in names]

    def _report(self, line: int, message: str, op: Operation | None = None) -> None:
        self._module.problems.append(Problem(line, message, op=op.id if op else None))


def functions_named(paths: Iterable[tuple[str, ...]], op: Operation, symbols: Symbols) -> list[Value]:
    """What the paths mean where the op stands, leaving out all that is no function."""
    targets = (_target(op, path, symbols) for path in paths)
    return [target.results[0] for target in targets if target and target.meaning.function]


def _target(op: Operation, path: tuple[str, ...], symbols: Symbols) -> Operation | None:
    for outer in op.ancestors():
        target: Operation | None = outer
        for name in path:
            target = target and symbols.get((target, name))
        if target is not None:
            return target
    return None
