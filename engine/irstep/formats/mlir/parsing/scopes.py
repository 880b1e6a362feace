"""Resolves the names of values, blocks and symbols while a part of a file is read."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct, field

from irstep.formats.mlir.text.op_summary import OpSummary, code_of
from irstep.formats.mlir.text.types import shown_operand_types
from irstep.ir import Block, Kind, Module, Operation, Problem, Region, Value
from irstep.ir.snippets import SnippetBuilder

Symbols: TypeAlias = dict[tuple[Operation | None, str], Operation]
"""The op that defines a symbol, by its parent and the symbol."""

_Severity: TypeAlias = Literal["error", "warning", "invalid"]


class _NameScope(Struct):
    region: Region | None
    outer: dict[str, Value]
    size: int
    """How many names were visible before the region."""
    shadowed: list[tuple[str, Value]] = field(default_factory=list)
    early_uses: list[tuple[Operation, int, str]] = field(default_factory=list)
    branches: list[tuple[Operation, tuple[str, ...]]] = field(default_factory=list)


class Scopes:
    """The names in scope. A name is visible in its region and those inside, also before the text defines it."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self.visible: dict[str, Value] = {}
        self.forward = Value(Module(module.format), "", None, Kind.UNRESOLVED)
        """The placeholder for an operand that is not defined yet. It is replaced when the region ends."""
        self._open = [_NameScope(None, {}, 0)]
        self._symbols: Symbols = {}
        self.snippet = SnippetBuilder(module)
        self.has_gaps = False
        """Whether parts of the text are left out, so that any name may be defined in those."""
        self.is_snippet = False
        self._missing_blocks: list[tuple[Operation, str]] = []
        self._referrers: list[tuple[Operation, OpSummary]] = []

    def enter(self, region: Region, isolated: bool) -> None:
        self._open.append(_NameScope(region, self.visible, len(self.visible)))
        if isolated:
            self.visible = {}

    def enter_late(self, region: Region) -> None:
        """Enter a region that holds all that was read so far, since it began before the snippet."""
        self._open[0].region = region
        self._open[0].outer = self.visible
        self._open.insert(0, _NameScope(None, {}, 0))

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
        if name[0] == "<":  # a lost value
            return
        earlier = self.visible.get(name)
        if earlier is not None:
            block = earlier.owner.block if isinstance(earlier.owner, Operation) else earlier.owner
            if block is not None and block.region is (self._open[-1].region or self._module.body.region):
                self._report(line, f"{name} is defined twice")
            self._open[-1].shadowed.append((name, earlier))
        self.visible[name] = value

    def find(self, name: str) -> Value:
        return self.visible.get(name.removesuffix("#0"), self.forward)

    def add_operands(self, op: Operation, parts: list[str], uses: tuple[int, ...]) -> None:
        """Append the values that these parts name to the op's operands. Those not yet defined are replaced later."""
        operands, visible = op.operands, self.visible
        for index in uses:
            value = visible.get(parts[index]) or self.find(parts[index])
            if value is self.forward:
                self._open[-1].early_uses.append((op, len(operands), parts[index]))
            operands.append(value)

    def note_branches(self, op: Operation, names: tuple[str, ...]) -> None:
        self._open[-1].branches.append((op, names))

    def note_symbols(self, op: Operation, summary: OpSummary) -> None:
        first = self._symbols.setdefault((op.parent, summary.symbol), op) if summary.symbol else op
        if first is not op and summary.function:
            if _is_printed_unverified(op) and (first.name != op.name or not (first.blocks and op.blocks)):
                cause = f"{summary.symbol} is defined twice, as in the middle of a conversion"
                self._report(op.line, cause, op, "warning")
            else:
                self._report(op.line, f"{summary.symbol} is defined twice", op)
        if summary.references:
            self._referrers.append((op, summary))

    def finish(self) -> None:
        """Link the symbols, and deal with the values and blocks that are defined nowhere."""
        for op, index, name in self._resolve(self._open[0].early_uses):
            op.set_input(index, self._undefined(op, index, name))
        for op, name in [*self._missing_blocks, *((op, names[0]) for op, names in self._open[0].branches)]:
            if not (self.has_gaps or (self.is_snippet and _is_loose(op))):
                self._report(op.line, f"the block {name} is not defined", op)
        for op, summary in self._referrers:
            op.links = functions_named(summary.references, op, self._symbols) or self._outside_callee(op, summary)
            op.add_uses()

    def _undefined(self, op: Operation, index: int, name: str) -> Value:
        """The value for a name that nothing defines: an input of a snippet, or else an error."""
        is_lost = name.startswith("<<")
        if self.has_gaps or _is_loose(op):
            self.is_snippet = True
            if is_lost:  # each may be another value
                return Value(self._module, name, _shown_type(op, index), Kind.EXTERNAL)
            return self.snippet.external(name.removesuffix("#0"), _shown_type(op, index))
        if is_lost:
            cause = f"MLIR printed {name} in this {op.name}: it uses a value that is erased or out of reach"
            self._report(op.line, cause, op, "invalid" if _is_printed_unverified(op) else "error")
        else:
            self._report(op.line, f"{name} is used here, but not defined", op)
        return Value(self._module, name, None, Kind.UNRESOLVED)

    def _outside_callee(self, op: Operation, summary: OpSummary) -> Sequence[Value]:
        """The link of a call that was pasted without its module, and so without its callee."""
        in_module = any(outer.name.endswith("module") for outer in op.ancestors())
        if not op.name.endswith(".call") or (in_module and not self.has_gaps):
            return ()
        self.is_snippet = True
        return [self.snippet.external(summary.references[0][-1])]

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
                self._missing_blocks.append((op, missing[0]))
            else:
                op.successors = [blocks[name] for name in names]

    def _report(self, line: int, message: str, op: Operation | None = None, severity: _Severity = "error") -> None:
        self._module.problems.append(Problem(line, message, severity, op.id if op else None))


def _is_loose(op: Operation) -> bool:
    """Whether the op is in no function or module, as the ops of a snippet are."""
    return not any(outer.name.endswith("module") or outer.meaning.function for outer in op.ancestors())


def _is_printed_unverified(op: Operation) -> bool:
    """Whether the text is in generic form throughout, to which MLIR falls back for IR that does not verify."""
    return all(code_of(outer)[0].generic for outer in (op, *op.ancestors()) if outer is not op.module.root)


def _shown_type(op: Operation, index: int) -> str | None:
    types = shown_operand_types(op.name, code_of(op)[1], len(op.operands))
    return types[index] if types else None


def functions_named(paths: Iterable[tuple[str, ...]], op: Operation, symbols: Symbols) -> list[Value]:
    """The functions that these symbol paths name, seen from the op. Other symbols are left out."""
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
