"""The titles and sentences of the steps that come from a debug log."""

import re
from collections import Counter

from irstep.formats.mlir.reports.debug_log.conversion import ReplayedRewrite
from irstep.formats.mlir.reports.debug_log.events import Action, AppliedRewrite
from irstep.ir import Operation
from irstep.ir.reports import Rewrite
from irstep.textutil import counted, joined, shortened

_TITLES = {
    Action.FOLD: "Fold",
    Action.MERGE_CONSTANT: "Fold",
    Action.ERASE_UNUSED: "Erase an unused op",
    Action.SIMPLIFY_REGIONS: "Simplify regions",
}
_MOST_OPERATORS = 4
_LONGEST_TYPE = 60
_PARAMETERS = re.compile(r"<\{.*\}>")


def named(rewrite: AppliedRewrite) -> Rewrite:
    """A report that has the rewrite's names, and refers to no op."""
    return Rewrite(rewrite.rule, title=_TITLES.get(rewrite.action, ""), further_rules=rewrite.nested_rules())


def erased(op: Operation) -> str:
    return f"{_subject(op)} is unused and has no side effects, so it is erased."


def unreachable(ops: list[Operation]) -> str:
    return f"No branch leads to the block of {_subject(ops[0])}, so it is erased, with {counted(len(ops), 'op')}."


def folded(op: Operation, constants: list[Operation]) -> str:
    if not constants:
        return f"{_subject(op)} swaps its commutative operands."
    value = shortened(constants[0].attributes.get("value", constants[0].label), _LONGEST_TYPE)
    return f"{_subject(op)} folds to the constant {value}."


def merged(op: Operation, first: Operation) -> str:
    return f"{_subject(op)} is the same constant as {first.label}, which takes over its uses."


def converted(replayed: ReplayedRewrite) -> str:
    root, counts = replayed.root, Counter(op.name for op in replayed.created)
    if not counts:
        return f"{_subject(root)} is {'replaced by its operand' if root.results and root.operands else 'erased'}."
    type = _PARAMETERS.sub("<…>", replayed.new_type)
    type = type if len(type) <= _LONGEST_TYPE else f"{type.partition('<')[0]}<…>"
    cast = " A cast serves its users until they are converted too." * replayed.has_cast
    if counts[root.name] == 1 and (len(counts) == 1 or root.regions):
        change = f"the type {type}" if type else "converted operands and types"
        return f"{_subject(root)} is made again with {change}.{cast}"
    return f"{_subject(root)} is converted to {_listed(counts)}{f', with the type {type}' if type else ''}.{cast}"


def converted_in_log(rewrite: AppliedRewrite, root: Operation | None) -> str:
    """The sentence for a rewrite of a conversion that ends on an IR from the log.

    The driver has not cleaned that IR up yet.
    """
    counts = Counter(op.name for op in rewrite.inserted if op not in rewrite.erased)
    subject, made = _subject(root) if root else rewrite.root.name, f" to {_listed(counts)}" if counts else ""
    stays = " It may stay beside its replacement until the conversion ends." * (rewrite.root in rewrite.erased)
    return f"{subject} is converted{made}.{stays}"


def _listed(counts: Counter[str]) -> str:
    shown = counts.most_common(_MOST_OPERATORS)
    others = counts.total() - sum(count for _, count in shown)
    names = [name if count == 1 else f"{count} × {name}" for name, count in shown]
    return joined(names + [f"{others} more"] * bool(others))


def _subject(op: Operation) -> str:
    return f"{op.name} {op.label}" if op.results else op.name
