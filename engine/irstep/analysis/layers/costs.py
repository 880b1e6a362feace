"""Adds up the costs that a format estimates for single ops."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from itertools import filterfalse
from typing import NamedTuple, Self

from msgspec import Struct

from irstep.analysis.calls import callees
from irstep.ir import Analysis, Block, Module, Node, Notice, Operation, Value

_PREFIXES = ("", *"kMGTPE")


class Estimate(NamedTuple):
    """A sum over ops, some of whose costs may be unknown."""

    known: int = 0
    unknown_ops: int = 0

    @property
    def total(self) -> int | None:
        return None if self.unknown_ops else self.known

    @staticmethod
    def of(costs: Iterable[int | None]) -> Estimate:
        listed = list(costs)
        return Estimate(sum(filter(None, listed)), listed.count(None))


def with_unit(amount: int | None, unit: str) -> str:
    """A figure of at most three digits, such as `5.2 MFLOP`; empty for an unknown one."""
    if amount is None:
        return ""
    power = min((len(str(amount + amount // 2000)) - 1) // 3, len(_PREFIXES) - 1)
    scaled = Decimal(amount) / 1000**power
    return f"{scaled:.{int(power > 0 and scaled < 9.95)}f} {_PREFIXES[power]}{unit}".strip()


class _BlockSum(Struct):
    """The FLOPs of a block's ops that run no others, so that a step only has to add and subtract its own."""

    uncounted: set[Operation]
    known: int = 0
    unknown_ops: int = 0
    holders: dict[Operation, None] = {}

    def take_out(self, op: Operation, flops: int | None) -> None:
        if op in self.holders:
            del self.holders[op]
        elif flops is None:
            self.unknown_ops -= 1
        else:
            self.known -= flops


class OpCosts(Analysis):
    """The cost of each op, cached. None means that a shape, an operator or a trip count is unknown."""

    depends_on = ("inserted", "removed", "inputs", "structure", "name", "type", "text", "discarded")

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._costs = module.format.costs
        self._costless = self._costs.costless_operators
        self._inferences = self._costs.inferences(module)
        self._flops: dict[Operation, int | None] = {}
        self._free_operators = dict.fromkeys(self._costless, True)
        self._bytes: dict[Operation, int | None] = {}
        self._holders: list[Operation] = []
        """The ops whose FLOPs include those of other ops."""
        self._changed: set[Operation] = set()
        self._sums: dict[Block, _BlockSum] = {}
        self._counted_in: dict[Operation, _BlockSum] = {}
        self.loops: dict[Operation, None] = {}
        """The ops that have been found to run others several times, or an unknown number of times."""

    @classmethod
    def of(cls, module: Module) -> Self:
        costs = super().of(module)
        if costs._changed:
            if costs._costs.inferences(module) != costs._inferences:
                costs.invalidate()
                return super().of(module)
            costs._forget_changed()
        return costs

    def update(self, notice: Notice, node: Node) -> None:
        """Mark the node as changed. Costs are computed again only when they are next asked for."""
        if notice == "discarded":
            self.invalidate()
        elif type(node) is Operation:
            if node.name not in self._costless or node.links or notice == "name":
                self._changed.add(node)
        elif type(node) is not Value:
            self._changed.add(self.module.root)
        elif notice == "type":
            self._changed.update(filter(None, (node.maker, *node.users)))

    def _forget_changed(self) -> None:
        """Forget the costs of the changed ops, and of all that hold or call others."""
        for op in self._changed:
            flops = self._flops.pop(op, None)
            self._bytes.pop(op, None)
            if (former := self._counted_in.pop(op, None)) is not None:
                former.take_out(op, flops)
            if op.alive and op.block in self._sums:
                self._sums[op.block].uncounted.add(op)
        for op in self._holders:
            self._flops.pop(op, None)
            self._bytes.pop(op, None)
        self._changed, self._holders = set(), []

    def flops(self, op: Operation) -> int | None:
        """The FLOPs of an op with all that it runs; of a function, those of one call."""
        known = self._flops
        if op in known:
            return known[op]
        if not (op.regions or op.links):
            known[op] = flops = 0 if self._is_free(op) else self._costs.flops(op)
            return flops
        entered: dict[Operation, tuple[int | None, list[int | None], list[Operation]]] = {}
        pending = [op]
        while pending:
            top = pending[-1]
            if top in known:
                pending.pop()
            elif top not in entered:
                _, _, inner_ops = entered[top] = self._run_by(top)
                pending += [inner for inner in inner_ops if inner not in entered]
            else:
                runs, sums, inner_ops = entered[pending.pop()]
                own = 0 if self._is_free(top) else self._costs.flops(top)
                inside = Estimate.of([*sums, *map(known.get, inner_ops)]).total  # a recursive call is not known yet
                known[top] = None if own is None or runs is None or inside is None else own + runs * inside
        self._holders += entered
        return known[op]

    def result_bytes(self, op: Operation) -> int | None:
        if op not in self._bytes:
            has_none = op.name in self._costless or (op.regions and op.meaning.function)
            self._bytes[op] = 0 if has_none else self._costs.result_bytes(op)
        return self._bytes[op]

    def _is_free(self, op: Operation) -> bool:
        if op.regions:
            return op.meaning.function and bool(op.blocks)
        if op.name not in self._free_operators:
            meaning = op.meaning
            is_structure = meaning.terminator or self.module.format.is_marker(op)
            self._free_operators[op.name] = meaning.constant or meaning.parameter or is_structure
        return self._free_operators[op.name]

    def _run_by(self, op: Operation) -> tuple[int | None, list[int | None], list[Operation]]:
        """How often an op runs other ops; the FLOPs of the plain ones in each block; and those that run yet others."""
        called = callees(op)
        if not (op.regions or called):
            return 0, [], []
        if op.meaning.function and op.blocks[1:]:  # it is not known how often each block runs
            return None, [], []
        runs = 1 if op.meaning.function else self._costs.runs(op)
        if runs not in (0, 1):
            self.loops[op] = None
        sums = [self._sum_of(block) for block in op.blocks if runs]
        totals = [Estimate(block.known, block.unknown_ops).total for block in sums]
        return runs, totals, [*(inner for block in sums for inner in block.holders), *called] if runs else []

    def _sum_of(self, block: Block) -> _BlockSum:
        if block not in self._sums:
            self._sums[block] = _BlockSum(set(block))
        found = self._sums[block]
        if found.uncounted:
            ops = [op for op in found.uncounted if op.alive and op.block is block]
            found.holders.update((op, None) for op in ops if op.regions or op.links)
            plain = Estimate.of(map(self.flops, filterfalse(found.holders.__contains__, ops)))
            found.known += plain.known
            found.unknown_ops += plain.unknown_ops
            self._counted_in.update(dict.fromkeys(ops, found))
            found.uncounted = set()
        return found
