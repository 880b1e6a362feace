"""Prints a module so that each name means the value that it should.

MLIR's names repeat in sibling regions, so an op that a rule moves may land where its name is taken. Such a value is
printed under another name. The module keeps the name that the steps know it by.
"""

from collections.abc import Sequence
from itertools import count

from irstep.formats.mlir.parsing.implicit_ops import is_implied
from irstep.formats.mlir.parsing.name_slots import split_at_names
from irstep.ir import Block, Kind, Module, Operation, Region, Value
from irstep.ir.printer import pieces, print_op


def print_module(module: Module) -> str:
    renamed = _ClashFinder(module).clashing()
    if not renamed:
        return print_op(module.root)
    taken = {node.name.partition("#")[0] for node in module.nodes if isinstance(node, Value)}
    free = (name for number in count(1) if (name := f"%renamed_{number}") not in taken)
    names = {value: value.name for group in renamed for value in group}
    try:
        for group, name in zip(renamed, free, strict=False):
            for value in group:
                value.name = name + "".join(value.name.partition("#")[1:])
        return print_op(module.root)
    finally:
        for value, name in names.items():
            value.name = name


class _ClashFinder:
    """Finds the values whose names would clash, by following the text as MLIR's parser would."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._visible: dict[str, Value] = {}
        self._used_early: dict[str, Value] = {}
        self._defined: set[Value] = set()
        self._clashing: dict[Value, None] = {}
        self._open: list[tuple[dict[str, Value], int]] = []

    def clashing(self) -> list[Sequence[Value]]:
        """The values to rename. Those that the text names at once, as `%0:2` does, come together."""
        for node in pieces(self._module.root):
            if isinstance(node, Operation):
                for value in node.operands:
                    if self._visible.get(value.name) is not value and value.owner is not None:
                        self._use_unseen(value)
                if not node.regions:
                    self._define_results(node)
            elif isinstance(node, Block):
                self._enter(node)
            else:
                self._leave(node)
        return list({group[0]: group for group in map(_named_together, self._clashing)}.values())

    def _use_unseen(self, value: Value) -> None:
        if value in self._defined or value in self._clashing:
            return
        if value.name in self._visible or self._used_early.setdefault(value.name, value) is not value:
            self._clashing[value] = None

    def _define_results(self, op: Operation) -> None:
        if op.results and op.results[0].kind is Kind.RESULT and (op.text or not is_implied(op)):
            for value in op.results:
                self._define(value)

    def _define(self, value: Value) -> None:
        name = value.name
        if not name.startswith("%"):
            return
        self._defined.add(value)
        twin = name[:-2] if name.endswith("#0") else f"{name}#0"
        if name in self._visible or twin in self._visible or self._used_early.get(name, value) is not value:
            self._clashing[value] = None
        elif value not in self._clashing:
            self._visible[name] = value
            self._used_early.pop(name, None)

    def _enter(self, block: Block) -> None:
        op, region = block.parent, block.region
        assert op is not None and region is not None
        if block is region.blocks[0]:
            self._open.append((self._visible, len(self._visible)))
            if _may_be_isolated(op):
                self._visible = {}
        if block.arguments and (block.first is None or block.first.text or not is_implied(block.first)):
            for value in block.arguments:
                self._define(value)

    def _leave(self, region: Region) -> None:
        if region.blocks:
            self._visible, size = self._open.pop()
            while len(self._visible) > size:
                self._visible.popitem()
        if region.owner is not None and region is region.owner.regions[-1]:
            self._define_results(region.owner)


def _may_be_isolated(op: Operation) -> bool:
    """Whether names around the op may be defined again inside it, as the custom form of an isolated op allows."""
    if op is op.module.root or not op.text:
        return True
    if split_at_names(op.text)[1].generic:
        return False
    meaning = op.meaning
    if meaning.function or op.name.endswith("module"):
        return True
    return not meaning.known and _reads_nothing_outside(op)


def _reads_nothing_outside(op: Operation) -> bool:
    """Whether no op directly inside this one uses a value from outside it."""
    blocks = set(op.blocks)
    homes = (
        value.op.block if value.op else value.owner for block in blocks for inner in block for value in inner.operands
    )
    return all(home in blocks for home in homes)


def _named_together(value: Value) -> Sequence[Value]:
    owner = value.owner
    if isinstance(owner, Operation):
        base = value.name.partition("#")[0]
        return [result for result in owner.results if result.name.partition("#")[0] == base]
    loop = owner.parent if owner else None
    if loop is not None and loop.name.endswith("hlo.while") and not split_at_names(loop.text)[1].generic:
        return [block.arguments[value.index] for block in loop.blocks]
    return [value]
