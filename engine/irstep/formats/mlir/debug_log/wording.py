"""The titles and sentences of the steps that come from a debug log."""

from collections import Counter

from irstep.formats.mlir.debug_log.conversion import Redone
from irstep.formats.mlir.debug_log.events import Action, Applied
from irstep.ir import Operation
from irstep.ir.reports import Rewrite

_TITLES = {
    Action.FOLD: "Fold",
    Action.MERGE_CONSTANT: "Fold",
    Action.ERASE_UNUSED: "Erase an unused op",
    Action.SIMPLIFY_REGIONS: "Simplify regions",
}
_MOST_OPERATORS = 4
_LONGEST_TYPE = 60


def named(rewrite: Applied) -> Rewrite:
    """A report that has the rewrite's names, and refers to no op."""
    return Rewrite(rewrite.rule, title=_TITLES.get(rewrite.action, ""), further_rules=rewrite.nested_rules())


def erased(op: Operation) -> str:
    return f"{_subject(op)} is unused and has no side effects, so it is erased."


def merged(op: Operation, first: Operation) -> str:
    return f"{_subject(op)} is the same constant as {first.label}, which takes over its uses."


def converted(redone: Redone) -> str:
    root, counts = redone.root, Counter(op.name for op in redone.created)
    if not counts:
        return f"{_subject(root)} is {'replaced by its operand' if root.results and root.operands else 'erased'}."
    type = redone.new_type[:_LONGEST_TYPE] + "…" * (len(redone.new_type) > _LONGEST_TYPE)
    cast = " A cast serves its users until they are converted too." * redone.has_cast
    if counts[root.name] == 1 and (len(counts) == 1 or root.regions):
        change = f"the type {type}" if type else "converted operands and types"
        return f"{_subject(root)} is made again with {change}.{cast}"
    names = [name if count == 1 else f"{count} × {name}" for name, count in counts.most_common(_MOST_OPERATORS)]
    others = counts.total() - sum(count for _, count in counts.most_common(_MOST_OPERATORS))
    *first, last = names + [f"{others} more"] * bool(others)
    made = " and ".join(filter(None, [", ".join(first), last]))
    return f"{_subject(root)} is converted to {made}{f', with the type {type}' if type else ''}.{cast}"


def _subject(op: Operation) -> str:
    return f"{op.name} {op.label}" if op.results else op.name
