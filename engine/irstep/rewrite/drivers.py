"""The orders in which a pass offers ops to its rules."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from irstep.ir import Operation
from irstep.rewrite.stepper import RuleError, Stepper
from irstep.trace import Step

Driver: TypeAlias = Callable[[Stepper], Iterator[Step]]

_SPARE_STEPS = 100
_STEPS_PER_OP = 10
_MANY_USES = 64


def ops_in_order(stepper: Stepper) -> list[Operation]:
    ops = list(stepper.top.walk())[1:]
    return ops[::-1] if stepper.options.order == "results-first" else ops


def one_walk(stepper: Stepper, ops: Iterable[Operation] | None = None) -> Iterator[Step]:
    """Visit a list taken once, skipping ops that have died. New ops are not visited."""
    for op in ops_in_order(stepper) if ops is None else ops:
        if op.alive and stepper.rules_for(op):
            yield from stepper.try_rules(op)


def worklist(stepper: Stepper, ops: Iterable[Operation] | None = None) -> Iterator[Step]:
    """Visit every op, and again whatever a rewrite affects, until no rule matches.

    The number of steps that leave the module no smaller is limited, so rules that undo each other end in an error.
    """
    pending = deque(ops_in_order(stepper) if ops is None else ops)
    cause: dict[Operation, str | None] = dict.fromkeys(pending)
    budget = _SPARE_STEPS + _STEPS_PER_OP * len(pending)
    widely_used: dict[Operation, str] = {}  # changed ops with many users, who are revisited once, when the rest is done

    def revisit(ops: Iterable[Operation], rule: str) -> None:
        for op in ops:
            if op not in cause:
                pending.append(op)
            cause[op] = rule

    while pending or widely_used:
        if not pending:
            while widely_used:
                op, rule = widely_used.popitem()
                revisit(op.users, rule)
            continue
        op = pending.popleft()
        previous = cause.pop(op)
        if not op.alive or not stepper.rules_for(op):
            continue
        for step in stepper.try_rules(op):
            yield step
            if not step.edits:
                continue
            change = step.change
            budget -= len(change.erased) <= len(change.created)
            if budget < 0:
                raise _endless(step, op, previous or step.rule)
            previous = step.rule
            touched = [stepper.module.op(id) for id in change.created + change.changed]
            revisit(touched, step.rule)
            for changed in touched:
                if sum(len(result.use_set) for result in changed.results) > _MANY_USES:
                    widely_used[changed] = step.rule
                else:
                    revisit(changed.users, step.rule)
            revisit(_around_inputs([op, *map(stepper.module.op, change.erased)]), step.rule)


def _around_inputs(ops: Iterable[Operation]) -> Iterator[Operation]:
    """The ops around these ops' inputs, where a rule may match now that the inputs have fewer uses."""
    for op in ops:
        for value in op.inputs:
            if value.op is not None:
                yield value.op
            if len(value.use_set) <= 2:  # a guard on the number of users may hold now
                yield from value.users


def _endless(step: Step, op: Operation, previous: str) -> RuleError:
    who = f"The rule {previous} keeps rewriting its own result"
    if previous != step.rule:
        who = f"The rules {previous} and {step.rule} keep undoing each other"
    return RuleError(Step(step.rule, {"root": [op.id]}, [], outcome="error", note=f"{who}, so the pass was stopped."))
