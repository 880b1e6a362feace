"""The rewrites that fired in a pass of one run, and not or less often in its partner."""

from collections import Counter
from itertools import chain
from typing import NamedTuple

from irstep.ir import Operation
from irstep.two_runs.run import Run


class RewriteCount(NamedTuple):
    """How often a rule fired in a pass of each run."""

    rule: str
    """For observed steps, what happened and to which operator, such as `replace tensor.empty`."""
    is_observed: bool
    count: int  # type: ignore[assignment]
    other_count: int
    step: int
    """Where the run with more of them has a step that the other lacks, counted from 0 within the pass."""


class _Fired(NamedTuple):
    step: int
    subject: str


def differing_rewrites(a: Run, index: int | None, b: Run, other_index: int | None) -> list[RewriteCount]:
    """The rules whose counts differ between two passes; first those that fired in only one."""
    ours, theirs = _fired(a, index), _fired(b, other_index)
    found = []
    for key in ours | theirs:
        here, there = ours.get(key, []), theirs.get(key, [])
        if len(here) != len(there):
            fewer, more = sorted((here, there), key=len)
            surplus = Counter(one.subject for one in more) - Counter(one.subject for one in fewer)
            step = next(one.step for one in more if one.subject in surplus)
            found.append(RewriteCount(*key, len(here), len(there), step))
    return sorted(found, key=lambda one: (one.is_observed, bool(one.count and one.other_count), one.step))


def _fired(run: Run, index: int | None) -> dict[tuple[str, bool], list[_Fired]]:
    fired: dict[tuple[str, bool], list[_Fired]] = {}
    if index is None:
        return fired
    cursor, record = run.steps(index)
    for position, number in enumerate(record.steps):
        step = cursor.trace.step(number)
        if step.outcome != "rewrite":
            continue
        change, is_observed = step.change, step.kind == "observed"
        ids = chain(step.matched.get("root", ()), change.erased, change.changed, change.created)
        op = next((node for id in ids if isinstance(node := cursor.module.nodes[id], Operation)), None)
        rules = [step.rule, *step.further_rules]
        if is_observed and op and not step.is_about_many_ops:
            rules = [f"{step.rule} {op.name}"]
        for rule in rules:
            fired.setdefault((rule, is_observed), []).append(_Fired(position, op.label if op else ""))
    return fired
