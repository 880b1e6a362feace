"""The strategies that work on any format. A subclass says how its format gains and loses parameters and results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, groupby
from typing import Any, ClassVar, NamedTuple, TypeAlias

from irstep.ir import Block, Kind, Module, Operation, Rewriter, Value
from irstep.ir.printer import indentation, reindent

Target: TypeAlias = tuple[int, int]
"""The id of an op, and a place in it."""


class Strategy(NamedTuple):
    """One way to shrink a module: the places where it applies, and the edit that applies it to some of them."""

    targets: Callable[[Any], list[Target]]
    apply: Callable[[Any, Sequence[Target]], None]
    singly: bool = False
    """Whether targets exclude each other."""


class Reducer:
    """Makes one candidate out of a freshly read module."""

    strategies: ClassVar[Sequence[Strategy]]

    def __init__(self, module: Module) -> None:
        self.module = module
        self.rewriter = Rewriter(module)

    def new_parameter(self, like: Value, user: Operation) -> Value | None:
        """An input of that type, in scope at the op; None if there can be none."""
        return None

    def may_remove(self, op: Operation) -> bool:
        return bool(op.text) and not op.meaning.terminator and not (op.meaning.parameter and op.is_used)

    def finish(self) -> str:
        return self.module.text()

    def removable(self) -> list[Target]:
        return [(op.id, 0) for op in self.module.ops() if self.may_remove(op)]

    def bypass(self, targets: Sequence[Target]) -> None:
        """Remove ops, and give their users an operand of the same type where there is one."""
        for op in reversed(self.ops_of(targets)):
            self.remove(op, bypass=True)

    def make_parameters(self, targets: Sequence[Target]) -> None:
        """Remove ops, and make parameters of their results."""
        for op in reversed(self.ops_of(targets)):
            self.remove(op, bypass=False)

    def remove(self, op: Operation, bypass: bool) -> None:
        """Remove the op, unless one of its used results has no replacement."""
        if not op.alive or _is_used_from_outside(op):
            return
        inside = set(op.walk())
        used = [value for value in op.results if any(self._reads(*use) for use in value.use_set)]
        if any(value.kind is Kind.SYMBOL and not inside.issuperset(value.users) for value in op.results):
            return
        for value in used if not op.meaning.function else ():
            replacement = self.replacement(op, value, bypass)
            if replacement is None:
                return
            self.rewriter.replace(value, replacement)
        for user in (user for user in op.users if user not in inside):  # what is left are control edges
            self.rewriter.set_list(user, "links", [link for link in user.links if link.op is not op])
        self.rewriter.erase(op)

    def nested(self) -> list[Target]:
        """Regions of one block whose ops could replace the op that holds them."""
        holders = (op for op in self.module.ops() if op.regions and not op.meaning.function and self.may_remove(op))
        inner = (op for op in holders if op.function is not self.module.root)
        return [(op.id, at) for op in inner for at, region in enumerate(op.regions) if len(region.blocks) == 1]

    def unwrap(self, targets: Sequence[Target]) -> None:
        for id, place in targets:
            op = self.module.op(id)
            block = op.regions[place].blocks[0]
            if not all(self._replace_argument(op, argument) for argument in block.arguments if argument.use_set):
                continue
            body = [inner for inner in block if not inner.meaning.terminator]
            for inner in body:
                self.rewriter.move(inner, op)
            if body:
                reindent(self.rewriter, body, indentation(body[0].text), indentation(op.text))
            self.remove(op, bypass=True)

    def ops_of(self, targets: Sequence[Target]) -> list[Operation]:
        return [self.module.op(id) for id, _ in targets]

    def places_by_op(self, targets: Sequence[Target]) -> Iterable[tuple[Operation, set[int]]]:
        for id, places in groupby(targets, key=lambda target: target[0]):
            yield self.module.op(id), {place for _, place in places}

    def _reads(self, user: Operation, index: int) -> bool:
        return index >= 0 or self.module.format.link_role(user, ~index) != "control"

    def _replace_argument(self, op: Operation, argument: Value) -> bool:
        replacement = self.replacement(op, argument, bypass=True)
        if replacement is not None:
            self.rewriter.replace(argument, replacement)
        return replacement is not None

    def replacement(self, op: Operation, value: Value, bypass: bool) -> Value | None:
        """The value that takes over the uses of a result or block argument of an op that is being removed."""
        if (bypass or self.module.format.is_effect(value)) and (operand := self._same_type(value, op.operands)):
            return operand
        return self.new_parameter(value, op) or self._same_type(value, chain(op.operands, _parameters_before(op)))

    def _same_type(self, value: Value, choices: Iterable[Value]) -> Value | None:
        same = self.module.format.same_type
        fitting = (other for other in choices if other.type and value.type and same(value.type, other.type))
        return next((other for other in fitting if other is not value), None)


REMOVE_OPS = (Strategy(Reducer.removable, Reducer.bypass), Strategy(Reducer.removable, Reducer.make_parameters))
UNWRAP = Strategy(Reducer.nested, Reducer.unwrap, singly=True)
Reducer.strategies = REMOVE_OPS


def body_of(function: Operation) -> Block:
    return function.regions[0].blocks[0]


def without(values: Sequence[Value], places: set[int]) -> list[Value]:
    return [value for place, value in enumerate(values) if place not in places]


def reachable(function: Operation) -> set[Operation]:
    """The function, and all that it calls or mentions."""
    queue, found = [function], {function}
    for outer in queue:
        for value in (value for op in outer.walk() for value in op.inputs):
            for symbol in (value, *value.candidates):
                if symbol.kind is Kind.SYMBOL and isinstance(symbol.owner, Operation) and symbol.owner not in found:
                    found.add(symbol.owner)
                    queue.append(symbol.owner)
    return found


def _is_used_from_outside(op: Operation) -> bool:
    """Whether something inside the op is: a function of a nested module, or a free variable of a graph."""
    if not op.regions:
        return False
    inside = set(op.walk())
    arguments = (value for block in op.blocks for value in block.arguments)
    values = chain(arguments, (value for inner in inside if inner is not op for value in inner.results))
    return any(user not in inside for value in values for user, _ in value.use_set)


def _parameters_before(op: Operation) -> Iterable[Value]:
    for block in (outer.block for outer in (op, *op.ancestors()) if outer.block):
        yield from block.arguments
        for first in block:
            if first is op or not first.meaning.parameter:
                break
            yield from first.results
