"""The orders in which a pass offers ops to its rules."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from irstep.ir import Module, Operation
from irstep.rewrite.stepper import RuleError, Stepper
from irstep.trace import Change, Step

Driver: TypeAlias = Callable[[Stepper], Iterator[Step]]

_SPARE_STEPS = 100
_STEPS_PER_OP = 10


def ops_in_order(stepper: Stepper) -> list[Operation]:
    ops = list(stepper.module.ops())
    return ops[::-1] if stepper.options.order == "results-first" else ops


def one_walk(stepper: Stepper, ops: Iterable[Operation] | None = None) -> Iterator[Step]:
    """Visit a list taken once, skipping ops that have died. New ops are not visited."""
    for op in ops_in_order(stepper) if ops is None else ops:
        if op.alive and stepper.rules_for(op):
            yield from stepper.try_rules(op)


def worklist(stepper: Stepper, ops: Iterable[Operation] | None = None) -> Iterator[Step]:
    """Visit every op, and again whatever a rewrite affects, until no rule matches.

    Steps that leave the module no smaller are rationed, so rules that undo each other end in an error.
    """
    pending = deque(ops_in_order(stepper) if ops is None else ops)
    cause: dict[Operation, str | None] = dict.fromkeys(pending)
    allowance = _SPARE_STEPS + _STEPS_PER_OP * len(pending)
    while pending:
        op = pending.popleft()
        previous = cause.pop(op)
        if not op.alive or not stepper.rules_for(op):
            continue
        for step in stepper.try_rules(op):
            yield step
            change = step.change
            allowance -= len(change.erased) <= len(change.created)
            if allowance < 0:
                raise _endless(step, op, previous or step.rule)
            previous = step.rule
            for affected in _affected(stepper.module, change, op):
                if affected not in cause:
                    pending.append(affected)
                cause[affected] = step.rule


def _affected(module: Module, change: Change, root: Operation) -> Iterator[Operation]:
    """The ops at which a rule may match now: those that the step touched, and their neighbours."""
    touched = [module.op(id) for id in change.created + change.changed]
    yield from touched
    for op in touched:
        yield from op.users
    for op in [root, *map(module.op, change.erased)]:
        for value in op.inputs:
            if value.op is not None:
                yield value.op
            if len(value.use_set) <= 2:  # a guard on the number of users may hold now
                yield from value.users


def _endless(step: Step, op: Operation, previous: str) -> RuleError:
    who = f"The rule {previous} keeps rewriting its own result"
    if previous != step.rule:
        who = f"The rules {previous} and {step.rule} keep undoing each other"
    return RuleError(Step(step.rule, {"root": [op.id]}, [], kind="error", note=f"{who}, so the pass was stopped."))
