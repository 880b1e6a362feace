"""Describes a rewrite as two nested expressions, such as `addi(addi(%x, 2), 3)` and `addi(%x, 5)`."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from irstep.ir import Operation, Value
from irstep.ir.reports import Rewrite
from irstep.trace.templates import name_nodes

_DEEPEST = 3
_LONGEST_DETAIL = 16
_LONGEST_SENTENCE = 170


class Formula(NamedTuple):
    """The expression that computed a value at one moment. Names are filled in later, since a step renumbers them."""

    value: Value
    head: str = ""
    """The operator, or a constant's value. Empty if the value is shown by its name."""
    operands: tuple["Formula", ...] = ()

    def __str__(self) -> str:
        operands = f"({', '.join(map(str, self.operands))})" if self.operands else ""
        return self.head + operands if self.head else name_nodes([self.value])

    def parts(self) -> Iterator["Formula"]:
        yield self
        for operand in self.operands:
            yield from operand.parts()


def formula(value: Value, is_shown: Callable[[Operation], bool], depth: int = _DEEPEST) -> Formula:
    """The expression for a value, down to the ops that are not shown."""
    op = value.op
    if op is None or op.regions or len(op.results) > 1:
        return Formula(value)
    detail = op.module.format.detail(op)
    detail = detail if len(detail) <= _LONGEST_DETAIL else ""
    if op.meaning.constant:
        return Formula(value, detail)
    if not (depth and is_shown(op)):
        return Formula(value)
    operands = tuple(formula(operand, is_shown, depth - 1) for operand in op.operands)
    return Formula(value, f"{op.name} {detail}" if detail.isalpha() else op.name, operands)


def described(report: Rewrite, root: Operation) -> Rewrite:
    """The report of the next step, which gets its sentence and matched ops once the step is taken."""
    before = _RootBefore(root, len(root.module.nodes))

    def amend() -> Rewrite:
        matched, sentence = before.compare()
        remark = report.remark if sentence else f"{before.constant_operands} {report.remark}".strip()
        return replace(report, matched=matched, note=sentence, remark=remark)

    return replace(report, amend=amend)


def described_if_kept(report: Rewrite, root: Operation) -> Rewrite:
    """The report of a later step. If that only gives the root other operands, the sentence is about the root."""
    before = _RootBefore(root, sys.maxsize)
    return replace(report, amend=lambda: replace(report, note=before.compare()[1] if root.alive else ""))


class _RootBefore:
    """A pattern's root just before the rewrite, to be compared with what stands in its place afterwards."""

    def __init__(self, root: Operation, first_new_id: int) -> None:
        self._root, self._known = root, first_new_id
        results = root.results if len(root.results) == 1 and not root.regions else ()
        self._old = formula(results[0], lambda op: True) if results else None
        self._type = results[0].type if results else None
        self._uses = [
            (user, index, len(user.operands)) for value in results for user, index in value.uses if index >= 0
        ]
        self._producers = [(value.op, list(value.op.operands)) for value in root.operands if value.op]
        constants = [formula(value, lambda op: False).head for value in root.operands] if root.regions else []
        shown = ", ".join(filter(None, constants))
        noun, verb = ("operands", "were the constants") if ", " in shown else ("operand", "was the constant")
        subject = f"The {noun}" if all(constants) else "Among the operands"
        self.constant_operands = shown and f"{subject} of {root.name} {verb} {shown}."
        """For an op with regions, which no formula shows: a sentence on the constants that a pattern may have used."""

    def compare(self) -> tuple[list[Operation], str]:
        """The ops that the rewrite has looked through, and a sentence if the change is a plain formula."""
        values = {
            user.operands[index] for user, index, count in self._uses if user.alive and len(user.operands) == count
        }
        if self._old is None or len(values) != 1:
            return [op for op, _ in self._producers if op.meaning.constant and self._root.regions], ""
        changed = {self._root, *(op for op, operands in self._producers if op.operands != operands)}
        new = formula(values.pop(), lambda op: op in changed or op.id >= self._known)
        kept = {part.value for part in new.parts() if not part.operands}
        old = self._old._replace(operands=tuple(_down_to(kept, operand) for operand in self._old.operands))
        sentence = f"{old} becomes {new}."
        moves_operands = old.head == new.head and len(old.operands) != len(new.operands)
        is_bare = not new.head and new.value.op is not None and new.value.op.id >= self._known  # a new op with regions
        # The value may now take a detour, as through a buffer, that the new expression does not show.
        has_other_use = (
            self._root.alive and self._root.is_used and all(part.value.op is not self._root for part in new.parts())
        )
        is_plain = (
            new.value.type == self._type and not (moves_operands or is_bare or has_other_use) and str(old) != str(new)
        )
        matched = [part.value.op for part in old.parts() if part.head and part.value.op and part.value not in kept]
        return matched, sentence if is_plain and len(sentence) <= _LONGEST_SENTENCE else ""


def _down_to(kept: set[Value], old: Formula) -> Formula:
    """The part of an expression that lies between the root and the values that the new expression still uses."""
    if old.operands and (old.value in kept or not any(part.value in kept for part in old.parts())):
        return Formula(old.value)
    return old._replace(operands=tuple(_down_to(kept, operand) for operand in old.operands))
