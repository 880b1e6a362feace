"""Folds the steps of a pass: runs of one rule, and the folds, dead ops and constants among them."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from irstep.ir import Operation
from irstep.textutil import joined
from irstep.trace import ORIGINS, Cursor, PassRecord

_SHORTEST_RUN = 3
_FOLDS, _DEAD_OPS, _CONSTANTS = "folds", "dead ops", "constants"


class StepRun(NamedTuple):
    """Steps that share a row."""

    steps: Sequence[int]
    title: str
    is_minor: bool = False
    """Whether these are the pass's folds, dead ops and constants, which lie among its other steps."""


class FoldedSteps(NamedTuple):
    """The rows of a pass's steps while all runs are closed."""

    rows: Sequence[int | StepRun]
    row_of: Mapping[int, int]
    """The index of the row that holds each step."""


def subject_of(cursor: Cursor, number: int) -> Operation | None:
    """The op that a step is mainly about."""
    step = cursor.trace.step(number)
    ids = step.matched.get("root") or step.matched.get("consumer")
    if not ids:
        change = cursor.trace.change(number)
        ids = change.erased or change.created or change.changed
    if ids and ids[0] >= len(cursor.module.nodes):
        cursor.define_nodes(cursor.trace.offsets[number])
    node = cursor.module.nodes[ids[0]] if ids else None
    return node if isinstance(node, Operation) else None


def title_of(cursor: Cursor, number: int) -> str:
    """A step's title in a list. A recorded fusion adds the operator of its producer, as all have the same rule."""
    step, title = cursor.trace.step(number), _title_of_kind(cursor, number)
    if step.origin == "recorded" and (producers := step.matched.get("producer")):
        cursor.define_nodes(cursor.trace.offsets[number])
        return f"{title} · {cursor.module.format.labels.operator(cursor.module.op(producers[0]).name)}"
    return title


def _title_of_kind(cursor: Cursor, number: int) -> str:
    """A step's rule. Where irstep only observed the change, the operator follows its kind."""
    title, operator = cursor.trace.rule_of(number).title, _kind_of(cursor, number)[2]
    return f"{title} · {cursor.module.format.labels.operator(operator)}" if operator else title


def other_rule(cursor: Cursor, forward: bool = True) -> int | None:
    """The nearest step that is not of the current step's rule, or is in another pass."""
    trace, number = cursor.trace, cursor.number
    kind, own = _kind_of(cursor, number), trace.pass_of(number).steps
    numbers = range(number + 1, len(trace.steps) + 1) if forward else range(number - 1, 0, -1)
    return next((other for other in numbers if other not in own or _kind_of(cursor, other) != kind), None)


def fold_steps(cursor: Cursor, record: PassRecord) -> FoldedSteps:
    """The rows of a pass's steps. The minor steps of a compiler's pass come last, in one row."""
    kinds = {number: _kind_of(cursor, number) for number in record.steps}
    minor: dict[int, str] = {}
    if record.start.origin != "irstep" and len(set(kinds.values())) > 1:
        minor = {number: kind for number in record.steps if (kind := _minor_kind(cursor, number))}
        minor = minor if len(minor) >= _SHORTEST_RUN else {}
    rows: list[int | StepRun] = []
    major = (number for number in record.steps if number not in minor)
    for numbers in (list(same) for _, same in groupby(major, key=kinds.__getitem__)):
        rows += [StepRun(numbers, title_of(cursor, numbers[0]))] if len(numbers) >= _SHORTEST_RUN else numbers
    if minor:
        title = joined([kind for kind in (_FOLDS, _DEAD_OPS, _CONSTANTS) if kind in minor.values()]).capitalize()
        rows.append(StepRun(list(minor), title, is_minor=bool(rows)))
    held = (row.steps if isinstance(row, StepRun) else (row,) for row in rows)
    return FoldedSteps(rows, {number: index for index, numbers in enumerate(held) for number in numbers})


def _kind_of(cursor: Cursor, number: int) -> tuple[str, str, str]:
    """A step's rule and outcome, and for one that has no real rule, the operator that it is about."""
    step = cursor.trace.step(number)
    subject = None if ORIGINS[step.origin].has_rule or step.is_about_many_ops else subject_of(cursor, number)
    operator = "module" if subject is cursor.module.root else subject.name if subject else ""
    return step.rule, step.outcome, operator


def _minor_kind(cursor: Cursor, number: int) -> str:
    """What a step is, if it only folds an op, erases unused ops that have no effects, or moves or merges constants."""
    step = cursor.trace.step(number)
    if step.outcome != "rewrite" or step.further_rules or step.origin == "confirmed" or "producer" in step.matched:
        return ""
    if step.rule == "fold":
        return _FOLDS
    cursor.define_nodes(cursor.trace.offsets[number])
    created, changed, erased = cursor.trace.change(number)
    if not (created or changed):
        return _DEAD_OPS if erased and all(cursor.module.op(id).meaning.pure for id in erased) else ""
    ops = [*created, *erased, *step.touched] or changed
    is_hoist = bool(created) == bool(erased) or step.rule == "merge_duplicates"
    is_named_pattern = step.origin == "recorded" and bool(created)
    return (
        _CONSTANTS
        if is_hoist and not is_named_pattern and all(cursor.module.op(id).meaning.constant for id in ops)
        else ""
    )
